"""What a fault brings with it must not hide it, and what a healthy host does must not be one."""
import shlex

import pytest

from faulty import CLIENT, HEALTHY_PORT, SERVER, SERVER6, traffic
from harness import PYTHON
from losses import qdiscs, tc

# Sends raw IP packets: ADDRESS PROTOCOL COUNT PAYLOAD, the last in hex.
SEND_RAW = """
import socket, sys
address, protocol, count, payload = sys.argv[1:]
s = socket.socket(socket.AF_INET, socket.SOCK_RAW, int(protocol))
for _ in range(int(count)):
    s.sendto(bytes.fromhex(payload), (address, 0))
"""


def send_raw(lab, address, protocol, count, payload):
    return [*lab.prefix, PYTHON, "-SEc", SEND_RAW, address, str(protocol), str(count), payload]


def in_turn(*commands):
    return ["sh", "-ec", "; ".join(map(shlex.join, commands))]


def drop(lab, family, hook, match="", device=""):
    lab.run("nft", f"add table {family} t; add chain {family} t c {{ type filter hook {hook} "
                   f"{device} priority 0; }}; add rule {family} t c {match} drop")


def test_the_replies_to_a_raw_ping_are_no_loss(network):
    echo_request = "0800f7fd00010001"
    assert network.diagnose(send_raw(network.client, SERVER, 1, 50, echo_request)) == []


def test_one_client_of_a_full_listener_is_a_finding(network):
    listener = network.serve(network.server, "tcp-deaf", 80, 1)
    connect = f"import socket; socket.create_connection(('{SERVER}', 80))"
    network.client.run(PYTHON, "-SEc", f"{connect}; {connect}")
    (found,) = network.diagnose(traffic(network.client, "tcp-syn", SERVER, 80, 1))
    assert (found["subject"], found["packets"]) == ("listen_queue", 1)
    assert found["whose"]["pid"] == listener.pid


def test_arp_is_left_out_of_the_count_of_what_drops_everything(network):
    network.router.ip("route add 10.0.3.0/24 dev east")
    drop(network.server, "netdev", "ingress", "meta length != 92", 'device "eth0"')
    found = network.diagnose(in_turn(traffic(network.client, "udp-send", "10.0.3.3", 9000, 1),
                                     traffic(network.client, "udp-send", SERVER, 9000, 40, 100)))
    assert (found[0]["packets"], found[0]["whose"]["port"]) == (40, 9000), network.text()
    assert "such as ARP" in found[0]["evidence"]


@pytest.mark.parametrize("address, family, match", [
    ("10.0.2.3", "arp", ""), ("fd00:2::3", "ip6", "icmpv6 type nd-neighbor-solicit")])
def test_a_silent_neighbour_names_what_drops_the_requests(network6, address, family, match):
    drop(network6.server, family, "input", match)
    network6.server.ip(f"address add {address} dev eth0")
    found = network6.diagnose(traffic(network6.client, "udp-send", address, HEALTHY_PORT, 5))
    (silent,) = (each for each in found if each["where"].get("neighbour") == address)
    assert (silent["where"]["blocked_by"], silent["where"]["blocked_netns"]) == (
        "firewall", network6.server.name)


@pytest.mark.parametrize("address", [SERVER, SERVER6])
def test_the_rest_of_a_refused_datagram_is_not_too_big(network6, address):
    client = network6.client
    tc(client, "qdisc add dev eth0 root tbf rate 1mbit burst 5k limit 10k")
    found = network6.diagnose(traffic(client, "udp-send", address, HEALTHY_PORT, 200, 4000))
    assert [each["subject"] for each in found] == ["qdisc"], network6.text()
    assert 150 < found[0]["packets"] <= qdiscs(client, "eth0")[0]["drops"]


