"""One signal sent is one signal received by COMMAND, and job control works as without dpscope."""
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, DPSCOPE, PATIENCE, SANITIZED, TIMEOUT, dpscope, readings, run, wait_for

COUNTER = BUILD / "tests" / "count-signals"
PASSED_ON = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1,
             signal.SIGUSR2]
RECORD = ["record", "-q", "-s", "process", "-o", "run.dps", "--"]
PROFILE = ["profile", "-q", "-F", "0", "-o", "run.pftrace", "--"]


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state(pid):
    """As in ps.  A process that is gone counts as a zombie, which init may be slow to take."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def pending(pid):
    """The signals that wait for the process or for its main thread."""
    masks = re.findall(r"(?:SigPnd|ShdPnd):\t(\w+)", Path(f"/proc/{pid}/status").read_text())
    return {bit + 1 for mask in masks for bit in range(64) if int(mask, 16) >> bit & 1}


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: state(pid) == "T", "the process to stop")


class Output:
    """What a pipe or a terminal has said."""

    def __init__(self, fd):
        self.fd, self.text = fd, ""

    def until(self, pattern):
        """Returns the text up to the end of the first match, and forgets it."""
        while not (match := re.search(pattern, self.text)):
            assert select.select([self.fd], [], [], 30 * PATIENCE)[0], self.text
            more = os.read(self.fd, 4096).decode()
            assert more, self.text
            self.text += more
        said, self.text = self.text[:match.end()], self.text[match.end():]
        return said


def signals_in(text):
    return [int(number) for number in re.findall(r"signal (\d+)", text)]


class Job:
    """dpscope and the counter, in a process group of their own."""

    def __init__(self, spawn, command=RECORD, counter=(COUNTER,), program=(DPSCOPE,)):
        self.process = spawn(*program, *command, *counter, stdin=subprocess.PIPE, bufsize=0,
                             stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True)
        self.pid = self.process.pid
        self.output = Output(self.process.stdout.fileno())
        self.counter = int(self.output.until(r"ready \d+\n").split()[-1])

    def to_dpscope(self, number):
        os.kill(self.pid, number)

    def to_group(self, number):
        os.killpg(self.pid, number)

    def as_timeout(self, number):
        self.to_dpscope(number)
        # On an idle host the two calls are so close that the kernel would merge the signals.
        until = time.monotonic() + 0.002
        while time.monotonic() < until:
            pass
        self.to_group(number)

    def as_systemd(self, number):
        """Stands in for the stop of a unit: its main process, and then the rest of its cgroup."""
        for pid in [self.pid, *children(self.pid)]:
            os.kill(pid, number)

    def received(self):
        """Signals are passed on in order, so one more to dpscope brings out all before it."""
        self.to_dpscope(signal.SIGUSR2)
        return signals_in(self.output.until(f"signal {signal.SIGUSR2:d}\n"))[:-1]

    def count(self, send, number):
        send(self, number)
        first = signals_in(self.output.until(r"signal \d+\n"))
        if number != signal.SIGUSR2:
            return first + self.received()
        self.to_dpscope(signal.SIGUSR1)
        return first + signals_in(self.output.until(f"signal {signal.SIGUSR1:d}\n"))[:-1]

    def end(self):
        said = self.process.communicate(timeout=TIMEOUT)
        assert (self.process.returncode, signals_in(self.output.text + said[0].decode())) == (0, [])
        return said[1].decode()


WAYS = [Job.to_dpscope, Job.to_group, Job.as_timeout, Job.as_systemd]


@pytest.mark.parametrize("command", [RECORD, PROFILE], ids=lambda command: command[0])
def test_each_signal_comes_once_however_it_is_sent(spawn, command):
    job = Job(spawn, command)
    for number in PASSED_ON:
        for send in WAYS:
            assert job.count(send, number) == [number], send.__name__
    assert job.end() == ""


def test_a_command_in_a_session_of_its_own_gets_each_once_too(spawn):
    job = Job(spawn, counter=[COUNTER, "setsid"])
    assert job.count(Job.as_timeout, signal.SIGINT) == [signal.SIGINT]
    for send in WAYS:
        assert job.count(send, signal.SIGTERM) == [signal.SIGTERM], send.__name__
    job.end()


def test_the_real_timeout(spawn):
    job = Job(spawn, program=["timeout", "--preserve-status", "-s", "INT", "1h", DPSCOPE])
    # That is how its own timer tells it that the time is up.
    job.process.send_signal(signal.SIGALRM)
    assert signals_in(job.output.until(r"signal \d+\n")) == [signal.SIGINT]
    (job.pid,) = children(job.pid)
    assert job.received() == []
    job.end()


def test_two_that_are_sent_apart_are_two(spawn):
    job = Job(spawn)
    for send in [Job.to_dpscope, Job.to_dpscope, Job.to_group, Job.to_group, Job.to_dpscope,
                 Job.as_systemd, Job.to_dpscope, Job.as_timeout, Job.to_dpscope]:
        send(job, signal.SIGINT)
        assert signals_in(job.output.until(r"signal \d+\n")) == [signal.SIGINT]
        time.sleep(0.15 * PATIENCE)
    assert job.received() == []
    job.end()


def test_a_stopped_dpscope_does_not_repeat_a_signal_later(spawn):
    job = Job(spawn)
    stop(job.pid)
    job.to_group(signal.SIGTERM)
    job.output.until(f"signal {signal.SIGTERM:d}\n")
    time.sleep(0.3)
    job.to_dpscope(signal.SIGCONT)
    assert job.received() == []
    job.end()


@pytest.mark.parametrize("counter", [[COUNTER], [COUNTER, "setsid"]], ids=["in group", "setsid"])
def test_a_signal_to_a_stopped_dpscope_is_not_taken_for_the_one_before(spawn, counter):
    """On a busy host, dpscope may as well be waiting for a CPU."""
    job = Job(spawn, counter=counter)
    (relay,) = set(children(job.pid)) - {job.counter}
    assert job.received() == []
    # The relay is stopped so that it deals with the first signal only when dpscope is stopped.
    wait_for(lambda: state(relay) == "S" and not pending(job.pid), "both to rest")
    stop(relay)
    job.to_group(signal.SIGTERM)
    wait_for(lambda: not pending(job.pid) and state(job.pid) == "S", "dpscope to report it")
    stop(job.pid)
    os.kill(relay, signal.SIGCONT)
    assert signals_in(job.output.until(r"signal \d+\n")) == [signal.SIGTERM]
    wait_for(lambda: signal.SIGRTMIN in pending(job.pid), "the relay's fence")
    job.to_dpscope(signal.SIGTERM)
    job.to_dpscope(signal.SIGCONT)
    assert signals_in(job.output.until(r"signal \d+\n")) == [signal.SIGTERM]
    assert job.received() == []
    job.end()


def found_by_name(job):
    return {int(pid) for options in [[], ["-f"]] for pid in
            run("pgrep", "-g", job.pid, *options, "^[^ ]*dpscope( |$)").stdout.split()}


def test_a_signal_by_name_or_by_file_is_not_taken_for_one_to_the_group(spawn):
    job = Job(spawn)
    assert found_by_name(job) == {job.pid}
    assert not any(os.path.samefile(f"/proc/{pid}/exe", DPSCOPE) for pid in children(job.pid))
    job.end()


def test_the_commands_children_get_what_goes_to_the_group_and_no_more(spawn):
    job = Job(spawn, counter=["sh", "-c", f"trap : INT TERM; {COUNTER}; true"])
    job.to_dpscope(signal.SIGTERM)
    job.as_timeout(signal.SIGINT)
    assert signals_in(job.output.until(r"signal \d+\n")) == [signal.SIGINT]
    job.end()


def test_under_nohup_a_hangup_ends_nothing(spawn):
    job = Job(spawn, program=["nohup", DPSCOPE], counter=["sh", "-c", "echo ready $$; cat"])
    job.as_timeout(signal.SIGHUP)
    job.process.stdin.write(b"still here\n")
    job.output.until("still here")
    job.end()


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("send", [Job.to_dpscope, Job.to_group])
def test_kill_9_leaves_no_process_of_ours(spawn, send, stopped):
    job = Job(spawn)
    (relay,) = set(children(job.pid)) - {job.counter}
    assert job.received() == []
    if stopped:
        os.kill(relay, signal.SIGSTOP)
    send(job, signal.SIGKILL)
    wait_for(lambda: state(relay) == "Z", "the relay's end")
    if send == Job.to_group:
        wait_for(lambda: state(job.counter) == "Z", "the command's end")


def test_the_relay_is_not_recorded_as_part_of_the_command():
    dpscope(*RECORD, "sleep", "0.1")
    assert set(readings("run.dps", "process.cpu_ns", "name")) == {"sleep"}


def test_a_dpscope_that_was_copied_alone_needs_no_other_file(spawn):
    job = Job(spawn, program=[shutil.copy(DPSCOPE, "./dpscope")])
    for send in WAYS:
        assert job.count(send, signal.SIGTERM) == [signal.SIGTERM], send.__name__
    assert found_by_name(job) == {job.pid}
    assert job.end() == ""


def test_without_proc_a_signal_comes_once_too(spawn, mount_namespace):
    if SANITIZED:
        pytest.skip("the sanitizers need /proc")
    hidden = [*mount_namespace, "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh", DPSCOPE]
    job = Job(spawn, ["record", "-q", "-s", "qdisc", "-o", "run.dps", "--"], program=hidden)
    for send in Job.to_dpscope, Job.to_group:
        assert job.count(send, signal.SIGTERM) == [signal.SIGTERM], send.__name__
    job.end()


def test_signals_are_still_passed_on_after_the_relay_was_killed(spawn):
    job = Job(spawn)
    (relay,) = set(children(job.pid)) - {job.counter}
    os.kill(relay, signal.SIGKILL)
    wait_for(lambda: state(relay) == "Z", "the relay's end")
    assert job.count(Job.to_dpscope, signal.SIGTERM) == [signal.SIGTERM]
    assert "signal-relay is not running" in job.end()


@pytest.fixture
def shell():
    """An interactive bash on a terminal of its own."""
    pid, fd = pty.fork()
    if not pid:
        os.execvpe("bash", ["bash", "--norc", "--noediting", "+o", "history"],
                   {**os.environ, "PS1": "prompt> "})
    yield Output(fd)
    os.close(fd)
    os.waitpid(pid, 0)


@pytest.mark.parametrize("tail", ["", "| (trap '' INT QUIT USR1; cat)"], ids=["alone", "pipeline"])
def test_job_control_on_a_terminal(shell, tail):
    def type_in(keys, answer):
        os.write(shell.fd, keys.encode())
        return shell.until(answer)

    shell.until("prompt> ")
    said = type_in(f"{DPSCOPE} {' '.join(RECORD)} {COUNTER} {tail}\n", r"ready \d+\r")
    counter = int(said.split()[-1])
    for _ in range(10):
        said += type_in("\x03", "signal 2") + type_in("\x1c", "signal 3")
    said += type_in("one\n", "read one") + type_in("\x1a", "(?s)Stopped.*prompt> ")
    wait_for(lambda: state(counter) == "T", "the command to stop")
    said += type_in("kill -USR1 %1\n", "prompt> ") + type_in("fg\n", "signal 10")
    said += type_in("two\n", "read two")
    time.sleep(0.1)
    said += type_in("\x04", "prompt> ") + type_in("echo status $?\n", r"status \d+")
    assert signals_in(said) == [2, 3] * 10 + [10] and said.endswith("status 0")
