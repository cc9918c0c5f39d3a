"""`profile` from end to end: the trace as Perfetto reads it, the summary, and the files."""
import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

import readers
from harness import (
    BUILD, DPSCOPE, PYTHON, TESTS, TIMEOUT, dpscope, export, need, need_root, readings, run,
    wait_for,
)

TRANSFER = BUILD / "examples" / "transfer"
WORKLOADS = BUILD / "tests" / "trace"
NO_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.fixture(autouse=True)
def no_configuration(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
    for name in list(os.environ):
        if re.match("ROCPROFSYS_|OMNITRACE_|SLURM_|OMPI_|PMI_", name):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def installed_readers():
    """Before HOME changes, or they would be installed anew."""
    readers.install()


@pytest.fixture
def loopback(make_lab):
    lab = make_lab()
    lab.ip("link set lo up")
    return lab


def summary_of(path="out.summary.json"):
    summary = json.loads(Path(path).read_text())
    return summary, {function["name"]: function for function in summary["instrumented"]}


def temporary_files():
    return list(Path(os.environ["TMPDIR"]).rglob("*"))


# A rate holds until the next value of its track.
AREAS = """SELECT name, sum(value * dur) / 1e9 FROM (
    SELECT t.name, value, lead(ts) OVER (PARTITION BY track_id ORDER BY ts) - ts AS dur
    FROM counter c JOIN counter_track t ON t.id = track_id) GROUP BY name"""
CALLS = """SELECT s.name, ifnull(p.name, ''), count(*), sum(s.dur) FROM slice s
    JOIN thread_track t ON t.id = s.track_id LEFT JOIN slice p ON p.id = s.parent_id
    WHERE t.name IS NULL GROUP BY 1, 2"""
STACKS = """SELECT f.name, pf.name, count(*) FROM perf_sample
    JOIN stack_profile_callsite c ON c.id = callsite_id
    JOIN stack_profile_frame f ON f.id = c.frame_id
    JOIN stack_profile_callsite p ON p.id = c.parent_id
    JOIN stack_profile_frame pf ON pf.id = p.frame_id GROUP BY 1, 2"""
AROUND_FIRST_SEND = """SELECT
    max(iif(c.ts <= s.ts, c.ts, 0)) <= min(iif(value > 0, c.ts, NULL)),
    min(iif(value > 0, c.ts, NULL)) < s.ts + s.dur
    FROM counter c JOIN counter_track t ON t.id = c.track_id, (
        SELECT min(ts) AS ts, dur FROM slice JOIN thread_track t ON t.id = track_id
        WHERE t.name IS NULL AND slice.name = 'send_block') s
    WHERE t.name LIKE 'nic.rx_bytes%'"""


@pytest.mark.usefixtures("installed_readers")
def test_perfetto_finds_the_calls_the_stacks_and_the_bytes_of_the_example(loopback):
    done = loopback.run(
        DPSCOPE, "profile", "-c", TESTS.parent / "examples" / "transfer.cfg", "-e", "page-faults",
        "--instrument", "^(build|fill|send)_", "--", TRANSFER, 3,
    )
    counted = loopback.link("lo")["stats64"]["rx"]
    assert done.stdout.startswith(f"transfer: {counted['packets']} datagrams")
    summary, functions = summary_of("transfer-profile/wall_clock.json")
    areas, calls, stacks, around = readers.perfetto(
        "transfer-profile/perfetto-trace.proto", AREAS, CALLS, STACKS, AROUND_FIRST_SEND
    )

    def area(prefix):
        return sum(value for name, value in areas if name.startswith(prefix))

    for way in "rx", "tx":
        for what in "bytes", "packets":
            assert area(f"nic.{way}_{what} lo") == pytest.approx(counted[what], abs=0.5)
            assert summary["interfaces"]["lo"][f"{way}_{what}"] == counted[what]
    assert {(name, parent): n for name, parent, n, _ in calls} == {
        ("build_table", ""): 1, ("fill_block", "build_table"): 3, ("send_table", ""): 1,
        ("send_block", "send_table"): 3, ("send_heartbeats", ""): 1,
    }
    assert {name: (n, ns) for name, _, n, ns in calls} == {
        name: (function["calls"], function["total_ns"]) for name, function in functions.items()
    }
    # Which is busiest overall depends on the host: in a virtual machine, waking a thread is dear.
    n_filling, busiest = max((n, name) for name, parent, n in stacks if parent == "build_table")
    on_top = {function["name"]: function["self_stacks"] for function in summary["sampled"]}
    assert busiest == "fill_block" and on_top[busiest] == n_filling
    assert summary["sampled"][0]["self_stacks"] == max(on_top.values())
    # One time axis: the traffic starts in an interval that the first send reaches into.
    assert around == [(1, 1)]

    header = (counted["bytes"] - int(done.stdout.split()[4])) // counted["packets"]
    sent = functions["send_table"]["interfaces"]["lo"]["tx_bytes"]
    assert sent["least"] <= 3 * 256 * (8192 + 8 + 2 * header) <= sent["most"]
    assert area("process.cpu_ns") / 100 == pytest.approx(summary["cpu_ns"] / 1e9, rel=0.1)
    assert area("process.minor_faults") >= 3 and area("thread.context_switches") >= 100
    assert area("perf.count page-faults") == pytest.approx(
        summary["counters"]["page-faults"]["count"], abs=0.5
    )
    assert any(name.startswith("process.rss_bytes") for name, _ in areas)
    assert f"Most CPU: {summary['sampled'][0]['name']}, " in done.stderr


def calls_in(recording):
    """For each function its calls: start, end, time in callees, whether it is outermost, how."""
    calls, stacks = defaultdict(list), defaultdict(list)
    for row in export(recording, "--events"):
        if not row["event"].startswith("function."):
            continue
        name, stack = row["fields"]["function"], stacks[row["fields"]["tid"]]
        if row["event"] == "function.enter":
            stack.append([name, row["time_ns"], 0])
            continue
        _, start, inner = stack.pop()
        outermost = name not in [entry[0] for entry in stack]
        calls[name].append((start, row["time_ns"], inner, outermost, row["fields"]["how"]))
        if stack:
            stack[-1][2] += row["time_ns"] - start
    return calls


def covered(calls, start, end):
    """The part of a time in which there was some call."""
    total = 0
    for first, last, *_ in sorted(calls):
        first, last = max(first, start), min(last, end)
        total, start = total + max(last - first, 0), max(start, last)
    return total


def test_the_summary_follows_from_the_recording(loopback):
    need(shutil.which("cc"), "needs a C compiler")
    run("cc", "-pthread", "-o", "callers", TESTS / "tools" / "profile-callers.c")
    done = loopback.run(
        DPSCOPE, "profile", "-o", "out.pftrace", "--recording", "run.dps", "-i", "2ms",
        "-F", 0, "--instrument", "^job_", "--", "./callers", status=3,
    )
    summary, functions = summary_of()
    assert {name: function["calls"] for name, function in functions.items()} == {
        "job_send": 111, "job_recurse": 10, "job_overlap": 2, "job_jump": 1, "job_quit": 1,
    }
    assert functions["job_jump"]["end_not_seen"] == {"unwound": 1, "lost": 0, "unfinished": 0}
    assert functions["job_quit"]["end_not_seen"] == {"unwound": 0, "lost": 0, "unfinished": 1}
    assert functions["job_quit"]["mean_ns"] is None and summary["status"] == 3
    assert functions["job_recurse"]["total_ns"] == functions["job_recurse"]["max_ns"]

    samples = [
        (row["time_ns"], row["value"])
        for row in export("run.dps", "-m", "nic.tx_packets") if row["labels"]["interface"] == "lo"
    ]
    rises = [(a[0], b[0], b[1] - a[1]) for a, b in zip(samples, samples[1:])]
    truth = {"job_send": 111, "job_recurse": 10, "job_overlap": 100, "job_jump": 0, "job_quit": 1}
    for name, calls in calls_in("run.dps").items():
        function = functions[name]
        assert function["total_ns"] == sum(call[1] - call[0] for call in calls if call[3])
        assert function["self_ns"] == sum(call[1] - call[0] - call[2] for call in calls)
        seen = [call for call in calls if call[4] == "return"]
        least = sum(n for start, end, n in rises if covered(seen, start, end) == end - start)
        most = sum(n for start, end, n in rises if covered(calls, start, end))
        share = sum(n * covered(calls, start, end) / (end - start) for start, end, n in rises)
        estimate = pytest.approx(share, abs=0.51) if 2 * least >= most else None
        packets = function["interfaces"]["lo"]["tx_packets"]
        assert packets == {"least": least, "estimate": estimate, "most": most}
        assert least <= truth[name] <= most

    assert "callers exited with 3" in done.stderr and "1 unwound, 1 unfinished" in done.stderr
    text = Path("out.summary.txt").read_text()
    assert re.search(r"^ +1 +\*\S+ \S+ +\*\S+ \S+ +- +- +1  job_quit$", text, re.M)
    assert re.search(r"^ +<=.* <=\d+  job_send$", text, re.M) and "<= is a bound" in text


def count_faults(mode):
    """The first row under "Meanwhile", the whole text, and the event's totals."""
    need_root("uprobes")
    run("env", "ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0", f"PMU={mode}",
        f"LD_PRELOAD={WORKLOADS / 'libshared-pmu.so'}", DPSCOPE, "profile", "-F", 0, "-i", "1ms",
        "-o", "out.pftrace", "--recording", "run.dps", "-e", "page-faults", "--instrument",
        "^outer$", WORKLOADS / "stacks", "plain")
    text = Path("out.summary.txt").read_text()
    figure = re.search(r"Meanwhile, page-faults\n.*\n +(\S+)  outer", text)[1]
    summary, functions = summary_of()
    return figure, text, summary["counters"]["page-faults"], functions["outer"]["counters"]


def test_a_multiplexed_event_is_scaled_and_never_shown_as_exact():
    figure, text, total, _ = count_faults("half")
    (counts,) = readings("run.dps", "perf.count", "event").values()
    assert total["count"] == 2 * counts[-1] > 0 and "(multiplexed, and scaled)" in text
    assert figure.startswith(("~", "<="))


@pytest.mark.parametrize("mode, words", [("never", "was never counted"), ("falls", "a reset")])
def test_an_event_that_never_ran_or_was_reset_is_unknown(mode, words):
    figure, text, total, meanwhile = count_faults(mode)
    assert figure == "?" and re.search(f"^page-faults .*{words}", text, re.M)
    assert meanwhile["page-faults"] == {"least": 0, "estimate": None, "most": None}
    assert total["reset"] if mode == "falls" else total["count"] is None


def test_the_time_of_a_tail_call_is_marked():
    need_root("uprobes")
    done = dpscope("profile", "-F", 0, "-o", "out.pftrace", "--instrument", "^t_(tail|leaf)$",
                   WORKLOADS / "calls", "shapes", status=3)
    assert {name: row["tail_calls"] for name, row in summary_of()[1].items()} == {
        "t_tail": 2, "t_leaf": 0}
    assert re.search(r"^ +2 +\+\d.* t_tail$", done.stderr, re.M) and "+ leaves out" in done.stderr
    assert re.search(r"^ +3 +\d[^+\n]* t_leaf$", done.stderr, re.M)


def test_without_configuration_or_privilege_it_gives_what_it_can():
    script = """import resource, time
for _ in range(200): time.sleep(0.0001)
usage = resource.getrusage(resource.RUSAGE_SELF)
print(usage.ru_nvcsw + usage.ru_nivcsw)"""
    done = run(*NO_PRIVILEGE, DPSCOPE, "profile", "--recording", "run.dps", PYTHON, "-c", script)
    (trace,) = Path().glob("dpscope-*.pftrace")
    assert re.search(f"^Trace +{trace}", done.stderr, re.M)
    assert summary_of(trace.with_suffix(".summary.json"))[0]["instrumented"] == []
    (switches,) = readings("run.dps", "thread.context_switches", "tid").values()
    assert 100 <= int(done.stdout) <= switches[-1] <= int(done.stdout) + 100
    assert {row["metric"].split(".")[0] for row in export("run.dps")} == {
        "nic", "process", "thread", "sampler",
    }


def test_without_privilege_it_says_that_calls_are_left_out(loopback):
    done = loopback.run(
        *NO_PRIVILEGE, DPSCOPE, "profile", "-o", "out.pftrace", "--instrument", "send", TRANSFER, 1
    )
    summary, functions = summary_of()
    assert functions == {} and "No call of the chosen functions was traced" in done.stderr
    assert any("calls are left out" in warning for warning in summary["warnings"])
    assert summary["interfaces"]["lo"]["rx_bytes"] == loopback.link("lo")["stats64"]["rx"]["bytes"]


def test_an_absent_interface_is_an_error_that_lists_those_present(lab):
    for args, environment in [
        (["--interface", "eth7"], []),
        ([], ["OMNITRACE_NETWORK_INTERFACE=eth7"]),
        ([], ["ROCPROFSYS_SAMPLING_NICS=left,eth7"]),
        ([], ["ROCPROFSYS_PAPI_EVENTS=net:::eth7:rx:byte"]),
    ]:
        done = lab.run("env", *environment, DPSCOPE, "profile", *args, "touch", "ran", status=1)
        present = re.search("no interface 'eth7'; those present are (.*)", done.stderr)[1]
        assert {"lo", "left", "right"} <= set(present.split(", "))
        assert os.listdir() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_its_trace(spawn, number):
    process = spawn(
        DPSCOPE, "profile", "-F", 0, "-o", "out.pftrace", "sh", "-c", "touch ran; exec sleep 100",
        stderr=subprocess.PIPE, text=True,
    )
    wait_for(Path("ran").exists, "COMMAND")
    assert os.listdir() == ["ran"]
    process.send_signal(number)
    assert f"sh died of signal {number:d}" in process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode == summary_of()[0]["status"] == 128 + number
    assert Path("out.pftrace").stat().st_size and temporary_files() == []


@pytest.mark.parametrize(
    "args, status, message",
    [
        (["-o", "absent/out.pftrace", "touch", "ran"], 1, "cannot write absent/out.pftrace"),
        (["-c", "absent.cfg", "touch", "ran"], 1, "absent.cfg"),
        (["--instrument", "(", "touch", "ran"], 1, "("),
        (["-e", "no-such-event", "touch", "ran"], 1, "no-such-event"),
        (["-c", "/dev/null", "./absent"], 127, "cannot run ./absent"),
        (["-o", "out.pftrace"], 2, "Give a COMMAND"),
        (["--min-instructions", "9", "true"], 2, "Give --instrument"),
        (["--print-instrumented", "true"], 2, "Give --instrument"),
        (["-F", "fast", "true"], 2, "'fast' is not a number"),
        (["--recording", "-", "true"], 2, "needs a file"),
        (["--recording", "x", "-o", "x", "true"], 2, "both the trace and the recording"),
    ],
)
def test_a_run_that_cannot_work_does_not_start(args, status, message):
    assert message in dpscope("profile", *args, status=status).stderr
    assert os.listdir() == [] and temporary_files() == []


def test_the_recording_is_kept_if_the_trace_cannot_be_written():
    done = dpscope("profile", "-F", 0, "-o", "/dev/full", "true", status=1)
    assert "no space left" in done.stderr and os.listdir() == []
    kept = re.search(r"'dpscope export (\S+) -o FILE.pftrace'", done.stderr)[1]
    dpscope("export", kept, "-o", "FILE.pftrace")
    assert Path("FILE.pftrace").stat().st_size


def test_an_interrupt_ends_the_wait_for_the_reader_of_a_fifo(spawn):
    os.mkfifo("fifo")
    process = spawn(DPSCOPE, "profile", "-F", 0, "-o", "fifo", "touch", "ran")
    wait_for(temporary_files, "its start")
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) == -signal.SIGINT and os.listdir() == ["fifo"]


