"""Faults at sockets.  The expected counts are what was sent less what the receiver got, or what the
kernel tells the receiver itself."""
import json
import shlex
import subprocess
from pathlib import Path

import pytest

from faulty import CLIENT, CLIENT6, SERVER, SERVER6, traffic
from harness import DPSCOPE, IN_GUEST, run
from losses import NO_PRIVILEGE
from sockets import command, count_of, counter, in_turn, sock_diag, start  # noqa: F401


def udp_to(network, port, count, address=SERVER):
    return traffic(network.client, "udp-send", address, port, count)


def syn_to(network, port, count, address=SERVER):
    return traffic(network.client, "tcp-syn", address, port, count)


def by_port(findings):
    assert len({entry["whose"]["port"] for entry in findings}) == len(findings)
    return {entry["whose"]["port"]: entry for entry in findings}


def test_each_deaf_receiver_has_its_own_finding(network6, spawn):
    net = network6
    receivers = {
        9000: start(spawn, net.server, "udp", "0.0.0.0", 9000, "buffer=50000"),
        9001: start(spawn, net.server, "udp", "::", 9001),
        9002: start(spawn, net.server, "udp", SERVER6, 9002),
    }
    # This one has the same port at another address, and gets nothing.
    start(spawn, net.server, "udp", "::1", 9002)
    # What was dropped before the run is no part of it.
    run(*udp_to(net, 9001, 200))
    n_before = counter(net.server, "UdpRcvbufErrors")

    findings = net.diagnose(in_turn(udp_to(net, 9000, 1000), udp_to(net, 9001, 300),
                                    udp_to(net, 9002, 200, SERVER6)))
    first, found = findings[0], by_port(findings)
    sent = {9000: 1000, 9001: 500 - n_before, 9002: 200}
    assert {port: (entry["subject"], entry["packets"], entry["whose"]["pid"])
            for port, entry in found.items()} == {
        port: ("receive_buffer", sent[port] - count_of(process), process.pid)
        for port, process in receivers.items()}, net.text()
    assert first["where"]["netns"] == net.server.name and first["where"]["interface"] == "eth0"
    assert first["whose"]["source"] == CLIENT and found[9002]["whose"]["source"] == CLIENT6
    assert first["whose"]["buffer_bytes"] == 100000
    assert "which read nothing" in first["whose"]["text"]


def test_a_slow_reader_is_not_said_to_read_nothing(network, spawn):
    receiver = start(spawn, network.server, "udp", "::", 9000, "slow")
    (finding,) = network.diagnose(in_turn(udp_to(network, 9000, 1000), ["sleep", 0.7]))
    assert finding["packets"] == 1000 - count_of(receiver)
    assert "which read too slowly" in finding["whose"]["text"], network.text()


def test_a_group_names_the_member_that_dropped(network, spawn):
    members = [start(spawn, network.server, "udp", "::", 9000, "reuse") for _ in range(3)]
    (finding,) = network.diagnose(udp_to(network, 9000, 300))
    ((pid, received),) = [(member.pid, n) for member in members if (n := count_of(member))]
    assert (finding["packets"], finding["whose"]["pid"]) == (300 - received, pid)
    assert finding["whose"]["sockets"] == 3


def test_a_filter_is_no_full_buffer(network, spawn):
    receiver = start(spawn, network.server, "udp", "::", 9000, "filter")
    findings = network.diagnose(udp_to(network, 9000, 100))
    assert [(entry["subject"], entry["packets"], entry["whose"]["pid"]) for entry in findings] == [
        ("socket_filter", 100, receiver.pid)], network.text()


def test_each_full_listener_has_its_own_finding(network, spawn):
    network.server.run("sysctl", "-qw", "net.core.somaxconn=6")
    listeners = {80: start(spawn, network.server, "listener", 80, 2),
                 81: start(spawn, network.server, "listener", 81, 100)}
    start(spawn, network.server, "listener", 82, 5)
    found = by_port(network.diagnose(
        in_turn(syn_to(network, 80, 60), syn_to(network, 81, 40), syn_to(network, 82, 2))))
    assert {port: (entry["subject"], entry["packets"], entry["whose"]["pid"])
            for port, entry in found.items()} == {
        port: ("listen_queue", count_of(process), process.pid)
        for port, process in listeners.items()}, network.text()
    assert [found[port]["whose"]["backlog_limit"] for port in (80, 81)] == [2, 6]
    assert ["somaxconn" in found[port]["whose"]["text"] for port in (80, 81)] == [False, True]
    assert found[80]["whose"]["waiting_clients"] == [CLIENT]
    assert "which accepted nothing" in found[80]["whose"]["text"]


def test_a_full_syn_queue_is_told_from_a_full_accept_queue(network, spawn):
    network.server.run("sysctl", "-qw", "net.ipv4.tcp_syncookies=0")
    network.server.ip("neighbour replace 10.0.2.254 lladdr 02:00:00:00:09:09 dev eth0")
    listener = start(spawn, network.server, "listener", 80, 4)
    finding = network.diagnose(syn_to(network, 80, 40))[0]
    assert "SYN queue is full" in finding["title"], network.text()
    assert (finding["packets"], finding["whose"]["pid"]) == (count_of(listener), listener.pid)


