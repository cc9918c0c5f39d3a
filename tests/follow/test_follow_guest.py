"""What needs the modules and the NICs of the guest of scripts/test-vm."""
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from following import THIS_PROCESS, scenario
from harness import TIMEOUT, run, wait_for
from hosts import (FORTH, INNER_SERVER, OURS, PORT, ROUTER_EAST, SERVER, TO_ROUTER, TO_SERVER,
                   Site, address, configure, drain, mac)
from vm.kernel_switch import kernel_switch


@pytest.mark.vm_ci
@scenario()
def test_a_delay_is_charged_to_its_hop(case):
    site = Site(case.host)
    site.router.tc("qdisc add dev east root handle 1: netem delay 20ms")
    yield
    site.client.deliver(site.server.bind(SERVER[4]), 41)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 41}
    medians = {hop.name: hop.median_ns for hop in paths.one().hops}
    assert medians.pop("router/east out") == pytest.approx(20e6, rel=0.1)
    assert max(medians.values()) < 2e6
    assert paths.one().hop("router/east out").qdisc == "netem 1:"


def attach_to_switch(case, switch, role, number):
    """A host whose eth0 leads to the switch's port of the same name as its role."""
    host = case.host(role)
    run("ip", "-batch", "-", input=f"link add {role} type veth peer name eth0 index 50 "
        f"address {mac(1, number)} netns {host.name}\nlink set {role} up\n")
    host.ip(*configure("eth0", 1, number, 3 - number))
    switch.add_port(role, 10 + number)
    host.await_carrier("eth0")
    return host


@pytest.mark.vm_ci
@scenario()
def test_the_datapath_of_open_vswitch(case):
    monkeypatch = case.stack.enter_context(pytest.MonkeyPatch.context())
    switch = case.stack.enter_context(kernel_switch(case.spawn, monkeypatch))
    client = attach_to_switch(case, switch, "client", 1)
    server = attach_to_switch(case, switch, "server", 2)
    switch.add_flows(f"udp,tp_dst={PORT},actions=output:12", f"udp,tp_dst={PORT + 1},actions=drop")
    receiver = server.bind(address(1, 2)[4])

    def await_flow(port):
        wait_for(lambda: f"udp(dst={port})" in switch("ovs-appctl dpctl/dump-flows"), "its flow")

    yield
    client.deliver(receiver, 1)
    await_flow(PORT)
    client.deliver(receiver, 19)
    client.send_udp(address(1, 2)[4], 1, PORT + 1)
    await_flow(PORT + 1)
    client.send_udp(address(1, 2)[4], 9, PORT + 1)
    paths = yield
    into = "client/eth0 out, host/client in"
    delivered = paths.where(kind="delivered")
    assert delivered.counts() == {f"{into}, host/server out, server/eth0 in: delivered": 20}
    assert {path.hop("host/server out").via or "": path.packets for path in delivered} == {
        "ovs-vswitchd": 1, "": 19}
    # Whether ovs-vswitchd hands back a packet that is to be dropped depends on its version.
    others = [path for path in paths if path.kind != "delivered"]
    assert {path.route for path in others} == {into}
    assert sorted((path.kind, path.packets) for path in others) in (
        [("dropped", 9), ("upcall", 1)], [("dropped", 1), ("dropped", 9)], [("dropped", 10)])
    assert all(path.reason.startswith("OVS_DROP") for path in paths.where(kind="dropped"))


