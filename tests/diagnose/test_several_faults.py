"""Nobody listens, a few packets, many faults at once, and hosts that have no fault."""
import json
import os
import shlex

import pytest

from faulty import CLIENT, CLIENT6, SERVER, SERVER6, traffic
from harness import BUILD, PYTHON
from losses import tc, udp_sender

# The tests of healthy hosts repeat so often.  With several runs they judge the whole machine.
RUNS = int(os.environ.get("DPSCOPE_HEALTHY_RUNS", 1))


def together(*commands):
    return ["sh", "-c", " & ".join(map(shlex.join, commands)) + " & wait"]


def summed_up(findings):
    return sorted((each["subject"], each["where"]["netns"], each["packets"]) for each in findings
                  if each["severity"] == "loss")


@pytest.mark.parametrize("tool, protocol, source, address", [
    ("udp-send", "udp", CLIENT, SERVER), ("tcp-syn", "tcp", CLIENT6, SERVER6)])
def test_nobody_listens(network6, tool, protocol, source, address):
    (found,) = network6.diagnose(traffic(network6.client, tool, address, 9000, 200))
    assert summed_up([found]) == [("no_socket", network6.server.name, 200)]
    assert "nobody listens" in found["title"] and found["where"]["interface"] == "eth0"
    whose = found["whose"]
    assert (whose["protocol"], whose["source"], whose["port"]) == (protocol, source, 9000)


def test_single_attempts_get_an_answer(network):
    client, router = network.client, network.router
    router.run("nft", "add table t; add chain t c { type filter hook forward priority 0; };"
                      "add rule t c tcp dport 81 reject")
    findings = network.diagnose(together(
        traffic(client, "tcp-syn", SERVER, 81, 1), traffic(client, "tcp-syn", SERVER, 82, 1),
        traffic(client, "tcp-syn", "10.7.7.7", 80, 1)))
    assert summed_up(findings) == [("firewall", router.name, 1), ("no_route", router.name, 1),
                                   ("no_socket", network.server.name, 1)], network.text()


def kernel_count(lab, name):
    counts = json.loads(lab.run("nstat", "-asjz", name).stdout)
    return counts["kernel"][name]


def plant_many_faults(network):
    client, router, server = network.labs
    droppers = BUILD / "tests" / "droppers.bpf.o"
    router.run("nft", "add table t; add chain t c { type filter hook forward priority 0; };"
                      "add rule t c udp dport 9001 counter drop")
    client.run("nft", "add table t; add chain t o { type filter hook output priority 0; };"
                      "add rule t o udp dport 9002 counter drop;"
                      "add chain t i { type filter hook input priority 0; };"
                      "add rule t i ip protocol icmp counter drop")
    router.ip("route add blackhole 10.8.0.0/16")
    router.run("sysctl", "-qw", "net.ipv4.conf.west.rp_filter=1",
               "net.ipv4.neigh.east.mcast_solicit=1", "net.ipv4.neigh.east.retrans_time_ms=50")
    client.ip("address add 10.6.0.1/32 dev lo")
    server.ip("link set eth0 mtu 1000", f"link set eth0 xdpgeneric obj {droppers} sec xdp")
    tc(client, "qdisc add dev eth0 root handle 1: htb",
       "class add dev eth0 parent 1: classid 1:1 htb rate 1gbit quantum 1500",
       "qdisc add dev eth0 parent 1:1 pfifo limit 0",
       "filter add dev eth0 parent 1: protocol ip u32 match ip dport 9004 0xffff flowid 1:1",
       "qdisc add dev eth0 clsact",
       f"filter add dev eth0 ingress bpf da object-file {droppers} section tc")
    network.serve(server, "udp-deaf", 9006)
    network.serve(server, "tcp-deaf", 9007, 2)


def test_many_faults_at_once_each_appear_once(network):
    """Several lose the same number, and the client drops the ICMP errors that answer them."""
    client, router, server = network.labs
    plant_many_faults(network)
    sends = [(SERVER, 9000, 100), (SERVER, 9001, 100), (SERVER, 9003, 100, 1200),
             (SERVER, 9004, 100), (SERVER, 9005, 100), (SERVER, 9006, 600), ("10.7.7.7", 9, 100),
             ("10.8.8.8", 9, 40), ("10.0.2.99", 9, 20), (SERVER, 9, 100, 64, "10.6.0.1")]
    command = together(*(traffic(client, "udp-send", *each) for each in sends),
                       [*client.prefix, *udp_sender((9002, 1, 70), address=SERVER)],
                       traffic(client, "tcp-syn", SERVER, 9007, 30),
                       traffic(server, "udp-send", CLIENT, 9000, 100))
    command[-1] += "; sleep 0.3"  # Until ARP has given up.
    assert summed_up(network.diagnose(command)) == sorted([
        ("firewall", client.name, 70), ("qdisc", client.name, 100), ("tc", client.name, 100),
        ("firewall", router.name, 100), ("no_route", router.name, 100),
        ("no_route", router.name, 40), ("size", router.name, 100), ("neighbour", router.name, 20),
        ("reverse_path", router.name, 100), ("xdp", server.name, 100),
        ("no_socket", server.name, 100),
        ("receive_buffer", server.name, kernel_count(server, "UdpRcvbufErrors")),
        ("listen_queue", server.name, kernel_count(server, "TcpExtListenDrops"))])


TCP_SERVER = """import socket
server = socket.create_server(("", 8000), backlog=1024)
print("ready", flush=True)
while True:
    with server.accept()[0] as peer:
        try:
            peer.sendall(b"hello")
            while peer.recv(1 << 20):
                pass
        except OSError:
            pass"""
STREAM = f"""import socket, time
with socket.create_connection(("{SERVER}", 8000)) as peer:
    peer.recv(5)
    end = time.monotonic() + 0.7
    while time.monotonic() < end:
        peer.sendall(bytes(1 << 20))"""
# Half of them are closed at once, so that the greeting finds no socket.
SHORT_CONNECTIONS = f"""import socket
for number in range(1500):
    with socket.create_connection(("{SERVER}", 8000)) as peer:
        if number % 2:
            peer.recv(5)"""
# With IPv6, each end announces itself while the other may be down or gone.
CHURN = """sysctl -qw net.ipv6.conf.default.disable_ipv6=0
for n in 1 2 3 4 5 6 7 8 9 10 11 12; do
    unshare -n sh -c "sysctl -qw net.ipv6.conf.default.disable_ipv6=0
        ip link add eth0 up type veth peer name v$n netns $$; sleep 0.$((n % 4 + 4))" &
done
sleep 0.3
for n in 1 2 3 4 5 6 7 8 9 10 11 12; do ip link set v$n up; done
wait"""


@pytest.mark.parametrize("load", ["idle", "stream", "short connections",
                                  "links that come and go"])
def test_a_healthy_host_has_no_losses(network, spawn, load):
    server = spawn(*network.server.prefix, PYTHON, "-c", TCP_SERVER, stdout=-1)
    server.stdout.readline()
    command = {"idle": ["sleep", "0.3"], "stream": [PYTHON, "-c", STREAM],
               "short connections": [PYTHON, "-c", SHORT_CONNECTIONS],
               "links that come and go": ["sh", "-c", CHURN]}[load]
    for _ in range(RUNS):
        findings = network.diagnose([*network.client.prefix, *command])
        if RUNS > 1:
            findings = network.result["findings"]
        assert [each for each in findings if each["severity"] == "loss"] == [], network.text()
