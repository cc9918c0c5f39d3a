"""A server tells a client without a certificate no more of processes than that could read."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (BUILD, PYTHON, TIMEOUT, count_ticks, events, export, need, need_root, report,
                     run, wait_for)
from scraping import parse
from serving import Keys

SECRET = "hunter2"
OWNER, STRANGER = 64101, 64102
FETCH = """import sys, urllib.request as u
print(u.build_opener(u.ProxyHandler({})).open(sys.argv[1]).read().decode(), end="")"""
PUBLIC = {"process." + name for name in
          "cpu_ns children_cpu_ns rss_bytes vms_bytes minor_faults major_faults threads".split()}
ALL = PUBLIC | {"process." + name for name in
                "read_bytes write_bytes syscall_read_bytes syscall_write_bytes fds".split()}
NONE = set()


def user(uid, capabilities="-all"):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
            f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]


def with_proc(options):
    return ["unshare", "--mount", "sh", "-c",
            f'mount -t proc -o {options} proc /proc && exec "$@"', "sh"]


def with_cgroups(file_system):
    return ["unshare", "--mount", "sh", "-c",
            'mount -t tmpfs none /sys/fs && mkdir /sys/fs/cgroup && '
            f'mount -t {file_system} none /sys/fs/cgroup && exec "$@"', "sh"]


@pytest.fixture(scope="module")
def program():
    """The build may be where other users cannot go."""
    need_root("other users and namespaces")
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        os.chmod(directory, 0o755)
        for path in [BUILD / "dpscope", *BUILD.glob("dpscope-*.so")]:
            shutil.copy(path, directory)
        yield Path(directory, "dpscope")


@pytest.fixture
def watched(spawn):
    process = spawn(*user(OWNER), "perl", "-e", "$| = 1; print qq(ready\\n); <STDIN>", SECRET,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


class Host:
    """A server on the fixed ports of a network namespace, and its clients."""

    def __init__(self, spawn, lab, program, *options, prefix=(), address="127.0.0.1"):
        lab.ip("link set lo up")
        self.lab, self.program = lab, program
        self.process = spawn(*lab.prefix, *prefix, program, "serve", "-i", "20ms", "--grpc",
                             address, "--metrics", address, *options, stderr=subprocess.PIPE,
                             text=True)
        said = ""
        assert any("for /metrics" in (said := said + line) for line in self.process.stderr), said

    def watch(self, client, *options, address="127.0.0.1", lab=None):
        """Leaves run.dps, and returns its rows."""
        done = (lab or self.lab).run(*client, self.program, "record", "-r", address, "-d", "40ms",
                                     "-o", "-", *options, text=False)
        Path("run.dps").write_bytes(done.stdout)
        return export("run.dps")

    def scrape(self, client, address="127.0.0.1", lab=None):
        return parse((lab or self.lab).run(*client, PYTHON, "-S", "-c", FETCH,
                                           f"http://{address}:19377/metrics").stdout)

    def shows(self, client, **where):
        """The metrics of processes that it gets, on which both listeners must agree."""
        watched = {row["metric"] for row in self.watch(client, **where)}
        scraped = {row["metric"] for row in self.scrape(client, **where)}
        assert "memory.used_bytes" in watched and "dpscope_memory_used_bytes" in scraped
        shown = {name for name in watched if name.startswith("process.")}
        assert ("process.info" in shown) == bool(shown)
        shown -= {"process.info"}
        assert {name.removesuffix("_total") for name in scraped if "_process_" in name} == {
            "dpscope_" + name.replace(".", "_").replace("_ns", "_seconds") for name in shown}
        return shown

    def stop(self):
        self.process.terminate()
        said = self.process.stderr.read()
        assert self.process.wait() == 0, said
        return said


@pytest.fixture
def serve(spawn, lab, program, watched):
    def start(*options, **more):
        return Host(spawn, lab, program, "-s", "memory", "-p", watched.pid, *options, **more)
    return start


def readable(client, pid):
    """What the kernel itself lets that client read."""
    script = f"for f in stat io; do cat /proc/{pid}/$f >/dev/null && echo $f; done; true"
    return {"": NONE, "stat": PUBLIC, "stat io": ALL}[
        " ".join(run(*client, "sh", "-c", script).stdout.split())]


CLIENTS = {
    "root": ([], ALL),
    "another user": (user(STRANGER), PUBLIC),
    "root without capabilities": (["setpriv", "--bounding-set=-all"], PUBLIC),
    "with a /proc of its own": (with_proc("nosuid") + user(STRANGER), PUBLIC),
    # Debian's unit for Prometheus has PrivateUsers=true.
    "root of a user namespace": (["unshare", "--user", "--map-root-user"], PUBLIC),
    "under hidepid": (with_proc("hidepid=2") + user(STRANGER), NONE),
    "root of a container": (["unshare", "--pid", "--fork", "--mount-proc"], NONE),
}


def test_each_client_gets_what_the_kernel_would_show_it(serve, watched):
    host = serve("--arguments")
    for who, (client, expected) in CLIENTS.items():
        assert readable(client, watched.pid) == expected, who
        assert host.shows(client) == expected, who
        assert (SECRET in str(export("run.dps"))) == bool(expected), who
        assert len(events("run.dps", "warning")) == (expected != ALL), who
    assert host.stop().count("left out for a client") == 2


@pytest.mark.parametrize("options", ["hidepid=1", "hidepid=2", "hidepid=ptraceable"])
def test_hidepid(serve, watched, options):
    host = serve(prefix=with_proc(options))
    inside = ["nsenter", "--mount", "--target", host.process.pid]
    assert readable(inside + user(STRANGER), watched.pid) == NONE
    assert host.shows(inside + user(STRANGER)) == NONE
    assert host.shows(inside) == ALL


def test_the_group_that_is_exempt_from_hidepid_is_a_privilege(serve):
    host = serve(prefix=with_proc(f"hidepid=2,gid={STRANGER}") + user(STRANGER))
    inside = ["nsenter", "--mount", "--target", host.process.pid]
    assert host.shows(inside + user(STRANGER + 1)) == NONE
    assert host.shows(inside + user(STRANGER)) >= PUBLIC


@pytest.mark.parametrize("capabilities, expected", [
    ("-all", ALL), ("+bpf", NONE), ("+sys_ptrace,+dac_read_search", PUBLIC)])
def test_a_server_that_is_not_root_on_a_host_without_cgroups(serve, capabilities, expected):
    host = serve(prefix=with_cgroups("tmpfs") + user(OWNER, capabilities))
    assert host.shows(user(STRANGER)) == expected


@pytest.fixture
def in_cgroup():
    """A prefix that runs a command in a new cgroup below ours."""
    ours = re.search("^0::(.*)", Path("/proc/self/cgroup").read_text(), re.M)
    path = f"/sys/fs/cgroup{ours[1] if ours else ''}/dpscope-test-{os.getpid()}"
    made = subprocess.run([*with_cgroups("cgroup2"), "mkdir", path], capture_output=True)
    need(made.returncode == 0, "needs a cgroup of its own")
    yield [*with_cgroups("cgroup2"), "sh", "-c", f'echo $$ >{path}/cgroup.procs && exec "$@"', "sh"]
    run(*with_cgroups("cgroup2"), "rmdir", path)


def test_a_server_that_may_not_trace_its_client_goes_by_the_cgroup(in_cgroup, serve, spawn):
    host = serve(prefix=with_cgroups("cgroup2") + user(OWNER, "+bpf"))
    for who in "root", "another user", "under hidepid", "root of a container":
        client, expected = CLIENTS[who]
        assert host.shows(in_cgroup + client) == expected, who

    confined = spawn(*in_cgroup, *CLIENTS["under hidepid"][0], "sh", "-c", "echo; read line",
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    confined.stdout.readline()
    assert host.shows(in_cgroup + user(STRANGER)) == NONE
    confined.communicate(b"\n")


def test_a_user_with_very_many_descriptors_shuts_out_nobody_else(serve, spawn):
    """Each search for this client is cut short, and the first uses up the reserve."""
    hoard = f"""if True:
        import os, resource, sys
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
        held = [os.dup(0) for _ in range(4000)]
        for _ in range(30):
            if not os.fork():
                os.read(0, 1)
                os._exit(0)
        exec({FETCH!r})"""
    host = serve()
    hoarder = spawn(*host.lab.prefix, *user(STRANGER), PYTHON, "-S", "-u", "-c", hoard,
                    "http://127.0.0.1:19377/metrics", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, text=True)
    hoarder.wait(TIMEOUT)
    assert host.shows(user(STRANGER + 1)) == PUBLIC
    page = hoarder.communicate(timeout=TIMEOUT)[0]
    assert "dpscope_memory_" in page and "dpscope_process_" not in page


def test_another_host_gets_no_process_unless_it_has_a_certificate(serve, lab, make_lab):
    far = make_lab()
    lab.ip(f"link set right netns {far.name}", "address add 192.0.2.1/24 dev left")
    far.ip("address add 192.0.2.2/24 dev right", "link set right up")
    far.await_carrier("right")
    host = serve(address="[::]")
    assert host.shows([], address="192.0.2.1", lab=far) == NONE
    assert host.shows([], address="192.0.2.1") == ALL
    lab.run("sysctl", "-qw", "net.ipv6.conf.lo.disable_ipv6=0")
    assert host.shows(user(STRANGER), address="[::1]") == PUBLIC
    host.stop()

    keys = Keys()
    rows = serve(*keys.serving, address="0.0.0.0").watch(
        [], *keys.asking, "--tls-name", "node1.test", address="192.0.2.1", lab=far)
    assert {row["metric"] for row in rows} >= ALL


def test_clients_of_each_kind_watch_at_once(spawn, lab, program, watched):
    host = Host(spawn, lab, program, "-s", "memory", "--match", SECRET)
    kinds = ["under hidepid", "root", "another user"]
    watchers = []
    for who in kinds:
        with open(who, "wb") as output:
            watchers.append(spawn(*lab.prefix, *CLIENTS[who][0], program, "record", "-q", "-r",
                                  "127.0.0.1", "-o", "-", stdout=output, stderr=subprocess.DEVNULL))
        wait_for(lambda: count_ticks(who), "its first sample")
    watched.kill()
    watched.wait()
    wait_for(lambda: all(events(who, "process.exit") for who in kinds[1:]), "the exit")
    for who, watcher in zip(kinds, watchers):
        watcher.terminate()
        assert watcher.wait() == 0
        shown = {row["metric"] for row in export(who) if row["metric"].startswith("process.")}
        assert shown - {"process.info"} == CLIENTS[who][1]
    assert {row["event"] for row in export(kinds[0], "--events")} == {"warning"}
    host.stop()


def test_a_path_that_only_root_can_read_is_not_served(spawn, lab, program):
    titled = spawn("perl", "-e", "$0 = 'db: shop'; $| = 1; print qq(ready\\n); <STDIN>",
                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    titled.stdout.readline()
    rows = Host(spawn, lab, program, "-p", titled.pid).watch(user(STRANGER))
    assert {row["labels"]["cmdline"] for row in rows if row["metric"] == "process.info"} == {"db:"}


@pytest.mark.parametrize("options", [[], ["--sample"]], ids=["of a process", "with their tasks"])
def test_perf_counts(serve, options):
    host = serve("-e", "context-switches", *options)
    for client, is_root in ([], True), (user(STRANGER), False):
        has_counts = is_root or bool(options)
        assert any(row["metric"] == "perf.count" for row in host.watch(client)) == has_counts
        assert any("_perf_" in row["metric"] for row in host.scrape(client)) == has_counts
        assert bool(events("run.dps", "perf.sample")) == (is_root and bool(options))


def test_the_holders_of_bpf_programs(spawn, lab, program):
    holder = spawn(*lab.prefix, BUILD / "tests" / "bpf-holder", BUILD / "tests" / "programs.bpf.o",
                   "dps_xdp_pass", "right", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    host = Host(spawn, lab, program, "-s", "bpf")
    wait_for(lambda: any(row["labels"].get("pid") == str(holder.pid) for row in host.scrape([])),
             "the holder")
    scraped = {row["metric"] for row in host.scrape(user(STRANGER))}
    assert "dpscope_bpf_runs_total" in scraped and "dpscope_bpf_holder_info" not in scraped


@pytest.mark.parametrize("options", [[], ["--addresses"]], ids=["default", "addresses"])
def test_addresses_and_rules_go_only_to_those_who_could_see_them(spawn, lab, program, options):
    lab.ip("address add 10.77.0.1/24 dev left", "route add blackhole 10.77.1.0/24")
    lab.run("nft", "-f", "-", input="table ip hidden { chain out { type filter hook output "
            "priority 0; ip daddr 10.77.0.1 udp dport 9 counter drop; }; }")
    lab.run("tc", "-batch", "-", input="qdisc add dev left clsact\n"
            "filter add dev left ingress u32 match ip src 10.77.2.2/32\n")
    host = Host(spawn, lab, program, "-s", "nic,drop,netns,socket,route,tc,firewall,cgroup",
                *options)
    spawn(*lab.prefix, PYTHON, "-SEc", """import contextlib, socket, subprocess, time
