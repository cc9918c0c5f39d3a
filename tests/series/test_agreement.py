"""Every consumer of frames must draw the same conclusions from one made-up stream.

The stream has resets, a wrap, absent values, a silence, births, a return from zero, a sparse table,
a second run of the recorder and multiplexed perf counts.  What is expected is worked out here, by
the rules of docs/report.md and docs/counters.md.
"""
import base64
import json
import math
import random
import re
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import dps
import readers
from dps import MAIN, SECOND, SPARSE, Metric, Recording, Table
from harness import BUILD, dpscope, one, report, run, select
from scraping import parse, replayed_pages

MS = SECOND // 1000
GONE = "gone"  # The row is not in the block.  None is an absent value.
NIC = "rx_packets tx_packets rx_bytes tx_bytes rx_dropped tx_dropped rx_errors tx_errors".split()


@dataclass
class Stream:
    """Times are in seconds, and the interval is one."""
    runs: list  # The times of each run's samples.
    counters: dict  # Each row's readings, through all runs.
    births: dict
    events: dict  # For each sample but the first of a run: what it adds to count and ms running.

    @property
    def samples(self):
        return [(number, time) for number, times in enumerate(self.runs) for time in times]


@dataclass
class Interval:
    start: float
    end: float
    increase: int
    has_rate: bool = True
    is_drawn: bool = True


@dataclass
class Truth:
    intervals: list = field(default_factory=list)
    resets: int = 0

    @property
    def total(self):
        return sum(each.increase for each in self.intervals)

    @property
    def rates(self):
        return {each.end: each.increase / (each.end - each.start)
                for each in self.intervals if each.has_rate}

    @property
    def drawn(self):
        """The rate in the last quarter of each second in which a curve has one."""
        return {second: self.rates[each.end] for each in self.intervals if each.is_drawn
                for second in range(math.floor(each.start), each.end)}


def judge_counter(stream, name):
    truth, last, fell_from, previous_run = Truth(), None, 0, None
    for (number, time), value in zip(stream.samples, stream.counters[name]):
        if number != previous_run:
            born = stream.births.get(name) if number == 0 else None
            last, fell_from, is_joined = born and (born, 0), 0, True
        previous_run = number
        if value in (GONE, None):
            is_joined &= value == GONE
            continue
        if last and fell_from and value >= fell_from:
            truth.intervals.append(Interval(last[0], time, value - fell_from, False, False))
        elif last and value >= last[1]:
            is_drawn = is_joined and time - last[0] <= 3
            truth.intervals.append(Interval(last[0], time, value - last[1], is_drawn=is_drawn))
        elif last:
            truth.resets += 1
        fell_from = 0 if value else fell_from or (last[1] if last else 0)
        last, is_joined = (time, value), True
    return truth


def judge_event(stream, name):
    truth, steps = Truth(), iter(stream.events[name])
    for times in stream.runs:
        start, pace = times[0], 0
        for before, time in zip(times, times[1:]):
            count, running = next(steps)
            if running:
                pace = count / running
                truth.intervals.append(Interval(start, time, round(pace * (time - start) * 1000),
                                                is_drawn=time - before <= 3))
                start = time
        if start < times[-1] and pace:
            waited = round(pace * (times[-1] - start) * 1000)
            truth.intervals.append(Interval(start, times[-1], waited, False, False))
    return truth


def save(stream, path):
    """The counters are there as interfaces, as BPF programs, and in a sparse table."""
    def program(name):
        return str(list(stream.counters).index(name)), name, "xdp"

    data, values = b"", {name: iter(line) for name, line in stream.counters.items()}
    steps = {name: iter(line) for name, line in stream.events.items()}
    for number, times in enumerate(stream.runs, 1):
        born = {name: int(at * SECOND) for name, at in stream.births.items() if number == 1}
        recording = Recording(
            Table("nic", ["interface"], [Metric(f"nic.{name}") for name in NIC], born=born),
            Table("bpf", ["id", "name", "type"], [Metric("bpf.run_ns", unit="ns"),
                                                  Metric("bpf.runs", unit="runs")],
                  born={program(name): at for name, at in born.items()}),
            Table("sparse", ["reason"], [Metric("sparse.packets")], born=born, flags=MAIN | SPARSE),
            dps.perf_table(), run=number,
        )
        recording.data = dps.file_header(segment=number)
        counts = {name: [0, 0, 0] for name in stream.events}
        for time in times:
            now = {name: value for name, line in values.items() if (value := next(line)) != GONE}
            for name, (count, _, running) in counts.items() if time > times[0] else ():
                more, ms = next(steps[name])
                counts[name] = [count + more, (time - times[0]) * SECOND, running + ms * MS]
            zero = {name: None if value is None else 0 for name, value in now.items()}
            blocks = [
                {name: [v, zero[name], v, zero[name], v, *[zero[name]] * 3]
                 for name, v in now.items()},
                {program(name): [value, value] for name, value in now.items()},
                {name: [value] for name, value in now.items() if name in stream.births},
                {(name, ""): figures for name, figures in counts.items()},
            ]
            for index, rows in enumerate(blocks):
                recording.frame(time * SECOND, rows, index, dps.ENDS_TICK * (index == 3))
        data += recording.data + dps.record(2)
    path.write_bytes(data)
    return path


