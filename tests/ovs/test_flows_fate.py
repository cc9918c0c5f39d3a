"""What counts as a drop in a dump.  The real switches are in test_ovn_drops.py and
test_ovs_drops.py; here are dumps of known traffic, and the edges."""
import json
import random
import re

import pytest

from flows import (DATA, by_cause, counted, database, dp, drops, edge, flow_lines, listed, of, ovn,
                   show, summary)

NEW = "ovn-26.03"
CLEAR = "load:0->OXM_OF_PKT_REG4[48],load:0->OXM_OF_PKT_REG4[49],load:0->OXM_OF_PKT_REG4[50]"
TUNNEL = "set_field:0x2/0xffffff->tun_id,output:7"


def fates(text, *args):
    result = drops(text, *args)
    return {key: sum(cause["packets"] for cause in result[key])
            for key in ("causes", "rejected", "not_lost", "undecided", "older") if result[key]}


def lost_everywhere(text):
    """The total, which all views must agree on."""
    total = drops(text)["packets"]
    assert summary(text)["drops"]["packets"] == total
    assert (f"{total:,} packet{'s' * (total != 1)} dropped" in show(text, "html")) == bool(total)
    if "actions=" in text:
        tables = json.loads(show(text, "graph", "--json"))["tables"]
        assert sum(table["drops"]["packets"] for table in tables) == total
    return total


@pytest.mark.parametrize("lab, name", [
    ("ovn", "of-default"), ("ovn", "of-15"), ("ovn", "of-names"), (NEW, "of-default"),
    (NEW, "of-15")])
def test_the_labs_traffic_has_one_answer_in_every_release_and_format(lab, name):
    text = ovn(name, lab)
    assert lost_everywhere(text) == 200
    assert counted("\n".join(listed(text, "-f", "drop")))[1] == 200
    assert drops(text)["kinds"] == {"acl": 104, "port_security": 48, "flow": 48}
    named = drops(text, "--ovnsb-db", database("sb", lab), "--ovnnb-db", database("nb", lab))
    assert named["kinds"] == {"acl": 104, "port_security": 48, "router_policy": 48}
    assert (named["rejected_packets"], named["tunnelled_packets"]) == (12, 48)
    causes = by_cause(named["causes"])
    assert causes["router policy 100 of r0: ip4.dst == 203.0.113.66"] == 48
    assert causes["ACL deny2: outport == @pg2 && tcp.dst == 22"] == 16
    assert sorted((port["port"], port["packets"]) for cause in named["causes"]
                  for port in cause.get("ports", [])) == [
        (f"s{switch}p{port}", 8) for switch in (1, 2, 3) for port in (1, 3)]
    assert {cause["kind"] for cause in named["not_lost"]} == {"tunnel", "loopback"}


def test_the_internal_rule_for_misses_is_a_loss_only_without_subroutines():
    assert lost_everywhere(ovn("of-bridge")) == 200
    rule = "table_id=254, n_packets=9, n_bytes=540, priority=0,reg0=0x2,actions=drop\n"
    assert by_cause(drops(rule + of("ip", "goto_table:1"))["causes"]) == {"table miss": 9}
    assert fates(rule + of("ip", "resubmit(,1),output:2")) == {"undecided": 9}


def test_the_same_flows_drop_with_and_without_counters():
    def kept(name):
        return sorted(re.search("priority=.*", line)[0] for line in listed(ovn(name), "-f", "drop"))

    assert len(kept("of-no-stats")) > 100 and kept("of-no-stats") == kept("of-default")


@pytest.mark.parametrize("lab, name", [("ovn", "dp-default"), ("ovn", "dp-m"), ("ovn", "dp-names"),
                                       (NEW, "dp-default")])
def test_the_labs_datapath_has_all_but_the_packets_that_made_its_flows(lab, name):
    """Of each eight packets the first is an upcall; of each two that are rejected, too."""
    text = ovn(name, lab)
    assert lost_everywhere(text) == 200 * 7 // 8
    assert fates(text, "--ovnsb-db", database("sb", lab)) == {"causes": 175, "rejected": 6}
    assert by_cause(drops(text, "--ovnsb-db", "sb.db")["causes"])[
        "ACL deny1: outport == @pg1 && tcp.dst == 22"] == 14


