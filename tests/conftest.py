"""Fixtures: processes, network namespaces and terminals of the tests' own."""
import os
import signal
import subprocess

import pytest

from harness import IN_GUEST, PARANOID, Lab, Terminal, need, need_root
from switch import release, switch  # noqa: F401

collect_ignore = [] if IN_GUEST else ["vm"]

# nohup and a shell's "&" leave these ignored.  dpscope would inherit that and rightly not pass them
# on, and the tests of signals would wait for ever.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin:/sbin")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.delenv("NO_COLOR", raising=False)
    # No default leads to a server of this host.
    monkeypatch.setenv("OVS_RUNDIR", str(tmp_path))
    monkeypatch.setenv("OVN_RUNDIR", str(tmp_path))
    monkeypatch.setenv("DPSCOPE_DPDK_DIRS", str(tmp_path / "dpdk"))
    monkeypatch.delenv("OVN_SB_DB", raising=False)
    monkeypatch.delenv("OVN_NB_DB", raising=False)
    # A finding must not pass for the status 1 of a failure that a test expects.
    monkeypatch.setenv("ASAN_OPTIONS", "exitcode=99:handle_sigill=1")
    monkeypatch.setenv("UBSAN_OPTIONS", "halt_on_error=1:exitcode=99:print_stacktrace=1")


@pytest.fixture(autouse=IN_GUEST)
def restore_paranoid():
    before = PARANOID.read_text()
    yield
    PARANOID.write_text(before)


@pytest.fixture
def spawn():
    """Starts processes, and ends those that outlive the test."""
    processes = []

    def start(*argv, **options):
        processes.append(subprocess.Popen([str(word) for word in argv], **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
        for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
            stream.close()


@pytest.fixture
def make_lab():
    need_root("network namespaces")
    labs = []

    def make():
        labs.append(Lab())
        return labs[-1]

    yield make
    for lab in labs:
        lab.close()


@pytest.fixture
def lab(make_lab):
    """A namespace with the silent veth pair `left` and `right`."""
    lab = make_lab()
    lab.add_pair("left", "right")
    return lab


@pytest.fixture
def mount_namespace():
    """A command prefix under which mounts are private, for any user who may have that."""
    prefix = ["unshare", "--mount"] + (["--map-root-user"] if os.geteuid() else [])
    works = subprocess.run(prefix + ["true"], capture_output=True).returncode == 0
    need(works, "needs a mount namespace")
    return prefix


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()
