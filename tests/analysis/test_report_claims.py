"""What a report may claim: when something happened, in which namespace, and that nothing did."""
import json
import re
from pathlib import Path

import pytest

import dps
from harness import DPSCOPE, SECOND, Recorder, dpscope, one, report, select
from losses import NO_PRIVILEGE, losses, udp_sender
from analysis.test_findings import link, made, reason, region, steady, table

MS = SECOND // 1000


def text_of(*args):
    return " ".join(dpscope("report", *args).stdout.split())


def burst_recording(times, burst):
    """500 drops end at the sample with the index `burst`."""
    recording = dps.Recording(dps.Table("nic", ["interface"], [dps.Metric("nic.rx_dropped")]),
                              interval=times[-1] - times[-2])
    for index, time in enumerate(times):
        recording.frame(time, {"eth0": [500 * (index >= burst)]})
    return recording.save()


@pytest.mark.parametrize("format", ["text", "md", "html"])
def test_from_does_not_move_the_clock(format):
    path = burst_recording([tick * 100 * MS for tick in range(30)], 12)
    for choice in ([], ["--from", "0.8s"], ["--from", "-2s", "--to", "2s"]):
        assert "1.10 s to 1.20 s" in text_of(path, "--format", format, *choice)
    with open(path) as pipe:
        assert "1.10 s to 1.20 s" in dpscope("report", "-", "--format", format, "--from", "0.8s",
                                             stdin=pipe).stdout


@pytest.mark.parametrize("start", [0.2996, 1.0999, 12.26, 99.96, 254.7, 3725.6, 200000.9])
def test_a_findings_times_can_be_given_back(start):
    path = burst_recording([0] + [int(start * SECOND) + tick * 101 * MS for tick in range(3)], 2)
    since, until = re.search(r"From (.+?) to (.+?)\. ", text_of(path)).groups()
    assert losses(report(path, "--from", since, "--to", until)) == {"interface": 500}


def test_marks_and_regions_keep_their_offsets():
    recording = dps.counter_recording([])
    events = {5: region(1, "run", 4.5, 4.75), 6: dps.event("mark", 5250 * MS, name="here"),
              7: region(2, "run", 6.5, 6.75)}
    for tick in range(10):
        recording.frame(tick * SECOND, {"p": [tick]}, events=events.get(tick, b""))
    tables = report(recording.save(), "--from", "3s")["tables"]
    assert [mark["offset_ns"] for mark in tables["marks"]] == [5250 * MS]
    assert [each["offset_ns"] for each in tables["region_repeats"]] == [4500 * MS, 6500 * MS]


def test_drops_in_another_namespace_are_no_finding(make_lab, spawn):
    chosen, other = make_lab(), make_lab()
    for lab in (chosen, other):
        lab.ip("link set lo up")
    recorder = Recorder(spawn, "-s", "+drop", "--netns", chosen.name)
    other.run(*udp_sender((9, 1, 500), address="127.0.0.1"))
    chosen.run(*udp_sender((9, 1, 30), address="127.0.0.1"))
    recorder.stop()

    summary = report("run.dps")
    assert losses(summary) == {"no_socket": 30}
    assert "whole host" not in json.dumps(summary["findings"])
    # Yet others on this host may find no socket either.
    assert re.search(r"whole host.* 5\d\d more for a port without", " ".join(summary["remarks"]))
    assert one(summary["series"], "drop.packets", reason="NO_SOCKET")["whole_host"] is True


def in_namespaces(*names):
    return steady(["drop.udp_no_ports"], ["netns"], {name: [0] for name in names})


BACKLOG = steady(["cpu.softnet_drops"], ["cpu"], {"0": [50]})


@pytest.mark.parametrize("counter", [reason("NETFILTER_DROP", [50] * 10), BACKLOG])
def test_a_count_of_the_whole_host_is_a_finding_only_about_the_host(counter):
    summary = made(counter, in_namespaces("web", "db"))
    assert summary["findings"] == [] and "whole host" in " ".join(summary["remarks"])
    for names in ([""], ["", "web"]):
        (finding,) = made(counter, in_namespaces(*names), link([1000] * 10))["findings"]
        assert finding["title"].endswith("on the whole host") and "eth0" not in finding["evidence"]


