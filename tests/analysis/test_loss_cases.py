"""Each loss is in one finding, with its place and its flows.  The recordings are made up."""
import random

import pytest

import dps
from harness import SECOND, report
from analysis.test_findings import cpus, made, table

PLACE = ["netns", "interface", "reason", "function"]
FLOW = [*PLACE, "in_interface", "stage", "protocol", "source", "source_port", "destination",
        "destination_port", "message"]
USUAL = {"netns": "web", "interface": "eth0", "function": "f", "in_interface": "eth0",
         "stage": "input", "protocol": "udp", "source": "10.0.0.1", "source_port": "40000",
         "destination": "10.0.0.2", "destination_port": "9000", "message": ""}
PING = {"protocol": "icmp", "source_port": "", "destination_port": ""}
SYN = {"protocol": "tcp", "message": "syn"}
TICKS = 5


def once(packets):
    return packets if isinstance(packets, list) else [0, 0, packets] + [0] * (TICKS - 3)


def flow(reason, packets, **labels):
    return {**USUAL, "reason": reason, **labels}, once(packets)


def tracepoint(*flows):
    """The three tables in which the drop source counts these flows."""
    tables = []
    for metric, labels in (("drop.flow_packets", FLOW), ("drop.place_packets", PLACE),
                           ("drop.packets", ["reason"])):
        rows = {}
        for values, steps in flows:
            key = tuple(values[label] for label in labels)
            before = rows.get(key, [[0] * len(steps)])[0]
            rows[key] = [[a + b for a, b in zip(before, steps)]]
        tables.append(table([metric], labels, rows, alert=True))
    return [*tables, table(["drop.tcp_errors"], ["netns"], {"": [[0] * len(steps)]})]


def counter(metric, **by_netns):
    return table([metric], ["netns"], {name: [once(n)] for name, n in by_netns.items()})


def links(metric, *rows):
    """Each row has a namespace, an interface and its count."""
    return table([metric], ["netns", "interface", "ifindex"],
                 {(netns, name, "2"): [once(n)] for netns, name, n in rows})


def veths(*ends):
    return table(["nic.link_info"], ["netns", "interface", "ifindex", "kind"],
                 {(*end, "2", "veth"): [[1] * TICKS] for end in ends}, ["nic.link_info"])


def lost(summary):
    return [(each["subject"], each["where"].get("netns"), each["packets"])
            for each in summary["findings"] if each["kind"] == "drops"]


def strays(summary):
    return "".join(each for each in summary["remarks"] if each.startswith("Stray"))


def test_a_finding_has_the_place_and_the_flows():
    (found,) = made(*tracepoint(flow("NO_SOCKET", 4000), flow("NO_SOCKET", 908, source="10.0.0.7")),
                    counter("drop.udp_no_ports", web=4908))["findings"]
    assert found["title"] == ("4,908 UDP packets to 10.0.0.2:9000 were dropped: "
                              "nobody listens on that port")
    assert found["where"] == {"netns": "web", "interface": "eth0", "reason": "NO_SOCKET",
                              "function": "f", "text": "namespace web, interface eth0"}
    whose = found["whose"]
    assert whose["text"] == "from 10.0.0.1 (4,000); from 10.0.0.7 (908)"
    assert (whose["sources"], whose["port"]) == (["10.0.0.1", "10.0.0.7"], 9000)
    assert [each["packets"] for each in whose["flows"]] == [4000, 908]


def test_losses_are_split_by_namespace_interface_and_port_and_rank_by_size():
    summary = made(cpus([100] * TICKS, [5] * TICKS), *tracepoint(
        flow("NO_SOCKET", 30), flow("NO_SOCKET", 700, destination_port="53"),
        flow("NO_SOCKET", 50, netns="db"), flow("NOVEL", 400), flow("NOVEL", 20, interface="eth1")))
    assert lost(summary) == [("no_socket", "web", 700), ("NOVEL", "web", 400),
                             ("no_socket", "db", 50), ("no_socket", "web", 30),
                             ("NOVEL", "web", 20)]
    assert summary["findings"][5]["kind"] == "core_saturated"


def test_a_scan_of_ports_is_one_finding():
    scan = [flow("NO_SOCKET", 1, destination_port=str(port), **SYN) for port in range(1, 301)]
    (found,) = made(*tracepoint(*scan))["findings"]
    assert found["title"].startswith("300 TCP packets to 10.0.0.2 were dropped")
    assert "to 297 more" in found["whose"]["text"]


def test_without_flows_the_counters_labels_give_the_place():
    summary = made(links("nic.rx_missed_errors", ("a", "eth0", 90), ("a", "eth1", 40),
                         ("b", "eth0", 60)))
    assert [(each["where"]["text"], each["packets"]) for each in summary["findings"]] == [
        ("namespace a, interface eth0", 90), ("namespace b, interface eth0", 60),
        ("namespace a, interface eth1", 40)]


