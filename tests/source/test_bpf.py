"""The bpf source, with real XDP and tc programs on veth."""
import json
import re
import subprocess

import pytest

from harness import (BUILD, DPSCOPE, KERNEL, Recorder, dpscope, one, readings, report, run, select,
                     wait_for)

OBJECT = BUILD / "tests" / "programs.bpf.o"


def bpftool(program_id):
    """What the kernel says about a program, or None if it is gone."""
    done = subprocess.run(
        ["bpftool", "-j", "prog", "show", "id", str(program_id)], capture_output=True
    )
    return json.loads(done.stdout) if done.returncode == 0 else None


@pytest.fixture
def hold(lab, spawn):
    """Starts a process that holds a program on `right`; returns it and the program's id."""

    def start(name):
        holder = spawn(
            *lab.prefix, BUILD / "tests" / "bpf-holder", OBJECT, name, "right",
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        )
        return holder, int(holder.stdout.readline())

    return start


def attach_xdp(lab, name):
    lab.ip(f"link set right xdpdrv obj {OBJECT} program {name}")
    return lab.link("right")["xdp"]["prog"]["id"]


def attach_tc(lab, direction="ingress"):
    lab.run("tc", "qdisc", "add", "dev", "right", "clsact")
    lab.run(
        "tc", "filter", "add", "dev", "right", direction, "bpf", "da", "obj", OBJECT, "sec", "tc"
    )
    return int(
        re.search(r" id (\d+)", lab.run("tc", "filter", "show", "dev", "right", direction).stdout)[
            1
        ]
    )


def test_n_frames_are_exactly_n_runs_of_xdp_and_of_tc(lab):
    xdp, tc = attach_xdp(lab, "dps_xdp_pass"), attach_tc(lab)
    done = lab.run(
        DPSCOPE, "record", "-o", "run.dps", "-s", "+bpf", "--", *lab.sender("left", 20000)
    )
    series = report("run.dps")["series"]
    assert one(series, "nic.rx_packets", interface="right")["total"] == 20000
    for program, name, kind, place in (
        (xdp, "dps_xdp_pass", "xdp", "xdp right"),
        (tc, "dps_tc_pass", "sched_cls", "tc right ingress"),
    ):
        assert one(series, "bpf.runs", id=program, name=name, type=kind)["total"] == 20000
        assert (
            readings("run.dps", "bpf.run_ns", "id")[str(program)][-1]
            == bpftool(program)["run_time_ns"]
            > 0
        )
        assert one(series, "bpf.attachment_info", id=program)["labels"]["attached"] == place
    assert re.search(
        r"dps_tc_pass sched_cls +cpu .*, runs 20,000, ns/run [\d.]+ [nu]s", done.stderr
    )


def test_xdp_drops_show_in_the_driver_counters(lab, terminal):
    program = attach_xdp(lab, "dps_xdp_drop_everything")
    done = dpscope(
        "record", "-o", "run.dps", "--netns", lab.name, "--interface", "right", "--bpf",
        "*_everything", "--", *lab.sender("left", 700),
    )
    series = report("run.dps")["series"]
    assert one(series, "nic.driver_count", counter="rx_queue_0_xdp_drops")["total"] == 700
    assert one(series, "bpf.runs", id=program, name="dps_xdp_drop_everything")["total"] == 700
    assert (
        one(series, "bpf.attachment_info", id=program)["labels"]["attached"]
        == f"xdp right, netns {lab.name}"
    )
    assert re.search(r"nic +right \S+ rx_queue_0_xdp_drops +count 700", done.stderr)
    assert "attached=xdp right" in dpscope("report", "run.dps").stdout

    terminal.start(DPSCOPE, "top", "--netns", lab.name, "--interface", "right", "-i", "2s")
    assert "xdp_drops" not in terminal.until("[1 overview]")
    lab.send("left", 700)
    terminal.until("xdp_drops")


