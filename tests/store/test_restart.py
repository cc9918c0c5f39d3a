"""`record --keep` continues its directory, and the runs read as one recording."""
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

import dps
from faults import StandinClock
from harness import (
    DPSCOPE, SECOND, Recorder, dpscope, events, export, need, one, report, run, select,
)

HOUR = 3600 * SECOND
KEEP = ["--keep", "1h", "-i", "20ms"]


def segments():
    return [int(path.stem) for path in sorted(Path("ring").glob("*.dps"))]


def rebooted(uptime):
    """A command prefix under which the monotonic clock reads about `uptime` seconds."""
    prefix = ["unshare", "--time", f"--monotonic={uptime - int(time.monotonic())}"]
    need(not subprocess.run([*prefix, "true"]).returncode, "needs a time namespace")
    return prefix


def test_runs_read_as_one_with_a_gap(lab):
    """Each run has another monotonic clock and other options, and an hour lies between them."""
    clock = StandinClock()
    runs = [(10**6, "nic,memory", 100), (5, "cpu,nic", 20), (10**7, "nic", 3)]
    stretches = []
    for index, (uptime, sources, packets) in enumerate(runs):
        clock.set(index * HOUR)
        before = time.time_ns()
        run(
            *lab.prefix, *rebooted(uptime), DPSCOPE, "record", "-o", "ring", *KEEP, "-s", sources,
            "--", "env", "-u", "LD_PRELOAD", *lab.sender("left", packets), env=clock.env,
        )
        stretches.append(range(before + index * HOUR, time.time_ns() + index * HOUR))
        lab.send("left", 5000)
    assert segments() == [1, 2, 3]

    summary = report("ring")
    assert one(summary["series"], "nic.rx_packets", interface="right")["total"] == 123
    assert summary["damaged"] == 0 and summary["finished"] and "-s nic " in summary["cmdline"]
    assert summary["start_ns"] + summary["duration_ns"] in stretches[2]
    assert [text.split("gap of ")[1][:2] for text in summary["warnings"]] == ["1h", "1h"]
    for kind in ("command.start", "command.exit"):
        times = [row["time_ns"] for row in export("ring", "--events") if row["event"] == kind]
        assert [at in stretch for at, stretch in zip(times, stretches)] == [True] * 3

    times = [row["time_ns"] for row in export("ring", "-m", "sampler.ticks")]
    assert times == sorted(times) and all(any(at in s for s in stretches) for at in times)
    for chosen in (["--from", "30m", "--to", "-30m"],
                   ["--from", stretches[1].start, "--to", stretches[1].stop]):
        part = report("ring", *chosen)["series"]
        assert one(part, "nic.rx_packets", interface="right")["total"] == 20

    screens = [json.loads(line) for line in dpscope("top", "ring", "--json").stdout.splitlines()]
    for screen in screens:
        assert bool(select(screen["series"], "cpu.user_ns")) == (screen["time_ns"] in stretches[1])
    first = next(screen for screen in screens if screen["time_ns"] in stretches[1])
    assert one(first["series"], "nic.rx_packets", interface="right")["rate"] is None
    last = json.loads(dpscope("top", "ring", "--json", "--once").stdout)
    assert last["series"] == screens[-1]["series"]

    Path("joined.dps").write_bytes(b"".join(map(Path.read_bytes, sorted(Path("ring").iterdir()))))
    assert export("joined.dps") == export("ring")
    dpscope("report", "ring", "-o", "out", "--format", "html")
    dpscope("export", "ring", "-o", "out/run.pftrace")
    dpscope("compare", "ring", "joined.dps")


def test_a_wall_clock_that_went_back_keeps_the_order():
    clock = StandinClock()
    for ahead in (0, -10**4 * HOUR):
        clock.set(ahead)
        dpscope("record", "-o", "ring", *KEEP, "true", env=clock.env)
    summary = report("ring")
    assert "unknown length" in summary["warnings"][0]
    assert SECOND < summary["duration_ns"] < 60 * SECOND
    assert export("ring", "--from", "-500ms")[-1]["time_ns"] < time.time_ns() - 9999 * HOUR


def make_segment(number, start, length):
    recording = dps.counter_recording([], interval=length)
    recording.data = dps.file_header(segment=number)
    for at in (start, start + length):
        recording.frame(at, {"p": [at]})
    Path("ring").mkdir(0o700, exist_ok=True)
    recording.save(f"ring/{number:08}.dps")


