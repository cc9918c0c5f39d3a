"""Both units as they are shipped, under systemd, with the drop-ins of docs/fleet.md."""
import http.client
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from doca import App
from harness import (BUILD, PYTHON, TESTS, count_ticks, export, need_paranoid, one, run, select,
                     wait_for)
from scraping import PORT, drop_ins, has, parse
from serving import Keys, tls_context
from switch import PlainSwitch, udp

UNITS = Path("/run/systemd/system")
RECORDING = Path("/var/lib/dpscope/always.dps")


class Unit:
    def __init__(self, name, lines, options):
        self.name = f"dpscope-{name}.service"
        self.drop_in = UNITS / f"{self.name}.d" / "test.conf"
        self.drop_in.parent.mkdir(exist_ok=True)
        self.drop_in.write_text(f'[Service]\nEnvironment="OPTIONS={options}"\n{lines}')
        run("systemctl", "daemon-reload")
        self.systemctl("start")

    def systemctl(self, *args):
        return run("systemctl", *args, self.name).stdout.strip()

    def get(self, key):
        return self.systemctl("show", "--value", "--property", key)

    def log(self):
        run("journalctl", "--sync")
        return run("journalctl", "-o", "cat",
                   f"_SYSTEMD_INVOCATION_ID={self.get('InvocationID')}").stdout

    def until(self, condition, connect=http.client.HTTPConnection):
        """Returns the series of the first page that meets it."""
        def scrape():
            with suppress(ConnectionError), closing(connect("127.0.0.1", PORT)) as connection:
                connection.request("GET", "/metrics")
                series = parse(connection.getresponse().read().decode())
                return condition(series) and series

        return wait_for(scrape, lambda: f"the page; the unit said:\n{self.log()}", 10)

    def stop(self):
        """It must have run once, without lacking anything, and end well."""
        log, n_restarts = self.log(), self.get("NRestarts")
        self.systemctl("stop")
        assert (n_restarts, self.get("Result")) == ("0", "success"), log
        assert "denied" not in log and "not permitted" not in log


@pytest.fixture(scope="module", autouse=True)
def installed():
    for path in BUILD / "dpscope", BUILD / "signal-relay", *BUILD.glob("dpscope-*.so"):
        shutil.copy(path, "/usr/bin")
    for path in TESTS.parent.glob("systemd/*.service"):
        shutil.copy(path, UNITS)


@pytest.fixture
def start():
    units = []

    def start(name, lines="", options=""):
        units.append(Unit(name, lines, options))
        return units[-1]

    yield start
    for unit in units:
        unit.systemctl("stop")
        subprocess.run(["systemctl", "reset-failed", unit.name], capture_output=True)
    shutil.rmtree("/var/lib/private/dpscope", ignore_errors=True)


@pytest.fixture
def serve(start):
    """Starts dpscope-serve with the manual's lines for `needs`."""
    units = []

    def serve(needs, options):
        units.append(start("serve", drop_ins()[needs] if needs else "", f"-i 200ms {options}"))
        units[-1].until(bool)
        return units[-1]

    yield serve
    for unit in units:
        unit.stop()


@pytest.fixture
def cable(make_lab):
    """A namespace whose `far` leads to `near` in that of the units."""
    lab = make_lab()
    lab.ip("link add far type veth peer name near netns 1", "link set far up")
    run("sysctl", "-qw", "net.ipv6.conf.near.disable_ipv6=1")
    run("ip", "link", "set", "near", "up")
    lab.await_carrier("far")
    yield lab
    lab.ip("link delete far")


def counts_cpu_time(series):
    return any(row["value"] > 10**8 for row in select(series, "dpscope_perf_count_raw_total"))


def test_the_default_sources_need_nothing(serve, cable):
    unit = serve(None, "")
    cable.send("far", 12)
    series = unit.until(has("dpscope_nic_rx_packets_total", 12, interface="near"))
    assert not any(row["value"] for row in select(series, "dpscope_sampler_read_failures_total"))
    status = Path(f"/proc/{unit.get('MainPID')}/status").read_text()
    assert "Uid:\t0" not in status and "CapBnd:\t" + "0" * 16 in status


@pytest.mark.vm_ci
def test_the_recording_is_private_and_goes_on_after_a_restart(start, cable):
    unit = start("record")
    for _ in range(2):
        before = count_ticks(RECORDING)
        unit.systemctl("start")
        wait_for(lambda: count_ticks(RECORDING) > before, unit.log)
        cable.send("far", 10)
        unit.stop()
    rows = select(export(RECORDING, "-m", "nic.rx_packets"), "nic.rx_packets", interface="near")
    assert (rows[0]["value"], rows[-1]["value"]) == (0, 20)
    assert RECORDING.parent.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("kill_mode", ["control-group", "mixed"])
def test_a_stop_gives_the_command_one_sigterm(start, kill_mode):
    """systemd signals every process of the unit, or with `mixed` only dpscope."""
    counter = shutil.copy(BUILD / "tests" / "count-signals", "/usr/bin")
    with tempfile.TemporaryDirectory(dir="/run") as directory:
        os.mkfifo(f"{directory}/input")
        with open(f"{directory}/input", "r+b", buffering=0):
            lines = f"KillMode={kill_mode}\nStandardInput=file:{directory}/input\n"
            unit = start("record", lines + "StandardOutput=journal\n", f"-- {counter}")
            wait_for(lambda: "ready" in unit.log(), unit.log)
            unit.systemctl("stop", "--no-block")
            wait_for(lambda: "signal" in unit.log(), unit.log)
            # Signals are passed on in order, so this one brings out any that is still held.
            unit.systemctl("kill", "--kill-whom=main", "--signal=USR2")
            wait_for(lambda: f"signal {signal.SIGUSR2:d}" in unit.log(), unit.log)
            assert unit.log().splitlines()[1:] == [f"signal {signal.SIGTERM:d}",
                                                   f"signal {signal.SIGUSR2:d}"]


