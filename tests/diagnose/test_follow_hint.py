"""The command that ends a finding, pasted into a shell while the planted fault lasts."""
import json
import os
import shlex

from faulty import SERVER, SERVER6, traffic
from harness import DPSCOPE, PYTHON, run
from sockets import in_turn

RAW = """
import socket, sys
address, protocol, count = sys.argv[1:]
s = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_RAW,
                  int(protocol))
for number in range(int(count)):
    s.sendto(bytes([128 if ":" in address else 8, 0, 0, 0, 0, 1, 0, number]), (address, 0))
"""


def raw(lab, address, protocol, count):
    """For ICMP these are echo requests."""
    return [*lab.prefix, PYTHON, "-SEc", RAW, address, protocol, count]


def paste(finding, command):
    """Returns the paths that the finding's command shows while `command` runs."""
    search = f"{os.path.dirname(DPSCOPE)}:{os.environ['PATH']}"
    line = f"{finding['follow']} --json -- {shlex.join(command)}"
    return json.loads(run("sh", "-c", line, env={**os.environ, "PATH": search}).stdout)["paths"]


def test_each_command_shows_the_drops_of_its_finding_and_nothing_else(network6):
    net, client = network6, network6.client
    net.router.ip("route add blackhole fd00:9::/32")
    net.router.run("tc", "qdisc", "add", "dev", "east", "root", "handle", "1:", "htb")
    net.router.run("tc", "class", "add", "dev", "east", "classid", "1:1", "htb", "rate", "1gbit")
    net.router.run("tc", "qdisc", "add", "dev", "east", "parent", "1:1", "pfifo", "limit", 0)
    net.router.run("tc", *"filter add dev east protocol ip u32 match ip protocol 47 0xff "
                          "flowid 1:1".split())
    net.server.run("nft", "table inet t { chain c { type filter hook input priority 0; "
                          "tcp dport { 22, 23 } drop; icmp type echo-request drop; }; }")
    faults = {
        50: [traffic(client, "udp-send", SERVER, 9000, 50)],
        40: [traffic(client, "tcp-syn", SERVER6, port, 20) for port in (22, 23)],
        30: [raw(client, "fd00:9::1", 58, 30)],
        25: [raw(client, SERVER, 47, 25)],
        20: [raw(client, SERVER, 1, 20)],
    }
    command = in_turn(*(words for senders in faults.values() for words in senders))
    findings = net.diagnose(command)
    assert [finding["packets"] for finding in findings] == list(faults), net.text()
    for finding in findings:
        paths = paste(finding, command)
        assert [(path["packets"], path["end"]["kind"], path["end"]["netns"]) for path in paths] == [
            (finding["packets"], "dropped", finding["where"]["netns"])], finding["follow"]


def test_diagnose_shows_the_paths_that_it_is_asked_for(network):
    send = traffic(network.client, "udp-send", SERVER, 9000, 30)
    options = "--follow", f"udp and dst host {SERVER} and dst port 9000"
    (finding,) = network.diagnose(send, *options)
    assert [path["packets"] for path in network.result["paths"]] == [finding["packets"]] == [30]
    text = run(DPSCOPE, "diagnose", *options, "--", *send).stdout
    assert "\n30 packets " in text and f"{network.router.name}/west" in text, text
