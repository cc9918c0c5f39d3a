"""Which packets are followed, and from where on."""
import socket

from following import scenario
from hosts import FORTH, INNER_SERVER, OURS, PORT, SERVER, SERVICE, TO_ROUTER, TO_SERVER, Site

TO_THE_PORT = f"{OURS} and udp dst port {PORT}"


def hosts(addresses):
    return f"(dst host {addresses[4]} or dst host {addresses[6]})"


def alternate(site, receivers, senders, count):
    """Each packet is freed before the next is made, so the kernel gives that one its buffer."""
    for _ in range(count):
        for sender, receiver in zip(senders, receivers):
            sender.sendto(bytes(100), receiver.getsockname())
            receiver.recv(1000)


@scenario(TO_THE_PORT)
def test_packets_to_another_port_never_appear(case):
    site = Site(case.host)
    yield
    for version in (4, 6):
        receivers = [site.server.bind(SERVER[version], port) for port in (PORT, PORT + 1)]
        alternate(site, receivers, [site.client.open_socket(version)] * 2, 200)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 400}
    assert (len(paths), paths.rewrites()) == (2, {})


@scenario(TO_THE_PORT)
def test_the_buffer_of_a_dropped_or_discarded_packet_is_not_that_packet(case):
    site = Site(case.host)
    site.router.rules("forward", f"udp dport {PORT} numgen inc mod 2 == 0 drop")
    yield
    other = site.server.bind(SERVER[6], PORT + 1)
    sender = site.client.open_socket(6)
    for _ in range(50):
        with site.server.bind(SERVER[6]) as receiver:
            for _ in range(2):
                sender.sendto(bytes(100), (SERVER[6], PORT))
            receiver.recv(1000, socket.MSG_PEEK)
        alternate(site, [other], [sender], 4)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 50, f"{TO_ROUTER}: dropped NETFILTER_DROP": 50}


@scenario(TO_THE_PORT)
def test_tcp_beside_the_packets_that_match_never_appears(case):
    site = Site(case.host)
    yield
    receiver = site.server.bind(SERVER[6])
    listener = site.server.bind(SERVER[6], kind=socket.SOCK_STREAM)
    for _ in range(10):
        site.client.deliver(receiver, 3)
        site.client.transfer(listener, 100)
        site.client.ping(SERVER[6], 1)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 30}


@scenario(TO_THE_PORT)
def test_a_packet_that_matches_only_after_nat_is_followed_from_there(case):
    site = Site(case.host)
    site.add_dnat()
    yield
    for version in (4, 6):
        site.client.deliver(site.server.bind(SERVER[version]), 10, (SERVICE[version], 80))
    paths = yield
    assert paths.counts() == {f"{TO_SERVER}: delivered": 20}


@scenario(f"{OURS} and (ip[8] > 100 or ip6[7] > 100)")
def test_packets_that_differ_only_in_their_ttl_are_told_apart(case):
    site = Site(case.host)
    yield
    for version, option in ((4, (socket.IPPROTO_IP, socket.IP_TTL)),
                            (6, (socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS))):
        sender, receiver = site.client.open_socket(version), site.server.bind(SERVER[version])
        for ttl in [101, 64] * 100:
            sender.setsockopt(*option, ttl)
            alternate(site, [receiver], [sender], 1)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 200}


BEFORE_NAT_OR_INNER = f"udp and ({hosts(SERVICE)} or {hosts(INNER_SERVER)})"


@scenario(BEFORE_NAT_OR_INNER)
def test_a_filter_on_the_address_before_nat(case):
    site = Site(case.host)
    site.add_dnat()
    site.add_snat()
    yield
    for version in (4, 6):
        receiver = site.server.bind(SERVER[version])
        for _ in range(10):
            site.client.deliver(receiver, 1, (SERVICE[version], 80))
            site.client.deliver(receiver, 1)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 20}


@scenario(BEFORE_NAT_OR_INNER)
def test_a_filter_on_the_inner_packet_of_a_tunnel(case):
    site = Site(case.host)
    site.add_vxlan()
    yield
    for version in (4, 6):
        receiver = site.server.bind(INNER_SERVER[version])
        for _ in range(10):
            site.client.deliver(receiver, 1)
            site.client.ping(INNER_SERVER[version], 1)
    paths = yield
    assert paths.counts() == {
        f"{TO_ROUTER}, router/tun0 out, {TO_SERVER}, server/tun0 in: delivered": 20}


@scenario(f"{hosts(SERVER)} and udp dst port 4789")
def test_a_filter_on_the_outer_packet_of_a_tunnel(case):
    site = Site(case.host)
    site.add_vxlan()
    yield
    site.client.deliver(site.server.bind(INNER_SERVER[4]), 10)
    paths = yield
    assert paths.counts() == {f"{TO_SERVER}, server/tun0 in: delivered": 10}
    assert paths.one().socket == f"udp {INNER_SERVER[4]}:{PORT}"
    assert paths.changes() == {("server/tun0 in", "decapsulated")}


@scenario(OURS, "--rate", "10")
def test_a_flood_is_sampled_and_the_rest_is_counted(case):
    site = Site(case.host)
    yield
    site.client.deliver(site.server.bind(SERVER[4]), 3000)
    paths = yield
    assert case.result.followed + case.result.sampled_out == 3000
    assert 50 <= case.result.followed < 1500
    assert paths.counts() == {f"{FORTH}: delivered": case.result.followed}
