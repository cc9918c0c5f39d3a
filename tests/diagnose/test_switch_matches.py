"""Which of the kernel's dropped flows a rule of Open vSwitch gets, in made-up recordings."""
import ipaddress
import random

import pytest

import dps
from harness import report

FLOW_LABELS = ("netns interface in_interface out_interface stage reason function protocol source "
               "source_port destination destination_port message").split()
PLACE = ("", "eth0", "OVS_DROP_LAST_ACTION", "do_execute_actions")


def findings(rules, flows):
    """`rules` has the packets of each cause, and `flows` those of each (protocol, source, port)."""
    def table(source, name, labels, metric, **more):
        return dps.Table(source, labels, [dps.Metric(metric, **more)], name=name, title="",
                         row_flags=dps.ROW_ALERT)

    total = sum(flows.values())
    tables = [
        (table("ovs", "drops", ["bridge", "cause", "table", "priority"], "ovs.drop_packets",
               role=dps.LOSS, cause="ovs_flow"),
         {("br0", cause, "0", "1"): packets for cause, packets in rules.items()}),
        (table("drop", "places", ["netns", "interface", "reason", "function"],
               "drop.place_packets", role=dps.LOSS), {PLACE: total}),
        (table("drop", "flows", FLOW_LABELS, "drop.flow_packets"),
         {("", "eth0", "eth0", "", "ingress", *PLACE[2:], protocol, source, "1",
           "fd00::1" if ":" in source else "10.0.0.1", str(port), ""): packets
          for (protocol, source, port), packets in flows.items()})]
    recording = dps.Recording(*(table for table, _ in tables))
    for tick in (0, 1):
        for index, (_, rows) in enumerate(tables):
            recording.frame(tick * dps.SECOND,
                            {labels: [tick * packets] for labels, packets in rows.items()}, index)
    found = report(recording.save())["findings"]
    assert sorted(each["packets"] for each in found) == sorted(rules.values())
    return {each["where"]["rule"]: {**each["whose"], "follow": each["follow"]} for each in found}


@pytest.mark.parametrize("seed", range(8))
def test_a_flow_goes_to_the_one_rule_that_it_fits(seed):
    """Neighbouring prefixes, protocols and ports, in the spelling of OpenFlow and of OVN."""
    rng = random.Random(seed)
    version, bits = rng.choice([(4, 32), (6, 128)])
    parent = ipaddress.ip_network("172.16.0.0/12" if version == 4 else "fd00:7::/32")
    subnets = parent.subnets(new_prefix=rng.randrange(parent.prefixlen + 1, bits))
    kinds = [(protocol, network, port) for network in (next(subnets), next(subnets))
             for protocol in ("tcp", "udp") for port in (53, 530)]
    rules, flows, expected = {}, {}, {}
    for number, (protocol, network, port) in enumerate(kinds):
        cause = rng.choice([
            f"ACL a{number}: ip{version}.src == {network} && {protocol}.dst == {port}",
            f"{protocol},nw_src={network},tp_dst={port}" if version == 4
            else f"{protocol}6,ipv6_src={network},tp_dst={port}"])
        expected[cause] = protocol, str(network[rng.randrange(network.num_addresses)]), port
        rules[cause] = flows[expected[cause]] = 100
    assert {cause: (whose["protocol"], whose["source"], whose["port"])
            for cause, whose in findings(rules, flows).items()} == expected


def test_flows_that_could_be_of_either_rule_are_only_listed():
    rules = {"ACL a: ip4.src == $admins": 60, "ACL b: udp.dst == 1 || udp.dst == 2": 40}
    flows = {("udp", "10.0.1.1", 1): 60, ("udp", "10.0.1.2", 2): 40}
    for whose in findings(rules, flows).values():
        assert not {"source", "sources", "port"} & set(whose)
        assert all(words in whose["text"] for words in ("not known", "10.0.1.1", "10.0.1.2"))
        assert all(f"src host 10.0.1.{n} and dst port {n}" in whose["follow"] for n in (1, 2))
