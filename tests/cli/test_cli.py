"""The command line: help, misuse, `list`, and the habits that all commands share."""
import json
import os
import re
import signal
import subprocess

import pytest

import dps
from harness import DPSCOPE, TESTS, dpscope, export, run

COMMANDS = ["top", "record", "report", "export", "list", "flows", "serve", "profile", "compare",
            "list sources"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_screen_and_ends_with_an_example(command):
    lines = dpscope(*command.split(), "--help").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert lines[-1].startswith("  dpscope record" if " " in command else f"  dpscope {command}")
    assert command.split()[0] in dpscope().stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command):
    manual = "".join(page.read_text() for page in (TESTS.parent / "docs").rglob("*.md"))
    text = dpscope(*command.split(), "--help").stdout
    options = re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", text, re.M)
    assert options and [option for option in options if option not in manual] == []


@pytest.mark.parametrize(
    "args, message",
    [
        (["recrod"], "did you mean 'record'"),
        (["record", "--durration", "1"], "did you mean --duration"),
        (["record", "--dur", "1"], "unknown option --dur"),
        (["record", "-d"], "-d needs a value"),
        (["record", "-d", "0"], "no time at all"),
        (["record", "-d", "5 parsecs"], "'5 parsecs' is not a duration"),
        (["record", "-i", "0,1"], "'0,1' is not a duration"),
        (["record", "-i", "10us"], "between 1ms and 24h"),
        (["record", "-i", "eth0"], "use --interface"),
        (["record", "-s", "nics"], "did you mean 'nic'"),
        (["record", "-s", ""], "empty"),
        (["record", "-p", "nginx"], "use --match"),
        (["record", "--force=yes"], "takes no value"),
        (["record", "out.dps"], "did you mean -o out.dps"),
        (["report"], "which recording"),
        (["report", "a", "--format", "xml"], "'xml' is not text, json, md"),
        (["export", "a", "--from", "5s", "--to", "1s"], "--from is after --to"),
        (["export", "a", "--from", "yesterday"], "'yesterday' is not a time"),
        (["export", "a", "--events", "--metric", "nic"], "does not go with --events"),
        (["export", "a", "-o", "a.csv.GZ"], "would not be compressed"),
        (["report", "a", "-o", "a.html"], "-o takes a directory"),
        (["flows", "html", "-o", "a.html"], "this is --ovn-filter"),
        (["top", "a.dps", "-s", "nic"], "--sources is for this host"),
        (["top", "-e", "faults", "--", "sleep", "1"], "use record"),
        (["top", "-r", "host", "-s", "nic"], "give it to the server"),
        (["top", "-r", "host", "a.dps"], "does not go with a FILE"),
        (["top", "-r", "127.0.0.1:99999"], "a port up to 65535"),
        (["serve", "--metrics=99999"], "a port up to 65535"),
        (["serve", ":5"], "did you mean --grpc :5"),
        (["flows", "lgoic"], "did you mean 'logic'"),
        (["flows", "openflow", "tree"], "tree is a view of datapath flows"),
        (["flows", "tree", "-s"], "unknown option -s"),
        (["flows", "logic", "--json"], "does not go with logic"),
        (["flows", *["-i", TESTS / "data" / "flows" / "two-bridges.txt"] * 2, "graph"],
         "graph takes one input"),
        (["list", "things"], "only sources, metrics or events"),
        (["list", "metrics", "--pmu", "bdw"], "--pmu is for events"),
        (["record", "-e", ","], "empty"),
        (["record", "--sample", "0"], "from 1 to 100000"),
        (["record", "--sample", "1k"], "a whole number"),
        (["record", "--sample=fast"], "'fast' is not a number"),
        (["record", "-r", "host", "-a"], "--all-cpus is for this host"),
    ],
)
def test_misuse_says_why_and_leaves_nothing(args, message):
    done = dpscope(*args, status=2)
    assert message in done.stderr and "--help" in done.stderr
    assert done.stdout == "" and os.listdir() == []


def sources_of(path):
    """Without qdisc, which has rows only if this host has a qdisc: see test_qdisc.py."""
    return {row["metric"].split(".")[0] for row in export(path)} - {"sampler", "qdisc"}


@pytest.mark.parametrize(
    "args, expected",
    [
        ([], {"cpu", "memory", "nic", "process"}),
        (["-s", "nic"], {"nic"}),
        (["-s", "NIC, memory"], {"nic", "memory"}),
        (["-scpu", "--sources=memory"], {"cpu", "memory"}),
        (["-s", "+nic"], {"cpu", "memory", "nic", "process"}),
        (["-s", "cpu", "--interface", "lo"], {"cpu", "nic"}),
    ],
)
def test_choice_of_sources(args, expected):
    dpscope("record", "-o", "run.dps", *args, "--", "true")
    assert sources_of("run.dps") == expected


def without_privilege(*args, **options):
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    return run(*drop, DPSCOPE, *args, **options)


