"""The hops, counts, rewrites and readers of packets that arrive."""
import fcntl
import os
import socket
import struct
import subprocess

import pytest

from faulty import TRAFFIC
from following import THIS_PROCESS, scenario
from harness import PYTHON, TIMEOUT, wait_for
from hosts import (BACK, CLIENT, FORTH, INNER_ROUTER, INNER_SERVER, PORT, ROUTER_EAST, SERVER,
                   SERVICE, TO_ROUTER, TO_SERVER, UDP_HEADERS, Site, address, configure, endpoint,
                   mac, veth)

both_versions = pytest.mark.parametrize("version", [4, 6])

TUNNEL_FORTH = f"router/tun0 out, {TO_SERVER}, server/tun0 in"
TUNNEL_BACK = "server/tun0 out, server/eth0 out, router/east in, router/tun0 in"


@pytest.mark.vm_ci
@scenario()
def test_a_bridge_a_router_nat_vxlan_and_a_rate_limit(case):
    site = Site(case.host, bridged=True)
    site.add_vxlan()
    site.add_dnat(INNER_SERVER)
    site.add_snat()
    site.limit_rate()
    for hook in ("output", "input"):
        site.client.rules(hook, "meta l4proto tcp counter")
    yield
    for version in (4, 6):
        service, server = (SERVICE[version], 80), INNER_SERVER[version]
        assert site.client.deliver(site.server.bind(server), 20, service) == INNER_ROUTER[version]
        site.client.transfer(site.server.bind(server, kind=socket.SOCK_STREAM), 500, service)
        site.client.ping(server, 5)
    paths = yield
    forth = f"{TO_ROUTER}, router/br0 in, {TUNNEL_FORTH}: delivered"
    back = f"{TUNNEL_BACK}, router/br0 out, router/west out, client/eth0 in: delivered"
    (sent,), (received,) = site.client.counted("output"), site.client.counted("input")
    assert paths.counts() == {forth: 40 + sent + 10, back: received + 10}
    assert paths.where(protocol="tcp").counts() == {forth: sent, back: received}
    for protocol in ("icmp", "icmp6"):
        assert paths.where(protocol=protocol).counts() == {forth: 5, back: 5}
    tunnel = f"vxlan 42 {ROUTER_EAST[4]} > {SERVER[4]}"
    for version in (4, 6):
        service, server = endpoint(SERVICE[version], 80), endpoint(INNER_SERVER[version], PORT)
        path = paths.where(socket=f"udp {server}").one()
        assert path.flows == {(CLIENT[version], SERVICE[version], 80): 20}
        assert path.rewrites == {
            ("router/tun0 out", "destination", service, server): 20,
            ("router/tun0 out", "source", CLIENT[version], INNER_ROUTER[version]): 20,
            ("router/east out", "encapsulated", tunnel): 20,
            ("server/tun0 in", "decapsulated", tunnel): 20,
        }
        assert path.readers == {THIS_PROCESS}
        assert {hop.name: hop.qdisc for hop in path.hops if hop.qdisc} == {
            "router/east out": "tbf 1:"}
        assert [hop.timed for hop in path.hops] == [20] * 7


@both_versions
@scenario()
def test_udp_is_counted_exactly(case, version):
    site = Site(case.host)
    yield
    site.client.deliver(site.server.bind(SERVER[version]), 300, size=123)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 300}
    path = paths.one()
    assert (path.protocol, path.segments, path.unread) == ("udp", 300, 0)
    assert path.bytes == 300 * (123 + UDP_HEADERS[version])
    assert path.flows == {(CLIENT[version], SERVER[version], PORT): 300}
    assert (path.place, path.socket) == ("server", f"udp {endpoint(SERVER[version], PORT)}")
    assert path.rewrites == {}


@pytest.mark.parametrize("version, size", [(4, 100), (6, 100), (4, 3_000_000), (6, 3_000_000)])
@scenario()
def test_tcp_is_counted_as_the_firewall_counts_it(case, version, size):
    site = Site(case.host)
    for host in (site.client, site.server):
        host.rules("output", "meta l4proto tcp counter")
    yield
    site.client.transfer(site.server.bind(SERVER[version], kind=socket.SOCK_STREAM), size)
    paths = yield
    (forth,), (back,) = site.client.counted("output"), site.server.counted("output")
    assert paths.counts() == {f"{FORTH}: delivered": forth, f"{BACK}: delivered": back}
    path = paths.where(route=FORTH, kind="delivered").one()
    assert (path.socket, path.readers) == (f"tcp {endpoint(SERVER[version], PORT)}", {THIS_PROCESS})
    assert path.bytes > size and path.segments > size / 1500
    assert sum(path.unread for path in paths) == 0


