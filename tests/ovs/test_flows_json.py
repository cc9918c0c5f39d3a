"""The JSON view, against Open vSwitch's own parser and the output of ovs-flowviz."""
import json
import re

import pytest
import zstandard
from ovs.flow.decoders import FlowEncoder
from ovs.flow.kv import KVDecoders
from ovs.flow.odp import ODPFlow
from ovs.flow.ofp import OFPFlow

from flows import EDGE, OUTSIDE, dp, edge, flow_lines, of, ovn, parsed, show
from harness import dpscope

KVDecoders.strict = False


def by_ovs(line):
    flow = ODPFlow(line) if "actions:" in line else OFPFlow(line)
    return json.loads(json.dumps(flow.dict(), cls=FlowEncoder))


@pytest.mark.parametrize("name", ["of-default", "of-15", "of-names", "of-no-stats", "dp-default",
                                  "dp-names", "dp-m"])
def test_agrees_with_the_parser_of_open_vswitch(name):
    # What that parser gets wrong is tested below.
    lines = [re.sub(", dp-extra-info.*", "", line) for line in flow_lines(ovn(name))
             if not re.search(r"->ip_dscp|hash\(l4|ct_tuple6", line)]
    assert len(lines) > 190
    for line, ours in zip(lines, parsed("\n".join(lines)), strict=True):
        assert ours == by_ovs(line)


@pytest.mark.skipif(not OUTSIDE.exists(), reason="the output of ovs-flowviz is not here")
@pytest.mark.parametrize("name", ["of-default", "of-names", "dp-default"])
def test_is_that_of_ovs_flowviz_byte_for_byte(name):
    with zstandard.open(OUTSIDE / "ovn-small" / f"flowviz-{name}.json.zst", "rt") as theirs:
        ours = dpscope("flows", "-i", OUTSIDE / "ovn-small" / f"{name}.txt", "json").stdout
        assert ours.splitlines() == theirs.read().splitlines()


@pytest.mark.parametrize("action", [
    "output(port=4,max_len=100)", "CONTROLLER:65535", "controller", "NORMAL", "resubmit:4",
    "resubmit(,2,ct)", "enqueue:1:2", "dec_ttl(1,2)", "note:01.02", "write_metadata:0x1/0xff",
    "ct(commit,nat(dst=10.0.0.1-10.0.0.9:80-90,hash))", "ct(nat(src=[fe80::1]:80))",
    "check_pkt_larger(1500)->NXM_NX_REG0[3]", "encap(nsh(md_type=1))", "mod_nw_src:1.2.3.4",
    "multipath(eth_src,50,hrw,12,0,NXM_NX_REG0[0..3])", "fin_timeout(idle_timeout=5)",
    "bundle_load(eth_src,0,hrw,ofport,NXM_NX_REG0[],members:4,8)", "delete_field:tun_metadata0",
    "set_field:01:00:00:00:00:00/01:00:00:00:00:00->eth_dst", "write_actions(output:1,pop_vlan)",
    "set_field:0x" + "f" * 200 + "->tun_metadata3", "sample(probability=5,collector_set_id=1)",
])
def test_rare_actions_agree_too(action):
    assert parsed(of("ip", action))[0]["actions"] == by_ovs(of("ip", action))["actions"]


@pytest.mark.parametrize("line, section, expected", [
    (of("", "NORMAL"), "match", {}),
    (of("packet_type=(1,0x800)"), "match", {"packet_type": "(1,0x800)"}),
    (of("ip,vendor=x:1,vendor_flag"), "unknown", {"vendor": "x:1", "vendor_flag": True}),
    (of('in_port="a,b(c"'), "match", {"in_port": '"a,b(c"'}),
    ("send_flow_rem importance=5, ip actions=drop", "info",
     {"send_flow_rem": True, "importance": 5}),
    ("table_id=3, duration=2s, ip,actions=drop", "info", {"table": 3, "duration": 2.0}),
    (of("ip", "set_field:10/0x3f->ip_dscp"), "actions",
     [{"set_field": {"value": {"ip_dscp": {"value": 10, "mask": 63}},
                     "dst": {"field": "ip_dscp"}}}]),
    (of("ip", "clone(clone(learn(table=1)))"), "actions",
     [{"clone": [{"clone": [{"learn": [{"table": 1}]}]}]}]),
    (of("ip", 'bundle(eth_src,0,hrw,ofport,members:a,"b c")'), "actions",
     [{"bundle": {"fields": "eth_src", "basis": 0, "algorithm": "hrw", "members": ["a", "b c"]}}]),
    (of("ip", "frobnicate,frob:7,frob(a=1)"), "actions",
     [{"frobnicate": True}, {"frob": 7}, {"frob": "a=1"}]),
    (dp(actions="hash(l4(0)),pop_mpls(eth_type=0x800),dec_ttl(le_1(drop))"), "actions",
     [{"hash": {"l4": 0}}, {"pop_mpls": {"eth_type": 2048}},
      {"dec_ttl": {"le_1": [{"drop": True}]}}]),
    (dp(actions="check_pkt_len(size=9,gt(drop),le(2))"), "actions",
     [{"check_pkt_len": {"size": 9, "gt": [{"drop": True}], "le": [{"output": {"port": 2}}]}}]),
    (dp(actions="my port,b(c"), "actions",
     [{"output": {"port": "my port"}}, {"output": {"port": "b(c"}}]),
    (dp(match="ct_tuple6(src=::1,src_port=5)"), "match",
     {"recirc_id": 0, "in_port": 1,
      "ct_tuple6": {"src": "::1/128", "src_port": {"value": 5, "mask": 65535}}}),
    (dp(actions="2, dp-extra-info:miniflow_bits(6,1)"), "dp_extra_info", {"miniflow_bits": "6,1"}),
    ("ufid:0a1b-2c " + dp(), "ufid", {"ufid": "0a1b-2c"}),
])
def test_what_ovs_flowviz_refuses_or_gets_wrong(line, section, expected):
    assert parsed(line, "--strict")[0][section] == expected


def test_each_thread_has_only_its_own_flows():
    threads = json.loads(show(edge("dp-two-pmds"), "datapath", "json"))
    assert {name: [flow["match"]["in_port"] for flow in flows] for name, flows in threads.items()
            } == {"pmd on cpu core: 1": [1], "pmd on cpu core: 3": [2]}


def test_several_datapath_inputs_are_keyed_by_name(tmp_path):
    (tmp_path / "a").write_text("flow-dump from the main thread:\n" + dp())
    args = ["-i", "one,a", "-i", "two,a", "-i", f"bare,{EDGE / 'dp-loop.txt'}"]
    result = json.loads(dpscope("flows", *args, "datapath", "json").stdout)
    assert list(result["one"]) == list(result["two"]) == ["main"] and len(result["bare"]) == 2
    assert result["one"]["main"][0]["orig"] == dp()


def test_the_layout_is_pythons_and_names_stay_text():
    text = show(of('in_port="é\\\\😀<"', "") + of(), "json")
    assert text == json.dumps(json.loads(text), indent=4) + "\n"
    assert json.loads(text)[0]["match"]["in_port"] == '"é\\\\😀<"'
    assert show(of(), "-f", "tcp", "json") == "[]\n"
