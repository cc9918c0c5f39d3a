"""Planted faults of routing, neighbours and packet size."""
import shlex

from faulty import CLIENT, CLIENT6, HEALTHY_PORT, SERVER, SERVER6, traffic
from harness import IN_GUEST, PYTHON

# Sends with one socket option, and goes on when a call fails.
SEND = """
import contextlib, socket, sys, time
level, option, value, size, count, *addresses = sys.argv[1:]
for address in addresses:
    s = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    s.setsockopt(int(level), int(option), int(value))
    for _ in range(int(count)):
        with contextlib.suppress(OSError):
            s.sendto(bytes(int(size)), (address, 7000))
    time.sleep(0.001)
"""
PLAIN, TTL_1, HOPS_1 = (1, 2, 1), (0, 2, 1), (41, 16, 1)
IGNORE_PMTU, IGNORE_PMTU6 = (0, 10, 3), (41, 23, 3)


def send(lab, count, *addresses, option=PLAIN, size=64):
    return [*lab.prefix, PYTHON, "-SEc", SEND, *map(str, (*option, size, count, *addresses))]


def together(*commands):
    return ["sh", "-ec", "; ".join(shlex.join(command) for command in commands)]


def by_count(network, findings, *counts):
    """The findings of exactly these counts, in their order."""
    assert sorted(entry["packets"] for entry in findings) == sorted(counts), network.text()
    return [next(entry for entry in findings if entry["packets"] == count) for count in counts]


def has(facts, **expected):
    assert {key: facts.get(key) for key in expected} == expected, facts


def test_each_destination_without_a_route_is_named(network6):
    client = network6.client
    found = network6.diagnose(together(
        send(client, 70, "10.9.0.1"), send(client, 40, "10.8.0.1"), send(client, 30, "fd00:9::1")
    ))
    findings = by_count(network6, found, 70, 40, 30)
    for finding, address in zip(findings, ("10.9.0.1", "10.8.0.1", "fd00:9::1")):
        assert f"there is no route to {address}" in finding["title"]
        has(finding["where"], netns=network6.router.name, interface="west", default_route="none")
        has(finding["whose"], address=address)
    assert "10.0.2.0/24 dev east" in findings[0]["evidence"]
    assert "fd00:2::/64 dev east" in findings[2]["evidence"]


def test_a_scan_is_one_finding(network):
    found = network.diagnose(send(network.client, 2, *(f"10.9.0.{n}" for n in range(1, 41))))
    (finding,) = by_count(network, found, 80)
    assert "and 37 more" in finding["title"]


def test_the_route_or_rule_that_rejects_is_named(network6):
    router = network6.router
    router.ip(
        "route add blackhole 10.9.0.0/16", "route add blackhole 10.9.128.0/17",
        "route add prohibit 10.8.0.0/16", "route add unreachable 10.7.0.0/16",
        "route add blackhole fd00:9::/32", "route add prohibit fd00:8::/32",
        "route add blackhole 10.6.0.0/16 table 7", "route add blackhole 10.6.0.0/24 table 8",
        "rule add priority 50 from 10.0.3.0/24 lookup 8",
        "rule add priority 60 iif west lookup 7",
        "rule add priority 70 to 10.5.0.0/16 ipproto udp dport 7000 unreachable",
    )
    expected = {
        "10.9.0.1": {"route": "blackhole 10.9.0.0/16", "table": "main"},
        "10.9.200.1": {"route": "blackhole 10.9.128.0/17"},
        "10.8.0.1": {"route": "prohibit 10.8.0.0/16"},
        "10.7.0.1": {"route": "unreachable 10.7.0.0/16"},
        "fd00:9::1": {"route": "blackhole fd00:9::/32"},
        "fd00:8::1": {"route": "prohibit fd00:8::/32"},
        "10.6.0.1": {"route": "blackhole 10.6.0.0/16 table 7",
                     "rule": "60: from all iif west lookup 7"},
        "10.5.0.1": {"rule": "70: from all to 10.5.0.0/16 ipproto 17 dport 7000 unreachable"},
    }
    counts = range(30, 30 + len(expected))
    found = network6.diagnose(together(
        *(send(network6.client, count, address) for count, address in zip(counts, expected))
    ))
    for finding, (address, where) in zip(by_count(network6, found, *counts), expected.items()):
        has(finding["where"], netns=router.name, **where)
        has(finding["whose"], destination=address)


def test_a_route_that_is_gone_before_the_lookup_is_named(network):
    route = ["ip", "-n", network.router.name, "route"]
    found = network.diagnose(together(
        [*route, "add", "blackhole", "10.9.0.0/16"], send(network.client, 30, "10.9.0.1"),
        [*route, "delete", "10.9.0.0/16"],
    ))
    has(by_count(network, found, 30)[0]["where"], route="blackhole 10.9.0.0/16")