@both_versions
@pytest.mark.parametrize("kind", ["DGRAM", "RAW"])
@scenario()
def test_a_ping_goes_to_the_kernel_and_its_reply_to_the_process(case, version, kind):
    site = Site(case.host)
    yield
    site.client.ping(SERVER[version], 12, getattr(socket, f"SOCK_{kind}"))
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 12, f"{BACK}: delivered": 12}
    assert {path.route: path.readers for path in paths} == {FORTH: set(), BACK: {THIS_PROCESS}}


@pytest.mark.parametrize("version, changed", [(4, "source"), (4, "destination"), (6, "both")])
@scenario()
def test_nat_is_shown_where_it_happens_and_undone_for_replies(case, version, changed):
    site = Site(case.host)
    client, server = CLIENT[version], endpoint(SERVER[version], PORT)
    to, expected = (SERVER[version], PORT), {}
    if changed != "destination":
        site.add_snat()
        expected["router/east out", "source", client, ROUTER_EAST[version]] = 10
        expected["router/west out", "destination", ROUTER_EAST[version], client] = 10
    if changed != "source":
        site.add_dnat()
        to = SERVICE[version], 80
        expected["router/east out", "destination", endpoint(*to), server] = 10
        expected["router/west out", "source", server, endpoint(*to)] = 10
    yield
    sender, receiver = site.client.open_socket(version), site.server.bind(SERVER[version])
    sender.connect(to)
    for _ in range(10):
        sender.send(b"question")
        receiver.sendto(b"answer", receiver.recvfrom(100)[1])
        assert sender.recv(100) == b"answer"
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 10, f"{BACK}: delivered": 10}
    assert paths.rewrites() == expected


@scenario()
def test_a_new_dscp_is_a_rewrite(case):
    site = Site(case.host)
    site.router.rules("forward", "ip dscp set 46", "ip6 dscp set 10")
    yield
    for version in (4, 6):
        site.client.deliver(site.server.bind(SERVER[version]), version)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 10}
    assert paths.rewrites() == {("router/east out", "dscp", "0", "46"): 4,
                                ("router/east out", "dscp", "0", "10"): 6}


@pytest.mark.parametrize("outer, port", [(4, 8472), (4, 23456), (6, 4789)])
@scenario()
def test_vxlan_on_any_port_and_over_ipv6(case, outer, port):
    site = Site(case.host)
    site.add_vxlan(outer, port)
    yield
    for version in (4, 6):
        site.client.deliver(site.server.bind(INNER_SERVER[version]), 10)
    paths = yield
    assert paths.counts() == {f"{TO_ROUTER}, {TUNNEL_FORTH}: delivered": 20}
    tunnel = f"vxlan 42 {ROUTER_EAST[outer]} > {SERVER[outer]}"
    assert paths.rewrites() == {("router/east out", "encapsulated", tunnel): 20,
                                ("server/tun0 in", "decapsulated", tunnel): 20}


@scenario()
def test_the_reader_is_the_process_that_has_the_socket(case):
    site = Site(case.host)
    os.symlink(PYTHON, "collector")
    with site.server.entered():
        collector = case.spawn("./collector", "-SE", TRAFFIC, "udp-sink",
                               PORT, stdout=subprocess.PIPE)
    assert collector.stdout.readline() == b"ready\n"
    yield
    site.client.send_udp(SERVER[4], 25)

    def datagrams_read():
        with site.server.entered(), open("/proc/thread-self/net/snmp") as counters:
            return int([line for line in counters if line.startswith("Udp:")][1].split()[1])

    wait_for(lambda: datagrams_read() == 25, "the collector to read")
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 25}
    assert (paths.one().readers, paths.one().unread) == ({("collector", collector.pid)}, 0)


@scenario()
def test_a_socket_that_is_never_read(case):
    site = Site(case.host)
    site.server.bind(SERVER[4])
    yield
    site.client.send_udp(SERVER[4], 15)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 15}
    path = paths.one()
    assert (path.unread, path.socket) == (15, f"udp {SERVER[4]}:{PORT}")
    assert path.readers == {THIS_PROCESS}


@scenario()
def test_a_socket_that_is_closed_unread(case):
    site = Site(case.host)
    yield
    with site.server.bind(SERVER[6]) as receiver:
        site.client.send_udp(SERVER[6], 15)
        for _ in range(5):
            receiver.recv(1000)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 15}
    assert paths.one().unread == 10


@scenario()
def test_a_datagram_that_is_peeked_at_counts_once(case):
    site = Site(case.host)
    yield
    receiver = site.server.bind(SERVER[4])
    site.client.send_udp(SERVER[4], 8)
    for flags in [socket.MSG_PEEK, socket.MSG_PEEK, 0] * 8:
        receiver.recv(1000, flags)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 8}


