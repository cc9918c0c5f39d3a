"""The names of perf events: their encodings, `list events`, and counter files."""
import platform
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from counting import (CALL, HAS_PMU, POWERLESS, listed, perf, record, standin_pmus, totals,
                      trace_calls, with_mount)
from harness import DPSCOPE, dpscope, need, need_paranoid, need_root, run

X86 = pytest.mark.skipif(platform.machine() != "x86_64",
                         reason="libpfm4 has only the models of its own architecture")


def code(entry):
    return entry["type"], int(entry["config"], 16)


def encode(name, *args, prefix=()):
    entries = listed(name, *args, prefix=prefix)
    known = [entry for entry in entries.values() if name in (entry["name"], *entry["aliases"])]
    return code(known[0] if known else next(iter(entries.values())))


# The numbers are those of linux/perf_event.h and of Intel's and AMD's manuals.
@X86
@pytest.mark.parametrize(
    "pmu, expected",
    [
        ("bdw_ep", {"tlb_flushes": 0x20BD, "dtlb_walk_duration": 0x1008, "resource_stalls": 0x1A2}),
        ("amd64_fam19h_zen3", {"tlb_flushes": 0xFF78}),
        ("amd64_fam19h_zen4", {"tlb_flushes": 0xFF78}),
    ],
)
def test_the_five_counters_encode_for_broadwell_and_zen(pmu, expected):
    counters = listed("--pmu", pmu, "counter")
    counters = {name: entry for name, entry in counters.items() if entry["kind"] == "counter"}
    assert {name: code(entry) for name, entry in counters.items() if "type" in entry} == {
        "dtlb_misses": (3, 0x10003), "itlb_misses": (3, 0x10004),
        **{name: (4, config) for name, config in expected.items()},
    }
    assert [(entry["component"], entry["label"]) for entry in counters.values()] == [
        ("dTLB", "Misses"), ("iTLB", "Misses"), ("TLB", "Flushes"), ("dTLB", "Walk Durations"),
        ("Re-Order Buffer", "Stalls"),
    ]


@X86
def test_verbose_gives_the_whole_record_of_another_cpu():
    text = dpscope("list", "events", "--pmu", "bdw_ep", "--verbose", "RESOURCE_STALLS:ANY").stdout
    for line in [
        "IDX +: 421527602", r"PMU name : bdw_ep \(Intel Broadwell EP\)", "Name +: RESOURCE_STALLS",
        "Equiv +: None", "Flags +: .+", "Desc +: .*stall.*", "Code +: 0xa2",
        r"Umask-00 : 0x01 : PMU : \[ANY\] : \[default\] : .+",
        r"Modif-\d\d : 0x\w+ : PMU : \[c\] : .+ \(integer\)", "Opens .* type 4, config 0x1a2",
    ]:
        assert re.search(f"^{line}$", text, re.M | re.I), line
    entries = listed("--pmu", "bdw_ep", "--verbose")
    assert len({entry["libpfm4"]["idx"] for entry in entries.values() if "libpfm4" in entry}) == 75
    record = entries["RESOURCE_STALLS:SB"]["libpfm4"]
    assert {mask["name"]: mask["code"] for mask in record["umasks"]}["SB"] == "0x8"
    assert code(entries["RESOURCE_STALLS:SB"]) == (4, 0x8A2)


@X86
def test_libpfm4s_modifiers_are_encoded():
    assert encode("RESOURCE_STALLS:ANY:c=2:i", "--pmu", "bdw_ep") == (4, 0x028001A2)


def test_libpfm4s_names_leave_out_guests_only_if_asked():
    names = "perf::FAULTS:u=1,faults:u,perf::FAULTS:u=1:mh,faults:uH"
    calls = trace_calls("perf_event_open", "-e", names, "true")
    assert re.findall(r"exclude_guest=(\d)", calls) == ["0", "0", "1", "1"]


@X86
def test_another_cpus_event_is_never_opened():
    message = record("-e", "netburst::instr_retired:NBOGUSNTAG", "--", "true", status=1)
    assert "this CPU is no netburst" in message


