"""The views for a terminal, and the summary."""
import json
import re
from collections import Counter

import pytest

from flows import (DATA, counted, dp, edge, flow_lines, flows, listed, misread, of, ovn, show,
                   summary, without_color)
from harness import DPSCOPE, dpscope


def rows(text, *args):
    """The rows of an outline below its title, as (depth, text)."""
    found = re.findall(r"^((?:[│├└ ][─ ]{2} )+)(.*)", show(text, *args), re.M)
    return [(len(guides) // 4, row.strip()) for guides, row in found]


def groups(text, *args):
    return [row for depth, row in rows(text, "logic", *args) if depth == 2]


def nodes(text, *args):
    return [(depth, row) for depth, row in rows(text, *args, "tree") if row.startswith("[")]


def test_logic_groups_by_shape_and_sorts_by_table_and_priority():
    text = (of("priority=5,ip,nw_dst=1.1.1.1", "mod_nw_ttl:1,resubmit(,9)", 10)
            + of("priority=1", table=2)
            + of("priority=5,ip,nw_dst=2.2.2.2", "mod_nw_ttl:2,resubmit(,9)", 10, cookie=0xab)
            + of("arp", "NORMAL", 10))
    assert show(text, "openflow", "logic") == """
### stdin ###
Ofproto Flows (logical)
├── ** TABLE 2 **
│   └── priority=1 priority  --->  drop, ( x 1 )
└── ** TABLE 10 **
    ├── priority=32768 arp  --->  NORMAL, ( x 1 )
    └── priority=5 priority,ip,nw_dst  --->  mod_nw_ttl resubmit(,9), ( x 2 )
"""
    assert groups(text, "-c")[-1].startswith("cookie=0xab       priority=5 ")


def test_logic_keeps_apart_what_goes_elsewhere():
    assert len(set(groups(edge("of-logic-merge")))) == 10
    jumps = ["clone(resubmit(,1))", "clone(resubmit(,2))", "group:1", "group:2"]
    assert len(groups("".join(of("ip", actions) for actions in jumps))) == 4


def test_logic_shows_what_a_ct_does():
    assert [row.split("--->  ")[1] for row in groups(misread("ct-exec"))[:4]] == [
        "ct(commit,exec(load->ct_mark[0])) ( x 1 )", "ct(commit,exec(load->ct_label[0])) ( x 1 )",
        "ct ( x 1 )", "ct(commit,nat(dst)) ( x 1 )"]


def test_logic_keeps_apart_what_arguments_change_but_not_their_values():
    # Each "#" is a value.
    shapes = [
        "ct(zone=#)", "ct(zone=NXM_NX_REG11[0..15])", "ct(zone=NXM_NX_REG12[0..15])", "ct(commit)",
        "ct(commit,force)", "ct(commit,alg=ftp)", "ct(nat)", "ct(commit,nat(src=10.0.0.#))",
        "ct(commit,nat(dst=10.0.0.#:#))", "ct(commit,nat(src=10.0.0.#,random))",
        "ct(commit,exec(set_field:#->ct_mark))", "clone(ct(commit,zone=#))", "clone(ct(zone=#))",
        "learn(table=1,priority=#,eth_dst=eth_src)", "learn(table=1,ip_dst=10.0.0.#)",
        "learn(table=1,eth_dst=eth_src,load:#->reg0[])", "learn(table=1,eth_dst,output:reg0[])",
        "controller(max_len=#)", "controller(reason=no_match)", "controller(id=7)",
        "controller(userdata=0#,pause)", "controller(userdata=00.00.00.07.00.0#)",
        "controller(userdata=00.00.00.16.00.0#)", "conjunction(#,1/2)", "conjunction(#,2/2)",
        "check_pkt_larger(#)->reg0[0]", "check_pkt_larger(#)->reg0[1]", "push_vlan:0x8100",
        "push_vlan:0x88a8", "pop_mpls:0x0800", "pop_mpls:0x8847", "encap(nsh(md_type=#))",
        "encap(ethernet)", "write_metadata:#/0xf", "write_metadata:#/0xff",
        "multipath(eth_src,#,hrw,#,0,reg0[0..3])", "multipath(eth_src,#,hrw,#,0,reg1[0..3])"]
    found = groups("".join(of("ip", shape.replace("#", n)) for shape in shapes for n in "12"))
    assert len(set(found)) == len(shapes) and all(row.endswith("( x 2 )") for row in found)


@pytest.mark.parametrize("view, depth", [(["logic", "-s"], 3), (["cookie"], 4)])
def test_every_flow_is_shown_once_in_a_long_outline(view, depth):
    text = "\n".join(line.replace("n_bytes=", f"n_bytes={i}") for i in range(1, 13)
                     for line in flow_lines(ovn("of-default")))
    outline = rows(text, *view)
    assert Counter(row for at, row in outline if at == depth) == Counter(flow_lines(text))
    assert len(re.findall("^└", show(text, *view), re.M)) == 1


def test_cookie_keeps_the_order_of_appearance():
    lines = [of(table=5, cookie=0x1f), " ip actions=drop\n", of(table=1, cookie=0x1f)]
    assert rows("".join(lines), "cookie") == [
        (1, "** Cookie 0x1f **"), (2, "Tables"), (3, "* Table 5 *"), (4, lines[0].strip()),
        (3, "* Table 1 *"), (4, lines[2].strip()),
        (1, "** Cookie 0x0 **"), (2, "Tables"), (3, "* Table 0 *"), (4, lines[1].strip())]


def test_tree_has_blocks_by_packets_with_dots_for_common_values():
    text = (dp(0, 2, "recirc(0x1)", 1, "eth_type(0x0800),tcp(dst=1)") + dp(1, 2, "3")
            + dp(0, 2, "recirc(0x1)", 9, "eth_type(0x0800),tcp(dst=2)") + dp(0, 2, "drop", 50))
    assert [(depth, row.split(", ")[0]) for depth, row in rows(text, "datapath", "tree")] == [
        (1, "[recirc_id(0x0) in_port(2)]"),
        (2, "recirc_id(0x0),in_port(2),eth_type(0x0800)"), (2, "actions: drop"),
        (2, "recirc_id(0x0),in_port(2),eth_type(0x0800),tcp(dst=2)"),
        (2, "recirc_id(0x0),in_port(2),eth_type(......),tcp(dst=1)"), (2, "actions: recirc(0x1)"),
        (3, "[recirc_id(0x1) in_port(2)]"),
        (4, "recirc_id(0x1),in_port(2),eth_type(0x0800)"), (4, "actions: 3")]


@pytest.mark.parametrize("name, last", [
    ("dp-loop", "cycle"), ("dp-orphan", "orphan"), ("dp-no-root", "orphan"),
    ("dp-check-pkt-len", "[recirc_id(0x1) in_port(1)]"), ("dp-no-recirc-id", "recirc_id(0x0)"),
])
def test_tree_marks_what_is_odd(name, last):
    assert last in nodes(edge(name))[-1][1]


def test_tree_sorts_numbered_ports_before_named_ones():
    text = "".join(dp(port=port) for port in ("eth0", 10, 9))
    assert re.findall(r"in_port\((\w+)\)\]", show(text, "tree")) == ["9", "10", "eth0"]


@pytest.mark.parametrize("text", [
    edge("dp-diamond-20"), ovn("dp-default"),
    "".join(dp(i, 1, f"recirc({(i + 1) % 30000:#x})") for i in range(30000)),
    dp(1, 1, "recirc(0x2)") + dp(2, 1, "recirc(0x1)"),
], ids=["diamond", "ovn", "chain", "ring"])
def test_tree_shows_each_flow_once_whatever_the_shape(text):
    assert show(text, "tree").count("packets:") == len(flow_lines(text))


def test_tree_refers_back_and_warns_of_a_missing_node():
    done = flows(edge("dp-diamond-20"), "tree")
    assert "(see above)" in done.stdout and "(missing" in done.stdout
    assert "recirc(0x14) from port 1 leads to no flow" in done.stderr


def test_a_filter_keeps_the_path_to_a_match_but_not_what_follows():
    text = (dp(0, 1, "recirc(0x1)") + dp(0, 1, "9") + dp(0, 2, "9")
            + dp(1, 1, "ct(zone=5),recirc(0x2)") + dp(2, 1, "3"))
    done = flows(text, "-f", "ct.zone=5", "tree")
    assert re.findall("actions: (.*)", done.stdout) == ["recirc(0x1)", "ct(zone=5),recirc(0x2)"]
    assert done.stderr == ""


@pytest.mark.parametrize("view", [["tree"], ["html"], ["graph"], ["graph", "-h"]])
def test_an_empty_datapath_is_no_error(view):
    assert flows("", "datapath", *view).stderr == ""


def test_threads_are_shown_apart():
    for view in ("console", "tree"):
        assert re.findall("###.*", show(edge("dp-two-pmds"), view)) == [
            "### stdin (pmd on cpu core: 1) ###", "### stdin (pmd on cpu core: 3) ###"]


def test_guides_are_ascii_outside_utf8_and_controls_never_reach_a_terminal():
    text = of('in_port="a\x07\u202eé"')
    assert flows(text, "logic", "-s", env={"LC_ALL": "C"}).stdout.isascii()
    assert 'in_port="a\\x07\\xe2\\x80\\xaeé"' in without_color(show(text, "--color", "console"))


def test_a_tree_wraps_within_its_guides_on_a_terminal(terminal):
    terminal.start(DPSCOPE, "flows", "-f", "table=0", DATA / "ovn" / "of-default.txt.zst", "logic",
                   "-sh", width=70, height=200)
    lines = terminal.until("status 0").split("** TABLE 0 **\n")[1].split("status")[0].splitlines()
    assert all(line[:4] == "    " and line[4] in "│├└ " for line in lines)
    joined = re.sub(r"[\s│├└─]", "", "".join(lines))
    wanted = [line.replace(" ", "") for line in flow_lines(ovn("of-default"))
              if " table=0," in line]
    assert len(wanted) == 18 and all(line in joined for line in wanted)


def test_the_summary_shows_actions_however_long_the_match(terminal, tmp_path):
    (tmp_path / "dump").write_text(dp(match="eth_type(0x0800)," + "key40(1)," * 40 + "key41(1)"))
    terminal.start(DPSCOPE, "flows", tmp_path / "dump", width=80, height=50)
    lines = [line for line in terminal.until("status 0").splitlines() if "in_port(1)" in line]
    assert [(len(line), line[-14:]) for line in lines] == [(80, "… actions:drop")] * 2


def test_summary_of_openflow():
    lines = flow_lines(ovn("of-default"))
    result = summary(ovn("of-default"))
    packets = [int(re.search(r"n_packets=(\d+)", line)[1]) for line in lines]
    assert (result["hit"], result["never_hit"]) == (len(lines) - packets.count(0), packets.count(0))
    assert [flow["packets"] for flow in result["busiest"]] == sorted(packets, reverse=True)[:10]
    drops = "\n".join(listed(ovn("of-default"), "-f", "drop"))
    assert (result["drops"]["flows"], result["drops"]["packets"]) == (counted(drops)[0], 200)
    for key, pattern in (("tables", r" table=(\d+),"), ("cookies", r"^cookie=(\w+),")):
        sizes = Counter(re.search(pattern, line)[1] for line in lines)
        assert result[key]["count"] == len(sizes)
        assert [(part["name"], part["flows"]) for part in result[key]["largest"][:5]
                ] == sizes.most_common(5)
    text = show(ovn("of-default"))
    assert f"2,027 OpenFlow flows, {result['tables']['count']} tables" in text
    assert f"{packets.count(0):,} never hit" in text and f"{max(packets):,} " in text


@pytest.mark.parametrize("actions, drops", [
    ("ct(commit,mark=0x1/0x1),drop", 1), ("userspace(pid=1,sFlow(vid=0,pcp=0,output=1)),drop", 1),
    ("meter(1),drop", 1), ("2,drop", 0), ("userspace(pid=1,controller(reason=1)),drop", 0),
    ("check_pkt_len(size=9,gt(drop),le(2))", 0)])
def test_a_drop_flow_sends_the_packet_nowhere(actions, drops):
    assert summary(dp(actions=actions))["drops"]["flows"] == drops


def test_summary_tells_what_is_offloaded_only_if_the_dump_does():
    text = "".join(dp(port=port, packets=packets).replace(" actions", f" {more} actions")
                   for port, packets, more in [(1, 90, "offloaded:yes, dp:tc,"),
                                               (2, 10, "dp:ovs,")])
    assert "1 flow (50.0%) with 90.0% of the packets" in show(text)
    assert summary(dp())["offload"] is None and "Offloaded  unknown" in show(dp())
    assert summary(edge("dp-two-pmds"))["threads"]["count"] == 2


def test_summary_counts_masks_alike_with_and_without_wildcards():
    matches = ["ipv4(dst=10.0.0.1/255.0.0.0)", "ipv4(src=1.1.1.1/0.0.0.0,dst=11.0.0.1/255.0.0.0)",
               "ipv4(dst=10.0.0.1)"]
    masks = summary("".join(dp(match=match) for match in matches))["masks"]["largest"]
    assert [(mask["name"], mask["flows"]) for mask in masks] == [
        ("recirc_id,in_port,ipv4(dst/8)", 2), ("recirc_id,in_port,ipv4(dst)", 1)]


def test_summary_never_shows_unknown_as_zero_and_adds_beyond_64_bits(tmp_path):
    assert summary(ovn("of-no-stats"))["hit"] is None and "unknown" in show(ovn("of-no-stats"))
    (tmp_path / "a").write_text(f"n_packets={2**64 - 1}, n_bytes=1, ip actions=drop\n")
    result = json.loads(dpscope("flows", "a", "a", "--json").stdout)
    assert (result["packets"], len(result["inputs"])) == (2**65 - 2, 2)
