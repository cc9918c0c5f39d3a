"""--netns all: which namespaces are found, what they are called, and when they are let go."""
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from faults import environment
from faulty import TRAFFIC
from harness import (DPSCOPE, PYTHON, TESTS, Recorder, dpscope, export, need_root, one, readings,
                     report, run, wait_for)

HOLD = [PYTHON, "-SE", TESTS / "tools" / "hold-netns.py"]
SEND = shlex.join([PYTHON, "-SE", TRAFFIC, "udp-send", "127.0.0.1", "9"])
ALL = ["-s", "nic", "--netns", "all", "-i", "20ms"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


@pytest.fixture(autouse=True)
def root():
    need_root("network namespaces")


def labels_by_inode(path):
    return {int(row["labels"]["inode"]): row["labels"].get("netns", "")
            for row in export(path, "-m", "netns.info")}


def inode_of(lab):
    return os.stat(f"/run/netns/{lab.name}").st_ino


def sleeper(spawn, *prefix):
    """A process that is alone in a new namespace, and the namespace's inode number."""
    process = spawn(*prefix, "unshare", "--net", "sleep", "60")
    wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "sleep\n", "the sleeper")
    return process, os.stat(f"/proc/{process.pid}/ns/net").st_ino


def holder(spawn, *args):
    process = spawn(*HOLD, *args, **PIPES)
    return process, int(process.stdout.readline())


def tether(lab, where, name="tether"):
    """A veth pair from `lab`, which vanishes when the kernel has freed the other namespace."""
    lab.ip(f"link add {name} type veth peer name eth0 netns {where}")
    return lambda: name not in run("ip", "-n", lab.name, "-o", "link").stdout


def test_every_kind_of_holder_is_found(make_lab, spawn):
    named, deleted = make_lab(), make_lab()
    process, of_process = sleeper(spawn)
    _, of_thread = holder(spawn, "thread")
    _, of_descriptor = holder(spawn, "descriptor")
    _, of_deleted = holder(spawn, "descriptor", f"/run/netns/{deleted.name}")
    deleted.close()
    Path("odd name").touch()
    Path("hidden").touch()
    hidden = spawn("unshare", "--mount", "sh", "-c",
                   "unshare --net=hidden true && stat -c %i hidden && exec cat", **PIPES)
    of_hidden = int(hidden.stdout.readline())
    run("unshare", "--net=odd name", "true")
    try:
        of_mount = os.stat("odd name").st_ino
        recorder = Recorder(spawn, *ALL)
        wanted = {inode_of(named), of_process, of_thread, of_descriptor, of_deleted, of_hidden,
                  of_mount}
        # On a busy host, the search of descriptors and threads goes on in the background.
        wait_for(lambda: wanted <= set(labels_by_inode("run.dps")), "all namespaces", 60)
        assert "warning" not in recorder.stop()
    finally:
        run("umount", "odd name")

    labels = labels_by_inode("run.dps")
    assert labels[os.stat("/proc/self/ns/net").st_ino] == ""
    assert labels[inode_of(named)] == named.name
    assert labels[of_process] == f"sleep[{process.pid}]"
    assert labels[of_mount] == f"net:[{of_mount}]"
    assert len({labels[inode] for inode in wanted}) == len(wanted)
    read = readings("run.dps", "nic.rx_packets", "netns", "interface")
    assert all((labels[inode], "lo") in read for inode in wanted)


def test_namespaces_are_let_go_even_by_two_recorders(make_lab, spawn):
    hub, named = make_lab(), make_lab()
    process, _ = sleeper(spawn)
    are_freed = [tether(hub, named.name, "to-named"), tether(hub, process.pid, "to-process")]
    recorders = [Recorder(spawn, "--netns", "all", "-i", "20ms", path=path)
                 for path in ("first.dps", "second.dps")]
    named.close()
    process.kill()
    wait_for(lambda: all(is_freed() for is_freed in are_freed), "the namespaces to be freed")
    for recorder in recorders:
        recorder.stop()
        assert not [row for row in export(recorder.path, "--events") if row["event"] == "warning"]