def test_perfs_spellings_encode_as_in_perf(mount_namespace):
    generic = {name: code(entry) for kind in ("software", "hardware", "cache")
               for name, entry in listed(kind).items() if entry["kind"] == kind}
    assert len(generic) == 52
    others = ["cs", "faults", "migrations", "cpu-cycles", "idle-cycles-backend", "r1a2", "r1a2:u",
              "l1d-read-miss", "LLC-misses", "Data-TLB-write", "cycles:uk", "software/config=0x5/"]
    ours = {**generic, **{name: encode(name) for name in others}}
    text = perf(mount_namespace, "stat", "-vv", "-e", ",".join(ours), "true")
    theirs = []
    for block in text.split("perf_event_attr:")[1:]:
        fields = dict(re.findall(r"^  (type|config) +(\w+)", block, re.M))
        theirs.append((int(fields.get("type", "0"), 0), int(fields.get("config", "0"), 0)))
    # perf tries some twice, and with two kinds of core has more for each.
    rest = iter(theirs)
    assert [name for name, expected in ours.items() if expected not in rest] == []


@pytest.mark.skipif(any(Path("/sys/devices").glob("cpu_atom")), reason="this host is hybrid")
@pytest.mark.parametrize(
    "name, expected",
    [
        ("PAPI_TOT_CYC", (0, 0)), ("PAPI_TOT_INS", (0, 1)), ("PAPI_BR_MSP", (0, 5)),
        ("perf::CYCLES", (0, 0)), ("perf::PERF_COUNT_SW_PAGE_FAULTS", (1, 2)),
        ("perf::PERF_COUNT_HW_CACHE_DTLB:READ:MISS", (3, 0x10003)), ("perf::CS:k", (1, 3)),
    ],
)
def test_papis_and_libpfm4s_names_for_generic_events(name, expected):
    assert encode(name) == expected


STANDIN_CPU = {
    "type": 4, "format/event": "config:0-7,32-35", "format/umask": "config:8-15",
    "format/inv": "config:23", "format/ldlat": "config1:0-15",
    "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", "events/open": "event=1,umask=?",
}


def test_terms_go_where_sysfs_says(mount_namespace):
    prefix = standin_pmus(mount_namespace, {"cpu": STANDIN_CPU})
    assert encode("cpu/event=0xa2,umask=1/", prefix=prefix) == (4, 0x1A2)
    assert encode("cpu/r1a2/u", prefix=prefix) == (4, 0x1A2)
    assert encode("cpu/open,umask=1,event=162/", prefix=prefix) == (4, 0x1A2)
    (entry,) = listed("cpu/mem-loads,ldlat=30/", prefix=prefix).values()
    assert (entry["config"], entry["config1"]) == ("0x1cd", "0x1e")
    for event, umask in (0xFFF, 0), (0x5A3, 0xC6):
        assert encode(f"cpu/umask={umask},inv,event={event:#x}/", prefix=prefix) == (
            4, event & 0xFF | event >> 8 << 32 | umask << 8 | 1 << 23
        )
    for name, message in [
        ("cpu/event=0x1000/", "does not fit into config:0-7,32-35"),
        ("cpu/event=-1/", "not a number"),
        ("cpu/umsk=1/", "its terms are event, inv, ldlat, umask"),
        ("cpu/open/", "needs a value for the term umask"), ("cpu/event=1", "two slashes"),
        ("cpu/event=1/x", "not modifiers"), ("gpu/event=1/", "no PMU 'gpu'"),
    ]:
        assert message in record("-e", name, "--", "true", prefix=prefix, status=1)


def test_with_two_kinds_of_core_a_generic_event_names_its_pmu(mount_namespace):
    own = {"events/instructions": "event=0xc0", "format/event": "config:0-7"}
    prefix = standin_pmus(mount_namespace, {"cpu_atom": {"type": 1000, "cpus": "1", **own},
                                            "cpu_core": {"type": 1001, "cpus": "0"}})
    assert encode("instructions", prefix=prefix) == (0, 1000 << 32 | 1)
    assert encode("r1a2", prefix=prefix) == (1000, 0x1A2)


