"""Faults in Open vSwitch and OVN, on switches of the tests' own with the dummy datapath.

The commands do not wait for the switch to credit its flows: diagnose has to."""
import json
import re
import socket
from pathlib import Path

from harness import dpscope, report
from switch import PlainSwitch, ovn_lab, short_directory, udp


def receive(port, count, packet):
    return f"ovs-appctl netdev-dummy/receive {port} {f'{packet!r} ' * count};"


def diagnose(switch, script):
    """The findings about Open vSwitch, in their order."""
    done = dpscope("diagnose", "--json", "--force", "-o", "diagnose.dps", "--", "bash", "-ec",
                   script, env=switch.env)
    findings = json.loads(done.stdout)["findings"]
    assert findings == report("diagnose.dps")["findings"]
    return [each for each in findings if each["subject"].startswith("ovs_")]


def delivered(switch, bridge, port):
    text = switch(f"ovs-ofctl dump-ports {bridge} {port}")
    return int(re.search(r"tx pkts=(\d+)", text)[1])


def has(facts, **expected):
    return {key: facts.get(key) for key in expected} == expected


def test_each_acl_and_port_security_has_its_finding(release):
    with ovn_lab() as lab:
        lab("ovs-vsctl remove Open_vSwitch . external_ids ovn-bridge-mappings;"
            "ovs-vsctl set Open_vSwitch . other_config:max-revalidator=500;"
            "ovn-nbctl --wait=hv --name=no-syslog acl-add sw1 to-lport 2000 "
            "'outport == \"s1p2\" && udp.dst == 514' drop "
            "-- --name=no-ntp acl-add sw1 from-lport 2000 'udp.dst == 123' reject "
            "-- --name=no-tftp acl-add sw1 from-lport 2000 'udp.dst == 69' drop")
        before = delivered(lab, "br-int", "s1p2")
        # These are lost just before the run, and are credited only after it has begun.
        lab(receive("s1p1", 30, udp(514)))
        findings = diagnose(lab, receive("s1p1", 60, udp(514)) + receive("s1p1", 20, udp(53))
                            + receive("s1p1", 40, udp(69)) + receive("s1p3", 25, udp(53))
                            + receive("s1p1", 12, udp(123)))
        assert delivered(lab, "br-int", "s1p2") - before == 20
    *findings, rejected = findings
    assert re.match("12 packets were rejected .*: ACL no-ntp", rejected["title"])
    assert [each["packets"] for each in findings] == [60, 40, 25]
    syslog, tftp, spoofed = findings
    assert "ACL no-syslog" in syslog["title"]
    assert has(syslog["where"], bridge="br-int", switch="sw1")
    assert syslog["where"]["stage"].startswith("ls_out_acl") and syslog["where"]["table"] > 0
    assert has(syslog["whose"], acl="no-syslog", match='outport == "s1p2" && udp.dst == 514',
               out_ports=["s1p2"])
    assert has(tftp["whose"], acl="no-tftp", match="udp.dst == 69")
    assert "port security of s1p3" in spoofed["title"]
    assert has(spoofed["whose"], in_ports=["s1p3"])


def test_a_meter_a_flow_and_a_miss_are_told_apart(switch):
    switch.add_bridge("br0")
    switch("ovs-ofctl -O OpenFlow13 add-meter br0 meter=7,pktps,burst,stats,"
           "band=type=drop,rate=2,burst_size=5;"
           "ovs-ofctl -O OpenFlow13 add-flow br0 udp,tp_dst=9004,actions=meter:7,output:2;"
           "ovs-ofctl add-flow br0 udp,tp_dst=9000,actions=output:2;"
           "ovs-ofctl add-flow br0 priority=5,udp,tp_dst=9001,actions=drop")
    # A dummy port queues what it is given, and the switch may take it after the command has ended.
    # This ovs-ofctl speaks OpenFlow 1.0, and so passes for a controller while it runs.
    drained = ("for i in {1..500}; do ovs-ofctl dump-ports br0 br0-in | grep -q 'rx pkts=160,' "
               "&& exit; done; false")
    meter, flow, miss = diagnose(switch, "".join(
        receive("br0-in", count, udp(port))
        for port, count in ((9000, 10), (9004, 90), (9001, 40), (9100, 20))) + drained)
    assert has(meter, subject="ovs_meter", packets=100 - delivered(switch, "br0", 2))
    assert has(meter["where"], bridge="br0", meter=7)
    assert has(meter["whose"], rate_packets_per_second=2, matches=["udp,tp_dst=9004"])
    assert has(flow, subject="ovs_flow", packets=40)
    assert has(flow["where"], bridge="br0", table=0, priority=5, rule="udp,tp_dst=9001")
    assert has(miss, subject="ovs_table_miss", packets=20)
    assert has(miss["where"], bridge="br0", table=0)


def test_counts_are_exact_with_datapaths_of_two_types(spawn):
    """Such a switch refuses revalidator/wait."""
    with short_directory() as directory:
        switch = PlainSwitch(directory)
        switch.start(spawn)
        switch.add_bridge("br0")
        switch("ovs-vsctl add-br other -- set Bridge other datapath_type=dummy "
               "-- set Open_vSwitch . other_config:max-revalidator=500;"
               "ovs-ofctl add-flow br0 udp,actions=drop;"
               "! ovs-appctl revalidator/wait;" + receive("br0-in", 15, udp(1)))
        (flow,) = diagnose(switch, receive("br0-in", 50, udp(1)))
    assert flow["packets"] == 50


def test_a_switch_is_mentioned_only_where_one_runs(spawn, monkeypatch):
    def says():
        return dpscope("diagnose", "--json", "--", "true").stdout

    with short_directory() as directory:
        monkeypatch.setenv("OVS_RUNDIR", directory)
        with socket.socket(socket.AF_UNIX) as left_behind:
            left_behind.bind(f"{directory}/ovs-vswitchd.1.ctl")
        assert not re.search(r"\bovs\b", says())

        switch = PlainSwitch(directory)
        switch.start(spawn)
        switch.add_bridge("br0")
        Path("bin").mkdir()
        Path("bin/true").symlink_to("/bin/true")
        monkeypatch.setenv("PATH", "bin")
        assert "ovs-ofctl" in says()
