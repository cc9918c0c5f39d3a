"""`trace` against ofproto/trace itself, on random pipelines and on OVN's."""
import contextlib
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from oracle import Oracle, ports_of, steps_of, traces
from pipelines import PATCH_PORT, PORTS, Pipeline

N_PIPELINES = int(os.environ.get("DPSCOPE_TRACE_PIPELINES", "4"))
N_PACKETS = 100

# In a clone, Open vSwitch 3.5.0 starts with an empty stack and action set, against its manual and
# unlike 3.1.  ofproto/trace stops at a select group once a label has been pushed.  Both releases
# abort on a ct while there is an action set.
FLAVOURS = {
    "registers": {"stack", "loops", "mpls"},
    "conntrack": {"ct", "stack", "patch"},
    "clones": {"clone", "ct", "groups"},
    "sets": {"set", "groups", "patch"},
    "patches": {"patch", "groups", "clone", "loops"},
    "lengths": {"length", "ct", "clone"},
}


def add_bridges(switch):
    for name, peer in (("a", "b"), ("b", "a")):
        switch(f"ovs-vsctl add-br br-{name} -- set Bridge br-{name} fail-mode=secure"
               + "".join(f" -- add-port br-{name} {name}{port} -- set Interface {name}{port}"
                         f" type=dummy ofport_request={port}" for port in PORTS)
               + f" -- add-port br-{name} to-{peer} -- set Interface to-{peer} type=patch"
               f" options:peer=to-{name} ofport_request={PATCH_PORT};"
               f"ovs-ofctl add-tlv-map br-{name} '{{class=0x102,type=1,len=4}}->tun_metadata0,"
               "{class=0x102,type=2,len=32}->tun_metadata1';"
               f"ovs-ofctl mod-port br-{name} {name}1 up; ovs-ofctl mod-port br-{name} {name}3 up")


def install(switch, bridge, pipeline):
    Path("groups").write_text("".join(f"{group}\n" for group in pipeline.groups()))
    Path("flows").write_text("".join(f"{flow}\n" for flow in pipeline.flows()))
    ofctl = "ovs-ofctl -O OpenFlow15"
    switch(f"{ofctl} del-flows {bridge}; {ofctl} del-groups {bridge};"
           f"{ofctl} add-groups {bridge} groups; {ofctl} add-flows {bridge} flows")


def paste(switch, options):
    """A terminal's session that shows all of both bridges."""
    commands = ["ovs-appctl dpif/show"]
    for bridge in ("br-a", "br-b"):
        commands += [f"ovs-ofctl -O OpenFlow15 show {bridge}",
                     f"ovs-ofctl {options} dump-groups {bridge}",
                     f"ovs-ofctl {options} dump-flows {bridge}"]
    return switch(";".join(f"echo '$ {command}'; {command}" for command in commands))


def check(trace, answer, in_order):
    what = f"{trace['packet']}\n{trace['answer']}\n{answer.text}"
    if "over 64 kB of actions" in answer.text:
        # The model lacks this limit, which takes thousands of outputs to reach.
        assert steps_of(trace)[:100] == answer.steps[:100], what
        return
    if answer.is_cut:
        assert not Counter(answer.steps) - Counter(steps_of(trace)), what
        assert not Counter(answer.outputs) - Counter(ports_of(trace)), what
        return
    if answer.text.count("check_pkt_larger") > 1:
        # ofproto/trace also follows a packet that is both longer and shorter than one limit.
        assert set(steps_of(trace)) <= set(answer.steps), what
        assert set(ports_of(trace)) <= set(answer.outputs), what
        return
    arrange = list if in_order else Counter
    assert arrange(steps_of(trace)) == arrange(answer.steps), what
    assert ports_of(trace) == answer.outputs, what
    if not trace["branches"]:
        assert trace["verdict"] == ("delivered" if answer.outputs else
                                    "controller" if answer.to_controller else "dropped"), what


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_random_pipelines_go_as_in_open_vswitch(switch, flavour):
    add_bridges(switch)
    verdicts = Counter()
    with contextlib.closing(Oracle(switch)) as oracle:
        for seed in range(N_PIPELINES):
            pipeline = Pipeline(random.Random(f"{flavour} {seed}"), FLAVOURS[flavour])
            install(switch, "br-a", pipeline)
            install(switch, "br-b", Pipeline(pipeline.chance, FLAVOURS[flavour] - {"patch"}))
            version = ["-O OpenFlow15", "-O OpenFlow13", "-O OpenFlow15 --names"][seed % 3]
            Path("paste").write_text(paste(switch, version))
            packets = [pipeline.packet() for _ in range(N_PACKETS)]
            for packet, trace in zip(packets, traces(packets, "-i", "paste", "--bridge", "br-a")):
                check(trace, oracle.trace("br-a", packet), in_order=flavour != "lengths")
                verdicts[trace["verdict"]] += 1
    assert min(verdicts["delivered"], verdicts["dropped"]) > N_PIPELINES, verdicts
