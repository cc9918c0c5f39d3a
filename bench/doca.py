"""What the interposer costs a program, on the software stand-in for DOCA Flow."""
import json
import os
import socket
import statistics
import subprocess
import time
from contextlib import ExitStack, contextmanager
from typing import IO, Iterator, Optional, cast

import grpc
import psutil

from rig import BENCH, DPSCOPE, row, running, table

BUILD = BENCH.parent / "build"
MILLION = 1_000_000
ROUNDS = 5


class Load:
    """doca-load, which waits for `go()`."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.pid = process.pid
        self.stdin, self.stdout = cast(IO[str], process.stdin), cast(IO[str], process.stdout)
        self.stdout.readline()

    def go(self) -> None:
        print(file=self.stdin, flush=True)

    def times(self) -> list[float]:
        return [float(word) for word in self.stdout.readline().split()]


@contextmanager
def load(arguments: str, listen: Optional[str]) -> Iterator[Load]:
    """Without `listen` it runs without the interposer."""
    environment = dict(os.environ)
    if listen:
        environment.update(LD_PRELOAD=str(BUILD / "libdpscope-doca.so"),
                           DPSCOPE_DOCA_LISTEN=listen)
    with subprocess.Popen([str(BUILD / "bench" / "doca-load"), *arguments.split()], env=environment,
                          text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Load(process)


def time_calls(arguments: str, listen: Optional[str], n_programs: int,
               watched: bool) -> list[float]:
    with ExitStack() as stack:
        loads = [stack.enter_context(load(arguments, listen)) for _ in range(n_programs)]
        if watched and listen:
            stack.enter_context(running([DPSCOPE, "record", "-s", "doca", "-i", "1s", "-q",
                                         "--force", "-o", "doca.dps"]))
        for each in loads:
            each.go()
        times = [each.times() for each in loads]
    return times[0]


def calls() -> None:
    table("Load", "Added to an add", "To a removal",
          "The stand-in's own add, removal")
    for name, arguments, n_programs, watched in [
        ("10,000 entries, removed in any order", "1 10000 300 shuffled", 1, False),
        ("1,000,000, removed in order", f"1 {MILLION} 10 ordered", 1, False),
        ("the same, watched every second", f"1 {MILLION} 10 ordered", 1, True),
        ("the same, on two queues", f"2 {MILLION} 10 ordered", 1, False),
        ("the same, in two programs that share nothing", f"1 {MILLION // 2} 10 ordered", 2, False),
        ("1,000,000, removed in any order", f"1 {MILLION} 4 shuffled", 1, False),
    ]:
        rounds = [time_calls(arguments, None, n_programs, watched)
                  + time_calls(arguments, "off", n_programs, watched) for _ in range(ROUNDS)]
        bare_add, bare_remove, add, remove = (float(statistics.median(each))
                                              for each in zip(*rounds))
        row(name, f"{add - bare_add:.0f} ns", f"{remove - bare_remove:.0f} ns",
            f"{bare_add:.0f} ns, {bare_remove:.0f} ns")


def time_replies(address: str) -> list[float]:
    call = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]).unary_unary(
        "/doca_flow_counter_spy.CounterSpy/getFlowCounts")
    seconds = []
    for _ in range(1 + ROUNDS):
        start = time.monotonic()
        call(b"", wait_for_ready=True)
        seconds.append(time.monotonic() - start)
        time.sleep(1)
    return seconds


def time_between_samples(address: str) -> float:
    """As `top -r` gets them.  Also makes sure that each has all entries."""
    subprocess.run([DPSCOPE, "record", "-r", address, "-d", "10", "-q", "--force",
                    "-o", "doca.dps"], check=True)
    rows = [json.loads(line) for line in subprocess.check_output(
        [DPSCOPE, "export", "doca.dps", "-m", "doca.pipe_entries"]).splitlines()]
    if {entry["value"] for entry in rows} != {MILLION}:
        raise SystemExit(f"the samples have {[entry['value'] for entry in rows]} entries")
    times = [entry["time_ns"] / 1e9 for entry in rows]
    return float(statistics.median(later - earlier for earlier, later in zip(times, times[1:])))


def million() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    arguments = f"1 {MILLION} 1 ordered hold"
    with load(arguments, None) as bare, load(arguments, address) as watched:
        for each in (bare, watched):
            each.go()
            each.times()
        first, *later = time_replies(address)
        period = time_between_samples(address)
        sizes = [psutil.Process(each.pid).memory_info().rss for each in (bare, watched)]
    table("Entries", "Bytes each in the program",
          "`getFlowCounts`: first, later", "Between samples of `-r`")
    row(f"{MILLION:,}", f"{(sizes[1] - sizes[0]) / MILLION:.0f}",
        f"{first:.2f} s, {statistics.median(later):.2f} s", f"{period:.2f} s")


def doca() -> None:
    calls()
    million()