BY_HAND = Stream(
    runs=[[0, 1, 2, 3, 4, 5, 6, 12, 13], [30, 31, 32, 33]],
    counters={
        "reset": [500, 600, 700, 20, 120, None, 420, 1020, 1120, 9000, 9100, 9200, 9300],
        "wraps": [2**64 - 250, 2**64 - 150, 2**64 - 50, 50, 150, 350, 350, 950, 1000, 7, 7, 0, 5],
        "flaps": [1000, 1100, 0, 0, None, 9000, 9100, 9100, 9400, 0, 9500, 9600, 9600],
        "born": [GONE, GONE, GONE, 400, 500, 600, 600, 600, 900, 900, 1000, GONE, GONE],
    },
    births={"born": 2.5},
    events={
        "shared": [(100, 250), (900, 1000), (0, 0), (0, 0), (50, 500), (10, 100), (600, 3000),
                   (0, 0), (70, 1000), (35, 500), (0, 0)],
        "whole": [(7, 1000)] * 6 + [(42, 6000)] + [(7, 1000)] * 4,
    },
)


def test_the_rules_here_give_the_totals_that_were_added_up_on_paper():
    assert {name: judge_counter(BY_HAND, name).total for name in BY_HAND.counters} == {
        "reset": 200 + 1100 + 300, "wraps": 200 + 950 + 5, "flaps": 8400 + 9600, "born": 900 + 100
    }
    assert judge_event(BY_HAND, "shared").total == 400 + 900 + 300 + 100 + 1200 + 200 + 3 * 70


def random_counter(choice, samples):
    value, line = choice.choice([0, 5000, 2**32 - 900, 2**64 - 900]), []
    while len(line) < len(samples):
        value = (value + choice.choice([0, choice.randrange(100, 900)])) % 2**64
        mishap = choice.randrange(12)
        if mishap == 0:
            value = choice.choice([0, choice.randrange(50)])
        elif mishap == 1:
            line += [None] * choice.randint(1, 3)
        elif mishap == 2 and value < 2**32:  # Else a restart here would count more than 2^53.
            line += choice.choices([0, 0, None], k=choice.randint(1, 4))
        line.append(value)
    return line[:len(samples)]


def random_stream(seed):
    choice, runs, time = random.Random(seed), [], 0
    for _ in range(3):
        runs.append([time] + [time := time + choice.choice([1] * 12 + [2, 5]) for _ in range(30)])
        time += 20
    stream = Stream(runs, {}, {"born": runs[0][4] - 0.5}, {})
    for name in "a", "b", "c":
        stream.counters[name] = random_counter(choice, stream.samples)
    stream.counters["born"] = [GONE] * 4 + [
        value and value % 2**20 for value in random_counter(choice, stream.samples[4:])
    ]
    for name in "e", "f":
        shares = [choice.choice([0, 250, 500, 1000]) * (time - before)
                  for times in runs for before, time in zip(times, times[1:])]
        stream.events[name] = [(ms * choice.randint(1, 40), ms) for ms in shares]
    return stream


@dataclass
class Case:
    stream: Stream
    path: Path
    counters: dict
    events: dict

    def series(self):
        """The metric, label, row name and truth of each series that all views have."""
        for name, truth in self.counters.items():
            yield "nic.rx_packets", "interface", name, truth
        for name, truth in self.events.items():
            yield "perf.count", "event", name, truth


@pytest.fixture(scope="module", params=["by hand", 1, 2, 3])
def case(request, tmp_path_factory):
    stream = BY_HAND if request.param == "by hand" else random_stream(request.param)
    return Case(stream, save(stream, tmp_path_factory.mktemp("agreement") / "made.dps"),
                {name: judge_counter(stream, name) for name in stream.counters},
                {name: judge_event(stream, name) for name in stream.events})


