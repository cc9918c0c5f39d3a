"""The qdisc source and its findings, against tc and the packets that arrived."""
import json
import random
import re
import shlex
import subprocess

import pytest

from harness import (DPSCOPE, PYTHON, Recorder, dpscope, export, one, readings, report, select,
                     wait_for)
from losses import finding, losses, qdiscs, record, route_to_nowhere, tc, udp_sender
from analysis.test_findings import made, steady, table

# A queue without room drops everything.
FULL = "pfifo limit 0"


@pytest.fixture
def lab(lab):
    route_to_nowhere(lab)
    return lab


def send(lab, count):
    lab.run(*udp_sender((9, 1, count)))


def by_qdisc(summary):
    """The packets of each loss, all of which must be those of a qdisc."""
    return {tuple(each["where"][key] for key in ("interface", "qdisc", "handle")): each["packets"]
            for each in summary["findings"] if each["severity"] == "loss"}


def test_the_default_sources_find_the_drops_without_privilege(lab):
    tc(lab, f"qdisc add dev left root handle 7: {FULL}")
    send(lab, 55)
    summary = record(lab, "--", *udp_sender((9, 1, 700)), privileged=False)
    assert lab.link("right")["stats64"]["rx"]["packets"] == 0
    assert losses(summary) == {"qdisc": 700}
    assert by_qdisc(summary) == {("left", "pfifo", "7:"): 700}


@pytest.mark.parametrize("privileged", [False, True])
def test_udp_and_ip_count_the_same_packets_and_add_none(lab, privileged):
    tc(lab, f"qdisc add dev left root {FULL}")
    summary = record(lab, "-s", "+drop", "--", *udp_sender((9, 1, 700)), privileged=privileged)
    for metric in ("drop.udp_send_buffer_errors", "drop.ip_discards"):
        assert one(summary["series"], metric)["total"] == 700
    assert losses(summary)["qdisc"] == 700
    assert not {"send_buffer", "ip_discards", "interface"} & set(losses(summary))


def test_a_link_above_the_qdisc_adds_none(lab):
    lab.ip("address flush dev left", "link add upper link left type macvlan", "link set upper up")
    route_to_nowhere(lab, "upper")
    tc(lab, f"qdisc add dev left root {FULL}")
    # A part of the drops comes from the lower link itself, so the two counts are not alike.
    lab.ip("address add 10.8.0.1/24 dev left", "neighbour add 10.8.0.2 lladdr 2:0:0:0:0:9 dev left")
    senders = udp_sender((9, 1, 300)), udp_sender((9, 1, 200), address="10.8.0.2")
    summary = record(lab, "--", "sh", "-c", ";".join(map(shlex.join, senders)))
    assert one(summary["series"], "nic.tx_dropped", interface="upper")["total"] == 300
    assert losses(summary) == {"qdisc": 500}


@pytest.mark.parametrize("remote, metric", [("10.9.0.2", "nic.tx_dropped"),
                                            ("fd00::2", "nic.tx_errors")])
def test_a_tunnel_above_the_qdisc_adds_none(lab, remote, metric):
    if ":" in remote:
        lab.ip("link set left addrgenmode none")
        lab.run("sysctl", "-qw", "net.ipv6.conf.left.router_solicitations=0",
                "net.ipv6.conf.left.disable_ipv6=0")
        lab.ip("address add fd00::1/64 dev left nodad",
               "neighbour add fd00::2 lladdr 2:0:0:0:0:9 dev left")
    lab.ip(f"link add upper type vxlan id 5 remote {remote} dstport 4789", "link set upper up",
           "address add 10.7.0.1/24 dev upper",
           "neighbour add 10.7.0.2 lladdr 2:0:0:0:0:7 dev upper")
    tc(lab, f"qdisc add dev left root {FULL}")
    senders = udp_sender((9, 1, 200)), udp_sender((9, 1, 300), address="10.7.0.2")
    summary = record(lab, "--", "sh", "-c", ";".join(map(shlex.join, senders)))
    assert one(summary["series"], metric, interface="upper")["total"] == 300
    # IPv6 may send a few reports of its own, which the qdisc drops too.
    assert list(losses(summary)) == ["qdisc"]
    assert 500 <= losses(summary)["qdisc"] <= qdiscs(lab, "left")[0]["drops"]


