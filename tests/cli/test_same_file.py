"""No output is the same file as an input, as COMMAND or as another output, by any path or link."""
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import dps
from harness import DPSCOPE, TESTS, TIMEOUT, dpscope, report, snapshot

FULL = TESTS / "data" / "v1-full.dps"
CLASH = "cannot also be|cannot be both standard input and"


@pytest.fixture(autouse=True)
def files(in_scratch_directory, monkeypatch):
    for directory in ("bin", "out", "tmp", ".config/ovs"):
        Path(directory).mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", os.getcwd())
    monkeypatch.setenv("TMPDIR", str(Path("tmp").absolute()))
    shutil.copy("/bin/sh", "bin/shell")
    for name, first_line in [("prog", "/bin/sh"), ("direct", Path("bin/shell").absolute()),
                             ("through-env", "/usr/bin/env -S shell -e")]:
        Path("bin", name).write_text(f"#!{first_line}\n: >ran\n")
        Path("bin", name).chmod(0o755)
    dps.counter_recording([1, 2]).save("run.dps")
    shutil.copytree(TESTS / "data" / "v1-rotated", "ring")
    Path("ring").chmod(0o700)
    Path("p.cfg").write_text("OMNITRACE_USE_PID = OFF\n")
    Path("c.ini").write_text("[mine]\ntype = 1\nconfig = 1\n")
    Path("dump.txt").write_text("table=0, priority=1,actions=drop\n")
    for name in ("data", "key.pem", "sb.db", "style.conf", ".config/ovs/ovs-flowviz.conf"):
        Path(name).write_text("# mine\n")


def shell(line):
    return subprocess.run(["/bin/sh", "-c", f"{shlex.quote(DPSCOPE)} {line}"], text=True,
                          capture_output=True, stdin=subprocess.DEVNULL, timeout=TIMEOUT,
                          start_new_session=True)


def refuse(line, status=1):
    before = snapshot()
    done = shell(line)
    assert done.returncode == status and snapshot() == before, done.stderr
    return done.stderr


# The file to be spared, and a command line with OUT for a name of it.
OUTPUTS = [
    ("bin/prog", "profile -F0 --force -o OUT -- bin/prog"),
    ("bin/prog", "profile -F0 --force -o t --recording OUT -- prog"),
    ("bin/prog", "record --force -o OUT -- prog"),
    ("bin/prog", "record --force --keep 1h -o OUT -- nice prog"),
    ("bin/shell", "profile -F0 -o OUT -- direct"),
    ("bin/shell", "record --force -o OUT -- through-env"),
    ("data", "profile -F0 -o OUT -- prog data"),
    ("data", "record --force -o OUT -- prog --input=data"),
    ("data", "profile -F0 -o OUT -- prog <data"),
    ("data", "profile -F0 -o OUT -- prog -fdata"),
    ("data", "profile -F0 -o OUT -- prog @data"),
    ("data", "profile -F0 -o OUT -- prog --inputs=p.cfg,data"),
    ("data", "record --force -o OUT -- sh -c 'prog <data|cat'"),
    ("bin/prog", "profile -F0 --force -o OUT -- sh -c 'true;prog -v'"),
    ("p.cfg", "profile -F0 --force -c p.cfg -o OUT -- prog"),
    ("c.ini", "record --force --counters c.ini -o OUT -- prog"),
    ("sb.db", "record --force --ovnsb-db sb.db -o OUT -- prog"),
    ("key.pem", "record --force -r 127.0.0.1:1 --tls-ca key.pem -o OUT"),
    ("run.dps", "export run.dps --force -o OUT"),
    ("run.dps", "export - --force -o OUT <run.dps"),
    ("ring/00000005.dps", "export ring --force -o OUT"),
    ("ring/00000005.dps", "record --force -o ring -- prog OUT"),
]


@pytest.mark.parametrize("spared, line", OUTPUTS, ids=[line for _, line in OUTPUTS])
def test_an_output_is_no_input(spared, line):
    os.symlink(spared, "soft")
    os.link(spared, "hard")
    os.symlink(".", "here")
    for name in (spared, f"out/../here/{spared}", "soft", "hard"):
        assert re.search(CLASH, refuse(line.replace("OUT", name)))


@pytest.mark.parametrize("line", [
    "report run.dps >>run.dps",
    "report - <run.dps >>run.dps",
    "export run.dps >>run.dps",
    "export run.dps -o /dev/stdout --force >>run.dps",
    "export ring >>ring/00000008.dps",
    "compare ring run.dps >>run.dps",
    "top run.dps >>run.dps",
    "top --once --counters c.ini >>c.ini",
    "list events --counters c.ini >>c.ini",
    "serve --grpc 127.0.0.1:0 --tls-cert key.pem >>key.pem",
    "record -o - -- prog >>bin/prog",
    "record -o - -- prog data >>data",
    "profile --print-instrumented --instrument . -c p.cfg prog >>p.cfg",
    "flows -i alias,dump.txt >>dump.txt",
    "flows <dump.txt >>dump.txt",
    "flows -i dump.txt -c style.conf --style dark console >>style.conf",
    "flows -i dump.txt --style dark html >>.config/ovs/ovs-flowviz.conf",
    "flows -i dump.txt --ovnsb-db sb.db >>sb.db",
    "flows -i dump.txt detrace >>dump.txt",
    "report ring -o ring",
    "export ring --format abd -o ring",
])
def test_nor_is_standard_output_or_a_directory(line):
    assert re.search(CLASH, refuse(line))


