"""`trace` on small dumps: its words, what it refuses to guess, and how it takes its input."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from browser import Page, driver  # noqa: F401
from flows import DATA, flows, of, show
from harness import DPSCOPE, dpscope, run

BUNDLE = DATA / "bundle" / "ovn-25.03.tar.xz"
PACKET = "in_port=1,tcp,nw_src=10.0.0.1,nw_dst=10.0.0.2,nw_ttl=64,tp_dst=22"
FIREWALL = (of("priority=10,ip,ct_state=-trk", "ct(table=1)")
            + of("priority=20,ct_state=+est+trk", "output:2", table=1)
            + of("priority=10,tcp,tp_dst=80", "ct(commit),output:2", table=1)
            + of("priority=5,ip", "drop", table=1, cookie=0x2a))
SELECT = "group_id=1,type=select,bucket=actions=output:2,bucket=actions={}\n"


def trace(text, *args):
    return json.loads(show(text, "trace", "--json", *args))


def test_the_json_has_the_verdict_the_outputs_and_each_lookup():
    result = trace(of("priority=7,tcp", "resubmit(,3),output:2", cookie=0xab), PACKET)
    assert (result["verdict"], result["outputs"]) == ("delivered", [{"bridge": None, "port": "2"}])
    assert result["steps"] == [
        {"bridge": None, "table": "0", "priority": 7, "cookie": "0xab", "line": 1},
        {"bridge": None, "table": "3", "priority": None, "cookie": None, "line": None}]


@pytest.mark.parametrize("states, verdict", [
    ([], "dropped"), (["est"], "delivered"), (["+trk+est"], "delivered"), (["trk,new"], "dropped")])
def test_a_connection_is_new_unless_the_user_says_otherwise(states, verdict):
    options = [word for state in states for word in ("--ct-next", state)]
    assert trace(FIREWALL, PACKET, *options)["verdict"] == verdict


@pytest.mark.parametrize("actions, verdict, words", [
    ("NORMAL", "unknown", "NORMAL"),
    ("group:9", "unknown", "group 9, which the input lacks"),
    ("frobnicate(3),output:2", "unknown", "frobnicate"),
    ("CONTROLLER:65535", "controller", "controller"),
    ("output:1", "dropped", "back out of its in_port"),
    ("resubmit(,0)", "dropped", "it loops"),
    ("set_field:1->nw_ttl,dec_ttl,output:2", "controller", "TTL runs out"),
    ("learn(table=1,NXM_OF_ETH_TYPE[],output:NXM_OF_IN_PORT[]),resubmit(,1)", "unknown", "learn"),
    ("learn(table=1,eth_type=0x806,output:NXM_OF_IN_PORT[]),resubmit(,1)", "dropped", "table 1"),
    ("learn(table=1,eth_type=0x800,ip_dst=ip_src),resubmit(,1)", "dropped", "table 1"),
    ("learn(table=1,eth_type=0x800,ip_dst=10.0.0.2),resubmit(,1)", "unknown", "learn"),
])
def test_a_verdict_is_never_a_guess(actions, verdict, words):
    result = trace(of("ip", actions), PACKET)
    assert result["verdict"] == verdict and words in result["answer"], result["answer"]


@pytest.mark.parametrize("second, verdict, ports", [
    ("output:3", "delivered", ["2", "3"]), ("drop", "unknown", ["2"])])
def test_each_bucket_of_a_select_group_is_a_branch(second, verdict, ports):
    result = trace(SELECT.format(second) + of("ip", "group:1"), PACKET)
    assert (result["verdict"], [each["port"] for each in result["outputs"]]) == (verdict, ports)
    assert [each["when"] for each in result["branches"]] == [
        f"if group 1 selects bucket {n}" for n in (0, 1)]


def test_a_step_in_a_clone_is_not_taken_for_the_same_one_after_it():
    dump = SELECT.format("output:3") + of("ip", "clone(note:01,output:4),output:4,group:1")
    assert [each["port"] for each in trace(dump, PACKET)["outputs"]] == ["4", "4", "2", "3"]


@pytest.mark.parametrize("length, port", [("1500", "2"), ("1501", "3")])
def test_a_length_decides_check_pkt_larger(length, port):
    dump = (of("ip", "check_pkt_larger(1500)->NXM_NX_REG0[0],resubmit(,1)")
            + of("reg0=0", "output:2", table=1) + of("reg0=1", "output:3", table=1))
    assert [each["port"] for each in trace(dump, PACKET, "--length", length)["outputs"]] == [port]


@pytest.mark.parametrize("words, first_line", [
    ("--from s1p1 --to s2p3 tcp:22",
     "Dropped in sw2 by ACL deny2: outport == @pg2 && tcp.dst == 22"),
    ("--from s1p1 --to s1p2 tcp:23", "Rejected in sw1 by ACL"),
    ("--from s1p1 --to s1p2 nw_src=10.9.9.9", "Dropped in sw1 by port security of s1p1"),
    ("--from s1p1 --to 203.0.113.66", "Dropped by router policy 100 of r0"),
    ("--from 10.0.1.1 --to 10.0.2.3 udp:53", "Delivered to s2p3"),
])
def test_the_first_line_is_the_answer_in_the_words_of_the_lab(words, first_line):
    assert dpscope("flows", "-i", BUNDLE, "trace", *words.split()).stdout.startswith(first_line)


@pytest.mark.parametrize("words, note", [
    ("--from s1p1 --to s1p2 tcp:80", "conntrack has one like it"),
    ("--from s1p1 --to s1p2 tcp:80 --ct-next est", "2 times but has 1 --ct-next"),
    ("--from s1p2 --to s1p1 tcp:40001 tcp_src=80", "add --ct-next est,rpl --ct-next est,rpl"),
    ("--from s1p3 --to s1p1 tcp:5 --ct-next est,rpl", "as if its connection had no NAT"),
    ("in_port=s1p1,tcp,nw_dst=10.0.1.2", "0 in dl_src, dl_dst, nw_src, nw_ttl"),
])
def test_notes_say_what_was_assumed(words, note):
    result = json.loads(dpscope("flows", "-i", BUNDLE, "trace", "--json", *words.split()).stdout)
    assert any(note in each for each in result["notes"]), result["notes"]


@pytest.mark.parametrize("words, port, leaves_with", [
    ("--from 203.0.113.5 --to 198.51.100.1 udp:40001 udp_src=123", "s1p1", "nw_dst=10.0.1.1,"),
    ("--from s1p3 --to s1p1 tcp:40001 tcp_src=8080", "s1p1", "nw_src=172.30.0.1,"),
])
def test_a_reply_is_translated_back_as_the_dump_of_conntrack_says(words, port, leaves_with):
    text = dpscope("flows", "trace", BUNDLE, *words.split(), *["--ct-next=est,rpl"] * 6).stdout
    assert text.startswith(f"Delivered to {port}\n") and leaves_with in text.split("Leaves as")[1]


def test_a_note_gives_the_way_of_a_real_packet_where_ofproto_trace_lacks_its_tuple():
    dump = (of("ip", "ct(table=1)")
            + of("ct_state=+new+trk,ct_nw_dst=10.0.0.2,ct_nw_proto=6,ct_tp_dst=22,ip", "output:2",
                 table=1))
    result = trace(dump, PACKET)
    assert result["verdict"] == "dropped"
    assert result["notes"][0].endswith("For a real packet: Delivered to port 2")


def test_a_line_of_packets_may_have_endpoints_or_be_a_command():
    Path("packets").write_text(
        "--from s1p1 --to=s2p3 tcp:22\n--to s2p3 tcp:443 --from s1p1\n"
        "$ ovs-appctl ofproto/trace br-ex 'in_port=1,arp' --ct-next 'trk,est'\n")
    found = dpscope("flows", "-i", BUNDLE, "trace", "--packets", "packets").stdout.splitlines()
    assert [line.split()[0] for line in found] == ["dropped", "delivered", "unknown"]
    assert "in br-ex" in found[2]


@pytest.mark.parametrize("words, message", [
    (["vm1", "vm2"], "or like --from A --to B"),
    ([], "needs a PACKET"),
    (["tcp,nw_dts=10.0.0.1"], "'nw_dts' is no field of a packet (did you mean 'nw_dst'?)"),
    (["tp_dst=22"], "tp_dst needs"),
    (["ip,nw_dst=10.0.0.0/8"], "has a mask"),
    (["tcp,udp"], "contradicts"),
    (["ip,nw_dst=10.0.0.256"], "no valid value"),
    (["ip", "--ct-next", "established"], "--ct-next: 'established' is no state"),
    (["--from", "a"], "--from and --to go together"),
    (["ip", "--packets", "/dev/null"], "choose one of"),
    (["--packets", "/dev/null", "--html"], "--html is for one packet"),
])
def test_a_wrong_packet_is_named(words, message):
    assert message in flows(FIREWALL, "trace", *words, status=2).stderr


def test_a_packet_may_be_in_several_words_or_in_the_syntax_of_the_datapath():
    spellings = [["in_port=1,tcp,tp_dst=80"], ["tp_dst=80", "tcp", "in_port=1"],
                 ["in_port(7),eth(),eth_type(0x0800),ipv4(proto=6),tcp(dst=80)"]]
    ports = ("system@ovs-system: hit:0 missed:0\n  br0:\n"
             "    in 1/7: (system)\n    out 2/1: (system)\n")
    assert [trace(ports + FIREWALL, *words)["verdict"] for words in spellings] == ["delivered"] * 3


@pytest.mark.parametrize("encoding, end", [
    ("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_of_packets_gives_a_line_for_each(encoding, end):
    lines = ["# the policy", PACKET, "", f"  '{PACKET}' --ct-next est  # a reply",
             "in_port=1, tcp, tp_dst=80"]
    Path("packets").write_bytes(end.join(lines).encode(encoding))
    found = show(FIREWALL, "trace", "--packets", "packets").splitlines()
    assert [line.split()[0] for line in found] == ["dropped", "delivered", "delivered"]


def test_a_bad_line_of_packets_is_named_before_any_is_traced():
    Path("packets").write_text(f"{PACKET}\n\nip,nw_dst=x\n")
    done = flows(FIREWALL, "trace", "--packets", "packets", status=1)
    assert (done.stdout, "packets:3: 'nw_dst=x'" in done.stderr) == ("", True)


def test_without_an_input_it_reads_the_switch_and_sends_nothing(switch):
    switch.add_bridge("br0", "OpenFlow10,OpenFlow13")
    switch("ovs-ofctl -O OpenFlow13 add-group br0 group_id=1,type=all,bucket=output:2;"
           "ovs-ofctl -O OpenFlow13 add-flow br0 tcp,actions=group:1")
    state = ("ovs-ofctl dump-ports br0 | grep pkts; ovs-ofctl --no-stats dump-flows br0;"
             "ovs-appctl dpctl/dump-flows")
    before = switch(state)
    done = dpscope("flows", "trace", "in_port=br0-in,tcp", stdin=subprocess.DEVNULL)
    assert done.stdout.startswith("Delivered to br0-out\n") and "switch of this host" in done.stderr
    assert switch(state) == before
    assert show(of("tcp", "drop"), "trace", "in_port=1,tcp").startswith("Dropped")


def test_a_pipe_that_stays_silent_is_no_input(monkeypatch):
    monkeypatch.setenv("OVS_RUNDIR", os.getcwd())
    with subprocess.Popen([DPSCOPE, "flows", "trace", PACKET], stdin=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        assert process.wait(timeout=60) == 1
        assert "no ovs-vswitchd is running" in process.stderr.read()


def test_a_slow_command_before_it_is_waited_for():
    Path("dump").write_text(FIREWALL)
    done = run("sh", "-c", f"(sleep 2.5; cat dump) | {DPSCOPE} flows trace {PACKET}")
    assert done.stdout.startswith("Dropped")


def test_names_stay_text_on_a_terminal_and_in_the_page(driver, tmp_path):  # noqa: F811
    name = "<b>\x9b31m&"
    dump = of("priority=1,tcp", f'resubmit(,1),output:"{name}"') + of("priority=0", "drop", table=1)
    assert "\x9b" not in show(dump, "trace", "tcp")
    page = Page(driver, tmp_path / "trace.html")
    page.open(dump, "trace", "tcp", "--html")
    assert "<b>" in page.find("h1").text and page.texts("b") == []
    n_rows = len(page.texts("tr"))
    page.find("#all summary").click()
    assert len(page.texts("tr")) > n_rows
    page.expect_strict_policy()
