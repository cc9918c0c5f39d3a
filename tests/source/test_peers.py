"""Who may be behind a unix socket, and what becomes of one that sends rubbish, too much or nothing.
The peers are mocks that run as another user, in the test's own directory and network namespace."""
import ctypes
import json
import os
import random
import re
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from doca import PRELOAD, App, Client
from harness import BUILD, DPSCOPE, PYTHON, TESTS, dpscope, export, need_root, run, wait_for

OTHER = 54321
ESCAPE = "\x1b]0;title\x07"
MOCK = (TESTS / "tools" / "mock-peer.py").read_text()
CONTROL = "ovs-vswitchd.1.ctl"
TELEMETRY = "dpdk/odd/dpdk_telemetry.v2"
OVSDB = ["flows", "-i", "flows.txt", "--ovnsb-db", "unix:db.sock"]
HELLO = struct.pack("!BBHI", 4, 0, 8, 0)

waits_out_a_limit = pytest.mark.skipif(not os.environ.get("DPSCOPE_LONG_TESTS"),
                                       reason="takes seconds: set DPSCOPE_LONG_TESTS=1")


@pytest.fixture
def mock(spawn):
    """The socket's directory becomes `host`'s."""
    need_root("another user")
    Path("flows.txt").write_text("priority=1,ip actions=drop\n")

    def start(name, reply=b"?", manner="once", greeting=b"", host=OTHER):
        is_dpdk = "telemetry" in name
        with socket.socket(socket.AF_UNIX,
                           socket.SOCK_SEQPACKET if is_dpdk else socket.SOCK_STREAM) as server:
            if name[0] != "\0":
                os.makedirs(Path(name).parent, exist_ok=True)
                os.chown(Path(name).parent, host, host)
            server.bind(name)
            os.chmod(".", 0o755)
            for file, data in ("greeting", b"{}" if is_dpdk else greeting), ("reply", reply):
                Path(file).write_bytes(data if isinstance(data, bytes) else
                                       json.dumps(data, separators=",:").encode())
                os.chmod(file, 0o644)
            peer = spawn(PYTHON, "-IS", "-c", MOCK, server.fileno(), "greeting", "reply", manner,
                         user=OTHER, pass_fds=[server.fileno()], stdout=subprocess.PIPE)
        assert peer.stdout.readline() == b"listening\n"
        return peer

    return start


def was_asked(peer):
    peer.kill()
    return bool(peer.stdout.read())


def record(source, **options):
    return dpscope("record", "-s", source, "-o", "run.dps", "--force", "--", "true",
                   **options).stderr


def values(source):
    return [row for row in export("run.dps") if row["metric"].startswith(source + ".")]


def result(text):
    return {"id": 1, "result": text, "error": None}


ASKERS = {CONTROL: lambda: record("ovs", status=1), TELEMETRY: lambda: record("dpdk"),
          "db.sock": lambda: dpscope(*OVSDB, status=1).stderr}


@pytest.mark.parametrize("name", ASKERS)
@pytest.mark.parametrize("owner, mode, is_let_in", [
    (0, 0o755, False), (OTHER, 0o1777, False), (OTHER, 0o775, True)])
def test_in_roots_directory_a_stranger_must_have_been_let_in(mock, name, owner, mode, is_let_in):
    peer = mock(name, host=0)
    os.chown(name, owner, owner)
    os.chmod(Path(name).parent, mode)
    refusal = f"refusing its server, process {peer.pid} of uid {OTHER}"
    assert (refusal not in ASKERS[name]()) == was_asked(peer) == is_let_in


@pytest.mark.parametrize("name", ASKERS)
def test_another_users_link_leads_to_no_socket(mock, name):
    peer = mock("elsewhere/" + Path(name).name)
    os.makedirs(Path(name).parent, exist_ok=True)
    os.symlink(os.path.abspath("elsewhere/" + Path(name).name), name)
    os.lchown(name, OTHER, OTHER)
    assert "symbolic link of another user" in ASKERS[name]() and not was_asked(peer)


def test_nor_to_a_run_directory(mock, monkeypatch):
    peer = mock("elsewhere/" + CONTROL)
    os.symlink("elsewhere", "run")
    monkeypatch.setenv("OVS_RUNDIR", "run")
    assert "the reply makes no sense" in record("ovs", status=1)
    os.lchown("run", OTHER, OTHER)
    assert "'run' is a symbolic link of another user" in record("ovs", status=1)
    assert was_asked(peer)


@pytest.mark.parametrize("name, reply, manner, message", [
    (CONTROL, random.Random(1).randbytes(999), "once", "the reply makes no sense"),
    (CONTROL, b'{"result":"' + b"x" * 60000, "endlessly", "larger than 16"),
    (CONTROL, {"error": ESCAPE}, "once", "]0;title"),
    ("db.sock", random.Random(1).randbytes(999), "once", "does not speak OVSDB"),
    ("db.sock", {"error": ESCAPE}, "once", "]0;title"),
    (TELEMETRY, {"/ethdev/list": [0] * 1025}, "once", "more than 1024 ports"),
    (TELEMETRY, {"/ethdev/list": [0], "/ethdev/stats": {"q_ipackets": [1] * 5000}}, "once",
     "more than 4096 counters"),
], ids=range(7))
def test_rubbish_and_too_much(mock, name, reply, manner, message):
    mock(name, reply, manner)
    stderr = ASKERS[name]()
    assert message in stderr and "\x1b" not in stderr and "\x07" not in stderr


