"""libdpscope.so, from programs in C."""
import collections
import errno
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

import dps
import readers
from api.library import LIBRARY, compiler_flags, install
from harness import (BUILD, SECOND, TESTS, count_ticks, dpscope, events, export, need_root, one,
                     readings, report, run, wait_for)

DRIVER = BUILD / "src" / "api" / "api-driver"


def drive(*args):
    done = run(DRIVER, *args)
    assert done.stderr == ""
    return done.stdout.splitlines()


def story(path):
    return [(row["event"], row["fields"]["name"]) for row in export(path, "--events")
            if row["event"].startswith(("mark", "region"))]


def totals(path):
    return {entry["labels"]["name"]: entry["total"] for entry in report(path)["series"]
            if entry["metric"] == "app.count"}


def test_it_exports_the_released_symbols_and_no_other():
    lines = run("nm", "-D", "--defined-only", LIBRARY).stdout.splitlines()
    exported = sorted(line.split()[2] for line in lines if line.split()[1] != "A")
    assert exported == (TESTS / "api" / "symbols.txt").read_text().split()
    header = (TESTS.parent / "include" / "dpscope" / "dpscope.h").read_text()
    assert sorted(re.findall(r"(dpscope_\w+)\(", header)) == [n.split("@")[0] for n in exported]
    assert re.search(r"SONAME +libdpscope\.so\.0\n", run("objdump", "-p", LIBRARY).stdout)


def test_the_example_and_cxx_build_with_pkg_config_against_an_installation(monkeypatch):
    root = install()
    description, = root.rglob("dpscope.pc")
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(description.parent))
    monkeypatch.setenv("PKG_CONFIG_SYSROOT_DIR", str(root))
    flags = compiler_flags() + run("pkg-config", "--cflags", "--libs", "dpscope").stdout.split()
    run("gcc", "-std=c99", "-pedantic", TESTS.parent / "examples" / "harness" / "harness.c",
        "-o", "harness", *flags)
    run("g++", "-std=c++11", "-pedantic", TESTS / "api" / "layout.cc", "-o", "layout", *flags)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(description.parent.parent))

    assert run("./layout").stdout == run("pkg-config", "--modversion", "dpscope").stdout
    printed = run("./harness", "run.dps", 300).stdout
    assert re.fullmatch(r"small: [\d.]+ s\nlarge: [\d.]+ s\n600 datagrams\n", printed)
    assert one(report("run.dps")["series"], "nic.tx_packets", interface="lo")["total"] >= 600


def test_threads_lose_no_count_mark_or_region():
    drive("threads")
    assert totals("run.dps") == {"shared": 4 * 500 * 500 * 3}
    rows = [row for row in export("run.dps", "--events") if "tid" in row["fields"]]
    assert [row["time_ns"] for row in rows] == sorted(row["time_ns"] for row in rows)
    by_thread = collections.defaultdict(list)
    for row in rows:
        by_thread[row["fields"]["tid"], row["fields"]["name"]].append(row)
    assert sorted(name for _, name in by_thread) == list("abcd")
    assert len({tid for tid, _ in by_thread}) == 4
    for own in by_thread.values():
        assert [row["event"] for row in own] == ["region.begin", "mark", "region.end"] * 500
        assert [r["fields"]["id"] for r in own[::3]] == [r["fields"]["id"] for r in own[2::3]]
    assert len({row["fields"].get("id") for row in rows} - {None}) == 2000


def test_each_recorder_gets_what_happens_in_its_time():
    drive("lifetimes", "é" * 200)
    mark = ("mark", "é" * 127)
    assert story("first.dps") == [("region.begin", "across"), mark, ("region.begin", "outlasting")]
    assert story("second.dps") == [mark, ("region.begin", "outlasting")]
    assert totals("first.dps") == totals("second.dps") == {"early": 5, "late": 7}


