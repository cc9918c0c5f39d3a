"""Random frames and filters, and two judges: follow's filter, and that of a live tcpdump."""
import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import subprocess

from harness import BUILD, IN_GUEST, run, wait_for
from hosts import SO_RCVBUFFORCE, Host

SO_ATTACH_FILTER = 26
TUNSETIFF, IFF_TUN = 0x400454ca, 1
ETH_P_ALL = 3
MACS = ["02:00:00:00:00:01", "02:00:00:00:01:01", "ff:ff:ff:ff:ff:ff", "01:00:5e:00:00:01"]
IPV4 = ["198.18.0.1", "198.18.0.2", "198.19.200.1", "233.252.0.1"]
IPV6 = ["2001:db8::1", "2001:db8::2", "2001:db8:1::1", "ff0e::db8:0:1"]
PORTS = [53, 80, 443, 9000, 65535]
VLANS = [0, 10, 4094]


def ethernet(ethertype, payload, tags=(), to=MACS[0], source=MACS[1]):
    """`tags` has pairs of a type and a TCI."""
    return (bytes.fromhex((to + source).replace(":", ""))
            + b"".join(struct.pack("!HH", *tag) for tag in tags)
            + struct.pack("!H", ethertype) + payload)


def ipv4(protocol, payload, source=IPV4[0], to=IPV4[1], options=b"", fragment=0, ttl=64):
    return (struct.pack("!BxHxxHBBxx", 0x45 + len(options) // 4, 20 + len(options + payload),
                        fragment, ttl, protocol)
            + socket.inet_aton(source) + socket.inet_aton(to) + options + payload)


def ipv6(protocol, payload, source=IPV6[0], to=IPV6[1]):
    return (struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64)
            + b"".join(socket.inet_pton(socket.AF_INET6, host) for host in (source, to)) + payload)


def udp(port, payload=b""):
    return struct.pack("!HHHxx", 40000, port, 8 + len(payload)) + payload


def random_frame(rng, number):
    pick = rng.choice
    transport = struct.pack("!HH", pick(PORTS), pick(PORTS)) + rng.randbytes(pick([4, 16, 60, 300]))
    ethertype = pick([0x800] * 5 + [0x86dd] * 3 + [0x806, 0x88b5, 38])
    if ethertype == 0x800:
        packet = ipv4(pick([1, 6, 6, 17, 17, 47, 132]), transport, pick(IPV4), pick(IPV4),
                      bytes(pick([0, 0, 0, 4, 40])), pick([0, 0, 0x4000, 0x2000, 9]), pick([1, 64]))
    elif ethertype == 0x86dd:
        packet = ipv6(pick([6, 17, 44, 58]), transport, pick(IPV6), pick(IPV6))
    elif ethertype == 0x806:
        packet = struct.pack("!HHBBH6x4s6x4s", 1, 0x800, 6, 4, pick([1, 2]),
                             socket.inet_aton(pick(IPV4)), socket.inet_aton(pick(IPV4)))
    else:
        packet = pick([b"\x42\x42\3", b"\0\0\0"]) + rng.randbytes(35)
    if rng.random() < 0.15:
        packet = packet[:rng.randint(4, 45)]
    tags = [(pick([0x8100, 0x88a8]), pick(VLANS) | pick([0, 0xa000]))
            for _ in range(pick([0, 0, 0, 0, 1, 1, 2]))]
    return ethernet(ethertype, packet, tags, pick(MACS), f"{MACS[0][:-2]}{number:02x}")


def random_number(rng, depth, has_macs):
    pick = rng.choice
    if depth and rng.random() < 0.6:
        left, right = (random_number(rng, depth - 1, has_macs) for _ in range(2))
        operator = pick(["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"])
        if rng.random() < 0.4:
            right = pick([1, 3, 16, 31] + [0xfffffff0] * (operator not in "<<>>"))
        return f"{pick(['', '', '', '-'])}({left} {operator} {right})"
    if rng.random() < 0.1:
        return "len"
    layer = pick(["ip", "ip", "ip6", "tcp", "udp", "arp"] + ["ether"] * 3 * has_macs)
    offset = pick([rng.randrange(16), rng.randrange(16), rng.randrange(70), rng.randrange(330)])
    if depth and rng.random() < 0.5:
        offset = f"({random_number(rng, depth - 1, has_macs)} & {pick([15, 63])}) + {offset % 20}"
    return f"{layer}[{offset}:{pick([1, 2, 4])}]"


def random_test(rng, has_macs):
    pick = rng.choice
    side, transport = pick(["", "src", "dst"]), pick(["", "tcp", "udp", "sctp"])
    left, right = (random_number(rng, 2, has_macs) for _ in range(2))
    relation = pick(["<", "<=", ">", ">=", "=", "!="])
    return pick([
        f"{side} host {pick(IPV4 + IPV6)}",
        f"{side} net {pick(['198.18.0.0/24', '198.18.0.0/15', '2001:db8::/48'])}",
        f"{transport} {side} port {pick(PORTS)}",
        f"{transport} {side} portrange {pick(['1-80', '81-9000'])}",
        f"tcp[tcpflags] & {pick(['tcp-syn', '(tcp-ack|tcp-rst)'])} {pick(['=', '!='])} 0",
        pick(["ip", "ip6", "arp", "tcp", "udp", "icmp", "icmp6", "proto 47", "ip multicast"]),
        f"{pick(['less', 'greater'])} {pick([42, 54, 100])}",
        f"{left} {relation} {right}",
        f"{left} & {pick([1, 6, 0x80000000])} {pick(['=', '!='])} 0",
        f"{left} {relation} {pick([1, 64, 30000, 0x90000000])}",
    ] + [
        f"ether {side or 'host'} {pick(MACS)}",
        pick(["broadcast", "multicast", "stp", "ether proto 0x88b5", "ether[12:2] = 38"]),
    ] * has_macs)