def test_acls_are_named_from_their_logs_without_a_database():
    result = drops(ovn("acls", NEW))
    assert by_cause(result["causes"]) == {
        "port security of port 1 in datapath 1": 13, "ACL deny-echo of priority 1005": 11,
        "ACL default-deny of priority 1000": 7, "ACL deny-ssh of priority 1001": 5}
    assert by_cause(result["rejected"]) == {"ACL reject-telnet of priority 1003": 3}
    assert by_cause(result["not_lost"]) == {"sent into a tunnel": 17}


def test_sampled_drops_count_from_when_the_sampling_began():
    result = drops(ovn("sampled", NEW))
    assert {cause["table"]: cause["packets"] for cause in result["causes"]} == {
        "9": 13, "19": 6, "56": 7}
    assert by_cause(result["older"])["ACL deny-echo of priority 1005"] == 33
    assert result["causes"][0]["ports"][0]["packets"] is None
    assert result["tunnelled_packets"] == 51


def acl(packets, table=16, datapath=1):
    return of(f"priority=2000,ip,metadata={datapath}",
              f"load:0x1->OXM_OF_PKT_REG4[49],resubmit(,{table + 1})", table, packets, 0xa)


def verdict(packets, table=17, datapath=1):
    return of(f"priority=1000,reg8=0x20000/0x20000,metadata={datapath}", CLEAR, table, packets, 0xb)


@pytest.mark.parametrize("text, tables", [
    (edge("of-acl-action"), {"46": 100}),
    (verdict(12), {"17": 12}),
    (acl(5), {"16": 5}),
    (acl(5) + verdict(12), {"16": 5, "17": 7}),
    (acl(5) + verdict(5, datapath=2), {"16": 5, "17": 5}),
    (acl(5) + verdict(5, 18) + acl(3, 54) + verdict(3, 56), {"16": 5, "54": 3}),
    (acl(5) + of("ip", "output:1", 17, 5), {}),
], ids="whole verdict acl removed-acl other-switch two-stages not-ovn".split())
def test_a_denied_packet_counts_once(text, tables):
    assert {cause["table"]: cause["packets"] for cause in drops(text)["causes"]} == tables
    assert lost_everywhere(text) == sum(tables.values())


def output_tables(tunnelled, ended, entered=None, more=""):
    """As OVN 25.09 has them; 100 packets are for a local port."""
    return (of("priority=0", "resubmit(,44)", 42, entered or 100 + ended)
            + of("priority=100,reg15=0x3,metadata=0x1", f"{TUNNEL},resubmit(,45)", 44, tunnelled, 1)
            + of("priority=0", "resubmit(,45)", 44, 100 + ended - tunnelled - 50 * bool(entered))
            + of("priority=0", "resubmit(,46)", 45, entered or 100 + ended)
            + of("priority=100,reg15=0x2,metadata=0x1", "output:2", 46, 100, 2)
            + of("priority=0", "drop", 46, ended) + more)


def flood(tunnelled, local=None, age="5.5s"):
    match = "priority=100,reg15=0x8000,metadata=0x1"
    return (of(match, f"{TUNNEL},resubmit(,45)", 44, tunnelled, 3)
            + of(match, "output:2", 46, local or 0, 3).replace("5.5s", age) * (local is not None))


@pytest.mark.parametrize("text, expected", [
    (output_tables(17, 17), {"not_lost": 17}),
    (output_tables(17, 20), {"causes": 3, "not_lost": 17}),
    (output_tables(0, 3), {"causes": 3}),
    (output_tables(17, 20, more=flood(9, 9)), {"causes": 3, "not_lost": 17}),
    (output_tables(17, 26, more=flood(9)), {"not_lost": 26}),
    (output_tables(17, 26, more=flood(10, 50, "1s")), {"not_lost": 17, "undecided": 9}),
    (output_tables(17, 20, more=flood(9)), {"not_lost": 17, "undecided": 3}),
    (output_tables(17, 70, entered=170), {"causes": 3, "not_lost": 17, "undecided": 50}),
    (output_tables(10**9, 10**9 + 500), {"not_lost": 10**9, "undecided": 500}),
], ids=("tunnel both unbound flood no-local-port first-local-port last-local-port-gone "
        "port-gone counting-on").split())
