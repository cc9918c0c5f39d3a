"""`explain` on the datapath flows that a real switch has made of its rules."""
import contextlib
import os
import random
import re
import socket
import struct
from collections import Counter

import pytest

from datapaths import explained, session
from oracle import Oracle
from pipelines import IPV4, IPV6, L4_PORTS, MACS, PORTS, Pipeline
from switch import ovn_lab
from test_flows_trace_oracle import add_bridges, install

N_PIPELINES = int(os.environ.get("DPSCOPE_TRACE_PIPELINES", "1"))
N_PACKETS = 20

# Open vSwitch aborts if a real packet recirculates while it has an action set.
FLAVOURS = {
    "labels": {"stack", "loops", "mpls"},
    "conntrack": {"ct", "stack", "patch"},
    "groups": {"clone", "ct", "groups"},
    "lengths": {"length", "ct", "clone"},
}


def packet(chance):
    pick = chance.choice
    ports = f"(src={pick(L4_PORTS)},dst={pick(L4_PORTS)})"
    ttl = pick([64, 64, 64, 2, 1])
    ipv4 = (f"eth_type(0x0800),ipv4(src={pick(IPV4)},dst={pick(IPV4)},proto={{}},"
            f"tos={pick([0, 40])},ttl={ttl},frag=no),")
    ipv6 = (f"eth_type(0x86dd),ipv6(src={pick(IPV6)},dst={pick(IPV6)},label=0,proto={{}},tclass=0,"
            f"hlimit={ttl},frag=no),")
    payload = pick([
        ipv4.format(6) + "tcp" + ports, ipv4.format(6) + "tcp" + ports,
        ipv4.format(17) + "udp" + ports, ipv4.format(1) + "icmp(type=8,code=0)",
        ipv6.format(6) + "tcp" + ports, ipv6.format(17) + "udp" + ports,
        f"eth_type(0x0806),arp(sip={pick(IPV4)},tip={pick(IPV4)},op=1,sha={MACS[0]},tha={MACS[1]})",
        "eth_type(0x8847),mpls(label=7,tc=0,ttl=64,bos=1)"])
    if chance.random() < 0.25:
        payload = f"eth_type(0x8100),vlan(vid={pick([5, 6])},pcp=1),encap({payload})"
    return f"eth(src={pick(MACS[:3])},dst={pick(MACS)}),{payload}"


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_the_flows_of_random_pipelines_never_differ_from_them(switch, flavour):
    add_bridges(switch)
    counts = Counter()
    with contextlib.closing(Oracle(switch)) as oracle:
        for seed in range(N_PIPELINES):
            pipeline = Pipeline(random.Random(f"{flavour} {seed}"), FLAVOURS[flavour])
            install(switch, "br-a", pipeline)
            install(switch, "br-b", Pipeline(pipeline.chance, FLAVOURS[flavour] - {"patch"}))
            oracle.ask("revalidator/purge")
            for port in PORTS:
                oracle.ask("netdev-dummy/receive", f"a{port}",
                           *(packet(pipeline.chance) for _ in range(N_PACKETS)))
            oracle.ask("revalidator/wait")
            flows = explained(*session(switch, "br-a", "br-b", verbose=seed % 2 == 0,
                                       names=seed % 3 == 1))
            wrong = [flow for flow in flows if flow["agreement"] == "differs"]
            assert not wrong, "{match} {actions}: {reason}".format(**wrong[0])
            counts.update(flow["agreement"] for flow in flows)
    assert counts["agrees"] > 2 * counts["unknown"], counts


def ipv4(source, destination, protocol, payload):
    header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 20 + len(payload), 0, 64, protocol, 0,
                         socket.inet_aton(source), socket.inet_aton(destination))
    checksum = -sum(struct.unpack("!10H", header)) % 0xffff
    return b"\x08\x00" + header[:10] + struct.pack("!H", checksum) + header[12:] + payload


def udp(port, payload):
    return struct.pack("!4H", 68, port, 8 + len(payload), 0) + payload


def send_from_other_chassis(lab):
    """A datagram from s1p4 to s1p1, in Geneve."""
    switch, source, destination, mac = lab(
        "ovn-sbctl get Datapath_Binding sw1 tunnel_key -- get Port_Binding s1p4 tunnel_key"
        " -- get Port_Binding s1p1 tunnel_key; ovs-vsctl get Interface br-ex mac_in_use").split()
    inner = (bytes.fromhex("020000000101 020000000104")
             + ipv4("10.0.1.4", "10.0.1.1", 17, udp(53, b"")))
    geneve = struct.pack("!BBHIHBBHH", 2, 0x40, 0x6558, int(switch) << 8, 0x102, 0x80, 1,
                         int(source), int(destination))
    outer = (bytes.fromhex(mac.strip('"').replace(":", "") + "02ee00000002")
             + ipv4("192.0.2.2", "192.0.2.1", 17, udp(6081, geneve + inner)))
    lab.send("uplink", 1, outer.hex())


def test_ovn_s_flows_agree_until_an_acl_changes(release):
    with ovn_lab(1, 4) as lab:
        send_from_other_chassis(lab)
        lab.send("s1p1", 1, (bytes.fromhex("ffffffffffff 020000000101") + ipv4(
            "0.0.0.0", "255.255.255.255", 17, udp(67, bytes(240)))).hex())
        rules, datapath = session(lab, "br-int", "br-ex")
        lab("ovsdb-client backup unix:$OVN_RUNDIR/ovnsb_db.sock >sb.db;"
            "ovsdb-client backup unix:$OVN_RUNDIR/ovnnb_db.sock >nb.db;"
            "ovn-nbctl --wait=hv acl-add pg1 to-lport 1500"
            " 'outport == @pg1 && tcp.dst == 22' allow")
        later_rules, _ = session(lab, "br-int", "br-ex")
    flows = explained(rules, datapath, "--ovnsb-db", "sb.db", "--ovnnb-db", "nb.db")
    assert len(flows) == datapath.count("ufid:") > 50
    for flow in flows:
        is_open = re.search("slow_path|tnl_pop|uplink", flow["actions"].split("tnl_push")[0])
        assert flow["agreement"] == ("unknown" if is_open else "agrees"), flow

    assert "continuation=1" in datapath
    assert [flow["verdict"] for flow in flows if "tnl_pop" in flow["actions"]] == ["recirculated"]
    assert any(flow["in_port"].startswith("ovn-hv2") and flow["answer"] == "Delivered to s1p1"
               for flow in flows)

    denied = [flow for flow in flows if flow["answer"].startswith("Dropped in sw1 by ACL deny1")]
    assert denied and all(re.search(r"tcp\(.*dst=22\)", flow["match"]) for flow in denied)
    assert {each["name"] for flow in denied for each in flow["objects"]} == {"deny1"}
    balanced = [flow for flow in flows if re.search(r"nat\(dst=10.0.1.\d:8080", flow["actions"])]
    assert balanced and all("load balancer lb1" in flow["answer"] for flow in balanced)

    later = explained(later_rules, datapath)
    assert ([flow["ufid"] for flow in later if flow["agreement"] == "differs"]
            == [flow["ufid"] for flow in denied])
