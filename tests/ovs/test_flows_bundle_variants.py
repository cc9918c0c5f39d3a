"""One bundle of real output, varied as bundles vary on their way to a support engineer."""
import io
import json
import os
import random
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from flows import database, of, ovn
from harness import need, run
from test_flows_bundles import (BR_EX, BR_INT, COMMANDS, HEADER, NORTH, SOS, SOUTH, dump,
                                expected_packets, folder, has_names, packets, read, report, saved,
                                tar, under, without)


def assert_whole(source):
    """Each flow is there once, and the ports and databases are in use."""
    assert packets(source) == expected_packets(report()[BR_INT], report()[BR_EX])
    done = read(source, "trace", "--from", "s1p1", "--to", "s2p3", "tcp:22")
    assert done.stdout.startswith("Dropped in sw2 by ACL deny2")
    assert "no groups" not in done.stderr and "no ports" not in done.stderr


@pytest.mark.parametrize("seed", range(2))
def test_files_are_known_by_their_contents_alone(seed):
    texts = list(report().values())
    random.Random(seed).shuffle(texts)
    assert_whole(saved(tar({f"./file{n}.txt": text for n, text in enumerate(texts)})))


@pytest.mark.parametrize("change", [lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
                                    lambda text: text.replace(b"\n", b"\r")], ids=["Windows", "CR"])
def test_line_ends_and_byte_order_marks_change_nothing(change):
    source = saved(tar({name: change(text) for name, text in report().items()}))
    assert_whole(source)
    assert "warning" not in read(source, "drops").stderr


def test_an_archive_in_lz4():
    need(shutil.which("lz4"), "needs lz4")
    run("lz4", saved(tar(report())), "bundle.lz4")
    assert_whole("bundle.lz4")
    assert "damaged lz4 data" in read(Path("bundle.lz4").read_bytes()[:-9], status=1).stderr


def test_hidden_flows_do_not_change_the_totals():
    assert_whole(saved(tar(without(report(), "OpenFlow1"))))
    name = COMMANDS + "ovs-appctl_bridge.dump-flows_--offload-stats_br-ex"
    hidden = b"".join(re.findall(rb"table_id=254.*\n", report()[name]))
    empty = tar({name: hidden, COMMANDS + "ovs-ofctl_dump-flows_br-ex": HEADER})
    assert json.loads(read(empty, "summary", "--json").stdout)["flows"] == 0


@pytest.mark.parametrize("names", [("br-int.txt", "br-int-full.txt"), ("one", "two"),
                                   ("ovs-ofctl_dump-flows_br-int",
                                    "ovs-appctl_bridge.dump-flows_br-int")])
@pytest.mark.parametrize("other", ["of-bridge", "of-no-stats"])
def test_a_dump_without_cookies_or_counters_loses(names, other):
    data = tar({names[0]: ovn("of-default"), names[1]: ovn(other)})
    assert packets(data) == expected_packets(ovn("of-default"))
    assert "cookie=0x" in read(data, "console").stdout


def test_dumps_without_names_are_neither_lost_nor_counted_twice():
    assert packets(tar({"flows.txt": dump(1, "1.5"), "dump.txt": dump(2, actions="NORMAL")
                        .replace("priority=1", "priority=0")})) == [1, 2]
    for n_copies in (2, 3):
        data = tar({f"copy{n}": report()[BR_INT] for n in range(n_copies)})
        assert packets(data) == expected_packets(report()[BR_INT])
    two_bridges = dump(1) + HEADER + of("arp", packets=7)
    assert 7 in packets(tar({"a": dump(1, "1.5"), "b": two_bridges}))


@pytest.mark.parametrize("pattern", ["customer-{}.txt", "{}-monday", "br-int-monday.{}"])
def test_the_ports_correct_a_bridge_that_a_name_suggests(pattern):
    files = {pattern.format("flows"): report()[BR_INT], "sb.json": report()[SOUTH],
             pattern.format("groups"): report()[COMMANDS + "ovs-ofctl_dump-groups_br-int"],
             "ports": report()[COMMANDS + "ovs-appctl_dpif.show"], "nb.json": report()[NORTH]}
    assert has_names(read(tar(files), "--bridge", "br-int", "drops"))
    assert "dpscope: no " not in read(tar(files), "trace", "in_port=1").stderr


def test_a_name_tells_the_bridge_where_nothing_else_does():
    data = tar({"uplink-flows.txt": dump(1), "access.flows": dump(2, actions="NORMAL")})
    assert packets(data, "--bridge", "uplink") == [1]


@pytest.mark.parametrize("pattern, hosts", [
    ("{}-br-int.txt", ("alpha", "beta")), ("br-int_{}.txt", ("alpha", "beta")),
    ("{}/br-int.txt", ("leaf1", "leaf2")), ("{}/br-int.txt", ("dev", "prod")),
    ("{}/" + BR_INT, ("sw1", "sw2"))])
