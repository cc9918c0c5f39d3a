"""Dumps straight from a running Open vSwitch."""
import json
import shutil
import subprocess
import tempfile

import pytest

from flows import summary
from harness import DPSCOPE, TESTS, need, run

LAB = TESTS / "tools" / "ovn-lab"


@pytest.fixture
def ovs():
    """Runs a shell command against an OVN deployment of the test's own."""
    need(shutil.which("ovn-northd"), "needs Open vSwitch and OVN")
    with tempfile.TemporaryDirectory(prefix="lab", dir="/tmp") as directory:
        try:
            # Its daemons would keep a pipe open.
            with open("lab.log", "w") as log:
                subprocess.run([LAB, "start", directory, "1", "4"], stdout=log, stderr=log,
                               check=True, timeout=120)
            yield lambda command: run("bash", "-ec", f". {directory}/env; {command}").stdout
        finally:
            run(LAB, "stop", directory)


def test_totals_are_the_switchs_own_and_sent_packets_are_found(ovs):
    ovs("ovs-vsctl add-br mine -- add-port mine in -- set Interface in type=dummy;"
        "ovs-ofctl add-flow mine priority=9,udp,tp_dst=7,actions=drop")
    packet = ("'eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02),eth_type(0x0800),ipv4(src=1.1.1.1,"
              "dst=192.0.2.77,proto=17,tos=0,ttl=64,frag=no),udp(src=1,dst=7)' ")
    ovs(f"ovs-appctl netdev-dummy/receive in {packet * 13};"
        "ovs-appctl revalidator/wait; ovs-appctl revalidator/wait")
    for options in ("", "-O OpenFlow15", "--names", "--color=always --rsort"):
        result = summary(ovs(f"ovs-ofctl {options} dump-flows mine"), "--strict", "-f", "udp_dst=7")
        assert (result["flows"], result["drops"]["packets"]) == (1, 13)

    result = summary(ovs("ovs-ofctl dump-flows br-int"), "--strict")
    assert f"flow_count={result['flows']}\n" in ovs("ovs-ofctl dump-aggregate br-int")
    for options in ("", "-m"):
        result = summary(ovs(f"ovs-appctl dpctl/dump-flows {options}"), "--strict")
        assert f"flows: {result['flows']}\n" in ovs("ovs-appctl dpctl/show")


def test_packets_to_a_denied_port_are_found_under_its_acl(ovs):
    ovs("ovn-nbctl --wait=hv acl-add sw1 from-lport 3000 'udp.dst == 7777' drop")
    packet = ("'eth(src=02:00:00:00:01:01,dst=02:00:00:00:01:02),eth_type(0x0800),"
              "ipv4(src=10.0.1.1,dst=10.0.1.2,proto=17,tos=0,ttl=64,frag=no),udp(src=1,dst=7777)' ")
    ovs(f"ovs-appctl netdev-dummy/receive s1p1 {packet * 17};"
        "ovs-appctl revalidator/wait; ovs-appctl revalidator/wait")
    result = json.loads(ovs(f"ovs-ofctl dump-flows br-int | {DPSCOPE} flows drops -d --json"))
    assert [(cause["packets"], cause["stage"], cause["flows"][0]["datapath"])
            for cause in result["causes"] if "udp.dst == 7777" in (cause["acl"] or "")] == [
                (17, "ls_in_acl", "sw1")]
