"""The tracer's call stacks.  What is expected is read off tests/trace/."""
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (BUILD, DPSCOPE, PARANOID, SECOND, TIMEOUT, dpscope, need, need_paranoid,
                     need_root, run, wait_for)

CHAIN = "inner middle outer"
TRUNCATED = "[truncated]"


def workload(name):
    """A copy, which no other test runs."""
    if not os.path.exists(name):
        shutil.copy(BUILD / "tests" / "trace" / name, name)
    return "./" + name


class Trace:
    """The events of a run."""

    def __init__(self, lines=None, stdout=None):
        lines = lines or dpscope("export", "run.dps", "--events").stdout.splitlines()
        self.rows = [json.loads(line) for line in lines]
        self.stdout = stdout
        self.warnings = [row["message"] for row in self.all("warning")
                         if row["message"].startswith("trace: ")]

    @staticmethod
    def command(*args):
        program = "./dpscope" if os.path.exists("dpscope") else DPSCOPE
        return [program, "profile", "-q", "-s", "memory", "-o", "run.pftrace", "--force",
                "--recording", "run.dps", *args]

    def all(self, kind):
        return [row["fields"] for row in self.rows if row["event"] == kind]

    def stacks(self, function="inner"):
        """Those that were taken in `function`, each also as one text."""
        found = [dict(stack, text=" ".join(name or "?" for name in stack["functions"]))
                 for stack in self.all("stack.sample") if stack["functions"][0] == function]
        assert len(found) >= 3, self.all("stack.sample")
        return found

    def check(self, pattern, function="inner"):
        for stack in self.stacks(function):
            assert re.fullmatch(pattern, stack["text"])


def profile(*args, prefix=(), **options):
    if int(PARANOID.read_text()) > 2 and os.geteuid():
        need_paranoid(2)
    return Trace(stdout=run(*prefix, *Trace.command(*args), **options).stdout)


def sample(*command, **options):
    return profile("-F", 1000, "--", *command, **options)


def unprivileged():
    """A prefix for a user without privilege, who gets a copy of dpscope."""
    for name in ("dpscope", "dpscope-trace.so"):
        shutil.copy(BUILD / name, name)
    # Root without its capabilities is such a user to the kernel, and may still enter the directory.
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if not os.geteuid() else ["env"]


class Dialogue:
    """A workload that answers each line with one of numbers."""

    def __init__(self, spawn, *argv, **options):
        self.process = spawn(*argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                             **options)

    def listen(self):
        return [int(word) for word in self.process.stdout.readline().split()]

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.listen()

    def ask_unseen(self, line):
        """dpscope is stopped while the workload answers."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        self.ask(line)
        self.process.send_signal(signal.SIGCONT)

    def descriptors(self):
        found = {}
        for path in Path(f"/proc/{self.process.pid}/fd").iterdir():
            try:
                found[path.name] = os.readlink(path)
            except FileNotFoundError:
                pass
        return found

    def finish(self, status=0):
        self.process.stdin.close()
        assert self.process.wait(TIMEOUT) == status
        return Trace()


@pytest.mark.parametrize("name", ["stacks", "stacks-fixed"])
def test_code_without_frame_pointers(name):
    """The second has no PIE, and its tables are in .debug_frame."""
    trace = sample(workload(name), "plain")
    trace.check(CHAIN + r" main \S+ __libc_start_main _start")
    stack = trace.stacks()[0]
    assert stack["modules"][:4] == [os.path.abspath(name)] * 4
    assert "libc.so" in stack["modules"][4] and stack["period_ns"] == SECOND // 1000
    places = re.findall(r"<(\w+)> \(File Offset: (\w+)\):", run("objdump", "-dF", name).stdout)
    for function, offset in zip(stack["functions"][:4], stack["offsets"]):
        assert [name for name, start in places if int(start, 16) <= offset][-1] == function


def test_code_with_only_frame_pointers():
    sample(workload("stacks-bare"), "plain").check(CHAIN + " main .* _start")


EPILOGUES = """
volatile long sink;
__attribute__((noipa)) long fib(long n) { return n < 2 ? sink : fib(n - 1) + fib(n - 2); }
int main(void) { return sink = fib(37); }
"""


def test_a_sample_in_an_epilogue_that_has_popped_the_frame_pointer():
    """The program is mostly prologues and epilogues, and each caller's frame is found by rbp."""
    run("cc", "-O1", "-fno-omit-frame-pointer", "-o", "fib", "-xc", "-", input=EPILOGUES)
    sample("./fib").check("(fib )+main .* _start", "fib")


def test_samples_add_up_to_the_cpu_time():
    trace = sample(workload("stacks"), "obey", input="150\n")
    (end,) = trace.all("command.exit")
    sampled_ns = sum(stack["period_ns"] for stack in trace.all("stack.sample"))
    assert sampled_ns == pytest.approx(end["user_ns"] + end["system_ns"], rel=0.25)


