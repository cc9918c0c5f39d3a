"""Reading ABD's JSON files, ours and ABD's own.

The files called ABD's own here are made up, in the layouts that its monitors write.
"""
import gzip
import json
import os
import random
import shutil
import statistics
from pathlib import Path

import pytest

from abd_files import GIB, MIB, START, column, made_up_recording, written
from dps import SECOND
from harness import DPSCOPE, dpscope, export, one, readings, report, select


@pytest.fixture
def made():
    return made_up_recording()


def dump(path, key, records, start, interval=0.1):
    metadata = {"start_time": start, "sample_interval": interval, "total_samples": len(records)}
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps({"metadata": metadata, key: records}, indent=2))
    return path


def abd_run(directory="logs", name="x", start=START + 0.25, seed=1):
    """Returns the records of the system, core and process files."""
    rng = random.Random(seed)
    system, cores, processes = [], [], []
    for tick in range(40):
        relative = 0.0003 + tick * 0.1137
        when = {"timestamp": start + relative, "relative_time": relative}
        system.append({
            **when, "cpu_percent": round(rng.uniform(0, 100), 1),
            "memory_percent": round(rng.uniform(20, 30), 1), "memory_available_gb": 12.0,
            "memory_used_gb": 3.5, "memory_total_gb": 16.0, "load_avg_1m": 0.5,
            "ctx_switches": 2**55 + 1001 * tick,
        })
        cores.append({**when, "cores": {f"core_{i}": rng.randrange(100) / 1.0 for i in (0, 11)}})
        processes += [
            {**when, "pid": pid, "name": "bench", "cmdline": "bench NaN \udc80 \0 \U0001f600 é",
             "cpu_percent": round(rng.uniform(0, 200), 1), "memory_rss_mb": 1.5}
            for pid, life in ((10, range(40)), (11, range(5, 20))) if tick in life
        ]
    for part, records in (("system", system), ("cores", cores), ("processes", processes)):
        dump(f"{directory}/{name}_cpu_{part}.json", "data", records, start)
    return system, cores, processes


def ebpf_file(path="logs/x_ebpf.json", start=START + 0.5, ns=100):
    def program(number, runs, baseline):
        return {"id": number, "name": "abd_tc", "type": "sched_cls", "run_time_ns": runs * ns,
                "run_cnt": runs if ns else 0, "delta_run_time_ns": (runs - baseline) * ns,
                "pids": [{"pid": 4, "comm": "abd-ebpf"}]}

    return dump(path, "samples", [
        {"timestamp": start + tick, "relative_time": tick,
         "programs": [program(1, 500 + 10 * tick, 500)] + [program(2, 7 * tick, 0)] * (tick > 1)}
        for tick in range(4)
    ], start, 1.0)


def assert_statistics(entry, values):
    assert entry["samples"] == len(values)
    assert [entry[key] for key in ("mean", "p50", "p95", "peak")] == pytest.approx([
        statistics.mean(values), statistics.median(values),
        statistics.quantiles(values, n=100, method="inclusive")[94], max(values),
    ])


def test_abds_own_files_give_its_statistics_again():
    system, cores, processes = abd_run()
    ebpf_file()
    Path("logs/cpu_analysis_report.json").write_text('{"metadata": {}, "system_analysis": {}}')
    series = report("logs")["series"]
    assert_statistics(one(series, "cpu.busy_percent", cpu="all"), column(system, "cpu_percent"))
    assert_statistics(one(series, "memory.used_percent"), column(system, "memory_percent"))
    assert_statistics(
        one(series, "cpu.busy_percent", cpu=11), column(column(cores, "cores"), "core_11")
    )
    assert_statistics(
        one(series, "process.cpu_percent", pid=11),
        [record["cpu_percent"] for record in processes if record["pid"] == 11],
    )
    assert one(series, "cpu.context_switches")["total"] == 39 * 1001
    assert one(series, "memory.used_bytes")["mean"] == 4 * GIB
    assert one(series, "process.rss_bytes", pid=10)["mean"] == 1.5 * MIB
    assert [entry["total"] for entry in select(series, "bpf.runs", name="abd_tc")] == [30, 21]
    assert not select(series, "cpu.user_ns") and not select(series, "process.cpu_ns")
    assert set(readings("logs", "process.info", "cmdline")) == {"bench NaN � � \U0001f600 é"}
    assert set(readings("logs", "bpf.holder_info", "holder")) == {"abd-ebpf"}
    first = export("logs", "-m", "cpu.load1", "--from", "1s")[0]["time_ns"]
    assert first / SECOND == pytest.approx(system[9]["timestamp"], abs=1e-6)