def test_with_two_kinds_of_arm_core_a_generic_event_is_each_pmus_own(mount_namespace):
    # The numbers are those of the Arm Architecture Reference Manual.
    common = {"cpu_cycles": 0x11, "inst_retired": 0x08, "l1d_cache": 0x04, "br_retired": 0x21,
              "l1d_cache_refill": 0x03, "l1d_tlb_refill": 0x05, "ll_cache_rd": 0x36}
    files = {f"events/{name}": f"event={number:#06x}" for name, number in common.items()}
    files["format/event"] = "config:0-15"
    prefix = standin_pmus(mount_namespace, {
        "armv8_cortex_a55": {"type": 1000, "cpus": "0", **files},
        "armv8_cortex_a76": {"type": 1001, "cpus": "1", **files}})
    for name, number in [
        ("cycles", 0x11), ("instructions:u", 0x08), ("cache-references", 0x04), ("branches", 0x21),
        ("L1-dcache-load-misses", 0x03), ("dTLB-load-misses", 0x05), ("LLC-loads", 0x36),
    ]:
        assert encode(name, prefix=prefix) == (1000, number), name
    # What sysfs has no name for is left to the kernel.
    assert encode("L1-dcache-stores", prefix=prefix) == (3, 1000 << 32 | 0x100)

    need(shutil.which("strace"), "needs strace")
    run(*prefix, "strace", "-E", "ASAN_OPTIONS=detect_leaks=0", "-fo", "calls", "-Xraw", "-ve",
        "perf_event_open", DPSCOPE, "list", "events", "cycles:u")
    tried = re.findall(r"{type=(\w+),.*? config=(\w+)", Path("calls").read_text())
    assert {(int(pmu, 0), int(config, 0)) for pmu, config in tried} == {(1000, 0x11), (1001, 0x11)}


def test_the_list_has_every_kind_and_says_what_opens(mount_namespace):
    need_root("tracepoints")
    entries = listed()
    tracefs = with_mount(mount_namespace, "-t", "tracefs", "none", "/sys/kernel/tracing")
    offered = run(*tracefs, "cat", "/sys/kernel/tracing/available_events").stdout.split()
    tracepoints = [entry for entry in entries.values() if entry["kind"] == "tracepoint"]
    assert {entry["name"] for entry in tracepoints} == set(offered)
    assert all(entry["available"] for entry in tracepoints)
    assert sum(entry["tried"] for entry in tracepoints) == 1 and listed(CALL)[CALL]["tried"]
    identity = run(*tracefs, "cat", f"/sys/kernel/tracing/events/{CALL.replace(':', '/')}/id")
    assert code(entries[CALL]) == (2, int(identity.stdout))
    assert entries["page-faults"]["available"] and entries["net:::lo:rx:bytes"]["available"]
    assert entries["cycles"]["available"] == HAS_PMU
    for entry in entries.values():
        assert entry["available"] == (entry["reason"] is None)
        assert HAS_PMU or not (entry["kind"] in ("libpfm4", "cache") and entry["available"])


def test_the_list_is_for_this_user():
    need_paranoid(2)
    entries = listed("software", prefix=POWERLESS)
    assert entries["page-faults"]["available"] and entries["page-faults"]["user_only"]
    assert "CAP_PERFMON" in entries["context-switches"]["reason"]
    text = run(*POWERLESS, DPSCOPE, "list", "events", "software").stdout
    assert re.search(r"^user +page-faults.*^no \[1\] context-sw.*^\[1\] .*PERFMON", text,
                     re.M | re.S)


