"""Writing ABD's JSON files: `export --format abd`."""
import os
import resource
import signal

import pytest

from abd_files import GIB, START, column, made_up_recording, written
from dps import Metric, Recording, Table
from harness import BUILD, DPSCOPE, PYTHON, dpscope

SYSTEM_KEYS = {
    "timestamp", "relative_time", "cpu_percent", "memory_percent", "memory_available_gb",
    "memory_used_gb", "memory_total_gb", "load_avg_1m", "load_avg_5m", "load_avg_15m",
    "ctx_switches", "interrupts", "soft_interrupts",
}
PROCESS_KEYS = {
    "timestamp", "relative_time", "pid", "name", "cmdline", "cpu_percent", "memory_rss_mb",
    "memory_vms_mb", "memory_percent", "io_read_bytes", "io_write_bytes", "num_fds", "num_threads",
}


@pytest.fixture
def made():
    return made_up_recording()


def test_cpu_files_have_abds_keys_and_null_for_what_was_not_measured(made):
    files = written(made)
    assert sorted(os.listdir("out/abd")) == [
        *(f"cpu_monitor_{part}_20260301_143008.json" for part in ("cores", "processes", "system")),
        *(f"{stem}_{START}.json"
          for stem in ("cpu_monitoring", "cpu_summary", "ebpf_monitor", "ebpf_summary")),
    ]
    system, cores, processes = (files[f"cpu_monitor_{x}"] for x in ("system", "cores", "processes"))
    assert system["metadata"] == {
        "start_time": START, "sample_interval": 1, "total_samples": 5, "duration": 3.01
    }
    assert all(set(record) == SYSTEM_KEYS for record in system["data"])
    assert column(system["data"], "relative_time") == [0, 1, 2, 3, 3.01]
    assert column(system["data"], "cpu_percent") == [None, 55, 75, 50, None]
    assert column(system["data"], "memory_percent") == [25, 31.25, 37.5, 43.75, 50]
    assert [system["data"][1][key] for key in ("memory_used_gb", "load_avg_1m")] == [6, None]
    assert cores["data"][2]["cores"] == {"core_0": 50, "core_2": 100}
    assert cores["metadata"]["num_cores"] == 2

    assert all(set(record) == PROCESS_KEYS for record in processes["data"])
    old, new = ([r for r in processes["data"] if r["pid"] == pid] for pid in (7, 8))
    assert column(old, "cpu_percent") == [None, 200, 200, 200, None]
    assert column(new, "cpu_percent") == [50, 50, None]
    keys = "memory_rss_mb", "memory_percent", "num_fds", "io_read_bytes", "cmdline"
    assert [old[0][key] for key in keys] == [4096, 25, None, None, None]
    assert processes["metadata"]["total_samples"] == 8
    assert set(processes["metadata"]["tracked_processes"]) == {"7", "8"}

    whole = files["cpu_monitoring"]["data"]
    assert [{key: r[key] for key in SYSTEM_KEYS} for r in whole] == system["data"]
    assert column(whole, "cores") == column(cores["data"], "cores")
    assert column(whole[2]["processes"], "pid") == [7, 8]
    assert files["cpu_summary"]["system"] == {
        "cpu_avg": 60, "cpu_max": 75, "cpu_min": 50, "memory_avg": 37.5, "memory_max": 50
    }
    assert files["cpu_summary"]["processes"] == {
        'w"\n': {"cpu_avg": (200 * 3 + 50 * 1.5) / 4.5, "cpu_max": 200, "samples": 5}
    }


