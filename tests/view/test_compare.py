"""`compare`, on made-up recordings whose truth is known, and on real traffic."""
import json
import math
import random
import statistics

import pytest

from dps import GAUGE, MAIN, SECOND, SPARSE, Metric, Recording, Table, perf_table, unsigned_event
from harness import DPSCOPE, PYTHON, dpscope, one, select

TICK = SECOND // 10


def noise(seed, n, likeness=0.0, spread=0.05):
    """Factors around 1 from a first-order autoregression."""
    rng = random.Random(seed)
    state = rng.gauss(0, 1)
    for _ in range(n):
        state = likeness * state + math.sqrt(1 - likeness**2) * rng.gauss(0, 1)
        yield 1 + spread * state


def counts(rates, interval=TICK):
    values = [10**6]
    for rate in rates:
        values.append(values[-1] + round(rate * interval / SECOND))
    return values


def steady(rate, seed, n=200, interval=TICK, **shape):
    return counts((rate * factor for factor in noise(seed, n, **shape)), interval)


def save(path, rows, labels=("port",), metric="standin.packets", interval=TICK, **more):
    """`rows` maps labels to a value for each tick, None while the row is not there."""
    table = Table(metric.split(".")[0], list(labels), [Metric(metric, **more)])
    recording = Recording(table, interval=interval)
    for tick in range(max(map(len, rows.values()))):
        recording.frame(tick * interval, {
            key: [values[tick]] for key, values in rows.items()
            if tick < len(values) and values[tick] is not None
        })
    return recording.save(path)


def compare(*args, status=0):
    return json.loads(dpscope("compare", "a.dps", "b.dps", "--json", *args, status=status).stdout)


def gate(text, result):
    (found,) = compare("--fail-if", text, status=int(result != "passed"))["gates"]
    assert found["result"] == result, found
    return found


@pytest.mark.parametrize("likeness", [0, 0.6, 0.95])
def test_two_runs_of_one_process_show_no_change(likeness):
    rows = {
        name: {f"p{i}": steady(1e5, f"{name}{i}", likeness=likeness) for i in range(150)}
        for name in ("a.dps", "b.dps")
    }
    for name in rows:
        save(name, rows[name])
    found = compare()
    assert len(found["series"]) == 150 and found["changed"] == 0

    def fools_t_test(port):
        a, b = ([y - x for x, y in zip(run[port], run[port][1:])] for run in rows.values())
        error = math.sqrt((statistics.pvariance(a) + statistics.pvariance(b)) / len(a))
        return abs(statistics.fmean(a) - statistics.fmean(b)) > 2 * error

    assert any(map(fools_t_test, rows["a.dps"]))


def test_a_tenth_is_found_among_many_series_of_other_length_and_interval():
    factors = {"p3": 1.1, "p40": 0.9}
    before = {f"p{i}": steady(1e5, i, 300, likeness=0.5) for i in range(60)}
    after = {
        port: steady(1e5 * factors.get(port, 1), port, 200, SECOND, likeness=0.5) for port in before
    }
    save("a.dps", before)
    save("b.dps", after, interval=SECOND)
    changed = [entry for entry in compare()["series"] if entry["verdict"] == "changed"]
    assert {entry["labels"]["port"] for entry in changed} == set(factors)
    for entry in changed:
        port = entry["labels"]["port"]
        assert entry["before"] == pytest.approx((before[port][-1] - before[port][0]) / 30)
        assert entry["after"] == pytest.approx((after[port][-1] - after[port][0]) / 200)
        assert abs(entry["change_percent"] - 100 * (factors[port] - 1)) < entry["margin_percent"]
    lines = dpscope("compare", "a.dps", "b.dps").stdout.splitlines()
    assert lines[0].startswith("2 of 60 series changed") and "standin.packets{port=p" in lines[1]


def test_the_margin_is_students():
    """Rates that alternate have no likeness to allow for, so the textbook applies."""
    rates = [900, 1100] * 5
    for name in ("a.dps", "b.dps"):
        save(name, {"p": counts(rates, SECOND)}, interval=SECOND)
    error = math.sqrt(2 * statistics.variance(rates) / len(rates))
    one_count = 1 / len(rates)
    expected = (2.87844 * error + one_count) / 10  # t for 18 degrees of freedom and 1%.
    assert compare()["series"][0]["margin_percent"] == pytest.approx(expected, rel=1e-4)