def test_old_segments_age_out_by_recorded_time():
    for number in range(1, 6):
        make_segment(number, number * HOUR, HOUR * 2 // 5)
    dpscope("record", "-o", "ring", *KEEP, "true")
    assert segments() == [3, 4, 5, 6]
    assert report("ring")["damaged"] == 0


def make_crash_loop(n_runs):
    """Half an hour that led up to it, and runs that died at once."""
    make_segment(1, 0, HOUR // 2)
    for number in range(2, n_runs + 2):
        make_segment(number, HOUR + number * SECOND, 1)


@pytest.mark.parametrize("n_runs", [127, 299])
def test_a_crash_loop_neither_adds_files_nor_deletes_what_led_up_to_it(n_runs):
    make_crash_loop(n_runs)
    last = Path(f"ring/{n_runs + 1:08}.dps")
    for status in (1, 2, 3):
        dpscope("record", "-o", "ring", *KEEP, "sh", "-c", f"exit {status}", status=status)
    assert segments() == list(range(1, n_runs + 2))
    assert [event["status"] for event in events("ring", "command.exit")] == [1, 2, 3]
    assert report("ring")["damaged"] == 0

    before = last.read_bytes()
    Path("plain").write_text("#!/nowhere\n")
    Path("plain").chmod(0o755)
    dpscope("record", "-o", "ring", *KEEP, "./plain", status=127)
    assert last.read_bytes() == before

    os.link(last, "saved.dps")
    dpscope("record", "-o", "ring", *KEEP, "true")
    assert last.read_bytes() == before and segments()[-2:] == [n_runs + 1, n_runs + 5]
    assert report("ring")["damaged"] == 0


def test_a_run_can_share_a_file_that_is_cut_short():
    make_crash_loop(127)
    dpscope("record", "-o", "ring", *KEEP, "false", status=1)
    last = Path("ring/00000128.dps")
    last.write_bytes(last.read_bytes() + dps.record(1, b"cut", length=10**6))
    dpscope("record", "-o", "ring", *KEEP, "true")
    assert [event["status"] for event in events("ring", "command.exit")] == [1, 0]
    assert len(segments()) == 128 and report("ring")["damaged"] == 1


def test_a_shared_file_is_left_when_it_is_long_enough():
    make_crash_loop(127)
    make_segment(129, 2 * HOUR, HOUR // 4)
    dpscope("record", "-o", "ring", *KEEP, "true")
    assert segments() == list(range(1, 131))


def test_a_run_that_died_before_its_first_chunk_takes_no_place():
    make_segment(1, 0, SECOND)
    Path("ring/00000002.dps").write_bytes(dps.file_header(segment=2))
    dpscope("record", "-o", "ring", *KEEP, "true")
    assert segments() == [1, 2] and report("ring")["damaged"] == 0


@pytest.mark.parametrize("ruin", [b"", bytes(4096), dps.file_header(segment=2)[:20]], ids=len)
def test_what_a_power_cut_leaves_does_not_stop_the_next_run(ruin):
    make_segment(1, 0, SECOND)
    Path("ring/00000002.dps").write_bytes(ruin)
    dpscope("record", "-o", "ring", *KEEP, "true")
    assert segments() == [1, 2, 3] and len(events("ring", "command.exit")) == 1
    assert one(report("ring")["series"], "standin.packets")["total"] == SECOND


def test_a_lost_start_of_a_run_gives_its_values_to_no_other(spawn):
    make_segment(1, 0, SECOND)
    recorder = Recorder(spawn, *KEEP, "-s", "memory", path="ring")
    recorder.settle()
    recorder.stop()
    whole, path = export("ring"), Path("ring/00000002.dps")
    data = path.read_bytes()
    for _, end in dps.records(data)[:2]:
        path.write_bytes(data[end:])
        rest = export("ring")
        assert all(row in whole or row["host"] == "standin" for row in rest)
        assert [row for row in rest if row["metric"] == "standin.packets"] == whole[:2]


def test_one_of_many_recorders_gets_the_directory(spawn):
    command = [DPSCOPE, "record", "-o", "ring", *KEEP, "-s", "memory"]
    rivals = [spawn(*command, stderr=subprocess.PIPE, text=True) for _ in range(6)]
    said = [rival.stderr.readline() for rival in rivals]
    assert sum("another dpscope is recording to ring" in line for line in said) == 5
    assert "another dpscope" in run(*command, "--force", status=1).stderr
    assert segments() == [1]


def test_only_force_starts_afresh_and_a_failed_start_takes_nothing():
    make_segment(7, 0, SECOND)
    Path("plain").write_text("#!/nowhere\n")
    Path("plain").chmod(0o755)
    dpscope("record", "-o", "ring", *KEEP, "./plain", status=127)
    assert segments() == [7]
    dpscope("record", "-o", "ring", *KEEP, "--force", "true")
    assert segments() == [1] and report("ring")["warnings"] == []


def test_what_is_not_ours_is_not_continued():
    def refusal():
        return dpscope("record", "-o", "ring", *KEEP, "true", status=1).stderr

    Path("ring").mkdir(0o700)
    Path("ring/notes.txt").touch()
    assert "notes.txt" in refusal()
    Path("ring/00000001.dps").write_bytes(dps.file_header(version=2, segment=1))
    assert "newer than" in refusal()
    os.chmod("ring", 0o777)
    assert "other users can change" in refusal()
    assert sorted(os.listdir("ring")) == ["00000001.dps", "notes.txt"]
