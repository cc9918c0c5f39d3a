"""One recording, and the JSON files that `dpscope export` makes of it."""
from __future__ import annotations

import errno
import itertools
import logging
import os
import secrets
import subprocess
import time
from pathlib import Path
from typing import Iterable, Iterator, Union

from . import _library
from ._folder import hold, opened

Names = Union[str, Iterable[str], None]
Directory = Union[str, "os.PathLike[str]", None]

logger = logging.getLogger("dpscope.monitoring")


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _suffixes() -> Iterator[str]:
    """Names tell the time to the second, and a short run must not replace the one before it."""
    return itertools.chain([""], (f"_{serial}" for serial in itertools.count(2)))


def _reserve(names: list[str], folder: int) -> bool:
    """Takes all the names or none.  Another process may end a run in the same second."""
    for n_taken, name in enumerate(names):
        try:
            os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder))
        except OSError as error:
            for taken in names[:n_taken]:
                os.unlink(taken, dir_fd=folder)
            if error.errno == errno.EEXIST:
                return False
            raise
    return True


class Run:
    """What a monitor leaves: `recording` from its start, and the JSON `files` once it has ended.

    Only the monitors make one.
    """

    def __init__(self, stem: str, interval: float, directory: Directory, processes: Names = None,
                 arguments: bool = False, **lists: Names) -> None:
        if not 0.001 <= interval <= 86400:
            raise ValueError(f"sample_interval is {interval!r}, not from 0.001 to 86400 seconds")
        folder = Path(directory or "logs").absolute()
        with hold(folder):
            pass
        self.sample_interval = interval
        self.files: list[Path] = []
        self._pid = os.getpid()

        texts, words = listed(processes), {name: listed(names) for name, names in lists.items()}
        for suffix in _suffixes():
            self.recording = folder / f"{stem}_{int(time.time())}{suffix}.dps"
            try:
                self._recorder = _library.start(self.recording, round(interval * 1e9), texts,
                                                arguments, **words)
                return
            except OSError as error:
                is_taken = error.errno in (errno.EEXIST, errno.EBUSY)
                if not is_taken or not os.path.lexists(self.recording):
                    raise

    def __repr__(self) -> str:
        return f"<Run {self.recording}>"

    def _is_ours(self) -> bool:
        return self._pid == os.getpid()

    def _stop(self) -> None:
        _library.stop(self._recorder)

    def _export(self) -> None:
        for warning in _library.read(self.recording, "warning"):
            logger.warning("%s: %s", self.recording.name, warning.labels["message"])

        # By descriptors, since the directory may be another user's, who can swap what is in it.
        name = f".dpscope-{secrets.token_hex(6)}"
        with hold(self.recording.parent) as folder:
            os.mkdir(name, 0o700, dir_fd=folder)
            with opened(name, os.O_DIRECTORY | os.O_NOFOLLOW, folder) as scratch:
                if os.listdir(scratch):
                    raise OSError(f"{self.recording.with_name(name)} has been swapped")
                try:
                    self._publish(self._export_to(scratch), scratch, folder)
                finally:
                    for left in os.listdir(scratch):
                        os.unlink(left, dir_fd=scratch)
                    os.rmdir(name, dir_fd=folder)

    def _export_to(self, scratch: int) -> list[str]:
        done = subprocess.run(
            [_library.PROGRAM, "export", self.recording, "--format", "abd", "-o",
             f"/proc/self/fd/{scratch}"], pass_fds=[scratch],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        made = sorted(os.listdir(scratch))
        # The status alone does not tell in a program that ignores SIGCHLD.
        if done.returncode or not made:
            why = done.stderr.strip() or f"status {done.returncode}"
            raise OSError(f"cannot write the JSON files of {self.recording}: {why}")
        return made

    def _publish(self, made: list[str], scratch: int, folder: int) -> None:
        for suffix in _suffixes():
            paths = [self.recording.with_name(f"{Path(name).stem}{suffix}.json") for name in made]
            if _reserve([path.name for path in paths], folder):
                break
        for name, path in zip(made, paths):
            os.rename(name, path.name, src_dir_fd=scratch, dst_dir_fd=folder)
        self.files = paths
