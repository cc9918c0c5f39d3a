"""The ovs source against a STAND-IN for ovs-vswitchd, for what the real one cannot be here: on the
kernel's datapath, offloading, of release 4.0, slow, or broken."""
import contextlib
import json
import os
import random
import re
import shutil
import socket
import socketserver
import struct
import threading
import time
from pathlib import Path

import pytest

from flows import database
from harness import (DPSCOPE, PYTHON, SECOND, Recorder, dpscope, events, export, one, readings,
                     select, wait_for)
from switch import short_directory
from source.test_peers import waits_out_a_limit

# In the format strings of Open vSwitch 3.1.
REPLIES = {
    "version": "ovs-vswitchd (Open vSwitch) 3.1.0\n",
    "ofproto/list": "br\n",
    "dpif/show": "netdev@ovs-netdev: hit:1 missed:2\n"
                 "system@ovs-system: hit:900 missed:80\n  br:\n    my 1/x port 7/3: (system)\n",
    "dpctl/show system@ovs-system":
        "system@ovs-system:\n  lookups: hit:900 missed:80 lost:7\n  flows: 30\n"
        "  masks: hit:2500 total:4 hit/pkt:2.55\n  cache: hit:11 hit-rate:1.12%\n",
    "dpif-netdev/pmd-stats-show ovs-netdev":
        "pmd thread numa_id 0 core_id 1:\n  miss with failed upcall: 30\n"
        "main thread:\n  miss with success upcall: 2\n  miss with failed upcall: 4\n",
    "coverage/read-counter datapath_drop_upcall_error": "5\n",
    "coverage/read-counter datapath_drop_lock_error": "6\n",
    "upcall/show": "".join(
        f"{name}:\n  flows         : (current 50) (avg 1) (max 1) (limit 200000)\n"
        f"  offloaded flows : {count}\n  dump duration : 1ms\n\n  4: (keys 1)\n"
        for name, count in (("system@ovs-system", 90), ("netdev@ovs-netdev", 20))),
}

# As Open vSwitch 4.0.0 answered, without some lines.
BUSY_THREAD = """
Time: 04:05:24.567
Measurement duration: 4.247 s

pmd thread numa_id 0 core_id 0:

  Rx packets:                    4  (0 Kpps, 169460 cycles/pkt)
  Datapath passes:               4  (1.00 passes/pkt)
  - Megaflow hits:               0  (  0.0 %, 0.00 subtbl lookups/hit)
  - Upcalls:                     1  ( 25.0 %, 0.0 us/upcall)
  - Lost upcalls:                3  ( 75.0 %)
  Tx packets:                    8  (0 Kpps)
"""
IDLE_THREAD = """
Time: 04:05:24.567
Measurement duration: 4.254 s

main thread:

  Rx packets:                    0
  Tx packets:                    0

"""
VERSION_4 = "ovs-vswitchd (Open vSwitch) 4.0.0\n"
PERF_SHOW = "dpif-netdev/pmd-perf-show -nh ovs-netdev"
NONE_OFFLOADED = re.sub(r"  offloaded flows.*\n", "", REPLIES["upcall/show"])

FLOWS, TABLES, PORTS, GROUPS, METERS = 1, 3, 4, 6, 9
BODIES = {
    GROUPS: b"",
    METERS: b"",
    PORTS: struct.pack("!I4x12Q8x", 7, *range(1, 13)),
    TABLES: struct.pack("!B3xIQQ", 0, 1, 5, 5),
    FLOWS: struct.pack("!HBx8xH10xQQQHHIH6x", 64, 0, 9, 0xc, 5, 500, 1, 10, 0x80000a02, 0x800),
}


class Control(socketserver.BaseRequestHandler):
    def handle(self):
        while text := self.request.recv(4096):
            request = json.loads(text)
            self.server.hear(request["method"])
            result = self.server.replies[" ".join([request["method"], *request["params"]])]
            with contextlib.suppress(BrokenPipeError):
                self.request.sendall(json.dumps({"result": result, "error": None}).encode())


