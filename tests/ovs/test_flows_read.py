"""Reading dumps in the forms in which people have them."""
import csv
import gzip
import html
import json
import os
import quopri
import random
import re
import textwrap

import pytest
import zstandard

from flows import (DATA, EDGE, OUTSIDE, counted, dp, edge, flow_lines, flows, listed, of, ovn,
                   parsed, summary, totals)
from harness import DPSCOPE, dpscope, run

with open(DATA / "pasted" / "expected.tsv") as table:
    PASTED = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def sample(name, n_flows=60):
    lines = [line for line in ovn(name).splitlines(True) if "actions" in line]
    return "".join(random.Random(1).sample(lines, n_flows))


@pytest.mark.parametrize("name, n_flows", [
    ("of-default", 2027), ("of-15", 2027), ("of-names", 2027), ("of-bridge", 2031),
    ("dp-default", 219), ("dp-m", 219), ("dp-names", 219), ("dp-dpif", 207), ("dp-dpif-m", 207),
])
def test_every_spelling(name, n_flows):
    assert totals(ovn(name)) == (n_flows, *counted(ovn(name))[1:])
    assert listed(ovn(name)) == flow_lines(ovn(name))
    assert summary(ovn(name))["kind"] == {"of": "openflow", "dp": "datapath"}[name[:2]]


def test_colours_and_missing_counters():
    assert totals(ovn("of-color")) == counted(ovn("of-default"))
    assert totals(ovn("of-no-stats")) == (2027, None, None, 0)


@pytest.mark.parametrize("row", PASTED, ids=lambda row: row["file"])
def test_pastes(row):
    result = summary((DATA / "pasted" / row["file"]).read_bytes())
    assert (result["kind"], result["flows"]) == (row["kind"], int(row["flows"]))
    assert [result[key] for key in ("packets", "bytes")] == [
        int(row[key]) or None for key in ("packets", "bytes")]
    assert result["skipped"] == (2 if "cut-by-terminal" in row["file"] else 0)


@pytest.mark.parametrize("name", sorted(path.stem for path in EDGE.iterdir()))
def test_edge_cases_are_read_and_shown_in_every_view(name):
    text = edge(name)
    assert listed(text) == flow_lines(text)
    own = [["tree", "-h"], ["graph"]] if name.startswith("dp") else [["logic", "-sh"], ["cookie"]]
    for view in own + [["summary"], ["html"], ["console", "-h"]]:
        assert flows(text, "--color", *view).stdout
    assert len(parsed(text)) == len(flow_lines(text))


@pytest.mark.skipif(not OUTSIDE.exists(), reason="Open vSwitch's own test flows are not here")
@pytest.mark.parametrize("kind", ["openflow", "datapath"])
def test_the_flows_of_open_vswitchs_own_tests(kind):
    text = (OUTSIDE / "ovs-suite" / f"{kind}.txt").read_text()
    assert len(parsed(text, "--strict", kind)) == len(text.splitlines())


def test_a_first_field_may_have_a_colon():
    assert listed("in_port:LOCAL,actions=2") == ["in_port:LOCAL,actions=2"]


def each_line(pattern):
    return lambda text: "".join(
        pattern.format(line=line, n=n) + "\n" for n, line in enumerate(text.splitlines(), 1))


