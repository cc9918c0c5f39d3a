"""What diagnose costs on a host with 500 network namespaces."""
import ctypes
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from typing import Iterator

from rig import DPSCOPE, measure, median, row, table

N_NAMESPACES = 500
ROUNDS = 3
SECONDS = 5
CLONE_NEWNET = 0x40000000


def batch(commands: list[str], *options: str) -> None:
    subprocess.run(["ip", *options, "-force", "-batch", "-"], text=True, check=True,
                   input="".join(command + "\n" for command in commands))


@contextmanager
def inside(name: str) -> Iterator[None]:
    setns = ctypes.CDLL(None).setns
    with open("/proc/self/ns/net") as home, open(f"/run/netns/{name}") as there:
        if setns(there.fileno(), CLONE_NEWNET):
            sys.exit(f"cannot enter {name}")
        try:
            yield
        finally:
            setns(home.fileno(), CLONE_NEWNET)


@contextmanager
def pods(count: int) -> Iterator[list[str]]:
    """Namespaces that each have a veth pair to one more, and send nothing; yields their names."""
    hub = f"dps-bench-{os.getpid()}"
    names = [f"{hub}-{i}" for i in range(count)]
    try:
        batch([f"netns add {name}" for name in (hub, *names)])
        for name in (hub, *names):
            with inside(name), open("/proc/sys/net/ipv6/conf/default/disable_ipv6", "w") as knob:
                knob.write("1")
        batch([f"link add pod{i} up type veth peer name eth0 netns {name}"
               for i, name in enumerate(names)], "-n", hub)
        for i, name in enumerate(names):
            with inside(name):
                batch(["link set lo up", "link set eth0 up",
                       f"address add 10.{i // 250}.{i % 250}.2/24 dev eth0"])
        yield names
    finally:
        batch([f"netns delete {name}" for name in (hub, *names)])


@contextmanager
def servers(names: list[str]) -> Iterator[None]:
    """A process in each namespace, which has a listener and a UDP socket."""
    with ExitStack() as processes:
        for name in names:
            with inside(name), socket.create_server(("", 80)) as tcp, \
                    socket.socket(type=socket.SOCK_DGRAM) as udp:
                udp.bind(("", 53))
                process = subprocess.Popen(["sleep", "900"], pass_fds=[tcp.fileno(), udp.fileno()])
            processes.callback(process.wait)
            processes.callback(process.kill)
        yield


def check_coverage(count: int) -> None:
    """A run that had left namespaces out would be cheap for the wrong reason."""
    subprocess.run([DPSCOPE, "diagnose", "-d", "0.2", "--force", "-o", "pods.dps"], check=True,
                   stdout=subprocess.DEVNULL)
    report = json.loads(subprocess.check_output([DPSCOPE, "report", "pods.dps", "--json"]))
    for metric in ("nic.rx_packets", "drop.tcp_listen_drops"):
        seen = {entry["labels"].get("netns") for entry in report["series"]
                if entry["metric"] == metric}
        if len(seen) <= count:
            sys.exit(f"{metric} was read in only {len(seen)} namespaces")


def add_row(title: str, count: int) -> None:
    check_coverage(count)
    command = ["prlimit", "--nofile=1024:", DPSCOPE, "diagnose", "-d", str(SECONDS)]
    cost = median([measure(command) for _ in range(ROUNDS)])
    row(title, f"{cost.wall_s - SECONDS:.2f} s", f"{cost.cpu_s / SECONDS:.1%} of a core",
        f"{cost.peak_mib:.0f} MiB")


def namespaces() -> None:
    """The whole of a run, its start included, with a soft limit of 1,024 descriptors."""
    table("Namespaces", f"Beyond the {SECONDS} s", "CPU", "Peak memory")
    add_row("the host's", 0)
    with pods(N_NAMESPACES) as names:
        add_row(f"{N_NAMESPACES} more, each with a veth pair", N_NAMESPACES)
        with servers(names):
            add_row("each also with a process, a listener and a UDP socket", N_NAMESPACES)
