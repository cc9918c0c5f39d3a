"""`export --format perfetto`, read back with Perfetto's own trace processor.

An import takes seconds, so one made-up recording holds every case, each in a row or a thread of its
own.
"""
import os
import pty
import random
from collections import defaultdict
from dataclasses import dataclass

import pytest

import dps
import readers
from harness import BUILD, DPSCOPE, SECOND, TESTS, dpscope, export, run

MS = SECOND // 1000
PID = 4000

# The readings of a counter, a second apart; GONE where it has no row.  Then its curve.
GONE = "gone"
COUNTERS = {
    "steady": ([0, 10, 20, 50, 50, 51], [(0, 10), (2, 30), (3, 0), (4, 1), (5, None)]),
    "reset": ([90, 100, 3, 8, 13, 18], [(0, 10), (1, None), (2, 5), (5, None)]),
    "returns": ([90, 100, 0, 900, 901, 902], [(0, 10), (1, None), (3, 1), (5, None)]),
    "absent": ([0, 10, None, 500, 507, 514], [(0, 10), (1, None), (3, 7), (5, None)]),
    "late": ([7, 7, 7, 7, 9, 9], [(0, 0), (3, 2), (4, 0), (5, None)]),
    "huge": ([2**64 - 7 + n for n in range(6)], [(0, 1), (5, None)]),
    "ends": ([0, 4, 8, GONE, GONE, GONE], [(0, 4), (2, None)]),
    "found": ([GONE, GONE, 1000, 1001, 1002, 1003], [(2, 1), (5, None)]),
    "born": ([GONE, GONE, 1000, 1001, 1002, 1003], [(1.5, 2000), (2, 1), (5, None)]),
    "idle": ([5] * 6, None),
    "once": ([GONE, GONE, GONE, 5, GONE, GONE], None),
}


