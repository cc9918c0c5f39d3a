"""Packets that tc, BPF, netfilter or a bridge send another way."""
import socket

from following import THIS_PROCESS, scenario
from harness import run
from hosts import (BACK, CLIENT, GATEWAY, PORT, SERVER, TO_ROUTER, TO_SERVER, Site, address,
                   configure, mac, veth)

# Helper 155 is bpf_redirect_peer(), and 202 is the index of a Site's router/east.
REDIRECT = """__attribute__((section("tc"))) int to_server(void *skb)
{ return ((long (*)(unsigned, unsigned long))155)(202, 0); }"""


@scenario()
def test_a_redirect_into_the_peer_of_a_veth(case):
    site = Site(case.host)
    run("clang", "-target", "bpf", "-O2", "-c", "-xc", "-", "-o", "redirect.o", input=REDIRECT)
    site.server.ip(f"link set eth0 address {mac(1, 254)}",
                   f"neighbour replace 198.18.2.254 lladdr {mac(2, 254)} dev eth0")
    site.router.tc("qdisc add dev west clsact",
                   "filter add dev west ingress bpf da obj redirect.o sec tc")
    for host in (site.client, site.server):
        host.rules("input", "meta l4proto tcp counter")
    yield
    site.client.transfer(site.server.bind(SERVER[4], kind=socket.SOCK_STREAM), 1000)
    paths = yield
    assert paths.counts() == {
        f"{TO_ROUTER}, server/eth0 in: delivered": site.server.counted("input")[0],
        f"{BACK}: delivered": site.client.counted("input")[0]}


@scenario()
def test_a_redirect_to_a_socket_of_the_router(case):
    site = Site(case.host)
    site.router.rules("prerouting", f"udp dport {PORT} redirect to :9005", kind="nat")
    yield
    site.client.deliver(site.router.bind(GATEWAY[4], 9005), 10, (SERVER[4], PORT))
    paths = yield
    assert paths.counts() == {f"{TO_ROUTER}: delivered": 10}
    assert paths.rewrites() == {
        ("end", "destination", f"{SERVER[4]}:{PORT}", f"{GATEWAY[4]}:9005"): 10}
    assert paths.one().readers == {THIS_PROCESS}


@scenario()
def test_a_bridge_floods_what_its_router_sends(case):
    site, other = Site(case.host, bridged=True), case.host("other")
    site.router.ip(veth("north", other, 1, 3), "link set north master br0 up",
                   "link set west type bridge_slave learning off",
                   "link set west type bridge_slave fdb_flush")
    other.ip(*configure("eth0", 1, 3))
    site.router.await_carrier("north")
    yield
    site.server.deliver(site.client.bind(CLIENT[4]), 10)
    paths = yield
    into = "server/eth0 out, router/east in, router/br0 out"
    assert paths.counts() == {f"{into}, router/west out, client/eth0 in: delivered": 10,
                              f"{into}, router/north out, other/eth0 in: dropped OTHERHOST": 10}


@scenario()
def test_a_flooded_copy_goes_to_each_remote_of_a_tunnel(case):
    site = Site(case.host, bridged=True)
    target, remotes = address(1, 9)[4], [SERVER[4], address(2, 3)[4]]
    site.router.set({"ipv6/conf/default/disable_ipv6": 1, "ipv6/conf/br0/disable_ipv6": 1})
    site.router.ip("link add vx0 type vxlan id 42 dstport 4789", "link set vx0 master br0 up",
                   f"neighbour add {remotes[1]} lladdr {mac(2, 2)} dev east")
    site.server.ip(f"address add {remotes[1]} dev eth0")
    site.client.set({"ipv6/conf/eth0/disable_ipv6": 1})
    site.client.ip(f"neighbour add {target} lladdr ff:ff:ff:ff:ff:ff dev eth0")
    for remote in remotes:
        site.router.run("bridge", "fdb", "append", "00:00:00:00:00:00", "dev", "vx0", "dst", remote)
    site.server.bind("0.0.0.0", 4789)
    yield
    site.client.send_udp(target, 10)
    paths = (yield).to(target).where(kind="delivered")
    assert paths.counts() == {f"{TO_ROUTER}, router/vx0 out, {TO_SERVER}: delivered": 20}
