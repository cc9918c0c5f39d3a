"""`dpscope flows check`."""
import json
import random
import re
from ipaddress import IPv4Address

import pytest

from flows import dp, flows, of, ovn, show
from harness import dpscope


def check(text, *args):
    result = json.loads(show(text, "check", "--json", *args))
    return {key: findings for key, findings in result.items() if key != "skipped"}


def pairs(findings):
    """Also those that are folded."""
    assert all(finding["count"] == 1 + len(finding["alike"]) for finding in findings)
    return sorted([(finding["line"], finding["other"]["line"]) for finding in findings]
                  + [(alike["line"], alike["other_line"])
                     for finding in findings for alike in finding["alike"]])


def overlaps(text):
    result = check(text, "--possible")
    return pairs(result["overlaps"]), pairs(result["possible_overlaps"])


def targets(text):
    return [finding["target"] for finding in check(text)["empty_tables"]]


def conjunctions(*lines):
    return [(f["line"], f["id"], f["missing_clauses"], f["missing_conj_id"])
            for f in check("".join(lines))["conjunctions"]]


@pytest.mark.parametrize("high, low, shadowed", [
    ("ip", "tcp,tp_dst=80", True),
    ("tcp", "ip", False),
    ("ip,nw_dst=10.0.0.0/8", "ip,nw_dst=10.1.0.0/16", True),
    ("ip,nw_dst=10.0.0.0/8", "ip,nw_dst=11.1.0.0/16", False),
    ("reg1=2", "xxreg0=0x1000000020000000300000004", True),
    ("reg0=2", "xreg0=2", False),
    ("ct_state=+trk", "ct_state=+trk+new", True),
    ("vlan_tci=0x1000/0x1000", "dl_vlan=5", True),
    ("ip", "ip,novel=1", True),
    ("ip,novel=1", "ip", False),
    ("ip,nw_src=10.x.x.1", "ip,nw_src=10.x.x.1", False),
    ("in_port=eth0", 'in_port="eth0",ip', True),
    ("in_port=eth0", "in_port=1", False),
    ("in_port=<port>", "in_port=<port>", False),
    ("tun_metadata0", "ip", False),
    ("eth", "packet_type=(1,0x800)", False),
    ("conj_id=1,ip", "ip", False),
])
def test_shadows(high, low, shadowed):
    result = check(of(f"priority=1,{low}") + of(f"priority=2,{high}"))
    assert pairs(result["shadowed"]) == ([(1, 2)] if shadowed else [])


def test_clauses_and_other_tables_do_not_shadow():
    text = of("priority=9,ip", "conjunction(1,1/2)") + of("priority=9", table=1)
    assert check(text + of("priority=1,ip"))["shadowed"] == []


@pytest.mark.parametrize("one, other, overlap", [
    ("ip,nw_src=1.1.1.1", "tcp,tp_dst=80", True),
    ("tcp", "udp", False),
    ("reg0=1", "xreg0=0x200000000", False),
    ("in_port=eth0", "in_port=1", False),
    ("ip,novel=1", "ip", False),
    ("ct_state=+new", "ct_state=+est", False),
    ("ct_state=-trk", "ct_mark=1", False),
    ("ct_state=+inv", "ct_state=+rel", False),
    ("ct_state=+est", "ct_state=+est+rpl", True),
    ("reg0=1,ip,nw_src=1.1.1.1", "reg0=1,tcp", True),
    ("ip,nw_frag=yes", "tcp,tp_dst=80", False),
    ("ip,nw_frag=later", "tcp,tp_dst=80", False),
    ("tun_src=1.1.1.1", "tun_ipv6_src=fd00::1", False),
    ("vlan_tci=0/0x1000", "vlan_tci=5/0xfff", False),
    ("conj_id=1", "ip", False),
])
def test_overlaps(one, other, overlap):
    assert overlaps(of(one, "output:1") + of(other, "output:2")) == ([(1, 2)] * overlap, [])


@pytest.mark.parametrize("one, other, higher", [
    ("reg0=0x80/0x80", "reg0=0x100/0x100", ""),
    ("ct_state=+inv+trk", "icmp6", ""),
    ("ip,reg15=1", "dl_dst=ff:ff:ff:ff:ff:ff", ""),
    ("ip", "tcp", of("tcp,tp_dst=0/1") + of("tcp,tp_dst=1/1")),
    ("ip", "tcp", of("ip,novel=1")),
    ("ip", "tcp", of("ip", "conjunction(1,1/2)") + of("tcp", "conjunction(1,2/2)")),
])
def test_an_overlap_that_other_flows_may_keep_empty_is_only_possible(one, other, higher):
    text = of(f"priority=1,{one}", "output:1") + of(f"priority=1,{other}", "output:2") + higher
    assert overlaps(text) == ([], [(1, 2)])
    assert "possible_overlaps" not in check(text) and "--possible adds" in show(text, "check")