def test_a_namespace_outlives_its_name_under_the_same_label(make_lab, spawn):
    lab = make_lab()
    lab.ip("link set lo up")
    shell = spawn(*lab.prefix, "sh", "-c", f"echo; read go; {SEND} 6; echo; read go", **PIPES)
    shell.stdout.readline()
    recorder = Recorder(spawn, *ALL, "-s", "drop")
    first = inode_of(lab)
    lab.close()
    lab.create()
    print(file=shell.stdin, flush=True)
    shell.stdout.readline()
    recorder.stop()

    labels = labels_by_inode("run.dps")
    assert labels[first] == lab.name and labels[inode_of(lab)] == f"{lab.name}#{inode_of(lab)}"
    assert one(report("run.dps")["series"], "drop.udp_no_ports", netns=lab.name)["total"] == 6


def test_a_name_that_is_used_again_and_again_loses_no_count(make_lab):
    lab = make_lab()
    lab.close()
    life = (f"ip netns add {lab.name}; ip -n {lab.name} link set lo up; "
            f"ip netns exec {lab.name} {SEND} $n; sleep 0.1; ip netns delete {lab.name}; sleep 0.1")
    dpscope("record", "-o", "run.dps", *ALL, "-s", "drop", "--", "sh", "-c",
            f"for n in 1 20 300; do {life}; done")
    series = report("run.dps")["series"]
    assert sum(entry["total"] for entry in series if entry["metric"] == "drop.udp_no_ports"
               and entry["labels"].get("netns", "").startswith(lab.name)) == 321


def test_a_namespace_named_all_is_reached_by_its_path(mount_namespace):
    script = ("mount -t tmpfs none /run && ip netns add all && ip netns add other && "
              f"exec {DPSCOPE} record -o run.dps -s nic -d 0.05 --netns /run/netns/all")
    run(*mount_namespace, "sh", "-c", script)
    assert set(readings("run.dps", "nic.rx_packets", "netns")) == {"/run/netns/all"}


def test_without_privilege_the_others_are_counted(make_lab, spawn):
    make_lab(), make_lab()
    done = run("setpriv", "--bounding-set=-sys_admin", DPSCOPE, "record", "-o", "run.dps", *ALL,
               "-d", "0.05")
    assert "namespace" not in done.stderr.partition("Wrote")[0]
    assert set(readings("run.dps", "nic.rx_packets", "netns")) == {None}
    assert readings("run.dps", "netns.unreadable_namespaces")[()][-1] >= 2


def test_the_limit_of_descriptors_is_raised_but_not_for_the_command(make_lab):
    labs = [make_lab() for _ in range(4)]
    done = run("prlimit", "--nofile=24:4096", DPSCOPE, "record", "-o", "run.dps", *ALL, "--",
               "sh", "-c", "ulimit -n")
    assert done.stdout == "24\n"
    assert {lab.name for lab in labs} <= set(readings("run.dps", "nic.rx_packets", "netns"))

    run("prlimit", "--nofile=272", DPSCOPE, "record", "-o", "tight.dps", *ALL, "-d", "0.05")
    assert readings("tight.dps", "netns.left_out_namespaces")[()][-1] >= 2


def test_conntrack_is_read_without_its_file_in_proc(make_lab):
    lab = make_lab()
    lab.ip("link set lo up")
    lab.run("nft", "add table ip t; add chain ip t c { type filter hook output priority 0; }; "
            "add rule ip t c ct state new accept")
    # This loads the module that answers over netlink, which dpscope would not.
    lab.run(PYTHON, "-c", "import socket, struct; socket.socket(16, socket.SOCK_RAW, 12)"
            ".send(struct.pack('IHHIII', 20, 0x105, 1, 0, 0, 0))")
    library = Path("standin.so").absolute()
    run("cc", "-shared", "-fPIC", "-o", library, TESTS / "tools" / "standin-no-conntrack-file.c")
    done = dpscope("record", "-o", "run.dps", *ALL, "-s", "drop", "--", *lab.prefix, "sh", "-c",
                   f"for n in 1 2 3; do {SEND}$n 1; done", env=environment(LD_PRELOAD=str(library)))
    assert "hidden" in done.stderr
    assert readings("run.dps", "drop.conntrack_entries", "netns")[lab.name][-1] == 3
    assert set(readings("run.dps", "drop.conntrack_drops", "netns")[lab.name]) == {0}
