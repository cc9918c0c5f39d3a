"""The drop source, against drops that the tests provoke in namespaces of their own."""
import json

import pytest

from faulty import traffic
from harness import DPSCOPE, PYTHON, Recorder, dpscope, events, one, report, run, select, wait_for

# It prints how many datagrams the small socket did take.
FAULTS = """
import socket
for family, host, count in ((socket.AF_INET, "127.0.0.1", 700), (socket.AF_INET6, "::1", 300)):
    sender = socket.socket(family, socket.SOCK_DGRAM)
    for _ in range(count):
        sender.sendto(b"x", (host, 9))

deaf = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
deaf.bind(("::1", 0))
for _ in range(200):
    sender.sendto(b"x" * 1000, deaf.getsockname())
deaf.setblocking(False)
taken = 0
try:
    while deaf.recv(2000):
        taken += 1
except BlockingIOError:
    print(taken)

listener = socket.create_server(("127.0.0.1", 0), backlog=0)
accepted = socket.create_connection(listener.getsockname())
for _ in range(5):
    with socket.socket() as client:
        client.setblocking(False)
        client.connect_ex(listener.getsockname())

for _ in range(3):
    try:
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"x", ("192.0.2.1", 9))
    except OSError:
        pass
"""


def test_provoked_drops_are_counted_by_reason_and_by_protocol(make_lab, spawn):
    lab, quiet = make_lab(), make_lab()
    lab.run("sysctl", "-qw", "net.ipv6.conf.lo.disable_ipv6=0")
    lab.ip("link set lo up")
    recorder = Recorder(spawn, "-s", "drop", "--netns", f"{lab.name},{quiet.name}")
    n_lost = 200 - int(lab.run(PYTHON, "-c", FAULTS).stdout)
    recorder.stop()

    series = report("run.dps")["series"]
    # Reasons are of the whole host, where others may find no socket either.
    assert 1000 <= one(series, "drop.packets", reason="NO_SOCKET")["total"] < 1100
    assert one(series, "drop.packets", reason="SOCKET_RCVBUFF")["total"] == n_lost > 100
    expected = {"udp_no_ports": 1000, "udp_receive_buffer_errors": n_lost, "udp_errors": n_lost,
                "tcp_listen_overflows": 5, "tcp_listen_drops": 5, "ip_no_routes": 3,
                "tcp_errors": 0}
    for name, count in expected.items():
        assert one(series, f"drop.{name}", netns=lab.name)["total"] == count, name
        assert one(series, f"drop.{name}", netns=quiet.name)["total"] == 0
    kernel = json.loads(lab.run("nstat", "-asj", "TcpOutSegs").stdout)["kernel"]
    assert one(series, "drop.tcp_sent_segments", netns=lab.name)["total"] == kernel["TcpOutSegs"]


@pytest.mark.vm_ci
def test_this_kernel_loads_the_program_that_finds_places_and_flows(lab):
    lab.ip("link set lo up")
    dpscope("record", "-s", "drop", "-o", "run.dps", "--",
            *traffic(lab, "udp-send", "127.0.0.1", 9, 40))
    flow = one(report("run.dps")["series"], "drop.flow_packets", netns=lab.name, interface="lo",
               reason="NO_SOCKET", destination="127.0.0.1", destination_port=9)
    assert flow["total"] == 40 and "udp" in flow["labels"]["function"]


def test_it_keeps_no_namespace_and_no_program_alive(make_lab, spawn):
    lab, peer = make_lab(), make_lab()
    lab.ip(f"link add here type veth peer name there netns {peer.name}")
    recorder = Recorder(spawn, "-s", "drop", "--netns", lab.name)
    assert "dpscope_drops" in run("bpftool", "prog").stdout
    assert "dpscope_reasons" in run("bpftool", "map").stdout
    lab.close()
    wait_for(lambda: "there" not in peer.run("ip", "link").stdout, "the namespace to go")
    recorder.process.kill()
    wait_for(lambda: "dpscope_drops" not in run("bpftool", "prog").stdout, "the program to go")
    wait_for(lambda: "dpscope_reasons" not in run("bpftool", "map").stdout, "the map to go")


def test_without_privilege_it_reads_the_protocols_and_says_so(lab):
    done = lab.run("setpriv", "--bounding-set=-all", "--inh-caps=-all", DPSCOPE, "record", "-s",
                   "drop", "-o", "run.dps", "--", "true")
    assert "libbpf" not in done.stderr
    assert "run as root" in events("run.dps", "warning")[0]["message"]
    series = report("run.dps")["series"]
    assert one(series, "drop.udp_no_ports")["total"] == 0 and not select(series, "drop.packets")


def test_listing_the_source_loads_no_program(lab):
    trace = run("strace", "-f", "-e", "trace=bpf,openat", "-E", "ASAN_OPTIONS=detect_leaks=0",
                DPSCOPE, "list", "sources", "drop")
    assert trace.stdout.split()[:2] == ["drop", "available"]
    assert "openat(" in trace.stderr
    assert "bpf(" not in trace.stderr and "/sys/kernel/btf" not in trace.stderr


def test_an_absent_namespace_is_an_error():
    done = dpscope("top", "--once", "-s", "drop", "--netns", "dps-none", status=1)
    assert "cannot open network namespace dps-none" in done.stderr


def test_without_btf_it_reads_the_protocols_and_says_so(lab):
    script = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    done = lab.run("unshare", "--mount", "sh", "-c", script, "sh", DPSCOPE, "record", "-s", "drop",
                   "-o", "run.dps", "--", "true")
    assert "the kernel has no BTF" in events("run.dps", "warning")[0]["message"]
    assert "libbpf" not in done.stderr
    series = report("run.dps")["series"]
    assert one(series, "drop.udp_no_ports")["total"] == 0 and not select(series, "drop.packets")
