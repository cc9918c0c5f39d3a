"""The process source, against getrusage and psutil."""
import json
import os
import resource
import shutil
import subprocess
import threading
import uuid

import psutil
import pytest

from harness import (
    DPSCOPE,
    PYTHON,
    SECOND,
    TESTS,
    Recorder,
    dpscope,
    events,
    export,
    need_root,
    one,
    readings,
    report,
    run,
    select,
)

BURN = """
import os, resource, sys, threading, time

def burn(seconds):
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        pass

def tell():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    os.write(1, b"%d %d\\n" % (os.getpid(), (usage.ru_utime + usage.ru_stime) * 1e9))
"""


def told(text):
    return dict(map(int, line.split()) for line in text.splitlines())


def cpu_total(series, pid):
    return sum(entry["total"] for entry in select(series, "process.cpu_ns", pid=pid))


@pytest.mark.parametrize("interval", ["20ms", "1h"])
def test_cpu_agrees_with_getrusage_ended_threads_included(interval):
    script = (
        BURN
        + """
thread = threading.Thread(target=burn, args=[0.2])
thread.start()
burn(0.1)
thread.join()
tell()
os._exit(0)
"""
    )
    done = dpscope("record", "-o", "run.dps", "-i", interval, "--", PYTHON, "-c", script)
    ((pid, used),) = told(done.stdout).items()
    entry = one(report("run.dps")["series"], "process.cpu_ns")
    assert entry["labels"]["pid"] == str(pid) and entry["labels"]["name"] == os.path.basename(
        PYTHON
    )
    assert 0.3 * SECOND < used <= entry["total"] <= used + 0.02 * SECOND

    (ending,) = events("run.dps", "command.exit")
    assert entry["total"] == pytest.approx(
        ending["user_ns"] + ending["system_ns"], abs=0.002 * SECOND
    )


def test_descendants_are_followed_orphans_too(spawn):
    script = (
        BURN
        + """
reader, writer = os.pipe()
if os.fork() == 0:
    if os.fork() == 0:
        burn(0.15), tell(), time.sleep(0.3)
    os._exit(0)
if os.fork() == 0:
    burn(0.1), tell(), time.sleep(0.3)
    os._exit(0)
os.close(writer)
os.read(reader, 1)
"""
    )
    stranger = spawn("sleep", "100")
    done = dpscope("record", "-o", "run.dps", "-i", "20ms", "--", PYTHON, "-c", script)
    series = report("run.dps")["series"]
    assert len(told(done.stdout)) == 2
    for pid, used in told(done.stdout).items():
        assert cpu_total(series, pid) == pytest.approx(used, abs=0.02 * SECOND)
    pids = set(readings("run.dps", "process.cpu_ns", "pid"))
    assert str(stranger.pid) not in pids and len(pids) <= 4


def test_an_exec_starts_a_series_and_loses_no_time():
    script = BURN + "burn(0.1); time.sleep(0.1); os.execvp('sleep', ['sleep', '0.2'])"
    dpscope("record", "-o", "run.dps", "-i", "20ms", "--", PYTHON, "-c", script)
    series = report("run.dps")["series"]
    entries = select(series, "process.cpu_ns")
    assert {entry["labels"]["name"] for entry in entries} == {os.path.basename(PYTHON), "sleep"}
    (ending,) = events("run.dps", "command.exit")
    assert sum(entry["total"] for entry in entries) == pytest.approx(
        ending["user_ns"] + ending["system_ns"], abs=0.002 * SECOND
    )
    assert one(series, "process.info", name="sleep")["labels"]["cmdline"] == "sleep"


def test_a_wrapper_is_not_charged_with_its_program():
    script = BURN + "burn(0.1); tell(); os._exit(0)"
    done = dpscope("record", "-o", "run.dps", "-i", "1h", "--", "env", PYTHON, "-c", script)
    (used,) = told(done.stdout).values()
    series = report("run.dps")["series"]
    assert one(series, "process.cpu_ns", name=os.path.basename(PYTHON))["total"] >= used
    assert one(series, "process.cpu_ns", name="env")["total"] < 0.001 * SECOND


