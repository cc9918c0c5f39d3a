"""Dumps straight from a running Open vSwitch."""
import json
import re

import pytest

from flows import summary
from harness import DPSCOPE
from switch import ovn_lab, udp


@pytest.fixture
def ovs(release):
    with ovn_lab() as lab:
        yield lab


def test_totals_are_the_switchs_own_and_sent_packets_are_found(ovs):
    ovs("ovs-vsctl add-br mine -- add-port mine in -- set Interface in type=dummy;"
        "ovs-ofctl add-flow mine priority=9,udp,tp_dst=7,actions=drop")
    ovs.send("in", 13, udp(7))
    for options in ("", "-O OpenFlow15", "--names", "--color=always --rsort"):
        result = summary(ovs(f"ovs-ofctl {options} dump-flows mine"), "--strict", "-f", "udp_dst=7")
        assert (result["flows"], result["drops"]["packets"]) == (1, 13)

    result = summary(ovs("ovs-ofctl dump-flows br-int"), "--strict")
    assert f"flow_count={result['flows']}\n" in ovs("ovs-ofctl dump-aggregate br-int")
    for options in ("", "-m"):
        result = summary(ovs(f"ovs-appctl dpctl/dump-flows {options}"), "--strict")
        assert f"flows: {result['flows']}\n" in ovs("ovs-appctl dpctl/show")


def test_packets_to_a_denied_port_are_found_under_its_acl(ovs, release):
    ovs("ovn-nbctl --wait=hv acl-add sw1 from-lport 3000 'udp.dst == 7777' drop")
    ovs.send("s1p1", 17, udp(7777))
    result = json.loads(ovs(f"ovs-ofctl dump-flows br-int | {DPSCOPE} flows drops -d --json"))
    assert [(cause["packets"], cause["stage"], cause["flows"][0]["switch"])
            for cause in result["causes"] if "udp.dst == 7777" in (cause["acl"] or "")] == [
                (17, "ls_in_acl" if release == "installed" else "ls_in_acl_eval", "sw1")]


def test_detrace_names_interfaces_as_ovn_detrace_does(ovs):
    ovs("ovs-appctl ofproto/trace br-int in_port=s1p1,arp,dl_src=02:00:00:00:01:01,"
        "dl_dst=02:00:00:00:01:02,arp_sha=02:00:00:00:01:01,arp_spa=10.0.1.1 >trace")
    ours, theirs = ([line.strip() for line in ovs(f"{command} <trace").splitlines()
                     if re.match(r" *(\d+\. |\* OVS)", line)]
                    for command in (f"{DPSCOPE} flows detrace --ovs",
                                    "/usr/bin/python3 $(command -v ovn-detrace) --ovs"))
    assert ours == theirs and "* OVS Interface: s1p2 (s1p2)" in ours
    from_file = ovs(f"{DPSCOPE} flows detrace trace --json --ovsdb $OVS_RUNDIR/ovs.db")
    assert json.loads(from_file)[0]["records"][-1] == "OVS Interface: s1p1 (s1p1)"

    ovs("ovs-vsctl set Open_vSwitch . external_ids:ovn-bridge-hv1=br-int "
        "external_ids:ovn-bridge=br-ex")
    assert "OVS Interface: s1p2" in ovs(f"{DPSCOPE} flows detrace --ovs <trace")
