"""Qdiscs, tc filters and tcx programs that drop, beside a healthy flow."""
import json
import shlex
import subprocess

import pytest

from faulty import CLIENT, SERVER, SERVER6, traffic
from harness import BUILD, IN_GUEST, DPSCOPE, PYTHON, events, need, report
from losses import NO_PRIVILEGE, qdiscs, tc

DROPPERS = BUILD / "tests" / "droppers.bpf.o"
PROGRAM = "dps_tc_drop_port_9000"
CROWD = 16  # From so many namespaces on, those without trouble are read less.
DROPPER = f"bpf da object-file {DROPPERS} section tc"
BYSTANDER = f"bpf da object-file {DROPPERS} section classifier"


def port(number):
    return f"protocol ip u32 match ip protocol 17 0xff match ip dport {number} 0xffff"


def send(network, *batches, address=SERVER, size=64):
    """A shell command that sends, for each (port, count), that many datagrams from the client."""
    return "; ".join(shlex.join(traffic(network.client, "udp-send", address, number, count, size))
                     for number, count in batches)


def sh(*commands):
    return ["sh", "-c", "; ".join(commands)]


def in_router(network, command):
    return f"{shlex.join(network.router.prefix)} {command}"


def told(finding, *keys):
    facts = {**finding["where"], **finding["whose"]}
    return finding["subject"], finding["packets"], *(facts.get(key) for key in keys)


def classes(network, *ports):
    """Gives each port a class of its own, which sends next to nothing.  The rest goes around."""
    tc(network.router, "qdisc add dev east root handle 1: htb direct_qlen 1000")
    for number in ports:
        network.serve(network.server, "udp-sink", number)
        tc(network.router,
           f"class add dev east parent 1: classid 1:{number} htb rate 8bit burst 1 cburst 1",
           f"filter add dev east parent 1: pref 1 {port(number)} flowid 1:{number}")


def drops_of(lab, interface, handle):
    return sum(each["drops"] for each in qdiscs(lab, interface) if each["handle"] == handle)


def need_qdisc(network, kind):
    done = subprocess.run([*network.server.prefix, "tc", "qdisc", "add", "dev", "lo", "root", kind],
                          capture_output=True)
    if done.returncode and not IN_GUEST:
        pytest.skip(f"this kernel has no {kind}, so only the guests of scripts/test-vm run this")
    assert done.returncode == 0, done.stderr


