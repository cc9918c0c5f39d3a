"""The drop source's places and flows, against frames that the tests make and have dropped."""
import random
import shlex
import struct
from collections import Counter
from ipaddress import ip_address
from pathlib import Path

import pytest

from faulty import CLIENT, CLIENT6, SERVER, SERVER6, Network, traffic
from harness import (BUILD, DPSCOPE, PYTHON, TESTS, Recorder, dpscope, events, export, one, report,
                     run, select, wait_for)

FLOW = ("protocol", "source", "source_port", "destination", "destination_port", "message")
PLACE = ("netns", "interface", "reason", "function")
TCP, UDP, SYN, RST, ACK = 6, 17, 0x02, 0x04, 0x10
MACS = bytes.fromhex("020000000002020000000001")
ICMP = [(1, "icmp", b"\3\4", "too_big"), (1, "icmp", b"\13\0", "error"),
        (1, "icmp", b"\11\0", "discovery"), (1, "icmp", b"\10\0", "")]
ICMP6 = [(58, "icmp6", b"\2\0", "too_big"), (58, "icmp6", b"\1\4", "error"),
         (58, "icmp6", b"\x87\0", "discovery"), (58, "icmp6", b"\x80\0", "")]
XDP = f"obj {BUILD}/tests/programs.bpf.o program dps_xdp_drop_everything"


def ethernet(ethertype, payload, tags=()):
    vlans = b"".join(struct.pack("!HH", tag, 5) for tag in tags)
    return MACS + vlans + struct.pack("!H", ethertype) + payload


def ipv4(source, destination, protocol, payload, n_options=0, offset=0):
    return struct.pack("!BBHHHBBH4s4s", 0x45 + n_options, 0, 20 + 4 * n_options + len(payload), 1,
                       offset, 64, protocol, 0, ip_address(source).packed,
                       ip_address(destination).packed) + b"\1" * 4 * n_options + payload


def ipv6(source, destination, protocol, payload, extensions=(), offset=0):
    for kind in reversed(extensions):
        rest = {44: struct.pack("!BHI", 0, offset << 3, 1), 51: b"\2" + bytes(14)}
        payload, protocol = bytes([protocol]) + rest.get(kind, b"\1" + bytes(14)) + payload, kind
    return struct.pack("!IHBB16s16s", 6 << 28, len(payload), protocol, 64,
                       ip_address(source).packed, ip_address(destination).packed) + payload


def ports(source_port, port, flags=0):
    """A TCP header, whose start is also that of a UDP header."""
    return struct.pack("!HHIIBBHI", source_port, port, 0, 0, 5 << 4, flags, 0, 0)


def frame(source, source_port, port, protocol=UDP, flags=0):
    return ethernet(0x0800, ipv4(source, SERVER, protocol, ports(source_port, port, flags)))


def random_frame(rng):
    """A frame, and the labels that it must get."""
    is_ipv6, tags = rng.random() < 0.5, rng.choice([(), (), (0x8100,), (0x88A8, 0x8100)])
    source, destination = (str(ip_address(rng.randbytes(16 if is_ipv6 else 4))) for _ in range(2))
    if not is_ipv6 and rng.random() < 0.15:
        request = struct.pack("!HHBBH6s4s6s4s", 1, 0x0800, 6, 4, 1, b"", ip_address(source).packed,
                              b"", ip_address(destination).packed)
        return ethernet(0x0806, request, tags), ("arp", source, "", destination, "", "")
    pair = rng.randrange(65536), rng.randrange(65536)
    icmp = ICMP6 if is_ipv6 else ICMP
    protocol, name, header, message = rng.choice([
        (UDP, "udp", ports(*pair, SYN), ""), (TCP, "tcp", ports(*pair, SYN), "syn"),
        (TCP, "tcp", ports(*pair, SYN | ACK), ""), (TCP, "tcp", ports(*pair, RST | ACK), "reset"),
        (132, "132", ports(*pair), ""), (47, "47", ports(*pair), ""), *icmp])
    offset = rng.choice([0, 0, 0, 185])
    is_cut = rng.random() < 0.1
    payload = header[:2] if is_cut else header.ljust(20, b"\0")
    if is_ipv6:
        extensions = rng.sample([0, 43, 51, 60], rng.randrange(3))
        if offset or rng.random() < 0.3:
            extensions.append(44)
        packet = ipv6(source, destination, protocol, payload, extensions, offset)
    else:
        packet = ipv4(source, destination, protocol, payload, rng.choice([0, 0, 1, 10]), offset)
    has_header = not offset and not is_cut
    first, second = map(str, pair) if has_header and protocol in (TCP, UDP, 132) else ("", "")
    labels = name, source, first, destination, second, message if has_header else ""
    return ethernet(0x86DD if is_ipv6 else 0x0800, packet, tags), labels


