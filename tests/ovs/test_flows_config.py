"""What an input tells of a bridge besides its flows: ports, groups, meters and settings."""
import contextlib
import functools
import json
import random
import re
import shutil
import textwrap
from pathlib import Path

import pytest

from flows import by_cause, drops, flows, of, show, summary
from harness import dpscope
from oracle import Oracle, ports_of, traces

# OpenFlow cuts the names of the two patch ports of br-a to the same 15 bytes.
TOPOLOGY = """
    ovs-vsctl add-br br-a -- add-br br-b -- add-br br-c \
        -- set Bridge br-a fail-mode=secure -- set Bridge br-b fail-mode=secure \
        -- add-port br-a vm -- set Interface vm type=dummy ofport_request=1 \
            external_ids:iface-id=web external_ids:attached-mac='"02:00:00:00:00:01"' \
        -- add-port br-a up -- set Interface up type=dummy ofport_request=2 \
        -- add-port br-a down -- set Interface down type=dummy ofport_request=3 \
        -- add-port br-a muted -- set Interface muted type=dummy ofport_request=4 \
        -- add-port br-a a-name-of-twenty-bytes \
        -- set Interface a-name-of-twenty-bytes type=dummy ofport_request=5 \
        -- add-port br-a patch-br-a-to-br-b -- set Interface patch-br-a-to-br-b type=patch \
            options:peer=from-a ofport_request=6 \
        -- add-port br-a patch-br-a-to-br-c -- set Interface patch-br-a-to-br-c type=patch \
            options:peer=to-a ofport_request=7 \
        -- add-port br-a tunnel -- set Interface tunnel type=geneve \
            options:remote_ip=192.0.2.9 options:key=flow ofport_request=8 \
        -- add-port br-b from-a -- set Interface from-a type=patch \
            options:peer=patch-br-a-to-br-b ofport_request=21 \
        -- add-port br-b uplink -- set Interface uplink type=dummy ofport_request=22 \
        -- add-port br-c to-a -- set Interface to-a type=patch options:peer=patch-br-a-to-br-c
    ovs-ofctl mod-port br-a up up; ovs-ofctl mod-port br-a down down
    ovs-ofctl mod-port br-a muted no-forward
    ovs-ofctl set-frags br-a drop
    ofctl="ovs-ofctl -O OpenFlow15"
    $ofctl add-group br-a group_id=1,type=ff,bucket=watch_port:3,3,bucket=watch_port:2,2
    $ofctl add-group br-a group_id=2,type=all
    $ofctl add-group br-a 'group_id=3,type=all,bucket=2,bucket=resubmit(,1)'
    $ofctl add-meter br-a meter=1,pktps,band=type=drop,rate=10
    n=0
    for actions in 5 6 4 77 group:1 group:2 group:3 meter:1,2 7 8; do
        $ofctl add-flow br-a in_port=1,udp,tp_dst=$((n += 1)),actions=$actions
    done
    $ofctl add-flow br-a table=1,actions=5
    $ofctl add-flow br-b in_port=21,actions=22
"""
LONG, PATCH, MUTED, MISSING, FAILOVER, EMPTY, BOTH, METERED, BEYOND, TUNNEL = range(10)
PACKETS = [f"in_port=1,udp,udp_dst={n + 1}" for n in range(10)]
PACKETS.append("in_port=1,udp,udp_dst=1,nw_frag=first")


@functools.lru_cache(maxsize=None)
def output(switch, command):
    return switch(command)


def session(switch, commands, prompt="[root@node1 ~]# "):
    return "".join((f"{prompt}{command}\n" if prompt else "") + output(switch, command)
                   for command in commands)


def commands_for(ports, options="-O OpenFlow15"):
    """Those in 'ports' that have {} are run for each bridge."""
    each = [command for command in ports if "{}" in command] + [
        f"ovs-ofctl {options} {verb} {{}}" for verb in ("dump-groups", "dump-meters", "dump-flows")]
    return [command for command in ports if "{}" not in command] + [
        command.format(bridge) for bridge in ("br-a", "br-b") for command in each]


def verdicts(*inputs):
    args = [word for name in inputs for word in ("-i", name)]
    return [(trace["verdict"], ports_of(trace))
            for trace in traces(PACKETS, *args, "--bridge", "br-a")]


