"""`dpscope flows diff`."""
import json
import re

import pytest

from flows import DATA, dp, edge, flow_lines, of, ovn
from harness import dpscope

SAME = {"added": [], "removed": [], "changed": []}


@pytest.fixture
def run(tmp_path):
    def run(old, new, *args):
        (tmp_path / "old").write_text(old)
        (tmp_path / "new").write_text(new)
        return dpscope("flows", tmp_path / "old", tmp_path / "new", "diff", *args).stdout
    return run


@pytest.fixture
def diff(run):
    return lambda *args: json.loads(run(*args, "--json"))


def edits(result):
    return {key: result[key] for key in SAME}


def counts(result):
    return tuple(len(result[key]) for key in SAME)


def aged(match, seconds, packets):
    return of(match, packets=packets).replace("5.5s", f"{seconds}s")


@pytest.mark.parametrize("name", ["of-default", "of-15", "of-color", "of-names", "of-no-stats"])
def test_format_and_order_of_a_real_dump_do_not_matter(diff, name):
    backwards = "\n".join(reversed(ovn(name).splitlines())) + "\n"
    assert edits(diff(ovn("of-default"), backwards)) == SAME


def test_exotic_flows_do_not_differ(diff):
    assert edits(diff(edge("of-exotic-13"), edge("of-exotic-15"))) == SAME


def test_port_names_are_paired_with_one_number_each(diff):
    def dump(*ports):
        return "".join(of(f"priority={i}", f"output:{port}") for i, port in enumerate(ports))

    assert edits(diff(dump(1, 1, 2), dump("a", "a", '"b-1"'))) == SAME
    assert [c["after"]["line"] for c in diff(dump(2, 1, 1), dump("a", "a", "a"))["changed"]] == [1]
    assert counts(diff(dump("a", "b"), dump(1, 1))) == (0, 0, 1)
    assert counts(diff(dump("a"), dump("LOCAL"))) == (0, 0, 1)
    assert counts(diff(dump("a"), dump("b"))) == (0, 0, 1)


def test_ports_have_names_in_other_fields_too(diff):
    old, new = (of(f"in_port={port}") + of(f"actset_output={port}", f"set_field:{port}->in_port")
                for port in (3, "eth0"))
    assert not any(diff(old, new).values())


def test_cookies_that_a_dump_does_not_show_have_not_changed(diff):
    assert counts(diff(ovn("of-default"), ovn("of-bridge"))) == (4, 0, 0)


def by_identity(text):
    pattern = (r"cookie=(\w+), duration=([\d.]+)s, table=(\d+), n_packets=(\d+), .*?"
               r"(\S*) actions=(.*)")
    found = {}
    for line in flow_lines(text):
        cookie, seconds, table, packets, match, actions = re.match(pattern, line).groups()
        found[table, "" if match.endswith(",") else match] = dict(
            line=line, does=(cookie, actions), packets=int(packets), seconds=float(seconds))
    return found


def test_a_later_dump_against_a_comparison_of_the_text(diff):
    old, new = by_identity(ovn("of-default")), by_identity(ovn("of-later"))
    both = [(old[key], new[key]) for key in new if key in old]
    result = diff(ovn("of-default"), ovn("of-later"))
    assert result["added"] and result["removed"] and result["moved"]
    assert [f["flow"] for f in result["added"]] == [new[k]["line"] for k in new if k not in old]
    assert [f["flow"] for f in result["removed"]] == [old[k]["line"] for k in old if k not in new]
    assert [(c["before"]["flow"], c["after"]["flow"]) for c in result["changed"]] == [
        (a["line"], b["line"]) for a, b in both if a["does"] != b["does"]]

    moved = {entry["after"]["flow"]: entry for entry in result["moved"]}
    assert set(moved) == {b["line"] for a, b in both if a["packets"] != b["packets"]}
    interval = max(b["seconds"] - a["seconds"] for a, b in both)
    for a, b in both:
        if b["line"] in moved and b["seconds"] > interval:
            packets = b["packets"] - a["packets"]
            assert moved[b["line"]]["packets"] == packets
            assert moved[b["line"]]["packets_per_second"] == pytest.approx(
                packets / (b["seconds"] - a["seconds"]))
    assert counts(diff(ovn("of-15"), ovn("of-later"))) == counts(result)


