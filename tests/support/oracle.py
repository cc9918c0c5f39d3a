"""Asks a running ovs-vswitchd for `ofproto/trace`, to hold dpscope's traces against it."""
import glob
import json
import re
import socket
from dataclasses import dataclass
from pathlib import Path

from harness import dpscope

# A miss may show as one of the switch's internal flows, which match on reg0.
LOOKUP = re.compile(r"( *\d+)\. (?:No match\.|reg0=0x[123], priority 0$"
                    r"|.*priority (\d+)(?:, cookie (0x\w+))?$)")


@dataclass
class Answer:
    text: str
    steps: list      # (table, priority, cookie), with None for the last two in a miss.
    outputs: list    # The names of the ports, sorted.  A tunnel has none, and is counted apart.
    n_tunnelled: int
    to_controller: bool
    is_cut: bool     # ofproto/trace has stopped at a recirculation, such as one for MPLS.


def split_actions(text):
    """The items of a list, of which brackets hold each together."""
    items, depth = [""], 0
    for letter in text:
        depth += (letter in "({") - (letter in ")}")
        if letter == "," and not depth:
            items.append("")
        else:
            items[-1] += letter
    return items


def datapath_ports(actions):
    for action in split_actions(actions):
        name, _, inner = action.partition("(")
        if name == "tnl_push":
            return
        if name.isdigit():
            yield int(name)
        elif name in ("clone", "check_pkt_len", "gt", "le"):
            yield from datapath_ports(inner[:-1])


class Oracle:
    def __init__(self, switch):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(glob.glob(f"{switch.directory}/ovs-vswitchd.*.ctl")[0])
        self.log = Path(switch.directory) / "ovs-vswitchd.log"
        self.names = {int(number): name for name, number in
                      re.findall(r"^ +(\S+) \d+/(\d+):", self.ask("dpif/show"), re.M)}

    def ask(self, command, *arguments):
        self.socket.sendall(json.dumps({"id": 0, "method": command, "params": arguments}).encode())
        data = b""
        while True:
            more = self.socket.recv(1 << 20)
            assert more, ("ovs-vswitchd has gone", arguments, self.log.read_text()[-500:])
            data += more
            try:
                reply = json.loads(data) if data.endswith(b"}") else None
            except ValueError:
                continue
            if reply:
                assert not reply["error"], (arguments, reply["error"])
                return reply["result"]

    def trace(self, bridge, line):
        """'line' is one of a file for --packets."""
        packet, *states = line.split(" --ct-next ")
        text = self.ask("ofproto/trace", bridge, packet,
                        *(word for state in states for word in ("--ct-next", state)))
        lookups = filter(None, map(LOOKUP.match, text.splitlines()))
        actions = re.findall(r"^Datapath actions: (.*)", text, re.M)
        return Answer(text,
                      [(found[1].strip(), found[2] and int(found[2]),
                        found[2] and (found[3] or "0x0")) for found in lookups],
                      sorted(self.names[port] for own in actions for port in datapath_ports(own)),
                      text.count("output to native tunnel"),
                      any("controller(" in own for own in actions) or
                      bool(re.search(r"^ +controller\(.*pause", text, re.M)),
                      sum(own.count("recirc(") for own in actions) >= len(actions))

    def close(self):
        self.socket.close()


def traces(lines, *args):
    """What dpscope says of each line."""
    Path("packets").write_text("".join(f"{line}\n" for line in lines))
    found = dpscope("flows", *args, "trace", "--packets", "packets", "--json").stdout.splitlines()
    assert len(found) == len(lines)
    return [json.loads(line) for line in found]


def steps_of(trace):
    return [(step["table"], step["priority"], step["cookie"]) for step in trace["steps"]]


def ports_of(trace):
    return sorted(output["port"] for output in trace["outputs"])
