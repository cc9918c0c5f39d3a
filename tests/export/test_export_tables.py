"""`export --format parquet` and `--format kernmlops`, read back with DuckDB."""
import json
import math
import os
import random
import resource
import signal
import time
import uuid
from pathlib import Path

import pytest

import dps
from harness import (BUILD, PYTHON, SECOND, TESTS, dpscope, events, export, need_root, readings,
                     run)
from readers import duckdb

TEXTS = ["", "", "eth0", 'a,"b"\r\n', "\\ \x1b[31m \u2028", "日本", b"cut \xe6\x97", "x" * 300]
EDGES = {
    dps.COUNTER: [0, 1, 2**53 + 1, 2**63, 2**64 - 1],
    dps.GAUGE: [0, -1, 2**63 - 1, -(2**63), -(2**53) - 1],
    dps.FLOAT: [0.0, 0.1, -2.5, 1e300, 5e-324, 3.0, math.nan, math.inf],
}


def random_recording(seed):
    """Tables with no label and with the most, and rows that come and go."""
    rng = random.Random(seed)
    tables = [
        dps.Table(f"t{n}", [f"l{i}" for i in range(n)],
                  [dps.Metric(f"t{n}.m{i}", rng.randrange(3)) for i in range(rng.choice([1, 64]))])
        for n in (0, 1, 3, 32)
    ]
    recording = dps.Recording(*tables, host=rng.choice(TEXTS[2:]))
    for tick in range(12):
        index = rng.randrange(len(tables))
        table = tables[index]
        rows = {
            tuple(rng.choice([*TEXTS, str(rng.random())]) for _ in table.labels):
            [rng.choice([None, *EDGES[metric.kind]]) for metric in table.metrics]
            for _ in range(rng.randrange(6))
        }
        event = dps.event(rng.choice(TEXTS[2:]), tick, text=rng.choice(TEXTS), words=TEXTS,
                          less=-tick, most=dps.Unsigned(2**64 - 1), share=0.1, sizes=(1, 2))
        recording.frame(tick * SECOND, rows, table=index, events=event)
    return recording.save()


def to_parquet(path, *args):
    assert "damaged" not in dpscope("export", path, *args, "-o", "out.parquet").stderr
    return "'out.parquet'"


@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_parquet_holds_every_value_and_event_of_jsonl(seed):
    path = random_recording(seed) if seed else TESTS / "data" / "v1.dps"
    rows = duckdb(f"SELECT * REPLACE (exact::VARCHAR AS exact) FROM {to_parquet(path)}")
    for row in rows:
        if (exact := row.pop("exact")) is not None:
            assert row["value"] == float(exact)
            row["value"] = int(exact)
    assert rows and rows == export(path)

    events = duckdb(f"FROM {to_parquet(path, '--events')}")
    assert events and export(path, "--events") == [
        {**event, "fields": json.loads(event["fields"])} for event in events]


@pytest.mark.parametrize("args, schema", [
    ([], "time_ns BIGINT, host VARCHAR, metric VARCHAR, labels MAP(VARCHAR, VARCHAR), "
         "value DOUBLE, exact DECIMAL(20,0)"),
    (["--events"], "time_ns BIGINT, host VARCHAR, event VARCHAR, fields VARCHAR"),
])
def test_a_table_without_rows_still_has_its_schema(args, schema):
    table = to_parquet(dps.counter_recording([1]).save(), "--from", "1h", *args)
    assert describe(table) == schema and duckdb(f"FROM {table}") == []


def describe(table):
    columns = duckdb(f"FROM (DESCRIBE FROM {table})")
    return ", ".join(f"{column['column_name']} {column['column_type']}" for column in columns)


