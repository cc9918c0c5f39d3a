"""What the counters of drivers, of conntrack and of Open vSwitch mean.  The recordings here are
made up, with the names and the overlaps that the kernel's source has. Real ones: tests/vm."""
import random
import re
from pathlib import Path

import pytest

import dps
from faults import standin_driver
from harness import BUILD, DPSCOPE, dpscope, one, readings, report, run
from losses import finding, losses, record, route_to_nowhere, udp_sender
from analysis.test_findings import bpf, kinds, made, reason, steady, table

LINK = ["interface", "ifindex"]


def nic(driver, counters=None, version="6.1.0", interface="eth0", **link):
    """A second's counts, for 10 s.  Without `driver` it is as the first release wrote it, which
    marked a counter as bad news by parts of its name."""
    key = (interface, "2")
    tables = []
    if driver:
        tables.append(table(["nic.driver_info"], [*LINK, "driver", "version"],
                            {(*key, driver, version): [[1] * 10]}, ["nic.driver_info"]))
    if counters:
        tables.append(table(["nic.driver_count"], [*LINK, "counter"],
                            {(*key, name): [[rate] * 10] for name, rate in counters.items()},
                            alert=not driver))
    if link:
        tables.append(steady([f"nic.{name}" for name in link], LINK, {key: list(link.values())}))
    return tables


# The driver, its counters, the link's counters, and the losses of a second.
DRIVERS = {
    "mlx5, no packets": (
        "mlx5_core", {"rx_out_of_buffer": 0, "rx_err_lane_0_phy": 20000,
                      "rx_pcs_symbol_err_phy": 90, "rx_steer_missed_packets": 500,
                      "tx_pause_storm_error_events": 20, "rx0_arfs_err": 40}, {}, {}),
    "mlx5, a total and its queues": (
        "mlx5_core", {"rx_xdp_drop": 70, "rx0_xdp_drop": 30, "rx12_xdp_drop": 40,
                      "rx_xdp_tx_full": 20, "rx_xsk_xdp_drop": 5}, {}, {"xdp": 75}),
    "mlx5, the port and its priorities": (
        "mlx5_core", {"rx_discards_phy": 50, "rx_prio0_discards": 20, "rx_prio3_discards": 30},
        {}, {"nic_buffer": 50}),
    "mlx5, errors": (
        "mlx5_core", {"rx_crc_errors_phy": 30, "rx_symbol_err_phy": 25, "rx_oversize_pkts_phy": 10},
        {"rx_errors": 40}, {"link_errors": 40}),
    "mlx5 before the fix": (
        "mlx5_core", {"rx_out_of_buffer": 100}, {"rx_dropped": 130, "rx_missed_errors": 0},
        {"ring": 100, "interface": 30}),
    "mlx5 after the fix": (
        "mlx5_core", {"rx_out_of_buffer": 100}, {"rx_dropped": 30, "rx_missed_errors": 100},
        {"ring": 100, "interface": 30}),
    "ice": (
        "ice", {"rx_dropped": 100, "rx_dropped.nic": 40, "rx_csum_bad.nic": 500,
                "tx_hwtstamp_discarded": 50}, {"rx_dropped": 100}, {"ring": 100, "nic_buffer": 40}),
    "i40e": (
        "i40e", {"rx_missed_errors": 60, "port.rx_crc_errors": 20, "rx_crc_errors": 20,
                 "rx_errors": 20, "port.rx_csum_bad": 90},
        {"rx_missed_errors": 60, "rx_errors": 20}, {"ring": 60, "link_errors": 20}),
    "iavf": ("iavf", {"rx_discards": 80}, {"rx_dropped": 80}, {"ring": 80}),
    "bnxt": (
        "bnxt_en", {"[0]: rx_discards": 30, "[1]: rx_discards": 40, "rx_total_ring_discards": 70,
                    "rx_discard_bytes_cos0": 99000, "rx_pcs_symbol_err": 800,
                    "[0]: rx_l4_csum_errors": 50}, {"rx_missed_errors": 70}, {"ring": 70}),
    "ena": (
        "ena", {"queue_0_rx_xdp_drop": 40, "queue_0_rx_xdp_aborted": 10, "queue_0_tx_missed_tx": 30,
                "conntrack_allowance_exceeded": 20, "pps_allowance_exceeded": 900},
        {"rx_dropped": 40}, {"xdp": 50, "allowance": 20}),
    "virtio of 6.1": (
        "virtio_net", {"rx_queue_0_drops": 130, "rx_queue_0_xdp_drops": 100}, {"rx_dropped": 130},
        {"xdp": 100, "interface": 30}),
    "virtio of 6.12": (
        "virtio_net", {"rx_drops": 100, "rx_xdp_drops": 100, "rx0_drops": 100,
                       "rx0_xdp_drops": 100}, {"rx_dropped": 100}, {"xdp": 100}),
    "veth": (
        "veth", {"peer_ifindex": 0, "rx_queue_0_drops": 30, "rx_queue_0_xdp_drops": 100},
        {"rx_dropped": 30}, {"xdp": 100, "interface": 30}),
    "another driver": (
        "igb", {"rx_queue_0_drops": 50, "rx_dropped": 50, "rx_csum_offload_errors": 70}, {}, {}),
}


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "first release"])
@pytest.mark.parametrize("case", DRIVERS)
def test_driver_counters(case, is_named):
    driver, counters, link, expected = DRIVERS[case]
    summary = made(*nic(is_named and driver, counters, **link))
    assert losses(summary) == {cause: 10 * rate for cause, rate in expected.items()}
    assert len(summary["findings"]) == len(expected)