def test_dpdk_programs_are_found_where_services_put_them(mock, mount_namespace, monkeypatch):
    places = ["run", "run/openvswitch", "run/user/1000", "tmp", "tmp/systemd-private-1-a-b/tmp"]
    answers = {"/ethdev/list": [0], "/ethdev/stats": {"ipackets": 7}}
    peers = [mock(f"{place}/dpdk/rte/dpdk_telemetry.v2", answers) for place in places]
    # Anyone may write to /run/lock, so the rule on peers must hold there too.
    stranger = mock("run/lock/dpdk/rte/dpdk_telemetry.v2", answers, host=0)
    hidden = mock("elsewhere/dpdk/rte/dpdk_telemetry.v2", answers)
    os.symlink("/tmp/elsewhere", "run/link")
    os.lchown("run/link", OTHER, OTHER)
    os.rename("elsewhere", "tmp/elsewhere")

    # The build may be below /tmp, and must stay in sight.
    os.makedirs(f".{BUILD}")
    mounts = (f"mount -nc --bind {BUILD} .{BUILD}; mount -nc --rbind run /run; "
              'mount -nc --rbind tmp /tmp; exec "$@"')
    monkeypatch.delenv("DPSCOPE_DPDK_DIRS")
    done = run(*mount_namespace, "sh", "-ec", mounts, "sh", DPSCOPE, "record", "-s", "dpdk", "-o",
               "run.dps", "--", "true")
    assert {(row["labels"]["pid"], row["value"]) for row in values("dpdk")} == {
        (str(peer.pid), 7) for peer in peers}
    assert f"refusing its server, process {stranger.pid}" in done.stderr
    assert not was_asked(stranger) and not was_asked(hidden)


def test_a_switch_names_no_socket_outside_its_directory(mock):
    mock(CONTROL, result("  x/../y/other:\n"))
    os.mkdir("  x")
    os.mkdir("x")
    other = mock("y/other.mgmt", greeting=HELLO)
    assert "that is not the name of a bridge" in record("ovs") and not was_asked(other)


def test_a_switch_with_endless_bridges(mock):
    mock(CONTROL, result("".join(f"{i}\n" for i in range(5000))))
    assert "more than 4096 bridges" in record("ovs")


def test_a_bridge_with_endless_tables_and_ports(mock):
    mock(CONTROL, result("br\n  br:\n"))
    entries = bytes(112 * 24 * 20)
    more = struct.pack("!BBHIHH4x", 4, 19, 16 + len(entries), 0, 0, 1) + entries
    mock("br.mgmt", struct.pack("!BBHI32x", 4, 2, 40, 0) + more, "endlessly", HELLO)
    assert "br: an OpenFlow message is malformed" in record("ovs") and not values("ovs")


def test_a_mute_dpdk_program_hides_no_other_and_none_chooses_its_pid(mock):
    answers = {"/ethdev/list": [0], "/ethdev/info": {"name": ESCAPE},
               "/ethdev/stats": {"ipackets": 7}, "pid": 1}
    sound = mock("dpdk/sound/dpdk_telemetry.v2", answers)
    mock("dpdk/mute/dpdk_telemetry.v2", manner="mute")
    assert "no answer within 1 s" in record("dpdk")
    assert {(row["labels"]["pid"], row["value"]) for row in values("dpdk")} == {(str(sound.pid), 7)}
    screen = dpscope("top", "run.dps", "--once").stdout
    assert "]0;title" in screen and "\x1b" not in screen


@waits_out_a_limit
@pytest.mark.parametrize("name", [CONTROL, "db.sock"])
def test_a_mute_server(mock, name):
    mock(name, manner="mute")
    assert "within 5 s" in ASKERS[name]()


@waits_out_a_limit
@pytest.mark.parametrize("name, seconds", [(CONTROL, 60), ("db.sock", 120)])
def test_a_server_that_trickles(mock, spawn, name, seconds):
    mock(name, b'{"result":"'.ljust(41), "trickling")
    words = OVSDB if name == "db.sock" else ["top", "--once", "-s", "ovs"]
    asker = spawn(DPSCOPE, *words, stderr=subprocess.PIPE, text=True)
    assert f"no whole reply within {seconds} s" in asker.communicate(timeout=200)[1]


@waits_out_a_limit
def test_a_dpdk_program_that_drags_its_answers_out_is_cut_short(mock, spawn):
    mock(TELEMETRY, {"/ethdev/list": list(range(1000))}, "slowly")
    top = spawn(DPSCOPE, "top", "--json", "-s", "dpdk", stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE, text=True)
    assert "it takes more than 2 s to answer" in top.stderr.readline()


