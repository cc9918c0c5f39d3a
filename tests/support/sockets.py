"""Starts the programs of tools/sockets.py, and asks them what they have counted."""
import shlex
import subprocess

import pytest

from harness import IN_GUEST, PYTHON, TESTS, run


@pytest.fixture(autouse=IN_GUEST)
def sock_diag():
    """A guest has sock_diag as modules, which dpscope does not load."""
    run("/sbin/modprobe", "-a", "tcp_diag", "udp_diag")


def command(lab, *args):
    return [*lab.prefix, PYTHON, "-SE", str(TESTS / "tools" / "sockets.py"), *map(str, args)]


def start(spawn, lab, *args, prefix=()):
    words = command(lab, *args)
    words[len(lab.prefix):len(lab.prefix)] = prefix
    process = spawn(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "ready\n"
    return process


def count_of(process):
    """Ends the program, and returns its count."""
    return int(process.communicate("\n")[0])


def in_turn(*commands):
    """One command that runs several."""
    return ["sh", "-ec", "; ".join(shlex.join(map(str, words)) for words in commands)]


def counter(lab, name):
    """A counter of the namespace's protocols, as nstat shows it."""
    return int(lab.run("nstat", "-asz", name).stdout.splitlines()[1].split()[1])
