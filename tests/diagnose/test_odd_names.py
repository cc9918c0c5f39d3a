"""Names that others choose stay text in every output of a diagnosis."""
import json
import os
import subprocess
from pathlib import Path

from cgroups import own_cgroups  # noqa: F401
from faulty import traffic
from harness import DPSCOPE, PYTHON, run, wait_for
from scraping import parse
from sockets import in_turn

# An escape, markup, quotes, broken UTF-8 and a C1 control, in the 15 bytes of a link's name.
ODD = os.fsdecode(b'\x1b[7m<u>"\\\xff\xc2\x9b')

RECEIVER = """import os, socket, sys
open("/proc/self/comm", "wb").write(os.fsencode(sys.argv[1]))
deaf = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
deaf.bind(("", 9000))
print(flush=True)
sys.stdin.read()"""

FETCH = """import http.client, sys
server = http.client.HTTPConnection("127.0.0.1", 19377)
server.request("GET", "/metrics")
sys.stdout.buffer.write(server.getresponse().read())"""


def as_text(output):
    text = output.decode()
    assert not {"\x1b", "\x9b", "\r"} & set(text) and "\nforged" not in text, text
    return text


def test_a_process_a_cgroup_a_link_and_a_comment(make_lab, spawn, cgroups):
    lab = make_lab()
    lab.run("ip", "link", "set", "lo", "name", ODD, "up")
    lab.run("iptables-nft", "-A", "INPUT", "-p", "udp", "--dport", 9001, "-j", "DROP",
            "-m", "comment", "--comment", f"{ODD}\r\nforged 1")
    receiver = spawn(*lab.prefix, PYTHON, "-SEc", RECEIVER, ODD, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE)
    receiver.stdout.readline()
    cgroups.make(f"{ODD}.service", quota_us=90000)
    cgroups.enter(f"{ODD}.service", receiver.pid)

    def output(*args):
        return as_text(run(DPSCOPE, *args, text=False).stdout)

    text = output("diagnose", "--netns", lab.name, "-o", "run.dps", "--", *in_turn(
        *(traffic(lab, "udp-send", "127.0.0.1", port, 100) for port in (9000, 9001)),
        [*lab.prefix, "ip", "address", "add", "10.7.0.1/32", "dev", ODD]))
    assert text.count("[7m<u>") >= 5 and "forged" in text, text
    assert "forged" in str(json.loads(output("report", "--json", "run.dps")))
    assert "forged" in output("report", "--all", "run.dps")
    output("top", "--once", "run.dps")
    for options in ([], ["--events"]):
        assert [json.loads(line) for line in
                output("export", "run.dps", "--format", "jsonl", *options).splitlines()]
    output("report", "run.dps", "-o", "report", "--format", "html,md")
    for path in Path("report").glob("report.*"):
        page = as_text(path.read_bytes())
        assert "forged" in page and "m<u>" not in page, path

    spawn(*lab.prefix, DPSCOPE, "serve", "--metrics", "--addresses", "-i", "50ms",
          "-s", "nic,socket,route,firewall", stderr=subprocess.DEVNULL)
    fetch = [*lab.prefix, PYTHON, "-SEc", FETCH]

    def scrape():
        page = subprocess.run(fetch, capture_output=True).stdout.decode()
        return "forged" in page and "socket_udp_drops" in page and parse(page)

    # Prometheus takes any UTF-8 in a label.
    wait_for(scrape, "a page with the rule and the socket")
    odd = os.fsencode(ODD).decode(errors="replace")
    assert {odd, f"{odd}.service", f"{odd}\r\nforged 1"} <= {
        value for row in scrape() for value in row["labels"].values()}

    # A quiet socket is read less often than this server samples, but its series must not blink.
    assert all(scrape() for _ in range(5))
