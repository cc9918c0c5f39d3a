"""`serve` and its clients: grpcio, `top -r` and `record -r`."""
import json
import os
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import dps
from doca import (BASIC, COUNTER, COUNTS, LPM, OWN, SHARED, App, Client, connect, free_address,
                  is_listening, messages, preloaded)
from harness import (BUILD, DPSCOPE, TESTS, Recorder, count_ticks, dpscope, events, export, one,
                     readings, report, run, select, wait_for)
from serving import DATA, RST_STREAM, SETTINGS, call, dial, frame, frames_until, is_last, preface

# Port 1, with the root LPM pipe "P", whose entry 4096 has 5 packets, all new, and 320 bytes.
VECTOR = bytes.fromhex("12 17 08 01 12 13 0a 01 50 12 0a 08 80 20 18 05 20 c0 02 28 05 20 01 28 02")


def serve(spawn, *args, address=None, prefix=()):
    server = spawn(*prefix, DPSCOPE, "serve", "--grpc", address or "127.0.0.1:0", *args,
                   stderr=subprocess.PIPE, text=True)
    server.address = re.search(r"listening on (\S+)", server.stderr.readline())[1]
    return server


def stop(server):
    server.terminate()
    assert server.wait() == 0, server.stderr.read()


def top_once(*args):
    return json.loads(dpscope("top", "--once", "--json", *args).stdout)["series"]


@pytest.fixture
def original():
    """Plays an original Counter-Spy, with grpcio.  It sends its `reply`."""
    server = grpc.server(ThreadPoolExecutor(1))
    method = grpc.unary_unary_rpc_method_handler(lambda request, context: server.reply)
    service, name = COUNTS.split("/")[1:]
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {name: method})])
    server.address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield server
    server.stop(0)


def test_the_wire_format_is_counter_spys(spawn):
    entry = dict(id=4096, total_packets=5, total_bytes=320, delta_packets=5)
    pipe = dict(name="P", is_root=True, type=LPM, entries=[entry])
    result = messages().QueryResult(ports=[dict(port_id=1, pipes=[pipe])])
    assert result.SerializeToString() == VECTOR

    app = App(spawn)
    pipe = app.pipe(app.start(1), LPM, True, False, OWN, name="P")
    app.credit(app.add(pipe, 1), 5)
    before = time.time()
    raw = Client(app.address).raw()
    assert bytes.fromhex("0a 01 50 12 0c 08 01 18 05 20 f4 03 28 05 30 f4 03 20 01 28 02") in raw
    stamp = messages().QueryResult.FromString(raw).timestamp
    assert before <= stamp.seconds + stamp.nanos / 1e9 <= time.time()


def test_each_connection_has_its_own_deltas(spawn):
    app = App(spawn)
    pipe, _ = app.counted_pipe(app.start(), "p", 10)
    first, second = Client(app.address), Client(app.address)

    def look(client):
        entry, = client.pipes()["p"].entries
        return entry.total_packets, entry.delta_packets, entry.delta_bytes

    assert look(first) == (10, 10, 1000)
    app.send(pipe, 1, 3)
    assert [look(first), look(second), look(first)] == [(13, 3, 300), (13, 13, 1300), (13, 0, 0)]
    app.credit(3, -11)
    assert look(second) == (2, 2, 200)


def test_a_call_that_is_completed_late_waits_for_the_reply_under_way(spawn):
    app = App(spawn)
    app.counted_pipe(app.start(), "p", 10)
    link = dial(app.address, preface(window=1) + call(COUNTS, 1, whole=False) + call(COUNTS, 3))
    heard, replies = link.makefile("rb"), {1: b"", 3: b""}

    def read_until(is_done):
        while not is_done():
            head = heard.read(9)
            payload = heard.read(int.from_bytes(head[:3], "big"))
            if head[3] == DATA:
                replies[head[8]] += payload

    read_until(lambda: replies[3])
    link.sendall(frame(DATA, 1, 1))
    for _ in range(3):
        Client(app.address).query()
    link.sendall(frame(SETTINGS, payload=b"\0\4\0\1\0\0"))
    read_until(lambda: all(len(reply) > 5 for reply in replies.values()))
    assert [messages().QueryResult.FromString(replies[stream][5:]).ports[0].pipes[0].entries[0]
            .delta_packets for stream in (3, 1)] == [10, 0]


