"""As root we follow no link of another user, and wait for no FIFO of theirs.  All are in the
test's own directory."""
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from api.library import python
from harness import DPSCOPE, TESTS, dpscope, need_root, run

OTHER = 54321
REFUSAL = f"is a symbolic link of another user, uid {OTHER}"
FLOW = "priority=1,ip actions=drop\n"


def link(target, name, owner=OTHER):
    os.symlink(target, name)
    os.lchown(name, owner, owner)


def contents(directory):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(directory).rglob("*")}


@pytest.fixture(autouse=True)
def places():
    """`home` is the other user's, and `vault` is what they would like us to touch."""
    need_root("files of another user")
    os.mkdir("home")
    os.chown("home", OTHER, OTHER)
    os.mkdir("vault")
    Path("vault/file").write_text(FLOW)
    shutil.copy(TESTS / "data" / "v1.dps", "run.dps")


@pytest.mark.parametrize("name, target, command", [
    ("out", "../vault/file", "export run.dps -o home/out"),
    ("out", "../vault/new", "export run.dps -o home/out"),
    ("out", "/dev/null", "export run.dps -o home/out"),
    ("out", "../vault", "export run.dps -o home/out/new.csv"),
    ("out", "../vault", "export run.dps -o home/out/../vault/file"),
    ("out", "../vault", "export run.dps --format abd -o home/out"),
    ("out", "../vault", "export run.dps --format abd -o home/out/a/b"),
    ("out", "../vault", "report run.dps --format json -o home/out"),
    ("report.json", "../vault/file", "report run.dps --format json -o home"),
    ("out", "../vault/file", "profile -o home/out -- true"),
    ("out.summary.txt", "../vault/file", "profile -o home/out -- true"),
    ("in", "../vault/file", "profile -c home/in -- true"),
    ("in", "../vault/file", "flows -i home/in"),
    ("in", "../vault", "flows -i home/in/file"),
])
def test_another_users_link_is_refused(name, target, command):
    link(target, f"home/{name}")
    before = contents("vault")
    done = dpscope(*command.split(), status=1)
    assert f"'{name}' {REFUSAL}" in done.stderr and not done.stdout
    assert contents("vault") == before and os.listdir("home") == [name]


@pytest.mark.parametrize("variable, name", [("TMPDIR", "link"), ("HOME", "")])
def test_so_is_one_that_profile_finds_by_itself(variable, name, monkeypatch):
    link("../vault" if name else "../vault/file", "home/" + (name or ".rocprof-sys.cfg"))
    monkeypatch.setenv(variable, os.path.abspath(f"home/{name}"))
    assert REFUSAL in dpscope("profile", "--", "true", status=1).stderr
    assert os.listdir("vault") == ["file"]


@pytest.mark.parametrize("command", ["report {}", "export {}", "compare {} run.dps"])
@pytest.mark.parametrize("is_directory", [False, True])
def test_so_is_one_to_abds_files(command, is_directory):
    samples = dpscope("export", "run.dps", "--format", "abd", "-o", "vault").stdout.split()[0]
    link("../vault" if is_directory else f"../{samples}", "home/in")
    done = dpscope(*command.format("home/in").split(), status=1)
    assert f"'in' {REFUSAL}" in done.stderr and not done.stdout


def test_the_names_behind_another_users_link_are_not_shown():
    shutil.copy("run.dps", "vault/secret.dps")
    link("../vault", "home/in")
    said = dpscope("report", "home/in", status=1).stderr
    assert f"'in' {REFUSAL}" in said and "secret" not in said


def test_our_own_link_does_not_vouch_for_the_next():
    link("home/second", "first", 0)
    link("../vault/file", "home/second")
    assert f"'second' {REFUSAL}" in dpscope("flows", "-i", "first", status=1).stderr


def test_our_own_links_lead_where_the_kernels_would():
    os.makedirs("vault/a/b")
    link(os.path.abspath("vault/a"), "absolute", 0)
    link("../absolute/b/", "home/relative", 0)
    link("../../new.csv", "vault/a/b/last", 0)
    link("loop", "loop", 0)
    expected = dpscope("export", "run.dps").stdout
    for path in ("home/relative/last", "home/relative/../x", ".//home/./relative//y"):
        dpscope("export", "run.dps", "-o", path)
        assert Path(path).read_text() == expected
    assert os.path.islink("vault/a/b/last")
    assert "too many levels" in dpscope("export", "run.dps", "-o", "loop", status=1).stderr
    assert "not a directory" in dpscope("flows", "-i", "vault/file/", status=1).stderr