def random_condition(rng, depth, has_macs):
    if not depth or rng.random() < 0.2:
        return rng.choice(["", "", "not "]) + random_test(rng, has_macs)
    left, right = (random_condition(rng, depth - 1, has_macs) for _ in range(2))
    return f"({left}) {rng.choice(['and', 'or', 'or'])} ({right})"


def random_filter(rng, has_link):
    """Without `has_link`, it asks for no MAC address and no tag."""
    condition, vlan = random_condition(rng, 2, has_link), rng.choice(VLANS)
    if not has_link or rng.random() < 0.5:
        return condition
    # For a live capture, libpcap 1.10.3 gets "(a or b) and vlan 10" wrong, so an ID comes first.
    return rng.choice([f"vlan and ({condition})", f"vlan {vlan} and ({condition})",
                       f"({condition}) and vlan", f"({condition}) and not vlan",
                       f"vlan and vlan {vlan} and ({condition})"])


class Program(ctypes.Structure):
    _fields_ = [("length", ctypes.c_uint), ("instructions", ctypes.c_void_p)]


class Bench:
    """A silent namespace with the veth pair `left` and `right` and the device `tun`.  All that
    arrives is dropped, so a frame passes each of the four hooks once."""

    def __init__(self, stack):
        self.host = host = Host("filter", stack)
        host.set({"ipv6/conf/default/disable_ipv6": 1})
        self.tun = stack.enter_context(self.open_tun())
        host.ip("link add left mtu 9000 type veth peer name right mtu 9000",
                *(f"link set {name} up" for name in ("left", "right", "tun")))
        host.await_carrier("left", "right")
        host.run("nft", "-f", "-", input="table netdev t { chain c { type filter hook ingress "
                 "devices = { right, tun } priority 0; policy drop; }; }\n")
        self.pcap = ctypes.CDLL("libpcap.so")
        self.pcap.pcap_open_live.restype = ctypes.c_void_p
        with host.entered():
            self.sender, self.capture, self.tun_sender = (
                stack.enter_context(socket.socket(socket.AF_PACKET, kind))
                for kind in (socket.SOCK_RAW, socket.SOCK_RAW, socket.SOCK_DGRAM))
            self.capture.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 22)
            self.capture.bind(("right", ETH_P_ALL))
            self.live = ctypes.c_void_p(
                self.pcap.pcap_open_live(b"right", 100, 0, 0, ctypes.create_string_buffer(256)))
            assert self.live
            stack.callback(self.pcap.pcap_close, self.live)
            self.judge = stack.enter_context(subprocess.Popen(
                [BUILD / "tests/filter-judge", BUILD / "tests/filter-judge.bpf.o"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1))
        self.n_told = [0] * 4

    def open_tun(self):
        if IN_GUEST:
            run("modprobe", "tun")
        with self.host.entered():
            tun = open("/dev/net/tun", "r+b", buffering=0)
        fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun", IFF_TUN))
        return tun

    def ask(self, command):
        print(command, file=self.judge.stdin)
        answer = self.judge.stdout.readline()
        assert answer, f"filter-judge failed at: {command}"
        return answer[:-1]

    def load(self, text, how="load"):
        """Returns the ports below 1024 that the filter names."""
        self.n_told = [0] * 4
        return set(map(int, self.ask(f"{how} {text}").split()))

    def verdicts(self, *counts):
        """Waits for so many more packets at each hook.  Returns the verdicts of those with any."""
        def look():
            words = [word[told:] for word, told in zip(self.ask("tell").split(" "), self.n_told)]
            return all(len(word) >= count for word, count in zip(words, counts)) and words

        words = wait_for(look, "the packets")
        self.n_told = [told + len(word) for told, word in zip(self.n_told, words)]
        return [word for word in words if word]

    def through_veth(self, frames):
        with one_cpu():
            for frame in frames:
                self.sender.sendto(frame, ("left", 0))
        return self.verdicts(*[len(frames)] * 4)

    def through_tun(self, frames):
        """Takes the Ethernet headers off."""
        with one_cpu():
            for frame in frames:
                self.tun_sender.sendto(frame[14:], ("tun", int.from_bytes(frame[12:14], "big")))
                self.tun.write(self.tun.read(1000))
        return self.verdicts(*[len(frames)] * 4)

    def filter_capture(self, text):
        """Gives `capture` the filter of a live tcpdump.  False if libpcap refuses it."""
        program = Program()
        if self.pcap.pcap_compile(self.live, ctypes.byref(program), text.encode(), 1, -1):
            return False
        self.captured([])
        self.capture.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                                struct.pack("HP", program.length, program.instructions))
        self.pcap.pcap_freecode(ctypes.byref(program))
        return True

    def captured(self, frames):
        """A digit for each frame.  They must differ in the last byte of their source address."""
        seen = set()
        with contextlib.suppress(BlockingIOError):
            while True:
                seen.add(self.capture.recv(12, socket.MSG_DONTWAIT)[11])
        return "".join(str(int(frame[11] in seen)) for frame in frames)


@contextlib.contextmanager
def one_cpu():
    """Each CPU has a queue of its own for what veth receives, so a move could reorder frames."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(before)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
