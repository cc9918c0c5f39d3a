"""The graph of a datapath: ports, passes and outcomes."""
import html
import json
import random
import re
from collections import Counter, namedtuple
from xml.etree import ElementTree

import pytest

from flows import counted, database, dp, drops, edge, flow_lines, flows, ovn, show
from harness import run

Row = namedtuple("Row", "flows packets dropped", defaults=[0])

TUNNEL = "tnl_push(tnl_port(6),header(size=50,type=4,ipv4(src=192.0.2.1,dst={})),out_port(2))"


def figure(text):
    """A bound stays text, and what is not known is None."""
    text = text.strip().replace(",", "")
    return text if text.startswith("up to") else int(text.split()[0]) if text else None


class Picture:
    """As Graphviz understands it.  A box's totals are its row None."""

    def __init__(self, text, *args):
        done = run("dot", "-Tdot_json", input=show(text, *args, "graph"))
        assert done.stderr == ""
        graph, titles = json.loads(done.stdout), {}
        self.boxes, self.arrows = {}, Counter()
        for node in (node for node in graph["objects"] if node.get("shape") == "plain"):
            lines = [[html.unescape(re.sub("<.*?>", "", cell)).strip()
                      for cell in re.findall("<TD.*?</TD>", line)]
                     for line in re.findall("<TR>.*?</TR>", node["label"]) if "back to" not in line]
            titles[node["_gvid"]], lines[0][0] = lines[0][0], None
            self.boxes[titles[node["_gvid"]]] = {
                name: Row(figure(n_flows), figure(packets), figure("".join(lost)) or 0)
                for name, n_flows, packets, *lost in lines}
        self.edges = [edge for edge in graph["edges"] if edge.get("style") != "invis"]
        for arrow in self.edges:
            packets = figure(html.unescape(arrow.get("label", "")))
            ends = titles[arrow["tail"]], titles[arrow["head"]]
            if isinstance(packets, int):
                self.arrows[ends] += packets

    def outcomes(self):
        return {(title, name): row.packets for title, rows in self.boxes.items()
                for name, row in rows.items() if name and not re.match("In at|Pass|Orph", title)}

    def check_sums(self):
        for title, rows in self.boxes.items():
            parts = [row for name, row in rows.items() if name]
            assert len(parts) <= 7
            assert sum(row.packets for row in parts) == rows[None].packets
            assert sum(row.dropped for row in parts) == rows[None].dropped
            if not re.match("Pass|Orph", title):
                assert rows[None].packets == sum(
                    packets for ends, packets in self.arrows.items() if title in ends)
        return [rows[None] for title, rows in self.boxes.items() if re.match("Pass|Orph", title)]


def test_packets_go_from_ports_through_passes_to_outcomes():
    picture = Picture(
        dp(0, 1, "ct(zone=5),recirc(0x1)", 60) + dp(0, 1, "ct(zone=6),recirc(0x2)", 40)
        + dp(1, 1, "2", 53, "ct_state(+est-new+trk)") + dp(2, 1, "3", 40, "ct_state(0x22/0x23)")
        + dp(1, 1, "drop", 7, "ct_state(+inv+trk)") + dp(9, 1, "2", 0))
    assert picture.boxes == {
        "In at port": {None: Row(6, 100, 7), "1": Row(6, 100, 7)},
        "Pass 1": {None: Row(2, 100), "ct, recirc": Row(2, 100)},
        "Pass 2": {None: Row(3, 100, 7), "+est: output": Row(2, 93), "+inv: drop": Row(1, 7, 7)},
        "Orphans": {None: Row(1, 0), "output": Row(1, 0)},
        "Out at port": {None: Row(3, 93), "2": Row(2, 53), "3": Row(1, 40)},
        "Dropped": {None: Row(1, 7), "+inv: drop": Row(1, 7)}}
    assert picture.arrows == {
        ("In at port", "Pass 1"): 100, ("Pass 1", "Pass 2"): 100, ("Pass 2", "Out at port"): 93,
        ("Pass 2", "Dropped"): 7, ("Orphans", "Out at port"): 0}
    widths = {figure(html.unescape(edge["label"])): int(edge["penwidth"]) for edge in picture.edges}
    assert widths[100] > widths[53] > widths[7]


