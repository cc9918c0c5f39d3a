"""Packets that do not arrive: where their path ends, and why."""
import socket
import time

import pytest

from following import scenario
from harness import wait_for
from hosts import (BACK, FORTH, PORT, SERVER, SERVICE, TO_ROUTER, Site, address, drain,
                   dropped_at)

both_versions = pytest.mark.parametrize("version", [4, 6])


@pytest.mark.parametrize("role, hook, route", [
    ("client", "output", ""), ("router", "forward", TO_ROUTER), ("server", "input", FORTH),
], ids=["output", "forward", "input"])
@scenario()
def test_a_firewall_drops_every_fourth(case, role, hook, route):
    site = Site(case.host)
    host = getattr(site, role)
    host.rules(hook, f"udp dport {PORT} numgen inc mod 4 == 0 counter drop")
    yield
    for version in (4, 6):
        sender, receiver = site.client.open_socket(version), site.server.bind(SERVER[version])
        for number in range(20):
            try:
                sender.sendto(bytes(100), (SERVER[version], PORT))
            except PermissionError:
                assert hook == "output"
            if number % 4:
                receiver.recv(1000)
    paths = yield
    assert host.counted(hook) == [10]
    assert paths.counts() == {f"{FORTH}: delivered": 30, f"{route}: dropped NETFILTER_DROP": 10}
    assert {path.place for path in paths.where(kind="dropped")} == {role}


@both_versions
@scenario()
def test_no_socket_and_the_error_that_quotes_the_packet(case, version):
    site = Site(case.host)
    site.client.rules("input", "icmp type destination-unreachable counter",
                      "icmpv6 type destination-unreachable counter")
    yield
    site.client.send_udp(SERVER[version], 10)
    wait_for(lambda: sum(site.client.counted("input")), "the errors")
    paths = yield
    assert paths.where(protocol="udp").counts() == {f"{FORTH}: dropped NO_SOCKET": 10}
    errors = sum(site.client.counted("input"))
    icmp = paths.where(protocol={4: "icmp", 6: "icmp6"}[version])
    assert {path.route for path in icmp} == {BACK}
    assert sum(path.packets for path in icmp) == errors


@both_versions
@scenario()
def test_no_route(case, version):
    site = Site(case.host)
    yield
    site.client.send_udp(SERVICE[version], 10)
    paths = yield
    assert paths.where(protocol="udp").counts() == {f"{TO_ROUTER}: dropped IP_INNOROUTES": 10}


def send_with_ttl(host, to, ttl, count):
    sender = host.open_socket(6 if ":" in to else 4)
    option = (socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS) if ":" in to else (0, socket.IP_TTL)
    sender.setsockopt(*option, ttl)
    for _ in range(count):
        sender.sendto(bytes(100), (to, PORT))


@both_versions
@scenario()
def test_the_ttl_runs_out(case, version):
    site = Site(case.host)
    yield
    send_with_ttl(site.client, SERVER[version], 1, 10)
    paths = yield
    assert paths.where(protocol="udp").counts() == {f"{TO_ROUTER}: dropped IP_INHDR": 10}


