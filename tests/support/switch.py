"""An Open vSwitch of a test's own, on the dummy datapath, with or without OVN."""
import contextlib
import os
import shutil
import subprocess
import tempfile

import pytest

from harness import TESTS, need, run

LAB = TESTS / "tools" / "ovn-lab"
FRAME_BYTES = 106  # Of the packets that netdev-dummy makes.

# The first is this host's own; the others are suites of Debian.  "sid" can be added by hand.
RELEASES = os.environ.get("DPSCOPE_OVN_RELEASES", "installed,trixie").split(",")


def use_release(name, monkeypatch):
    """Makes the commands and schemas of that release the ones that a test and dpscope find."""
    if name == "installed":
        return
    done = subprocess.run([TESTS.parent / "scripts" / "install-ovn", name], text=True,
                          capture_output=True, timeout=900)
    need(done.returncode == 0, f"needs the Open vSwitch and OVN of Debian {name}: {done.stderr}")
    root = done.stdout.strip()
    monkeypatch.setenv("PATH", f"{root}/lab-bin:{os.environ['PATH']}")
    monkeypatch.setenv("OVS_PKGDATADIR", f"{root}/usr/share/openvswitch")
    monkeypatch.setenv("OVN_PKGDATADIR", f"{root}/usr/share/ovn")


@pytest.fixture(params=RELEASES)
def release(request, monkeypatch):
    """Runs a test on each release of Open vSwitch and OVN."""
    use_release(request.param, monkeypatch)
    return request.param


def udp(port):
    return ("eth(src=02:00:00:00:01:01,dst=02:00:00:00:01:02),eth_type(0x0800),"
            f"ipv4(src=10.0.1.1,dst=10.0.1.2,proto=17,tos=0,ttl=64,frag=no),udp(src=1,dst={port})")


class Switch:
    def __init__(self, directory):
        self.directory = directory
        self.env = {**os.environ, "OVS_SYSLOG_METHOD": "null",
                    **{f"{product}_{kind}DIR": directory for product in ("OVS", "OVN")
                       for kind in ("RUN", "LOG", "DB", "SYSCONF")}}

    def __call__(self, command):
        """The output of a shell command."""
        return run("bash", "-ec", command, env=self.env).stdout

    def send(self, port, count, packet):
        """Returns once the flows have been credited."""
        self(f"ovs-appctl netdev-dummy/receive {port} {f'{packet!r} ' * count};"
             "ovs-appctl revalidator/wait; ovs-appctl revalidator/wait")


class PlainSwitch(Switch):
    def start(self, spawn):
        schemas = self.env.get("OVS_PKGDATADIR", "/usr/share/openvswitch")
        self(f"ovsdb-tool create {self.directory}/db {schemas}/vswitch.ovsschema")
        spawn("ovsdb-server", f"{self.directory}/db", f"--remote=punix:{self.directory}/db.sock",
              "-vconsole:off", env=self.env)
        self("ovs-vsctl --retry --no-wait init -- set Open_vSwitch . "
             "other_config:max-idle=3600000 other_config:max-revalidator=100")
        self.start_vswitchd(spawn)

    def start_vswitchd(self, spawn):
        self.vswitchd = spawn("ovs-vswitchd", "--enable-dummy=system", "--disable-system",
                              "--disable-system-route", "--pidfile", "--log-file",
                              "-vconsole:off", env=self.env)

    def add_bridge(self, name, protocols="[]"):
        """It has no flows, and the ports NAME-in and NAME-out, numbered 1 and 2."""
        self(f"ovs-vsctl add-br {name} -- set Bridge {name} fail-mode=secure protocols={protocols}"
             + "".join(f" -- add-port {name} {name}-{end} -- set Interface {name}-{end} type=dummy"
                       f" ofport_request={number}" for number, end in ((1, "in"), (2, "out"))))


@contextlib.contextmanager
def short_directory():
    """The name of a socket has room for about 100 bytes."""
    need(shutil.which("ovn-northd"), "needs Open vSwitch and OVN")
    with tempfile.TemporaryDirectory(prefix="lab", dir="/tmp") as directory:
        yield directory


@pytest.fixture
def switch(release, spawn, monkeypatch):
    """A running PlainSwitch, which dpscope finds by default."""
    with short_directory() as directory:
        monkeypatch.setenv("OVS_RUNDIR", directory)
        switch = PlainSwitch(directory)
        switch.start(spawn)
        yield switch


@contextlib.contextmanager
def ovn_lab(switches=1, ports=4):
    """By default one logical switch, sw1, with the ports s1p1 to s1p4."""
    with short_directory() as directory:
        try:
            # Its daemons would keep a pipe open.
            with open("lab.log", "w") as log:
                subprocess.run([LAB, "start", directory, str(switches), str(ports)], stdout=log,
                               stderr=log, check=True, timeout=120)
            yield Switch(directory)
        finally:
            run(LAB, "stop", directory)
