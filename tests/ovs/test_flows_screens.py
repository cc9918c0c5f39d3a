"""Dumps that were copied from a screen: with line numbers, wrapped, paged or chopped off."""
import functools
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from flows import dp, flow_lines, flows, listed, misread, of, ovn, totals
from harness import dpscope, run

# Many pieces of these start with a number, as a line's number would.
NUMERIC = [
    of("priority=110,ip", "resubmit(,10)"), of("priority=1012,tcp,tp_dst=1011", "output:12"),
    of("ipv6,ipv6_dst=fd00:10:11:12::13", "output:10,output:11"),
    of("ct_state=-new+est+trk,ip,nw_dst=10.11.12.13", "load:0x10->NXM_NX_REG10[10..11]"),
    of("dl_dst=10:11:12:13:14:15", "conjunction(10,1/2),conjunction(11,2/2)"),
]
NUMERIC_TABLES = [line.replace("table=0", f"table={n}") for n in range(3) for line in NUMERIC]


@functools.cache
def lines_of(name):
    text = "".join(NUMERIC_TABLES) if name == "numeric" else ovn(name)
    return [line for line in text.splitlines() if "actions" in line]


def sample(name, chance, n_flows=12):
    return chance.sample(lines_of(name), n_flows)


def wrap(line, width):
    return [line[i:i + width] for i in range(0, len(line), width)]


def read_each(texts):
    """For each text, the flows that were read and the number of damages that were reported."""
    for i, text in enumerate(texts):
        Path(f"{i}.txt").write_text(text)
    done = dpscope("flows", *(f"{i}.txt" for i in range(len(texts))), "console")
    damages = Counter(re.findall(r"(\d+)\.txt:\d+: skipped", done.stderr))
    read = [[] for _ in texts]
    for i, part in re.findall(r"^### .*?(\d+)\.txt.*\n([^#]*)", done.stdout, re.M):
        read[int(i)] += [line.strip() for line in part.splitlines() if line]
    return [(lines, damages[str(i)]) for i, lines in enumerate(read)]


MARGINS = {
    "cat -n": "{:6}\t", "less -N": "{:7} ", "vim": "{:3} ", "grep -n": "{}:", "awk": "{} ",
    "grep -Hn": "br-int.txt:{}:", "nl -s": "{:4}: ", "nl -nrz": "{:06}\t", "list": "{}. ",
    "bracket": "{}) ", "gutter": "{:4} | ", "square": "[{}] ", "glued": "{}", "diff": "+",
    "mail": "> ", "log": "Dec 25 10:00:01 node-1 collect.sh[{}]: ", "time": "10:00:{:02} ",
}

