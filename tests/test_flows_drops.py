"""The view of dropped packets."""
import json
import re

from flows import dp, flow_lines, of, ovn, show


def drops(text, *args):
    return json.loads(show(text, "drops", "--json", *args))


def test_causes_are_ranked_and_hold_their_flows_the_busiest_first():
    result = drops(of("ip", packets=3, cookie=1) + of("arp", "", packets=4, cookie=1)
                   + of("tcp", packets=5, cookie=2) + of("udp", cookie=3)
                   + of("icmp", "output:1", packets=99))
    assert (result["flows"], result["hit"], result["packets"]) == (4, 3, 12)
    assert [(cause["cookie"], cause["packets"], [flow["line"] for flow in cause["flows"]])
            for cause in result["causes"]] == [("0x1", 7, [2, 1]), ("0x2", 5, [3])]


def test_every_drop_of_a_real_dump_is_listed_once():
    for name in ("of-default", "of-15", "dp-default"):
        expected = [line for line in flow_lines(ovn(name))
                    if re.search(r"packets[=:][1-9].*actions[=:](ct\([^()]*\),)?drop$", line)]
        found = [flow["flow"] for cause in drops(ovn(name))["causes"] for flow in cause["flows"]]
        assert expected and sorted(found) == sorted(expected)


def test_a_datapath_drop_has_the_busiest_path_to_it():
    text = (dp(0, 1, "ct,recirc(0x1)", 2) + dp(0, 1, "ct(zone=2),recirc(0x1)", 9)
            + dp(1, 1, "recirc(0x2)", 11) + dp(2, 1, "drop", 11) + dp(7, 1, "drop", 1))
    assert [(cause["recirc_id"], [flow["line"] for flow in cause["path"]])
            for cause in drops(text)["causes"]] == [("0x2", [2, 3]), ("0x7", [])]
    assert "11 packets at recirc_id(0x2)" in show(text, "drops")


def test_a_cycle_ends_the_path():
    text = dp(1, 1, "recirc(0x2)") + dp(2, 1, "recirc(0x1)") + dp(2, 1, "drop", 1, "tcp(dst=1)")
    assert [flow["line"] for flow in drops(text)["causes"][0]["path"]] == [2, 1]


def test_without_counters_no_zero_is_claimed():
    assert drops("ip,actions=drop\n")["packets"] is None
    assert "no counters for its 1 drop flow" in show("ip,actions=drop\n", "drops")
    assert "There is no drop flow" in show("", "drops")


def test_the_path_is_one_that_the_protocol_can_take():
    tcp, udp = (f"eth_type(0x0800),ipv4(proto={number},frag=no)" for number in (6, 17))
    text = dp(0, 1, "recirc(0x1)", 99, tcp) + dp(0, 1, "recirc(0x1)", 2, udp)
    assert drops(text + dp(1, 1, "drop", 2, udp))["causes"][0]["path"][0]["line"] == 2
    assert drops(text + dp(1, 1, "drop", 2))["causes"][0]["path"][0]["line"] == 1
