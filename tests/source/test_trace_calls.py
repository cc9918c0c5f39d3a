"""The tracer's entries and exits of functions.  What is expected is read off tests/trace/."""
import mmap
import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from harness import KERNEL, PARANOID, dpscope, need, need_root, run, wait_for
from source.test_trace_stacks import Dialogue, Trace, on_one_cpu, profile, unprivileged, workload

BREAKPOINT = 0xCC
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86-64's")
OLD_KERNEL = ["env", "ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0",
              "LD_PRELOAD=./libold-kernel.so"]
HAS_UPROBE_MULTI = KERNEL >= (6, 10)

SHAPES = (
    "t_tail()> t_leaf() t_through()> t_tail()> t_leaf() t_recurse(t_recurse(t_recurse())) "
    "t_empty() t_switch() t_switch()> t_leaf() t_split() t_count_down() t_library_tail()>"
)


def spell(trace):
    """Each thread's calls as nested brackets, with a sign for any end but a return."""
    signs = {"return": "", "tail call": ">", "unwound": "!", "unfinished": "~", "lost": "?"}
    words, stacks, times = {}, {}, {}
    for row in trace.rows:
        fields = row["fields"]
        if not row["event"].startswith("function."):
            continue
        thread = fields["pid"], fields["tid"]
        assert row["time_ns"] >= times.get(thread, 0)
        times[thread] = row["time_ns"]
        stack, said = stacks.setdefault(thread, []), words.setdefault(thread, [])
        if row["event"] == "function.enter":
            stack.append(fields["function"])
            said.append(" " * bool(said and said[-1][-1] != "(") + fields["function"] + "(")
        else:
            assert stack.pop() == fields["function"]
            said.append(")" + signs[fields["how"]])
    assert not any(stacks.values())
    return ["".join(said) for said in words.values()]


def probe(regex, *command, **options):
    """Also makes sure that the program does what it does without probes."""
    need_root("uprobes")
    plain = subprocess.run(command, capture_output=True, text=True)
    trace = profile("-F", 0, "--instrument", regex, "--", *command, status=plain.returncode,
                    **options)
    assert trace.stdout == plain.stdout
    return trace


def chosen(program, *options):
    return set(dpscope("profile", "--print-instrumented", *options, "--", program)
               .stdout.splitlines())


def count_leaves(trace):
    return Counter(call["pid"] for call in trace.all("function.enter")
                   if call["function"] == "t_leaf")


@pytest.mark.parametrize("name", ["calls", "calls-fixed", "calls-guarded", "calls-static"])
def test_returns_tail_calls_switches_loops_and_cold_parts(name):
    assert "t_split.cold" in run("nm", workload(name)).stdout or platform.machine() != "x86_64"
    trace = probe("^t_", workload(name), "shapes")
    assert spell(trace) == [SHAPES]
    assert not trace.warnings


def test_a_return_from_a_cold_part_that_has_no_symbol():
    run("objcopy", "--strip-all", "--keep-symbol=t_split", workload("calls"), "stripped")
    assert spell(probe("^t_", "./stripped", "shapes")) == ["t_split()"]


@pytest.mark.parametrize("name", ["calls", "calls-fixed", "calls-static"])
def test_longjmp(name):
    trace = probe("^t_", workload(name), "longjmp")
    assert spell(trace) == ["t_catch(t_jump(t_jump()!)! t_leaf())"]


def test_exceptions_are_still_caught():
    trace = probe("^shop", workload("throw"))
    order, price, guard = "shop::order(int)", "shop::price(int)", "shop::Guard::~Guard()"
    assert spell(trace) == [
        f"shop_safely(int)({order}({price}()! {guard}())! {price}()) "
        f"shop_safely(int)({order}({price}() {guard}()))"
    ]


def test_a_signal_handler_nests_in_what_it_interrupts():
    assert spell(probe("^t_", workload("calls"), "signal")) == ["t_signalled(t_leaf())>"]


def test_exec_ends_the_calls_and_the_new_program_has_probes():
    trace = probe("^t_", workload("calls"), "exec", "./calls", "shapes")
    assert spell(trace) == ["t_again()~ " + SHAPES] and not trace.warnings


@pytest.mark.parametrize("name", ["calls", "calls-fixed"])
def test_threads(name):
    trace = probe("^t_", workload(name), "threads")
    assert sorted(spell(trace), key=len) == [
        f"t_work({' '.join(['t_leaf()'] * count)})" for count in (100, 200, 300, 400)
    ]


