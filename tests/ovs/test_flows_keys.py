"""The keys of logs and of vendors, keys in another case, and keys that no flow can match on."""
import json
import random
import re
from pathlib import Path

import pytest
from ovs.flow.ofp_fields import field_decoders

from flows import (dp, drops, flow_lines, flows, listed, misread, of, ovn, parsed, show, summary,
                   totals)
from harness import dpscope, run


def tables(text):
    return {table["name"]: table["flows"] for table in summary(text)["tables"]["largest"]}


def test_the_reason_for_not_offloading_is_no_action():
    text = misread("doca-offload-info")
    result = summary(text, "--strict")
    assert (result["flows"], result["packets"], result["drops"]["packets"]) == (3, 10000, 1000)
    assert {kind["name"]: kind["packets"] for kind in result["offload"]["largest"]} == {
        "yes": 6000, "no": 4000}
    assert totals(text, "-f", "dp-offload-info~=peer")[:2] == (1, 1000)


@pytest.mark.parametrize("message", [
    "no", "a, b(c", "x), dp:ovs, actions:3", "can't offload 'ct', sorry", 'port "a', "more...", ""])
@pytest.mark.parametrize("layout", [", dp-offload-info:'{}'", ", dp-offload-info: '{}'",
                                    ", dp-extra-info:miniflow_bits(5,1), dp-offload-info:'{}'",
                                    ", dp-offload-info:'{}', dp-extra-info:miniflow_bits(5,1)"])
def test_that_reason_may_hold_anything(message, layout):
    read = parsed(dp(actions="drop" + layout.format(message)) * 2, "--strict")
    assert [(flow["actions"], flow["dp_extra_info"]["dp-offload-info"]) for flow in read] == [
        ([{"drop": True}], message)] * 2


def test_that_reason_may_be_wrapped_or_cut():
    text = misread("doca-offload-info")
    for width in range(40, 130):
        wrapped = re.sub(rf"(.{{{width}}})(?=.)", r"\1\n", text)
        assert [line.replace(" ", "") for line in flow_lines(show(wrapped, "console"))] == [
            line.replace(" ", "") for line in flow_lines(text)], width
    assert totals(dp(actions="2, dp-offload-info:'match unsup") + dp()) == (1, 1, 60, 1)


@pytest.mark.parametrize("cookie", ["7be04a19", "c2d9f0e3", "12345678", "0", "10", "f" * 16])
@pytest.mark.parametrize("event", ["ofctrl_add_flow flow", "adding installed flow",
                                   "dropping duplicate flow"])
def test_ovn_controller_logs_cookies_in_hex(cookie, event):
    text = misread("ovn-controller-log").replace("c2d9f0e3", cookie)
    text = text.replace("ofctrl_add_flow flow", event, 1)
    assert [flow["info"] for flow in parsed(text)] == [
        {"cookie": number, "table": 44} for number in (0x7be04a19, 0x7be04a19, int(cookie, 16))]
    assert f"** Cookie {int(cookie, 16):#x} **" in show(text, "cookie")
    assert listed(text, "-f", f"cookie=0x{cookie} and drop") != []


@pytest.mark.parametrize("event", ["ofctrl_remove_flow", "removing installed", "flood remove",
                                   "removing installed (tracked)", "remove_flows_from_sb_to_flow"])
def test_a_flow_that_ovn_controller_removes_is_no_flow(event):
    text = misread("ovn-controller-log").replace("ofctrl_add_flow", event, 2)
    assert [flow["info"]["cookie"] for flow in parsed(text)] == [0xc2d9f0e3]


def test_a_cookie_for_add_flow_is_decimal():
    assert parsed("cookie=10,table=1,actions=drop")[0]["info"]["cookie"] == 10


def test_a_bad_value_in_a_log_does_not_leave_the_rest_as_a_flow():
    for good, bad in (("c2d9f0e3", "c2d9_0e3"), ("2001, ip", "2001, ?p")):
        assert totals(misread("ovn-controller-log").replace(good, bad)) == (2, None, None, 1)
    raw = "OFPT_FLOW_MOD (xid=0x1): ADD NXM_OF_IN_PORT(0010) pri:5 actions=drop\n"
    assert totals(misread("flow-mod-log") + raw) == (2, None, None, 1)


