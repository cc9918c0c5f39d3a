"""`compare` on histograms and followed packets, in made-up recordings whose values NumPy drew."""
import dataclasses
import os
import re

import numpy
import pytest

import followed
import histograms
from followed import Hop, Path
from harness import dpscope
from view.test_compare import compare, gate

P99 = "standin.wait_ns.p99"


def waits(path, ticks, labels=("hop",)):
    """Each of `ticks` maps the names of histograms to their values."""
    made = histograms.record([
        {name if isinstance(name, tuple) else (name,): [*map(int, values)]
         for name, values in tick.items()} for tick in ticks], labels)
    os.rename(made, path)


def draw(seed, n, median=1e5, spread=0.3):
    return numpy.random.default_rng(seed).lognormal(numpy.log(median), spread, n)


def both(before, after, n_ticks=4):
    for path, values in ("a.dps", before), ("b.dps", after):
        waits(path, [{"x": part} for part in numpy.array_split(values, n_ticks)])


@pytest.mark.parametrize("n_ticks", [1, 4, 70])
def test_quantiles_are_those_of_numpy_and_buckets_are_no_series(n_ticks):
    values = draw(1, 3000), draw(2, 5000, 2e5)
    both(*values, n_ticks)
    series = {each["metric"]: each for each in compare()["series"]}
    assert set(series) == {"standin.waits", *(f"standin.wait_ns.p{p}" for p in (50, 90, 99))}
    for percent in 50, 90, 99:
        found = series[f"standin.wait_ns.p{percent}"]
        assert [found["before"], found["after"]] == pytest.approx(
            [numpy.percentile(each, percent, method="inverted_cdf") for each in values], rel=1 / 32)
        assert (found["before_count"], found["after_count"]) == (3000, 5000)
        assert (found["labels"], found["verdict"]) == ({"hop": "x"}, "changed")


def test_a_slower_tail_fails_the_p99_and_not_the_p50():
    after = draw(2, 4000)
    after[::20] += 5e6
    both(draw(1, 4000), after)
    gate(P99 + "{hop=x}>+20%", "failed")
    gate(P99 + ">+1ms", "failed")
    gate(P99 + "> +10 ms", "passed")
    gate(P99 + "<-20%", "passed")
    gate("standin.wait_ns.p50>+20%", "passed")
    assert gate("standin.wait_ns>+20%", "failed")["worst"]["metric"] == P99
    assert "is a time" in gate("standin.waits>+1ms", "undecided")["reason"]
    dpscope("compare", "b.dps", "a.dps", "--fail-if", P99 + "<-20%", status=1)
    dpscope("compare", "a.dps", "b.dps", "--fail-if", P99 + "<+1ms", status=2)
    assert "ceiling" in dpscope("compare", "a.dps", "b.dps", "--fail-if", P99 + ">9ms",
                                status=2).stderr
    gate(P99 + ">+900\u00b5s", "failed")