def test_descriptors_can_be_named_whoever_made_the_pipe():
    expected = dpscope("export", "run.dps").stdout
    assert dpscope("export", "run.dps", "-o", "/dev/stdout").stdout == expected
    run("sh", "-c", f"{DPSCOPE} export run.dps -o /proc/self/fd/5 5>copy")
    assert Path("copy").read_text() == expected
    reader, writer = os.pipe()
    os.fchown(reader, OTHER, OTHER)
    os.write(writer, FLOW.encode())
    os.close(writer)
    with open(reader) as pipe:
        assert "drop" in dpscope("flows", "-i", "/dev/stdin", stdin=pipe).stdout


@pytest.mark.parametrize("dumpable", [1, 0])
def test_the_links_of_another_users_process_are_theirs_even_if_root_owns_them(spawn, dumpable):
    script = (f"import ctypes, os; os.dup2(os.open('.', 0), 9); os.setuid({OTHER});"
              f"ctypes.CDLL(None).prctl(4, {dumpable}); print(flush=True); input()")
    other = spawn(sys.executable, "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    other.stdout.readline()
    for way in ("cwd", "fd/9", f"task/{other.pid}/fd/9"):
        path = f"/proc/{other.pid}/{way}/vault/new"
        assert REFUSAL in dpscope("export", "run.dps", "-o", path, status=1).stderr


@pytest.mark.parametrize("command", ["export run.dps -o", "flows -i", "profile true -c"])
def test_another_users_fifo_does_not_hold_us_up(command):
    os.mkfifo("home/fifo")
    os.chown("home/fifo", OTHER, OTHER)
    words = [*command.replace("true", "").split(), "home/fifo"] + ["true"] * ("true" in command)
    assert f"FIFO of another user, uid {OTHER}" in dpscope(*words, status=1).stderr


def test_our_own_fifo_is_waited_for(spawn):
    os.mkfifo("fifo")
    reader = spawn(DPSCOPE, "flows", "-i", "fifo", stdout=subprocess.PIPE, text=True)
    Path("fifo").write_text(FLOW)
    assert "drop" in reader.communicate()[0]


def test_a_directory_that_is_swapped_for_a_link_meanwhile_leads_nowhere_else():
    """profile opens its files before COMMAND runs, and names them after it."""
    os.mkdir("home/out")
    dpscope("profile", "-o", "home/out/file", "--", "sh", "-c",
            f"mv home/out home/old; ln -s ../vault home/out; chown -h {OTHER} home/out")
    assert contents("vault") == {"vault/file": FLOW.encode()}
    assert "file" in os.listdir("home/old")


def test_a_hard_link_is_replaced_rather_than_written_through():
    os.link("vault/file", "home/out")
    dpscope("export", "run.dps", "-o", "home/out")
    assert Path("vault/file").read_text() == FLOW != Path("home/out").read_text()


def test_what_is_made_from_a_recording_is_for_its_owner_alone():
    Path("home/old.csv").touch()
    os.chmod("home/old.csv", 0o666)
    for command in ("export run.dps -o home/old.csv", "export run.dps --format abd -o home/abd",
                    "report run.dps --format json,html -o home/report",
                    "profile -o home/trace --recording home/run.dps -- true"):
        dpscope(*command.split(), umask=0)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in Path("home").rglob("*")
             if path.is_file()]
    assert len(modes) > 8 and set(modes) == {0o600}


@pytest.mark.parametrize("owner, linker, message", [
    (OTHER, 0, f"a file of another user, uid {OTHER}"), (0, OTHER, REFUSAL)])
def test_another_users_program_on_the_path_is_not_run(owner, linker, message, monkeypatch):
    Path("program").write_text("#!/bin/sh\n: >ran\n")
    os.chmod("program", 0o755)
    os.chown("program", owner, owner)
    link("../program", "home/dot", linker)
    monkeypatch.setenv("PATH", os.path.abspath("home"))
    Path("dump").write_text("recirc_id(0),in_port(1), packets:1, bytes:9, used:1s, actions:2\n")
    assert message in dpscope("flows", "-i", "dump", "datapath", "graph", "--svg", status=1).stderr
    assert not os.path.exists("ran")


def test_the_python_module_keeps_the_rule():
    script = """if True:
        from dpscope.monitoring import monitor
        with monitor(output_dir="home/out/logs", ebpf=False): pass"""
    link("../vault", "home/out")
    assert REFUSAL in python(script, status=1).stderr
    assert os.listdir("vault") == ["file"]
    os.lchown("home/out", 0, 0)
    python(script)
    assert {(path.suffix, stat.S_IMODE(path.stat().st_mode))
            for path in Path("vault/logs").iterdir()} == {(".dps", 0o600), (".json", 0o600)}