def test_a_named_source_that_cannot_run_is_an_error_with_a_remedy():
    done = without_privilege(
        "record", "-o", "run.dps", "-s", "+bpf", "--", "touch", "ran", status=1
    )
    assert re.search("bpf: .*not permitted.*CAP_SYS_ADMIN", done.stderr)
    assert os.listdir() == []


def test_a_plus_adds_its_whole_list_to_the_default_sources():
    dpscope("record", "-o", "run.dps", "-s", "+route,cgroup", "--", "true")
    assert {"cpu", "nic", "route"} <= sources_of("run.dps")


def test_all_skips_a_source_that_cannot_run_and_says_why():
    done = without_privilege("record", "-o", "run.dps", "-s", "all", "--", "true")
    assert re.search("skipping bpf: .*CAP_SYS_ADMIN", done.stderr)
    assert sources_of("run.dps") - {"perf", "qdisc", "tc"} == {
        "cpu", "memory", "nic", "process", "drop", "netns", "socket", "route", "cgroup"}
    assert "skipping bpf" in dpscope("report", "run.dps").stdout


def test_list_sources_gives_cause_and_remedy():
    listed = {
        source["name"]: source
        for source in json.loads(without_privilege("list", "sources", "--json").stdout)
    }
    assert listed["nic"]["available"] and listed["nic"]["reason"] is None
    assert not listed["bpf"]["available"] and "CAP_SYS_ADMIN" in listed["bpf"]["reason"]
    assert re.search(
        r"bpf +unavailable.*\n.*run as root", without_privilege("list", "sources").stdout
    )


def test_list_metrics_describes_all_that_is_recorded():
    listed = {
        metric["name"]: metric for metric in json.loads(dpscope("list", "metrics", "--json").stdout)
    }
    dpscope("record", "-o", "run.dps", "--", "sleep", "0.15")
    for row in export("run.dps"):
        assert set(row["labels"]) <= set(listed[row["metric"]]["labels"])
    assert listed["nic.rx_bytes"]["labels"] == ["interface", "ifindex", "netns"]
    assert listed["process.cpu_ns"]["labels"] == ["pid", "name", "started"]
    assert listed["bpf.runs"]["labels"] == ["id", "name", "type"]
    assert (listed["process.rss_bytes"]["kind"], listed["process.rss_bytes"]["unit"]) == (
        "gauge",
        "bytes",
    )


def test_released_metrics_keep_their_names_kinds_units_and_labels():
    listed = {
        " ".join([metric["name"], metric["kind"], metric["unit"], *metric["labels"]])
        for metric in json.loads(dpscope("list", "metrics", "--json").stdout)
    }
    assert listed == set((TESTS / "data" / "metrics.txt").read_text().splitlines())


def test_a_file_for_another_command_is_named_as_one():
    recording = TESTS / "data" / "v1.dps"
    assert "for 'dpscope report'" in dpscope("flows", recording, status=1).stderr
    with open("dump.txt", "w") as dump:
        dump.write(" cookie=0x0, table=0, priority=0 actions=drop\n")
    assert "for 'dpscope flows'" in dpscope("report", "dump.txt", status=1).stderr


def test_list_takes_a_pattern():
    assert re.findall(r"^  (\S+)", dpscope("list", "metrics", "nic.?x_bytes").stdout, re.M) == [
        "nic.rx_bytes",
        "nic.tx_bytes",
    ]
    assert "no metric matches 'zzz'" in dpscope("list", "metrics", "zzz", status=1).stderr


@pytest.mark.parametrize(
    "handler, status", [(signal.SIG_DFL, -signal.SIGPIPE), (signal.SIG_IGN, 0)]
)
def test_a_closed_pipe_ends_the_program_quietly(handler, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = dpscope(
        "export", dps.counter_recording([1, 2]).save(), stdout=writer, status=status,
        preexec_fn=lambda: signal.signal(signal.SIGPIPE, handler),
    )
    os.close(writer)
    assert done.stderr == ""


@pytest.mark.parametrize(
    "args",
    [
        ["--help"],
        ["list", "metrics"],
        ["report", "made.dps"],
        ["export", "made.dps"],
        ["top", "made.dps", "--once"],
        ["flows", TESTS / "data" / "flows" / "ovn" / "of-default.txt.zst", "json"],
    ],
)
def test_a_failed_write_is_a_failure(args):
    dps.counter_recording([1, 2]).save()
    with open("/dev/full", "w") as full:
        assert "no space left" in dpscope(*args, stdout=full, status=1).stderr


def on_a_terminal(*args, **environment):
    outer, inner = os.openpty()
    subprocess.run(
        [DPSCOPE, *args], stdout=inner, env={**os.environ, "TERM": "xterm", **environment}
    )
    text = os.read(outer, 65536)
    os.close(inner)
    os.close(outer)
    return text


def test_colour_only_where_it_is_wanted():
    assert b"\x1b[" in on_a_terminal("list", "sources")
    assert b"\x1b[" not in on_a_terminal("list", "sources", NO_COLOR="1")
    assert b"\x1b[" not in on_a_terminal("list", "sources", "--color", "never")
    assert "\x1b[" not in dpscope("list", "sources").stdout
    assert "\x1b[" in dpscope("list", "--color", "sources").stdout
