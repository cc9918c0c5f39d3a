"""`trace` against ofproto/trace itself, on the pipelines that OVN compiles."""
import contextlib
import json
import os
import random
import re
from collections import Counter

import pytest

from harness import TESTS, run
from oracle import Oracle, ports_of, steps_of, traces
from switch import RELEASES, ovn_lab, use_release

N_PACKETS = int(os.environ.get("DPSCOPE_TRACE_PACKETS", "1000"))
BUNDLE = TESTS / "data" / "flows" / "bundle"
ROUTER_MAC, GATEWAY_MAC, PEER_MAC = "02:ff:00:00:00:01", "02:ff:00:00:00:fe", "02:ee:00:00:00:02"
STATES = ["trk,est", "trk,est", "trk,est,rpl", "trk,rel", "trk,inv", "trk,new", "trk,est,dnat"]

# What the lab lacks of the things that people deploy.
MORE = """
ovn-nbctl --ecmp lr-route-add r0 192.168.7.0/24 10.0.1.2 -- --ecmp lr-route-add r0 192.168.7.0/24 \
    10.0.2.2 -- lr-route-add r0 192.168.8.0/24 discard \
    -- lr-policy-add r0 90 'ip4.dst == 203.0.113.7' reroute 10.0.2.1 \
    -- lsp-add sw2 child s1p1 7 -- lsp-set-addresses child '02:00:00:00:02:09 10.0.2.9' \
    -- lsp-add sw1 unbound -- lsp-set-addresses unbound '02:00:00:00:01:09 10.0.1.9' \
    -- lb-add lb6 '[fd00:30::1]:80' '[fd00:1::2]:8080,[fd00:2::1]:8080' tcp -- ls-lb-add sw1 lb6 \
    -- --apply-after-lb acl-add sw1 from-lport 1100 'ip4.dst == 10.0.1.3 && tcp.dst == 8080' drop \
    -- ls-add odd -- lrp-add r0 r0-odd 02:ff:00:00:00:03 10.0.3.254/24 \
    -- set Logical_Router_Port r0-odd options:gateway_mtu=1400 \
    -- lsp-add odd odd-r0 -- lsp-set-type odd-r0 router -- lsp-set-addresses odd-r0 router \
    -- lsp-set-options odd-r0 router-port=r0-odd \
    -- lsp-add odd open -- lsp-set-addresses open '02:00:00:00:03:01 10.0.3.1' unknown \
    -- lsp-add odd off -- lsp-set-enabled off disabled \
    -- acl-add odd from-lport 5 'udp.dst == 9' drop
ovs-vsctl add-port br-int open -- set Interface open type=dummy external_ids:iface-id=open \
    -- add-port br-int off -- set Interface off type=dummy external_ids:iface-id=off
ovn-nbctl wait-until Logical_Switch_Port open up=true
ovn-nbctl --wait=hv sync
"""


@pytest.fixture(scope="module", params=RELEASES)
def lab(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("lab"))
        use_release(request.param, patch)
        with ovn_lab(2, 4) as switch:
            switch(f". {switch.directory}/env; {MORE}")
            yield switch


def mac(switch, port):
    return f"02:00:00:00:{switch:02x}:{port:02x}"


def random_source(chance):
    """The fields that say where a packet enters, and the switch and addresses of its source."""
    switch, port = chance.randint(1, 2), chance.randint(1, 3)
    roll = chance.random()
    if roll < 0.1:
        return f"in_port=patch-br-int-to-provider,dl_src={PEER_MAC}", 0, "203.0.113.5", "fd00:9::1"
    if roll < 0.15:
        return f"in_port=s1p1,dl_vlan=7,dl_src={mac(2, 9)}", 2, "10.0.2.9", "fd00:2::9"
    if roll < 0.25:
        keys = (f"tun_id={chance.randint(1, 4)},"
                f"tun_metadata0={4 << 16 | chance.choice([1, 2, 32768])}")
        return (f"in_port=ovn-hv2-0,tun_src=192.0.2.2,tun_dst=192.0.2.1,{keys},"
                f"dl_src={mac(switch, 4)}", switch, f"10.0.{switch}.4", f"fd00:{switch}::4")
    return (f"in_port=s{switch}p{port},dl_src={mac(switch, port + (roll > 0.97))}", switch,
            f"10.0.{switch}.{port + 100 * (0.94 < roll < 0.97)}", f"fd00:{switch}::{port}")