def verdicts_of(text):
    Path("paste").write_text(text)
    return verdicts("paste")


DPIF, VSCTL, INTERFACES = "ovs-appctl dpif/show", "ovs-vsctl show", "ovs-vsctl list interface"
SHOW = "ovs-ofctl -O OpenFlow13 show {}"


def test_every_way_to_show_a_switch_gives_what_the_switch_does(switch):
    switch(TOPOLOGY)
    with contextlib.closing(Oracle(switch)) as oracle:
        outputs = [oracle.trace("br-a", packet).outputs for packet in PACKETS[:BEYOND]]
    assert outputs[PATCH] == ["uplink"] and outputs[FAILOVER] == ["up"] and not outputs[MUTED]
    # br-c has ports but no dump, which is not the same as no flows.
    truth = [("delivered" if ports else "dropped", ports) for ports in outputs] + [
        ("unknown", []), ("delivered", ["tunnel"]), ("dropped", [])]

    for version in ("11", "12", "13", "14", "15"):
        ports = [DPIF, f"ovs-ofctl -O OpenFlow{version} show {{}}"]
        assert verdicts_of(session(switch, commands_for(ports))) == truth, version
    for ports in ([VSCTL, INTERFACES, "ovs-ofctl show {}"], [INTERFACES, SHOW]):
        assert verdicts_of(session(switch, commands_for(ports))) == truth, ports
    named = commands_for([DPIF, SHOW], "-O OpenFlow15 --names")
    assert verdicts_of(session(switch, named)) == truth

    commands = commands_for([DPIF, VSCTL, INTERFACES, "ovs-appctl dpctl/show", SHOW])
    paste = session(switch, commands)
    forms = {
        "bare": session(switch, commands, prompt=""),
        "flows first": session(switch, commands[::-1]),
        "bare, flows first": session(switch, commands[::-1], prompt=""),
        "one command": "$ " + "; ".join(commands) + "\n" + session(switch, commands, prompt=""),
        "CRLF": "\ufeff" + paste.replace("\n", "\r\n").rstrip(),
        "quoted": textwrap.indent(paste, "> "),
        "indented": textwrap.indent(paste, "    "),
        "double-spaced": paste.replace("\n", "\n\n"),
        "pdsh": textwrap.indent(session(switch, commands, prompt="+ "), "node1: "),
        "terminal": re.sub(r"(.{80})(?=.)", "\\1\n", paste),
    }
    for name, text in forms.items():
        assert verdicts_of(text) == truth, name

    # The files' names say nothing, so the ports and groups that the flows use must.
    shutil.copy(f"{switch.directory}/db", "conf.db")
    names = ["conf.db"]
    for number, command in enumerate(commands_for([SHOW])):
        names.append(f"output{number}")
        Path(names[-1]).write_text(output(switch, command))
    assert verdicts(*names) == truth
    assert verdicts(*names[::-1]) == truth


def test_what_a_listing_leaves_open_stays_unknown(switch):
    switch(TOPOLOGY)
    found = verdicts_of(session(switch, commands_for([DPIF])))
    assert found[MISSING] == ("dropped", []) and found[FAILOVER][0] == "unknown"

    # These names do not tell which of the two patch ports has which number.
    found = verdicts_of(session(switch, commands_for([VSCTL, SHOW])))
    assert found[LONG] == ("delivered", ["a-name-of-twenty-bytes"])
    assert found[PATCH] == found[BEYOND] == ("unknown", [])

    found = verdicts_of(session(switch, commands_for([SHOW + " | grep -v muted"])))
    assert found[MUTED] == ("delivered", ["4"]) and found[MISSING] == ("delivered", ["77"])
    shortened = re.sub(r".*muted 4/.*", "    [...]", session(switch, commands_for([DPIF])))
    assert verdicts_of(shortened)[MUTED] == ("delivered", ["4"])


def ports(bridge, *names):
    return (f"$ ovs-ofctl dump-ports-desc {bridge}\nOFPST_PORT_DESC reply (xid=0x2):\n" + "".join(
        f" {number}({name}): addr:02:00:00:00:00:01\n     config:     0\n     state:      0\n"
        for number, name in [*enumerate(names, 1), ("LOCAL", bridge)]))


def groups(*lines):
    return "OFPST_GROUP_DESC reply (OF1.5) (xid=0x2):\n" + "".join(f" {line}\n" for line in lines)