@pytest.mark.parametrize("kind, rest", [("geneve", {}), ("gre", {}), ("veth", {"interface": 300})])
def test_stacked_links_and_their_ports_in_a_switch_add_none(kind, rest):
    """A made-up recording, in which the link, and a VLAN if that is stacked, see 300 of 500."""
    link, upper = ["interface", "ifindex"], {("upper", "3"): kind}
    upper |= {} if rest else {("middle", "4"): "vlan"}
    summary = made(
        table(["nic.link_info"], [*link, "kind"],
              {(*key, name): [[1] * 10] for key, name in upper.items()}, ["nic.link_info"]),
        steady(["nic.tx_dropped"], link, dict.fromkeys(upper, [30])),
        steady(["ovs.port_tx_dropped"], ["bridge", "port"], {("br0", "upper"): [30]}),
        steady(["qdisc.drops"], [*link, "kind", "handle", "parent"],
               {("eth0", "2", "pfifo", "1:", "root"): [50]}))
    assert losses(summary) == {"qdisc": 500, **rest}


def test_a_drop_counts_once_and_is_charged_to_the_child(lab):
    tc(lab, "qdisc add dev left root handle 1: htb default 10",
       "class add dev left parent 1: classid 1:10 htb rate 1gbit",
       "qdisc add dev left parent 1:10 handle 10: tbf rate 1gbit burst 10k limit 10k",
       f"qdisc add dev left parent 10:1 handle 100: {FULL}")
    summary = record(lab, "--", *udp_sender((9, 1, 300)))
    assert [each["drops"] for each in qdiscs(lab, "left")] == [300] * 3
    assert losses(summary) == {"qdisc": 300}
    assert by_qdisc(summary) == {("left", "pfifo", "100:"): 300}


@pytest.fixture
def mq_lab(make_lab):
    lab = make_lab()
    lab.ip("link add left numtxqueues 2 type veth peer name right numrxqueues 2",
           "link set left up", "link set right up")
    lab.await_carrier("left")
    route_to_nowhere(lab)
    tc(lab, "qdisc add dev left root handle 1: mq",
       *(f"qdisc add dev left parent 1:{n} handle {n}0: {FULL}" for n in (1, 2)))
    return lab


def test_the_queues_of_mq_are_told_apart(mq_lab):
    lab = mq_lab
    summary = record(lab, "--", *udp_sender((1000, 400, 1)))
    assert sum(by_qdisc(summary).values()) == 400
    assert by_qdisc(summary) == {("left", "pfifo", child["handle"]): child["drops"]
                                 for child in qdiscs(lab, "left")[1:] if child["drops"]}


def test_the_drops_of_a_deleted_child_of_mq_stay(mq_lab, spawn):
    recorder = Recorder(spawn, "-s", "qdisc", "-i", "1h", "--netns", mq_lab.name)
    mq_lab.run(*udp_sender((1000, 700, 1)))
    assert qdiscs(mq_lab, "left")[0]["drops"] == 700
    tc(mq_lab, *(f"qdisc delete dev left parent 1:{n}" for n in (1, 2)))
    recorder.stop()
    assert sum(by_qdisc(report("run.dps")).values()) == 700