@scenario()
def test_many_flows_are_one_path(case):
    site = Site(case.host)
    sources = [address(1, number)[4] for number in range(10, 50)]
    site.client.ip(*(f"address add {source}/32 dev eth0" for source in sources))
    yield
    receiver = site.server.bind(SERVER[4])
    for source in sources * 3:
        with site.client.bind(source, 0) as sender:
            sender.sendto(b"hello", (SERVER[4], PORT))
        assert receiver.recvfrom(100)[1][0] == source
    paths = yield
    path = paths.one()
    assert (path.route, path.packets, sum(path.flows.values())) == (FORTH, 120, 120)
    named = {source: packets for (source, _, _), packets in path.flows.items() if source}
    assert list(named.values()) == [3] * 16 and named.keys() <= set(sources)


@both_versions
@scenario()
def test_loopback(case, version):
    host = case.host("host")
    host.ip("link set lo up", f"address add {SERVER[version]} dev lo")
    host.rules("output", "meta l4proto tcp counter")
    yield
    host.deliver(host.bind(SERVER[version]), 30)
    host.transfer(host.bind(SERVER[version], kind=socket.SOCK_STREAM), 200_000)
    paths = yield
    way = "host/lo out, host/lo in: delivered"
    assert paths.where(protocol="udp").counts() == {way: 30}
    assert paths.where(protocol="tcp").counts() == {way: host.counted("output")[0]}


@both_versions
@scenario()
def test_a_tun_device_has_no_ethernet_header(case, version):
    """What the device hands out is written back with its addresses swapped, as by a peer."""
    tunsetiff, iff_tun, iff_no_pi = 0x400454ca, 0x1, 0x1000
    site = Site(case.host)
    with site.router.entered():
        tun = case.stack.enter_context(open("/dev/net/tun", "r+b", buffering=0))
    fcntl.ioctl(tun, tunsetiff, struct.pack("16sH22x", b"vpn0", iff_tun | iff_no_pi))
    site.router.ip(*configure("vpn0", 3, 254))
    yield
    sender = site.client.bind(CLIENT[version])
    start, size = {4: (12, 4), 6: (8, 16)}[version]
    for _ in range(10):
        sender.sendto(b"through the tunnel", (INNER_SERVER[version], PORT))
        while not (packet := tun.read(2000)).endswith(b"through the tunnel"):
            pass
        middle, end = start + size, start + 2 * size
        tun.write(packet[:start] + packet[middle:end] + packet[start:middle] + packet[end:])
        assert sender.recv(100) == b"through the tunnel"
    paths = yield
    assert paths.counts() == {f"{TO_ROUTER}, router/vpn0 out: sent": 10,
                              "router/vpn0 in, router/west out, client/eth0 in: delivered": 10}


@scenario()
def test_macvlan(case):
    site, pod = Site(case.host), case.host("pod")
    site.server.ip(f"link add mv0 link eth0 address {mac(2, 3)} netns {pod.name} type macvlan")
    pod.ip(*configure("mv0", 2, 3, 254), f"route add default via {ROUTER_EAST[4]}")
    site.router.ip(f"neighbour add {address(2, 3)[4]} lladdr {mac(2, 3)} dev east")
    pod.await_carrier("mv0")
    yield
    site.client.deliver(pod.bind(address(2, 3)[4]), 10)
    pod.deliver(site.client.bind(CLIENT[4]), 7)
    paths = yield
    assert paths.counts() == {f"{FORTH}, pod/mv0 in: delivered": 10,
                              f"pod/mv0 out, {BACK}: delivered": 7}


def add_station(case, site, role, number):
    """Another host on the client's side, behind the router's interface of the same name."""
    host = case.host(role)
    site.router.ip(veth(role, host, 1, number), f"link set {role} up")
    host.ip(*configure("eth0", 1, number))
    site.router.await_carrier(role)
    host.await_carrier("eth0")
    return host


@pytest.mark.parametrize("is_known", [True, False], ids=["switched", "flooded"])
@scenario()
def test_a_bridge_floods_copies_of_what_it_cannot_switch(case, is_known):
    site = Site(case.host, bridged=True)
    target = add_station(case, site, "target", 5)
    add_station(case, site, "other", 6)
    for port in ("target", "other"):
        site.router.ip(f"link set {port} master br0",
                       f"link set {port} type bridge_slave learning off")
    site.router.run("bridge", "fdb", "replace", mac(1, 5 if is_known else 7), "dev", "target",
                    "master", "static")
    site.client.ip(f"neighbour add {address(1, 5)[4]} lladdr {mac(1, 5)} dev eth0")
    yield
    site.client.deliver(target.bind(address(1, 5)[4]), 20)
    paths = yield
    expected = {f"{TO_ROUTER}, router/target out, target/eth0 in: delivered": 20}
    if not is_known:
        expected[f"{TO_ROUTER}, router/other out, other/eth0 in: dropped OTHERHOST"] = 20
    assert paths.counts() == expected
    assert {what for _, what in paths.changes()} == (set() if is_known else {"copied"})


