"""What Open vSwitch loses on the kernel's datapath and in tc: each packet in one finding."""
import pytest

from harness import Recorder, report
from kernel_switch import kernel_switch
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
    assert "udp,tp_dst=9001, on br0" in finding(summary, "ovs_flow")["title"]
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