def test_both_ends_of_a_pair_count_a_packet_once():
    pair = [veths(("a", "left"), ("b", "right")), links("nic.tx_dropped", ("a", "left", 200)),
            links("nic.rx_dropped", ("b", "right", 200)), counter("drop.ip_discards", a=200),
            counter("drop.udp_send_buffer_errors", a=200)]
    assert lost(made(*pair)) == [("interface", "a", 200)]
    assert lost(made(*pair, *tracepoint(flow("CPU_BACKLOG", 200, netns="b")))) == [
        ("backlog", "b", 200)]


def test_faults_of_the_same_size_do_not_hide_each_other():
    summary = made(*tracepoint(flow("NETFILTER_DROP", 300), flow("CPU_BACKLOG", 300, netns="db")),
                   links("nic.rx_dropped", ("web", "eth0", 300)))
    assert sorted(lost(summary)) == [("backlog", "db", 300), ("firewall", "web", 300),
                                     ("interface", "web", 300)]


def test_packets_of_an_unknown_namespace_are_not_added_to_its_counter():
    summary = made(*tracepoint(flow("NO_SOCKET", 500, netns="net:[?]")),
                   counter("drop.udp_no_ports", web=300))
    assert lost(summary) == [("no_socket", "web", 300), ("no_socket", None, 200)]


def test_a_tunnel_does_not_repeat_what_failed_below_it():
    tunnel = table(["nic.link_info"], ["netns", "interface", "ifindex", "kind"],
                   {("web", "vx0", "2", "vxlan"): [[1] * TICKS]}, ["nic.link_info"])
    summary = made(tunnel, links("nic.tx_dropped", ("web", "vx0", 80)),
                   *tracepoint(flow("PKT_TOO_BIG", 50, function="ip_fragment"),
                               flow("NEIGH_FAILED", 30)))
    assert lost(summary) == [("size", "web", 50), ("neighbour", "web", 30)]


@pytest.mark.parametrize("at_root", [0, 700])
def test_a_tbf_may_count_more_than_the_qdisc_above_it(at_root):
    qdiscs = table(["qdisc.drops"], ["netns", "interface", "ifindex", "kind", "handle", "parent"],
                   {("web", "eth0", "2", "prio", "1:", "root"): [once(at_root)],
                    ("web", "eth0", "2", "tbf", "2:", "1:1"): [once(700)]})
    assert lost(made(qdiscs)) == [("qdisc", "web", 700)]


def test_a_flood_that_outlasts_the_run_is_one_finding():
    """The counter is read a little later than the tracepoint's."""
    summary = made(*tracepoint(flow("NO_SOCKET", [9000] * TICKS)),
                   counter("drop.udp_no_ports", web=[9000] * 4 + [9400]))
    assert lost(summary) == [("no_socket", "web", 45000)] and not strays(summary)


def test_a_blackhole_and_a_sender_without_a_route_add_up():
    summary = made(*tracepoint(flow("NOT_SPECIFIED", 300, function="ip_error"),
                               flow("IP_OUTNOROUTES", 20)),
                   counter("drop.ip_no_routes", web=70), counter("drop.ip_send_no_routes", web=70))
    assert sum(packets for _, _, packets in lost(summary)) == 370


def test_conntrack_gets_its_flows_from_the_firewall():
    fresh = [flow("NETFILTER_DROP", 1, source_port=str(port), destination_port="80")
             for port in range(40000, 40040)]
    summary = made(*tracepoint(*fresh, flow("NETFILTER_DROP", 25, function="nft_do_chain")),
                   counter("drop.conntrack_drops", web=40))
    assert [(each["subject"], each["packets"], each["whose"]["port"])
            for each in summary["findings"]] == [("conntrack", 40, 80), ("firewall", 25, 9000)]


def test_seeded_faults_each_appear_once():
    """Each fault also shows in the counters that the kernel raises for it."""
    faults = {"no_socket": ("NO_SOCKET", ["drop.udp_no_ports"]),
              "receive_buffer": ("SOCKET_RCVBUFF", ["drop.udp_receive_buffer_errors"]),
              "firewall": ("NETFILTER_DROP", ["drop.ip_discards"]),
              "no_route": ("IP_INNOROUTES", ["drop.ip_no_routes"]),
              "size": ("PKT_TOO_BIG", ["drop.ip_fragment_errors"]),
              "qdisc": ("QDISC_DROP", ["drop.ip_discards", "drop.udp_send_buffer_errors"])}
    dice = random.Random(17)
    for _ in range(10):
        planted = [(cause, netns, dice.choice([300, dice.randrange(10, 5000)]))
                   for cause in faults for netns in ("a", "b", "c") if dice.randrange(2)]
        counts = {}
        for cause, netns, packets in planted:
            for metric in faults[cause][1]:
                counts.setdefault(metric, dict.fromkeys("abc", 0))[netns] += packets
        summary = made(*tracepoint(*(flow(faults[cause][0], packets, netns=netns)
                                     for cause, netns, packets in planted)),
                       *(counter(metric, **each) for metric, each in counts.items()))
        assert sorted(lost(summary)) == sorted(planted) and not strays(summary)


