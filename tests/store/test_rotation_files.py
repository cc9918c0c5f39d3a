"""`record --keep` and `--force` delete only what proves to be theirs, after a good start."""
import errno
import os
import shutil
import signal
from pathlib import Path

import pytest

import dps
from dps import flip
from faults import environment
from harness import (
    BUILD, SECOND, TESTS, Recorder, dpscope, export, report, run, snapshot, wait_for,
)

HOUR = 3600 * SECOND
RECORD = ["record", "-q", "-s", "memory", "-o", "ring"]
RING = Path("ring")


def segment(number, identity=7, value=None):
    """An hour of made-up samples, whose counter stands at `value` or else at the number."""
    recording = dps.counter_recording([], interval=HOUR)
    recording.data = dps.file_header(segment=number, identity=identity)
    for hours in (2 * number, 2 * number + 1):
        recording.frame(hours * HOUR, {"p": [value or number]})
    return recording.data + dps.record(2)


def path_of(number):
    return RING / f"{number:08}.dps"


def make_ring(*numbers):
    RING.mkdir(0o700)
    for number in numbers:
        path_of(number).write_bytes(segment(number))


def numbers():
    return sorted(int(path.stem) for path in RING.glob("*.dps"))


def values():
    return sorted({row["value"] for row in export("ring", "-m", "standin")})


FOREIGN = {
    "text": b"notes of the first of December\n",
    "recording": segment(0, identity=8, value=999),
    "damaged recording": flip(segment(0, identity=8, value=999), 17),
    "saved segment": segment(5, value=999),
    "saved from elsewhere": segment(5, identity=8, value=999),
}
RUINS = {"empty": b"", "zeros": bytes(4096), "stump": dps.file_header(segment=13)[:20]}


@pytest.mark.parametrize("options", ["--keep 2s", "--keep 2s --force", "--force"])
@pytest.mark.parametrize("kinds", [["recording", "text"], ["recording"], ["saved segment"]])
def test_a_directory_of_other_files_with_such_names_is_refused(kinds, options):
    make_ring()
    for number, kind in enumerate(kinds, 20261201):
        path_of(number).write_bytes(FOREIGN[kind])
    before = snapshot()
    done = dpscope(*RECORD, *options.split(), "touch", "ran", status=1)
    assert "ring holds 20261201.dps, which is not a segment" in done.stderr and snapshot() == before


@pytest.mark.parametrize("kind", [*FOREIGN, *RUINS])
def test_other_files_outlive_the_segments_around_them(kind):
    """They lie before the segments, under the next one's name, and far behind."""
    make_ring(10, 11, 12)
    others = {path_of(number): {**FOREIGN, **RUINS}[kind] for number in (1, 9, 13, 20261201)}
    for path, data in others.items():
        path.write_bytes(data)
    assert values() == [10, 11, 12]
    dpscope(*RECORD, "--keep", "30m", "true")
    assert numbers() == [1, 9, 12, 13, 14, 20261201]
    assert all(path.read_bytes() == data for path, data in others.items())
    said = dpscope("export", "ring").stderr
    assert values() == [12] and "left out ring/20261201.dps" in said
    assert kind in RUINS or ("left out ring/00000013.dps" in said and not report("ring")["damaged"])

    before = snapshot()
    dpscope(*RECORD, "--force", "true", status=1)
    assert snapshot() == before
    dpscope(*RECORD, "--keep", "30m", "--force", "true", status=1)
    assert snapshot() == before


@pytest.mark.parametrize("number", [1, 12, 1000])
def test_a_segment_of_another_recording_is_neither_deleted_nor_read(number):
    make_ring(10, 11)
    path_of(number).write_bytes(segment(number, identity=8))
    before = snapshot()
    for command in ([*RECORD, "--keep", "2s", "true"], [*RECORD, "--keep", "2s", "--force", "true"],
                    [*RECORD, "--force", "true"], ["export", "ring"], ["top", "ring"]):
        done = dpscope(*command, status=1)
        assert "more than one recording" in done.stderr and path_of(number).name in done.stderr
        assert done.stdout == "" and snapshot() == before


def test_links_stay():
    make_ring(10, 11, 12)
    path_of(10).rename("moved.dps")
    path_of(10).symlink_to("../moved.dps")
    path_of(13).symlink_to("../nowhere")
    os.link(path_of(11), "saved.dps")
    assert values() == [10, 11, 12]
    dpscope(*RECORD, "--keep", "30m", "true")
    assert numbers() == [10, 12, 13, 14] and not os.path.exists("nowhere")
    assert [Path(name).read_bytes() for name in ("moved.dps", "saved.dps")] == [
        segment(10), segment(11)
    ]


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero")],
                         ids=["FIFO", "directory", "device"])
def test_what_is_no_regular_file_is_passed_over(make):
    make_ring(10, 11)
    make(path_of(9))
    make(path_of(12))
    dpscope(*RECORD, "--keep", "30m", "true")
    assert numbers() == [9, 11, 12, 13] and values() == [11] and report("ring")["damaged"] == 0
    assert "left out ring/00000012.dps" in dpscope("export", "ring").stderr


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_what_a_killed_start_had_set_aside_stays_and_stops_nothing(force):
    make_ring()
    aside = RING / "00000005.dps.1f3a9c07.old"
    aside.write_bytes(segment(5))
    dpscope(*RECORD, "--keep", "1h", *force, "true")
    assert aside.read_bytes() == segment(5) and report("ring")["samples"] == 2


