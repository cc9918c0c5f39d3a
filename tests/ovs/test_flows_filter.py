"""The filter language."""
import ipaddress
import random
import re

import pyparsing
import pytest
from ovs.flow.filter import OFFilter
from ovs.flow.kv import KVDecoders
from ovs.flow.ofp import OFPFlow

from flows import dp, flow_lines, flows, listed, of, ovn

KVDecoders.strict = False
pyparsing.ParserElement.enable_packrat()  # Or brackets take it seconds.

OPENFLOW = {
    "web": of("priority=5,tcp,nw_dst=10.1.2.3,tp_dst=80", "output:1,output:2", 1, 7, 0x1f),
    "dns": of("priority=6,udp,nw_src=10.0.0.0/8,tp_dst=53", "resubmit(,0)", 2),
    "est": of("priority=7,ct_state=-new+est+trk,ipv6,ipv6_dst=fd00::1",
              "clone(ct(commit,zone=5,exec(load:0->NXM_NX_CT_MARK[])))", 2),
    "new": of("priority=8,ct_state=+new-est,reg0=0x10/0xf0,dl_src=02:00:00:00:00:01", "NORMAL", 2),
    "tap": ' in_port="tap-1" actions=drop\n',
}
DATAPATH = {
    "web": dp(0, 1, "check_pkt_len(size=9,gt(drop),le(2))", 5,
              "eth_type(0x0800),ipv4(dst=10.1.2.3/255.255.0.0,proto=6),tcp(dst=80)"),
    "idle": dp(3, "eth0", "set(ipv4(ttl=63)),3", 0, "ct_state(0x22/0x3f),eth_type(0x0806)"
               ).replace("0.1s", "never"),
}


def chosen(samples, expression):
    kept = listed("".join(samples.values()), "-f", expression)
    return " ".join(name for name, line in samples.items() if line.strip() in kept)


@pytest.mark.parametrize("expression, expected", [
    ("priority>=7", "est new tap"), ("priority<=5", "web"), ("priority==5", "web"),
    ("priority!=5", "dns est new tap"), ("tp_dst!=80", "dns"), ("priority=32768", "tap"),
    ("table=0", "tap"), ("cookie=31", "web"), ("packets>0", "web"),
    ("ct_state=+est", "est"), ("ct_state=-est", "new"), ("ct_state=+trk-new", "est"),
    ('in_port="tap-1"', "tap"), ("in_port=tap-1", "tap"), ("in_port~=tap", "tap"),
    ("output.port=2", "web"), ("output.port!=2", "new"), ("NORMAL", "new"),
    ("resubmit.table=0", "dns"), ("load.value=0", "est"), ("ct.zone=5", "est"),
    ("ct~=commit", "est"), ("load.dst=ct_mark", "est"),
    ("tp_dst>60", "web"), ("duration>5.1", "web dns est new"), ("duration=5.5", "web dns est new"),
    ("tcp=false", "dns est new tap"), ("tcp=true", "web"), ("nothing", ""),
    ("ip", "web dns"), ("tcp_dst=80", "web"), ("tcp_dst=53", ""), ("ip_dst=10.1.2.3", "web"),
    ("nw_proto=17", "dns"), ("dl_type=0x86dd", "est"), ("nw_addr~=10.1.2.3", "web dns"),
    ("nw_src~=10.1.1.1", "dns"), ("nw_dst~=10.0.0.0/8", ""), ("nw_dst in 10.0.0.0/8", "web"),
    ("nw_src in 10.0.0.0/9", ""), ("ipv6_dst in fd00::/16", "est"),
    ("reg0~=0x1f", "new"), ("reg0=0x10", ""), ("reg0=0x10/0xf0", "new"),
    ("eth_src=2:0:0:0:0:1", "new"),
    ("tcp or udp and table=9", "web"), ("(tcp||udp)&&!table=1", "dns"), ("not not drop", "tap"),
    ("not priority", "tap"), ("nw_proto", "web dns"), ("cookie=0x10/0xf0", "web"),
    ("cookie!=0x10/0xf0", "dns est new tap"), ("load=ct_mark", "est"),
    ("tcp=0", "dns est new tap"), ("drop=1", "tap"),
])
def test_openflow(expression, expected):
    assert chosen(OPENFLOW, expression) == expected


@pytest.mark.parametrize("expression, expected", [
    ("used>0.05", "web"), ("used=never", "idle"), ("drop", "web"), ("output.port=2", "web"),
    ("ipv4.dst~=10.1.9.9", "web"), ("nw_dst in 10.0.0.0/8", "web"), ("tp_dst=80", "web"),
    ("ip", "web"), ("arp", "idle"), ("ct_state=+est", "idle"), ("set.ipv4.ttl=63", "idle"),
    ("in_port=eth0", "idle"), ("in_port>0", "web"), ("recirc_id=0x3", "idle"),
])
def test_datapath(expression, expected):
    assert chosen(DATAPATH, expression) == expected


def test_no_action_is_a_drop_and_a_port_stands_for_its_action():
    samples = {"none": "ip actions=\n", "port": "ip actions=resubmit:4,enqueue:3:1\n"}
    assert chosen(samples, "drop") == "none"
    assert chosen(samples, "resubmit=4 and enqueue=3") == "port"


