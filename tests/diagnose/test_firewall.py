"""Rules of nftables and iptables that drop, each planted beside a healthy flow."""
import json
import random
import shutil
import subprocess

import pytest

from faulty import CLIENT, CLIENT6, HEALTHY_PORT, SERVER, SERVER6, traffic
from harness import PYTHON, events, need, run
from netfilter import chain, nft, script, send


def culprits(findings, *keys):
    """For each port that lost packets, their number and where."""
    assert {entry["subject"] for entry in findings} == {"firewall"}
    return sorted((entry["whose"].get("port", 0), entry["packets"],
                   *(entry["where"].get(key) for key in keys)) for entry in findings)


@pytest.mark.parametrize("counter", ["counter", ""])
def test_the_rule_its_chain_and_the_flow_are_named(network, counter):
    nft(network.server, chain("input", f"""tcp dport 22 {counter} drop
        udp dport 9000 {counter} drop comment "no <b>telemetry"
        udp dport 9001 {counter} drop"""))
    handle = [item["rule"]["handle"] for item in json.loads(
        network.server.run("nft", "-j", "list", "ruleset").stdout)["nftables"] if "rule" in item][1]
    run(*send(network.client, {9000: 5}))
    [found] = network.diagnose(send(network.client, {9000: 137}))
    assert (found["subject"], found["packets"]) == ("firewall", 137)
    assert found["where"].items() >= {
        "netns": network.server.name, "interface": "eth0", "hook": "input", "table": "wall",
        "chain": "guard", "rule": "udp dport 9000 drop", "handle": handle,
        "comment": "no <b>telemetry"}.items()
    assert found["whose"].items() >= {"source": CLIENT, "destination": SERVER, "port": 9000}.items()
    assert "probably" not in found["title"]
    # Reading has left the counter as it was.
    assert ("packets 142 " in network.server.run("nft", "list", "ruleset").stdout) == bool(counter)


def test_the_hook_tells_chains_with_the_same_rule_apart(network):
    """Each rule is one that a flow's labels cannot decide, so only its hook can single it out."""
    hooks = {9001: "prerouting", 9002: "forward", 9003: "postrouting"}
    nft(network.router, "".join(
        chain(hook, f"@th,16,8 0x23 @th,24,8 {port & 0xff} drop", name=hook + "_chain")
        for port, hook in {**hooks, 9004: "input", 9005: "output"}.items()))
    findings = network.diagnose(script(
        send(network.client, {9001: 11, 9002: 12, 9003: 13}),
        send(network.client, {9004: 14}, "10.0.1.254"), send(network.router, {9005: 15})))
    assert culprits(findings, "hook", "chain") == [
        (9001 + i, 11 + i, hook, hook + "_chain")
        for i, hook in enumerate([*hooks.values(), "input", "output"])]


def test_chains_of_a_device(network):
    nft(network.router, "".join(
        chain(hook, f"udp dport {port} drop", "netdev", f"{device}_{hook}",
              f"device {device} priority 0;")
        for hook, port in (("ingress", 9001), ("egress", 9002)) for device in ("west", "east")))
    findings = network.diagnose(send(network.client, {9001: 21, 9002: 22}))
    assert culprits(findings, "chain", "interface") == [(9001, 21, "west_ingress", "west"),
                                                        (9002, 22, "east_egress", "east")]


def test_chains_of_a_bridge_and_of_br_netfilter(network):
    network.router.ip("link add br0 type bridge mcast_snooping 0", "link set west master br0",
                      "link set east master br0", "link set br0 up")
    network.client.ip(f"route add {SERVER} dev eth0",
                      f"neighbour replace {SERVER} lladdr 02:00:00:00:02:02 dev eth0")
    nft(network.router, chain("prerouting", "udp dport 9001 drop", "bridge", "early") +
        chain("forward", 'oifname "west" drop\noifname "east" udp dport 9002 drop', "bridge") +
        chain("forward", 'iifname "br0" udp dport 9003 drop', "ip"))
    has_br_netfilter = network.router.run(
        "sysctl", "-ew", "net.bridge.bridge-nf-call-iptables=1").stdout
    network.serve(network.server, "udp-sink", 9003)
    findings = network.diagnose(send(network.client, {9001: 21, 9002: 22, 9003: 23}))
    assert culprits(findings, "family", "rule") == [
        (9001, 21, "bridge", "udp dport 9001 drop"),
        (9002, 22, "bridge", 'oifname "east" udp dport 9002 drop')] + [
        (9003, 23, "ip", 'iifname "br0" udp dport 9003 drop')] * bool(has_br_netfilter)


