"""`report`: its arithmetic, on made-up recordings whose answers are known."""
import itertools
import random
import re
import statistics

import pytest

import dps
from harness import SECOND, dpscope, one, report


def only(recording, *args):
    return one(report(recording.save(), *args)["series"], "standin.packets")


def expect_statistics(entry, values, tolerance=1e-9):
    cuts = statistics.quantiles(values, n=100, method="inclusive")
    assert [entry["p50"], entry["p95"], entry["p99"]] == pytest.approx(
        [cuts[49], cuts[94], cuts[98]], rel=tolerance
    )
    assert [entry["min"], entry["mean"], entry["peak"]] == pytest.approx(
        [min(values), statistics.fmean(values), max(values)]
    )


@pytest.mark.parametrize("count, exact", [(2, True), (600, True), (5000, False)])
def test_a_counter_gives_statistics_of_its_rates(count, exact):
    dice = random.Random(count)
    steps = [int(dice.lognormvariate(12, 2)) for _ in range(count)]
    entry = only(dps.counter_recording(itertools.accumulate(steps, initial=2**60), SECOND // 10))
    assert (entry["total"], entry["samples"], entry["percentiles_exact"]) == (
        sum(steps), count + 1, exact)
    expect_statistics(entry, [10 * step for step in steps], 1e-9 if exact else 0.004)


@pytest.mark.parametrize(
    "kind, values", [(dps.GAUGE, [-5, 7, 7, -(2**40), 3]), (dps.FLOAT, [0.25, -1.5, 1e-9])]
)
def test_a_gauge_gives_statistics_of_its_levels(kind, values):
    entry = only(dps.counter_recording(values, kind=kind))
    assert (entry["kind"], entry["total"]) == ("gauge", None)
    expect_statistics(entry, values)


@pytest.mark.parametrize(
    "values",
    [
        [10**12, 10**12 + 100, 0, 100],
        [10**12, 10**12 + 100, 55, 155],
        [2**32 - 150, 2**32 - 50, 50, 150],
        [2**64 - 150, 2**64 - 50, 50, 150],
    ],
    ids=["reset", "reset and counted on", "32-bit wrap", "64-bit wrap"],
)
def test_a_reset_or_a_wrap_gives_no_spike_and_no_false_zero(values):
    entry = only(dps.counter_recording(values))
    assert (entry["total"], entry["resets"]) == (200, 1)
    assert entry["min"] == entry["mean"] == entry["peak"] == 100
    assert "1 reset" in dpscope("report", "made.dps").stdout


def test_a_counter_that_reads_zero_for_a_while_gives_no_spike():
    entry = only(dps.counter_recording([10**9, 10**9 + 10, 0, 0, 10**9 + 40, 10**9 + 50]))
    assert (entry["total"], entry["peak"], entry["resets"]) == (50, 10, 1)
    assert "p  packets 50\n" in dpscope("report", "made.dps").stdout


def test_an_absent_value_is_not_zero():
    entry = only(dps.counter_recording([None, 100, None, None, 400, None]))
    assert (entry["samples"], entry["total"], entry["min"], entry["peak"]) == (2, 300, 100, 100)
    assert only(dps.counter_recording([8, None, 8], kind=dps.GAUGE))["mean"] == 8


def test_one_reading_says_nothing_about_a_rate():
    entry = only(dps.counter_recording([5]))
    assert [entry[key] for key in ("total", "mean", "p50", "peak")] == [None] * 4


def test_a_last_sample_just_after_a_tick_is_no_spike():
    recording = dps.counter_recording([0, 100, 200])
    recording.frame(2 * SECOND + 1000, {"p": [203]})
    entry = only(recording)
    assert entry["total"] == 203 and entry["peak"] == pytest.approx(103, rel=1e-3)


def test_coarse_counters_get_a_wider_window():
    """A steady 15% of a core, as /proc/stat shows it at 10 Hz: 10% and 20% in turn."""
    values = [tick * 15 // 10 * 10**7 for tick in range(101)]
    entry = only(dps.counter_recording(values, SECOND // 10, unit="ns", window=SECOND))
    assert entry["min"] == entry["peak"] == pytest.approx(0.15 * SECOND)
    assert re.search(r"standin.packets +1.50 s( +15.0%){5}", dpscope("report", "made.dps").stdout)


def test_a_step_of_the_wall_clock_changes_no_rate():
    recording = dps.counter_recording([0, 100])
    recording.wall -= 3600 * SECOND
    recording.frame(2 * SECOND, {"p": [200]})
    entry = only(recording)
    assert entry["min"] == entry["peak"] == 100


def test_a_drop_reason_was_zero_before_its_first_drop():
    recording = dps.Recording(dps.Table("drop", ["reason"], [dps.Metric("drop.packets")],
                                        born={"LATE": 3 * SECOND}, flags=dps.SPARSE))
    for tick in range(5):
        recording.frame(tick * SECOND, {"LATE": [8000]} if tick == 4 else {})
    path = recording.save()
    for args, mean in (([], 2000), (["--from", "2s"], 4000)):
        entry = one(report(path, *args)["series"], "drop.packets")
        assert [entry[key] for key in ("total", "mean", "min", "peak")] == [8000, mean, 0, 8000]


def test_a_range_without_samples_is_an_error():
    done = dpscope("report", dps.counter_recording(range(5)).save(), "--from", "1h", status=1)
    assert "lasts 4.00 s" in done.stderr and not done.stdout


def test_what_was_born_meanwhile_counts_from_zero():
    table = dps.Table(
        "standin", ["port"], [dps.Metric("standin.packets")], born={"new": SECOND // 2}
    )
    recording = dps.Recording(table)
    recording.frame(0, {})
    recording.frame(SECOND, {"new": [50], "found": [1000]})
    recording.frame(2 * SECOND, {"new": [150], "found": [1001]})
    path = recording.save()
    for args, total in (([], 150), (["--from", "1s"], 100)):
        series = report(path, *args)["series"]
        assert one(series, "standin.packets", port="new")["total"] == total
        assert one(series, "standin.packets", port="found")["total"] == 1


def test_a_time_range_limits_the_statistics():
    entry = only(dps.counter_recording([0, 1000, 1010, 1020, 9000]), "--from", "1", "--to", "-1s")
    assert (entry["total"], entry["peak"]) == (20, 10)


def test_the_text_leads_with_the_busiest_and_leaves_out_the_idle():
    recording = dps.Recording(
        dps.Table("standin", ["port"], [dps.Metric("standin.bytes", unit="bytes")])
    )
    for tick in range(3):
        recording.frame(tick * SECOND, {f"p{i}": [tick * i * 2**20] for i in range(7)})
    text = dpscope("report", recording.save()).stdout
    assert "host standin, 2026-03-01 14:30:05 UTC, every 1.00 s" in text
    assert re.search(r"standin +p6 +bytes 12.0 MiB\n +p5 .*\n +p4 .*\n +p3 .*\n +and 2 more", text)
    assert re.search(r"port=p1\n +standin.bytes +2.00 MiB( +1.00 MiB/s){5}\n", text)
    assert "port=p0" not in text and "port=p0" in dpscope("report", "made.dps", "--all").stdout