def test_hosts_of_any_name_are_not_mixed(pattern, hosts):
    data = tar({pattern.format(hosts[0]): dump(1), pattern.format(hosts[1]): dump(2, "1.5")})
    assert "has 2 hosts: " + ", ".join(hosts) in read(data, status=1).stderr
    assert [packets(data, "--host", host) for host in hosts] == [[1], [2]]


def test_a_newer_dump_that_loses_is_said():
    folder({"br0-of15.txt": dump(1, "1.5"), "br0.txt": dump(2)})
    os.utime("folder/br0-of15.txt", (1, 1))
    assert "so the older is used: br0-of15.txt" in read("folder").stderr


def archive_of(directory):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.add(directory)
    return out.getvalue()


def test_a_hard_link_has_the_text_of_its_original():
    folder(under("node1/", {"br0.txt": dump(1), "br1.txt": dump(2)}))
    os.mkdir("folder/node2")
    for name in ("node2/br0.txt", "node2/br7.txt", "node1/br2.txt"):
        os.link("folder/node1/br0.txt", "folder/" + name)
    data = archive_of("folder")
    assert packets(data, "--host", "node1") == [1, 1, 2]
    assert packets(saved(data), "--host", "node2") == [1, 1]


def test_a_symbolic_link_in_place_of_a_dump_is_said():
    folder({"br0.txt": dump(1)})
    os.symlink("br0.txt", "folder/br0.flows")
    os.symlink("br0.txt", "folder/uname")
    assert "warning" not in read("folder").stderr
    os.symlink("../elsewhere", "folder/br1.txt")
    for source in ("folder", archive_of("folder")):
        assert "links are not followed, so left out br1" in read(source).stderr


def test_the_holes_of_a_sparse_file_do_not_count_against_the_limit():
    folder({"br0.txt": dump(1), "lastlog": "\0"})
    os.truncate("folder/lastlog", 100 << 30)
    run("tar", "-Scf", "sparse.tar", "folder")
    os.remove("folder/lastlog")
    assert packets("sparse.tar") == [1]


@pytest.mark.parametrize("top", ["../../up/", "/var/lib/cases/1/"])
def test_a_report_may_lie_anywhere(top):
    assert_whole(saved(tar(under(top, report()))))


def test_an_empty_archive_is_no_empty_dump():
    assert "stdin is an empty archive" in read(tar({}), status=1).stderr


def test_too_many_lists_of_interfaces_are_said():
    files = {f"list{n}": f"$ ovs-vsctl list interface p{n}\nname    : p{n}\nofport  : {n + 1}\n"
                         "ofport_request : []\n" for n in range(257)}
    assert "past the limit of 256" in read(tar(files | {"br0": dump(1)}), "drops").stderr


def test_an_excerpt_does_not_replace_the_whole_dump():
    paste = ("$ ovs-vsctl list-br\nbr0\n$ ovs-ofctl -O OpenFlow15 dump-flows br0 table=0\n"
             + dump(1, "1.5"))
    assert packets(tar({"br0.txt": dump(1) + of("arp", packets=2), "session": paste})) == [1, 2]
    lines = report()[BR_INT].splitlines(keepends=True)[1:99]
    data = tar({"a": b"".join(lines), "b": b"".join(lines[5:9])})
    assert packets(data) == expected_packets(*lines)


@pytest.mark.parametrize("inputs", [(SOS, "br-int,edited"), ("edited", SOS), (SOS, "br-int.txt")])
def test_an_edited_dump_replaces_the_bundles_own_in_a_trace(inputs):
    edited = re.sub(rb"OFPST.*\n", b"", report()[BR_INT])
    edited += of("priority=65000,tcp,tp_dst=22", "output:2").encode()
    for name in ("edited", "br-int.txt"):
        saved(edited, name)
    done = read(inputs[0], "-i", inputs[1], "trace", "--from", "s1p1", "--to", "s2p3", "tcp:22")
    assert done.stdout.startswith("Delivered") and "dpscope: no " not in done.stderr
    assert re.search("the flows of br-int are those in (edited|br-int.txt), not", done.stderr)


def test_a_trace_does_not_mix_two_bundles():
    assert "works on one host" in read(SOS, "-i", SOS, "trace", "in_port=1", status=1).stderr


def test_databases_can_be_inputs():
    south, north = saved(report()[SOUTH], "south"), saved(report()[NORTH], "north")
    assert has_names(read(south, "-i", saved(report()[BR_INT], "flows"), "-i", north, "drops"))
    foreign = tar(report() | {SOUTH: Path(database("sb")).read_bytes()})
    assert has_names(read(saved(foreign), "-i", south, "drops"))
    assert "south is an OVSDB file, and has no flows" in read(south, status=1).stderr
    assert "a second Southbound" in read(south, "-i", south, status=1).stderr
