"""The perf source against the kernel, known workloads and `perf stat`."""
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import pytest

from counting import (CALL, HAS_PMU, POWERLESS, WORKLOAD, listed, notes, perf_stat, record,
                      standin_pmus, totals, trace_calls, with_mount)
from harness import (DPSCOPE, Recorder, dpscope, events, export, need, need_paranoid, need_root,
                     one, readings, report, run, select, wait_for)

CPUS = sorted(os.sched_getaffinity(0))
ONLINE = os.sysconf("SC_NPROCESSORS_ONLN")


@pytest.fixture
def root():
    need_root("tracepoints and whole CPUs")


@pytest.fixture
def two_cpus(root):
    need(CPUS[:2] == [0, 1], "needs CPUs 0 and 1")


def test_a_command_counts_with_its_children_and_threads_as_in_perf_stat(root, mount_namespace):
    names = f"{CALL},syscalls:sys_enter_execve,faults,minor-faults:u,page-faults:k"
    command = [WORKLOAD, 3, 4, 500, 300]
    mounts = Path("/proc/mounts").read_text().count("tracefs")
    summary = record("-e", names, "--", *command)
    ours, theirs = totals(), perf_stat(mount_namespace, names, *command)
    assert ours[CALL] == theirs[CALL] == 3 * 4 * 500
    # Counting starts within the exec, after all that dpscope's child did.
    assert ours["syscalls:sys_enter_execve"] == theirs["syscalls:sys_enter_execve"] == 0
    assert 3600 <= ours["minor-faults:u"] < 3900 and ours["page-faults:k"] < 50
    for name in ("faults", "minor-faults:u"):
        assert ours[name] == pytest.approx(theirs[name], rel=0.02)
    assert re.search(f"{CALL} +6,000\n", summary) and re.search("execve +0\n", summary)
    assert not any(entry["estimated"] for entry in report("run.dps", "-m", "perf.count")["series"])
    assert Path("/proc/mounts").read_text().count("tracefs") == mounts


