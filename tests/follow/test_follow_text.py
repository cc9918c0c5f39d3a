"""The words and the JSON of paths, from made-up recordings, as `report` shares them with follow."""
import random
import re

import pytest

import dps
import followed
from dps import SECOND
from followed import Hop, Path, example
from harness import dpscope, report

FLOW = "10.0.1.1 > 10.0.2.2 udp 9000"


def route(*stops, **settings):
    """Hops from "netns/interface", which go out and in by turns."""
    return [Hop(*stop.split("/"), ("out", "in")[i % 2], **settings) for i, stop in enumerate(stops)]


def text_of(recording, *options):
    """The paths and the sentences after them.  Lines that were wrapped are joined."""
    text = dpscope("report", recording.save(), *options).stdout
    found = re.search(r"^([\d,]+ packets?  .*?\n\n)?(Followed \d|This is a sample|No packet)"
                      r".*?\.$(?!\n  )", text, re.M | re.S)
    assert found, text
    paths, _, totals = found[0].rpartition("\n\n")
    return [*paths.replace("\n    ", " ").splitlines(), " ".join(totals.split())]


def said(*paths, **totals):
    return text_of(followed.recording(paths, **totals))


def paths_of(recording, *options):
    return report(recording.save(), *options)["paths"]


def test_a_rate_limit():
    heading, way, latency, *rest = said(*example())
    assert [heading, way, *rest] == [
        f"900 packets  {FLOW}",
        "  client/eth0 -> router/a -> router/b -> web/eth0 -> delivered to collector (pid 4711) on "
        "udp 10.0.2.2:9000",
        "100 packets  the same, to router/b",
        "  dropped by the qdisc tbf 1: of router/b",
        "Followed 1,000 packets that matched 'udp port 9000'.",
    ]
    times = re.fullmatch(r"  router/b queued them for (\S+) ms \(p50\), (\S+) ms \(p99\); "
                         "all other hops took under 20 us", latency)
    assert list(map(float, times.groups())) == pytest.approx([4.1, 9.8], rel=0.05)


def test_its_json():
    delivered, dropped = paths_of(followed.recording(example()))
    assert (delivered["packets"], dropped["packets"]) == (900, 100)
    assert [(hop["netns"], hop["interface"], hop["direction"]) for hop in delivered["hops"]] == [
        ("client", "eth0", "out"), ("router", "a", "in"), ("router", "b", "out"),
        ("web", "eth0", "in")]
    shaper = delivered["hops"][2]
    latency = shaper["latency"]
    assert (shaper["qdisc"], latency["count"]) == ("tbf 1:", 900)
    assert latency["mean_ns"] == pytest.approx((800 * 4.1e6 + 100 * 9.8e6) / 900)
    assert [latency[f"p{n}_ns"] for n in (50, 90, 99)] == pytest.approx([4.1e6, 9.8e6, 9.8e6], 0.05)
    assert [(b["min_ns"], b["max_ns"], b["count"]) for b in latency["buckets"]] == [
        (*followed.bucket(4_100_000), 800), (*followed.bucket(9_800_000), 100)]
    assert delivered["end"].items() >= dict(
        kind="delivered", process="collector", pid=4711, socket="udp 10.0.2.2:9000", netns="web",
        unread_packets=0).items()
    assert dropped["hops"][2]["latency"] is None
    assert dropped["end"].items() >= dict(
        kind="dropped", cause="qdisc", reason="QDISC_DROP", qdisc="tbf 1:", netns="router",
        interface="b", text="dropped by the qdisc tbf 1: of router/b").items()


