"""Packets that were really followed, in `top`, `report`, `compare` and Perfetto."""
import json
import os

import pytest

import readers
from harness import DPSCOPE, PYTHON, dpscope, report, run

# Sends to itself, five packets at a time, and prints the longest wait in nanoseconds.
EXCHANGE = """import socket, sys, time
own = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
own.bind((sys.argv[1], 47114))
own.settimeout(30)
waits = []
for _ in range(int(sys.argv[2]) // 5):
    start = time.monotonic_ns()
    for _ in range(5):
        own.sendto(bytes(958), own.getsockname())
    for _ in range(5):
        own.recv(1)
    waits.append(time.monotonic_ns() - start)
print(max(waits))"""
ADDRESS = f"127.84.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"
FILTER = f"udp port 47114 and host {ADDRESS}"


@pytest.fixture
def exchange(lab):
    lab.ip("link set lo up")
    return lambda count: [*lab.prefix, PYTHON, "-S", "-c", EXCHANGE, ADDRESS, count]


def test_a_rate_limit_shows_in_each_view_of_the_recording(lab, exchange):
    dpscope("follow", "-o", "a.dps", FILTER, "--", *exchange(60))
    lab.run("tc", "qdisc", "add", "dev", "lo", "root", "tbf", "rate", "2mbit", "burst", 1100,
            "limit", 10000)
    longest = int(dpscope("record", "--follow", FILTER, "-o", "b.dps", "--",
                          *exchange(60)).stdout.split()[0])
    assert sum(path["packets"] for path in report("b.dps")["paths"]) == 60

    gate = f"follow.hop_ns.p50{{netns={lab.name},interface=lo,direction=out}}>+1ms"
    found = json.loads(dpscope("compare", "a.dps", "b.dps", "--json", "--fail-if", gate,
                               status=1).stdout)
    assert found["result"] == "failed"
    assert 1e6 < found["gates"][0]["worst"]["after"] < longest * 1.1

    dpscope("export", "b.dps", "-o", "b.pftrace")
    ((packets, slowest),), = readers.perfetto(
        "b.pftrace", "SELECT count(DISTINCT parent_id), max(dur) FROM slice "
        f"WHERE name = '{lab.name}/lo'")
    assert packets == 60 and 1e6 < slowest <= longest


def test_top_opens_with_the_paths(lab, exchange, terminal):
    terminal.start(DPSCOPE, "top", "--follow", FILTER, "-i", "100ms", width=120)
    terminal.until(" follow]")
    run(*exchange(25))
    assert f"{lab.name}/lo" in terminal.until("Followed 25 packets")
