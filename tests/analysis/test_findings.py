"""Findings and analyses: real faults first, then made-up recordings whose answers are known."""
import json
import os
import random
import re

import numpy
import pytest
from markdown_it import MarkdownIt

import dps
from harness import BUILD, DPSCOPE, PYTHON, SECOND, dpscope, need_root, report

MIB = 2**20
MODES = [f"cpu.{mode}_ns" for mode in ("user", "softirq", "steal", "idle")]


def found(summary, kind):
    return {each["subject"]: each for each in summary["findings"] if each["kind"] == kind}


def kinds(summary):
    return [(each["kind"], each["subject"]) for each in summary["findings"]]


def rows(summary, table, key="name"):
    return {row[key]: row for row in summary["tables"][table]}


def seconds(finding):
    return [(finding[key] - dps.UNIX_START) / SECOND for key in ("start_ns", "end_ns")]


def record(lab, *args):
    lab.run(DPSCOPE, "record", "-o", "run.dps", *args)
    return report("run.dps")


def datagrams(reads):
    return [PYTHON, "-c", f"""import socket
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.bind(("127.0.0.1", 0))
for _ in range(5000):
    s.sendto(b"x", s.getsockname())
    {"s.recv(1)" if reads else ""}"""]


def test_a_receiver_that_does_not_read_is_one_finding(lab):
    lab.ip("link set lo up")
    summary = record(lab, "-s", "nic,drop", "--", *datagrams(reads=False))
    finding = found(summary, "drops")["receive_buffer"]
    assert {"drop.packets", "drop.udp_receive_buffer_errors"} <= set(finding["metrics"])
    assert "SOCKET_RCVBUFF" not in found(summary, "drops")
    assert (summary["packets"], summary["packets_of"]) == (5000, "lo tx")


def test_a_receiver_that_reads_gets_none(lab):
    """Without the host-wide sources, which would tell of the neighbours."""
    lab.ip("link set lo up")
    assert kinds(record(lab, "-s", "nic,memory", "--", *datagrams(reads=True))) == []


def test_an_xdp_program_that_drops(lab):
    program = BUILD / "tests" / "programs.bpf.o"
    lab.ip(f"link set right xdpdrv obj {program} program dps_xdp_drop_everything")
    summary = record(lab, "-s", "nic", "--interface", "right", "--", *lab.sender("left", 200))
    assert found(summary, "drops")["xdp"]["title"].startswith("200 packets")


def test_a_pinned_busy_loop():
    cpu = max(os.sched_getaffinity(0))
    dpscope("record", "-o", "run.dps", "--", "timeout", "2.2", "taskset", "-c", cpu,
            "sh", "-c", "while :; do :; done", status=124)
    (cores,) = found(report("run.dps"), "core_saturated")
    assert str(cpu) in cores.split(",")


def test_a_packet_through_veths_and_a_bridge_counts_once(lab):
    lab.add_pair("out", "far")
    lab.ip("link add br0 type bridge mcast_snooping 0", "link set right master br0",
           "link set out master br0", "link set br0 up")
    lab.await_carrier("br0")
    summary = record(lab, "-e", "page-faults", "--", *lab.sender("left", 3000))
    assert (summary["packets"], summary["packets_of"]) == (3000, "left tx")
    totals = {metric: sum(s["total"] or 0 for s in summary["series"] if s["metric"] == metric)
              for metric in ("process.cpu_ns", "perf.count", "nic.rx_packets")}
    assert totals["nic.rx_packets"] == 9000
    costs = rows(summary, "cost_per_packet")
    assert costs["process_cpu_ns"]["per_packet"] == pytest.approx(totals["process.cpu_ns"] / 3000)
    assert costs["perf:page-faults"]["per_packet"] == pytest.approx(totals["perf.count"] / 3000)
    for choice, count in (("far", 3000), ("*", 3000), ("right:rx,far:rx", 6000)):
        assert report("run.dps", "--packets-of", choice)["packets"] == count
    assert "'eht0'" in dpscope("report", "run.dps", "--packets-of", "eht0", status=1).stderr


def table(metrics, labels, steps, gauges=(), alert=False):
    """`steps` maps a row's labels to what each metric adds, or shows, in each interval."""
    described = [dps.Metric(name, dps.GAUGE if name in gauges else dps.COUNTER)
                 for name in metrics]
    source, name = metrics[0].split(".")
    made = dps.Table(source, labels, described, name=name, row_flags=dps.ROW_ALERT * alert)
    return made, {
        row: [[line[0], *line] if name in gauges else numpy.cumsum([0, *line])
              for name, line in zip(metrics, lines)]
        for row, lines in steps.items()
    }