def sending(lab, interface, frames):
    """The command that sends the frames.  A number among them is a pause."""
    path = Path(f"{lab.name}-{interface}.hex")
    path.write_text("".join((item.hex() if isinstance(item, bytes) else f"sleep {item}") + "\n"
                            for item in frames))
    return [*lab.prefix, PYTHON, "-SE", str(TESTS / "tools" / "send-hex.py"), interface, str(path)]


def record(*commands, options=(), prefix=()):
    """Records the commands, which run in turn, and returns the series."""
    script = "; ".join(map(shlex.join, commands))
    run(*prefix, DPSCOPE, "record", "-s", "drop", "-o", "run.dps", *options, "--",
        "sh", "-ec", script)
    return report("run.dps")["series"]


def totals(series, keys, metric="drop.flow_packets", **labels):
    sums = Counter()
    for entry in select(series, metric, **labels):
        sums[tuple(entry["labels"].get(key, "") for key in keys)] += entry["total"]
    return sums


def add_sink(lab, near="near", far="far"):
    """A veth pair, whose far end drops all that is sent into the near one."""
    lab.add_pair(near, far)
    lab.run("nft", f"table netdev {far} {{ chain in {{ type filter hook ingress device {far} "
                   "priority 0; policy drop; }; }")


@pytest.mark.parametrize("dropper", ["netfilter", "xdpgeneric", "xdpdrv"])
def test_headers_are_parsed_wherever_the_packet_has_got_to(lab, dropper):
    if dropper == "netfilter":
        add_sink(lab)
    else:
        lab.add_pair("near", "far")
        lab.ip(f"link set far {dropper} {XDP}")
    rng = random.Random(dropper)
    frames, labels = zip(*(random_frame(rng) for _ in range(120)),
                         (ethernet(0x88CC, bytes(46)), ("0x88cc", "", "", "", "", "")),
                         (ethernet(0x0800, bytes(46)), ("",) * 6))
    series = record(sending(lab, "near", frames))
    place = {"netns": lab.name, "interface": "far", "in_interface": "far", "stage": "ingress"}
    assert totals(series, FLOW, **place) == Counter(labels)


def test_the_stage_and_the_interfaces_tell_netfilters_hooks_apart(make_lab, spawn):
    network = Network(make_lab, spawn, ipv6=True)
    client, router, server = network.labs
    hooks = [(client, "output", "output", "", "eth0"),
             (client, "postrouting", "egress", "", "eth0"),
             (router, "prerouting", "ingress", "west", ""),
             (router, "forward", "forward", "west", "east"),
             (router, "postrouting", "egress", "west", "east"),
             (server, "input", "input", "eth0", "")]
    expected = Counter()
    for port, (lab, hook, *place) in enumerate(hooks, 9000):
        lab.run("nft", f"table inet t {{ chain {hook} {{ type filter hook {hook} priority 0; "
                       f"udp dport {port} drop; }}; }}")
        for source in (CLIENT, CLIENT6):
            expected[(lab.name, *place, source, str(port))] = 3
    script = f"""if True:
        from socket import *
        for family, address in ((AF_INET, "{SERVER}"), (AF_INET6, "{SERVER6}")):
            for port in [*range(9000, {9000 + len(hooks)})] * 3:
                try:
                    socket(family, SOCK_DGRAM).sendto(b"x", (address, port))
                except PermissionError:
                    pass"""
    series = record([*client.prefix, PYTHON, "-SEc", script],
                    options=["--netns", ",".join(lab.name for lab in network.labs)])
    keys = "netns", "stage", "in_interface", "out_interface", "source", "destination_port"
    assert totals(series, keys, reason="NETFILTER_DROP") == expected