def test_a_count_of_the_whole_host_says_so_wherever_it_shows():
    made(reason("NO_SOCKET", [50] * 10), in_namespaces("web"))
    for command in (["report"], ["report", "--format", "md"], ["compare", "made.dps", "--all"],
                    ["top", "--once"]):
        blocks = dpscope(*command, "made.dps").stdout.split("\n\n")
        shown = [i for i, block in enumerate(blocks) if "SOCKET" in block]
        assert shown, command
        for i in shown:
            # A table of Markdown has its heading in the block before.
            assert "whole host" in blocks[i] + blocks[i - 1] * ("md" in command), command


def test_json_and_traces_say_so_too():
    made(reason("NO_SOCKET", [50] * 10), in_namespaces("web"))
    series = json.loads(dpscope("compare", "made.dps", "made.dps", "--json").stdout)["series"]
    assert one(series, "drop.packets")["whole_host"] is True
    dpscope("export", "made.dps", "-o", "made.pftrace")
    assert b"drop.packets NO_SOCKET (packets/s) (whole host)" in Path("made.pftrace").read_bytes()


def test_stray_drops_of_the_whole_host_say_so():
    assert "20 packets on the whole host" in made(reason("NO_SOCKET", [2] * 10))["remarks"][0]
    own = steady(["drop.udp_no_ports"], ["netns"], {"": [2]})
    assert "(20 packets, routine" in " ".join(made(own)["remarks"])


@pytest.mark.parametrize("netns, own, drops, is_marked", [
    ("", 0, 100, True), ("", 50, 100, False), ("web", 0, 0, False), ("web", 20, 40, False)])
def test_a_regions_drops_say_when_they_are_the_whole_hosts(netns, own, drops, is_marked):
    """The host drops 50 a second for 5 s, and `own` of them in the recorded namespace."""
    events = region(1, "loud", 1, 2) + region(2, "loud", 3, 4) + region(3, "quiet", 7, 8)
    summary = made(reason("NO_SOCKET", [50] * 5 + [0] * 5),
                   table(["drop.udp_no_ports"], ["netns"], {netns: [[own] * 5 + [0] * 5]}),
                   events=events)
    assert [(row["drops"], row["drops_whole_host"]) for row in summary["tables"]["regions"]] == [
        (drops, is_marked), (0, False)]
    assert {row["drops_whole_host"] for row in summary["tables"]["region_repeats"]} == {is_marked}
    text = text_of("made.dps")
    assert text.count("* has drops of the whole host") == 2 * is_marked
    assert ("100*" in text) == is_marked
    assert ("only for the whole host are left out" in text) == (netns == "web")


def test_zero_and_unknown_are_told_apart():
    made(steady(["nic.rx_packets"], ["interface"], {"a": [0], "b": [0]}))
    assert "nic measured zero (2 watched)" in text_of("made.dps")
    assert "2 series that measured zero" in text_of("made.dps")

    for format in ("text", "html"):
        text = text_of("made.dps", "--to", "0.5s", "--format", format)
        assert "2 counters not measured" in text and "measured zero" not in text
    assert "nic not measured: one sample only (2 watched)" in text_of("made.dps", "--to", "0.5s")

    recording = dps.Recording(table(["nic.rx_packets"], ["interface"], {})[0])
    for tick in range(3):
        recording.frame(tick * SECOND, {"a": [7], "b": [None], "c": [7]})
    assert "measured zero in 2; not measured in 1" in text_of(recording.save())


def test_a_row_is_not_called_zero_for_its_first_column():
    made(steady(["nic.rx_packets", "nic.tx_packets"], ["interface"], {"eth0": [0, 5]}))
    assert "nic eth0 tx_packets 50" in text_of("made.dps")


def test_reasons_that_were_counted_are_zero_and_the_others_unknown():
    """The first release wrote an empty table of reasons, and a warning, without privilege."""
    reasons = dps.Table("drop", ["reason"], [dps.Metric("drop.packets")],
                        flags=dps.MAIN | dps.SPARSE)
    warning = dps.event("warning", 0, message="drop: only the protocols' counters are read")
    for events, expected in ((b"", "drop measured zero"), (warning, "drop not measured")):
        recording = dps.Recording(reasons)
        for tick in range(3):
            recording.frame(tick * SECOND, {}, events=b"" if tick else events)
        assert expected in text_of(recording.save())


def test_reasons_that_could_not_be_counted_are_not_zero_in_a_comparison(lab):
    lab.run(*NO_PRIVILEGE, DPSCOPE, "record", "-s", "drop", "-o", "blind.dps", "-d", "0.5s")
    made(reason("NO_SOCKET", [50] * 10))
    series = json.loads(dpscope("compare", "made.dps", "blind.dps", "--json").stdout)["series"]
    assert [each["verdict"] for each in select(series, "drop.packets")] == ["only_before"]
