"""What the tests of perf events share."""
import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, DPSCOPE, need, report, run

WORKLOAD = BUILD / "tests" / "perf" / "perf-workload"
CALL = "syscalls:sys_enter_getppid"
DEVICES = "/sys/bus/event_source/devices"
HAS_PMU = any(Path(DEVICES).glob("cpu/type")) or any(Path(DEVICES).glob("*/cpus"))
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def record(*args, prefix=(), status=0):
    """Records only perf into run.dps, and returns the messages."""
    argv = [*prefix, DPSCOPE, "record", "-s", "perf", "-o", "run.dps", "--force", *args]
    return run(*argv, status=status).stderr


def trace_calls(names, *args):
    """What strace shows of these system calls in record()."""
    need(shutil.which("strace"), "needs strace")
    # LeakSanitizer does not work under a tracer.
    record(*args, prefix=["strace", "-E", "ASAN_OPTIONS=detect_leaks=0", "-ffo", "calls", "-ve",
                          names])
    return "".join(path.read_text() for path in Path().glob("calls.*"))


def totals(*keys):
    """The totals of run.dps, by event or by the labels in `keys`."""
    return {
        tuple(map(entry["labels"].get, keys)) if keys else entry["labels"]["event"]: entry["total"]
        for entry in report("run.dps", "-m", "perf.count")["series"]
    }


def notes():
    series = report("run.dps", "-m", "perf.event_info")["series"]
    return {entry["labels"].pop("event"): entry["labels"] for entry in series}


def listed(*args, prefix=()):
    entries = json.loads(run(*prefix, DPSCOPE, "list", "events", "--json", *args).stdout)
    by_name = {entry["name"]: entry for entry in entries}
    assert len(by_name) == len(entries)
    return by_name


def with_mount(namespace, *mount):
    """A command prefix under which there is this mount."""
    return [*namespace, "sh", "-ec", f'mount {" ".join(map(str, mount))}; exec "$@"', "sh"]


def perf(namespace, *args):
    """Runs perf, which would otherwise mount tracefs for the whole host, and returns its stderr."""
    need(subprocess.run(["sh", "-c", "perf --version"], capture_output=True).returncode == 0,
         "needs perf")
    return subprocess.run([*namespace, "perf", *map(str, args)], capture_output=True,
                          text=True).stderr


def perf_stat(namespace, events, *command):
    lines = perf(namespace, "stat", "-x;", "-e", events, "--", *command).splitlines()
    return {fields[2]: float(fields[0]) for line in lines if len(fields := line.split(";")) > 2}


def standin_pmus(namespace, pmus):
    """A prefix under which sysfs has made-up PMUs, given as {name: {file: text}}."""
    for pmu, files in pmus.items():
        for name, text in files.items():
            path = Path("standin-pmus", pmu, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    return with_mount(namespace, "--bind", "standin-pmus", DEVICES)