BEGIN, END, PORT, PIPE, MISS, SHARED, ENTRY = range(1, 8)


def spy(kind, owner=0, place=0, number=0, packets=0):
    return struct.pack("=BBHIIIQQQ", kind, 1, 0, owner, place, number, place, packets, 0)


SNAPSHOT = (spy(BEGIN, number=1) + spy(PORT, 1) + spy(PIPE, 2) + ESCAPE.encode().ljust(128, b"\0")
            + spy(ENTRY, 2, packets=7) + spy(END))


@pytest.fixture
def apart(make_lab):
    """Abstract sockets belong to a network namespace, so the test moves into one of its own."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{make_lab().name}") as lab:
        assert not libc.setns(lab.fileno(), 0)
        yield
        assert not libc.setns(home.fileno(), 0)


def test_a_doca_program_cannot_claim_anothers_pid(apart, mock):
    peer = mock("\0dpscope-doca.1.x", SNAPSHOT)
    record("doca")
    assert {row["labels"]["pid"] for row in values("doca")} == {str(peer.pid)}
    screen = dpscope("top", "run.dps", "--once").stdout
    assert "]0;title" in screen and "\x1b" not in screen

    blind = run("unshare", "--pid", "--fork", "--mount-proc", DPSCOPE, "top", "--once", "-s",
                "doca", "-i", "50ms")
    assert f"refusing @dpscope-doca.1.x: it is of uid {OTHER}" in blind.stderr
    assert "title" not in blind.stdout


def test_nor_appear_in_the_server_of_another_program(apart, mock, spawn):
    run("ip", "link", "set", "lo", "up")
    app = App(spawn)
    peer = mock(f"\0dpscope-doca.{app.process.pid}.x", SNAPSHOT)
    app.counted_pipe(app.start(), "own", 3)
    assert Client(app.address).totals() == {"own": [3]} and not was_asked(peer)


@pytest.mark.parametrize("reply, manner, message", [
    (random.Random(1).randbytes(999), "once", "protocol error"),
    (spy(BEGIN, number=1) + spy(ENTRY, 9) + spy(END), "once", "protocol error"),
    (spy(BEGIN, number=1) + spy(ENTRY) * 50000, "endlessly", "limit of 8 million"),
], ids=range(3))
def test_a_doca_program_that_sends_rubbish_or_too_much(apart, mock, reply, manner, message):
    mock("\0dpscope-doca.1.x", reply, manner)
    assert message in record("doca") and not values("doca")


@waits_out_a_limit
@pytest.mark.parametrize("manner, message", [
    ("mute", "does not answer"), ("trickling", "in full within the limit of 10 s")])
def test_a_doca_program_that_holds_us_up(apart, mock, manner, message):
    mock("\0dpscope-doca.1.x", spy(BEGIN, number=1) + spy(ENTRY), manner)
    assert message in record("doca") and not values("doca")


def test_a_watcher_that_sends_rubbish_or_reads_nothing_harms_no_program(apart, spawn):
    app = App(spawn, address="off")
    app.counted_pipe(app.start(), "own", 3)
    name = wait_for(lambda: re.search(r"@(dpscope-doca\S+)",
                                      Path("/proc/thread-self/net/unix").read_text()), "it")[1]
    with socket.socket(socket.AF_UNIX) as silent, socket.socket(socket.AF_UNIX) as noisy:
        silent.connect("\0" + name)
        noisy.connect("\0" + name)
        noisy.sendall(random.Random(1).randbytes(9999))
        record("doca")
    assert {row["value"] for row in export("run.dps", "-m", "doca.packets")} == {3}
    assert app.finish() == ""


def test_the_interposer_runs_no_server_that_another_user_has_put_beside_it(apart, spawn):
    shutil.copy(PRELOAD, ".")
    Path("dpscope").write_text(f"#!/bin/sh\n: >{os.getcwd()}/ran\n")
    os.chmod("dpscope", 0o755)
    os.chown("dpscope", OTHER, OTHER)
    run("ip", "link", "set", "lo", "up")
    app = App(spawn, library=Path(PRELOAD.name).absolute(), PATH=str(BUILD))
    app.start()
    assert "dpscope: it is another user's" in app.finish() and not os.path.exists("ran")


@pytest.mark.parametrize("target", ["doca", "dpdk", "ovs"])
def test_what_the_fuzzer_has_found_and_a_short_search(target):
    run(PYTHON, TESTS / "fuzz" / "replies-seeds.py", target, ".")
    rng, seeds = random.Random(2), [path.read_bytes() for path in sorted(Path().iterdir())]
    for serial in range(200):
        damaged = bytearray(rng.choice(seeds))
        for _ in range(3):
            damaged[rng.randrange(len(damaged))] = rng.choice([0, 1, 255, rng.randrange(256)])
        Path(f"damaged-{serial}").write_bytes(damaged)
    inputs = [*Path().iterdir(), *(TESTS / "fuzz" / "finds" / target).glob("*")]
    done = run(BUILD / "tests" / "fuzz" / f"fuzz-{target}", *inputs)
    assert done.stdout == f"replayed {len(inputs)}\n"
