"""The cpu and memory sources, against psutil and against files that stand in for /proc's."""
import os
from pathlib import Path

import psutil
import pytest

from harness import (DPSCOPE, PYTHON, SECOND, count_ticks, dpscope, export, one, readings, report,
                     run, select, wait_for)


def by_psutil():
    times = {"all": psutil.cpu_times(), **{str(i): t for i, t in enumerate(psutil.cpu_times(True))}}
    counts = {
        (f"cpu.{mode}_ns", cpu): round(getattr(own, mode) * 100) * SECOND // 100
        for cpu, own in times.items()
        for mode in ("user", "nice", "system", "idle", "irq", "softirq", "steal")
    }
    stats = psutil.cpu_stats()
    return {
        **counts,
        ("cpu.context_switches", None): stats.ctx_switches,
        ("cpu.interrupts", None): stats.interrupts,
        ("cpu.softirqs", None): stats.soft_interrupts,
    }


def test_counters_lie_between_two_readings_of_psutil():
    before, load = by_psutil(), os.getloadavg()
    dpscope("record", "-o", "run.dps", "-s", "cpu", "--", "true")
    after, load_after = by_psutil(), os.getloadavg()
    ours = {(row["metric"], row["labels"].get("cpu")): row["value"] for row in export("run.dps")}
    for key in before:
        assert before[key] <= ours[key] <= after[key], key
    assert ours["cpu.load15", None] in (
        pytest.approx(load[2], abs=0.011),
        pytest.approx(load_after[2], abs=0.011),
    )


def test_a_pinned_loop_shows_on_its_core():
    core = max(os.sched_getaffinity(0))
    loop = "import time\nwhile time.process_time() < 0.5: sum(range(10000))"
    dpscope("record", "-o", "run.dps", "-s", "cpu", "--", "taskset", "-c", core, PYTHON, "-c", loop)
    series = report("run.dps")["series"]
    assert (
        sum(one(series, f"cpu.{mode}_ns", cpu=core)["total"] for mode in ("user", "nice", "system"))
        >= 0.35 * SECOND
    )


def test_frames_show_in_the_softirq_counters(lab):
    dpscope("record", "-o", "run.dps", "-s", "cpu", "--", *lab.sender("left", 5000))
    series = report("run.dps")["series"]
    for metric, least in (("cpu.softnet_packets", 5000), ("cpu.net_rx_softirqs", 50)):
        totals = {entry["labels"]["cpu"]: entry["total"] for entry in select(series, metric)}
        assert least <= totals.pop("all") == sum(totals.values())


def test_memory_agrees_with_psutil():
    dpscope("record", "-o", "run.dps", "-s", "memory", "--", "true")
    ours = {row["metric"]: row["value"] for row in export("run.dps")}
    theirs = psutil.virtual_memory()
    assert ours["memory.total_bytes"] == theirs.total
    assert ours["memory.available_bytes"] == pytest.approx(theirs.available, abs=theirs.total / 20)
    assert ours["memory.swap_total_bytes"] == psutil.swap_memory().total


def record_standins(mount_namespace, before, after):
    """Records two samples, with files of our own in the place of /proc's."""
    for folder, files in (("before", before), ("after", after)):
        Path(folder, "net").mkdir(parents=True)
        for name, text in files.items():
            Path(folder, name).write_text(text)
    mounts = (
        "mount --bind before/stat /proc/stat; mount --bind before/softirqs /proc/softirqs; "
        "mount --bind before/net /proc/$$/net; "
    )
    change = "cp -r after/. before"
    run(
        *mount_namespace, "sh", "-ec", mounts + 'exec "$@"', "sh", DPSCOPE, "record", "-o",
        "run.dps", "-s", "cpu", "-i", "1h", "--", "sh", "-c", change,
    )


def test_wraps_hotplug_and_slipping_iowait(mount_namespace):
    record_standins(
        mount_namespace,
        {
            "stat": "cpu  9 0 0 50 20\ncpu0 4 0 0 25 20\ncpu1 5 0 0 25 0\nctxt 1\n",
            "softirqs": "  CPU0  CPU1  CPU2\n  NET_TX:  0  0  0\n  NET_RX: 4294967290  7  0\n",
            "net/softnet_stat": "fffffffe 00000001 00000002\n00000010 00000000 00000000\n",
        },
        {
            "stat": "cpu  12 0 0 50 18\ncpu0 6 0 0 25 18\ncpu2 1 0 0 0 0\nctxt 2\n",
            "softirqs": "  CPU0  CPU1  CPU2\n  NET_TX:  0  0  0\n  NET_RX: 4  7  1\n",
            "net/softnet_stat": "00000003 00000004 00000002\n00000009 00000000 00000000\n",
        },
    )
    assert readings("run.dps", "cpu.user_ns", "cpu") == {
        "all": [90e6, 120e6],
        "0": [40e6, 60e6],
        "1": [50e6],
        "2": [10e6],
    }
    assert readings("run.dps", "cpu.softnet_packets", "cpu")["2"] == [9]
    series = report("run.dps")["series"]
    assert one(series, "cpu.net_rx_softirqs", cpu=0)["total"] == 10
    assert one(series, "cpu.net_rx_softirqs", cpu="all")["total"] == 11
    assert one(series, "cpu.softnet_packets", cpu=0)["total"] == 5
    assert one(series, "cpu.softnet_drops", cpu="all")["total"] == 3
    assert one(series, "cpu.iowait_ns", cpu=0)["resets"] == 0
    # The file does not have it, and unknown is not zero.
    assert select(series, "cpu.interrupts") == []


