"""A receiver that its cgroup's CPU limit throttles."""
import subprocess
from pathlib import Path

import pytest

from cgroups import own_cgroups  # noqa: F401
from faulty import SERVER, traffic
from harness import PYTHON

PORT = 9000

# It keeps up with the sender easily if it has a core, and not at all with 1% of one.
READER = f"""
import socket, time
server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
server.bind(("", {PORT}))
print("ready", flush=True)
while server.recv(100):
    end = time.process_time() + 30e-6
    while time.process_time() < end:
        pass
"""


def start_reader(network, spawn):
    reader = spawn(*network.server.prefix, PYTHON, "-SEc", READER, stdout=subprocess.PIPE)
    reader.stdout.readline()
    return reader


def socket_drops(process):
    lines = Path(f"/proc/{process.pid}/net/udp").read_text().splitlines()
    return sum(int(line.split()[-1]) for line in lines if f":{PORT:04X} " in line)


def about(network, cgroups):
    return [each for each in network.result["findings"] if cgroups.top in str(each)]


@pytest.mark.parametrize("count", [8000, 400], ids=["a second", "less than a period"])
def test_the_limit_above_a_reader_is_the_cause_of_its_drops(network, cgroups, spawn, count):
    limited = cgroups.make("batch.slice", 1000)
    cgroups.make("batch.slice/collector.service")
    reader = start_reader(network, spawn)
    cgroups.enter("batch.slice/collector.service", reader.pid)
    (first,) = network.diagnose(traffic(network.client, "udp-send", SERVER, PORT, count))
    assert about(network, cgroups) == [first], network.text()
    assert (first["subject"], first["packets"]) == ("receive_buffer", socket_drops(reader))
    assert first["where"]["netns"] == network.server.name
    assert "batch.slice is throttled at its limit of 1% of a CPU" in first["title"]
    whose = first["whose"]
    assert (whose["port"], whose["pid"]) == (PORT, reader.pid)
    assert (whose["throttled_cgroup"], whose["cpu_quota_ns"]) == (limited, 1e6)
    assert "CPUQuota= of batch.slice" in first["advice"]


def test_a_limit_is_not_blamed_for_a_reader_that_it_does_not_hold_back(network, cgroups, spawn):
    """The throttled cgroup's path is the beginning of the reader's, but it is no parent."""
    throttled = cgroups.make("web", 1000)
    cgroups.make("web2", 50_000)
    cgroups.enter("web", spawn("sh", "-c", "while :; do :; done").pid)
    cgroups.enter("web2", network.serve(network.server, "udp-deaf", PORT).pid)
    send = traffic(network.client, "udp-send", SERVER, PORT, 2000)
    (first,) = network.diagnose(["sh", "-c", '"$@"; sleep 0.8', "-", *send])
    assert first["subject"] == "receive_buffer"
    assert "throttled" not in first["title"] and "throttled_cgroup" not in first["whose"]
    assert [each["subject"] for each in about(network, cgroups)
            if each["kind"] == "cgroup_throttled"] == [throttled]
