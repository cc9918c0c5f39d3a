"""`explain` on dumps that are written down here, and on those of the OVN lab."""
import json
import random
import re

import pytest

from datapaths import explain, explained
from flows import database, dp, of, ovn
from oracle import steps_of

PORTS = """\
$ ovs-appctl dpif/show
system@ovs-system: hit:1 missed:1
  br0:
    br0 65534/1: (internal)
    vm1 1/11: (system)
    vm2 2/12: (system)
    vm3 3/13: (system)
    near 7/20: (geneve: key=flow, remote_ip=192.0.2.7)
    far 8/20: (geneve: key=flow, remote_ip=192.0.2.8)
$ ovs-ofctl dump-tlv-map br0
NXT_TLV_TABLE_REPLY (xid=0x2):
 max option space=256 max fields=64
 allocated option space=4

 mapping table:
  class  type  length  match field
 ------  ----  ------  --------------
  0x104  0x80       4  tun_metadata2
"""
TCP = "eth(),eth_type(0x0800),ipv4(proto=6,frag=no)"
UFID = "ufid:{}-1111-4222-8333-444455556666, "


def rules(*flows, groups=()):
    text = PORTS + "$ ovs-ofctl dump-groups br0\nOFPST_GROUP_DESC reply (OF1.3) (xid=0x2):\n"
    text += "".join(f" {group}\n" for group in groups)
    return text + "$ ovs-ofctl dump-flows br0\n" + "".join(flows)


def one(rule_actions, actions, match=TCP, rule="priority=1,tcp", port=11):
    (flow,) = explained(rules(of(rule, rule_actions, cookie=5)),
                        dp(port=port, match=match, actions=actions))
    return flow


UPCALL = ("userspace(pid=1,controller(reason=1,dont_send=0,continuation=0,recirc_id=3,"
          "rule_cookie={},controller_id=0,max_len=65535))")
TUNNEL = "set(tunnel(tun_id=0x5,dst=192.0.2.{},ttl=64,tp_dst=6081,flags(df|key))),{}"


@pytest.mark.parametrize("rule, actions", [
    ("output:2", "12"),
    ("output:2,output:3", "vm3,vm2"),
    ("LOCAL", "br0"),
    ("drop", "drop"),
    ("output:1", "drop"),
    ("meter:1,output:2", "meter(0),12"),
    ("CONTROLLER:65535", UPCALL.format("0x5")),
    ("ct(commit,zone=3,nat(src=10.0.0.1)),output:2", "ct(commit,zone=3,nat(src=10.0.0.1)),12"),
    ("push_vlan:0x8100,set_field:4103->vlan_vid,output:2", "push_vlan(vid=7,pcp=0),12"),
    ("set_tunnel:5,output:8", TUNNEL.format(8, "20")),
    ("set_tunnel:5,output:7", TUNNEL.format(7, "genev_sys_6081")),
])
def test_what_agrees(rule, actions):
    assert one(rule, actions)["agreement"] == "agrees"


@pytest.mark.parametrize("rule, actions, reason", [
    ("output:3", "12", "only the flow outputs to vm2; only by the rules the packet outputs to vm3"),
    ("drop", "12", "only the flow outputs to vm2"),
    ("output:2", "drop", "only by the rules the packet outputs to vm2"),
    ("output:2,output:2", "12", "only by the rules the packet outputs to vm2"),
    ("CONTROLLER:65535", UPCALL.format("0x6"), "(cookie 0x6); only by the rules"),
    ("ct(commit,zone=4),output:2", "ct(commit,zone=3),12", "in zone 3; only by the rules"),
    ("ct(zone=3),output:2", "ct(commit,zone=3),12", "only the flow commits"),
    ("ct(commit,nat(src=10.0.0.2))", "ct(commit,nat(src=10.0.0.1))", "nat(src=10.0.0.1); only"),
    ("ct(table=1,zone=3)", "ct(zone=3)", "only by the rules the packet looks the connection up"),
    ("output:2", "hash(l4(0)),recirc(0x1)", "only the flow hashes the packet"),
    ("mod_dl_dst:02:00:00:00:00:02,output:2", "set(eth(dst=02:00:00:00:00:01)),12",
     "with dl_dst=02:00:00:00:00:01, and the rules with dl_dst=02:00:00:00:00:02"),
    ("output:2", "push_vlan(vid=7,pcp=0),12", "with vlan_tci=0x1007, and the rules with"),
    ("set_tunnel:5,output:7", TUNNEL.format(8, "20"),
     "only the flow outputs to a tunnel to 192.0.2.8"),
    ("set_tunnel:6,output:8", TUNNEL.format(8, "20"),
     "with tun_id=0x5, and the rules with tun_id=0x6"),
])
def test_what_differs_and_how(rule, actions, reason):
    flow = one(rule, actions)
    assert flow["agreement"] == "differs" and reason in flow["reason"]