def test_a_start_that_both_runs_have_hides_no_change_and_makes_none():
    def run(rate, seed, n):
        return counts([0] * 12 + [rate * factor for factor in noise(seed, n)] + [0] * 3)

    save("a.dps", {"same": run(1e5, 1, 100), "more": run(1e5, 2, 100)})
    save("b.dps", {"same": run(1e5, 3, 300), "more": run(1.3e5, 4, 100)})
    series = compare()["series"]
    assert one(series, "standin.packets", port="more")["verdict"] == "changed"
    assert one(series, "standin.packets", port="same")["verdict"] != "changed"


def test_runs_with_phases_still_show_a_large_change():
    ramp = [1e5 + 500 * tick for tick in range(200)]
    save("a.dps", {f"p{i}": counts(ramp) for i in range(30)})
    save("b.dps", {f"p{i}": counts(rate + 1e6 * (i == 0) for rate in ramp) for i in range(30)})
    found = compare()
    assert found["changed"] == 1 and found["series"][0]["labels"] == {"port": "p0"}


def test_processes_line_up_by_name_and_those_of_one_name_add_up():
    options = dict(labels=("pid", "name", "started"), metric="process.cpu_ns", unit="ns")
    save("a.dps", {
        ("1", "worker", "5"): counts([2e8] * 40), ("2", "worker", "5"): counts([3e8] * 40),
        ("3", "old", "5"): counts([1e8] * 40),
    }, **options)
    save("b.dps", {
        ("3", "worker", "8"): counts([5e8] * 20),
        ("9", "worker", "9"): [None] * 30 + counts([5e8] * 30),
        ("1", "new", "8"): counts([1e8] * 60),
    }, **options)
    found = {entry["labels"]["name"]: entry for entry in compare()["series"]}
    assert found["worker"]["labels"] == {"name": "worker"}
    assert [found["worker"][key] for key in ("before", "after", "verdict")] == [
        pytest.approx(5e8), pytest.approx(5e8), "same"
    ]
    assert (found["old"]["verdict"], found["old"]["after"]) == ("only_before", None)
    assert (found["new"]["verdict"], found["new"]["before"]) == ("only_after", None)
    text = dpscope("compare", "a.dps", "b.dps").stdout
    assert text.index("Only in BEFORE") < text.index("name=old") < text.index("Only in AFTER")


def test_levels_add_up_and_a_hair_is_no_change():
    options = dict(labels=("pid", "name"), metric="process.rss_bytes", kind=GAUGE, unit="bytes")
    save("a.dps", {("1", "w"): [400] * 9, ("2", "w"): [600] * 9, ("3", "v"): [1000] * 9}, **options)
    save("b.dps", {("4", "w"): [1004] * 9, ("5", "v"): [1500] * 9}, **options)
    assert [(e["before"], e["after"], e["verdict"]) for e in compare()["series"]] == [
        (1000, 1500, "changed"), (1000, 1004, "same")
    ]


def test_a_reset_is_no_spike():
    values = counts([1e4] * 40)
    save("a.dps", {"p": values})
    save("b.dps", {"p": values[:20] + [value - values[19] for value in values[20:]]})
    (entry,) = compare()["series"]
    assert (entry["after"], entry["verdict"]) == (pytest.approx(1e4), "same")


def test_a_reason_that_never_dropped_is_zero_and_a_burst_is_not_called_no_change():
    for name, late in (("a.dps", None), ("b.dps", 30)):
        table = Table("drop", ["reason"], [Metric("drop.packets")], born={"NO_SOCKET": 29 * TICK},
                      flags=MAIN | SPARSE)
        recording = Recording(table, interval=TICK)
        for tick in range(51):
            recording.frame(tick * TICK, {"NO_SOCKET": [500]} if late and tick >= late else {})
        recording.save(name)
    (entry,) = compare()["series"]
    assert (entry["before"], entry["after"]) == (0, pytest.approx(100))
    assert (entry["verdict"], entry["change_percent"]) == ("undecided", None)
    assert "drop.packets{reason=NO_SOCKET}" in dpscope("compare", "a.dps", "b.dps").stdout
    gate("drop.packets>+10%", "undecided")