def record_stats(mount_namespace, spawn, *texts):
    """Records while /proc/stat has each of these texts in turn."""
    def write(serial):
        # One write of a constant size, so that no reading finds the file empty.
        with open("stat", "r+") as stat:
            stat.write(f"{texts[serial]}ctxt {serial}\n".ljust(400))

    def is_seen(serial):
        return count_ticks("run.dps") and serial in [
            row["value"] for row in export("run.dps", "-m", "cpu.context_switches")]

    Path("stat").touch()
    write(0)
    recorder = spawn(*mount_namespace, "sh", "-ec", 'mount --bind stat /proc/stat; exec "$@"', "sh",
                     DPSCOPE, "record", "-q", "-o", "run.dps", "-s", "cpu", "-i", "100ms")
    for serial in range(len(texts)):
        write(serial)
        wait_for(lambda: is_seen(serial), f"text {serial}")
    recorder.terminate()
    assert recorder.wait() == 0


def stat(total, *cores):
    """Idle ticks, of which iowait is a tenth again.  None is a core that is offline."""
    lines = [("", total), *enumerate(cores)]
    return "".join(f"cpu{name} 1 0 0 {idle} {idle // 10}\n" for name, idle in lines if idle)


@pytest.mark.parametrize("texts, idle_ticks", [
    # While core 1 is offline, the total has 2,000 for it, or 9,000.
    ([stat(10000, 5000, 5000), stat(7100, 5100, None), stat(10400, 5200, 5200)], 200),
    ([stat(10000, 5000, 5000), stat(14100, 5100, None), stat(14200, 5200, None)], 200),
    # Core 1 has been away between two readings, and counts from zero.
    ([stat(10000, 5000, 5000), stat(5110, 5100, 10), stat(5310, 5200, 110)], 300),
], ids=["back", "forth", "unseen"])
def test_the_total_is_steady_through_hotplug(mount_namespace, spawn, texts, idle_ticks):
    record_stats(mount_namespace, spawn, *texts)
    series = report("run.dps")["series"]
    for metric, ticks in ("cpu.idle_ns", idle_ticks), ("cpu.iowait_ns", idle_ticks // 10):
        total = one(series, metric, cpu="all")
        assert (total["total"], total["resets"]) == (ticks * 10**7, 0)


def test_guests_at_low_priority_are_guests(mount_namespace):
    before, after = ({"stat": f"cpu  {times}\ncpu0 {times}\n", "softirqs": "\n",
                      "net/softnet_stat": ""}
                     for times in ("9 9 0 0 0 0 0 0 2 3", "19 29 0 0 0 0 0 0 6 10"))
    record_standins(mount_namespace, before, after)
    assert readings("run.dps", "cpu.guest_ns", "cpu") == {"all": [50e6, 160e6], "0": [50e6, 160e6]}


@pytest.mark.parametrize("cores, window_ns", [("(null)", 10**8), ("", 10**8), ("2-7", 5 * 10**9)])
def test_a_process_on_a_tickless_core_gets_its_rates_over_several_ticks(mount_namespace, cores,
                                                                        window_ns):
    """With a stand-in for sysfs.  A rate's window shows in how many distinct ones a run has."""
    mounts = f"""mount -t tmpfs none /sys/devices/system/cpu
                 echo '{cores}' > /sys/devices/system/cpu/nohz_full; exec "$@" """
    run(*mount_namespace, "sh", "-ec", mounts, "sh", DPSCOPE, "record", "-o", "run.dps", "-s",
        "process", "--", PYTHON, "-c", "import time; sum(range(10**7)); time.sleep(0.6)")
    series = max(select(report("run.dps")["series"], "process.cpu_ns"), key=lambda s: s["samples"])
    assert (series["min"] == series["peak"]) == (window_ns > SECOND)
