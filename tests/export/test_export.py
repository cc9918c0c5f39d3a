"""`export`, read back with Python's own JSON and CSV parsers."""
import csv
import io
import json
import os
import resource
import signal
from pathlib import Path

import pytest

import dps
from harness import BUILD, SANITIZED, SECOND, TESTS, dpscope, export, one, report, run

NASTY = ['a,"b"\r\n', "\\ \x1b[31m \u2028", "=1+1", "</script>", "日本"]


@pytest.fixture
def varied():
    metrics = [
        dps.Metric("standin.packets"),
        dps.Metric("standin.level", dps.GAUGE),
        dps.Metric("standin.share", dps.FLOAT),
    ]
    recording = dps.Recording(dps.Table("standin", ["port", "zone"], metrics), host='=h,"1"')
    rows = {(name, ""): [2**64 - 1, -(2**63), 0.1] for name in NASTY}
    recording.frame(
        0,
        {**rows, (b"cut \xe6\x97", "z"): [0, None, 1e300]},
        events=dps.event("mark", 5, text=NASTY[0], number=-3, words=NASTY),
    )
    return recording.save()


def test_jsonl_has_the_fixed_keys_and_exact_values(varied):
    rows = export(varied)
    assert list(rows[0].items()) == [
        ("time_ns", dps.UNIX_START),
        ("host", '=h,"1"'),
        ("metric", "standin.packets"),
        ("labels", {"port": NASTY[0]}),
        ("value", 2**64 - 1),
    ]
    assert [(row["labels"]["port"], row["value"]) for row in rows[:15]] == [
        (name, value) for name in NASTY for value in (2**64 - 1, -(2**63), 0.1)
    ]
    assert [(row["labels"], row["value"]) for row in rows[15:]] == [
        ({"port": "cut \ufffd\ufffd", "zone": "z"}, value) for value in (0, 1e300)
    ]


def test_events_come_instead_of_values(varied):
    assert export(varied, "--events") == [
        {
            "time_ns": dps.UNIX_START + 5,
            "host": '=h,"1"',
            "event": "mark",
            "fields": {"text": NASTY[0], "number": -3, "words": NASTY},
        }
    ]


@pytest.mark.parametrize("args", [[], ["--events"]])
@pytest.mark.parametrize("real", [False, True])
def test_csv_holds_the_same_rows(varied, real, args):
    path = TESTS / "data" / "v1.dps" if real else varied
    text = dpscope("export", path, "--format", "csv", *args, text=False).stdout.decode()
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    for row in rows:
        row.update(
            {
                key: json.loads(row[key])
                for key in ("time_ns", "labels", "value", "fields")
                if key in row
            }
        )
        # A spreadsheet must not take it for a formula.
        assert row["host"] == ("sample" if real else '\'=h,"1"')
        row["host"] = row["host"].lstrip("'")
    assert rows and rows == export(path, *args)


@pytest.mark.parametrize(
    "args, names",
    [
        (["--metric", "standin.level"], {"standin.level"}),
        (["-m", "*.packets,*.share"], {"standin.packets", "standin.share"}),
        (["-m", "*.level", "-m", "*.share"], {"standin.level", "standin.share"}),
        (["--metric", "standin"], {"standin.packets", "standin.level", "standin.share"}),
    ],
)
def test_selection_by_metric(varied, args, names):
    assert {row["metric"] for row in export(varied, *args)} == names


def test_a_mistyped_metric_gets_the_nearest_and_no_file(varied):
    done = dpscope("export", varied, "-m", "standin.pakets", "-o", "out.csv", status=1)
    assert "did you mean standin.packets?" in done.stderr and os.listdir() == [varied]


@pytest.mark.parametrize(
    "args, first, last",
    [
        (["--from", "100s", "--to", "2m"], 100, 120),
        (["--from", "-3"], 296, 299),
        (["--to=-4m55s"], 0, 4),
        (["--from", "14:31", "--to", "14:31:02"], 55, 57),
        (["--from", "2026-03-01T15:35:00+01:00"], 295, 299),
        (["--to", str(dps.UNIX_START + SECOND)], 0, 1),
    ],
)
def test_selection_by_time(args, first, last):
    path = dps.counter_recording(range(300)).save()
    assert [row["value"] for row in export(path, *args)] == list(range(first, last + 1))


def test_a_time_that_came_twice_is_found_twice():
    recording = dps.counter_recording(range(50))
    recording.wall -= 50 * SECOND
    for tick in range(50, 200):
        recording.frame(tick * SECOND, {"p": [tick]})
    rows = export(recording.save(), "--from", "14:30:15", "--to", "14:30:16")
    assert [row["value"] for row in rows] == [10, 11, 60, 61]


def test_a_range_outside_the_recording_is_pointed_out():
    done = dpscope("export", dps.counter_recording(range(5)).save(), "--from", "1h")
    assert done.stdout == "" and "made.dps lasts 4.00 s from 2026-03-01 14:30:05" in done.stderr


def test_a_pipe_can_be_selected_from_its_start_but_not_its_end():
    data = Path(dps.counter_recording(range(5)).save()).read_bytes()
    assert (
        len(dpscope("export", "-", "--from", "3s", input=data, text=False).stdout.splitlines()) == 2
    )
    assert (
        b"save it to a file"
        in dpscope("export", "-", "--from", "-1s", input=data, text=False, status=1).stderr
    )


def test_a_file_appears_whole_or_not_at_all(varied):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    Path("out.csv").write_text("earlier")
    assert (
        "cannot write out.csv"
        in dpscope("export", varied, "-o", "out.csv", status=1, preexec_fn=limit).stderr
    )
    assert Path("out.csv").read_text() == "earlier" and sorted(os.listdir()) == [varied, "out.csv"]
    dpscope("export", varied, "-o", "out.csv")
    assert Path("out.csv").read_text().startswith("time_ns,host,metric,labels,value\n")


def test_a_recording_is_not_overwritten(varied):
    before = Path(varied).read_bytes()
    assert "is a recording" in dpscope("export", varied, "-o", varied, status=1).stderr
    assert Path(varied).read_bytes() == before


def test_a_million_series():
    """The stand-in's entry N counts N a sample; each sample retires one entry and adds one."""
    n = 100000 if SANITIZED else 1000000  # The sanitizers would take a minute.
    run(BUILD / "tests" / "standin-record", "big.dps", n, 3)
    dpscope("export", "big.dps", "--metric", "standin", "-o", "big.csv")
    with open("big.csv") as file:
        total = sum(int(line.rpartition(",")[2]) for line in file if not line.startswith("time_ns"))
    assert total == sum(sample * sum(range(sample, sample + n)) for sample in (1, 2, 3))
    os.remove("big.csv")
    head = run("sh", "-c", '"$@" | head', "sh", BUILD / "dpscope", "report", "big.dps").stdout
    assert f"standin  {n}  packets {2 * n:,}" in head
    assert one(report("big.dps", "-m", "sampler.ticks")["series"], "sampler.ticks")["total"] == 3