def random_packet(chance):
    pick = chance.choice
    entry, own, ipv4, ipv6 = random_source(chance)
    switch, port = chance.randint(1, 2), pick([1, 2, 3, 4, 1, 2, 3, 9, 77])
    gateway = ROUTER_MAC if own else GATEWAY_MAC
    direct = mac(switch, port) if switch == own else gateway
    destination, to_mac = pick([(f"10.0.{switch}.{port}", direct)] * 10 + [
        (address, gateway) for address in (
            f"172.30.0.{switch}", f"172.30.0.{switch}", f"198.51.100.{switch + 1}", "203.0.113.5",
            "203.0.113.66", "203.0.113.7", "192.168.7.1", "192.168.8.1", f"10.0.{switch}.254")]
        + [("255.255.255.255", "ff:ff:ff:ff:ff:ff"), ("239.1.1.1", "01:00:5e:01:01:01")])
    protocol = pick(["tcp"] * 5 + ["udp", "udp", "icmp", "arp", "tcp6", "udp6", "icmp6"])
    fields = [entry, f"dp_hash={chance.randint(1, 999)}", protocol]
    if protocol == "arp":
        sender = re.search("dl_src=([^,]*)", entry)[1]
        return ",".join(fields + [f"dl_dst={pick(['ff:ff:ff:ff:ff:ff', to_mac])},arp_sha={sender}",
                                  f"arp_op={pick([1, 1, 2])},arp_spa={ipv4},arp_tpa={destination}"])
    if protocol.endswith("6"):
        destination, to_mac = pick([(f"fd00:{switch}::{port}", direct)] * 3
                                   + [("fd00:30::1", gateway), ("ff02::1", "33:33:00:00:00:01")])
        fields += [f"ipv6_src={ipv6},ipv6_dst={destination}"]
    else:
        fields += [f"nw_src={ipv4},nw_dst={destination}"]
    fields += [f"dl_dst={to_mac},nw_ttl={pick([64] * 9 + [1, 255])}"]
    if protocol.startswith("icmp"):
        fields += [f"icmpv6_type={pick([128, 133, 135])}" if "6" in protocol else "icmp_type=8"]
    else:
        fields += [f"{protocol[:3]}_src={pick([40000, 68, 8080])}",
                   f"{protocol[:3]}_dst={pick([80, 80, 80, 443, 22, 23, 53, 67, 8080, 9999])}"]
    states = [pick(STATES) for _ in range(pick([0, 0, 0, 1, 2, 4]))]
    return ",".join(fields) + "".join(f" --ct-next {state}" for state in states)


def without_normal(steps):
    """br-ex has one flow, which the outer packet of a tunnel meets too in a userspace datapath."""
    return [step for step in steps if step != ("0", 0, "0x0")]


