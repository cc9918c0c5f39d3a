"""Namespaces, networks and traffic for the live tests of follow.

The test's own process opens the sockets, inside the namespaces.  So it knows what has arrived
without waiting for a time, and an emulated guest starts no interpreter for each flow.

Outside the guest, no test leaves a packet to a kernel timer.  Some hosts' kernels at times fire no
tracepoint for a timer's work, for perf no more than for follow.
"""
import contextlib
import ctypes
import json
import os
import select
import socket
import struct
from pathlib import Path

from harness import PATIENCE, Lab, run, wait_for

# All addresses come from the ranges for benchmarks and for documentation, so that a filter on them
# matches nothing else on the machine.
OURS = "((ip net 198.18.0.0/15 and not igmp) or ip6 net 2001:db8::/32)"
LENGTH = {4: 24, 6: 64}
UDP_HEADERS = {4: 28, 6: 48}
PORT = 9000

CLONE_NEWNET = 0x40000000
UDP_SEGMENT, UDP_GRO = 103, 104
SO_RCVBUFFORCE, SO_MEMINFO = 33, 55
TCP_FIN_WAIT2, TCP_CLOSE = 5, 7
libc = ctypes.CDLL(None, use_errno=True)


def address(subnet, number):
    """An address in each version of IP."""
    return {4: f"198.18.{subnet}.{number}", 6: f"2001:db8:{subnet}::{number}"}


def mac(subnet, number):
    return f"02:00:00:00:{subnet:02x}:{number:02x}"


def endpoint(host, port):
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


CLIENT, GATEWAY = address(1, 1), address(1, 254)
SERVER, ROUTER_EAST = address(2, 2), address(2, 254)
INNER_SERVER, INNER_ROUTER = address(3, 2), address(3, 254)
SERVICE = address(9, 9)  # No interface has it.


