"""The interposer must leave its host alone."""
import json
import multiprocessing.connection
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from doca import CONTROL, OWN, PRELOAD, App, Client, free_address, is_listening, preloaded
from harness import (BUILD, DPSCOPE, PYTHON, TESTS, TIMEOUT, dpscope, need, need_root,
                     of_the_sources, run, select, wait_for)

ROOT = TESTS.parent


def test_it_needs_only_libc_and_exports_only_docas_names():
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", PRELOAD).stdout)
    assert [name for name in needed if "san." not in name] == ["libc.so.6"]
    names = run("nm", "-Dj", "--defined-only", PRELOAD).stdout.split()
    assert "doca_flow_init" in names and all(name.startswith("doca_flow_") for name in names)


def test_without_doca_it_does_nothing():
    probe = ("import ctypes, os; print(ctypes.CDLL(None).doca_flow_init(None),"
             "len(os.listdir('/proc/self/task')), len(os.listdir('/proc/self/fd')))")
    environment = preloaded(free_address())
    environment["ASAN_OPTIONS"] += ":detect_leaks=0"
    done = run(PYTHON, "-c", probe, env=environment)
    assert (done.stdout, done.stderr) == ("4 1 4\n", "")


def test_an_unknown_release_gets_every_argument_untouched():
    done = run(BUILD / "tests" / "doca-future", env=preloaded(free_address()))
    assert done.stdout == "1 2 3 4 5 6 7 8 9 10 11 12 13 14 1.5 3 errno 25\n4.5\n" * 2
    assert len(done.stderr.splitlines()) == 1 and "DOCA 9.1.0001" in done.stderr


@pytest.mark.parametrize("release, claimed, why", [(206, "2.6.0001", "is not a release"),
                                                   (302, "3.1.0001", "has the symbols of another"),
                                                   (303, "x", "has no MAJOR.MINOR")])
def test_a_version_that_is_unknown_or_against_the_symbols_is_not_watched(spawn, release, claimed,
                                                                         why):
    app = App(spawn, release, STANDIN_VERSION=claimed)
    app.init()
    app.counted_pipe(app.port(0), "p", 1)
    assert len(os.listdir(f"/proc/{app.process.pid}/task")) == 1
    assert app.finish().count(f"DOCA {claimed} {why}") == 1


@pytest.mark.parametrize("release, claimed",
                         [(209, "2.10.0087"), (300, "3.1.0105"), (303, "3.6.0")])
def test_a_family_has_several_versions(spawn, release, claimed):
    app = App(spawn, release, STANDIN_VERSION=claimed)
    app.counted_pipe(app.start(), "p", 4)
    assert Client(app.address).totals() == {"p": [4]} and app.finish() == ""


def test_the_version_may_be_only_in_the_file_name(spawn, tmp_path):
    name = "libstandin_flow_200.so"
    code = (BUILD / "examples" / "doca" / name).read_bytes()
    Path(f"{name}.2.0.2027").write_bytes(code.replace(b"_version_runtime", b"_version_unknown"))
    Path(name).symlink_to(f"{name}.2.0.2027")
    app = App(spawn, 200, library=f"{PRELOAD} {tmp_path / name}", STANDIN_VERSION="9.9")
    app.counted_pipe(app.start(), "p", 4)
    assert Client(app.address).totals() == {"p": [4]} and app.finish() == ""


@pytest.mark.parametrize("suffix, runtime", [(".2.6.0058", None), (".2", None), ("", None),
                                             (".2.6.0058", "2.5.0108")])
def test_2_6_is_not_taken_for_2_5_whose_symbols_it_has(spawn, tmp_path, suffix, runtime):
    """As 2.5, its control entries would reach the stand-in without their last argument."""
    name = "libstandin_flow_206.so"
    code = (BUILD / "examples" / "doca" / name).read_bytes()
    Path(name + suffix).write_bytes(
        code if runtime else code.replace(b"_version_runtime", b"_version_unknown"))
    app = App(spawn, 206, library=f"{PRELOAD} {tmp_path / name}{suffix}",
              STANDIN_VERSION=runtime or "")
    app.init()
    assert app.query(app.add(app.pipe(app.port(0), CONTROL), 1, OWN)) == 0
    assert len(os.listdir(f"/proc/{app.process.pid}/task")) == 1
    assert app.finish().count("its calls pass untouched") == 1


def test_doca_may_come_with_a_plugin(spawn):
    app = App(spawn, argv=[BUILD / "tests" / name for name in ("plugin-host", "libdoca-plugin.so")])
    app.counted_pipe(app.start(), "p", 4)
    assert Client(app.address).totals() == {"p": [4]}
    assert app.finish() == ""