def test_threads_children_and_exec():
    trace = sample(workload("stacks"), "family", workload("stacks-fixed"), "plain")
    pid = trace.all("command.start")[0]["pid"]
    names, seen = {}, set()
    for row in trace.rows:
        fields = row["fields"]
        if row["event"] == "thread.name":
            names[fields["tid"]] = fields["name"]
        elif row["event"] == "stack.sample" and fields["functions"][0] == "inner":
            assert TRUNCATED not in fields["functions"]
            seen.add((names[fields["tid"]], fields["pid"] == pid, fields["tid"] == fields["pid"],
                      fields["functions"][3], os.path.basename(fields["modules"][0])))
    assert seen == {
        ("worker", True, False, "worker", "stacks"),
        ("stacks", False, True, "family", "stacks"),
        ("stacks-fixed", False, True, "main", "stacks-fixed"),
    }


def test_through_a_signal_frame():
    trace = sample(workload("stacks"), "signal")
    trace.check(CHAIN + " on_signal .*raise signalled main .* _start")


def test_a_stack_that_is_cut_short_says_so():
    sample(workload("stacks"), "deep").check(CHAIN + " deep " + re.escape(TRUNCATED))


def test_cxx_names():
    sample(workload("throw"), "spin").check(r"\S+ main .* _start", "shop::price(double)")


def test_the_vdso():
    stacks = [stack for stack in sample(workload("stacks"), "vdso").all("stack.sample")
              if "[vdso]" in stack["modules"]]
    assert stacks
    for stack in stacks:
        assert "ask_the_time" in stack["functions"] and stack["functions"][-1] == "_start"


def test_kernel_frames():
    need_root("the kernel's stacks")
    stacks = [stack for stack in sample(workload("stacks"), "kernel").all("stack.sample")
              if "vfs_read" in stack["functions"] and "read_zeros" in stack["functions"]]
    assert stacks
    for stack in stacks:
        n_kernel = stack["modules"].count("[kernel]")
        assert stack["functions"][n_kernel:n_kernel + 3] == ["read", "read_zeros", "main"]
        assert stack["offsets"][stack["functions"].index("vfs_read")] < 2**32


@pytest.mark.parametrize("machine, release, version, is_sampled", [
    ("aarch64", "6.1.141", "#1 SMP", False), ("aarch64", "6.1.142", "#1 SMP", True),
    ("aarch64", "6.1.0-50-arm64", "#1 SMP Debian 6.1.176-1", True),
    ("aarch64", "6.14.0-9-generic", "#9", False), ("aarch64", "7.3.0", "#1", True),
    ("x86_64", "5.14.0-70.el9", "#1", True),
])
def test_a_kernel_that_could_crash_is_not_sampled(machine, release, version, is_sampled):
    need_root("the kernel's stacks")
    workload("libother-uname.so")
    trace = sample(workload("stacks"), "kernel", prefix=[
        "env", "ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0",
        "LD_PRELOAD=./libother-uname.so", f"UNAME_MACHINE={machine}", f"UNAME_RELEASE={release}",
        f"UNAME_VERSION={version}"])
    assert any("[kernel]" in stack["modules"] for stack in trace.all("stack.sample")) == is_sampled
    assert any("CVE-2025-38424" in warning for warning in trace.warnings) != is_sampled


def test_without_privilege_only_the_kernel_is_left_out():
    need_paranoid(2)
    trace = sample(workload("stacks"), "plain", prefix=unprivileged())
    trace.check(CHAIN + " main .* _start")
    (warning,) = trace.warnings
    assert "kernel is left out" in warning and "perf_event_paranoid" in warning


def strip(name):
    run("objcopy", "--only-keep-debug", workload(name), "symbols")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=symbols", name)


@pytest.mark.parametrize("name", ["stacks", "stacks-fixed"])
def test_a_debug_link_is_followed_only_to_the_right_file(name):
    """The first has a build id, and the second only the link's checksum."""
    strip(name)
    os.mkdir(".debug")
    os.rename("symbols", ".debug/symbols")
    shutil.copy(workload("stacks-bare"), "symbols")
    sample(workload(name), "plain").check(CHAIN + " main .* _start")
    os.remove(".debug/symbols")
    assert not any("inner" in stack["functions"]
                   for stack in sample(workload(name), "plain").all("stack.sample"))


def test_nor_through_another_users_symbolic_link():
    need(not os.geteuid(), "needs root for another user's link")
    strip("stacks")
    os.rename("symbols", "elsewhere")
    os.symlink("elsewhere", "symbols")
    sample("./stacks", "plain").check(CHAIN + " main .* _start")
    os.lchown("symbols", 54321, 54321)
    assert not any("inner" in stack["functions"]
                   for stack in sample("./stacks", "plain").all("stack.sample"))


