"""A recording of which nothing can be read is a failure of every reader, and gives no output."""
import os
from pathlib import Path

import pytest
import zstandard

import dps
from harness import BUILD, SECOND, dpscope, events, run

WHOLE = dps.counter_recording([1, 2]).data
END = dps.record(2)


def without_tables(**more):
    """As when the chunks that described the table are lost, and later ones are not."""
    recording = dps.counter_recording([])
    recording.frame(0, {"p": [1]}, **more)
    chunk = dps.unpack(recording.data, dps.records(recording.data)[0])
    chunk = chunk.replace(dps.entry(3, dps.varint(0), recording.tables[0].encode()), b"")
    return dps.file_header() + dps.record(1, zstandard.compress(chunk), 1, dps.START) + END


def of_a_later_kind():
    recording = dps.Recording(dps.Table("future", ["port"], [dps.Metric("future.shape", kind=9)]))
    for tick in range(4):
        recording.frame(tick * SECOND, {"p": [1]})
    return recording.data + END


UNREADABLE = {
    "header alone": (dps.file_header(), "cut short"),
    "cut in the first chunk": (WHOLE[:90], "cut short"),
    "closed at once": (dps.file_header() + END, "ended before"),
    "zeros": (dps.file_header() + bytes(4096), "damaged"),
    "no chunk intact": (WHOLE.replace(b"\x28\xb5\x2f\xfd", b"????") + END, "damaged"),
    "tables lost": (without_tables(), "damaged"),
    "a warning alone": (without_tables(events=dps.event("warning", 0, message="hm")), "damaged"),
    "a later kind": (of_a_later_kind(), "kind"),
}
READERS = [
    "report FILE", "report FILE --json --from 1s", "report good.dps FILE -o new",
    "compare good.dps FILE",
    "export FILE --format csv", "export FILE --events", "export FILE --from 1s -o old.csv",
    "export FILE -o new.parquet", "export FILE -o new.pftrace", "export FILE --format abd -o new",
    "export FILE --format kernmlops -o new", "top FILE --once", "top FILE --json",
]


def check_readers(name, cause, readers=READERS, **options):
    dps.counter_recording([1, 2]).save("good.dps")
    Path("old.csv").write_text("earlier")
    before = sorted(os.listdir())
    for command in readers:
        done = dpscope(*command.replace("FILE", name).split(), status=1, text=False, **options)
        last = done.stderr.decode().splitlines()[-1]
        assert "has no samples" in last and cause in last and done.stdout == b"", command
    assert sorted(os.listdir()) == before and Path("old.csv").read_text() == "earlier"


def check_library(name, cause):
    last = run(BUILD / "src" / "api" / "api-driver", "dump", name).stdout.splitlines()[-1]
    assert last.startswith(f"failed: {name} has no samples") and cause in last


@pytest.mark.parametrize("kind", UNREADABLE)
def test_a_file_or_a_pipe(kind):
    data, cause = UNREADABLE[kind]
    Path("bad.dps").write_bytes(data)
    check_readers("bad.dps", cause)
    check_readers("-", cause, input=data)
    check_library("bad.dps", cause)


def test_a_directory():
    Path("ring").mkdir()
    for number, rest in enumerate([b"", b"rubbish" * 20, WHOLE[dps.FILE_HEADER:90]], 1):
        Path(f"ring/{number:08}.dps").write_bytes(dps.file_header(segment=number) + rest)
    Path("ring/00000004.dps").touch()
    check_readers("ring", "ring has no samples that can be read: it is too damaged")
    check_library("ring", "damaged")


@pytest.mark.parametrize("data", ["", '{"timestamp": 1772375405, "cpu_percent": null}'])
def test_a_file_of_abd_without_a_value(data):
    Path("bad.json").write_text(f'{{"metadata": {{"sample_interval": 1}}, "data": [{data}]}}')
    readers = [line for line in READERS if "top" not in line and "abd" not in line]
    check_readers("bad.json", "bad.json", readers)


def test_events_that_survive_alone_can_be_had_but_are_no_samples():
    Path("bad.dps").write_bytes(without_tables(events=dps.event("mark", SECOND, name="here")))
    assert events("bad.dps", "mark") == [{"name": "here"}]
    check_readers("bad.dps", "damaged", ["report FILE", "export FILE --format csv",
                                         "export FILE -o old.csv", "compare good.dps FILE"])


def test_a_file_that_is_given_as_a_descriptor_keeps_its_bytes():
    Path("bad.dps").write_bytes(dps.file_header())
    Path("out").write_text("earlier" * 100)
    with open("out", "a") as out:
        args = ["-o", f"/dev/fd/{out.fileno()}"]
        dpscope("export", "bad.dps", *args, status=1, pass_fds=[out.fileno()])
        assert Path("out").read_text() == "earlier" * 100
        dpscope("export", dps.counter_recording([1]).save(), *args, pass_fds=[out.fileno()])
    assert Path("out").read_text().endswith('"value":1}\n')