ENDS = {
    "sent out": dict(end="sent"),
    "delivered to the kernel in b": {},
    "delivered to the socket tcp [fd00::2]:80": dict(socket="tcp [fd00::2]:80"),
    "delivered to w (pid 1), w (pid 2), w (pid 3) and 2 more on udp *:53": dict(
        socket="udp *:53", readers=[("w", pid) for pid in range(1, 6)]),
    "handed to ovs-vswitchd, and not handed back": dict(end="upcall"),
    "dropped by netfilter (NETFILTER_DROP at b/y)": dict(
        end="dropped", reason="NETFILTER_DROP", function="nft_do_chain"),
    "dropped for lack of a route (in ip_error in b)": dict(
        end="dropped", reason="NOT_SPECIFIED", function="ip_error", interface=""),
    "dropped by the kernel (TCP_OLD_DATA in tcp_data_queue at b/y)": dict(
        end="dropped", reason="TCP_OLD_DATA", function="tcp_data_queue"),
    "dropped by Open vSwitch's flows (at b/y)": dict(end="dropped", reason="OVS_DROP"),
    "lost sight of at b/y: still in the queue": dict(end="lost", reason="queued"),
    "dropped unanswered by w (pid 1) on tcp *:80 (its listen queue may be full)": dict(
        end="dropped", reason="SYN_UNANSWERED", socket="tcp *:80", readers=[("w", 1)]),
    "lost sight of at b/y: not seen again (it may still wait for ARP or ND, or in a netfilter "
    "queue)": dict(end="lost", reason="unseen"),
    "taken for reassembly in b (a datagram goes on as its first fragment)": dict(
        end="lost", reason="fragment"),
    "teleported": dict(end="teleported"),
}


def test_each_kind_of_end():
    lines = said(*(Path(100 - i, [Hop("b", "y")], **end) for i, end in enumerate(ENDS.values())))
    assert lines[1:-1:2] == [f"  b/y -> {words}" for words in ENDS]


def test_rewrites_are_told_where_they_happen():
    tunnel = "vxlan 42 192.0.2.1 > 192.0.2.2"
    hops = [
        Hop("a", "vx0", rewrites=[("destination", "10.96.0.1:80", "10.0.2.2:8080")]),
        Hop("a", "eth0", rewrites=[("segmented", "", ""), ("encapsulated", "", tunnel)]),
        Hop("b", "eth0", "in", rewrites=[("vlan", "", "20", 4)]),
        Hop("b", "vx0", "in", rewrites=[("decapsulated", tunnel, "")]),
        Hop("b", "gnv0", rewrites=[("source", f"10.0.1.{n}", "192.0.2.9", n) for n in (2, 3, 5)]),
        Hop("b", "eth1", rewrites=[("encapsulated", "", "geneve 7 fd00::1 > fd00::2")]),
    ]
    assert said(Path(10, hops, "sent"))[2].strip().split("; ") == [
        "a/vx0: destination 10.96.0.1:80 -> 10.0.2.2:8080",
        "in VXLAN 42 from a/vx0 to b/vx0 (192.0.2.1 > 192.0.2.2)",
        "a/eth0: segmented",
        "b/eth0: VLAN none -> 20 (4 of them)",
        "b/gnv0: source 10.0.1.5 -> 192.0.2.9 (5 of them), source 10.0.1.3 -> 192.0.2.9 "
        "(3 of them), and the like for the rest, put into Geneve 7 (fd00::1 > fd00::2)",
    ]


@pytest.mark.parametrize("hop, words", [
    (dict(ns=4000), "all hops took under 5 us"),
    (dict(ns={4000: 950, 110_000: 50}), "all hops took under 200 us"),
    (dict(ns={4000: 950, 900_000: 50}), "reaching a/y took .*"),
    (dict(qdisc="codel 1:"), "all timed hops took under 1 us"),
    (dict(ns={4000: 999, 3_000_000: 1}), r"all hops took under 5 us \(p99\)"),
    (dict(ns=2_000_000, qdisc="fq 1:", queued=0.4),
     r"reaching a/y took \S+ ms \(p50\), \S+ ms \(p99\); all other hops took under 1 us"),
    (dict(ns=2_000_000, via="ovs-vswitchd"), "reaching a/y through ovs-vswitchd took .*"),
])
def test_what_is_said_of_time_is_true(hop, words):
    hops = [Hop("a", "x", ns=500), Hop("a", "y", **hop)]
    assert re.fullmatch(words, said(Path(1000, hops, "sent"))[2].strip())


def test_a_slow_reader():
    path = Path(10, route("/lo", "/lo"), socket="udp *:9", read_ns={50_000_000: 1}, unread=9,
                segments=40)
    assert said(path)[1:-1] == [
        "  host/lo -> delivered to the socket udp *:9",
        "  with GSO, that is 40 segments",
        "  one of them waited 50.0 ms to be read; no process was seen to read 9 of them",
    ]


