"""Drops in each release of OVN, against the packets that the tests send."""
import json
import re
from collections import Counter

import pytest

from flows import by_cause
from harness import dpscope, report, wait_for
from switch_drops import dumped, live, lost_during
from switch import ovn_lab

DUMP = "ovs-ofctl dump-flows br-int"
ROUTER = "02:ff:00:00:00:01"


def packet(port, source=1, to=2, protocol="udp", ip=None, from_ip=None, ttl=64, flags="syn"):
    """From one port of a test's switch to another, or to a MAC address."""
    mac = to if isinstance(to, str) else f"02:00:00:00:09:{to:02x}"
    return (f"eth(src=02:00:00:00:09:{source:02x},dst={mac}),eth_type(0x0800),"
            f"ipv4(src={from_ip or f'10.0.9.{source}'},dst={ip or f'10.0.9.{to}'},"
            f"proto={17 if protocol == 'udp' else 6},tos=0,ttl={ttl},frag=no),"
            f"{protocol}(src=1,dst={port})" + f",tcp_flags({flags})" * (protocol == "tcp"))


def add_switch(lab, name):
    """Its ports NAME1 and NAME2 are on this chassis, and NAME3 is bound nowhere."""
    for number in (1, 2, 3):
        port, address = f"{name}{number}", f"'02:00:00:00:09:0{number} 10.0.9.{number}'"
        lab(f"ovn-nbctl --may-exist ls-add {name} -- lsp-add {name} {port} "
            f"-- lsp-set-addresses {port} {address} -- lsp-set-port-security {port} {address}")
        if number < 3:
            lab(f"ovs-vsctl add-port br-int {port} -- set Interface {port} type=dummy "
                f"external_ids:iface-id={port}; ovn-nbctl wait-until Logical_Switch_Port {port} "
                "up=true; ovn-nbctl --wait=hv sync")


@pytest.fixture
def ovn(release):
    with ovn_lab() as lab:
        # The router's own announcements to the provider network would count meanwhile.
        lab("ovs-vsctl remove Open_vSwitch . external_ids ovn-bridge-mappings")
        add_switch(lab, "a")
        yield lab


def expect(lab, sends, expected):
    assert lost_during(lab, DUMP, sends, "-d") == (expected, expected)


def test_the_labs_traffic_has_one_answer_in_dumps_and_live(release):
    with ovn_lab(3, 5) as lab:
        named, bare = dumped(lab, DUMP, "-d"), dumped(lab, "ovs-ofctl -O OpenFlow15 dump-flows "
                                                           "br-int")
        datapath = dumped(lab, "ovs-appctl dpctl/dump-flows", "-d")
        series, unnamed = (
            json.loads(dpscope("top", "-s", "ovs", "--once", "--json", "-i", "100ms",
                               env={**lab.env, "OVN_RUNDIR": directory}).stdout)["series"]
            for directory in (lab.directory, "."))
        with_tables = dumped(lab, f"{DUMP}; ovs-ofctl dump-tables br-int; "
                                  "ovs-ofctl -O OpenFlow15 meter-stats br-int")
    assert named["kinds"] == {"acl": 104, "port_security": 48, "router_policy": 48}
    for result in (named, bare, with_tables):
        assert [result[key] for key in ("packets", "rejected_packets", "tunnelled_packets")] \
            == [200, 12, 48]
    # The first packet of each eight, and of each two that are rejected, makes the datapath's flow.
    assert (datapath["packets"], datapath["rejected_packets"]) == (175, 6)

    for each in (series, unnamed):
        assert live(each, "ovs.drop_packets").total() == 200
        assert live(each, "ovs.reject_packets").total() == 12
        assert live(each, "ovs.not_lost_packets")["sent into a tunnel"] == 48
    ports = Counter({f"port security of s{s}p{p}": 8 for s in (1, 2, 3) for p in (1, 3)})
    assert live(series, "ovs.drop_packets") == ports + by_cause(
        cause for cause in named["causes"] if cause["kind"] != "port_security")