def dump(*lines):
    return "OFPST_FLOW reply (OF1.5) (xid=0x2):\n" + "".join(lines)


def in_ports(text, *args):
    return [(cause.get("bridge"), cause.get("in_port")) for cause in drops(text, *args)["causes"]]


def test_each_host_and_bridge_keeps_its_own_ports():
    text = "".join((ports(bridge, f"{host}-{bridge}") + f"$ ovs-ofctl dump-flows {bridge}\n"
                    + dump(of("in_port=1", packets=1))).replace("$", f"root@{host}:~#")
                   for host in ("node1", "node2") for bridge in ("br0", "br1"))
    assert in_ports(text) == [(f"{host}/{bridge}", f"{host}-{bridge}")
                              for host in ("node1", "node2") for bridge in ("br0", "br1")]


def test_a_dump_without_a_name_gets_ports_only_if_they_tell_its_bridge():
    Path("ports").write_text(ports("br0", "a", "b") + ports("br1", "c", "d", "e"))
    args = ["-i", "-", "-i", "ports"]
    assert in_ports(of("in_port=3", packets=1), *args) == [(None, "e")]
    assert in_ports(of("in_port=2", packets=1), *args) == [(None, None)]
    assert "names no bridge" in flows(of("in_port=2"), *args).stderr
    assert in_ports(of("in_port=2", packets=1), "-i", "br0,-", "-i", "ports") == [(None, "b")]
    assert "from port e" in show(of("in_port=3", packets=1), *args, "drops")


def test_groups_without_a_name_are_not_given_to_another_bridge():
    dumps = [dump(of("ip", "group:1", packets=3)), dump(of("arp", "group:1", packets=4))]
    listings = [groups("group_id=1,type=all"), groups("group_id=1,type=all,bucket=actions=LOCAL")]
    assert drops(listings[0] + dumps[0] + listings[1] + dumps[1])["packets"] == 3
    assert drops(dumps[0] + listings[0] + dumps[1] + listings[1])["packets"] == 3
    for text in ("".join(listings[::-1] + dumps), "".join(dumps + listings[::-1])):
        assert drops(text)["packets"] == 0
        assert "left out groups" in flows(text).stderr


def test_openflow_10_lists_groups_under_a_header_of_its_own(switch):
    switch("ovs-vsctl add-br br0")
    assert summary(switch("ovs-ofctl dump-groups br0"))["groups"]["groups"] == 0


def test_statistics_in_a_file_of_their_own_go_to_their_bridge():
    Path("br1.meters").write_text(
        "OFPST_METER reply (OF1.3) (xid=0x2):\nmeter:1 flow_count:1 packet_in_count:9 "
        "byte_in_count:540 duration:6.389s bands:\n0: packet_count:7 byte_count:420\n")
    text = "".join(f"$ ovs-ofctl dump-flows {bridge}\n" + dump(of("", "meter:1,output:1"))
                   for bridge in ("br1", "br2"))
    assert [(cause["bridge"], cause["packets"])
            for cause in drops(text, "-i", "-", "-i", "br1.meters")["causes"]] == [("br1", 7)]


def test_ports_alone_are_refused_with_what_is_missing():
    assert "dump-flows" in flows(ports("br0", "a"), status=1).stderr
    assert "no flow" in flows(groups("group_id=1,type=all"), "check", status=1).stderr


def test_a_damaged_database_is_named():
    Path("conf.db").write_text('OVSDB JSON 99 0\n{"name":"Open_vSwitch",\n')
    assert "conf.db" in flows(of(), "-i", "-", "-i", "conf.db", status=1).stderr


def test_groups_alone_show_which_of_them_drop():
    text = groups("group_id=31,type=select,bucket=bucket_id:0,weight:100,actions=resubmit(,17)",
                  "group_id=32,type=select", "group_id=33,type=indirect,bucket=actions=group:32")
    found = drops(text)
    assert found["packets"] is None
    assert [group["cause"] for group in found["empty_groups"]] == [
        "group 32 has no bucket", "group 33 has no bucket that outputs"]
    assert "2 of 3 groups drop every packet" in show(text, "drops")
    assert summary(text)["flows"] is None
    assert summary(text)["groups"] == {"groups": 3, "buckets": 2, "unknown": 0, "tables": ["17"],
                                       "empty": [32, 33]}
    assert "groups 32, 33 drop every packet" in show(text)