@pytest.fixture
def hold(network, spawn):
    def hold(name):
        holder = spawn(*network.router.prefix, BUILD / "tests" / "bpf-holder", DROPPERS, name,
                       "west", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        line = holder.stdout.readline()
        need(line, "the kernel has no tcx")
        return int(line)
    return hold


def test_a_shaper_that_dropped_before_the_run(network):
    network.serve(network.server, "udp-sink", 9000)
    tc(network.router, "qdisc add dev east root handle 1: htb",
       "class add dev east parent 1: classid 1:1 htb rate 1gbit",
       "qdisc add dev east parent 1:1 handle 7: tbf rate 8bit burst 1600 limit 3000",
       f"filter add dev east parent 1: {port(9000)} flowid 1:1")
    network.client.run(*sh(send(network, (9000, 100))))
    found = network.diagnose(sh(send(network, (9000, 300))))
    assert [told(each, "netns", "interface", "qdisc", "handle", "rate", "limit_bytes", "source",
                 "port") for each in found] == [
        ("qdisc", 300, network.router.name, "east", "tbf", "7:", "8bit", 3000, CLIENT, 9000)
    ], network.text()
    assert found[0]["where"]["backlog_packets"] == qdiscs(network.router, "east")[1]["qlen"]


def test_two_classes_that_drop_alike_get_their_own_flows(network):
    network.router.ip("link set east txqueuelen 10")
    classes(network, 9000, 9001)
    tc(network.router, "qdisc add dev east parent 1:9000 handle 2: pfifo limit 5")
    network.client.run(*sh(send(network, (9000, 20), (9001, 20))))
    found = network.diagnose(sh(send(network, (9000, 120), (9001, 120))))
    assert {told(each, "qdisc", "class", "rate", "port") for each in found} == {
        ("qdisc", 120, "pfifo", None, "8bit", 9000), ("qdisc", 120, "htb", "1:9001", "8bit", 9001)
    }, network.text()
    assert len(found) == 2


def test_a_packet_that_is_larger_than_the_burst(network):
    tc(network.router, "qdisc add dev east root tbf rate 100mbit burst 1000 limit 100k")
    found = network.diagnose(sh(send(network, (9000, 40), size=1200)))
    assert [told(each, "port") for each in found] == [("qdisc", 40, 9000)], network.text()
    assert "1242 bytes" in found[0]["advice"]


def test_the_setting_that_dropped_is_named_though_it_has_changed(network):
    classes(network, 9000)
    change = "tc qdisc %s dev east parent 1:9000 handle 2: pfifo limit %d"
    found = network.diagnose(sh(in_router(network, change % ("add", 0)), send(network, (9000, 50)),
                                in_router(network, change % ("change", 99)),
                                in_router(network, "tc qdisc delete dev east parent 1:9000")))
    assert [told(each, "limit_packets") for each in found] == [("qdisc", 50, 0)], network.text()
    assert [each["change"] for each in events("diagnose.dps", "qdisc.change")
            if each.get("netns") == network.router.name] == [
        "qdisc pfifo 2: was added to east: limit 0p",
        "qdisc pfifo 2: was changed on east: limit 99p", "qdisc pfifo 2: was removed from east"]


STREAM = """import socket, sys
with socket.create_server(("", 9000)) as server:
    print("ready", flush=True)
    peer = server.accept()[0]
    while peer.recv(1 << 20):
        pass"""

UPLOAD = f"""import socket
with socket.create_connection(("{SERVER}", 9000), 20) as peer:
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
    peer.sendall(bytes(1 << 18))
    peer.shutdown(socket.SHUT_WR)
    peer.recv(1)"""


@pytest.mark.skipif(not IN_GUEST, reason="some hosts fire no tracepoint for what a timer sends")
def test_segments_of_tcp_count_as_the_shaper_counts_them(network):
    server = network.spawn(*network.server.prefix, PYTHON, "-c", STREAM, stdout=subprocess.PIPE)
    server.stdout.readline()
    tc(network.router, "qdisc add dev east root handle 1: htb",
       "class add dev east parent 1: classid 1:1 htb rate 1gbit",
       "qdisc add dev east parent 1:1 handle 7: tbf rate 8mbit burst 4k limit 6k",
       "filter add dev east parent 1: protocol ip u32 match ip protocol 6 0xff flowid 1:1")
    found = network.diagnose([*network.client.prefix, PYTHON, "-c", UPLOAD])
    assert told(found[0], "qdisc", "rate", "protocol") == (
        "qdisc", drops_of(network.router, "east", "7:"), "tbf", "8Mbit", "tcp"), network.text()
    assert [each["subject"] for each in found if each["kind"] == "drops"] == ["qdisc"]
    assert "TCP sends these again" in found[0]["evidence"]


@pytest.mark.parametrize("interface, direction, address",
                         [("west", "ingress", SERVER), ("east", "egress", SERVER6)])
def test_a_program_in_a_filter(network6, interface, direction, address):
    network, other = network6, "egress" if direction == "ingress" else "ingress"
    tc(network.router, f"qdisc add dev {interface} clsact",
       f"filter add dev {interface} {direction} pref 3 {DROPPER}",
       f"filter add dev {interface} {other} pref 3 {BYSTANDER}")
    shown = network.router.run("tc", "-j", "filter", "show", "dev", interface, direction).stdout
    found = network.diagnose(sh(send(network, (9000, 70), address=address)))
    assert [told(each, "interface", "direction", "program", "program_id", "filter", "destination")
            for each in found] == [
        ("tc", 70, interface, direction, PROGRAM, json.loads(shown)[1]["options"]["prog"]["id"],
         "bpf pref 3 handle 0x1", address)], network.text()


def test_of_two_programs_neither_is_blamed_alone(network):
    tc(network.router, "qdisc add dev west clsact", f"filter add dev west ingress {DROPPER}",
       f"filter add dev west ingress {BYSTANDER}")
    (found,) = network.diagnose(sh(send(network, (9000, 30))))
    assert told(found, "program") == ("tc", 30, None) and "one of 2" in found["title"]
    assert {each.split()[1] for each in found["where"]["candidates"]} == {PROGRAM, "dps_tc_next"}


def test_a_tcx_program_is_told_from_a_filter_beside_it(network, hold):
    tc(network.router, "qdisc add dev west clsact", f"filter add dev west ingress {BYSTANDER}")
    program = hold(PROGRAM)
    found = network.diagnose(sh(send(network, (9000, 45))))
    assert [told(each, "hook", "program", "program_id", "port") for each in found] == [
        ("tc", 45, "tcx", PROGRAM, program, 9000)], network.text()


def test_a_tcx_program_and_a_redirect_drop_at_once(network, hold):
    network.router.ip("link add spare type veth peer name idle")
    tc(network.router, "qdisc add dev west ingress",
       f"filter add dev west ingress pref 5 {port(9001)} action mirred egress redirect dev spare")
    hold(PROGRAM)
    found = network.diagnose(sh(send(network, (9000, 60), (9001, 60))))
    assert sorted(told(each, "port", "program", "action") for each in found) == [
        ("tc", 60, 9000, PROGRAM, None), ("tc", 60, 9001, None, "mirred egress redirect dev spare")
    ], network.text()
    assert any("spare, which is down" in each["title"] for each in found)


def test_a_shared_block_drops_on_two_interfaces(network):
    tc(network.router, *(f"qdisc add dev {name} ingress_block 22 ingress"
                         for name in ("west", "east")), f"filter add block 22 pref 1 {DROPPER}")
    back = shlex.join(traffic(network.server, "udp-send", CLIENT, 9000, 20))
    found = network.diagnose(sh(send(network, (9000, 50)), back))
    assert [told(each, "interface", "program", "filter") for each in found] == [
        ("tc", count, name, PROGRAM, "bpf pref 1 handle 0x1 block 22")
        for count, name in ((50, "west"), (20, "east"))], network.text()


def test_a_filter_that_comes_and_goes(network):
    found = network.diagnose(sh(
        in_router(network, "tc qdisc add dev west clsact"),
        in_router(network, f"tc filter add dev west ingress pref 4 {DROPPER}"),
        send(network, (9000, 25)), in_router(network, "tc qdisc delete dev west clsact")))
    assert [told(each, "filter") for each in found] == [("tc", 25, "bpf pref 4 handle 0x1")]
    assert any(each["change"].startswith("filter bpf pref 4") and each["interface"] == "west"
               for each in events("diagnose.dps", "tc.change"))


def test_counters_alone_name_the_qdisc_and_the_filter(network):
    classes(network, 9001)
    tc(network.router, "qdisc add dev east parent 1:9001 handle 2: pfifo limit 0",
       "qdisc add dev west clsact", f"filter add dev west ingress {DROPPER}")
    recorder = network.spawn(*network.router.prefix, *NO_PRIVILEGE, DPSCOPE, "diagnose", "-o",
                             "run.dps", "--", "sh", "-c", "echo; read line",
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    recorder.stdout.readline()
    network.client.run(*sh(send(network, (9000, 80), (9001, 30))))
    recorder.communicate("\n")
    found = [each for each in report("run.dps")["findings"] if each["kind"] == "drops"]
    assert [told(each, "interface", "direction", "qdisc") for each in found] == [
        ("tc", 80, "west", "ingress", "clsact"), ("qdisc", 30, "east", "egress", "pfifo")]
    assert found[0]["where"]["program"] == "droppers.bpf.o:[tc]"


@pytest.mark.vm_ci
def test_netem_that_loses_and_netem_that_is_full(network):
    need_qdisc(network, "netem")
    classes(network, 9000, 9001)
    tc(network.router, "class change dev east classid 1:9000 htb rate 1gbit",
       "class change dev east classid 1:9001 htb rate 1gbit",
       "qdisc add dev east parent 1:9000 handle 2: netem loss 30%",
       "qdisc add dev east parent 1:9001 handle 3: netem delay 200s limit 10")
    found = network.diagnose(sh(send(network, (9000, 200), (9001, 160))))
    assert [told(each, "qdisc", "handle", "port", "loss_percent") for each in found] == [
        ("qdisc", 150, "netem", "3:", 9001, None),
        ("qdisc", drops_of(network.router, "east", "2:"), "netem", "2:", 9000, 30)], network.text()
    assert found[0]["title"].endswith("its queue was full")
    assert found[1]["title"].endswith("it is set to lose 30%")


@pytest.mark.vm_ci
def test_flower_gact_and_police(network):
    need_qdisc(network, "netem")
    flower = "protocol ip flower ip_proto udp dst_port"
    tc(network.router, "qdisc add dev west clsact", "qdisc add dev east root handle 1: htb",
       f"filter add dev west ingress pref 1 {flower} 9000 dst_ip 10.0.2.0/24 action drop",
       f"filter add dev west ingress pref 2 {port(9001)} police rate 1mbit burst 9k mtu 500 drop",
       f"filter add dev east parent 1: pref 3 {flower} 9002 action drop")
    found = network.diagnose(sh(send(network, (9000, 40), (9001, 40), (9002, 20), size=900)))
    assert sorted(told(each, "port", "interface", "filter") for each in found) == [
        ("tc", 20, 9002, "east", "flower pref 3 handle 0x1"),
        ("tc", 40, 9000, "west", "flower pref 1 handle 0x1"),
        ("tc", 40, 9001, "west", "u32 pref 2 handle 800::800")], network.text()
    assert sum("policer with the rate 1Mbit" in each["title"] for each in found) == 1


def test_codel_drops_as_it_sends(network):
    need_qdisc(network, "fq_codel")
    classes(network, 9000)
    tc(network.router, "class change dev east classid 1:9000 htb rate 400kbit",
       "qdisc add dev east parent 1:9000 handle 2: fq_codel interval 10ms limit 100")
    await_empty = in_router(network, "sh -c 'until tc -s qdisc show dev east root | "
                                     "grep -q \"backlog 0b\"; do sleep 0.1; done'")
    found = network.diagnose(sh(send(network, (9000, 400), size=1000), await_empty))
    assert [told(each, "qdisc", "rate", "port") for each in found] == [
        ("qdisc", drops_of(network.router, "east", "2:"), "fq_codel", "400Kbit", 9000)
    ], network.text()


def test_a_quiet_namespace_among_many_has_its_counts_from_the_start(network, make_lab, hold):
    for _ in range(CROWD):
        make_lab()
    network.router.ip("link add spare type veth peer name idle")
    classes(network, 9002)
    tc(network.router, "qdisc add dev east parent 1:9002 handle 2: pfifo limit 0",
       "qdisc add dev west ingress",
       f"filter add dev west ingress {port(9001)} action mirred egress redirect dev spare")
    hold(PROGRAM)
    batches = (9000, 60), (9001, 50), (9002, 40)
    network.client.run(*sh(send(network, *batches)))
    found = network.diagnose(sh(send(network, *batches)))
    assert sorted(told(each, "port", "hook") for each in found) == [
        ("qdisc", 40, 9002, None), ("tc", 50, 9001, "tc"), ("tc", 60, 9000, "tcx")], network.text()