DECORATIONS = {
    "grep": each_line("node-1/br-int.txt:{n}:{line}"),
    "cat -n": each_line("{n:6}\t{line}"),
    "mail": each_line("> > {line}"),
    "diff": each_line("+{line}"),
    "journal": each_line("Dec 25 10:00:01 node-1 collect.sh[812]: {line}"),
    "kubectl": each_line("[pod/ovs-node-x7/ovs] 2026-12-25T10:00:01.{n:03}Z {line}"),
    "list": each_line("- `{line}`"),
    "table": each_line("| {n} | {line} |"),
    "remark": each_line("{line}   <--- this one"),
    "bold": each_line("**{line}**"),
    "colour": each_line("\x1b[01;31m\x1b[K{line}\x1b[m\x1b[K"),
    "number without a blank": each_line("{n}{line}"),
    "label": each_line("icmp request: {line}"),
    "csv": each_line("node1,{n},{line}"),
    "box": each_line("│{line}│"),
    "brackets": each_line("({line})"),
    "jira": each_line("{{code}}{line}{{code}}"),
    "forum": each_line("[code]{line}[/code]"),
    "arrow": each_line("{line}←这条"),
    "prompt without a newline": each_line("{line}[root@node-1 ~]# "),
    "pager": each_line("--More--" + "\b" * 8 + "{line}\a"),
    "stars in a mail": lambda text: re.sub(r"\w*packets.\d+|actions.*", r"*\g<0>*", text),
    "links in a mail": lambda text: re.sub(r"(\d+\.){3}\d+/\d\d\b(?!\.)", r"\g<0> <http://\g<0>>",
                                           text),
    "double spacing": each_line("{line}\n"),
    "prompt": lambda text: f"$ sudo ovs-ofctl dump-flows br0 table=0\n```\n{text}```\n$ exit\n",
    "string": lambda text: json.dumps({"stdout": text}),
    "strings": lambda text: json.dumps({"stdout_lines": text.splitlines()}, indent=2),
    "repr": lambda text: repr(text.encode()),
    "html": lambda text: f"<pre>{html.escape(text)}</pre>",
    "quoted-printable": lambda text: quopri.encodestring(text.encode()),
    "hard spaces": lambda text: text.replace(" ", "\xa0"),
    "one line": lambda text: text.replace("\n", " "),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()),
    "zstd": lambda text: zstandard.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("name", ["of-names", "dp-default", "dp-m"])
@pytest.mark.parametrize("decoration", DECORATIONS)
def test_decoration_changes_nothing(name, decoration):
    text = sample(name)
    assert listed(DECORATIONS[decoration](text), "--strict") == flow_lines(text)


WRAPPERS = {
    "terminal": lambda line, width: [line[i:i + width] for i in range(0, len(line), width)],
    "mail": lambda line, width: textwrap.wrap(line, width, break_long_words=False,
                                              break_on_hyphens=False),
    "browser": textwrap.wrap,
    "quoted mail": lambda line, width: ["> " + piece for piece in textwrap.wrap(line, width)],
    "requoted mail": lambda line, width: [
        ("> " if i else ">> ") + piece
        for i, piece in enumerate(textwrap.wrap(line, width, break_long_words=False))],
    "box": lambda line, width: [f"| {line[i:i + width]:{width}} |"
                                for i in range(0, len(line), width)],
}


@pytest.mark.parametrize("name", ["of-default", "of-15", "of-no-stats", "of-bridge", "dp-default",
                                  "dp-m"])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_lines_are_joined(name, wrapper):
    text = sample(name, 200)
    for width in [72, 80] + random.Random(name + wrapper).sample(range(45, 200), 6):
        lines = [piece for line in text.splitlines() for piece in WRAPPERS[wrapper](line, width)]
        assert listed("\n".join(lines), "--strict") == flow_lines(text), width


def test_actions_may_follow_an_empty_line():
    assert listed(of("ip", "\n\nresubmit(,4)")) == flow_lines(of("ip", "resubmit(,4)"))


