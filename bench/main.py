"""The benchmarks.  Each prints a Markdown table for docs/performance.md."""
import json
import os
import subprocess
import sys
import tempfile
from typing import Any, Callable

from doca import doca
from drop_cost import drop_cost
from export import export
from flows import flows
from follow_cost import follow_cost
from live_ovs import live_ovs
from namespaces import namespaces
from profiling import profiling
from reporting import reporting
from rig import (BENCH, DPSCOPE, MARK, N_PROCESSES, Cost, count_processes, host, measure, median,
                 row, table)

# Single runs of either side vary by 10%, so few rounds cannot tell a ratio of 4.5 from one of 5.
ROUNDS = 9
SECONDS = 10


def record(path: str, seconds: int, *options: str) -> list[str]:
    return [DPSCOPE, "record", "--force", "-o", path, "-d", str(seconds), "--match", MARK, *options]


def read_report(path: str) -> Any:
    return json.loads(subprocess.check_output([DPSCOPE, "report", path, "--json"]))


def count_values(path: str) -> int:
    """Also makes sure that the recorder did the work: every tick, and all three processes."""
    report = read_report(path)
    watched = [entry for entry in report["series"] if entry["metric"] == "process.cpu_ns"]
    if len(watched) != 3 or report["missed_ticks"] > report["samples"] / 10:
        sys.exit(f"{path}: {len(watched)} processes, {report['missed_ticks']} missed ticks")
    return sum(entry["samples"] for entry in report["series"])


def nic_share(path: str, cost: Cost) -> float:
    """How much of a run went into reading the link counters, which is the kernel's work."""
    report = read_report(path)
    read_ns, = (entry["total"] for entry in report["series"]
                if entry["metric"] == "sampler.read_ns" and entry["labels"]["source"] == "nic")
    return float(read_ns) / 1e9 / cost.cpu_s


def cpu() -> None:
    """dpscope and both modes of the psutil loop in turn, at 10 Hz."""
    baseline = [str(BENCH / "psutil-baseline"), "--seconds", str(SECONDS), "--match", MARK]
    commands = [record("cpu.dps", SECONDS), [*baseline, "--scan-once"], baseline]
    table("Interfaces", "dpscope CPU", "Of that, reading NICs", "psutil, one scan",
          "psutil, rescanning", "dpscope peak memory", "psutil's")
    for n_pairs in (1, 250):
        with host(n_pairs) as namespace:
            rounds = [[measure(command, namespace) for command in commands] for _ in range(ROUNDS)]
        count_values("cpu.dps")
        ours, once, rescan = (median(list(costs)) for costs in zip(*rounds))
        ratios = [costs[1].cpu_s / costs[0].cpu_s for costs in rounds]
        row(2 * n_pairs + 1, f"{ours.cpu_s / SECONDS:.2%} of a core",
            f"{nic_share('cpu.dps', rounds[-1][0]):.0%}",
            f"{once.cpu_s / ours.cpu_s:.1f}x that ({min(ratios):.1f} to {max(ratios):.1f})",
            f"{rescan.cpu_s / ours.cpu_s:.0f}x that",
            f"{ours.peak_mib:.1f} MiB", f"{once.peak_mib:.0f} MiB")


def size() -> None:
    """A minute at 10 Hz with 501 interfaces."""
    table("Interfaces", "Values", "File", "Bytes a value", "Peak memory")
    for busy in (False, True):
        with host(250, busy) as namespace:
            cost = measure(record("size.dps", 60), namespace)
        n_values, n_bytes = count_values("size.dps"), os.path.getsize("size.dps")
        row("501, " + ("500 of them busy" if busy else "idle"), f"{n_values:,}",
            f"{n_bytes / 1024:,.0f} KiB", f"{n_bytes / n_values:.3f}", f"{cost.peak_mib:.1f} MiB")


def reading() -> None:
    """The readers on two recordings of the same series, one ten times as long as the other."""
    table("Command", "Values", "Million values a CPU second", "Peak memory")
    with host(10, busy=True) as namespace:
        for seconds in (6, 60):
            measure(record(f"{seconds}.dps", seconds, "-i", "2ms"), namespace)
    counts = {path: count_values(path) for path in ("6.dps", "60.dps")}
    for command in (["export"], ["export", "--format", "csv"], ["report"]):
        for path, n_values in counts.items():
            cost = measure([DPSCOPE, *command, path])
            row(f"`{' '.join(command)}`", f"{n_values:,}", f"{n_values / cost.cpu_s / 1e6:.0f}",
                f"{cost.peak_mib:.1f} MiB")


def main() -> None:
    benchmarks: dict[str, Callable[[], None]] = {
        "cpu": cpu, "size": size, "reading": reading, "export": export, "profiling": profiling,
        "reporting": reporting, "flows": flows, "ovs": live_ovs, "doca": doca,
        "drops": drop_cost, "follow": follow_cost, "namespaces": namespaces}
    if set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"usage: bench/run [{'|'.join(benchmarks)}]...")
    if os.geteuid():
        sys.exit("bench/run needs root, for network namespaces")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    n_processes = max(count_processes(), N_PROCESSES)
    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs, {n_processes} processes")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name]()


if __name__ == "__main__":
    main()
