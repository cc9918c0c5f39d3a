"""Losses that take a distribution's modules or its settings: netem, ECN, a full conntrack table,
Open vSwitch's reasons, and a virtio NIC."""
import json
import platform
from pathlib import Path

import pytest

from harness import BUILD, DPSCOPE, PYTHON, Recorder, dpscope, one, report, run, select
from kernel_switch import kernel_switch
from losses import PEER, finding, losses, qdiscs, record, route_to_nowhere, tc, udp_sender

CONNTRACK_MAX = Path("/proc/sys/net/netfilter/nf_conntrack_max")


def unload(*modules):
    """With all that other tests have loaded on top of them."""
    for module in modules:
        if Path("/sys/module", module).exists():
            unload(*(holder.name for holder in Path("/sys/module", module, "holders").iterdir()))
            run("rmmod", module)


@pytest.mark.vm_ci
@pytest.mark.parametrize("sources", ["+nic", "+drop"], ids=["default", "with reasons"])
def test_what_netem_loses_is_found_once(lab, sources):
    route_to_nowhere(lab)
    tc(lab, "qdisc add dev left root handle 1: prio",
       "qdisc add dev left parent 1:2 handle 20: netem loss 70%")
    summary = record(lab, "-s", sources, "--", *udp_sender((9, 1, 1000)),
                     privileged=sources == "+drop")
    n_lost = 1000 - lab.link("right")["stats64"]["rx"]["packets"]
    assert losses(summary) == {"qdisc": n_lost} and 500 < n_lost < 900
    where = finding(summary, "qdisc")["where"]
    assert (where["qdisc"], where["handle"], where["interface"]) == ("netem", "20:", "left")


@pytest.mark.parametrize("kind, metric", [
    ("fq_codel ecn", "marks"), ("codel ecn", "marks"),
    ("red limit 1m min 500 max 1500 avpkt 142 burst 5 ecn", "marks"),
    ("fq_codel ce_threshold 1us", "threshold_marks"),
])
def test_marks_agree_with_the_packets_that_arrive(lab, kind, metric):
    route_to_nowhere(lab)
    tc(lab, "qdisc add dev left root handle 1: tbf rate 50kbit burst 200 limit 1m",
       f"qdisc add dev left parent 1:1 handle 2: {kind}")
    count_marked = f"""import socket
far = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
far.bind(("right", 0x800))
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 2)
for _ in range(40):
    s.sendto(bytes(100), ("{PEER}", 9))
far.settimeout(2)
marked = 0
try:
    while True:
        marked += far.recv(200)[1] == 3
except TimeoutError:
    print(marked)"""
    done = lab.run(DPSCOPE, "record", "--force", "-s", "qdisc", "-o", "run.dps", "--", PYTHON, "-c",
                   count_marked)
    marks = one(report("run.dps")["series"], f"qdisc.{metric}", handle="2:")["total"]
    assert marks == int(done.stdout) > 0, qdiscs(lab, "left")


@pytest.mark.vm_ci
def test_a_full_conntrack_table_and_a_firewall_are_two_findings(lab, spawn):
    route_to_nowhere(lab)
    run("modprobe", "nf_conntrack")
    limit = CONNTRACK_MAX.read_text()
    lab.run("nft", "add table t; add chain t early { type filter hook output priority raw; };"
                   "add rule t early udp dport 9 drop;"
                   "add chain t late { type filter hook output priority 0; };"
                   "add rule t late ct state new accept")
    # Only entries that have seen traffic both ways are safe from eviction.
    lab.run("conntrack", "--load-file", "-", input="".join(
        f"-I -p udp -s 10.9.0.1 -d {PEER} --sport 1 --dport {port} -t 600 -u SEEN_REPLY,ASSURED\n"
        for port in range(1, 17)))
    # The kernel's reasons give findings only if the recording is about the whole host.
    recorder = Recorder(spawn, "-s", "drop", "--netns", f"{lab.name},/proc/self/ns/net")
    try:
        CONNTRACK_MAX.write_text("16")
        lab.run(*udp_sender((1000, 400, 1), (9, 1, 150)))
        recorder.stop()
    finally:
        CONNTRACK_MAX.write_text(limit)
    assert lab.link("right")["stats64"]["rx"]["packets"] == 0
    summary = report("run.dps")
    assert losses(summary) == {"conntrack": 400, "firewall": 150}
    assert "full conntrack table" in finding(summary, "conntrack")["title"]
    assert "16 of 16 entries" in finding(summary, "conntrack")["evidence"]


def test_no_module_is_loaded_or_held(spawn):
    unload("nf_conntrack")
    before = Path("/proc/modules").read_text().count("\n")
    recorder = Recorder(spawn, "-s", "+drop")
    recorder.settle()
    assert Path("/proc/modules").read_text().count("\n") == before
    assert not select(report("run.dps")["series"], "drop.conntrack_entries")
    run("modprobe", "nf_conntrack")
    recorder.settle()
    unload("nf_conntrack")
    recorder.settle()
    assert "conntrack" not in recorder.stop().replace("conntrack_", "")
    assert one(report("run.dps")["series"], "drop.conntrack_drops")["total"] == 0


@pytest.mark.vm_ci
@pytest.mark.skipif(platform.release().startswith("6.1."), reason="6.1 has no reasons of OVS")
def test_reasons_of_a_module_that_is_loaded_late(spawn, monkeypatch):
    unload("openvswitch")
    recorder = Recorder(spawn, "-s", "drop")
    with kernel_switch(spawn, monkeypatch) as switch:
        switch("ovs-ofctl -O OpenFlow15 add-meter br0 meter=1,pktps,burst,"
               "band=type=drop,rate=1,burst_size=1")
        switch.add_flows("udp,tp_dst=9000,actions=meter:1,output:2", "udp,tp_dst=9001,actions=drop")
        switch.send_udp({9000: 140, 9001: 60})
        recorder.stop()
        n_metered = 140 - switch.delivered()
    summary = report("run.dps")
    named = {each["labels"]["reason"]: each["total"]
             for each in select(summary["series"], "drop.packets")}
    assert not any(name.isdigit() for name in named)
    # The new ports send a few packets of their own before there are flows.
    assert 60 <= named.get("OVS_DROP_LAST_ACTION", 0) + named.get("OVS_DROP_EXPLICIT", 0) < 80
    assert losses(summary)["ovs_meter"] == n_metered > 100


@pytest.mark.vm_ci
def test_what_xdp_drops_on_virtio_counts_once(make_lab):
    """eth2 is virtio-net, and eth3 is on its hub."""
    lab = make_lab()
    for name in ("eth2", "eth3"):
        run("ip", "link", "set", name, "netns", lab.name, "up")
    try:
        lab.await_carrier("eth2", "eth3")
        program = BUILD / "tests" / "programs.bpf.o"
        lab.ip(f"link set eth2 xdpdrv obj {program} program dps_xdp_drop_everything")
        lab.await_carrier("eth2")
        summary = record(lab, "-s", "nic", "--interface", "eth2", "--", *lab.sender("eth3", 200))
    finally:
        lab.ip("link set eth2 xdpdrv off", "link set eth2 netns 1", "link set eth3 netns 1")
    assert one(summary["series"], "nic.rx_dropped")["total"] == 200
    assert losses(summary) == {"xdp": 200}

    sample = json.loads(dpscope("top", "--once", "--json", "-s", "nic", "-i", "1ms").stdout)
    assert one(sample["series"], "nic.driver_info", interface="eth2", driver="virtio_net")
