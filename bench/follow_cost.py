"""What `follow` adds to packets that match and to others, beside tcpdump on each interface."""
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Callable, ContextManager, Iterator

from rig import BENCH, DPSCOPE, measure, row, table

LOAD = str(BENCH.parent / "build" / "bench" / "follow-load")
EMPTY_PROGRAMS = str(BENCH.parent / "build" / "bench" / "empty-programs")
N_DATAGRAMS, STREAM_BYTES = 50, 512 * 1024  # In one of its batches.

# As diagnose prints it.  The other UDP traffic differs only in its port, so all of it is run.
PORT, OTHER_PORT = 9000, 9001
FILTER = f"udp and src host 10.0.1.1 and dst host 10.0.2.2 and dst port {PORT}"

CLIENT, ROUTER, SERVER = (f"bench-{name}-{os.getpid()}" for name in ("client", "router", "server"))
HOPS = [(CLIENT, "eth0"), (ROUTER, "west"), (ROUTER, "east"), (SERVER, "eth0")]

ROUNDS = 7
MATCHING_ROUNDS = 3

Batch = tuple[int, ...]  # Its nanoseconds, and those of the reference that followed it.


@dataclass
class Watch:
    """One run of a tool.  Its CPU time is that after its start."""
    n_kept: int = 0
    n_skipped: int = 0
    cpu_s: float = 0
    peak_mib: float = 0
    start_s: float = 0


Tool = Callable[[], ContextManager[Watch]]


def ip(netns: str, *commands: str) -> None:
    subprocess.run(["ip", "-n", netns, "-batch", "-"], input="\n".join(commands), text=True,
                   check=True)


@contextmanager
def routed_path() -> Iterator[None]:
    """The namespaces of HOPS.  Their neighbours are static, so they send nothing by themselves."""
    with ExitStack() as stack:
        for netns in (CLIENT, ROUTER, SERVER):
            subprocess.run(["ip", "netns", "add", netns], check=True)
            stack.callback(subprocess.check_call, ["ip", "netns", "delete", netns])
            subprocess.run(["ip", "netns", "exec", netns, "sysctl", "-qew", "net.ipv4.ip_forward=1",
                            "net.ipv6.conf.default.disable_ipv6=1"], check=True)
        for n, link, host in ((1, "west", CLIENT), (2, "east", SERVER)):
            near, far = f"2:0:0:0:{n}:fe", f"2:0:0:0:{n}:{n}"
            ip(ROUTER,
               f"link add {link} up address {near} type veth peer eth0 address {far} netns {host}",
               f"address add 10.0.{n}.254/24 dev {link}",
               f"neighbour add 10.0.{n}.{n} lladdr {far} dev {link}")
            ip(host, "link set eth0 up", f"address add 10.0.{n}.{n}/24 dev eth0",
               f"neighbour add 10.0.{n}.254 lladdr {near} dev eth0",
               f"route add default via 10.0.{n}.254")
        while subprocess.check_output(["ip", "-n", ROUTER, "link"]).count(b"state UP") < 2:
            time.sleep(0.05)
        yield


def load_command(protocol: str, port: int, n_batches: int, pause_us: int = 0) -> list[str]:
    return ["taskset", "-c", str(max(os.sched_getaffinity(0))), LOAD, f"/run/netns/{CLIENT}",
            f"/run/netns/{SERVER}", protocol, str(port), str(n_batches), str(pause_us)]


def send(protocol: str, port: int, n_batches: int, pause_us: int = 0) -> list[Batch]:
    output = subprocess.check_output(load_command(protocol, port, n_batches, pause_us), text=True)
    return [tuple(map(int, line.split())) for line in output.splitlines()]


def count_packets() -> int:
    """Those that have crossed the path, in either direction."""
    link, = json.loads(subprocess.check_output(["ip", "-n", CLIENT, "-s", "-j", "link", "show",
                                                "eth0"]))
    return sum(link["stats64"][side]["packets"] for side in ("rx", "tx"))


def await_line(process: subprocess.Popen[str], words: str) -> None:
    assert process.stderr
    said = ""
    while words not in said:
        line = process.stderr.readline()
        if not line:
            sys.exit(f"{process.args!r} failed: {said}")
        said += line


def cpu_seconds(process: subprocess.Popen[str]) -> float:
    """From the clock of the whole process, which keeps the time of threads that have ended."""
    return time.clock_gettime(~process.pid << 3 | 2)


def peak_mib(process: subprocess.Popen[str]) -> float:
    """With the kernel's memory for its BPF maps and programs, which counts once however often it
    is mapped."""
    proc = Path(f"/proc/{process.pid}")
    peak_kib, = re.findall(r"VmHWM:\s+(\d+)", (proc / "status").read_text())
    locked = subprocess.run(["grep", "-rhs", "^memlock:", proc / "fdinfo"], stdout=subprocess.PIPE)
    mapped_kib = re.findall(r"bpf-map\n.*?\nRss:\s+(\d+)", (proc / "smaps").read_text(), re.S)
    own_kib = int(peak_kib) - sum(map(int, mapped_kib))
    return (own_kib * 1024 + sum(map(int, re.findall(rb"\d+", locked.stdout)))) / 2**20


