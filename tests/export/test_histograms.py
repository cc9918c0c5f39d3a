"""Histograms in /metrics.  The recordings are made up of values that NumPy has
drawn, and what is expected is worked out from those values."""
import math
import re

import pytest

import dps
from dps import SECOND
from harness import one, select
from histograms import draw, record, table
from scraping import parse, promtool, replayed_pages

NAME = "dpscope_standin_wait_seconds"


@pytest.mark.parametrize("seed", range(3))
def test_each_page_has_the_cumulative_buckets_of_all_values_so_far(seed):
    ticks = draw(seed)
    pages = replayed_pages(record(ticks))
    assert len(pages) == 1 + len(ticks) and NAME not in pages[0]
    for n_ticks, page in enumerate(pages[1:], 1):
        promtool("check", "metrics", input=page)
        assert re.findall(r"^# TYPE (dpscope_standin.*)", page, re.M) == [f"{NAME} histogram"]
        series = parse(page)
        for hop in "ab":
            values = [value for tick in ticks[:n_ticks] for value in tick[hop, ]]
            found = [(float(entry["labels"]["le"]), entry["value"])
                     for entry in select(series, NAME + "_bucket", hop=hop)]
            assert found == [(bound / 1e9, sum(value <= bound for value in values))
                             for bound in [*(2**power for power in range(41)), math.inf]]
            assert one(series, NAME + "_count", hop=hop)["value"] == len(values)
            assert one(series, NAME + "_sum", hop=hop)["value"] == sum(values) / 1e9


def test_a_histogram_needs_no_label_of_its_own():
    page = replayed_pages(record([{(): [3, 4, 5]}], labels=()))[-1]
    promtool("check", "metrics", input=page)
    assert f'\n{NAME}_bucket{{le="0.000000004"}} 2\n' in page and f"\n{NAME}_count 3\n" in page


def test_the_limit_leaves_out_whole_histograms_and_counts_them():
    ticks = [{(f"h{i}",): [100] * i for i in range(1, 6)}] * 2
    page = replayed_pages(record(ticks), max_series=100)[-1]
    promtool("check", "metrics", input=page)
    series = parse(page)
    assert len(select(series, NAME + "_bucket")) == 2 * 42
    counts = select(series, NAME + "_count")
    assert {entry["labels"]["hop"]: entry["value"] for entry in counts} == {"h4": 8, "h5": 10}
    assert f'\ndpscope_omitted_series{{metric="{NAME}"}} 3\n' in page
    assert one(series, "dpscope_omitted_standin_waits_total")["value"] == 2 * (1 + 2 + 3)


def test_no_bucket_goes_back_at_a_reset_and_an_ended_histogram_leaves():
    buckets = table()
    buckets.born = {("a", "1", "4"): 0, ("a", "5", "8"): 0}
    recording = dps.Recording(buckets)
    for tick, low in enumerate([10, 2, 5], 1):
        recording.frame(tick * SECOND, {("a", "1", "4"): [low, 3 * low], ("a", "5", "8"): [1, 6]})
    recording.frame(4 * SECOND, {})
    pages = replayed_pages(recording.save())
    assert [one(parse(page), NAME + "_count")["value"] for page in pages[:3]] == [11, 11, 14]
    assert NAME not in pages[3]
