"""`profile` under configurations of ROCm Systems Profiler."""
import json
import os
import random
import re
import time
from pathlib import Path

import pytest

from harness import TESTS, dpscope, need_root
from view.test_profile import no_configuration  # noqa: F401 (a fixture of every test)

EXAMPLE = TESTS.parent / "examples" / "transfer.cfg"
PLAIN = "ROCPROFSYS_TIME_OUTPUT = OFF\nROCPROFSYS_USE_PID = OFF\n"


def profile(text, *args, command=("true",), status=0, **environment):
    """Runs with `text` as the file my.cfg, or without -c if it is None."""
    if text is not None:
        Path("my.cfg").write_bytes(text if isinstance(text, bytes) else text.encode())
        args = ("-c", "my.cfg", *args)
    return dpscope(
        "profile", *args, "--", *command, status=status, env={**os.environ, **environment}
    )


def written():
    files = (path for path in Path().rglob("*") if path.is_file())
    return sorted(str(path) for path in files if path.suffix != ".cfg")


def notices(done):
    """Without the tracer's, which depend on who runs the tests."""
    return re.findall("^dpscope: (?!trace:)(.*)", done.stderr, re.M)


def environment_of(text, **environment):
    done = profile(text, "-o", "/dev/null", command=("env", "-0"), **environment)
    return dict(entry.split("=", 1) for entry in done.stdout.split("\0")[:-1])


def test_the_example_works_with_one_notice_for_the_gpu():
    done = profile(EXAMPLE.read_text())
    assert notices(done) == [
        "GPUs are not profiled; ignoring SAMPLING_GPUS, ROCTRACER_HSA_API, ROCTRACER_HSA_ACTIVITY"
    ]
    names = ["perfetto-trace.proto", "wall_clock.json", "wall_clock.txt"]
    assert written() == [f"true-profile/{name}" for name in names]
    assert all(name in done.stderr for name in written())
    summary = json.loads(Path("true-profile/wall_clock.json").read_text())
    assert summary["interval_ns"] == 5_000_000 and list(summary["interfaces"]) == ["lo"]


@pytest.mark.parametrize("prefix", ["ROCPROFSYS", "OMNITRACE"])
def test_the_default_name_has_the_program_the_time_and_the_pid(prefix):
    minutes = [time.gmtime()]
    done = profile(f"{prefix}_TRACE = ON", command=("/bin/sh", "-c", "echo $$"))
    minutes.append(time.gmtime())
    form = f"{prefix.lower()}-sh-output/%Y-%m-%d_%H.%M/perfetto-trace-{done.stdout.strip()}.proto"
    assert written() in [[time.strftime(form, minute)] for minute in minutes]
    assert "does not set USE_SAMPLING" in done.stderr


@pytest.mark.parametrize(
    "settings, expected",
    [
        ("OUTPUT_PREFIX=%tag%/", ["out/true/perfetto-trace.proto"]),
        ("OUTPUT_PREFIX=run", ["out/run-perfetto-trace.proto"]),
        ("OUTPUT_PREFIX=%argt%_", ["out/true-n_a_b_perfetto-trace.proto"]),
        ("OUTPUT_PREFIX=%argv%/%arg2%/%arg7%/", ["out/bin_true_-n_a_b/a_b/perfetto-trace.proto"]),
        ("OUTPUT_PREFIX=%env{WHO}%.$env{WHO}.%job%.%r.%nid%-",
         ["out/me.me.7.3.3-perfetto-trace.proto"]),
        ("SAMPLING_FREQ=50 OUTPUT_PREFIX=%cfg{OMNITRACE_SAMPLING_FREQ}%/",
         ["out/50/perfetto-trace.proto"]),
        ("OUTPUT_PREFIX=100%/", ["out/100%/perfetto-trace.proto"]),
        ("TIME_OUTPUT=yes TIME_FORMAT=at%%", ["out/at%/perfetto-trace.proto"]),
        ("PERFETTO_FILE=%tag%", ["out/true.proto"]),
        ("OUTPUT_FILE=else/where.pb", ["else/where.pb"]),
        ("PERFETTO_FILE=new.pb OUTPUT_FILE=old.pb", ["out/new.pb"]),
        ("TRACE=False", ["out/wall_clock.json", "out/wall_clock.txt"]),
        ("USE_PERFETTO=0 TEXT_OUTPUT=no", ["out/wall_clock.json"]),
        ("PROFILE=ON FILE_OUTPUT=OFF", []),
        ("ENABLED=OFF", []),
    ],
)
def test_output_names(settings, expected):
    lines = "".join(f"ROCPROFSYS_{word}\n" for word in ["OUTPUT_PATH=out", *settings.split()])
    profile(
        PLAIN + lines, command=("/bin/true", "-n", "../a/b"), WHO="me", SLURM_JOB_ID="7",
        SLURM_PROCID="3",
    )
    assert written() == expected