@scenario(f"udp and {OURS}")  # A run of its own, as there is one datapath.
def test_what_ovs_vswitchd_hands_back(case):
    """A burst of like IPv6 datagrams goes to two ports, and others change both their addresses."""
    monkeypatch = case.stack.enter_context(pytest.MonkeyPatch.context())
    switch = case.stack.enter_context(kernel_switch(case.spawn, monkeypatch))
    near = attach_to_switch(case, switch, "near", 1)
    far = attach_to_switch(case, switch, "far", 2)
    switch.add_flows("udp6,in_port=11,actions=output:2,output:12",
                     f"udp,actions=mod_nw_src:{address(1, 7)[4]},mod_tp_dst:{PORT},output:12")
    four, six = (far.bind(host) for host in address(1, 2).values())
    yield
    switch.vswitchd.send_signal(signal.SIGSTOP)
    near.send_udp(address(1, 2)[6], 30)
    near.send_udp(address(1, 2)[4], 5, PORT + 1)
    switch.vswitchd.send_signal(signal.SIGCONT)
    for receiver in [six] * 30 + [four] * 5:
        receiver.recv(1000)
    paths = yield
    into = "near/eth0 out, host/near in"
    assert paths.where(kind="delivered").counts() == {
        f"{into}, host/far out, far/eth0 in: delivered": 35}
    assert sum(path.packets for path in paths.where(
        route=f"{into}, host/out out, host/out-peer in")) == 30
    assert sum(path.packets for path in paths) == 65


@scenario(f"ip and udp and {OURS}")
def test_ovs_vswitchd_may_be_quicker_than_the_kernel(case):
    """In the guest, it hands about one packet in a hundred back before the kernel has freed it."""
    monkeypatch = case.stack.enter_context(pytest.MonkeyPatch.context())
    switch = case.stack.enter_context(kernel_switch(case.spawn, monkeypatch))
    near = attach_to_switch(case, switch, "left", 1)
    far = attach_to_switch(case, switch, "right", 2)
    switch.add_flows("udp,actions=output:12")
    switch("ovs-appctl upcall/disable-megaflows")
    receiver = far.bind(address(1, 2)[4])
    yield
    for _ in range(500):
        near.deliver(receiver, 1)
    paths = yield
    assert paths.counts() == {
        "left/eth0 out, host/left in, host/right out, right/eth0 in: delivered": 500}


@scenario()
def test_ipsec_in_transport_mode(case):
    site = Site(case.host)
    ends = f"src {ROUTER_EAST[4]} dst {SERVER[4]}"
    for host, direction in ((site.router, "out"), (site.server, "in")):
        host.ip(f"xfrm state add {ends} proto esp spi 1 enc cbc(aes) 0x{'11' * 16}",
                f"xfrm policy add {ends} dir {direction} tmpl proto esp")
    yield
    site.router.deliver(site.server.bind(SERVER[4]), 10)
    paths = yield
    assert paths.counts() == {f"{TO_SERVER}: delivered": 10}
    assert (paths.changes(), paths.one().readers) == ({("end", "decapsulated")}, {THIS_PROCESS})


def tell_netfilter_queue(queue, message, attribute, value):
    body = struct.pack("4xHH", 4 + len(value), attribute) + value + bytes(-len(value) % 4)
    queue.send(struct.pack("IHH8x", 16 + len(body), 0x300 | message, 1) + body)


@scenario()
def test_a_late_verdict_on_a_packet_in_a_queue_of_netfilter(case):
    config, verdict, drop, accept = 2, 1, 0, 1
    site = Site(case.host)
    site.server.rules("input", f"udp dport {PORT} queue num 0")
    site.server.bind(SERVER[4])
    with site.server.entered():
        queue = case.stack.enter_context(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12))
    queue.settimeout(TIMEOUT)
    tell_netfilter_queue(queue, config, 1, struct.pack("!BxH", 1, socket.AF_INET))  # Bind.
    tell_netfilter_queue(queue, config, 2, struct.pack("!IB", 0, 1))  # Copy no data.
    yield
    for answer, delay in ((accept, 0), (drop, 0.5)):
        site.client.send_udp(SERVER[4], 1)
        packet_id = queue.recv(1000)[24:28]
        time.sleep(delay)
        tell_netfilter_queue(queue, verdict, 2, struct.pack("!I", answer) + packet_id)
    paths = yield
    assert {path.kind: path.packets for path in paths} == {"delivered": 1, "dropped": 1}


