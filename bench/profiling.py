"""What `dpscope profile` costs the program that it runs."""
import math
import statistics
import subprocess
import sys
from typing import NamedTuple

from rig import BENCH, DPSCOPE, row, table

LOAD = "./profiling-load"
HZ = 300
STACK_BYTES = 32768
ROUNDS = 35
SECONDS = 0.4
N_CALLS = 100_000

OURS = [DPSCOPE, "profile", "-q", "--force", "--recording", "profile.dps", "-o", "profile.pftrace",
        "-F", str(HZ)]
PERF = ["perf", "record", "-q", "--no-buildid", "--no-bpf-event", "-o", "perf.data", "-e",
        "cpu-clock", "-F", str(HZ), "--call-graph", f"dwarf,{STACK_BYTES}"]


class Times(NamedTuple):
    """As the program itself sees them.  Only the second means much on a busy machine."""
    wall: float
    cpu: float


def run_load(tool: list[str], n_steps: int, n_calls: int) -> Times:
    command = [*tool, *(["--"] if tool else []), LOAD, str(n_steps), str(n_calls)]
    return Times(*map(float, subprocess.check_output(command).split()))


def count_events(kind: str) -> int:
    return subprocess.check_output([DPSCOPE, "export", "profile.dps", "--events"]).count(
        f'"{kind}"'.encode())


def describe(changes: list[float]) -> str:
    """The median, and the ranks between which it lies with 95% confidence."""
    ordered = sorted(changes)
    rank = int(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered)))
    return f"{statistics.median(ordered):+.2%} ({ordered[rank]:+.2%} to {ordered[-1 - rank]:+.2%})"


def sampling() -> None:
    n_steps = int(10**8 * SECONDS / run_load([], 10**8, 1).cpu)
    tools: list[list[str]] = [[], OURS, [*OURS, "-s", "memory", "-i", "1s"], PERF]
    times: list[list[Times]] = [[] for _ in tools]
    for turn in range(ROUNDS):
        for i in range(len(tools)):
            which = (turn + i) % len(tools)
            times[which].append(run_load(tools[which], n_steps, 1))
    plain, ours, stacks_alone, perf = times

    n_ours = count_events("stack.sample")
    n_perf = subprocess.check_output(["perf", "script", "-F", "tid"]).count(b"\n")
    if min(n_ours / ours[-1].cpu, n_perf / perf[-1].cpu) < 0.8 * HZ:
        sys.exit(f"too few stacks: {n_ours} of dpscope and {n_perf} of perf")
    table(f"Stacks at {HZ} Hz", "Against", "Wall time", "CPU time")
    for name, other, pair in (
        ("`profile`, with its sources every 10 ms", "no profiler", (ours, plain)),
        ("`profile -s memory -i 1s`", "no profiler", (stacks_alone, plain)),
        ("`perf record`", "no profiler", (perf, plain)),
        ("`profile`", "`perf record`", (ours, perf)),
        ("`profile -s memory -i 1s`", "`perf record`", (stacks_alone, perf)),
    ):
        row(name, other, *(describe([a[i] / b[i] - 1 for a, b in zip(*pair)]) for i in range(2)))


def calls() -> None:
    tool = [*OURS, "-F", "0", "--instrument", "^work$"]
    pairs = [(run_load(tool, 1, N_CALLS), run_load([], 1, N_CALLS)) for _ in range(3)]
    table("Instrumented calls", "Recorded", "Wall time added to each", "CPU time")
    row(f"{N_CALLS:,}", f"{count_events('function.enter'):,}",
        *(f"{statistics.median(a[i] - b[i] for a, b in pairs) / N_CALLS * 1e6:.1f} µs"
          for i in range(2)))


def profiling() -> None:
    subprocess.run(["cc", "-O2", "-o", LOAD, str(BENCH / "profiling-load.c")], check=True)
    sampling()
    calls()