def test_a_reply_that_would_be_too_large_keeps_the_busiest(spawn):
    app = App(spawn)
    pipe, entries = app.counted_pipe(app.start(), "p", 0)
    app.fill(pipe, 250_000)
    client = Client(app.address)
    raw = client.raw()
    result = messages().QueryResult.FromString(raw)
    totals = [entry.total_packets for entry in result.ports[0].pipes[0].entries]
    assert 3.7 * 2**20 < len(raw) <= 4 * 2**20
    assert totals == list(range(250_000 - len(totals), 250_000))
    assert result.omitted_entries == 250_001 - len(totals)
    app.credit(entries[0], 1)
    assert client.pipes()["p"].entries[0].delta_packets == 1


def test_bad_and_stalled_clients_keep_no_one_waiting(spawn):
    app = App(spawn)
    app.counted_pipe(app.start(), "p", 1)
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
    chance = random.Random(7)
    links = [connect(app.address) for _ in range(300)]
    for link in links[-60:]:
        link.send(chance.choice([b"", b"GET / HTTP/1.1\r\n\r\n", preface]) + chance.randbytes(99))
    client = Client(app.address)
    assert client.totals() == {"p": [1]}
    with pytest.raises(grpc.RpcError) as refusal:
        client.raw("/doca_flow_counter_spy.CounterSpy/other")
    assert refusal.value.code() == grpc.StatusCode.UNIMPLEMENTED
    with pytest.raises(grpc.RpcError):
        Client(app.address).channel.unary_unary(COUNTS)(bytes(99999), timeout=20)
    calls = [client.channel.unary_unary(COUNTS).future(b"") for _ in range(20)]
    # grpcio resets even a stream that it has not yet opened, which HTTP/2 forbids.
    for future in calls:
        future.initial_metadata()
    for future in calls[::2]:
        future.cancel()
    assert all(future.result(20) for future in calls[1::2]) and app.finish() == ""


def test_a_stopped_program_is_an_error_and_no_old_number(spawn):
    app = App(spawn)
    app.counted_pipe(app.start(), "p", 1)
    client = Client(app.address)
    client.query()
    app.process.send_signal(signal.SIGSTOP)
    with pytest.raises(grpc.RpcError, match="does not answer"):
        client.query()
    app.process.send_signal(signal.SIGCONT)
    assert client.pipes()["p"].entries[0].delta_packets == 0


def test_a_call_that_has_run_into_its_deadline_takes_no_deltas(spawn):
    app = App(spawn)
    app.counted_pipe(app.start(), "p", 5)
    link = dial(app.address, preface())
    frames_until(link, lambda one: one.kind == SETTINGS)
    app.process.send_signal(signal.SIGSTOP)
    os.waitpid(app.process.pid, os.WUNTRACED)
    # With no room for its trailers, the call is still there when the reading ends.
    link.sendall(frame(SETTINGS, payload=b"\0\4" + bytes(4)) + call(COUNTS, timeout="50m")
                 + call(COUNTS, 3, whole=False, timeout="100m"))
    frames_until(link, lambda one: one.stream == 3)
    app.process.send_signal(signal.SIGCONT)
    assert Client(app.address).totals() == {"p": [5]}

    link.sendall(frame(SETTINGS, payload=b"\0\4\0\1\0\0") + call(COUNTS, 5))
    heard = frames_until(link, lambda one: is_last(one) and one.stream == 5)
    reply, = (one for one in heard if one.kind == DATA and one.payload)
    entry, = messages().QueryResult.FromString(reply.payload[5:]).ports[0].pipes[0].entries
    assert (reply.stream, entry.delta_packets) == (5, 5)