@scenario()
def test_a_mirror_makes_a_second_path(case):
    site = Site(case.host)
    add_station(case, site, "probe", 5)
    site.router.tc("qdisc add dev west ingress", "filter add dev west ingress u32 match u32 0 0 "
                   "action mirred egress mirror dev probe")
    yield
    for version in (4, 6):
        site.client.deliver(site.server.bind(SERVER[version]), 10)
    paths = yield
    assert paths.counts() == {
        f"{FORTH}: delivered": 20,
        f"{TO_ROUTER}, router/probe out, probe/eth0 in: dropped OTHERHOST": 20}


@scenario()
def test_multicast_reaches_two_sockets(case):
    site, group = Site(case.host), "239.1.2.3"
    receivers = [site.router.bind(group) for _ in range(2)]
    for receiver in receivers:
        receiver.setsockopt(socket.SOL_IP, socket.IP_ADD_MEMBERSHIP,
                            socket.inet_aton(group) + socket.inet_aton(address(1, 254)[4]))
    yield
    site.client.send_udp(group, 10)
    for receiver in receivers * 10:
        receiver.recv(1000)
    paths = yield
    assert paths.counts() == {f"{TO_ROUTER}: delivered": 20}
    assert sum(path.unread for path in paths) == 0


@scenario()
def test_tcpdump_on_the_way_changes_nothing_and_counts_the_same(case):
    site = Site(case.host)
    captures = []
    for host, interface in ((site.client, "eth0"), (site.router, "any"), (site.server, "eth0")):
        count = 120 if interface == "any" else 60
        with host.entered():
            captures.append(case.spawn(
                "tcpdump", "-nq", "--immediate-mode", "-s", 128, "-c", count, "-i", interface,
                f"udp port {PORT}", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True))
    for capture in captures:
        assert any("listening on" in line for line in capture.stderr)
    yield
    for version in (4, 6):
        site.client.deliver(site.server.bind(SERVER[version]), 30)
    assert [capture.wait(TIMEOUT) for capture in captures] == [0] * 3
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 60}
    assert paths.rewrites() == {}
    assert [path.readers for path in paths] == [{THIS_PROCESS}] * 2


@scenario()
def test_nat_by_a_bridge_that_calls_the_firewall(case):
    site = Site(case.host, bridged=True)
    site.router.filter_bridged_frames(True)
    site.add_dnat()
    yield
    site.client.deliver(site.server.bind(SERVER[4]), 10, (SERVICE[4], 80))
    paths = yield
    assert paths.counts() == {f"{TO_ROUTER}, router/br0 in, {TO_SERVER}: delivered": 10}
    assert [rewrite[1:] for rewrite in paths.rewrites()] == [
        ("destination", f"{SERVICE[4]}:80", f"{SERVER[4]}:{PORT}")]


@scenario()
def test_packets_that_wait_for_their_neighbour(case):
    site = Site(case.host)
    site.router.ip("neighbour flush dev east nud permanent")
    yield
    for version in (4, 6):
        site.client.deliver(site.server.bind(SERVER[version]), 10)
    paths = yield
    assert paths.where(protocol="udp").counts() == {f"{FORTH}: delivered": 20}
    assert paths.rewrites() == {}


@scenario()
def test_a_redirect_through_ifb(case):
    site = Site(case.host)
    site.router.ip("link add shaper up type ifb")
    site.router.tc("qdisc add dev west ingress", "filter add dev west ingress u32 match u32 0 0 "
                   "action mirred egress redirect dev shaper")
    yield
    site.client.deliver(site.server.bind(SERVER[4]), 10)
    paths = yield
    assert paths.counts() == {
        f"{TO_ROUTER}, router/shaper out, router/west in, {TO_SERVER}: delivered": 10}


@scenario()
def test_senders_and_a_reader_that_run_at_once(case):
    site = Site(case.host)
    receiver = site.server.bind(SERVER[6])
    yield
    with site.client.entered():
        senders = [case.spawn(PYTHON, "-SE", TRAFFIC, "udp-send", SERVER[6], PORT, 1000)
                   for _ in range(3)]
    for _ in range(3000):
        receiver.recv(1000)
    assert [sender.wait(TIMEOUT) for sender in senders] == [0] * 3
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 3000}
    assert (paths.one().unread, paths.rewrites()) == (0, {})