def top_lines(path, *args):
    return [json.loads(line) for line in dpscope("top", path, "--json", *args).stdout.splitlines()]


# In `top`, a finding about an average ends when its cause was last seen.
AVERAGES = {"host_busy", "cores_uneven", "cpu_steal", "bpf_share", "xdp_consumed"}


def verdict(summary):
    """The findings and the remarks, in a form in which `top` and `report` must agree."""
    findings = [{**each, "end_ns": None} if each["kind"] in AVERAGES else each
                for each in summary["findings"]]
    return sorted(map(json.dumps, findings)), summary["remarks"]


def made(*tables, interval=SECOND, events=b""):
    """Returns the report, which is judged once.  `top` judges the same recording after every
    second, and that must not change what it says at the end."""
    recording = dps.Recording(*(each for each, _ in tables), interval=interval)
    for tick in range(len(next(iter(tables[0][1].values()))[0])):
        for index, (_, values) in enumerate(tables):
            now = {row: [int(line[tick]) for line in lines] for row, lines in values.items()}
            recording.frame(tick * interval, now, index,
                            dps.ENDS_TICK * (index == len(tables) - 1),
                            b"" if tick or index else events)
    summary = report(recording.save())
    if tick * interval < 9 * 60 * SECOND:  # Later, `top` starts afresh.
        assert verdict(top_lines("made.dps")[-1]) == verdict(summary)
    return summary


def cpus(*busy, mode=0, ticks=100):
    """Each core's busy ticks of 10 ms, in each interval."""
    steps = {}
    for number, line in enumerate(busy):
        steps[str(number)] = numpy.zeros((4, len(line)), int)
        steps[str(number)][mode] = numpy.array(line) * 10**7
        steps[str(number)][3] = (ticks - numpy.array(line)) * 10**7
    return table(MODES, ["cpu"], {"all": sum(steps.values()), **steps})


def memory(used):
    names = ["memory.used_bytes", "memory.total_bytes"]
    return table(names, [], {(): [[m * MIB for m in used], [1000 * MIB] * len(used)]}, names)


def process(cpu, rss, name="bench"):
    return table(["process.cpu_ns", "process.rss_bytes"], ["pid", "name"],
                 {("7", name): [[c * 10**7 for c in cpu], [m * MIB for m in rss]]},
                 ["process.rss_bytes"])


def link(packets):
    return table(["nic.rx_packets", "nic.tx_packets"], ["interface", "ifindex"],
                 {("eth0", "2"): [packets, [0] * len(packets)]})


def reason(name, drops, alert=True):
    return table(["drop.packets"], ["reason"], {name: [drops]}, alert=alert)


def steady(metrics, labels, rates):
    return table(metrics, labels, {row: [[r] * 10 for r in each] for row, each in rates.items()})


def bpf(name, ns, runs, kind="xdp"):
    return steady(["bpf.run_ns", "bpf.runs"], ["id", "name", "type"],
                  {("1", name, kind): [ns, runs]})


def pipe(misses):
    return steady(["doca.packets"], ["pipe", "kind"],
                  {("ACL", "miss"): [misses], ("ACL", "entry"): [10**5]})


def upcalls(misses):
    return steady(["ovs.datapath_misses", "ovs.datapath_hits"], ["datapath"],
                  {"dp": [misses, 10**5]})


def queues(*rates):
    return steady(["nic.driver_count"], ["interface", "counter"],
                  {("eth0", f"rx{i}_packets"): [rate] for i, rate in enumerate(rates)})