def test_packets_in_ovn_go_as_in_open_vswitch(lab, monkeypatch):
    monkeypatch.setenv("OVS_RUNDIR", lab.directory)
    monkeypatch.setenv("OVN_RUNDIR", lab.directory)
    chance = random.Random(16)
    packets = [random_packet(chance) for _ in range(N_PACKETS)]
    verdicts = Counter()
    with contextlib.closing(Oracle(lab)) as oracle:
        for packet, trace in zip(packets, traces(packets)):
            answer = oracle.trace("br-int", packet)
            what = f"{packet}\n{trace['answer']}\n{answer.text}"
            ports = ports_of(trace)
            assert without_normal(steps_of(trace)) == without_normal(answer.steps), what
            assert ([port for port in ports if port != "ovn-hv2-0"] ==
                    [port for port in answer.outputs if re.match(r"s\dp", port)]), what
            assert ports.count("ovn-hv2-0") == answer.n_tunnelled, what
            if trace["verdict"] == "unknown":
                assert "NORMAL" in trace["answer"] and "NORMAL" in answer.text, what
            elif trace["verdict"] == "dropped":
                assert not ports, what
                assert not answer.to_controller or "ACL deny" in trace["answer"], what
            else:
                assert ports if trace["verdict"] == "delivered" else answer.to_controller, what
            verdicts[trace["verdict"]] += 1
    assert len(verdicts) == 4 and min(verdicts.values()) > N_PACKETS / 50, verdicts


FROM_S1P1 = f"in_port=s1p1,dl_src={mac(1, 1)},dl_dst={ROUTER_MAC},nw_src=10.0.1.1,nw_ttl=64"
ANSWERS = {
    f"{FROM_S1P1},icmp,icmp_type=8,nw_dst=10.0.1.254":
        "Delivered to s1p1, as a reply that is made in r0",
    f"{FROM_S1P1},udp,nw_dst=10.0.3.1": "Delivered to open (if it has up to 1414 bytes)",
    "in_port=off,udp": "Dropped in odd: it comes from off, which is disabled",
    # ovn-controller gets a copy, from which it learns the source.
    "in_port=open,dl_src=02:00:00:00:03:77,udp,udp_dst=9": "Dropped in odd by ACL: udp.dst == 9",
}


def test_the_answer_is_in_the_words_of_the_setup(lab, monkeypatch):
    monkeypatch.setenv("OVS_RUNDIR", lab.directory)
    monkeypatch.setenv("OVN_RUNDIR", lab.directory)
    assert [trace["answer"] for trace in traces(list(ANSWERS))] == list(ANSWERS.values())


def test_a_flood_names_its_acl_whichever_copy_is_the_senders(lab, monkeypatch):
    monkeypatch.setenv("OVS_RUNDIR", lab.directory)
    monkeypatch.setenv("OVN_RUNDIR", lab.directory)
    key = lab(f". {lab.directory}/env; ovn-sbctl get Datapath_Binding sw1 tunnel_key").strip()
    floods = [f"in_port=ovn-hv2-0,tun_id={key},tun_metadata0={sender << 16 | 32768},tcp,tcp_dst=22,"
              "dl_dst=01:00:5e:01:01:01" + " --ct-next est" * 3 for sender in range(1, 7)]
    assert all("by ACL deny1" in trace["answer"] for trace in traces(floods))


def test_a_dump_that_ends_within_ovns_pipeline_gives_no_verdict(lab):
    flows = lab("ovs-ofctl --names dump-flows br-int")
    with open("cut", "w") as file:
        file.write(flows[:flows.index("\n", flows.index(" table=20,"))])
    [trace] = traces([f"{FROM_S1P1},udp,nw_dst=10.0.2.1"], "-i", "cut")
    assert trace["verdict"] == "unknown" and "cut short" in trace["answer"]


def test_the_packets_of_a_bundle_hit_the_flows_that_its_switch_named():
    lines = run("zstd", "-dc", BUNDLE / "ovn-25.03.traces.jsonl.zst").stdout.splitlines()
    cases = [json.loads(line) for line in lines]
    packets = [case["packet"] + (f" --ct-next {case['ct_next']}" if case["ct_next"] else "")
               for case in cases]
    assert len(cases) == 300
    for case, trace in zip(cases, traces(packets, "-i", BUNDLE / "ovn-25.03.tar.xz")):
        assert case["hits"] == sorted(
            [int(table), priority, int(cookie, 16)] for table, priority, cookie in steps_of(trace)
            if cookie not in (None, "0x0")), case["packet"]
