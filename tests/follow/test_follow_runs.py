"""Whole runs of follow on live traffic: what it prints, what it keeps, and what it leaves."""
import contextlib
import json
import re
import subprocess
from pathlib import Path

import pytest

from faulty import TRAFFIC
from following import Case, Follower, Result
from harness import PYTHON, dpscope, events, need_root, wait_for
from hosts import CLIENT, FORTH, OURS, PORT, SERVER, Site


@pytest.fixture
def case():
    need_root("network namespaces and BPF")
    with contextlib.ExitStack() as stack:
        yield Case(stack)


def test_each_packet_is_printed_while_the_run_goes_on(case):
    site = Site(case.host)
    site.server.rules("input", f"udp dport {PORT + 1} drop")
    follower = Follower(case.stack, "--each", OURS)

    def lines():
        return [line for line in follower.stdout.read_text().splitlines() if CLIENT[4] in line]

    site.client.send_udp(SERVER[4], 3, PORT + 1)
    site.client.deliver(site.server.bind(SERVER[4]), 5)
    wait_for(lambda: len(lines()) >= 8, "a line for each packet")
    printed = lines()
    follower.finish()
    assert sorted(re.search("delivered|dropped", line)[0] for line in printed) == [
        *["delivered"] * 5, *["dropped"] * 3]
    assert all(f"{site.router.name}/east" in line for line in printed)


def test_the_recording_has_each_packet_but_no_payload(case):
    site, marker = Site(case.host), b"kept-secret-"
    follower = Follower(case.stack, "--json", "-o", "run.dps", OURS)
    for version in (4, 6):
        sender, receiver = site.client.open_socket(version), site.server.bind(SERVER[version])
        for _ in range(10):
            sender.sendto(marker * 20, (SERVER[version], PORT))
            receiver.recv(1000)
    printed = follower.finish()
    assert Result(printed).paths(case.roles).counts() == {f"{FORTH}: delivered": 20}
    packets = events("run.dps", "follow.packet")
    assert [packet["hop_interfaces"] for packet in packets] == [
        ["eth0", "west", "east", "eth0"]] * 20
    assert all(packet["hop_ns"] == sorted(packet["hop_ns"]) for packet in packets)
    kept = printed + "".join(dpscope("export", "run.dps", *options).stdout
                             for options in ([], ["--events"]))
    assert marker[:8].decode() not in kept and marker[:8].hex() not in kept


@pytest.mark.parametrize("fate", ["kept", "deleted"])
def test_namespaces_that_the_command_makes(case, fate):
    holder = case.host("holder")  # Its name is one that no other test has.
    near, far = f"{holder.name}-near", f"{holder.name}-far"
    for name in (near, far):
        case.stack.callback(subprocess.run, ["ip", "netns", "delete", name], capture_output=True)
    printed = dpscope("follow", "--json", f"{OURS} and udp", "--", "sh", "-ec", f"""
        ip netns add {near}; ip netns add {far}
        ip -n {near} link add up0 index 7 type veth peer name down0 index 8 netns {far}
        ip -n {near} address add 198.18.7.1/24 dev up0; ip -n {near} link set dev up0 up
        ip -n {far} address add 198.18.7.2/24 dev down0; ip -n {far} link set dev down0 up
        until ip -n {near} link show dev up0 | grep -q 'state UP' &&
              ip -n {far} link show dev down0 | grep -q 'state UP'; do sleep 0.01; done
        ip netns exec {near} {PYTHON} -SE {TRAFFIC} udp-send 198.18.7.2 {PORT} 30
        [ {fate} = kept ] || {{ ip netns delete {near}; ip netns delete {far}; }}""").stdout
    names = [hop.netns for hop in Result(printed).paths({}).one().hops]

    # One that lives for a moment only may never have been seen under its name.
    assert names == [near, far] or fate == "deleted"
    assert Result(printed).paths(dict(zip(names, ["near", "far"]))).counts() == {
        "near/up0 out, far/down0 in: dropped NO_SOCKET": 30}


def bpf_objects(kind):
    listing = subprocess.run(["bpftool", "-j", kind, "show"], capture_output=True).stdout
    return {entry["id"]: entry.get("type") for entry in json.loads(listing) if "id" in entry}


def held_by(pid, kind):
    ids = set()
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            ids.update(map(int, re.findall(rf"^{kind}_id:\s*(\d+)", descriptor.read_text(), re.M)))
    return ids


def test_nothing_is_attached_to_an_interface_and_nothing_outlives_a_kill(case):
    site = Site(case.host)

    def attachments():
        return [site.router.run(*command.split()).stdout for command in (
            "bpftool net show", "tc qdisc show", "ip -d link show", "cat /proc/net/packet",
            "nft list ruleset")]

    before = attachments()
    follower = Follower(case.stack, OURS)
    site.client.deliver(site.server.bind(SERVER[4]), 10)
    assert attachments() == before
    held = {kind: held_by(follower.process.pid, kind) for kind in ("prog", "map", "link")}
    assert all(held.values())
    links = bpf_objects("link")
    assert {links[link] for link in held["link"]} <= {"tracing", "raw_tracepoint"}

    # Its command lives on, and must have inherited none of them.
    follower.process.kill()
    wait_for(lambda: not any(ids & bpf_objects(kind).keys() for kind, ids in held.items()),
             "the kernel to free the programs, maps and links")
    site.client.deliver(site.server.bind(SERVER[6]), 10)