def test_many_flows_merge_into_coarser_rows_and_every_total_stays_exact(lab):
    for name in ("syn", "scan", "spoof", "flood", "quiet"):
        add_sink(lab, name, f"{name}-in")
    rng = random.Random(1)
    flood = [frame(rng.randbytes(4), rng.randrange(65536), rng.randrange(65536))
             for _ in range(9000)]
    series = record(
        sending(lab, "flood", flood),
        sending(lab, "syn", [frame(CLIENT, 2000 + i, 80, TCP, SYN) for i in range(1000)]),
        sending(lab, "scan", [frame(CLIENT, 2000, 1 + i) for i in range(1000)]),
        sending(lab, "spoof", [frame(rng.randbytes(4), 2000 + i, 53) for i in range(1000)]),
        sending(lab, "quiet", [frame(CLIENT, 2000 + i, 9) for i in range(20)]))

    def at(name, *keys):
        return totals(series, keys, netns=lab.name, interface=f"{name}-in")

    assert at("syn", "message", "source", "destination_port") == {("syn", CLIENT, "80"): 1000}
    assert at("scan", "source", "destination") == {(CLIENT, SERVER): 1000}
    assert at("spoof", "destination", "destination_port") == {(SERVER, "53"): 1000}
    assert at("flood", "protocol") == {("udp",): 9000} and len(at("flood", *FLOW)) <= 321
    assert at("quiet", "source_port") == {(str(2000 + i),): 1 for i in range(20)}
    assert totals(series, PLACE) == totals(series, PLACE, "drop.place_packets")
    assert totals(series, ["reason"]) == totals(series, ["reason"], "drop.packets")


def test_with_more_places_than_fit_the_totals_stay_exact_and_a_warning_says_so(lab):
    lab.add_pair("near", "far")
    macs = [struct.pack("!HI", 0x0200, 0x1000 + i) for i in range(300)]
    lab.ip(*(f"link add link far name m{i} address {mac.hex(':')} up type macvlan"
             for i, mac in enumerate(macs)))
    # Each of these kinds of packet has a place of its own.  IPv4 drops them for their checksum.
    kinds = [(protocol, header.ljust(20, b"\0")) for protocol, _, header, _ in ICMP + ICMP6]
    kinds += [(TCP, ports(1, 2, flags)) for flags in (SYN, RST, ACK)]
    kinds += [(protocol, ports(1, 2)) for protocol in (UDP, 2, 47)]
    frames = [mac + ethernet(0x0800, ipv4(CLIENT, SERVER, *kind))[6:]
              for mac in macs for kind in kinds]
    series = record(sending(lab, "near", frames))
    assert "table of 4096 places is full" in events("run.dps", "warning")[0]["message"]
    for metric in ("drop.place_packets", "drop.flow_packets"):
        counts = totals(series, ["netns"], metric, reason="IP_CSUM")
        assert set(counts) == {(lab.name,), ("net:[?]",)} and sum(counts.values()) == 4200
    assert one(series, "drop.packets", reason="IP_CSUM")["total"] == 4200


def test_a_heavy_flow_that_starts_late_gets_a_row_among_many_light_ones(lab):
    add_sink(lab)
    light = [frame(CLIENT, 2000 + i, 9) for i in range(100) for _ in range(2)]
    heavy = [frame("10.0.9.9", 4000, 443)] * 50
    series = record(sending(lab, "near", light + [1.3] + heavy + light + [0.2] + heavy))
    rows = totals(series, ["source", "source_port"], netns=lab.name)
    assert rows["10.0.9.9", "4000"] >= 99 and sum(rows.values()) == 500


