"""The reader and `logic` save work on a flow that is like the one before it.  What they make of a
flow must not depend on that."""
import random
import re
from collections import Counter

import pytest

from flows import flow_lines, listed, of, ovn, show, summary

MATCH = ("priority=90,tcp,reg14=0x1f,dl_src=02:00:00:00:19:0b,nw_src=10.0.25.11,"
         "ct_label=0x112233445566778899aabbccddeeff00/0xffffffffffffffffffffffffffffffff,tp_dst=22")
ACTIONS = "load:0x1->NXM_NX_REG10[12],ct(table=9,zone=7),resubmit(,8)"

# It shares nothing with the flows of OVN, and has more fields than any of them.
STRANGER = of(",".join(f"tun_metadata{i}=0x1" for i in range(20)), "note:00.00.00.00.00.00", 250)


def shapes(text):
    rows = re.findall(r"── (priority=.*) \( x (\d+) \)", show(text, "logic"))
    return Counter(row for row, count in rows for _ in range(int(count)))


@pytest.mark.parametrize("good, bad", [
    ("reg14=0x1f", "reg14=0x"), ("reg14=0x1f", "reg14="), ("reg14=0x1f", "reg14"),
    ("reg14=0x1f", "reg14=0x1f("), ("reg14=0x1f", 'reg14=0x1f"'), ("reg14=0x1f", "reg14=0x..."),
    ("19:0b", "19"), ("25.11", "25"), ("25.11", "25.1111"), ("ffff,", "ffff/,"),
    ("tp_dst=22", "tp_dst=22=3"), ("tcp", "priority=90"), ("(,8)", "(,8"), ("(,8)", "(,8),"),
    (", ", " "),
])
def test_damage_is_found_between_whole_twins(good, bad):
    whole = of(MATCH, ACTIONS)
    damaged = whole.replace(good, bad) if good != ", " else whole.replace(",", " ")
    result = summary(whole + damaged + of(MATCH, ACTIONS, table=1))
    assert (result["flows"], result["skipped"]) == (2, 1)


def test_logic_sees_a_wildcard_or_another_key_among_like_matches():
    matches = ["reg1=0x1/0x1,reg2=0x5", "reg1=0/0,reg2=0x5", "reg1=0x10/0x10,reg2=0x5",
               "reg1=0x10/0x10,reg2=0/0x0", "reg1=0x10/0x10,reg2=0x6", "reg1=0x10/0x10,reg3=0x6",
               "reg1=0x10/0x10,reg3=0x6,ip", "reg1=0x10/0x10,reg3=0x6,ipv6"]
    found = shapes("".join(of(match) for match in matches))
    assert {row.split()[1]: count for row, count in found.items()} == {
        "reg1,reg2": 3, "reg2": 1, "reg1": 1, "reg1,reg3": 1, "reg1,reg3,ip": 1,
        "reg1,reg3,ipv6": 1}


@pytest.mark.parametrize("seed", range(3))
def test_a_garbled_dump_reads_the_same_with_strangers_between_its_flows(seed):
    chance = random.Random(seed)
    lines = []
    for line in flow_lines(ovn("of-default")):
        lines.append(f" {line}\n")
        at = chance.randrange(line.index("n_bytes="), len(line))
        noise = chance.choice([*', ="():.x0A/', "", "/0", "..."])
        lines.append(f" {line[:at]}{noise}{line[at + chance.randrange(3):]}\n")
    together, apart = "".join(lines), STRANGER.join(lines)
    assert summary(together)["skipped"] == summary(apart)["skipped"] > 100
    assert listed(together) == [flow for flow in listed(apart) if flow != STRANGER.strip()]
    assert shapes(together) == {row: count for row, count in shapes(apart).items()
                                if "tun_metadata19" not in row}
