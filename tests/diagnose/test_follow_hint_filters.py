"""The follow command of a finding, for the flows of made-up recordings.  tcpdump is the judge."""
import html
import ipaddress
import random
import re
import shlex
import shutil
import struct
from pathlib import Path

import pytest

import dps
from harness import dpscope, need, report, run

FLOW_LABELS = ("netns interface reason function in_interface out_interface stage protocol source "
               "source_port destination destination_port message").split()
NUMBERS = {"icmp": 1, "tcp": 6, "udp": 17, "icmp6": 58}
A, B, C, X, Y = "10.0.1.1", "10.0.1.2", "10.0.1.9", "10.0.2.2", "10.0.2.3"


def record(*groups, reason="TC_INGRESS"):
    """Each group of (protocol, source, port, destination, port) is lost in a namespace of its own.
    """
    def table(name, labels, metric, **more):
        return dps.Table("drop", labels, [dps.Metric(metric, **more)], name=name, title="",
                         row_flags=dps.ROW_ALERT)

    places = {(f"n{i}", "eth0", reason, "f"): flows for i, flows in enumerate(groups)}
    recording = dps.Recording(table("places", FLOW_LABELS[:4], "drop.place_packets", role=dps.LOSS),
                              table("flows", FLOW_LABELS, "drop.flow_packets"))
    for tick in (0, 1):
        recording.frame(tick * dps.SECOND, {place: [tick * 100 * len(flows)]
                                            for place, flows in places.items()}, 0)
        recording.frame(tick * dps.SECOND, {
            (*place, "eth0", "", "ingress", *map(str, flow), ""): [tick * 100]
            for place, flows in places.items() for flow in flows}, 1)
    return recording.save()


def filters(*groups, **options):
    found = {each["where"]["netns"]: each["follow"]
             for each in report(record(*groups, **options))["findings"]}
    commands = [found[f"n{i}"] for i in range(len(groups))]
    assert all(re.fullmatch(r"dpscope follow '[a-z0-9 .:/()-]+'", each)
               for each in commands if each), commands
    return [each and shlex.split(each)[2] for each in commands]


def frame(protocol, source, source_port, destination, destination_port):
    addresses = [ipaddress.ip_address(each).packed for each in (source, destination)]
    ports = struct.pack("!HH", source_port or 0, destination_port or 0) + bytes(16)
    if protocol == "arp":
        ethertype, body = 0x806, b"\0\1\x08\0\6\4\0\1" + b"".join(bytes(6) + a for a in addresses)
    elif ":" in source:
        ethertype, body = 0x86dd, struct.pack(
            "!IHBB", 6 << 28, 20, NUMBERS.get(protocol, protocol), 64) + b"".join(addresses) + ports
    else:
        ethertype, body = 0x800, struct.pack(
            "!HHIBBH", 0x4500, 40, 0, 64, NUMBERS.get(protocol, protocol), 0
        ) + b"".join(addresses) + ports
    return bytes(12) + struct.pack("!H", ethertype) + body


def tcpdump(*args):
    need(shutil.which("tcpdump"), "needs tcpdump")
    return run("tcpdump", *args).stdout