def test_installed_it_serves_on_50051_with_nothing_else(spawn, lab, tmp_path):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "root")
    link, = (tmp_path / "root").rglob("libdoca-counter-spy.so")
    program, = (path for path in (tmp_path / "root").rglob("dpscope") if path.parent.name == "bin")
    argv = [*lab.prefix, "env", "-u", "DPSCOPE_DOCA_LISTEN", f"LD_PRELOAD={link}",
            BUILD / "tests" / "doca-driver-303"]
    lab.ip("link set lo up")
    app = App(spawn, argv=argv, address="off", library="")
    app.counted_pipe(app.start(), "p", 4)
    wait_for(lambda: "127.0.0.1:50051" in lab.run("ss", "-ltn").stdout, "the server")
    shown = json.loads(lab.run(program, "top", "-r", "127.0.0.1", "--once", "--json").stdout)
    assert [row["value"] for row in select(shown["series"], "doca.packets")] == [4]


def test_the_server_has_nothing_of_its_host_and_ends_with_it(spawn):
    with open("secret", "w") as secret:
        app = App(lambda *argv, **options: spawn(*argv, pass_fds=[secret.fileno()], **options))
        free_fd = app.next_fd()
        app.start()
    server = Path(f"/proc/{app.server_pid()}")
    Client(app.address).query()
    assert b"LD_PRELOAD" not in (server / "environ").read_bytes()
    ours = {os.readlink(fd) for fd in Path(f"/proc/{app.process.pid}/fd").iterdir()}
    assert not ours & {os.readlink(fd) for fd in (server / "fd").iterdir()} - {"/dev/null"}
    assert "SigBlk:\t0000000000000000" in (server / "status").read_text()
    assert app.children() == 0 and app.next_fd() in range(free_fd + 1, free_fd + 3)
    app.process.kill()
    wait_for(lambda: not is_listening(app.address), "the server to end")


def test_a_killed_server_and_closed_descriptors_change_nothing(spawn):
    app = App(spawn)
    _, entries = app.counted_pipe(app.start(), "p", 1, 2)
    app.close_all()
    assert Client(app.address).totals() == {"p": [1, 2]}
    os.kill(app.server_pid(), signal.SIGKILL)
    app.remove(entries[0])
    shown = json.loads(dpscope("top", "-s", "doca", "-i", "0.1", "--once", "--json").stdout)
    assert [row["value"] for row in select(shown["series"], "doca.packets", pid=app.process.pid)
            ] == [2]
    assert app.children() == 0 and app.finish() == ""