def test_the_statistics(case):
    series = report(case.path)["series"]
    for metric, label, name, truth in case.series():
        found = one(series, metric, **{label: name})
        assert (found["total"], found["resets"]) == (truth.total, truth.resets), name
        assert found["peak"] == pytest.approx(max(truth.rates.values())), name


def test_a_sparse_row_stood_at_zero_before_its_birth(case):
    found, truth = one(report(case.path)["series"], "sparse.packets"), case.counters["born"]
    timed = [each for each in truth.intervals if each.has_rate]
    watched_before = max(time for time in case.stream.runs[0] if time < case.stream.births["born"])
    seconds = watched_before + sum(each.end - each.start for each in timed)
    assert (found["total"], found["min"]) == (truth.total, 0)
    assert found["mean"] == pytest.approx(sum(each.increase for each in timed) / seconds)


def test_the_summary(case):
    text = dpscope("report", case.path).stdout
    for name, truth in case.counters.items():
        assert re.search(rf" {name} +rx_packets {truth.total:,},", text), name
    for name, truth in case.events.items():
        assert re.search(rf" {name} +~?{truth.total:,}\s", text), name


def test_the_findings(case):
    summary = report(case.path)
    total = sum(truth.total for truth in case.counters.values())
    assert sum(each["packets"] or 0 for each in summary["findings"]) == total
    for name, truth in case.events.items():
        (cost,) = [row for row in summary["tables"]["cost_per_packet"] if name == row["what"]]
        assert cost["total"] == truth.total


def test_top(case):
    screens = [json.loads(line) for line in dpscope("top", case.path, "--json").stdout.splitlines()]
    for metric, label, name, truth in case.series():
        rates = {
            round((screen["time_ns"] - dps.UNIX_START) / SECOND): entry["rate"]
            for screen in screens for entry in screen["series"]
            if (entry["metric"], entry["labels"].get(label)) == (metric, name)
            and entry["rate"] is not None
        }
        assert rates == pytest.approx(truth.rates), name


def test_compare(case):
    series = json.loads(dpscope("compare", case.path, case.path, "--json").stdout)["series"]
    for metric, label, name, truth in case.series():
        seconds = sum(each.end - each.start for each in truth.intervals)
        found = one(series, metric, **{label: name})
        assert found["before"] == pytest.approx(truth.total / seconds), name


def each_second(steps):
    """The values, as in Truth.drawn, of a curve's steps: each a start, an end and a value."""
    return {second: value for start, end, value in steps if value is not None
            for second in range(math.floor(start), round(end))}


def charts(path):
    """The steps of each curve on the page, by its metric, its shape and its row."""
    dpscope("report", path, "-o", "out", "--format", "html")
    curves, page = {}, Path("out/report.html").read_text()
    for figure in re.findall(r'<figure class="chart.*?</figure>', page, re.S):
        shape, metric = re.search(r'data-shape="(\w*)" data-metrics="(\S*)', figure).groups()
        for data, name in re.findall(r'data-points="([^"]*)".*?title="([^"]*)"', figure):
            points = list(struct.iter_unpack("<5f", base64.b64decode(data)))
            curves[metric, shape, name] = [
                (before[0], point[0], None if math.isnan(point[1]) else point[1])
                for before, point in zip(points, points[1:])
            ]
    return curves


def test_the_charts(case):
    curves = charts(case.path)
    for metric, _, name, truth in case.series():
        assert each_second(curves[metric, "rate", name]) == pytest.approx(truth.drawn), name
    for name, truth in case.events.items():
        assert curves["perf.count", "total", name][-1][2] == truth.total, name


def test_perfetto(case):
    dpscope("export", case.path, "-m", "nic.rx_packets,perf.count", "-o", "made.pftrace")
    (rows,) = readers.perfetto("made.pftrace", """
        SELECT t.name, ts, lead(ts, 1, ts) OVER (PARTITION BY track_id ORDER BY ts, c.id), value
        FROM counter c JOIN counter_track t ON t.id = track_id""")
    steps = defaultdict(list)
    for track, start, end, value in rows:
        steps[tuple(track.split()[:2])].append(
            ((start - dps.START) / SECOND, (end - dps.START) / SECOND, value))
    for metric, _, name, truth in case.series():
        assert each_second(steps[metric, name]) == pytest.approx(truth.drawn), name