def add_series(recording):
    for tick in range(6):
        rows = {name: [case[0][tick]] for name, case in COUNTERS.items() if case[0][tick] != GONE}
        recording.frame(tick * SECOND, rows)
        levels = [[-5, 0.25], [-5, None], [None, 0.5], [7, 0.5]]
        recording.frame(tick * SECOND, {(): levels[tick]} if tick < 4 else {}, table=1)
    process = (str(PID), "prog", "17")
    for time, ns in (0, 0), (1, 500 * MS), (30, 900 * MS), (31, 1900 * MS), (31.001, 1901 * MS):
        recording.frame(round(time * SECOND), {process: [ns, 4096]}, table=2)
        recording.frame(round(time * SECOND), {(*process, b"prog \xff"): [1]}, table=3)
    for tick in range(9):
        recording.frame(tick * SECOND, {"0": [tick // 3 * 30]}, table=4)
    for tick, (count, running) in enumerate([(10, 1), (20, 1.5), (20, 1.5), (23, 2.5)], 1):
        rows = {("shared", ""): [count, tick * SECOND, int(running * SECOND)],
                ("starved", ""): [0, tick * SECOND, 0]}
        recording.frame(tick * SECOND, rows, table=5)


def call(time, tid, function, how=None):
    kind, more = ("function.exit", {"how": how}) if how else ("function.enter", {})
    return dps.unsigned_event(kind, time, pid=PID, tid=tid, function=function, **more)


def stack(time, tid, *functions, module="/usr/bin/prog", offset=0):
    """The functions are outermost first."""
    return dps.unsigned_event(
        "stack.sample", time, cpu=1, pid=PID, tid=tid, period_ns=MS, functions=[*functions[::-1]],
        modules=[module] * len(functions), offsets=tuple(range(offset, offset + len(functions))),
    )


def reading(time, cpu, count, enabled, running):
    return dps.unsigned_event(
        "perf.sample", time * MS, cpu=cpu, pid=0, tid=0, event="faults", count=count,
        enabled_ns=enabled * MS, running_ns=running * MS,
    )


def scattered_stacks():
    """So many different ones that the writer has to forget what it has interned."""
    rng = random.Random(6)
    return [["recurse"] * 38 + [f"f{rng.randrange(50)}" for _ in range(2)] for _ in range(1000)]


def make_events():
    yield dps.unsigned_event("thread.name", 0, pid=PID, tid=1, name="before")
    yield dps.unsigned_event("thread.name", 5, pid=PID, tid=1, name="worker")
    yield from (call(10, 1, "main"), call(20, 1, "f<é>"), call(20, 1, "g"),
                call(30, 1, "g", "unwound"), call(30, 1, "f<é>", "return"),
                call(40, 1, "main", "tail call"))
    yield from (call(5, 2, "cut off", "return"), call(10, 2, "open"), call(20, 2, "outer"),
                call(30, 2, "damaged"), call(40, 2, "outer", "return"))
    yield from (call(n, 3, "deep") for n in range(300))
    yield from (call(1000 + n, 3, "deep", "return") for n in range(300))

    yield from (stack(10 * MS, 4, "main", "a"), stack(11 * MS, 4, "main", "a", "b"),
                stack(12 * MS, 4, "main", "c"), stack(50 * MS, 4, "main", "c"),
                stack(60 * MS, 4, "", module="/lib/libz.so"),
                stack(70 * MS, 4, "irq", module="[kernel]"), stack(80 * MS, 4))
    for n, functions in enumerate(scattered_stacks()):
        yield stack(n * MS, 5, *functions, offset=100 * n)

    yield from (reading(1, 0, 0, 1, 1), reading(1, 1, 0, 1, 1), reading(2, 0, 5, 2, 2),
                reading(5, 1, 10, 5, 2), reading(3, 0, 6, 3, 3), reading(6, 1, 10, 6, 2))
    yield dps.unsigned_event("perf.lost", 7, count=12, what="stacks")
    yield dps.event("warning", 8, message=b"bad \xff")
    yield dps.event("mark", 9, pid=PID, less=-3, share=0.5, words=["a", "b" * 200], sizes=(1, 2),
                    none=[])
    yield dps.unsigned_event("function.enter", 9, pid=2**32 - 1, tid=2**32 - 1, function="ghost")
    yield dps.unsigned_event("stack.sample", 9, cpu=0, pid=PID, tid=6, period_ns=1,
                             functions=["a", "b"], modules=["m"], offsets=(1,))


def make_recording(path):
    process = ["pid", "name", "started"]
    recording = dps.Recording(
        dps.Table("standin", ["port"], [dps.Metric("standin.packets")],
                  born={"born": 1500 * MS}),
        dps.Table("standin", [], [dps.Metric("standin.level", dps.GAUGE, "bytes"),
                                  dps.Metric("standin.share", dps.FLOAT, "load")], name="levels"),
        dps.Table("task", process, [dps.Metric("task.cpu_ns", unit="ns"),
                                    dps.Metric("task.rss_bytes", dps.GAUGE, "bytes")],
                  minor_labels=4),
        dps.Table("task", [*process, "cmdline"], [dps.Metric("task.info", dps.GAUGE)],
                  name="notes", annotates="task.rows"),
        dps.Table("core", ["cpu"], [dps.Metric("core.ticks", unit="ticks", window=3 * SECOND)]),
        dps.perf_table(born={("shared", ""): 0, ("starved", ""): 0}),
    )
    add_series(recording)
    recording.frame(32 * SECOND, {}, table=1, events=b"".join(make_events()))
    return recording.save(path)


COUNTER_SQL = """
    SELECT t.name, ts, value FROM counter JOIN counter_track t ON t.id = track_id ORDER BY ts"""
OWNER_SQL = """
    SELECT t.name, pid, p.name FROM process_counter_track t JOIN process p USING (upid)"""
SLICE_SQL = """
    SELECT tid, coalesce(t.name, '') LIKE 'Thread % (S)', s.name, ts, dur, depth,
        extract_arg(s.arg_set_id, 'debug.how')
    FROM slice s JOIN thread_track t ON t.id = track_id JOIN thread USING (utid)
    WHERE tid != 5 ORDER BY ts, depth"""
INSTANT_SQL = """
    SELECT s.name, t.name, ts, substr(key, 7), coalesce(int_value, real_value, string_value)
    FROM slice s JOIN track t ON t.id = track_id JOIN args ON args.arg_set_id = s.arg_set_id
    WHERE dur = 0 AND key LIKE 'debug.%'"""
STACK_SQL = """
    WITH RECURSIVE walk(sample, site, path) AS (
        SELECT id, callsite_id, '' FROM perf_sample UNION ALL
        SELECT sample, parent_id, f.name || ' ' || path FROM walk
        JOIN stack_profile_callsite c ON c.id = site JOIN stack_profile_frame f ON f.id = frame_id)
    SELECT tid, ts, trim(path), m.name, rel_pc, cpu_mode
    FROM walk JOIN perf_sample p ON p.id = sample JOIN thread USING (utid)
    JOIN stack_profile_callsite c ON c.id = callsite_id
    JOIN stack_profile_frame f ON f.id = frame_id JOIN stack_profile_mapping m ON m.id = mapping
    WHERE site IS NULL ORDER BY ts"""


def curves_of(rows):
    curves = defaultdict(list)
    for name, time, value in rows:
        curves[name].append(((time - dps.START) / SECOND, value))
    return dict(curves)


@dataclass
class Trace:
    stderr: str
    curves: dict
    owners: list
    slices: list
    instants: list
    stacks: list
    threads: list
    clock: list

    def slices_of(self, tid, sampled=False):
        return [(name, time - dps.START, *rest) for thread, is_sampled, name, time, *rest
                in self.slices if (thread, is_sampled) == (tid, sampled)]

    def instant(self, name):
        """Its track, its time and its arguments."""
        rows = [row[1:] for row in self.instants if row[0] == name]
        ((track, time),) = {row[:2] for row in rows}
        return track, time - dps.START, {key: value for _, _, key, value in rows}


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "made.pftrace"
    done = dpscope("export", make_recording(path.with_suffix(".dps")),
                   "-m", "*,perf.count", "-o", path)
    counters, *others = readers.perfetto(
        path, COUNTER_SQL, OWNER_SQL, SLICE_SQL, INSTANT_SQL, STACK_SQL,
        "SELECT pid, tid, thread.name FROM thread JOIN process USING (upid)",
        f"SELECT to_realtime({dps.START})",
    )
    return Trace(done.stderr, curves_of(counters), *others)


@pytest.mark.parametrize("name", COUNTERS)
def test_a_counter_is_a_rate_over_the_time_in_which_it_was_measured(trace, name):
    assert trace.curves.get(f"standin.packets {name} (packets/s)") == COUNTERS[name][1]


def test_a_gauge_is_its_value_until_it_is_absent_or_gone(trace):
    assert trace.curves["standin.level (bytes)"] == [(0, -5), (2, None), (3, 7), (4, None)]
    assert trace.curves["standin.share (load)"] == [(0, 0.25), (1, None), (2, 0.5), (4, None)]


def test_a_long_silence_is_a_gap_and_a_last_sliver_joins_the_rate_before(trace):
    assert trace.curves["task.cpu_ns prog (% of a core)"] == [
        (0, 50), (1, None), (30, 100), (31.001, None)]
    assert trace.curves["task.rss_bytes prog (bytes)"] == [
        (0, 4096), (2, None), (30, 4096), (32, None)]


def test_a_coarse_counter_gives_rates_over_its_window(trace):
    assert trace.curves["core.ticks cpu 0 (ticks/s)"] == [(0, 10), (3, 6), (8, None)]


def test_a_multiplexed_count_is_scaled_and_one_that_never_ran_is_no_zero(trace):
    assert trace.curves["perf.count shared (events/s)"] == [(0, 10), (1, 20), (2, 3), (4, None)]
    assert "perf.count starved (events/s)" not in trace.curves


def test_a_row_with_a_pid_is_under_its_process(trace):
    assert sorted(trace.owners) == [
        ("task.cpu_ns prog (% of a core)", PID, "prog"),
        ("task.rss_bytes prog (bytes)", PID, "prog"),
    ]


def test_a_note_is_one_instant_and_no_counter(trace):
    labels = {"pid": str(PID), "name": "prog", "started": "17", "cmdline": "prog \ufffd"}
    assert trace.instant("task.info") == ("Events", 0, labels)
    assert not [name for name in trace.curves if "info" in name]


def test_calls_are_nested_slices_that_say_how_they_ended(trace):
    assert trace.slices_of(1) == [
        ("main", 10, 30, 0, "tail call"), ("f<é>", 20, 10, 1, None), ("g", 20, 10, 2, "unwound")]
    assert (PID, 1, "worker") in trace.threads


def test_calls_with_an_end_missing_do_not_disturb_the_others(trace):
    assert trace.slices_of(2) == [
        ("function.exit", 5, 0, 0, "return"), ("open", 10, 32 * SECOND - 10, 0, "unfinished"),
        ("outer", 20, 20, 1, None), ("damaged", 30, 10, 2, "lost")]


def test_calls_beyond_perfettos_depth_are_counted(trace):
    assert trace.slices_of(3) == [("deep", n, 1299 - 2 * n, n, None) for n in range(250)]
    assert "lacks 50 calls nested more than 250 deep" in trace.stderr


def test_sampled_slices_cover_only_the_time_that_was_sampled(trace):
    assert [(name, time / MS, length / MS, depth)
            for name, time, length, depth, _ in trace.slices_of(4, sampled=True)] == [
        ("main", 9, 3, 0), ("a", 9, 2, 1), ("b", 10, 1, 2), ("c", 11, 1, 1), ("main", 49, 1, 0),
        ("c", 49, 1, 1), ("[libz.so]", 59, 1, 0), ("irq", 69, 1, 0), ("[unknown]", 79, 1, 0)]


def test_stacks_are_perf_samples(trace):
    assert [((time - dps.START) / MS, *rest) for tid, time, *rest in trace.stacks if tid == 4] == [
        (10, "main a", "/usr/bin/prog", 0, "user"), (11, "main a b", "/usr/bin/prog", 0, "user"),
        (12, "main c", "/usr/bin/prog", 0, "user"), (50, "main c", "/usr/bin/prog", 0, "user"),
        (60, "[libz.so]", "/lib/libz.so", 0, "user"), (70, "irq", "/[kernel]", 0, "kernel"),
        (80, "[unknown]", "/", 0, "user")]
    assert [(row[2].split(), row[4]) for row in trace.stacks if row[0] == 5] == [
        (functions, 100 * n) for n, functions in enumerate(scattered_stacks())]


def test_readings_are_rates_for_each_cpu_and_scaled_if_multiplexed(trace):
    assert trace.curves["perf.sample faults cpu 0 (events/s)"] == [
        (0.001, 5000), (0.002, 1000), (0.003, None)]
    assert trace.curves["perf.sample faults cpu 1 (events/s)"] == [(0.001, 10000), (0.005, None)]


def test_other_events_are_instants_with_their_fields(trace):
    assert trace.instant("perf.lost") == ("Lost records", 7, {"count": 12, "what": "stacks"})
    assert trace.instant("warning") == ("Warnings", 8, {"message": "bad \ufffd"})
    assert trace.instant("mark") == ("Events", 9, {
        "pid": PID, "less": -3, "share": 0.5, "words[0]": "a", "words[1]": "b" * 200,
        "sizes[0]": 1, "sizes[1]": 2})


def test_an_event_that_cannot_have_its_shape_is_still_there(trace):
    assert trace.instant("function.enter")[2]["function"] == "ghost"
    assert trace.instant("stack.sample")[2]["modules[0]"] == "m"


def test_the_trace_knows_the_wall_clock(trace):
    assert trace.clock == [(dps.UNIX_START,)]


def test_threads_keep_the_names_that_they_got_before_the_range():
    def name(tick, tid, text):
        return dps.unsigned_event("thread.name", tick * SECOND, pid=PID, tid=tid, name=text)

    events = {0: name(0, 1, "first") + name(0, 2, "old") + name(0, 3, "gone"),
              2: name(2, 1, "second"), 7: name(7, 2, "new"),
              8: b"".join(call(8 * SECOND, tid, "f") for tid in (1, 2))}
    recording = dps.counter_recording([])
    for tick in range(10):
        recording.frame(tick * SECOND, {"p": [tick]}, events=events.get(tick, b""))
    dpscope("export", recording.save(), "--from", "6s", "-o", "file.pftrace")
    run("sh", "-c", f"cat made.dps | {DPSCOPE} export - --from 6s -o pipe.pftrace")
    query = "SELECT tid, name FROM thread WHERE tid IN (1, 2, 3) ORDER BY tid"
    for path in ("file.pftrace", "pipe.pftrace"):
        assert readers.perfetto(path, query) == [[(1, "second"), (2, "new")]]


def test_rates_of_a_real_recording_add_up_to_its_counters():
    """A metric that is asked for by name has its track even if it stays at zero."""
    path = TESTS / "data" / "v1.dps"
    dpscope("export", path, "-m", "nic.rx_dropped,nic.?x_bytes,sampler", "-o", "real.pftrace")
    (areas,) = readers.perfetto("real.pftrace", """
        SELECT name, sum(value * dur / 1e9) FROM (
            SELECT track_id, value, lead(ts) OVER (PARTITION BY track_id ORDER BY ts) - ts AS dur
            FROM counter) JOIN counter_track t ON t.id = track_id
        WHERE name LIKE 'nic.%' OR name LIKE 'sampler.ticks%' GROUP BY track_id""")
    values = defaultdict(list)
    for row in export(path, "-m", "nic.rx_dropped,nic.?x_bytes,sampler.ticks"):
        values[row["metric"], row["labels"].get("interface", "")].append(row["value"])
    expected = {" ".join(key).strip(): series[-1] - series[0] for key, series in values.items()
                if series[-1] > series[0] or key[0] == "nic.rx_dropped"}
    assert 0 in expected.values() and max(expected.values()) > 0
    assert {name.partition(" (")[0]: area for name, area in areas} == pytest.approx(expected)


def test_more_tracks_than_a_viewer_can_show_are_written_with_a_notice():
    """Of the stand-in's entries, the first and the last are read only once, and have no rate."""
    run(BUILD / "tests" / "standin-record", "big.dps", 20000, 2)
    done = dpscope("export", "big.dps", "-m", "standin", "-o", "big.pftrace")
    assert "19,999 counter tracks" in done.stderr
    with open("big.pftrace", "rb") as file:
        assert file.read().count(b"standin.packets entry ") == 19999


@pytest.mark.parametrize("name", ["perfetto", "parquet"])
def test_a_binary_format_is_not_written_to_a_terminal(name):
    ours, theirs = pty.openpty()
    path = dps.counter_recording([1, 2]).save()
    done = dpscope("export", path, "--format", name, stdout=theirs, status=1)
    os.write(theirs, b"end")
    assert "add -o PATH" in done.stderr and os.read(ours, 100) == b"end"
    os.close(ours)
    os.close(theirs)