def test_an_interrupt_ends_the_writing_to_a_stalled_pipe(spawn):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1)))
    process = spawn(DPSCOPE, "profile", "-F", 0, "-o", "-", "touch", "ran", stdout=writer,
                    stderr=subprocess.PIPE, text=True)
    wait_for(Path("ran").exists, "COMMAND")
    wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None, "its end")
    os.close(reader)
    os.close(writer)
    said = process.stderr.read()
    assert process.returncode == 1 and "interrupted while writing" in said
    dpscope("export", re.search(r"'dpscope export (\S+)", said)[1], "-o", "FILE.pftrace")


def test_a_trace_on_standard_output_has_that_to_itself():
    done = dpscope("profile", "-q", "-F", "0", "-o", "-", "tr", "a", "b", input=b"aaaa", text=False)
    assert done.stderr == b"bbbb" and os.listdir() == []
    assert done.stdout.startswith(b"\n") and b"bbbb" not in done.stdout


def test_the_duration_ends_the_profile_and_not_the_command(spawn):
    process = spawn(
        DPSCOPE, "profile", "-F0", "-o", "out.pftrace", "-d", "1ms", "sh", "-c", "read n; exit $n",
        stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
    )
    assert any("waiting for sh to end" in line for line in process.stderr)
    process.communicate("4\n", timeout=TIMEOUT)
    assert process.returncode == 4 and summary_of()[0]["status"] is None


def test_print_instrumented_runs_nothing():
    done = dpscope("profile", "--print-instrumented", "--instrument", "^send_", TRANSFER)
    assert sorted(done.stdout.split()) == ["send_block", "send_heartbeats", "send_table"]
    assert os.listdir() == []


def test_a_configured_interface_is_spared_the_reading_of_its_driver(lab):
    def driver_counters(*args, **options):
        lab.run(DPSCOPE, "profile", "-qF0", "-o", "out.pftrace", "--recording", "run.dps",
                "--force", *args, "true", **options)
        return [row for row in export("run.dps", "-m", "nic") if "counter" in row["labels"]]

    assert driver_counters("--interface", "left")
    assert not driver_counters(env={**os.environ, "OMNITRACE_NETWORK_INTERFACE": "left"})