def test_a_tunnel_is_no_loss_but_a_port_that_is_bound_nowhere_is(text, expected):
    assert fates(text) == expected
    assert lost_everywhere(text) == expected.get("causes", 0)
    assert ("to a port that is bound nowhere" in by_cause(drops(text)["causes"])) \
        == ("causes" in expected)


@pytest.mark.parametrize("actions, tunnelled", [
    (f"{TUNNEL},resubmit(,0)", 5),
    ('load:0x2->NXM_NX_TUN_ID[0..23],output:"ovn-hv2-0",resubmit(,0)', 5),
    ("set_field:0x2->tun_id,resubmit(,0),output:7", None),
    (f"{TUNNEL},resubmit(,1)", None),
    ("output:7,resubmit(,0)", None),
])
def test_only_what_went_into_a_tunnel_first_is_taken_out(actions, tunnelled):
    text = of("ip", actions, packets=5) + "table=0, n_packets=8, priority=0 actions=drop\n"
    for result in (drops(text), summary(text)["drops"]):
        assert (result["packets"], result.get("tunnelled_packets")) == (8 - (tunnelled or 0),
                                                                        tunnelled)


@pytest.mark.parametrize("caller, callee, lost", [
    ("resubmit(,1)", "drop", 5), ("goto_table:1", "sample(probability=1)", 5),
    ("ct(table=1)", "ct(commit)", 5), ("resubmit(,1)", "set_field:1->reg0", 5),
    ("resubmit(,1),output:2", "drop", 0), ("output:2,resubmit(,1)", "drop", 0),
    ("resubmit(,1),resubmit(,2)", "drop", 0), ("resubmit(,2),resubmit(,1)", "drop", 0),
    ("resubmit(,1),resubmit(,2)", "set_field:1->reg0", 0),
    ("write_actions(output:2),goto_table:1", "drop", 0),
    ("write_actions(output:2),goto_table:1", "clear_actions", 5),
    ("resubmit(,1)", "CONTROLLER:65535", 0), ("resubmit(,1)", "frob(1)", 0),
    ("resubmit(,1)", "clone(output:2)", 0), ("output:2", "set_field:1->reg0", 0),
    ("output:2", "drop", 5),
])
def test_a_subroutine_loses_nothing(caller, callee, lost):
    text = of("ip", caller, 0, 5) + of("ip", callee, 1, 5) + of("ip", "output:2", 2)
    assert lost_everywhere(text) == lost
    assert len(listed(text, "-f", "drop")) == bool(lost)


@pytest.mark.parametrize("text, expected", [
    (of("udp", "output:2,resubmit(,7)", 0, 11) + of("tcp", "resubmit(,7)") + of("", "drop", 7, 11),
     {"not_lost": 11}),
    (of("", "output:9,goto_table:1", 0, 10) + of("ip", "output:2", 1, 7) + of("tcp", "drop", 1, 3),
     {"causes": 3}),
    (of("ip", "group:1", 0, 10) + of("arp", "output:3,resubmit(,5)") + of("ip", "drop", 5, 10)
     + " group_id=1,type=select,bucket=actions=resubmit(,5)\n", {"causes": 10}),
    (of("ip", "group:1", 0, 6) + " group_id=1,type=select,bucket=actions=resubmit(,5)\n"
     "  table 5:\n    active=0, lookup=6, matched=0\n", {"causes": 6}),
    (of("ip", "goto_table:Fwd", "Root", 8)
     + of("udp", "ct(commit)", "Fwd", 5) + "  table 1:\n    active=1, lookup=8, matched=5\n",
     {"causes": 5, "undecided": 3}),
], ids="idle-caller tap bucket-to-drop bucket-to-miss named-tables".split())
def test_the_ways_into_a_table_decide(text, expected):
    assert fates(text) == expected


CONTROLLER = ("userspace(pid=0,controller(reason=1,dont_send={},continuation={},recirc_id=9,"
              "rule_cookie={},controller_id=0,max_len=65535))")