def test_a_rule_for_a_mark_is_named(network):
    network.router.ip("route add default via 10.0.2.2", "rule add priority 9 fwmark 5 blackhole")
    network.router.run("nft", "add table t; add chain t c { type filter hook prerouting priority "
                       "-150; }; add rule t c ip daddr 10.9.0.1 meta mark set 5")
    (finding,) = by_count(network, network.diagnose(send(network.client, 50, "10.9.0.1")), 50)
    has(finding["where"], rule="9: from all fwmark 0x5 blackhole")


def test_forwarding_that_is_off(network6):
    router = network6.router
    router.run("sysctl", "-qw", "net.ipv4.conf.east.forwarding=0", "net.ipv6.conf.all.forwarding=0")
    found = network6.diagnose(together(
        send(network6.server, 60, CLIENT), send(network6.client, 40, SERVER6)
    ))
    ipv4, ipv6 = by_count(network6, found, 60, 40)
    has(ipv4["where"], netns=router.name, interface="east",
        setting="net.ipv4.conf.east.forwarding=0")
    has(ipv6["where"], netns=router.name, setting="net.ipv6.conf.all.forwarding=0")
    assert "forwarding is off" in ipv4["title"]


def test_the_reverse_path_filter_and_a_martian(network):
    client, router = network.client, network.router
    client.ip("address add 10.7.0.1/32 dev lo", "address add 10.6.0.1/32 dev lo",
              "address add 10.0.2.254/32 dev lo")
    router.ip("route add 10.7.0.0/16 via 10.0.2.2")
    router.run("sysctl", "-qw", "net.ipv4.conf.all.rp_filter=0", "net.ipv4.conf.west.rp_filter=1")
    found = network.diagnose(together(*(
        traffic(client, "udp-send", SERVER, HEALTHY_PORT, count, 64, source)
        for count, source in ((80, "10.7.0.1"), (50, "10.6.0.1"), (30, "10.0.2.254"))
    )))
    elsewhere, nowhere, martian = by_count(network, found, 80, 50, 30)
    has(elsewhere["where"], netns=router.name, interface="west", return_interface="east",
        setting="net.ipv4.conf.west.rp_filter=1")
    has(elsewhere["whose"], address="10.7.0.1")
    assert "no route to 10.6.0.1 at all" in nowhere["evidence"]
    assert "10.0.2.254 is on its interface east" in martian["evidence"]


def test_hops_that_run_out(network6):
    client = network6.client
    found = network6.diagnose(together(
        send(client, 60, SERVER, option=TTL_1), send(client, 40, SERVER6, option=HOPS_1)
    ))
    ipv4, ipv6 = by_count(network6, found, 60, 40)
    assert "TTL ran out" in ipv4["title"] and "hop limit ran out" in ipv6["title"]
    has(ipv4["where"], netns=network6.router.name, route="10.0.2.0/24 dev east")
    has(ipv6["whose"], source=CLIENT6)


def test_a_local_sender_without_a_route(network):
    found = network.diagnose(send(network.router, 45, "10.9.0.1"))
    (finding,) = by_count(network, found, 45)
    assert "a sender in this namespace has no IPv4 route" in finding["title"]
    has(finding["where"], netns=network.router.name, default_route="none")


def test_a_blackhole_does_not_hide_a_local_sender(network):
    """The first is in no counter of IP, and the second passes no tracepoint."""
    network.router.ip("route add blackhole 10.9.0.0/16")
    found = network.diagnose(together(
        send(network.client, 70, "10.9.0.1"), send(network.router, 45, "10.8.0.1")
    ))
    by_count(network, found, 70, 45)


def test_neighbours_that_do_not_answer(network6):
    client, router = network6.client, network6.router
    router.ip("route add 10.9.0.0/16 via 10.0.2.77", "route add fd00:9::/32 via fd00:2::77")
    router.run("sysctl", "-qw", *(f"net.ipv{v}.neigh.east.retrans_time_ms=100" for v in (4, 6)))
    found = network6.diagnose(together(
        send(client, 25, "10.9.0.1", "10.9.0.2"), send(client, 40, "10.0.2.9"),
        send(client, 30, "fd00:9::1"), ["sleep", "2" if IN_GUEST else "0.6"],
    ))
    findings = by_count(network6, found, 50, 40, 30)
    for finding, address in zip(findings, ("10.0.2.77", "10.0.2.9", "fd00:2::77")):
        has(finding["where"], netns=router.name, interface="east", neighbour=address)
        assert f"{address} does not answer" in finding["title"]


def test_packets_that_still_wait_are_not_counted(network):
    network.router.run("sysctl", "-qw", "net.ipv4.neigh.east.mcast_solicit=60")
    (finding,) = network.diagnose(send(network.client, 20, "10.0.2.9"))
    assert finding["kind"] == "neighbour_unanswered" and not finding.get("packets")
    has(finding["where"], netns=network.router.name, interface="east", neighbour="10.0.2.9")
    assert finding["follow"] == "dpscope follow '(arp or ip) and dst host 10.0.2.9'"


