"""The output of ofproto/trace as an input."""
import contextlib
import json
import os
import random
import re
import textwrap
from pathlib import Path

import pytest

from flows import database, flows, ovn, show
from oracle import Oracle, steps_of, traces
from pipelines import Pipeline
from test_flows_trace_oracle import FLAVOURS, add_bridges, install, paste

N_PIPELINES = int(os.environ.get("DPSCOPE_TRACE_PIPELINES", "1"))

DROP = """\
Flow: tcp,in_port=5,vlan_tci=0x0000,dl_src=00:00:00:00:00:00,dl_dst=00:00:00:00:00:00,\
nw_src=192.0.2.4,nw_dst=198.51.100.6,nw_tos=0,nw_ecn=0,nw_ttl=0,nw_frag=no,tp_src=0,tp_dst=25,\
tcp_flags=0

bridge("br-lab")
----------------
 0. in_port=5, priority 60, cookie 0x11aa
    set_field:0x2->reg3
    resubmit(,20)
20. tcp,reg3=0x2,tp_dst=25, priority 700, cookie 0x22bb
    drop

Final flow: unchanged
Megaflow: recirc_id=0,eth,tcp,in_port=5,nw_frag=no,tp_dst=25
Datapath actions: drop
"""


def read(text, *args):
    return [json.loads(line) for line in show(text, "--json", *args).splitlines()]


def gist(text):
    """All but the lines, which pasting moves."""
    (trace,) = read(text)
    return trace["packet"], trace["answer"], trace["outputs"], steps_of(trace)


@pytest.mark.parametrize("view", [[], ["drops"], ["trace"]])
def test_the_answer_comes_first(view):
    lines = show(DROP, *view).splitlines()
    assert lines[0] == "Dropped in table 20 of br-lab by priority 700: tcp,reg3=0x2,tp_dst=25"
    assert lines[-1].split() == ["drops", "it", "(line", "8)"]
    (trace,) = read(DROP, *view)
    assert trace["verdict"] == "dropped"
    assert steps_of(trace) == [("0", 60, "0x11aa"), ("20", 700, "0x22bb")]


def test_ovn_s_names_are_those_of_ovn_detrace():
    text = show(ovn("trace"), "--ovnsb-db", database("sb"), "--ovnnb-db", database("nb"))
    assert text.startswith("Delivered to port 2 (s1p2)\n")
    assert "Switch sw1, in from s1p1" in text and "Switch sw1, out to s1p2" in text
    assert re.search(r"46 +2002 +ls_out_acl +ACL, allow-related: outport == @pg1 && ip4", text)


PASTES = {
    "prompts": lambda text: f"[root@n1 ~]# ovs-appctl ofproto/trace br0 ip\n{text}[root@n1 ~]# ",
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    "markdown": lambda text: f"It fails:\n\n```\n{text}```\nWhy?\n",
    "indented": lambda text: textwrap.indent(text, "      "),
    "tabs": lambda text: re.sub(r"^ {8}", "\t", text, flags=re.M),
    "flat": lambda text: re.sub(r"^ +", "", text, flags=re.M),
    "mail": lambda text: "".join(f"> {line}".rstrip() + "\n" for line in text.splitlines()),
    "log": lambda text: "".join(f"12:00:{i % 60:02} ovs[7]: {line}\n"
                                for i, line in enumerate(text.splitlines())),
    "spaced": lambda text: text.replace("\n", "\n\n"),
    "wrapped": lambda text: "".join(line[i:i + 80] + "\n" for line in text.splitlines()
                                    for i in range(0, len(line) or 1, 80)),
    "html": lambda text: text.replace(">", "&gt;").replace('"', "&quot;"),
}


@pytest.mark.parametrize("form", PASTES)
def test_a_paste_reads_as_the_original(form):
    for text in (DROP, ovn("trace")):
        assert gist(PASTES[form](text)) == gist(text)


def test_a_text_that_is_cut_short_is_never_taken_for_a_drop():
    lines = ovn("trace").splitlines(keepends=True)
    output = next(i for i, line in enumerate(lines) if line.strip() == "output:2")
    cuts = ["".join(lines[:n]) for n in range(5, len(lines))]
    assert ([trace["verdict"] for trace in read("".join(cuts))]
            == ["delivered" if n > output else "unknown" for n in range(5, len(lines))])


def test_the_lookups_alone_are_enough():
    (trace,) = read(DROP[DROP.index(" 0. "):DROP.index("\nFinal")])
    assert (trace["verdict"], trace["packet"]) == ("dropped", None)
    assert trace["notes"] == ["The text stops before its datapath actions."]


def test_a_dump_beside_a_trace_is_still_a_dump():
    dump = " cookie=0x0, duration=1s, table=0, n_packets=3, n_bytes=180, priority=1 actions=drop\n"
    assert "verdict" not in json.loads(show(DROP + dump, "--json"))


def test_names_stay_text():
    done = flows(DROP.replace("br-lab", "br\x07<b>"), "--color", "always")
    assert "br\\x07<b>" in done.stdout and "\x07" not in done.stdout


