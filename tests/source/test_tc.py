"""The tc source, against the filters that were given and the packets that were sent."""
import ipaddress
import json
import random
import subprocess

from harness import BUILD, Recorder, events, export, need, one, report, wait_for
from losses import finding, record, route_to_nowhere, tc, udp_sender

DROPPERS = BUILD / "tests" / "droppers.bpf.o"
TO_SPARE = "action mirred egress redirect dev spare"


def labels(metric):
    return [row["labels"] for row in export("run.dps", "-m", metric)]


def test_matches_and_handles_are_those_that_were_given(lab):
    dice, wanted, commands = random.Random(5), {}, []
    for pref in range(1, 60):
        family, bits, protocol = dice.choice([("ip", 32, "ip"), ("ip6", 128, "ipv6")])
        words, keys = ["ip_proto udp"], [f"match {family} protocol 17 0xff"]
        for side in dice.choice([["src"], ["dst"], ["src", "dst"]]):
            length = dice.randrange(1, bits)
            address = (dice.getrandbits(bits) | 1 << bits - 1) >> bits - length << bits - length
            prefix = f"{ipaddress.ip_address(address)}/{length}"
            words.append(f"{side}_ip {prefix}")
            keys.append(f"match {family} {side} {prefix}")
        for side, key in dice.choice([[], [("src", "sport")], [("dst", "dport")]]):
            port = dice.randrange(1, 65536)
            words.append(f"{side}_port {port}")
            keys.append(f"match {family} {key} {port} 0xffff")
        wanted[pref] = " ".join(words)
        commands.append(f"filter add dev left egress pref {pref} protocol {protocol} u32 "
                        f"{' '.join(keys)} action mirred egress redirect dev right")
    tc(lab, "qdisc add dev left clsact", *commands)
    shown = json.loads(lab.run("tc", "-j", "filter", "show", "dev", "left", "egress").stdout)
    handles = {each["pref"]: each["options"]["fh"] for each in shown if "options" in each}
    record(lab, "-s", "tc", "--", "true")
    assert {int(row["pref"]): (row["match"], row["handle"]) for row in labels("tc.match_info")} == {
        pref: (wanted[pref], handles[pref]) for pref in wanted}


def test_a_deleted_filter_has_its_final_count(lab, spawn):
    route_to_nowhere(lab)
    lab.ip("link add spare type veth peer name idle")
    tc(lab, "qdisc add dev left clsact",
       f'filter add dev left egress pref 2 bpf bytecode "1,6 0 0 1" {TO_SPARE}')
    lab.run(*udp_sender((9, 1, 11)))
    recorder = Recorder(spawn, "-s", "tc", "-i", "1h", "--netns", lab.name)
    lab.run(*udp_sender((9, 1, 40)))
    tc(lab, "filter delete dev left egress pref 2 handle 1 bpf")
    recorder.stop()
    assert one(report("run.dps")["series"], "tc.drops", direction="egress")["total"] == 40
    assert [each["change"] for each in events("run.dps", "tc.change")] == [
        "filter bpf pref 2 was removed from left egress"]


def test_a_crowded_hook_is_given_up_and_the_next_is_listed(lab):
    route_to_nowhere(lab)
    tc(lab, "qdisc add dev left clsact", "qdisc add dev right clsact",
       'filter add dev right ingress bpf da bytecode "1,6 0 0 2"',
       *(f"filter add dev right egress pref {1 + n // 1000} protocol ip u32 match ip dport {n} "
         "0xffff" for n in range(4200)))
    summary = record(lab, "-s", "+tc", "--", *udp_sender((9, 1, 30)))
    crowded = {(row["labels"]["interface"], row["labels"]["direction"]): row["value"]
               for row in export("run.dps", "-m", "tc.hook_crowded")}
    assert crowded == {("left", "ingress"): 0, ("left", "egress"): 0, ("right", "ingress"): 0,
                       ("right", "egress"): 1}
    assert sum("too many filters" in each["message"] for each in events("run.dps", "warning")) == 1
    assert finding(summary, "tc")["packets"] == 30
    assert "program" not in finding(summary, "tc")["where"]


def test_a_tcx_program_is_neither_timed_nor_kept_alive(lab, spawn):
    route_to_nowhere(lab)
    recorder = Recorder(spawn, "-s", "tc", "--netns", lab.name)
    holder = spawn(*lab.prefix, BUILD / "tests" / "bpf-holder", DROPPERS, "dps_tc_next", "right",
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    program = holder.stdout.readline().strip()
    need(program, "the kernel has no tcx")

    def shown():
        return subprocess.run(["bpftool", "prog", "show", "id", program], capture_output=True)

    wait_for(lambda: events("run.dps", "tc.change"), "the program to be seen")
    lab.run(*udp_sender((9, 1, 5)))
    assert b"run_cnt" not in shown().stdout
    holder.communicate()
    wait_for(lambda: shown().returncode, "the program to go")
    recorder.stop()
    assert [each["change"] for each in events("run.dps", "tc.change")] == [
        f"tcx program dps_tc_next (id {program}) was {how} right ingress"
        for how in ("attached to", "detached from")]