@pytest.mark.parametrize("rule, actions, reason", [
    ("output:2", "userspace(pid=1,slow_path(action))", "slow path: action"),
    ("output:2", "userspace(pid=1,slow_path(bfd))", "before any rule sees them"),
    ("output:2", "teleport(3)", "runs teleport(3)"),
    ("group:4", "12", "group 4"),
    ("NORMAL", "drop", "NORMAL"),
])
def test_what_cannot_be_told(rule, actions, reason):
    flow = one(rule, actions)
    assert flow["agreement"] == "unknown" and reason in flow["reason"]


def test_normal_s_ports_are_those_of_the_flow():
    flow = one("NORMAL", "12,13")
    assert (flow["agreement"], flow["answer"]) == ("unknown", "Delivered to vm2 and vm3")
    assert "NORMAL" in flow["reason"]


def test_a_rewrite_that_the_flow_lacks_is_a_difference():
    flow = one("mod_dl_dst:02:00:00:00:00:01,output:2", "12")
    assert flow["agreement"] == "differs" and "only the rules rewrite dl_dst" in flow["reason"]


def test_a_rewrite_before_conntrack_is_compared():
    outcomes = [one("mod_dl_dst:02:00:00:00:00:01,ct(table=1)",
                    f"set(eth(dst=02:00:00:00:00:0{last})),ct,recirc(0x1)") for last in (1, 2)]
    assert [flow["agreement"] for flow in outcomes] == ["agrees", "differs"]


def test_a_flow_can_be_named_by_its_whole_line():
    for start in "", UFID.format("0000abcd"):
        wanted = start + dp(port=11, match=TCP, actions="12")
        shown = explain("", dp(port=12, actions="drop") + wanted, wanted.strip(), "--json").stdout
        assert [flow["line"] for flow in json.loads(shown)["flows"]] == [2]


def test_a_port_of_unknown_type_may_be_a_patch_port():
    text = of("in_port=vm1,tcp", "output:to-br-ex") + of("in_port=vm2,tcp", "output:vm1")
    dump = dp(port="vm1", match=TCP, actions="eth0") + dp(port="vm2", match=TCP, actions="eth0")
    assert [flow["agreement"] for flow in explained(text, dump)] == ["unknown", "differs"]


def test_interfaces_are_found_by_the_names_of_logical_ports():
    south = "--ovnsb-db", database("sb")
    with_names, without = (explained(ovn(name), ovn("dp-m"), *south)
                           for name in ("of-names", "of-default"))
    agreed = [(ours, theirs) for ours, theirs in zip(without, with_names)
              if ours["agreement"] == "agrees"]
    assert len(agreed) > 100 and "differs" not in {flow["agreement"] for flow in without}
    for ours, theirs in agreed:
        assert steps_of(ours) == steps_of(theirs) and "named after" in ours["reason"]