def test_a_loop_is_folded():
    ring = ["r1/x", "r2/x", "r2/y", "r1/y"]
    whole = route("c/e", "r1/c", *ring * 3, "r1/x", "r2/x")
    cut = route("c/e", "r1/c", *ring * 7, "r1/x", "r2/x")
    cut[-1].via = "more hops"
    lines = said(Path(5, whole, "sent"), Path(3, cut, "sent"))
    start = "  c/e -> r1/c -> a loop [r1/x -> r2/x -> r2/y -> r1/y]"
    assert lines[1:-1:2] == [f"{start} 3 times -> r1/x -> r2/x -> sent out",
                             f"{start} at least 7 times -> (more hops) -> r2/x -> sent out"]


def test_the_same_means_the_same_flows_on_the_same_way():
    way, drop = ["a/x", "b/x", "b/y", "c/x"], dict(end="dropped", reason="NETFILTER_DROP")
    replies = {("10.0.2.2", "9000", "10.0.1.1", ""): 30}
    nat = route(*way[:3])
    nat[2].rewrites = [("source", "10.0.1.1", "192.0.2.1")]
    lines = said(Path(40, route(*way)), Path(30, route(*way[:3]), flows=replies, **drop),
                 Path(20, route(*way[:2]), **drop), Path(10, nat, "sent"))
    assert [line for line in lines if line[0].isdigit()] == [
        f"40 packets  {FLOW}", "30 packets  10.0.2.2 > 10.0.1.1 udp from 9000",
        "20 packets  the same as the 40 above, to b/x", f"10 packets  {FLOW}"]


def test_later_fragments_are_told_with_their_datagrams():
    def fragments(source):
        return Path(20, route("a/x", "b/x"), "lost", "fragment",
                    flows={(source, "", "10.0.2.2", ""): 20})

    whole = Path(10, route("a/x", "b/x"), socket="udp *:9000", rewrites=[("reassembled", "", "")])
    assert said(fragments("10.0.1.1"), whole)[:-1] == [
        f"10 packets  {FLOW}", "  a/x -> b/x -> delivered to the socket udp *:9000",
        "  b: reassembled", "  20 later fragments went into reassembly on this way"]
    assert said(fragments("10.0.1.7"), whole)[0] == "20 packets  10.0.1.7 > 10.0.2.2 udp"
    whole.hops.insert(1, Hop("b", "br0"))
    assert "20 later fragments" in said(fragments("10.0.1.1"), whole)[3]
    again = Path(5, whole.hops, "lost", "fragment", rewrites=whole.rewrites)
    assert "25 later fragments" in said(fragments("10.0.1.1"), whole, again)[3]


@pytest.mark.parametrize("ids", ["ab", "ba"])
def test_requests_come_before_as_many_replies(ids):
    replies = {("10.0.2.2", "9000", "10.0.1.1", ""): 5}
    lines = said(Path(5, route("b/x", "a/x"), flows=replies, id=ids[0]),
                 Path(5, route("a/x", "b/x"), id=ids[1]))
    assert lines[0] == f"5 packets  {FLOW}"


def test_many_paths_and_many_flows():
    flows = {(f"10.0.1.{n}", "", "10.0.2.2", "53"): n for n in range(1, 6)}
    paths = [Path(15, [Hop("a", "first")], "sent", flows=flows),
             *(Path(2, [Hop("a", f"x{n}")], "sent") for n in range(14)),
             *(Path(1, [Hop("a", f"y{n}")], "dropped") for n in range(30))]
    lines = said(*paths)
    assert lines[0] == "15 packets  " + ", ".join(
        [*(f"10.0.1.{n} > 10.0.2.2 udp 53 ({n})" for n in (5, 4, 3)), "2 more flows (3)"])
    assert lines[-2].startswith("30 packets  on 30 more paths, 30 of them dropped")
    assert [path["packets"] for path in paths_of(followed.recording(paths))] == [
        path.packets for path in paths]


def test_all_that_was_not_followed_is_said():
    assert said() == ["No packet matched 'udp port 9000'."]
    assert "No packet matched" not in said(missed_sightings=1)[0]
    gaps = dict(zip(followed.TOTALS[2:], range(71, 77)))
    sentences = said(*example(), sampled_out_packets=3000, **gaps)[-1]
    assert "sample: 1,000 of the 4,000 packets that matched were followed (25.0%)" in sentences
    assert re.findall(r"(7\d) (\w+)", sentences) == [
        (str(n), name.split("_")[-1]) for name, n in gaps.items()]