NEIGHBOURS = {
    "group": " group_id=1,type=select,selection_method=dp_hash,bucket=weight:9,actions=output:3",
    "buckets": " group_id=1,type=all,\n   bucket=weight:9,actions=1,\n   bucket=weight:9,actions=3",
    "meter": "meter=1 pktps stats bands=\ntype=drop rate=20",
    "ports": "  port 1: rx pkts=0, bytes=0, drop=0\n           duration=55.1s",
    "datapath ports": "    RX packets:5 errors:0 dropped:0\n    RX bytes:300  TX bytes:0",
    "trace": "Flow: tcp,in_port=1\n 0. ip,in_port=1, priority 100, cookie 0x5\n    output:2\n"
             "Megaflow: recirc_id=0,eth,ip,in_port=1\nDatapath actions: 2",
    "old trace": "Rule: table=0 cookie=0 priority=0\nOpenFlow actions=resubmit(,1)",
    "logical flow": "  table=0 (ls_in_acl  ), priority=100  , match=(ip4), action=(drop;)",
    "packet in": "NXT_PACKET_IN2 (xid=0x0): table_id=3 cookie=0x5 in_port=1 (via action)",
    "flow mod": "OFPT_FLOW_MOD (OF1.3) (xid=0x5): ADD table:3 priority=5,ip actions=drop",
    "flow removed": "OFPT_FLOW_REMOVED (xid=0x0): priority=5,ip reason=idle duration5.1s pkts3",
    "flow_del": "dpif|WARN|system@ovs-system: failed to flow_del (No such file or directory) "
                "ufid:0a1b-2c recirc_id(0),in_port(2)",
    "watch": "Every 2.0s: ovs-ofctl dump-flows br0 | grep -v n_packets=0,    node: Fri Dec 25",
    "grep": "$ ovs-appctl dpctl/dump-flows | grep -v 'packets:0, bytes:0, used:never'",
    "sentences": "priority=100 is the one that I added.\nn_packets=0 means that it is not hit\n"
                 "Note: actions=drop is the default\nIt had n_packets=5, n_bytes=300 before.",
    "here-document": "$ ovs-ofctl add-flows br0 - <<EOF\ntable=0,priority=5,ip,actions=drop\nEOF",
    "less": "(END)",
    "prompt": "mininet>",
    "signature": "Thanks,\nBob",
    "omission": "...",
}


@pytest.mark.parametrize("neighbour", NEIGHBOURS)
@pytest.mark.parametrize("text", [of("ip"), dp(), of("ip", f"controller(userdata={'00.' * 60}00)")],
                         ids=["openflow", "datapath", "long action"])
def test_what_stands_beside_a_dump_changes_nothing(neighbour, text):
    other = NEIGHBOURS[neighbour] + "\n"
    second = "" if "dump-flows" in other else text.replace("in_port(1)", "in_port(2)")
    assert listed(other + text + other + second + other, "--strict") == flow_lines(text + second)


@pytest.mark.parametrize("line", [
    of("ip,nw_dst=10.0.x.x/24"), of("ip,nw_dst=10.*.*.1,dl_src=fa:16:3e:**:**:**"),
    of("ip").replace("0x0", "0xXXXX"), of("ip").replace("0x0", "<cookie>"),
    of("ip").replace("n_packets=0", "n_packets=?"),
    dp().replace("recirc_id", "priority"), dp().replace("in_port(1),", ""),
])
def test_blanked_out_values_and_old_fields_are_kept(line):
    text = (of() if "actions=" in line else dp()) + line
    assert listed(text, "--strict") == flow_lines(text)


def test_a_placeholder_may_have_blanks():
    assert listed(of("ip,nw_dst=<public ip>")) == flow_lines(of("ip,nw_dst=<public_ip>"))


@pytest.mark.parametrize("tail", ["nw_dst=10.0.0.1 actions=drop", ", priority=5,ip actions=drop"])
def test_the_tail_of_a_first_line_is_a_flow_only_if_it_is_alone(tail):
    assert totals(tail + "\n" + of(packets=1)) == (1, 1, 60, 1)
    assert totals(tail) == (1, None, None, 0)


def test_a_large_dump_is_the_same_on_several_threads():
    *first, last = (ovn("of-default").replace("cookie=0x", f"cookie=0x{i}") for i in range(1, 6))
    text = "".join(first) + of()[:40] + "\n" + last
    done = flows(text, "console")
    assert flow_lines(done.stdout) == flow_lines(text)
    assert f"stdin:{4 * len(ovn('of-default').splitlines()) + 1}: " in done.stderr


