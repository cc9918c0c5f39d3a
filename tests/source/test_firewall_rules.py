"""The firewall source by itself.  nft is the oracle of the rules' words."""
import re
import shutil

import pytest

from harness import DPSCOPE, dpscope, need, readings, run
from netfilter import chain, nft, send

# nft lists each of these as it stands here.
RULES = """
ip saddr 10.1.0.0/16 ip daddr != 10.2.3.128/25 drop
ip saddr 10.0.0.1 ip daddr 10.0.0.2 accept
ip daddr 10.0.0.5-10.0.0.9 drop
ip daddr { 10.0.0.0/8, 192.0.2.1, 224.0.0.0/3 } drop
ip6 daddr fd00::/61 udp dport 53 reject
ip6 saddr { ::1, fe80::/10 } return
tcp sport 1 tcp dport 2 drop
tcp dport != 1000-2000 drop
sctp dport <= 1023 drop
udp dport != { 53, 67-68 } drop
udp sport @ports drop
meta l4proto { tcp, udp } th dport 7 drop
ip protocol gre drop
meta nfproto ipv6 drop
iifname "veth*" oifname != "eth0" drop
iif "lo" accept
ct state established,related accept
ct state ! invalid drop
meta mark 0x00000010 drop
limit rate over 10/minute drop
""".strip().splitlines()


def listed(lab, metric="firewall.rule_position", command=("true",)):
    dpscope("record", "-s", "firewall", "--netns", lab.name, "--force", "-o", "run.dps", "--",
            *command)
    rows = readings("run.dps", metric, "match", "verdict")
    return {" ".join(filter(None, key)): values for key, values in rows.items()}


def test_rules_are_in_nfts_words(lab):
    nft(lab, "table inet wall { set ports { type inet_service; }\n}\n" +
        chain("forward", "\n".join(RULES)))
    theirs = re.sub(r" with icmpv6 \S+| burst 5 packets", "",
                    lab.run("nft", "list", "chain", "inet", "wall", "guard").stdout)
    assert [line.strip() for line in theirs.splitlines()[3:-2]] == RULES
    ours = listed(lab)
    assert sorted(ours, key=ours.get) == RULES


def test_what_has_no_words_is_dots_and_a_dormant_table_is_left_out(lab):
    nft(lab, chain("input", 'tcp dport 22 tcp flags syn log drop\niifname "a, b" drop\ncounter') +
        "table ip asleep { flags dormant; chain c { type filter hook input priority 0; drop; }; }")
    assert set(listed(lab)) == {"tcp dport 22 ... drop", "... drop"}


@pytest.mark.parametrize("program", ["iptables-nft", "iptables-legacy"])
def test_the_counters_of_iptables(lab, program):
    need(shutil.which(program), f"{program} is not installed")
    lab.ip("link set lo up")
    for rule in ("-p udp ! --dport 1:8 -d 127.0.0.0/8 -j DROP",
                 "! -i lo -m limit --limit 3/min -m state --state NEW,UNTRACKED -j REJECT"):
        lab.run(program, "-A", "INPUT", *rule.split())
    drops = listed(lab, "firewall.rule_drops", send(lab, {9: 17}, "127.0.0.1"))
    assert {rule: values[-1] for rule, values in drops.items()} == {
        "ip daddr 127.0.0.0/8 udp dport != 1-8 drop": 17,
        'iifname != "lo" limit rate 3/minute ct state new,untracked reject': 0}


def test_reading_makes_no_legacy_table(lab):
    assert listed(lab) == {}
    assert not lab.run("sh", "-c", "cat /proc/net/ip*_tables_names || true").stdout


def test_without_privilege_it_says_what_it_needs(lab):
    nft(lab, chain("input", "drop"))
    done = run("setpriv", "--bounding-set=-all", DPSCOPE, "record", "-s", "firewall", "-d", "10ms",
               "-o", "run.dps", status=1)
    assert "CAP_NET_ADMIN" in done.stderr