@pytest.mark.parametrize(
    "args, message",
    [
        (["contxt-switches"], "did you mean 'context-switches'"),
        (["dtlb_mises"], "did you mean 'dtlb_misses'"),
        (["PAPI_FP_OPS"], "no generic event is the equal"),
        (["net:::lo:rx:bites"], "FIELD is bytes"),
        (["{cycles,cs}"], "braces"),
        (["x" * 100_000], "at most 255 bytes"),
        pytest.param(["bdw_ep::RESOURCE_STALS:ANY"], "mean 'bdw_ep::RESOURCE_STALLS:ANY'",
                     marks=X86),
        pytest.param(["bdw_ep::RESOURCE_STALLS:AMY"], "mean 'bdw_ep::RESOURCE_STALLS:ANY'",
                     marks=X86),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_name_gets_help(args, message):
    assert message in record("-e", *args, "--", "true", status=1)


def test_the_list_helps_with_a_bad_name_too():
    need_root("tracepoints")
    assert "'sched:sched_switch'" in dpscope("list", "events", "sched:sched_swich", status=1).stderr


def test_any_name_gives_an_event_or_an_error():
    pieces = ["cs", "cpu", "msr", "r", "1a2", "L1-dcache", "perf::", "net:::", "lo", "rx", "u",
              "event", "software", "config", "name", "..", *":/=,-*?[ \x1b%é" * 2]
    choice = random.Random(6)
    for _ in range(25):
        name = choice.choice(["software/", "L1-", "net:::", "cs:", "a"])
        name += "".join(choice.choices(pieces, k=choice.randint(1, 7)))
        done = subprocess.run([DPSCOPE, "record", "-o-", "-qe", name, "true"], capture_output=True)
        assert done.returncode in (0, 1) and b"\x1b" not in done.stderr, name
        assert done.returncode == 0 or done.stderr.startswith(b"dpscope: perf: "), name


CLEAN = "[walks]\ncomponent = d TLB\nlabel = Walks\nevents = NO:SUCH, software/config=2,name=x/\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("utf-16"),
        CLEAN.replace(" = ", "\u00a0=\t").replace("\n", "\n    ").encode(),
        CLEAN.replace(" = ", ": ").replace(", ", ",\n  ").encode(),
        CLEAN.replace("d TLB", "\u201cd TLB\u201d ; why").replace("label", "# x\nLabel").encode(),
    ],
)
def test_a_counter_file_as_people_save_it(data):
    Path("mine.ini").write_bytes(data)
    entry = listed("--counters", "mine.ini", "walks")["walks"]
    assert (entry["component"], entry["label"], code(entry)) == ("d TLB", "Walks", (1, 2))
    assert entry["help"] == "NO:SUCH or software/config=2,name=x/"


@pytest.mark.parametrize(
    "text, message",
    [
        ("", " defines no counter"),
        ("events = cs\n", ":1: expected [NAME] first"),
        ("[a]\n\n[b]\nevents = cs\n", ":1: [a] has no events"),
        ("[a]\nevent = cs\n", ":2: unknown key 'event'"),
        ("[a]\ncs\n", ":2: expected [NAME] or KEY = VALUE"),
        ("[../a]\nevents = cs\n", ":1: '../a' is no name"),
        ("[a]\nevents = cs\n[a]\n", ":3: [a] is there twice"),
        ("[a]\nevents = " + "cs," * 100, ":2: the line is too long"),
        ("".join(f"[c{i}]\nevents = cs\n" for i in range(1025)), ":2049: a file has at most 1024"),
        ("[a]\nevents = cs\n" + " cs\n" * 64, ":66: a counter has at most 64 events"),
    ],
    ids=range(10),
)
def test_a_bad_counter_file_is_refused_with_its_line(text, message):
    Path("mine.ini").write_text(text)
    assert "mine.ini" + message in record("--counters", "mine.ini", "--", "true", status=1)


def test_a_pasted_list_of_events_is_the_typed_one():
    record("-e", "“task\u2011clock,\xa0faults”", "-e", "software/config = 3, name='a b'/\r",
           "--", "true")
    assert set(totals()) == {"task-clock", "faults", "a b"}
    too_long = f"software/config=3,name={'a' * 64}/"
    assert "at most 63 bytes" in record("-e", too_long, "--", "true", status=1)


def test_a_pasted_label_keeps_its_dashes_and_apostrophes():
    Path("mine.ini").write_text("[a]\nlabel\u202f= ‘L1–L2’\ncomponent = Arm’s\nevents = cs\n")
    entry = listed("--counters", "mine.ini", "counter")["a"]
    assert (entry["label"], entry["component"]) == ("L1–L2", "Arm’s")