@pytest.mark.parametrize("n_before, n_after", [(100, 100), (100, 3000), (1000, 1000)])
def test_two_samples_of_one_distribution_show_no_change(n_before, n_after):
    for path, n in ("a.dps", n_before), ("b.dps", n_after):
        waits(path, [{f"h{i}": draw([ord(path[0]), i, tick], n // 2, spread=1) for i in range(40)}
                     for tick in range(2)])
    assert compare("-m", "standin.wait_ns")["changed"] == 0
    gate("standin.wait_ns>+0%", "passed")


def test_a_run_has_not_changed_from_itself():
    both(draw(1, 300, spread=2), draw(1, 300, spread=2))
    gate(P99 + ">+1%", "passed")


def test_too_few_values_decide_nothing():
    both(draw(1, 99), draw(2, 400, 1e7))
    assert gate(P99 + ">+10%", "undecided")["reason"] == "a p99 takes 100 events, and BEFORE has 99"
    gate(P99 + "<-10%", "undecided")
    gate("standin.wait_ns.p90>+10%", "failed")
    both(draw(1, 100), draw(2, 100, 1e7))
    gate(P99 + ">+10%", "failed")


@pytest.mark.parametrize("before, after", [(2**20, 2**20 + 1), (2**20 + 1, 2**20 + 32768)])
def test_a_limit_within_the_width_of_a_bucket_decides_nothing(before, after):
    """The first pair is 1 ns apart, in two buckets.  The second is 3% apart, in one."""
    both([before] * 500, [after] * 500)
    assert "buckets" in gate(P99 + ">+1%", "undecided")["reason"]
    gate(P99 + ">+10%", "passed")


def test_one_burst_is_not_a_slower_tail():
    after = draw(2, 8000)
    after[3000:3120] += 5e6
    both(draw(1, 8000), after, 16)
    assert "vary too much" in gate(P99 + ">+20%", "undecided")["reason"]


def test_a_histogram_that_one_run_lacks_decides_nothing():
    waits("a.dps", [{"x": draw(1, 500), "y": draw(2, 500)}])
    waits("b.dps", [{"x": draw(1, 500), "z": draw(2, 500)}])
    assert gate(P99 + "{hop=y}>+50%", "undecided")["reason"] == "it is only in BEFORE"
    assert gate(P99 + "{hop=z}<-50%", "undecided")["reason"] == "it is only in AFTER"
    gate(P99 + ">+50%", "undecided")
    gate(P99 + "{hop=x}>+50%", "passed")


def test_histograms_that_differ_only_in_a_pid_add_up():
    values = draw(1, 2000, spread=1)
    waits("a.dps", [{("7",): values}], ["pid"])
    waits("b.dps", [{("8",): values[values < 1e5], ("9",): values[values >= 1e5]}], ["pid"])
    quantiles = compare("-m", "standin.wait_ns")["series"]
    assert len(quantiles) == 3 and all(each["before"] == each["after"] for each in quantiles)


def through(qdisc="", ns=5000, **more):
    return Path(300, [Hop("", "eth0", ns=900), Hop("router", "a", "in", ns=3000),
                      Hop("router", "b", ns=ns, qdisc=qdisc)], "sent", **more)


def test_slower_hops_and_new_paths_lead():
    went = Path(7, [Hop("", "lo", ns=800), Hop("", "lo", "in", ns=700)])
    followed.recording([through(), went], 4).save("a.dps")
    followed.recording([through("netem 1:", 20_000_000, id="other"), followed.example()[1]],
                       4).save("b.dps")
    text = dpscope("compare", "a.dps", "b.dps").stdout
    assert re.match(r"router/b out got slower: p50 \d\.\d+ us to (19|20)\.\d ms, p99 ", text)
    appeared, gone = re.search(r"Paths that appeared\n(.*?)\nPaths that went\n(.*?)\n\n", text,
                               re.S).groups()
    assert re.findall(r"(\d+) packets", appeared) == ["400"] and "dropped by the qdisc" in appeared
    assert re.findall(r"(\d+) packets", gone) == ["28"] and "host/lo" in gone
    assert "min_ns" not in text and len(text.splitlines()) < 40

    found = compare()
    assert [path["packets"] for path in found["only_after"]["paths"]] == [400]
    assert [path["packets"] for path in found["only_before"]["paths"]] == [28]
    gate("follow.hop_ns.p99{netns=router,interface=b}>+20%", "failed")
    gate("follow.hop_ns.p99{netns=router,interface=a,direction=in}>+20%", "passed")
    gate("follow.hop_ns.p99{netns=host,interface=eth0}>+20%", "passed")
    gate("follow.hop_ns.p99{netns=,interface=eth0}>+20%", "passed")
    gate("follow.hop_ns.p99{netns=client}>+20%", "undecided")
    gate("follow.packets{end=dropped}>+0%", "failed")


def test_a_gate_on_drops_fails_for_one_and_passes_for_none():
    followed.recording([through()], 8).save("a.dps")
    followed.recording([through()], 8).save("b.dps")
    gate("follow.packets{end=dropped}>+0%", "passed")
    gate("follow.packets{netns=host,end=dropped,interface=eth0}>+0%", "passed")
    gate("follow.packets{end=dropped,interface=eht0}>+0%", "undecided")
    gate("follow.packets{end=droped}>+0%", "undecided")

    made, drop = followed.Recording(), Path(1, [Hop("", "eth0")], "dropped")
    for second in range(9):
        paths = [dataclasses.replace(through(), packets=300 * second)] + [drop] * (second > 4)
        made.sample(second * followed.SECOND, followed.rows_of(paths))
    made.save("b.dps")
    gate("follow.packets{end=dropped}>+0%", "failed")
    gate("follow.packets{netns=host,end=dropped}>+50%", "failed")
    followed.recording([], 8).save("b.dps")
    gate("follow.packets{end=dropped}>+0%", "undecided")


def test_what_makes_two_runs_unlike_is_said():
    followed.recording([through()], unlisted_packets=1).save("a.dps")
    followed.recording([through()], filter="tcp", sampled_out_packets=9).save("b.dps")
    text = dpscope("compare", "a.dps", "b.dps").stdout
    assert text.startswith("No hop got slower") and "Paths that" not in text
    assert "The filters differ" in text and "AFTER followed only a sample" in text
    assert "too many paths to list" in text
