"""Cgroups of a test's own, under either version of the cpu controller."""
import os
from pathlib import Path

import pytest

from harness import need, need_root, wait_for

BASE = Path("/sys/fs/cgroup")
IS_V2 = (BASE / "cgroup.controllers").exists()
MOUNT = BASE if IS_V2 else BASE / "cpu"


class Cgroups:
    """`top` is the path of a new cgroup, and every `name` is a path below it."""

    def __init__(self):
        self.top = f"/dpscope-test-{os.getpid()}"

    def directory(self, name=""):
        return MOUNT / self.top[1:] / name

    def make(self, name="", quota_us=None):
        """Returns its path.  The period is the kernel's default, 100 ms."""
        directory = self.directory(name)
        for step in (*reversed(directory.parents), directory):
            if not step.exists():
                if IS_V2:
                    (step.parent / "cgroup.subtree_control").write_text("+cpu")
                step.mkdir()
        if quota_us:
            self.limit_file(name).write_text(str(quota_us))
        return f"{self.top}/{name}".rstrip("/")

    def limit_file(self, name):
        return self.directory(name) / ("cpu.max" if IS_V2 else "cpu.cfs_quota_us")

    def enter(self, name, pid):
        (self.directory(name) / "cgroup.procs").write_text(str(pid))

    def stat(self, name):
        lines = (self.directory(name) / "cpu.stat").read_text().splitlines()
        return {key: int(value) for key, value in map(str.split, lines)}

    def remove(self):
        """Processes that are still there are moved out, and left to their own fixtures."""
        def try_remove(directory):
            try:
                for pid in (directory / "cgroup.procs").read_text().split():
                    (MOUNT / "cgroup.procs").write_text(pid)
                directory.rmdir()
            except OSError:
                pass
            return not directory.exists()

        for directory, _, _ in os.walk(self.directory(), topdown=False):
            wait_for(lambda: try_remove(Path(directory)), f"{directory} to be empty")


@pytest.fixture(name="cgroups")
def own_cgroups():
    need_root("cgroups")
    need("cpu" in (BASE / "cgroup.controllers").read_text().split() if IS_V2
         else (MOUNT / "cpu.cfs_quota_us").exists(), "needs the cpu controller")
    need(os.access(MOUNT, os.W_OK), "needs to make cgroups")
    cgroups = Cgroups()
    yield cgroups
    cgroups.remove()