def test_a_forked_child_shares_the_counters_and_leaves_the_recorder_alone():
    parent, child = map(int, drive("forks")[0].split())
    assert story("parent.dps") == [("region.begin", "parent's"), ("region.end", "parent's")]
    assert events("child.dps", "mark") == [{"name": "child's", "pid": child, "tid": child}]
    assert story("child.dps") == [("mark", "child's")]
    assert totals("parent.dps") == {"shared": 21}
    assert str(parent) in readings("parent.dps", "process.cpu_ns", "pid")
    assert list(readings("child.dps", "process.cpu_ns", "pid")) == [str(child)]


@pytest.mark.parametrize("sources, perf_events", [("", ""), ("+drop,+bpf", "cpu-clock")])
def test_descriptors_signals_limits_and_children_stay_the_programs(sources, perf_events):
    if perf_events:
        need_root("counting on every CPU")
    assert drive("manners", sources, perf_events) == []
    assert story("run.dps") == [("mark", "unharmed")]
    assert bool(perf_events) == ("perf.count" in {row["metric"] for row in export("run.dps")})


def test_a_broken_pipe_and_a_size_limit_are_errors_and_not_signals():
    assert drive("bad-outputs") == [
        "cannot write run.dps: file too large (what was recorded before can be read)"]
    assert count_ticks("run.dps") >= 1


def test_the_librarys_threads_do_not_pass_for_the_programs():
    own_ns = int(drive("idle")[0])
    (cpu_ns,) = readings("run.dps", "process.cpu_ns", "pid").values()
    assert cpu_ns == sorted(cpu_ns)
    # The process has used 50 ms at least.  A thread's first and last steps escape the account.
    assert cpu_ns[-1] - cpu_ns[0] < own_ns + 10e6
    assert one(report("run.dps")["series"], "sampler.cpu_ns")["total"] > 40e6 - own_ns
    (threads,) = readings("run.dps", "process.threads", "pid").values()
    assert collections.Counter(threads).most_common(1)[0][0] == 1


def test_a_mark_reaches_the_disk_without_a_sample_or_a_stop(spawn):
    program = spawn(DRIVER, "crash")
    wait_for(lambda: count_ticks("run.dps") and story("run.dps"), "the mark")
    program.kill()
    assert (story("run.dps"), count_ticks("run.dps")) == ([("mark", "last words")], 1)


def test_a_stalled_output_holds_up_no_mark_and_what_is_lost_is_told(spawn):
    os.mkfifo("fifo")
    program = spawn(DRIVER, "flood", 600_000, stdout=subprocess.PIPE, text=True)
    with open("fifo", "rb") as fifo:
        assert program.stdout.readline() == "marked\n"
        Path("run.dps").write_bytes(fifo.read())
    outcome, message = int(program.stdout.readline()), program.stdout.readline()
    assert program.wait() == 0
    # They are 160 MiB, of which the queues hold about half.
    told = [line for line in drive("dump", "run.dps", "warning") if "message=lost" in line]
    assert told and outcome == -errno.ENOBUFS * any("frames" in line for line in told)
    assert bool(outcome) == message.endswith(" frames: the output could not keep up\n")


def test_options_of_other_releases_work_and_bad_ones_are_refused():
    messages = drive("options")
    expected = ["unknown to libdpscope", "unknown to libdpscope", "size is 0", "100 ns", "24h",
                "empty text", "did you mean 'memory'", "DPSCOPE_RECORDER_FORCE", "absent/no.dps",
                "no space", "standard output", "needs a path"]
    assert len(messages) == len(expected)
    assert [part for part, message in zip(expected, messages) if part not in message] == []
    assert sorted(os.listdir()) == ["newer.dps", "older.dps"]
    text = dpscope("report", "older.dps").stdout
    assert "every 7" in text and "\napp " not in text


def made_up():
    table = dps.Table("standin", ["port", "queue"], [
        dps.Metric("standin.packets"), dps.Metric("standin.depth", dps.GAUGE, "slots"),
        dps.Metric("standin.load", dps.FLOAT, "load")])
    recording = dps.Recording(table)
    recording.frame(0, {("p", "0"): [2**64 - 1, -5, 0.25], ("q", ""): [None, 7, None]})
    recording.frame(SECOND, {("p", "0"): [None] * 3, ("q", ""): [3, None, None]}, events=dps.event(
        "odd.one", SECOND // 2, n=-1, u=dps.Unsigned(2**63), x=1.5, s="a b", ns=(1, 2),
        ss=["c", ""]))
    return recording


