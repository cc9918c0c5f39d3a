"""Records the CPU, memory, NIC and eBPF cost of a benchmark from within its harness.

    with monitor(output_dir="logs") as run:
        with region("steady state"):
            subprocess.run(["./bench"])
    print(run.recording, run.files)

The start and stop functions stand in for those of ABD's monitoring package.  Like them they log
a failure and let the benchmark go on, whereas monitor() raises.
"""
from __future__ import annotations

import atexit
import os
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from . import _library
from ._run import Directory, Names, Run, listed, logger

__all__ = [
    "Counter", "Run", "get_ebpf_monitor_stats", "mark", "monitor", "region",
    "start_cpu_monitoring", "start_ebpf_monitoring", "stop_cpu_monitoring", "stop_ebpf_monitoring",
]

# Reentrant, since a harness may stop its monitors from the handler of a signal.
_lock = threading.RLock()
_running: dict[str, Run] = {}


def _start(kind: str, make: Callable[[], Run]) -> Run | None:
    with _lock:
        if kind in _running:
            logger.warning("%s monitoring is already running", kind)
            return None
        try:
            run = _running[kind] = make()
        except OSError as error:
            logger.error("cannot start %s monitoring: %s", kind, error)
            return None
    logger.info("%s monitoring is recording to %s", kind, run.recording)
    return run


def _stop(kind: str) -> Run | None:
    with _lock:
        run = _running.pop(kind, None)
    if not run:
        logger.warning("%s monitoring is not running", kind)
        return None
    try:
        run._stop()
        run._export()
    except OSError as error:
        logger.error("%s monitoring has failed: %s", kind, error)
        return None
    logger.info("%s monitoring has written %s", kind, ", ".join(map(str, run.files)))
    return run


def start_cpu_monitoring(sample_interval: float = 0.1, output_dir: Directory = None, *,
                         processes: Names = None, arguments: bool = False) -> Run | None:
    """Records CPUs, memory, NICs and processes in `output_dir`, which is "logs" by default.

    `processes` are texts to find in a name or a command line.  Without any, this process and its
    descendants are followed.  With `arguments` their whole command lines are kept, with any
    password in them.  Returns None if it did not start.
    """
    return _start("CPU", lambda: Run("cpu_monitoring", sample_interval, output_dir, processes,
                                     arguments))


def stop_cpu_monitoring() -> Run | None:
    """Completes the recording and writes the JSON files.  Returns None if that failed."""
    return _stop("CPU")


def start_ebpf_monitoring(sample_interval: float = 1.0, output_dir: Directory = None, *,
                          programs: Names = None, arguments: bool = False) -> Run | None:
    """Records the runs and run time of eBPF programs, which needs CAP_SYS_ADMIN, and the NICs.

    `programs` are names or shell patterns; by default all.  With `arguments` the recording has this
    process's whole command line.  Returns None if it did not start.
    """
    return _start("eBPF", lambda: Run("ebpf_monitoring", sample_interval, output_dir,
                                      arguments=arguments, sources="bpf,nic", programs=programs))


def stop_ebpf_monitoring() -> Run | None:
    """Completes the recording and writes the JSON files.  Returns None if that failed."""
    return _stop("eBPF")


def get_ebpf_monitor_stats() -> dict[str, Any]:
    """Each program's cost from the start to the last sample on disk; empty if not running."""
    run = _running.get("eBPF")
    if not run:
        return {}
    ticks: list[int] = []
    baselines: dict[tuple[int, str], int] = {}
    programs: dict[int, dict[str, Any]] = {}
    keys = {"bpf.run_ns": "total_cpu_time_ns", "bpf.runs": "total_runs"}
    for item in _library.read(run.recording, ",".join(["sampler.ticks", *keys])):
        if item.name == "sampler.ticks":
            ticks.append(item.monotonic_ns)
        elif item.name in keys:
            number = int(item.labels["id"])
            # One that was not there in the first sample has been loaded since.
            baseline = baselines.setdefault((number, item.name), 0 if ticks else item.raw)
            about = {key: item.labels.get(key, "") for key in ("name", "type")}
            programs.setdefault(number, about)[keys[item.name]] = item.raw - baseline
    for program in programs.values():
        runs = program["total_runs"]
        program["avg_time_per_run_ns"] = program["total_cpu_time_ns"] / runs if runs else None
    return {"duration_seconds": (ticks[-1] - ticks[0]) / 1e9, "total_samples": len(ticks),
            "sample_interval": run.sample_interval, "programs": programs}


@contextmanager
def monitor(sample_interval: float = 0.1, output_dir: Directory = None, *,
            processes: Names = None, programs: Names = None, ebpf: bool = True,
            sources: Names = None, interfaces: Names = None, namespaces: Names = None,
            perf_events: Names = None, arguments: bool = False) -> Iterator[Run]:
    """Both monitors in one recording, for the length of a `with` block.  Raises OSError.

    Without the privilege for eBPF it warns and records the rest, unless `programs` are named.
    `sources` adds others, such as "drop"; the keywords after it are as in `dpscope record -a`.
    """
    if programs and not ebpf:
        raise ValueError("programs are named, but ebpf is False")
    more = ["+" + name.strip("+ ") for word in listed(sources) for name in word.split(",")]
    texts = listed(processes)
    lists = {"programs": listed(programs), "interfaces": listed(interfaces),
             "namespaces": listed(namespaces), "perf_events": listed(perf_events)}

    def start(*extra: str) -> Run:
        return Run("monitoring", sample_interval, output_dir, texts, arguments,
                   sources=[*more, *extra], **lists)

    try:
        run = start("+bpf") if ebpf else start()
    except PermissionError as error:
        if not ebpf:
            raise
        run = start()
        logger.warning("going on without eBPF: %s", error.strerror)
    try:
        yield run
    finally:
        if run._is_ours():
            run._stop()
            run._export()


def mark(name: str) -> None:
    """Notes this instant in every recording under way."""
    _library.mark(_library.encode(name))


@contextmanager
def region(name: str) -> Iterator[None]:
    """Names the time of a `with` block, or of each call of a decorated function."""
    handle = _library.region_begin(_library.encode(name))
    try:
        yield
    finally:
        _library.region_end(handle)


class Counter:
    """A count that every recording samples as `app.count`.  Those of one name are one."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._handle = _library.counter_get(name)

    def add(self, amount: int = 1) -> None:
        if not 0 <= amount < 1 << 64:
            raise ValueError(f"cannot add {amount} to the counter {self.name!r}")
        _library.counter_add(self._handle, amount)


@atexit.register
def _stop_all() -> None:
    for kind in list(_running):
        _stop(kind)


def _leave_monitors_to_parent() -> None:
    global _lock
    _lock = threading.RLock()
    _running.clear()


os.register_at_fork(after_in_child=_leave_monitors_to_parent)