@contextmanager
def accounted(watch: Watch, processes: list[subprocess.Popen[str]],
              stop: Callable[[subprocess.Popen[str]], None]) -> Iterator[None]:
    try:
        watch.cpu_s -= sum(map(cpu_seconds, processes))
        yield
        watch.peak_mib = sum(map(peak_mib, processes))
    finally:
        for process in processes:
            stop(process)
    for process in processes:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        watch.cpu_s += cpu_seconds(process)


@contextmanager
def no_tool() -> Iterator[Watch]:
    yield Watch()


def read_paths(watch: Watch, answer: str) -> None:
    """Only packets that were followed over every hop count as kept."""
    result = json.loads(answer)
    for path in result["paths"]:
        if [(hop["netns"], hop["interface"]) for hop in path["hops"]] == HOPS:
            watch.n_kept += path["packets"]
    watch.n_skipped = result["totals"]["sampled_out_packets"]


@contextmanager
def dpscope() -> Iterator[Watch]:
    watch, start = Watch(), time.monotonic()
    command = [DPSCOPE, "follow", "--json", FILTER, "--", "sh", "-c", "echo ready >&2; exec cat"]
    with open("paths.json", "w") as output, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.PIPE,
            text=True) as process:
        await_line(process, "ready")
        watch.start_s = time.monotonic() - start
        with accounted(watch, [process], lambda each: each.stdin.close() if each.stdin else None):
            yield watch
    read_paths(watch, Path("paths.json").read_text())


@contextmanager
def tcpdump(linger_s: float = 0) -> Iterator[Watch]:
    """It takes the last packets from the kernel after a second, so only with `linger_s` are they
    among those that it has kept."""
    watch, start = Watch(), time.monotonic()
    with ExitStack() as stack:
        processes = []
        for n, (netns, interface) in enumerate(HOPS):
            processes.append(stack.enter_context(subprocess.Popen(
                ["nsenter", f"--net=/run/netns/{netns}", "tcpdump", "-pn", "-Z", "root", "-i",
                 interface, "-w", f"{n}.pcap", FILTER], stderr=subprocess.PIPE, text=True)))
            stack.callback(processes[-1].kill)
        for process in processes:
            await_line(process, "listening on")
        watch.start_s = time.monotonic() - start
        with accounted(watch, processes, lambda each: each.send_signal(signal.SIGINT)):
            yield watch
            time.sleep(linger_s)
        said = "".join(process.communicate()[1] for process in processes)
    watch.n_kept, n_matched = (min(map(int, re.findall(rf"(\d+) packets? {what}", said)))
                               for what in ("captured", "received by filter"))
    watch.n_skipped = n_matched - watch.n_kept


def find_tracepoints() -> list[str]:
    """Those that dpscope uses on this kernel."""
    with dpscope():
        links, programs = (json.loads(subprocess.check_output(["bpftool", "-j", what, "show"]))
                           for what in ("link", "prog"))
    ours = {each["id"] for each in programs if each.get("name", "").startswith("dpscope_")}
    return [link["tp_name"] for link in links if link["prog_id"] in ours]