def test_a_pid_counts_in_old_and_new_threads_once_and_beyond_the_soft_limit(root, spawn):
    target = spawn(WORKLOAD, 1, 40, 100, 0, "wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    message = record("-e", "cs", "-p", target.pid, prefix=["prlimit", "-n30:30"], status=1)
    assert re.search("too many open files .*ulimit -Hn", message)

    recorder = Recorder(spawn, "-e", CALL, "-p", target.pid, "-p", target.pid,
                        prefix=["prlimit", "-n30:1000"])
    target.communicate(b"\n")
    recorder.stop()
    assert totals() == {CALL: 2 * 40 * 100}


def test_command_keeps_its_descriptor_limit():
    record("-e", "faults", "--", "sh", "-c", "ulimit -n > limit", prefix=["prlimit", "-n99:999"])
    assert Path("limit").read_text() == "99\n"


def test_each_cpu_has_its_own_count(two_cpus):
    record("-a", "-e", f"{CALL},cpu-clock", "--", "taskset", "-c", 1, WORKLOAD, 1, 1, 200_000, 0)
    counts = totals("event", "cpu")
    assert len(counts) == 2 * ONLINE
    # Whatever else runs on the host may add to either.
    assert counts[CALL, "0"] < 200_000 <= counts[CALL, "1"]
    series = report("run.dps")["series"]
    enabled = one(series, "perf.enabled_ns", event="cpu-clock", cpu=0)["total"]
    assert counts["cpu-clock", "0"] == pytest.approx(enabled, rel=0.1)


def test_top_and_serve_count_on_every_cpu(root, spawn):
    server = spawn(DPSCOPE, "serve", "--grpc", "127.0.0.1:0", "-s", "perf", "-e", "cpu-clock",
                   "-i", "0.1", stderr=subprocess.PIPE, text=True)
    address = re.search(r"listening on (\S+)", server.stderr.readline())[1]
    for args in (["-r", address], ["-e", "cpu-clock", "-i", "0.1"]):
        series = json.loads(dpscope("top", "--once", "--json", *args).stdout)["series"]
        clocks = select(series, "perf.count", event="cpu-clock")
        assert len(clocks) == ONLINE
        assert all(clock["rate"] > 0 and clock["estimated"] is False for clock in clocks)
    server.terminate()
    assert server.wait() == 0


def test_patterns_repeats_and_names(root):
    record("-e", "syscalls:sys_e*_getppid faults", "-e", "faults,software/config=2,name=pf/", "--",
           WORKLOAD, 1, 1, 7, 0)
    counts = totals()
    assert counts.pop("faults") == counts.pop("pf") > 0
    assert counts == {CALL: 7, "syscalls:sys_exit_getppid": 7}


def test_a_name_that_is_taken_is_refused_in_either_order():
    for names in ("software/config=1,name=faults/,faults", "faults,software/config=1,name=faults/"):
        assert "another event has the name 'faults'" in record("-e", names, "true", status=1)


@pytest.mark.parametrize(
    "args, message",
    [
        (["faults:h"], "in a hypervisor"),
        (["faults:G"], "in a guest"),
        (["faults:D", "--sample"], "pinned event cannot be sampled"),
        (["dtlb_misses:u"], "a stanza takes no modifiers"),
        (["breakpoint/config=0/"], "does not support it"),
    ],
)
def test_modifiers_that_cannot_be_honoured_are_refused(root, args, message):
    assert message in record("-e", *args, "--", "true", status=1)


def test_a_count_that_is_wider_than_asked_for_gets_a_warning(root):
    message = record("-e", "task-clock:u,task-clock:uk,cpu-clock,faults:u", "--", "true")
    assert re.findall(r"(\S+) is the time in both", message) == ["task-clock:u"]
    assert "whole CPUs" in record("-e", "cs", "--sample", "-p", os.getpid(), "-d", "10ms")


def test_without_events_the_usual_ones_count(root):
    record("--", "sleep", "0.01")
    assert totals()["context-switches"] >= 1 and notes()["task-clock"]["unit"] == "ns"


def test_a_stanza_falls_back_and_leaves_its_labels(root):
    Path("mine.ini").write_text(
        "[calls]\ncomponent = Kernel\nlabel = Calls of getppid\n"
        f"events = NO_SUCH:EVENT, {CALL}, cs\n"
        "[dtlb_misses]\nevents = major-faults\n"
    )
    record("--counters", "mine.ini", "--", WORKLOAD, 1, 2, 21, 0)
    assert totals().keys() == {"calls", "dtlb_misses"} and totals()["calls"] == 42
    assert notes() == {
        "calls": {"opened": CALL, "component": "Kernel", "label": "Calls of getppid"},
        "dtlb_misses": {"opened": "major-faults"},
    }


def test_software_events_and_tracepoints_need_no_module(root):
    alone = shutil.copy(DPSCOPE, ".")
    run(alone, "record", "-o", "run.dps", "-e", f"{CALL},PERF_COUNT_SW_PAGE_FAULTS", "--",
        WORKLOAD, 1, 1, 5, 0)
    assert totals()[CALL] == 5
    done = run(alone, "record", "-e", "RESOURCE_STALLS:ANY", "--", "true", status=1)
    assert "-Devents=enabled" in done.stderr


def test_all_net_events_in_both_spellings_are_the_kernels_columns(lab):
    fields = [f"rx:{name}" for name in "bytes packets errors dropped fifo frame compressed "
              "multicast".split()]
    fields += [f"tx:{name}" for name in "bytes packets errors dropped fifo colls carrier "
               "compressed".split()]
    names = [f"net:::{link}:{field[:cut]}" for link in ("left", "right") for field in fields
             for cut in (None, -1)]
    lab.send("right", 3)
    record("-e", ",".join(names), "--", *lab.sender("left", 25), prefix=lab.prefix)
    assert totals()["net:::left:tx:packet"] == totals()["net:::right:rx:packets"] == 25
    lines = re.findall(r"(\w+):(.*)", lab.run("cat", "/proc/net/dev").stdout)
    columns = {name: list(map(int, text.split())) for name, text in lines}
    last = {name: values[-1] for name, values in readings("run.dps", "perf.count", "event").items()}
    assert [last[name] for name in names] == [
        value for link in ("left", "right") for value in columns[link] for _ in range(2)
    ]
    message = record("-e", "net:::eth7:rx:byte", "--", "true", prefix=lab.prefix, status=1)
    assert re.search("no interface 'eth7'; there are lo, .*left", message)


def test_a_deleted_interface_has_no_value_rather_than_zero(lab):
    message = record("-e", "net:::left:rx:bytes", "-i", "1h", "--", "ip", "link", "del", "left",
                     prefix=lab.prefix)
    assert "interface left is gone" in message and totals() == {"net:::left:rx:bytes": None}


def test_without_privilege_user_space_is_counted_and_marked():
    need_paranoid(2)
    message = record("-e", "faults,task-clock", "--", WORKLOAD, 1, 1, 0, 1000, prefix=POWERLESS)
    assert re.search("only user space in faults .*CAP_PERFMON", message)
    assert 1000 <= totals()["faults"] < 1200 and notes()["faults"]["opened"] == "faults:u"
    assert "only user space" in dpscope("report", "run.dps").stdout


@pytest.mark.parametrize(
    "args, message",
    [
        (["-e", "cs"], "cs: .*denied .*CAP_PERFMON.*paranoid from 2 to 1"),
        (["-e", "migrations"], "migrations: .*denied"),
        (["-e", "faults:k"], "faults:k: .*denied"),
        (["-e", "cs:u"], "would always read 0"),
        (["-e", "faults", "-a"], "on CPU 0: .*denied .*from 2 to 0"),
        (["-e", "faults", "--sample"], "on CPU 0: .*denied"),
        (["-e", "sched:sched_switch"], "run as root"),
    ],
)
def test_what_would_be_a_silent_zero_is_refused(args, message):
    need_paranoid(2)
    assert re.search(message, record(*args, "--", "touch", "ran", prefix=POWERLESS, status=1))
    assert os.listdir() == []


def test_another_users_process_is_refused_as_that(root, spawn):
    target = spawn("sleep", "60", user=65534)
    message = record("-e", "faults", "-p", target.pid, prefix=POWERLESS, status=1)
    assert re.search(f"in thread {target.pid}: .*another user's", message)


@pytest.mark.parametrize("command, path", [
    ("./setgid-true", "/usr/bin"),
    *(("setgid-true", path) for path in ["/usr/bin:.", "/usr/bin:", ":/usr/bin", "/a::/b", ""]),
])
def test_a_command_that_the_kernel_would_stop_counting_is_refused(root, command, path):
    need(not os.statvfs(".").f_flag & os.ST_NOSUID, "needs a directory that honours setgid")
    shutil.copy("/bin/true", "setgid-true")
    os.chown("setgid-true", 0, 1)
    os.chmod("setgid-true", 0o2755)
    message = record("-e", "faults", "--", command, prefix=["env", f"PATH={path}"], status=1)
    assert "changes its privilege" in message


@pytest.mark.skipif(HAS_PMU, reason="this host has a PMU")
@pytest.mark.parametrize(
    "event", ["cycles", "r1a2", "cpu/event=0xa2,umask=1/", "RESOURCE_STALLS:ANY", "dtlb_misses",
              "tlb_flushes", "PAPI_TOT_INS"]
)
def test_without_a_pmu_that_is_said(event):
    assert re.search("has no PMU .*hypervisor", record("-e", event, "--", "true", status=1))
    assert os.listdir() == []


@pytest.mark.skipif(not HAS_PMU, reason="this host has no PMU")
def test_hardware_counts_agree_with_perf_stat(root, mount_namespace):
    command = [WORKLOAD, 2, 2, 200_000, 0]
    record("-e", "instructions:u,branches:u", "--", *command)
    theirs = perf_stat(mount_namespace, "instructions:u,branches:u", *command)
    for name, count in totals().items():
        # With two kinds of core, perf gives a scaled count for each.
        same = [value for key, value in theirs.items() if name[:-2] in key]
        assert count > 800_000 and (len(same) > 1 or count == pytest.approx(same[0], rel=0.05))


@pytest.mark.skipif(not HAS_PMU, reason="this host has no PMU")
def test_hardware_that_is_shared_gives_estimates_near_the_truth(root):
    command = [WORKLOAD, 1, 1, 10_000_000, 0]
    record("-e", "branches:u", "--", *command)
    truth = totals()["branches:u"]
    record("-e", ",".join("branches:u" + "u" * i for i in range(20)), "--", *command)
    for entry in select(report("run.dps")["series"], "perf.count"):
        assert entry["estimated"] and entry["total"] == pytest.approx(truth, rel=0.25)


def software_pmu(**files):
    """One that says it has the type of software events, so that its events really open."""
    return {"type": 1, "format/event": "config:0-7", "events/touches": "event=2", **files}


def test_two_kinds_of_core_are_both_counted_or_that_is_said(two_cpus, mount_namespace):
    prefix = standin_pmus(mount_namespace, {"cpu_core": software_pmu(cpus="0"),
                                            "cpu_atom": software_pmu(cpus=f"1-{ONLINE - 1}")})
    message = record("-a", "-e", "touches,cpu_core/touches/", "--", "true", prefix=prefix)
    assert set(totals("event", "cpu")) == {
        ("cpu_core/touches/", "0"), *(("touches", str(cpu)) for cpu in range(ONLINE))
    }
    assert re.findall(r"(\S+) is counted only on the cores of", message) == ["cpu_core/touches/"]

    # Real kinds take turns; these both run all the time, but are enabled only once.
    record("-e", "cpu/touches/", "--", WORKLOAD, 1, 1, 0, 1000, prefix=prefix)
    series = report("run.dps")["series"]
    assert 2000 <= one(series, "perf.count")["total"] < 2400
    enabled = one(series, "perf.enabled_ns")["total"]
    assert one(series, "perf.running_ns")["total"] == pytest.approx(2 * enabled, rel=0.05)


def test_an_event_that_one_kind_of_core_lacks_is_counted_on_the_other(two_cpus, mount_namespace):
    lacking = software_pmu(cpus=f"1-{ONLINE - 1}", **{"events/touches": "event=200"})
    prefix = standin_pmus(mount_namespace, {"cpu_core": software_pmu(cpus="0"),
                                            "cpu_atom": lacking})
    message = record("-a", "-e", "touches", "--", "true", prefix=prefix)
    assert "only on the cores of cpu_core\n" in message
    assert set(totals("event", "cpu")) == {("touches", "0")}
    message = record("-e", "touches", "--", WORKLOAD, 1, 1, 0, 1000, prefix=prefix)
    assert "estimated for the others" in message and 1000 <= totals()["touches"] < 1200
    assert listed("cpu/touches/", prefix=prefix)["cpu/touches/"]["available"]
    assert "not support" in record("-e", "cpu/event=200/", "--", "true", prefix=prefix, status=1)


def test_uncore_units_are_added_up_on_their_cpu(two_cpus, mount_namespace):
    unit = software_pmu(cpumask="1", **{"events/touches.scale": "64", "events/touches.unit": "B"})
    prefix = standin_pmus(mount_namespace, {"uncore_imc_0": unit, "uncore_imc_1": unit})
    message = record("-e", "imc/touches/,uncore_imc_1/touches/", "--", "taskset", "-c", 1, WORKLOAD,
                     1, 1, 0, 20_000, prefix=prefix)
    counts = totals("event", "cpu")
    assert counts.keys() == {("uncore_imc_1/touches/", "1"), ("imc/touches/", "1")}
    assert counts["uncore_imc_1/touches/", "1"] >= 20_000 and counts["imc/touches/", "1"] >= 40_000
    assert "for the whole host" in message and notes()["imc/touches/"]["unit"] == "64 B"


def test_cpus_are_followed_as_they_come_and_go(two_cpus, mount_namespace, spawn):
    """The list of online CPUs is a stand-in: no CPU of the host is switched off."""
    def announce(cpus):
        with open("standin-online", "r+") as file:
            file.write(cpus.ljust(8))

    def latest():
        rows = export("run.dps", "-m", "perf.count")
        return {row["labels"]["cpu"] for row in rows if row["time_ns"] == rows[-1]["time_ns"]}

    Path("standin-online").write_text("0\n")
    prefix = with_mount(mount_namespace, "--bind", "standin-online",
                        "/sys/devices/system/cpu/online")
    recorder = Recorder(spawn, "-s", "perf", "-e", "cs", "--sample", "100", prefix=prefix)
    assert latest() == {"0"}
    announce("1")
    wait_for(lambda: latest() == {"1"}, "CPU 1 alone")
    recorder.stop()
    assert {sample["cpu"] for sample in events("run.dps", "perf.sample")} == {0, 1}


def test_samples_tag_each_cpus_count_with_its_task(two_cpus):
    record("--sample", "-e", f"{CALL},cs", "--", "taskset", "-c", 1, WORKLOAD, 1, 1, 1_000_000, 0)
    (pid,) = [start["pid"] for start in events("run.dps", "command.start")]
    streams = defaultdict(list)
    for row in export("run.dps", "--events"):
        if row["event"] == "perf.sample":
            streams[row["fields"]["event"], row["fields"]["cpu"]].append(row)
    assert streams.keys() == {(name, cpu) for name in (CALL, "cs") for cpu in range(ONLINE)}

    times = [row["time_ns"] for row in streams[CALL, 1]]
    gaps = sorted(after - before for before, after in zip(times, times[1:]))
    # A timer of 1 kHz may be late and skip beats, but is never more often than that.
    assert 0 < gaps[0] and gaps[len(gaps) // 10] < 1.1e6 and sum(gaps) / len(gaps) > 0.95e6
    samples = [row["fields"] for row in streams[CALL, 1]]
    counts = [sample["count"] for sample in samples]
    assert counts == sorted(counts)
    assert 900_000 < counts[-1] <= readings("run.dps", "perf.count", "event", "cpu")[CALL, "1"][-1]
    assert all(0 < sample["running_ns"] == sample["enabled_ns"] for sample in samples)
    # The calls are made by a second thread, which may have to share its CPU.
    by_worker = sum(
        after["count"] - before["count"] for before, after in zip(samples, samples[1:])
        if after["pid"] == pid != after["tid"]
    )
    assert by_worker > 100_000 and events("run.dps", "perf.lost") == []


def test_a_software_count_does_not_pause_with_the_timer(root):
    """No test may make the kernel throttle.  But what is read is outside the timer's group."""
    calls = trace_calls("perf_event_open,read", "-e", "faults", "--sample", "true")
    opened = re.findall(r"SW_PAGE_FAULTS.*, (-?\d+), PERF_FLAG_FD_CLOEXEC\) = (\d+)\n", calls)
    alone = {fd for group, fd in opened if group == "-1"}
    assert len(alone) == ONLINE == len(opened) / 2
    read = set(re.findall(r"read\((\d+), .*, 24\) += 24\n", calls))
    assert read & {fd for _, fd in opened} == alone


def test_a_timer_is_closed_after_the_members_of_its_group(root):
    calls = trace_calls("perf_event_open,close", "-e", "faults,cs", "--sample", "true")
    members = list(re.finditer(r", (\d+), PERF_FLAG_FD_CLOEXEC\) = (\d+)\n", calls))
    assert len(members) == 2 * ONLINE
    for member in members:
        timer_closed, closed = (calls.index(f"close({fd})", member.end()) for fd in member.groups())
        assert closed < timer_closed


def test_samples_that_find_no_room_are_counted(root, spawn):
    recorder = Recorder(spawn, "-s", "perf", "-e", "cpu-clock", "--sample=1600", "-i", "10ms")
    recorder.process.send_signal(signal.SIGSTOP)
    time.sleep(2)  # At this rate the rings hold one second.
    recorder.process.terminate()
    recorder.process.send_signal(signal.SIGCONT)
    assert "samples were lost" in recorder.wait()
    lost = events("run.dps", "perf.lost")
    assert {event["what"] for event in lost} == {"samples"}
    n_lost = sum(event["count"] for event in lost)
    # A timer that fires late skips beats, which are no records.
    n_beats = sum(totals("event", "cpu").values()) / 1e9 * 1600
    assert 0 < n_lost <= 1.05 * n_beats - len(events("run.dps", "perf.sample"))