@pytest.mark.parametrize("one, other, same", [
    ("tcp,tp_dst=80,nw_src=10.0.0.0/8",
     "ip_src=10.1.0.0/255.0.0.0,dl_type=0x800,nw_proto=6,tcp_dst=0x50", True),
    ("reg0=1,reg1=2", "xreg0=0x100000002", True),
    ("reg3=5", "xxreg0=5/0xffffffff", True),
    ("ct_state=+trk-new", "ct_state=0x20/0x21", True),
    ("dl_vlan=5,dl_vlan_pcp=3", "vlan_tci=0x7005", True),
    ("vlan_tci=0x0000", "vlan_tci=0x0000/0x1fff", True),
    ("ip,nw_tos=40", "ip,ip_dscp=10", True),
    ("priority=32768,in_port=LOCAL", "in_port=65534", True),
    ('in_port="eth0"', "in_port=eth0", True),
    ("new_a=1,new_b=2", "new_b=2,new_a=1", True),
    ("reg0=1", "xreg0=1/0xffffffff", False),
    ("reg0=1", "reg0=1/1", False),
    ("in_port=eth0", "in_port=eth1", False),
    ("priority=1,ip", "priority=2,ip", False),
    ("ip,nw_src=10.x.x.1", "ip,nw_src=10.x.x.2", False),
])
def test_matches(diff, one, other, same):
    assert counts(diff(of(one), of(other))) == ((0, 0, 0) if same else (1, 1, 0))


@pytest.mark.parametrize("one, other, same", [
    ("load:0x1->NXM_NX_REG0[3]", "set_field:0x8/0x8->reg0", True),
    ("load:0x1->NXM_NX_IPV6_SRC[0..63],load:0xfe80000000000000->NXM_NX_IPV6_SRC[64..127]",
     "set_field:fe80::1->ipv6_src", True),
    ("mod_nw_tos:40,mod_tp_dst:5", "set_field:10->ip_dscp,set_field:5->tcp_dst", True),
    ("load:0xffff->NXM_OF_IN_PORT[]", "set_field:ANY->in_port", True),
    ("mod_vlan_vid:5,mod_vlan_pcp:3,strip_vlan",
     "push_vlan:0x8100,set_field:4101->vlan_vid,set_field:3->vlan_pcp,pop_vlan", True),
    ("enqueue:1:2", "set_queue:2,output:1,pop_queue", True),
    ("resubmit(,4)", "goto_table:4", True),
    ("clone(ct(commit,exec(load:0x1->NXM_NX_CT_MARK[])))",
     "clone(ct(commit,exec(set_field:0x1->ct_mark)))", True),
    ("move:NXM_NX_REG0[]->NXM_NX_REG1[]", "move:xxreg0[96..127]->reg1", True),
    ("1,normal,controller", "output:1,NORMAL,CONTROLLER:65535", True),
    ("", "drop", True),
    ("output:1,output:2", "output:2,output:1", False),
    ("resubmit:4", "resubmit(,4)", False),
    ("load:1->reg0[],output:1", "output:1,load:1->reg0[]", False),
    ("load:1->reg0[],load:2->reg0[]", "load:2->reg0[],load:1->reg0[]", False),
    ("clone(output:1),output:2", "clone(output:1,output:2)", False),
    ("ct(commit,nat(src=1.1.1.1))", "ct(commit,nat(src=1.1.1.2))", False),
    ("check_pkt_larger(9)->reg0[0]", "check_pkt_larger(9)->reg0[1]", False),
    ("frob(1)", "frob(2)", False),
])
def test_actions(diff, one, other, same):
    assert counts(diff(of("tcp", one), of("tcp", other))) == (0, 0, 0 if same else 1)