def test_the_only_bridge_needs_no_ports_unless_a_rule_tests_them():
    text = of("priority=9,tcp,tp_dst=22", "drop") + of("priority=1", "output:2")
    dump = "".join(dp(port="va", match=f"{TCP},tcp(dst={port})", actions=actions)
                   for port, actions in ((22, "drop"), (80, "vb"), (81, "drop")))
    found = explained(text, dump)
    assert [(flow["agreement"], [step["priority"] for step in flow["steps"]])
            for flow in found] == [("agrees", [9]), ("unknown", [1]), ("unknown", [1])]
    assert found[2]["answer"] == "It drops its packets"
    assert "only bridge" in found[0]["reason"]
    assert not any(flow["steps"] for flow in explained(text + of("in_port=4", "drop"), dump))


def test_a_wildcard_is_not_zero():
    text = rules(of("priority=9,tcp,tp_dst=0", "drop"), of("priority=1", "output:2"))
    outcomes = [explained(text, dp(port=11, match=f"{TCP},tcp({ports})", actions="12"))[0]
                for ports in ("src=1", "dst=32768/0x8000", "dst=80/0", "dst=0/0")]
    assert [flow["agreement"] for flow in outcomes] == ["unknown", "agrees", "unknown", "differs"]


def test_a_tunnel_is_told_by_its_far_end_and_its_options_by_the_map():
    text = rules(of("priority=9,in_port=8,tun_metadata2=0x10002", "output:2"),
                 of("priority=9,in_port=7", "output:3"))
    match = ("tunnel(tun_id=0x5,src=192.0.2.{},dst=192.0.2.1,geneve({{class=0x104,type=0x80,len=4,"
             "0x10002}}),flags(-df+csum+key))," + TCP)
    flows = explained(text, dp(port=20, match=match.format(8), actions="12")
                      + dp(port="genev_sys_6081", match=match.format(7), actions="13"))
    assert [(flow["in_port"], flow["agreement"]) for flow in flows] == [("far", "agrees"),
                                                                        ("near", "agrees")]


CONNECTIONS = rules(
    of("priority=1,ip", "load:7->reg0,ct(table=1,zone=1),ct(table=2,zone=2,nat)"),
    of("priority=1", "output:3", table=1),
    of("priority=9,ct_state=+est,ct_mark=1,reg0=7,ip,nw_dst=10.0.0.9", "output:2", table=2),
    of("priority=8,ct_state=+new,ip", "group:1", table=2),
    of("priority=1", "drop", table=2),
    groups=["group_id=1,type=select,bucket=actions=output:2,bucket=actions=output:3"])
START = dp(0, 11, "ct(zone=1),recirc(0x1),ct(zone=2,nat),recirc(0x2)",
           match="eth_type(0x0800),ipv4(dst=172.16.0.1)")


def test_a_flow_is_reached_through_those_that_lead_to_it():
    established = "ct_state(+est-new),ct_mark({}),eth_type(0x0800),ipv4(dst=10.0.0.9)"
    flows = explained(CONNECTIONS, START + dp(1, 11, "13")
                      + dp(2, 11, "12", match=established.format("0x1"))
                      + dp(2, 11, "drop", match=established.format("0/0x1"))
                      + dp(2, 11, "hash(l4(0)),recirc(0x3)", match="ct_state(+new-est)")
                      + dp(3, 11, "12", match="dp_hash(0x10/0xf),eth_type(0x0800)")
                      + dp(3, 11, "13", match="dp_hash(0x1/0xf),eth_type(0x0800)")
                      + dp(3, 11, "12", match="dp_hash(0x3/0xf),eth_type(0x0800)")
                      + dp(2, 11, "drop", match=established.format("0/0"))
                      + dp(9, 11, "12"))
    assert [(flow["verdict"], flow["agreement"], [each["line"] for each in flow["after"]])
            for flow in flows] == [
        ("recirculated", "agrees", []), ("delivered", "agrees", [1]), ("delivered", "agrees", [1]),
        ("dropped", "agrees", [1]), ("recirculated", "agrees", [1]),
        ("delivered", "agrees", [1, 5]), ("delivered", "agrees", [1, 5]),
        ("delivered", "differs", [1, 5]), ("unknown", "unknown", [1]), ("unknown", "unknown", [])]
    assert [(step["table"], step["priority"]) for step in flows[2]["steps"]] == [("2", 9)]
    assert flows[-1]["reason"] == "no flow in the dump leads to recirc_id 0x9"


