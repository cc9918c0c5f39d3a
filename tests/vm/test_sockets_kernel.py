"""Faults at sockets that need a setting of the whole host, or a kernel with modules."""
import json
from pathlib import Path

import pytest

from faulty import traffic
from harness import dpscope, run
from sockets import count_of, in_turn, start


def diagnose(lab, command):
    done = dpscope("diagnose", "--json", "--netns", lab.name, "--", *command)
    return [entry for entry in json.loads(done.stdout)["findings"] if entry["kind"] == "drops"]


@pytest.mark.vm_ci
def test_without_sock_diag_no_module_is_loaded_and_the_owners_are_found(lab, spawn):
    lab.ip("link set lo up")
    run("modprobe", "-ra", "tcp_diag", "udp_diag")
    receiver = start(spawn, lab, "udp", "127.0.0.1", 9000)
    listener = start(spawn, lab, "listener", 80, 1)
    findings = diagnose(lab, in_turn(traffic(lab, "udp-send", "127.0.0.1", 9000, 100),
                                     traffic(lab, "tcp-syn", "127.0.0.1", 80, 20)))
    assert [(entry["packets"], entry["whose"]["pid"]) for entry in findings] == [
        (100 - count_of(receiver), receiver.pid), (count_of(listener), listener.pid)]
    assert "_diag" not in Path("/proc/modules").read_text()


def test_udp_mem_is_told_from_a_full_buffer(lab, spawn):
    lab.ip("link set lo up")
    run("modprobe", "udp_diag")
    receiver = start(spawn, lab, "udp", "127.0.0.1", 9000, "buffer=4000000")
    setting = Path("/proc/sys/net/ipv4/udp_mem")
    before = setting.read_text()
    try:
        setting.write_text("1 1 1")
        (finding,) = diagnose(lab, traffic(lab, "udp-send", "127.0.0.1", 9000, 2000, 1000))[:1]
    finally:
        setting.write_text(before)
    assert "net.ipv4.udp_mem" in finding["advice"] and finding["whose"]["pid"] == receiver.pid