def test_the_refusal_is_not_appended_to_the_input_either():
    refuse("report run.dps >>run.dps 2>&1")
    refuse("flows -i dump.txt 2>>dump.txt")


def test_outputs_whose_names_are_derived():
    shutil.copy("bin/prog", "t.summary.txt")
    assert "cannot also be the summary" in refuse("profile -F0 -o t.pftrace ./t.summary.txt")
    Path("out/wall_clock.json").write_text("OMNITRACE_USE_PID = OFF\nOMNITRACE_OUTPUT_PATH = out\n"
                                           "OMNITRACE_TIME_OUTPUT = OFF\nOMNITRACE_PROFILE = ON\n")
    assert "is a configuration" in refuse("profile -F0 -c out/wall_clock.json prog")

    abd = dpscope("export", FULL, "--format", "abd", "-o", "logs").stdout.split()[0]
    os.symlink(f"../{abd}", "out/report.json")
    assert "one of ABD's files" in refuse("report logs -o out --format md,json")
    shutil.copy(FULL, abd)
    assert "a file of the export" in refuse(f"export {abd} --format abd --force -o logs")


@pytest.mark.parametrize("line", [
    "profile -F0 -o new --recording ./out/../new prog",
    "profile -F0 -o dangling --recording new prog",
    "profile -F0 -o t.pftrace --recording t.summary.json prog",
    "profile -F0 -o new.pftrace prog",
    "profile -F0 --force -o data --recording twin prog",
    "profile -F0 -o data prog >>twin",
    "record --force -o data prog >>data",
    "report run.dps -o out --format md,json",
])
def test_two_outputs_are_two_files(line):
    os.symlink("new", "dangling")
    os.symlink("new.pftrace", "new.summary.txt")
    os.symlink("report.json", "out/report.md")
    os.link("data", "twin")
    assert re.search("cannot be (both|a file of the report twice)", refuse(line, status=2))


@pytest.mark.parametrize("line", [
    "export run.dps -o /dev/null </dev/null >/dev/null 2>/dev/null",
    "export run.dps -o /dev/stdout >log 2>&1",
    "report run.dps run.dps >log 2>&1",
    "compare run.dps run.dps",
    "report run.dps -o . --format md",
    "record -o /dev/null -- prog /dev/null",
    "record -o new.dps -- prog new.dps data >>data 2>&1",
    "record -o ring --keep 1h -- prog ring",
    "record -o - -- prog --log=/dev/stdout /dev/fd/1 >new.dps",
    "record -o new.dps -- prog <data >>data",
    "record -o new.dps -- sh -c 'prog >>data' >>data 2>&1",
    "record --force -o run.dps -- sh -c 'test -s run.dps'",
    "profile -F0 -o /dev/null -c /dev/null -- prog /dev/null",
])
def test_what_harms_nothing_works(line):
    done = shell(line)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["new", "data"])
def test_a_trace_does_not_replace_what_the_command_has_written(name):
    Path("job").write_text(f"echo result >{name}")
    done = dpscope("profile", "-F0", "-o", name, "--recording", "kept.dps", "sh", "job", status=1)
    assert "written while COMMAND ran" in done.stderr and Path(name).read_text() == "result\n"
    assert report("kept.dps")["finished"]


KEPT = {
    "recording": FULL.read_bytes(),
    "recording without its magic": dps.flip(FULL.read_bytes(), 1),
    "library": b"\x7fELF and the rest",
    "script": b"#!/bin/sh\n",
}


@pytest.mark.parametrize("kind", KEPT)
def test_only_force_replaces_a_recording_or_a_program(kind):
    abd = f"export {FULL} --format abd -o logs"
    for name, line in [
        ("out.csv", "export run.dps -o out.csv"),
        (shell(abd).stdout.split()[-1], abd),
        ("t.pftrace", "profile -F0 -o t.pftrace true"),
        ("t.summary.json", "profile -F0 -o t.pftrace true"),
    ]:
        Path(name).write_bytes(KEPT[kind])
        assert re.search(f"{name} is a .*add --force", refuse(line))
        assert shell(line.replace(" -o", " --force -o")).returncode == 0
        assert Path(name).read_bytes() != KEPT[kind]
    if "recording" in kind:
        Path("out/report.md").write_bytes(KEPT[kind])
        assert "is a recording" in refuse("report run.dps -o out --format json,md")


def test_a_failed_export_leaves_the_earlier_one():
    *_, last = dpscope("export", FULL, "--format", "abd", "-o", "logs").stdout.split()
    os.remove(last)
    os.mkdir(last)
    assert "is a directory" in refuse(f"export {FULL} --format abd -o logs")
