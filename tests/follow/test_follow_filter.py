"""The filter of follow: what it accepts, and its verdicts at each hook that runs it.

DPSCOPE_FILTERS=N tries N random filters of each kind.
"""
import contextlib
import json
import os
import random
import struct

import pytest

from following import scenario
from harness import IN_GUEST, dpscope, need_root
from hosts import OURS, PORT, SERVER, Site
from packet_filters import (IPV4, IPV6, MACS, Bench, ethernet, ipv4, ipv6, random_filter,
                            random_frame, udp)

N_FILTERS = int(os.environ.get("DPSCOPE_FILTERS", 4 if IN_GUEST else 8))
TO_9000 = ipv4(17, udp(9000))
PLAIN = ethernet(0x800, TO_9000)
OTHER = ethernet(0x800, ipv4(17, udp(9001)))

each_way_to_read = pytest.mark.parametrize("how", ["load", "copy"])


@pytest.fixture(scope="module")
def bench():
    need_root("network namespaces and BPF")
    with contextlib.ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin:/sbin")
        yield Bench(stack)


@each_way_to_read
@pytest.mark.parametrize("has_link", [True, False])
def test_random_filters_agree_with_a_live_tcpdumps(bench, how, has_link):
    rng = random.Random(f"{how} {has_link}")
    frames = [random_frame(rng, number) for number in range(120)]
    if not has_link:
        frames = [frame for frame in frames if frame[12:14] in (b"\x08\x00", b"\x86\xdd")]
    n_selective = 0
    for _ in range(N_FILTERS):
        while not bench.filter_capture(text := random_filter(rng, has_link)):
            pass
        bench.load(text, how)
        verdicts = bench.through_veth(frames)
        expected = bench.captured(frames)
        assert verdicts == [expected] * 4, text
        if not has_link:
            assert bench.through_tun(frames) == [expected] * 4, text
        n_selective += len(set(expected)) == 2
    assert n_selective >= N_FILTERS // 4


@pytest.mark.vm_ci
@each_way_to_read
def test_each_kind_of_load_at_the_end_of_a_packet(bench, how):
    """The last load is of the bytes 100 to 103 behind the Ethernet header."""
    if how == "copy" and os.uname().release.startswith("6.12."):
        pytest.skip("only kernels before 6.2 get copies, and this verifier misjudges their bounds")
    bench.load(f"ether dst {MACS[0]} and ether[12:4] = 0x08004500 and ether[ip[8] & 15:4] != 1 "
               "and udp port 9000 and ip[71] = 7 and udp[80:4] = 0x07070707", how)
    frames = [ethernet(0x800, ipv4(17, udp(9000, b"\7" * size))) for size in (75, 76, 77)]
    assert bench.through_veth(frames) == ["011"] * 4


@pytest.mark.parametrize("text, expected", [
    ("udp port 9000", "1110"),
    ("vlan", "0111"),
    ("not vlan", "1000"),
    ("vlan 10 and udp", "0100"),
    ("(tcp or ip[8] > ether[11]) and vlan (0xa)", "0100"),
    ("vlan 10 and vlan 20 and udp port 9000", "0001"),
])
def test_a_tag_in_the_data_is_like_one_beside_it(bench, text, expected):
    """The kernel takes the outer tag out of the data after the third hook."""
    frames = [ethernet(0x800, TO_9000, tags) for tags in (
        [], [(0x8100, 0x200a)], [(0x88a8, 20)], [(0x88a8, 10), (0x8100, 20)])]
    bench.load(text)
    assert bench.through_veth(frames) == [expected] * 4


def test_vlan_outside_and_inside_of_geneve(bench):
    """libpcap does not optimize such a filter, so all its offsets are computed."""
    def tunnel(outer, inner):
        frame = ethernet(0x800, TO_9000, [(0x8100, inner)])
        header = struct.pack("!xxHI", 0x6558, 7 << 8)
        return ethernet(0x800, ipv4(17, udp(6081, header + frame)), [(0x8100, outer)])

    bench.load("vlan 10 and geneve 7 and vlan 20 and udp port 9000")
    assert bench.through_veth([tunnel(10, 20), tunnel(20, 20), tunnel(10, 10)]) == ["100"] * 4