def test_ebpf_files_count_time_and_runs_from_the_same_baseline(made):
    files = written(made)
    samples, summary = files["ebpf_monitor"]["samples"], files["ebpf_summary"]
    assert samples[2]["programs"][0] == {
        "id": 5, "name": "fw", "type": "xdp", "run_time_ns": 1002000000, "run_cnt": 1020000,
        "delta_run_time_ns": 2000000, "avg_time_per_run_ns": 1002000000 / 1020000, "pids": None,
    }
    assert summary["metadata"] == files["ebpf_monitor"]["metadata"] == {
        "start_time": START, "end_time": START + 3.01, "sample_interval": 1, "total_samples": 5,
        "target_programs": ["fw", "idle"], "program_baselines": {"5": 10**9, "9": 0, "6": 0},
    }
    programs = summary["program_summaries"]
    assert programs["5"] == {
        "name": "fw", "type": "xdp", "total_cpu_time_ns": 3010000, "total_run_count": 30100,
        "avg_time_per_run_ns": 100, "cpu_time_rate_ns_per_sec": 10**6,
        "cpu_utilization_percent": 0.1,
    }
    assert [programs["6"][key] for key in ("total_cpu_time_ns", "total_run_count")] == [2800, 28]
    assert programs["9"]["avg_time_per_run_ns"] is None


def test_a_range_starts_new_baselines(made):
    programs = written(made, "--from", "2s")["ebpf_summary"]["program_summaries"]
    assert programs["6"]["total_cpu_time_ns"] == 1400


def test_the_files_appear_all_or_none(made):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = dpscope("export", made, "--format", "abd", "-o", "a/b", status=1, preexec_fn=limit)
    assert "file too large" in done.stderr and not os.path.exists("a")
    os.makedirs(f"c/ebpf_summary_{START}.json")
    dpscope("export", made, "--format", "abd", "-o", "c", status=1)
    assert os.listdir("c") == [f"ebpf_summary_{START}.json"]

    other = Recording(Table("nic", [], [Metric("nic.rx_packets")]))
    other.frame(0, {(): [1]})
    done = dpscope("export", other.save("nic.dps"), "--format", "abd", status=1)
    assert "no sample of cpu" in done.stderr and not os.path.exists("logs")
    for args in (["-m", "cpu"], ["--events"], ["-o", "-"], ["--benchmark", "x"]):
        dpscope("export", made, "--format", "abd", *args, status=2)


def test_a_real_recording_gives_the_cpu_time_that_its_process_used():
    burn = "import time\nwhile time.process_time() < 0.3: pass\ntime.sleep(0.3)"
    dpscope("record", "-o", "run.dps", "-i", "50ms", "--", PYTHON, "-c", burn)
    files = written("run.dps")
    assert not any(name.startswith("ebpf") for name in files)
    records = files["cpu_monitor_processes"]["data"]
    assert records[-2]["cmdline"] == PYTHON and records[-2]["num_threads"] == 1
    seconds = sum(
        (now["cpu_percent"] or 0) / 100 * (now["relative_time"] - before["relative_time"])
        for before, now in zip(records, records[1:])
    )
    assert seconds == pytest.approx(0.3, abs=0.1)
    last = files["cpu_monitoring"]["data"][-1]
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert last["memory_total_gb"] * GIB == pytest.approx(total, rel=0.01)
    assert len(last["cores"]) == os.cpu_count() and last["ctx_switches"] > 0


def test_a_real_program_has_its_runs_and_its_holder(lab, spawn):
    holder = spawn(
        *lab.prefix, BUILD / "tests" / "bpf-holder", BUILD / "tests" / "programs.bpf.o",
        "dps_xdp_pass", "right", stdin=-1, stdout=-1,
    )
    program = int(holder.stdout.readline())
    lab.run(DPSCOPE, "record", "-o", "run.dps", "-s", "bpf", "--", *lab.sender("left", 500))
    files = written("run.dps")
    assert files["ebpf_summary"]["program_summaries"][str(program)]["total_run_count"] == 500
    (last,) = (p for p in files["ebpf_monitor"]["samples"][-1]["programs"] if p["id"] == program)
    assert last["pids"] == [{"pid": holder.pid, "comm": "bpf-holder"}]