def test_jumps_maps_sets_and_the_policy(network6):
    nft(network6.router, f"""table inet wall {{
        set banned {{ type inet_service; flags interval; elements = {{ 9010-9019, 60000-65535 }} }}
        set other {{ type inet_service; elements = {{ 5 }} }}
        map services {{ type ipv4_addr . inet_proto . inet_service : verdict
                        elements = {{ {SERVER} . udp . 9004 : drop }} }}
        chain unused {{ drop; }}
        chain deny {{ udp dport 9002 return; drop; }}
        chain guard {{
            type filter hook forward priority 0; policy drop;
            udp dport {HEALTHY_PORT} accept
            iifname "east" drop
            udp dport @other drop
            udp dport @banned drop
            udp dport vmap {{ 9001 : jump deny, 9002 : jump deny, 9003 : drop }}
            ip daddr . meta l4proto . th dport vmap @services
            ip6 saddr fd00:1::/64 udp dport > 9100 reject
        }}
    }}""")
    findings = network6.diagnose(script(
        send(network6.client, {9001: 11, 9002: 12, 9003: 13, 9004: 14, 9019: 15}),
        send(network6.client, {9101: 16}, SERVER6)))
    assert culprits(findings, "chain", "rule") == [
        (9001, 11, "deny", "drop"),
        (9002, 12, "guard", "policy drop"),
        (9003, 13, "guard", "udp dport 9003 drop"),
        (9004, 14, "guard", f"ip daddr {SERVER} udp dport 9004 drop"),
        (9019, 15, "guard", "udp dport @banned drop"),
        (9101, 16, "guard", "ip6 saddr fd00:1::/64 udp dport > 9100 reject")]
    assert findings[0]["whose"]["source"] == CLIENT6


def test_counters_decide_among_rules_that_all_may_fit(network):
    nft(network.server, "table inet wall { counter idle { }\n}\n" + chain("input", f"""
        udp dport {HEALTHY_PORT} accept
        meta length 1000 counter drop
        meta length 1001 counter name idle drop
        @th,24,8 0x29 counter drop
        numgen inc mod 4 0 counter drop
        counter drop"""))
    findings = network.diagnose(send(network.client, {9001: 30, 9002: 100}))
    assert culprits(findings, "rule_number") == [(9001, 30, 4), (9002, 25, 5), (9002, 75, 6)]


def test_a_counter_before_a_limit_counts_more_than_is_dropped(network):
    network.serve(network.server, "udp-sink", 9000)
    nft(network.server,
        chain("input", "udp dport 9000 counter limit rate over 1/hour burst 10 packets drop"))
    findings = network.diagnose(send(network.client, {9000: 60}))
    assert culprits(findings, "rule") == [(9000, 50, "udp dport 9000 limit rate over 1/hour drop")]
    assert "rose by 60, but" in findings[0]["evidence"]


def test_what_is_not_certain_is_one_of_several(network):
    nft(network.server, chain("input", """tcp dport 9000 drop
        meta length 1000 drop
        udp dport 9000 drop
        udp dport 9000 reject"""))
    [found] = network.diagnose(send(network.client, {9000: 40}))
    assert (found["packets"], found["where"]["chain"]) == (40, "guard")
    assert "one of 2" in found["title"] and "rule" not in found["where"]
    assert [rule.split("'")[1] for rule in found["where"]["rules"]] == ["udp dport 9000 drop",
                                                                        "... drop"]