def test_a_stripped_program_is_unwound_and_its_build_id_finds_names(mount_namespace):
    strip("stacks")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "stacks").stdout)[1]
    os.renames("symbols", f"upper/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    stacks = sample("./stacks", "plain").stacks("")
    assert sum(stack["modules"].count(os.path.abspath("stacks")) == 5 for stack in stacks) >= 3
    script = 'mount -t overlay none -o lowerdir=upper:/usr/lib /usr/lib && exec "$@"'
    trace = sample("./stacks", "plain", prefix=[*mount_namespace, "sh", "-c", script, "sh"])
    trace.check(CHAIN + " main .* _start")


def test_libraries_that_are_deleted_and_replaced(spawn):
    ours = Dialogue(spawn, *Trace.command(
        "-F", 1000, "--", workload("stacks"), "load", workload("libfirst.so"), "in_first",
        workload("libsecond.so"), "in_second"))
    for _ in range(2):
        ours.listen()
        wait_for(lambda: os.path.abspath("loaded.so") in ours.descriptors().values(), "the library")
        print(file=ours.process.stdin, flush=True)
    callers = [stack["text"].split(" main ")[0] for stack in ours.finish().stacks()]
    assert callers == sorted(callers)
    assert set(callers) == {"inner in_first load", "inner in_second load"}


def test_a_file_that_was_replaced_unseen_gives_no_wrong_names(spawn):
    ours = Dialogue(spawn, *Trace.command(
        "-F", 300, "--", "sh", "-c",
        f"echo 0; read go; {workload('stacks')} plain; rm stacks; "
        f"cp {workload('stacks-bare')} stacks; echo 0"))
    ours.listen()
    ours.ask_unseen("go")
    trace = ours.finish()
    assert any("stacks: it was deleted or changed" in warning for warning in trace.warnings)
    stacks = [stack for stack in trace.all("stack.sample")
              if stack["modules"][0] == os.path.abspath("stacks")]
    assert stacks and all(stack["functions"] == ["", TRUNCATED] for stack in stacks)


def on_one_cpu():
    """So that there is only one ring to fill."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def test_lost_stacks_are_counted_and_lead_the_summary(spawn):
    ours = Dialogue(spawn, *Trace.command("-F", 4000, "--", workload("stacks"), "obey"),
                    preexec_fn=on_one_cpu)
    ours.ask(0)
    ours.ask_unseen(150)
    trace = ours.finish()
    n_lost = sum(lost["count"] for lost in trace.all("perf.lost") if lost["what"] == "stacks")
    assert n_lost and n_lost + len(trace.all("stack.sample")) == pytest.approx(600, rel=0.3)
    assert json.loads(Path("run.summary.json").read_text())["lost"]["stacks"] == n_lost
    assert Path("run.summary.txt").read_text().startswith(f"Lost {n_lost:,} stacks")


def test_the_unwinding_yields_and_the_command_does_not(spawn):
    ours = Dialogue(spawn, *Trace.command("--", workload("stacks"), "obey"))
    (pid,) = ours.ask(0)
    names = Path(f"/proc/{ours.process.pid}/task").glob("*/comm")
    (tid,) = (int(path.parent.name) for path in names if path.read_text() == "dps-trace\n")

    def standing(task):
        return os.sched_getscheduler(task), os.getpriority(os.PRIO_PROCESS, task)

    policy, niceness = standing(0)
    expected = os.SCHED_IDLE if policy == os.SCHED_IDLE else os.SCHED_BATCH, min(niceness + 10, 19)
    wait_for(lambda: standing(tid) == expected, "it to yield")
    assert standing(pid) == standing(ours.process.pid) == (policy, niceness)
    ours.finish()


def times_of_stacks(delay, duration):
    """From COMMAND's start, in a run of 0.1 s of CPU time."""
    Path("cfg").write_text(f"USE_SAMPLING = ON\nSAMPLING_FREQ = 1000\nSAMPLING_DELAY = {delay}\n"
                           f"SAMPLING_DURATION = {duration}\n")
    trace = profile("-c", "cfg", "--", workload("stacks"), "obey", input="100\n")
    (start_ns,) = (row["time_ns"] for row in trace.rows if row["event"] == "command.start")
    return [row["time_ns"] - start_ns for row in trace.rows if row["event"] == "stack.sample"]


def test_delay_and_duration():
    """On a busy machine, a short time may have no stack at all."""
    assert times_of_stacks(0.02, 1000)[0] >= 0.02 * SECOND
    times = times_of_stacks(0, 0.03)
    assert all(time - times[0] <= 0.03 * SECOND for time in times)
