"""The walk-through from diagnose to follow, against its fault planted again."""
import re
import shlex

from harness import DPSCOPE, TESTS, need_root, run

SHOWN = re.compile(r"^```text\n\$ sudo dpscope (follow .*?)\n(.*?)^```", re.M | re.S)

# How many packets fit into the socket depends on the kernel.
VARYING = re.compile(r"(?<=pid )\d+|[\d,]+(?= packets  )")

# A busy machine makes any hop slow now and then.
TIMES = re.compile(r"^  .*( took | queued them | waited ).*$", re.M)


def steady(text):
    return " ".join(VARYING.sub("N", TIMES.sub("", text)).split())


def test_the_walk_through_shows_what_follow_prints():
    need_root("network namespaces and BPF")
    page = (TESTS.parent / "docs" / "walkthroughs.md").read_text()
    ((command, shown),) = SHOWN.findall(page)
    assert f"\n   dpscope {command}\n" in page, "it must be the command that diagnose gives"
    printed = run(TESTS / "tools" / "faulty-host", DPSCOPE, *shlex.split(command)).stdout
    rest = steady(printed)
    for part in shown.split("...\n"):
        assert steady(part) in rest, printed
        rest = rest[rest.index(steady(part)):]
    counts = re.findall(r"^([\d,]+) packets?  ", printed, re.M)
    assert sum(int(count.replace(",", "")) for count in counts) == 5000
