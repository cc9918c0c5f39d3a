"""What the tests of writing and of reading ABD's files share."""
import json
from pathlib import Path

from dps import GAUGE, SECOND, UNIX_START, Metric, Recording, Table
from harness import dpscope

START = UNIX_START // SECOND
MS, MIB, GIB = 10**6, 2**20, 2**30


def written(path, *args):
    """The files of an export, by their names without the time."""
    done = dpscope("export", path, "--format", "abd", "-o", "out/abd", *args)
    assert sorted(done.stdout.split()) == sorted(map(str, Path("out/abd").iterdir()))
    return {
        Path(name).stem.rstrip("_0123456789"): json.loads(Path(name).read_text())
        for name in done.stdout.split()
    }


def column(records, key):
    return [record[key] for record in records]


def made_up_recording():
    """Ticks at 0, 1, 2 and 3 s, and a last sample 10 ms later."""
    modes = "user", "softirq", "idle", "iowait", "guest"
    cpu = Table("cpu", ["cpu"], [Metric(f"cpu.{mode}_ns", window=SECOND) for mode in modes])
    levels = "total", "free", "available", "buffers", "cached", "slab_reclaimable"
    memory = Table("memory", [], [Metric(f"memory.{level}_bytes", GAUGE) for level in levels])
    process = Table(
        "process", ["pid", "name"],
        [Metric("process.cpu_ns"), *(Metric(f"process.{x}", GAUGE) for x in ("rss_bytes", "fds"))],
        born={("8", 'w"\n'): 1500 * MS},
    )
    bpf = Table(
        "bpf", ["id", "name", "type"], [Metric("bpf.run_ns"), Metric("bpf.runs")],
        born={("6", "fw", "xdp"): SECOND},
    )
    recording = Recording(cpu, memory, process, bpf)
    for tick, (ms, user) in enumerate([(0, 0), (1000, 100), (2000, 600), (3000, 600), (3010, 610)]):
        time = ms * MS
        core = [user * MS, 0, (ms - user) * MS // 2, (ms - user) * MS // 2, user * MS]
        cores = {"all": [core[0], time, *core[2:]], "0": core, "2": [0, time, 0, 0, 0]}
        recording.frame(time, cores, flags=0)
        recording.frame(time, {(): [n * GIB for n in (16, 4, 12 - tick, 1, 2, 3)]}, 1, flags=0)
        processes = {("7", 'w"\n'): [10**12 + 2 * time, 4 * GIB, None]}
        programs = {("5", "fw", "xdp"): [10**9 + 1000 * ms, 10**6 + 10 * ms],
                    ("9", "idle", "sched_cls"): [0, 0]}
        if tick >= 2:
            processes["8", 'w"\n'] = [(time - 1500 * MS) // 2, MIB, 3]
            programs["6", "fw", "xdp"] = [700 * tick, 7 * tick]
        recording.frame(time, processes, 2, flags=0)
        recording.frame(time, programs, 3)
    return recording.save()
