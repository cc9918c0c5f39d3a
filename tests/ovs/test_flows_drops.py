"""The view of dropped packets."""

import pytest

from flows import dp, drops, of, show


def test_causes_are_ranked_and_hold_their_flows_the_busiest_first():
    result = drops(of("ip", packets=3, cookie=1) + of("arp", "", packets=4, cookie=1)
                   + of("tcp", packets=5, cookie=2) + of("udp", cookie=3)
                   + of("icmp", "output:1", packets=99))
    assert (result["flows"], result["hit"], result["packets"]) == (4, 3, 12)
    assert [(cause["cookie"], cause["packets"], [flow["line"] for flow in cause["flows"]])
            for cause in result["causes"]] == [("0x1", 7, [2, 1]), ("0x2", 5, [3])]


def test_a_datapath_drop_has_the_busiest_path_to_it():
    text = (dp(0, 1, "ct,recirc(0x1)", 2) + dp(0, 1, "ct(zone=2),recirc(0x1)", 9)
            + dp(1, 1, "recirc(0x2)", 11) + dp(2, 1, "drop", 11) + dp(7, 1, "drop", 1))
    assert [(cause["recirc_id"], [flow["line"] for flow in cause["path"]])
            for cause in drops(text)["causes"]] == [("0x2", [2, 3]), ("0x7", [])]
    assert "11 packets at recirc_id(0x2)" in show(text, "drops")


def test_a_flood_on_the_way_to_many_drops_is_written_once():
    flood = dp(0, 1, ",".join(f"ct(zone={i}),recirc({i:#x})" for i in range(1, 3001)))
    text = flood + "".join(dp(i, 1, "drop") for i in range(1, 3001))
    shown = show(text, "drops")
    assert shown.count(flood.strip()) == 1 and shown.count("line 1, as above") == 2999
    paths = [(flow["line"], flow["packets"], flow["flow"])
             for cause in drops(text)["causes"] for flow in cause["path"]]
    assert paths == [(1, 1, flood.strip())] + [(1, 1, flood[:200] + "...")] * 2999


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


def path(*passes):
    """The lines that lead to a drop.  Each pass is its recirculation id, match and actions."""
    text = "".join(dp(recirc, 1, actions, 99 - i, match)
                   for i, (recirc, match, actions) in enumerate(passes))
    return [flow["line"] for flow in drops(text)["causes"][0]["path"]]


@pytest.mark.parametrize("earlier, actions, dropped, fits", [
    ("ipv4(dst=10.0.0.0/255.0.0.0)", "2,ct(zone=1)", "ipv4(dst=11.1.1.1)", False),
    ("ipv4(dst=10.0.0.0/255.0.0.0)", "ct(zone=1)", "ipv4(dst=10.1.1.1)", True),
    ("ipv4(dst=10.0.0.1)", "ct(zone=1,nat)", "ipv4(dst=11.1.1.1)", True),
    ("ipv4(dst=10.0.0.1)", "ct(commit,nat(dst=11.1.1.1))", "ipv4(dst=11.1.1.1)", True),
    ("ipv4(proto=6)", "ct(zone=1,nat)", "ipv4(proto=17)", False),
    ("ipv4(frag=later)", "ct", "ipv4(frag=no)", True),
    ("ipv4(frag=no)", "ct", "ipv4(frag=first)", False),
    ("ipv6(src=fd00::1)", "eth1,hash(l4(0))", "ipv6(src=fd01::1)", False),
    ("tcp(dst=80)", "set(tcp(src=1))", "tcp(dst=81)", False),
    ("tcp(dst=80)", "set(tcp(dst=81))", "tcp(dst=81)", True),
    ("eth(src=02:00:00:00:00:01)", "meter(1)", "eth(src=02:00:00:00:00:02)", False),
    ("tunnel(tun_id=0x1)", "set(tunnel(dst=1.1.1.1))", "tunnel(tun_id=0x2)", True),
    ("encap(ipv4(proto=6))", "ct", "encap(ipv4(proto=1))", False),
    ("eth_type(0x8100)", "pop_vlan", "eth_type(0x0800)", True),
    ("tcp(dst=80)", "frob(1)", "tcp(dst=81)", True),
    ("ct_state(-trk),ct_mark(0)", "ct", "ct_state(+trk),ct_mark(0x1)", True),
])
def test_a_pass_fits_unless_it_certainly_contradicts(earlier, actions, dropped, fits):
    assert path((0, earlier, f"{actions},recirc(0x1)"), (1, dropped, "drop")) == [1] * fits


@pytest.mark.parametrize("between, first", [("ct", 2), ("ct(nat)", 1)])
def test_headers_last_through_passes_that_leave_them(between, first):
    assert path((0, "tcp(dst=1)", "recirc(0x1)"), (0, "tcp(dst=2)", "recirc(0x1)"),
                (1, "ipv4(proto=6)", f"{between},recirc(0x2)"),
                (2, "tcp(dst=2)", "drop")) == [first, 3]


def test_a_cause_spans_the_threads_of_a_datapath_but_not_its_ports():
    text = ("flow-dump from pmd on cpu core: 1\n" + dp(packets=3) + dp(port=2, packets=5)
            + "flow-dump from pmd on cpu core: 2\n" + dp(packets=4))
    assert [[flow["packets"] for flow in cause["flows"]] for cause in drops(text)["causes"]] == [
        [4, 3], [5]]