def test_children_that_may_be_over_before_they_have_probes():
    trace = probe("^t_", workload("calls"), "fork")
    parent, *children = spell(trace)
    assert parent == " ".join(["t_fork(t_leaf())"] * 3)
    # A child runs while its probes go in one by one, so a call may lack its end and be marked so.
    for calls in children:
        assert re.fullmatch(r"(t_leaf\(\)~?)? ?(t_recurse\()*(\)~?)* ?(t_quit\(\)~)?", calls)
    (warning,) = trace.warnings
    assert "first calls may be missing" in warning


def test_a_kernel_without_links_of_many_probes():
    workload("libold-kernel.so")
    trace = probe("^t_leaf$", workload("calls-fixed"), "threads", prefix=OLD_KERNEL)
    assert list(count_leaves(trace).values()) == [1000]
    done = run(*OLD_KERNEL, *Trace.command("-F", 0, "--instrument", "^_IO_", "--",
                                           workload("calls-static")), status=1)
    assert "this kernel can take 128" in done.stderr


@x86
def test_odd_code_is_probed_only_where_that_is_certain():
    trace = probe("^(ok|bad)_", workload("odd"))
    assert spell(trace) == [
        "ok_only_jump()> ok_one() ok_branch() ok_branch()> ok_one() ok_loop() ok_marked_loop() "
        "ok_locked() ok_vector() ok_table() ok_table()> ok_one()"
    ]
    assert [warning.split(": ")[1] for warning in trace.warnings] == [
        "left out bad_size", "left out bad_data, bad_hidden_data, bad_overlap",
        "left out bad_prefix",
    ]


@x86
def test_a_branch_is_a_tail_call_just_when_the_cpu_takes_it():
    (calls,) = spell(probe("^if_", workload("odd")))
    outcomes = re.findall(r"(?!if_taken)(if_\w+)\(\)(>?)( if_taken)?", calls)
    assert len(outcomes) == 16 * 5 and len(set(outcomes)) == 16 * 2
    assert all(bool(sign) == bool(taken) for _, sign, taken in outcomes)


def test_every_function_of_a_c_library():
    program = workload("calls-static")
    assert len(chosen(program, "--instrument", ".")) > 900
    regex = "."
    if not HAS_UPROBE_MULTI:
        need_root("uprobes")
        done = run(*Trace.command("--instrument", regex, "--", program, "threads"), status=1)
        assert "this kernel can take 128" in done.stderr
        regex = "^(t_leaf|pthread_create|printf)$"
    entered = Counter(call["function"] for call in probe(regex, program, "threads")
                      .all("function.enter"))
    assert (entered["t_leaf"], entered["pthread_create"], entered["printf"]) == (1000, 4, 4)


def bpf_ids(dialogue, kind):
    found = []
    for fd in dialogue.descriptors():
        with suppress(FileNotFoundError):
            text = Path(f"/proc/{dialogue.process.pid}/fdinfo/{fd}").read_text()
            found += re.findall(rf"(?s){kind}_type:.*{kind}_id:\s*(\d+)", text)
    return found


def traced(spawn, program, *first, prefix=()):
    need_root("uprobes")
    return Dialogue(spawn, *prefix, *Trace.command("-F", 0, "--instrument", "^t_(leaf|empty)$",
                                                   "--", program, *first, "obey"))


@x86
@pytest.mark.parametrize("prefix", [[], OLD_KERNEL], ids=["new", "old"])
def test_probes_are_in_the_command_and_its_child_and_nowhere_else(spawn, prefix):
    workload("libold-kernel.so")
    ours = traced(spawn, workload("calls"), prefix=prefix)
    pid, byte = ours.ask(5)
    other = Dialogue(spawn, "./calls", "obey")
    assert byte == BREAKPOINT and other.ask(7)[1] != BREAKPOINT

    n_links = len(bpf_ids(ours, "link"))
    child, _ = ours.ask(-1)
    wait_for(lambda: len(bpf_ids(ours, "link")) == 2 * n_links, "the child's probes")
    ours.ask(11)
    assert other.ask(7)[1] != BREAKPOINT
    with open("calls", "rb") as file:
        assert mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)[:] == file.read()
    assert count_leaves(ours.finish(3)) == {pid: 5, child: 11}


def test_a_call_that_outlasts_the_duration_has_its_exit(spawn):
    need_root("uprobes")
    ours = Dialogue(spawn, *Trace.command("-F", 0, "-d", "1s", "--instrument", "^main$", "--",
                                          workload("calls"), "obey"), stderr=subprocess.PIPE)
    assert any("no longer recording" in line for line in ours.process.stderr)
    assert spell(ours.finish(3)) == ["main()~"]


