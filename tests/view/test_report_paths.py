"""The paths of followed packets in `report` and `top`, from made-up recordings."""
import json
import os
import re

import followed
from followed import Hop, Path
from harness import DPSCOPE, dpscope, report


def made(*args, **more):
    return followed.recording(followed.example(), *args, **more).save("made.dps")


def test_each_format_has_the_paths_and_no_buckets():
    for format in "text", "md", "html":
        text = dpscope("report", made(), "--format", format).stdout
        assert "collector (pid 4711)" in text and "dropped by the qdisc" in text
        assert "min_ns" not in text and "but the drops of followed packets" in text
    assert "min_ns" in dpscope("report", "made.dps", "--all").stdout
    assert "min_ns" in dpscope("report", "made.dps", "--metric", "follow.hop_ns").stdout
    found = report("made.dps")
    assert [path["packets"] for path in found["paths"]] == [900, 100]
    assert found["follow"]["filter"] == "udp port 9000"


def test_the_plots_are_of_latency_and_packets_alone():
    dpscope("report", made(3), "-o", "out", "--format", "png")
    assert sorted(os.listdir("out")) == [
        "follow_latency.png", "follow_paths.png", "follow_totals.png"]


def test_extreme_paths_can_be_drawn():
    paths = [Path(1, []), Path(2, [Hop("n", "untimed")], "lost", "unseen"),
             Path(3, [Hop("n", f"e{i}", ns={1: 1, 2**61: 2}) for i in range(32)])]
    dpscope("report", followed.recording(paths).save("made.dps"), "-o", "out", "--format",
            "html,png")
    with open("out/report.html") as page:
        drawings = re.findall('<details class="path.*?</details>', page.read(), re.S)
    assert len(drawings) == 3 and not re.search(r"\b(nan|inf)\b", "".join(drawings))


def test_top_shows_the_paths_so_far(terminal):
    terminal.start(DPSCOPE, "top", made(5), "--at", "2s")
    assert "router/b queued them" in terminal.until("1,800 packets")
    terminal.keys("Right")
    terminal.until("2,700 packets")
    line = json.loads(dpscope("top", "made.dps", "--once", "--at", "3s", "--json").stdout)
    assert [path["packets"] for path in line["paths"]] == [2700, 300]
