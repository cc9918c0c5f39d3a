"""Netfilter's losses that take the host's own settings, or a distribution's modules."""
from pathlib import Path

import pytest

from faulty import CLIENT, SERVER, Network
from harness import dpscope
from netfilter import chain, nft, send
from test_losses_kernel import CONNTRACK_MAX, unload


def test_no_module_of_netfilter_is_loaded():
    unload("nfnetlink", "x_tables")
    dpscope("record", "-s", "firewall", "-d", "300ms", "-o", "run.dps")
    assert not any(Path("/sys/module", name).exists()
                   for name in ("nfnetlink", "nf_tables", "x_tables"))


@pytest.mark.vm_ci
def test_a_full_conntrack_table_a_rule_and_a_queue_keep_their_own_flows(make_lab, spawn):
    network = Network(make_lab, spawn)
    nft(network.router, chain("prerouting", "udp dport 9001 drop\nudp dport 9002 queue num 3",
                              options="priority raw;") +
        chain("forward", "ct state new accept", name="tracking"))
    # Only entries that have seen traffic both ways are safe from eviction.
    network.router.run("conntrack", "--load-file", "-", input="".join(
        f"-I -p udp -s {CLIENT} -d {SERVER} --sport 1 --dport {port} -t 600 -u SEEN_REPLY,ASSURED\n"
        for port in range(1, 17)))
    limit = CONNTRACK_MAX.read_text()
    try:
        CONNTRACK_MAX.write_text("16")
        findings = network.diagnose(send(network.client, {9000: 90, 9001: 20, 9002: 15}))
    finally:
        CONNTRACK_MAX.write_text(limit)
    assert [(entry["subject"], entry["packets"], entry["whose"]["port"], entry["where"].get("rule"))
            for entry in findings] == [("conntrack", 90, 9000, None),
                                       ("firewall", 20, 9001, "udp dport 9001 drop"),
                                       ("firewall", 15, 9002, "udp dport 9002 queue to 3")]
    assert findings[0]["where"].items() >= {"netns": network.router.name, "limit": 16}.items()
    assert "full conntrack table" in findings[0]["title"]
    assert "no program listens" in findings[2]["title"]
