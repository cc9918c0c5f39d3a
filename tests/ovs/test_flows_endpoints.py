"""`trace --from --to`: the packet must be the one that a host with those addresses would send."""
import contextlib
import json
import re

import pytest

from flows import flows
from oracle import Oracle
from switch import RELEASES, ovn_lab, use_release

ROUTER, GATEWAY = "02:ff:00:00:00:01", "02:ff:00:00:00:fe"
MADE_UP = "00:00:5e:00:53:01"
NEUTRON_ID = "5c1d6b1e-7a43-4f0c-9d35-0e6f6f1b2a77"


def port(switch, name, addresses, *settings):
    return (f" -- lsp-add {switch} {name} -- lsp-set-addresses {name} '{addresses}'"
            + "".join(f" -- set Logical_Switch_Port {name} '{setting}'" for setting in settings))


def plug(interface, name):
    return (f" -- add-port br-int {interface} -- set Interface {interface} type=dummy"
            f" external_ids:iface-id={name}")


# Ports as Neutron and ovn-kubernetes name them, a tenant that reuses a subnet, and a tagged
# provider network without a router.
MORE = (
    "ovn-nbctl set Logical_Switch sw1 other_config:subnet=10.0.1.0/24"
    " other_config:exclude_ips=10.0.1.1..10.0.1.49 -- ls-add tenant -- ls-add vlan9"
    " -- lsp-add sw2 child s1p1 7 -- lsp-set-addresses child '02:00:00:00:02:09 10.0.2.9'"
    " -- lb-add near 10.0.1.200:80 10.0.1.2:8080 tcp -- ls-lb-add sw1 near"
    + port("sw1", "dyn", "02:00:00:00:01:32 dynamic")
    + port("sw1", "unbound", "02:00:00:00:01:09 10.0.1.9", 'external_ids:"neutron:port_name"=twin')
    + port("sw2", NEUTRON_ID, "02:00:00:00:02:0a 10.0.2.10 10.0.2.11",
           'external_ids:"neutron:port_name"=web')
    + port("sw2", "shop_cart-7d9", "02:00:00:00:02:0c fd00:2::c")
    + port("sw2", "subnet", "02:00:00:00:02:0d", 'port_security="02:00:00:00:02:0d 10.0.2.0/24"')
    + port("tenant", "t1", "02:00:00:00:03:01 10.0.1.3", 'external_ids:"neutron:port_name"=twin')
    + port("tenant", "t2", "02:00:00:00:03:02 10.0.1.2")
    + port("vlan9", "trunk", "unknown", "type=localnet", "options:network_name=other",
           "tag_request=9")
    + port("vlan9", "v1", "02:00:00:00:04:01 192.168.9.1",
           'external_ids:"neutron:cidrs"="192.168.9.1/24"')
    + "; ovs-vsctl add-br br-other -- set Open_vSwitch . "
    "external_ids:ovn-bridge-mappings=phys:br-ex,other:br-other"
    + plug("tap0", NEUTRON_ID) + plug("veth0", "shop_cart-7d9")
    + "".join(plug(name, name) for name in ("dyn", "t1", "t2", "v1"))
    + "; ovn-nbctl wait-until Logical_Switch_Port v1 up=true; ovn-nbctl --wait=hv sync"
    "; ovs-vsctl wait-until Interface patch-br-int-to-trunk 'ofport>0'; ovn-nbctl --wait=hv sync")

SAVE = """
ovsdb-client backup $OVN_SB_DB >sb.db; ovsdb-client backup $OVN_NB_DB >nb.db
ovsdb-client backup >conf.db
for form in names no-names; do
    mkdir $form
    ovs-ofctl -O OpenFlow15 --$form dump-flows br-int >$form/br-int
    ovs-ofctl -O OpenFlow15 dump-groups br-int >>$form/br-int
done
"""


