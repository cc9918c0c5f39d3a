"""The recorder and the writers of files when the disk fails, the clock is set, or signals come."""
import errno
import json
import os
import random
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

import dps
from faults import StandinClock, environment
from harness import (
    DPSCOPE, PYTHON, SANITIZED, SECOND, TESTS, TIMEOUT, Recorder, dpscope, events, export,
    need_root, one, report, run, wait_for,
)

HOUR = 3600 * SECOND
FOR_GOOD = 10**6

# The call, its error (0 is a short write), and for how many calls more it fails.
FATAL = [("write", errno.ENOSPC, FOR_GOOD), ("write", errno.EIO, 0), ("sync", errno.EIO, 0)]
HARMLESS = [("write", 0, 0), ("write", 0, FOR_GOOD), ("write", errno.EINTR, 3)]
CLOSE, RENAME = ("close", errno.EIO, 0), ("rename", errno.ENOSPC, 0)


def strike(fault, nth, *args):
    """Runs dpscope in a new directory.  None if it makes fewer than `nth` such calls."""
    call, error, more = fault
    place = Path(f"{call}-{error}-{more}-{nth}")
    place.mkdir()
    done = subprocess.run(
        [DPSCOPE, *map(str, args)], cwd=place, capture_output=True, text=True, timeout=TIMEOUT,
        env=environment(STANDIN_FAULT=f"{call} {error} {nth} {nth + more}"),
    )
    done.place = place
    if "struck\n" not in done.stderr:
        assert done.returncode == 0 and nth > 1, done.stderr
        return None
    if fault in HARMLESS:
        assert done.returncode == 0, done.stderr
    elif fault != CLOSE or done.returncode:
        assert done.returncode == 1 and os.strerror(error).lower() in done.stderr, done.stderr
    return done


def in_turn(fault, *args):
    for nth in count(1):
        if not (done := strike(fault, nth, *args)):
            return
        yield done


def check_recording(done):
    path = done.place / "out"
    assert done.returncode == 0 or "cannot write out" in done.stderr
    if done.returncode and "can be read" not in done.stderr:
        assert not path.exists()
        return
    summary = report(path)
    assert summary["samples"] and not summary["damaged"]
    assert summary["finished"] or done.returncode


@pytest.mark.parametrize("keep", [[], ["--keep", "1h"]], ids=["file", "keep"])
def test_each_write_of_a_recording_fails(keep):
    for fault in [*FATAL, *HARMLESS, CLOSE]:
        for done in in_turn(fault, "record", "-o", "out", "-s", "memory", *keep, "true"):
            assert done.returncode or fault in HARMLESS
            check_recording(done)


def test_each_write_around_a_rotation_fails():
    """The header, two chunks, the end, the next header and its first chunk."""
    args = ["record", "-o", "out", "-s", "memory", "--keep", "2s", "-d", "2.2s"]
    cases = [(FATAL[0], nth) for nth in range(3, 7)] + [(FATAL[2], 2), (FATAL[2], 3), (CLOSE, 1)]
    with ThreadPoolExecutor(len(cases)) as pool:
        for done in filter(None, pool.map(lambda case: strike(*case, *args), cases)):
            assert done.returncode == 1
            check_recording(done)


def files_in(place):
    """KernMLOps' tables have a random id, so only their ends tell that they are whole."""
    files = {}
    for path in filter(Path.is_file, place.rglob("*")):
        name, has_id = re.subn(r"[-0-9a-f]{36}", "ID", str(path.relative_to(place)))
        files[name] = path.read_bytes()[-4 * has_id:]
    return files


@pytest.mark.parametrize("command", [
    "export --events -o out.jsonl",
    "export -o out.parquet",
    "export -o out.pftrace",
    "export --format kernmlops -o out",
    "export --format abd -o out",
    "report --format md,html -o out",
])
def test_each_write_of_an_output_fails(command):
    args = [*command.split(), TESTS / "data" / "v1-full.dps"]
    Path("whole").mkdir()
    dpscope(*args, cwd="whole")
    whole = files_in(Path("whole"))
    for fault in [*FATAL, *HARMLESS[1:], CLOSE, RENAME]:
        for done in in_turn(fault, *args):
            left = files_in(done.place)
            assert left.items() <= whole.items(), fault
            assert done.returncode or left == whole