def test_a_root_that_takes_the_handle_of_mq_counts_its_child_once(mq_lab, spawn):
    recorder = Recorder(spawn, "-s", "qdisc", "-i", "1h", "--netns", mq_lab.name)
    tc(mq_lab, "qdisc delete dev left root",
       "qdisc add dev left root handle 1: tbf rate 1gbit burst 10k limit 10k",
       f"qdisc add dev left parent 1:1 handle 10: {FULL}")
    send(mq_lab, 300)
    recorder.stop()
    assert losses(report("run.dps")) == {"qdisc": 300}


@pytest.mark.parametrize("setup, change", [
    (["qdisc add dev right ingress",
      'filter add dev right parent ffff: bpf da bytecode "1,6 0 0 2"'],
     "qdisc delete dev right parent ffff:"),
    (["qdisc add dev left root handle 1: tbf rate 1gbit burst 10k limit 10k",
      f"qdisc add dev left parent 1: handle 2: {FULL}"],
     "qdisc replace dev left parent 1:1 handle 3: pfifo"),
], ids=["ingress", "child"])
def test_a_parent_that_is_spelt_otherwise_makes_no_old_drop_new(lab, spawn, setup, change):
    tc(lab, *setup)
    send(lab, 900)
    recorder = Recorder(spawn, "-s", "qdisc", "-i", "1h", "--netns", lab.name)
    send(lab, 50)
    tc(lab, change)
    recorder.stop()
    summary = report("run.dps")
    assert list(losses(summary).values()) == [50]
    assert {each["total"] for each in select(summary["series"], "qdisc.drops")} <= {0, 50}


def test_a_tree_that_is_made_anew_counts_from_zero_at_every_level(lab, spawn):
    tree = [f"qdisc add dev left {place} tbf rate 1gbit burst 10k limit 10k"
            for place in ("root handle 1:", "parent 1:1 handle 2:")]
    tree.append(f"qdisc add dev left parent 2:1 handle 3: {FULL}")
    tc(lab, *tree)
    send(lab, 20)
    recorder = Recorder(spawn, "-s", "qdisc", "-i", "1h", "--netns", lab.name)
    tc(lab, "qdisc delete dev left root", *tree)
    send(lab, 50)
    recorder.stop()
    assert by_qdisc(report("run.dps")) == {("left", "pfifo", "3:"): 50}


# A qdisc counts each segment, so a TCP packet that is to be cut into 8 bytes counts 7,500 times.
SEGMENTS = """import socket, struct, sys
SOL_PACKET, PACKET_VNET_HDR = 263, 15
s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
s.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
s.bind(("right", 0x800))
packet = (struct.pack("=BBHHHH", 1, 1, 54, 8, 34, 16) + bytes.fromhex("020000000009" * 2 + "0800")
          + struct.pack("!BxH4xBB10x", 0x45, 60040, 64, 6) + struct.pack("!12xB7x", 0x50)
          + bytes(60000))
for _ in range(int(sys.argv[1])):
    s.send(packet)"""


@pytest.mark.parametrize("n_before, n_during", [(0, 11600), (23000, 10)],
                         ids=["a rise above 2^31", "a count above 2^32"])
def test_billions_of_packets_agree_with_tc_and_cost_no_drop(lab, spawn, n_before, n_during):
    # Mirrors share the packet's bytes, and so are much quicker than to send it 25 times.
    tc(lab, "qdisc add dev left root handle 1: pfifo", "qdisc add dev right clsact",
       'filter add dev right egress bpf bytecode "1,6 0 0 1"'
       + " action mirred egress mirror dev left" * 25)
    lab.run(PYTHON, "-c", SEGMENTS, str(n_before))
    before = qdiscs(lab, "left")[0]["packets"]
    recorder = Recorder(spawn, "-s", "qdisc", "-i", "1h", "--netns", lab.name)
    lab.run(PYTHON, "-c", SEGMENTS, str(n_during))
    tc(lab, f"qdisc change dev left root handle 1: {FULL}")
    send(lab, 70)
    recorder.stop()
    after = qdiscs(lab, "left")[0]["packets"]
    assert after == 25 * 7500 * (n_before + n_during)
    assert readings("run.dps", "qdisc.sent_packets", "handle")["1:"] == [before, after]
    assert losses(report("run.dps")) == {"qdisc": 70}