def save_costs(path, seed, packets_per_s, ns_per_packet, running=1.0):
    nic = Table(
        "nic", ["interface", "ifindex"], [Metric("nic.rx_packets"), Metric("nic.tx_packets")]
    )
    bpf = Table(
        "bpf", ["id", "name", "type"], [Metric("bpf.run_ns", unit="ns"), Metric("bpf.runs")]
    )
    recording = Recording(nic, bpf, perf_table(), interval=TICK)
    packets = ns = 0
    for tick, (load, cost) in enumerate(zip(noise(seed, 100, 0.9, 0.2), noise(-seed, 100))):
        more = round(packets_per_s * load / 10)
        packets, ns = packets + more, ns + round(more * ns_per_packet * cost)
        time = tick * TICK
        recording.frame(time, {("eth0", str(seed)): [packets, 0]}, flags=0)
        recording.frame(time, {(str(seed), "fw", "xdp"): [ns, packets]}, 1, flags=0)
        recording.frame(time, {
            ("cycles", cpu): [round(packets * 150 * running), time, round(time * running)]
            for cpu in "01"
        }, 2)
    recording.save(path)


def test_costs_per_packet_compare_at_other_loads_and_counts_are_scaled():
    save_costs("a.dps", 1, 1e5, 200)
    save_costs("b.dps", 2, 3e5, 220, running=0.25)
    found = compare()
    assert found["series"][0]["metric"] == "per_packet.bpf_ns"
    for metric in ("per_packet.bpf_ns", "bpf.ns_per_run"):
        entry = one(found["series"], metric)
        assert entry["verdict"] == "changed"
        assert [entry["before"], entry["after"]] == pytest.approx([200, 220], rel=0.02)
    cycles = one(found["series"], "per_packet.perf:cycles")
    assert [cycles["before"], cycles["after"]] == pytest.approx([300, 300], rel=1e-3)
    assert one(found["series"], "perf.count")["labels"] == {"event": "cycles"}
    gate("per_packet.bpf_ns>+5%", "failed")
    gate("per_packet.perf:cycles>+5%", "passed")
    gate("per_packet.host_cpu_ns>+5%", "undecided")
    done = dpscope("compare", "a.dps", "b.dps", "--packets-of", "eth9", status=1)
    assert "a.dps" in done.stderr and "eth9" in done.stderr


def save_regions(path, durations):
    recording = Recording(Table("standin", [], [Metric("standin.packets")]))
    begins, ends = [], []
    for name, lengths in durations.items():
        for length in lengths:
            start = len(begins) * TICK
            fields = dict(name=name, id=len(begins), pid=1, tid=1)
            begins.append(unsigned_event("region.begin", start, **fields))
            if length:
                ends.append(unsigned_event("region.end", start + round(length), **fields))
    recording.frame(0, {(): [0]}, events=b"".join(begins))
    recording.frame(60 * SECOND, {(): [0]}, events=b"".join(ends))
    recording.save(path)


def test_regions_compare_by_name_and_duration():
    slow = [1.2e9 * factor for factor in noise(2, 30)]
    save_regions("a.dps", {"get": [1e9 * factor for factor in noise(1, 40)], "once": [1e9]})
    save_regions("b.dps", {"once": [1.01e9], "get": slow + [None], "new\x1b": [5e8]})
    series = compare()["series"]
    entry = one(series, "region.duration_ns", name="get")
    assert (entry["after"], entry["verdict"]) == (pytest.approx(statistics.mean(slow)), "changed")
    entry = one(series, "region.duration_ns", name="once")
    assert (entry["change_percent"], entry["margin_percent"]) == (pytest.approx(1), None)
    gate("region.duration_ns{name=get}>10%", "failed")
    assert "too few times" in gate("region.duration_ns{name=once}>10%", "undecided")["reason"]
    assert "{name=new\\x1b}" in dpscope("compare", "a.dps", "b.dps").stdout