def test_a_filtered_icmp_error_ranks_below_the_mtu(network):
    network.router.ip("link set east mtu 1000")
    network.router.run("iptables", "-A", "OUTPUT", "-p", "icmp", "--icmp-type",
                       "fragmentation-needed", "-j", "DROP")
    found = network.diagnose(traffic(network.client, "udp-send", SERVER, HEALTHY_PORT, 5, 1400))
    assert [(each["subject"], each["packets"]) for each in found] == [("size", 5), ("firewall", 5)]
    assert "such messages are dropped by netfilter" in found[0]["evidence"]
    assert found[1]["where"]["rule"] == "icmp type 3 icmp code 4 drop"


def test_a_checksum_that_the_reader_finds_wrong_has_its_namespace(network):
    datagram = f"115c{HEALTHY_PORT:04x}{8 + 500:04x}1234" + "00" * 500
    found = network.diagnose(in_turn(send_raw(network.client, SERVER, 17, 30, datagram),
                                     ["sleep", "0.2"]))
    assert [(each["packets"], each["where"]["netns"]) for each in found] == [
        (30, network.server.name)], network.text()
    assert "checksum is wrong" in found[0]["title"] and found[0]["whose"]["source"] == CLIENT


def test_a_rejecting_route_gets_a_remark_if_nothing_was_found(network):
    network.client.ip("route add blackhole 10.9.0.0/16")
    assert network.diagnose(["true"]) == []
    if any(each["severity"] == "loss" for each in network.result["findings"]):
        pytest.skip("something else on this machine lost packets")
    remarks = " ".join(network.result["remarks"])
    assert f'"blackhole 10.9.0.0/16" in namespace {network.client.name}' in remarks


def test_a_wrong_mac_address_is_a_fault_only_for_an_own_address(network):
    network.server.ip("address add 10.0.2.3 dev eth0")
    network.router.ip(*(f"neighbour add 10.0.2.{host} lladdr 02:00:00:00:09:09 dev east"
                        for host in (3, 4)))
    (found,) = network.diagnose(in_turn(traffic(network.client, "udp-send", "10.0.2.3", 9000, 20),
                                        traffic(network.client, "udp-send", "10.0.2.4", 9000, 30)))
    assert (found["subject"], found["packets"]) == ("wrong_mac", 20)
    assert (found["where"]["netns"], found["whose"]["source"]) == (network.server.name, CLIENT)


def test_syns_that_cannot_be_answered_count_once(network):
    listener = network.serve(network.server, "tcp-deaf", 80, 50)
    network.server.ip("route delete default")
    (found,) = network.diagnose(traffic(network.client, "tcp-syn", SERVER, 80, 12))
    assert (found["subject"], found["packets"]) == ("no_route", 12)
    assert "no route back" in found["title"] and found["whose"]["pid"] == listener.pid


def test_dropped_replies_name_their_port(network):
    network.serve(network.server, "tcp-deaf", 80, 50)
    network.router.run("nft", "add table t; add chain t c { type filter hook forward priority 0; "
                              "policy drop; }; add rule t c iifname west accept")
    (found,) = network.diagnose(traffic(network.client, "tcp-syn", SERVER, 80, 12))
    assert f"from {SERVER}:80" in found["whose"]["text"] and "established" in found["advice"]


def test_a_counter_that_was_loaded_is_not_cited(network):
    drop(network.server, "ip", "input", "udp dport 9000 counter")
    reload = ("flush ruleset; add table t; add chain t c { type filter hook input priority 0; };"
              "add rule t c udp dport 9000 counter packets 123456 bytes 1 drop")
    (found,) = network.diagnose(in_turn([*network.server.prefix, "nft", reload],
                                        traffic(network.client, "udp-send", SERVER, 9000, 50)))
    assert found["packets"] == 50 and "123," not in found["evidence"]


def test_a_neighbour_behind_a_dead_link(network):
    network.router.ip(f"neighbour delete {SERVER} dev east")
    network.server.ip("link set eth0 down")
    found = network.diagnose(traffic(network.client, "udp-send", SERVER, HEALTHY_PORT, 5))
    assert "on east, which has no carrier" in found[0]["title"], network.text()