def test_another_program_that_the_command_goes_on_to_loses_the_probes(spawn):
    ours = traced(spawn, workload("calls"), "exec", workload("calls-fixed"))
    ours.ask(1)
    wait_for(lambda: not bpf_ids(ours, "link"), "the probes to go")
    assert not ours.finish(3).warnings


@x86
def test_after_an_exec_by_a_later_thread_each_call_counts_once(spawn):
    ours = traced(spawn, workload("calls"), "thread-exec", "./calls")
    wait_for(lambda: ours.ask(0)[1] == BREAKPOINT and bpf_ids(ours, "link"), "the new probes")
    pid, _ = ours.ask(5)
    trace = ours.finish(3)
    assert count_leaves(trace) == {pid: 5} and "first calls" in trace.warnings[0]


@x86
def test_nothing_is_left_after_sigkill(spawn):
    ours = traced(spawn, workload("calls"))
    assert ours.ask(1)[1] == BREAKPOINT
    (program,) = bpf_ids(ours, "prog")
    ours.process.kill()
    wait_for(lambda: ours.ask(1)[1] != BREAKPOINT, "the probes to go")
    wait_for(lambda: subprocess.run(["bpftool", "prog", "show", "id", program],
                                    capture_output=True).returncode, "the program to go")


def test_lost_hits_are_counted_and_calls_still_nest(spawn):
    need_root("uprobes")
    # Below 0, the setting lifts the limit of locked memory.
    n_calls = 70000 if "-" in PARANOID.read_text() else 9000
    small_rings = ["prlimit", f"--memlock={os.cpu_count() << 20}", "setpriv",
                   "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock"]
    ours = Dialogue(spawn, *small_rings, *Trace.command(
        "-F", 0, "--instrument", "^t_(leaf|work)$", "--", workload("calls"), "obey"),
        preexec_fn=on_one_cpu)
    ours.ask(0)
    ours.ask_unseen(n_calls)
    ours.process.stdin.close()
    assert ours.process.wait() == 3
    lines = dpscope("export", "run.dps", "--events").stdout.splitlines()
    n_seen = sum('"function.enter"' in line or '"return"' in line for line in lines)
    rest = Trace(line for line in lines if "t_leaf" not in line)
    (lost,) = rest.all("perf.lost")
    assert lost["what"] == "calls" and n_seen + lost["count"] == 2 * (n_calls + 2)
    assert spell(rest) == ["t_work() t_work()?"]


def test_without_privilege_calls_are_left_out_with_the_remedy():
    trace = profile("--instrument", "^t_", "--", workload("calls"), "shapes", status=3,
                    prefix=unprivileged())
    assert trace.stdout.startswith("shapes\n") and not spell(trace)
    assert any("calls are left out" in text and "needs root" in text for text in trace.warnings)


def test_choice_by_any_form_of_a_name():
    program = workload("throw")
    assert chosen(program, "--instrument", "^shop::price$") == {
        "shop::price(int)", "shop::price(double)"}
    assert chosen(program, "--instrument", r"price\(d", "--instrument", "^_ZN4shop5order") == {
        "shop::price(double)", "shop::order(int)"}
    program = workload("calls")
    assert chosen(program, "--instrument", "same_") == {"t_same_leaf"}
    assert chosen(program, "--instrument", "leaf|split") == {"t_leaf", "t_split"}


@pytest.mark.parametrize("name", ["calls", "calls-fixed", "calls-guarded", "calls-static"])
def test_choice_by_callee(name):
    def callers(regex):
        return {name for name in chosen(workload(name), "--caller-include", regex)
                if name.startswith("t_")}

    assert callers("^(puts|exit|seldom)$") == {"t_library_tail", "t_quit", "t_split"}
    assert callers("^t_(leaf|recurse|count_down)$") - {"t_fork"} == {
        "t_tail", "t_switch", "t_work", "t_recurse"}


def test_choice_by_size():
    program = workload("calls")
    listing = run("objdump", "--disassemble=t_switch", "--no-show-raw-insn", program).stdout
    size = listing.count(":\t")
    if "t_switch.cold" in run("nm", program).stdout:
        size += run("objdump", "--disassemble=t_switch.cold", "--no-show-raw-insn",
                    program).stdout.count(":\t")
    options = ["--instrument", "^t_(switch|leaf)$", "--min-instructions"]
    assert chosen(program, *options, size) == {"t_switch"}
    assert chosen(program, *options, size + 1) == set()


