"""diagnose finds a loss in any namespace, and calls that by the name that people know."""
import json
import os
import shlex
import subprocess

from cgroups import own_cgroups  # noqa: F401
from faulty import TRAFFIC, traffic
from harness import DPSCOPE, PYTHON, dpscope, need_root, one, readings, report, run

SEND = shlex.join([PYTHON, "-SE", TRAFFIC, "udp-send", "127.0.0.1", "9"])


def diagnose(*command, prefix=()):
    done = run(*prefix, DPSCOPE, "diagnose", "--json", "-o", "run.dps", "--", *command)
    assert not done.stderr
    return json.loads(done.stdout)["findings"]


def places_of(findings, count):
    return [entry["where"] for entry in findings if entry.get("packets") == count]


def test_a_namespace_that_the_command_makes_and_deletes(make_lab):
    lab = make_lab()
    lab.close()
    findings = diagnose("sh", "-c", f"ip netns add {lab.name}; ip -n {lab.name} link set lo up; "
                        f"ip netns exec {lab.name} {SEND} 137; ip netns delete {lab.name}")
    assert [where["netns"] for where in places_of(findings, 137)] == [lab.name]


def test_namespaces_that_follow_each_other_with_one_inode_number(make_lab):
    labs = [make_lab() for _ in range(3)]
    script = ""
    for count, lab in enumerate(labs, 151):
        lab.close()
        script += (f"ip netns add {lab.name}; ip -n {lab.name} link set lo up; "
                   f"ip netns exec {lab.name} {SEND} {count}; "
                   f"ip netns delete {lab.name}; sleep 0.4\n")
    findings = diagnose("sh", "-c", script)
    for count, lab in enumerate(labs, 151):
        assert [where["netns"] for where in places_of(findings, count)] == [lab.name]


def test_a_namespace_of_a_process_alone():
    need_root("network namespaces")
    script = f"ip link set lo up; echo $$ > pid; {SEND} 139; sleep 0.3; true"
    (where,) = places_of(diagnose("unshare", "--net", "sh", "-c", script), 139)
    with open("pid") as pid:
        assert where["netns"] == f"sh[{int(pid.read())}]"


def test_a_namespace_is_known_by_its_pod_container_or_unit(make_lab, spawn, cgroups):
    lab, uid = make_lab(), "3f1c2a9e-8b7d-4e6f-9a1b-2c3d4e5f6a7b"
    unshare = ["unshare", "--net"]
    homes = {161: (lab.prefix, f"kubepods/pod{uid}/{'ab' * 32}"), 162: (unshare, "lxc.payload.db"),
             163: (unshare, "system.slice/dns.service"), 164: (unshare, "system.slice/dns.service")}
    sends = []
    for count, (prefix, cgroup) in homes.items():
        process = spawn(*prefix, "sh", "-c", "ip link set lo up; echo; exec sleep 60",
                        stdout=subprocess.PIPE)
        process.stdout.readline()
        cgroups.make(cgroup)
        cgroups.enter(cgroup, process.pid)
        sends.append(f"nsenter --net --target {process.pid} {SEND} {count}")
    findings = diagnose("sh", "-c", "; ".join(sends))

    (pod,), (container,), (unit,), (twin,) = (places_of(findings, count) for count in homes)
    assert (pod["netns"], pod["pod"]) == (lab.name, uid)
    assert f"namespace {lab.name} (pod {uid})" in pod["text"]
    assert container["netns"] == container["container"] == "db"
    unit, twin = sorted((unit, twin), key=lambda where: where["netns"])
    assert unit["netns"] == unit["unit"] == twin["unit"] == "dns.service"
    assert twin["netns"] == f"dns.service#{twin['netns_inode']}"


def test_our_own_namespace_has_its_name_under_ip_netns_exec(make_lab):
    lab = make_lab()
    lab.ip("link set lo up")
    (where,) = places_of(diagnose("sh", "-c", f"{SEND} 141", prefix=lab.prefix), 141)
    assert where["netns"] == lab.name and f"namespace {lab.name}" in where["text"]
    assert where["netns_inode"] == os.stat(f"/run/netns/{lab.name}").st_ino


def test_the_drop_source_names_namespaces_without_netns(make_lab):
    lab = make_lab()
    lab.ip("link set lo up")
    dpscope("record", "-s", "drop", "-o", "run.dps", "--", *lab.prefix, *shlex.split(SEND), 143)
    assert [where["netns"] for where in places_of(report("run.dps")["findings"], 143)] == [lab.name]
    assert set(readings("run.dps", "drop.udp_no_ports", "netns")) == {None}


def test_among_many_namespaces_the_quiet_are_spared_and_no_loss_is_missed(make_lab, spawn):
    """A listener's overflow passes no tracepoint, so only the last read is sure to see it."""
    labs = [make_lab() for _ in range(40)]
    full, noisy, quiet = labs[17], labs[23], labs[31]
    for lab in (full, noisy):
        lab.ip("link set lo up")
    server = spawn(*traffic(full, "tcp-deaf", 8080, 1), stdout=subprocess.PIPE, text=True)
    assert server.stdout.readline() == "ready\n"
    steps = [traffic(noisy, "udp-send", "127.0.0.1", 9, 149), ["sleep", "1"],
             traffic(full, "tcp-syn", "127.0.0.1", 8080, 53)]
    findings = diagnose("sh", "-c", "; ".join(map(shlex.join, steps)))

    counters = full.run("cat", "/proc/net/netstat").stdout.splitlines()
    n_drops = int(dict(zip(counters[0].split(), counters[1].split()))["ListenDrops"])
    assert [where["netns"] for where in places_of(findings, 149)] == [noisy.name]
    assert [where["netns"] for where in places_of(findings, n_drops)] == [full.name]
    series = report("run.dps")["series"]
    assert one(series, "drop.udp_no_ports", netns=noisy.name)["total"] == 149
    values = readings("run.dps", "drop.udp_no_ports", "netns")
    assert 2 <= len(values[quiet.name]) < len(values[None]) / 2 + 2