@pytest.mark.parametrize("text, expected", [
    ("ether host 0:0:0:0:0:0 or broadcast or multicast or ether[0:4] = ether[6:4]", "0"),
    ("ether[0] < 5", "0"),
    ("ether[ip[8] & 1] = 0", "0"),
    (f"ether host {MACS[0]} or udp", "1"),
    (f"not ether host {MACS[0]} and not multicast", "1"),
])
def test_a_packet_without_mac_addresses_has_none_by_accident(bench, text, expected):
    bench.load(text)
    assert bench.through_tun([PLAIN]) == [expected] * 4


@scenario(f"{OURS} and\n(ether src 0:0:0:0:0:0 or udp dst port {PORT})")
def test_follow_takes_a_packet_that_is_dropped_before_it_has_an_ethernet_header(case):
    site = Site(case.host)
    site.client.rules("output", "meta l4proto udp drop")
    yield
    for version in (4, 6):
        for port in (PORT, PORT + 1):
            with pytest.raises(PermissionError):
                site.client.send_udp(SERVER[version], 1, port)
    paths = yield
    assert paths.counts() == {": dropped NETFILTER_DROP": 2}
    assert {port for path in paths for _, _, port in path.flows} == {PORT}


def test_direction_and_interface(bench):
    bench.load("outbound")
    assert bench.through_veth([PLAIN]) == ["1", "1", "0", "0"]
    bench.load(f"inbound and ifindex {bench.host.link('right')['ifindex']}")
    assert bench.through_veth([PLAIN]) == ["0", "0", "1", "1"]
    assert bench.through_tun([PLAIN]) == ["0"] * 4


def test_bytes_beyond_the_linear_part_leave_a_packet_unjudged(bench):
    """A packet socket puts what is longer than a page into fragments."""
    frames = [ethernet(0x88b5, bytes(size)) for size in (3000, 7000, 7001)]
    bench.load("ether[7014] = 0")
    assert bench.through_veth(frames)[0] == ("002" if os.sysconf("SC_PAGESIZE") < 7000 else "001")


@pytest.mark.parametrize("term", ["host 2001:db8::{0}", "(host 198.18.0.{0} and port {0})"])
def test_a_hundred_hosts(bench, term):
    frames = [ethernet(0x86dd, ipv6(17, udp(n), IPV6[2], f"2001:db8::{n}")) if ":" in term else
              ethernet(0x800, ipv4(17, udp(n), IPV4[2], f"198.18.0.{n}")) for n in (1, 100, 101)]
    bench.load(" or ".join(term.format(n) for n in range(1, 101)))
    assert bench.through_veth(frames) == ["110"] * 4


def test_follows_own_programs_load_with_a_long_filter():
    need_root("BPF")
    text = " or ".join(f"(host 198.19.9.{n} and port {n})" for n in range(100))
    text = f"({text}) and ether[ip[8] & 15:4] % len > udp[ip[1]:2] and not ether host {MACS[0]}"
    result = json.loads(dpscope("follow", "--json", text, "--", "true").stdout)
    assert (result["filter"], result["paths"]) == (text, [])


def test_only_ports_count_as_named_ports(bench):
    assert bench.load("tcp dst port 80 or ip6 and src port domain or ip[2:2] = 99") == {53, 80}


@pytest.mark.parametrize("text, expected", [
    ("", "11"),
    ("'udp port 9000'", "10"),
    (' "udp\u00a0dst portrange 8000\u20139000" ', "10"),
    ("\ufeff\u201cudp\tport\u202f9000\u201d\r", "10"),
    ("\u2018udp \\\r  port 9000\u2019", "10"),
    ("udp # not vlan\rand port 9000 # the collector", "10"),
])
def test_a_filter_as_it_is_pasted(bench, text, expected):
    bench.load(text)
    assert bench.through_veth([PLAIN, OTHER]) == [expected] * 4


@pytest.mark.parametrize("text, message", [
    ("udp port", "syntax error"),
    ("udp and\nport 70000", "illegal port number 70000"),
    ("vlan 4096", "4096 greater than maximum 4095"),
    ("ip[0] / 0 = 1", "division by zero"),
    ("ip and ip6", "rejects all packets"),
    ("ip6 protochain 6", "'protochain' needs a loop"),
    ("ether[0xfffff038:4] = 1", "only a socket has"),
    pytest.param("port " + " or ".join(map(str, range(1000))), "it has 1000 terms", id="terms"),
    pytest.param(" or ".join(f"ether[ip[{n}]:4] = 1" for n in range(250)), "room for 16384",
                 id="instructions"),
])
def test_a_bad_filter_is_a_misuse(text, message):
    assert message in dpscope("follow", "-d", "1s", text, status=2).stderr
