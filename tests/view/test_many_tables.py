"""`top` and `report` on a recording with more tables than a screen holds."""
import json
import re

import pytest

import dps
from dps import GAUGE, Metric, Recording, Table
from harness import DPSCOPE, SECOND, dpscope

ADDRESSES = 128
FLOW = ("web", "west", "SOCKET_RCVBUFF", "udp", "192.168.100.101", "192.168.100.102", "53000")


@pytest.fixture
def crowded():
    """Twenty seconds of a few rows that move, after twelve sources that are idle or empty."""
    tables = {
        f"idle{n}": (
            Table(f"idle{n}", ["name"], [Metric(f"idle{n}.packets")], title=f"Idle {n}"),
            lambda tick, n=n: {"still": [5]} if n else {},
        )
        for n in range(12)
    }
    tables["protocols"] = (
        Table("net", ["netns"], [Metric("net.listen"), Metric("net.retrans")], title="Protocols"),
        lambda tick: {"": [0, 0], **{f"a{n:02}": [0, 0] for n in range(20)}, "z": [0, 180 * tick]},
    )
    tables["mtus"] = (
        Table("net", ["interface", "netns"], [Metric("net.mtu", GAUGE, "bytes")], name="mtus",
              flags=0, title="MTUs"),
        lambda tick: {("eth0", ""): [1500], ("eth1", "web"): [9000]},
    )
    labels = "netns interface reason protocol source destination destination_port".split()
    tables["flows"] = (
        Table("net", labels, [Metric("net.drops")], name="flows", flags=ADDRESSES, title="Flows"),
        lambda tick: {FLOW: [7 * tick]},
    )
    recording = Recording(*(table for table, _ in tables.values()))
    for tick in range(21):
        for i, (_, rows) in enumerate(tables.values()):
            flags = dps.ENDS_TICK if i == len(tables) - 1 else 0
            recording.frame(tick * SECOND, rows(tick), table=i, flags=flags)
    return recording.save()


def test_the_overview_has_the_row_that_moves_and_names_what_it_leaves_out(terminal, crowded):
    terminal.start(DPSCOPE, "top", crowded, "--at", "20s")
    screen = terminal.until("No room for: Idle 9")
    assert re.search(r"^z +0 +180 ", screen, re.M) and "(none)" not in screen


def test_a_tab_names_the_tables_off_the_screen_and_keeps_addresses_whole(terminal, crowded):
    terminal.start(DPSCOPE, "top", crowded, "--at", "20s")
    terminal.until("overview")
    terminal.keys("BTab")
    assert "\nProtocols\n" in terminal.until("below (n): MTUs; Flows")
    terminal.keys("G")
    screen = terminal.until("more lines above")
    assert re.search(r"^eth0 +host +1500 B", screen, re.M)
    assert re.search(r"^web +west +SOCKET_RCVBUFF +udp +\S+101 +\S+102 +53000 +7\b", screen, re.M)


def test_a_report_leaves_out_only_from_its_brief_text(crowded):
    brief, full = (dpscope("report", crowded, *more).stdout for more in ([], ["--all"]))
    for text in "Means of net.mtus", " net.mtu ", " net.drops ":
        assert text not in brief and text in full
    assert "Means of net.flows" in brief and " net.retrans " in brief
    assert "2 levels that did not change" in " ".join(brief.split())
    assert "1500 B" in dpscope("report", crowded, "--metric", "net.mtu").stdout
    series = json.loads(dpscope("report", crowded, "--json").stdout)["series"]
    assert {"net.mtu", "net.drops"} <= {each["metric"] for each in series}


def test_a_level_that_never_changed_is_a_minor_chart(crowded):
    page = dpscope("report", crowded, "--format", "html").stdout
    charts = dict(re.findall(r'<figure class="([a-z ]+)"[^>]*data-metrics="(net.[mr]\w+)', page))
    assert charts == {"chart minor": "net.mtu", "chart": "net.retrans"}


@pytest.mark.parametrize("flags, at, shown", [(dps.SLOW, 11, "100"), (dps.SLOW, 40, "-"),
                                              (0, 11, "-")])
def test_a_row_that_a_slow_source_passes_over_keeps_its_value_for_a_while(flags, at, shown):
    step = SECOND // 10
    recording = Recording(
        Table("standin", ["port"], [Metric("standin.packets")]),
        Table("clock", ["name"], [Metric("clock.ticks")]), interval=step,
    )
    for tick in range(at + 1):
        value = 10 * tick if tick <= 10 else None
        recording.frame(tick * step, {"p": [value]}, flags=flags)
        recording.frame(tick * step, {"c": [tick]}, table=1)
    assert re.search(rf"^p +{shown} ", dpscope("top", recording.save()).stdout, re.M)
