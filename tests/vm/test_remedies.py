"""Whatever a refusal of perf or of probes tells the user to do must then work."""
import re
import shutil

import pytest

from harness import BUILD, PARANOID, need_paranoid
from cli.test_privileges import ROOTS, User, programs  # noqa: F401
from source.test_trace_calls import HAS_UPROBE_MULTI

pytestmark = pytest.mark.vm_ci


def complaint(programs, command, capabilities, level):  # noqa: F811
    """What dpscope says that it is denied, or None."""
    need_paranoid(level)
    end = "-d 10ms" if ROOTS in command else f"-- {programs}/calls obey"
    done = User(programs, capabilities).run(f"{command} -q -o /dev/null {end}")
    found = re.search(r"(denied|not permitted) \((.*)\)$", done.stderr.decode(), re.M)
    assert found or done.returncode in (0, 3), done.stderr  # 3 is the workload's own status.
    return found and found[2]


@pytest.fixture(autouse=True)
def workload(programs):  # noqa: F811
    shutil.copy(BUILD / "tests" / "trace" / "calls", programs)


@pytest.mark.parametrize("command, n_ways", [
    ("record -s perf -e cs", 3),
    ("record -s perf -e cs -a", 3),
    ("record -s perf -e cs --sample=10", 3),
    (f"record -s perf -e cs {ROOTS}", 2),
    ("profile -s memory", 2),
], ids=["own", "whole CPUs", "sampled", "another user's", "stacks"])
def test_each_way_out_of_debians_default_works(programs, command, n_ways):  # noqa: F811
    assert int(PARANOID.read_text()) == 3
    remedy = complaint(programs, command, ["PERFMON", "BPF"], 3)
    ways = [(re.findall(r"CAP_(\w+)", way), re.findall(r"to (\d)", way))
            for way in remedy.split(", or ")]
    assert len(ways) == n_ways, remedy
    for capabilities, levels in ways:
        assert not complaint(programs, command, capabilities, int(levels[0]) if levels else 3)


def test_the_remedy_for_calls_holds_on_this_kernel(programs):  # noqa: F811
    command = "profile -s memory -F 0 --instrument ^t_leaf$"
    remedy = complaint(programs, command, ["PERFMON", "BPF"], 3)
    assert re.fullmatch(r"needs root or CAP_SYS_ADMIN; from Linux 6.10, also CAP_BPF and "
                        r"CAP_PERFMON with kernel.perf_event_paranoid at 2 or less", remedy)
    assert not complaint(programs, command, ["SYS_ADMIN"], 3)
    assert complaint(programs, command, ["PERFMON", "BPF"], 2) == (
        None if HAS_UPROBE_MULTI else remedy)