ARM64 = """
extern int far(int);
__attribute__((noinline, visibility("hidden"))) int near(int x) { return x * x + far(x); }
int calls_far(int x) { return far(x) + 1; }
int jumps_far(int x) { return far(x + 1); }
int jumps_near(int x) { return x > 3 ? near(x) : 0; }
int jumps_anywhere(int (*f)(int)) { return f(1); }
#define BY_HAND(name, code) \\
    __asm__(".type " #name ", %function; " #name ": " code "; .size " #name ", . - " #name);
BY_HAND(bad_literal, "ldr w0, 1f; ret; 1: .word 0xd65f03c0")
BY_HAND(bad_exclusive, "1: ldxr w1, [x0]; stxr w2, w1, [x0]; cbnz w2, 1b; ret")
BY_HAND(bad_signed_return, "paciasp; mov w0, 1; .inst 0xd65f0bff")
BY_HAND(thread_pointer, "mrs x0, tpidr_el0; ret")
"""


@pytest.mark.parametrize("option", ["-fplt", "-mbranch-protection=standard"])
def test_choice_in_arm64_code(option):
    need(shutil.which("aarch64-linux-gnu-ld"), "needs binutils-aarch64-linux-gnu")
    run("clang", "--target=aarch64-linux-gnu", "-O2", "-fPIC", "-shared", "-nostdlib", option,
        "-o", "arm64", "-xc", "-", input=ARM64)
    assert chosen("./arm64", "--caller-include", "^far$") == {"near", "calls_far", "jumps_far"}
    assert chosen("./arm64", "--caller-include", "^near$") == {"jumps_near"}
    assert chosen("./arm64", "--instrument", "_") == {
        "calls_far", "jumps_far", "jumps_near", "jumps_anywhere", "thread_pointer"}


@x86
def test_recent_instructions_are_decoded_and_far_ones_are_taken_for_data():
    bodies = {"ok_keys": "rdpkru", "ok_shadow_stack": "rdsspq %rax", "ok_transaction": "xend",
              "ok_abort": "xabort $1", "ok_mask": "kmovq %k1, %rax", "ok_tile": "tilerelease",
              "bad_far": "lretq", "bad_interrupt": "iretq"}
    function = ".type {0}, %function\n{0}: inc %eax; {1}; ret\n.size {0}, . - {0}\n"
    run("cc", "-shared", "-nostdlib", "-o", "recent", "-xassembler", "-",
        input="".join(function.format(*item) for item in bodies.items()))
    assert chosen("./recent", "--instrument", ".") == {name for name in bodies if "ok_" in name}


def test_too_many_functions_are_refused():
    function = ".type f{0}, %function\nf{0}: ret\n.size f{0}, . - f{0}\n"
    run("cc", "-shared", "-nostdlib", "-o", "many", "-xassembler", "-",
        input="".join(map(function.format, range(16385))))
    assert len(chosen("./many", "--instrument", "^f[1-9]")) == 16384
    done = dpscope("profile", "--print-instrumented", "--instrument", "f", "--", "./many", status=1)
    assert "more than 16384 probes" in done.stderr


def test_programs_that_cannot_be_probed_still_run():
    need_root("uprobes")
    with open("script", "w") as script:
        script.write("#!/bin/sh\necho ran\n")
    os.chmod("script", 0o755)
    run("strip", "-o", "stripped", workload("calls"))
    run("objcopy", "--add-section", ".go.buildinfo=script", "calls", "marked-as-go")
    for program, reason in [("script", "not an ELF file"), ("stripped", "it is stripped"),
                            ("marked-as-go", "is a Go program")]:
        trace = probe("^t_", "./" + program, "shapes")
        assert reason in trace.warnings[0] and not spell(trace)


def test_a_program_that_changes_its_user_is_said_to_be_shielded():
    need_root("a file of another user")
    os.chown(workload("calls"), 1, 1)
    os.chmod("calls", 0o4755)
    need(not os.statvfs(".").f_flag & os.ST_NOSUID, "needs a file system that allows set-user-ID")
    trace = probe("^t_", "./calls", "shapes")
    assert "the kernel shields" in trace.warnings[0] and not spell(trace)


def test_the_list_says_what_is_missing_from_it():
    done = dpscope("profile", "--print-instrumented", "--instrument", "^puts$", workload("calls"))
    assert not done.stdout and "is in a library" in done.stderr


def test_a_bad_expression_runs_nothing():
    done = run(*Trace.command("--instrument", "a(b", "--", "touch", "ran"), status=1)
    assert "a(b" in done.stderr and "after 3 characters" in done.stderr
    assert not os.path.exists("ran")
