"""dpscope.monitoring, from harnesses in Python."""
import json
import os
import re
import site
from pathlib import Path

from api.library import install, python
from harness import BUILD, dpscope, events, export, need_root, one, readings, report, select

CPU_FILES = ["cpu_monitor_cores", "cpu_monitor_processes", "cpu_monitor_system", "cpu_monitoring",
             "cpu_summary"]
EBPF_FILES = ["ebpf_monitor", "ebpf_summary"]
WITHOUT_BPF = ["setpriv", "--bounding-set=-sys_admin,-bpf"] if os.geteuid() == 0 else []


def stems(paths):
    return sorted(re.sub(r"[_\d]+\.json", "", Path(path).name) for path in paths)


def load(pattern):
    path, = Path().glob(pattern)
    return json.loads(path.read_text())


def test_an_abd_harness_changes_its_import_and_names_its_processes(lab, spawn):
    lab.ip(f"link set right xdpdrv obj {BUILD}/tests/programs.bpf.o program dps_xdp_pass")
    program = lab.link("right")["xdp"]["prog"]["id"]
    name = f"node-{os.getpid()}"
    os.symlink("/bin/sleep", name)
    node = spawn(f"./{name}", 300)
    done = python("""if True:
        import json, os, subprocess, sys, time
        from pathlib import Path
        from dpscope.monitoring import (start_cpu_monitoring, stop_cpu_monitoring,
            start_ebpf_monitoring, stop_ebpf_monitoring, get_ebpf_monitor_stats)

        start_cpu_monitoring(sample_interval=0.1, output_dir=Path("out"),
                             processes=[f"node-{os.getppid()}"])
        start_ebpf_monitoring(sample_interval=0.1, output_dir=Path("out"), programs="dps_xdp_*")
        subprocess.run(sys.argv[2:], check=True)
        while get_ebpf_monitor_stats()["programs"][int(sys.argv[1])]["total_runs"] < 700:
            time.sleep(0.05)
        print(json.dumps(get_ebpf_monitor_stats()))
        stop_cpu_monitoring()
        stop_ebpf_monitoring()
        assert get_ebpf_monitor_stats() == {}
    """, program, *lab.sender("left", 700))
    assert done.stderr == ""
    assert stems(Path("out").glob("*.json")) == CPU_FILES + EBPF_FILES
    assert len(list(Path("out").glob("*.dps"))) == 2 and len(os.listdir("out")) == 9

    tracked = load("out/cpu_monitor_processes_*.json")["metadata"]["tracked_processes"]
    assert tracked == {str(node.pid): {"name": name, "cmdline": f"./{name}"}}
    summaries = load("out/ebpf_summary_*.json")["program_summaries"]
    assert all(summary["name"].startswith("dps_xdp_") for summary in summaries.values())
    summary, live = summaries[str(program)], json.loads(done.stdout)["programs"][str(program)]
    assert (summary["total_run_count"], live["total_runs"], live["type"]) == (700, 700, "xdp")
    assert live["total_cpu_time_ns"] == summary["total_cpu_time_ns"] > 0
    assert "also have packets" in dpscope("report", "out").stderr


def test_installed_and_moved_it_finds_its_library_program_and_modules():
    need_root("BPF statistics and counting on every CPU")
    install().rename("moved")
    module, = Path("moved").absolute().rglob("monitoring.py")
    assert (module.parent / "py.typed").exists()
    assert str(module.parent.parent).split("/moved")[-1] in site.getsitepackages()
    done = python("""if True:
        import contextlib, os
        from dpscope.monitoring import monitor
        with contextlib.suppress(OSError), monitor(perf_events="for_libpfm4_to_look_up"):
            pass
        with monitor(perf_events="cpu-clock", sources="drop") as run:
            os.chdir("/")
            with open("/proc/self/maps") as maps:
                ours = {line.split()[-1] for line in maps}
        print(run.recording, *run.files, *(path for path in ours if "dpscope" in path), sep="\\n")
    """, package=module.parent.parent)
    recording, *paths = map(Path, done.stdout.splitlines())
    assert stems(path for path in paths if path.parent.name == "logs") == CPU_FILES + EBPF_FILES
    loaded = sorted(path.name for path in paths if Path("moved").absolute() in path.parents)
    assert loaded == ["dpscope-events.so", "libdpscope.so.0.1.0"]
    sources = {row["metric"].split(".")[0] for row in export(recording)}
    assert sources >= {"cpu", "memory", "nic", "process", "perf", "drop"}


