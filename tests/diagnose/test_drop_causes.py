"""Faults whose drops have no reason of their own, so that the function must give the cause."""
import shlex

import pytest

from faulty import CLIENT, SERVER, traffic

COUNT = 200


def expect(network, findings, subject, lab, interface):
    assert [entry["subject"] for entry in findings if entry["kind"] == "drops"] == [subject], \
        network.text()
    first = findings[0]
    assert (first["where"]["netns"], first["where"]["interface"]) == (lab.name, interface)
    assert first["title"].startswith(f"{COUNT} ") and first["whose"]["source"] == CLIENT


def send(network, address, *more):
    return traffic(network.client, "udp-send", address, 9000, COUNT, *more)


def add_side_link(network, *commands):
    """Routes 10.0.3.0/24 out of the router's `side`, whose peer is `peer`."""
    network.router.add_pair("side", "peer")
    network.router.ip("link set side arp off", "route add 10.0.3.0/24 dev side", *commands)


def test_a_link_without_carrier_is_not_taken_for_a_full_qdisc(network):
    add_side_link(network, "link set peer down")
    findings = network.diagnose(send(network, "10.0.3.1"))
    expect(network, findings, "link_down", network.router, "side")


def test_an_ipsec_policy_that_blocks(network):
    network.router.ip(f"xfrm policy add dst {SERVER} proto udp dport 9000 dir fwd action block")
    expect(network, network.diagnose(send(network, SERVER)), "xfrm", network.router, "west")


@pytest.mark.vm_ci
def test_a_vxlan_without_a_remote_end(network):
    network.router.ip("link add vx up arp off type vxlan id 5 dstport 4789",
                      "route add 10.0.3.0/24 dev vx")
    findings = network.diagnose(send(network, "10.0.3.1"))
    expect(network, findings, "no_target", network.router, "vx")


def test_multicast_and_broadcast_that_nobody_wants_are_no_loss(network):
    network.client.ip("route add 224.0.0.0/4 dev eth0")
    network.client.add_pair("port", "peer")
    network.client.ip("link add br0 up type bridge", "link set port master br0",
                      "link set peer arp off",
                      "route add 239.3.0.0/16 dev peer")
    groups = ["239.1.1.1", "239.3.1.1"]
    script = "; ".join(shlex.join(send(network, group)) for group in groups)
    assert network.diagnose(["sh", "-ec", script]) == [], network.text()