def test_a_few_ports_keep_their_own_passes():
    picture = Picture(dp(0, "a", "b", 5) + dp(0, "b", "recirc(0x1)", 3) + dp(1, "b", "drop", 3))
    assert picture.arrows == {
        ("In at port", "Pass 1 from port a"): 5, ("Pass 1 from port a", "Out at port"): 5,
        ("In at port", "Pass 1 from port b"): 3, ("Pass 1 from port b", "Pass 2 from port b"): 3,
        ("Pass 2 from port b", "Dropped"): 3}


OUT, INTO, UP = "Out at port", "Into a tunnel to", "To userspace"


@pytest.mark.parametrize("actions, outcomes", [
    ("2,clone(3),2", {(OUT, "2"): 20, (OUT, "3"): 10}),
    ("lb_output(2)", {(OUT, "bond 2"): 10}),
    ("4,set(tunnel(tun_id=0x5,dst=10.0.0.2)),5,6,set(tunnel(ipv6_dst=fd00::3)),5",
     {(OUT, "4"): 10, (INTO, "10.0.0.2"): 10, (OUT, "6"): 10, (INTO, "fd00::3"): 10}),
    (f"clone({TUNNEL.format('192.0.2.2')},3),3", {(INTO, "192.0.2.2"): 10, (OUT, "3"): 10}),
    ("tnl_pop(6)", {("Decapsulated, and in again at", "6"): 10}),
    ("userspace(pid=1,slow_path(action))", {(UP, "slow_path"): 10}),
    ("sample(sample=100.0%,actions(userspace(pid=1,ipfix(output_port=2)))),2",
     {(UP, "ipfix"): 10, (OUT, "2"): 10}),
    ("sample(sample=10.0%,actions(userspace(pid=1,sFlow(vid=0)))),2",
     {(UP, "sFlow"): "up to 10", (OUT, "2"): 10}),
    ("check_pkt_len(size=1500,gt(2),le(3))", {(OUT, "2"): "up to 10", (OUT, "3"): "up to 10"}),
    ("2,meter(1),3", {(OUT, "2"): 10, (OUT, "3"): "up to 10"}),
    ("dec_ttl(le_1(drop)),2", {(OUT, "2"): "up to 10"}),
    ("ct(commit,zone=1)", {("Dropped", "ct(commit), no output"): 10}),
    ("sample(sample=100.0%,actions(userspace(pid=1,sFlow(vid=0))))",
     {("Dropped", "sample, sFlow, no output"): 10}),
    ("recirc(0x7)", {("Not followed further", "recirc to no flow of the dump"): 10}),
    ("frob(1)", {("Not followed further", "frob"): 10}),
])
def test_outcomes(actions, outcomes):
    assert Picture(dp(0, 1, actions, 10)).outcomes() == outcomes


def test_flows_without_counters_have_no_packets():
    picture = Picture("recirc_id(0),in_port(1),eth_type(0x0800), actions:2\n")
    assert picture.outcomes() == {(OUT, "2"): None} and len(picture.edges) == 2
    assert not picture.arrows


def test_a_filter_keeps_the_way_to_its_flows():
    text = dp(0, 1, "recirc(0x1),recirc(0x2)", 5) + dp(1, 1, "drop", 5) + dp(2, 1, "2", 5)
    assert Picture(text + dp(0, 3, "2"), "-f", "drop").outcomes() == {
        ("Dropped", "drop"): 5, ("Not followed further", "recirc to flows not chosen"): 5}


def test_the_lab_has_one_picture_in_each_spelling_and_the_drops_of_the_other_views():
    text = ovn("dp-default")
    picture = Picture(text)
    passes = picture.check_sums()
    assert sum(row.flows for row in passes) == counted(text)[0]
    assert sum(row.packets for row in passes) == counted(text)[1]
    first = "\n".join(line for line in flow_lines(text) if "recirc_id(0)," in line)
    assert picture.boxes["In at port"][None].packets == counted(first)[1]
    assert picture.boxes["Dropped"][None].packets == drops(text)["packets"]

    verbose = Picture(ovn("dp-m"))
    assert verbose.arrows == picture.arrows and verbose.boxes["Pass 2"] == picture.boxes["Pass 2"]
    named = Picture(text, "--ovnsb-db", database("sb"), "--ovnnb-db", database("nb"))
    assert any(name.startswith("ACL deny1") for name in named.boxes["Dropped"] if name)


