"""Runs the live tests of follow, and reads its JSON.

A test is a generator in three parts:

    @scenario()
    def test_something(case):
        site = Site(case.host)      # It builds namespaces of its own,
        yield
        site.client.send_udp(...)   # sends while follow runs,
        paths = yield
        assert paths.counts() == ...    # and gets the paths that touch its namespaces.

Starting follow takes longer than most tests do.  So the selected tests that have the same filter
and options share a run, which the first of them makes.  `pytest -k` gives a test a run of its own.
"""
import contextlib
import functools
import inspect
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

from harness import DPSCOPE, TIMEOUT, need_root, wait_for
from hosts import OURS, Host

SCENARIOS_IN_A_RUN = 32  # Their paths must stay below the limit of those that are listed.
LATE_SEGMENTS = {"TCP_OLD_DATA", "TCP_OLD_ACK", "TCP_OLD_SEQUENCE", "TCP_INVALID_SEQUENCE",
                 "TCP_RFC7323_PAWS", "TCP_RFC7323_PAWS_ACK"}
THIS_PROCESS = (Path("/proc/self/comm").read_text().strip(), os.getpid())


class Hop:
    def __init__(self, entry, roles):
        self.netns = entry["netns"]
        self.name = f"{roles.get(self.netns, self.netns)}/{entry['interface']} {entry['direction']}"
        self.qdisc, self.via = entry.get("qdisc"), entry.get("via")
        latency = entry.get("latency") or {}
        self.timed, self.median_ns = latency.get("count", 0), latency.get("p50_ns")
        self.rewrites = read_rewrites(entry, self.name)


def read_rewrites(entry, place):
    """As {(place, what, from, to): packets}, without a "from" or a "to" that is absent."""
    return {(place, rewrite["what"], *filter(None, (rewrite["from"], rewrite["to"]))):
            rewrite["packets"] for rewrite in entry["rewrites"]}


class FollowedPath:
    """With Hop and Result, all that knows the keys of the JSON."""

    def __init__(self, entry, roles):
        end = entry["end"]
        self.protocol, self.packets = entry["protocol"], entry["packets"]
        self.segments, self.bytes = entry["segments"], entry["bytes"]
        self.unread = end.get("unread_packets", 0)
        self.wait = end.get("latency")
        self.hops = [Hop(hop, roles) for hop in entry["hops"]]
        self.route = ", ".join(hop.name for hop in self.hops)
        self.namespaces = {end.get("netns"), *(hop.netns for hop in self.hops)}
        self.kind, self.reason = end["kind"], end.get("reason")
        # On a stalled machine a segment may come late or twice.  It has arrived all the same.
        self.is_discarded_by_tcp = self.kind == "dropped" and self.reason in LATE_SEGMENTS
        self.place = roles.get(end.get("netns"), end.get("netns"))
        self.qdisc, self.socket = end.get("qdisc"), end.get("socket")
        self.readers = {(reader.get("process"), reader.get("pid"))
                        for reader in end.get("readers", [])}
        self.flows = {(flow.get("source"), flow.get("destination"), flow.get("destination_port")):
                      flow["packets"] for flow in entry["flows"]}
        self.rewrites = read_rewrites(end, "end")
        for hop in self.hops:
            self.rewrites.update(hop.rewrites)

    def hop(self, name):
        (hop,) = [hop for hop in self.hops if hop.name == name]
        return hop

    def __repr__(self):
        return (f"{self.packets} {self.protocol} {list(self.flows)[:2]}: {self.route}: {self.kind} "
                f"{self.reason or self.socket or ''} in {self.place} {self.rewrites or ''}")


class Paths(list):
    def where(self, **values):
        return Paths(path for path in self
                     if all(getattr(path, key) == value for key, value in values.items()))

    def to(self, *hosts):
        """The paths with a flow to one of these addresses."""
        return Paths(path for path in self if any(flow[1] in hosts for flow in path.flows))

    def one(self):
        assert len(self) == 1
        return self[0]

    def counts(self, unit="packets"):
        """As {"a/eth0 out, b/eth0 in: dropped NO_SOCKET": 5}."""
        counts = Counter()
        for path in self:
            end = "delivered" if path.is_discarded_by_tcp else f"{path.kind} {path.reason or ''}"
            counts[f"{path.route}: {end}".strip()] += getattr(path, unit)
        return dict(counts)

    def rewrites(self):
        return dict(sum((Counter(path.rewrites) for path in self), Counter()))

    def changes(self):
        """Which kinds of rewrite there are, and where."""
        return {rewrite[:2] for rewrite in self.rewrites()}