def test_abds_files_are_analysed_and_what_they_lack_is_unknown():
    system, cores, processes = abd_run()
    summary = report("logs")
    tables = summary["tables"]
    for row, values in (
        (tables["host"][0], column(system, "cpu_percent")),
        (next(row for row in tables["cores"] if row["cpu"] == "11"),
         column(column(cores, "cores"), "core_11")),
        (tables["processes"][0], [each["cpu_percent"] for each in processes if each["pid"] == 10]),
    ):
        shares = [row.get(key, row.get(f"{key}_share")) for key in ("mean", "peak")]
        assert [100 * share for share in shares] == pytest.approx(
            [statistics.mean(values), max(values)], rel=0.01)
    assert summary["missed_ticks"] is None and tables["cores"][0]["softirq_share"] is None
    # Single samples are over 95%, but none for long.
    assert {(each["kind"], *each["metrics"]) for each in summary["findings"]} == {
        ("process_busy", "process.cpu_percent")}
    text = dpscope("report", "logs", "-m", "memory.used_percent").stdout
    assert "missed" not in text and f" {max(column(system, 'memory_percent'))}%\n" in text


def test_our_own_files_read_back_once(made):
    written(made)
    whole = f"out/abd/cpu_monitoring_{START}.json"
    for path in ("out/abd", whole):
        assert readings(path, "cpu.busy_percent", "cpu")["all"] == [55, 75, 50]
        assert readings(path, "process.cpu_percent", "pid") == {"7": [200] * 3, "8": [50] * 2}
    assert one(report("out/abd")["series"], "bpf.run_ns", id=6)["total"] == 2800
    done = dpscope("export", "out/abd", "--format", "abd", "-o", "out/abd", status=1)
    assert "already" in done.stderr


def test_files_are_grouped_into_runs():
    abd_run("logs", "x")
    abd_run("logs", "y", START + 0.3, seed=2)
    assert "holds 2 runs" in dpscope("export", "logs", status=1).stderr
    text = dpscope("report", *sorted(Path("logs").iterdir())).stdout
    assert text.count("cpu.context_switches") == text.count("pid=11 name=bench\n") == 2
    os.mkdir("results")
    abd_run("results/monitoring")
    ebpf_file("results/monitoring/x_ebpf.json")
    assert {row["metric"] for row in export("results")} >= {"bpf.runs", "process.cpu_percent"}
    ebpf_file("results/monitoring/x_ebpf.json", START + 60)
    assert "holds 2 runs" in dpscope("export", "results", status=1).stderr


def test_abds_files_compare():
    for name, ns in (("a.json", 100), ("b.json", 150)):
        ebpf_file(name, ns=ns)
    found = json.loads(dpscope("compare", "a.json", "b.json", "--json").stdout)
    assert one(found["series"], "bpf.ns_per_run")["change_percent"] == 50


def test_a_summary_leads_to_its_samples_or_says_that_it_has_none(made):
    written(made)
    # Older files, ABD's and ours, have the longer name.
    shutil.copy(f"out/abd/ebpf_monitor_{START}.json", "older.json")
    for kind, word, metric in (("cpu", "monitoring", "cpu.busy_percent"),
                               ("ebpf", "monitor", "bpf.runs"), ("ebpf", "monitoring", "bpf.runs")):
        summary, samples = (f"out/abd/{kind}_{x}_{START}.json" for x in ("summary", word))
        if not os.path.exists(samples):
            os.rename("older.json", samples)
        done = dpscope("export", summary)
        assert metric in done.stdout and f"read {samples} instead" in done.stderr
        os.remove(samples)
        assert "summaries, which have no samples" in dpscope("report", summary, status=1).stderr