def test_a_pattern_chooses_programs(lab):
    attach_xdp(lab, "dps_xdp_pass")
    attach_tc(lab)
    dpscope("record", "-o", "run.dps", "--bpf", "dps_tc*", "--", "true")
    assert set(readings("run.dps", "bpf", "name")) == {"dps_tc_pass"}


def test_statistics_are_on_only_while_we_run(lab, spawn):
    program = attach_xdp(lab, "dps_xdp_pass")

    def counted():
        before = bpftool(program).get("run_cnt", 0)
        lab.send("left", 10)
        return bpftool(program).get("run_cnt", 0) - before

    default = Recorder(spawn, path="default.dps")
    if counted():
        default.stop()
        assert counted(), "the default sources switched statistics on"
        pytest.skip("something else on this host has BPF statistics on")

    # The command outlives the recorder, and must not have inherited the switch.
    recorder = Recorder(spawn, "-s", "bpf", "--", "cat", stdin=subprocess.PIPE)
    assert counted() == 10
    recorder.process.kill()
    recorder.process.wait()
    assert counted() == 0


@pytest.mark.parametrize("name, place", [
    ("dps_xdp_pass", "xdp right"),
    pytest.param("dps_tc_pass", "tcx right ingress",
                 marks=pytest.mark.skipif(KERNEL < (6, 6), reason="tcx came with Linux 6.6")),
])
def test_holders_and_links_are_named(lab, hold, name, place):
    holder, program = hold(name)
    dpscope("record", "-o", "run.dps", "-s", "bpf", "--", "true")
    series = report("run.dps")["series"]
    assert one(series, "bpf.holder_info", id=program)["labels"]["pid"] == str(holder.pid)
    assert (
        one(series, "bpf.attachment_info", id=program)["labels"]["attached"]
        == f"{place}, netns {lab.name}"
    )
    assert re.search(
        rf"{name} .* {place}.* bpf-holder\({holder.pid}\)",
        dpscope("top", "run.dps", "--once").stdout,
    )


def test_a_program_comes_and_goes_and_is_not_kept_alive(lab, hold, spawn):
    recorder = Recorder(spawn, "-s", "bpf", "-i", "200ms")
    holder, program = hold("dps_xdp_pass")
    lab.send("left", 50)
    recorder.settle()
    holder.stdin.close()
    wait_for(lambda: bpftool(program) is None, "the program to be unloaded")
    recorder.settle()
    recorder.stop()
    summary = report("run.dps")
    entry = one(summary["series"], "bpf.runs", id=program)
    assert entry["total"] == 50 and entry["samples"] < summary["samples"] - 1
    assert (
        select(
            json.loads(dpscope("top", "run.dps", "--once", "--json").stdout)["series"],
            "bpf.runs",
            id=program,
        )
        == []
    )


def test_top_shows_cost_per_run_and_cpu_share(lab, terminal, spawn):
    attach_xdp(lab, "dps_xdp_pass")
    terminal.start(*lab.prefix, DPSCOPE, "top", "-s", "bpf", "--bpf", "dps_xdp_pass", "-i", "200ms")
    assert re.search(
        r"ID +NAME +TYPE +CPU. +RUNS/s +NS/RUN .*ATTACHED", terminal.until("dps_xdp_pass")
    )
    spawn(*lab.sender("left", 2000000))
    terminal.until(
        lambda screen: re.search(
            r"dps_xdp_pass +xdp +[<\d.]+% +[\d.]+k +[\d.]+ [nu]s .*xdp right .*[▁-▇]", screen
        )
    )


def test_list_sources_switches_nothing_on(lab):
    trace = run(
        "strace", "-f", "-e", "trace=bpf", "-E", "ASAN_OPTIONS=detect_leaks=0", DPSCOPE, "list",
        "sources",
    )
    assert re.search("bpf +available", trace.stdout)
    assert "BPF_PROG_GET_NEXT_ID" in trace.stderr and "BPF_ENABLE_STATS" not in trace.stderr