LAYOUTS = {
    "numbered, then wrapped": lambda lines, margin, first, width: [
        piece for n, line in enumerate(lines, first)
        for piece in wrap(margin.format(n) + line, width)],
    "wrapped, then numbered": lambda lines, margin, first, width: [
        margin.format(n) + piece
        for n, piece in enumerate((p for line in lines for p in wrap(line, width)), first)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("margin", MARGINS)
def test_numbered_and_wrapped_at_any_width(margin, layout):
    chance = random.Random(margin + layout)
    kinds = [["numeric", "of-default", "of-15", "of-no-stats"], ["dp-default", "dp-m"]]
    chance.shuffle(kinds)
    for narrowest, names in enumerate(kinds, 16):
        cases = [(sample(chance.choice(names), chance), w) for w in range(narrowest, 201, 2)]
        texts = ["\n".join(LAYOUTS[layout](lines, MARGINS[margin], chance.choice([1, 8, 9, 98]),
                                           width)) + "\n" for lines, width in cases]
        n_damages = 0
        for (lines, _), text, (read, damages) in zip(cases, texts, read_each(texts)):
            missing = Counter(line.strip() for line in lines)
            missing.subtract(read)
            assert not -missing, (-missing, text)
            assert missing.total() <= damages, (+missing, text)
            n_damages += damages
        assert n_damages <= len(cases) // 20


@pytest.mark.parametrize("prefix", ["     9\t", "9:", "9 ", "  9 ", "9) ", "9"])
def test_a_continuation_is_not_the_next_number(prefix):
    line = of("ip", "resubmit(,10)").strip()
    done = flows(prefix + line[:-3] + "\n10)\n" + prefix.replace("9", "10") + line, "console")
    assert flow_lines(done.stdout) == [line] * 2 and not done.stderr


def test_a_number_that_could_be_either_is_reported():
    line = of("ip", "load:0x10->NXM_NX_REG0[]").strip()
    done = flows("9 " + line.replace("0x10", "0x\n10"), status=1)
    assert "stdin:1: skipped a damaged flow: what starts its next line" in done.stderr


@pytest.mark.parametrize("gutter", ["{n:7} ", "{blank:7} "], ids=["less -N", "vim"])
def test_a_number_may_be_repeated_or_left_blank(gutter):
    chance = random.Random(gutter)
    cases = [(sample(chance.choice(["numeric", "of-15"]), chance), w) for w in range(40, 140)]
    texts = ["".join((gutter if i else "{n:7} ").format(n=n, blank="") + piece + "\n"
                     for n, line in enumerate(lines, 8)
                     for i, piece in enumerate(wrap(line, width)))
             for lines, width in cases]
    assert read_each(texts) == [([line.strip() for line in lines], 0) for lines, _ in cases]


def test_the_real_tools():
    Path("dump").write_text("\n".join(sample("of-default", random.Random(1), 120)) + "\n")
    for pipeline in ("cat -n dump | fold -w 80", "fold -w 80 dump | nl", "grep -n . dump | fold",
                     "fold -w 61 dump | grep -n .", "pr -tn dump | fold -w 72", "cat -e dump"):
        assert listed(run("sh", "-c", pipeline).stdout, "--strict") == flow_lines(
            Path("dump").read_text()), pipeline


@pytest.mark.parametrize("prompt", [
    "--More--\n", "--More--(42%)\n", "--More--", "--More--(7%)", "--More--\r        \r",
    "\x1b[7m--More--\x1b[27m\r\x1b[K", " --More-- \n", "-- More --\n", "---(more 45%)---\n",
    "<--- More --->\n", "  ---- More ----\n", "--More-- or (q)uit\n", ":\n", "lines 1-23\n",
    "br-int.txt lines 24-46/2027 2%\n", "/tmp/br-int.txt\n", "byte 4096\n", "@@@\n"])
@pytest.mark.parametrize("name", ["of-default", "dp-m"])
def test_a_pagers_prompt_is_no_part_of_a_flow(prompt, name):
    lines = sample(name, random.Random(prompt), 100)
    pieces = [piece + "\n" for line in lines for piece in wrap(line, 80)]
    text = "".join(prompt * (i % 3 == 2) + piece for i, piece in enumerate(pieces))
    assert listed(text, "--strict") == [line.strip() for line in lines]


def test_a_flow_that_may_go_on_below_the_last_prompt_is_damaged():
    line = of("tcp", "output:1,output:234").rstrip()
    pieces = wrap(line, (len(line) - 2) // 2)
    screen = "\n".join(pieces + pieces[:-1]) + "\n"
    assert screen.endswith("output:2\n")
    assert totals(screen + "--More--(9%)") == (1, 0, 0, 1)
    assert totals(screen + "(END)") == (2, 0, 0, 0)


@pytest.mark.parametrize("mark", [">", "$", "»", "→", "…"])
@pytest.mark.parametrize("name", ["of-default", "of-no-stats", "dp-default"])
def test_a_line_that_is_chopped_off_is_damaged(mark, name):
    chance = random.Random(mark + name)
    whole = dp().strip() if name.startswith("dp") else of().strip()
    cases = [(sample(name, chance, 30), width) for width in range(len(whole) + 1, 330, 3)]
    texts = ["".join((line if len(line) <= width else line[:width - 1] + mark) + "\n"
                     for line in lines + [whole]) for lines, width in cases]
    for (lines, width), text, (read, damages) in zip(cases, texts, read_each(texts)):
        fitting = [line.strip() for line in lines + [whole] if len(line) <= width]
        n_chopped = len(lines) + 1 - len(fitting)
        assert read == fitting, text
        # An arrow also occurs within actions, so several chopped lines can pass for one flow.
        assert damages == n_chopped or (mark == "→" and 0 < damages < n_chopped), text


def test_what_less_chops_is_no_port():
    assert flows(misread("less-S"), status=1).stderr.count("this is cut short") == 2
    for prompt in ("--More--", "--More--(5%)"):
        assert totals(of() + of("ip", "output:1" + prompt)) == (1, 0, 0, 1)
    assert listed(of("ip", "output:<port>"), "--strict") == flow_lines(of("ip", "output:<port>"))


@pytest.mark.parametrize("name", ["of-default", "of-15", "of-bridge", "dp-default", "dp-m"])
@pytest.mark.parametrize("row", ["{}", "{}\t\t\t", "node-1\t{}", "{}\tlook at this"])
def test_the_cells_of_a_spreadsheet_are_joined(name, row):
    lines = sample(name, random.Random(row), 200)
    text = "".join(row.format(line.replace(",", "\t")) + "\n" for line in lines)
    assert listed(text, "--strict") == [line.strip() for line in lines]


def test_commas_that_have_become_tabs_or_blanks_lose_no_action():
    line = (" cookie=0x0, duration=9.1s, table=0, n_packets=7, n_bytes=420, priority=10,ip "
            "actions=load:0x1->NXM_NX_REG0[],resubmit(,8)\n")
    assert listed(misread("tabs"), "--strict") == [line.strip()]
    for damaged in (line, of("ip", "resubmit(,8)"), of("ip", "pop_vlan,NORMAL")):
        assert totals(of() + damaged.replace(",", " ")) == (1, 0, 0, 1)
    assert totals(of() + of("ip", "output:1\toutput:2")) == (1, 0, 0, 1)