class Result:
    def __init__(self, text):
        self.json = json.loads(text)
        totals = self.json["totals"]
        self.followed, self.sampled_out = totals["followed_packets"], totals["sampled_out_packets"]

    def paths(self, roles):
        """All paths.  `roles` has the names to show for namespaces."""
        return Paths(FollowedPath(entry, roles) for entry in self.json["paths"])


class Follower:
    """dpscope follow in the background.  It has attached once its command runs, and that command
    ends when a pipe is closed."""

    def __init__(self, stack, *arguments):
        os.mkfifo("gate")
        self.stdout, self.stderr = Path("follow.out"), Path("follow.err")
        with self.stdout.open("w") as stdout, self.stderr.open("w") as stderr:
            self.process = subprocess.Popen([DPSCOPE, "follow", *arguments, "--", "cat", "gate"],
                                            stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)
        self.gate = stack.enter_context(wait_for(self.open_gate, "follow to start its command"))
        os.unlink("gate")

    def open_gate(self):
        assert self.process.poll() is None, self.stderr.read_text()
        with contextlib.suppress(OSError):
            return open(os.open("gate", os.O_WRONLY | os.O_NONBLOCK), "w")

    def finish(self):
        """Returns what it has printed."""
        self.gate.close()
        assert self.process.wait(TIMEOUT) == 0, self.stderr.read_text()
        return self.stdout.read_text()


class Case:
    """What one test owns.  In its last part, `result` is that of the whole run."""

    def __init__(self, stack):
        self.stack, self.roles = stack, {}
        self.steps = self.result = self.error = None

    def host(self, role):
        host = Host(role, self.stack)
        self.roles[host.name] = role
        return host

    def spawn(self, *argv, **options):
        process = self.stack.enter_context(subprocess.Popen(list(map(str, argv)), **options))
        self.stack.callback(process.kill)
        return process

    def advance(self, value=None):
        """Runs the test's next part.  A failure is kept until it is that test's turn."""
        if self.error:
            return
        try:
            self.steps.send(value)
        except StopIteration:
            assert value is not None, "a scenario yields twice"
        except Exception as error:
            error.add_note("\n".join(["Its paths:", *map(repr, value or [])]))
            self.error = error

    def check(self, result):
        self.result = result
        self.advance(Paths(path for path in result.paths(self.roles)
                           if path.namespaces & self.roles.keys()))


def run_together(items, arguments):
    """Returns the error of each test, or None."""
    with contextlib.ExitStack() as stack:
        cases = [Case(stack) for _ in items]
        for case, item in zip(cases, items):
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            case.steps = item.function.steps(case, **parameters)
            case.advance()
        follower = Follower(stack, "--json", *arguments)
        for case in cases:
            case.advance()
        result = Result(follower.finish())
        for case in cases:
            case.check(result)
    ours = {name for case in cases for name in case.roles}
    strays = [path for path in result.paths({}) if not path.namespaces & ours]
    if strays and not cases[0].error:
        cases[0].error = AssertionError(f"paths in no test's namespaces: {strays}")
    return {item: case.error for item, case in zip(items, cases)}


outcomes = {}


def scenario(expression=OURS, *options):
    """Makes a test of a generator.  Its parameters are `case` and those of `parametrize`."""
    arguments = (*options, expression)

    def decorate(steps):
        @functools.wraps(steps)
        def test(request, **_):
            need_root("network namespaces and BPF")
            if request.node not in outcomes:
                items = request.session.items
                alike = [item for item in items[items.index(request.node):]
                         if getattr(item.function, "arguments", None) == arguments]
                outcomes.update(run_together(alike[:SCENARIOS_IN_A_RUN], arguments))
            if error := outcomes.pop(request.node):
                raise error

        case, *others = inspect.signature(steps).parameters.values()
        test.__signature__ = inspect.Signature([case.replace(name="request"), *others])
        test.steps, test.arguments = steps, arguments
        return test

    return decorate
