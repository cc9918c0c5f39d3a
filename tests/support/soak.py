"""Makes and ends interfaces, processes and BPF programs under the commands that run for ever, and
fails if their memory or descriptors grow.  All happens in network and PID namespaces of its own.

    soak.py SECONDS [ALLOWED_KIB]
"""
import ctypes
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import deque
from pathlib import Path

from harness import DPSCOPE, count_ticks, run, wait_for

ROUND_SECONDS = 0.1
LIFE_ROUNDS = 6
SOURCES = ["-s", "+bpf", "--interface", "*", "--match", "sleep", "-i", "100ms"]
SPARE_DESCRIPTORS = 8  # For the processes that run this, and what is opened on first use.
GRPC, METRICS = "127.0.0.1:50051", "127.0.0.1:50052"

CHURNED = {'interface="churn', 'name="churn', 'name="sleep"'}

BPF_PROG_TYPE_XDP, BPF_XDP = 6, 37
RETURN_XDP_PASS = struct.pack("=BBhiBBhi", 0xB7, 0, 0, 2, 0x95, 0, 0, 0)
libbpf = ctypes.CDLL("libbpf.so.1")


class Crowd:
    """What one round brings: a veth pair, an XDP program on it, and two processes."""

    def __init__(self, number):
        self.name = f"churn{number}"
        run("ip", "link", "add", self.name, "up", "type", "veth", "peer", "name", f"peer{number}")
        program = libbpf.bpf_prog_load(
            BPF_PROG_TYPE_XDP, self.name.encode(), b"GPL", RETURN_XDP_PASS, ctypes.c_size_t(2), None
        )
        link = libbpf.bpf_link_create(program, socket.if_nametoindex(self.name), BPF_XDP, None)
        self.descriptors = [program, link]
        assert min(self.descriptors) >= 0, self.descriptors
        self.processes = [subprocess.Popen(["sleep", f"{number + 100}"]) for _ in range(2)]

    def leave(self):
        for descriptor in self.descriptors:
            os.close(descriptor)
        for process in self.processes:
            process.kill()
            process.wait()
        run("ip", "link", "delete", self.name)


def start(*args):
    """Returns when it has sampled.  What it says after that is thrown away."""
    process = subprocess.Popen([DPSCOPE, *args], stdout=subprocess.PIPE)
    if args[0] == "record":
        wait_for(lambda: count_ticks("ring"), "a sample")
    else:
        assert process.stdout.readline()
    subprocess.Popen(["cat"], stdin=process.stdout, stdout=subprocess.DEVNULL)
    return process


def start_all():
    server = subprocess.Popen(
        [DPSCOPE, "serve", *SOURCES, "--grpc", GRPC, "--metrics", METRICS],
        stderr=subprocess.PIPE, text=True,
    )
    while GRPC not in (line := server.stderr.readline()):
        assert line, "serve has ended"
    return {
        "record": start("record", *SOURCES, "--keep", "20s", "-o", "ring"),
        "top": start("top", *SOURCES, "--json"),
        "watcher": start("top", "-r", GRPC, "--json"),
        "serve": server,
    }


def private_kib(process):
    assert process.poll() is None, f"{process.args} has ended"
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def count_descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


def scrape():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{METRICS}/metrics", timeout=60) as reply:
        return reply.read().decode()


def churn(watched, seconds):
    """Returns each command's memory after each round."""
    history = {name: [] for name in watched}
    crowds, seen, number, end = deque(), set(), 0, time.monotonic() + seconds
    while (now := time.monotonic()) < end or number < 4 * LIFE_ROUNDS:
        crowds.append(Crowd(number := number + 1))
        if len(crowds) > LIFE_ROUNDS:
            crowds.popleft().leave()
        if number % 10 == 0:
            page = scrape()
            seen |= {label for label in CHURNED if label in page}
        time.sleep(max(now + ROUND_SECONDS - time.monotonic(), 0))
        for name, process in watched.items():
            history[name].append(private_kib(process))
    for crowd in crowds:
        crowd.leave()
    assert seen == CHURNED, f"only {seen} came to notice"
    return history


def growth(readings):
    """From the second quarter's most to the last one's least: the first is for warming up."""
    quarter = len(readings) // 4
    return max(readings[quarter:2 * quarter]), min(readings[-quarter:])


def soak(seconds, allowed_kib):
    run("ip", "link", "set", "lo", "up")
    watched = start_all()
    at_rest = {name: count_descriptors(process) for name, process in watched.items()}
    history = churn(watched, seconds)

    for name, process in watched.items():
        wait_for(lambda: count_descriptors(process) <= at_rest[name] + SPARE_DESCRIPTORS,
                 lambda: f"{name} to close {count_descriptors(process) - at_rest[name]} more")
        early, late = growth(history[name])
        print(f"{name}: {len(history[name])} rounds, {early} to {late} KiB, "
              f"{at_rest[name]} to {count_descriptors(process)} descriptors")
        assert late - early <= allowed_kib, f"the memory of {name} has grown"
    for name, process in watched.items():
        process.terminate()
        assert process.wait() in (0, -signal.SIGTERM), name


if __name__ == "__main__":
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--net", "--pid", "--mount-proc", "--kill-child",
                              sys.executable, "-B", *sys.argv])
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        soak(float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 64)