def test_a_higher_flow_for_untracked_packets_leaves_the_others():
    text = of("priority=1,ip", "output:1") + of("priority=1,tcp", "output:2")
    assert overlaps(text + of("ct_state=-trk")) == ([(1, 2)], [])


@pytest.mark.parametrize("field", ["nw_src", "nw_dst", "tun_src", "tun_dst"])
@pytest.mark.parametrize("address", [0, 0x0a010203, 0xffffffff])
def test_one_packet_that_passes_the_higher_flows_makes_an_overlap_certain(field, address):
    """Each higher flow takes the addresses that first differ from that one in some bit."""
    text = of("priority=1,ip", "output:1") + of("priority=1,tcp", "output:2")
    for bit in range(32):
        text += of(f"ip,{field}={IPv4Address((address >> bit ^ 1) << bit)}/{32 - bit}")
    assert overlaps(text) == ([(1, 2)], [])
    assert overlaps(text + of(f"ip,{field}={IPv4Address(address)}")) == ([], [(1, 2)])


def crossed(n, higher):
    return "".join(of(f"priority=1,tcp,nw_src=10.0.{i // 256}.{i % 256}", "output:1")
                   + of(f"priority=1,ip,in_port=1,nw_dst=10.1.{i // 256}.{i % 256}", "output:2")
                   for i in range(n)) + higher


def test_every_other_flow_is_tried_or_else_that_is_said():
    higher = "".join(of(f"tcp,in_port=1,nw_dst=10.1.0.{i}") for i in range(99))
    done = flows(crossed(100, higher), "check", "--json")
    found = pairs(json.loads(done.stdout)["overlaps"])
    assert set(sum(found, ())) == {200, *range(1, 200, 2)} and not done.stderr


def test_a_search_that_reaches_the_limit_says_what_it_has_not_checked():
    """Each of 18 million pairs in table 0 overlaps only where a higher flow takes the packets."""
    text = crossed(3000, of("tcp,in_port=1"))
    done = flows(text, "check", status=1)
    assert re.search(r"Shadowed flows +0\nOverlaps +unknown: [\d,]+ flows in table 0 were not "
                     r"checked\n", done.stdout)
    assert "findings may be missing" in done.stderr and "limit" in done.stderr

    more = of("ip", "output:1", 1) + of("tcp", "output:2", 1)
    result = json.loads(flows(text + more, "check", "--json", status=1).stdout)
    assert pairs(result["overlaps"]) == [(6002, 6003)]
    assert [(entry["list"], entry["table"]) for entry in result["unchecked"]] == [("overlaps", "0")]
    assert result["shadowed"] == []
    assert check(text, "-f", "nw_src=10.0.0.7") == dict(shadowed=[], overlaps=[], empty_tables=[],
                                                        conjunctions=[])


def random_masked(chance, bits):
    mask = chance.getrandbits(bits) | 1
    return f"{chance.getrandbits(bits) & mask:#x}/{mask:#x}"


@pytest.mark.parametrize("flow", [
    lambda i, chance: of(f"priority={i},tun_id={random_masked(chance, 64)}", f"output:{i % 9}"),
    lambda i, chance: of(f"priority={i},tun_id=0/{i + 1}"),
    lambda i, chance: of(f"reg1={i},reg0={random_masked(chance, 32)}", f"output:{i % 9}"),
    lambda i, chance: of(f"tun_id={random_masked(chance, 64)}", f"output:{int(i == 77)}"),
    lambda i, chance: of(f"reg0={1 + i % 2}/{1 + i % 2},{('tun_id', 'pkt_mark')[i % 2]}={i}",
                         f"output:{i % 2}"),
    lambda i, chance: of(("tun_id={0},pkt_mark={0}", "pkt_mark={0},in_port={0}",
                          "in_port={0},tun_id={0}")[i % 3].format(i + 1), f"output:{i % 7}"),
], ids=["priorities", "nested masks", "one key", "one action", "two ACLs", "three pairs of fields"])
def test_large_tables_are_checked_within_the_limit(flow):
    """To compare all pairs would take nine times the limit."""
    chance = random.Random(1)
    done = flows("".join(flow(i, chance) for i in range(35000)), "check", "--possible", "--json")
    assert "unchecked" not in json.loads(done.stdout) and not done.stderr


def test_what_repeats_is_folded():
    text = "".join(of(f"priority=2,metadata={i}") + of(f"priority=1,ip,metadata={i}")
                   for i in range(5)) + of("priority=0,metadata=1")
    assert [(f["line"], f["count"]) for f in check(text)["shadowed"]] == [(2, 5), (11, 1)]
    shown = show(text, "check")
    assert "6, of 2 kinds" in shown and "by line 1; 4 more like it: lines 4, 6, 8, ...\n" in shown