def test_flows_in_a_circle_have_no_start():
    flows = explained(CONNECTIONS, dp(1, 11, "ct,recirc(0x2)") + dp(2, 11, "ct,recirc(0x1)"))
    assert [flow["agreement"] for flow in flows] == ["unknown"] * 2


@pytest.mark.parametrize("longer, agreement", [("13", "agrees"), ("drop", "differs")])
def test_each_branch_of_a_test_of_the_length_is_compared(longer, agreement):
    text = rules(of("priority=1", "check_pkt_larger(1500)->NXM_NX_REG0[0],resubmit(,1)"),
                 of("priority=1,reg0=0", "output:2", table=1),
                 of("priority=1,reg0=1", "output:3", table=1))
    (flow,) = explained(text, dp(port=11, actions=f"check_pkt_len(size=1500,gt({longer}),le(12))"))
    assert flow["agreement"] == agreement
    assert agreement == "agrees" or flow["reason"].endswith("for a packet of 1501 bytes")


DUMP = "".join(UFID.format(start) + dp(port=11, actions=actions, packets=packets, match=TCP)
               for start, actions, packets in [("abc10000", "12", 5), ("abc20000", "13", 9)])
OUTPUT = rules(of("priority=1,tcp", "output:2"))


@pytest.mark.parametrize("handle", ["abc1", "ufid:ABC1", "line:1", UFID.format("abc10000").strip()])
def test_a_flow_is_named_by_its_ufid_or_its_line(handle):
    lines = explain(OUTPUT, DUMP, handle).stdout.splitlines()
    assert lines[:2] == ["Delivered to vm2", "The flow's actions agree with the OpenFlow rules."]


@pytest.mark.parametrize("handle, status, message", [
    ("abc", 1, "several UFIDs start with abc"), ("def", 1, "no datapath flow has the UFID def"),
    ("line:7", 1, "no datapath flow starts on line 7"), ("vm1", 2, "neither a UFID nor a line")])
def test_a_handle_must_be_of_one_flow(handle, status, message):
    assert message in explain(OUTPUT, DUMP, handle, status=status).stderr


def test_a_difference_comes_first():
    assert explain(OUTPUT, DUMP, "abc2").stdout.startswith(
        "The flow's actions differ from the OpenFlow rules: only the flow outputs to vm3;")
    listing = explain(OUTPUT, DUMP).stdout
    assert listing.startswith("Of 2 datapath flows, 1 differs from the OpenFlow rules, 1 agrees.")
    assert re.search(r"Flows that differ.*\n.*\n +9 +1 +abc20000 vm1 +Only the flow", listing)


def test_by_default_the_busiest_and_those_that_drop():
    dump = "".join(dp(port=11, actions="12", packets=n, match=f"skb_mark({n})")
                   for n in range(2, 30))
    found = json.loads(explain(OUTPUT, dump + dp(port=12, packets=1), "--json").stdout)
    assert found["datapath_flows"] == 29
    assert [flow["packets"] for flow in found["flows"]] == [*range(29, 19, -1), 1]


def test_without_rules_it_says_what_the_flows_do_and_what_is_lacking():
    lines = explain("", dp(port="vm1", actions="ct(commit,zone=2),vm2"), "1").stdout.splitlines()
    assert lines[0] == "It commits the connection in zone 2, outputs to vm2"
    assert "the input has no OpenFlow flows" in lines[1]


def test_a_list_of_ports_alone_names_them():
    (flow,) = explained(PORTS.partition("$ ovs-ofctl")[0], dp(port=11, actions="12"))
    assert (flow["in_port"], flow["answer"]) == ("vm1", "It outputs to vm2")


