"""The systemd units, and every optional source on the metrics page.  systemd is not run: `Unit` is
a STAND-IN that gives a unit's command its user and capabilities, and watches its filters.
tests/vm/test_systemd.py runs the units under systemd itself."""
import functools
import os
import re
import shlex
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

from doca import App
from harness import (BUILD, PYTHON, TESTS, count_ticks, export, need, need_root, one, run,
                     select, wait_for)
from scraping import Server, drop_ins, has, manual
from switch import udp
from source.test_dpdk import testpmd  # noqa: F401

UNITS = TESTS.parent / "systemd"
DYNAMIC_UID = 61234


def analyze(*args):
    need(shutil.which("systemd-analyze"), "needs systemd-analyze")
    return run("systemd-analyze", *args)


@functools.cache
def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", call_groups()[name], re.M)
    return set().union(*map(system_calls, members))


@functools.cache
def call_groups():
    return dict(re.findall(r"^(@\S+)\n((?: .*\n)+)", analyze("syscall-filter").stdout, re.M))


@pytest.fixture(scope="module")
def installed():
    """The build may be where other users cannot go."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        os.chmod(directory, 0o755)
        for path in [BUILD / "dpscope", *BUILD.glob("dpscope-*.so")]:
            shutil.copy(path, directory)
        yield Path(directory)


def unit_text(name, installed):
    text = (UNITS / f"dpscope-{name}.service").read_text()
    return text.replace("/usr/bin/", f"{installed}/")


class Unit:
    def __init__(self, text, **variables):
        need_root("another user")
        need(shutil.which("strace"), "needs strace")
        self.words = defaultdict(list)
        for key, value in re.findall(r"^(\w+)=(.*)$", text.split("[Service]")[1], re.M):
            self.words[key] += shlex.split(value)
        self.variables = dict(word.split("=", 1) for word in self.words["Environment"]) | variables
        self.calls = set().union(*map(system_calls, self.words["SystemCallFilter"]))

    def capabilities(self, key):
        return "-all" + "".join(",+" + name[len("CAP_"):].lower() for name in self.words[key])

    def command(self):
        uid = 0 if self.words["User"] == ["root"] else DYNAMIC_UID
        ambient = self.capabilities("AmbientCapabilities")
        unwatched = self.calls - {"socket", "setns"}
        argv = ["env", "ASAN_OPTIONS=exitcode=99:detect_leaks=0",  # That fails under a tracer.
                "strace", "-Dfqqo", "calls", "--seccomp-bpf", "--signal=none",
                "--trace=!" + ",".join(f"?{name}" for name in unwatched),
                "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--no-new-privs",
                f"--inh-caps={ambient}", f"--ambient-caps={ambient}",
                f"--bounding-set={self.capabilities('CapabilityBoundingSet')}"]
        for word in self.words["ExecStart"]:
            argv += (self.variables[word[1:]].split() if re.fullmatch(r"\$\w+", word)
                     else [re.sub(r"\${(\w+)}", lambda name: self.variables[name[1]], word)])
        return argv

    def check_filters(self):
        log = Path("calls").read_text()
        assert set(re.findall(r"^\d+ +(\w+)\(", log, re.M)) - self.calls == set()
        families = set(re.findall(r"socket\((\w+)", log))
        assert families and families <= set(self.words["RestrictAddressFamilies"])
        assert "setns(" not in log or "net" in self.words["RestrictNamespaces"]


@pytest.fixture
def serve(installed, lab, spawn):
    """Starts the unit with the manual's lines for `needs`."""
    started = []

    def start(needs, options=""):
        unit = Unit(unit_text("serve", installed) + (drop_ins()[needs] if needs else ""),
                    OPTIONS=f"-i 100ms {options}")
        started.append((unit, Server(spawn, lab, *unit.command())))
        return started[-1][1]

    yield start
    for unit, server in started:
        assert not re.search("denied|not permitted|CAP_", server.stop())
        unit.check_filters()


@pytest.mark.parametrize("name", ["serve", "record"])
def test_systemd_accepts_the_unit_and_the_manuals_lines(installed, name):
    path = Path(f"dpscope-{name}.service").absolute()
    path.write_text(unit_text(name, installed))
    analyze("security", "--offline=true", "--threshold=20", path)
    Path(f"{path}.d").mkdir()
    Path(f"{path}.d/all.conf").write_text("[Service]\n" + manual("ini")[0])
    assert "dpscope" not in analyze("verify", "--man=no", path).stderr


