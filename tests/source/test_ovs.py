"""The ovs source, against a real Open vSwitch and OVN, and packets that the tests send."""
import json
import os
import re

from harness import (DPSCOPE, Recorder, dpscope, events, export, one, report, select, wait_for)
from switch import FRAME_BYTES, ovn_lab, udp


def snapshot(*args):
    done = dpscope("top", "-s", "ovs", "--once", "--json", "-i", "100ms", *args)
    return json.loads(done.stdout)["series"], done.stderr


def await_reading(metric, value, **labels):
    """Until the recording under way has it."""
    wait_for(lambda: value in [row["value"] for row in select(export("run.dps", "-m", metric),
                                                              metric, **labels)],
             f"{metric} {labels} to be {value}")


def test_counts_and_text_are_right_in_every_openflow_version(switch):
    counts = {"10": 3, "13": 5, "14": 7, "15": 11}
    switch.add_bridge("old", "OpenFlow12")
    for version, count in counts.items():
        bridge = f"b{version}"
        switch.add_bridge(bridge, f"OpenFlow{version}")
        switch(f"ovs-ofctl -O OpenFlow{version} add-flows {bridge} - <<END\n"
               "cookie=0xabc,priority=9,udp,nw_dst=10.0.1.0/24,actions=load:5->reg3,resubmit(,7)\n"
               "table=7,reg3=5,udp,tp_dst=80,actions=output:2\n"
               "table=7,priority=0,actions=\n"
               "table=7,tcp,actions=drop\nEND")
        switch.send(f"{bridge}-in", count, udp(80))
        switch.send(f"{bridge}-in", 2, udp(81))
    series, stderr = snapshot()
    assert "old: it speaks only OpenFlow 1.1 or 1.2" in stderr

    for version, count in counts.items():
        bridge = f"b{version}"

        def value(metric, **labels):
            return one(series, metric, bridge=bridge, **labels)["value"]

        dump = switch(f"ovs-ofctl -O OpenFlow{version} dump-flows {bridge}")
        flows = select(series, "ovs.flow_packets", bridge=bridge)
        assert len(flows) == 3
        for labels in (flow["labels"] for flow in flows):
            text = f"{labels['match']} actions={labels['actions']}\n".replace("any ", "priority=0 ")
            assert text in dump
        assert value("ovs.flow_packets", table=0, priority=9, cookie="0xabc") == count + 2
        assert value("ovs.flow_bytes", table=7, priority=32768) == count * FRAME_BYTES
        assert value("ovs.drop_packets", table=7, cause="any") == 2
        assert value("ovs.drop_bytes") == 2 * FRAME_BYTES
        assert [value(f"ovs.table_{what}", table=7) for what in ("lookups", "matches", "flows")] \
            == [count + 2, count + 2, 3]
        assert value("ovs.port_rx_packets", port=f"{bridge}-in", ofport=1) == count + 2
        assert value("ovs.port_tx_bytes", port=f"{bridge}-out") == count * FRAME_BYTES
        assert value("ovs.port_rx_packets", port=bridge, ofport=65534) == 0

    hits, misses = (one(series, f"ovs.datapath_{what}")["value"] for what in ("hits", "misses"))
    assert hits + misses == sum(counts.values()) + 2 * len(counts)
    shown = switch("ovs-appctl dpctl/show")
    assert f"hit:{hits} missed:{misses} " in shown
    assert f"flows: {one(series, 'ovs.datapath_flows')['value']}\n" in shown
    # What this datapath and its ports do not count is not zero.
    is_before_3_7 = re.search(r"\) 3\.[0-6]\.", switch("ovs-vswitchd --version"))
    for metric in ["datapath_masks", "port_rx_dropped",
                   *["datapath_offloaded_flows"] * bool(is_before_3_7)]:
        assert select(series, f"ovs.{metric}") == []

    # Between two samples, a flow is replaced and overtakes the old one, which was older.
    script = "".join(
        f"ovs-ofctl -O OpenFlow{version} add-flow b{version} "
        f"{'reset_counts,' * (version != '10')}table=7,priority=0,actions=;"
        f"ovs-appctl netdev-dummy/receive b{version}-in {f'{udp(82)!r} ' * 5};"
        for version in counts)
    switch("ovs-appctl revalidator/purge; ovs-appctl time/warp 200000")
    dpscope("record", "-s", "ovs", "-i", "1h", "-o", "run.dps", "--", "bash", "-ec",
            script + "ovs-appctl revalidator/wait;" * 2, env=switch.env)
    assert [entry["total"] for entry in select(report("run.dps")["series"], "ovs.drop_packets")] \
        == [5] * len(counts)


def test_a_datapath_in_userspace_with_a_tunnel_and_odd_names_logs_nothing(switch):
    names = ['p "é" 3/4: x', " lead", "z"]
    switch("ovs-vsctl add-br br -- set Bridge br datapath-type=dummy fail-mode=secure"
           " -- add-port br t -- set Interface t type=geneve options:remote_ip=flow"
           + "".join(f" -- add-port br '{name}' -- set Interface '{name}' type=dummy"
                     for name in [*names, "n\n  x:"]))
    switch("ovs-appctl vlog/disable-rate-limit netdev_linux")
    switch.send("z", 5, udp(1))
    log = switch("cat $OVS_LOGDIR/ovs-vswitchd.log")
    series, stderr = snapshot()
    assert "SIOCGIFINDEX" not in switch("cat $OVS_LOGDIR/ovs-vswitchd.log")[len(log):]
    assert stderr == ""
    assert [one(series, "ovs.port_rx_packets", port=name)["value"] for name in names] == [0, 0, 5]
    assert "hit:{} missed:{} lost:{}\n  flows: {}\n".format(*(
        one(series, f"ovs.datapath_{what}")["value"] for what in ("hits", "misses", "lost", "flows")
    )) in switch("ovs-appctl dpctl/show")