def test_gates():
    shared = {"idle": [7] * 201, "short": [1, 5, 9]}
    save("a.dps", {"up": steady(1e5, 1), "a,b": steady(1e5, 2), "gone": steady(1e5, 3),
                   "wild": steady(1e5, 6, likeness=0.95, spread=0.3), **shared})
    save("b.dps", {"up": steady(1.2e5, 4), "a,b": steady(1e5, 5),
                   "wild": steady(1e5, 7, likeness=0.95, spread=0.3), **shared})
    for text, result, reason in [
        ("standin.packets{port=up}>+10%", "failed", None),
        (" standin.packets { port = up } > 10 % ", "failed", None),
        ("standin.packets{port=“up”}\xa0>\xa010\u202f%\r", "failed", None),
        ("standin.packets{port='up'}<\u221210%", "passed", None),
        ("standin.packets{port=up}>0%", "failed", None),
        ("standin.packets{port=up}>+30%", "passed", None),
        ("standin.packets{port=up}<-10%", "passed", None),
        ('standin.*{port="a,b"}>+2.5%', "passed", None),
        ("standin{port=idle}>+1%", "passed", None),
        ("standin.packets>+10%", "failed", None),
        ("standin.packets>+500%", "undecided", ""),
        ("standin.packets{port=g*}>+10%", "undecided", "only in BEFORE"),
        ("standin.packets{port=short}>+10%", "undecided", "too few samples"),
        ("standin.packets{port=wild}>+2%", "undecided", "vary too much"),
        ("standin.packets{port=none}>+10%", "undecided", "no series has those labels"),
        ("standin.pakets>+10%", "undecided", "did you mean standin.packets?"),
    ]:
        found = gate(text, result)
        assert found["reason"] is None if reason is None else reason in found["reason"]
    dpscope("compare", "b.dps", "a.dps", "--fail-if", "standin{port=up}<-10%", status=1)

    done = dpscope("compare", "a.dps", "b.dps", "--fail-if", "standin{port=idle}>1%",
                   "--fail-if", "standin{port=up}>1%", status=1)
    assert done.stdout.startswith("FAILED     standin{port=up}>1%\n")
    assert done.stderr == "dpscope: the gate 'standin{port=up}>1%' has failed\n"


@pytest.mark.parametrize("text, message", [
    ("nic.rx_bytes", "in quotes for the shell"), ("nic.rx_bytes>10", "a percentage"),
    ("nic.rx_bytes>nan%", "a percentage"), ("nic.rx_bytes>1,5%", "a percentage"),
    ("nic.rx_bytes<10%", "ambiguous"), ("nic.rx_bytes>-10%", "ambiguous"),
    ("nic.rx_bytes<-100%", "never fail"), (">10%", "names no metric"),
    ("nic{interface=a>10%", "lacks a '}'"), ("nic{eth0}>10%", "NAME=GLOB"),
    ('nic{interface="a}>10%', "NAME=GLOB"), ("nic{interface!=a}>10%", "NAME=GLOB"),
    ('nic{interface=~"a.*"}>10%', "NAME=GLOB"), ("nic{interface==a}>10%", "NAME=GLOB"),
])
def test_a_gate_that_is_not_clear_is_misuse(text, message):
    assert message in dpscope("compare", "a.dps", "b.dps", "--fail-if", text, status=2).stderr


def test_selection_and_bad_operands():
    save("a.dps", {"p": counts([1e4] * 60)})
    save("b.dps", {"p": counts([9e4] * 30 + [1e4] * 30)})
    (entry,) = compare("--from", "3s", "-m", "standin")["series"]
    assert (entry["after"], entry["verdict"]) == (pytest.approx(1e4), "same")
    for args, status, message in [
        (["a.dps"], 2, "two recordings"), (["-", "-"], 2, "only one"),
        (["a.dps", "none.dps"], 1, "none.dps"),
        (["a.dps", "b.dps", "--from", "1h"], 1, "a.dps has no samples"),
        (["a.dps", "b.dps", "-m", "standin.pakets"], 1, "did you mean standin.packets?"),
    ]:
        assert message in dpscope("compare", *args, status=status).stderr