def test_the_summary_of_a_profile(case):
    summary = json.loads(run(BUILD / "tests" / "series" / "profile-summary", case.path).stdout)
    for name, truth in case.counters.items():
        found = summary["interfaces"][name]
        assert (found["rx_packets"], found["reset"]) == (truth.total, truth.resets > 0), name
    for name, truth in case.events.items():
        assert summary["counters"][name]["count"] == truth.total, name


def test_abds_files(case):
    dpscope("export", case.path, "--format", "abd", "-o", "abd")
    (path,) = Path("abd").glob("ebpf_summary_*.json")
    programs = json.loads(path.read_text())["program_summaries"].values()
    assert {each["name"]: (each["total_run_count"], each["total_cpu_time_ns"])
            for each in programs} == {
        name: (truth.total, truth.total) for name, truth in case.counters.items()
    }


def scrapes(case, metric, label, max_series=1000):
    """For each sample, what /metrics then shows of a metric, by the value of `label`."""
    pages = replayed_pages(case.path, max_series)
    assert len(pages) == len(case.stream.samples)
    return [{entry["labels"].get(label): entry["value"] for entry in select(parse(page), metric)}
            for page in pages]


def raw_increases(stream, name):
    """What an event counted up to each sample but the first of a run, without scaling."""
    times = [time for times in stream.runs for time in times[1:]]
    return {time: count for time, (count, _) in zip(times, stream.events[name])}


def prometheus_increases(stream, pages, name):
    """The increases between pages, and the times at which Prometheus sees a reset.  It takes a
    counter that went down to have started at zero.  A second run is another server."""
    increases, resets = {}, set()
    last = {0: 0} if name in stream.births else {}  # test_prometheus_bursts.py tests that zero.
    for (number, time), page in zip(stream.samples, pages):
        if name not in page:
            continue
        if number in last and page[name] < last[number]:
            resets.add(time)
            last[number] = 0
        if number in last:
            increases[time] = page[name] - last[number]
        last[number] = page[name]
    return increases, resets


def test_prometheus(case):
    pages = scrapes(case, "dpscope_nic_rx_packets_total", "interface")
    for name, truth in case.counters.items():
        increases, resets = prometheus_increases(case.stream, pages, name)
        known = {each.end: each.increase for each in truth.intervals}
        assert {time: increases.get(time, 0) for time in known} == known, name
        assert set(increases) - set(known) <= resets and len(resets) <= truth.resets, name
    pages = scrapes(case, "dpscope_perf_count_raw_total", "event")
    for name in case.events:
        assert prometheus_increases(case.stream, pages, name) == (
            raw_increases(case.stream, name), set()), name


@pytest.mark.parametrize("metric, steady, label", [
    ("nic_rx_packets", "nic_tx_packets", "interface"), ("perf_count_raw", "perf_count_raw", "event")
])
def test_prometheus_adds_up_what_the_limit_leaves_out(case, metric, steady, label):
    """`steady` is never hidden for a fall, so it tells which row is the exposed one."""
    if label == "event":
        known = {name: raw_increases(case.stream, name) for name in case.events}
    else:
        known = {name: {each.end: each.increase for each in truth.intervals}
                 for name, truth in case.counters.items()}
    exposed = scrapes(case, f"dpscope_{steady}_total", label, 1)
    omitted = scrapes(case, f"dpscope_omitted_{metric}_total", label, 1)
    n_checked = 0
    for i, (_, time) in enumerate(case.stream.samples):
        is_known = i and exposed[i] and omitted[i] and omitted[i - 1]
        if is_known and exposed[i].keys() == exposed[i - 1].keys():
            assert omitted[i][None] - omitted[i - 1][None] == sum(
                line.get(time, 0) for name, line in known.items() if name not in exposed[i]), time
            n_checked += 1
    assert n_checked > len(exposed) / 3


class NumberedTable(Table):
    """Its blocks have the serial numbers in `serials`, so that one can be missing."""

    def block(self, rows):
        data = super().block(rows)
        return dps.varint(self.serials.pop(0)) + data[1:]