@pytest.mark.parametrize("name", ["of-default", "of-bridge", "dp-default"])
def test_a_flow_that_is_cut_anywhere_before_its_actions_is_not_counted(name):
    first, victim, last = sample(name, 3).splitlines(True)
    for length in range(40, victim.index("actions") + len("actions")):
        assert totals(first + victim[:length] + "\n" + last) == (*counted(first + last)[:3], 1)


@pytest.mark.parametrize("line, problem", [
    (of("ip", "ct(commit,zone=1"), "a bracket is not closed"),
    (of("ip", "resubmit(,1))"), "a bracket is not opened"),
    (of("ip", "load:0x1->NXM_NX_RE"), "cut short"),
    (of("ip", "output:"), "cut short"),
    (of("ip,nw_dst=10.0.0"), "not valid: nw_dst=10.0.0"),
    (of("priority=70000"), "not valid: priority=70000"),
    (of("ip,...,tp_dst=80"), "..."),
    (of("ip", "output:1, ..."), "something is left out"),
    (of("ip", packets=7).replace("n_bytes=420, ", ""), "a counter is missing"),
    ("es=240, ip actions=drop\n", "start is missing"),
    ("ets:7, bytes:378, used:1.4s, actions:4\n", "it has no match"),
    (of(packets=2**64), "no 64-bit count"),
    (of("ip")[20:], "start is missing"),
    (of("ip", "clone(" * 200 + ")" * 200), "limit of 128"),
    pytest.param(of("ip", "output:1," * 2**17 + "drop"), "limit of 1 MiB", id="long"),
])
def test_a_damaged_flow_is_reported_skipped_and_counted(line, problem, tmp_path):
    (tmp_path / "dump.txt").write_text(of(packets=1) + line + of(packets=2))
    done = dpscope("flows", "-i", "dump.txt", "--json")
    result = json.loads(done.stdout)
    assert (result["flows"], result["packets"], result["skipped"]) == (2, 3, 1)
    assert "dump.txt:2: " in done.stderr and problem in done.stderr
    assert dpscope("flows", "--strict", "-i", "dump.txt", "--json", status=1).stdout == done.stdout


@pytest.mark.parametrize("view, n", [("graph", 1), ("drops", 1), ("check", 1), ("diff", 2)])
def test_each_views_json_counts_what_was_skipped(view, n, tmp_path):
    (tmp_path / "dump.txt").write_text(of(packets=1) + of(packets=2**64))
    assert json.loads(dpscope("flows", *["dump.txt"] * n, view, "--json").stdout)["skipped"] == n


def test_a_reply_that_could_not_be_decoded_counts_as_damage():
    assert "OFPBAC_UNSUPPORTED_ORDER" in flows(edge("of-decode-error"), "--strict", status=1).stderr


def test_text_without_a_flow_is_an_error_but_an_empty_dump_is_not():
    assert "no flow" in flows("ovs-ofctl: br0 is not a bridge or a socket\n", status=1).stderr
    assert "no flow" in flows(random.Random(1).randbytes(99999), status=1).stderr
    assert totals("NXST_FLOW reply (xid=0x4):\n") == totals("") == (0, 0, 0, 0)
    assert summary("flow-dump from the main thread:\n")["kind"] == "datapath"
    assert "Datapath Flows" in flows("", "datapath", "tree").stdout


@pytest.mark.parametrize("text, advice", [
    ('OVSDB JSON 2 bf21a9e8fbc5a3846fb05b4fa0859e0917b2202f\n{}\n', "it is an OVSDB file"),
    ('{"bridges": ["br0"]}\n', "it is JSON"),
    ("ufid:\n", "expected the output of ovs-ofctl dump-flows"),
    ("hello\n", "expected the output of ovs-ofctl dump-flows"),
])
def test_another_kind_of_file_is_named(text, advice):
    assert f"flow in it ({advice}" in flows(text, status=1).stderr


def test_a_long_path_leaves_room_for_the_message(tmp_path):
    directory = tmp_path.joinpath(*["d" * 200] * 5)
    directory.mkdir(parents=True)
    (directory / "cut.txt").write_text(of(packets=1) + of(packets=2**64))
    (directory / "prose.txt").write_text("hello\n")
    assert "d/cut.txt:2: skipped a damaged flow" in flows("", directory / "cut.txt").stderr
    assert "d/prose.txt: there is no flow" in flows("", directory / "prose.txt", status=1).stderr


