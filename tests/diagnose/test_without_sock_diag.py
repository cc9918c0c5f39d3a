"""Faults at sockets on a host that has just booted, where nobody has loaded sock_diag's modules."""
import json
from pathlib import Path

import pytest

from faulty import SERVER, traffic
from harness import IN_GUEST, Recorder, events, one, report, run
from sockets import count_of, in_turn, start

pytestmark = pytest.mark.skipif(not IN_GUEST, reason="it unloads modules")


@pytest.fixture(autouse=True)
def no_sock_diag():
    run("/sbin/modprobe", "-ra", "tcp_diag", "udp_diag")


def modules():
    return {line.split()[0] for line in Path("/proc/modules").read_text().splitlines()}


def test_deaf_sockets_have_their_counts_and_limits_and_no_module_is_loaded(network, spawn):
    receiver = start(spawn, network.server, "udp", "0.0.0.0", 9000, "buffer=50000")
    listeners = {80: start(spawn, network.server, "listener", 80, 2),
                 81: start(spawn, network.server, "listener", 81, 5)}
    run(*traffic(network.client, "tcp-syn", SERVER, 80, 10))
    before = modules()
    findings = network.diagnose(in_turn(traffic(network.client, "udp-send", SERVER, 9000, 500),
                                        traffic(network.client, "tcp-syn", SERVER, 80, 30),
                                        traffic(network.client, "tcp-syn", SERVER, 81, 20)))
    assert modules() == before
    assert [(entry["packets"], entry["whose"].get("pid"),
             entry["whose"].get("buffer_bytes") or entry["whose"].get("backlog_limit"))
            for entry in findings] == [
        (500 - count_of(receiver), receiver.pid, 100000), (30, listeners[80].pid, 2),
        (count_of(listeners[81]), listeners[81].pid, 5)], json.dumps(findings, indent=1)


def test_a_socket_stays_the_same_when_the_modules_are_loaded(make_lab, spawn):
    lab = make_lab()
    lab.ip("link set lo up")
    receiver = start(spawn, lab, "udp", "127.0.0.1", 9000)
    run(*traffic(lab, "udp-send", "127.0.0.1", 9000, 100))
    recorder = Recorder(spawn, "-s", "socket", "--netns", lab.name, "-i", "1h")
    run("/sbin/modprobe", "-a", "tcp_diag", "udp_diag")
    run(*traffic(lab, "udp-send", "127.0.0.1", 9000, 70))
    recorder.stop()
    series = report("run.dps")["series"]
    assert one(series, "socket.udp_drops", pid=receiver.pid)["total"] == 70
    assert one(series, "socket.udp_buffer_bytes", pid=receiver.pid)
    assert not events("run.dps", "socket.closed")
