"""How the views scale a count that shared the hardware.  The recordings are made up."""
import json
import random
import re

import pytest

import dps
from dps import SECOND
from harness import dpscope, one, readings, report

MS = SECOND // 1000


def make(**rows):
    """Each row is a list of what one second adds: count, ms enabled and ms running."""
    recording = dps.Recording(dps.perf_table())
    for tick in range(max(map(len, rows.values())) + 1):
        recording.frame(tick * SECOND, {
            tuple((name + "_").split("_")[:2]): [
                sum(step[i] for step in steps[:tick]) * unit for i, unit in enumerate((1, MS, MS))
            ]
            for name, steps in rows.items()
        })
    return recording.save()


def counts_in_top(path, event):
    lines = dpscope("top", path, "--json").stdout.splitlines()
    entries = [one(json.loads(line)["series"], "perf.count", event=event) for line in lines]
    return [(entry["value"], entry["rate"], entry["estimated"]) for entry in entries]


def summary(path, event, *args):
    return one(report(path, *args)["series"], "perf.count", event=event)


def test_each_interval_is_scaled_by_its_own_times():
    path = make(shared=[(100, 1000, 250), (900, 1000, 1000), (10, 1000, 100)], whole=[(7, 5, 5)])
    assert counts_in_top(path, "shared") == [
        (100, 400, True), (1000, 900, False), (1010, 100, True)
    ]
    shared = summary(path, "shared")
    # By the times of the whole run it would be 2,244.
    assert (shared["total"], shared["min"], shared["peak"]) == (1400, 100, 900)
    assert shared["estimated"] and not summary(path, "whole")["estimated"]
    middle = summary(path, "shared", "--from", "1s", "--to", "2s")
    assert (middle["total"], middle["estimated"]) == (900, False)
    assert readings(path, "perf.count", "event")["shared"] == [0, 100, 1000, 1010]

    text = dpscope("report", path).stdout
    assert re.search(r"shared +~1,400  estimated from 45.0% of the time\n +whole +7\n", text)
    assert re.search(r"perf.count +1,400 .* estimated\n", text)
    screen = dpscope("top", path, "--once").stdout
    assert re.search(r"shared +~100 .* ~1.40k", screen) and not re.search("whole.*~", screen)


def test_an_interval_without_a_counter_is_unknown_and_one_asleep_is_zero():
    path = make(gap=[(50, 1000, 500), (0, 1000, 0), (100, 1000, 500), (0, 0, 0)])
    assert counts_in_top(path, "gap") == [
        (50, 100, True), (50, None, True), (150, 200, True), (150, 0, False)
    ]
    assert summary(path, "gap")["total"] == 500


def test_a_wait_at_the_end_is_estimated_at_the_last_pace():
    path = make(late=[(100, 1000, 1000), (0, 500, 0)])
    assert (summary(path, "late")["total"], summary(path, "late")["estimated"]) == (150, True)
    assert re.search(r"late +~150 ", dpscope("report", path).stdout)


def test_what_never_ran_is_unknown_and_not_left_out():
    path = make(starved=[(0, 0, 0), (0, 1000, 0)], half_0=[(5, 9, 9)], half_1=[(0, 9, 0)])
    starved = summary(path, "starved")
    assert starved["total"] is None and starved["mean"] is None and starved["peak"] is None
    text = dpscope("report", path).stdout
    assert re.search("starved +unknown: it never ran", text)
    assert re.search(r"perf.count( +-){6}  never ran", text)
    assert re.search("half +~5 .*without 1 of 2", text)
    assert re.search(r"starved +- ", dpscope("top", path, "--once").stdout)


def test_a_steady_pace_is_found_whatever_the_shares():
    choice = random.Random(6)
    shares = {
        f"e{i}": [choice.choice([0, 1, 1000, choice.randrange(1000)]) for _ in range(30)] + [1]
        for i in range(20)
    }
    path = make(**{name: [(37 * ms, 1000, ms) for ms in steps] for name, steps in shares.items()})
    for entry in report(path, "-m", "perf.count")["series"]:
        assert entry["total"] == 31 * 37_000
        assert (entry["min"], entry["peak"]) == pytest.approx((37_000, 37_000))


def test_a_count_that_falls_is_a_reset_and_huge_ones_saturate():
    path = make(fell=[(100, 10, 5), (-90, 10, 10), (5, 10, 10)], huge=[(2**63, 1000, 1)])
    assert (summary(path, "fell")["total"], summary(path, "fell")["resets"]) == (205, 1)
    assert summary(path, "huge")["total"] == 2**64 - 1
