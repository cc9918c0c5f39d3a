"""The command line of follow, and its ways to start and to end.  The traffic is on the loopback
device of a namespace of the test's own."""
import fcntl
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (
    DPSCOPE, PYTHON, TIMEOUT, dpscope, events, export, need_root, report, run, wait_for,
)

ADDRESS = "127.{}.{}.{}".format(*(os.getpid() | 1 << 23).to_bytes(3, "big"))
FILTER = f"udp and host {ADDRESS}"
ECHO = f"""
import os, socket
s = socket.socket(type=socket.SOCK_DGRAM)
s.bind(("{ADDRESS}", 9000))
for _ in range(5):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x" * 100, s.getsockname())
    s.recv(100)
print("sender", os.getpid())
"""


@pytest.fixture
def host(make_lab):
    lab = make_lab()
    lab.ip("link set lo up")
    lab.traffic = [*lab.prefix, PYTHON, "-SE", "-c", ECHO]
    return lab


def start(spawn, *arguments, stdout=subprocess.PIPE):
    process = spawn(DPSCOPE, "follow", *arguments, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert any(line.startswith(f"dpscope: following '{FILTER}'") for line in process.stderr)
    return process


@pytest.mark.parametrize("words, message", [
    ([], "no FILTER"),
    (["udp", "port"], "syntax error"),
    (["port 70000"], "70000"),
    (["udp", "--rate", "0"], "--rate: '0' is not a number of packets"),
    (["udp", "--eahc"], "did you mean --each"),
    (["udp", "-o", "-"], "standard output is for the paths"),
    (["udp", "-o", "run.pcap"], "not a pcap"),
    (["-i", "any", "udp"], "unknown option -i (leave it out: all interfaces"),
    (["udp", "-c", "10"], "-d TIME"),
    (["-w", "run.pcap", "udp"], "-o FILE keeps"),
    (["10.0.0.1"], "syntax error (write it as for tcpdump: 'host "),
    (["old.dps"], "dpscope report FILE"),
    (["udp", "and", "host", "10.0.0.1", "sleep", "1"], "to run sleep, put -- before it"),
    (["udp", "sh", "-c", "true"], "to run sh, put -- before it"),
])
def test_misuse_creates_and_runs_nothing(words, message):
    done = dpscope("follow", "-o", "run.dps", *words, "--", "touch", "ran", status=2)
    assert message in done.stderr and not done.stdout and not os.listdir()


def test_an_empty_command_does_not_follow_for_ever():
    assert "no COMMAND" in dpscope("follow", FILTER, "--", status=2).stderr


def test_help_fits_a_screen():
    lines = dpscope("follow", "--help").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert lines[-1].startswith("  sudo dpscope follow")


def test_without_privilege_it_fails_and_runs_nothing():
    need_root("dropping capabilities")
    done = run("setpriv", "--bounding-set=-all", "--inh-caps=-all", DPSCOPE, "follow", FILTER, "-o",
               "run.dps", "--", "touch", "ran", status=1)
    assert re.search("root|CAP_BPF", done.stderr) and "following" not in done.stderr
    assert not done.stdout and not os.listdir()


def test_it_answers_after_ctrl_c(host, spawn):
    process = start(spawn, *FILTER.split(), "--color", "never")
    pid = run(*host.traffic).stdout.split()[1]
    process.send_signal(signal.SIGINT)
    lines = process.communicate(timeout=TIMEOUT)[0].splitlines()
    assert process.returncode == 0
    assert lines[0] == f"5 packets  127.0.0.1 > {ADDRESS} udp 9000"
    assert re.fullmatch(rf"  {host.name}/lo -> delivered to python\S* \(pid {pid}\) on "
                        rf"udp {ADDRESS}:9000", lines[1])
    assert lines[-1] == f"Followed 5 packets that matched '{FILTER}'."


def test_json_lines_and_the_recording_agree(host):
    before = time.time_ns()
    done = dpscope("follow", FILTER, "--each", "--json", "-o", "run.dps", "--", *host.traffic)
    *packets, summary = map(json.loads, done.stdout.splitlines())
    pid = int(re.search(r"sender (\d+)", done.stderr)[1])
    (path,) = summary["paths"]
    assert (summary["filter"], summary["sampled"], path["packets"]) == (FILTER, False, 5)
    assert [(packet["path"], packet["bytes"], packet["destination_port"], packet["end"]["pid"])
            for packet in packets] == [(path["path"], 128, 9000, pid)] * 5
    assert all(before < packet["time_ns"] < time.time_ns() for packet in packets)
    assert report("run.dps")["paths"] == summary["paths"]
    assert export("run.dps", "-m", "cpu.user_ns")


def test_it_has_the_status_of_its_command_and_our_namespace_has_its_name(host):
    done = host.run(DPSCOPE, "follow", "--json", FILTER, "--", "sh", "-c", '"$@"; exit 7', "sh",
                    *host.traffic, status=7)
    (path,) = json.loads(done.stdout)["paths"]
    assert [hop["netns"] for hop in path["hops"]] == [host.name] * 2


def test_it_says_that_nothing_matched():
    need_root("BPF")
    done = dpscope("follow", "-d", "10ms", FILTER)
    assert done.stdout == f"No packet matched '{FILTER}'.\n"


def test_a_closed_pipe_ends_it_quietly(host, spawn):
    process = start(spawn, "--each", FILTER)
    run(*host.traffic)
    assert re.match(rf"\d\d:\d\d:\d\d\.\d{{6}}  127.0.0.1:\d+ > {ADDRESS}:9000 udp, 128 B  "
                    rf"{host.name}/lo .*-> delivered to python", process.stdout.readline())
    process.stdout.close()
    assert (process.wait(TIMEOUT), process.stderr.read()) == (0, "")


@pytest.fixture
def pager():
    """A pipe that is full, and that nobody reads yet."""
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    with open(reader) as reading, open(writer, "w") as writing:
        yield reading, writing


def has_programs(process):
    """Whether it has a BPF link open."""
    listing = subprocess.run(["ls", "-l", f"/proc/{process.pid}/fd"], capture_output=True)
    return b"bpf_link" in listing.stdout


def test_a_stalled_reader_holds_up_nothing_and_loses_nothing(host, spawn, pager):
    process = start(spawn, "--each", "-o", "run.dps", FILTER, stdout=pager[1])
    pager[1].close()
    assert has_programs(process)
    run(*host.traffic)
    process.send_signal(signal.SIGINT)
    wait_for(lambda: not has_programs(process), "the run to end")
    assert report("run.dps")["paths"][0]["packets"] == 5
    text = pager[0].read()
    assert text.count(" udp, 128 B") == 5 and "Followed 5 packets" in text
    assert process.wait(TIMEOUT) == 0


def test_sigterm_gives_up_a_stalled_reader(host, spawn, pager):
    process = start(spawn, "--each", FILTER, stdout=pager[1])
    run(*host.traffic)
    process.terminate()
    assert process.wait(TIMEOUT) == 1 and "gave up waiting" in process.stderr.read()


def test_a_full_disk_ends_it_with_an_error(host, spawn):
    with open("/dev/full", "w") as full:
        process = start(spawn, "--each", FILTER, stdout=full)
    run(*host.traffic)
    assert process.wait(TIMEOUT) == 1
    assert "cannot write standard output" in process.stderr.read()


def test_profile_keeps_packets_beside_stacks(host):
    host.run(DPSCOPE, "profile", "-q", "--follow", FILTER, "-o", "run.pftrace", "--recording",
             "run.dps", "--", *host.traffic)
    assert len(events("run.dps", "follow.packet")) == 5
    assert report("run.dps")["paths"][0]["end"]["netns"] == host.name
    assert b"udp delivered: " in Path("run.pftrace").read_bytes()