def test_without_privilege_the_sockets_counters_tell(network, spawn):
    options = {9000: [], 9001: [], 9002: ["filter"]}
    receivers = {port: start(spawn, network.server, "udp", "::", port, *more, prefix=NO_PRIVILEGE)
                 for port, more in options.items()}
    sent = {9000: 200, 9001: 100, 9002: 300}
    sends = [traffic(network.server, "udp-send", "127.0.0.1", port, count)[4:]
             for port, count in sent.items()]
    done = network.server.run(*NO_PRIVILEGE, DPSCOPE, "diagnose", "--json", "--", *in_turn(*sends))
    found = by_port([entry for entry in json.loads(done.stdout)["findings"]
                     if entry["subject"] == "receive_buffer"])
    assert {port: (entry["packets"], entry["whose"]["pid"]) for port, entry in found.items()} == {
        port: (sent[port] - count_of(receivers[port]), receivers[port].pid)
        for port in (9000, 9001)}


def test_a_reader_that_holds_a_zero_window_is_a_limit(network, spawn):
    reader = start(spawn, network.server, "tcp-reader", 5001, "deaf")
    writer = start(spawn, network.client, "tcp-writer", SERVER, 5001, 60)
    (finding,) = network.diagnose(["sleep", "1.3"])
    assert (finding["kind"], finding["severity"]) == ("tcp_zero_window", "limit"), network.text()
    assert finding["where"]["netns"] == network.server.name
    whose = finding["whose"]
    assert (whose["pid"], whose["port"], whose["source_pid"]) == (reader.pid, 5001, writer.pid)

    # From the sender's side alone, it is the peer's fault.
    (finding,) = network.diagnose(["true"], "--netns", network.client.name)
    assert "the peer holds a zero window" in finding["title"]
    assert (finding["whose"]["pid"], finding["whose"]["destination"]) == (writer.pid, SERVER)


def test_a_bulk_transfer_is_healthy(network, spawn):
    start(spawn, network.server, "tcp-reader", 5001, "reads")
    findings = network.diagnose(command(network.client, "tcp-writer", SERVER, 5001, 1))
    assert [entry for entry in findings if entry["severity"] != "hint"] == [], network.text()


@pytest.mark.skipif(IN_GUEST, reason="an emulated machine sends too few segments in that time")
def test_retransmits_have_their_peer_unless_a_drop_here_explains_them(network, spawn):
    network.client.ip("link set eth0 gso_max_segs 1")
    rules = ("table ip t { chain c { type filter hook forward priority 0; "
             "tcp dport 5001 numgen inc mod 25 0 counter drop; }; }")
    network.router.run("nft", rules)
    start(spawn, network.server, "tcp-reader", 5001, "reads")
    writer = start(spawn, network.client, "tcp-writer", SERVER, 5001, 60)

    findings = network.diagnose(["sleep", "0.6"])
    assert {(entry["kind"], entry["subject"]) for entry in findings} == {("drops", "firewall")}

    (finding,) = network.diagnose(["sleep", "0.6"], "--netns", network.client.name)
    assert (finding["kind"], finding["subject"]) == ("tcp_retransmits", network.client.name)
    assert finding["follow"] == f"dpscope follow 'tcp and dst host {SERVER} and dst port 5001'"
    whose = finding["whose"]
    assert (whose["pid"], whose["destination"], whose["port"]) == (writer.pid, SERVER, 5001)
    assert 0 < whose["retransmits"] <= counter(network.client, "TcpRetransSegs")
    assert whose["rtt_ns"] > 0


def test_the_sender_of_dropped_packets_is_named(network, spawn):
    sender = spawn(*traffic(network.client, "udp-steady", SERVER, 9000), stdout=subprocess.DEVNULL)
    finding = network.diagnose(["sleep", "0.6"])[0]
    assert (finding["subject"], finding["whose"]["source_pid"]) == ("no_socket", sender.pid)


def test_a_connected_socket_gets_only_its_peers_packets(network, spawn):
    everyone = start(spawn, network.server, "udp", "0.0.0.0", 9000, "reuse")
    connected = start(spawn, network.server, "udp", "0.0.0.0", 9000, "reuse", f"peer={CLIENT}")
    findings = network.diagnose(in_turn(command(network.client, "udp-from", 9000, SERVER, 300),
                                        udp_to(network, 9000, 100)))
    assert [(entry["packets"], entry["whose"]["pid"]) for entry in findings] == [
        (300 - count_of(connected), connected.pid), (100 - count_of(everyone), everyone.pid)]


def test_a_receiver_may_come_and_go_with_its_namespace(make_lab):
    lab = make_lab()
    lab.close()
    receiver = shlex.join(command(lab, "udp", "127.0.0.1", 9000))
    sender = shlex.join(traffic(lab, "udp-send", "127.0.0.1", 9000, 2000))
    script = (f"ip netns add {lab.name}; ip -n {lab.name} link set lo up; mkfifo back; "
              f"(read ready; {sender}; echo; read count; echo $count >count) <back | "
              f"{receiver} >back; ip netns delete {lab.name}")
    done = run(DPSCOPE, "diagnose", "--json", "--", "sh", "-ec", script)
    (finding,) = [entry for entry in json.loads(done.stdout)["findings"]
                  if entry["where"].get("netns") == lab.name]
    assert finding["packets"] == 2000 - int(Path("count").read_text())
    assert finding["whose"]["process"].startswith("python")
