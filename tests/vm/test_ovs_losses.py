"""What Open vSwitch loses on the kernel's datapath and in tc: each packet in one finding."""
import json
import os

import pytest

from harness import PYTHON, Recorder, dpscope, report
from kernel_switch import kernel_switch, udp_frame
from losses import finding, losses
from switch_drops import dumped


@pytest.mark.vm_ci
def test_a_flow_a_meter_and_a_table_miss_are_three_losses(spawn, monkeypatch):
    with kernel_switch(spawn, monkeypatch) as switch:
        switch("ovs-ofctl -O OpenFlow15 add-meter br0 meter=1,pktps,burst,stats,"
               "band=type=drop,rate=1,burst_size=10")
        switch.add_flows("udp,tp_dst=9001,actions=drop", "udp,tp_dst=9004,actions=meter:1,output:2")
        switch.settle()
        recorder = Recorder(spawn, "-s", "+ovs,+drop")
        # A finding takes 10 drops a second, and a busy guest reads the flows only every 10 s or so.
        switch.send_udp({9001: 900, 9004: 800, 9100: 700})
        recorder.stop()
        metered = 800 - switch.delivered()
        datapath = dumped(switch, "ovs-appctl dpctl/dump-flows -m", "-f", "udp")
    summary = report("run.dps")
    assert metered > 700
    assert losses(summary) == {"ovs_flow": 900, "ovs_meter": metered, "ovs_table_miss": 700}
    assert len([each for each in summary["findings"] if each["kind"] == "drops"]) == 3
    assert finding(summary, "ovs_flow")["title"].endswith("by Open vSwitch: udp,tp_dst=9001")
    # The first packet of each has made the datapath's flow.
    assert datapath["packets"] == 899 + 699


@pytest.mark.vm_ci
def test_a_drop_flow_that_tc_runs_is_one_loss_of_open_vswitch(spawn, monkeypatch):
    with kernel_switch(spawn, monkeypatch, offload=True) as switch:
        switch.add_flows("udp,tp_dst=9000,actions=output:2", "udp,tp_dst=9001,actions=drop")
        recorder = Recorder(spawn, "-s", "+ovs,+drop")
        switch.send_udp({9000: 100, 9001: 900})
        recorder.stop()
        assert "action drop" in switch("tc filter show dev in ingress")
    summary = report("run.dps")
    assert losses(summary) == {"ovs_flow": 900}
    assert [each["subject"] for each in summary["findings"] if each["kind"] == "drops"] \
        == ["ovs_flow"]


@pytest.mark.vm_ci
def test_diagnose_gives_each_rule_its_own_flows(spawn, monkeypatch):
    counts = {9000: 50, 9001: 400, 9002: 300, 9004: 200, 9100: 100}
    frames = [(udp_frame(port), count) for port, count in counts.items()]
    send = ("import socket, time\n"
            "s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW); s.bind(('in-peer', 0))\n"
            f"for frame, count in {frames}:\n"
            "    s.send(frame); time.sleep(0.1)\n"
            "    for _ in range(count - 1): s.send(frame)")
    with kernel_switch(spawn, monkeypatch) as switch:
        switch("ovs-ofctl -O OpenFlow15 add-meter br0 meter=1,kbps,burst,stats,"
               "band=type=drop,rate=2,burst_size=10")
        switch.add_flows("udp,tp_dst=9000,actions=output:2", "udp,tp_dst=9001,actions=drop",
                         "udp,nw_dst=10.0.1.0/24,tp_dst=9002,actions=drop",
                         "udp,tp_dst=9004,actions=meter:1,output:2")
        done = dpscope("diagnose", "--json", "-o", "run.dps", "--", PYTHON, "-SEc", send)
        metered = 250 - switch.delivered()
    found = [each for each in json.loads(done.stdout)["findings"] if each["kind"] == "drops"]
    assert [(each["subject"], each["packets"]) for each in found] == [
        ("ovs_flow", 400), ("ovs_flow", 300), ("ovs_meter", metered), ("ovs_table_miss", 100)
    ], done.stdout
    assert found[2]["whose"]["rate_bits_per_second"] == 2000
    # Before Linux 6.6 the datapath's drops have no reason.
    if [int(part) for part in os.uname().release.split(".")[:2]] >= [6, 6]:
        assert [(each["whose"].get("source"), each["whose"].get("port")) for each in found] \
            == [("10.0.1.1", port) for port in (9001, 9002, 9004, 9100)]