ATTEMPTS = {
    "ping into a firewall": flow("NETFILTER_DROP", [1, 1, 1, 0, 0], **PING),
    "one SYN from nearby": flow("NETFILTER_DROP", 1, **SYN),
    "the same SYN again": flow("NETFILTER_DROP", 2, source="203.0.113.9", **SYN),
    "one SYN without a route": flow("IP_INNOROUTES", 1, source="203.0.113.9", **SYN),
    "a dead neighbour": flow("NEIGH_FAILED", 3, **PING),
    "one packet too big": flow("PKT_TOO_BIG", 1, protocol="tcp"),
    "one SYN to a closed port": flow("NO_SOCKET", 1, **SYN),
}
NOISE = {
    "one SYN from the internet": flow("NETFILTER_DROP", 1, source="203.0.113.9", **SYN),
    "a late FIN": flow("NETFILTER_DROP", 1, protocol="tcp"),
    "segments for closed sockets": flow("NO_SOCKET", 900, protocol="tcp"),
    "a late answer": flow("NO_SOCKET", 2, source_port="53", destination_port="50000"),
    "localhost by IPv6": flow("NO_SOCKET", 1, source="::1", destination="::1", **SYN),
    "multicast": flow("NETFILTER_DROP", 4, destination="224.0.0.251"),
    "autoconfiguration": flow("QDISC_DROP", 60, protocol="icmp6", destination="ff02::16",
                              destination_port="", message="discovery"),
    "errors that answer drops": flow("NETFILTER_DROP", 50, message="error", **PING),
}


@pytest.mark.parametrize("name", ATTEMPTS)
def test_a_few_packets_of_an_attempt_are_a_finding(name):
    assert [n for _, _, n in lost(made(*tracepoint(ATTEMPTS[name])))] == [sum(ATTEMPTS[name][1])]


@pytest.mark.parametrize("name", NOISE)
def test_noise_is_a_remark_with_its_place(name):
    summary = made(*tracepoint(NOISE[name]))
    assert lost(summary) == [] and f"({sum(NOISE[name][1])} packet" in strays(summary)
    assert "namespace web, interface eth0" in strays(summary)


@pytest.mark.parametrize("family, expected", [("ip", [("no_route", "web", 1)]), ("ip6", [])])
def test_one_send_without_a_route_is_a_finding_unless_it_tried_ipv6(family, expected):
    assert lost(made(counter("drop.ip_no_routes", web=1),
                     counter(f"drop.{family}_send_no_routes", web=1))) == expected


def test_a_day_of_trickles_is_a_remark_that_names_what_was_too_big():
    hourly = [flow("NETFILTER_DROP", [3] * 24, netns=f"pod{n}", **PING) for n in range(30)]
    summary = made(*tracepoint(*hourly, flow("PKT_TOO_BIG", [1] + [0] * 23)),
                   interval=3600 * SECOND)
    assert lost(summary) == []
    assert "(2,161 packets" in strays(summary)
    assert "finding): 1 UDP packet to 10.0.0.2:9000 as too big" in strays(summary)


def test_the_findings_are_capped():
    summary = made(*tracepoint(*(flow("NO_SOCKET", 100 + n, netns=f"pod{n}") for n in range(25))))
    assert [packets for _, _, packets in lost(summary)] == list(range(124, 104, -1))
    assert "5 more, of 510 packets" in " ".join(summary["remarks"])


def test_totals_and_the_largest_flow_outlast_many_flows_and_namespaces():
    """Every second has new rows: 20,000 flows in 2,000 namespaces in all."""
    flows, places = (table([metric], labels, {})[0] for metric, labels in (
        ("drop.flow_packets", FLOW), ("drop.place_packets", PLACE)))
    recording = dps.Recording(flows, places)
    for tick in range(40):
        now = [flow("NO_SOCKET", 20, netns=f"pod{tick}.{n // 10}", source_port=str(40000 + n))
               for n in range(500)] + [flow("NO_SOCKET", 10**6)] * (tick == 0)
        for step in range(2):
            for index, labels in enumerate((FLOW, PLACE)):
                rows = {}
                for values, steps in now:
                    key = tuple(values[label] for label in labels)
                    rows[key] = [rows.get(key, [0])[0] + step * sum(steps)]
                recording.frame((2 * tick + step) * SECOND, rows, index, dps.ENDS_TICK * index)
    summary = report(recording.save())
    first, others = summary["findings"][:2]
    assert (first["packets"], first["whose"]["source"]) == (10**6, "10.0.0.1")
    assert "too many" in others["where"]["text"]
    listed = sum(each["packets"] for each in summary["findings"])
    assert f"of {10**6 + 400_000 - listed:,} packets in all" in " ".join(summary["remarks"])