CALM = [20] * 10
CASES = {
    "healthy": ([cpus(CALM, CALM), memory([500] * 10), process(CALM, [50] * 10), link(CALM),
                 pipe(20), upcalls(200), queues(10**5, 10**5), bpf("p", 10**6, 10**4),
                 reason("NO_SOCKET", [2] * 10)], []),
    "idle": ([cpus([0] * 10, [3] * 10)], []),
    "softirq": ([cpus(CALM, [99] * 10, mode=1)], [("softirq_saturated", "1")]),
    "uneven": ([cpus([70] * 10, [5] * 10)], [("cores_uneven", "0")]),
    "busy": ([cpus([85] * 10, [85] * 10)], [("host_busy", None)]),
    "peak": ([cpus(CALM * 2 + [100], CALM * 2 + [100])], [("host_peak", None)]),
    "steal": ([cpus(CALM, CALM, mode=2)], [("cpu_steal", None)]),
    "full": ([memory([850] * 10)], [("memory_high", None)]),
    "host grows": ([memory(range(100, 500, 10))], [("memory_growth", "host")]),
    "process": ([process([60] * 10, CALM)], [("process_busy", "bench")]),
    "leak": ([process(CALM, range(50, 150, 10))], [("memory_growth", "bench")]),
    "warm-up": ([process(CALM, [5, 50, 200] + [400] * 7)], []),
    "bpf": ([bpf("p", 3 * 10**8, 10**6)], [("bpf_share", "p")]),
    "our own": ([bpf("dpscope_drops", 3 * 10**8, 10**6)], []),
    "our profiler": ([bpf("dpscope_calls", 3 * 10**8, 10**6, "kprobe")], []),
    "xdp": ([bpf("p", 10**6, 10**4), steady(["cpu.softnet_packets"], ["cpu"], {"all": [3]})],
            [("xdp_consumed", "p")]),
    "misses": ([pipe(5000)], [("doca_misses", "ACL")]),
    "upcalls": ([upcalls(5000)], [("ovs_upcalls", "dp")]),
    "queues": ([queues(10**5, 0, 10, 0)], [("queues_uneven", "eth0")]),
    "retransmits": ([steady(["drop.tcp_retransmits", "drop.tcp_sent_segments"], [],
                            {(): [50, 1000]})], [("tcp_retransmits", None)]),
    "routine": ([reason("TCP_OLD_DATA", [500] * 10, alert=False)], []),
    "new reason": ([reason("NOVEL", [500] * 10)], [("drops", "NOVEL")]),
    "dpdk": ([steady(["dpdk.rx_missed"], ["port"], {"0": [2]})], [("drops", "ring")]),
    "echo": ([reason("CPU_BACKLOG", [500] * 10),
              steady(["nic.rx_dropped"], ["interface"], {"eth0": [500]})], [("drops", "backlog")]),
    "ranked": ([cpus([100] * 10, CALM), link([10**6] * 10), reason("XDP", [10**5] * 10),
                reason("NO_SOCKET", CALM)],
               [("drops", "xdp"), ("core_saturated", "0"), ("drops", "no_socket")]),
}


@pytest.mark.parametrize("case", CASES)
def test_each_rule(case):
    tables, expected = CASES[case]
    summary = made(*tables)
    assert kinds(summary) == expected
    assert ("mostly idle" in " ".join(summary["remarks"])) == (case == "idle")
    assert max(map(len, dpscope("report", "made.dps").stdout.splitlines())) <= 80


def test_a_finding_has_its_own_span_and_counts_a_packet_once():
    drops = [0, 0, 300, 400] + [0] * 6
    summary = made(cpus([5] * 5 + [100] * 4 + [5], [5] * 10), reason("SOCKET_RCVBUFF", drops),
                   table(["drop.udp_receive_buffer_errors"], [], {(): [drops]}))
    assert seconds(found(summary, "core_saturated")["0"]) == [5, 9]
    (finding,) = found(summary, "drops").values()
    assert seconds(finding) == [2, 4] and finding["title"].startswith("700 packets")


def test_a_drop_flow_of_the_first_release_is_a_loss_only_if_the_datapath_says_so():
    flows = steady(["ovs.drop_packets"], ["table"], {"3": [500]})
    (finding,) = made(flows)["findings"]
    assert (finding["subject"], finding["severity"]) == ("ovs_flow", "hint")
    assert "resubmit" in finding["evidence"] and "dropped" not in finding["title"]
    (finding,) = made(flows, reason("OVS_DROP_LAST_ACTION", [490] * 10))["findings"]
    assert finding["severity"] == "loss" and finding["title"].startswith("4,900 packets")


def test_processes_above_their_host_are_explained():
    for ticks in (19, 21):
        made(cpus(CALM), process([ticks] * 10, CALM), link(CALM))
        text = " ".join(dpscope("report", "made.dps").stdout.split())
        assert ("more than the host" in text) == (ticks > 20)


def test_a_choice_of_metrics_leaves_the_findings():
    whole = made(cpus([100] * 10, CALM), link(CALM))
    assert report("made.dps", "-m", "nic")["findings"] == whole["findings"] != []


def test_the_summary_tells_counts_of_all_cpus_from_a_commands():
    need_root("counting on every CPU")
    for scope in ([], ["-a"]):
        done = dpscope("record", "--force", "-o", "run.dps", *scope, "-e", "faults", "--", "true")
        assert ("on all CPUs" in done.stderr) == bool(scope)