@pytest.mark.parametrize("at", [0, 8, 12, 16, 24])
def test_a_segment_with_one_damaged_field_still_ages_out(at):
    make_ring(10, 11)
    path_of(10).write_bytes(flip(segment(10), at))
    dpscope(*RECORD, "--keep", "30m", "true")
    assert numbers() == [11, 12]


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize("kind", RUINS)
def test_a_first_run_that_the_power_cut_ruined_is_followed_by_a_second(kind, force):
    make_ring()
    path_of(1).write_bytes(RUINS[kind])
    dpscope(*RECORD, "--keep", "1h", *force, "true")
    assert path_of(1).read_bytes() == RUINS[kind] and report("ring")["samples"] == 2


def test_files_that_come_while_it_runs_stay(spawn):
    """One replaces a segment, one is written into one, and one has the name of a coming one."""
    make_ring(10, 11)
    for number in (10, 11):
        short = dps.counter_recording([1, 2], interval=SECOND // 10).data[dps.FILE_HEADER:]
        path_of(number).write_bytes(dps.file_header(segment=number) + short)
    recorder = Recorder(spawn, "--keep", "300ms", "-s", "memory", path="ring")
    wait_for(path_of(12).exists, "the new segment")
    recorder.process.send_signal(signal.SIGSTOP)
    os.waitpid(recorder.process.pid, os.WUNTRACED)
    coming = numbers()[-1] + 1
    Path("swap").write_bytes(FOREIGN["recording"])
    Path("swap").rename(path_of(10))
    for number in (11, coming):
        path_of(number).write_bytes(FOREIGN["text"])
    recorder.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not path_of(12).exists(), "the first segment of this run to go")
    recorder.stop()
    assert [path_of(number).read_bytes() for number in (10, 11, coming)] == [
        FOREIGN["recording"], FOREIGN["text"], FOREIGN["text"]
    ]
    assert report("ring")["damaged"] == 0


def test_a_segment_that_is_missing_beside_a_foreign_file_is_still_reported():
    make_ring(10, 11)
    path_of(12).write_bytes(FOREIGN["text"])
    dpscope(*RECORD, "--keep", "10h", "true")
    path_of(11).unlink()
    assert "segment 11 is missing" in dpscope("export", "ring").stderr


@pytest.mark.parametrize("options", ["--keep 2s", "--keep 2s --force", "--force"])
@pytest.mark.parametrize("before", ["ring", "ring with a bare end", "file"])
def test_a_start_that_fails_changes_nothing(before, options):
    if before == "file":
        RING.write_bytes(segment(0))
    else:
        make_ring(1, 2, 3)
    if before == "ring with a bare end":
        path_of(4).write_bytes(dps.file_header(segment=4))
    Path("script").write_text("#!/nowhere\n")
    Path("script").chmod(0o755)
    state, starts = snapshot(), before != "file" or "--force" in options

    def fail(*args, status=1, **settings):
        dpscope(*RECORD, *options.split(), *args, status=status, **settings)
        assert snapshot() == state

    fail("-p", "4194305", "-s", "process")
    fail("./absent", status=127)
    fail("./script", status=127 if starts else 1)
    for nth in (1,) if before == "ring with a bare end" and "--force" not in options else (1, 2):
        fail("true", env=environment(STANDIN_FAULT=f"write {errno.ENOSPC} {nth} 99"))

    if "--force" in options:
        dpscope(*RECORD, *options.split(), "true")
        assert set(snapshot()) - {"ring/00000001.dps"} == {"ring", "script"}
        assert report("ring")["host"] != "standin" and report("ring")["samples"] == 2


def test_a_segments_header_is_on_disk_before_the_run_starts():
    """After a power cut, a file without one could never be deleted."""
    make_ring(1)
    before = snapshot()
    dpscope(*RECORD, "--keep", "1h", "touch", "ran", status=1,
            env=environment(STANDIN_FAULT=f"sync {errno.EIO} 1 1"))
    assert snapshot() == before


def test_a_failed_start_leaves_the_link_through_which_it_made_a_directory():
    RING.symlink_to("volume")
    before = snapshot()
    dpscope(*RECORD, "--keep", "1h", "true", status=1,
            env=environment(STANDIN_FAULT=f"write {errno.ENOSPC} 1 99"))
    assert snapshot() == before


def test_a_directory_of_the_release_goes_on():
    """tests/data/README.md says how it was made."""
    shutil.copytree(TESTS / "data" / "v1-rotated", RING)
    RING.chmod(0o700)

    def ticks():
        return [row["value"] for row in export("ring", "-m", "sampler.ticks")]

    assert ticks() == [7, 8, 9, 10, 11, 12, 1, 2, 3, 1, 2, 3]
    dpscope(*RECORD, "--keep", "1h", "true")
    assert ticks() == [7, 8, 9, 10, 11, 12, 1, 2, 3, 1, 2, 3, 1, 2]
    assert numbers() == [3, 4, 5, 6, 7, 8, 9] and report("ring")["damaged"] == 0
    dpscope(*RECORD, "--keep", "400ms", "true")
    assert numbers() == [7, 8, 9, 10]


def test_a_plain_recording_that_the_release_continued_is_read_but_never_deleted():
    make_ring(2, 3)
    path_of(1).write_bytes(segment(0, value=1))
    assert values() == [1, 2, 3]
    dpscope(*RECORD, "--keep", "30m", "true")
    assert numbers() == [1, 3, 4]


def test_recordings_named_by_date_are_runs_of_their_own():
    make_ring()
    for day in (1, 2):
        path_of(20261200 + day).write_bytes(segment(0, identity=day))
    assert len(report("ring")["runs"]) == 2


def test_the_library_tells_of_a_file_that_it_leaves_out():
    make_ring(1)
    path_of(2).write_bytes(FOREIGN["recording"])
    items = run(BUILD / "src" / "api" / "api-driver", "dump", "ring").stdout.splitlines()
    assert len(items) == 3 and "left out ring/00000002.dps" in items[0]