def test_a_recording_follows_changes_of_flows_and_a_restart(switch, spawn):
    switch.add_bridge("br")
    switch("ovs-ofctl add-flow br udp,tp_dst=1,actions=drop;"
           "ovs-ofctl add-flow br udp,tp_dst=2,actions=output:2")
    switch.send("br-in", 50, udp(1))
    recorder = Recorder(spawn, "-s", "ovs,cpu")

    switch("ovs-ofctl add-flow br udp,tp_dst=3,actions=drop")
    for port, count in ((1, 4), (2, 6), (3, 8)):
        switch.send("br-in", count, udp(port))
    await_reading("ovs.drop_packets", 8, cause="udp,tp_dst=3")

    # The first keeps its counters, and the second starts again.
    switch("ovs-ofctl mod-flows br udp,tp_dst=2,actions=drop;"
           "ovs-ofctl add-flow br udp,tp_dst=3,actions=drop; ovs-appctl revalidator/wait")
    await_reading("ovs.flow_packets", 6, match="udp,tp_dst=2", actions="drop")
    switch.send("br-in", 5, udp(2))
    switch.send("br-in", 3, udp(3))
    await_reading("ovs.drop_packets", 3, cause="udp,tp_dst=3")

    switch.vswitchd.kill()
    switch.vswitchd.wait()
    wait_for(lambda: events("run.dps", "warning"), "a warning")
    switch.start_vswitchd(spawn)
    switch("ovs-vsctl set Bridge br external-ids:back=yes;"
           "ovs-ofctl add-flow br udp,tp_dst=1,actions=drop")
    switch.send("br-in", 60, udp(1))
    assert "ovs: " in recorder.stop()

    series = report("run.dps")["series"]

    def total(metric, **labels):
        return sum(entry["total"] or 0 for entry in select(series, metric, **labels))

    assert [total("ovs.drop_packets", cause=f"udp,tp_dst={port}") for port in (1, 2, 3)] \
        == [4 + 60, 5, 8 + 3]
    assert total("ovs.flow_packets", match="udp,tp_dst=2", actions="output:2") == 6
    assert total("ovs.flow_packets", match="udp,tp_dst=2", actions="drop") == 5
    assert total("ovs.flow_packets", match="udp,tp_dst=3") == 8 + 3
    assert total("ovs.table_lookups", table=0) == 4 + 6 + 8 + 5 + 3 + 60
    assert select(series, "cpu.user_ns")


def test_top_shows_denied_packets_under_an_acl_that_came_later(release, terminal, monkeypatch):
    stage = "ls_in_acl" if release == "installed" else "ls_in_acl_eval"
    with ovn_lab() as lab:
        lab("ovn-nbctl --wait=hv --name=noisy acl-add sw1 from-lport 3001 'udp.dst == 8' drop")
        lab.send("s1p1", 9, udp(8))
        terminal.start("env", f"OVS_RUNDIR={lab.directory}", f"OVN_RUNDIR={lab.directory}",
                       f"PATH={os.environ['PATH']}", DPSCOPE, "top", "-s", "ovs", "-i", "200ms")
        terminal.until("ACL")
        lab("ovn-nbctl --wait=hv --name=mine acl-add sw1 from-lport 3000 'udp.dst == 7' drop")
        lab.send("s1p1", 17, udp(7))
        terminal.keys("t", "/", "mine", "Enter")
        wait_for(lambda: re.search(rf"{stage} +sw1 +ACL mine: udp.dst == 7 +\d+ +17 ",
                                   terminal.screen()), terminal.screen)
        terminal.keys("Escape", "g", "n", "n", "N", "Enter")
        terminal.until("ovs.drop_bytes")
        terminal.keys("Escape", "/", "tp_dst=7", "Enter", "Enter")
        assert re.search(r"priority 4000.*actions *controller\(.*6d.69.6e.65\)",
                         terminal.until("ovs.flow_bytes").replace("\n", "")), "all of its labels"
        terminal.keys("q")

        # The files do as well as the servers.
        monkeypatch.setenv("OVS_RUNDIR", lab.directory)
        series, _ = snapshot("--ovnsb-db", f"{lab.directory}/sb.db",
                             "--ovnnb-db", f"{lab.directory}/nb.db")
        assert one(series, "ovs.drop_packets", cause="ACL noisy: udp.dst == 8")["value"] == 9
        flow = one(series, "ovs.flow_packets", stage=stage, switch="sw1", priority=4000)
        assert flow["labels"]["cookie"][2:].zfill(8) in lab(
            "ovn-sbctl --bare --columns _uuid find Logical_Flow priority=4000")
        assert select(series, "ovs.table_stage_info", stage=stage,
                      table=flow["labels"]["table"])

        series, _ = snapshot()
        assert series and not [entry for entry in series if "stage" in entry["labels"]]


def test_what_is_missing_is_named(switch, monkeypatch):
    switch.add_bridge("br")

    def refusal(*args, **options):
        return dpscope("top", "--once", "-s", "ovs", *args, status=1, **options).stderr

    assert "unix:/nowhere/sb.sock" in refusal("--ovnsb-db", "unix:/nowhere/sb.sock")
    assert "cannot run ovs-ofctl" in refusal(env={**os.environ, "PATH": "/nowhere"})
    switch.vswitchd.kill()
    switch.vswitchd.wait()
    assert f"no ovs-vswitchd is running in {switch.directory} (OVS_RUNDIR" in refusal()