def test_a_gso_packet_counts_once_and_has_the_size_of_its_segments(make_lab, spawn):
    network = Network(make_lab, spawn)
    network.router.ip(f"route add {SERVER} dev east mtu 1400")
    network.router.run("nft", "table ip t { chain c { type filter hook forward priority 0; "
                              "counter drop; }; }")
    script = ("from socket import *; s = socket(AF_INET, SOCK_DGRAM);"
              "s.setsockopt(SOL_UDP, 103, 1000);"  # UDP_SEGMENT
              f"s.sendto(bytes(9000), ('{SERVER}', 1)); s.sendto(bytes(72), ('{SERVER}', 2))")
    series = record([*network.client.prefix, PYTHON, "-SEc", script])
    assert "counter packets 2 " in network.router.run("nft", "list ruleset").stdout
    assert totals(series, ["destination_port"], netns=network.router.name) == {("1",): 1, ("2",): 1}
    sizes = {(row["metric"], row["labels"]["destination_port"]): row["value"]
             for row in export("run.dps", "-m", "drop.flow_*_bytes")
             if row["labels"].get("netns") == network.router.name}
    assert sizes == {("drop.flow_largest_bytes", "1"): 1028, ("drop.flow_largest_bytes", "2"): 100,
                     ("drop.flow_mtu_bytes", "1"): 1400, ("drop.flow_mtu_bytes", "2"): 1400}


def test_a_renamed_interface_counts_under_each_name_and_netns_leaves_others_out(make_lab):
    lab, other = make_lab(), make_lab()
    for each in (lab, other):
        each.add_pair("near", "far")
        each.ip(f"link set far xdpgeneric {XDP}")
    Path("rename").write_text("link set far down\nlink set far name new up\n")
    send = sending(lab, "near", [frame(CLIENT, 1, 9)] * 5)
    is_up = f"until ip -n {lab.name} link show near | grep -q 'state UP'; do sleep 0.05; done"
    series = record(send, sending(other, "near", [frame(CLIENT, 1, 9)] * 7),
                    ["ip", "-n", lab.name, "-batch", "rename"], ["sh", "-c", is_up], send,
                    options=["--netns", lab.name])
    assert totals(series, ["netns", "interface"], destination_port=9) == {
        (lab.name, "far"): 5, (lab.name, "new"): 5}


def test_datagrams_left_in_a_closed_socket_are_no_loss_and_name_no_wrong_place(lab, spawn):
    lab.ip("link set lo up")
    recorder = Recorder(spawn, "-s", "drop")
    script = ("from socket import *; s = socket(AF_INET, SOCK_DGRAM); s.bind(('127.0.0.1', 9));"
              "[s.sendto(bytes(size), ('127.0.0.1', 9)) for size in range(0, 2000, 50)]")
    lab.run(PYTHON, "-SEc", script)
    # The kernel empties the socket some time after it was closed.
    wait_for(lambda: '"destination_port":"9"' in dpscope("export", "run.dps").stdout, "the drops")
    recorder.stop()
    places = totals(report("run.dps")["series"], ["netns", "interface"], destination_port=9)
    assert sum(places.values()) == 40 and set(places) <= {("net:[?]", ""), (lab.name, "lo")}
    assert not [entry for entry in report("run.dps")["findings"]
                if entry["whose"].get("port") == 9 or entry["where"].get("netns") == lab.name]


def test_a_socket_that_has_lost_its_route_gives_the_flow(make_lab, spawn):
    network = Network(make_lab, spawn)
    network.serve(network.server, "tcp-deaf", 80, 5)
    script = (f"import os, socket; s = socket.create_connection(('{SERVER}', 80), 5, ('', 4000));"
              "os.system('ip route del default'); s.send(b'x')")
    series = record([*network.client.prefix, PYTHON, "-SEc", script])
    flows = totals(series, ["stage", *FLOW], netns=network.client.name, reason="IP_OUTNOROUTES")
    assert set(flows) == {("output", "tcp", CLIENT, "4000", SERVER, "80", "")}


def test_where_the_program_for_places_fails_it_counts_by_reason_and_says_so(lab):
    lab.ip("link set lo up")
    failing = ["strace", "-fqo", "/dev/null", "-e", "trace=getrandom", "-e",
               "inject=getrandom:error=ENOSYS", "-E", "ASAN_OPTIONS=detect_leaks=0"]
    series = record(traffic(lab, "udp-send", "127.0.0.1", 9, 100), prefix=failing)
    assert "counted only by reason" in events("run.dps", "warning")[0]["message"]
    assert 100 <= one(series, "drop.packets", reason="NO_SOCKET")["total"] < 200
    assert not select(series, "drop.place_packets")
