"""Faults of a link: an XDP program that drops, and a link that flaps."""
import re
import shlex
import time

import pytest

from faulty import CLIENT, SERVER, traffic
from harness import BUILD, IN_GUEST, PYTHON, SECOND, events, report

PROGRAM = "dps_xdp_drop_port_9000"


def attach(mode, interface="eth0"):
    return f"link set dev {interface} {mode} obj {BUILD}/tests/droppers.bpf.o sec xdp"


def script(*commands):
    return ["sh", "-ec", "\n".join(c if isinstance(c, str) else shlex.join(c) for c in commands)]


@pytest.mark.parametrize("mode, word", [("xdpdrv", "native"), ("xdpgeneric", "generic")])
def test_an_xdp_program_is_named(network, mode, word):
    network.server.ip(attach(mode))
    program_id = network.server.link("eth0")["xdp"]["prog"]["id"]
    (finding,) = network.diagnose(traffic(network.client, "udp-send", SERVER, 9000, 300))
    assert (finding["subject"], finding["packets"]) == ("xdp", 300), network.text()
    assert PROGRAM in finding["title"]
    assert finding["where"].items() >= {
        "netns": network.server.name, "interface": "eth0", "program": PROGRAM,
        "program_id": program_id, "mode": word}.items()
    assert (finding["whose"]["source"], finding["whose"]["port"]) == (CLIENT, 9000)


def test_a_drivers_counter_is_enough_for_native_xdp(network):
    """A real NIC's drops in XDP pass no tracepoint, which leaving out `drop` imitates."""
    network.server.ip(attach("xdpdrv"))
    (finding,) = network.diagnose(traffic(network.client, "udp-send", SERVER, 9000, 300),
                                  "-s", "nic,netns")
    assert (finding["packets"], finding["where"]["program"]) == (300, PROGRAM), network.text()


def test_the_timeline_has_the_program_that_came_and_went(network):
    ip = f"ip -n {network.server.name} "
    (finding,) = network.diagnose(script(
        ip + attach("xdpgeneric"), "sleep 0.3",
        traffic(network.client, "udp-send", SERVER, 9000, 200), "sleep 0.3",
        ip + "link set eth0 xdpgeneric off"))
    assert (finding["packets"], finding["where"]["program"]) == (200, PROGRAM), network.text()
    assert finding["changes"][0]["change"] == f"XDP program {PROGRAM} was attached to eth0"
    assert re.search(r"When: .* was attached to eth0\n +the losses have begun", network.text())


def flap(lab, interface, times, pause=0.15):
    ip = f"ip -n {lab.name} link set dev {interface}"
    once = f"date +%s%N >> downs; {ip} down; sleep {pause}; {ip} up; sleep {pause}"
    return script(*times * [once])


def test_a_link_that_flaps_comes_first_with_its_times(network):
    findings = network.diagnose(flap(network.router, "east", 3))
    ended = time.time_ns()
    first, *losses = findings
    assert (first["kind"], first["severity"]) == ("link_flap", "loss"), network.text()
    assert first["where"].items() >= {
        "netns": network.router.name, "interface": "east", "outages": 3}.items()
    downs = [int(line) for line in open("downs")]
    seen = first["where"]["down_ns"]
    assert len(seen) == 3 and all(a - SECOND // 100 < b < ended for a, b in zip(downs, seen))
    # The other end of the pair is no second fault.
    assert first["whose"].items() >= {"netns": network.server.name, "interface": "eth0"}.items()
    assert {entry["kind"] for entry in losses} == {"drops"}
    assert [row["change"] for row in report("diagnose.dps")["tables"]["changes"]
            if row["interface"] == "east" and row["change"].startswith("east")
            ] == 3 * ["east was set down", "east came up"]


@pytest.mark.skipif(IN_GUEST, reason="an emulated machine is too slow to flap between two notices")
def test_carrier_losses_between_two_notices_are_counted(network):
    """The kernel tells of a carrier once a second, if a link's two ends have one ifindex."""
    network.client.ip("link add here index 90 type veth peer name there index 90 "
                      f"netns {network.server.name}", "link set here up")
    network.server.ip("link set there up")
    network.client.await_carrier("here")
    before = network.client.link("here")["stats64"]["tx"]["carrier_changes"]
    (first, *_) = network.diagnose(script(flap(network.server, "there", 6, 0.01), "sleep 1.3"),
                                   "--netns", network.client.name)
    changes = network.client.link("here")["stats64"]["tx"]["carrier_changes"] - before
    assert (first["where"]["outages"], changes) == (6, 12), network.text()
    assert "carrier" in first["advice"]


def test_links_that_come_and_go_do_not_flap(network):
    ip = f"ip -n {network.router.name} link "
    findings = network.diagnose(script(*3 * [
        ip + "add one type veth peer name two", ip + "set one up", ip + "set two up",
        ip + "set one mtu 1400", "sleep 0.1", ip + "delete one"]))
    assert findings == [], network.text()
    assert [(event["old_mtu"], event["mtu"])
            for event in events("diagnose.dps", "nic.mtu_changed")] == 3 * [(1500, 1400)]


def test_only_the_kernel_can_tell_of_a_link(network):
    """A container's administrator may send to the group in which the kernel announces links."""
    announce = """if 1:
        import socket, struct
        body = struct.pack("BxHiII", 0, 1, 77, 0, 0) + struct.pack("HH8s", 12, 3, b"madeup")
        message = struct.pack("IHHII", 16 + len(body), 16, 0, 0, 0) + body
        listener = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)
        listener.bind((0, 1))
        socket.socket(socket.AF_NETLINK, socket.SOCK_RAW).sendto(message, (0, 1))
        assert listener.recv(99) == message"""
    network.diagnose([*network.router.prefix, PYTHON, "-c", announce])
    assert events("diagnose.dps", "nic.added") == []