@pytest.mark.parametrize("actions, fate", [
    ("ct(commit,nat(src))", "causes"), ("set(ipv4(ttl=63)),push_vlan(vid=1,pcp=0)", "causes"),
    ("psample(group=1,cookie=0x1)", "causes"),
    ("userspace(pid=1,flow_sample(probability=65535,collector_set_id=1))", "causes"),
    ("sample(sample=10.0%,actions(userspace(pid=1,ipfix(output_port=4294967295))))", "causes"),
    ("userspace(pid=1,sFlow(vid=0,pcp=0,output=1))", "causes"),
    ("check_pkt_len(size=9,gt(drop),le(drop))", "causes"), ("clone(ct(commit))", "causes"),
    (CONTROLLER.format(0, 0, "0x1234abcd"), "causes"), (CONTROLLER.format(1, 0, 0), "causes"),
    (CONTROLLER.format(0, 0, 0), "undecided"), (CONTROLLER.format(0, 1, "0x1234abcd"), None),
    ("userspace(pid=0,slow_path(action))", None), ("psample(group=1),2", None), ("eth0", None),
    ("clone(recirc(0x1))", None), ("sample(sample=50.0%,actions(2))", None), ("tnl_pop(3)", None),
    ("lb_output(1)", None), ("frob(1)", None),
])
def test_a_datapath_flow_drops_unless_it_outputs_or_recirculates(actions, fate):
    assert fates(dp(actions=actions, packets=7)) == ({fate: 7} if fate else {})
    assert ('-> "drop"' in show(dp(actions=actions), "graph")) == (fate == "causes")


@pytest.mark.parametrize("name, lost", [("edge/dp-sampled-drop", 42), ("edge/dp-ct-only", 7),
                                        ("edge/of-tables-meters", 400 + 70 + 139),
                                        ("groups-beside-flows", 800)])
def test_reported_cases(name, lost):
    assert lost_everywhere((DATA / f"{name}.txt").read_text()) == lost


@pytest.mark.parametrize("group, lost", [
    (" group_id=6,type=select\n", 5),
    (" group_id=6,duration=2.3s,ref_count=1,packet_count=5,byte_count=300\n", 5),
    (" group_id=6,type=all,bucket=actions=drop\n", 5),
    (" group_id=6,type=select,bucket=actions=drop,bucket=actions=output:1\n", 0),
    (" group_id=6,type=select,\nbucket=actions=output:1\n", 0),
    (" group_id=6,type=select\n,bucket=actions=output:1\n", 0),
    (" group_id=6,type=all,bucket=actions=dec_ttl\n,output:1\n", 0),
    (" group_id=6,type=sel\n", 0),
    ("$ ovs-ofctl add-group br0 group_id=6,type=select\n", 0),
    (" group_id=6,type=select\n group_id=6,type=select,bucket=actions=output:1\n", 0),
])
def test_only_a_group_that_is_whole_is_taken_for_empty(group, lost):
    assert drops(group + of("ip", "group:6", packets=5))["packets"] == lost


def test_tables_that_say_ditto_have_the_misses_of_the_one_before():
    text = (of("ip", "goto_table:1", packets=4) + of("arp", "goto_table:2", packets=4)
            + 'OFPST_TABLE reply (xid=0x2):\n  table 0 ("classifier"):\n'
            "    active=2, lookup=9, matched=8\n\n  table 1:\n    active=0, lookup=4, matched=0\n\n"
            "  tables 2...3: ditto\n")
    assert {cause["table"]: cause["packets"] for cause in drops(text)["causes"]} == {
        "0": 1, "1": 4, "2": 4}
    assert lost_everywhere(text) == 9 and drops(text)["bytes"] is None


def test_the_order_of_the_flows_does_not_matter():
    lines = flow_lines(ovn("of-15", NEW))
    for seed in range(3):
        random.Random(seed).shuffle(lines)
        result = drops("\n".join(lines))
        assert (result["packets"], result["tunnelled_packets"]) == (200, 48)


def test_a_name_from_a_log_stays_text():
    name = ".".join(f"{byte:02x}" for byte in b"<b>\x1b[2J")
    text = of("priority=2000,metadata=0x1",
              f"controller(userdata=00.00.00.07.00.00.00.00.01.06.{name})", 46, 5, 1)
    assert drops(text)["causes"][0]["cause"] == "ACL <b>\x1b[2J of priority 1000"
    for view in ("summary", "drops", "html"):
        assert "\x1b" not in show(text, view) and "[2J of priority" in show(text, view)
    assert "ACL <b>" not in show(text, "html")