@pytest.mark.parametrize("version, ttl", [(4, 6), (6, 6), (4, 200)])
@scenario()
def test_a_routing_loop(case, version, ttl):
    site = Site(case.host)
    site.server.set({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
    site.router.ip(f"route add {SERVICE[version]} via {SERVER[version]}")
    site.server.rules("prerouting", f"udp dport {PORT} counter")
    yield
    send_with_ttl(site.client, SERVICE[version], ttl, 5)
    wait_for(lambda: site.server.counted("prerouting") == [5 * ttl // 2], "the last round")
    paths = yield
    path = paths.where(protocol="udp").one()
    assert (path.packets, path.kind, path.reason) == (5, "dropped", "IP_INHDR")
    assert path.place == "server"
    turn = ", server/eth0 out, router/east in, router/east out, server/eth0 in"
    if ttl == 6:
        assert path.route == FORTH + turn * 2
    else:
        assert path.route.startswith(FORTH + turn * 2) and path.route.endswith("server/eth0 in")
        assert [hop.via for hop in path.hops if hop.via] == ["more hops"]


@both_versions
@scenario()
def test_a_full_socket_buffer(case, version):
    site = Site(case.host)
    receiver = site.server.bind(SERVER[version])
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
    yield
    site.client.send_udp(SERVER[version], 100)
    read = []
    wait_for(lambda: read.extend(drain(receiver)) or len(read) + dropped_at(receiver) == 100,
             "all to arrive")
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": len(read),
                              f"{FORTH}: dropped SOCKET_RCVBUFF": dropped_at(receiver)}


@scenario()
def test_a_full_qdisc(case):
    """It holds its packets until its rate is raised, and the next packet pushes them out."""
    site = Site(case.host)
    site.limit_rate("rate 8bit burst 1600 limit 10000")
    receiver = site.server.bind(SERVER[4])
    yield
    start = time.monotonic_ns()
    site.client.send_udp(SERVER[4], 200, size=1000)
    queued = time.monotonic_ns()
    drops = site.router.qdisc("east")["drops"]
    least = time.monotonic_ns() - queued
    site.limit_rate("rate 1gbit burst 256k limit 20000")
    site.client.send_udp(SERVER[4], 1)
    for _ in range(201 - drops):
        receiver.recv(1000)
    most = time.monotonic_ns() - start
    paths = yield
    assert paths.where(kind="delivered").counts() == {f"{FORTH}: delivered": 201 - drops}
    dropped = paths.where(kind="dropped").one()
    assert (dropped.route, dropped.packets) == (f"{TO_ROUTER}, router/east out", drops)
    assert (dropped.qdisc, dropped.place, len(paths)) == ("tbf 1:", "router", 2)
    median = paths.where(kind="delivered").one().hop("router/east out").median_ns
    assert 0.9 * least < median < 1.1 * most


@scenario()
def test_packets_that_are_still_queued_at_the_end(case):
    site = Site(case.host)
    site.limit_rate("rate 8bit burst 1600 limit 100000")
    yield
    site.client.deliver(site.server.bind(SERVER[4]), 1, size=1000)
    site.client.send_udp(SERVER[4], 9, size=1000)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 1,
                              f"{TO_ROUTER}, router/east out: lost queued": 9}


@both_versions
@scenario()
def test_a_closed_tcp_port(case, version):
    site = Site(case.host)
    yield
    for _ in range(5):
        with pytest.raises(ConnectionRefusedError):
            site.client.open_socket(version, socket.SOCK_STREAM).connect((SERVER[version], PORT))
    paths = yield
    assert paths.where(route=FORTH).counts() == {f"{FORTH}: dropped NO_SOCKET": 5}
    assert sum(path.packets for path in paths.where(route=BACK)) == 5
    assert {path.route for path in paths} == {FORTH, BACK}
    assert not paths.where(kind="lost")


@both_versions
@scenario()
def test_a_packet_that_is_too_big(case, version):
    site = Site(case.host)
    site.router.ip("link set east mtu 1280")
    yield
    site.client.send_udp(SERVER[version], 1, size=1400)
    paths = yield
    assert paths.where(protocol="udp").counts() == {f"{TO_ROUTER}: dropped PKT_TOO_BIG": 1}


@scenario()
def test_a_neighbour_that_never_answers(case):
    site = Site(case.host)
    site.router.set({"ipv4/neigh/east/retrans_time_ms": 60_000})
    absent = address(2, 77)[4]
    yield
    site.client.send_udp(absent, 5)
    site.router.ip(f"neighbour change {absent} dev east nud failed")
    paths = yield
    assert paths.where(protocol="udp").counts() == {f"{TO_ROUTER}: dropped NEIGH_FAILED": 5}