def test_another_timeout_is_a_change(diff):
    plain, idle = of("ip"), of("idle_timeout=10, ip")
    for old, new in [(plain, idle), (idle, idle.replace("=10", "=20")),
                     (idle, idle.replace("idle", "hard"))]:
        assert counts(diff(old, new)) == (0, 0, 1)
    assert edits(diff(idle, of("idle_timeout=10, idle_age=3, ip"))) == SAME
    assert edits(diff(idle, "duration=5s, n_packets=0, n_bytes=0, ip,actions=drop\n")) == SAME


def test_cookies(diff):
    old, new = of("ip", cookie=1), of("ip", cookie=2)
    assert counts(diff(old, new)) == (0, 0, 1)
    assert edits(diff(old, new, "--ignore-cookie")) == SAME


def test_named_tables_are_paired_by_name(diff):
    a, b = of("ip", table="Acl"), of("ip", "output:1", table="Out")
    assert edits(diff(a + b, b + a)) == SAME


def test_an_identity_that_occurs_twice(diff):
    a, b = of("ip", "output:1"), of("ip", "output:2")
    assert edits(diff(a + b, b + a)) == SAME
    assert [flow["line"] for flow in diff(a + b, b)["removed"]] == [1]


def test_a_flow_that_was_added_anew_has_no_increase(diff):
    old = aged("ip", 100, 5) + aged("arp", 100, 50) + aged("tcp", 100, 5) + aged("udp", 2, 5)
    new = aged("ip", 110, 25) + aged("arp", 110, 3) + aged("tcp", 3, 9) + aged("udp", 6, 9)
    keys = ("packets", "bytes", "packets_per_second", "bytes_per_second")
    assert [[entry[key] for key in keys] for entry in diff(old, new)["moved"]] == [
        [20, 1200, 2, 120], *[[None] * 4] * 3]


def test_what_is_unknown_is_null(diff):
    (moved,) = diff(of("ip", packets=1), of("ip", packets=3))["moved"]
    assert (moved["packets"], moved["packets_per_second"]) == (2, None)
    result = diff(of("ip", packets=1), "ip actions=drop\narp actions=drop\n")
    assert result["moved"] == []
    assert result["added"] == [
        {"line": 2, "packets": None, "bytes": None, "flow": "arp actions=drop"}]


def test_a_filter_does_not_turn_a_change_into_a_removal(diff):
    old, new = of("ip") + of("arp", "output:1"), of("ip", "output:1")
    assert counts(diff(old, new, "-f", "drop")) == (0, 0, 1)


def test_datapath(diff):
    old = dp(port=1) + dp(port=2) + dp(port=3)
    new = dp(port=1, packets=4, match="skb_mark(0/0),eth_type(0x800)") + dp(port=2, actions="5")
    result = diff(old, new)
    assert counts(result) == (0, 1, 1)
    assert [(m["packets"], m["packets_per_second"]) for m in result["moved"]] == [(3, None)]
    assert edits(diff(ovn("dp-names"), ovn("dp-m"))) == SAME


def test_datapath_dumps_that_cannot_be_paired_say_why(run):
    assert "dump both alike" in run(dp(port=1), dp(port="eth0"))
    assert "dump both alike" not in run(dp(port=1), dp(port=2))


def test_terminal(run):
    old = aged("ip", 1, 1) + of("arp") + of("tcp")
    new = aged("ip", 3, 5) + of("udp") + of("tcp", 'output:"a\u009bb"')
    text = run(old, new)
    assert text.startswith("1 added, 1 removed, 1 changed; counters moved in 1\n")
    assert re.search(r"Added\n.* \+ .*udp.*\nRemoved\n.* - .*arp.*\nChanged\n.* - .*\n.* \+ ", text)
    assert "+4 packets (2" in text and "\u009b" not in text
    assert run("", "") == "0 added, 0 removed, 0 changed; counters moved in 0\n"


@pytest.mark.parametrize("inputs", [[], ["-i", "/dev/null"], ["-i", DATA / "two-bridges.txt"] * 3])
def test_it_needs_two_inputs(inputs):
    assert "takes two inputs" in dpscope("flows", *inputs, "diff", status=2).stderr