def test_damaged_compression_and_a_missing_file_are_errors():
    assert "damaged gzip" in flows(gzip.compress(ovn("dp-m").encode())[:999], status=1).stderr
    assert "cannot open nowhere.txt" in dpscope("flows", "-i", "a,nowhere.txt", status=1).stderr


def test_the_kind_is_checked_and_a_mixture_is_told():
    assert "these are datapath flows" in flows(dp(), "logic", status=1).stderr
    done = flows(of() + of("ip") + dp(), "console")
    assert len(flow_lines(done.stdout)) == 2 and "left out 1 datapath flow" in done.stderr
    assert listed(of() + dp(), "datapath") == flow_lines(dp())


def test_commands_beside_a_dump_are_not_its_flows():
    text = '$ ovs-ofctl add-flow br0 "priority=5,ip,actions=drop"\n$ ovs-ofctl dump-flows br0\n'
    assert totals(text + of("priority=5,ip", packets=3)) == (1, 3, 180, 0)


@pytest.mark.parametrize("text, expected", [
    ("ip actions=drop \\\npriority=2,tcp actions=1",
     ["ip actions=drop", "priority=2,tcp actions=1"]),
    ("ip,actions=1\\\ntable=2,actions=2\\\n", ["ip,actions=1", "table=2,actions=2"]),
    ("ovs-ofctl add-flow br0 ip,actions=drop \\\n  -O OpenFlow13", ["ip,actions=drop"]),
    ("ovs-ofctl add-flow br0 ip,actions=1 \\\n  2>/dev/null", ["ip,actions=1"]),
    ("priority=1 \\\n  ip \\\n  actions=drop", ["priority=1 ip actions=drop"]),
    ("ip, \\\n  nw_ttl=1,actions=ct(commit, \\\n  zone=1), \\\n  output:1\\\n2",
     ["ip,nw_ttl=1,actions=ct(commit,zone=1),output:12"]),
], ids=range(6))
def test_a_backslash_joins_lines_as_in_a_shell_but_never_two_flows(text, expected):
    assert listed(text, "--strict") == expected


def test_a_file_shown_beside_a_dump_is_not_part_of_it():
    file = "# mine\ntable=0, priority=5,ip actions=drop\ntable=1,actions=normal\n"
    shown, dump = "me@n1:~$ cat flows.txt\n" + file, "$ ovs-ofctl dump-flows br0\n" + of(packets=3)
    for text in (shown + dump, dump + shown):
        assert totals(text) == (1, 3, 180, 0)
        assert "left out 2 flows" in flows(text).stderr
    assert totals(shown)[0] == 2
    assert totals(dump + file)[0] == 3
    assert totals("$ cat saved.txt\n" + of(packets=1) + dump) == (2, 4, 240, 0)


def test_inputs_may_be_pipes_and_have_any_name(tmp_path):
    (tmp_path / "a,b").write_text(of())
    script = f"echo '{of().strip()}' | {DPSCOPE} flows -i a,b -i x,a,b -i x,<(cat a,b) -i - json"
    inputs = json.loads(run("bash", "-c", script).stdout)
    assert [entry["name"] for entry in inputs] == ["Filename: a,b", "x", "x (2)", "stdin"]
    assert [len(entry["flows"]) for entry in inputs] == [1] * 4


def test_a_link_named_ovs_flowviz_takes_its_command_lines(tmp_path):
    os.symlink(DPSCOPE, "ovs-flowviz")
    done = run("./ovs-flowviz", "--style", "dark", "openflow", "logic", "-s", "-h", "-c",
               input=of(cookie=5), env={})
    assert "** TABLE 0 **" in done.stdout and "cookie=0x5" in done.stdout
    assert "KEY~=VALUE" in run("./ovs-flowviz", "filter").stdout