@pytest.mark.parametrize("one, other", [
    ("load:0x1->NXM_NX_REG0[]", "set_field:0x1->reg0"),
    ("output:1", "output:eth0"),
    ("output:1,output:2", "note:01,output:2,output:1"),
    ("conjunction(1,1/2)", "conjunction(1,2/2)"),
])
def test_actions_that_do_not_conflict(one, other):
    assert overlaps(of("ip", one) + of("tcp", other)) == ([], [])


@pytest.mark.parametrize("one, other", [
    ("output:1,output:4", "output:2,output:3"),
    ("output:1,dec_ttl,output:2", "output:2,dec_ttl,output:1"),
    ("output:1,mod_nw_ttl:1,output:2", "output:2,mod_nw_ttl:1,output:1"),
    ("mod_nw_ttl:1,output:1", "output:1,mod_nw_ttl:1"),
])
def test_actions_that_conflict(one, other):
    assert overlaps(of("ip", one) + of("tcp", other)) == ([(1, 2)], [])


def test_a_higher_flow_settles_an_overlap():
    text = of("priority=1,reg0=1", "output:1") + of("priority=1,reg1=1", "output:2")
    assert overlaps(text + of("priority=2,reg0=1,reg1=1")) == ([], [])


@pytest.mark.parametrize("seed", range(5))
def test_random_tables_against_sets_of_packets(seed):
    chance = random.Random(seed)
    rules = []
    masks = [chance.randrange(256) | chance.randrange(256) | 0x81 for _ in range(4)]
    for line in range(1, 101):
        mask = chance.choice(masks)
        value = chance.randrange(256) & mask
        packets = {packet for packet in range(256) if packet & mask == value}
        rules.append((line, chance.randrange(3), packets, chance.randrange(1, 4), value, mask))
    result = check("".join(of(f"priority={priority},pkt_mark={value}/{mask}", f"output:{port}")
                           for _, priority, _, port, value, mask in rules), "--possible")

    def covering(packets, priority):
        return [rule[0] for rule in rules if rule[1] > priority and packets <= rule[2]]

    shadows = {rule[0]: covering(rule[2], rule[1]) for rule in rules}
    assert [line for line, _ in pairs(result["shadowed"])] == [n for n in shadows if shadows[n]]
    assert all(other in shadows[line] for line, other in pairs(result["shadowed"]))
    expected = {(a[0], b[0]) for a in rules for b in rules if a[1] == b[1] and a[3] != b[3]
                and a[2] & b[2] and not covering(a[2] & b[2], a[1])}
    found = pairs(result["overlaps"] + result["possible_overlaps"])
    assert result["overlaps"] and set(found) <= expected
    assert set(sum(found, ())) == set(sum(expected, ()))
    certain = {(a, b) for a, b in expected if any(
        not covering({packet}, rules[a - 1][1]) for packet in rules[a - 1][2] & rules[b - 1][2])}
    assert set(pairs(result["overlaps"])) <= certain
    assert set(sum(pairs(result["overlaps"]), ())) == set(sum(certain, ()))


def prefix_mask(chance):
    return sum((0xffff0000 >> chance.randint(6, 16) & 0xffff) << shift for shift in (0, 16, 32))


@pytest.mark.parametrize("n_priorities", [1, 4, 500])
@pytest.mark.parametrize("make_mask", [
    lambda chance: chance.getrandbits(48), prefix_mask,
    lambda chance: chance.getrandbits(48) & chance.getrandbits(48) | 0x1f,
    lambda chance: chance.choice([0xffffffff, 0xffffffff0000, 0xffff0000ffff])],
    ids=["any", "prefixes", "sparse", "few"])
