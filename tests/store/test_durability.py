"""Nothing lost: killed recorders, cut and damaged files, full disks, foreign files."""
import gzip
import json
import random
import re
import resource
import shutil
import struct
import time
from pathlib import Path

import pytest
import zstandard

import dps
from dps import flip
from harness import DPSCOPE, SECOND, TESTS, Recorder, dpscope, export, one, report, run

SAMPLE = TESTS / "data" / "v1.dps"


def readings_among(lines):
    """Leaves out the zeros of processes: a new one's are dated before the chunk that has them."""
    return [line for line in lines if not re.search(r'"metric":"process\..*"value":0}', line)]


def lines_of(data, status=0):
    Path("copy.dps").write_bytes(data)
    done = dpscope("export", "copy.dps", status=status)
    return readings_among(done.stdout.splitlines()), done.stderr


@pytest.fixture(scope="module")
def sample():
    """The bytes of a real recording, and the exported lines of each of its chunks."""
    data = SAMPLE.read_bytes()
    lines = readings_among(dpscope("export", SAMPLE).stdout.splitlines())
    spans = dps.records(data)[:-1]
    starts = [struct.unpack_from("<q", data, start + 20)[0] for start, _ in spans] + [2**63]
    return data, [
        (span, [line for line in lines if first <= json.loads(line)["time_ns"] < end])
        for span, first, end in zip(spans, starts, starts[1:])
    ]


def test_the_sample_of_format_1_reads_whole():
    """tests/data/README.md says what happened while it was recorded."""
    summary = report(SAMPLE)
    series = summary["series"]
    assert (summary["host"], summary["finished"], summary["damaged"]) == ("sample", True, 0)
    assert one(series, "nic.rx_packets", interface="right")["total"] == 1000
    assert one(series, "nic.tx_packets", interface="left")["total"] == 1000
    assert (
        one(series, "nic.driver_count", interface="right", counter="rx_queue_0_xdp_packets")[
            "total"
        ]
        == 1000
    )
    assert one(series, "bpf.runs", name="dps_xdp_pass")["total"] == 1000
    assert (
        one(series, "bpf.attachment_info", name="dps_xdp_pass")["labels"]["attached"] == "xdp right"
    )
    assert {"command.start", "process.exit", "command.exit"} == {
        row["event"] for row in export(SAMPLE, "--events")
    }
    # Two processes start in it, and each of their eight counters gets its zero.
    assert len(export(SAMPLE)) == sum(entry["samples"] for entry in series) + 2 * 8


def test_kill_9_costs_at_most_the_last_second(spawn):
    recorders = [Recorder(spawn, "-i", "20ms", "-s", "memory", path=f"{i}.dps") for i in range(5)]
    time.sleep(1)
    for recorder in recorders:
        time.sleep(0.2)
        killed = time.time_ns()
        recorder.process.kill()
        recorder.process.wait()
        done = dpscope("export", recorder.path)
        assert "cut short" in done.stderr
        assert killed - json.loads(done.stdout.splitlines()[-1])["time_ns"] <= SECOND


def test_a_copy_of_a_growing_recording_is_its_beginning(spawn):
    recorder = Recorder(spawn, "-i", "20ms")
    recorder.settle()
    shutil.copy("run.dps", "copy.dps")
    recorder.settle()
    recorder.stop()
    early, whole = export("copy.dps"), export("run.dps")
    assert 0 < len(early) < len(whole) and early == whole[:len(early)]
    assert not report("copy.dps")["finished"]


def test_any_prefix_yields_all_its_chunks(sample):
    data, chunks = sample
    dice = random.Random(1)
    edges = [edge + near for (_, edge), _ in chunks for near in (-1, 0, 1, 4, 35)]
    for cut in [28, 29, *edges, *(dice.randrange(28, len(data)) for _ in range(30))]:
        lines, stderr = lines_of(data[:cut], status=int(cut < chunks[0][0][1]))
        assert lines == [line for (_, end), own in chunks if end <= cut for line in own], cut
        assert "cut short" in stderr and "damaged" not in stderr


@pytest.mark.parametrize(
    "harm",
    [
        flip,
        lambda data, at: data[:at] + data[at + 1:],
        lambda data, at: data[:at] + b"\x89REC and other rubbish" + data[at:],
    ],
    ids=["flipped", "deleted", "inserted"],
)
def test_damage_costs_its_own_chunk_and_is_reported(sample, harm):
    data, chunks = sample
    dice = random.Random(2)
    assert len(chunks) >= 4
    for (start, end), _ in chunks:
        for at in (start + 1, start + 9, dice.randrange(start + 36, end - 1)):
            lines, stderr = lines_of(harm(data, at))
            assert lines == [line for span, own in chunks if span != (start, end) for line in own]
            assert "copy.dps is damaged" in stderr and f"at byte {start}\n" in stderr
    assert report("copy.dps")["damaged"] == 1


@pytest.mark.parametrize("at", [0, 7, 8, 9, 12, 16, 24])
def test_a_damaged_file_header_costs_nothing(sample, at):
    data, chunks = sample
    lines, stderr = lines_of(flip(data, at))
    assert lines == [line for _, own in chunks for line in own]
    assert "skipped 28 bytes at byte 0" in stderr


def test_totals_survive_damage_between_the_ends(sample):
    data, chunks = sample
    Path("copy.dps").write_bytes(flip(data, chunks[1][0][1] - 5))
    assert one(report("copy.dps")["series"], "nic.rx_packets", interface="right")["total"] == 1000


def test_zeros_after_a_power_cut_cost_nothing(sample):
    data, chunks = sample
    lines, stderr = lines_of(data[:chunks[2][0][0]] + bytes(8192))
    assert lines == chunks[0][1] + chunks[1][1] and "skipped 8192 bytes" in stderr