def test_a_window_has_only_its_own_packets():
    made = followed.recording(example(), seconds=5)
    delivered, dropped = paths_of(made, "--from", "1s", "--to", "3s")
    assert (delivered["packets"], dropped["packets"]) == (1800, 200)
    assert [hop["latency"]["count"] for hop in delivered["hops"]] == [1800] * 4
    assert delivered["end"]["process"] == "collector"


def test_a_path_of_several_runs_is_one():
    made = followed.Recording(run=1)
    for run in (1, 2):
        part = followed.Recording(run=run)
        part.time = 10 * run * SECOND
        part.sample(part.time, followed.rows_of([]))
        part.sample(part.time + SECOND, followed.rows_of(example()))
        made.data += part.data[dps.FILE_HEADER:]
    delivered, dropped = paths_of(made)
    assert (delivered["packets"], dropped["packets"]) == (1800, 200)
    assert [bucket["count"] for bucket in delivered["hops"][2]["latency"]["buckets"]] == [1600, 200]


def test_namespaces_have_the_names_that_diagnose_gives_them():
    made = followed.Recording(dps.Table("netns", ["netns", "name", "inode", "kind"],
                                        [dps.Metric("netns.info", dps.GAUGE)], name="names"))
    made.sample(0, followed.rows_of([]))
    made.sample(SECOND, followed.rows_of([Path(1, route("/x", "pid7/y", "other/z"))]))
    made.frame(SECOND, {("", "blue", "1", "named"): [1], ("pid7", "web", "2", "named"): [1]}, 8)
    assert [hop["netns"] for hop in paths_of(made)[0]["hops"]] == ["blue", "web", "other"]


def test_a_long_line_breaks_before_the_end():
    text = dpscope("report", followed.recording(example()).save()).stdout
    assert ("  client/eth0 -> router/a -> router/b -> web/eth0\n"
            "    -> delivered to collector (pid 4711) on udp 10.0.2.2:9000\n") in text
    assert max(map(len, text.splitlines())) <= 80


def test_hostile_names_stay_text():
    name = '<img src=x>\x1b[7m"|\x01B\n'
    made = followed.recording([Path(1, [Hop(name, name, qdisc=name, ns=5)], readers=[(name, 1)],
                                    socket=name, rewrites=[("source", name, name)])]).save()
    followed.recording(example()).save("other.dps")
    for words in ["report", made], ["compare", "other.dps", made]:
        text = dpscope(*words, "--color", "always").stdout
        assert "\\x1b[7m" in text and "\x1b[7m" not in text and "\x01" not in text
    (path,) = report(made)["paths"]
    assert path["hops"][0]["interface"] == path["end"]["process"] == name


ODD = ["", "-1", "31", "32", "4294967296", "9" * 30, "1x", "\x1b[31m\x01C\n", b"\xff\xfe", " > ",
       "others", "more hops", "encapsulated", "decapsulated", "%s%n", "x" * 3000]


@pytest.mark.parametrize("seed", range(8))
def test_odd_labels_and_missing_rows_do_no_harm(seed):
    choose, paths = random.Random(seed), example()
    for hop in paths[0].hops:
        hop.rewrites = [("encapsulated", "", "gre 1 a > b"), ("decapsulated", "gre 1 a > b", "")]
    rows = followed.rows_of(paths)
    for name, table in rows.items():
        for labels in list(table):
            for _ in range(4):
                odd = (choose.choice(ODD) if choose.random() < 0.25 else label for label in labels)
                table[tuple(odd)] = [choose.choice([None, 0, 1, 7, 2**64 - 1, value])
                                     for value in table[labels]]
            if choose.random() < 0.2 and name != "paths":
                table.pop(labels)
    made = followed.Recording()
    made.sample(0, followed.rows_of([]))
    made.sample(SECOND, rows)
    found = paths_of(made)
    assert found and all(len(path["hops"]) <= 32 for path in found)
    for format in ("text", "md"):
        printed = dpscope("report", made.save(), "--format", format).stdout
        assert not re.search("[\x00-\x09\x0b-\x1f]", printed)
