"""Every reader on a recording with every kind of content that is cut, damaged or hostile.

DPSCOPE_DAMAGE_ROUNDS makes the seeded campaign longer.
"""
import os
import random
import resource
from collections import Counter
from pathlib import Path

import pytest
import zstandard

import dps
from harness import BUILD, TESTS, dpscope, events, one, report, run, select
from recording_seeds import chunks, everything, write_seeds

FULL = TESTS / "data" / "v1-full.dps"
API_DRIVER = BUILD / "src" / "api" / "api-driver"
ROUNDS = int(os.environ.get("DPSCOPE_DAMAGE_ROUNDS", 1))

OTHER_READERS = [
    "report damaged.dps -o out --format text,md,html",
    "compare whole.dps damaged.dps",
    "export damaged.dps --format csv --from -1h",
    "export damaged.dps -o out.parquet",
    "export damaged.dps -o out.pftrace",
    "export damaged.dps -o out --format kernmlops",
    "export damaged.dps -o out --format abd",
    "top damaged.dps --once",
    "top damaged.dps --json",
]


def test_the_full_sample_of_format_1_reads_whole():
    """tests/data/README.md says what happened while it was recorded."""
    summary = report(FULL)
    series = summary["series"]
    assert (summary["host"], summary["finished"], summary["damaged"]) == ("sample", True, 0)
    assert len(summary["warnings"]) == 1 and "started again" in summary["warnings"][0]
    assert one(series, "nic.rx_packets", interface="right")["total"] == 1000
    assert one(series, "bpf.runs", name="dps_xdp_pass")["total"] == 1000
    assert one(series, "perf.count", event="task-clock", cpu=0)["estimated"] is False
    assert select(series, "perf.event_info", event="task-clock")
    (stack,) = events(FULL, "stack.sample")
    assert stack["functions"][:4] == ["inner", "middle", "outer", "main"]
    assert len(stack["offsets"]) == len(stack["modules"]) == len(stack["functions"])
    assert [call["function"] for call in events(FULL, "function.exit")] == ["outer"]
    assert [start["argv"][0] for start in events(FULL, "command.start")] == ["./stacks", "sh"]


def lines_of(data):
    """Those of the values and of the events."""
    Path("damaged.dps").write_bytes(data)
    return Counter(
        line for more in ([], ["--events"])
        for line in dpscope("export", "damaged.dps", *more).stdout.splitlines()
    )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """The bytes, and the lines that each chunk adds to those before it."""
    data = everything()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("whole"))
        prefixes = [Counter()] + [lines_of(data[:end]) for _, end in chunks(data)]
    return data, {span: b - a for span, a, b in zip(chunks(data), prefixes, prefixes[1:])}


# Each gives what takes the place of a stretch.
HARMS = {
    "flipped": lambda dice, old: bytes(byte ^ 1 << dice.randrange(8) for byte in old),
    "zeroed": lambda dice, old: bytes(len(old)),
    "deleted": lambda dice, old: b"",
    "repeated": lambda dice, old: old * 2,
    "cut": None,
}


@pytest.mark.parametrize("wide", [False, True], ids=["narrow", "wide"])
@pytest.mark.parametrize("harm", HARMS)
def test_every_reader_copes_and_invents_nothing(whole, harm, wide):
    data, own = whole
    Path("whole.dps").write_bytes(data)
    totals = {
        (series["metric"], str(series["labels"])): series["total"]
        for series in report("whole.dps")["series"]
    }
    for seed in range(ROUNDS):
        dice = random.Random(f"{harm} {wide} {seed}")
        start = dice.randrange(chunks(data)[0][1], len(data))
        end = start + dice.randrange(1, 4000 if wide else 9) if HARMS[harm] else len(data)
        middle = HARMS[harm](dice, data[start:end]) if HARMS[harm] else b""
        lines = lines_of(data[:start] + middle + data[end:])

        hit = [span for span in own if span[0] < end and start < span[1]]
        assert not lines - sum(own.values(), Counter()), seed
        sure = [span for span in own if span not in hit and (len(hit) < 2 or span < hit[0])]
        assert not sum((own[span] for span in sure), Counter()) - lines, seed
        for series in report("damaged.dps")["series"]:
            assert (series["total"] or 0) <= (totals[series["metric"], str(series["labels"])] or 0)
        items = run(API_DRIVER, "dump", "damaged.dps").stdout.splitlines()
        assert sum("damaged.dps" not in item for item in items) == lines.total(), seed
        for command in OTHER_READERS:
            lacks_perf = "kernmlops" in command and not any("perf." in line for line in lines)
            dpscope(*command.split(), status=int(lacks_perf))


def test_a_recording_joined_to_itself_counts_once(whole):
    data, own = whole
    assert lines_of(data + data[chunks(data)[2][0]:]) == sum(own.values(), Counter())
    assert report("damaged.dps")["damaged"] == 1


def chunk(time, *entries):
    return dps.record(1, zstandard.compress(b"".join(entries)), 1, time)


def test_too_many_tables_over_all_runs_are_refused():
    def table(number):
        return dps.Table("standin", [], [dps.Metric(f"standin.m{number}")]).encode()

    data = dps.file_header() + b"".join(
        chunk(n, dps.entry(5, dps.varint(n)), dps.entry(3, dps.varint(0), table(n)))
        for n in range(1025)
    )
    Path("many.dps").write_bytes(data)
    assert "1024 tables" in dpscope("export", "many.dps", status=1).stderr


def test_a_description_of_too_many_bytes_is_refused():
    origin = dps.entry(1, dps.string(b"h" * 2**26), bytes(4))
    Path("long.dps").write_bytes(dps.file_header() + chunk(0, origin))
    assert "64 MiB of descriptions" in dpscope("export", "long.dps", status=1).stderr


def test_a_small_file_of_endless_series_stops_at_the_limit_of_memory():
    """Each frame has 1,000 new rows of 64 series; a report on all would take 100 GB."""
    table = dps.Table("standin", [], [dps.Metric(f"standin.m{n}") for n in range(64)])
    rows = dps.part(bytes(2)) * 1000

    def frame(n):
        added = dps.part(dps.varint(1000 * n + 1), dps.varint(1000 << 1 | 1), rows)
        block = dps.part(bytes([0, 1, 1, 0]), added, bytes(2))
        return dps.entry(4, dps.string("standin"), bytes([1, 1, 2, 0, 1]), block)

    body = chunk(0, dps.entry(3, bytes(1), table.encode()), *map(frame, range(20000)))
    Path("bomb.dps").write_bytes(dps.file_header() + body)
    done = dpscope(
        "report", "bomb.dps", status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_RSS, (2**27, 2**27)),
    )
    assert "bomb.dps takes more than 128 MiB of memory" in done.stderr


def test_what_the_fuzzer_has_found():
    inputs = [*write_seeds(".", [FULL.read_bytes()]), *TESTS.glob("fuzz/finds/recording/*")]
    assert run(BUILD / "tests" / "fuzz" / "fuzz-recording", *inputs).stdout == (
        f"replayed {len(inputs)}\n"
    )