class Bridge(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(struct.pack("!BBHI", 4, 0, 8, 0))
        while head := self.request.recv(8, socket.MSG_WAITALL):
            length = struct.unpack("!H", head[2:4])[0]
            if length > 8:
                subject = self.request.recv(length - 8, socket.MSG_WAITALL)[1]
                if (body := self.server.answer(subject)) is None:
                    return
                head = struct.pack("!BBHIH6x", 4, 19, 16 + len(body), 0, subject)
                self.request.sendall(head + body)


@pytest.fixture
def standin(monkeypatch):
    with short_directory() as directory:
        monkeypatch.setenv("OVS_RUNDIR", directory)
        servers = [socketserver.ThreadingUnixStreamServer(f"{directory}/{name}", handler)
                   for name, handler in (("ovs-vswitchd.1.ctl", Control), ("br.mgmt", Bridge))]
        for server in servers:
            server.daemon_threads = True
            server.replies = dict(REPLIES)
            server.answer, server.hear, server.control = BODIES.get, len, servers[0]
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield servers[1]
        for server in servers:
            server.shutdown()
            server.server_close()


def test_masks_and_offloaded_flows(standin):
    dpscope("record", "-s", "ovs", "-o", "run.dps", "--", "true")
    series = json.loads(dpscope("top", "run.dps", "--once", "--json").stdout)["series"]
    assert {entry["metric"].removeprefix("ovs.datapath_"): entry["value"] for entry in series
            if entry["labels"].get("datapath") == "system@ovs-system"} == {
        "hits": 900, "misses": 80, "lost": 7, "mask_hits": 2500, "masks": 4, "flows": 120,
        "offloaded_flows": 90, "rx_packets": 0}
    assert [one(series, f"ovs.datapath_{what}", datapath="netdev@ovs-netdev")["value"]
            for what in ("misses", "lost")] == [2 + 30 + 4, 5 + 6]
    assert one(series, "ovs.port_tx_errors", port="my 1/x port", ofport=7)["value"] == 8
    lines = dpscope("top", "run.dps", "--once").stdout.splitlines()
    assert [line.split()[5] for line in lines if "@ovs-" in line] == ["40.0%", "75.0%"]


def first_readings(metric):
    stderr = dpscope("record", "-s", "ovs", "-o", "run.dps", "--", "true").stderr
    return {name.split("@")[0]: values[0]
            for name, values in readings("run.dps", metric, "datapath").items()}, stderr


@pytest.mark.parametrize("threads, n_failed", [
    (BUSY_THREAD * 2 + IDLE_THREAD, 6), (IDLE_THREAD, 0)], ids=["busy", "idle"])
def test_the_upcalls_of_release_4(standin, threads, n_failed):
    standin.control.replies |= {"version": VERSION_4, PERF_SHOW: threads}
    assert first_readings("ovs.datapath_misses")[0] == {"system": 80, "netdev": 2 + n_failed}
    assert readings("run.dps", "ovs.datapath_lost", "datapath")["netdev@ovs-netdev"][0] == 11


def test_a_count_of_upcalls_does_not_vanish_in_silence(standin):
    standin.control.replies |= {"version": VERSION_4,
                                PERF_SHOW: BUSY_THREAD.replace("Lost upcalls", "Failures")}
    misses, stderr = first_readings("ovs.datapath_misses")
    assert misses == {"system": 80} and "no count of failed upcalls" in stderr


def test_losses_are_charged_to_neither_of_two_datapaths_in_userspace(standin):
    replies = standin.control.replies
    replies["dpif/show"] += "dummy@ovs-dummy: hit:0 missed:0\n"
    replies["dpif-netdev/pmd-stats-show ovs-dummy"] = "  miss with failed upcall: 20\n"
    assert first_readings("ovs.datapath_lost")[0] == {"system": 7}


@pytest.mark.parametrize("version, expected", [
    ("3.6.1", {}), ("3.7.0", {"system": 0, "netdev": 0})])
def test_from_release_3_7_no_word_of_offloaded_flows_means_none(standin, version, expected):
    standin.control.replies |= {"version": f"ovs-vswitchd (Open vSwitch) {version}\n",
                                "upcall/show": NONE_OFFLOADED}
    assert first_readings("ovs.datapath_offloaded_flows")[0] == expected


def test_offloaded_flows_fall_to_zero_when_offloading_stops(standin, spawn):
    recorder = Recorder(spawn, "-s", "ovs", "-i", "1h")
    standin.control.replies["upcall/show"] = NONE_OFFLOADED
    recorder.stop()
    assert [readings("run.dps", f"ovs.datapath_{what}", "datapath")["system@ovs-system"]
            for what in ("offloaded_flows", "flows")] == [[90, 0], [120, 30]]


def test_a_datapath_receives_what_its_ports_do_while_they_are_in_it(standin, spawn):
    def set_ports(**received):
        numbers = {name: ord(name[0]) for name in received}
        head = "system@ovs-system: hit:0 missed:0\n  br:\n"
        standin.control.replies["dpif/show"] = head + "".join(
            f"    {name} {number}/{'none' if name == 'patch' else number}: (any)\n"
            for name, number in numbers.items())
        body = b"".join(struct.pack("!I4xQ96x", numbers[name], count)
                        for name, count in received.items())
        standin.answer = (BODIES | {PORTS: body}).get

    set_ports(a=100, b=1000, patch=0, goes=5000, reset=900)
    recorder = Recorder(spawn, "-s", "ovs", "-i", "1h")
    set_ports(a=130, b=1004, patch=34, comes=7000, reset=0)
    recorder.stop()
    assert readings("run.dps", "ovs.datapath_rx_packets", "datapath") == {
        "system@ovs-system": [0, 34]}
    assert re.search(r"system@ovs-system +.*rx pkt 34", dpscope("report", "run.dps").stdout)


def test_what_a_datapath_receives_is_unknown_without_one_of_its_bridges(standin):
    standin.answer = lambda subject: None if subject == PORTS else BODIES[subject]
    assert first_readings("ovs.datapath_rx_packets")[0] == {}


def work(seconds):
    """The cost of a visit is the time of the switch's main thread, which is that of the test."""
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def test_a_burst_of_its_own_work_brings_neither_a_spike_nor_a_long_rest(standin, spawn):
    idle, waiting, times = threading.Event(), threading.Event(), []

    def answer(subject):
        if subject != PORTS:
            return BODIES[subject]
        if not idle.is_set():
            waiting.set()
            idle.wait()
        times.append(time.time_ns())
        return struct.pack("!I4xQ96x", 7, times[-1])

    idle.set()
    standin.answer = answer
    recorder = Recorder(spawn, "-s", "ovs")
    idle.clear()
    assert waiting.wait(30)
    work(0.7)
    n_before = len(times)
    idle.set()
    wait_for(lambda: len(times) > n_before + 2, "that reading, its repeat and the next")
    recorder.stop()
    rows = export("run.dps", "-m", "ovs.port_rx_packets")
    assert max(row["value"] - row["time_ns"] for row in rows) < 0.7 * SECOND


def test_a_silent_switch_is_asked_only_once(standin, spawn):
    recorder = Recorder(spawn, "-s", "ovs", "-d", "60")
    running, questions = threading.Event(), []
    standin.control.hear = lambda method: (questions.append(method), running.wait())
    assert any("has not answered within 5 s" in line for line in recorder.process.stderr)
    recorder.stop()
    running.set()
    assert sorted(questions) == ["dpif/show", "ofproto/list"]


@pytest.mark.parametrize("n_failures", [1, 1000])
def test_only_a_bridge_that_stays_out_of_reach_is_worth_a_warning(standin, n_failures):
    failures = iter(range(n_failures))
    standin.answer = lambda subject: (
        None if subject == PORTS and next(failures, None) is not None else BODIES[subject])
    stderr = dpscope("record", "-s", "ovs", "-o", "run.dps", "--", "true").stderr
    assert ("ovs: br: " in stderr) == (n_failures > 1)


def test_a_costly_dump_is_followed_by_a_rest_that_ports_do_not_share(standin, spawn):
    dumps = []

    def answer(subject):
        if subject == FLOWS:
            dumps.append(threading.Event())
            dumps[-1].wait()
        return BODIES[subject]

    standin.answer = answer
    recorder = spawn(DPSCOPE, "record", "-q", "-s", "ovs", "-o", "run.dps", "-d", "2")
    while recorder.poll() is None:
        if dumps and not dumps[-1].is_set():
            work(0.1)
            dumps[-1].set()
        time.sleep(0.005)
    assert recorder.returncode == 0
    assert len(dumps) == 2, "only the first sample and the last"
    assert len(export("run.dps", "-m", "ovs.port_rx_packets")) > 2


def test_a_name_from_an_outdated_snapshot_is_put_right(standin, spawn):
    """Another flow's cookie is unknown, which calls for a snapshot; that fails at first."""
    south = Path(database("sb")).read_text()
    in_switch = struct.pack("!HBx8xH10xQQQHHIQ", 64, 0, 8, 0, 5, 500, 1, 16, 0x80000408, 2)
    flows = []
    standin.answer = lambda subject: b"".join(flows) if subject == FLOWS else BODIES[subject]
    recorder = Recorder(spawn, "-s", "ovs", "--ovnsb-db", "sb.db", "-d", "60")
    os.remove("sb.db")
    flows += [BODIES[FLOWS], in_switch]
    assert any("no such file" in line for line in recorder.process.stderr)
    Path("new.db").write_text(south.replace('"sw', '"SW'))
    os.rename("new.db", "sb.db")
    recorder.stop()
    rows = select(export("run.dps", "-m", "ovs.flow_packets"), "ovs.flow_packets", priority=8)
    assert [row["labels"]["switch"][:2] for row in (rows[0], rows[-1])] == ["sw", "SW"]


def test_damaged_replies_do_no_harm(standin):
    rng = random.Random(5)

    def answer(subject):
        if subject != FLOWS:
            return BODIES[subject]
        flows = [bytearray(BODIES[FLOWS]) for _ in range(200)]
        for flow in flows[1:]:
            flow[13] = rng.randrange(10, 256)
            flow[rng.choice([48, 49, *range(52, 64)])] = rng.randrange(256)
        return b"".join(flows)

    standin.answer = answer
    dpscope("record", "-s", "ovs", "-o", "run.dps", "--", "true")
    rows = export("run.dps", "-m", "ovs.flow_packets")
    assert select(rows, "ovs.flow_packets", priority=9, match="ip", actions="drop")
    assert [row for row in rows if row["labels"]["match"].startswith("0x")]

    for cut in (1, 47, 63):
        standin.answer = lambda subject: BODIES[subject][:cut if subject == FLOWS else None]
        done = dpscope("record", "-s", "ovs", "-o", "run.dps", "--force", "--", "true")
        assert "ovs: br: an OpenFlow message is malformed" in done.stderr
        assert export("run.dps", "-m", "ovs.port_*") and not export("run.dps", "-m", "ovs.flow_*")


def test_our_ovs_ofctl_is_not_taken_for_a_part_of_command(standin, monkeypatch):
    with open("ovs-ofctl", "w") as script:
        script.write(f"""#!{PYTHON}
import os, sys, time
while os.path.exists("started") and time.process_time() < 0.3:
    pass
open("spelt", "w")
os.execv({shutil.which("ovs-ofctl")!r}, sys.argv)
""")
    os.chmod("ovs-ofctl", 0o755)
    monkeypatch.setenv("PATH", f"{os.getcwd()}:{os.environ['PATH']}")
    standin.answer = lambda subject: (
        BODIES[subject] if subject != FLOWS or os.path.exists("started") else b"")
    dpscope("record", "-s", "+ovs", "-i", "20ms", "-o", "run.dps", "--", "sh", "-c",
            "rm spelt; touch started; until [ -e spelt ]; do sleep 0.1; done; sleep 0.1")
    assert export("run.dps", "-m", "ovs.flow_packets")
    names = {row["labels"]["name"] for row in export("run.dps", "-m", "process.cpu_ns")}
    assert "sh" in names and "ovs-ofctl" not in names
    (end,) = events("run.dps", "command.exit")
    assert end["user_ns"] + end["system_ns"] < 0.25e9


@waits_out_a_limit
def test_the_end_of_a_run_waits_for_a_silent_switch_only_once(standin, spawn):
    recorder = Recorder(spawn, "-s", "ovs", "-i", "60", "-d", "600")
    running, questions = threading.Event(), []
    standin.control.hear = lambda method: (questions.append(method), running.wait())
    assert "has not answered within 5 s" in recorder.stop()
    running.set()
    assert questions == ["dpif/show"]