def test_drops_and_check_follow_the_buckets():
    text = (groups("group_id=1,type=select,bucket=actions=resubmit(,30)",
                   "group_id=2,type=all,bucket=actions=group:3",
                   "group_id=3,type=all,bucket=actions=resubmit(,31)",
                   "group_id=4,type=all,bucket=actions=group:4")
            + dump(of("ip", "group:1", packets=6), of("arp", "group:2"),
                   of("ipv6", "group:4", packets=9), of("", "dec_ttl", table=30, packets=6)))
    assert [(cause["table"], cause["packets"]) for cause in drops(text)["causes"]] == [("30", 6)]
    found = json.loads(show(text, "check", "--json"))["empty_tables"]
    assert [(jump["target"], jump["group"]) for jump in found] == [("31", 2)]


SENDING = ["output:12", "LOCAL", 'output:"eth-1"', "resubmit(,17)", "CONTROLLER:65535",
           "ct(commit,table=22,zone=NXM_NX_REG13[0..15],nat(dst=10.0.2.2:8080))"]
SILENT = ["dec_ttl", "set_field:02:00:00:00:0b:01->eth_src", "load:0x1->NXM_NX_REG0[3]", "pop_vlan"]


def random_groups(chance):
    """Lines of dump-groups, with the ids of those that drop and the number of buckets."""
    lines, dead, n_buckets = [], [], 0
    for number in range(1, 9):
        buckets = [chance.sample(SILENT, chance.randint(0, 3))
                   + chance.sample(SENDING, chance.randint(0, 1))
                   for _ in range(chance.randint(0, 3))]
        lines.append(f"group_id={number},type=" + chance.choice(
            ["all", "select", "select,selection_method=hash,fields(ip_src,ip_dst)"]) + "".join(
            f",bucket=bucket_id:{index},actions={','.join(actions) or 'drop'}"
            for index, actions in enumerate(buckets)))
        n_buckets += len(buckets)
        if not any(action in SENDING for actions in buckets for action in actions):
            dead.append(number)
    return lines, dead, n_buckets


@pytest.mark.parametrize("with_flows", [False, True])
def test_groups_survive_wrapping_at_any_column(with_flows):
    for width in range(44, 133, 2):
        lines, dead, n_buckets = random_groups(random.Random(width))
        text = "$ ovs-ofctl dump-groups br0\n" + groups(*lines) + with_flows * (
            "$ ovs-ofctl dump-flows br0\n" + dump(of("ip", "group:1"), of("arp", "group:2")))
        wrapped = re.sub(f"(.{{{width}}})(?=.)", "\\1\n", text)
        done = flows(wrapped, "summary", "--json")
        found = json.loads(done.stdout)
        assert (found["groups"]["empty"], found["groups"]["buckets"], found["groups"]["unknown"],
                found["flows"], done.stderr) == (dead, n_buckets, 0, 2 if with_flows else None,
                                                 ""), wrapped


def test_a_group_that_is_cut_within_a_word_does_not_pass_for_one_that_drops():
    line = "group_id=1,type=select,bucket=bucket_id:0,weight:100,actions=resubmit(,17)"
    for length in range(len("group_id=1"), len(line)):
        if not line[:length].endswith("select"):
            assert summary(groups(line[:length]))["groups"]["empty"] == [], line[:length]


def test_drops_names_ports_and_tunnels_without_the_databases_of_ovn():
    folder = Path(__file__).parents[1] / "data" / "flows" / "bundle"
    shutil.unpack_archive(folder / "ovn-25.03.tar.xz")
    commands, = Path().glob("*/sos_commands/openvswitch")
    found = json.loads(dpscope("flows", "-i", commands / "ovs-ofctl_dump-flows_br-int", "-i",
                               commands / "ovs-appctl_dpif.show", "drops", "--json").stdout)
    # In the lab, the first and the third port of each switch send with a forged address.
    assert sorted(port["port"] for cause in found["causes"] for port in cause.get("ports", [])) == [
        f"s{switch}p{port}" for switch in (1, 2, 3) for port in (1, 3)]
    assert by_cause(found["not_lost"])["sent into a geneve tunnel to 192.0.2.2"] == 48
