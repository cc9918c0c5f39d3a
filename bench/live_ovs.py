"""What watching a large Open vSwitch costs it, and us."""
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import DPSCOPE, large_ovn, measure, row, table

SECONDS = 60
DUMP = ["ovs-ofctl", "dump-flows", "br-int"]


def record(seconds: int) -> list[str]:
    return [DPSCOPE, "record", "-s", "ovs", "--force", "-o", "ovs.dps", "-d", str(seconds)]


def main_thread_s(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def longest_wait_s(control: str, command: list[str]) -> float:
    """Of another client, which asks for the version again and again while `command` runs."""
    longest_s = 0.0
    with ThreadPoolExecutor() as pool, socket.socket(socket.AF_UNIX) as client:
        client.connect(control)
        running = pool.submit(measure, command)
        while not running.done():
            start = time.monotonic()
            client.sendall(b'{"id":0,"method":"version","params":[]}')
            client.recv(4096)
            longest_s = max(longest_s, time.monotonic() - start)
            time.sleep(0.01)
    return longest_s


def periods_s() -> dict[str, float]:
    """Also makes sure that the recorder did the work, names included."""
    report = json.loads(subprocess.check_output([DPSCOPE, "report", "ovs.dps", "--json"]))
    if not any(entry["labels"].get("cause", "").startswith("ACL") for entry in report["series"]):
        sys.exit("the recording has no drop by an ACL")
    # The last sample comes at the end, whenever the one before was.
    return {entry["metric"]: SECONDS / (entry["samples"] - 1.5) for entry in report["series"]}


def live_ovs() -> None:
    with large_ovn() as directory:
        os.environ.update(OVS_RUNDIR=directory, OVN_RUNDIR=directory)
        pid = int(Path(directory, "ovs-vswitchd.pid").read_text())
        control = f"{directory}/ovs-vswitchd.{pid}.ctl"
        costs, used_s = [], []
        for command in (["sleep", str(SECONDS)], record(SECONDS), DUMP):
            before_s = main_thread_s(pid)
            costs.append(measure(command))
            used_s.append(main_thread_s(pid) - before_s)
        periods = periods_s()
        waits_s = [longest_wait_s(control, command) for command in (record(1), DUMP)]

    table("", "`record -s ovs`", "`ovs-ofctl dump-flows`")
    row("CPU of ovs-vswitchd", f"{(used_s[1] - used_s[0]) / SECONDS:.1%} of a core",
        f"{used_s[2]:.2f} s a dump")
    row("Longest wait of its other clients", *(f"{wait_s * 1000:.0f} ms" for wait_s in waits_s))
    row("Own CPU", f"{costs[1].cpu_s / SECONDS:.1%} of a core", f"{costs[2].cpu_s:.2f} s a dump")
    row("Own peak memory", *(f"{cost.peak_mib:.0f} MiB" for cost in costs[1:]))
    row("Between samples of flows; of ports",
        f"{periods['ovs.flow_packets']:.1f} s; {periods['ovs.port_rx_packets']:.1f} s", "")