def test_a_finished_reply_and_its_deltas_outlast_the_deadline(spawn):
    app = App(spawn)
    app.counted_pipe(app.start(), "p", 5)
    link = dial(app.address, preface(window=3) + call(COUNTS, timeout="2S"))
    heard = frames_until(link, lambda one: one.kind == DATA)
    # The server answers this unfinished call at its deadline, which is the later one.
    link.sendall(call(COUNTS, 3, whole=False, timeout="2S"))
    heard += frames_until(link, lambda one: one.stream == 3)
    assert not [one for one in heard if one.kind == RST_STREAM]
    link.sendall(frame(SETTINGS, payload=b"\0\4\0\1\0\0"))
    heard += frames_until(link, lambda one: is_last(one) and one.stream == 1)
    reply = b"".join(one.payload for one in heard if one.kind == DATA and one.stream == 1)
    entry, = messages().QueryResult.FromString(reply[5:]).ports[0].pipes[0].entries
    assert entry.delta_packets == 5


def test_the_source_finds_programs_and_counts_from_their_start(spawn):
    recorder = Recorder(spawn, "-s", "doca,cpu")
    apps = [App(spawn, release, "off") for release in (205, 303)]
    for app in apps:
        port = app.start(2)
        pipe, _ = app.counted_pipe(port, "p", 7)
        app.bind(port, 4, COUNTER)
    recorder.settle()
    app.send(pipe, 1, 5)
    recorder.settle()
    apps[0].finish()
    assert "no program runs with LD_PRELOAD" in recorder.stop()
    series = report("run.dps")["series"]
    assert [one(series, "doca.packets", pid=app.process.pid, kind="entry")["total"] for app in apps
            ] == [7, 12]
    assert one(series, "doca.bytes", pid=app.process.pid, kind="entry")["labels"] == {
        "pid": str(app.process.pid), "port": "2", "pipe": "p", "pipe_id": "3", "kind": "entry",
        "entry": "1"}
    assert len(select(series, "doca.packets", kind="shared", entry=4, port=2)) == 2


def test_the_example_counts_the_datagrams_that_it_has_sent():
    environment = preloaded("off")
    preload = "LD_PRELOAD=" + environment.pop("LD_PRELOAD")
    done = dpscope("record", "-s", "doca", "-o", "run.dps", "--", "env", preload,
                   BUILD / "examples" / "doca" / "doca-standin-example", 0.5, env=environment)
    sent = {int(service): (int(n), int(size)) for n, size, service in
            re.findall(r"port 1: sent (\d+) packets of (\d+) bytes for service (\d+)", done.stdout)}
    found = readings("run.dps", "doca.bytes", "port", "pipe", "kind")

    def size(*services):
        return sum(sent[service][0] * sent[service][1] for service in services)

    assert found["1", "STANDIN_WEB", "entry"][-3:] == [size(443), size(80), size(8080)]
    assert found["1", None, "shared"][-1] == size(53, 123) > 0
    assert found["1", "STANDIN_CLASSIFY", "miss"][-1] == size(23, 9999)


def test_record_gets_any_source_of_a_server(spawn, lab):
    lab.ip("link set lo up")
    server = serve(spawn, "-s", "nic,memory", "-i", "0.1", prefix=lab.prefix)
    first = Recorder(spawn, "-r", server.address, path="first.dps", prefix=lab.prefix)
    lab.send("left", 100)
    second = Recorder(spawn, "-r", server.address, path="second.dps", prefix=lab.prefix)
    lab.send("left", 23)
    for recorder, total in ((first, 123), (second, 23)):
        recorder.stop()
        series = report(recorder.path)["series"]
        assert one(series, "nic.tx_packets", interface="left")["total"] == total
        assert select(series, "memory.total_bytes")
    assert export("first.dps")[0]["host"] == os.uname().nodename
    stop(server)