def test_what_filters_drop_is_no_full_queue(lab):
    tc(lab, "qdisc add dev right clsact",
       'filter add dev right ingress bpf da bytecode "1,6 0 0 2"')
    summary = record(lab, "--", *udp_sender((9, 1, 120)))
    assert losses(summary) == {"tc": 120}
    where = finding(summary, "tc")["where"]
    assert (where["interface"], where["qdisc"]) == ("right", "clsact")


def test_every_figure_and_label_agrees_with_tc(lab):
    """Seeded trees of shapers so slow that their queues stand still."""
    dice = random.Random(13)
    for _ in range(4):
        top, low, minor = dice.sample(range(1, 0xfff0), 3)
        limit, count = dice.randrange(1, 50), dice.randrange(60, 200)
        tc(lab, f"qdisc add dev left root handle {top:x}: htb default {minor:x}",
           f"class add dev left parent {top:x}: classid {top:x}:{minor:x} htb rate 1gbit",
           f"qdisc add dev left parent {top:x}:{minor:x} handle {low:x}: "
           f"tbf rate 8bit burst 200 limit {142 * limit}")
        send(lab, count)
        series = json.loads(lab.run(DPSCOPE, "top", "--once", "--json", "-s", "qdisc",
                                    "-i", "1ms").stdout)["series"]
        for theirs in qdiscs(lab, "left"):
            labels = {"interface": "left", "kind": theirs["kind"], "handle": theirs["handle"],
                      "parent": theirs.get("parent", "root")}
            for metric, key in (("drops", "drops"), ("overlimits", "overlimits"),
                                ("requeues", "requeues"), ("sent_packets", "packets"),
                                ("sent_bytes", "bytes"), ("backlog_packets", "qlen"),
                                ("backlog_bytes", "backlog")):
                assert one(series, f"qdisc.{metric}", **labels)["value"] == theirs[key], metric
            assert theirs["qlen"] == limit and theirs["drops"] > 0
        assert not select(series, "qdisc.marks") + select(series, "qdisc.drops", interface="right")
        tc(lab, "qdisc delete dev left root")


def test_qdiscs_that_come_and_go_between_two_readings_lose_no_count(lab, spawn):
    recorder = Recorder(spawn, "-s", "qdisc", "-i", "1h", "--netns", lab.name)
    for count, change in ((30, "add"), (50, "add"), (70, "replace")):
        if count == 50:
            tc(lab, "qdisc delete dev left root")
        tc(lab, f"qdisc {change} dev left root handle {1 + (change == 'replace')}: {FULL}")
        send(lab, count)
    recorder.stop()
    assert by_qdisc(report("run.dps")) == {("left", "pfifo", "1:"): 80, ("left", "pfifo", "2:"): 70}


def test_a_qdisc_that_is_made_anew_is_never_there_twice_at_once(lab, spawn):
    tc(lab, f"qdisc add dev left root handle 1: {FULL}")
    recorder = Recorder(spawn, "-s", "qdisc", "--netns", lab.name)
    send(lab, 30)
    tc(lab, "qdisc delete dev left root", f"qdisc add dev left root handle 1: {FULL}")
    send(lab, 50)
    wait_for(lambda: readings("run.dps", "qdisc.drops", "handle")["1:"][-1] == 50, "the new one")
    recorder.stop()
    times = [row["time_ns"] for row in export("run.dps", "-m", "qdisc.drops")]
    assert len(times) == len(set(times)) and losses(report("run.dps")) == {"qdisc": 80}