SURVIVOR = ["sh", "-c", "until grep -q 'cannot write' errors; do sleep 0.1; done; echo survived"]


def check_failed_recording(done, path, cause):
    errors = Path("errors").read_text()
    assert f"cannot write {path}: {cause}" in errors and "can be read" in errors
    assert done.stdout == "survived\n"
    read = dpscope("export", "kept.dps", "-m", "sampler.ticks")
    assert read.stdout and "damaged" not in read.stderr


def test_a_full_disk_spares_the_command_and_the_file(mount_namespace):
    Path("small").mkdir()
    script = """mount -t tmpfs -o size=16k none small
                "$@" 2>errors; status=$?
                cp small/run.dps kept.dps; exit $status"""
    done = run(
        *mount_namespace, "sh", "-c", script, "sh", DPSCOPE, "record", "-o", "small/run.dps", "-i",
        "2ms", "--", *SURVIVOR, status=1,
    )
    check_failed_recording(done, "small/run.dps", "no space left on device")


def test_so_does_a_limit_on_file_size():
    done = run(
        "sh", "-c", 'exec "$@" 2>errors', "sh", DPSCOPE, "record", "-o", "kept.dps", "-i", "2ms",
        "--", *SURVIVOR, status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (16384, 16384)),
    )
    check_failed_recording(done, "kept.dps", "file too large")


def test_a_disk_that_is_full_already_starts_no_command():
    assert "no space left" in dpscope("record", "-o", "/dev/full", "touch", "ran", status=1).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "data, message",
    [
        (b"", "is empty"),
        (b"hello\n", "is not a dpscope recording"),
        (gzip.compress(dps.file_header()), "compressed with gzip"),
        (dps.file_header().replace(b"\r\n", b"\n"), "copy it as binary"),
        (dps.file_header()[:10], "cut short inside its header"),
        (dps.file_header(version=2), "format version 2, newer than"),
        (flip(dps.file_header(version=2), 16) + dps.record(2), "or its header is damaged"),
        (dps.file_header() + dps.file_header(identity=8), "another recording starts at byte 28"),
        (dps.file_header() + dps.record(1, length=2**31), "over 512 MiB"),
        (
            dps.file_header() + dps.record(1, b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", 2**40)),
            "unpacks to over 512 MiB",
        ),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("command", ["report", "export", "top"])
def test_what_cannot_be_read_is_named(command, data, message):
    Path("odd.dps").write_bytes(data)
    done = dpscope(command, "odd.dps", status=1)
    assert "odd.dps" in done.stderr and message in done.stderr and done.stdout == ""


def test_what_a_later_release_adds_is_skipped():
    recording = dps.counter_recording([5])
    recording.data += dps.record(999, b"a record of the future")
    new_field = dps.part(
        dps.string("mark"), dps.varint(dps.START), dps.string("new"), dps.varint(77),
        dps.part(b"??"),
    )
    recording.frame(SECOND, {"p": [8]}, extra=dps.entry(999, b"an entry"), events=new_field)
    done = dpscope("export", recording.save())
    assert [json.loads(line)["value"] for line in done.stdout.splitlines()] == [5, 8]
    assert done.stderr == "" and export("made.dps", "--events")[0]["fields"] == {}


def make_ring(*segments):
    Path("ring").mkdir()
    for segment in segments:
        body = dps.counter_recording([segment]).data[dps.FILE_HEADER:]
        Path(f"ring/{segment:08}.dps").write_bytes(dps.file_header(segment=segment) + body)


def test_a_missing_segment_is_reported():
    make_ring(1, 3)
    done = dpscope("export", "ring")
    assert "segment 2 is missing" in done.stderr and len(done.stdout.splitlines()) == 2


@pytest.mark.parametrize("segment, at", [(1, 8), (1, 16), (2, 16), (3, 0)])
def test_a_segment_with_a_damaged_header_hides_nothing(segment, at):
    make_ring(1, 2, 3)
    path = Path(f"ring/{segment:08}.dps")
    path.write_bytes(flip(path.read_bytes(), at))
    done = dpscope("export", "ring")
    assert f"{path} is damaged" in done.stderr and "missing" not in done.stderr
    assert len(done.stdout.splitlines()) == 3


def test_a_table_with_a_new_kind_of_metric_is_skipped_alone():
    known = dps.Table("standin", ["port"], [dps.Metric("standin.packets")])
    new = dps.Table("future", ["port"], [dps.Metric("future.histogram", kind=9)])
    recording = dps.Recording(known, new)
    recording.frame(0, {"p": [1]}, table=1)
    recording.frame(1, {"p": [2]})
    done = dpscope("export", recording.save())
    assert json.loads(done.stdout)["value"] == 2 and done.stderr == ""


@pytest.mark.parametrize(
    "args",
    [
        ["report"],
        ["report", "--json"],
        ["export", "--from", "-1s"],
        ["top", "--once"],
        ["top", "--json"],
    ],
)
def test_nonsense_behind_good_checksums_does_no_harm(sample, args):
    data, chunks = sample
    dice = random.Random(str(args))
    for _ in range(25):
        mangled = data[:dps.FILE_HEADER]
        for index, ((start, end), _) in enumerate(chunks):
            raw = bytearray(zstandard.decompress(data[start + dps.RECORD_HEADER:end]))
            for _ in range(dice.randrange(4) if index else 0):
                raw[dice.randrange(len(raw))] = dice.choice([0, 1, 0x7F, 0xFF, dice.randrange(256)])
            mangled += dps.record(1, zstandard.compress(bytes(raw)), flags=int(index == 0))
        Path("copy.dps").write_bytes(mangled)
        assert dpscope(args[0], "copy.dps", *args[1:]).stdout
