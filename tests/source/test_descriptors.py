"""A new source is a directory and a row of the registry, and outputs go by what it says of itself.

dpscope-with-standin is the program with standin/ in its registry.  The real program knows nothing
of that source but what its recordings hold.
"""
import html
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import dps
from dps import Metric, Recording, Table
from harness import BUILD, SECOND, TESTS, dpscope, export, one, report, run

WITH_STANDIN = BUILD / "tests" / "source" / "dpscope-with-standin"
SAMPLE = TESTS / "data" / "v1-meanings.dps"
HOSTILE = "</b><img src=x onerror=alert(1)>\x1b[2J"


def chart_titles(path):
    page = dpscope("report", path, "--format", "html").stdout
    return [html.unescape(title) for title in re.findall(r"<figcaption><b>(.*?)</b>", page)]


def made(table, values=(0, 100, 200, 300)):
    recording = Recording(table)
    for tick, value in enumerate(values):
        recording.frame(tick * SECOND, {"p": [value]})
    return recording.save()


def test_a_new_sources_option_is_in_help_and_in_completions_table():
    assert re.search(r"\n +--gate NAME +make up packets at these gates\n",
                     run(WITH_STANDIN, "list", "sources", "--help").stdout)
    for command in ("top", "record", "profile", "serve"):
        assert "--gate - NAME -\n" in run(WITH_STANDIN, command, "--private-table").stdout
    assert "the value is empty" in run(WITH_STANDIN, "record", "--gate", ",", status=2).stderr
    assert "unknown option --gate" in dpscope("record", "--gate", "north", status=2).stderr


def test_a_new_sources_metrics_are_listed():
    listed = run(WITH_STANDIN, "list", "metrics", "standin").stdout
    assert "standin.passed" in listed and "standin.lost" in listed


def test_a_new_sources_option_chooses_it_and_reaches_it():
    run(WITH_STANDIN, "record", "-o", "new.dps", "-i", "20ms", "-d", "0.1s", "-s", "memory",
        "--gate", "north,south")
    rows = [row for row in export("new.dps") if row["metric"] == "standin.lost"]
    assert {row["labels"]["gate"] for row in rows} == {"north", "south"}


@pytest.fixture(params=["fresh", "kept"])
def gates(request):
    if request.param == "kept":
        return SAMPLE
    run(WITH_STANDIN, "record", "-o", "new.dps", "-i", "20ms", "-d", "0.2s", "--gate", "north")
    return "new.dps"


def test_a_new_source_is_charted_under_its_titles(gates):
    assert [title for title in chart_titles(gates) if "gates" in title] == [
        "Made-up gates: packets let through", "Made-up gates: lost", "Made-up gates: lost so far"]


def test_a_new_sources_losses_are_a_finding(gates):
    summary = report(gates)
    [finding] = [each for each in summary["findings"] if each["subject"] == "closed_gate"]
    n_readings = sum(row["metric"] == "standin.lost" for row in export(gates))
    assert finding["title"].startswith(f"{100 * (n_readings - 1):,} packets")
    assert "north" in finding["evidence"]


@pytest.mark.parametrize("option", ["--optional-event", "--no-driver-counters"])
def test_an_internal_option_is_not_the_users(option):
    assert f"unknown option {option}" in dpscope("record", option, status=2).stderr
    assert option not in dpscope("record", "--private-table").stdout


def test_the_first_releases_recording_gets_its_titles():
    titles = chart_titles(TESTS / "data" / "v1.dps")
    assert {"Interfaces: packets sent", "BPF programs: CPU time, cumulative",
            "Memory: share in use"} <= set(titles)


def test_a_table_that_has_its_own_meanings_gets_none_by_name():
    metrics = [Metric("nic.rx_packets")]
    assert chart_titles(made(Table("nic", ["interface"], metrics))) == ["Interfaces: rx_packets"]
    assert chart_titles(made(Table("nic", ["interface"], metrics, title=""))) == [
        "nic.rows: rx_packets"]


def test_a_later_releases_roles_flags_and_fields_do_no_harm():
    class LaterTable(Table):
        def encode(self):
            return super().encode() + b"a field of the future"

    charts = [dps.column("", 1, flags=1 << 40, title="again")]
    path = made(LaterTable("standin", ["port"], [Metric("standin.packets", role=77, cause="x")],
                           flags=dps.MAIN | 1 << 40, title="Ports", charts=charts))
    summary = report(path)
    assert summary["findings"] == [] and one(summary["series"], "standin.packets")["total"] == 300
    assert chart_titles(path) == ["Ports: packets", "Ports: again"]


def test_a_gauge_is_no_loss_whatever_its_role():
    metric = Metric("standin.level", dps.GAUGE, role=dps.LOSS, cause="ring")
    assert report(made(Table("standin", ["port"], [metric])))["findings"] == []


def test_titles_and_causes_stay_text():
    metric = Metric("standin.packets", role=dps.LOSS, cause=HOSTILE, title=HOSTILE)
    path = made(Table("standin", ["port"], [metric], title=HOSTILE))
    dpscope("report", path, "--all", "-o", "out", "--format", "text,json,md,html,svg")
    assert len(chart_titles(path)) == 1 and "<img src=x" in chart_titles(path)[0]
    for file in Path("out").iterdir():
        assert "\x1b" not in file.read_text(), file
    assert "<img" not in Path("out/report.html").read_text()
    assert not re.search(r"(?<!\\)<img", Path("out/report.md").read_text())
    json.loads(Path("out/report.json").read_text())
    ElementTree.parse("out/standin_rows.svg")
