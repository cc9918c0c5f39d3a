"""A counter that is known to start from zero has its zero in every export, and no other has."""
import csv
import json
import os

import pytest

import dps
from abd_files import made_up_recording, written
from api.library import python
from dps import GAUGE, SECOND, Metric, Recording, Table
from harness import DPSCOPE, dpscope, readings
from readers import duckdb

MS = SECOND // 1000


@pytest.fixture
def made():
    """Ticks at 0 to 4 s.  Each row is named after how it begins."""
    table = Table(
        "t", ["row"], [Metric("t.packets"), Metric("t.bytes"), Metric("t.level", GAUGE)],
        born={"before": -SECOND, "at first reading": 0, "burst": SECOND, "between": 2500 * MS,
              "idle": SECOND, "late bytes": 2 * SECOND})
    recording = Recording(table)
    for tick in range(5):
        rows = {"before": [7, 70, 1], "at first reading": [8, 80, 1]}
        if tick >= 2:
            rows |= {"burst": [4908, 0, 5], "unknown": [9, 90, 1], "idle": [0, 0, 1]}
        if tick >= 3:
            rows["between"] = [tick, 10 * tick, 1]
            rows["late bytes"] = [1, 60 if tick > 3 else None, 1]
        recording.frame(tick * SECOND, rows)
    return recording.save()


def from_jsonl(path, *args):
    return [(row["labels"]["row"], row["metric"], row["time_ns"] - dps.UNIX_START, row["value"])
            for row in map(json.loads, dpscope("export", path, *args).stdout.splitlines())]


def from_csv(path, *args):
    lines = dpscope("export", path, "--format", "csv", *args).stdout.splitlines()
    return [(json.loads(row["labels"])["row"], row["metric"], int(row["time_ns"]) - dps.UNIX_START,
             int(row["value"])) for row in csv.DictReader(lines)]


def from_parquet(path, *args):
    dpscope("export", path, "-o", "made.parquet", *args)
    return [tuple(row.values()) for row in duckdb(
        f"SELECT labels['row'], metric, time_ns - {dps.UNIX_START}, exact::BIGINT"
        " FROM 'made.parquet'")]


def from_library(path):
    code = ("import json, pathlib, sys; from dpscope import _library\n"
            "for item in _library.read(pathlib.Path(sys.argv[1]), 't.*'):\n"
            "    print(json.dumps([item.labels['row'], item.name, item.monotonic_ns, item.raw]))")
    done = python(code, path)
    return [(row, metric, time - dps.START, value)
            for row, metric, time, value in map(json.loads, done.stdout.splitlines())]


def starts(rows, metric):
    """The first time, in ms, and the first value of each series."""
    return {row: (time // MS, value) for row, name, time, value in rows[::-1] if name == metric}


@pytest.mark.parametrize("read", [from_jsonl, from_csv, from_parquet, from_library])
def test_a_counter_with_a_birth_starts_there_at_zero(made, read):
    rows = read(made)
    assert starts(rows, "t.packets") == {
        "before": (0, 7), "at first reading": (0, 8), "unknown": (2000, 9), "idle": (2000, 0),
        "burst": (1000, 0), "between": (2500, 0), "late bytes": (2000, 0)}
    assert starts(rows, "t.bytes")["late bytes"] == (2000, 0)
    assert starts(rows, "t.level")["burst"] == (2000, 5)
    assert [row[3] for row in rows if row[:2] == ("burst", "t.packets")] == [0, 4908, 4908, 4908]
    assert len({row[:3] for row in rows}) == len(rows)


def test_a_range_has_only_the_zeros_that_lie_in_it(made):
    rows = from_jsonl(made, "--from", "2s", "-m", "t.packets")
    assert {row[1] for row in rows} == {"t.packets"}
    first = starts(rows, "t.packets")
    assert (first["burst"], first["between"]) == ((2000, 4908), (2500, 0))
    assert "burst" not in starts(from_jsonl(made, "--to", "1.5s"), "t.packets")


def test_a_zero_follows_the_last_reading_of_an_older_object_with_the_same_labels():
    table = Table("t", ["row"], [Metric("t.packets")])
    recording = Recording(table)
    recording.frame(0, {"again": [80]})
    table.ids["again"], table.born["again"] = 2, 0
    recording.frame(SECOND, {"again": [100]})
    assert [row[2:] for row in from_jsonl(recording.save())] == [(0, 80), (1, 0), (SECOND, 100)]


def test_abds_arithmetic_sees_all_runs_of_a_program_that_was_loaded_meanwhile():
    """Its analyser takes the largest `run_cnt` minus the smallest."""
    def runs(*args):
        return [program["run_cnt"] for sample in written(path, *args)["ebpf_monitor"]["samples"]
                for program in sample["programs"] if program["id"] == 6]

    path = made_up_recording()
    assert runs() == [0, 14, 21, 28]
    os.rename("out", "whole")
    assert runs("--from", "2s") == [14, 21, 28]


def test_a_real_burst_is_its_last_reading_minus_its_first(lab):
    """The interfaces are made, and have all their packets, between two samples."""
    script = ("ip link add near type veth peer name far; ip link set near up; ip link set far up;"
              'until ip link show near | grep -q "state UP"; do sleep 0.01; done; "$@"')
    lab.run(DPSCOPE, "record", "-o", "run.dps", "-s", "nic", "-i", "60s", "--", "sh", "-ec", script,
            "sh", *lab.sender("near", 4908))
    assert readings("run.dps", "nic.tx_packets", "interface")["near"] == [0, 4908]