def test_each_cause_is_named(ovn, release):
    add_switch(ovn, "b")
    ovn("ovn-nbctl --name=of-a acl-add a from-lport 100 'udp.dst == 99' drop "
        "-- --name=of-b acl-add b from-lport 100 'udp.dst == 99' drop "
        "-- --name=late --apply-after-lb acl-add a from-lport 100 'udp.dst == 98' drop "
        "-- --name=loud --log acl-add a to-lport 100 'udp.dst == 97' drop "
        "-- acl-add a to-lport 50 tcp allow-related -- acl-add b to-lport 50 tcp allow-related "
        f"-- lr-add r -- lrp-add r r-a {ROUTER} 10.0.9.254/24 -- lsp-add a a-r "
        "-- lsp-set-type a-r router -- lsp-set-addresses a-r router "
        "-- lsp-set-options a-r router-port=r-a; ovn-nbctl --wait=hv sync")
    unknown = "unknown destination MAC address" if release == "installed" else "No L2 destination"
    expect(ovn, [
        ("a1", 2, packet(99)), ("b1", 3, packet(99)), ("a1", 4, packet(98)), ("a1", 5, packet(97)),
        ("a1", 6, packet(1, from_ip="10.9.9.9")), ("b1", 7, packet(1, ip="10.9.9.9")),
        ("a1", 8, packet(1, to=3)), ("a1", 9, packet(1, to=ROUTER, ip="192.0.2.9")),
        ("a1", 10, packet(1, to=77)), ("a1", 11, packet(1, protocol="tcp", flags="syn|fin|rst")),
        ("a1", 12, packet(1)),
    ], {
        "ACL of-a: udp.dst == 99": 2, "ACL of-b: udp.dst == 99": 3, "ACL late: udp.dst == 98": 4,
        "ACL loud: udp.dst == 97": 5, "port security of a1": 6, "port security of b2": 7,
        "to a port that is bound nowhere": 8, "no route in r": 9, f"{unknown} in a": 10,
        "invalid connection in a": 11})
    found = [each for each in report("run.dps")["findings"] if each["subject"] == "ovs_flow"]
    assert [(each["severity"], each["packets"]) for each in found] == [
        ("loss", count) for count in range(11, 2, -1)]  # Two packets are only a remark.
    assert "invalid connection in a" in found[0]["title"]
    assert found[0]["where"]["bridge"] == "br-int"

    ovn("ovn-nbctl --wait=hv --name=no acl-add b to-lport 100 'udp.dst == 96' reject")
    expect(ovn, [("b1", 12, packet(96))], {})
    (finding,) = [each for each in report("run.dps")["findings"] if each["kind"] == "drops"]
    assert finding["title"].startswith("12 packets were rejected")
    assert "ACL no: udp.dst == 96" in finding["evidence"]

    arp = ("eth(src=02:00:00:00:09:01,dst=ff:ff:ff:ff:ff:ff),eth_type(0x0806),arp(sip=10.0.9.1,"
           "tip=10.0.9.77,op=1,sha=02:00:00:00:09:01,tha=00:00:00:00:00:00)")
    multicast = packet(1, to="01:00:5e:00:00:fb", ip="224.0.0.251")
    assert lost_during(ovn, DUMP, [("a1", 20, arp), ("a1", 20, multicast)]) == ({}, {})

    broadcast = packet(1, source=1, to="ff:ff:ff:ff:ff:ff", ip="255.255.255.255")
    expect(ovn, [("b1", 5, broadcast)], {})
    assert live(report("run.dps")["series"], "ovs.not_lost_packets", "total")[
        "a broadcast's copy to its sender in b"] == 5


def test_tiers_and_the_default_drop(ovn, release):
    has_tiers = release != "installed"
    if has_tiers:
        ovn("ovn-nbctl --tier=0 acl-add a from-lport 200 'udp.dst <= 2' pass")
    ovn(f"ovn-nbctl {'--tier=1' * has_tiers} --name=two"
        " acl-add a from-lport 100 'udp.dst == 2' drop"
        " -- acl-add a from-lport 100 'udp.dst == 3' allow -- acl-add a to-lport 100 1 allow"
        " -- --apply-after-lb acl-add a from-lport 100 1 allow"
        " -- set NB_Global . options:default_acl_drop=true;"
        # ovn-northd 25.03.0 misses the option if it comes with other changes.
        "ovn-appctl -t ovn-northd inc-engine/recompute; ovn-nbctl --wait=hv sync")
    expect(ovn, [("a1", 4, packet(2)), ("a1", 6, packet(3)), ("a1", 9, packet(4))], {
        f"ACL two{' (tier 1)' * has_tiers}: udp.dst == 2": 4,
        "default_acl_drop: no ACL allows it in a": 9})
    (cause,) = [each for each in dumped(ovn, DUMP, "-d")["causes"] if each["acl_name"] == "two"]
    assert cause["acl"].endswith(", tier=1") == has_tiers