def matched(expression, flows):
    """Those of the flows whose packets tcpdump lets through.  A packet's time is its index."""
    capture = struct.pack("<IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)
    for index, flow in enumerate(flows):
        packet = frame(*flow)
        capture += struct.pack("<IIII", index, 0, len(packet), len(packet)) + packet
    Path("flows.pcap").write_bytes(capture)
    printed = tcpdump("-nqtt", "-r", "flows.pcap", expression)
    return {flows[int(index)] for index in re.findall(r"^(\d+)\.000000 ", printed, re.M)}


def test_the_filter_is_as_short_as_is_exact():
    cases = {
        f"udp and src host {A} and dst host {X} and dst port 9000":
            [("udp", A, port, X, 9000) for port in (40000, 40001)],
        "tcp and src host fd00::1 and dst host fd00::2 and src port 443":
            [("tcp", "fd00::1", 443, "fd00::2", port) for port in (40000, 40001)],
        f"icmp and src host ({A} or {B}) and dst host {X}":
            [("icmp", source, "", X, "") for source in (A, B)],
        f"arp and src host {A} and dst host {X}": [("arp", A, "", X, "")],
        f"proto 47 and src host {A} and dst host {X}": [(47, A, "", X, "")],
        f"proto 136 and src host {A} and dst host {X}": [(136, A, 40000, X, 9)],
        "ether proto 0x88b5": [("0x88b5", "", "", "", "")],
        f"udp and dst host {X} and dst port 53": [("udp", A, 40000, X, 53), ("udp", "", "", X, 53)],
        f"udp and src host {A} and dst host {X}":
            [("udp", A, 40000, X, 53), ("udp", A, "", X, "")],
        f"src host {A} and dst host {X} and (icmp or (tcp and dst port 22))":
            [("icmp", A, "", X, ""), ("tcp", A, 40000, X, 22)],
        f"tcp and src host {A} and dst net 10.9.0.0/27 and dst portrange 1-20":
            [("tcp", A, 40000, f"10.9.0.{n}", n) for n in range(1, 21)],
        None: [("udp", "", "", "", "")],
    }
    assert filters(*cases.values()) == list(cases)
    for expression in filter(None, cases):
        assert "ret" in tcpdump("-d", "-y", "EN10MB", expression)


def test_a_fragment_of_ipv6_is_not_asked_for_its_port():
    assert filters([("udp", "fd00::1", 40000, "fd00::2", 53)], reason="FRAG_REASM_TIMEOUT") == [
        "udp and src host fd00::1 and dst host fd00::2"]


def random_flow(rng, families, protocols):
    protocol = rng.choice(protocols)
    sources, destinations = ([A, B, C], [X, Y]) if protocol == "arp" else rng.choice(families)
    ports = ("", "")
    if protocol in ("tcp", "udp", 132):
        ports = rng.choice([(40000, 53), (40000, 80), (40000, rng.randrange(1, 999)), (53, 40000)])
    return protocol, rng.choice(sources), ports[0], rng.choice(destinations), ports[1]


@pytest.mark.parametrize("seed", range(2))
def test_it_matches_every_lost_flow_and_of_a_few_no_other(seed):
    rng = random.Random(seed)
    families = [([A, B, C, "10.0.1.77", "10.3.0.1"], [X, Y]),
                (["fd00::1", "fd00::1:0", "fe80::1", "::ffff:1.2.3.4"], ["fd00:2::2", "::1"])]
    protocols = ["tcp", "udp", "icmp", "icmp6", 47, 132]
    groups = []
    for _ in range(20):
        kinds = (rng.sample(families, rng.choice([1, 1, 2])),
                 rng.sample(protocols, rng.choice([1, 1, 2, 6])) if rng.random() < .9 else ["arp"])
        groups.append({random_flow(rng, *kinds) for _ in range(rng.choice([1, 2, 3, 4, 9, 40]))})
    others = {random_flow(rng, families, [*protocols, "arp"]) for _ in range(1500)}
    for lost, expression in zip(groups, filters(*groups)):
        found = matched(expression, list(lost | others))
        assert found == lost if len(lost) <= 4 else found >= lost, (expression, lost)


def test_no_label_gets_into_the_command():
    odd = ["'; touch pwned; '", "$(id)", "1 or 1", "10.0.1.1'", "53\n", "-1", "99999", "0x1'",
           "fe80::1%eth0", "example.org", "UDP"]
    sound = ("udp", A, 40000, X, 53)
    expected = {0: f"ip and src host {A} and dst host {X}",
                1: f"udp and dst host {X} and dst port 53",
                3: f"udp and src host {A} and dst port 53",
                4: f"udp and src host {A} and dst host {X}"}
    for field, expression in expected.items():
        groups = [[(*sound[:field], label, *sound[field + 1:])] for label in odd]
        assert set(filters(*groups)) == {expression}
    assert filters([(odd[0],) * 5], [("udp", A, 40000, "fd00::2", 53)]) == [
        None, "udp and dst host fd00::2 and dst port 53"]


def test_it_ends_the_finding_unwrapped_in_every_output():
    source, destination = "fd00:1111:2222:3333::1", "fd00:4444:5555:6666::2"
    expression = f"udp and src host {source} and dst host {destination} and dst port 9"
    command = f"dpscope follow '{expression}'"
    path = record([("udp", source, 40000, destination, 9)])
    (finding,) = report(path)["findings"]
    assert finding["follow"] == command and finding["advice"].endswith(" " + command)
    for args in (["report", path], ["top", "--once", path]):
        assert re.search(f"Try: .*\n(   .*\n)*   {command}\n(?!   )", dpscope(*args).stdout)
    dpscope("report", path, "-o", "report", "--format", "html,md")
    assert f"\n\n          {command}\n\n" in Path("report/report.md").read_text()
    assert f">{command}</pre></li>" in html.unescape(Path("report/report.html").read_text())