def test_the_words_of_a_flow_mod_are_no_fields():
    Path("flows").write_text(
        "table=3,priority=5,tcp,cookie=0x12,idle_timeout=4,hard_timeout=9,importance=7,"
        "send_flow_rem,check_overlap,actions=drop\n")
    log = run("ovs-ofctl", "-O", "OpenFlow15", "parse-flows", "flows").stdout
    done = flows(log, "json")
    assert "idle:4" in log and not done.stderr
    assert [(flow["info"], flow["match"]) for flow in json.loads(done.stdout)] == [(
        {"table": 3, "cookie": 0x12, "idle_timeout": 4, "hard_timeout": 9, "importance": 7,
         "send_flow_rem": True, "check_overlap": True}, {"priority": 5, "tcp": True})]
    assert totals(misread("flow-mod-log"), "-f", "hard_timeout=45")[0] == 2
    assert "hard" not in show(misread("flow-mod-log"), "logic")

    flow, = parsed("NXT_FLOW_MOD (xid=0x2): MOD table:Acl ip pri:9 buf:0x1f out_port:2 actions=1")
    assert (flow["info"], flow["match"]) == ({"table": "Acl", "buf": 31, "out_port": 2},
                                             {"ip": True, "priority": 9})


def test_the_old_actions_in_a_datapaths_log_are_no_fields():
    done = flows("2025-03-09T10:00:01Z|00900|dpif_netdev|DBG|flow_mod: ufid:0a-1b mega_ufid:2c-3d "
                 "recirc_id(0),in_port(1), old_actions:ct(commit),2,3, actions:4\n", "json")
    flow, = json.loads(done.stdout)
    assert (flow["match"], flow["actions"]) == ({"recirc_id": 0, "in_port": 1},
                                                [{"output": {"port": 4}}])
    assert flow["info"] == {"old_actions": "ct(commit),2,3"} and not done.stderr


@pytest.mark.parametrize("name", ["of-default", "of-no-stats", "of-bridge", "dp-default", "dp-m"])
def test_the_case_of_a_key_makes_no_difference(name):
    chance = random.Random(name)
    lines = chance.sample(flow_lines(ovn(name)), 200)

    def change_case(line):
        head, actions = line.split("actions", 1)
        return re.sub(r"(?:^|(?<=[ ,]))[a-z_0-9]+(?=[=(:])(?![^(]*\))",
                      lambda key: chance.choice([str, str.upper, str.capitalize])(key[0]),
                      head) + "actions" + actions

    done = flows("\n".join(map(change_case, lines)), "console")
    assert flow_lines(done.stdout) == lines and not done.stderr


def test_capitals():
    assert tables(misread("capital")) == {"5": 1, "0": 1}
    assert [flow["match"] for flow in parsed("Table=1,TCP,Nw_Ttl=80 Actions=drop\nARP actions=1\n"
                                             "ICMP table=2,ip,actions=1\n")] == [
        {"tcp": True, "nw_ttl": 80}, {"arp": True}, {"ip": True}]


@pytest.mark.parametrize("line, key", [
    ("tbl=6, n_packets=4, priority=9,ip actions=drop", "tbl"),
    ("tbl=6 priority=9,ip actions=drop", "tbl"), ("tbl=6,priority=9,ip,actions=drop", "tbl"),
    (of("priority=9,ip,nw_dest=10.0.0.1"), "nw_dest"), (of("priority=9,ip,quic"), "quic"),
    (of("priority=9,ip,reg32=1"), "reg32"), (of("priority=9,foo[0..3]=1,ip"), "foo[0..3]"),
    (of("priority=9,ip").replace("n_bytes=0,", "n_bytes=0, age=5,"), "age"),
    (dp(match="eth_type(0x0800),inet(dst=10.0.0.1)"), "inet"),
    (dp(match="eth_type(0x0800),hard:45"), "hard"),
    (dp().replace("packets:1, bytes:60", "pkts:1"), "pkts"),
])
def test_a_key_that_no_flow_can_match_on_is_named_and_is_no_field(line, key):
    Path("dump").write_text("\n\n" + line)
    done = dpscope("flows", "dump", "json")
    assert f"dump:3: '{key}' is no key that a flow can match on" in done.stderr
    flow, = json.loads(done.stdout)
    assert list(flow["unknown"]) == [key] and key not in flow["match"]
    if "actions=" in line:
        assert "priority=9 priority,ip  --->" in show(line, "logic")
    else:
        assert [mask["name"] for mask in summary(line)["masks"]["largest"]] == [
            "recirc_id,in_port,eth_type"]
    if "[" not in key:
        assert listed(line, "-f", key) == []


