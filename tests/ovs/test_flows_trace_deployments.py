"""`trace` against ofproto/trace, on other controllers' kinds of pipeline in each form of dump."""
import contextlib
import itertools
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from deployments import DEPLOYMENTS, install
from oracle import Oracle, ports_of, steps_of, traces
from switch import RELEASES

N_PACKETS = 120

# The command for flows, and the options of that for groups.
FORMS = [("ovs-ofctl dump-flows", ""),
         ("ovs-ofctl -O OpenFlow13 --rsort dump-flows", "-O OpenFlow13"),
         ("ovs-ofctl -O OpenFlow15 --names --no-stats dump-flows", "-O OpenFlow15 --names"),
         ("ovs-appctl bridge/dump-flows", "-O OpenFlow15")]


def save(switch, commands):
    Path("paste").write_text(switch(";".join(f"echo '$ {one}'; {one}" for one in commands)))


def traced(answers, bridges):
    """Pairs of dpscope's trace and the switch's."""
    for bridge in bridges:
        lines = [line for own, line in answers if own == bridge]
        for line, trace in zip(lines, traces(lines, "-i", "paste", "--bridge", bridge)):
            yield trace, answers[bridge, line]


def verdict_of(answer):
    return ("delivered" if answer.outputs or answer.n_tunnelled else
            "controller" if answer.to_controller else "dropped")


def check_all(trace, answer, tables):
    what = f"{trace['packet']}\n{trace['answer']}\n{answer.text}"
    steps = [(str(tables.index(table)) if table in tables else table, *rest)
             for table, *rest in steps_of(trace)]
    if "NORMAL" in answer.text:
        assert trace["verdict"] == "unknown" and not Counter(steps) - Counter(answer.steps), what
        return
    # The outer packet of each tunnel misses in br-phy.
    assert Counter(steps + [("0", None, None)] * answer.n_tunnelled) == Counter(answer.steps), what
    tunnels = [port for port in ports_of(trace) if re.search("vxlan|-tun", port)]
    assert [port for port in ports_of(trace) if port not in tunnels] == answer.outputs, what
    assert (trace["verdict"], len(tunnels)) == (verdict_of(answer), answer.n_tunnelled), what


@pytest.mark.parametrize("name, release", zip(DEPLOYMENTS, itertools.cycle(RELEASES)),
                         indirect=["release"])
def test_packets_go_as_in_open_vswitch_whatever_the_form_of_the_dump(switch, name):
    deployment, chance = DEPLOYMENTS[name], random.Random(name)
    bridges = deployment.bridges
    install(switch, deployment)
    with contextlib.closing(Oracle(switch)) as oracle:
        answers = {packet: oracle.trace(*packet)
                   for packet in (deployment.packet(chance) for _ in range(N_PACKETS))}
    assert {"delivered", "dropped"} <= set(map(verdict_of, answers.values()))

    for flows, groups in FORMS:
        save(switch, ["ovs-appctl dpif/show"]
             + [f"{command} {bridge}" for bridge in bridges
                for command in (flows, f"ovs-ofctl {groups} dump-groups")])
        for trace, answer in traced(answers, bridges):
            check_all(trace, answer, [table for one in bridges.values() for table in one.tables])

    # Here no port has a type, and only the flows call tables by name.
    save(switch, [f"ovs-ofctl {command} {bridge}" for bridge in bridges
                  for command in ("show", "--names dump-flows", "dump-groups")])
    for trace, answer in traced(answers, bridges):
        is_open = re.search(r'NORMAL|group:|\n +bridge\("(?!br-phy)|\nbridge.*\n(.+\n)*\nbridge',
                            answer.text)
        assert trace["verdict"] in (verdict_of(answer), is_open and "unknown"), answer.text
