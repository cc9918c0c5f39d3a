"""Makes a network namespace that only a thread or a descriptor holds, until its input ends.

    hold-netns.py thread|descriptor [PATH]

Prints the namespace's inode number.  With PATH, the descriptor is opened from that instead.
"""
import ctypes
import os
import sys
import threading

CLONE_NEWNET = 0x40000000
OWN = "/proc/thread-self/ns/net"
libc = ctypes.CDLL(None)


def hold(path):
    print(os.stat(path).st_ino, flush=True)
    sys.stdin.read()


def in_thread():
    assert libc.unshare(CLONE_NEWNET) == 0
    hold(OWN)


if sys.argv[1] == "thread":
    threading.Thread(target=in_thread).start()
elif sys.argv[2:]:
    hold(os.open(sys.argv[2], os.O_RDONLY))
else:
    home = os.open(OWN, os.O_RDONLY)
    assert libc.unshare(CLONE_NEWNET) == 0
    made = os.open(OWN, os.O_RDONLY)
    assert libc.setns(home, CLONE_NEWNET) == 0
    hold(made)