def test_a_name_means_nothing_under_another_driver():
    assert kinds(made(*nic("gve", {"rx_out_of_buffer": 100}))) == []


def test_names_near_a_known_one_are_no_losses():
    dice = random.Random(5)
    known = "rx12_xdp_drop"
    near = {known[:at] + dice.choice(["N", "x", "_", "", " "]) + known[at + dice.randrange(2):]
            for at in list(range(len(known) + 1)) * 8} - {known, "rx1_xdp_drop", "rx2_xdp_drop"}
    summary = made(*nic("mlx5_core", {known: 11, **dict.fromkeys(near, 1000)}))
    assert losses(summary) == {"xdp": 110}


def test_what_a_cloud_only_shapes_is_a_hint():
    (found,) = made(*nic("ena", {"bw_in_allowance_exceeded": 500}))["findings"]
    assert (found["subject"], found["severity"]) == ("allowance", "hint")
    assert "queued or dropped" in found["title"]


@pytest.mark.parametrize("driver, version, cause", [
    ("mlx5_core", "5.15.0-91-generic", "ring_or_protocol"),
    ("mlx5_core", "23.10-1.1.9", "ring_or_protocol"),
    ("mlx5_core", "6.12.9-amd64", "interface"),
    ("ice", "6.12.9-amd64", "ring_or_protocol"),
    ("bnxt_en", "5.15.0", "interface"),
])
def test_rx_dropped_is_not_blamed_on_protocols_if_it_may_be_the_ring(driver, version, cause):
    assert losses(made(*nic(driver, version=version, rx_dropped=500))) == {cause: 5000}


def test_a_queue_counts_once_though_xdp_counts_it_again():
    counters = {f"rx_queue_{n}_{name}": 0 if n else 10**5
                for n in range(4) for name in ("packets", "xdp_packets")}
    assert kinds(made(*nic("virtio_net", counters))) == [("queues_uneven", "eth0")]


def test_a_driver_without_a_counter_of_xdp_is_not_asked_for_again():
    program = bpf("p", 10**6, 10**4)
    for driver, name, remarks in (("ice", "rx_dropped", 1), ("mlx5_core", "rx_xdp_drop", 0)):
        said = [each for each in made(program, *nic(driver, {name: 0}))["remarks"] if "XDP" in each]
        assert len(said) == remarks and "--interface" not in "".join(said)