deaf, sender = (socket.socket(socket.AF_INET, socket.SOCK_DGRAM) for _ in range(2))
deaf.bind(("10.77.0.1", 7))
deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
for number in range(1000):
    for port in (7, 8, 9):
        with contextlib.suppress(OSError):
            sender.sendto(b"", ("10.77.0.1", port))
    subprocess.run(["ip", "route", "del" if number % 2 else "add", "10.77.3.0/24", "dev", "left"])
    time.sleep(0.03)""")

    def watched(client):
        rows = host.watch(client, "-d", "400ms")
        assert any(row["metric"] == "drop.place_packets" for row in rows)
        return str(rows), str(export("run.dps", "--events"))

    wait_for(lambda: "dpscope_drop_place_packets_total" in str(host.scrape([])), "a drop")
    rows, happened = watched([])
    assert "10.77.0.1" in rows and "hidden" in rows and "10.77.3.0" in happened
    assert ("10.77." in str(host.scrape([]))) == bool(options)
    stranger = user(STRANGER)
    for seen in (*watched(stranger), str(host.scrape(stranger))):
        assert not re.search(r"10\.77\.|hidden|u32|python", seen)
    host.stop()


EXCHANGE = """import socket, sys
open("/proc/self/comm", "w").write(sys.argv[1])
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as own:
    own.bind((sys.argv[2], 47113))
    own.settimeout(0.01)
    for _ in range(6000):
        own.sendto(b"", own.getsockname())
        own.recv(1)
        try:
            own.recv(1)
        except TimeoutError:
            pass"""


def test_followed_packets_give_a_stranger_only_the_latency_of_hops(spawn, lab, program):
    address = f"127.83.{os.getpid() // 250 % 250}.{os.getpid() % 250 + 1}"
    host = Host(spawn, lab, program, "-s", "memory", "--addresses", "--follow",
                f"udp port 47113 and host {address}")
    spawn(*lab.prefix, PYTHON, "-S", "-c", EXCHANGE, SECRET, address)

    def told(client):
        """All that it gets, with the recording's header and events."""
        rows = [*host.watch(client, "-d", "200ms"), *host.scrape(client)]
        return rows, str([rows, export("run.dps", "--events"), report("run.dps")])

    wait_for(lambda: told([]) and events("run.dps", "follow.packet"), "a followed packet")
    secrets = address, SECRET, "udp port"
    assert all(secret in told([])[1] for secret in secrets)
    assert all(secret in str(host.scrape([])) for secret in secrets)
    for who in "another user", "root of a container":
        rows, text = told(CLIENTS[who][0])
        assert not [secret for secret in secrets if secret in text], who
        assert {row["metric"] for row in rows if "follow" in row["metric"]} == {
            "follow.hop_packets", "follow.hop_ns",
            *(f"dpscope_follow_hop_seconds_{part}" for part in ("bucket", "sum", "count"))}
    host.stop()