def test_the_stream_is_a_recording_for_any_grpc_client(spawn):
    server = serve(spawn, "-s", "memory", "-i", "20ms")
    client = Client(server.address)
    pieces = client.channel.unary_stream("/dpscope.v1.Frames/Watch")(b"", timeout=60)
    with open("got.dps", "wb") as file:
        for _, piece in zip(range(6), pieces):
            file.write(messages("dpscope").Piece.FromString(piece).data)
    assert count_ticks("got.dps") == 5
    with pytest.raises(grpc.RpcError, match="not among this server's sources"):
        client.query()
    stop(server)


def test_record_goes_on_after_the_server_has_restarted(spawn):
    server = serve(spawn, "-s", "memory", "-i", "50ms")
    recorder = Recorder(spawn, "-r", server.address)
    stop(server)
    server = serve(spawn, "-s", "cpu,memory", "-i", "50ms", address=server.address)
    wait_for(lambda: any(row["metric"].startswith("cpu.") for row in export("run.dps")), "more")
    assert "connected again" in recorder.stop()
    assert len(select(report("run.dps")["series"], "memory.total_bytes")) == 2
    assert any(server.address in fields["message"] for fields in events("run.dps", "warning"))
    stop(server)


def test_after_a_new_connection_nothing_counts_twice_on_any_clock(spawn):
    """The row "old" is born in the first connection, and "new" in the second.  The recorders run
    side by side, since each waits a second."""
    def stream(start, born, frames, goes_on):
        made = dps.counter_recording([])
        made.tables[0].born = born
        for at, rows in enumerate(frames, start):
            made.frame(at, rows, events=dps.event("warning", at, message=f"mark {at}"))
        for at in range(start + len(frames), start + (2000 if goes_on else 3)):
            yield b"\n" + dps.part(made.data)
            made.data = b""
            made.frame(at, frames[-1])
            time.sleep(0.01)

    def check(later, born):
        calls = [stream(0, {"old": 1}, [{}, {"old": [100]}], False),
                 stream(later, {"old": born, "new": later + 1},
                        [{"old": [150]}, {"old": [152], "new": [30]}], True)]
        server = grpc.server(ThreadPoolExecutor(1))
        method = grpc.unary_stream_rpc_method_handler(lambda *_: calls.pop(0))
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler("dpscope.v1.Frames", {"Watch": method})])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        path = f"{port}.dps"
        recorder = spawn(DPSCOPE, "record", "-o", path, "-r", port, stderr=subprocess.PIPE)
        assert any(b"mark %d" % (later + 1) in line for line in recorder.stderr)
        stop(recorder)
        server.stop(0)
        assert sum(row["total"] for row in select(report(path)["series"], "standin.packets")) == 132
        assert [row["time_ns"] - dps.UNIX_START for row in export(path, "--events")
                if "mark" in str(row)] == [0, 1, later, later + 1]

    second = dps.SECOND
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, [second, -5 * second, 10**6 * second],
                      [1, -100 * second, (10**6 - 100) * second]))


def test_top_reads_an_original_server(original):
    original.reply = VECTOR
    series = top_once("-r", original.address)
    assert one(series, "doca.bytes", port=1, pipe="P", entry=1)["value"] == 320
    assert one(series, "doca.pipe_entries", type="lpm", root="true")["value"] == 1

    twin = dict(name="t", entries=[dict(id=2**47, total_packets=1)], miss_counter_valid=True,
                pipe_miss_counter=dict(total_packets=2), shared_counters=[dict(total_packets=3)])
    original.reply = messages().QueryResult(ports=[dict(pipes=[twin] * 3)]).SerializeToString()
    rows = select(top_once("-r", original.address), "doca.packets")
    assert sorted((row["labels"]["kind"], row["value"], row["rate"]) for row in rows) == sorted(
        [("entry", 1, 0), ("miss", 2, 0), ("shared", 3, 0)] * 3)
    original.reply = b"\xff\xff"
    assert "damaged reply" in dpscope("top", "-r", original.address, status=1).stderr


def test_a_small_reply_cannot_stand_for_gigabytes(original):
    pipe = dict(name="x" * 100_000, entries=[{}] * 10)
    original.reply = messages().QueryResult(ports=[dict(pipes=[pipe])]).SerializeToString()
    rows = select(top_once("-r", original.address), "doca.packets")
    assert [row["labels"]["pipe"] for row in rows] == ["x" * 255] * 10
    original.reply = b"\x12\0" * 9_000_000
    assert "too large" in dpscope("top", "-r", original.address, status=1).stderr


