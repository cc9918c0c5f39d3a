"""No output has a program's arguments unless they were asked for."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from api.library import python
from harness import PYTHON, TESTS, dpscope, events, readings, report
from serving import Server

SECRET = "hunter2"
WAIT = "$| = 1; print qq(ready\\n); <STDIN>"


def unpacked(path):
    """Every byte of a file, with what it has compressed.  Recordings and Parquet use Zstandard."""
    data = Path(path).read_bytes()
    magic = bytes.fromhex("28b52ffd")
    frames = [magic + rest for rest in data.split(magic)[1:]]
    return data + b"".join(subprocess.run(["zstd", "-dc"], input=frame, capture_output=True).stdout
                           for frame in frames)


def files_with_the_secret():
    return {path.parts[1] for path in Path("out").rglob("*")
            if path.is_file() and SECRET.encode() in bytes(path) + unpacked(path)}


@pytest.mark.parametrize("asked", [[], ["--arguments"]], ids=["default", "asked"])
def test_the_secret_is_in_every_output_or_in_none(spawn, asked):
    os.mkdir("out")
    other = spawn("sh", "-c", "read line", SECRET, stdin=subprocess.PIPE)
    command = ["sh", "-c", "sleep 0.1; true", SECRET]
    said = dpscope("record", *asked, "-i", "20ms", "-p", other.pid, "-o", "out/run.dps", *command)
    assert SECRET not in said.stderr
    for form in "text", "json", "md", "html":
        dpscope("report", "out/run.dps", "--format", form, "-o", f"out/report-{form}")
    for form in "jsonl", "csv", "parquet", "perfetto", "abd":
        dpscope("export", "out/run.dps", "--format", form, "-o", f"out/export-{form}")
    dpscope("export", "out/run.dps", "--events", "-o", "out/events")
    Path("out/top").write_text(dpscope("top", *asked, "--once", "--json", "-i", "10ms").stdout)
    dpscope("profile", *asked, "-F", "0", "-o", "out/profile", "--recording", "out/profile.dps",
            "--", *command)
    server = Server(spawn, *asked, "--grpc", 0, "-i", "20ms", "-p", other.pid)
    dpscope("record", "-r", server.grpc, "-o", "out/remote.dps", "--", *command)
    server.stop()

    written = set(os.listdir("out"))
    assert files_with_the_secret() == (written - {"profile.summary.txt"} if asked else set())


@pytest.mark.parametrize("words, header", [
    (["-q", "--", "true", SECRET], "-q -- true"),
    (["-q", "true", SECRET], "-q true"),
    (["true", "--", SECRET, "--arguments"], "true"),
    (["-qi1s", "--color", "true", "-o", SECRET], "-qi1s --color true"),
    (["env", f"TOKEN={SECRET}", "true"], "env"),
    (["-d", "1ms", "--"], "-d 1ms --"),
    (["-d", "1ms"], "-d 1ms"),
    (["--arguments", "true", "a b", ""], "--arguments true 'a b' ''"),
])
def test_the_header_has_our_options_and_the_program(words, header):
    dpscope("record", "-o", "run.dps", *words)
    assert report("run.dps")["cmdline"] == "dpscope record -o run.dps " + header


def test_a_path_is_told_from_a_title(spawn):
    perl = os.path.realpath(shutil.which("perl"))
    os.mkdir("my tools")
    shutil.copy(perl, "my tools/a perl")
    shutil.copy(perl, "a-name-longer-than-the-kernels")
    for script in "deploy.pl", "my tools/my job":
        Path(script).write_text(f"#!{perl} -w\n{WAIT}")
        Path(script).chmod(0o755)

    def titled(title, name=None):
        """Perl names the process after its title; setproctitle() leaves the name as it is."""
        rename = f"open my $f, '>', '/proc/self/comm'; syswrite $f, '{name}';" if name else ""
        return ["perl", "-e", f"$0 = '{title}'; {rename} {WAIT}"]

    cases = [
        (["perl", "-e", WAIT], "perl", "perl"),
        (["./my tools/a perl", "-e", WAIT], "a perl", os.path.abspath("my tools/a perl")),
        (["./a-name-longer-than-the-kernels", "-e", WAIT], "a-name-longer-t",
         "./a-name-longer-than-the-kernels"),
        (["./deploy.pl"], "deploy.pl", "./deploy.pl"),
        (["./my tools/my job"], "my job", "./my tools/my job"),
        (["bash", "-c", f"exec -a {SECRET} perl -e '{WAIT}'"], "perl", perl),
        (titled(f"db: {SECRET} shop"), "db:", perl),
        (titled(f"db:{SECRET}"), "db:", perl),
        (titled(f"pg://a:{SECRET}@host"), "pg:", perl),
        (titled(f"key={SECRET} shop"), "key", perl),
        (titled(f"db\t{SECRET}"), "db", perl),
        (titled(f"postgres: {SECRET} shop", "postgres"), "postgres", perl),
        (titled(f"/opt/chrome --key={SECRET} /opt/chrome", "chrome"), "chrome", perl),
        (titled(f"a-worker-of-the-pool-{SECRET}"), "a-worker-of-the", perl),
        (titled(f"https://me:{SECRET}@host/shop", "shop"), "shop", perl),
        (titled("browser", "Web Content"), "Web Content", perl),
    ]
    started = [spawn(*argv, SECRET, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
               for argv, _, _ in cases]
    assert all(process.stdout.readline() == b"ready\n" for process in started)
    dpscope("record", "-o", "run.dps", "-d", "1ms", "-p", *(process.pid for process in started))
    found = {int(pid): tuple(rest) for pid, *rest
             in readings("run.dps", "process.info", "pid", "name", "cmdline")}
    assert [found[process.pid] for process in started] == [case[1:] for case in cases]
    assert SECRET.encode() not in unpacked("run.dps")


def test_a_title_that_comes_with_the_last_breath():
    dpscope("record", "-o", "run.dps", "-i", "1h", "perl", "-e", f"$0 = 'db {SECRET}'")
    assert set(readings("run.dps", "process.cpu_ns", "name")) == {"perl", "db"}


def test_a_title_stays_out_of_the_names_of_traced_threads():
    dpscope("profile", "-q", "-o", "run.pftrace", "--recording", "run.dps", "perl", "-e",
            f"$0 = 'db {SECRET}'; 1 while times < 0.05")
    assert events("run.dps", "thread.name")[-1]["name"] == "db"
    assert SECRET.encode() not in unpacked("run.dps") + unpacked("run.pftrace")


def test_match_sees_the_arguments_that_it_does_not_keep(spawn):
    tag = f"tag-{os.getpid()}"
    wanted = spawn("perl", "-e", WAIT, tag, SECRET, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    wanted.stdout.readline()
    dpscope("record", "-o", "run.dps", "-d", "1ms", "--match", tag)
    assert set(readings("run.dps", "process.info", "pid", "cmdline")) == {(str(wanted.pid), "perl")}


@pytest.mark.parametrize("asked", [False, True])
def test_the_library_keeps_its_hosts_arguments_only_when_asked(asked):
    python(f"""if True:
        from dpscope.monitoring import *
        options = {dict(arguments=True) if asked else {}}
        with monitor(output_dir="out/block", ebpf=False, **options):
            start_cpu_monitoring(output_dir="out/pair", **options)
            stop_cpu_monitoring()
    """, SECRET)
    assert files_with_the_secret() == ({"block", "pair"} if asked else set())
    header = report("out/block")["cmdline"]
    assert header.endswith(SECRET) if asked else header == PYTHON


def test_a_recording_of_the_release_keeps_what_it_has():
    starts = events(TESTS / "data" / "v1-full.dps", "command.start")
    assert starts[-1]["argv"][:2] == ["sh", "-c"]
