"""The table of privileges in docs/security.md: each row is tried, as an ordinary user, with its
capabilities and without each of them."""
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, IN_GUEST, PARANOID, TESTS, TIMEOUT, export, need_paranoid, need_root, run
from source.test_peers import CONTROL, OTHER, SNAPSHOT, TELEMETRY, apart, mock, result  # noqa: F401
from source.test_trace_calls import HAS_UPROBE_MULTI

SECTION = (TESTS.parent / "docs" / "security.md").read_text().split("\n## ")[1]
ROWS = re.findall(r"^\| (`.*?) \|(.*?)\|(.*?)\|", SECTION, re.M)
TABLE = {what.replace("`", ""): {2: at_2, 3: at_3.strip()} for what, at_2, at_3 in ROWS}
OLD_CALLS = "profile: calls, before Linux 6.10"
MOUNT_TRACEFS = ["unshare", "--mount", "sh", "-c",
                 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]


@pytest.fixture(scope="module")
def programs():
    """The build and the test's directory may be where other users cannot go."""
    need_root("another user")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        os.chmod(directory, 0o755)
        for path in [BUILD / "dpscope", BUILD / "dpscope-events.so", BUILD / "dpscope-trace.so",
                     BUILD / "dpscope-follow.so", BUILD / "tests" / "trace" / "libold-kernel.so",
                     TESTS / "data" / "v1.dps"]:
            shutil.copy(path, directory)
        yield Path(directory)


def agreed(answers):
    (answer,) = set(answers)
    return answer


class User:
    def __init__(self, programs, capabilities):
        self.programs, self.uid = programs, OTHER + 1
        self.capabilities = "-all" + "".join(",+" + name.lower() for name in capabilities)

    def run(self, command, prefix=()):
        return subprocess.run(
            [*prefix, "setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups",
             *(f"--{which}={self.capabilities}" for which in ("inh-caps", "ambient-caps")),
             self.programs / "dpscope", *command.split()], capture_output=True, timeout=TIMEOUT,
            stdin=subprocess.DEVNULL,
            env={**os.environ, "HOME": os.getcwd(),
                 "ASAN_OPTIONS": "exitcode=99:detect_leaks=0:verify_asan_link_order=0"})

    def gets(self, metric, options, prefix=(), command="true"):
        done = self.run(f"record -o - {options} -- {command}", prefix)
        assert done.returncode in (0, 1), done.stderr
        Path("run.dps").write_bytes(done.stdout)
        return not done.returncode and any(row["metric"] == metric for row in export("run.dps"))

    def sees_a_drop(self):
        run("ip", "link", "set", "lo", "up")
        Path("send").write_text("echo >/dev/udp/127.0.0.1/9")
        return agreed(self.gets(metric, "-s drop", command="bash send")
                      for metric in ("drop.packets", "drop.flow_packets"))

    def follows_a_packet(self):
        run("ip", "link", "set", "lo", "up")
        Path("send").write_text("echo >/dev/udp/127.0.0.1/9")
        return self.gets("follow.packets", "-s netns --follow udp", command="bash send")

    def names_our_socket(self):
        with socket.create_server(("", 0)):
            assert self.gets("socket.listen_drops", "-s socket")
        return any(row["labels"].get("pid") == str(os.getpid()) for row in export("run.dps"))

    def profiles(self, options, complaint, prefix=()):
        done = self.run(f"profile -q -o /dev/null {options} -- {self.programs}/dpscope --version",
                        prefix)
        assert done.returncode == 0, done.stderr
        return not re.search(complaint, done.stderr)

    def times_calls(self, prefix=()):
        return self.profiles("-F 0 --instrument ^cli_say$", b"calls are left out", prefix)

    def reads_files(self):
        commands = ["report {0}", "export {0}", "compare {0} {0}", "flows -i flows.txt"]
        return not any(self.run(command.format(self.programs / "v1.dps")).returncode
                       for command in commands)

    def reaches_servers(self, uid):
        self.uid = uid
        return agreed([self.gets("ovs.datapath_hits", "-s ovs"),
                       self.gets("dpdk.rx_packets", "-s dpdk")])

    def reaches_doca(self):
        assert not self.gets("doca.packets", "-s doca")
        self.uid = OTHER
        return self.gets("doca.packets", "-s doca")