def test_real_runs_line_up_across_namespaces(make_lab):
    for path, count in (("a.dps", 1000), ("b.dps", 3000)):
        lab = make_lab()
        if path == "b.dps":
            lab.add_pair("spare0", "spare1")
        lab.add_pair("left", "right")
        lab.run(DPSCOPE, "record", "-o", path, "-i", "10ms", "--", *lab.sender("left", count))
    found = compare()
    assert [found[side]["packets"] for side in ("before", "after")] == [1000, 3000]
    entry = one(found["series"], "nic.rx_packets", interface="right")
    for side, count in (("before", 1000), ("after", 3000)):
        assert entry[side] * found[side]["duration_ns"] / SECOND == pytest.approx(count, rel=0.3)
    assert one(found["series"], "nic.rx_packets", interface="spare0")["verdict"] == "only_after"
    (sender,) = select(found["series"], "process.cpu_ns", name=PYTHON.rsplit("/", 1)[1])
    assert sender["before"] > 0 and sender["after"] > 0
    assert all(entry["background"] for entry in select(found["series"], "cpu.busy_ns", cpu=0))


def levels(before, after, metric="standin.rss_bytes"):
    for name, values in (("a.dps", before), ("b.dps", after)):
        save(name, {"p": [round(value) for value in values]}, metric=metric, kind=GAUGE)
    (series,) = compare()["series"]
    return series["verdict"], series["margin_percent"]


@pytest.mark.parametrize("shape", [
    [1] * 40,
    [0.1, 0.5] + [1] * 38,                    # It starts up.
    [1] * 20 + [1.002] * 20,                  # It gains a page.
    list(noise(1, 40, spread=0.003)),
], ids=["constant", "start", "step", "jitter"])
def test_a_level_that_holds_still_has_an_unknown_variation_between_runs(shape):
    def run(level):
        return [level * factor for factor in shape]

    assert levels(run(10**6), run(1.06 * 10**6)) == ("undecided", None)
    assert "±0.0" not in dpscope("compare", "a.dps", "b.dps", "--all").stdout
    assert "between runs" in gate("standin.rss_bytes>+5%", "undecided")["reason"]
    gate("standin.rss_bytes>+10%", "passed")

    assert levels(run(10**6), run(10**6)) == ("same", None)
    assert levels(run(10**6), run(2 * 10**6)) == ("changed", None)
    gate("standin.rss_bytes>+5%", "failed")


def test_a_few_pages_are_no_change_in_a_tiny_program():
    """Equal runs of a static program without a C library have 8 KiB or 12 KiB."""
    assert levels([8192] * 40, [12288] * 40, "process.rss_bytes") == ("undecided", None)
    assert levels([8192] * 40, [16384] * 40, "process.rss_bytes") == ("changed", None)
    assert levels([2**20] * 40, [1.4 * 2**20] * 40, "process.rss_bytes") == ("undecided", None)
    assert levels([2**20] * 40, [1.6 * 2**20] * 40, "process.rss_bytes") == ("changed", None)
    assert levels([8192] * 40, [12288] * 40, "standin.backlog_bytes") == ("changed", None)


def test_a_level_that_moves_is_judged_by_its_own_variation():
    verdict, margin = levels([1000 * factor for factor in noise(1, 200)],
                             [1100 * factor for factor in noise(2, 200)], "standin.queue")
    assert verdict == "changed" and 0 < margin < 5


def test_what_a_counter_gained_while_it_read_zero_counts_but_is_no_variation():
    values = steady(1e5, 1)
    save("a.dps", {"p": values})
    save("b.dps", {"p": values[:100] + [0] + values[101:]})
    (series,) = compare()["series"]
    # Only the interval of the fall is unknown, and the return makes up for its packets.
    assert series["after"] == pytest.approx((values[-1] - values[0]) / 19.9)

    save("a.dps", {"p": [50] * 200})
    save("b.dps", {"p": [50] * 100 + [0] * 20 + [5050] * 80})
    (series,) = compare()["series"]
    assert series["verdict"] == "changed" and series["after"] == pytest.approx(5000 / 19.8)