@pytest.mark.parametrize("address, cause", [(None, "already in use"), ("1:2x", "not HOST")])
def test_a_server_that_cannot_listen_is_told_once(spawn, address, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        app = App(spawn, address=address or f"127.0.0.1:{taken.getsockname()[1]}")
        app.init()
        said = app.process.stderr.readline()
    assert cause in said and "DPSCOPE_DOCA_LISTEN" in said
    app.counted_pipe(app.port(0), "p", 1)
    assert app.finish() == ""


def test_counters_are_read_only_while_someone_watches(spawn):
    app = App(spawn)
    app.counted_pipe(app.start(), "p", 1, 2, 3)
    time.sleep(1.2)
    assert app.queries() == 0
    client = Client(app.address)
    client.query()
    assert app.queries() == 3
    dpscope("top", "-r", app.address, "--once")
    time.sleep(0.3)
    n_queries = app.queries()
    time.sleep(1.2)
    assert app.queries() == n_queries > 3


def test_a_slow_query_holds_up_only_the_removal_of_its_own_entry(spawn):
    app = App(spawn)
    pipe, entries = app.counted_pipe(app.start(), "p", *[1] * 6)
    app.slow(400_000)
    reader = threading.Thread(target=Client(app.address).query)
    reader.start()
    wait_for(app.queries, "the first query")
    app.remove(app.add(pipe, 9))
    assert app.queries() == 1
    for entry in entries:
        n_begun = app.queries()
        app.remove(entry)
        # One may begin just before the removal, and the next just after it.
        assert app.queries() <= n_begun + 2
    reader.join()
    app.finish()


def test_a_slow_query_does_not_hold_up_the_end_of_another_pipe(spawn):
    app = App(spawn, address="off")
    port = app.start()
    app.counted_pipe(port, "slow", 1)
    other, _ = app.counted_pipe(port, "other")
    app.slow(600_000_000)
    spawn(DPSCOPE, "top", "-s", "doca", "--json", stdout=subprocess.DEVNULL)
    wait_for(app.queries, "a query")
    app.tell("destroy_pipe", other)
    assert multiprocessing.connection.wait([app.process.stdout], TIMEOUT)
    app.process.kill()


@pytest.mark.parametrize("ending", ["destroy", "exit", "end_thread", "fork"])
def test_the_host_may_end_or_fork_during_a_query(spawn, ending):
    app = App(spawn, address="off")
    _, entries = app.counted_pipe(app.start(), "p", 1)
    app.slow(500_000)
    spawn(DPSCOPE, "top", "-s", "doca", "--json", stdout=open(os.devnull, "w"))
    wait_for(app.queries, "a query")
    if ending == "fork":
        assert app.fork(entries[0]) == 7
    elif ending != "exit":
        app.tell(ending)
    assert app.finish() == ""


def test_a_query_has_the_programs_descriptors(spawn):
    app = App(spawn)
    app.counted_pipe(app.start(), "p", 1, 2)
    app.log_queries()
    assert Client(app.address).totals() == {"p": [1, 2]}
    assert app.finish() == "query\n" * 2


def test_output_is_flushed_when_the_programs_last_thread_ends(spawn):
    app = App(spawn)
    app.start()
    app.buffer_stderr(name="last words")
    app.tell("end_thread")
    assert app.finish() == "last words"


def test_its_threads_and_server_keep_off_a_pinned_core(spawn):
    need(len(os.sched_getaffinity(0)) > 1, "needs two cores")
    core = min(os.sched_getaffinity(0))
    app = App(spawn)
    app.pin(core)
    app.start()
    Client(app.address).query()
    ours = set(map(int, os.listdir(f"/proc/{app.process.pid}/task"))) - {app.process.pid}
    assert len(ours) == 2
    assert all(core not in os.sched_getaffinity(task) for task in [*ours, app.server_pid()])
    assert os.sched_getaffinity(app.process.pid) == {core}


def test_another_user_gets_nothing(spawn):
    need_root("another user")
    app = App(spawn, address="off")
    app.counted_pipe(app.start(), "p", 1)
    name = wait_for(lambda: re.search(rf"@(dpscope-doca\.{app.process.pid}\.\w+)",
                                      Path("/proc/net/unix").read_text()), "its socket")[1]
    ask = f"""if True:
        import socket
        link = socket.socket(socket.AF_UNIX); link.connect("\\0{name}")
        try: link.send(b"x"); print(len(link.recv(9999)))
        except ConnectionError: print(0)"""
    assert run(PYTHON, "-c", ask, user=65534, cwd="/").stdout == "0\n"
    assert run(PYTHON, "-c", ask).stdout != "0\n"


def churn_while_two_clients_poll(app):
    app.counted_pipe(app.start(), "steady", 1, 2)
    seen, done = [], threading.Event()

    def poll():
        client = Client(app.address)
        while not done.is_set():
            seen.append(client.totals())

    pollers = [threading.Thread(target=poll) for _ in range(2)]
    for poller in pollers:
        poller.start()
    try:
        app.churn(3000)
    finally:
        done.set()
        for poller in pollers:
            poller.join()
    assert all(totals["steady"] == [1, 2] for totals in seen)
    assert sum(bool(totals.get("churn")) for totals in seen) > 3
    assert Client(app.address).totals() == {"steady": [1, 2]}
    assert app.finish() == ""


def test_churn(spawn):
    churn_while_two_clients_poll(App(spawn))


@of_the_sources
def test_churn_under_tsan(spawn, tmp_path):
    compiler = ["gcc", "-fsanitize=thread", "-O1", "-g", "-D_GNU_SOURCE", "-DSTANDIN_RELEASE=303",
                '-DDPS_LIB_TO_BIN="."', f"-I{ROOT}/src", f"-I{BUILD}/src",
                f"-I{ROOT}/examples/doca"]
    library = [*compiler, "-shared", "-fPIC", "-o"]
    run(*library, "spy.so", "-fvisibility=hidden", *(ROOT / "src" / "preload").glob("*.[cS]"),
        f"-I{ROOT}/src/preload")
    run(*library, "flow.so", *(ROOT / "examples" / "doca" / "standin").glob("*.c"))
    run(*compiler, "-o", "driver", TESTS / "tools" / "doca-driver.c",
        ROOT / "examples" / "doca" / "app.c", tmp_path / "flow.so")
    # TSan cannot live with all of a recent kernel's randomness of addresses.
    argv = [shutil.which("setarch"), "-R", "/usr/bin/env", f"LD_PRELOAD={tmp_path}/spy.so",
            "./driver"]
    churn_while_two_clients_poll(App(spawn, argv=argv, library="", PATH=str(BUILD)))