@pytest.fixture(scope="module", params=RELEASES)
def lab(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        saved = tmp_path_factory.mktemp("lab")
        patch.chdir(saved)
        patch.setenv("LAB_TRAFFIC_SWITCHES", "0")
        use_release(request.param, patch)
        with ovn_lab(2, 4) as switch:
            switch(f". {switch.directory}/env; {MORE}; {SAVE}")
            switch.saved = saved
            yield switch


def trace(lab, ends, form="no-names", databases=("sb", "nb"), config=True, status=0):
    source, target, *words = ends.split()
    args = ["-i", lab.saved / form / "br-int", *["-i", lab.saved / "conf.db"] * config]
    args += [f"--ovn{name}-db={lab.saved}/{name}.db" for name in databases]
    done = flows("", *args, "trace", "--json", "--from", source, "--to", target, *words,
                 status=status)
    return done.stderr if status else json.loads(done.stdout)


def sent(interface, source_mac, target_mac, source, target, protocol="icmp", number=0):
    """A packet in the order of fields that ofproto/trace needs."""
    six = "6" * (":" in source)
    net = "ipv6" if six else "nw"
    rest = (f"{protocol}_src=49152,{protocol}_dst={number}" if number
            else "icmpv6_type=128" if six else "icmp_type=8")
    return (f"{protocol}{six},in_port={interface},dl_src={source_mac},dl_dst={target_mac},"
            f"{net}_src={source},{net}_dst={target},nw_ttl=64,{rest}"
            + ",tcp_flags=syn" * (protocol == "tcp"))


def mac(switch, number):
    return f"02:00:00:00:{switch:02x}:{number:02x}"


def from_s1p1(target_mac, target, *more):
    return sent("s1p1", mac(1, 1), target_mac, "fd00:1::1" if ":" in target else "10.0.1.1", target,
                *more)


def request_for(target):
    return (f"arp,in_port=s1p1,dl_src={mac(1, 1)},dl_dst=ff:ff:ff:ff:ff:ff,arp_op=1,"
            f"arp_spa=10.0.1.1,arp_tpa={target},arp_sha={mac(1, 1)}")


# The ends and words, the packet, and the interface that it reaches if it is one of the lab's VMs.
PACKETS = [
    ("s1p1 s1p2", from_s1p1(mac(1, 2), "10.0.1.2"), "s1p2"),
    ("s1p1 s2p3 tcp:443", from_s1p1(ROUTER, "10.0.2.3", "tcp", 443), "s2p3"),
    ("10.0.1.1 10.0.2.3 TCP:22", from_s1p1(ROUTER, "10.0.2.3", "tcp", 22), None),
    ("s1p1 10.0.1.2 sctp:9", from_s1p1(mac(1, 2), "10.0.1.2", "sctp", 9), None),
    ("s1p1 s1p4", from_s1p1(mac(1, 4), "10.0.1.4"), None),
    ("s1p1 s2p3 udp:53 ipv6", from_s1p1(ROUTER, "fd00:2::3", "udp", 53), "s2p3"),
    ("s1p1 fd00:1::2 udp:53", from_s1p1(mac(1, 2), "fd00:1::2", "udp", 53), "s1p2"),
    ("s1p1 shop/cart-7d9", from_s1p1(ROUTER, "fd00:2::c"), "veth0"),
    ("s1p1 dyn", from_s1p1(mac(1, 50), "10.0.1.50"), "dyn"),
    ("s1p1 child", from_s1p1(ROUTER, "10.0.2.9"), "s1p1"),
    ("s1p1 r0-sw1", from_s1p1(ROUTER, "10.0.1.254"), "s1p1"),
    ("s1p1 172.30.0.1 tcp:80", from_s1p1(ROUTER, "172.30.0.1", "tcp", 80), None),
    ("s1p1 lb1", from_s1p1(ROUTER, "172.30.0.1", "tcp", 80), None),
    (f"{mac(1, 1)} {mac(1, 2)}", from_s1p1(mac(1, 2), "10.0.1.2"), "s1p2"),
    ("s1p1 10.0.1.200 tcp:80", from_s1p1(ROUTER, "10.0.1.200", "tcp", 80), None),
    ("s1p1 203.0.113.5", from_s1p1(ROUTER, "203.0.113.5"), None),
    ("s1p1 10.0.1.255", from_s1p1("ff:ff:ff:ff:ff:ff", "10.0.1.255"), None),
    ("s1p1 239.129.2.3", from_s1p1("01:00:5e:01:02:03", "239.129.2.3"), None),
    ("s1p1 s1p2 arp", request_for("10.0.1.2"), "s1p1"),
    ("s1p1 s2p2 arp", request_for("10.0.1.254"), "s1p1"),
    ("s1p1 s1p2 ip_src=10.9.9.9,nw_ttl=1",
     sent("s1p1", mac(1, 1), mac(1, 2), "10.9.9.9", "10.0.1.2").replace("=64", "=1"), None),
    ("s1p1 s1p2 udp udp_dst=53", from_s1p1(mac(1, 2), "10.0.1.2", "udp", 53), "s1p2"),
    ("web s1p2", sent("tap0", mac(2, 10), ROUTER, "10.0.2.10", "10.0.1.2"), "s1p2"),
    (f"{NEUTRON_ID} s2p1", sent("tap0", mac(2, 10), mac(2, 1), "10.0.2.10", "10.0.2.1"), "s2p1"),
    ("10.0.2.11 s2p1", sent("tap0", mac(2, 10), mac(2, 1), "10.0.2.11", "10.0.2.1"), "s2p1"),
    ("veth0 s2p1", sent("veth0", mac(2, 12), mac(2, 1), "fd00:2::c", "fd00:2::1"), None),
    ("child s2p1", sent("s1p1,dl_vlan=7", mac(2, 9), mac(2, 1), "10.0.2.9", "10.0.2.1"), "s2p1"),
    ("t1 10.0.1.2", sent("t1", mac(3, 1), mac(3, 2), "10.0.1.3", "10.0.1.2"), "t2"),
    ("203.0.113.5 198.51.100.2",
     sent("patch-br-int-to-provider", MADE_UP, GATEWAY, "203.0.113.5", "198.51.100.2"), None),
    ("198.51.100.254 s2p1", sent("patch-br-int-to-provider", "02:ee:00:00:00:02", GATEWAY,
                                 "198.51.100.254", "10.0.2.1"), "s2p1"),
    ("203.0.113.5 v1",
     sent("patch-br-int-to-trunk,dl_vlan=9", MADE_UP, mac(4, 1), "203.0.113.5", "192.168.9.1"),
     "v1"),
    ("v1 203.0.113.5",
     sent("v1", mac(4, 1), "00:00:5e:00:53:02", "192.168.9.1", "203.0.113.5"), None),
]


def ask(lab, packet):
    with contextlib.closing(Oracle(lab)) as oracle:
        return oracle.trace("br-int", packet)


def as_read(lab, packet):
    """All fields of the packet, as Open vSwitch has read them."""
    # It prints the type of ICMPv6 under a name that it does not take.
    packet = packet.replace("icmp_type=128", "icmpv6_type=128")
    return ask(lab, packet).text.splitlines()[0]


def check(lab, ends, ours, expected, receiver):
    assert as_read(lab, ours["packet"]) == as_read(lab, expected), ends
    if receiver:
        ports = [output["port"] for output in ours["outputs"]]
        assert ports == ask(lab, expected).outputs == [receiver], ends


def test_packets_are_those_that_the_hosts_would_send(lab):
    for ends, expected, receiver in PACKETS:
        check(lab, ends, trace(lab, ends), expected, receiver)


@pytest.mark.parametrize("form", ["names", "no-names"])
def test_flows_and_the_southbound_database_are_enough(lab, form):
    for ends in ("s1p1 s2p3 tcp:443", "child s2p1", "web s1p2", "t1 10.0.1.2"):
        packet = trace(lab, ends, form, ["sb"], config=False)["packet"]
        expected = next(packet for name, packet, _ in PACKETS if name == ends)
        assert as_read(lab, packet) == as_read(lab, expected), ends
    assert "add --ovnnb-db" in trace(lab, "s1p1 dyn", form, ["sb"], config=False, status=1)


def test_what_is_assumed_is_said(lab):
    for ends, words in [("s1p1 s2p3", "router r0 (port r0-sw1)"),
                        ("s1p1 172.30.0.1 tcp:81", "load balancer lb1, but only for tcp:80."),
                        ("s2p1 t1", "s1p3 in sw1 has the same address as t1"),
                        ("web s1p2", "has several addresses"),
                        ("s1p1 s2p2 arp", "for the gateway, 10.0.1.254"),
                        ("203.0.113.5 v1", "from outside, by the port trunk of vlan9"),
                        ("203.0.113.5 v1", "source MAC is made up"),
                        ("v1 203.0.113.5", "its MAC is made up"),
                        ("198.51.100.3 s2p1", "NAT address of 10.0.2.2")]:
        assert words in " ".join(trace(lab, ends)["notes"]), ends


def test_nothing_is_guessed(lab):
    for ends, words in [("s1p4 s1p1", "s1p4 is bound to another chassis, hv2"),
                        ("unbound s1p1", "unbound is not bound"),
                        ("s1p1 wep", "--to: no port, .* 'wep' .did you mean 'web'"),
                        ("twin s1p1", "several ports: (?=.*unbound in sw1)(?=.*t1 in tenant)"),
                        ("10.0.1.3 s1p1", "(?=.*s1p3 in sw1)(?=.*t1 in tenant)"),
                        ("10.0.1.77 s1p1", "subnet of sw1, but no port has it"),
                        ("s1p1 10.0.1.77", "no port has 10.0.1.77"),
                        ("172.30.0.1 s1p1", "VIP of the load balancer lb1"),
                        ("s1p1 172.30.0.1:80", "as in tcp:80"),
                        ("s1p1 r0", "r0 is a router; name one of its ports"),
                        ("s1p1 10.0.2.300", "nor is it a valid address"),
                        ("s1p1 subnet", "no IP address of subnet"),
                        ("r0-sw1 s1p1", "a router's port"),
                        ("t1 8.8.8.8", "tenant, which has no router"),
                        ("8.8.8.8 t1", "several ports: (?=.*provider)(?=.*trunk)"),
                        ("dyn shop/cart-7d9", "only IPv4, and .* only IPv6")]:
        assert re.search(words, trace(lab, ends, status=1)), ends
    for words in ("tcp", "tcp:0", "tcp:65536", "tcp:ssh", "icmp:8", "tcp:1 udp:2", "http",
                  "arp ipv6", "tp_dst=22", "nw_src=x", "colour=red"):
        assert trace(lab, f"s1p1 s1p2 {words}", status=2), words


def test_pods_are_found_without_ovn(switch, tmp_path):
    """The bridge has Antrea's notes on its ports, and its guard against spoofed ARP."""
    switch.add_bridge("br-int")
    switch("ovs-vsctl add-port br-int antrea-gw0 -- set Interface antrea-gw0 type=dummy" + "".join(
        f" -- set Port br-int-{end} external_ids:pod-namespace=shop external_ids:pod-name={end}"
        f" external_ids:attached-mac='\"{mac(0, n)}\"' external_ids:ip-address=10.10.0.{n}"
        for n, end in ((2, "in"), (3, "out"))))
    switch(f"ovs-ofctl add-flow br-int arp,in_port=antrea-gw0,arp_spa=10.10.0.1,"
           f"arp_sha={mac(0, 1)},actions=normal;"
           f"ovs-ofctl add-flow br-int ip,dl_dst={mac(0, 1)},actions=antrea-gw0;"
           f"ovs-ofctl add-flow br-int ip,dl_dst={mac(0, 3)},actions=br-int-out;"
           f"ovs-ofctl dump-flows br-int >br-int; ovsdb-client backup >conf.db")
    switch.saved = tmp_path
    for ends, expected, receiver in [
            ("shop/in shop/out",
             sent(1, mac(0, 2), mac(0, 3), "10.10.0.2", "10.10.0.3"), "br-int-out"),
            ("10.10.0.2 10.96.0.1",
             sent(1, mac(0, 2), mac(0, 1), "10.10.0.2", "10.96.0.1"), "antrea-gw0"),
            ("antrea-gw0 10.10.0.3",
             sent("antrea-gw0", mac(0, 1), mac(0, 3), "10.10.0.1", "10.10.0.3"), "br-int-out")]:
        check(switch, ends, trace(switch, ends, ".", []), expected, receiver)