def item(kind, name, unit, time, value, exact, *labels):
    return "\t".join(map(str, [kind, name, unit, dps.UNIX_START + time, dps.START + time,
                               f"{value:.17g}", exact % 2**64, *labels]))


def test_the_reader_gives_every_value_and_event_exactly():
    path = made_up().save()
    expected = [
        item(1, "standin.packets", "packets", 0, 2**64 - 1, 2**64 - 1, "port=p", "queue=0"),
        item(2, "standin.depth", "slots", 0, -5, -5, "port=p", "queue=0"),
        item(3, "standin.load", "load", 0, 0.25, 0, "port=p", "queue=0"),
        item(2, "standin.depth", "slots", 0, 7, 7, "port=q"),
        item(1, "standin.packets", "packets", SECOND, 3, 3, "port=q"),
        item(0, "odd.one", "", SECOND // 2, 0, 0, "n=-1", f"u={2**63}", "x=1.5", "s=a b", "ns=1",
             "ns=2", "ss=c", "ss="),
    ]
    assert drive("dump", path) == expected
    assert drive("dump", path, "*.depth, odd") == expected[1::2]
    assert drive("dump", path, "standin") == expected[:5]


def test_the_reader_tells_of_damage_and_of_what_is_no_recording():
    recording = dps.counter_recording([10, 20, 30])
    data = bytearray(Path(recording.save()).read_bytes())
    second = [found.start() for found in re.finditer(b"\x89REC", data)][1]
    data[second + 40:second + 44] = struct.pack("<I", 0xdeadbeef)
    Path("made.dps").write_bytes(data)
    first, warning, last = (line.split("\t") for line in drive("dump", "made.dps", "standin"))
    assert (first[6], warning[1], last[6]) == ("10", "warning", "30")
    assert warning[7].startswith("message=") and "made.dps" in warning[7]

    Path("text").write_text("not a recording, but long enough to be taken for one\n")
    assert re.match("failed: .*text", drive("dump", "text")[0])
    assert re.match("failed: .*absent.*no such file", drive("dump", "absent")[0])


def test_perfetto_has_regions_as_slices_however_they_overlap():
    def edge(kind, time, number, name, tid=11):
        return dps.unsigned_event("region." + kind, time, name=name, pid=10, tid=tid, id=number)

    spans = {"outer": (10, 9000), "crosses": (20, 9500), "same start": (20, 30), "empty": (30, 30),
             "<b>\"é\"": (30, 40)}
    spans |= {f"deep {i}": (100 + i, 1000 - i) for i in range(300)}
    spans |= {f"many {i}": (2000 + 2 * i, 2003 + 2 * i) for i in range(2500)}
    edges = sorted((time, is_end, number, name) for number, (name, span) in enumerate(spans.items())
                   for is_end, time in enumerate(span))
    # Another thread may end a region.
    packed = [edge(("begin", "end")[is_end], time, number + 1, name, 11 + is_end)
              for time, is_end, number, name in edges]
    packed += [edge("begin", 9600, 9001, "open", 12), edge("end", 9700, 9002, "never begun"),
               dps.unsigned_event("mark", 25, name="here", pid=10, tid=11)]
    recording = dps.counter_recording([0])
    recording.frame(10000, {"p": [1]}, events=b"".join(packed))
    dpscope("export", recording.save(), "-o", "made.pftrace")

    slices, = readers.perfetto("made.pftrace", f"""
        SELECT s.name, ts - {dps.START}, dur, extract_arg(s.arg_set_id, 'debug.how'),
               coalesce(t.name, ''), tid
        FROM slice s JOIN thread_track t ON t.id = track_id JOIN thread USING (utid)""")
    assert sorted(slices, key=str) == sorted([
        *((name, begin, end - begin, None, "Thread 11 regions", 11)
          for name, (begin, end) in spans.items()),
        ("open", 9600, 400, "unfinished", "Thread 12 regions", 12),
        ("region.end", 9700, 0, None, "", 11),
        ("here", 25, 0, None, "", 11)], key=str)