def test_a_hash_tells_command_lines_apart():
    text = PLAIN + "ROCPROFSYS_OUTPUT_PREFIX = %m/"
    runs = [profile(text, command=("true", word)) for word in "aba"]
    assert len(written()) == 2 and "CRC-32" in runs[0].stderr


def test_who_wins():
    def winner(*args, **environment):
        stderr = profile(None, *args, **environment).stderr
        return re.search(r"^Trace +(\w+)", stderr, re.M)[1]

    home = Path(os.environ["HOME"])
    for path in home / ".rocprof-sys.cfg", Path("first.cfg"), Path("second.cfg"):
        name = "home" if path.parent == home else path.stem
        path.write_text(f"OMNITRACE_OUTPUT_PATH = {name}\n")
    Path("outer.cfg").write_text("ROCPROFSYS_CONFIG_FILE = outer.cfg:second.cfg\n")

    assert f"read {home}/.rocprof-sys.cfg" in profile(None).stderr
    assert winner() == "home"
    assert winner(ROCPROFSYS_SUPPRESS_CONFIG="ON", ROCPROFSYS_ROOT="/opt/rocm") == "dpscope"
    assert winner(OMNITRACE_CONFIG_FILE="first.cfg") == "first"
    assert winner(ROCPROFSYS_CONFIG_FILE="first.cfg:second.cfg") == "second"
    assert winner("-c", "first.cfg", ROCPROFSYS_CONFIG_FILE="second.cfg") == "first"
    assert winner("-c", "first.cfg", "-c", "outer.cfg") == "second"
    assert winner("-c", "first.cfg", OMNITRACE_OUTPUT_PATH="old") == "old"
    assert winner(ROCPROFSYS_OUTPUT_PATH="new", OMNITRACE_OUTPUT_PATH="old") == "new"
    assert winner("-o", "option", ROCPROFSYS_OUTPUT_PATH="new") == "option"


def test_variables_and_exports():
    seen = environment_of(
        """
        $DIR = /data        # a remark, with $NOTHING in it
        $DIR = /second
        $DIR_2 = two
        rocprofsys_sampling_freq 25
        export ROCPROFSYS_OF_A_LATER_RELEASE="x # y"
        $env:PATHS = ${DIR}/a:$DIR_old:$DIR_2:$env:GIVEN:$env:UNSET:${ROCPROFSYS_SAMPLING_FREQ}
        $env:GIVEN = not over the environment's
        $env:SIGNS = a#b 5$
        """,
        GIVEN="$DIR",
    )
    assert seen["PATHS"] == "/data/a:/data_old:two:$DIR::25"
    assert (seen["GIVEN"], seen["SIGNS"]) == ("$DIR", "a#b 5$")
    assert seen["ROCPROFSYS_OF_A_LATER_RELEASE"] == "x # y"
    assert "DIR" not in seen


