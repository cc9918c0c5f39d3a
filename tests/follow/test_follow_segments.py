"""Packets that are split or joined on their way: GSO, GRO and fragments."""
import socket

import pytest

from following import scenario
from hosts import (BACK, FORTH, INNER_SERVER, PORT, SERVER, TO_ROUTER, TO_SERVER, UDP_GRO,
                   UDP_SEGMENT, Site, one_cpu)

both_versions = pytest.mark.parametrize("version", [4, 6])


def send_gso(site, receiver, count):
    """Sends packets of ten segments, and returns in how many pieces they were read."""
    host = receiver.getsockname()[0]
    sender, pieces = site.client.open_socket(6 if ":" in host else 4), 0
    sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 1000)
    for _ in range(count):
        left = sender.sendto(bytes(10_000), (host, PORT))
        while left:
            left -= len(receiver.recv(1 << 16))
            pieces += 1
    return pieces


def segment_at_east(site, cause):
    if cause == "offloads":
        site.router.offload("east", "tx off")
    else:
        site.limit_rate("rate 100gbit burst 1600 limit 4m")


def open_queue(site):
    """The next packet then sets the queue going, and not its timer."""
    site.router.tc("qdisc change dev east root handle 1: tbf rate 100gbit burst 1m limit 4m")


@both_versions
@scenario()
def test_a_gso_packet_that_stays_whole_is_one(case, version):
    site = Site(case.host)
    receiver = site.server.bind(SERVER[version])
    receiver.setsockopt(socket.SOL_UDP, UDP_GRO, 1)
    yield
    assert send_gso(site, receiver, 6) == 6
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 6}
    assert (paths.one().segments, paths.rewrites()) == (60, {})


@scenario()
def test_a_gso_packet_is_segmented_for_its_socket(case):
    site = Site(case.host)
    yield
    assert send_gso(site, site.server.bind(SERVER[4]), 6) == 60
    paths = yield
    assert paths.counts("segments") == {f"{FORTH}: delivered": 60}
    assert paths.one().unread == 0


@both_versions
@pytest.mark.parametrize("cause", ["offloads", "tbf"])
@scenario()
def test_each_udp_segment_has_the_whole_path(case, version, cause):
    site = Site(case.host)
    segment_at_east(site, cause)
    yield
    assert send_gso(site, site.server.bind(SERVER[version]), 6) == 60
    paths = yield
    assert paths.counts() == paths.counts("segments") == {f"{FORTH}: delivered": 60}
    assert paths.changes() == {("router/east out", "segmented")}


@pytest.mark.parametrize("version, cause", [(4, "offloads"), (6, "offloads"), (4, "tbf")])
@scenario()
def test_each_tcp_segment_has_the_whole_path(case, version, cause):
    site = Site(case.host)
    segment_at_east(site, cause)
    site.client.rules("output", "meta l4proto tcp counter")
    for hook in ("input", "output"):
        site.server.rules(hook, "meta l4proto tcp counter")
    yield
    site.client.transfer(site.server.bind(SERVER[version], kind=socket.SOCK_STREAM), 300_000)
    paths = yield
    (arrived,), (replies,) = site.server.counted("input"), site.server.counted("output")
    assert arrived > 200 > site.client.counted("output")[0]
    assert paths.counts() == {f"{FORTH}: delivered": arrived, f"{BACK}: delivered": replies}
    assert paths.changes() == {("router/east out", "segmented")}


@scenario()
def test_segments_of_a_packet_in_a_tunnel(case):
    site = Site(case.host)
    site.add_vxlan()
    segment_at_east(site, "offloads")
    yield
    assert send_gso(site, site.server.bind(INNER_SERVER[4]), 6) == 60
    paths = yield
    assert paths.counts() == {
        f"{TO_ROUTER}, router/tun0 out, {TO_SERVER}, server/tun0 in: delivered": 60}


@both_versions
@scenario()
def test_segments_that_gro_merges_are_neither_lost_nor_counted_twice(case, version):
    site = Site(case.host)
    site.router.offload("east", "tx off")
    site.server.offload("eth0", "gro on")
    receiver = site.server.bind(SERVER[version])
    receiver.setsockopt(socket.SOL_UDP, UDP_GRO, 1)
    yield
    assert send_gso(site, receiver, 6) < 60
    paths = yield
    assert paths.counts("segments") == {f"{FORTH}: delivered": 60}
    assert paths.changes() == {("router/east out", "segmented"), ("server/eth0 in", "merged")}