@pytest.mark.parametrize("program", ["iptables-nft", "iptables-legacy", "ip6tables-legacy"])
def test_iptables(network6, program):
    need(shutil.which(program), f"{program} is not installed")
    address, network = (SERVER6, "fd00:1::/64") if "6" in program else (SERVER, "10.0.1.0/24")
    network6.router.run(program + "-restore", input=f"""*filter
:FORWARD DROP [0:0]
:WEB - [0:0]
-A FORWARD -p udp --dport {HEALTHY_PORT} -j ACCEPT
-A FORWARD -m conntrack --ctstate INVALID -j DROP
-A FORWARD -i we+ -s {network} -j WEB
-A WEB -j NFLOG
-A WEB -p udp -m multiport --dports 80,9001:9002 -m comment --comment "not here" -j DROP
-A WEB -p tcp --dport 9003 -j REJECT
COMMIT
""")
    findings = network6.diagnose(script(send(network6.client, {9002: 31, 9003: 32}, address),
                                        traffic(network6.client, "tcp-syn", address, 9003, 5)))
    assert culprits(findings, "chain", "rule_number", "rule", "comment") == [
        (9002, 31, "WEB", 2, "udp dport { 80, 9001-9002 } drop", "not here"),
        (9003, 5, "WEB", 3, "tcp dport 9003 reject", None),
        (9003, 32, "FORWARD", None, "policy drop", None)]


# Binds queue 8, makes it 10 packets long, asks for their metadata, and gives no verdict.
DEAF_LISTENER = """
import socket, struct, time
listener = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12)
body = struct.pack("!xxH", 8) + struct.pack("HHBxxx", 8, 1, 1)
body += struct.pack("HH", 8, 3) + struct.pack("!I", 10)
body += struct.pack("HH", 9, 2) + struct.pack("!IBxxx", 0, 1)
listener.send(struct.pack("IHHII", 16 + len(body), 0x302, 1, 0, 0) + body)
print("ready", flush=True)
time.sleep(60)
"""


def test_a_queue_without_a_listener_and_one_that_is_full(network, spawn):
    need(shutil.which("iptables-nft"), "iptables is not installed")
    for queue in (7, 8):
        network.server.run("iptables-nft", "-A", "INPUT", "-p", "udp", "--dport", 9000 + queue,
                           "-j", "NFQUEUE", "--queue-num", queue)
    listener = spawn(*network.server.prefix, PYTHON, "-SEc", DEAF_LISTENER, stdout=subprocess.PIPE)
    assert listener.stdout.readline() == b"ready\n"
    findings = network.diagnose(send(network.client, {9007: 33, 9008: 30}))
    assert culprits(findings, "rule") == [(9007, 33, "udp dport 9007 queue to 7"),
                                          (9008, 20, "udp dport 9008 queue to 8")]
    assert "no program listens on netfilter queue 7" in findings[0]["title"]
    assert "queue 8, which was full" in findings[1]["title"]


def test_a_rule_that_the_command_adds_is_found_and_is_a_change(network):
    add = [*network.server.prefix, "nft", chain("input", "udp dport 9000 counter drop")]
    findings = network.diagnose(script(add, send(network.client, {9000: 44})))
    assert culprits(findings, "rule") == [(9000, 44, "udp dport 9000 drop")]
    assert "rose by 44" in findings[0]["evidence"]
    changes = [event for event in events("diagnose.dps", "firewall.change")
               if network.server.name in json.dumps(event)]
    assert len(changes) == 1 and "'udp dport 9000 drop' was added" in json.dumps(changes)


def test_rules_beyond_those_that_are_listed(network):
    filler = "\n".join(f"ip saddr 192.0.{i >> 8}.{i & 255} drop" for i in range(2500))
    nft(network.server,
        chain("input", f"{filler}\n@th,24,8 0x29 counter drop\nudp dport 9002 drop"))
    findings = network.diagnose(send(network.client, {9001: 51, 9002: 52}))
    assert culprits(findings, "rule_number") == [(9001, 51, 2501), (9002, 52, 2502)]
    assert "probably" in findings[0]["title"] and "2,502 rules were read" in findings[0]["evidence"]


