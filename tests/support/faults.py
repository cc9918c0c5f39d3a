"""The stand-ins of tools/standin-{faults,ethtool}.c, which only the process under test gets."""
import os
import struct
from pathlib import Path

from harness import BUILD, TESTS, run


def environment(**settings):
    return {
        **os.environ,
        "LD_PRELOAD": str(BUILD / "tests" / "libstandin-faults.so"),
        "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        **settings,
    }


def standin_driver(name, *counters):
    """An environment in which every interface has this driver, and its counters rise by 100."""
    library = Path("standin-ethtool.so").absolute()
    run("cc", "-shared", "-fPIC", "-o", library, TESTS / "tools" / "standin-ethtool.c")
    return environment(LD_PRELOAD=str(library), STANDIN_DRIVER=name,
                       STANDIN_COUNTERS=" ".join(counters))


class StandinClock:
    """The wall clock of the processes that are given `env`."""

    def __init__(self, ahead=0):
        self.path = Path("clock").absolute()
        self.path.touch()
        self.env = environment(STANDIN_CLOCK=str(self.path))
        self.set(ahead)

    def set(self, ahead):
        with open(self.path, "r+b") as file:
            file.write(struct.pack("q", ahead))
