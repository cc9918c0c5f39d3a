"""Ways to drive the real binary, and the things that it watches."""
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("DPSCOPE_BUILD", TESTS.parent / "build"))
DPSCOPE = str(BUILD / "dpscope")
SANITIZED = os.path.exists(DPSCOPE) and b"libasan.so" in Path(DPSCOPE).read_bytes()
PYTHON = sys.executable
SECOND = 10**9
IN_GUEST = Path("/run/vm/job").exists()  # Only scripts/vm-run makes this file.
PATIENCE = 5 if IN_GUEST else 1  # An emulated machine needs longer before a wait is given up.
TIMEOUT = 120 * PATIENCE
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))

_serial = itertools.count()

of_the_sources = pytest.mark.skipif(SANITIZED, reason="tests the sources, so one run is enough")


def need(condition, reason):
    """Skips without `condition`, except in CI, which must have everything."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_root(what):
    need(os.geteuid() == 0, f"needs root for {what}")


def need_paranoid(level):
    """A guest's kernel.perf_event_paranoid is set for this test.  A host's is never changed."""
    if IN_GUEST:
        PARANOID.write_text(str(level))
    need(int(PARANOID.read_text()) == level, f"needs kernel.perf_event_paranoid = {level}")


def run(*argv, status=0, **options):
    options.setdefault("text", True)
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(
        [str(word) for word in argv], stderr=subprocess.PIPE, timeout=TIMEOUT, **options
    )
    assert done.returncode == status, done.stderr
    return done


def dpscope(*args, **options):
    return run(DPSCOPE, *args, **options)


def wait_for(condition, what, seconds=30):
    deadline = time.monotonic() + seconds * PATIENCE
    while not (result := condition()):
        assert (
            time.monotonic() < deadline
        ), f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.02)
    return result


def snapshot():
    """Every entry below the current directory, with its inode and a regular file's bytes."""
    return {
        str(path): (path.lstat().st_ino, path.is_file() and path.read_bytes())
        for path in Path().rglob("*")
    }


def export(path, *args):
    return [json.loads(line) for line in dpscope("export", path, *args).stdout.splitlines()]


def events(path, kind):
    return [row["fields"] for row in export(path, "--events") if row["event"] == kind]


def report(path, *args):
    return json.loads(dpscope("report", path, "--format", "json", *args).stdout)


def select(series, metric, **labels):
    """The entries of a report's or of top's series that have these labels."""
    return [
        entry
        for entry in series
        if entry["metric"] == metric
        and all(entry["labels"].get(key) == str(value) for key, value in labels.items())
    ]


def one(series, metric, **labels):
    (entry,) = select(series, metric, **labels)
    return entry


def readings(path, metric, *keys):
    """The exported values of a metric, grouped by the labels in `keys`."""
    groups = defaultdict(list)
    for row in export(path, "--metric", metric):
        key = tuple(row["labels"].get(key) for key in keys)
        groups[key[0] if len(key) == 1 else key].append(row["value"])
    return dict(groups)


def count_ticks(path):
    """How many samples a recording has, which may be under way or not there yet."""
    done = subprocess.run(
        [DPSCOPE, "export", path, "--metric", "sampler.ticks"], capture_output=True, text=True
    )
    return len(done.stdout.splitlines())


class Recorder:
    """`dpscope record` in the background, from its first sample on."""

    def __init__(self, spawn, *args, path="run.dps", prefix=(), **options):
        self.path = path
        self.process = spawn(
            *prefix, DPSCOPE, "record", "-o", path, *args, stderr=subprocess.PIPE, text=True,
            **options,
        )
        wait_for(lambda: count_ticks(path) or self.process.poll() is not None, "the first sample")
        assert self.process.poll() is None, self.process.stderr.read()

    def wait(self, status=0):
        stderr = self.process.communicate(timeout=TIMEOUT)[1]
        assert self.process.returncode == status, stderr
        return stderr

    def stop(self):
        self.process.terminate()
        return self.wait()

    def settle(self):
        """Returns once a sample that was taken after this call is on disk."""
        now = time.time_ns()
        wait_for(
            lambda: export(self.path, "-m", "sampler.ticks")[-1]["time_ns"] > now + SECOND // 5,
            "a new sample",
        )


class Lab:
    """A network namespace in which nothing is sent but what a test sends."""

    def __init__(self):
        self.name = f"dps-test-{os.getpid()}-{next(_serial)}"
        self.prefix = ["ip", "netns", "exec", self.name]
        self.create()

    def create(self):
        run("ip", "netns", "add", self.name)
        self.run("sysctl", "-qew", "net.ipv6.conf.default.disable_ipv6=1")

    def close(self):
        subprocess.run(["ip", "netns", "delete", self.name], capture_output=True)

    def run(self, *argv, **options):
        return run(*self.prefix, *argv, **options)

    def ip(self, *commands):
        return run("ip", "-n", self.name, "-batch", "-", input="\n".join(commands) + "\n")

    def add_pair(self, name, peer):
        self.ip(
            f"link add {name} type veth peer name {peer}",
            f"link set {name} up",
            f"link set {peer} up",
        )
        self.await_carrier(name, peer)

    def await_carrier(self, *names):
        """Until the kernel has noted the carrier, it silently drops what is sent."""
        wait_for(lambda: all(self.link(name)["operstate"] == "UP" for name in names), "the carrier")

    def link(self, name):
        return json.loads(
            run("ip", "-n", self.name, "-j", "-s", "-s", "link", "show", name).stdout
        )[0]

    def sender(self, interface, count):
        return [
            *self.prefix,
            PYTHON,
            str(TESTS / "tools" / "send-frames.py"),
            interface,
            str(count),
        ]

    def send(self, interface, count):
        run(*self.sender(interface, count))


class Terminal:
    """A tmux server with one window."""

    def __init__(self):
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-L", f"dps-{os.getpid()}-{next(_serial)}"]
        self.started = False

    def start(self, *argv, width=80, height=24):
        self.started = True
        command = shlex.join(map(str, argv))
        # A Ctrl-C that comes as the program ends must neither end the shell nor flush its output.
        script = f"""trap : INT; echo before; {command}; s=$?
                     trap '' INT; stty noflsh; echo status $s
                     stty -a | grep -ow -e -echo -e echo; sleep 300"""
        run(*self.tmux, "new-session", "-d", "-x", width, "-y", height, "sh", "-c", script)

    def close(self):
        """Ends the program first: its status tells of a sanitizer's finding, and LeakSanitizer can
        spin for ever if the terminal goes away while it works."""
        try:
            if self.started:
                if "status" not in self.screen():
                    self.keys("C-c")
                assert "status 99" not in self.until("status "), self.screen("-S", "-100")
        finally:
            subprocess.run([*self.tmux, "kill-server"], capture_output=True)

    def keys(self, *keys):
        for key in keys:
            run(*self.tmux, "send-keys", key)
            if key == "Escape":
                time.sleep(0.2)  # Or it would start an escape sequence with the next key.

    def resize(self, width, height):
        run(*self.tmux, "resize-window", "-x", width, "-y", height)

    def screen(self, *options):
        return run(*self.tmux, "capture-pane", "-p", *options).stdout

    def until(self, condition):
        """Waits for a text, or for a test of the screen, and returns the screen."""
        test = condition if callable(condition) else lambda screen: condition in screen

        def look():
            screen = self.screen()
            # A screen may be caught half drawn.
            return test(screen) and test(screen := self.screen()) and screen

        return wait_for(look, lambda: f"{condition} on\n{self.screen()}", 15)