def test_connections_that_clash_in_nat_are_told_from_a_rule(network):
    nft(network.router, chain("postrouting", "udp dport 9001 drop") + """table ip out {
        chain source { type nat hook postrouting priority 100
                       tcp dport 9000 snat to 10.0.2.254:5000; }
    }""")
    nft(network.server, chain("input", "tcp dport 9000 drop"))
    findings = network.diagnose(script(traffic(network.client, "tcp-syn", SERVER, 9000, 31),
                                       send(network.client, {9001: 12})))
    found = [entry for entry in findings if entry["where"]["netns"] == network.router.name]
    assert [(entry["subject"], entry["packets"], entry["whose"]["port"]) for entry in found] == [
        ("conntrack", 30, 9000), ("firewall", 12, 9001)]
    assert "clashed" in found[0]["title"]


def test_a_ruleset_that_is_loaded_again_has_new_counters(network):
    rules = "flush ruleset\n" + chain("input", "meta length 9 drop\nudp dport 9000 counter drop")
    nft(network.server, rules)
    run(*send(network.client, {9000: 20}))
    findings = network.diagnose(script([*network.server.prefix, "nft", rules],
                                       send(network.client, {9000: 20})))
    assert culprits(findings, "rule") == [(9000, 20, "udp dport 9000 drop")]


def test_a_fault_that_began_before_the_run(network):
    nft(network.server, chain("input", "meta length 9 counter drop\nudp dport 9000 counter drop"))
    network.serve(network.client, "udp-steady", SERVER, 9000)
    [found] = network.diagnose(["sleep", "0.3"])
    assert (found["where"]["rule"], found["whose"]["port"]) == ("udp dport 9000 drop", 9000)


def random_ruleset(dice, ports):
    """Three chains, with COUNTER where a rule that drops can have one."""
    def port():
        low, high = sorted(dice.sample(ports, 2))
        return dice.choice([f"{low}", f"{low}-{high}", f"!= {low}-{high}", f"{{ {low}, {high} }}",
                            f"!= {{ 1-{low}, {high} }}", f"< {low}", f">= {high}"])

    def rule(level):
        others = ['iifname "we*"', 'iif != "west"', 'oifname { "east", "lo" }', "meta l4proto tcp",
                  "ip saddr 10.0.0.0/23", "ip saddr 10.0.0.0/24", "ip daddr != 10.0.2.0-10.0.2.9",
                  "ip6 saddr ::/1", "meta nfproto ipv4", "ip protocol udp"]
        verdicts = ["COUNTER drop"] * 3 + ["accept", "return"] + [
            f"{how} c{to}" for how in ("jump", "goto") for to in range(level + 1, 3)]
        other = dice.choice(others) if dice.random() < 0.5 else ""
        return f"{other} th dport {port()} {dice.choice(verdicts)}\n"

    bodies = ["".join(rule(level) for _ in range(6)) for level in range(3)]
    return (f"flush ruleset\ntable inet wall {{ chain c2 {{\n{bodies[2]}}}\n"
            f"chain c1 {{\n{bodies[1]}}}\n}}\n" +
            chain("forward", f"meta l4proto icmp accept\nth dport {HEALTHY_PORT} accept\n"
                             f"{bodies[0]}COUNTER drop", name="c0"))


@pytest.mark.parametrize("seed", range(3))
def test_without_counters_the_same_rules_are_found_as_the_kernels_counters_show(network, seed):
    counts = {9000 + bit: 3 << bit for bit in range(8)}
    rules = random_ruleset(random.Random(seed), list(counts))
    nft(network.router, rules.replace("COUNTER", "counter"))
    run(*send(network.client, counts))
    listed = json.loads(network.router.run("nft", "-j", "list", "ruleset").stdout)["nftables"]
    expected = {item["rule"]["handle"]: part["counter"]["packets"]
                for item in listed if "rule" in item for part in item["rule"]["expr"]
                if part.get("counter", {}).get("packets")}
    nft(network.router, rules.replace("COUNTER", ""))
    findings = network.diagnose(send(network.client, counts))
    assert {entry["where"].get("handle"): entry["packets"] for entry in findings
            if entry["subject"] == "firewall"} == expected