def test_the_default_sources_need_nothing(serve, lab):
    server = serve(None, f"-p {os.getpid()}")
    lab.send("left", 12)
    series = server.until(has("dpscope_nic_rx_packets_total", 12, interface="right"))
    assert select(series, "dpscope_process_rss_bytes")
    assert not any(row["value"] for row in select(series, "dpscope_sampler_read_failures_total"))
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert f"Uid:\t{DYNAMIC_UID}" in status and "CapBnd:\t" + "0" * 16 in status


def test_process(serve):
    series = serve("process", f"-p {os.getpid()}").until(bool)
    assert one(series, "dpscope_process_syscall_read_bytes_total", pid=os.getpid())["value"] > 0


def test_netns(serve, make_lab):
    other = make_lab()
    other.add_pair("near", "far")
    other.send("near", 7)
    serve("--netns", f"--netns {other.name} --interface far").until(
        has("dpscope_nic_rx_packets_total", 7, interface="far", netns=other.name))


def test_bpf(serve, lab, make_lab):
    make_lab()  # The search for attachments enters it.
    lab.ip(f"link set right xdpdrv obj {BUILD}/tests/programs.bpf.o program dps_xdp_pass")
    program = lab.link("right")["xdp"]["prog"]["id"]
    server = serve("bpf", "-s bpf")
    server.until(has("dpscope_bpf_attachment_info", 1, id=program))
    lab.send("left", 34)
    server.until(has("dpscope_bpf_runs_total", 34, id=program))


def test_drop(serve, lab):
    server = serve("drop", "-s drop")
    before = server.until(lambda series: select(series, "dpscope_drop_packets_total"))
    reasons = {row["labels"]["reason"] for row in select(before, "dpscope_drop_packets_total")}
    assert {"NO_SOCKET", "IP_CSUM"} <= reasons and not {"MAX", "SKB_CONSUMED"} & reasons
    lab.run(PYTHON, "-c", "import socket; s = socket.socket(type=socket.SOCK_DGRAM)\n"
            "for _ in range(56): s.sendto(b'x', ('127.0.0.1', 9))")
    series = server.until(has("dpscope_drop_udp_no_ports_total", 56))
    assert one(series, "dpscope_drop_packets_total", reason="NO_SOCKET")["value"] >= (
        one(before, "dpscope_drop_packets_total", reason="NO_SOCKET")["value"] + 56)


def test_perf(serve):
    name = "dpscope_perf_count_raw_total"
    series = serve("perf", "-s perf -a -e cpu-clock").until(
        lambda series: any(row["value"] > 10**8 for row in select(series, name, cpu=0)))
    seconds = one(series, "dpscope_perf_running_seconds_total", cpu=0)["value"]
    assert one(series, name, cpu=0)["value"] == pytest.approx(seconds * 1e9, rel=0.5)


def test_ovs(switch, serve):  # noqa: F811
    switch.add_bridge("br")
    switch("ovs-ofctl add-flow br udp,tp_dst=80,actions=2;"
           "ovs-ofctl add-flow br priority=0,actions=drop")
    switch.send("br-in", 5, udp(80))
    switch.send("br-in", 2, udp(81))
    server = serve("ovs", "-s ovs")
    server.until(has("dpscope_ovs_flow_packets_total", 5, actions="output:2"))
    server.until(has("dpscope_ovs_drop_packets_total", 2))
    server.until(has("dpscope_ovs_port_rx_packets_total", 7, port="br-in"))


def test_dpdk(testpmd, serve):  # noqa: F811
    testpmd()
    serve("dpdk", "-s dpdk").until(has("dpscope_dpdk_rx_packets_total", 42, device="net_pcap0"))


def test_doca(spawn, lab, serve):
    app = App(spawn, address="off", argv=[
        "nsenter", f"--net=/run/netns/{lab.name}", BUILD / "tests" / "doca-driver-303"])
    app.counted_pipe(app.start(), 'a "pipe"\\', 9)
    serve("doca", "-s doca").until(has("dpscope_doca_bytes_total", 900, pipe='a "pipe"\\'))


def test_the_recording_goes_on_after_a_restart(installed, lab, spawn):
    state = installed / "state"
    unit = Unit(unit_text("record", installed), STATE_DIRECTORY=str(state))
    state.mkdir(0o700)
    os.chown(state, DYNAMIC_UID, DYNAMIC_UID)
    path = state / "always.dps"
    for _ in range(2):
        before = count_ticks(path)
        recorder = spawn(*lab.prefix, *unit.command())
        wait_for(lambda: count_ticks(path) > before or recorder.poll() is not None, "a sample")
        lab.send("left", 10)
        recorder.terminate()
        assert recorder.wait() == 0
        unit.check_filters()
    rows = select(export(path, "-m", "nic.rx_packets"), "nic.rx_packets", interface="right")
    assert (rows[0]["value"], rows[-1]["value"]) == (0, 20)
