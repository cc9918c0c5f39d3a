"""The commands of `dpscope flows` that have a goal for their speed, and whether they answer right.

They read the files "dump", "sb.db" and "nb.db" of tests/tools/ovn-lab.  The right answers come from
ofproto/trace, from the text of the dump, and from the packets that the lab sends.
"""
import json
import random
import re
import statistics
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import DPSCOPE, LAB_PORTS, LAB_SWITCHES, measure, median, row, table

ROUNDS = 7
N_PACKETS = 10_000
N_ASKED = 200

PARSE_FLOWS = ["ovs-ofctl", "parse-flows", "headless"]
DATABASES = "--ovnsb-db sb.db --ovnnb-db nb.db"
ARCHIVE = "sosreport.tar.xz"
MEMBERS = {"dump": "sos_commands/openvswitch/ovs-ofctl_dump-flows_br-int",
           "sb.db": "var/lib/ovn/ovnsb_db.db",
           "nb.db": "var/lib/ovn/ovnnb_db.db"}

ROUTER_MAC = "02:ff:00:00:00:01"

# Of each sort, two ports on each of eight switches send eight packets.
LOST_BY_KIND = {"port_security": 128, "router_policy": 128}

LOOKUP = re.compile(r"^ *(\d+)\. (?:No match\.|.*priority (\d+)(?:, cookie (0x\w+))?$)", re.M)


@dataclass
class SwitchTrace:
    """What ofproto/trace said of a packet, and how long ovs-appctl took."""
    text: str
    wall_s: float


def make_packets(ofports: dict[str, str]) -> list[str]:
    """Packets from port to port, across the router.  The lab's ACLs let about half of them pass."""
    chance = random.Random(1)
    packets = []
    for _ in range(N_PACKETS):
        switch = chance.randint(1, LAB_SWITCHES)
        # The last port of each switch is on another chassis.
        source, target = (chance.randint(1, LAB_PORTS - 1) for _ in range(2))
        packets.append(f"in_port={ofports[f's{switch}p{source}']},tcp,"
                       f"dl_src=02:00:00:00:{switch:02x}:{source:02x},dl_dst={ROUTER_MAC},"
                       f"nw_src=10.0.{switch}.{source},"
                       f"nw_dst=10.0.{switch % LAB_SWITCHES + 1}.{target},nw_ttl=64,"
                       f"tp_dst={chance.choice([22, 80, 443, 9999])}")
    return packets


def ask_switch(directory: str) -> list[SwitchTrace]:
    """Writes the file "packets", and has the lab's running switch trace the first of them."""
    ports = subprocess.check_output(["ovs-ofctl", "show", f"unix:{directory}/br-int.mgmt"],
                                    text=True)
    packets = make_packets({name: number for number, name in re.findall(r"(\d+)\((\w+)\):", ports)})
    Path("packets").write_text("".join(f"{packet}\n" for packet in packets))
    pid = int(Path(directory, "ovs-vswitchd.pid").read_text())
    command = ["ovs-appctl", "-t", f"{directory}/ovs-vswitchd.{pid}.ctl", "ofproto/trace", "br-int"]
    traces = []
    for packet in packets[:N_ASKED]:
        start = time.monotonic()
        text = subprocess.check_output([*command, packet], text=True)
        traces.append(SwitchTrace(text, time.monotonic() - start))
    return traces


def write_archive() -> None:
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path, name in MEMBERS.items():
            archive.add(path, f"sosreport/{name}")


def command_of(arguments: str) -> list[str]:
    return [DPSCOPE, "flows", *arguments.split()]


def output_of(arguments: str) -> str:
    done = subprocess.run(command_of(arguments), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"dpscope flows {arguments} failed: {done.stderr}")
    return done.stdout


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what}: dpscope has {found}, and not {expected}")


def check_trace(ours: dict[str, Any], theirs: SwitchTrace) -> None:
    require(f"the flows that {ours['packet']} hits",
            [(step["table"], step["priority"], step["cookie"]) for step in ours["steps"]],
            [(number, int(priority), cookie or "0x0") if priority else (number, None, None)
             for number, priority, cookie in LOOKUP.findall(theirs.text)])
    is_sent = re.search(r"^Datapath actions: (.*,)?\d+$", theirs.text, re.M)
    require(f"the verdict on {ours['packet']}", ours["verdict"],
            "delivered" if is_sent else "dropped")


