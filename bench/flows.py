"""`dpscope flows` on the dump of a large OVN deployment, beside Open vSwitch's own parsers."""
import json
import random
import subprocess
import sys
from ipaddress import IPv4Address
from pathlib import Path
from typing import Callable

from flow_answers import DATABASES, PARSE_FLOWS, ROUNDS, SwitchTrace, answers, ask_switch
from rig import BENCH, DPSCOPE, large_ovn, measure, median, row, table

LEAST_FLOWS = 130_000

VIEWS = ["summary", "logic", "-f nw_dst=10.0.3.1 console", "console", "--color console", "json",
         "logic -s -c", "html", "graph"]

QUESTIONS = [f"logic {DATABASES}", "drops", "diff dump", "check"]


SIZES = (3_000, 30_000, 300_000)


def masked(chance: random.Random, bits: int) -> str:
    mask = chance.getrandbits(bits) | 1
    return f"{chance.getrandbits(bits) & mask:#x}/{mask:#x}"


def acl(chance: random.Random) -> str:
    """Prefixes of any length from 8 on, and a range of ports."""
    source, target = (f"{IPv4Address(chance.getrandbits(32))}/{chance.randint(8, 32)}"
                      for _ in range(2))
    mask = 0xffff << chance.randrange(12) & 0xffff
    return f"tcp,nw_src={source},nw_dst={target},tp_dst={chance.getrandbits(16) & mask}/{mask}"


def datapath_flow(i: int, chance: random.Random) -> str:
    """Each port has three passes of its own, with ten flows in each."""
    port, step = divmod(i // 10, 3)
    onward = [f"ct(zone={port}),recirc({3 * port + step + 1:#x})"] * 4 if step < 2 else []
    actions = chance.choice(["drop", str(chance.randint(0, port)), *onward])
    return (f"recirc_id({step and 3 * port + step:#x}),in_port({port}),eth_type(0x0800),"
            f"ipv4(src={IPv4Address(i)}), packets:{chance.randrange(999)}, bytes:0, used:1s, "
            f"actions:{actions}")


# A view, the shape of its input, and how to make flow number i of that.
GROWTH: list[tuple[str, str, Callable[[int, random.Random], str]]] = [
    ("graph --svg", "a datapath with a port for each 30 flows", datapath_flow),
    ("graph --html", "the same", datapath_flow),
    ("graph --svg", "random jumps between 250 tables",
     lambda i, chance: f"table={i % 250},reg0={i} actions=resubmit(,{chance.randrange(250)})"),
    ("check", "a mask for each flow, one exact field, one priority",
     lambda i, chance: f"reg1={i},reg0={masked(chance, 32)} actions=output:{i % 50}"),
    ("check", "prefixes and port ranges, 20 priorities",
     lambda i, chance: f"priority={i % 20},{acl(chance)} actions=output:{i % 50}"),
    ("check", "random masks of 32 bits, 1,000 priorities",
     lambda i, chance: f"priority={i % 1000},reg0={masked(chance, 32)} actions=output:{i % 50}"),
    ("check", "random masks of 128 bits, one priority",
     lambda i, chance: f"ct_label={masked(chance, 128)} actions=output:{i % 50}"),
]


def run_lab() -> tuple[str, list[SwitchTrace]]:
    """The lab's flows, and what its switch says of some packets.  Also backs up both databases."""
    with large_ovn() as directory:
        script = (f". {directory}/env; ovsdb-client backup $OVN_SB_DB >sb.db;"
                  "ovsdb-client backup $OVN_NB_DB >nb.db; ovs-ofctl dump-flows br-int")
        return subprocess.check_output(["bash", "-ec", script], text=True), ask_switch(directory)


def write_inputs(dump: str) -> int:
    """Also makes sure that dpscope does the work.  Returns the number of flows."""
    lines = [line for line in dump.splitlines(True) if " reply " not in line]
    Path("dump").write_text(dump)
    Path("tenfold").write_text("".join(f"br{i}:\n{dump}" for i in range(10)))
    Path("headless").write_text("".join(lines))  # parse-flows stops at a header.
    found = json.loads(subprocess.check_output([DPSCOPE, "flows", "--json", "dump"]))["flows"]
    if found != len(lines) or found < LEAST_FLOWS:
        sys.exit(f"the dump has {len(lines)} flows, and dpscope has found {found}")
    return len(lines)


def flows() -> None:
    """All commands in turn, so that a busy spell of the machine slows them alike."""
    dump, traces = run_lab()
    n_flows = write_inputs(dump)
    answers(traces)
    size_mib = Path("dump").stat().st_size / 2**20
    commands = [PARSE_FLOWS]
    commands += [[DPSCOPE, "flows", "-i", "dump", *view.split()] for view in VIEWS]
    commands += [[DPSCOPE, "flows", "-i", "dump", *view.split()] for view in QUESTIONS]
    rounds = [[measure(command) for command in commands] for _ in range(ROUNDS)]
    peer, *ours = (median(list(costs)) for costs in zip(*rounds))
    python = measure([str(BENCH / "ovs-flow-baseline"), "dump"])

    print(f"\n{n_flows:,} flows, {size_mib:.0f} MiB; parse-flows takes {peer.wall_s:.1f} s and "
          f"{peer.peak_mib:.0f} MiB, ovs.flow {python.wall_s:.0f} s and {python.peak_mib:.0f} MiB")
    table("View", "Time", "Faster than `parse-flows`", "Faster than `ovs.flow`",
          "Peak memory by input", "Time at ten times the size")
    for view, cost in zip(VIEWS, ours):
        tenfold = median([measure([DPSCOPE, "flows", "-i", "tenfold", *view.split()])
                          for _ in range(3)])
        row(f"`{view}`", f"{cost.wall_s * 1000:.0f} ms", f"{peer.wall_s / cost.wall_s:.1f}x",
            f"{python.wall_s / cost.wall_s:.0f}x",
            f"{cost.peak_mib / size_mib:.2f}", f"{tenfold.wall_s / cost.wall_s:.1f}x")

    table("View", "Time", "Faster than `parse-flows`", "Peak memory")
    for view, cost in zip(QUESTIONS, ours[len(VIEWS):]):
        row(f"`{view}`", f"{cost.wall_s * 1000:.0f} ms", f"{peer.wall_s / cost.wall_s:.1f}x",
            f"{cost.peak_mib:.0f} MiB")
    growth()


def growth() -> None:
    """The CPU time of views on made-up inputs, Graphviz's included, as the input grows tenfold."""
    table("View", "Input", f"{SIZES[0]:,} flows", *(f"{size:,}" for size in SIZES[1:]))
    for view, shape, make_flow in GROWTH:
        cells, last_s = [], 0.0
        for size in SIZES:
            chance = random.Random(1)
            Path("made").write_text("".join(make_flow(i, chance) + "\n" for i in range(size)))
            command = [DPSCOPE, "flows", "-i", "made", *view.split()]
            stopped = b"not checked" in subprocess.run(command, capture_output=True).stderr
            cpu_s = median([measure(command, expected_status=stopped) for _ in range(3)]).cpu_s
            cells.append((f"{cpu_s / last_s:.1f}x" if last_s else f"{cpu_s * 1000:.0f} ms")
                         + ", stops at its limit" * stopped)
            last_s = cpu_s
        row(f"`{view}`", shape, *cells)
