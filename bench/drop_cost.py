"""What the drop source adds to each dropped packet, beside bpftrace and dropwatch."""
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from rig import BENCH, DPSCOPE, row, table

LOAD = str(BENCH.parent / "build" / "bench" / "drop-load")
IN_GUEST = Path("/run/vm/job").exists()
ROUNDS = 3 if IN_GUEST else 15
N_BATCHES = 100 if IN_GUEST else 500
N_DROPPED = 2 * 100 * N_BATCHES

# The port and the flows of each flood.  The last is not dropped.
FLOODS = [("9000", "one"), ("9000", "many"), ("7000", "one")]

ONE_LINER = "tracepoint:skb:kfree_skb { @[args->reason, ksym(args->location)] = count(); }"

# At the input hook a packet has a route, which costs dpscope two more reads.
RULES = "table ip t { chain input { type filter hook input priority 0; udp dport != 7000 drop; }; }"


@contextmanager
def firewalled() -> Iterator[list[str]]:
    """A namespace that drops what is sent into `near`; yields the words that enter it."""
    name = f"dps-bench-{os.getpid()}"
    enter = ["ip", "netns", "exec", name]
    subprocess.run(["ip", "netns", "add", name], check=True)
    try:
        subprocess.run([*enter, "sysctl", "-qew", "net.ipv6.conf.default.disable_ipv6=1"],
                       check=True)
        subprocess.run(["ip", "-n", name, "-batch", "-"], text=True, check=True, input="""
            link add near up type veth peer name far address 02:00:00:00:00:02
            link set far up
            address add 10.0.0.2/8 dev far\n""")
        subprocess.run([*enter, "nft", RULES], check=True)
        yield enter
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=True)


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


def dropwatch(mode: str) -> ContextManager[None]:
    return watching(["stdbuf", "-oL", "dropwatch"], lambda: "monitoring activated" in said(),
                    f"set alertmode {mode}\nstart\n")


def has_drop_monitor() -> bool:
    return b"Unable to find" not in subprocess.run(
        ["dropwatch"], input=b"exit\n", stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def time_flood(enter: list[str], port: str, flows: str) -> float:
    return float(subprocess.check_output([*enter, LOAD, "near", port, flows, str(N_BATCHES)]))


def drop_cost() -> None:
    """The tools take turns, and each flood counts with its quickest round."""
    tools: dict[str, Callable[[], ContextManager[None]]] = {
        "none": nullcontext, "dpscope": dpscope, "bpftrace": bpftrace}
    if has_drop_monitor():
        tools["dropwatch"] = lambda: dropwatch("summary")
        tools["dropwatch, by packet"] = lambda: dropwatch("packet")
    rounds: dict[str, list[list[float]]] = {name: [] for name in tools}
    with firewalled() as enter:
        for _ in range(ROUNDS):
            for name, tool in tools.items():
                with tool():
                    rounds[name].append([time_flood(enter, *flood) for flood in FLOODS])
    best = {name: [min(times) for times in zip(*runs)] for name, runs in rounds.items()}
    bare = best.pop("none")
    table("Tool", "Dropped, one flow", "Dropped, random flows", "Not dropped")
    row("none", *(f"{ns:,.0f} ns" for ns in bare))
    for name, times in best.items():
        row(name, *(f"{ns - base:+,.0f} ns" for ns, base in zip(times, bare)))
    if "dropwatch" not in tools:
        print("\nThis kernel has no drop monitor for dropwatch; those of scripts/vm-run have.")