def check_packets(arguments: str, traces: list[SwitchTrace]) -> None:
    """A packet that the switch was not asked about has its verdict from the lab's ACLs."""
    for ours, theirs in zip(output_of(f"{arguments} --json").splitlines(), traces):
        check_trace(json.loads(ours), theirs)
    packets = Path("packets").read_text().splitlines()
    lines = output_of(arguments).splitlines()
    require("the number of traces", len(lines), len(packets))
    for line, packet in zip(lines, packets):
        require(f"the verdict on {packet}", line.split()[0],
                "delivered" if packet.endswith(("=80", "=443")) else "dropped")


def check_drops(arguments: str) -> None:
    drops = json.loads(output_of(f"{arguments} --json"))
    for kind, packets in LOST_BY_KIND.items():
        require(f"the packets lost by {kind}", drops["kinds"].get(kind), packets)
    policies = [cause["cause"] for cause in drops["causes"] if cause["kind"] == "router_policy"]
    require("whether the policy is named", ["203.0.113.66" in name for name in policies], [True])


def check_owners(arguments: str, flows: list[str]) -> None:
    """In the lab, only ACLs have conjunctions."""
    kinds = {kind["kind"]: kind["flows"]
             for kind in json.loads(output_of(f"{arguments} --json"))["kinds"]}
    require("the sum of all kinds of owners", sum(kinds.values()), len(flows))
    require("the flows of no known owner", kinds.get("unknown", 0), 0)
    require("whether ACLs own as many flows as there are clauses",
            kinds["acl"] >= sum("conjunction(" in flow for flow in flows), True)


def check_totals(flows: list[str]) -> None:
    summary = json.loads(output_of("-i dump summary --json"))
    counts = [int(count) for count in re.findall(r"n_packets=(\d+)", "".join(flows))]
    require("the flows, packets and flows hit",
            [summary[key] for key in ("flows", "packets", "hit")],
            [len(flows), sum(counts), sum(map(bool, counts))])
    require("the flows in the groups of logic",
            sum(map(int, re.findall(r"\( x (\d+) \)", output_of("-i dump logic")))), len(flows))


def input_mib(arguments: str) -> float:
    """The unpacked size of the files that a command reads."""
    words = arguments.split()
    paths = MEMBERS if ARCHIVE in words else {*MEMBERS, "packets"} & set(words)
    return sum(Path(path).stat().st_size for path in paths) / 2**20


def answers(traces: list[SwitchTrace]) -> None:
    """All commands in turn, so that a busy spell of the machine slows them alike."""
    write_archive()
    flows = Path("headless").read_text().splitlines()
    packet = Path("packets").read_text().partition("\n")[0]
    trace, packets = f"trace {packet}", "-i dump trace --packets packets"

    check_totals(flows)
    check_packets(packets, traces)
    for inputs in (f"-i dump {DATABASES}", f"-i {ARCHIVE}"):
        check_drops(f"{inputs} drops")
        check_owners(f"{inputs} owners", flows)
    for inputs in ("-i dump", f"-i {ARCHIVE}"):
        check_trace(json.loads(output_of(f"{inputs} {trace} --json")), traces[0])

    # What is done, its arguments, and the goal for its speed.
    work = [("one `trace`", f"-i dump {trace}", "8x"),
            ("`drops` with names", f"-i dump {DATABASES} drops", "6x"),
            ("`owners`", f"-i dump {DATABASES} owners", "6x"),
            ("`summary`", "-i dump summary", "20x"),
            ("`logic`", "-i dump logic", "20x"),
            ("one `trace`, from the archive", f"-i {ARCHIVE} {trace}", "none"),
            ("`drops`, from the archive", f"-i {ARCHIVE} drops", "none"),
            ("`owners`, from the archive", f"-i {ARCHIVE} owners", "none")]
    commands = [PARSE_FLOWS, command_of(packets), *(command_of(own) for _, own, _ in work)]
    rounds = [[measure(command) for command in commands] for _ in range(ROUNDS)]
    peer, batch, *costs = (median(list(own)) for own in zip(*rounds))

    table("Work", "Time", "Peer's time", "Faster", "Goal", "Peak memory by input")
    for (name, arguments, goal), cost in zip(work, costs):
        row(name, f"{cost.wall_s * 1000:.0f} ms", f"{peer.wall_s * 1000:,.0f} ms",
            f"{peer.wall_s / cost.wall_s:.1f}x", goal,
            f"{cost.peak_mib / input_mib(arguments):.2f}")
    each_s, appctl_s = batch.wall_s / N_PACKETS, statistics.median(own.wall_s for own in traces)
    row("`trace --packets`, for each packet", f"{each_s * 1e6:.0f} µs", f"{appctl_s * 1000:.1f} ms",
        f"{appctl_s / each_s:.0f}x", "50x", f"{batch.peak_mib / input_mib(packets):.2f}")