@pytest.mark.parametrize("serials, drawn", [([1, 2, 3, 4], [0, 1, 2, 3]), ([1, 2, 4, 5], [0, 3])])
def test_a_lost_block_is_a_gap_and_a_missed_tick_is_not(serials, drawn):
    table = NumberedTable("standin", ["port"], [Metric("standin.packets")])
    table.serials = list(serials)
    recording = Recording(table)
    for time in 0, 1, 3, 4:
        recording.frame(time * SECOND, {"p": [10 * time]})
    path = recording.save()
    assert one(report(path)["series"], "standin.packets")["total"] == 40
    assert each_second(charts(path)["standin.packets", "rate", "p"]) == dict.fromkeys(drawn, 10)


def test_compare_takes_no_zeros_from_the_time_between_two_runs():
    """The row is watched for two seconds in each run, and counts 60 in the last of them."""
    data = b""
    for number, start in (1, 0), (2, 100):
        recording = Recording(Table("sparse", ["reason"], [Metric("sparse.packets")],
                                    born={"late": 101 * SECOND}, flags=MAIN | SPARSE), run=number)
        recording.data = dps.file_header(segment=number)
        for time in range(start, start + 3):
            recording.frame(time * SECOND, {"late": [60]} if time == 102 else {})
        data += recording.data + dps.record(2)
    Path("made.dps").write_bytes(data)
    series = json.loads(dpscope("compare", "made.dps", "made.dps", "--json").stdout)["series"]
    assert one(series, "sparse.packets")["before"] == 60 / 4


def test_of_two_rows_with_one_name_the_newer_goes_on_in_the_next_run():
    table = Table("standin", ["port"], [Metric("standin.packets")])
    first = Recording(table, run=1)
    first.data = dps.file_header(segment=1)
    for time in 0, 1:
        first.frame(time * SECOND, {"p": [time], ("p",): [20 * time]})
    second = Recording(Table("standin", ["port"], table.metrics), run=2)
    second.data = dps.file_header(segment=2)
    for time in 5, 6:
        second.frame(time * SECOND, {"p": [300 * time]})
    Path("made.dps").write_bytes(first.data + dps.record(2) + second.data + dps.record(2))
    assert sorted(each["total"] for each in report("made.dps")["series"]) == [1, 320]


def two_busy_runs():
    """Two runs of 1.5 s, 20 s apart, in which a core is all busy and dpscope takes 1% of one."""
    times = [Metric(f"cpu.{mode}_ns", unit="ns", window=SECOND) for mode in ("user", "idle")]
    data = b""
    for number, start in (1, 0), (2, 21_500 * MS):
        own = Table("sampler", [], [Metric("sampler.cpu_ns", unit="ns")], born={(): start})
        recording = Recording(Table("cpu", ["cpu"], times), own, interval=100 * MS, run=number)
        recording.data = dps.file_header(segment=number)
        for time in range(start, start + 1501 * MS, 100 * MS):
            recording.frame(time, {"all": [time, 0], "0": [time, 0]}, flags=0)
            recording.frame(time, {(): [5 * MS + (time - start) // 100]}, 1)
        data += recording.data + dps.record(2)
    Path("made.dps").write_bytes(data)
    return "made.dps"


def test_what_happened_before_a_pause_is_not_dated_after_it():
    (finding,) = (each for each in report(two_busy_runs())["findings"]
                  if each["kind"] == "core_saturated")
    assert finding["start_ns"] == dps.UNIX_START
    assert finding["end_ns"] == dps.UNIX_START + 23 * SECOND


def test_our_own_cost_has_neither_the_pause_nor_the_start_in_it():
    path = two_busy_runs()
    assert "dpscope used 1.00% of a core" in dpscope("report", path).stdout
    assert one(report(path)["series"], "sampler.cpu_ns")["mean"] == pytest.approx(SECOND / 100)
    series = json.loads(dpscope("compare", path, path, "--json").stdout)["series"]
    assert one(series, "sampler.cpu_ns")["before"] == pytest.approx(SECOND / 100)


def test_a_short_counter_that_goes_absent_before_its_end_is_still_drawn():
    metrics = [Metric("standin.cpu_ns", unit="ns", window=SECOND), Metric("standin.packets")]
    recording = Recording(Table("standin", ["pid"], metrics), interval=100 * MS)
    for tick, value in enumerate([0, 40 * MS, None]):
        recording.frame(tick * 100 * MS, {"7": [value, 0]})
    assert one(report(recording.save())["series"], "standin.cpu_ns")["mean"] == 0.4 * SECOND
    dpscope("export", "made.dps", "-o", "made.pftrace")
    (rows,) = readers.perfetto("made.pftrace", "SELECT ts, value FROM counter WHERE value > 0")
    assert [tuple(row) for row in rows] == [(dps.START, 40)]
