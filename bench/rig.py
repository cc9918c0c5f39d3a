"""What the benchmarks run in, and how they measure a command."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

BENCH = Path(__file__).resolve().parent
DPSCOPE = str(BENCH.parent / "build" / "dpscope")
LAB = str(BENCH.parent / "tests" / "tools" / "ovn-lab")
LAB_SWITCHES, LAB_PORTS = 40, 45

# In the command line of the watched processes, and of no other.
MARK = f"watched-by-bench-{os.getpid()}"

# The cost of rescanning goes with this, so a quieter host is filled up with sleepers.
N_PROCESSES = 105

WORKER = """
import time
for _ in range(90000):
    sum(range(2000))
    time.sleep(0.01)
"""


@dataclass
class Cost:
    cpu_s: float
    peak_mib: float
    wall_s: float


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def median(costs: list[Cost]) -> Cost:
    return Cost(statistics.median(cost.cpu_s for cost in costs),
                max(cost.peak_mib for cost in costs),
                statistics.median(cost.wall_s for cost in costs))


def measure(command: list[str], namespace: str = "", expected_status: int = 0) -> Cost:
    """The whole cost of a command, its start included.

    A child's peak memory starts from its parent's, so the small GNU time stands between us; what
    that uses itself is taken off.
    """
    enter = ["nsenter", f"--net=/run/netns/{namespace}"] if namespace else []
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.monotonic()
        process = subprocess.Popen([*enter, "time", "-q", "-f", "%M", "-o", peak.name, *command],
                                   stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        errors = process.stderr.read() if process.stderr else b""
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall_s = time.monotonic() - start
        wrapper_s = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if os.waitstatus_to_exitcode(status) != expected_status:
            sys.exit(f"{command} failed: {errors.decode()}")
        return Cost(usage.ru_utime + usage.ru_stime - wrapper_s, int(peak.read()) / 1024, wall_s)


def count_processes() -> int:
    return sum(name.isdigit() for name in os.listdir("/proc"))


@contextmanager
def running(*commands: list[str]) -> Iterator[None]:
    processes = [subprocess.Popen(command) for command in commands]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


@contextmanager
def veth_pairs(n_pairs: int) -> Iterator[str]:
    """A namespace with `lo` and the pairs a0 and b0, a1 and b1 and so on; yields its name."""
    name = f"dps-bench-{os.getpid()}"
    enter = ["ip", "netns", "exec", name]
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        subprocess.run([*enter, "sysctl", "-qew", "net.ipv6.conf.default.disable_ipv6=1"],
                       check=True)
        links = "".join(f"link add a{i} up type veth peer name b{i}\nlink set b{i} up\n"
                        for i in range(n_pairs))
        subprocess.run(["ip", "-n", name, "-batch", "-"], input=links, text=True, check=True)
        yield name
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


@contextmanager
def host(n_pairs: int, busy: bool = False) -> Iterator[str]:
    """Such a namespace, and three working processes; yields its name."""
    with veth_pairs(n_pairs) as name:
        commands = [[sys.executable, "-c", WORKER, MARK]] * 3
        commands += [["sleep", "900"]] * (N_PROCESSES - len(commands) - count_processes())
        if busy:
            commands.append(["ip", "netns", "exec", name, sys.executable,
                             str(BENCH / "traffic.py")])
        with running(*commands):
            yield name


@contextmanager
def large_ovn() -> Iterator[str]:
    """A running deployment with over 130,000 flows; yields its directory."""
    with tempfile.TemporaryDirectory(prefix="lab", dir="/tmp") as directory:
        try:
            subprocess.run([LAB, "start", directory, str(LAB_SWITCHES), str(LAB_PORTS)],
                           check=True, stdout=subprocess.DEVNULL)
            yield directory
        finally:
            subprocess.run([LAB, "stop", directory], check=True)