@contextmanager
def empty_programs(tracepoints: list[str]) -> Iterator[Watch]:
    with subprocess.Popen([EMPTY_PROGRAMS, *tracepoints], stdin=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        await_line(process, "ready")
        yield Watch()


def check(name: str, watch: Watch, n_sent: int, may_skip: bool) -> None:
    if name in ("dpscope", "tcpdump") and (watch.n_kept + watch.n_skipped != n_sent
                                           or (watch.n_skipped and not may_skip)):
        sys.exit(f"of {n_sent} packets, {name} kept {watch.n_kept} and skipped {watch.n_skipped}")


@dataclass
class Timings:
    """The rounds of one kind of traffic, by tool."""
    rounds: dict[str, list[list[Batch]]] = field(default_factory=dict)

    def add(self, name: str, batches: list[Batch]) -> None:
        self.rounds.setdefault(name, []).append(batches)

    def bare_ns(self) -> float:
        """A batch without a tool, in the round in which the machine was quickest."""
        return min(statistics.median(batch[0] for batch in each) for each in self.rounds["none"])

    def slowdowns(self, name: str) -> list[float]:
        """For each round, by how much a batch took longer than without a tool.  A shared machine's
        speed changes by more than that, so each batch is set against its reference."""
        def relative(batches: list[Batch]) -> float:
            return statistics.median(ns / reference_ns for ns, reference_ns in batches)

        return sorted(relative(ours) / relative(bare) - 1
                      for ours, bare in zip(self.rounds[name], self.rounds["none"]))


def other_traffic() -> None:
    """A batch that matches proves that the tool was at work."""
    tools: dict[str, Tool] = {"none": no_tool, "dpscope": dpscope, "tcpdump": tcpdump,
                              "empty programs": partial(empty_programs, find_tracepoints())}
    n_batches = 600
    timings = {"udp": Timings(), "tcp": Timings()}
    n_packets: dict[str, list[int]] = {protocol: [] for protocol in timings}
    for _ in range(ROUNDS):
        for name, tool in tools.items():
            with tool() as watch:
                send("udp", PORT, 1)
                for protocol, timing in timings.items():
                    n_before = count_packets()
                    timing.add(name, send(protocol, OTHER_PORT, n_batches))
                    n_packets[protocol].append(count_packets() - n_before)
            check(name, watch, N_DATAGRAMS, may_skip=name == "tcpdump")
    table("Traffic that does not match", "Tool", "Added to a hop", "Range of the middle rounds",
          "Rate lost", "Times tcpdump's")
    for protocol, timing in timings.items():
        bare_ns = timing.bare_ns()
        hop_ns = bare_ns / (statistics.median(n_packets[protocol]) / n_batches * len(HOPS))
        traffic = (f"TCP, {STREAM_BYTES * 8 / bare_ns:.0f} Gbit/s" if protocol == "tcp" else
                   f"small UDP, {N_DATAGRAMS * 1e6 / bare_ns:,.0f}k packets/s")
        peers = statistics.median(timing.slowdowns("tcpdump"))
        for name in list(tools)[1:]:
            slowdowns = timing.slowdowns(name)
            low, middle, high = statistics.quantiles(slowdowns, n=4, method="inclusive")
            row(traffic, name, f"{middle * hop_ns:+.0f} ns",
                f"{low * hop_ns:+.0f} to {high * hop_ns:+.0f} ns", f"{middle / (1 + middle):.1%}",
                f"{middle / peers:.2f}" if name != "tcpdump" and peers > 0 else "")
            traffic = ""


def matching_traffic(traffic: str, n_batches: int, pause_us: int) -> None:
    """Only the last third is timed, when a flood has used up the burst that is not sampled."""
    tools: dict[str, Tool] = {"none": no_tool, "dpscope": dpscope,
                              "tcpdump": partial(tcpdump, 1.1)}
    n_sent, timing = n_batches * N_DATAGRAMS, Timings()
    watches: dict[str, list[Watch]] = {name: [] for name in tools}
    for _ in range(MATCHING_ROUNDS):
        for name, tool in tools.items():
            with tool() as watch:
                timing.add(name, send("udp", PORT, n_batches, pause_us)[-n_batches // 3:])
            check(name, watch, n_sent, may_skip=not pause_us)
            watches[name].append(watch)
    for name in ("dpscope", "tcpdump"):
        slowdown, runs = statistics.median(timing.slowdowns(name)), watches[name]
        cpu_s = statistics.median(each.cpu_s for each in runs)
        n_kept = statistics.median(each.n_kept for each in runs)
        row(f"{n_sent:,} {traffic}" if name == "dpscope" else "", name, f"{n_kept / n_sent:.0%}",
            f"{slowdown * timing.bare_ns() / N_DATAGRAMS / len(HOPS):+,.0f} ns",
            f"{1 + slowdown:.2f}x", f"{cpu_s * 1e3:,.0f} ms", f"{cpu_s * 1e9 / n_kept:,.0f} ns",
            f"{max(each.peak_mib for each in runs):.0f} MiB")


def start() -> None:
    """The first thing that each tool is sent, once it has said that it is ready, must be seen."""
    tools: dict[str, Tool] = {"dpscope": dpscope, "tcpdump": tcpdump}
    times: dict[str, list[float]] = {name: [] for name in tools}
    whole = []
    for _ in range(ROUNDS):
        for name, tool in tools.items():
            with tool() as watch:
                send("udp", PORT, 1)
            check(name, watch, N_DATAGRAMS, may_skip=name == "tcpdump")
            times[name].append(watch.start_s)
        whole.append(measure([DPSCOPE, "follow", FILTER, "--", "true"]).wall_s)
    ours, peers = (statistics.median(each) for each in times.values())
    table("Until it follows", "Until four tcpdumps listen", "Times tcpdump's",
          "All of `follow FILTER -- true`")
    row(f"{ours * 1e3:.0f} ms", f"{peers * 1e3:.0f} ms", f"{ours / peers:.1f}",
        f"{statistics.median(whole) * 1e3:.0f} ms")


def follow_cost() -> None:
    with routed_path():
        other_traffic()
        table("Packets that match", "Tool", "Kept", "Added to a hop", "Sender's time",
              "Tool's CPU", "For each packet kept", "Peak memory")
        matching_traffic("at under 10,000 a second", 150, 5000)
        matching_traffic("in a flood", 6000, 0)
        start()
