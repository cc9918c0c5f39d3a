"""Every way to dump the same flows gives the same answers."""
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from flows import dp, drops, flow_lines, listed, of, ovn, parsed, show, summary, totals
from harness import dpscope

# The first of each is the one that the others are compared with.  Those of dpif/dump-flows hold
# the flows of one bridge only.
DATAPATH = [["dp-default", "dp-m", "dp-names"], ["dp-dpif", "dp-dpif-m"]]
OPENFLOW = ["of-default", "of-15", "of-names", "of-no-stats", "of-color", "of-bridge"]

# Facts that only some formats hold: ports by name or by number, and what -m adds.  The ages
# differ because the dumps were made one after the other.
NOT_COMPARED = {"in_port", "output", "ufid", "dp", "offloaded", "miniflow_bits", "used",
                "duration", "idle_age", "hard_age"}


def write(names, tables=range(254)):
    """bridge/dump-flows also has the switch's hidden flows, in table 254."""
    def table_of(line):
        found = re.search(r"table(?:_id)?=(\d+), ", re.sub(r"\x1b\[[\d;]*[mK]", "", line))
        return int(found[1]) if found else 0

    for name in names:
        Path(name).write_text("".join(line for line in ovn(name).splitlines(True)
                                      if table_of(line) in tables))
    return names


def kept(names, expression):
    """For each format, the numbers of flows and of packets that the filter keeps."""
    result = json.loads(dpscope("flows", *names, "-f", expression, "--json").stdout)
    return [(entry["flows"], entry["packets"]) for entry in result["inputs"]]


def expressions_on(text, names):
    """Filters on each field of the JSON: that it is there, and that it has a value of the dump."""
    found = {}

    def visit(path, value):
        found.setdefault(path, None)
        if isinstance(value, dict) and set(value) == {"value", "mask"}:
            value = value["value"]
        if isinstance(value, dict):
            for key, member in value.items():
                visit(f"{path}.{key}", member)
        elif found[path] is None and not isinstance(value, (bool, list)):
            found[path] = str(value).split("/")[0]

    for flow in parsed(text):
        for key, value in flow["match"].items():
            if key not in NOT_COMPARED:
                visit(key, value)
    return names + list(found) + [f"{path}{operator}{value}" for path, value in found.items()
                                  if value for operator in ("=", "~=")]


PROTOCOLS = "ip ipv6 arp tcp udp icmp tcp6 udp6 icmp6 sctp nw_proto dl_type drop ct.commit".split()


def test_filters_on_datapath_flows():
    others = ["tp_dst", "tp_src>=0", "nw_addr in 10.0.0.0/8", "nw_dst~=10.0.1.2", "src", "proto=6",
              "ipv4~=src", "ct_zone.mask=0", "ct_state=+est-new", "ct_state~=rpl", "tun_id>=0",
              "tp_dst!=80"]
    expressions = expressions_on(ovn("dp-m"), PROTOCOLS + others)
    assert len(expressions) > 110
    names = write(sum(DATAPATH, []))
    for expression in expressions:
        answers = dict(zip(names, kept(names, expression)))
        assert all(len({answers[name] for name in same}) == 1 for same in DATAPATH), expression


@pytest.mark.parametrize("protocol, number", [("tcp", 6), ("udp", 17), ("icmp", 1)])
def test_a_wildcarded_protocol_is_not_matched(protocol, number):
    n_flows = len(re.findall(rf"ipv[46]\([^)]*proto={number},.*packets:", ovn("dp-default")))
    assert totals(ovn("dp-m"), "-f", protocol)[0] == n_flows > 0


def test_filters_on_openflow_flows():
    others = ["table", "table=0", "not priority", "resubmit.table=8", "ct.nat", "controller",
              "load", "load=reg14", "load.value=1", "set_field", "set_field.value.reg14=2"]
    write(OPENFLOW, tables=[0, 11, 15, 16, 21, 74])
    expressions = expressions_on(Path("of-15").read_text(), PROTOCOLS + others)
    assert len(expressions) > 80
    for expression in expressions:
        answers = dict(zip(OPENFLOW, kept(OPENFLOW, expression)))
        # --no-stats has no counters.
        assert answers.pop("of-no-stats")[0] == answers["of-default"][0], expression
        assert len(set(answers.values())) == 1, expression
    # bridge/dump-flows has no cookies.
    for expression in ("cookie", "cookie=0", "cookie>0"):
        assert len({n_flows for n_flows, _ in kept(OPENFLOW[:-1], expression)}) == 1, expression


def test_an_address_of_arp_is_not_one_of_ip():
    assert listed(of("arp", "set_field:10.0.0.7->arp_spa"), "-f", "mod_nw_src") == []