def test_sampled_drops(ovn):
    ovn("ovs-vsctl -- --id=@b get Bridge br-int -- --id=@i create IPFIX targets='\"127.0.0.1:9\"' "
        "-- create Flow_Sample_Collector_Set id=1 bridge=@b ipfix=@i;"
        "ovn-nbctl --name=two acl-add a from-lport 100 'udp.dst == 2' drop -- set NB_Global . "
        "options:debug_drop_collector_set=1 options:debug_drop_domain_id=1;"
        "ovn-nbctl --wait=hv sync")
    wait_for(lambda: "actions=sample(" in ovn(f"{DUMP} table=9"), "sampling")
    ovn("ovs-appctl revalidator/purge")
    sends = [("a1", 4, packet(2)), ("a1", 6, packet(1, from_ip="10.9.9.9"))]
    expect(ovn, sends, {"ACL two: udp.dst == 2": 4, "port security of a1": 6})
    datapath = "ovs-appctl dpctl/dump-flows"
    before = dumped(ovn, datapath, "-d")["kinds"]
    for send in sends:
        ovn.send(*send)
    assert Counter(dumped(ovn, datapath, "-d")["kinds"]) - Counter(before) == {
        "acl": 4, "port_security": 6}


def test_a_port_that_leaves_its_tunnel_makes_no_loss(ovn):
    ovn("ovn-sbctl lsp-bind a3 hv2; ovn-nbctl --wait=hv sync")
    expect(ovn, [("a1", 20, packet(1, to=3))], {})
    dpscope("record", "-s", "ovs", "-i", "1h", "--force", "-o", "run.dps", "--", "bash", "-ec",
            f"ovs-appctl netdev-dummy/receive a1 {f'{packet(1, to=3)!r} ' * 15};"
            "ovs-appctl revalidator/wait; ovn-sbctl lsp-unbind a3; ovn-nbctl --wait=hv sync;"
            "ovs-appctl revalidator/wait; ovs-appctl revalidator/wait", env=ovn.env)
    assert not live(report("run.dps")["series"], "ovs.drop_packets", "total")
    expect(ovn, [("a1", 7, packet(1, to=3))], {"to a port that is bound nowhere": 7})


def test_a_switchs_first_local_port_makes_no_loss(ovn):
    """The router floods into a switch whose only port is on the other chassis."""
    ovn("ovn-nbctl lr-add r -- ls-add far -- lsp-add far far1 -- lsp-add far far2 "
        + "".join(f"-- lrp-add r r-{name} {ROUTER} 10.0.{net}.254/24 -- lsp-add {name} {name}-r "
                  f"-- lsp-set-type {name}-r router -- lsp-set-addresses {name}-r router "
                  f"-- lsp-set-options {name}-r router-port=r-{name} "
                  for name, net in (("a", 9), ("far", 8)))
        + "; ovn-nbctl --wait=sb sync; ovn-sbctl lsp-bind far1 hv2; ovn-nbctl --wait=hv sync")
    unresolved = packet(1, to=ROUTER, ip="10.0.8.77")
    ovn.send("a1", 20, unresolved)
    wait_for(lambda: re.search(r"n_packets=[1-9].*reg15=0x800.*TUN_ID", ovn(DUMP)), "a flood")
    dpscope("record", "-s", "ovs", "-i", "1h", "-o", "run.dps", "--", "bash", "-ec",
            "sleep 1; ovs-vsctl add-port br-int far2 -- set Interface far2 type=dummy "
            "external_ids:iface-id=far2; ovn-nbctl wait-until Logical_Switch_Port far2 up=true;"
            f"ovn-nbctl --wait=hv sync; ovs-appctl netdev-dummy/receive a1 {unresolved!r};"
            + "ovs-appctl revalidator/wait;" * 2, env=ovn.env)
    assert not live(report("run.dps")["series"], "ovs.drop_packets", "total")
    assert "unbound_port" not in dumped(ovn, DUMP)["kinds"]


def test_disabled_ports_dead_ends_and_expired_ttls(ovn):
    ovn(f"ovn-nbctl lr-add r -- lrp-add r r-a {ROUTER} 10.0.9.254/24 -- lsp-add a a-r "
        "-- lsp-set-type a-r router -- lsp-set-addresses a-r router "
        "-- lsp-set-options a-r router-port=r-a -- lr-route-add r 192.0.2.0/24 discard "
        "-- lsp-set-enabled a2 disabled; ovn-nbctl --wait=hv sync")
    expect(ovn, [("a1", 5, packet(1, from_ip="10.9.9.9")),
                 ("a1", 3, packet(1, to=ROUTER, ip="192.0.2.9"))], {
        "port security of a1": 5, "discard route in r: ip4.dst == 192.0.2.0/24": 3})
    _, recorded = lost_during(ovn, DUMP, [("a2", 7, packet(1, source=2, to=1)),
                                          ("a1", 4, packet(1, to=ROUTER, ip="10.1.1.1", ttl=1))])
    assert recorded == {"port security of a2": 7}
    assert live(report("run.dps")["series"], "ovs.reject_packets", "total") == {
        "TTL exceeded in r": 4}
    assert by_cause(dumped(ovn, DUMP, "-d")["causes"])["port security of a2 and a1 in a"] == 12
