"""Directories and archives as the input of `dpscope flows`.

The sos-shaped bundle holds real output of Open vSwitch and OVN.  The layouts of must-gather and of
sos collect are stand-ins, which have that output under the names that those tools' sources give.
"""
import bz2
import csv
import functools
import gzip
import io
import json
import lzma
import os
import random
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
import zstandard

from flows import DATA, by_cause, counted, database, dp, flows, of, ovn, parsed
from harness import DPSCOPE, TESTS, need, run

SOS = DATA / "bundle" / "ovn-25.03.tar.xz"
COMMANDS = "sos_commands/openvswitch/"
BR_INT = COMMANDS + "ovs-ofctl_-O_OpenFlow15_dump-flows_br-int"
BR_EX = COMMANDS + "ovs-ofctl_-O_OpenFlow15_dump-flows_br-ex"
DATAPATH = COMMANDS + "ovs-appctl_dpctl.dump-flows_-m_system_ovs-system"
SOUTH, NORTH = "var/lib/ovn/ovnsb_db.db", "var/lib/ovn/ovnnb_db.db"
HEADER = "NXST_FLOW reply (xid=0x4):\n"
PACKERS = {"tar": bytes, "gz": functools.partial(gzip.compress, compresslevel=1),
           "bz2": functools.partial(bz2.compress, compresslevel=1), "zst": zstandard.compress,
           "xz": functools.partial(lzma.compress, preset=0)}


@functools.cache
def report():
    """The files of the real bundle, by their paths below its directory."""
    with tarfile.open(SOS) as archive:
        return {member.name.partition("/")[2]: archive.extractfile(member).read()
                for member in archive if member.isfile()}


def under(prefix, files):
    return {prefix + name: data for name, data in files.items()}


def without(files, pattern):
    return {name: data for name, data in files.items() if not re.search(pattern, name)}


def as_bytes(data):
    return data if isinstance(data, bytes) else data.encode()


def tar(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(data))
            archive.addfile(member, io.BytesIO(as_bytes(data)))
    return out.getvalue()


def saved(data, name="bundle.tar"):
    Path(name).write_bytes(data)
    return name


def folder(files, name="folder"):
    for path, data in files.items():
        Path(name, path).parent.mkdir(parents=True, exist_ok=True)
        Path(name, path).write_bytes(as_bytes(data))
    return name


def read(source, *args, **options):
    """Bytes go through a pipe.  The notices are put on one line."""
    if isinstance(source, bytes):
        done = flows(source, *args, **options)
    else:
        done = flows(b"", "-i", source, *args, **options)
    done.stderr = " ".join(done.stderr.split())
    return done


def packets(source, *args):
    """The counter of each flow that was read."""
    text = read(source, *args, "console").stdout
    return sorted(map(int, re.findall(r"\b(?:n_packets=|packets:)(\d+)", text)))


def expected_packets(*texts):
    return sorted(int(count) for text in texts
                  for count in re.findall(rb"\b(?:n_packets=|packets:)(\d+)", as_bytes(text)))


def dump(count, version=None, actions="drop"):
    header = f"OFPST_FLOW reply (OF{version}) (xid=0x2):\n" if version else HEADER
    return header + of("priority=1", actions, packets=count)


def has_names(done):
    return "ACL deny1: outport" in done.stdout


