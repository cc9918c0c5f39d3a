"""The nic source, on veth pairs in namespaces of the tests' own."""
import re
import signal

import pytest

from harness import (
    DPSCOPE,
    PYTHON,
    Recorder,
    dpscope,
    events,
    export,
    one,
    readings,
    report,
    run,
    select,
    wait_for,
)

SEND_LONG_FRAMES = """
import contextlib, socket
sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
for _ in range(5):
    with contextlib.suppress(OSError):
        sock.sendto(b"\\xff" * 1000, ("left", 0))
"""


def totals(metric, path="run.dps"):
    return sorted(
        (entry["labels"]["interface"], entry["total"])
        for entry in select(report(path)["series"], metric)
        if entry["total"]
    )


def test_n_frames_read_exactly_n(lab):
    lab.send("left", 17)
    done = dpscope("record", "-o", "run.dps", "--netns", lab.name, "--", *lab.sender("left", 12345))
    assert totals("nic.tx_packets") == [("left", 12345)]
    assert totals("nic.rx_packets") == [("right", 12345)]
    assert totals("nic.rx_bytes") == [("right", 12345 * 64)]
    raw = readings("run.dps", "nic.rx_packets", "interface", "ifindex", "netns")
    values = raw["right", str(lab.link("right")["ifindex"]), lab.name]
    assert (values[0], values[-1]) == (17, 17 + 12345)
    assert re.search(r"right .*rx pkt 12,345", done.stderr)


def test_every_counter_agrees_with_sysfs(lab):
    lab.send("left", 300)
    # A veth drops what its peer's MTU forbids.  With the peer down instead, Linux 6.1 drops in the
    # queue, which no counter of the interface shows.
    lab.ip("link set right mtu 68")
    lab.run(PYTHON, "-c", SEND_LONG_FRAMES)
    lab.run(DPSCOPE, "record", "-o", "run.dps", "-s", "nic", "--", "true")
    ours = {
        (row["labels"]["interface"], row["metric"]): row["value"]
        for row in export("run.dps", "-m", "nic")
    }
    assert all("netns" not in row["labels"] for row in export("run.dps"))

    renamed = {"multicast": "rx_multicast", "collisions": "tx_collisions"}
    listing = lab.run("sh", "-c", "grep . /sys/class/net/*/statistics/*").stdout
    theirs = {
        (interface, "nic." + renamed.get(name, name)): int(value)
        for interface, name, value in re.findall(r"net/(\w+)/statistics/(\w+):(\d+)", listing)
    }
    assert len(theirs) >= 3 * 24 and theirs["left", "nic.tx_dropped"] == 5
    assert {key: ours[key] for key in theirs} == theirs


def test_chosen_interfaces_get_the_counters_of_ethtool(lab):
    lab.ip(*(f"link add other{i} type veth peer name peer{i}" for i in range(10)))
    lab.run(DPSCOPE, "record", "-o", "run.dps", "--interface", "r*t", "--", "true")
    assert set(readings("run.dps", "nic", "interface")) == {"right"}
    theirs = re.findall(r"^ +(\w+): (\d+)$", lab.run("ethtool", "-S", "right").stdout, re.M)
    ours = readings("run.dps", "nic.driver_count", "counter")
    assert len(theirs) > 5 and {name: values[-1] for name, values in ours.items()} == {
        name: int(value) for name, value in theirs
    }


def test_driver_counters_follow_the_number_of_queues(lab, spawn):
    lab.ip("link add wide numrxqueues 2 type veth peer name far numtxqueues 2")
    lab.run("ethtool", "-L", "wide", "rx", "1")
    recorder = Recorder(spawn, "--netns", lab.name, "--interface", "wide", "-i", "1h")
    lab.run("ethtool", "-L", "wide", "rx", "2")
    recorder.stop()
    series = report("run.dps")["series"]
    assert one(series, "nic.driver_count", counter="rx_queue_0_drops")["samples"] == 2
    assert one(series, "nic.driver_count", counter="rx_queue_1_drops")["samples"] == 1


def test_a_pattern_without_a_match_lists_what_there_is(lab):
    done = lab.run(DPSCOPE, "record", "-o", "run.dps", "--interface", "lift", "--", "true")
    assert re.search("no interface matches 'lift' yet; there are lo, .*left", done.stderr)


def test_a_new_interface_counts_from_its_creation(lab, spawn):
    recorder = Recorder(spawn, "--netns", lab.name, "-i", "1h")
    lab.add_pair("new", "newer")
    lab.send("new", 250)
    recorder.stop()
    assert totals("nic.rx_packets") == [("newer", 250)]
    assert {fields["interface"] for fields in events("run.dps", "nic.added")} == {"new", "newer"}


def test_one_that_moves_in_brings_no_traffic_along(lab, make_lab, spawn):
    lab.send("left", 99)
    other = make_lab()
    recorder = Recorder(spawn, "--netns", other.name, "-i", "50ms")
    lab.ip(f"link set right netns {other.name}")
    recorder.settle()
    recorder.stop()
    assert readings("run.dps", "nic.rx_packets", "interface")["right"][0] == 99
    assert totals("nic.rx_packets") == []