def test_the_recorder_takes_all_drop_ins_at_once(start):
    lines = "".join(drop_ins()[needs] for needs in ("drop", "bpf", "perf", "process"))
    unit = start("record", lines, "-s +drop,bpf,perf -a -e cpu-clock -p 1")
    wait_for(lambda: count_ticks(RECORDING) > 1, unit.log)
    unit.stop()
    assert {"drop.udp_no_ports", "perf.count", "process.read_bytes"} <= {
        row["metric"] for row in export(RECORDING)}


@pytest.mark.vm_ci
def test_perf_at_debians_default(serve):
    need_paranoid(3)
    serve("perf", "-s perf -a -e cpu-clock").until(counts_cpu_time)


def test_perf_with_the_lesser_capability_at_the_kernels_default(start):
    need_paranoid(2)
    lines = drop_ins()["perf"].replace("CAP_SYS_ADMIN", "CAP_PERFMON")
    start("serve", lines, "-s perf -a -e cpu-clock").until(counts_cpu_time)


def test_a_perf_tracepoint(start):
    lines = drop_ins()["perf"] + drop_ins()["process"]
    unit = start("serve", lines, f"-s perf -e syscalls:sys_enter_getppid -p {os.getpid()}")
    unit.until(bool)
    for _ in range(78):
        os.getppid()
    unit.until(has("dpscope_perf_count_raw_total", 78))


def test_a_unit_that_is_refused_gives_up_and_says_why(start):
    units = [start(name, options="-s perf -a -e cpu-clock") for name in ("serve", "record")]
    for unit in units:
        wait_for(lambda: unit.get("ActiveState") == "failed", "the unit to give up", 60)
        assert "CAP_SYS_ADMIN" in unit.log() and "a unit must also allow" in unit.log()


def test_process(serve):
    series = serve("process", f"-p {os.getpid()}").until(bool)
    assert one(series, "dpscope_process_syscall_read_bytes_total", pid=os.getpid())["value"] > 0


@pytest.mark.parametrize("needs", ["drop", "ovs"])
def test_a_unit_with_privilege_shows_processes_to_those_who_see_them(serve, needs):
    """Debian's unit for Prometheus has PrivateUsers=true."""
    serve(needs, "-p 1").until(lambda series: select(series, "dpscope_process_rss_bytes", pid=1))
    url = f"http://127.0.0.1:{PORT}/metrics"
    fetch = f"from urllib.request import urlopen; print(urlopen('{url}').read())"
    for setting, sees in ("PrivateUsers=true", True), ("ProtectProc=invisible", False):
        page = run("systemd-run", "--quiet", "--pipe", "--property", "User=nobody", "--property",
                   setting, PYTHON, "-S", "-c", fetch).stdout
        assert "dpscope_memory_" in page and ("dpscope_process_rss" in page) == sees, setting


def test_netns(serve, lab):
    unit = serve("--netns", f"--netns {lab.name}")
    lab.send("left", 7)
    unit.until(has("dpscope_nic_rx_packets_total", 7, interface="right", netns=lab.name))


def test_bpf(serve, lab):
    lab.ip(f"link set right xdpdrv obj {BUILD}/tests/programs.bpf.o program dps_xdp_pass")
    program = lab.link("right")["xdp"]["prog"]["id"]
    unit = serve("bpf", "-s bpf")
    lab.send("left", 34)
    unit.until(has("dpscope_bpf_runs_total", 34, id=program))
    unit.until(has("dpscope_bpf_attachment_info", 1, attached=f"xdp right, netns {lab.name}"))


def test_drop(serve):
    unit = serve("drop", "-s drop")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _ in range(56):
            sender.sendto(b"x", ("127.0.0.1", 9))
    unit.until(has("dpscope_drop_packets_total", 56, reason="NO_SOCKET"))


def test_ovs_is_found_where_its_package_puts_it(serve, spawn):
    directory = Path("/run/openvswitch")
    directory.mkdir(exist_ok=True)
    switch = PlainSwitch(str(directory))
    switch.start(spawn)
    switch.add_bridge("br")
    switch("ovs-ofctl add-flow br udp,tp_dst=80,actions=2")
    switch.send("br-in", 5, udp(80))
    serve("ovs", "-s ovs").until(has("dpscope_ovs_flow_packets_total", 5, actions="output:2"))


def test_doca(serve, spawn):
    app = App(spawn, address="off", argv=[BUILD / "tests" / "doca-driver-303"])
    app.counted_pipe(app.start(), "pipe", 9)
    serve("doca", "-s doca").until(has("dpscope_doca_packets_total", 9, pipe="pipe"))


def test_systemd_hands_over_the_key_for_tls(start):
    keys = Keys()
    os.makedirs("/etc/dpscope", exist_ok=True)
    for source, name, mode in (("server.key", "node.key", 0o600), ("server.pem", "node.pem", 0o644),
                               ("ca.pem", "ca.pem", 0o644)):
        os.chmod(shutil.copy(source, f"/etc/dpscope/{name}"), mode)
    context = tls_context(keys.client)
    unit = start("serve", drop_ins()["TLS"])
    unit.until(has("dpscope_build_info", 1),
               lambda *address: http.client.HTTPSConnection(*address, context=context))
    unit.stop()
