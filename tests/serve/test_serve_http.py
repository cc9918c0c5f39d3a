"""The listener of `serve --metrics`.  What its page says is tested with Prometheus."""
import gzip
import http.client
import os
import re
from pathlib import Path

import pytest

from harness import DPSCOPE, dpscope, export, run, select, wait_for
from serving import GET, Server, dial, value

TICKS = "dpscope_sampler_ticks_total"


def ports(server):
    return re.findall(r"(\S+:\d+) .*pid=%d," % server.process.pid, run("ss", "-ltnp").stdout)


def test_one_connection_gets_every_kind_of_answer(spawn):
    server = Server(spawn, "-s", "memory", "--metrics", 0)
    assert ports(server) == [server.metrics] and server.metrics.startswith("127.0.0.1:")
    assert "libssl" not in Path(f"/proc/{server.process.pid}/maps").read_text()
    client = http.client.HTTPConnection(server.metrics)
    client.connect()
    link = client.sock

    def ask(method, path, coding="identity"):
        client.request(method, path, headers={"Accept-Encoding": coding})
        response = client.getresponse()
        return response.status, response.headers, response.read()

    total = int(re.search(r"MemTotal: *(\d+)", Path("/proc/meminfo").read_text())[1]) * 1024
    for coding, is_packed in [("identity", False), ("gzip", True), ("br, GZip ;q=0.5", True),
                              ("gzip;q=0.0, br", False)]:
        status, headers, body = ask("GET", "/metrics?a=b", coding)
        assert (status, headers["Content-Encoding"]) == (200, "gzip" if is_packed else None)
        assert headers["Content-Type"].startswith("text/plain; version=0.0.4")
        page = (gzip.decompress(body) if is_packed else body).decode()
        assert value(page, "dpscope_memory_total_bytes") == total
    assert int(ask("HEAD", "/metrics")[1]["Content-Length"]) > 1000
    assert [ask(method, path)[0] for method in ("HEAD", "GET") for path in ("/", "/metrics/x")
            ] == [404] * 4
    status, headers, _ = ask("POST", "/metrics")
    assert (status, headers["Allow"]) == (405, "GET, HEAD") and client.sock is link
    assert server.stop() == ""


def test_requests_that_end_their_connection(spawn):
    server = Server(spawn, "-s", "memory")
    padded = GET[:-2] + b"X: %b\r\n\r\n"
    room = 8192 - len(padded % b"")
    for words, statuses in [
        (GET * 2 + b"GET http://a/metrics HTTP/1.0\n\n" + GET, [200] * 3),
        (b"\r\n" + GET[:-2] + b"Connection: TE, Close\r\n\r\n" + GET, [200]),
        (padded % (b"x" * room) + padded % (b"x" * (room + 1)), [200, 431]),
        (b"GET /" + b"x" * 100_000, [431]),
        (GET[:-2] + b"Content-Length: %d\r\n\r\n" % len(GET) + GET, [413]),
        (b"POST /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + GET, [405]),
        (GET[:-2] + b"Content-Length : 5\r\n\r\n", [400]),
        (b"hello\n", [400]),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", [505]),
    ]:
        answers = dial(server.metrics, words).makefile("rb").read()
        assert list(map(int, re.findall(rb"^HTTP/1.1 (\d+)", answers, re.M))) == statuses
    link = dial(server.metrics, GET * 2)
    link.shutdown(1)
    assert link.makefile("rb").read().count(b"200 OK") == 2
    server.stop()


def test_watchers_come_and_go_on_the_sampler_of_the_scrapes(spawn):
    server = Server(spawn, "-s", "memory,cpu", "-i", "20ms")
    wait_for(lambda: value(server.scrape(), TICKS) > 3, "ticks without a watcher")
    for path in ("first.dps", "second.dps"):
        before = value(server.scrape(), TICKS)
        dpscope("record", "-r", server.grpc, "-d", "0.1", "-o", path)
        rows = export(path)
        ticks = [row["value"] for row in select(rows, "sampler.ticks")]
        assert ticks[0] > before and ticks == list(range(ticks[0], ticks[-1] + 1))
        assert len(select(rows, "memory.total_bytes")) == len(ticks)
    wait_for(lambda: value(server.scrape(), TICKS) > ticks[-1], "ticks after them")
    server.stop()


def test_a_scrape_gets_processes_only_if_they_are_asked_for(spawn):
    def has_us(*args):
        return f'pid="{os.getpid()}"' in Server(spawn, *args).scrape()

    assert [has_us(), has_us("-s", "+process"), has_us("-p", os.getpid())] == [False, True, True]


def test_the_default_ports_are_on_loopback_and_others_get_a_warning(spawn, lab):
    lab.ip("link set lo up")

    def start(*args):
        return Server(spawn, "-s", "memory", *args, prefix=lab.prefix)

    server = start("--metrics", "--grpc")
    assert (server.metrics, server.grpc) == ("127.0.0.1:19377", "127.0.0.1:50051")
    assert "already in use" in lab.run(DPSCOPE, "serve", "--metrics", ":19377", status=1).stderr
    assert server.stop() == ""
    assert re.findall(r"warning: anyone who can reach (\S+) .*unencrypted",
                      start("--grpc", "0.0.0.0:1", "--metrics", "0.0.0.0").stop()
                      ) == ["0.0.0.0:1", "0.0.0.0:19377"]


@pytest.mark.parametrize("args, message", [
    ("serve --max-series 5", "goes with --metrics"),
    ("serve --metrics 0 --max-series 0", "from 1 to 1000000"),
    ("serve --tls-ca ca.pem", "--tls-ca needs --tls-cert"),
    ("serve --tls-cert c.pem --tls-ca system", "would admit anyone"),
    ("top --tls-ca ca.pem", "go with -r"),
    ("top -r :0 --tls-cert c.pem", "needs --tls-ca"),
    ("record -r :0 --tls-name node1", "needs --tls-ca"),
    ("record -r :0 --tls-ca ca.pem --tls-key c.key", "--tls-key needs --tls-cert"),
    ("record -r :0 --ca-cert ca.pem", "-r takes --tls-key"),
])
def test_options_that_would_do_nothing_are_refused(args, message):
    assert message in dpscope(*args.split(), status=2).stderr