def test_what_no_tick_saw_is_in_the_last_event():
    orphan = BURN + "ballast = b'x' * (100 << 20); burn(0.2); tell()"
    script = '("$0" -c "$1" &) | cat; sleep 0.3'
    done = dpscope("record", "-o", "run.dps", "-i", "1h", "--", "sh", "-c", script, PYTHON, orphan)
    (used,) = told(done.stdout).values()
    (ending,) = events("run.dps", "command.exit")
    assert ending["user_ns"] + ending["system_ns"] >= used
    assert 100 << 20 < ending["max_rss_bytes"] < 200 << 20


def test_a_descendant_is_found_across_a_wrap_of_the_pids():
    need_root("a pid namespace")
    script = """echo $(($(cat /proc/sys/kernel/pid_max) - 2)) >/proc/sys/kernel/ns_last_pid
                sh -c 'sleep 1.5; true'; true"""
    run(
        "unshare", "--pid", "--fork", "--mount-proc", DPSCOPE, "record", "-o", "run.dps", "-i",
        "200ms", "sh", "-c", script,
    )
    pids = {name: int(pid) for name, pid in readings("run.dps", "process.cpu_ns", "name", "pid")}
    assert pids["sleep"] < pids["sh"]


def test_an_idle_process_that_wakes_is_read_in_full(spawn):
    script = "import os; print(flush=True); input(); os.pipe(); print(flush=True); input()"
    process = spawn(PYTHON, "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    process.stdout.readline()
    recorder = Recorder(spawn, "-p", process.pid, "-i", "20ms")
    recorder.settle()
    process.stdin.write(b"\n")
    process.stdout.readline()
    recorder.stop()
    counts = readings("run.dps", "process.fds")[()]
    assert len(counts) == report("run.dps")["samples"] and counts[-1] == counts[0] + 2


def test_levels_and_io_agree_with_psutil(spawn):
    script = """
import os, sys, threading, time
ballast = bytearray(os.urandom(1024) * 30000)
files = [open("/dev/null") for _ in range(40)]
for _ in range(3):
    threading.Thread(target=time.sleep, args=[100], daemon=True).start()
with open("data", "wb") as file:
    file.write(ballast[:2000000])
time.sleep(0.2)
print("ready", flush=True)
time.sleep(100)
"""
    process = spawn(PYTHON, "-c", script, stdout=subprocess.PIPE)
    process.stdout.readline()
    dpscope("record", "-o", "run.dps", "-p", process.pid, "-d", "100ms")
    rows = export("run.dps", "--metric", "process")
    ours = {row["metric"].split(".")[1]: row["value"] for row in rows}
    theirs = psutil.Process(process.pid)
    memory, io = theirs.memory_info(), theirs.io_counters()
    assert (ours["rss_bytes"], ours["vms_bytes"]) == (memory.rss, memory.vms)
    assert (ours["fds"], ours["threads"]) == (theirs.num_fds(), 4)
    assert (ours["read_bytes"], ours["write_bytes"]) == (io.read_bytes, io.write_bytes)
    assert (ours["syscall_read_bytes"], ours["syscall_write_bytes"]) == (
        io.read_chars,
        io.write_chars,
    )
    assert float(rows[0]["labels"]["started"]) == pytest.approx(theirs.create_time(), abs=0.001)


def test_an_exit_ends_the_series_without_a_false_zero(spawn):
    process = spawn("sleep", "100")
    recorder = Recorder(spawn, "-p", process.pid, "-i", "20ms")
    process.kill()
    recorder.settle()
    recorder.stop()
    summary = report("run.dps")
    rss = one(summary["series"], "process.rss_bytes")
    assert rss["min"] > 0 and rss["samples"] < summary["samples"] - 2
    assert events("run.dps", "process.exit") == [{"pid": process.pid, "name": "sleep"}]


def test_match_finds_old_new_and_late_processes_but_not_our_shell(spawn):
    word = uuid.uuid4().hex[:12]
    shutil.copy(shutil.which("sleep"), word)
    by_name = spawn(f"./{word}", "100")
    late = spawn(
        "sh", "-c", 'read line; exec "./$WORD" 100', stdin=subprocess.PIPE,
        env={**os.environ, "WORD": word},
    )
    shell = ["sh", "-c", '"$@" & read line; kill $!; wait $!', "sh"]
    recorder = Recorder(spawn, "--match", word, "-i", "20ms", prefix=shell, stdin=subprocess.PIPE)

    by_argument = spawn(
        PYTHON, "-c", BURN + "burn(0.05); tell(); time.sleep(100)", word, stdout=subprocess.PIPE
    )
    ((_, used),) = told(by_argument.stdout.readline().decode()).items()
    late.stdin.close()
    recorder.settle()
    recorder.settle()
    recorder.wait()

    assert set(readings("run.dps", "process.cpu_ns", "pid")) == {
        str(process.pid) for process in (by_name, late, by_argument)
    }
    assert cpu_total(report("run.dps")["series"], by_argument.pid) == pytest.approx(
        used, abs=0.01 * SECOND
    )


@pytest.mark.parametrize("follow, n_series", [("-p", 1), ("--match", 2)])
def test_a_reused_pid_is_a_new_series(follow, n_series):
    need_root("a pid namespace")
    run(
        "unshare", "--pid", "--fork", "--mount-proc", "--kill-child", PYTHON,
        TESTS / "tools" / "reuse-pid.py", DPSCOPE, "record", "-o", "run.dps", "-i", "50ms", follow,
        "500" if follow == "-p" else "sleep",
    )
    entries = select(report("run.dps")["series"], "process.cpu_ns")
    assert [entry["labels"]["pid"] for entry in entries] == ["500"] * n_series
    assert len({entry["labels"]["started"] for entry in entries}) == n_series
    assert not any(entry["resets"] for entry in entries)


def test_many_processes_need_no_more_than_the_usual_descriptors(spawn):
    pids = [spawn("sleep", "100").pid for _ in range(400)]
    dpscope(
        "record", "-o", "run.dps", "-p", "\n".join(map(str, pids[:200])), *pids[200:], "-d",
        "100ms", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
    )
    assert set(readings("run.dps", "process.rss_bytes", "pid")) == set(map(str, pids))


def test_top_follows_every_process_and_no_thread():
    series = json.loads(dpscope("top", "--once", "--json", "-i", "50ms").stdout)["series"]
    entries = select(series, "process.cpu_ns")
    assert {"1", str(os.getpid())} <= {entry["labels"]["pid"] for entry in entries}
    assert not [entry for entry in entries if entry["labels"]["name"].startswith("dps-")]


def test_a_wrong_pid_is_an_error():
    assert "there is no process 4194305" in dpscope("record", "-p", "4194305", status=1).stderr
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    try:
        assert (
            f"is a thread (its process is -p {os.getpid()})"
            in dpscope("record", "-p", thread.native_id, status=1).stderr
        )
    finally:
        done.set()


def test_an_odd_name_stays_text():
    name = 'a) "\x1b[2J\n<é'
    shutil.copy(shutil.which("sleep"), name)
    done = dpscope("record", "-o", "run.dps", "--", f"./{name}", "0.15")
    assert list(readings("run.dps", "process.cpu_ns", "name")) == [name]
    for text in (
        done.stderr,
        dpscope("report", "run.dps").stdout,
        dpscope("top", "run.dps", "--at", "0.1").stdout,
    ):
        assert 'a) "\\x1b[2J\\x0a<é' in text and "\x1b" not in text


def test_children_that_live_between_samples_count_once():
    """Some are never seen, some for most of their lives, and some have children of their own."""
    script = BURN + """
def fork(work):
    if not (pid := os.fork()):
        work()
        os._exit(0)
    os.waitpid(pid, 0)

for i in range(3):
    for _ in range(5):
        fork(lambda: burn(0.01))
    fork(lambda: (burn(0.1), fork(lambda: burn(0.15))))
"""
    dpscope("record", "-o", "run.dps", "-s", "process", "--", PYTHON, "-c", script)
    (end,) = events("run.dps", "command.exit")
    series = report("run.dps")["series"]
    seen, unseen = (sum(entry["total"] for entry in select(series, f"process.{name}_ns"))
                    for name in ("cpu", "unsampled_cpu"))
    # The kernel rounds a parent's two sums down to 10 ms.
    assert seen + unseen == pytest.approx(end["user_ns"] + end["system_ns"], abs=0.04e9)
    assert seen > 0.1e9 and unseen > 0.05e9
