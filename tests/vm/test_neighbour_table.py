"""A full neighbour table, whose limit is that of the whole host."""
from pathlib import Path

import pytest

from faulty import Network, traffic

SETTINGS = Path("/proc/sys/net/ipv4/neigh/default")


@pytest.fixture
def small_table():
    before = (SETTINGS / "gc_thresh3").read_text()
    (SETTINGS / "gc_thresh3").write_text("4")
    yield
    (SETTINGS / "gc_thresh3").write_text(before)


@pytest.mark.vm_ci
def test_a_full_neighbour_table_is_named_with_its_limit(make_lab, spawn, small_table):
    network = Network(make_lab, spawn)
    router = network.router

    # Entries that are being resolved cannot be evicted.
    router.run("sysctl", "-qw", "net.ipv4.neigh.east.mcast_solicit=600")
    router.run("bash", "-c", "for n in {10..19}; do echo >/dev/udp/10.0.2.$n/9; done; true")
    found = network.diagnose(traffic(network.client, "udp-send", "10.0.2.9", 9, 50))
    assert found[0]["packets"] == 50, [entry["title"] for entry in network.result["findings"]]
    assert "the neighbour table is full" in found[0]["title"]
    assert (found[0]["where"]["netns"], found[0]["where"]["limit"]) == (router.name, 4)
    assert all(entry["kind"] != "neighbour_table_full" for entry in network.result["findings"])

    # Without the drop source, the table's own counter still tells.
    network.diagnose(traffic(network.client, "udp-send", "10.0.2.9", 9, 50), "-s", "route")
    (full,) = [entry for entry in network.result["findings"] if entry["subject"] == "ipv4"]
    assert (full["kind"], full["where"]["limit"]) == ("neighbour_table_full", 4)
