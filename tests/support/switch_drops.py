"""What a real switch says that it has lost, in a dump and through the live source."""
import json
from collections import Counter

from flows import by_cause
from harness import DPSCOPE, dpscope, report, select


def dumped(switch, dump, *args):
    """`flows drops --json` on the output of the shell commands `dump`."""
    return json.loads(switch(f"({dump}) | {DPSCOPE} flows drops --json {' '.join(args)}"))


def live(series, metric, key="value"):
    """The packets of each cause."""
    packets = Counter()
    for entry in select(series, metric):
        packets[entry["labels"]["cause"]] += entry[key] or 0
    return +packets


def lost_during(switch, dump, sends, *args):
    """Sends each (port, count, packet), and returns what was lost meanwhile by cause, first in the
    dumps before and after, and then in the recording run.dps."""
    script = "".join(f"ovs-appctl netdev-dummy/receive {port} {f'{packet!r} ' * count};"
                     for port, count, packet in sends) + "ovs-appctl revalidator/wait;" * 2
    before = by_cause(dumped(switch, dump, *args)["causes"])
    dpscope("record", "-s", "ovs", "--force", "-o", "run.dps", "--", "bash", "-ec", script,
            env=switch.env)
    return (by_cause(dumped(switch, dump, *args)["causes"]) - before,
            live(report("run.dps")["series"], "ovs.drop_packets", "total"))