def test_a_selection_without_labels_or_integers_through_a_pipe():
    metrics = [dps.Metric("standin.share", dps.FLOAT), dps.Metric("standin.packets")]
    recording = dps.Recording(dps.Table("standin", [], metrics))
    recording.frame(0, {(): [0.5, 1]})
    done = dpscope("export", "-", "--format", "parquet", "-m", "*.share", text=False,
                   input=Path(recording.save()).read_bytes())
    Path("out.parquet").write_bytes(done.stdout)
    assert duckdb("SELECT labels, value, exact FROM 'out.parquet'") == [
        {"labels": {}, "value": 0.5, "exact": None}]


def test_many_row_groups_hold_every_value_and_know_their_times():
    """The stand-in's entry N counts N a sample.  Its labels outgrow each dictionary."""
    run(BUILD / "tests" / "standin-record", "big.dps", 100000, 11)
    table = to_parquet("big.dps", "-m", "standin")
    assert duckdb(f"""
        SELECT sample, count(*) AS n, count(DISTINCT entry) AS entries, min(entry) AS first,
            bool_and(exact = entry * sample AND value = exact AND metric = 'standin.packets') AS ok
        FROM (SELECT *, labels['entry']::BIGINT AS entry,
                  dense_rank() OVER (ORDER BY time_ns) AS sample FROM {table})
        GROUP BY sample ORDER BY sample""") == [
        {"sample": n, "n": 100000, "entries": 100000, "first": n, "ok": True} for n in range(1, 12)]

    groups = duckdb(f"""
        SELECT row_group_num_rows AS n, stats_min_value::BIGINT AS first,
            stats_max_value::BIGINT AS last, compression
        FROM parquet_metadata({table}) WHERE path_in_schema = 'time_ns' ORDER BY row_group_id""")
    times = [row["time_ns"] for row in duckdb(f"SELECT DISTINCT time_ns FROM {table} ORDER BY 1")]
    start = 0
    for group in groups:
        assert (group["first"], group["last"], group["compression"]) == (
            times[start // 100000], times[(start + group["n"] - 1) // 100000], "ZSTD")
        start += group["n"]
    assert len(groups) > 1 and start == 1100000


def test_labels_of_every_shape_survive_a_dictionary_that_overflows():
    """Rows differ in which labels and how many values they have, and texts in length."""
    rng = random.Random(6)
    metrics = [dps.Metric("standin.a"), dps.Metric("standin.b", dps.GAUGE)]
    recording = dps.Recording(dps.Table("standin", ["one", "two", "three"], metrics))
    ends = ["", "é", "x" * 22, "x" * 27, "x" * 26 + "日本"]
    rows = {(f"{n:05}{rng.choice(ends)}" * (n % 50 > 0), rng.choice(["", "p", "pp"]),
             f"c{n}" * (n % 100 > 0)): [n, rng.choice([None, -n])] for n in range(12000)}
    recording.frame(0, rows)
    table = to_parquet(recording.save())
    assert [tuple(row.values()) for row in duckdb(f"""
        SELECT labels['one'] AS a, labels['two'] AS b, labels['three'] AS c, exact::BIGINT AS n
        FROM {table}""")] == [
        (*(text or None for text in labels), value)
        for labels, values in rows.items() for value in values if value is not None]


def sample(ns, event, cpu=0, count=1):
    return dps.unsigned_event("perf.sample", ns, cpu=cpu, pid=70, tid=71 + cpu, event=event,
                              count=count, enabled_ns=ns, running_ns=ns // 2)


@pytest.fixture
def sampled():
    """Two counters on two CPUs for two and a half minutes, in which the second one stops early."""
    recording = dps.Recording(dps.perf_table(), host="n1")
    recording.frame(0, {}, events=dps.event("command.start", 0, pid=70, argv=["./bin/gap", "-g"]))
    for second in range(0, 151, 10):
        names = ["dtlb_misses", "RESOURCE_STALLS:ANY"][:1 if second >= 100 else 2]
        events = [sample(second * SECOND + 1999, name, cpu, 2**40 * second + cpu)
                  for name in names for cpu in (0, 3) if second]
        rows = {(name, cpu): [1, 2, 3] for name in names for cpu in ("0", "3")}
        recording.frame(second * SECOND, rows, events=b"".join(events))
    return recording.save()


def kernmlops(path, *args):
    done = dpscope("export", path, "--format", "kernmlops", *args)
    assert uuid.UUID(done.stdout.strip()).version == 4
    return done.stdout.strip(), done.stderr


def files(top="."):
    """Also hidden ones, and directories that are empty."""
    return sorted(str(path) for path in Path(top).rglob("*")
                  if path.suffix != ".dps" and not (path.is_dir() and os.listdir(path)))


def samples_as_rows(path, event, table, collection, wall_ns=dps.UNIX_START - dps.START):
    return [
        {"cpu": fields["cpu"], "pid": fields["tid"], "tgid": fields["pid"],
         "ts_uptime_us": (row["time_ns"] - wall_ns) // 1000, "collection_id": collection,
         f"cumulative_{table}": fields["count"],
         "pmu_enabled_time_us": fields["enabled_ns"] // 1000,
         "pmu_running_time_us": fields["running_ns"] // 1000}
        for row in export(path, "--events")
        if (fields := row["fields"]).get("event") == event
    ]


def test_kernmlops_has_a_table_of_samples_for_each_counter(sampled):
    collection, stderr = kernmlops(sampled)
    place = f"data/curated/{{}}/{collection}.gap.parquet".format
    assert stderr == "" and files() == [
        place(name) for name in ("dtlb_misses", "resource_stalls_any", "system_info")]
    for event, name in ("dtlb_misses", "dtlb_misses"), ("RESOURCE_STALLS:ANY",
                                                        "resource_stalls_any"):
        assert duckdb(f"FROM '{place(name)}'") == samples_as_rows(sampled, event, name, collection)
    assert describe(f"'{place('dtlb_misses')}'") == (
        "cpu BIGINT, pid BIGINT, tgid BIGINT, ts_uptime_us BIGINT, collection_id VARCHAR, "
        "cumulative_dtlb_misses BIGINT, pmu_enabled_time_us BIGINT, pmu_running_time_us BIGINT")
    assert duckdb(f"FROM '{place('system_info')}'") == [
        {"collection_id": collection, "collection_pid": 70, "benchmark_name": "gap",
         "hostname": "n1", "start_time_sec": dps.UNIX_START / SECOND,
         "uptime_sec": dps.START / SECOND, "collection_time_sec": 150, "cores": 2}]


def test_kernmlops_holds_every_sample_of_a_real_recording():
    need_root("sampling every CPU")
    dpscope("record", "-o", "run.dps", "-s", "perf", "-e", "page-faults", "--sample", "--", PYTHON,
            "-c", "sum(range(10**7))")
    collection, _ = kernmlops("run.dps", "-o", ".")
    rows = duckdb("FROM 'page_faults/*.parquet'")
    (info,) = duckdb("FROM 'system_info/*.parquet'")
    wall_ns = time.time_ns() - time.monotonic_ns()
    expected = samples_as_rows("run.dps", "page-faults", "page_faults", collection, wall_ns)
    for row in expected:
        row["ts_uptime_us"] = pytest.approx(row["ts_uptime_us"], abs=10**5)
    assert rows == expected and info["collection_pid"] in {row["tgid"] for row in rows}
    assert info["cores"] == os.cpu_count()


def test_the_collectors_layout_has_a_part_for_each_minute(sampled):
    collection, _ = kernmlops(sampled, "--layout", "parts", "--benchmark", "my-run", "-o", "a/b/")
    place = f"a/b/my-run/{collection}/{{}}.parquet".format
    assert files() == [place(name) for name in (
        "dtlb_misses.0", "dtlb_misses.1", "dtlb_misses.end", "resource_stalls_any.0",
        "resource_stalls_any.end", "system_info.end")]
    rows = samples_as_rows(sampled, "dtlb_misses", "dtlb_misses", collection)
    for part, expected in ("0", rows[:10]), ("1", rows[10:22]), ("end", rows[22:]):
        assert duckdb(f"FROM '{place('dtlb_misses.' + part)}'") == expected


def test_counts_without_samples_have_no_task():
    recording = dps.Recording(dps.perf_table())
    recording.frame(0, {("cycles", "1"): [5, 2000, 1000], ("faults", ""): [7, 0, 0]})
    recording.frame(SECOND, {("cycles", "1"): [None] * 3, ("faults", ""): [9, 3000, 3000]})
    collection, stderr = kernmlops(recording.save(), "-o", ".")
    assert "cycles has a row for each interval" in stderr and "--sample" in stderr
    rows = duckdb("SELECT * EXCLUDE collection_id FROM 'cycles/*.parquet'")
    rows += duckdb(f"SELECT * EXCLUDE collection_id FROM 'faults/{collection}.faux.parquet'")
    assert [list(row.values()) for row in rows] == [
        [1, None, None, 10**9, 5, 2, 1], [None, None, None, 10**9 + 10**6, 9, 3, 3]]


def kernmlops_increases(table):
    """For each CPU, the increases from which KernMLOps' graphs are made: of the count, the time
    enabled and the time running.  It takes the first row's from zero, and divides by both times."""
    increases = {}
    query = f"""
        SELECT cpu, COLUMNS('cumulative|pmu') - lag(COLUMNS('cumulative|pmu'), 1, 0) OVER series
        FROM '{table}/*.parquet' WINDOW series AS (PARTITION BY cpu ORDER BY ts_uptime_us)
        ORDER BY ts_uptime_us"""
    for row in duckdb(query):
        cpu, *columns = row.values()
        increases.setdefault(cpu, []).append(tuple(columns))
    return increases


@pytest.mark.parametrize("as_samples", [False, True])
def test_time_rises_in_every_row_and_no_count_is_lost(as_samples):
    counters = {
        "sleeps": [(0, 0, 0), (5, 2000, 2000), (5, 2000, 2000), (9, 7000, 7000), (9, 7000, 7000)],
        "waits_its_turn": [(0, 1000, 0), (4, 3000, 1000), (4, 5000, 1000), (6, 9000, 3000)],
        "within_a_microsecond": [(1, 900, 900), (2, 1100, 1100), (3, 1900, 1900)],
        "starts_again": [(50, 4000, 4000), (0, 0, 0), (7, 1000, 1000)],
        "never_runs": [(0, 1000, 0), (0, 2000, 0)],
    }
    recording = dps.Recording(dps.perf_table())
    for tick in range(5):
        rows = {(name, cpu): values[tick] for name, values in counters.items()
                for cpu in "01" if tick < len(values)}
        samples = [dps.unsigned_event("perf.sample", tick * SECOND, cpu=int(cpu), pid=1, tid=1,
                                      event=name, count=count, enabled_ns=enabled, running_ns=ran)
                   for (name, cpu), (count, enabled, ran) in rows.items() if as_samples]
        recording.frame(tick * SECOND, rows, events=b"".join(samples))
    stderr = kernmlops(recording.save(), "-o", ".")[1]
    assert "never_runs has no table" in stderr and not os.path.exists("never_runs")
    for name, expected in {
        "sleeps": [(5, 2, 2), (4, 5, 5)], "waits_its_turn": [(4, 3, 1), (2, 6, 2)],
        "within_a_microsecond": [(2, 1, 1), (1, 1, 1)], "starts_again": [(50, 4, 4), (7, 1, 1)],
    }.items():
        assert kernmlops_increases(name) == {0: expected, 1: expected}


@pytest.mark.parametrize("options", [[], ["-a"], ["--sample"]], ids=str)
def test_kernmlops_can_divide_by_the_times_of_a_command_that_sleeps(options):
    need_root("counting on every CPU")
    dpscope("record", "-o", "run.dps", "-s", "perf", "-e", "page-faults", "-i", "20ms", *options,
            "--", PYTHON, "-c", "import time; time.sleep(0.1); b'x' * 2**24; time.sleep(0.1)")
    kernmlops("run.dps", "-o", ".")
    increases = sum(kernmlops_increases("page_faults").values(), [])
    assert all(count >= 0 and enabled > 0 and running > 0 for count, enabled, running in increases)
    if "--sample" in options:
        last = {fields["cpu"]: fields["count"] for fields in events("run.dps", "perf.sample")}
    else:
        last = {cpu: values[-1] for cpu, values in readings("run.dps", "perf.count", "cpu").items()}
    assert sum(count for count, _, _ in increases) == sum(last.values()) > 0


def test_a_counter_that_cannot_be_sampled_gets_no_advice_to_sample_it():
    recording = dps.Recording(dps.perf_table())
    recording.frame(0, {("net:::lo:rx:bytes", ""): [5, 1, 1]}, events=sample(0, "cs"))
    stderr = kernmlops(recording.save())[1]
    assert "net_lo_rx_bytes has a row for each interval" in stderr and "--sample" not in stderr


def test_names_stay_within_the_directory_and_apart():
    names = {"../../up": "up", "/": "unnamed", "cpu/event=0x3c/u": "cpu_event_0x3c_u",
             "System_Info": "system_info_2", "a:b": "a_b", "a-b": "a_b_2", b"\xff\n'": "unnamed_2",
             "x" * 300: "x" * 100, "x" * 301: "x" * 94 + "_2"}
    recording = dps.Recording(dps.perf_table())
    lost = dps.unsigned_event("perf.lost", 0, count=1200, what="samples")
    recording.frame(0, {}, events=lost + b"".join(sample(0, name) for name in names))
    collection, stderr = kernmlops(recording.save(), "-o", "a/b/c", "--benchmark", "../../é x")
    assert files() == sorted(f"a/b/c/{name}/{collection}.x.parquet"
                             for name in [*names.values(), "system_info"])
    assert duckdb("SELECT benchmark_name FROM 'a/b/c/system_info/*.parquet'") == [
        {"benchmark_name": "../../é x"}]
    assert "lost 1,200 samples" in stderr


def test_a_recording_without_counters_or_with_too_many_is_refused():
    path = dps.counter_recording([1]).save()
    done = dpscope("export", path, "--format", "kernmlops", status=1)
    assert "record with -e EVENT --sample" in done.stderr and files() == []
    recording = dps.Recording(dps.perf_table())
    recording.frame(0, {}, events=b"".join(sample(0, f"e{n}") for n in range(257)))
    done = dpscope("export", recording.save(), "--format", "kernmlops", status=1)
    assert "more than 256 counters" in done.stderr and files() == []


@pytest.mark.parametrize("name", ["parquet", "perfetto", "kernmlops"])
def test_a_full_disk_leaves_nothing(sampled, name):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    done = dpscope("export", sampled, "--format", name, "-o", "out", status=1, preexec_fn=limit)
    assert "cannot write out" in done.stderr and files() == []


def test_a_collection_appears_whole_or_not_at_all(sampled):
    os.mkdir("out")
    Path("out/system_info").write_text("in the way")
    done = dpscope("export", sampled, "--format", "kernmlops", "-o", "out", status=1)
    assert "cannot write out/system_info/" in done.stderr and files() == ["out/system_info"]
    before = Path(sampled).read_bytes()
    dpscope("export", sampled, "--format", "kernmlops", "-o", sampled, "--force", status=1)
    assert Path(sampled).read_bytes() == before


@pytest.mark.parametrize("args, message", [
    (["--layout", "parts"], "--layout is for --format kernmlops"),
    (["--format", "kernmlops", "--layout", "flat"], "'flat' is not tables or parts"),
    (["--format", "kernmlops", "--events"], "does not go with --events"),
    (["--format", "kernmlops", "-m", "perf"], "does not go with --metric"),
    (["--format", "kernmlops", "-o", "-"], "give -o a directory"),
])
def test_misuse(args, message):
    assert message in dpscope("export", "any.dps", *args, status=2).stderr