def test_filters_on_actions_that_each_version_names_differently(switch):
    cases = [
        ("set_field:02:00:00:00:00:07->eth_src",
         ["mod_dl_src=02:00:00:00:00:07", "set_field.value.eth_src=02:00:00:00:00:07"]),
        ("mod_nw_dst:10.0.0.7", ["mod_nw_dst in 10.0.0.0/8", "set_field=ip_dst", "load=nw_dst"]),
        ("mod_tp_dst:80", ["mod_tp_dst=80", "set_field=tcp_dst", "set_field.value.tcp_dst=80"]),
        ("mod_nw_tos:16", ["mod_nw_tos=16", "set_field.value.ip_dscp=4"]),
        ("load:5->NXM_NX_REG3[4..7]",
         ["load.value=5 and load.dst.start=4", "set_field.value.reg3=0x50/0xf0"]),
        ("set_field:9->tun_id", ["set_tunnel=9", "load=tun_id"]),
        ("ct(commit,exec(set_field:6->ct_mark))", ["load.value=6", "set_field=ct_mark"]),
        ("goto_table:9", ["goto_table", "resubmit.table=9"]),
        ("resubmit(,8),output:1", ["resubmit.table=8"]),
    ]
    switch.add_bridge("br0")
    Path("flows").write_text("".join(f"priority={i},tcp,actions={actions}\n"
                                     for i, (actions, _) in enumerate(cases)))
    switch(f"ovs-ofctl -O OpenFlow13 add-flows br0 {Path('flows').resolve()}")
    for version in (10, 13, 15):
        text = switch(f"ovs-ofctl -O OpenFlow{version} dump-flows br0")
        for i, (_, expressions) in enumerate(cases):
            for expression in expressions:
                found = [flow["match"]["priority"] for flow in parsed(text, "-f", expression)]
                assert found == [i], (version, expression)


@pytest.mark.parametrize("short, long, expressions", [
    (dp(match="eth(),eth_type(0x0800)"),
     dp(match="eth(src=00:00:00:00:00:00/00:00:00:00:00:00),eth_type(0x0800),udp(src=0/0,dst=0/0)"),
     ["eth", "udp", "eth_src~=02:00:00:00:00:01", "udp.dst<70000"]),
    (dp(match="vlan(vid=5),encap(eth_type(0x86dd))"),
     dp(match="vlan(vid=5,pcp=0/0x0),encap(eth_type(0x86dd),ipv6(src=fe80::1/::),tcp(dst=1/0))"),
     ["vlan_pcp", "tcp", "ipv6_src", "encap.tcp"]),
    (of("ip"), of("ip,nw_dst=0.0.0.0/0,reg0=0/0,dl_src=00:00:00:00:00:00/00:00:00:00:00:00"),
     ["nw_dst", "reg0~=5", "eth_src"]),
], ids=["kernel", "vlan", "openflow"])
def test_a_wildcard_is_no_field(short, long, expressions):
    for expression in expressions:
        assert listed(short + long, "-f", expression) == [], expression
    if "actions=" in short:
        assert "( x 2 )" in show(short + long, "logic")
    else:
        assert summary(short + long)["masks"]["count"] == 1


def test_each_version_of_openflow_says_no_tag_with_another_mask():
    text = of("vlan_tci=0x0000") + of("vlan_tci=0x0000/0x1fff") + of("vlan_tci=0x1000/0x1000")
    for expression in ("vlan_tci=0", "vlan_tci=0/0x1fff"):
        assert listed(text, "-f", expression) == flow_lines(text)[:2]


def figures(value):
    """JSON without what quotes the dump, and with its lists in one order."""
    if isinstance(value, dict):
        return {key: figures(member) for key, member in value.items()
                if key not in ("flow", "line", "name", "offload", "dp")}
    return sorted(map(figures, value), key=repr) if isinstance(value, list) else value


@pytest.mark.parametrize("names", DATAPATH, ids=lambda names: names[0])
def test_views_of_datapath_flows(names):
    def answers(name):
        text = ovn(name)
        return (figures(summary(text)),
                sorted(mask["name"] for mask in summary(text)["masks"]["largest"]),
                sorted(cause["packets"] for cause in drops(text)["causes"]),
                sorted(re.findall(r"\[recirc_id\(\w+\)", show(text, "tree"))),
                len(show(text, "graph").splitlines()),
                re.findall(r"eth_type\(\S+ actions", show(text, "summary")))

    first = answers(names[0])
    for name in names[1:]:
        assert answers(name) == first, name


def test_views_of_openflow_flows():
    def answers(name):
        text = Path(name).read_text()
        check = json.loads(dpscope("flows", name, "check", "--json").stdout)
        graph = json.loads(show(text, "graph", "--json"))
        return (Counter(re.findall(r"(priority=\d+ \S*)  --->.* \( x (\d+)", show(text, "logic"))),
                {key: len(found) for key, found in check.items() if isinstance(found, list)},
                sorted((jump["from"], jump["to"], jump["flows"]) for jump in graph["jumps"]),
                summary(text)["drops"]["flows"], summary(text)["drops"]["packets"])

    first = answers(write(OPENFLOW)[0])
    for name in OPENFLOW[1:]:
        n_facts = -1 if name == "of-no-stats" else None
        assert answers(name)[:n_facts] == first[:n_facts], name