@pytest.mark.parametrize("seed, n_ports, n_ids",
                         [(1, 3000, 3), (2, 1, 3000), (3, 40, 40), (4, 2, 3)])
def test_any_dump_makes_a_small_picture_with_exact_sums(seed, n_ports, n_ids):
    chance = random.Random(seed)
    text, expected = "", Counter()
    for i in range(4000):
        packets = chance.randrange(1000)
        title, actions = chance.choice([
            (OUT, f"a{i}(1),{i}"), (INTO, f"set(tunnel(dst=10.0.{i // 256}.{i % 256})),1"),
            ("Dropped", "drop"), ("Not followed further", f"a{i}(1)"),
            (None, f"recirc({chance.randrange(n_ids):#x})")] + [(None, "recirc(0x1)")] * (i % 2))
        text += dp(chance.randrange(n_ids), chance.randrange(n_ports), actions, packets,
                   f"ct_state({chance.randrange(64):#x}/0x3f)")
        expected[title] += packets
    picture = Picture(text)
    passes = picture.check_sums()
    assert len(picture.boxes) <= 16 and len(picture.edges) <= 100
    assert sum(row.flows for row in passes) == 4000
    assert sum(row.packets for row in passes) == sum(expected.values())
    assert sum(row.dropped for row in passes) == expected["Dropped"]
    for title in (OUT, INTO, "Dropped"):
        assert picture.boxes[title][None].packets == expected[title]


def test_a_long_chain_ends_in_one_box():
    picture = Picture("".join(dp(i, 1, f"recirc({i + 1:#x})") for i in range(5000)) + dp(5000))
    assert picture.boxes["Pass 6 and later"][None] == Row(4996, 4996, 1)


def test_a_way_back_is_written_in_its_box():
    text = dp(0, 1, "recirc(0x1)", 9) + dp(1, 1, "recirc(0x2)", 8) + dp(2, 1, "recirc(0x1)", 1234)
    words = " ".join(ElementTree.fromstring(show(text, "graph", "--svg")).itertext()).split()
    assert "of these, back to Pass 2 1,234" in " ".join(words)


def test_graphviz_draws_random_datapaths_without_complaint():
    chance = random.Random(1)
    graphs = ""
    for _ in range(60):
        n_ports, n_ids = chance.choice([1, 2, 9]), chance.choice([2, 5, 20])
        ends = ["drop", "2", "tnl_pop(3)", *(f"recirc({i:#x})" for i in range(n_ids))]
        graphs += show("".join(
            dp(chance.randrange(n_ids), chance.randrange(n_ports), chance.choice(ends),
               chance.randrange(10**7)) for _ in range(chance.choice([3, 12, 60]))), "graph")
    done = run("dot", "-Tsvg", input=graphs)
    assert done.stdout.count("<svg") == 60 and done.stderr == ""


def test_a_quiet_port_that_loses_packets_is_not_merged():
    text = "".join(dp(0, port, "1", 1000 + port) for port in range(50)) + dp(0, "quiet", "drop", 2)
    ports = Picture(text).boxes["In at port"]
    assert list(ports) == [None, "49", "48", "47", "46", "45", "quiet", "45 more ports"]
    assert ports["quiet"] == Row(1, 2, 2)
    assert ports["45 more ports"] == Row(45, sum(range(1000, 1045)))


@pytest.mark.parametrize("text, name", [
    (edge("dp-odd-names"), "<b>x"), (edge("dp-loop"), "Pass 2"),
    (dp(port='a"\\N&amp;', actions="1," * 9999 + "2"), 'a"\\N&amp;'),
    (dp(port="x" + "é" * 5000), "x" + "é" * 29 + "...")], ids=["names", "loop", "quotes", "long"])
def test_names_stay_text_in_the_drawing(text, name):
    done = flows(text, "graph", "--svg")
    assert name in [words.strip() for words in ElementTree.fromstring(done.stdout).itertext()]
    assert done.stderr == ""


def test_a_drawing_without_graphviz_names_the_remedy():
    assert "install Graphviz" in flows(dp(), "graph", "-h", env={"PATH": "/none"}, status=1).stderr