@pytest.mark.parametrize("kind, name", [
    ("gre local {local[4]} remote {remote[4]}", "gre"),
    ("gretap local {local[4]} remote {remote[4]}", "gre"),
    ("geneve id 42 remote {remote[4]}", "geneve 42"),
    ("ipip local {local[4]} remote {remote[4]}", "ipip"),
], ids=["gre", "gretap", "geneve", "ipip"])
@scenario()
def test_other_tunnels(case, kind, name):
    site = Site(case.host)
    site.add_tunnel(kind)
    yield
    site.client.deliver(site.server.bind(INNER_SERVER[4]), 10)
    paths = yield
    assert paths.counts() == {
        f"{TO_ROUTER}, router/tun0 out, {TO_SERVER}, server/tun0 in: delivered": 10}
    tunnel = f"{name} {ROUTER_EAST[4]} > {SERVER[4]}"
    assert paths.rewrites() == {("router/east out", "encapsulated", tunnel): 10,
                                ("server/tun0 in", "decapsulated", tunnel): 10}


def stack_on_east(site, commands):
    """Puts top0 on both ends of the server's link.  `commands` make it, above {lower}."""
    for host, lower, ours, theirs in ((site.router, "east", 254, 2), (site.server, "eth0", 2, 254)):
        host.ip(*(command.format(lower=lower) for command in commands),
                f"link set top0 address {mac(3, ours)}", *configure("top0", 3, ours, theirs))
    site.router.await_carrier("top0")
    site.server.await_carrier("top0")


STACKED = f"{TO_ROUTER}, router/top0 out, {TO_SERVER}, server/top0 in: delivered"


@pytest.mark.parametrize("offload", ["on", "off"])
@scenario()
def test_a_vlan(case, offload):
    site = Site(case.host)
    site.router.offload("east", f"txvlan {offload}")
    stack_on_east(site, ["link add top0 link {lower} type vlan id 10"])
    yield
    site.client.deliver(site.server.bind(INNER_SERVER[4]), 10)
    paths = yield
    assert paths.counts() == {STACKED: 10}
    assert paths.rewrites()["router/east out", "vlan", "10"] == 10


@scenario()
def test_a_bond(case):
    site = Site(case.host)
    stack_on_east(site, ["link add top0 type bond mode active-backup", "link set {lower} down",
                         "link set {lower} master top0"])
    yield
    site.client.deliver(site.server.bind(INNER_SERVER[4]), 10)
    paths = yield
    assert paths.counts() == {STACKED: 10}


@scenario()
def test_netem_duplicates(case):
    site = Site(case.host)
    site.router.tc("qdisc add dev east root handle 1: netem duplicate 100%")
    receiver = site.server.bind(SERVER[4])
    yield
    site.client.send_udp(SERVER[4], 10)
    for _ in range(20):
        receiver.recv(1000)
    paths = yield
    assert paths.counts() == {f"{FORTH}: delivered": 20}


@scenario()
def test_netem_loses(case):
    site = Site(case.host)
    site.router.tc("qdisc add dev east root handle 1: netem loss 50%")
    receiver = site.server.bind(SERVER[4])
    yield
    site.client.send_udp(SERVER[4], 60)
    drops = site.router.qdisc("east")["drops"]
    for _ in range(60 - drops):
        receiver.recv(1000)
    paths = yield
    assert paths.where(kind="delivered").counts() == {f"{FORTH}: delivered": 60 - drops}
    dropped = paths.where(kind="dropped").one()
    assert (dropped.route, dropped.packets) == (f"{TO_ROUTER}, router/east out", drops)
    assert dropped.qdisc == "netem 1:"