def test_without_datapath_flows_it_says_where_to_get_them():
    assert "dpctl/dump-flows" in explain("", OUTPUT, status=1).stderr


def offloads(*flows):
    dump = "".join(dp(port="p0", match=match, actions=actions)
                   .replace("actions:", f"{layer}, actions:", 1)
                   for layer, match, actions in flows)
    return [flow["offload"] and (flow["offload"]["state"], flow["offload"]["inferred_obstacle"])
            for flow in explained("", dump)]


def test_what_keeps_a_flow_out_of_tc_and_out_of_the_nic():
    assert offloads(
        ("offloaded:yes, dp:tc", "skb_mark(0/0),dp_hash(0/0)", "ct(zone=1),recirc(0x1)"),
        ("dp:tc", "ct_state(0x21/0x3f)", "p1"),
        ("dp:ovs", "dp_hash(0/0),skb_mark(0/0x2)", "p1"),
        ("dp:ovs", "skb_mark(0),ct_state(0x20/0xe0)", "p1"),
        ("dp:ovs", "dp_hash(0x1/0xf)", "p1"),
        ("dp:ovs", TCP, "check_pkt_len(size=9,gt(set(arp(op=2))),le(p1))"),
        ("dp:ovs", TCP, "ct(commit,helper=ftp),p1"),
        ("dp:ovs", TCP, "ct(commit),p1"),
    ) == [("offloaded", None), ("tc_software", "ct_state(0x21/0x3f)"),
          ("not_offloaded", "skb_mark(0/0x2)"), ("not_offloaded", "ct_state(0x20/0xe0)"),
          ("not_offloaded", "dp_hash(0x1/0xf)"), ("not_offloaded", "arp(op=2)"),
          ("not_offloaded", "ct(commit,helper=ftp)"), ("not_offloaded", None)]


def test_what_keeps_a_flow_out_of_rte_flow():
    assert offloads(("offloaded:yes, dp:dpdk", TCP, "p1"),
                    ("offloaded:partial, dp:ovs", TCP, "meter(1),p1")) == [
        ("offloaded", None), ("partial", "meter(1)")]


def test_a_vendor_s_offload_is_not_held_to_the_limits_of_tc_or_dpdk():
    assert offloads(("offloaded:yes, dp:doca", TCP, "p1"), ("dp:ovs", TCP, "ct(zone=1),p1"),
                    ("dp:ovs", TCP, "userspace(pid=1,slow_path(bfd))")) == [
        ("offloaded", None), ("not_offloaded", None),
        ("not_offloaded", "userspace(pid=1,slow_path(bfd))")]


def test_offload_is_mentioned_only_where_it_is_in_use():
    assert offloads(("dp:ovs", "dp_hash(0x1/0xf)", "p1")) == [None]
    dump = (dp(actions="2").replace("actions:", "offloaded:yes, dp:tc, actions:")
            + dp(actions="hash(l4(0)),recirc(0x1)").replace("actions:", "dp:ovs, actions:"))
    assert re.search(r"Not offloaded, likely for hash\(l4\(0\)\).*an inference",
                     explain("", dump, "2").stdout)


def test_names_stay_text():
    text = explain("", dp(port="vm\u202e", actions="a\u202e"), "--color", "always").stdout
    assert "outputs to a\\x" in text and "\u202e" not in text


def test_flows_with_parts_of_other_flows_get_an_answer():
    chance = random.Random(1)
    lines = [re.sub(r"in_port\(\w+\)", "in_port(11)", line)
             for line in ovn("dp-m").splitlines() if line.startswith("ufid")]
    halves = [line.partition("actions:") for line in lines]
    dump = "".join(f"{chance.choice(halves)[0]}actions:{chance.choice(halves)[2]}\n"
                   for _ in range(300))
    flows = explained(CONNECTIONS, dump)
    assert len(flows) == 300
    assert all(flow["answer"] and (flow["reason"] or flow["agreement"] == "agrees")
               for flow in flows)
