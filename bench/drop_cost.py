"""What the drop source adds to each dropped packet, beside bpftrace and dropwatch."""
import json
import re
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from rig import BENCH, DPSCOPE, row, table, veth_pairs

LOAD = str(BENCH.parent / "build" / "bench" / "drop-load")
IN_GUEST = Path("/run/vm/job").exists()
ROUNDS = 3 if IN_GUEST else 15
N_BATCHES = 100 if IN_GUEST else 500
N_DROPPED = 2 * 100 * N_BATCHES

ONE_LINER = "tracepoint:skb:kfree_skb { @[args->reason, ksym(args->location)] = count(); }"

# At the input hook a packet has a route, which costs dpscope two more reads.
RULES = "table ip t { chain input { type filter hook input priority 0; udp dport != 7000 drop; }; }"


@contextmanager
def firewalled() -> Iterator[list[str]]:
    """A namespace that drops what is sent into `a0`; yields the words that enter it."""
    with veth_pairs(1) as name:
        enter = ["ip", "netns", "exec", name]
        subprocess.run([*enter, "ip", "link", "set", "b0", "address", "2:0:0:0:0:2"], check=True)
        subprocess.run([*enter, "ip", "address", "add", "10.0.0.2/8", "dev", "b0"], check=True)
        subprocess.run([*enter, "nft", RULES], check=True)
        yield enter


@contextmanager
def watching(command: list[str], is_ready: Callable[[], bool], script: str = "") -> Iterator[None]:
    """Runs a tool until it is interrupted, and leaves its output in tool.txt."""
    with open("tool.txt", "w") as output, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, text=True) as tool:
        try:
            print(script, end="", file=tool.stdin, flush=True)
            while not is_ready():
                if tool.poll() is not None:
                    sys.exit(f"{command} failed: {said()}")
                time.sleep(0.05)
            yield
        finally:
            tool.send_signal(signal.SIGINT)


def said() -> str:
    return Path("tool.txt").read_text()


def is_attached(program: str) -> bool:
    """Whether a BPF program of this name is on a tracepoint."""
    def listed(what: str) -> list[dict[str, object]]:
        return list(json.loads(subprocess.check_output(["bpftool", "-j", what, "show"])))

    attached = {entry.get("prog_id") for entry in listed("link") + listed("perf")}
    return any(entry.get("name") == program and entry["id"] in attached for entry in listed("prog"))


@contextmanager
def dpscope() -> Iterator[None]:
    Path("drops.dps").unlink(missing_ok=True)
    with watching([DPSCOPE, "record", "-s", "drop", "-o", "drops.dps", "--", "sh", "-c",
                   "echo ready; exec cat"], lambda: "ready" in said()):
        yield
    report = json.loads(subprocess.check_output([DPSCOPE, "report", "drops.dps", "--json"]))
    n_counted = sum(entry["total"] for entry in report["series"]
                    if entry["metric"] == "drop.flow_packets"
                    and entry["labels"]["reason"] == "NETFILTER_DROP")
    if n_counted != N_DROPPED:
        sys.exit(f"dpscope counted {n_counted} of {N_DROPPED} drops")


@contextmanager
def bpftrace() -> Iterator[None]:
    script = 'mount -t tracefs none /sys/kernel/tracing; exec bpftrace -e "$0"'
    with watching(["unshare", "--mount", "sh", "-c", script, ONE_LINER],
                  lambda: is_attached("kfree_skb")):
        yield
    if max(map(int, re.findall(r"\]: (\d+)", said())), default=0) < N_DROPPED:
        sys.exit(f"bpftrace missed drops: {said()}")


def dropwatch() -> ContextManager[None]:
    return watching(["stdbuf", "-oL", "dropwatch"], lambda: "monitoring activated" in said(),
                    "start\nexit\n")


def has_drop_monitor() -> bool:
    return b"Unable to find" not in subprocess.run(
        ["dropwatch"], input=b"exit\n", stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def flood(enter: list[str]) -> list[list[float]]:
    output = subprocess.check_output([*enter, LOAD, "a0", str(N_BATCHES)], text=True)
    return [list(map(float, line.split())) for line in output.splitlines()]


def quickest_delivery(batches: list[list[float]]) -> float:
    return statistics.quantiles((batch[2] for batch in batches), n=50)[0]


def shares_of_delivery(batches: list[list[float]]) -> list[float]:
    """A shared machine's speed changes by more than a tool costs, so each kind of dropped packet
    is set against the delivered ones of the same millisecond."""
    return [statistics.median(batch[kind] / batch[2] for batch in batches) for kind in (0, 1)]


def drop_cost() -> None:
    """The tools take turns under the same flood."""
    tools: dict[str, Callable[[], ContextManager[None]]] = {
        "none": nullcontext, "dpscope": dpscope, "bpftrace": bpftrace}
    if has_drop_monitor():
        tools["dropwatch"] = dropwatch
    batches: dict[str, list[list[float]]] = {name: [] for name in tools}
    with firewalled() as enter:
        for _ in range(ROUNDS):
            for name, tool in tools.items():
                with tool():
                    batches[name] += flood(enter)
    scale = quickest_delivery(batches["none"])
    times = {name: [*(scale * share for share in shares_of_delivery(each)), quickest_delivery(each)]
             for name, each in batches.items()}
    bare = times.pop("none")
    table("Tool", "Dropped, one flow", "Dropped, random flows", "Not dropped")
    row("none", *(f"{ns:,.0f} ns" for ns in bare))
    for name, with_tool in times.items():
        row(name, *(f"{ns - base:+,.0f} ns" for ns, base in zip(with_tool, bare)))
    if "dropwatch" not in tools:
        print("\nThis kernel has no drop monitor for dropwatch; those of scripts/vm-run have.")
