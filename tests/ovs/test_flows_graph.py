"""The graph of OpenFlow tables."""
import json
import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from flows import dp, flow_lines, flows, of, ovn, show
from harness import run


def graph(text, *args):
    result = json.loads(show(text, *args, "graph", "--json"))
    return ({table["name"]: table for table in result["tables"]},
            {(jump["from"], jump["to"]): jump["packets"] for jump in result["jumps"]})


def drawn(text):
    """The lines of each node's label, and the edges, as Graphviz understands them."""
    result = json.loads(run("dot", "-Tdot_json", input=show(text, "graph")).stdout)
    labels = [node["label"].split("\\n") for node in result["objects"]]
    return labels, {(labels[edge["tail"]][0], labels[edge["head"]][0]): edge
                    for edge in result["edges"]}


@pytest.mark.parametrize("actions, targets", [
    ("resubmit(,1)", "1"), ("goto_table:2", "2"), ("ct(commit,table=3,zone=7)", "3"),
    ("clone(resubmit(4,5)),resubmit(,6)", "56"), ("resubmit(,1),resubmit(,1)", "1"),
    ("resubmit:9", "0"), ("ct(commit),output:1", ""), ("learn(table=8,output:in_port)", "")])
def test_a_flow_counts_once_for_each_table_that_it_jumps_to(actions, targets):
    _, jumps = graph(of("ip", actions, packets=5) + of("arp", actions, packets=2))
    assert jumps == {("0", target): 7 for target in targets}


@pytest.mark.parametrize("name", ["of-default", "of-15"])
def test_the_jumps_of_ovn_are_those_that_a_search_finds(name):
    expected = Counter()
    for line in flow_lines(ovn(name)):
        table, packets = re.search(r"table=(\d+), n_packets=(\d+)", line).groups()
        for target in set(re.findall(r"(?:resubmit\(\w*,|goto_table:|ct\((?:commit,)?table=)(\d+)",
                                     line)):
            expected[table, target] += int(packets)
    assert len(expected) > 50 and graph(ovn(name))[1] == dict(expected)


def test_a_table_that_the_filter_leaves_out_is_not_missing():
    text = of("ip", "resubmit(,1),resubmit(,2)", packets=3) + of(table=1, packets=3)
    tables, _ = graph(text, "-f", "table=0")
    assert {name: (table["flows"], table["missing"]) for name, table in tables.items()} == {
        "0": (1, False), "1": (0, False), "2": (0, True)}


def test_the_drawing_tells_hit_from_idle_and_names_drops():
    labels, edges = drawn(of("ip", "goto_table:1", packets=900) + of("arp", "goto_table:2")
                          + of("tcp", table=1, packets=4) + of("udp", "goto_table:2", 1, 1))
    assert labels == [["table 0", "2 flows, 900 packets"],
                      ["table 1", "2 flows, 5 packets", "4 dropped"],
                      ["table 2", "not in the dump"]]
    busy, rare = edges["table 0", "table 1"], edges["table 1", "table 2"]
    assert busy["label"].strip() == "900" and int(busy["penwidth"]) > int(rare["penwidth"])
    assert edges["table 0", "table 2"]["style"] == "dashed"


def test_flows_without_counters_are_not_called_idle():
    text = "ip,actions=goto_table:1\ntable=1,actions=drop\n"
    labels, edges = drawn(text)
    assert labels == [["table 0", "1 flow"], ["table 1", "1 flow"]]
    assert "style" not in edges["table 0", "table 1"] and graph(text)[1] == {("0", "1"): None}


def test_named_tables_meet_their_jumps_and_stay_text():
    text = of("ip", r'resubmit(,"<b>&\\N")', "first", 1) + of(table=r'"<b>&\\N"')
    tables, jumps = graph(text)
    assert list(jumps) == [tuple(tables)] and not any(t["missing"] for t in tables.values())
    svg = ElementTree.fromstring(show(text, "graph", "--svg"))
    assert f"table {list(tables)[1]}" in svg.itertext()


def test_forms_that_do_not_go_together_are_refused():
    assert "choose one of" in flows(of(), "graph", "--svg", "--html", status=2).stderr
    assert "takes OpenFlow flows" in flows(dp(), "graph", "--json", status=1).stderr


def test_the_graph_heads_the_page_where_it_can_be_drawn(monkeypatch):
    text = of("ip", "resubmit(,1)") + of(table=1)
    page = show(text, "html")
    assert page.index("<h1>") < page.index("<svg") < page.index("<h2")
    monkeypatch.setenv("PATH", "/nowhere")
    done = flows(text, "html")
    assert "<svg" not in done.stdout and "Table 1" in done.stdout
    assert "install Graphviz" in done.stderr


def test_many_tables_and_jumps_are_merged_and_still_counted():
    chance = random.Random(1)
    lines = [(chance.randrange(900), chance.randrange(900), chance.randrange(2))
             for _ in range(999)]
    text = "".join(of(f"reg0={i}", f"resubmit(,t{to})", f"t{table}", packets)
                   for i, (table, to, packets) in enumerate(lines)) + of(table="t899", packets=1)
    labels, edges = drawn(text)
    assert len(labels) == 255 and len(edges) <= 300
    n_tables = len({899, *(line[0] for line in lines), *(line[1] for line in lines)})
    assert labels[-1][0] == f"{n_tables - 254} more tables" and "table t899" in labels[0]
    flows_drawn = [int(label[1].split()[0]) for label in labels if "flow" in label[1]]
    assert sum(flows_drawn) == 1000
    assert len(graph(text)[0]) == n_tables


def test_the_jumps_beyond_the_busiest_are_summed_up():
    text = "".join(of(f"reg0={i}", f"resubmit(,{i % 20})", i // 20, i) for i in range(400))
    assert len(drawn(text)[1]) == 300
    assert f"100 more jumps, with {sum(range(100)):,} packets, not drawn" in show(text, "html")


def test_the_bridges_beyond_the_first_are_summed_up():
    text = "".join(f"$ ovs-ofctl dump-flows br{i}\n" + of(packets=2) for i in range(100))
    words = list(ElementTree.fromstring(show(text, "graph", "--svg")).itertext())
    assert words.count("table 0") == 16 and "84 more bridges, with 168 packets, not drawn" in words


def test_a_graph_without_flows_says_so():
    assert "No flows" in show("", "graph", "--svg")
    for text in (of(), dp()):
        assert "The filter keeps no flow" in show(text, "-f", "packets>9", "graph", "--svg")
    drawing = show(f"$ ovs-ofctl dump-flows br0\n{of()}$ ovs-ofctl dump-flows br1\n"
                   "NXST_FLOW reply (xid=0x4):\n", "graph", "--svg")
    assert ">br1<" in drawing and drawing.count("No flows") == 1