def test_fifty_kills_leave_directories_that_go_on(spawn):
    """Ten get five runs each, of which some die before their first write."""
    def life(index):
        dice, path, kills = random.Random(index), f"{index}.dps", []
        for _ in range(5):
            recorder = spawn(
                DPSCOPE, "record", "-q", "-o", path, "--keep", "1h", "-s", "memory", "-i", "50ms"
            )
            time.sleep(dice.choice([0.004, 0.02, 1.2]) * dice.random())
            kills.append(time.time_ns())
            recorder.kill()
            assert recorder.wait() == -signal.SIGKILL
        dpscope("record", "-o", path, "--keep", "1h", "-s", "memory", "true")
        return path, kills

    with ThreadPoolExecutor(10) as pool:
        lives = list(pool.map(life, range(10)))
    for path, kills in lives:
        rows = export(path, "-m", "sampler.ticks")
        times = [row["time_ns"] for row in rows]
        assert times == sorted(times) and times[-1] > kills[-1]
        steps = [(a["value"], b["value"]) for a, b in zip(rows, rows[1:])]
        assert all(after in (before + 1, 1) for before, after in steps)
        summary = report(path)
        runs = sum(row["value"] == 1 for row in rows)
        assert len(summary["warnings"]) == runs - 1 and summary["finished"]
        assert one(summary["series"], "sampler.ticks")["resets"] == 0


def test_the_wall_clock_is_set_back_and_forth(lab, spawn):
    clock = StandinClock()
    recorder = Recorder(
        spawn, "--keep", "10m", "-s", "nic", "-i", "20ms", prefix=lab.prefix, env=clock.env
    )
    began, stretches = time.time_ns(), []
    for steps, (ahead, packets) in enumerate([(24 * HOUR, 100), (-24 * HOUR, 20), (0, 3)], 1):
        clock.set(ahead)
        wait_for(lambda: len(events("run.dps", "clock.step")) == steps, "the step")
        before = time.time_ns()
        lab.send("left", packets)
        sent = time.time_ns() + ahead
        wait_for(lambda: export("run.dps", "-m", "nic.rx_packets")[-1]["time_ns"] > sent, "a tick")
        stretches.append((sent - time.time_ns() + before - SECOND, time.time_ns() + ahead, packets))
    recorder.stop()

    assert [round(step["step_ns"] / HOUR) for step in events("run.dps", "clock.step")] == [
        24, -48, 24
    ]
    assert os.listdir("run.dps") == ["00000001.dps"]
    summary = report("run.dps")
    received = one(summary["series"], "nic.rx_packets", interface="right")
    assert received["total"] == 123 and summary["duration_ns"] < HOUR
    assert received["mean"] == pytest.approx(123 * SECOND / summary["duration_ns"], rel=0.2)
    days = [round((row["time_ns"] - began) / HOUR / 24) for row in export("run.dps", "-m", "nic")]
    assert [day for day, after in zip(days, days[1:] + [None]) if day != after] == [0, 1, -1, 0]
    for first, last, packets in stretches[:2]:
        series = report("run.dps", "--from", first - HOUR, "--to", last + HOUR)["series"]
        assert one(series, "nic.rx_packets", interface="right")["total"] == packets
    top = json.loads(dpscope("top", "run.dps", "--json", "--once").stdout)
    assert abs(top["time_ns"] - began) < HOUR


def test_a_finding_has_the_time_that_the_wall_clock_showed():
    metrics = [dps.Metric("nic.rx_packets"), dps.Metric("nic.rx_dropped")]
    recording = dps.Recording(dps.Table("nic", ["interface"], metrics))
    for tick in range(20):
        recording.wall += HOUR * (tick == 5)
        recording.frame(tick * SECOND, {"eth0": [1000 * tick, 500 * (tick > 10)]})
    (finding,) = report(recording.save())["findings"]
    assert finding["end_ns"] == dps.UNIX_START + HOUR + 11 * SECOND


def test_a_stopped_recorder_leaves_a_gap_and_exact_totals(lab, spawn):
    interval = SECOND // 50
    recorder = Recorder(spawn, "-s", "nic", "-i", "20ms", prefix=lab.prefix)
    recorder.process.send_signal(signal.SIGSTOP)
    os.waitpid(recorder.process.pid, os.WUNTRACED)
    stopped = time.time_ns()
    lab.send("left", 1000)
    time.sleep(0.5)
    resumed = time.time_ns()
    recorder.process.send_signal(signal.SIGCONT)
    recorder.settle()
    recorder.stop()

    times = [row["time_ns"] for row in export("run.dps", "-m", "sampler.ticks")]
    assert not [at for at in times if stopped < at < resumed]
    # The tick that was under way, the late one, and those that are due anyway.
    assert len([at for at in times if resumed <= at < resumed + 3 * interval]) <= 5
    summary = report("run.dps")
    assert summary["missed_ticks"] >= (resumed - stopped) // interval - 2
    received = one(summary["series"], "nic.rx_packets", interface="right")
    assert received["total"] == 1000
    assert received["peak"] <= 1000 * SECOND / (resumed - stopped)


def test_a_few_seconds_of_churn():
    """So short a run tells only of descriptors and of gross leaks; sanitizers find the others."""
    need_root("namespaces and BPF")
    run(PYTHON, "-B", TESTS / "support" / "soak.py", 0, 10**9 if SANITIZED else 1024)
