"""Analyses can be asked in the middle of a run, and go by what descriptors say of a metric."""
import pytest

import dps
from harness import SECOND, dpscope, report
from losses import finding, losses
from analysis.test_findings import (bpf, cpus, kinds, link, made, memory, pipe, process, reason,
                                    seconds, table, top_lines, verdict)

LINK = ["interface", "ifindex"]


def test_each_tick_has_the_findings_of_a_report_that_ends_there():
    """With a row for every analysis that keeps something of a row until it leaves."""
    queues = {("1", "0", "p0", str(n)): [[rate] * 10] for n, rate in enumerate([30000, 100, 100])}
    whole = made(
        cpus([20, 20, 100, 100, 100, 100, 30, 30, 30, 30], [10] * 10),
        memory([900] * 10),
        process([90] * 10, range(100, 200, 10)),
        bpf("filter", 3 * 10**8, 5000),
        link([5000] * 10),
        pipe(5000),
        reason("NETFILTER_DROP", [0, 0, 0, 300, 300, 300, 0, 0, 0, 0]),
        table(["drop.conntrack_drops"], ["netns"], {"": [[0, 0, 0, 0, 200, 200, 0, 0, 0, 0]]}),
        table(["qdisc.drops"], [*LINK, "kind", "handle", "parent"],
              {("eth0", "2", "netem", "1:", "root"): [[0] * 6 + [70] * 4]}),
        table(["dpdk.queue_rx_packets"], ["pid", "port", "device", "queue"], queues),
    )
    assert losses(whole) == {"firewall": 500, "conntrack": 400, "qdisc": 280}
    assert {kind for kind, _ in kinds(whole)} == {
        "drops", "core_saturated", "memory_high", "memory_growth", "process_busy", "bpf_share",
        "doca_misses", "queues_uneven",
    }
    lines = top_lines("made.dps")
    assert len(lines) == 10
    for tick, line in enumerate(lines, 1):
        assert verdict(line) == verdict(report("made.dps", "--to", f"{tick}.5s")), tick
    assert [losses(line).get("qdisc") for line in lines] == [None] * 6 + [70, 140, 210, 280]


def test_a_finding_is_going_on_until_its_cause_has_ended():
    made(cpus([90] * 20 + [0] * 2), reason("NO_SOCKET", [0] * 3 + [50] * 3 + [0] * 16))
    ongoing = [{each["kind"] for each in line["findings"][:line["n_ongoing"]]}
               for line in top_lines("made.dps")]
    assert [tick for tick, now in enumerate(ongoing, 1) if "drops" in now] == [4, 5, 6, 7]
    assert [tick for tick, now in enumerate(ongoing, 1) if "host_busy" in now] == [*range(1, 22)]
    last = top_lines("made.dps")[-1]
    assert {each["kind"]: seconds(each) for each in last["findings"]} == {
        "host_busy": [0, 20], "drops": [3, 6]}


def test_a_slow_sources_finding_is_going_on_between_its_samples():
    fast = dps.Table("standin", ["port"], [dps.Metric("standin.packets")])
    slow = dps.Table("nic", ["interface"], [dps.Metric("nic.rx_missed_errors")])
    recording = dps.Recording(fast, slow)
    for tick in range(21):
        if tick % 5 == 0:
            recording.interval = 5 * SECOND
            recording.frame(tick * SECOND, {"eth0": [100 * min(tick, 10)]}, 1, dps.SLOW)
        recording.interval = SECOND
        recording.frame(tick * SECOND, {"p": [tick]})
    lines = top_lines(recording.save())
    assert [line["n_ongoing"] for line in lines] == [0] * 4 + [1] * 10 + [0] * 6


def test_top_judges_the_recent_past_and_remembers_what_has_ended():
    """An hour in which the host is busy only at the end, which a report's average would bury."""
    steps = 360
    summary = made(cpus([0] * (steps - 90) + [900] * 90, ticks=1000),
                   reason("NO_SOCKET", [0] * 5 + [500] + [0] * (steps - 6)),
                   table(["nic.rx_missed_errors"], LINK, {("eth0", "2"): [[200] * steps]}),
                   interval=10 * SECOND)
    assert "host_busy" not in dict(kinds(summary))
    lines = top_lines("made.dps")
    assert all(line["findings"][0]["subject"] == "ring" and line["n_ongoing"]
               for line in lines[:250])
    last = lines[-1]
    assert set(kinds(last)[:last["n_ongoing"]]) == {("drops", "ring"), ("host_busy", None)}
    assert losses(last)["no_socket"] == 500 and seconds(finding(last, "no_socket")) == [50, 60]
    start, end = seconds(finding(last, "ring"))
    assert end == 3600 and 60 <= end - start <= 610 and losses(last)["ring"] == 20 * (end - start)