ROOTS = f"-p {os.getpid()}"
TRIALS = {
    "report, export, compare, flows": User.reads_files,
    "cpu, memory, nic, qdisc": lambda user: all(
        user.gets(metric, "-s cpu,memory,nic,qdisc")
        for metric in ("cpu.user_ns", "memory.total_bytes", "nic.rx_bytes")),
    "--netns": lambda user: user.gets("nic.rx_bytes", f"-s nic --netns {user.lab.name}"),
    "process": lambda user: user.gets("process.cpu_ns", f"-s process {ROOTS}"),
    "process: another user's I/O": lambda user: user.gets("process.cpu_ns", f"-s process {ROOTS}")
    and any(row["labels"]["pid"] == str(os.getpid())
            for row in export("run.dps", "-m", "process.read_bytes")),
    "bpf": lambda user: user.gets("sampler.ticks", "-s bpf"),
    "drop: protocol counters": lambda user: user.gets("drop.udp_no_ports", "-s drop"),
    "drop: reasons, places and flows": User.sees_a_drop,
    "follow": User.follows_a_packet,
    "socket, route, tc, cgroup": lambda user: user.gets("sampler.ticks",
                                                        "-s socket,route,tc,cgroup"),
    "socket: another user's process": User.names_our_socket,
    "firewall": lambda user: user.gets("sampler.ticks", "-s firewall"),
    "perf: your own processes, in user space": lambda user: user.gets(
        "perf.count", "-e task-clock"),
    "perf: -a, or another user's process": lambda user: agreed(
        user.gets("perf.count", f"-e task-clock {where}") for where in ("-a", ROOTS)),
    "perf: tracepoints": lambda user: user.gets("perf.count", "-e sched:sched_process_exit",
                                                MOUNT_TRACEFS),
    "ovs, dpdk: as the server's user": lambda user: user.reaches_servers(OTHER),
    "ovs, dpdk: as another user": lambda user: user.reaches_servers(OTHER + 1),
    "doca: as the program's user": User.reaches_doca,
    "profile: stacks": lambda user: user.profiles("", b"stacks are left out"),
    "profile: time in the kernel": lambda user: user.profiles("", b"(kernel is|stacks are) left"),
    "profile: calls": User.times_calls,
    OLD_CALLS: lambda user: user.times_calls(
        ["env", f"LD_PRELOAD={user.programs}/libold-kernel.so"]),
}


def test_every_row_has_its_trial():
    assert list(TABLE) == list(TRIALS)


def cases():
    """Each row at this kernel's perf_event_paranoid, and in a guest also at the other level."""
    own = max(int(PARANOID.read_text()), 2)
    return [(what, level) for what, row in TABLE.items()
            for level in ((2, 3) if IN_GUEST and row[3] else (own,))]


@pytest.mark.parametrize("what, level", cases())
def test_these_capabilities_suffice_and_none_is_spare(what, level, programs, apart,  # noqa: F811
                                                      mock, make_lab, monkeypatch):  # noqa: F811
    if TABLE[what][3]:
        need_paranoid(level)
    monkeypatch.chdir(tempfile.mkdtemp(dir=programs))
    monkeypatch.setenv("OVS_RUNDIR", ".")
    monkeypatch.setenv("DPSCOPE_DPDK_DIRS", "dpdk")
    os.chmod(".", 0o755)
    Path("flows.txt").write_text("priority=1,ip actions=drop\n")
    if what.startswith("doca"):
        mock("\0dpscope-doca.1.x", SNAPSHOT)
    if what.startswith("ovs"):
        mock(CONTROL, result("netdev@a: hit:1 missed:2\n"))
        mock(TELEMETRY, {"/ethdev/list": [0], "/ethdev/stats": {"ipackets": 7}})
        for name in CONTROL, TELEMETRY:
            os.chown(name, OTHER, OTHER)
            os.chmod(name, 0o755)

    row = TABLE[OLD_CALLS if what == "profile: calls" and not HAS_UPROBE_MULTI else what]
    capabilities = re.findall(r"CAP_(\w+)", row[min(level, 3)] if row[3] else row[2])
    for missing in None, *capabilities:
        user = User(programs, set(capabilities) - {missing})
        user.lab = make_lab() if what == "--netns" else None
        assert bool(TRIALS[what](user)) == (not missing), missing