def test_damage_ends_in_an_answer_or_an_error():
    chance, lines = random.Random(1), ovn("trace").splitlines()
    lines += ["bucket 1", 'bridge("x")', "--. Executing action set:", "clone(ct(table=1),NORMAL)",
              " -> no live bucket", " >> Nonexistent output port", " -> output to kernel tunnel",
              "Translation failed (x), packet is dropped.", "output:3", "NORMAL", "group:1"] * 3
    text = "\n".join(" " * chance.choice([0, 0, 4, 8]) + line[:chance.choice([999, 999, 999, 12])]
                     for line in chance.choices(lines, k=5000))
    found = read(DROP + text)
    assert len(found) > 10 and all(trace["answer"] for trace in found)
    assert show(DROP + text).count("\nPacket ") == len(found)


def test_what_only_the_switch_knows(switch):
    switch.add_bridge("br0")
    Path("flows").write_text("""
        udp,tp_dst=1 actions=NORMAL
        udp,tp_dst=2 actions=group:1
        udp,tp_dst=3 actions=output:77
        udp,tp_dst=4 actions=dec_ttl,output:2
        udp,tp_dst=5 actions=output:2,resubmit(,0)
        udp,tp_dst=6 actions=load:2->reg0,output:reg0
        udp,tp_dst=7 actions=output:1
        udp,tp_dst=8 actions=group:2
        udp,tp_dst=9 actions=output:9
        priority=9,udp,tp_dst=10 actions=conjunction(1,1/2)
        priority=9,udp,tp_src=10 actions=conjunction(1,2/2)
        priority=9,conj_id=1 actions=drop""")
    switch("ovs-ofctl add-group br0 group_id=1,type=select,bucket=output:2;"
           "ovs-ofctl add-group br0 group_id=2,type=select; ovs-ofctl add-flows br0 flows;"
           "ovs-vsctl add-port br0 far -- set Interface far type=geneve ofport_request=9"
           " options:remote_ip=192.0.2.2 -- add-br phy -- add-port phy up -- set Interface up"
           " type=dummy; ovs-appctl netdev-dummy/ip4addr phy 192.0.2.1/24;"
           "ovs-appctl ovs/route/add 192.0.2.0/24 phy;"
           "ovs-appctl tnl/neigh/set phy 192.0.2.2 02:00:00:00:00:09")
    expected = {
        "1": r"Delivered to ((datapath port \d+|br0|br0-out|genev_sys_6081)(, | and |$)){3}",
        "2": r"Unknown: it goes on by its hash",
        "2,dp_hash=1": r"Delivered to (port 2|br0-out)$",
        "3": r"Dropped in table 0 of br0: port 77 does not exist",
        "4": r"Not delivered in table 0 of br0: its TTL runs out",
        "5": r"Dropped in table 0 of br0: the switch gives up \(Recursion too deep\)",
        "6": r"Delivered to (port 2|br0-out)$",
        "7": r"Dropped in table 0 of br0: a switch does not send a packet back out of its in_port",
        "8,dp_hash=1": r"Dropped in table 0 of br0: group 2 has no live bucket",
        "9": r"Delivered to the tunnel (9|far) to 192.0.2.2$",
        "10,udp_src=10": r"Dropped in table 0 of br0 by priority 9: conj_id=1",
        "11": r"Dropped in table 0 of br0: no flow matches",
    }
    takes_names = "--names" in switch("ovs-appctl list-commands | grep 'ofproto/trace '")
    with contextlib.closing(Oracle(switch)) as oracle:
        for options in [[], ["--names"]][:1 + takes_names]:
            text = "\n".join(oracle.ask("ofproto/trace", *options, "br0",
                                        f"in_port=1,udp,udp_dst={end}")
                             for end in expected)
            for pattern, trace in zip(expected.values(), read(text), strict=True):
                assert re.match(pattern, trace["answer"]), trace["answer"]


def test_random_traces_end_as_the_switch_and_the_tracer_say(switch):
    add_bridges(switch)
    n_causes = 0
    with contextlib.closing(Oracle(switch)) as oracle:
        for seed in range(N_PIPELINES):
            for flavour in ("conntrack", "sets", "patches"):
                pipeline = Pipeline(random.Random(f"{flavour} {seed}"), FLAVOURS[flavour])
                install(switch, "br-a", pipeline)
                install(switch, "br-b", Pipeline(pipeline.chance, FLAVOURS[flavour] - {"patch"}))
                Path("paste").write_text(paste(switch, "-O OpenFlow15"))
                packets = [pipeline.packet() for _ in range(40)]
                answers = [oracle.trace("br-a", packet) for packet in packets]
                found = read("\n".join(answer.text for answer in answers))
                modelled = traces(packets, "-i", "paste", "--bridge", "br-a")
                for answer, trace, model in zip(answers, found, modelled, strict=True):
                    what = f"{trace['answer']}\n{model['answer']}\n{answer.text}"
                    assert steps_of(trace) == answer.steps, what
                    assert trace["verdict"] == ("delivered" if answer.outputs else "controller"
                                                if answer.to_controller else "dropped"), what
                    assert ([step["bridge"] for step in trace["steps"]]
                            == [step["bridge"] for step in model["steps"]]), what
                    assert len(trace["outputs"]) == len(answer.outputs), what
                    if model["cause"] and trace["verdict"] == "dropped":
                        n_causes += 1
                        assert trace["cause"], what
                        assert (steps_of({"steps": [trace["cause"]["step"]]})
                                == steps_of({"steps": [model["cause"]["step"]]})), what
    assert n_causes > 5


def test_a_text_with_too_many_bridges_is_refused():
    text = "".join(DROP.replace("br-lab", f"br{i}") for i in range(257))
    assert "more than 256 bridges" in flows(text, status=1).stderr