@pytest.mark.parametrize("form", [*PACKERS, "zip", "directory"])
def test_every_form_gives_the_best_dump_of_each_bridge(form):
    files = under("sosreport-node1/", report())
    expected = expected_packets(report()[BR_INT], report()[BR_EX])
    if form == "directory":
        assert packets(folder(files)) == packets("folder/sosreport-node1/") == expected
        return
    if form == "zip":
        with zipfile.ZipFile("made.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    data = Path("made.zip").read_bytes() if form == "zip" else PACKERS[form](tar(files))
    assert packets(saved(data, "no-extension")) == packets(data) == expected


def test_the_databases_name_the_drops_without_options():
    done = read(SOS, "drops")
    assert has_names(done)
    assert ("node1: found flows of br-ex, br-int; ports, groups, meters, datapath flows, "
            "conntrack, both OVN databases") in done.stderr
    causes = json.loads(read(SOS, "--bridge", "br-int", "drops", "--json").stdout)["causes"]
    assert sum(by_cause(causes).values()) == 200
    assert max(map(len, flows(b"", "-i", SOS).stderr.splitlines())) <= 80


@pytest.mark.parametrize("view", ["summary", "drops", "json", "console", "tree", "graph", "html"])
def test_datapath_views_read_the_datapath_dump(view):
    assert read(SOS, "datapath", view).stdout
    if view == "console":
        assert packets(SOS, "datapath") == expected_packets(report()[DATAPATH])


def test_a_bundle_with_only_datapath_flows_shows_those():
    files = {name: report()[name] for name in (DATAPATH, SOUTH)}
    assert packets(tar(files)) == packets(saved(tar(files))) == expected_packets(files[DATAPATH])
    assert "no dump of openflow flows" in read(tar(files), "logic", status=1).stderr.lower()


def test_whole_and_verbose_datapath_dumps_win():
    ufid = "ufid:4bef4ec3-2d21-4837-8b9e-ba860d49fef9, "
    parts = {"ovs-dpctl_dump-flows_--name_-m_type_ovs": ufid + dp(port=1, packets=1),
             "ovs-dpctl_dump-flows_--name_-m_type_offloaded": ufid + dp(port=2, packets=2)}
    whole = {"ovs-appctl_dpctl.dump-flows_-m_system_ovs-system": ufid + dp(packets=3),
             "ovs-dpctl_dump-flows": dp(packets=4)}
    assert packets(tar(under(COMMANDS, parts | whole))) == [3]
    assert packets(tar(under(COMMANDS, parts))) == [1, 2]


@pytest.mark.parametrize("seed", range(4))
def test_the_highest_version_wins_in_any_order(seed):
    failure = "ovs-ofctl: br0: failed to connect to socket (Broken pipe)\n"
    files = [("ovs-ofctl_dump-flows_br0", dump(10)),
             ("ovs-ofctl_-O_OpenFlow13_dump-flows_br0", dump(13, "1.3")),
             ("ovs-ofctl_-O_OpenFlow14_dump-flows_br0", dump(14, "1.4")),
             ("ovs-ofctl_-O_OpenFlow15_dump-flows_br0", failure),
             ("ovs-ofctl_-O_OpenFlow12_dump-flows_br0", ""),
             ("ovs-appctl_bridge.dump-flows_--offload-stats_br0",
              "duration=6s, n_packets=99, n_bytes=0, priority=1,actions=drop\n"),
             ("ovs-ofctl_dump-flows_my_bridge", dump(7)),
             ("ovs-ofctl_dump-flows_br-dead", failure)]
    random.Random(seed).shuffle(files)
    data = tar(under(COMMANDS, dict(files)))
    assert packets(data) == [7, 14]
    assert packets(data, "--bridge", "my_bridge") == [7]
    assert "there are no flows of br-dead" in read(data).stderr


def test_what_only_quotes_flows_is_ignored():
    stamp = "2026-01-01T10:00:00.000Z|00001|vconn|DBG|unix#1: sent (Success): "
    noise = {"ovs-vswitchd.log": stamp + dump(1),
             "old.log.gz": gzip.compress((stamp + dump(2)).encode()),
             "collect": "#!/bin/sh\ncat <<END\n" + dump(3) + "END\n",
             "notes.txt": "We looked at this for a long while, and found nothing.\n" * 5 + of(),
             "var/log/messages": dump(4), "etc/flows.db": dump(5), "core": bytes(range(256)) * 9,
             "messages": "Jan  5 10:00:00 node1 agent[7]: " + of(),
             "pods/current.log": "I0105 10:00:00.1 7 ovs.go:9] stdout: " + json.dumps(dump(7)),
             "trace.txt": ovn("trace"), "empty": ""}
    assert packets(folder(noise | {"br0.txt": dump(6)})) == [6]
    assert "has no dump of flows (expected a sos report" in read(tar(noise), status=1).stderr


@pytest.mark.parametrize("name", ["br-int.txt", "br-int.flows", "flows_br-int.log", "br_int-of13",
                                  "br-int/flows.txt", "flows/br-int.txt.gz",
                                  "ovs-ofctl-dump-flows-br-int.txt", "hv1-br-int-before.txt"])
def test_a_folder_of_pastes_names_its_bridges(name):
    data = gzip.compress(dump(1).encode()) if name.endswith(".gz") else dump(1)
    other = "hv1-br-ex.txt" if name.startswith("hv1") else "br-ex.txt"
    assert packets(folder({name: data, other: dump(2)}), "--bridge", "br-int") == [1]


def test_pastes_are_read_as_people_save_them():
    prompt = "[root@node1 ~]# ovs-ofctl "
    files = {"a.txt": f"\ufeff{prompt}dump-flows br-int\n{dump(1)}".replace("\n", "\r\n"),
             "b.txt": f"{prompt}-O OpenFlow15 dump-flows br-int\n{dump(2, '1.5')}".encode("utf-16"),
             "c.txt": f"{prompt}dump-flows br-ex\n{dump(3)}{prompt}dump-flows br-tun\n{dump(4)}",
             "br-phy.txt": "    " + of(packets=5).strip()}
    assert packets(folder(files)) == [2, 3, 4, 5]
    assert packets("folder", "--bridge", "br-tun") == [4]


def test_every_form_of_a_paste_is_found_in_a_folder():
    with open(DATA / "pasted" / "expected.tsv") as table:
        rows = list(csv.reader(table, delimiter="\t"))[1:]
    assert len(rows) > 20
    for name, _, n_flows, *_ in rows:
        data = tar({"paste": (DATA / "pasted" / name).read_bytes()})
        assert len(parsed(data)) == int(n_flows), name


def test_of_two_equal_pastes_the_newer_is_used_and_named():
    folder({"br0-before.txt": dump(1), "br0-after.txt": dump(2)})
    os.utime("folder/br0-before.txt", (1, 1))
    assert packets("folder") == [2]
    assert "the newest is used: br0-after.txt" in read("folder").stderr


@pytest.mark.parametrize("names", [
    [f"sosreport-{host}-01234567-2026-01-05-abcdefg/{COMMANDS}ovs-ofctl_dump-flows_br0"
     for host in ("worker-1", "worker-10")],
    [f"sosreport-{host}-20170105120000/{COMMANDS}ovs-ofctl_dump-flows_br0"
     for host in ("worker-1", "worker-10")],
    ["worker-1/br0.txt", "worker-10/flows/br0.txt"],
    ["worker-1-br0.txt", "br0_worker-10.txt"],
    [f"network_logs/{host}_ovs-node-{pod}_ovs_ofctl_dump_flows_br0"
     for host, pod in (("worker-1", "aaaaa"), ("worker-10", "bbbbb"))],
    [f"{host}/bug-report-20260105120000/ovs-ofctl-dump-flows.out"
     for host in ("worker-1", "worker-10")],
], ids=["sos", "old sos", "directories", "names", "must-gather", "bugtool"])
def test_several_hosts_are_listed_and_never_mixed(names):
    data = tar({names[0]: dump(1), names[1]: dump(10)})
    assert ("has 2 hosts: worker-1, worker-10 (choose one with --host NAME)"
            in read(data, status=1).stderr)
    assert packets(data, "--host", "worker-1") == [1]
    assert packets(saved(data), "--host", "worker-10") == [10]
    assert "only of: worker-1, worker-10" in read(data, "--host", "worker", status=1).stderr


def test_prompts_and_plain_directories_tell_hosts_apart():
    data = tar({f"{n}.txt": f"root@{host}:~# ovs-ofctl dump-flows br0\n{dump(n)}"
                for n, host in enumerate(["alpha", "beta"])})
    assert "2 hosts: alpha, beta" in read(data, status=1).stderr
    assert packets(data, "--host", "beta") == [1]
    data = tar({"case/alpha/br0.txt": dump(1), "case/beta/br0.txt": dump(2)})
    assert packets(data, "--host", "beta") == [2]


def test_two_reports_of_one_host_go_by_their_directories():
    roots = [f"sosreport-node1-2026-01-0{day}-abcdefg" for day in (1, 2)]
    data = tar({f"{root}/{BR_INT}": dump(n) for n, root in enumerate(roots)})
    assert ", ".join(roots) in read(data, "--host", "node1", status=1).stderr
    assert packets(data, "--host", roots[1]) == [1]


def test_standin_sos_collect_keeps_each_hosts_databases_to_itself():
    reports = {"compute-0": without(report(), "ovn.b_db"), "controller-0": report()}
    data = tar({f"sos-collector-2026-01-05-abcde/sosreport-{host}-2026-01-05-abcdefg.tar.xz":
                PACKERS["xz"](tar(under(f"sosreport-{host}-2026-01-05-abcdefg/", files)))
                for host, files in reports.items()})
    assert has_names(read(data, "--host", "controller-0", "drops"))
    done = read(data, "--host", "compute-0", "drops")
    assert not has_names(done)
    assert "no Southbound database (not used: that of controller-0)" in done.stderr


def zoned(name, zone):
    """A database as ovn-kubernetes leaves it with interconnect, by way of ovsdb-tool."""
    need(shutil.which("ovsdb-tool"), "needs ovsdb-tool")
    path = database(name)
    schema, table = {"sb": ("OVN_Southbound", "SB_Global"),
                     "nb": ("OVN_Northbound", "NB_Global")}[name]
    run("ovsdb-tool", "transact", path, json.dumps([schema, {
        "op": "mutate", "table": table, "where": [],
        "mutations": [["options", "insert", ["map", [["name", zone]]]]]}]))
    return Path(path).read_bytes()


@pytest.mark.parametrize("through_pipe", [False, True])
def test_standin_must_gather_pairs_each_node_with_its_pods_databases(through_pipe):
    store = {"ovnkube-node-aaaaa_sbdb": report()[SOUTH], "ovnkube-node-aaaaa_nbdb": report()[NORTH],
             "ovnkube-node-bbbbb_sbdb": Path(database("sb")).read_bytes(),
             "ovnkube-node-bbbbb_nbdb": Path(database("nb")).read_bytes()}
    data = tar(under("must-gather.local.1/quay-io-sha256-0a1b/network_logs/", {
        "ovnk_database_store.tar.gz": gzip.compress(tar(under("ovnk_database_store/", store)), 1),
        "worker-0_ovnkube-node-aaaaa_ovs_ofctl_dump_flows_br_int": report()[BR_INT],
        "worker-1_ovnkube-node-bbbbb_ovs_ofctl_dump_flows_br_int": ovn("of-default")}))
    source = data if through_pipe else saved(data)
    assert "2 hosts: worker-0, worker-1" in read(source, status=1).stderr
    for host in ("worker-0", "worker-1", "ovnkube-node-bbbbb"):
        done = read(source, "--host", host, "--bridge", "br-int", "drops")
        assert has_names(done) and "warning" not in done.stderr and "cookie" not in done.stderr


def test_standin_must_gather_beside_a_sos_report_is_matched_by_zone():
    store = {f"ovnkube-node-bbbbb_{name}db": zoned(name, "worker-1.example.org")
             for name in ("sb", "nb")}
    store |= {"ovnkube-node-aaaaa_sbdb": report()[SOUTH]}
    gather = {"must-gather/network_logs/ovnk_database_store.tar.gz": gzip.compress(tar(store), 1)}
    sos = {"sosreport-worker-1-2026-01-05-abcdefg/" + BR_INT: ovn("of-15")}
    done = read(folder(gather | sos), "drops")
    assert has_names(done) and "cookie" not in done.stderr
    assert "it has only both OVN databases" in read(
        tar(gather), "--host", "worker-1", status=1).stderr
    assert "ACL: to-lport" in read(saved(tar(sos)), "-i", saved(tar(gather), "gather.tar"),
                                   "--host", "worker-1", "logic").stdout


def test_standin_must_gather_shares_the_clustered_databases_of_its_leader():
    need(shutil.which("ovsdb-tool"), "needs ovsdb-tool")
    files = {f"worker-{n}_ovs-node-{n}aaaa_ovs_ofctl_dump_flows_br_int": ovn("of-default")
             for n in (0, 1)}
    for name in ("sb", "nb"):
        run("ovsdb-tool", "create-cluster", f"{name}.raft", database(name), "unix:raft.sock")
        files[f"leader_{name}db.gz"] = gzip.compress(Path(f"{name}.raft").read_bytes(), 1)
    assert has_names(read(tar(under("gather/network_logs/", files)), "--host", "worker-1", "drops"))


def test_a_database_in_use_beats_its_backup_and_an_option_beats_both():
    other = Path(database("sb")).read_bytes()
    assert has_names(read(tar(report() | {SOUTH + ".backup20.27.0-1234": other}), "drops"))
    data = tar(report() | {SOUTH: other})
    assert not has_names(read(data, "drops"))
    assert has_names(read(data, "--ovnsb-db", saved(report()[SOUTH], "own.db"), "drops"))


@pytest.mark.parametrize("name", [SOUTH, NORTH])
def test_a_damaged_database_is_a_warning_and_only_where_it_is_used(name):
    data = tar(report() | {name: report()[name].replace(b'"tables":{', b'"tables":}', 1)})
    done = read(data, "drops")
    assert "warning" in done.stderr and name in done.stderr and "200" in done.stdout
    for view in (["json"], ["console"], ["tree"]):
        assert "warning" not in read(data, *view).stderr


def test_what_sos_has_cut_is_said():
    files = {"sos_strings/ovn_central/var.lib.ovn.ovnsb_db.db.tailed": report()[SOUTH][-9999:],
             "sos_strings/openvswitch/ovs-ofctl_dump-flows_br-int.tailed": report()[BR_INT][9999:]}
    notices = read(tar(files), "drops").stderr
    assert "only a part of the flows is in ovs-ofctl_dump-flows_br-int.tailed" in notices
    assert "sos has kept only the end of the Southbound database" in notices


def test_a_trace_says_what_the_bundle_lacks():
    done = read(tar({"br0.txt": dump(1, actions="group:1")}), "trace", "in_port=1")
    for gap in ("no ports of br0", "no groups of br0", "only OpenFlow 1.0"):
        assert gap in done.stderr


def test_two_bundles_are_compared_bridge_by_bridge():
    for name, more in (("old", ""), ("new", of("priority=7,arp"))):
        saved(tar({f"{name}/br0.txt": dump(1), f"{name}/br1.txt": dump(1) + more}), name)
    assert read("old", "-i", "new", "diff").stdout.count("priority=7,arp") == 1
    assert "priority=7" not in read("old", "-i", "new", "--bridge", "br0", "diff").stdout
    assert "diff takes two inputs" in read("old", "diff", status=2).stderr


@pytest.mark.parametrize("form", PACKERS)
def test_a_cut_or_changed_archive_is_refused_with_the_place(form):
    rng = random.Random(form)
    text = HEADER + "".join(of(f"reg0={rng.getrandbits(32)}") for _ in range(12000))
    data = PACKERS[form](tar({"br0.txt": dump(1), "br1.txt": text}))
    for cut in (len(data) * 2 // 3, len(data) - (3 if form != "tar" else 11000)):
        assert re.search(r"cut: damaged \w+ data: (it ends too early|truncated)",
                         read(saved(data[:cut], "cut"), status=1).stderr)
    if form in ("tar", "gz"):
        assert "the last member reached is br1.txt" in read(data[:-11000], status=1).stderr
    if form == "gz":
        changed = data[:-8] + bytes([data[-8] ^ 1]) + data[-7:]
        assert "damaged gzip data: incorrect data check" in read(changed, status=1).stderr
    if form == "tar":
        assert "it ends too early" in read(data[:1024], status=1).stderr


def test_damage_within_a_member_costs_only_that_member():
    rng = random.Random(1)
    text = HEADER.replace("NXST_FLOW reply", "OFPST_FLOW reply (OF1.5)") + "".join(
        of(f"reg0={rng.getrandbits(32)}") for _ in range(2000))
    data = tar({"br0.txt": dump(1), "br0-of15.txt.gz": gzip.compress(text.encode())[:-9],
                "more.tar": tar({"br1.txt": dump(2), "br2.txt": text})[:-20000]})
    assert packets(saved(data)) == [1]
    notices = read("bundle.tar").stderr
    assert "bundle.tar/br0-of15.txt.gz: damaged gzip" in notices
    assert "bundle.tar/more.tar: damaged tar" in notices


def test_random_damage_never_crashes():
    rng = random.Random(7)
    inner = gzip.compress(tar({"br1.txt": dump(2)}), mtime=0)
    data = tar({"a/br0.txt": dump(1), "a/flows.tgz": inner, "a/sb.db": report()[SOUTH][:900]})
    for _ in range(60):
        changed = bytearray(data[:rng.choice([4096, len(data)])])
        for _ in range(rng.randint(1, 4)):
            changed[rng.randrange(3600)] = rng.randrange(256)
        done = subprocess.run([DPSCOPE, "flows"], input=changed, capture_output=True, timeout=30)
        assert done.returncode in (0, 1), done.stderr


def test_a_name_is_only_a_label():
    for name in ("../br0.txt", f"{Path.cwd()}/made/br0.txt", "\x1b[2J\n/br0.txt"):
        done = read(tar({name: dump(1) + " cookie=0x1, duration=\n"}))
        assert "br0" in done.stderr and "\x1b" not in done.stderr + done.stdout
    assert os.listdir() == [] and not Path("../br0.txt").exists()


def test_links_and_fifos_in_a_directory_are_left_alone():
    folder({"br9.txt": dump(9)}, "outside")
    folder({"br0.txt": dump(1)})
    os.symlink("../outside/br9.txt", "folder/br9.txt")
    os.symlink("../outside", "folder/flows")
    os.symlink(".", "folder/loop")
    os.mkfifo("folder/br1.txt")
    assert packets("folder") == [1]
    os.remove("folder/br0.txt")
    assert "symbolic links in it are not followed" in read("folder", status=1).stderr


def test_limits_are_refused_at_once():
    def declaring(size):
        member = tarfile.TarInfo("br0.txt")
        member.size = size
        return member.tobuf(tarfile.GNU_FORMAT) + (dump(1) * 2000).encode()

    assert "br0.txt is larger than the limit of 2" in read(declaring(3 << 30), status=1).stderr
    assert "unpacks to more than the limit of 32" in read(declaring(33 << 30), status=1).stderr
    data = dump(1).encode()
    for depth in range(5):
        data = tar({"flows": data})
        if depth == 3:
            assert packets(data) == [1]
    assert "archives are nested deeper than the limit of 4" in read(data, status=1).stderr
    deep = folder({"d/" * 64 + "br0.txt": dump(1)})
    assert "directories are nested deeper than the limit of 64" in read(deep, status=1).stderr
    many = zstandard.compress(tarfile.TarInfo("var/log/x").tobuf() * 10000) * 101
    assert "more than the limit of 1,000,000 members" in read(many, status=1).stderr


@pytest.mark.parametrize("command", ['"$@" -i bundle.tar', 'cat bundle.tar | "$@"'])
def test_memory_does_not_grow_with_what_is_not_used(command):
    def peak_kib(files, *args):
        saved(zstandard.compress(tar(files)))
        done = run("sh", "-c", command, "sh", "/usr/bin/time", "-f", "%M", DPSCOPE, "flows", *args)
        return int(done.stderr.split()[-1])

    need(Path("/usr/bin/time").exists(), "needs GNU time")
    large = HEADER + of() * 400000
    used = {"node1/br0-of15.txt": dump(1, "1.5")}
    unused = {"node2/br0.txt": large, "node1/notes": "x" * len(large)}
    assert len(large) > 24 << 20
    assert (peak_kib(unused | used | {"node1/br0.txt": large}, "--host", "node1")
            < peak_kib(used) + (16 << 10))


def test_a_file_is_read_again_where_a_pipe_cannot_be():
    large = dp(packets=3) * 1000 + " " * (65 << 20)
    data = zstandard.compress(tar({"datapath.txt": large}))
    assert packets(saved(data)) == packets(data, "datapath") == [3] * 1000
    assert "datapath.txt went by before it was known to be needed" in read(data, status=1).stderr


def add_patched_bridges(switch):
    switch.add_bridge("br-a")
    switch.add_bridge("br-b")
    for name, peer in ("ab", "ba"):
        switch(f"ovs-vsctl add-port br-{name} to-{peer} -- set Interface to-{peer} type=patch"
               f" options:peer=to-{name} ofport_request=9")
    switch("ovs-ofctl add-group br-a group_id=1,type=all,bucket=output:9;"
           "ovs-ofctl add-flow br-a in_port=1,actions=group:1;"
           "ovs-ofctl add-flow br-b in_port=9,actions=output:2")


def outputs(source):
    done = read(source, "trace", "in_port=br-a-in", "--json")
    return [(output["bridge"], output["port"]) for output in json.loads(done.stdout)["outputs"]]


def test_a_packet_crosses_the_bridges_in_bundles_of_a_real_switch(switch):
    add_patched_bridges(switch)
    switch(f"{TESTS}/tools/ovs-bundle sosreport-node1; tar -czf sos.tgz sosreport-node1")
    assert outputs("sos.tgz") == [("br-b", "br-b-out")]
    assert counted(read("sos.tgz", "console").stdout)[0] == 2

    script = "/usr/share/openvswitch/scripts/ovs-bugtool-"
    need(Path(script + "fdb-show").exists(), "needs ovs-bugtool")
    switch("mkdir bug-report-20260105120000; cd bug-report-*;"
           "for verb in show dump-flows dump-flows dump-groups dump-ports dump-tlv-map; do"
           f" bash {script}ovs-ofctl-loop-over-bridges $verb >>ovs-ofctl-$verb.out 2>&1; done;"
           f"{script}fdb-show >ovs-appctl-fdb-show.out; ovs-vsctl show >ovs-vsctl-show.out;"
           f"{script}ovs-appctl-dpif >ovs-appctl-dpif.out; cd ..; tar -cjf bug.tbz2 bug-report-*")
    assert outputs("bug.tbz2") == [("br-b", "br-b-out")]
    assert counted(read("bug.tbz2", "console").stdout)[0] == 2