@pytest.mark.parametrize("driver, lost", [("mlx5_core", {"rx_out_of_buffer"}), ("gve", set())])
def test_every_counter_is_shown_and_only_known_losses_are_red(driver, lost):
    names = ["rx_err_lane_0_phy", "rx_steer_missed_packets", "rx_out_of_buffer", "rx_novel_drops"]
    dpscope("record", "-o", "run.dps", "-s", "nic", "--interface", "lo", "-i", "1h", "--",
            "sleep", "0.1", env=standin_driver(driver, *names))
    assert losses(report("run.dps")) == ({"ring": 100} if lost else {})
    screen = dpscope("top", "run.dps", "--once", "--color", "always").stdout
    lines = {name: line for line in screen.splitlines() for name in names if name in line}
    assert set(lines) == set(names)
    assert {name for name in names if re.search(r"\[[\d;]*31m", lines[name])} == lost


def test_a_real_driver_is_named_and_only_its_losses_are_bad_news(lab):
    program = BUILD / "tests" / "programs.bpf.o"
    lab.ip(f"link set right xdpdrv obj {program} program dps_xdp_drop_everything")
    done = lab.run(DPSCOPE, "record", "-o", "run.dps", "-s", "nic", "--interface", "right", "--",
                   *lab.sender("left", 200))
    assert "rx_queue_0_xdp_drops" in done.stderr and "xdp_packets" not in done.stderr
    lines = lab.run("ethtool", "-i", "right").stdout.splitlines()
    theirs = dict(line.split(": ") for line in lines[:2])
    assert one(report("run.dps")["series"], "nic.driver_info", interface="right", **theirs)


@pytest.mark.parametrize("name, cause", [
    ("METER", "ovs_meter"), ("CONNTRACK", "conntrack"), ("EXPLICIT", "ovs_flow"),
    ("EXPLICIT_WITH_ERROR", "ovs_error"), ("ACTION_ERROR", "ovs_error"),
    ("RECURSION_LIMIT", "ovs_error"), ("DEFERRED_LIMIT", "ovs_error"), ("IP_TTL", "malformed"),
    ("FRAG_L2_TOO_LONG", "size"), ("FRAG_INVALID_PROTO", "size"),
])
def test_each_reason_of_open_vswitch_has_a_cause(name, cause):
    assert losses(made(reason(f"OVS_DROP_{name}", [50] * 10))) == {cause: 500}


def reasons(**drops):
    return table(["drop.packets"], ["reason"], {name: [each] for name, each in drops.items()},
                 alert=True)


def test_the_last_action_alone_proves_no_loss():
    (found,) = made(reasons(OVS_DROP_LAST_ACTION=[9000] * 10))["findings"]
    assert (found["subject"], found["severity"]) == ("ovs_flow", "hint")
    assert losses(made(reasons(OVS_DROP_LAST_ACTION=[9000] * 10, OVS_DROP_EXPLICIT=[20] * 10))) == {
        "ovs_flow": 200}
    assert not losses(made(reasons(OVS_DROP_LAST_ACTION=[9000] * 10),
                           steady(["ovs.drop_packets"], ["table"], {"3": [500]})))


@pytest.mark.parametrize("masks, expected", [(None, {}), (3, {"upcall_queue": 400})])
def test_the_first_releases_lost_upcalls_are_losses_only_in_the_kernel(masks, expected):
    metrics = [dps.Metric("ovs.datapath_lost"), dps.Metric("ovs.datapath_masks", dps.GAUGE)]
    recording = dps.Recording(dps.Table("ovs", ["datapath"], metrics))
    for tick, lost in enumerate((0, 400)):
        recording.frame(tick * dps.SECOND, {"dp": [lost, masks]})
    assert losses(report(recording.save())) == expected


def conntrack(drops, entries=128):
    names = ["drop.conntrack_drops", "drop.conntrack_entries", "drop.conntrack_max_entries"]
    return table(names, [], {(): [drops, [entries] * len(drops), [128] * len(drops)]}, names[1:])