@pytest.mark.parametrize("field", ["ipv4(dts=10.0.0.1,frag=no)", "encap(tcp(port=80))"])
def test_a_header_has_no_other_parts_than_its_own(field):
    assert f"not valid: {field}" in flows(dp() + dp(match=field), "--strict", status=1).stderr


@pytest.mark.parametrize("field, key", [
    ("tunnel(tun_id=0x5,scr=10.0.0.1)", "scr"), ("tunnel(vxlan(gbp(di=5)))", "di"),
    ("vlan(vdi=5)", "vdi"), ("vlan(vid=5),encap(ipv5(frag=no))", "ipv5")])
def test_an_unknown_part_of_another_field_gets_a_warning(field, key):
    done = flows(dp(match=field), "--json")
    assert f"stdin:1: '{key}' is no key that a flow can match on" in done.stderr
    assert json.loads(done.stdout)["flows"] == 1
    assert listed(dp(match=field), "-f", f"{field.split('(')[0]}.{key} or encap.{key}") == []


def test_each_of_several_unknown_keys_at_the_start_gets_a_warning():
    done = flows(" tbl=6, pkts=4, prio=9,ip actions=drop\n", "json")
    assert json.loads(done.stdout)[0]["unknown"] == {"tbl": 6, "pkts": 4, "prio": 9}
    assert re.findall(r"'(\w+)' is no key", done.stderr) == ["tbl", "pkts", "prio"]


def test_those_warnings_are_few():
    done = flows(misread("table-key-shortened"))
    assert done.stderr.count("\n") == 1 and re.search(r"stdin:2: 'tbl' .*\(4 flows\)", done.stderr)
    said = flows("".join(of(f"ip,key_{i}=1") for i in range(500))).stderr.splitlines()
    assert len(said) == 21 and "480 flows, the last on line 500" in said[-1]


def test_such_a_key_makes_no_finding_but_is_a_change():
    def findings(text):
        done = dpscope("flows", "check", "--json", input=text)
        return {key: value for key, value in json.loads(done.stdout).items()
                if isinstance(value, list) and value}

    assert findings(misread("table-key-shortened")) == {}
    assert findings(of("priority=9,ip,nw_dest=1.1.1.1", "1") + of("priority=5,ip", "2")) == {}
    assert list(findings(of("priority=9,ip", "1") + of("priority=5,ip,x=1", "2"))) == ["shadowed"]

    Path("a").write_text(of("ip,new=1"))
    Path("b").write_text(of("ip,new=2"))
    result = json.loads(dpscope("flows", "a", "b", "diff", "--json").stdout)
    assert [len(result[key]) for key in ("added", "removed", "changed")] == [0, 0, 1]
    assert drops(misread("table-key-shortened"))["packets"] == 20


@pytest.mark.parametrize("line", [
    of("reg31=1,xreg15=1,xxreg7=1,NXM_NX_REG0[0..3]=1,tun_metadata63"),
    of("dl_vlan=1,dl_vlan1=2,dl_vlan_pcp1=3"), of("vlan_tci1=0x1000/0x1000,mpls,mpls_lse1=5"),
    of("icmp6,ERICOXM_OF_ICMPV6_ND_OPTIONS_TYPE=1"),
    of("ip").replace("n_bytes=0,", "n_bytes=0, n_offload_packets=0, n_offload_bytes=0,"),
    dp(match="key32(00 01)"), dp().replace("used:", "partial_offload_packets:1, hw_hits:2, used:"),
])
def test_what_open_vswitch_prints_gets_no_warning(line):
    done = flows(line, "json")
    assert not done.stderr and "unknown" not in json.loads(done.stdout)[0]


def test_every_field_of_the_installed_open_vswitch_is_known():
    assert len(field_decoders) > 150
    text = "".join(of(f"{name}=0") for name in field_decoders)
    assert "is no key" not in flows(text).stderr


@pytest.mark.parametrize("line, said, expected", [
    ("priority=5,ip,n_packets=7,n_bytes=9 actions=drop", "'n_packets' stands within", (1, 7, 9, 0)),
    ("priority=5,ip actions=drop n_packets=7", "'n_packets' stands after", (1, None, None, 0)),
    ("in_port(1),eth(), actions:2 packets:7", "'packets' stands after", (1, None, None, 0)),
    ("ip actions=1\nip actions=2,n_packets=7", "among its actions: n_packets", (1, None, None, 1)),
])
def test_a_counter_in_a_strange_place_is_named(line, said, expected):
    assert said in flows(line).stderr and totals(line) == expected
