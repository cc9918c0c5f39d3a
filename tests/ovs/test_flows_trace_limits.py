"""`trace` on pipelines that would never end, or would fill the memory."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import DPSCOPE


def repeated(action):
    """Runs it 16 million times."""
    return ("table=0 actions=" + ",".join(["resubmit(,1)"] * 4000)
            + "\ntable=1,ip actions=" + ",".join([action] * 4000))


def with_groups(groups):
    return "\n".join(["$ ovs-ofctl dump-flows br0", " actions=group:1",
                      "$ ovs-ofctl dump-groups br0", *groups])


ENDLESS = {
    "forks": "ip actions=ct(table=0),ct(table=0),ct(table=0)",
    "stack": repeated("push:NXM_NX_REG0[],pop:NXM_NX_REG1[]"),
    "action set": repeated("write_actions(" + "set_field:1->reg0," * 9 + "output:2)"),
    "groups in groups": with_groups(
        [f" group_id={n},type=all" + f",bucket=actions=group:{n + 1}" * 2 for n in range(1, 60)]),
    "watched ports": with_groups([" group_id=1,type=select" + "".join(
        f",bucket=watch_port:{n},actions=output:{n}" for n in range(2, 20000))]),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_trace_names_its_limit_and_stays_small(name):
    Path("flows").write_text(ENDLESS[name] + "\n")
    command = [DPSCOPE, "flows", "-i", "flows", "trace", "--json", "in_port=1,tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        text = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    trace = json.loads(text)
    assert (status, trace["verdict"]) == (0, "unknown") and "limit" in trace["answer"]
    # Sanitizers take some of this.
    assert len(text) < 100_000 and usage.ru_maxrss < 800_000
