"""Upcalls, their losses and offloading: on each release's real datapath in userspace, and in
made-up recordings.  The kernel's datapath is in vm/test_ovs_datapath.py."""
import json

import pytest

import dps
from flows import show
from harness import SECOND, Recorder, one, report, select, wait_for
from switch import udp

# From 10.0.1.1 to 10.0.1.2: Ethernet, IPv4, UDP, VXLAN, and a frame of no known protocol.
VXLAN = ("020000000102" "020000000101" "0800" "4500004000000000401164ab0a0001010a000102"
         "000112b5002c0000" "0800000000000000" "020000000202" "020000000201" "88b5" + "00" * 14)


def counted(summary):
    return [one(summary["series"], f"ovs.datapath_{what}")["total"]
            for what in ("hits", "misses", "lost")]


# With --enable-dummy=system both are in userspace, but they are read by different commands.
either_name = pytest.mark.parametrize("kind", ["system", "dummy"])


@either_name
def test_packets_at_the_flow_limit_are_upcalls_and_no_losses(switch, spawn, kind):
    switch.add_bridge("br")
    switch(f"ovs-vsctl set Bridge br datapath-type={kind} -- set Open_vSwitch . "
           "other_config:flow-limit=0; ovs-ofctl add-flow br actions=output:2")
    wait_for(lambda: "(limit 0)" in switch("ovs-appctl upcall/show"), "the limit")
    recorder = Recorder(spawn, "-s", "ovs")
    for _ in range(5):
        switch.send("br-in", 80, udp(1))
    assert "ovs:" not in recorder.stop()
    assert "tx pkts=400," in switch("ovs-ofctl dump-ports br 2")
    summary = report("run.dps")
    assert counted(summary) == [0, 400, 0]
    assert not [each for each in summary["findings"] if each["kind"] == "drops"]
    assert not select(summary["series"], "ovs.datapath_rx_packets")


@either_name
def test_packets_whose_upcall_fails_are_lost(switch, spawn, kind):
    """No port takes what comes out of a tunnel from a stranger.  Each packet is looked up before
    its tunnel header is removed, where only the first misses, and again after."""
    switch.add_bridge("br")
    switch(f"ovs-vsctl set Bridge br datapath-type={kind} other-config:hwaddr=02:00:00:00:01:02"
           " -- add-port br t -- set Interface t type=vxlan options:remote_ip=10.0.1.9;"
           "ovs-appctl netdev-dummy/ip4addr br 10.0.1.2/24;"
           "ovs-appctl ovs/route/add 10.0.1.2/24 br; ovs-ofctl add-flow br actions=LOCAL")
    recorder = Recorder(spawn, "-s", "ovs")
    switch.send("br-in", 1, VXLAN)
    switch.send("br-in", 29, VXLAN)
    recorder.stop()
    summary = report("run.dps")
    assert counted(summary) == [29, 1 + 30, 30]
    (loss,) = [each for each in summary["findings"] if each["kind"] == "drops"]
    assert loss["subject"] == "upcall_queue" and loss["title"].startswith("30 packets")


RELEASED = ["hits", "misses", "lost", "masks", "offloaded_flows"]
CURRENT = [*RELEASED, "rx_packets"]


def upcall_findings(names, seconds, **levels):
    """Of a made-up recording of the metrics `names`.  Each of `seconds` has what the counters add
    in it; those that none names, and the gauges that `levels` lacks, are absent."""
    metrics = [dps.Metric(f"ovs.datapath_{name}",
                          dps.GAUGE if name in ("masks", "offloaded_flows") else dps.COUNTER)
               for name in names]
    recording = dps.Recording(dps.Table("ovs", ["datapath"], metrics, name="datapaths"),
                              interval=SECOND)
    values = {name: 0 for second in seconds for name in second} | levels
    for tick, second in enumerate([{}, *seconds]):
        values |= {name: values[name] + more for name, more in second.items()}
        recording.frame(tick * SECOND, {"dp": [values.get(name) for name in names]})
    return [each for each in report(recording.save())["findings"] if each["kind"] == "ovs_upcalls"]


@pytest.mark.parametrize("seconds, levels", [
    ([dict(hits=20002, misses=601, rx_packets=20603)], {}),
    ([dict(hits=0, misses=601, rx_packets=20603)], dict(offloaded_flows=600)),
    ([dict(hits=0, misses=601, rx_packets=601), {}, dict(rx_packets=20002)],
     dict(offloaded_flows=600))])
def test_upcalls_are_a_share_of_all_packets(seconds, levels):
    (finding,) = upcall_findings(CURRENT, seconds, masks=1, **levels)
    assert "2.92% of the 20,603 packets" in finding["evidence"]


def test_few_upcalls_beside_much_offloaded_traffic_are_no_finding():
    assert not upcall_findings(CURRENT, [dict(hits=0, misses=601, rx_packets=10**6)], masks=1,
                               offloaded_flows=600)


@pytest.mark.parametrize("names", [RELEASED, CURRENT])
def test_no_share_is_stated_of_packets_that_were_not_counted(names):
    (finding,) = upcall_findings(names, [dict(hits=0, misses=601)], offloaded_flows=600)
    assert finding["title"].startswith("601 packets") and "%" not in finding["evidence"]


@pytest.mark.parametrize("names, levels, title", [
    (RELEASED, {}, "1,000"), (RELEASED, dict(masks=1), "600"), (CURRENT, {}, "600")])
def test_a_released_recording_has_failed_upcalls_apart_only_in_userspace(names, levels, title):
    (finding,) = upcall_findings(names, [dict(hits=0, misses=600, lost=400)], **levels)
    assert finding["title"].startswith(f"{title} packets")


def test_a_dump_tells_hardware_from_tc_in_software():
    places = ["offloaded:yes, dp:tc", "offloaded:yes, dp:dpdk", "offloaded:partial, dp:ovs",
              "dp:tc", "dp:ovs"]
    dump = "".join(f"recirc_id(0),in_port({port}),eth_type(0x0800), packets:{packets}, bytes:0, "
                   f"used:never, {place}, actions:9\n"
                   for port, (place, packets) in enumerate(zip(places, (1, 2, 7, 30, 60))))
    kinds = json.loads(show(dump, "summary", "--json"))["offload"]["largest"]
    assert {kind["name"]: (kind["flows"], kind["packets"]) for kind in kinds} == {
        "yes": (2, 3), "partial": (1, 7), "tc_software": (1, 30), "no": (1, 60)}
    text = show(dump)
    assert "to hardware: 2 flows (40.0%) with 3.00% of the packets" in text
    assert "to hardware in part: 1 flow (20.0%) with 7.00% of the packets" in text
    assert "to tc in software: 1 flow (20.0%) with 30.0% of the packets" in text