@pytest.mark.parametrize("seed", range(10))
def test_random_files_give_the_values_that_they_were_made_from(seed):
    rng = random.Random(seed)
    values, lines = {}, []

    def blank():
        return "".join(rng.choices(" \t\u00a0", k=rng.randrange(3)))

    for number in range(60):
        source = value = ""
        for _ in range(rng.randrange(4)):
            if values and rng.random() < 0.4:
                name = rng.choice([name for name in values if len(values[name]) < 200])
                source += rng.choice(["${%s}/", "$%s/", "$env:%s/"]) % name
                value += values[name] + "/"
            else:
                word = "".join(rng.choices("az09_-.:=%{}é漢", k=rng.randrange(1, 6)))
                source, value = source + word, value + word
        quote = rng.choice(["", "", '"', "'"])
        remark = rng.choice(["", " # $no = 'more", "\t#"])
        values[f"V{number}"] = value
        lines.append(f"{blank()}$env:V{number}{blank()}={blank()}{quote}{source}{quote}{remark}")
        lines += rng.choices(["", blank(), blank() + "# $env:V0 = no"], k=rng.randrange(2))

    text = rng.choice(["\n", "\r\n", "\r"]).join(lines)
    seen = environment_of(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
    assert {name: seen[name] for name in values} == values


@pytest.mark.parametrize("product", ["rocprof-sys", "omnitrace"])
def test_the_json_form(product):
    settings = {
        "cereal_class_version": 2,
        "ROCPROFSYS_TRACE": {"value": False, "initial": True, "categories": ["backend"]},
        "ROCPROFSYS_SAMPLING_FREQ": {"value": 12.5},
        "ROCPROFSYS_SAMPLING_NICS": {"value": ["lo"]},
        "ROCPROFSYS_OUTPUT_PATH": {"value": "out"},
        "ROCPROFSYS_TIME_OUTPUT": False,
        "ROCPROFSYS_USE_PID": {"value": 0},
    }
    assert notices(profile(json.dumps({product: {"settings": settings}}, indent=2))) == []
    summary = json.loads(Path("out/wall_clock.json").read_text())
    assert summary["interval_ns"] == 80_000_000 and list(summary["interfaces"]) == ["lo"]


def test_what_is_not_honoured_is_named():
    done = profile(
        """ROCPROFSYS_USE_OMPT = ON
        ROCPROFSYS_USE_KOKKOSP = false
        ROCPROFSYS_USE_MPIP = true
        ROCPROFSYS_SAMPLING_TIDS = 0
        ROCPROFSYS_TIMING_UNITS = msec
        ROCPROFSYS_MEMORY_UNITS = MB
        ROCPROFSYS_SAMPLING_CPUS = 0-9
        ROCPROFSYS_TIMEMORY_COMPONENTS = wall_clock;peak_rss
        PAPI_NET_REFRESH_LATENCY = 100000
        OMNITRACE_SAMPLNG_FREQ = 10
        ROCPROFSIS_USE_PID = ON
        """,
        ROCPROFSYS_USE_MPIP="OFF",
        ROCPROFSYS_OUTPUT_PTH="x",
    )
    assert notices(done) == [
        "these have no effect in dpscope: USE_OMPT, SAMPLING_TIDS, TIMING_UNITS, "
        "SAMPLING_CPUS=0-9, TIMEMORY_COMPONENTS=peak_rss",
        "the environment: unknown key ROCPROFSYS_OUTPUT_PTH (did you mean ROCPROFSYS_OUTPUT_PATH?)",
        "my.cfg:10: unknown key OMNITRACE_SAMPLNG_FREQ (did you mean OMNITRACE_SAMPLING_FREQ?)",
        "my.cfg:11: unknown key ROCPROFSIS_USE_PID (did you mean ROCPROFSYS_USE_PID?)",
    ]


DOUBLING = "$V0 = 0123456789\n" + "".join(f"$V{i + 1} = $V{i}$V{i}\n" for i in range(99))


@pytest.mark.parametrize(
    "text, message",
    [
        ("\nROCPROFSYS_TRACE = maybe", "my.cfg:2: ROCPROFSYS_TRACE: 'maybe' is not ON or OFF"),
        ("OMNITRACE_SAMPLING_DELAY = 0,5", "'0,5' is not a number (decimals follow a point)"),
        ("OMNITRACE_SAMPLING_FREQ = 1e9", "1e9 is not between 0 and 100000"),
        ("OMNITRACE_SAMPLING_FREQ = nan", "nan is not between"),
        ("ROCPROFSYS_OUTPUT_PATH = $HOME/x", "my.cfg:1: $HOME is not defined (for the environment"),
        ("$A = ${A", "my.cfg:1: ${A lacks its }"),
        ("$A = $A", "my.cfg:1: $A is not defined"),
        ("# fine\nHello there", "my.cfg:2: 'Hello there' is not KEY = value"),
        ("ROCPROFSYS_STRICT_CONFIG=ON\nROCPROFSYS_TRAC=ON", "my.cfg:2: unknown key"),
        ("ROCPROFSYS_CONFIG_FILE = absent.cfg", "my.cfg:1: cannot open absent.cfg"),
        ("ROCPROFSYS_OUTPUT_PATH = my.cfg/below", "cannot make the directory my.cfg/below"),
        ("ROCPROFSYS_NETWORK_INTERFACE = dps-absent0", "my.cfg:1: ROCPROFSYS_NETWORK_INTERFACE: "),
        ('{"omnitrace":\n{"settings": {,}}}', "my.cfg:2: bad JSON"),
        ("ROCPROFSYS_PAPI_EVENTS = net:::lo:rx:bits", "my.cfg:1: ROCPROFSYS_PAPI_EVENTS: "),
        ('{"omnitrace": {}}', 'no object "settings"'),
        ('{"x": {"settings": {"OMNITRACE_TRACE": {}}}}', 'OMNITRACE_TRACE: it needs a "value"'),
        ("<?xml version='1.0'?>", "my.cfg is XML"),
        pytest.param(DOUBLING, "my.cfg:19: the values so far expand to more than 4 MiB", id="bomb"),
        pytest.param("$A = 1\n" * 5000, "my.cfg:4097: a configuration has 4096", id="long"),
    ],
)
def test_a_bad_configuration_is_refused_before_the_command_runs(text, message):
    assert message in profile(text, command=("touch", "ran"), status=1).stderr
    assert os.listdir() == ["my.cfg"]


def test_events_and_components_become_counters():
    need_root("perf events on every kernel")
    text = PLAIN + """ROCPROFSYS_TRACE = OFF
        ROCPROFSYS_OUTPUT_PATH = .
        ROCPROFSYS_TIMEMORY_COMPONENTS = papi_array<8ul> num_minor_page_faults
        ROCPROFSYS_PAPI_EVENTS = perf::TASK-CLOCK;net:::lo:rx:byte, net:::lo:rx:droppe PAPI_NO_SUCH
        """
    assert any("cannot count PAPI_NO_SUCH" in notice for notice in notices(profile(text)))
    summary = json.loads(Path("wall_clock.json").read_text())
    assert list(summary["counters"]) == ["perf::TASK-CLOCK", "net:::lo:rx:droppe", "minor-faults"]
    assert summary["counters"]["minor-faults"]["count"] > 0
    assert list(summary["interfaces"]) == ["lo"]
    assert "PAPI_NO_SUCH" in profile(text, status=1, ROCPROFSYS_PAPI_FAIL_ON_ERROR="ON").stderr


@pytest.mark.parametrize("text, environment", [
    ("```sh\nOUTPUT_PATH = “a–b”\n```\n", {}),
    ('\ufeff{"settings":\xa0{“OUTPUT_PATH”: "a–b"}}', {}),
    ("", {"ROCPROFSYS_OUTPUT_PATH": "a–b\r"}),
    ("", {"ROCPROFSYS_OUTPUT_PATH": '"a–b" '}),
], ids=["fence", "json", "windows script", "env-file"])
def test_a_pasted_setting_is_the_typed_one(text, environment):
    profile(text, ROCPROFSYS_TIME_OUTPUT="OFF", ROCPROFSYS_USE_PID="OFF", **environment)
    assert written() == ["a–b/perfetto-trace.proto"]


def test_the_terms_of_an_event_are_one_item():
    text = "PAPI_FAIL_ON_ERROR = ON\nPAPI_EVENTS = software/config=2,name=mine/, task-clock\n"
    profile(text, "--recording", "run.dps")
    assert '"event":"mine"' in dpscope("export", "run.dps").stdout.replace(" ", "")
