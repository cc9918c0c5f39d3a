"""The files of `report -o`, and what its plots show of recordings whose contents are known."""
import base64
import functools
import json
import os
import random
import re
import shutil
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import pytest

import dps
from dps import GAUGE, MAIN, SPARSE, Metric, Recording, Table, counter_recording
from harness import DPSCOPE, PYTHON, SECOND, TESTS, dpscope, need, report, run

BLUE, ORANGE, GRID = (0x24, 0x68, 0xD2), (0xE0, 0x6C, 0x00), (0xE3, 0xE6, 0xEB)
HOSTILE = b"</script><img src=x onerror=alert(1)>\"'&\xff\xef\xbf\xbf\x1b[2J"


@dataclass
class ColumnTable(Table):
    """With columns of its own: a heading, and the masks of the metrics to add and to divide by."""

    columns: list = field(default_factory=list)

    def encode(self):
        def listed(columns):
            return dps.listed([dps.part(dps.string(heading), *map(dps.varint, (add, per, 0)))
                               for heading, add, per in columns])

        usual = listed((metric.name.split(".")[1].upper(), 1 << i, 0)
                       for i, metric in enumerate(self.metrics))
        return super().encode().removesuffix(usual) + listed(self.columns)


@functools.cache
def hour():
    """About 100 packets a second, but for single samples: 10k at 15:00, and 5k at 45:00."""
    rng, total = random.Random(1), 0
    recording = counter_recording([], interval=SECOND // 4)
    recording.data = bytearray(recording.data)
    for tick in range(14401):
        total += {3600: 2500, 10800: 1250}.get(tick) or rng.randint(24, 26)
        recording.frame(tick * SECOND // 4, {"p": [total]})
    return recording


def broken_counter():
    """10 a second, with a reset from 3 to 4 s, no value at 7 s, and no sample from 11 to 20 s."""
    recording = counter_recording([1000, 1010, 1020, 1030, 5, 15, 25, None, 45, 55, 65, 75])
    for tick in range(20, 24):
        recording.frame(tick * SECOND, {"p": [10 * tick - 35]})
    return recording


def plot(recording, *args, formats="svg,pdf"):
    dpscope("report", recording.save(), "-o", "out", "--format", formats, *args)


def words(name):
    need(shutil.which("pdftotext"), "needs poppler-utils")
    return " ".join(run("pdftotext", "-raw", f"out/{name}.pdf", "-").stdout.split())


def paths(name, color, paint="stroke"):
    """The vertices of each path of that colour."""
    found = []
    for element in ElementTree.parse(f"out/{name}.svg").iter():
        style = " ".join(f"{key}:{value}" for key, value in element.items())
        match = re.search(paint + r":rgb\((.*?)%, ?(.*?)%, ?(.*?)%\)", style)
        if match and "d" in element.keys():
            if tuple(round(float(part) * 2.55) for part in match.groups()) == color:
                numbers = [float(text) for text in re.findall(r"-?[\d.]+", element.get("d"))]
                found.append(list(zip(numbers[::2], numbers[1::2])))
    return found


def curves(name, seconds, top, color=BLUE, panel=0):
    """The stretches of a curve, in seconds and values, on a grid that goes up to `top`."""
    grid = paths(name, GRID)
    left, right = sorted({(a[0] + 3, b[0]) for a, b in grid if a[1] == b[1]})[panel]
    high, zero = next((a[1], b[1] - 3) for a, b in grid if a[0] == b[0])
    return [[((x - left) / (right - left) * seconds, (zero - y) / (zero - high) * top)
             for x, y in path] for path in paths(name, color) if left - 1 < path[0][0] < right + 1]


def spans(stretches):
    return [(round(path[0][0], 2), round(path[-1][0], 2)) for path in stretches]


def levels(stretches):
    return {round(value, 1) for path in stretches for _, value in path}


def test_single_samples_stand_out_of_an_hour():
    plot(hour())
    (path,) = curves("standin_rows", 3600, 10000)
    assert len(path) < 2000
    spikes = {(round(time / 60), round(value, -1)) for time, value in path if value > 1000}
    assert spikes == {(15, 10000), (45, 5000)}
    assert all(text in words("standin_rows") for text in ("packets/s", "10k", "minutes since"))


def test_a_reset_an_absent_value_and_a_pause_are_gaps():
    plot(broken_counter())
    stretches = curves("standin_rows", 23, 10)
    assert spans(stretches) == [(0, 3), (4, 6), (8, 11), (20, 23)]
    assert levels(stretches) == {10}


def test_a_counter_that_returns_from_zero_is_no_spike():
    plot(counter_recording([9000, 9010, 0, 0, 9040, 9050]))
    stretches = curves("standin_rows", 5, 10)
    assert spans(stretches) == [(0, 1), (2, 3), (4, 5)] and levels(stretches) == {0, 10}


def test_a_coarse_counter_is_taken_over_its_window():
    values = [tick // 10 * 50 for tick in range(51)]
    plot(counter_recording(values, interval=SECOND // 10, window=SECOND))
    assert levels(curves("standin_rows", 5, 50)) == {50}


@pytest.mark.parametrize("flags, start, rates", [(MAIN, 3, {4}), (MAIN | SPARSE, 0, {0, 4})])
def test_a_row_is_zero_while_idle_and_counts_from_its_birth(flags, start, rates):
    recording = Recording(Table("standin", ["port"], [Metric("standin.packets")],
                                born={"new": 3 * SECOND}, flags=flags))
    for tick in range(6):
        new = {"new": [4 * (tick - 3)]} if tick > 3 else {}
        recording.frame(tick * SECOND, {"old": [700 + 10 * max(tick - 4, 0)], "idle": [5], **new})
    plot(recording)
    (old,), new = curves("standin_rows", 5, 10), curves("standin_rows", 5, 10, ORANGE)
    assert [tuple(map(round, vertex)) for vertex in old] == [(0, 0), (4, 0), (4, 10), (5, 10)]
    assert spans(new) == [(start, 5)] and levels(new) == rates
    assert "1 more stayed at zero" in words("standin_rows")


def test_many_rows_are_cut_to_the_largest_and_the_spiky():
    recording = Recording(Table("standin", ["port"], [Metric("standin.packets")]))
    for tick in range(50):
        rows = {f"steady{i}": [tick * (100 + i)] for i in range(100)}
        recording.frame(tick * SECOND, {"spiky": [900 * (tick > 20)], **rows})
    plot(recording)
    text = words("standin_rows")
    assert "Top 8 of 101, the last 2 by peak" in text and "spiky" in text
    assert set(re.findall(r"steady(\d+)", text)) == set(map(str, range(93, 100)))


def points_of(recording, name):
    """As the page has them: end, mean, low, high and weight."""
    page = dpscope("report", recording.save(), "--format", "html").stdout
    packed = re.search(f'data-points="([^"]*)"><th><button [^>]*>{name}<', page)[1]
    return [point for point in struct.iter_unpack("<5f", base64.b64decode(packed)) if point[4]]


@pytest.mark.parametrize("n_rows, n_ticks, absent", [(1, 6000, 0.002), (1, 9000, 0.3),
                                                     (250, 900, 0)])
def test_thinning_keeps_the_total_the_extremes_and_the_time_of_the_peak(n_rows, n_ticks, absent):
    rng, totals, rates, had_value = random.Random(n_ticks), [0] * n_rows, {}, False
    recording = counter_recording([])
    recording.data = bytearray(recording.data)
    for tick in range(n_ticks):
        # In a crowd, the row is the least of all until its one spike.
        steps = [10**5 if tick == 850 else rng.randint(10, 90)]
        steps += rng.choices(range(200, 300), k=n_rows - 1)
        totals = [total + step for total, step in zip(totals, steps)]
        has_value = tick in (849, 850) or rng.random() >= absent
        if has_value and had_value:
            rates[tick] = steps[0]
        had_value = has_value
        recording.frame(tick * SECOND, {f"p{i}": [total if has_value else None]
                                        for i, total in enumerate(totals)})
    points = points_of(recording, "p0")
    assert len(points) < min(len(rates), 4096)
    assert sum(mean * weight for _, mean, _, _, weight in points) == pytest.approx(
        sum(rates.values()), rel=1e-5)
    assert min(point[2] for point in points) == min(rates.values())
    assert max(points, key=lambda point: point[3]) == (850, 10**5, 10**5, 10**5, 1)


def test_a_multiplexed_counter_is_scaled_for_each_cpu():
    recording = Recording(dps.perf_table())
    for tick in range(5):
        recording.frame(tick * SECOND, {
            ("dtlb/misses", "0"): [25 * tick, tick * SECOND, tick * SECOND // 4],
            ("dtlb/misses", "1"): [40 * tick, tick * SECOND, tick * SECOND],
        })
    plot(recording)
    name = "perf_dtlb_misses"
    assert levels(curves(name, 4, 100)) == {100} and levels(curves(name, 4, 100, ORANGE)) == {40}
    (total,) = curves(name, 4, 400, panel=1)
    assert all(value == pytest.approx(100 * time, abs=0.5) for time, value in total)
    assert spans([total]) == [(0, 4)]
    assert all(text in words(name) for text in ("Estimated", "cpu 0", "cpu 1", "events/s"))


def test_the_ebpf_plots_count_only_the_run_and_keep_namesakes_apart():
    metrics = [Metric("bpf.run_ns", unit="ns"), Metric("bpf.runs", unit="runs")]
    recording = Recording(ColumnTable("bpf", ["name", "id"], metrics, minor_labels=2, columns=[
        ("CPU", 1, 0), ("RUNS", 2, 0), ("NS/RUN", 1, 2)]))
    # The first takes 1,000 ns a run in one second and 100 ns in the next, but runs more then.
    for tick, (time, runs) in enumerate([(0, 0), (10**6, 1000), (19 * 10**5, 10000)]):
        recording.frame(tick * SECOND, {("xdp", "1"): [7 * SECOND + time, 555 + runs],
                                        ("xdp", "2"): [tick * 10**5, tick * 250]})
    plot(recording)
    assert re.search("xdp id 1 1.90 ms .* xdp id 2 200 us", words("program_comparison"))
    assert "xdp id 2 400 ns xdp id 1 190 ns" in words("avg_runtime_per_call")
    assert "xdp id 1 10.0k (5.00k/s) xdp id 2 500 (250/s)" in words("execution_frequency")
    assert levels(curves("runtime_timeline", 2, 2, panel=1)) == {0, 1, 1.9}
    first, second = ((bar[1][0] - bar[0][0]) for bar in paths("program_comparison", BLUE, "fill"))
    assert first / second == pytest.approx(9.5, rel=0.01)


def test_the_cpu_figure_of_a_real_recording_agrees_with_the_statistics():
    dpscope("record", "-o", "run.dps", "--", PYTHON, "-c",
            "import time\nwhile time.process_time() < 0.2: pass")
    dpscope("report", "run.dps", "-o", "out", "--format", "pdf")
    times = {entry["metric"][4:-3]: entry["total"] for entry in report("run.dps")["series"]
             if entry["unit"] == "ns" and entry["labels"].get("cpu") == "all"}
    elapsed = sum(times.values()) - times["guest"]
    busy = 100 * (1 - (times["idle"] + times["iowait"]) / elapsed)
    text = words("cpu_analysis")
    assert float(re.search(r"mean ([\d.]+)%", text)[1]) == pytest.approx(busy, abs=0.6)
    assert all(title in text for title in ("Memory against CPU", "Load average", "of a core"))


def test_the_cpu_figure_of_percentages_as_abd_has_them():
    records = [{"timestamp": 1772375405.0 + tick, "relative_time": float(tick), "cpu_percent": busy,
                "memory_percent": 50.0} for tick, busy in enumerate([10.0, 30.0, 20.0, 80.0])]
    path = Path("cpu_monitor_system_20260301_143009.json")
    metadata = {"start_time": 1772375405.0, "sample_interval": 1.0}
    path.write_text(json.dumps({"metadata": metadata, "data": records}))
    dpscope("report", path, "-o", "out", "--format", "pdf,svg")
    assert "mean 35.0%" in words("cpu_analysis") and "not recorded" in words("cpu_analysis")
    assert levels(curves("cpu_cores", 3, 80)) == {10, 20, 30, 80}


def test_the_png_has_the_curve_where_the_svg_has_it():
    plot(counter_recording([0, 7, 14]), formats="png,svg")
    data, chunks = Path("out/standin_rows.png").read_bytes()[8:], {}
    while data:
        (length,) = struct.unpack_from(">I", data)
        assert data[8 + length:12 + length] == struct.pack(">I", zlib.crc32(data[4:8 + length]))
        chunks[data[4:8]], data = data[8:8 + length], data[12 + length:]
    width, height = struct.unpack_from(">II", chunks[b"IHDR"])
    pixels = zlib.decompress(chunks[b"IDAT"])
    assert len(pixels) == height * (1 + 3 * width) and b"IEND" in chunks
    line = int(1.5 * paths("standin_rows", BLUE)[0][0][1]) * (1 + 3 * width)
    assert pixels[line:line + 1 + 3 * width].count(bytes(BLUE)) > width / 2


@pytest.mark.parametrize("value", [-5e300, -1.5, 1e-300, 1e-20, 1e300])
def test_any_name_and_any_value_can_be_drawn(value):
    metrics = [Metric("standin.level", dps.FLOAT, "ns"), Metric("standin.depth", GAUGE)]
    recording = Recording(Table("standin", ["port"], metrics), host=HOSTILE)
    recording.frame(0, {HOSTILE + 500 * b"w": [value, -2**63]},
                    events=dps.unsigned_event("mark", 0, name=HOSTILE))
    plot(recording)
    assert sorted(os.listdir("out")) == ["standin_rows.pdf", "standin_rows.svg"]
    assert "</script><img" in words("standin_rows")
    assert "script" not in Path("out/standin_rows.svg").read_text()


def test_a_directory_gets_every_format_and_they_are_named():
    path = counter_recording([0, 7, 14]).save()
    done = dpscope("report", path, "-o", "new/out")
    assert sorted(os.listdir("new/out")) == [
        "report.html", "report.json", "report.md", "standin_rows.pdf", "standin_rows.png",
        "standin_rows.svg"]
    assert "wrote new/out/report.html" in done.stderr and "1 .png, 1 .pdf, 1 .svg" in done.stderr
    assert not done.stdout
    for name in ("json", "md", "html"):
        alone = dpscope("report", path, "--format", name).stdout
        assert Path(f"new/out/report.{name}").read_text() == alone


def test_charting_on_another_thread_leaves_the_statistics_as_they_are():
    recording = Recording(Table("standin", ["port"], [Metric("standin.packets")]))
    for tick in range(12):
        recording.frame(tick * SECOND, {str(i): [i * tick] for i in range(tick // 3, 40)},
                        events=dps.event("warning", tick * SECOND, message=f"number {tick}"))
    for path in (recording.save(), hour().save("hour.dps"), TESTS / "data" / "v1.dps"):
        dpscope("report", path, "-o", "out", "--format", "json,html")
        assert json.loads(Path("out/report.json").read_text()) == report(path)


def test_several_files_are_runs_of_one_report():
    names = [counter_recording([0, step]).save(f"{step}.dps") for step in (3, 4)]
    assert report(*names) == {"runs": [report(name) for name in names]}
    assert dpscope("report", *names).stdout == "\n".join(dpscope("report", n).stdout for n in names)
    dpscope("report", *names, "-o", "out", "--format", "svg")
    assert sorted(os.listdir("out")) == ["run1_standin_rows.svg", "run2_standin_rows.svg"]


@pytest.mark.parametrize("name", ["out", "out/report.json", "out/standin_rows.svg"])
def test_no_recording_is_overwritten(name):
    Path(name).parent.mkdir(exist_ok=True)
    before = Path(counter_recording([0, 7]).save(name)).read_bytes()
    assert f"{name} is a recording" in dpscope("report", name, "-o", "out", status=1).stderr
    assert [path.read_bytes() for path in Path().rglob("*") if path.is_file()] == [before]


def test_a_failed_write_leaves_the_old_file():
    path = counter_recording([0, 7]).save()
    Path("out").mkdir()
    Path("out/report.html").write_text("old")
    done = run("sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh", DPSCOPE, "report", path,
               "-o", "out", "--format", "html", status=1)
    assert "cannot write out/report.html" in done.stderr and "wrote" not in done.stderr
    assert [path.read_text() for path in Path("out").iterdir()] == ["old"]


@pytest.mark.parametrize("formats, status", [([], 0), (["--format", "md,json,html,png"], 1)])
def test_without_the_module_the_rest_is_written(formats, status):
    program = shutil.copy(DPSCOPE, "./dpscope")
    done = run(program, "report", counter_recording([0, 7]).save(), "-o", "out", *formats,
               status=status)
    assert "wrote no plots" in done.stderr and "-Dplots=enabled" in done.stderr
    assert sorted(os.listdir("out")) == ["report.html", "report.json", "report.md"]


@pytest.mark.parametrize("args, message", [
    (["--format", "png"], "give -o DIR"),
    (["--format", "md,json"], "give -o DIR"),
    (["--format", ","], "is not text, json"),
    (["-", "-"], "only once"),
])
def test_misuse(args, message):
    assert message in dpscope("report", "made.dps", *args, status=2, input="").stderr