@contextlib.contextmanager
def one_cpu():
    """Each CPU has its own backlog, so a sender that moves can overtake its own packets."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Host(Lab):
    """A namespace, which a test knows by its role."""

    def __init__(self, role, stack):
        self.role, self.stack = role, stack
        super().__init__()

    def create(self):
        run("ip", "netns", "add", self.name)
        self.stack.callback(self.close)
        self.set({"ipv6/conf/default/accept_dad": 0, "ipv6/conf/default/router_solicitations": 0,
                  "ipv4/conf/all/rp_filter": 0, "ipv4/conf/default/rp_filter": 0,
                  "ipv4/ip_forward": 0, "ipv4/ping_group_range": "0 0",
                  "ipv4/icmp_ratemask": 0, "ipv6/icmp/ratelimit": 0, "ipv4/tcp_early_retrans": 0})

    @contextlib.contextmanager
    def entered(self):
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as there:
            assert libc.setns(there.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
            try:
                yield
            finally:
                assert libc.setns(home.fileno(), CLONE_NEWNET) == 0

    def run(self, *argv, **options):
        with self.entered():
            return run(*argv, **options)

    def ip(self, *commands):
        return self.run("ip", "-batch", "-", input="\n".join(commands) + "\n")

    def tc(self, *commands):
        return self.run("tc", "-batch", "-", input="\n".join(commands) + "\n")

    def set(self, settings):
        """Writes to /proc/sys/net."""
        with self.entered():
            for name, value in settings.items():
                Path("/proc/sys/net", name).write_text(str(value))

    def filter_bridged_frames(self, wanted):
        """Whether bridges call the IP firewall depends on the kernel's build, unless it is set."""
        with self.entered():
            for name in Path("/proc/sys/net/bridge").glob("bridge-nf-call-ip*tables"):
                name.write_text(str(int(wanted)))

    def rules(self, hook, *rules, kind="filter"):
        """Adds a chain to nftables."""
        self.run("nft", "-f", "-", input=f"table inet {kind}_{hook} {{\n chain {hook} {{\n"
                 f"type {kind} hook {hook} priority 0\n" + "\n".join(rules) + "\n}\n}\n")

    def counted(self, hook):
        """The packets of each counter in a hook's chain."""
        listing = json.loads(self.run("nft", "-j", f"list table inet filter_{hook}").stdout)
        return [part["counter"]["packets"] for entry in listing["nftables"] if "rule" in entry
                for part in entry["rule"]["expr"] if "counter" in part]

    def qdisc(self, interface):
        return json.loads(self.run("tc", "-s", "-j", "qdisc", "show", "dev", interface).stdout)[0]

    def offload(self, interface, features):
        self.run("ethtool", "-K", interface, *features.split())

    def open_socket(self, version, kind=socket.SOCK_DGRAM, protocol=0):
        with self.entered():
            sock = socket.socket({4: socket.AF_INET, 6: socket.AF_INET6}[version], kind, protocol)
        sock.settimeout(10 * PATIENCE)
        return self.stack.enter_context(sock)

    def bind(self, host, port=PORT, kind=socket.SOCK_DGRAM):
        """A socket whose buffer has room for all that a test sends."""
        sock = self.open_socket(6 if ":" in host else 4, kind)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 23)
        sock.bind((host, port))
        return sock

    def send_udp(self, host, count, port=PORT, size=100):
        sender = self.open_socket(6 if ":" in host else 4)
        for _ in range(count):
            sender.sendto(bytes(size), (host, port))

    def deliver(self, receiver, count, to=None, size=100):
        """Sends datagrams, and reads each at `receiver`.  Returns the address that it saw."""
        to = to or receiver.getsockname()[:2]
        sender = self.open_socket(6 if ":" in to[0] else 4)
        for _ in range(count):
            sender.sendto(bytes(size), to)
            data, source = receiver.recvfrom(1 << 16)
            assert len(data) == size
        return source[0]

    def ping(self, host, count, kind=socket.SOCK_DGRAM):
        """Sends echo requests from a ping socket or a raw one, and reads each reply."""
        version, protocol, request, reply = (6, 58, 128, 129) if ":" in host else (4, 1, 8, 0)
        with self.open_socket(version, kind, protocol) as sock:
            for number in range(count):
                checksum = -((request << 8) + 7 + number) % 0xffff
                sock.sendto(struct.pack("!BxHHH32x", request, checksum, 7, number), (host, 0))
                while sock.recv(1000)[-40] != reply:
                    pass

    def transfer(self, listener, size, to=None):
        """A whole TCP connection, which carries `size` bytes to `listener` and a word back."""
        to = to or listener.getsockname()[:2]
        listener.listen()
        with one_cpu(), self.open_socket(6 if ":" in to[0] else 4, socket.SOCK_STREAM) as client:
            client.connect(to)
            with listener.accept()[0] as server:
                server.settimeout(10 * PATIENCE)
                while size:
                    sent = client.send(bytes(min(size, 1 << 15)))
                    size -= sent
                    while sent:
                        sent -= len(server.recv(sent))
                server.sendall(b"done")
                assert client.recv(4) == b"done"
                client.shutdown(socket.SHUT_WR)
                assert server.recv(1) == b""
                # A delayed ACK of the first FIN would race with the second FIN.
                server.setsockopt(socket.SOL_TCP, socket.TCP_QUICKACK, 1)
                await_state(client, TCP_FIN_WAIT2)
                server.shutdown(socket.SHUT_WR)
                assert client.recv(1) == b""
                await_state(server, TCP_CLOSE)


def await_state(sock, state):
    wait_for(lambda: sock.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 1)[0] == state,
             f"TCP's state {state}")


def drain(receiver):
    """The sizes of the datagrams that wait in a socket."""
    sizes = []
    while select.select([receiver], [], [], 0)[0]:
        sizes.append(len(receiver.recv(1 << 16)))
    return sizes


def dropped_at(receiver):
    """The socket's own count of drops."""
    return struct.unpack("9I", receiver.getsockopt(socket.SOL_SOCKET, SO_MEMINFO, 36))[8]


def configure(interface, subnet, number, *neighbours):
    """Commands of ip.  The neighbours are static, so that no packet waits for ARP."""
    commands = [f"link set {interface} up"]
    for version, length in LENGTH.items():
        commands.append(f"address add {address(subnet, number)[version]}/{length} dev {interface}")
        commands += [f"neighbour add {address(subnet, other)[version]} lladdr {mac(subnet, other)} "
                     f"dev {interface}" for other in neighbours]
    return commands