def test_top_says_that_it_leaves_out_a_source_with_very_many_rows():
    counters = dps.Table("doca", ["pipe", "kind", "entry"], [dps.Metric("doca.packets")])
    links = dps.Table("nic", ["interface"], [dps.Metric("nic.rx_missed_errors")])
    entries = {("ACL", "entry", str(n)): [0] for n in range(100_000)}
    recording = dps.Recording(counters, links)
    for tick in range(2):
        recording.frame(tick * SECOND, {**entries, ("ACL", "miss", ""): [500 * tick]}, flags=0)
        recording.frame(tick * SECOND, {"eth0": [50 * tick]}, 1)
    assert set(kinds(report(recording.save()))) == {("doca_misses", "ACL"), ("drops", "ring")}
    (line,) = top_lines("made.dps")
    assert kinds(line) == [("drops", "ring")]
    assert any("doca source has too many rows" in remark for remark in line["remarks"])


@pytest.mark.parametrize("meaning", [{"role": dps.LOSS, "cause": "ring"}, {"role": dps.PACKETS_IN}])
def test_the_limit_of_rows_holds_for_metrics_that_are_known_by_their_role(meaning):
    recording = dps.Recording(dps.Table("widget", ["port"], [dps.Metric("widget.n", **meaning)]))
    for tick in range(2):
        recording.frame(tick * SECOND, {str(n): [tick] for n in range(100_001)})
    assert "widget source has too many rows" in dpscope("top", recording.save(), "--once").stdout


def widget(metrics, rows, labels=("port",), **more):
    """Five seconds of a source that dpscope does not know.  `rows` has each second's counts."""
    recording = dps.Recording(dps.Table("widget", labels, metrics, **more))
    for tick in range(6):
        recording.frame(tick * SECOND, {row: [tick * n for n in rows[row]] for row in rows})
    return recording.save()


def loss(name, cause):
    return dps.Metric(f"widget.{name}", role=dps.LOSS, cause=cause)


def packets(name, role):
    return dps.Metric(f"widget.{name}", role=role)


def test_an_unknown_sources_losses_and_packets_count():
    summary = report(widget(
        [packets("in", dps.PACKETS_IN), packets("out", dps.PACKETS_OUT), loss("rx_full", "ring"),
         loss("tx_full", "ring"), loss("jams", "paper_jam"), dps.Metric("widget.errors")],
        {"a": [600, 400, 1, 2, 20, 999], "b": [10, 10, 4, 0, 30, 999]},
    ))
    assert losses(summary) == {"ring": 35, "paper_jam": 250}
    assert (summary["packets"], summary["packets_of"]) == (5000, "widget/a rx+tx")
    assert "full ring" in finding(summary, "ring")["title"]
    jam = finding(summary, "paper_jam")
    assert jam["title"] == "250 packets were dropped by widget as paper_jam" and jam["advice"]
    assert "widget.jams (b): 150; widget.jams (a): 100" in jam["evidence"]
    assert jam["metrics"] == ["widget.jams"]
    assert report("made.dps", "--packets-of", "widget/*:tx")["packets"] == 2050


@pytest.mark.parametrize("roles, where", [
    ([dps.PACKETS_IN] * 3, "rx"), ([dps.PACKETS_OUT] * 3, "tx"),
    ([dps.PACKETS_IN, dps.PACKETS_IN, dps.PACKETS_OUT], "rx+tx"),
    ([dps.PACKETS_OUT, dps.PACKETS_IN, dps.PACKETS_OUT], "rx+tx"),
])
def test_every_count_of_packets_counts_once(roles, where):
    metrics = [packets(f"count{n}", role) for n, role in enumerate(roles)]
    summary = report(widget(metrics, {"a": [100, 20, 3]}))
    assert summary["packets"] == 5 * 123 and summary["packets_of"] == f"widget/a {where}"


def test_a_row_may_name_its_own_cause():
    rows = {("a", "no_route"): [20], ("a", "gremlins"): [30], ("a", ""): [40]}
    summary = report(widget([loss("drops", "")], rows, ["port", "cause"]))
    assert losses(summary) == {"no_route": 100, "gremlins": 150, "widget.drops": 200}


def test_a_cause_from_outside_stays_text():
    path = widget([loss("drops", "%s%n\x1b[2J<b>")], {"a": [50]})
    assert losses(report(path)) == {"%s%n\x1b[2J<b>": 250}
    for command in ("report", "top"):
        text = dpscope(command, path).stdout
        assert "by widget as %s%n" in text and "\x1b" not in text