@pytest.mark.parametrize("target", ["counts", "requests", "watch"])
def test_what_the_fuzzer_has_found(target):
    inputs = list(TESTS.glob(f"fuzz/*/{target}/*"))
    done = run(BUILD / "tests" / "fuzz" / f"fuzz-{target}", *inputs)
    assert inputs and done.stdout == f"replayed {len(inputs)}\n"


def test_what_cannot_listen_or_connect_says_why(spawn):
    address = free_address()
    assert "connection refused" in dpscope("record", "-r", address, status=1).stderr
    assert "not HOST" in dpscope("record", "-r", address.replace(":", ":0000000"), status=2).stderr
    assert os.listdir() == []
    server = serve(spawn, address=address)
    assert "already in use" in dpscope("serve", "--grpc", address, status=1).stderr
    stop(server)
    assert not is_listening(address)
    linked = run("readelf", "-d", DPSCOPE).stdout
    assert "libc.so" in linked and not re.search("nghttp2|libevent|protobuf", linked)


def test_top_shows_ports_side_by_side_and_what_is_stale(spawn, terminal):
    address = free_address()
    terminal.start(DPSCOPE, "top", "-r", address, width=100)
    terminal.until("connection refused")
    app = App(spawn, address=address)
    ports = [app.start(0), app.port(1)]
    pipe, _ = app.counted_pipe(ports[0], "LEFT", 500, 20)
    root = app.pipe(ports[1], LPM, True, True, SHARED, name="RIGHT")
    app.send(root, 1, 4)
    both = (r"Port 0 .* Port 1 (.*\n){2}.*LEFT \(basic\) +└ RIGHT \(root, lpm\)\n"
            r" +1 +0 +0 +500 +50,000 +miss +0 +0 +4 ")
    terminal.until(lambda screen: re.search(both, screen))
    app.send(pipe, 2, 3)
    terminal.until(lambda screen: re.search(r" 2 +3 +300 +23 +2,300 .*\n +1 +0 +0 +500", screen))
    app.finish()
    assert "LEFT" in terminal.until("STALE for")
    app = App(spawn, address=address)
    app.counted_pipe(app.start(), "BACK", 1)
    assert "LEFT" not in terminal.until(lambda screen: "BACK" in screen and "STALE" not in screen)


def test_top_fits_two_ports_and_any_name_in_80_columns(spawn, terminal):
    app = App(spawn, address="off")
    app.counted_pipe(app.start(), "a\x1b[2Jb", 1)
    app.pipe(app.port(1), 99, False, False, OWN, name="x" * 200)
    terminal.start(DPSCOPE, "top", "-s", "doca", width=80)
    screen = terminal.until("xxx")
    assert screen.count("D.Pkts D.Bytes T.Pkts T.Bytes") == 2 and "[2Jb" in screen


def test_top_scrolls_through_a_large_pipe(spawn, terminal):
    app = App(spawn, address="off")
    port = app.start()
    app.fill(app.pipe(port, BASIC, False, False, OWN, name="big"), 100_000)
    app.counted_pipe(port, "small", 1)
    terminal.start(DPSCOPE, "top", "-s", "doca")
    assert "small" in terminal.until("row 1/100,000  99,999 packets  9,999,900 bytes  entry 100000")
    terminal.keys("Down", "Down")
    terminal.until("row 3/100,000  99,997 packets")
    terminal.keys("G", "Up")
    terminal.until("row 99,999/100,000  1 packets")
    terminal.keys("Enter", "r")
    assert "small" not in terminal.until("row 1/100,000  0 packets")
    terminal.keys("Escape", "n")
    terminal.until("row 1/1  1 packets")
    terminal.keys("/", "s", "m", "Enter")
    terminal.until(lambda screen: "big" not in screen and "small" in screen)