@scenario()
def test_a_qdisc_that_stays_overloaded(case):
    """Its timer sends packets while others are queued and dropped, all in the same few buffers."""
    site = Site(case.host)
    site.limit_rate("rate 20mbit burst 3000 limit 12000")
    receiver, sender = site.server.bind(SERVER[4]), site.client.open_socket(4)
    yield
    sent, read = 1000, 500
    for number in range(sent):
        sender.sendto(bytes(1000), (SERVER[4], PORT))
        if number % 2:
            receiver.recv(1000)
    drops = site.router.qdisc("east")["drops"]
    for _ in range(sent - drops - read):
        receiver.recv(1000)
    paths = yield
    assert paths.where(kind="delivered").counts() == {f"{FORTH}: delivered": sent - drops}
    assert sum(path.packets for path in paths.where(kind="dropped", qdisc="tbf 1:")) == drops
    assert sum(path.packets for path in paths) == sent


@scenario()
def test_fq_codel_drops_from_the_head_of_its_queue(case):
    site = Site(case.host)
    site.limit_rate("rate 200kbit burst 1600 limit 10000")
    site.router.tc("qdisc add dev east parent 1:1 handle 2: fq_codel limit 10")
    receiver, read = site.server.bind(SERVER[4]), []
    yield
    site.client.send_udp(SERVER[4], 100, size=1000)
    wait_for(lambda: read.extend(drain(receiver))
             or len(read) + site.router.qdisc("east")["drops"] == 100, "the queue to drain")
    paths = yield
    assert paths.where(kind="delivered").counts() == {f"{FORTH}: delivered": len(read)}
    dropped = paths.where(kind="dropped", route=f"{TO_ROUTER}, router/east out")
    assert sum(path.packets for path in dropped) == 100 - len(read) > 0


@scenario()
def test_a_qdisc_for_each_queue(case):
    near, far = case.host("near"), case.host("far")
    near.ip(f"link add eth0 index 7 address {mac(1, 1)} numtxqueues 4 numrxqueues 4 type veth "
            f"peer name eth0 index 8 address {mac(1, 2)} netns {far.name}",
            *configure("eth0", 1, 1, 2))
    far.ip(*configure("eth0", 1, 2, 1))
    near.tc("qdisc add dev eth0 root handle 1: mq")
    near.await_carrier("eth0")
    yield
    receiver = far.bind(address(1, 2)[4])
    for _ in range(20):
        near.deliver(receiver, 2)
    paths = yield
    assert paths.counts() == {"near/eth0 out, far/eth0 in: delivered": 40}
    assert all(path.hop("near/eth0 out").qdisc for path in paths)


@pytest.mark.parametrize("sender, receiver", [("eth0", "eth1"), ("eth3", "eth2")])
@scenario()
def test_real_nics(case, sender, receiver):
    """The guest's virtio-net and e1000e share a hub.  What comes back from it is a new packet."""
    near, far = case.host("near"), case.host("far")
    for host, nic, number in ((near, sender, 1), (far, receiver, 2)):
        original = Path(f"/sys/class/net/{nic}/address").read_text().strip()
        run("ip", "link", "set", nic, "netns", host.name)
        case.stack.callback(host.ip, f"link set {nic} down", f"link set {nic} address {original}",
                            f"link set {nic} netns 1")
        host.ip(f"link set {nic} address {mac(1, number)}", *configure(nic, 1, number, 3 - number))
    near.await_carrier(sender)
    far.await_carrier(receiver)
    # QEMU's e1000e would make IP fragments of what it is given to segment.
    near.offload(sender, "tso off")
    far.rules("input", "meta l4proto tcp counter")
    yield
    target = address(1, 2)[4]
    near.deliver(far.bind(target), 20)
    near.transfer(far.bind(target, kind=socket.SOCK_STREAM), 300_000)
    paths = yield
    out, into = f"near/{sender} out: sent", f"far/{receiver} in: delivered"
    assert paths.where(protocol="udp").counts() == {out: 20, into: 20}
    tcp = paths.where(protocol="tcp").to(target)
    assert tcp.counts().keys() == {out, into}
    assert tcp.counts()[into] == far.counted("input")[0]
    assert tcp.counts("segments")[out] == tcp.counts("segments")[into] > 200
    assert tcp.where(kind="delivered").one().readers == {THIS_PROCESS}