def default_routes(gateway, table="main"):
    """TCP neither delays an ACK, nor repeats what a loaded machine is slow to answer."""
    return [f"route add default via {gateway[version]} table {table} rto_min 20s quickack 1"
            for version in LENGTH]


def veth(name, peer, subnet, number):
    """The kernel notes the carrier at once only if the two ends differ in their index."""
    return (f"link add {name} index {100 * subnet + number} address {mac(subnet, 254)} type veth "
            f"peer name eth0 index 50 address {mac(subnet, number)} netns {peer.name}")


class Site:
    """client/eth0 <-> router/west, a port of router/br0; router/east <-> server/eth0.

    Without `bridged`, west itself is the client's gateway.
    """

    def __init__(self, make_host, bridged=False):
        self.client, self.router, self.server = map(make_host, ("client", "router", "server"))
        self.router.set({"ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1})
        self.router.filter_bridged_frames(False)
        gateway = "br0" if bridged else "west"
        bridge = [f"link add br0 address {mac(1, 254)} type bridge mcast_snooping 0",
                  "link set west master br0 up"]
        self.router.ip("link set lo up", veth("west", self.client, 1, 1), *bridge * bridged,
                       veth("east", self.server, 2, 2), *configure(gateway, 1, 254, 1),
                       *configure("east", 2, 254, 2))
        self.client.ip("link set lo up", *configure("eth0", 1, 1, 254), *default_routes(GATEWAY))
        self.server.ip("link set lo up", *configure("eth0", 2, 2, 254),
                       *default_routes(ROUTER_EAST))
        self.router.await_carrier("west", *["br0"] * bridged, "east")
        self.client.await_carrier("eth0")
        self.server.await_carrier("eth0")

    def add_tunnel(self, kind):
        """Adds tun0 between the router and INNER_SERVER, and routes the replies through it.

        `kind` is what follows "type" for ip, with {local} and {remote} as in address().
        """
        for host, ours, theirs in ((self.router, 254, 2), (self.server, 2, 254)):
            # Inside the tunnel, these would have addresses that the tests' filters match.
            host.rules("output", "icmpv6 type mld2-listener-report drop")
            link = kind.format(local=address(2, ours), remote=address(2, theirs))
            if kind.split()[0] in ("gre", "ipip", "ip6tnl"):
                host.ip(f"link add tun0 type {link}", *configure("tun0", 3, ours))
            else:
                host.ip(f"link add tun0 address {mac(3, ours)} type {link}",
                        *configure("tun0", 3, ours, theirs))
        self.server.ip(f"rule add from {INNER_SERVER[4]} table 3", *default_routes(INNER_ROUTER, 3))
        self.server.run("ip", "-6", "rule", "add", "from", INNER_SERVER[6], "table", 3)

    def add_vxlan(self, version=4, port=4789):
        self.add_tunnel(f"vxlan id 42 dstport {port} local {{local[{version}]}} "
                        f"remote {{remote[{version}]}}")

    def add_dnat(self, target=SERVER):
        """From port 80 of SERVICE to PORT of `target`."""
        self.router.rules("prerouting", *(
            f"{family} daddr {SERVICE[version]} meta l4proto {{ tcp, udp }} th dport 80 "
            f"dnat {family} to {endpoint(target[version], PORT)}"
            for version, family in ((4, "ip"), (6, "ip6"))), kind="nat")

    def add_snat(self):
        self.router.rules("postrouting", f"ip saddr {CLIENT[4]} masquerade",
                          f"ip6 saddr {CLIENT[6]} masquerade", kind="nat")

    def limit_rate(self, settings="rate 1gbit burst 256k limit 4m"):
        self.router.tc(f"qdisc replace dev east root handle 1: tbf {settings}")


# The hops of a Site that has no bridge.
TO_ROUTER = "client/eth0 out, router/west in"
TO_SERVER = "router/east out, server/eth0 in"
FORTH = f"{TO_ROUTER}, {TO_SERVER}"
BACK = "server/eth0 out, router/east in, router/west out, client/eth0 in"