def test_a_neighbour_that_answers_late_is_no_finding(network):
    network.router.run("sysctl", "-qw", "net.ipv4.neigh.east.mcast_solicit=600",
                       "net.ipv4.neigh.east.retrans_time_ms=50")
    assert not network.diagnose(together(
        send(network.client, 20, "10.0.2.9"), ["sleep", "0.9"],
        [*network.server.prefix, "ip", "address", "add", "10.0.2.9/24", "dev", "eth0"],
        ["sleep", "0.2"],
    )), network.text()


def test_a_router_with_a_small_mtu(network6):
    client, router = network6.client, network6.router
    router.ip("link set east mtu 1300", "route add 10.9.0.0/16 via 10.0.2.2 mtu 900")
    found = network6.diagnose(together(
        send(client, 60, SERVER, option=IGNORE_PMTU, size=1372),
        send(client, 40, SERVER6, option=IGNORE_PMTU6, size=1402),
        send(client, 30, "10.9.0.1", option=IGNORE_PMTU, size=972),
    ))
    findings = by_count(network6, found, 60, 40, 30)
    for finding, mtu, size in zip(findings, (1300, 1300, 900), (1400, 1450, 1000)):
        has(finding["where"], netns=router.name, interface="east", mtu=mtu)
        has(finding["whose"], packet_bytes=size)
        assert "told by ICMP" in finding["evidence"]
    has(findings[2]["where"], route="10.9.0.0/16 via 10.0.2.2 dev east mtu 900")


def test_a_tunnel_over_a_veth_with_a_small_mtu(network):
    client, server = network.client, network.server
    server.ip("link set eth0 mtu 1200")
    client.ip(f"link add vx type vxlan id 1 remote {SERVER} dstport 4789",
              "link set vx mtu 1450 up", "address add 10.4.0.1/24 dev vx",
              "neighbour add 10.4.0.2 lladdr 02:00:00:00:04:02 dev vx")
    (finding,) = by_count(network, network.diagnose(send(client, 50, "10.4.0.2", size=1272)), 50)
    has(finding["where"], netns=network.router.name, interface="east", mtu=1200, peer="eth0",
        peer_netns=server.name)
    has(finding["whose"], packet_bytes=1350)
    assert "VXLAN tunnel to 1150" in finding["advice"]


def test_a_bridge_port_with_a_small_mtu(network):
    router = network.router
    router.run("sysctl", "-qew", "net.bridge.bridge-nf-call-iptables=0")
    router.ip("link add br0 type bridge mcast_snooping 0", "link set br0 up")
    for port, host, number in (("p1", network.client, 1), ("p2", network.server, 2)):
        router.ip(f"link add {port} type veth peer name eth1 address 02:00:00:00:04:0{number} "
                  f"netns {host.name}", f"link set {port} master br0 up")
        host.ip("link set eth1 up", f"address add 10.4.0.{number}/24 dev eth1")
    network.client.ip("neighbour add 10.4.0.2 lladdr 02:00:00:00:04:02 dev eth1")
    router.ip("link set p2 mtu 1100", "link set br0 mtu 1500")
    router.await_carrier("p1", "p2", "br0")
    network.client.await_carrier("eth1")
    found = network.diagnose(send(network.client, 50, "10.4.0.2", size=1272))
    (finding,) = by_count(network, found, 50)
    has(finding["where"], netns=router.name, interface="p2", mtu=1100, bridge="br0")
    has(finding["whose"], packet_bytes=1300)


def test_datagrams_whose_first_fragment_is_lost(network):
    server = network.server
    server.run("sysctl", "-qw", "net.ipv4.ipfrag_time=1")
    server.ip("link set eth0 mtu 1200")
    found = network.diagnose(together(
        send(network.client, 20, SERVER, size=2000), ["sleep", "2" if IN_GUEST else "1.2"]
    ))
    (expired,) = [entry for entry in found if entry["where"]["netns"] == server.name]
    assert expired["packets"] == 20 and "fragments" in expired["title"]
    assert "let all fragments pass" in expired["advice"]


def test_quiet_namespaces_among_many(network, make_lab):
    """Only the router loses packets.  The client's wait, and the server has the small MTU."""
    for _ in range(40):
        make_lab()
    network.server.ip("link set eth0 mtu 1200")
    network.client.run("sysctl", "-qw", "net.ipv4.neigh.eth0.mcast_solicit=60")
    too_big, waiting = network.diagnose(together(
        send(network.client, 50, SERVER, size=1300), send(network.client, 5, "10.0.1.9")
    ))
    has(too_big["where"], peer_netns=network.server.name)
    assert network.client.name in too_big["whose"]["text"]
    has(waiting["where"], netns=network.client.name, neighbour="10.0.1.9")