def test_by_default_it_follows_the_harness_and_its_descendants(spawn):
    stranger = spawn("sleep", 300)
    done = python("""if True:
        import os, subprocess
        from dpscope.monitoring import Counter, mark, monitor, region

        def start(script):
            return subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE,
                                    stdout=subprocess.PIPE)

        @region("call")
        def call():
            Counter("calls").add()

        with start("cat") as before, monitor(ebpf=False) as run:
            with region("outer"):
                call(), call()
                mark("é")
                Counter("calls").add(2**40)
            child = start("sh -c 'echo $$; read line'; true")
            grandchild = int(child.stdout.readline())
        child.communicate()
        print(run.recording, os.getpid(), before.pid, child.pid, grandchild)
    """)
    path, *pids = done.stdout.split()
    followed = readings(path, "process.cpu_ns", "pid")
    assert set(pids) <= set(followed)
    assert not {str(stranger.pid), str(os.getpid())} & set(followed)
    assert [event["name"] for event in events(path, "region.end")] == ["call", "call", "outer"]
    assert [event["name"] for event in events(path, "mark")] == ["é"]
    assert one(report(path)["series"], "app.count", name="calls")["total"] == 2**40 + 2
    assert report("logs") == report(os.path.relpath(path))
    assert stems(Path("logs").glob("*.json")) == CPU_FILES


def test_quick_runs_replace_nothing_and_exits_and_forks_lose_nothing():
    done = python("""if True:
        import os, sys, time
        from dpscope.monitoring import *
        for _ in range(3):
            start_cpu_monitoring(output_dir="a/b")
            stop_cpu_monitoring()
        start_cpu_monitoring(3600, output_dir="a/b")
        with monitor(sample_interval=3600, output_dir="block", ebpf=False), region("cut short"):
            time.sleep(0.2)  # ASan's allocator stays locked in the child if a recorder is in it.
            if not os.fork():
                sys.exit()
            assert os.wait()[1] == 0
            raise KeyError("the benchmark's own")
    """, status=1)
    assert done.stderr.count("Traceback") == 1 and done.stderr.endswith('benchmark\'s own"\n')
    assert stems(Path("a/b").glob("*.json")) == sorted(CPU_FILES * 4)
    assert len(list(Path("a/b").glob("*.dps"))) == 4
    assert stems(Path("block").glob("*.json")) == CPU_FILES
    assert len(events(*Path("block").glob("*.dps"), "region.end")) == 1


def test_start_and_stop_log_a_failure_and_monitor_raises_it():
    Path("file").touch()
    done = python("""if True:
        from dpscope.monitoring import *
        assert not stop_cpu_monitoring()
        assert not start_cpu_monitoring(output_dir="file/logs")
        assert not start_ebpf_monitoring(output_dir="denied")
        assert start_cpu_monitoring(processes="no such" + " process") and not start_cpu_monitoring()
        assert stop_cpu_monitoring().files
        with monitor(output_dir="rest") as run:
            print(run.recording)
        for attempt in (
            lambda: monitor(programs="named").__enter__(),
            lambda: monitor(sources="nci").__enter__(),
            lambda: start_cpu_monitoring(float("nan")),
            lambda: mark("a\\0b"),
            lambda: Counter("c").add(-1),
        ):
            try:
                attempt()
            except (OSError, ValueError) as error:
                print(type(error).__name__)
    """, prefix=WITHOUT_BPF)
    recording, *errors = done.stdout.split()
    assert errors == ["PermissionError", "OSError"] + ["ValueError"] * 3
    expected = ["CPU monitoring is not running", "cannot start CPU .*file/logs",
                "cannot start eBPF .*CAP_SYS_ADMIN", "already running", "matches yet",
                "without eBPF: .*CAP_SYS_ADMIN"]
    assert re.fullmatch("".join(f".*{line}.*\n" for line in expected), done.stderr)
    assert os.listdir("denied") == [] and select(report(recording)["series"], "process.cpu_ns")