@both_versions
@scenario()
def test_the_first_fragment_stands_for_its_datagram(case, version):
    site = Site(case.host)
    yield
    site.client.deliver(site.server.bind(SERVER[version]), 10, size=4000)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 10, f"{FORTH}: lost fragment": 20}
    assert paths.where(kind="delivered").changes() == {("end", "reassembled")}


@scenario()
def test_a_router_fragments(case):
    site = Site(case.host)
    site.router.ip("link set east mtu 1280")
    site.client.set({"ipv4/ip_no_pmtu_disc": 1})
    yield
    site.client.deliver(site.server.bind(SERVER[4]), 10, size=1400)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 10, f"{FORTH}: lost fragment": 10}
    assert paths.changes() == {("router/east out", "fragmented"), ("end", "reassembled")}


@both_versions
@scenario()
def test_a_router_with_nat_reassembles_and_fragments_again(case, version):
    site = Site(case.host)
    site.add_snat()
    yield
    site.client.deliver(site.server.bind(SERVER[version]), 10, size=4000)
    paths = yield
    assert paths.where(kind="delivered").counts() == {f"{FORTH}: delivered": 10}
    assert {path.reason for path in paths if path.kind != "delivered"} == {"fragment"}
    assert ("router/east out", "source") in paths.where(kind="delivered").changes()


@scenario("tcp and net 198.18.0.0/15")
def test_segments_whose_tunnel_is_fragmented(case):
    """The tunnel's MTU leaves no room for its headers, and GRO merges what comes out of it."""
    site = Site(case.host)
    site.add_vxlan()
    site.server.rules("input", "udp dport 4789 counter")
    yield
    site.client.transfer(site.server.bind(INNER_SERVER[4], kind=socket.SOCK_STREAM), 100_000)
    paths = (yield).to(INNER_SERVER[4])
    assert paths.counts() == {
        f"{TO_ROUTER}, router/tun0 out, {TO_SERVER}, server/tun0 in: delivered":
        site.server.counted("input")[0]}
    assert ("router/east out", "fragmented") in paths.changes()


@pytest.mark.parametrize("size", [1472, 4000])
@scenario()
def test_datagrams_whose_tunnel_is_fragmented(case, size):
    site = Site(case.host)
    site.add_vxlan()
    site.client.set({"ipv4/ip_no_pmtu_disc": 1})
    yield
    site.client.deliver(site.server.bind(INNER_SERVER[4]), 10, size=size)
    paths = yield
    assert paths.where(kind="delivered").counts() == {
        f"{TO_ROUTER}, router/tun0 out, {TO_SERVER}, server/tun0 in: delivered": 10}
    assert {path.reason for path in paths if path.kind != "delivered"} == {"fragment"}


@scenario()
def test_many_like_segments_wait_in_a_queue(case):
    """Nothing in the headers of these IPv6 datagrams tells one from another."""
    site = Site(case.host)
    site.limit_rate("rate 8bit burst 1600 limit 4m")
    receiver, sender = site.server.bind(SERVER[6]), site.client.open_socket(6)
    sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 1000)
    yield
    with one_cpu():
        for _ in range(12):
            sender.sendto(bytes(3000), (SERVER[6], PORT))
        open_queue(site)
        sender.sendto(bytes(1000), (SERVER[6], PORT))
        for _ in range(37):
            receiver.recv(1000)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 37}


@scenario(f"udp dst port {PORT} and net 198.18.0.0/15")
def test_segments_of_another_flow_with_the_same_ids(case):
    """The ids of a GSO packet's segments run on into those of the socket's next packets."""
    site = Site(case.host)
    site.limit_rate("rate 8bit burst 1600 limit 4m")
    receivers = [site.server.bind(SERVER[4], port) for port in (PORT + 1, PORT)]
    sender = site.client.open_socket(4)
    sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 1000)
    yield
    with one_cpu():
        for receiver in receivers * 5:
            sender.sendto(bytes(4000), receiver.getsockname())
        open_queue(site)
        sender.sendto(bytes(1000), (SERVER[4], PORT + 2))
        for receiver in receivers * 20:
            receiver.recv(1000)
    paths = yield
    assert (paths.counts(), paths.changes()) == ({f"{FORTH}: delivered": 20},
                                                 {("router/east out", "segmented")})