def test_zeros_from_statistics_that_were_off_are_pointed_out():
    assert "bpf_stats_enabled" in dpscope("report", ebpf_file(ns=0)).stdout
    assert "bpf_stats_enabled" not in dpscope("report", ebpf_file()).stdout


def test_the_way_in_which_a_file_is_kept_does_not_matter():
    system = abd_run()[0]
    system[3]["cpu_percent"], system[4]["cpu_percent"] = float("nan"), float("-inf")
    text = Path(dump("x.json", "data", system, START)).read_text()
    expected = dpscope("export", "x.json").stdout
    assert expected.count("cpu.busy_percent") == 38
    shuffled = json.dumps({"data": system[::-1], "metadata": {"sample_interval": 0.1}})
    for data in (
        text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"),
        gzip.compress(text.encode()), shuffled.encode(),
    ):
        Path("kept").write_bytes(data)
        assert dpscope("export", "kept").stdout == expected
    assert dpscope("export", "-", input=text).stdout == expected


@pytest.mark.parametrize("text, message", [
    ('{"data": [\n {"timestamp": 5, "cpu_percent": "7"}]}', ':2:2: in this record, "cpu_percent"'),
    ('{"data": [\n{"timestamp": 5e12, "cpu_percent": 7}]}', ':2:1: in this record, "timestamp"'),
    ('{"data": [{"timestamp": 5, "pid": 1, "num_fds": -1}]}', '"num_fds" is not in range'),
    ('{"data": [{"timestamp": 5, "cores": {"a": 1}}]}', "not a core's name"),
    ('{"samples": [{"timestamp": 5, "programs": [3]}]}', "not a list of objects"),
    ('{"samples": [{"timestamp": 5, "programs": [{"name": "%s"}]}]}' % ("a" * 256), "255 bytes"),
    ('{"data": [{"timestamp": 5,\n\n  "pid" 1}]}', ":3:9: ':' expected"),
    ('{"data": [{"timestamp": 5, "pid": 1}\n{}]}', ":2:1: ',' or ']' expected"),
    ('{"data": [{"timestamp": 5, "pid": 1}]} x', "the end of the file expected"),
    ('{"data": [{"timestamp": 5, "pid', "cut short"),
    ('{"data": [{"x": 5}]}', "not a record of ABD's"),
    ('```json\n{"data": []}\n```', "Markdown fence"),
    ('{"name": "x"}', "nor one of ABD's files"),
    ('{"metadata": {"sample_interval": 1}, "data": []}', "has no samples"),
    ('{"x": ' + "[" * 5000 + "]" * 5000 + "}", "depth"),
], ids=lambda value: value[-20:])
def test_errors_name_the_file_and_the_place(text, message):
    Path("bad.json").write_text(text)
    stderr = dpscope("report", "bad.json", status=1).stderr
    assert stderr.startswith("dpscope: bad.json") and message in stderr


def test_a_file_over_the_limit_is_refused():
    Path("big.json").write_text("{")
    os.truncate("big.json", 513 * MIB)
    assert "limit of 512 MiB" in dpscope("report", "big.json", status=1).stderr


def test_damage_anywhere_is_an_error_or_a_report_and_never_a_crash(made):
    written(made)
    rng = random.Random(7)
    for stem in ("cpu_monitoring", "ebpf_monitor") * 20:
        data = bytearray(Path(f"out/abd/{stem}_{START}.json").read_bytes())
        at = rng.randrange(len(data))
        data[at:at + rng.choice([0, 1, 9, 10**6])] = rng.choice(
            [b"", b"9", b"e30", b'"', b"\\", b"\\ud800", b"NaN", b"}", b"\0"]
        )
        Path("hurt.json").write_bytes(data)
        assert os.system(f"{DPSCOPE} report hurt.json >/dev/null 2>&1") in (0, 1 << 8)