def test_a_rename_neither_loses_nor_repeats_a_drop(lab, spawn):
    tc(lab, f"qdisc add dev left root {FULL}")
    send(lab, 500)
    recorder = Recorder(spawn, "-s", "qdisc", "--netns", lab.name)
    send(lab, 40)
    lab.ip("link set left down", "link set left name west", "link set west up")
    lab.await_carrier("west")
    lab.ip("address flush dev west")
    route_to_nowhere(lab, "west")
    send(lab, 60)
    recorder.stop()
    assert set(readings("run.dps", "qdisc.drops", "interface")) == {"left", "west"}
    assert losses(report("run.dps")) == {"qdisc": 100}


def test_it_is_left_out_unless_named_or_by_default(lab):
    tc(lab, f"qdisc add dev left root {FULL}")
    for sources, is_read in (("nic", False), ("+nic", True), ("cpu,qdisc", True)):
        series = record(lab, "-s", sources, "--", "true")["series"]
        assert bool(select(series, "qdisc.drops")) == is_read


def test_only_the_chosen_interfaces_are_read(lab):
    tc(lab, f"qdisc add dev left root {FULL}", f"qdisc add dev right root {FULL}")
    record(lab, "--interface", "r*", "--", "true")
    assert set(readings("run.dps", "qdisc.drops", "interface")) == {"right"}


def test_it_keeps_no_namespace_alive(make_lab, spawn):
    lab, peer = make_lab(), make_lab()
    lab.ip(f"link add here type veth peer name there netns {peer.name}")
    Recorder(spawn, "-s", "qdisc", "--netns", lab.name)
    lab.close()
    wait_for(lambda: "there" not in peer.run("ip", "link").stdout, "the namespace to go")


def bits(rate):
    number, prefix = re.fullmatch(r"([\d.]+)([KMG]?)bit", rate).groups()
    return float(number) * 1000 ** " KMG".index(prefix or " ")


def test_the_settings_are_those_that_were_given(lab):
    dice = random.Random(17)
    given = {f"{n:x}:": (dice.randrange(1, 99) * 10 ** dice.randrange(4, 10),
                         dice.randrange(2000, 90000), dice.randrange(1, 1 << 24))
             for n in range(2, 30)}
    tc(lab, "qdisc add dev left root handle 1: htb", *(
        f"class add dev left parent 1: classid 1:{handle[:-1]} htb rate 1gbit\n"
        f"qdisc add dev left parent 1:{handle[:-1]} handle {handle} "
        f"tbf rate {rate}bit burst {burst} limit {limit}"
        for handle, (rate, burst, limit) in given.items()))
    record(lab, "-s", "qdisc", "--", "true")
    notes = {row["labels"]["handle"]: row["labels"]["settings"].split()
             for row in export("run.dps", "-m", "qdisc.info")}
    for handle, (rate, burst, limit) in given.items():
        assert notes[handle][::2] == ["rate", "burst", "limit"]
        assert bits(notes[handle][1]) == pytest.approx(rate) and notes[handle][5] == f"{limit}b"
        # The kernel keeps a burst as a time, in ticks of 64 ns.
        assert abs(int(notes[handle][3][:-1]) - burst) <= rate / 8 * 64e-9 + 1


def test_a_namespace_that_the_command_makes_and_deletes(lab):
    name = f"{lab.name}-brief"
    inside = f"ip netns exec {name}"
    try:
        dpscope("record", "-o", "run.dps", "-s", "qdisc", "--netns", "all", "--", "sh", "-ec", f"""
            ip netns add {name}; ip -n {name} link set lo up
            {inside} tc qdisc add dev lo root handle 5: {FULL}
            {inside} {shlex.join(udp_sender((9, 1, 60), address="127.0.0.1"))}
            sleep 0.2; ip netns delete {name}""")
    finally:
        subprocess.run(["ip", "netns", "delete", name], capture_output=True)
    assert [(each["packets"], each["where"]["handle"]) for each in report("run.dps")["findings"]
            if each["where"].get("netns") == name] == [(60, "5:")]
