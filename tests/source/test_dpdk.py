"""The dpdk source, against dpdk-testpmd on virtual devices."""
import glob
import json
import os
import random
import re
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time

import pytest

from harness import (SECOND, Recorder, dpscope, events, export, need, one, readings, report, select,
                     wait_for)


def write_pcap(path, count, size):
    with open(path, "wb") as out:
        out.write(struct.pack("=IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1))
        out.write((struct.pack("=IIII", 0, 0, size, size) + bytes(size)) * count)


@pytest.fixture
def testpmd(spawn, tmp_path_factory, monkeypatch):
    """Starts it.  By default it forwards 30 and 12 frames of 100 bytes, on two queues, to a port
    that discards them."""
    need(shutil.which("dpdk-testpmd"), "needs dpdk-testpmd")
    directory = tmp_path_factory.mktemp("run")
    monkeypatch.setenv("DPSCOPE_DPDK_DIRS", f"/nowhere:{directory}/dpdk:later")
    write_pcap("a.pcap", 30, 100)
    write_pcap("b.pcap", 12, 100)
    cpu = min(os.sched_getaffinity(0))
    forwarding = ["--vdev", "net_pcap0,rx_pcap=a.pcap,rx_pcap=b.pcap", "--vdev",
                  "net_null0,no-rx=1", "--", "--rxq", "2", "--txq", "2"]
    return lambda *words: spawn(
        "dpdk-testpmd", "--no-huge", "-m", "64", "--no-pci", "--lcores", f"0@{cpu},1@{cpu}",
        "--file-prefix", "mine", *words or forwarding, "--total-num-mbufs", "2048",
        "--no-flush-rx", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
        env={**os.environ, "RUNTIME_DIRECTORY": str(directory)})


def latest(metric, **labels):
    rows = select(export("run.dps", "-m", metric), metric, **labels)
    return rows[-1]["value"] if rows else None


def stand_in(directory, reply, version=""):
    """A STAND-IN for a program, which takes one client and gives it `reply(question)`."""
    os.makedirs(directory)
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.bind(f"{directory}/dpdk_telemetry.v2")
    server.listen()

    def answer():
        with server, server.accept()[0] as client:
            client.send(json.dumps({"version": version}).encode())
            while question := client.recv(100):
                client.send(reply(question.decode()))

    threading.Thread(target=answer, daemon=True).start()


def test_ports_and_queues_of_a_program_that_starts_stalls_and_ends(testpmd, spawn):
    recorder = Recorder(spawn, "-s", "dpdk")
    program = testpmd()
    wait_for(lambda: glob.glob(os.environ["DPSCOPE_DPDK_DIRS"].split(":")[1] + "/*/*.v2"), "it")
    # This one is read after testpmd, and its count of packets is the time.
    stand_in("later/clock", lambda _: b'{"/ethdev/list":[0],"/ethdev/stats":{"ipackets":%d}}'
             % time.time_ns())
    wait_for(lambda: latest("dpdk.tx_packets", device="net_null0") == 42, "all frames")
    port = {"pid": program.pid, "prefix": "mine", "port": 0, "device": "net_pcap0"}
    assert (latest("dpdk.rx_packets", **port), latest("dpdk.rx_bytes", **port)) == (42, 4200)
    assert [latest("dpdk.queue_rx_packets", **port, queue=queue) for queue in range(3)] == [
        30, 12, None]

    wait_for(lambda: latest("dpdk.rx_packets", prefix="clock"), "the other program")

    # That leaves it a question whose answer has nobody to go to.
    program.send_signal(signal.SIGSTOP)
    wait_for(lambda: "no answer within 1 s" in str(events("run.dps", "warning")), "a warning")
    recorder.stop()
    rows = select(export("run.dps", "-m", "dpdk.rx_packets"), "dpdk.rx_packets", prefix="clock")
    assert max(row["value"] - row["time_ns"] for row in rows) < 0.9 * SECOND
    program.send_signal(signal.SIGCONT)
    dpscope("record", "-s", "dpdk", "-o", "run.dps", "--force", "--", "true")
    assert latest("dpdk.rx_packets", **port) == 42
    # This driver counts no bytes.
    assert latest("dpdk.tx_bytes", device="net_null0") is None

    assert program.poll() is None
    program.kill()
    program.wait()
    assert "no program's telemetry socket" in dpscope("top", "--once", "-s", "dpdk").stderr


@pytest.mark.parametrize("reply, message", [
    (b"\xff{", "its reply is not JSON"),
    (b'{"a":"\\', "its reply is not JSON"),
    (b'{"/ethdev/list":[0],"/ethdev/stats":{"ipackets":18446744073709551616,"opackets":"7",'
     b'"ierrors":1.0000000000000000000,"oerrors":-1000000000000000000}}', None),
    (b"[" * 30000, "its reply is not JSON"),
    (b'{"/ethdev/list":[0,"x",-1],"/ethdev/info":{"name":5},'
     b'"/ethdev/stats":{"ipackets":-1,"q_ipackets":[{},1]}}', None),
])
def test_a_socket_that_talks_nonsense_gives_no_number(reply, message):
    stand_in("dpdk/odd", lambda _: reply)
    done = dpscope("record", "-s", "dpdk", "-o", "run.dps", "--", "true")
    assert message in done.stderr if message else "not JSON" not in done.stderr
    assert [row for row in export("run.dps") if row["metric"].startswith("dpdk.")] == []


def stand_in_ports(*ports, version="DPDK 22.11.0"):
    """A STAND-IN for a program.  A port is {command: answer}, and an answer may be a function."""
    def reply(question):
        command, _, number = question.partition(",")
        name = command.removeprefix("/ethdev/")
        answer = ports[int(number)].get(name) if number else list(range(len(ports)))
        return json.dumps({command: answer() if callable(answer) else answer}).encode()

    stand_in("dpdk/odd", reply, version)


def record_once():
    return dpscope("record", "-s", "dpdk", "-o", "run.dps", "--", "true").stderr


def queues(direction, **labels):
    metric = f"dpdk.queue_{direction}_packets"
    rows = select(export("run.dps", "-m", metric), metric, **labels)
    return {int(row["labels"]["queue"]): row["value"] for row in rows}


def missing_queues():
    pattern = r"port (\d+) .* the packets of (\d+) of its (\d+) (\w+) queues"
    return re.findall(pattern, "\n".join(map(str, events("run.dps", "warning"))))


def test_counters_of_any_size_and_names_of_any_look_are_exact():
    chance = random.Random(3)
    counts = [2**63 - 1, 10**18 - 1, 10**18]
    counts += [chance.getrandbits(chance.randint(52, 63)) for _ in range(60)]
    names = ["".join(chance.choices(['"', "\\", ":", "e", "9" * 19], k=3)) for _ in counts]
    stand_in_ports(*({"info": {"name": name}, "stats": {"ipackets": count},
                      "xstats": {name: 2**64 - 1, "rx_q0_packets": count}}
                     for name, count in zip(names, counts)))
    record_once()
    for metric in "dpdk.rx_packets", "dpdk.queue_rx_packets":
        assert {(int(row["labels"]["port"]), row["labels"]["device"], row["value"])
                for row in export("run.dps", "-m", metric)} == {
            (port, *rest) for port, rest in enumerate(zip(names, counts))}


@pytest.mark.parametrize("counts, shown", [
    ([10, 2**64 - 5, 2**64 - 2, 30], [10, 30]), ([2**63 - 5, 2**63 + 5], [2**63 - 5, 2**63 + 5]),
    ([2**64 - 25, 2**64 - 5, 5, 35], [5, 35]), ([2**63, 0], [0])])
def test_a_counter_that_passes_below_zero_is_no_spike(spawn, counts, shown):
    # Each count is given three times, since a reading that was slow is taken again.
    script = [count for count in counts for _ in range(3)]
    given = []

    def stats():
        given.append(script[min(len(given), len(script) - 1)])
        return {"ipackets": given[-1], "opackets": len(given)}

    stand_in_ports({"stats": stats,
                    "xstats": lambda: {"rx_q0_packets": given[-1], "rx_q1_packets": 1}})
    recorder = Recorder(spawn, "-s", "dpdk")
    wait_for(lambda: len(given) > len(script), "all counts")
    recorder.stop()
    for metric, labels in ("dpdk.rx_packets", {}), ("dpdk.queue_rx_packets", {"queue": 0}):
        values = {row["value"] for row in select(export("run.dps"), metric, **labels)}
        assert values == set(shown)
    assert one(report("run.dps")["series"], "dpdk.rx_packets")["total"] == shown[-1] - shown[0]
    # The port's other counters have no gap.
    assert {4, 5, 6} & set(readings("run.dps", "dpdk.tx_packets", "port")["0"])


def asks_for_xstats(version, n_queues, **stats):
    asked = []
    stand_in_ports({"info": {"nb_rx_queues": n_queues, "nb_tx_queues": n_queues, "dev_started": 1},
                    "stats": {"ipackets": 5, "opackets": 0, **stats},
                    "xstats": lambda: asked.append(1) or {}}, version=version)
    record_once()
    assert latest("dpdk.rx_packets") == 5
    return bool(asked)


@pytest.mark.parametrize("version, is_asked", [
    ("", False), ("DPDK", False), ("DPDK 23", False), ("Vendor 2024.1.0", False),
    ("Vendor 21.11.2310.1", False),
    ("DPDK 20.11.3", False), ("DPDK 21.11.1", False), ("DPDK 21.11.2-rc1", False),
    ("DPDK 22.03.0", False), ("DPDK 22.07.0-rc1", False), ("DPDK 21.11.2", True),
    ("DPDK 22.07.0", True), ("Vendor 22.11.2310.1", True), ("DPDK 25.11.0-rc2", True)])
def test_a_release_that_may_leak_is_never_asked_for_xstats(version, is_asked):
    """DPDK's notes of 21.11.2 list "ethdev: fix memory leak in xstats telemetry"."""
    assert asks_for_xstats(version, 24) == is_asked


@pytest.mark.parametrize("n_queues, first, is_asked", [(1, 5, False), (16, 5, False),
                                                       (17, 5, True), (1, 0, True)])
def test_xstats_are_asked_for_only_if_the_arrays_leave_queues_out(n_queues, first, is_asked):
    assert asks_for_xstats("DPDK 22.11.0", n_queues, q_ipackets=[first] + [0] * 15,
                           q_opackets=[0] * 16) == is_asked


def named(suffix, counts):
    return {f"rx_q{queue}_{suffix}": count for queue, count in enumerate(counts)}


SPREAD = [*range(100, 123), 0]


@pytest.mark.parametrize("stats, xstats, n_given", [
    ({}, named("packets", SPREAD), 24),
    ({}, named("packets", SPREAD[:16]), 16),
    ({}, named("packets", SPREAD[:16]) | named("good_packets", SPREAD), 24),
    ({"q_ipackets": SPREAD[:16]}, named("cnt", SPREAD) | named("bytes", [1] * 30), 24),
    ({"q_ipackets": SPREAD[:16]}, None, 16),
    ({"q_ipackets": SPREAD + [0] * 8}, {}, 24),
    ({"q_ipackets": [0] * 16}, named("packets", [0] * 16), 0),
    ({}, {}, 0),
], ids=["own-names", "25.11", "virtio", "ena", "arrays", "long-arrays", "zeros", "nothing"])
def test_queues_are_found_wherever_they_are_and_missing_ones_are_told_of(stats, xstats, n_given):
    stand_in_ports({"info": {"nb_rx_queues": 24, "nb_tx_queues": 24, "dev_started": 1},
                    "stats": {"ipackets": sum(SPREAD), "opackets": 0, **stats}, "xstats": xstats})
    record_once()
    assert (queues("rx"), queues("tx")) == (dict(enumerate(SPREAD[:n_given])), {})
    assert missing_queues() == ([("0", str(n_given), "24", "receive")] if n_given < 24 else [])


@pytest.mark.parametrize("version, suffix, n_busy, digits, n_given", [
    ("25.11.4", "good_packets", 1, 3, 40), ("25.11.4", "packets", 1, 3, 40),
    ("22.11.11", "good_packets", 1, 3, 22), ("25.11.4", "good_packets", 8, 3, 34),
    ("25.11.4", "good_packets", 8, 19, 22),
], ids=["virtio", "own-names", "too-old", "too-many", "too-long"])
def test_more_xstats_than_fit_into_a_reply(version, suffix, n_busy, digits, n_given):
    # Each queue has 12 counters.  Of those, `n_busy` are not zero unless it is idle.
    counts = [0 if queue in (0, 20, 38, 39) else 10**(digits - 1) + queue for queue in range(40)]
    names = [suffix, *(f"{'size_' * 7}{i}" for i in range(11))]
    xstats = {f"rx_q{queue}_{name}": count * (i < n_busy)
              for queue, count in enumerate(counts) for i, name in enumerate(names)}
    asked = []

    def reply(question):
        asked.append(question)
        if not question.startswith("/ethdev/xstats"):
            return json.dumps({"/ethdev/list": [0], "/ethdev/info": {"nb_rx_queues": 40},
                               "/ethdev/stats": {"ipackets": 1}}).encode()
        # As DPDK does, take 256 entries, and leave out each that exceeds 16 KiB.
        text = '{"/ethdev/xstats":{'
        for name in [name for name in xstats if xstats[name] or "hide_zero" not in question][:256]:
            entry = f'"{name}":{xstats[name]},'
            text += entry if len(text + entry) < 16383 else ""
        return (text[:-1] + "}}").encode()

    stand_in("dpdk/odd", reply, f"DPDK {version}")
    record_once()
    assert queues("rx") == dict(enumerate(counts[:n_given]))
    assert missing_queues() == ([("0", str(n_given), "40", "receive")] if n_given < 40 else [])
    assert any("hide_zero" in question for question in asked) == (version > "23")


def test_hidden_zeros_are_not_made_up_beyond_the_queues_that_dpdk_counts():
    def reply(question):
        padding = {} if "hide_zero" in question else dict.fromkeys(range(240), 0)
        return json.dumps({"/ethdev/list": [0], "/ethdev/info": {"nb_rx_queues": 20},
                           "/ethdev/xstats": named("packets", [5] * 16) | padding}).encode()

    stand_in("dpdk/odd", reply, "DPDK 25.11.0")
    record_once()
    assert queues("rx") == dict.fromkeys(range(16), 5)


@pytest.mark.parametrize("n_later, missing", [(2, []), (4, [("0", "2", "4", "receive")])])
def test_queues_that_a_program_has_given_up_are_not_missing(spawn, n_later, missing):
    asked = []
    stand_in_ports({
        "info": lambda: {"nb_rx_queues": n_later if asked else 4, "dev_started": 1},
        "stats": lambda: asked.append(1) or {"ipackets": 4},
        "xstats": lambda: named("packets", [1] * (2 if len(asked) > 1 else 4))})
    recorder = Recorder(spawn, "-s", "dpdk")
    wait_for(lambda: len(asked) > 5, "some readings")
    recorder.stop()
    assert missing_queues() == missing


def test_a_program_cannot_flood_the_warnings():
    stand_in_ports(*[{"info": {"nb_rx_queues": 2}, "stats": {"ipackets": 1}}] * 100)
    assert "more such ports will not be named" in record_once() and len(missing_queues()) == 16


def test_a_real_program_with_more_queues_than_dpdk_counts(testpmd, spawn):
    # It sends one burst of 32 on each queue, and then receives nothing.
    recorder = Recorder(spawn, "-s", "dpdk")
    testpmd("--vdev", "net_null0,no-rx=1", "--", "--rxq", "20", "--txq", "20", "--tx-first")
    wait_for(lambda: queues("tx") == dict.fromkeys(range(16), 32) and missing_queues(), "them")
    recorder.stop()
    assert missing_queues() == [("0", "16", "20", "transmit")]
