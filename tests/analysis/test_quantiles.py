"""The table of histograms in `report`.  What is expected is worked out from the values that went
into the recordings."""
import re

import numpy
import pytest

import dps
from dps import SECOND
from harness import dpscope, report
from histograms import STEPS, draw, record, table


@pytest.mark.parametrize("seed", range(3))
def test_quantiles_are_within_a_bucket_of_the_true_ones(seed):
    ticks = draw(seed)
    path = record(ticks)
    found = {entry["labels"]: entry for entry in report(path)["tables"]["histograms"]}
    assert list(found) == ["a", "b"]
    for hop, entry in found.items():
        values = [value for tick in ticks for value in tick[hop, ]]
        assert (entry["metric"], entry["count"]) == ("standin.wait_ns", len(values))
        assert entry["mean"] == pytest.approx(numpy.mean(values))
        for key, share in {"p50": 0.5, "p95": 0.95, "p99": 0.99, "p999": 0.999}.items():
            true = numpy.quantile(values, share, method="inverted_cdf")
            assert entry[key] == pytest.approx(true, rel=1 / STEPS)
    text = dpscope("report", path).stdout
    assert re.search(r"^standin.wait_ns +b +1,200 +1\.\d\d ms ", text, re.M)
    assert "Means of" not in text, "the rates of single buckets say nothing"


@pytest.mark.parametrize("bounds", [("x", "4"), ("", ""), ("9", "4"), ("-1", "4"), ("1", "4.5"),
                                    ("1", str(2**64))])
def test_a_row_without_sensible_bounds_is_no_bucket(bounds):
    recording = dps.Recording(table())
    for tick in range(2):
        recording.frame(tick * SECOND, {("a", *bounds): [tick * 5, tick],
                                        ("a", "7", "7"): [tick, 7 * tick]})
    (entry,) = report(recording.save())["tables"]["histograms"]
    assert (entry["count"], entry["p50"], entry["mean"]) == (1, 7, 7)


@pytest.mark.parametrize("readings, count", [
    ([[0, 0], [100, None], [101, 101_000]], 101),
    ([[0, 0], [None, 100_000], [100, None], [101, 101_000]], 101),
    ([[0, None], [100, None], [101, 101_000], [103, 103_000]], 2),
    ([[50, 50_000], [100, None], [1, 1000], [4, 4000]], 3),
], ids=["sum absent", "each in turn", "sum late", "reset meanwhile"])
def test_the_mean_is_right_when_the_count_or_the_sum_is_absent(readings, count):
    recording = dps.Recording(table())
    for tick, values in enumerate(readings):
        recording.frame(tick * SECOND, {("a", "993", "1024"): values})
    (entry,) = report(recording.save())["tables"]["histograms"]
    assert (entry["count"], entry["mean"]) == (count, 1000)


def test_a_histogram_without_values_has_no_row():
    recording = dps.Recording(table())
    for tick in range(2):
        recording.frame(tick * SECOND, {("a", "1", "4"): [5, 10]})
    assert report(recording.save())["tables"]["histograms"] == []
    assert "Histograms" not in dpscope("report", "made.dps").stdout