def test_tables_of_many_masks_against_a_comparison_of_all_pairs(make_mask, n_priorities):
    """A match is 48 bits, of which each of three fields has 16.  Some are narrower copies."""
    chance = random.Random(n_priorities)
    rules = {}
    for line in range(1, 601):
        mask, value = make_mask(chance), chance.getrandbits(48)
        if line > 1 and chance.random() < 0.2:
            _, old_value, old_mask, _ = rules[chance.randrange(1, line)]
            mask, value = mask | old_mask, value & ~old_mask | old_value
        rules[line] = (chance.randrange(n_priorities), value & mask, mask, chance.randrange(4))
    result = check("".join(
        of(f"priority={priority},tcp," + ",".join(
            f"{field}={value >> shift & 0xffff:#x}/{mask >> shift & 0xffff:#x}"
            for field, shift in (("tp_dst", 0), ("pkt_mark", 16), ("tun_id", 32))),
           f"output:{port + 1}") for priority, value, mask, port in rules.values()), "--possible")

    def covering(priority, value, mask):
        return (line for line, (higher, wanted, bits, _) in rules.items()
                if higher > priority and not bits & ~mask and value & bits == wanted)

    def overlap(a, b):
        return (a[0] == b[0] and a[3] != b[3] and not (a[1] ^ b[1]) & a[2] & b[2]
                and not any(covering(a[0], a[1] | b[1], a[2] | b[2])))

    shadows = {line: list(covering(*rule[:3])) for line, rule in rules.items()}
    assert [line for line, _ in pairs(result["shadowed"])] == [n for n in shadows if shadows[n]]
    for line, other in pairs(result["shadowed"]):
        assert other in shadows[line]
        assert rules[other][0] == max(rules[each][0] for each in shadows[line])
    found = pairs(result["overlaps"] + result["possible_overlaps"])
    assert all(overlap(rules[a], rules[b]) for a, b in found)
    assert set(sum(found, ())) == {line for line, a in rules.items() if not shadows[line]
                                   and any(overlap(a, b) for b in rules.values())}
    assert found or result["shadowed"]


def test_jumps_to_empty_tables():
    actions = "resubmit(,1),clone(resubmit(,2)),resubmit(,2),resubmit:7,ct(table=3),goto_table:4"
    assert targets(of("ip", actions) + of(table=1)) == ["2", "3", "4"]
    assert targets(of("ip", "resubmit(,5),resubmit(,1),resubmit(,254)")
                   + of("arp", "clone(learn(table=5,eth_type=0x800)),learn(priority=1)")) == []
    assert targets(of("ip", "resubmit(,Acl),resubmit(,Out),resubmit(,3)", table="Acl")) == ["Out"]
    assert targets(of("ip", "resubmit(,Out)")) == []


def test_conjunctions():
    first, second = (of(f"priority=5,reg{k}=1", f"conjunction(7,{k}/2)") for k in (1, 2))
    target = of("priority=3,conj_id=7")
    assert conjunctions(first, second, target) == []
    assert conjunctions(first, target) == [(1, 7, [2], False)]
    assert conjunctions(first, second) == [(1, 7, [], True)]
    assert conjunctions(target) == [(1, 7, None, False)]
    assert conjunctions(first, second.replace("priority=5", "priority=6"), target) == [
        (1, 7, [2], False), (2, 7, [1], False)]
    assert conjunctions(first, second, of("conj_id=<id>")) == []


def test_a_filter_chooses_findings_but_not_evidence():
    text = (of("priority=9,ip", "resubmit(,1)", cookie=1) + of("priority=1,tcp", cookie=2)
            + of("ip", "output:1", 1, cookie=3) + of("tcp", "output:2", 1, cookie=4))
    assert not any(check(text, "-f", "cookie=1").values())
    assert pairs(check(text, "-f", "cookie=2")["shadowed"]) == [(2, 1)]
    assert pairs(check(text, "-f", "cookie=4")["overlaps"]) == [(4, 3)]


def test_a_damaged_flow_may_be_what_is_missing():
    text = of("ip", "resubmit(,1)") + of("ip", "ct(commit", table=1) + of("arp")
    assert check(text) == dict(shadowed=[], overlaps=[], empty_tables=None, conjunctions=None)
    assert "unknown: a flow is damaged" in show(text, "check")


def test_an_unknown_key_may_be_the_table_that_is_missing():
    shown = show("ip actions=resubmit(,1)\ntbl=1,ip actions=drop\n", "check")
    assert "unknown: a flow with an unknown key" in shown and "damaged" not in shown


def test_a_real_dump_has_the_same_findings_in_each_format():
    results = [check(ovn(name)) for name in ("of-default", "of-15", "of-names")]
    sizes = [[len(findings) for findings in result.values()] for result in results]
    assert sizes[0] == sizes[1] == sizes[2]
    assert results[0]["overlaps"] == [] and sum(sizes[0]) < 10
    assert all("n_packets=0," in finding["flow"] for finding in results[0]["shadowed"])


def test_terminal():
    text = show(of("priority=2,ip", "resubmit(,9)") + of("priority=1,tcp", 'output:"a\u009bb"')
                + of("arp", "conjunction(4,1/3)"), "check")
    assert "line 2 is shadowed by line 1" in text and "line 1 goes to table 9" in text
    assert "conjunction 4, which lacks clause 2, clause 3, a flow with conj_id=4" in text
    assert "\u009b" not in text
    assert [line.split()[-1] for line in show("", "check").splitlines()] == ["0"] * 4


def test_it_takes_one_dump_of_openflow_flows():
    assert "not openflow flows" in flows(dp(), "check", status=1).stderr
    two = ["-i", "/dev/null"] * 2
    assert "one input" in dpscope("flows", *two, "check", status=2).stderr