def test_conntrack_and_a_firewall_each_keep_their_own_packets():
    """Seeded bursts, which the two counters see up to an interval apart."""
    dice = random.Random(8)
    for _ in range(10):
        tracked, through_ovs, filtered = (
            [dice.choice([0, 0, dice.randrange(40, 900)]) for _ in range(11)] + [50, 0]
            for _ in range(3))
        both = [a + b for a, b in zip(tracked, through_ovs)]
        summary = made(reasons(NETFILTER_DROP=[a + b for a, b in zip(tracked, filtered)],
                               OVS_DROP_CONNTRACK=through_ovs),
                       conntrack([0, *both[:-1]] if dice.randrange(2) else both))
        assert losses(summary) == {"conntrack": sum(both), "firewall": sum(filtered)}


def test_a_firewall_keeps_its_own_time():
    summary = made(reasons(NETFILTER_DROP=[400] + [0] * 8 + [90]), conntrack([400] + [0] * 9))
    assert losses(summary) == {"conntrack": 400, "firewall": 90}
    assert finding(summary, "firewall")["start_ns"] > finding(summary, "conntrack")["end_ns"]


def test_a_table_with_room_is_not_called_full():
    for entries, is_full in ((127, True), (20, False)):
        found = finding(made(conntrack([50] * 10, entries)), "conntrack")
        assert ("full" in found["title"]) == is_full and f"{entries} of 128" in found["evidence"]


def test_real_entries_are_counted_in_their_namespace(lab):
    if not Path("/proc/net/stat/nf_conntrack").exists():
        pytest.skip("this kernel has no conntrack loaded; tests/vm has")
    route_to_nowhere(lab)
    lab.run("nft", "add table t; add chain t c { type filter hook output priority 0; };"
                   "add rule t c ct state new accept")
    record(lab, "-s", "drop", "--", *udp_sender((1000, 37, 2)), privileged=False)
    entries = readings("run.dps", "drop.conntrack_entries", "netns")[None]
    assert (entries[0], entries[-1]) == (0, 37)
    assert set(readings("run.dps", "drop.conntrack_max_entries", "netns")[None]) == {
        int(Path("/proc/sys/net/netfilter/nf_conntrack_max").read_text())}


def test_conntracks_file_is_read_by_its_headings_and_across_wraps(mount_namespace):
    """Seeded stand-ins for /proc/net/stat/nf_conntrack, with up to 200 CPUs."""
    dice = random.Random(3)
    metrics = {"drop": "drops", "early_drop": "evictions", "insert_failed": "insert_failures"}
    for folder in ("net", "net/stat"):
        Path(folder).mkdir()
    for name in ("snmp", "netstat"):
        Path("net", name).write_text(Path("/proc/net", name).read_text())
    for _ in range(6):
        names = ["entries", "found", "invalid", "expect_new", *metrics]
        dice.shuffle(names)
        before = [{name: 2**32 - dice.randrange(1, 2000) for name in names}
                  for _ in range(dice.randrange(1, 200))]
        after = [{name: count + dice.randrange(2000) for name, count in cpu.items()}
                 for cpu in before]
        for path, cpus in (("net/stat/nf_conntrack", before), ("after", after)):
            lines = [names] + [[f"{77 if name == 'entries' else cpu[name] % 2**32:08x}"
                                for name in names] for cpu in cpus]
            Path(path).write_text("".join(
                "".join(word + dice.choice([" ", "  "]) for word in line).strip() + "\n"
                for line in lines))
        run(*mount_namespace, "sh", "-ec", 'mount --bind net /proc/$$/task/$$/net; exec "$@"', "sh",
            "setpriv", "--bounding-set=-all", DPSCOPE, "record", "--force", "-o", "run.dps",
            "-s", "drop", "-i", "1h", "--", "cp", "after", "net/stat/nf_conntrack")
        series = report("run.dps")["series"]
        for name, metric in metrics.items():
            assert one(series, f"drop.conntrack_{metric}")["total"] == sum(
                new[name] - old[name] for old, new in zip(before, after))
        assert one(series, "drop.conntrack_entries")["mean"] == 77