def test_a_rename_loses_no_frame(lab, spawn):
    recorder = Recorder(spawn, "--netns", lab.name, "--interface", "*", "-i", "50ms")
    lab.send("left", 100)
    lab.ip(
        "link set left down", "link set left name brief", "link set brief name port",
        "link set port up",
    )
    lab.await_carrier("port", "right")
    recorder.settle()
    lab.send("port", 30)
    recorder.stop()
    assert totals("nic.tx_packets") == [("left", 100), ("port", 30)]
    assert [
        (fields["old_name"], fields["interface"]) for fields in events("run.dps", "nic.renamed")
    ] == [("left", "brief"), ("brief", "port")]
    assert {"left", "port"} <= set(readings("run.dps", "nic.driver_count", "interface"))


def test_a_reused_name_is_a_new_series_and_no_reset(lab, spawn):
    recorder = Recorder(spawn, "--netns", lab.name, "-i", "50ms")
    lab.send("left", 500)
    recorder.settle()
    lab.ip("link delete left")
    lab.add_pair("left", "right")
    lab.send("left", 20)
    recorder.stop()
    assert totals("nic.rx_packets") == [("right", 20), ("right", 500)]
    assert not any(
        entry["resets"] for entry in select(report("run.dps")["series"], "nic.rx_packets")
    )
    assert len(events("run.dps", "nic.removed")) == 2


def test_a_removed_interface_leaves_its_last_count(lab, spawn):
    recorder = Recorder(spawn, "--netns", lab.name, "-i", "1h")
    lab.send("left", 77)
    lab.ip("link delete left")
    recorder.stop()
    assert totals("nic.tx_packets") == [("left", 77)]


def test_leaving_a_bridge_is_no_removal(lab, spawn):
    lab.ip("link add bridge type bridge", "link set right master bridge")
    recorder = Recorder(spawn, "--netns", lab.name, "-i", "1h")
    lab.ip("link set right nomaster")
    recorder.stop()
    assert events("run.dps", "nic.removed") == []
    assert len(readings("run.dps", "nic.rx_packets", "interface")["right"]) == 2


def test_a_flood_of_changes_is_survived(lab, spawn):
    recorder = Recorder(spawn, "--netns", lab.name, "-i", "1h")
    recorder.process.send_signal(signal.SIGSTOP)
    lab.ip(
        *(f"link add a{i} type veth peer name b{i}" for i in range(250)),
        *(f"link set a{i % 250} mtu {1000 + i // 250}" for i in range(3000)),
        "link delete left",
    )
    recorder.process.send_signal(signal.SIGCONT)
    recorder.stop()
    samples = {
        name: len(values)
        for name, values in readings("run.dps", "nic.rx_packets", "interface").items()
    }
    assert samples == {
        "lo": 2,
        "left": 1,
        "right": 1,
        **{f"{end}{i}": 1 for end in "ab" for i in range(250)},
    }


def test_a_reading_that_the_kernel_holds_up_is_no_spike(lab, spawn):
    """The sender sleeps a millisecond after every hundred frames, which bounds its rate."""
    lab.ip(*(f"link add a{i} group 5 type veth peer name b{i}" for i in range(300)))
    recorder = Recorder(
        spawn, "-s", "nic", "--netns", lab.name, "--interface", "left", "-i", "10ms"
    )
    sender = spawn(*lab.sender("left", 2000000))
    wait_for(lambda: lab.link("left")["stats64"]["tx"]["packets"], "the first frame")
    recorder.settle()
    lab.ip("link delete group 5")
    sender.kill()
    recorder.stop()
    assert 0 < one(report("run.dps")["series"], "nic.tx_packets")["peak"] < 1.5 * 100 * 1000


def test_several_namespaces_on_one_clock(lab, make_lab):
    other = make_lab()
    lab.ip(f"link set right netns {other.name}")
    other.ip("link set right up")
    lab.await_carrier("left")
    lab.run(
        DPSCOPE, "record", "-o", "run.dps", "--netns", other.name, "--netns", "/proc/self/ns/net",
        "--", *lab.sender("left", 40),
    )
    series = report("run.dps")["series"]
    assert one(series, "nic.rx_packets", interface="right", netns=other.name)["total"] == 40
    assert "netns" not in one(series, "nic.tx_packets", interface="left")["labels"]


def test_a_deleted_namespace_is_not_kept_alive(lab, make_lab, spawn):
    other = make_lab()
    lab.ip(f"link set right netns {other.name}")
    recorder = Recorder(spawn, "--netns", other.name, "-i", "50ms")
    other.close()
    wait_for(lambda: "left" not in run("ip", "-n", lab.name, "link").stdout, "its veth to go")
    other.create()
    other.add_pair("again", "anew")
    recorder.settle()
    assert f"network namespace {other.name} is gone" in recorder.stop()
    assert "again" in readings("run.dps", "nic.rx_packets", "interface")


@pytest.mark.parametrize(
    "name, message", [("no-such-namespace", "ip netns list"), ("/dev/null", "/dev/null")]
)
def test_a_wrong_namespace_is_an_error(name, message):
    assert message in dpscope("record", "-o", "run.dps", "--netns", name, "true", status=1).stderr


def test_notes_tell_how_links_are_tied(lab, spawn):
    lab.ip("link add br0 type bridge")
    recorder = Recorder(spawn, "-s", "nic", "--netns", lab.name)
    lab.ip("link set right master br0")
    recorder.stop()
    left, right, bridge = (str(lab.link(name)["ifindex"]) for name in ("left", "right", "br0"))
    assert set(readings("run.dps", "nic.link_info", "interface", "kind", "master", "peer")) == {
        ("left", "veth", None, right),
        ("right", "veth", None, left),
        ("right", "veth", bridge, left),
        ("br0", "bridge", None, None),
    }