def test_steps_of_10_ms_saturate_nothing():
    assert kinds(made(cpus([10, 10, 1] * 20, ticks=10), interval=SECOND // 10)) == []


def test_a_bond_counts_once():
    links = {("eth0", "2"): [600, 50], ("eth1", "3"): [400, 50], ("bond0", "4"): [1000, 100],
             ("bond0.7", "5"): [900, 90]}
    notes = {("eth0", "2", "4", ""): [[1] * 10], ("eth1", "3", "4", ""): [[1] * 10],
             ("bond0.7", "5", "", "4"): [[1] * 10]}
    summary = made(
        table(["nic.link_info"], ["interface", "ifindex", "master", "peer"], notes,
              ["nic.link_info"]),
        steady(["nic.rx_packets", "nic.tx_packets"], ["interface", "ifindex"], links),
        cpus(CALM), bpf("p", 11000, 1100))
    assert (summary["packets"], summary["packets_of"]) == (11000, "eth0 rx, eth1 rx, bond0 tx")
    costs = rows(summary, "cost_per_packet")
    assert costs["host_cpu_ns"]["per_packet"] == pytest.approx(2 * SECOND / 11000)
    assert costs["bpf_ns"]["per_packet"] == rows(summary, "bpf_programs")["p"]["ns_per_run"] == 10
    assert re.search(r"^ *eth1 3 +400/s", dpscope("report", "made.dps").stdout, re.M)


def test_the_statistics_agree_with_numpy():
    dice = random.Random(7)
    a, b, used, cpu = (numpy.array([dice.randrange(1, top) for _ in range(60)])
                       for top in (101, 40, 900, 200))
    switches = a * 30 + used
    summary = made(cpus(a, b), memory(used), process(cpu, used), link(b * 7),
                   table(["cpu.context_switches"], [], {(): [switches]}))
    host = (a + b) / 200

    def check(row, values, unit="", **more):
        expected = {"mean" + unit: values.mean(), "std" + unit: values.std(ddof=1),
                    "peak" + unit: values.max(), **more}
        assert {key: row[key] for key in expected} == pytest.approx(expected)

    for name, values in (("cpu_busy", host), ("memory_share", numpy.append(used, used[0]) / 1000)):
        check(rows(summary, "host")[name], values, min=values.min(),
              **{f"p{p}": numpy.percentile(values, p) for p in (50, 95, 99)})
    check(rows(summary, "cores", "cpu")["0"], a / 100, "_share",
          low_share=(a < 25).mean(), high_share=(a >= 75).mean())
    check(rows(summary, "processes")["bench"], cpu / 100, "_share",
          peak_rss_bytes=used.max() * MIB)
    means = numpy.array([a.mean(), b.mean()])
    assert summary["tables"]["balance"][0]["variation"] == pytest.approx(means.std() / means.mean())
    for name, values in (("memory", used), ("context_switches", switches), ("packets", b)):
        row = rows(summary, "correlations")[name]
        assert row["r"] == pytest.approx(numpy.corrcoef(host, values)[0, 1])
        assert name.replace("_", " ") in row["what"]
        assert row["significant"] == (abs(row["r"]) > 0.2542)  # The tables' value for 60 pairs.


def region(number, name, start, end=None):
    return b"".join(dps.unsigned_event(f"region.{edge}", int(at * SECOND), name=name, id=number)
                    for edge, at in (("begin", start), ("end", end)) if at is not None)


def test_regions_and_marks():
    events = (region(1, "run", 2, 4) + region(2, "run", 3, 5.5) + region(3, "blink", 6, 6.01)
              + region(4, "open", 8) + dps.event("mark", SECOND, name="go"))
    summary = made(cpus(CALM), link([1000 * i for i in range(10)]),
                   steady(["app.count"], ["name"], {"requests": [10]}), events=events)
    regions = rows(summary, "regions")
    keys = ("count", "duration_ns", "packets", "host_cpu_ns")
    assert [regions["run"][key] for key in keys] == [2, 3.5e9, 11500, 0.7e9]
    assert rows(summary, "region_durations")["run"]["mean_ns"] == 2.25e9
    assert regions["blink"]["packets"] is None
    assert (regions["open"]["cut_count"], regions["open"]["packets"]) == (1, 17000)
    assert [row["packets"] for row in summary["tables"]["region_repeats"]] == [5000, 9500]
    assert [row["total"] for row in summary["tables"]["region_totals"]
            if row["name"] == "app:requests"] == [35, None, 20]
    assert rows(summary, "marks")["go"]["time_ns"] == dps.UNIX_START + SECOND


def test_regions_and_marks_follow_a_step_of_the_wall_clock():
    hour = 3600 * SECOND
    recording = dps.counter_recording([0, 100])
    recording.wall += hour
    recording.frame(2 * SECOND, {"p": [200]})
    recording.frame(5 * SECOND, {"p": [500]},
                    events=region(1, "run", 3, 4) + dps.event("mark", 3 * SECOND, name="go"))
    summary = report(recording.save())
    run, mark = rows(summary, "regions")["run"], rows(summary, "marks")["go"]
    assert run["start_ns"] == mark["time_ns"] == dps.UNIX_START + hour + 3 * SECOND
    assert run["end_ns"] == dps.UNIX_START + hour + 4 * SECOND


def test_a_region_does_not_get_its_neighbours_packets():
    events = region(1, "sleep", 1, 4.2) + region(2, "send", 4.2, 8.5) + region(3, "rest", 9, 10)
    regions = rows(made(link([0] * 4 + [1000] * 3 + [0] * 3), events=events), "regions")
    assert [(row["packets"], row["estimated"]) for row in regions.values()] == [
        (None, True), (2800, True), (0, False)]
    assert {row["drops"] for row in regions.values()} == {None}
    text = dpscope("report", "made.dps").stdout
    assert "<=1,000" in text and "~2,800" in text


def test_a_leak_is_found_though_the_last_sample_sees_the_exit():
    assert kinds(made(process([1] * 20, [20 * i for i in range(1, 19)] + [300, 30]))) == [
        ("memory_growth", "bench")]


def test_the_json_has_the_same_tables_whatever_was_recorded():
    full = made(cpus(CALM), link(CALM), events=region(1, "run", 2, 4))["tables"]
    assert set(made(memory(CALM))["tables"]) == set(full) and full["marks"] == []


def test_names_stay_text_in_markdown():
    name = "a|b *c* <img src=x> [d](e) `f` &amp; \\ ~~g~~ _h_"
    made(process([90] * 10, CALM, name), events=region(1, name, 1, 5))
    text = dpscope("report", "made.dps", "--format", "md").stdout
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    parts = [token.children for token in tokens if token.children]
    assert {part.type for each in parts for part in each} <= {
        "text", "text_special", "strong_open", "strong_close"}
    texts = ["".join(part.content for part in each) for each in parts]
    assert texts.count(name) >= 2 and any(f"Process {name} used" in each for each in texts)


def test_an_idle_table_is_named_if_its_source_has_several():
    made(reason("XDP", [0] * 10), steady(["drop.udp_no_ports"], [], {(): [0]}))
    assert "udp_no_ports: measured zero (1 watched)" in dpscope("report", "made.dps").stdout


def test_thinned_timelines_keep_totals_and_regions():
    """Half a million points are more than are kept."""
    links = {(f"eth{i}", str(i)): [[1000 + i] * 900] for i in range(1, 601)}
    summary = made(table(["nic.rx_packets"], ["interface", "ifindex"], links),
                   events=region(1, "middle", 100, 700))
    assert (summary["packets"], summary["packets_of"]) == (900 * 1600, "eth600 rx")
    assert rows(summary, "regions")["middle"]["packets"] == pytest.approx(600 * 1600)


def test_our_own_programs_are_no_part_of_a_packets_cost():
    programs = steady(["bpf.run_ns", "bpf.runs"], ["id", "name", "type"], {
        ("1", "theirs", "xdp"): [5000, 100], ("2", "dpscope_calls", "kprobe"): [10**6, 100],
        ("3", "dpscope_drops", "raw_tracepoint"): [10**6, 100]})
    assert rows(made(programs, link([100] * 10)), "cost_per_packet")["bpf_ns"]["per_packet"] == 50


def flapping(values):
    """A link whose driver reads zeros while it is down."""
    described, _ = table(["nic.rx_dropped"], ["interface"], {})
    return described, {"eth0": [values]}


def test_what_a_counter_gained_while_it_read_zero_is_no_burst():
    summary = made(flapping([1000, 1002, 1004] + [0] * 19 + [1044, 1046]))
    assert kinds(summary) == [] and "Stray drops (46 packets," in " ".join(summary["remarks"])

    (finding,) = made(flapping([1000, 1000, 1000] + [0] * 19 + [5000, 5000]))["findings"]
    assert finding["title"].startswith("4,000 packets") and seconds(finding) == [2, 22]
    assert "Up to 200 in a second" in finding["evidence"]