@pytest.mark.parametrize("expression, expected", [
    ("dl_type=0x0800", "udp"), ("tp_dst=6081", ""), ("ipv6_dst=fd00::1", ""), ("tp_dst=80", ""),
    ("set.tunnel.tp_dst=6081", "arp"), ("proto=17", "udp"), ("dst=53", "udp"), ("frag=no", "udp"),
    ("nw_frag=no", "udp"), ("ct_nw_src=10.0.0.9 and ct_tp_dst=80", "udp"),
])
def test_the_name_of_a_field_does_not_find_a_tunnels(expression, expected):
    samples = {
        "arp": dp(actions="set(tunnel(ipv6_dst=fd00::1,tp_dst=6081)),"
                  "tnl_push(header(eth(dl_type=0x0800)))", match="eth_type(0x0806)"),
        "udp": dp(match="ct_tuple4(src=10.0.0.9,tp_dst=80),eth_type(0x0800),"
                  "ipv4(proto=17,frag=no),udp(dst=53)")}
    assert chosen(samples, expression) == expected


@pytest.mark.parametrize("expression, rest, message", [
    ("tcp udp", "udp", "expected && or ||"),
    ("tcp && (udp", "(udp", "not closed"),
    ("tcp)", ")", "not opened"),
    ("priority=abc", "abc", "must be a number"),
    ("nw_dst=10.0.0.300", "10.0.0.300", "an IP address"),
    ("ct_state=+established", "+established", "new est rel"),
    ('in_port="x', '"x', "not closed"),
    ("table= && ip", "&& ip", "expected a value"),
    ("ip and", "", "ends without"),
    ("tcp=80", "80", "true or false"),
    ("output:2", ":2", "output.port=2"),
])
def test_a_bad_filter_gets_a_caret(expression, rest, message):
    done = flows(of(), "-f", expression, status=2)
    said, shown, caret = done.stderr.splitlines()[:3]
    assert message in said and shown[caret.index("^"):] == rest and done.stdout == ""


def test_nesting_has_a_limit():
    assert "limit of 64" in flows(of(), "-l", "(" * 50000, status=2).stderr


@pytest.mark.parametrize("expression, warning", [
    ("n_pakets>0", "'n_pakets' (did you mean 'n_packets'?)"),
    ("ip or ouput.port=1", "'ouput.port' (did you mean 'output.port'?)"),
    ("sctp", "no flow has 'sctp'\n"), ("tp_src", "no flow has 'tp_src'\n"),
])
def test_a_key_that_no_flow_has_gets_a_warning(expression, warning):
    assert warning in flows("".join(OPENFLOW.values()), "-f", expression).stderr
    assert flows("".join(OPENFLOW.values()), "-f", "table=99 and tp_dst=1").stderr == ""


def test_random_filters_agree_with_open_vswitch_where_that_is_right():
    clauses = ["table=9", "table<20", "priority>100", "n_packets>0", "metadata=0x3", "drop", "arp",
               "reg14=0x1", "nw_dst~=10.0.1.2", "dl_dst~=ff:ff:ff:ff:ff:ff", "reg0~=0x80"]
    chance = random.Random(3)

    def expression(depth):
        if not depth:
            return chance.choice(["", "!"]) + chance.choice(clauses)
        return f"({expression(depth - 1)} {chance.choice(['&&', 'or'])} {expression(depth - 1)})"

    # It knows no default priority, and does not look into clone().
    # It takes "drop" for the action, so the tables where that and a loss differ are left out too.
    lines = [line for line in flow_lines(ovn("of-default"))[::3]
             if "priority=" in line and "clone" not in line
             and not re.search(r"table=(11|40|41|46),", line)]
    theirs = [OFPFlow(line) for line in lines]
    for text in [expression(depth) for depth in (0, 1, 2) for _ in range(12)]:
        evaluate = OFFilter(text).evaluate
        expected = [line for line, flow in zip(lines, theirs) if evaluate(flow)]
        assert listed("\n".join(lines), "-f", text) == expected, text


def test_random_subnets_agree_with_python():
    chance = random.Random(4)

    def subnet():
        return ipaddress.ip_network((chance.getrandbits(6) << 26, chance.randint(1, 6)), False)

    text = "".join(of(f"ip,nw_dst={subnet()}") for _ in range(200))
    for wanted in [subnet() for _ in range(15)]:
        for operator, test in ((" in ", wanted.supernet_of), ("~=", wanted.subnet_of)):
            assert listed(text, "-f", f"nw_dst{operator}{wanted}") == [
                line for line in flow_lines(text)
                if test(ipaddress.ip_network(re.search(r"nw_dst=(\S+)", line)[1]))]


def test_a_pasted_filter_is_the_typed_one():
    first, second = of('ct_state=-new,ip,in_port="a"'), of('ct_state=+new,ip,in_port="a–b"')
    for pasted in ("ip\xa0and\xa0in_port=“a”", "in_port=‘a’\u200b\r", "ct_state=–new"):
        assert listed(first + second, "-f", pasted) == [first.strip()]
    assert listed(first + second, "-f", 'in_port="a–b"') == [second.strip()]
    assert "such as >=" in flows(first, "-f", "n_packets≥1", status=2).stderr
