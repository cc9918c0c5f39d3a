"""Real datapath flows, and what `dpscope flows explain` says of them."""
import json
from pathlib import Path

from harness import dpscope


def session(switch, *bridges, verbose=True, names=False):
    """A terminal's session that shows all that explain needs."""
    ofctl = "ovs-ofctl -O OpenFlow15" + " --names" * names
    commands = ["ovs-appctl dpif/show"]
    for bridge in bridges:
        commands += [f"{ofctl} {what} {bridge}"
                     for what in ("show", "dump-groups", "dump-tlv-map", "dump-flows")]
    rules = switch(";".join(f"echo '$ {command}'; {command}" for command in commands))
    return rules, switch("ovs-appctl dpctl/dump-flows" + " -m" * verbose)


def explain(rules, datapath, *args, **options):
    Path("rules").write_text(rules)
    Path("datapath").write_text(datapath)
    return dpscope("flows", *("-i", "rules") * bool(rules), "-i", "datapath", "explain", *args,
                   **options)


def explained(rules, datapath, *args):
    """The JSON of each flow, in the order of the dump."""
    found = json.loads(explain(rules, datapath, "--json", "--all", *args).stdout)["flows"]
    return sorted(found, key=lambda flow: flow["line"])
