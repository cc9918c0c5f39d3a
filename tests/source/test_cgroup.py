"""The cgroup source, and the names of units, containers and pods.

The cgroups are real.  No runtime runs: the files under /run are stand-ins, in a private mount
namespace, with the layout and the annotations that the runtimes write."""
import json
import os
import random
from pathlib import Path

import pytest

from cgroups import IS_V2, own_cgroups  # noqa: F401
from harness import DPSCOPE, PYTHON, dpscope, one, report, run, select

SPIN = "while :; do :; done"
UID = "3f1c2a9e-8b7d-4e6f-9a1b-2c3d4e5f6a7b"
OTHER_UID = "0d4b5e6f-1111-4222-8333-444455556666"
CONTAINERD = "containerd/io.containerd.runtime.v2.task"
STORAGE = "containers/storage/overlay-containers"


def container_id(number):
    return random.Random(number).randbytes(32).hex()


def stand_in(path, content):
    path = Path("standin-run", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def containerd_config(container, pod):
    names = {"io.kubernetes.cri.sandbox-name": pod, "io.kubernetes.cri.sandbox-namespace": "shop"}
    if container:
        names["io.kubernetes.cri.container-name"] = container
    return {"process": {"env": ['A="io.kubernetes.cri.sandbox-name":"forged"']},
            "annotations": names}


def names_of(cgroups, mount_namespace, paths):
    """Makes the cgroups, and returns (unit, container, pod) for each."""
    made = {cgroups.make(path, 50_000): path for path in paths}
    Path("standin-run").mkdir(exist_ok=True)
    run(*mount_namespace, "sh", "-ec", 'mount --bind standin-run /run; exec "$@"', "-",
        DPSCOPE, "record", "-s", "cgroup", "--force", "-o", "run.dps", "--", "true")
    rows = [entry["labels"] for entry in select(report("run.dps")["series"], "cgroup.cpu_quota_ns")]
    return {made[row["cgroup"]]: tuple(row.get(key, "") for key in ("unit", "container", "pod"))
            for row in rows if row["cgroup"] in made}


def test_names_of_each_runtime_and_driver(cgroups, mount_namespace, spawn):
    ids = [container_id(number) for number in range(10)]
    stand_in(f"{CONTAINERD}/k8s.io/{ids[0]}/config.json", containerd_config("web", "web-0"))
    stand_in(f"{CONTAINERD}/k8s.io/{ids[1]}/config.json", containerd_config(None, "web-0"))
    stand_in(f"k3s/{CONTAINERD}/k8s.io/{ids[2]}/config.json", containerd_config("db", "db-0"))
    stand_in(f"{STORAGE}/{ids[3]}/userdata/config.json", json.dumps({"annotations": {
        "io.kubernetes.cri-o.Labels": json.dumps({"io.kubernetes.pod.name": "forged"}),
        "io.kubernetes.container.name": "dns", "io.kubernetes.pod.name": "dns-x",
        "io.kubernetes.pod.namespace": "kube-system"}}, indent="\t"))
    stand_in(f"{CONTAINERD}/default/{ids[4]}/config.json", {"annotations": {"nerdctl/name": "n"}})
    for number, place in ((5, STORAGE), (6, "user/1000/containers/overlay-containers")):
        conmon = spawn(PYTHON, "-c", "import time; time.sleep(60)", "-c", ids[number], "-n",
                       f"podman{number}")
        stand_in(f"{place}/{ids[number]}/userdata/conmon.pid", str(conmon.pid))
    # The pid has gone to another container's monitor.
    stand_in(f"{STORAGE}/{ids[7]}/userdata/conmon.pid", str(conmon.pid))

    pod = f"kubepods.slice/kubepods-burstable-pod{UID.replace('-', '_')}.slice"
    user = "user.slice/user-1000.slice/user@1000.service"
    expected = {
        "system.slice": ("system.slice", "", ""),
        "system.slice/nginx.service": ("nginx.service", "", ""),
        f"{user}/app.slice/sync.service": ("sync.service", "", ""),
        pod: ("", "", "shop/web-0"),
        f"{pod}/cri-containerd-{ids[0]}.scope": ("", "web", "shop/web-0"),
        f"{pod}/cri-containerd-{ids[1]}.scope": ("", "", "shop/web-0"),
        f"kubepods/besteffort/pod{'ab' * 16}/{ids[2]}": ("", "db", "shop/db-0"),
        f"kubepods/pod{'cd' * 16}/crio-{ids[3]}": ("", "dns", "kube-system/dns-x"),
        f"kubepods/pod{OTHER_UID}/{ids[8]}": ("", ids[8][:12], OTHER_UID),
        f"default/{ids[4]}": ("", "n", ""),
        f"machine.slice/libpod-{ids[5]}.scope/container": ("", "podman5", ""),
        f"machine.slice/libpod-conmon-{ids[5]}.scope": (f"libpod-conmon-{ids[5]}.scope", "", ""),
        f"{user}/user.slice/libpod-{ids[6]}.scope": ("user@1000.service", "podman6", ""),
        f"libpod_parent/libpod-{ids[7]}": ("", ids[7][:12], ""),
        f"docker/{ids[9]}": ("", ids[9][:12], ""),
        f"system.slice/docker-{ids[9]}.scope": ("", ids[9][:12], ""),
        "lxc/old": ("", "old", ""),
        "lxc.payload.c1/system.slice/cron.service": ("cron.service", "c1", ""),
        "lxc.monitor.c1": ("", "", ""),
        "machine.slice/systemd-nspawn@deb.service/payload":
            ("systemd-nspawn@deb.service", "deb", ""),
        r"machine.slice/machine-my\x2dbox.scope": (r"machine-my\x2dbox.scope", "my-box", ""),
        r"machine.slice/machine-qemu\x2d1\x2dvm.scope":
            (r"machine-qemu\x2d1\x2dvm.scope", "", ""),
    }
    assert names_of(cgroups, mount_namespace, expected) == expected


def test_files_that_are_damaged_or_not_to_be_trusted_leave_the_id(cgroups, mount_namespace):
    ids = [container_id(number) for number in range(40)]
    whole = json.dumps(containerd_config("web", "web-0"))
    files = [stand_in(f"{CONTAINERD}/k8s.io/{each}/config.json", "") for each in ids]
    files[0].unlink()
    os.mkfifo(files[0])
    files[1].unlink()
    files[1].symlink_to(os.path.relpath(stand_in("elsewhere.json", whole), files[1].parent))
    os.lchown(files[1], 65534, 65534)
    files[2].write_text(" " * (2 << 20) + whole)
    rng = random.Random(1)
    for file in files[3:]:
        file.write_text(whole[:rng.randrange(len(whole))] + rng.choice(["", "\\", "\0", "\n"]))
    names = names_of(cgroups, mount_namespace, ids)
    assert [names[each] for each in ids[:3]] == [("", each[:12], "") for each in ids[:3]]
    for each in ids[3:]:
        assert names[each][1] in ("web", each[:12], "") and names[each][2] in ("shop/web-0", "")


@pytest.mark.vm_ci
def test_a_cgroup_that_command_makes_counts_from_zero(cgroups):
    cgroups.make()
    cgroups.make("idle", 30_000)
    late = cgroups.directory("late")
    dpscope("record", "-s", "cgroup", "-i", "100ms", "-o", "run.dps", "--", "sh", "-ec",
            f"mkdir {late}; echo 10000 > {cgroups.limit_file('late')};"
            f"sh -c 'echo $$ > {late}/cgroup.procs; {SPIN}' & spinner=$!;"
            f"until grep -qE 'nr_throttled ([7-9]|..+)$' {late}/cpu.stat; do sleep 0.1; done;"
            "kill $spinner; wait $spinner || true; sleep 0.5")
    summary, stat = report("run.dps"), cgroups.stat("late")

    def figure(metric, key="total", name="late"):
        return one(summary["series"], f"cgroup.cpu_{metric}", cgroup=f"{cgroups.top}/{name}")[key]

    assert figure("throttled_periods") == stat["nr_throttled"]
    assert figure("throttled_ns") == (stat["throttled_usec"] * 1000 if IS_V2
                                      else stat["throttled_time"])
    assert (figure("quota_ns", "peak"), figure("period_ns", "peak")) == (10e6, 100e6)
    assert (figure("quota_ns", "peak", "idle"), figure("throttled_periods", name="idle")) \
        == (30e6, 0)
    if (late / "cpu.pressure").exists():
        assert figure("pressure_some_ns") > 0
    (found,) = [each for each in summary["findings"] if each["subject"].startswith(cgroups.top)]
    assert (found["kind"], found["subject"]) == ("cgroup_throttled", f"{cgroups.top}/late")
    assert "10% of a CPU" in found["title"]
