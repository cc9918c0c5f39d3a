"""`record`: its schedule, its COMMAND, and its files."""
import os
import re
import signal
import stat
import statistics
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from harness import (
    DPSCOPE,
    PYTHON,
    SECOND,
    Recorder,
    count_ticks,
    dpscope,
    events,
    export,
    need_root,
    one,
    report,
    run,
    wait_for,
)


def tick_times(path):
    return [row["time_ns"] for row in export(path, "--metric", "memory.total_bytes")]


def test_ticks_stay_on_their_grid():
    interval = SECOND // 100
    dpscope("record", "-o", "run.dps", "-s", "memory", "-i", "10ms", "-d", "2s")
    times = tick_times("run.dps")
    summary = report("run.dps")
    assert summary["samples"] + summary["missed_ticks"] == 201

    # A sleep after each tick would slide through all phases in this time.
    def phase(some):
        return statistics.median((t - times[0] + interval // 4) % interval for t in some)

    phases = [phase(times[i:i + 30]) for i in range(0, len(times) - 30, 30)]
    assert max(phases) - min(phases) < interval / 4


def test_missed_ticks_and_own_cost_are_recorded(spawn):
    recorder = Recorder(spawn, "-i", "20ms")
    recorder.process.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    used = sum(psutil.Process(recorder.process.pid).cpu_times()[:2])
    recorder.process.send_signal(signal.SIGCONT)
    recorder.settle()
    assert re.search(r"\d+ ticks missed", recorder.stop())

    summary = report("run.dps")
    times = tick_times("run.dps")
    assert summary["missed_ticks"] >= 23
    assert summary["samples"] + summary["missed_ticks"] == pytest.approx(
        (times[-1] - times[0]) / 20e6 + 1, abs=1.5
    )
    assert used * SECOND <= one(summary["series"], "sampler.cpu_ns")["total"] < (used + 1) * SECOND


def test_samples_enclose_the_command():
    done = dpscope("record", "-o", "run.dps", "-i", "1h", "--", "date", "+%s%N")
    before, after = tick_times("run.dps")
    assert before < int(done.stdout) < after
    assert "2 samples" in done.stderr and "COMMAND exited with 0" in done.stderr


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 3", 3), ("kill -KILL $$", 137)])
def test_status_passes_through(script, status):
    dpscope("record", "-o", "run.dps", "--", "sh", "-c", script, status=status)
    assert events("run.dps", "command.start")[0]["argv"] == ["sh"]
    assert events("run.dps", "command.exit")[0]["status"] == status
    assert report("run.dps")["finished"]


@pytest.mark.parametrize(
    "command, status, message",
    [
        ("no-such-command", 127, "command not found"),
        ("./plain", 126, "permission denied"),
        ("./no-interpreter", 127, "no such file"),
    ],
)
def test_a_command_that_cannot_run_leaves_no_recording(command, status, message):
    Path("plain").write_text("")
    Path("no-interpreter").write_text("#!/nowhere\n")
    Path("no-interpreter").chmod(0o755)
    assert message in dpscope("record", "-o", "run.dps", "--", command, status=status).stderr
    assert not os.path.exists("run.dps")


def test_the_command_starts_as_it_would_without_us():
    probe = [
        "sh",
        "-c",
        "cat; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n",
    ]

    def ignore_some():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    options = dict(input="typed\n", preexec_fn=ignore_some)
    assert (
        dpscope("record", "-o", "run.dps", *probe, **options).stdout
        == run(*probe, **options).stdout
    )


LOG_SIGNALS = """
import signal, sys
signals = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGQUIT}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
print("ready", flush=True)
got = [signal.sigwaitinfo(signals)]
while got[-1]:
    got.append(signal.sigtimedwait(signals, 0.3))
print("got", *(info.si_signo for info in got[:-1]), "end")
sys.exit(7)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_pass_through(spawn, number):
    recorder = Recorder(spawn, "--", PYTHON, "-c", LOG_SIGNALS, stdout=subprocess.PIPE)
    assert recorder.process.stdout.readline() == "ready\n"
    recorder.process.send_signal(number)
    assert recorder.process.stdout.readline() == f"got {int(number)} end\n"
    recorder.wait(status=7)
    assert report("run.dps")["finished"]


def test_ctrl_c_reaches_the_command_once(terminal):
    terminal.start(DPSCOPE, "record", "-o", "run.dps", "--", PYTHON, "-c", LOG_SIGNALS)
    terminal.until("ready")
    terminal.keys("C-c")
    assert "got 2 end" in terminal.until("\nstatus 7")
    assert report("run.dps")["finished"]


def test_ctrl_c_leaves_a_shell_loop(terminal):
    loop = 'for i in 1 2; do "$0" record -o $i.dps sh -c "echo ready; exec sleep 99"; done'
    terminal.start("bash", "-c", loop, DPSCOPE)
    terminal.until("ready")
    terminal.keys("C-c")
    terminal.until("\nstatus 130")
    assert os.listdir() == ["1.dps"] and report("1.dps")["finished"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_cleanly_with_a_last_sample(spawn, number):
    recorder = Recorder(spawn, "-i", "1h")
    sent = time.time_ns()
    recorder.process.send_signal(number)
    assert "Wrote run.dps" in recorder.wait()
    assert tick_times("run.dps")[1] > sent
    assert report("run.dps")["finished"]


def test_the_duration_ends_the_recording_but_not_the_command(spawn):
    recorder = Recorder(
        spawn, "-d", "200ms", "--", "sh", "-c", "read line; exit 4", stdin=subprocess.PIPE
    )
    wait_for(lambda: report("run.dps")["finished"], "the end of the recording")
    assert any("waiting for sh to end" in line for line in recorder.process.stderr)
    assert recorder.process.poll() is None
    recorder.wait(status=4)


def test_a_recording_is_private_and_replaced_only_by_force():
    dpscope("record", "-o", "run.dps", "--", "true")
    assert stat.S_IMODE(os.stat("run.dps").st_mode) == 0o600
    first = Path("run.dps").read_bytes()

    assert "--force" in dpscope("record", "-o", "run.dps", "--", "touch", "ran", status=1).stderr
    dpscope("record", "-o", "run.dps", "--force", "--", "no-such-command", status=127)
    dpscope("record", "-o", "run.dps", "--force", "-p", "4194305", status=1)
    assert Path("run.dps").read_bytes() == first and not os.path.exists("ran")

    dpscope("record", "-o", "run.dps", "--force", "--", "true")
    assert Path("run.dps").read_bytes() != first


def test_force_replaces_no_link_but_keep_may_follow_one():
    Path("volume/lost+found").mkdir(parents=True)
    os.symlink("volume", "link")
    for force in ([], ["--force"]):
        dpscope("record", "-o", "link", "--keep", "1m", *force, "true")
    assert "is a link" in dpscope("record", "-o", "link", "--force", "true", status=1).stderr
    assert os.path.islink("link") and sorted(os.listdir("volume")) == ["00000001.dps", "lost+found"]


def test_force_spares_a_recording_under_way(spawn):
    recorder = Recorder(spawn)
    assert (
        "another dpscope" in dpscope("record", "-o", "run.dps", "--force", "true", status=1).stderr
    )
    recorder.stop()


def test_the_default_name_has_the_time():
    done = dpscope("record", "--", "true")
    (name,) = os.listdir()
    assert re.fullmatch(r"dpscope-\d{8}-\d{6}\.dps", name) and name in done.stderr


def test_a_recording_can_be_piped_while_the_command_talks():
    done = dpscope("record", "-o", "-", "-q", "--", "echo", "chatter", text=False)
    assert done.stderr == b"chatter\n"
    read = dpscope("export", "-", "-m", "sampler.ticks", input=done.stdout, text=False)
    assert len(read.stdout.splitlines()) == 2 and read.stderr == b""


def test_keep_rotates_segments_that_read_as_one_recording(spawn):
    recorder = Recorder(spawn, "--keep", "2s", "-i", "50ms", "--", "sleep", "100", path="ring.dps")
    most = 0
    while not os.path.exists("ring.dps/00000005.dps"):
        most = max(most, len(os.listdir("ring.dps")))
        assert "damaged" not in dpscope("export", "ring.dps").stderr
    recorder.process.terminate()
    recorder.wait(status=143)

    segments = sorted(Path("ring.dps").iterdir())
    assert segments[0].name > "00000001.dps" and most <= 4
    rows = export("ring.dps", "--metric", "sampler.ticks")
    ticks = [row["value"] for row in rows]
    assert ticks == list(range(ticks[0], ticks[-1] + 1)) and ticks[0] > 1
    assert 2 * SECOND <= rows[-1]["time_ns"] - rows[0]["time_ns"] <= 6 * SECOND

    # What the command did before the part that is kept does not count.
    assert one(report("ring.dps")["series"], "process.minor_faults")["total"] == 0
    assert sum(map(count_ticks, segments)) == len(ticks)
    Path("joined.dps").write_bytes(b"".join(segment.read_bytes() for segment in segments))
    assert export("joined.dps") == export("ring.dps")

    Path("ring.dps/notes.txt").write_text("mine")
    assert "notes.txt" in dpscope("record", "-o", "ring.dps", "--force", "true", status=1).stderr
    assert export("ring.dps", "--metric", "sampler.ticks") == rows


@pytest.mark.parametrize("target, command", [
    ("vault", "record -o link/new.dps true"),
    ("vault", "record -o link/00000001.dps --force true"),
    ("vault", "record -o link --keep 1h true"),
    ("vault", "record -o link/ --keep 1h --force true"),
    ("vault/new", "record -o link --keep 1h true"),
    ("/dev/null", "record -o link true"),
    ("vault", "export link"),
    ("vault", "top link/00000001.dps"),
])
def test_no_link_of_another_user_leads_to_a_recording(target, command):
    need_root("files of another user")
    dpscope("record", "-o", "vault", "--keep", "1h", "true")
    before = Path("vault/00000001.dps").read_bytes()
    os.symlink(target, "link")
    os.lchown("link", 54321, 54321)
    done = dpscope(*command.split(), status=1)
    assert "link" in done.stderr.removeprefix("dpscope: link") and done.stdout == ""
    assert [path.read_bytes() for path in Path("vault").iterdir()] == [before]


def test_segments_are_private():
    need_root("files of another user")
    dpscope("record", "-o", "ring", "--keep", "1h", "true", umask=0)
    modes = [stat.S_IMODE(os.stat(path).st_mode) for path in ("ring", "ring/00000001.dps")]
    assert modes == [0o700, 0o600]
    os.chown("ring", 54321, 54321)
    assert "other users" in dpscope("record", "-o", "ring", "--keep", "1h", "true", status=1).stderr
