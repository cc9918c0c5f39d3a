"""The view `owners`.  The truth is what a real OVN adds and removes, and what ovn-detrace says."""
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from flows import counted, database, flow_lines, flows, of, ovn, show
from harness import TESTS
from switch import ovn_lab


def owners(text, *args):
    result = json.loads(show(text, "owners", "--json", *args))
    assert sum(kind["flows"] for kind in result["kinds"]) == result["flows"]
    assert sum(owner["flows"] for owner in result["objects"]) == result["flows"]
    return result


def kinds(result):
    return Counter({kind["kind"]: kind["flows"] for kind in result["kinds"]})


def named(result, kind):
    return {owner["name"]: owner for owner in result["objects"] if owner["kind"] == kind}


def south(lab="ovn"):
    return "--ovnsb-db", database("sb", lab)


def both(lab="ovn"):
    return *south(lab), "--ovnnb-db", database("nb", lab)


class Lab:
    def __init__(self, shell):
        self.shell = shell
        self.south = "--ovnsb-db", f"unix:{shell.directory}/ovnsb_db.sock"
        self.both = *self.south, "--ovnnb-db", f"unix:{shell.directory}/ovnnb_db.sock"
        self.change("sync")

    def change(self, command):
        """Returns by how many flows the bridge has grown."""
        before = len(flow_lines(getattr(self, "dump", "")))
        self.dump = self.shell(f"ovn-nbctl --wait=hv {command} >/dev/null;"
                               "ovn-nbctl --wait=hv sync; ovs-ofctl dump-flows br-int")
        self.owners = owners(self.dump, *self.both)
        return len(flow_lines(self.dump)) - before


CONJUNCTIVE = "ip4.src == {10.7.0.1, 10.7.0.9, 10.7.1.5} && udp.dst == "

# The kind, the command that adds one, and the name that it should then have.
ADDITIONS = [
    ("acl", "--name=plain acl-add sw1 to-lport 900 'tcp.dst == 99' drop", "plain"),
    ("acl", f"--name=one acl-add sw1 to-lport 800 '{CONJUNCTIVE}{{7, 19, 37}}' allow", "one"),
    ("load_balancer", "lb-add web 172.31.0.1:80 10.0.1.1:81,10.0.1.2:81 -- ls-lb-add sw1 web",
     "web"),
    ("load_balancer", "lb-add outer 198.51.100.77:80 10.0.1.1:82 -- lr-lb-add r0 outer", "outer"),
    ("nat", "lr-nat-add r0 dnat_and_snat 198.51.100.99 10.0.1.1",
     "dnat_and_snat 198.51.100.99 10.0.1.1"),
    ("route", "lr-route-add r0 192.0.3.0/24 198.51.100.7", "192.0.3.0/24 via 198.51.100.7"),
    ("router_policy", "lr-policy-add r0 90 'ip4.src == 10.0.1.3' allow",
     "90 (ip4.src == 10.0.1.3) allow"),
    ("qos", "qos-add sw1 to-lport 7 udp dscp=3", "to-lport 7 (udp)"),
    ("forwarding_group", "fwd-group-add fg sw1 10.0.1.77 02:00:00:00:77:77 s1p1 s1p2", "fg"),
    ("mac_binding", "static-mac-binding-add r0-public 198.51.100.7 02:00:00:00:07:07",
     "198.51.100.7 on r0-public"),
    ("port", "lsp-set-addresses new '02:00:00:00:01:09 10.0.1.9'", None),
    ("port_security", "lsp-set-port-security new '02:00:00:00:01:09 10.0.1.9'", "new"),
]


def test_an_object_is_charged_with_the_flows_that_come_with_it(release, monkeypatch):
    monkeypatch.setenv("LAB_TRAFFIC_SWITCHES", "0")
    with ovn_lab(2) as shell:
        lab = Lab(shell)
        without_port = len(flow_lines(lab.dump))
        shell("ovs-vsctl add-port br-int new -- set Interface new type=dummy"
              " external_ids:iface-id=new; ovn-nbctl lsp-add sw1 new;"
              "ovn-nbctl wait-until Logical_Switch_Port new up=true")
        lab.change("sync")
        assert named(lab.owners, "port")["new"]["flows"] == len(flow_lines(lab.dump)) - without_port
        for kind, command, name in ADDITIONS:
            before = kinds(lab.owners)
            n_new = lab.change(command)
            assert n_new and kinds(lab.owners) == before + Counter({kind: n_new}), command
            assert not name or named(lab.owners, kind)[name]["flows"] == n_new, command

        # ECMP routes have a flow in common, which has no hint.
        before = kinds(lab.owners)
        n_new = lab.change("--ecmp lr-route-add r0 192.0.3.0/24 198.51.100.8")
        assert kinds(lab.owners) == before + Counter(route=n_new)

        # The second ACL brings only the flows that it does not share with the first.
        alone = named(lab.owners, "acl")["one"]["flows"]
        n_new = lab.change(
            f"--name=two acl-add sw1 to-lport 800 '{CONJUNCTIVE}{{8, 21, 42}}' allow")
        acls = named(lab.owners, "acl")
        n_shared = sum(line.count("conjunction(") == 2 for line in flow_lines(lab.dump)
                       if "priority=1800," in line)
        assert n_shared and acls["two"]["flows"] == n_new
        assert acls["one"]["flows"] == alone - n_shared
        assert acls["one"]["shared_clauses"] == acls["two"]["shared_clauses"] == n_shared
        [shared] = [acl for acl in acls.values() if "shared_by" in acl]
        assert shared["flows"] == n_shared
        assert set(shared["shared_by"]) == {acls["one"]["uuid"], acls["two"]["uuid"]}

        # Equal rules of two switches become one logical flow, with the hint of one of them.
        n_new = lab.change("--name=twin acl-add sw2 to-lport 900 'tcp.dst == 99' drop")
        acls = named(lab.owners, "acl")
        assert [(acls[name]["flows"], acls[name]["datapath"]) for name in ("plain", "twin")] == [
            (n_new, "sw1"), (n_new, "sw2")]
        n_new = lab.change("qos-add sw2 to-lport 7 udp dscp=3")
        assert sorted((qos["datapath"], qos["flows"]) for qos in lab.owners["objects"]
                      if qos["name"] == "to-lport 7 (udp)") == [("sw1", n_new), ("sw2", n_new)]

        assert "unknown" not in kinds(lab.owners)
        assert kinds(owners(lab.dump, *lab.south)) == kinds(lab.owners)
        charged = named(lab.owners, "load_balancer")["web"]["flows"]
        assert lab.change("lb-del web") == -charged


def test_each_acl_has_the_flows_that_ovn_detrace_gives_it():
    lines = flow_lines(ovn("of-default"))
    rules = {}
    for entry in re.split(r"^0\. x", ovn("cookies-detrace"), flags=re.M)[1:]:
        if acl := re.search(r"ACL: (\S+), priority=(\d+), match=(\(.*\)), ([\w-]+)", entry):
            rules[re.search(r"cookie (0x\w+)", entry)[1]] = " ".join(acl.groups())
    cookie = re.compile(r"cookie=(\w+)")
    conjunctions = {id: cookie.search(line)[1] for line in lines
                    for id in re.findall(r"conj_id=(\d+)", line)}
    expected = {rule: [0, 0, 0] for rule in rules.values()}
    for line in lines:
        clause = re.search(r"conjunction\((\d+)", line)
        if rule := rules.get(conjunctions[clause[1]] if clause else cookie.search(line)[1]):
            packets = counted(line)[1]
            expected[rule] = [a + b for a, b in zip(expected[rule], (1, packets, not packets))]
    assert len(expected) == 21
    assert {acl["rule"]: [acl["flows"], acl["packets"], acl["never_hit"]]
            for acl in named(owners(ovn("of-default"), *both()), "acl").values()} == expected


@pytest.mark.parametrize("lab", ["ovn", "ovn-26.03"])
def test_the_southbound_alone_tells_the_same_kinds(lab):
    text = ovn("of-default", lab)
    whole, half = owners(text, *both(lab)), owners(text, *south(lab))
    assert (whole["lacks"], half["lacks"]) == ([], ["northbound"])
    assert whole["kinds"] == half["kinds"] and "unknown" not in kinds(whole)
    assert whole["flows"] == len(flow_lines(text))
    assert kinds(whole)["port_security"] == len(re.findall(r"table=7[345],", text))
    for result in whole, half:
        assert set(named(result, "load_balancer")) == {"lb1", "lb2", "lb3"}
        assert {"deny1", "deny2", "deny3"} <= set(named(result, "acl"))
        assert set(named(result, "port")) == {
            "provider", "public-r0", "r0-public", *(f"s{s}p{p}" for s in "123" for p in "12345"),
            *(f"sw{s}-r0" for s in "123"), *(f"r0-sw{s}" for s in "123")}


@pytest.mark.parametrize("spelling", ["of-15", "of-names", "of-color", "of-no-stats"])
def test_the_spelling_of_the_dump_does_not_matter(spelling):
    assert kinds(owners(ovn(spelling), *both())) == kinds(owners(ovn("of-default"), *both()))


def test_counters_that_the_dump_lacks_are_unknown():
    result = owners(ovn("of-no-stats"), *both())
    assert {(row["packets"], row["never_hit"]) for row in result["kinds"] + result["objects"]} == {
        (None, None)}
    assert re.search(r"% +- +- +21 +ACL\n", show(ovn("of-no-stats"), "owners", *both()))


def test_without_a_database_flows_go_by_cookie_and_clauses_with_their_conjunction():
    text = (of("priority=9,conj_id=4", "output:1", 3, packets=7, cookie=0xa)
            + of("priority=9,conj_id=5", "output:1", 3, cookie=0xb)
            + of("priority=9,tcp,tp_dst=1", "conjunction(4,1/2)", 3)
            + of("priority=9,tcp,tp_dst=2", "note:00.00,conjunction(4,1/2)", 3)
            + of("priority=9,reg0=1", "conjunction(4,2/2),conjunction(5,2/2)", 3)
            + of("priority=9,reg0=2", "conjunction(6,2/2)", 3) + of("ip", table='"a\x1b[2Jb"'))
    result = owners(text)
    assert result["lacks"] == ["northbound", "southbound"] and kinds(result) == {"unknown": 7}
    rows = named(result, "unknown")
    assert [rows["cookie 0xa in table 3"][key] for key in ("flows", "packets", "clauses")] == [
        3, 7, 2]
    assert rows["cookie 0xb in table 3"]["shared_clauses"] == 1
    assert rows["no cookie in table 3"]["flows"] == 1
    shown = show(text, "owners")
    assert "--ovnsb-db" in shown and "\x1b" not in shown
    assert "which logs as deny2" in " ".join(show(ovn("of-default"), "owners", "--all").split())


def test_what_ovn_has_not_made_is_unknown():
    strays = (of("priority=7,ip", table=9) + of("priority=7,in_port=3", "NORMAL") + of(cookie=0x5)
              + of("priority=200,ip,nw_dst=10.0.1.2", table=65) + of("priority=0", table=200))
    text = (f"$ ovs-ofctl dump-flows br-int\n{ovn('of-default')}{strays}"
            f"$ ovs-ofctl dump-flows br-ex\n{of('priority=0', 'NORMAL')}")
    result = owners(text, *both())
    assert result["bridges"] == ["br-int", "br-ex"] and result["lacks"] == []
    assert Counter(owner["bridge"] for owner in result["objects"]
                   if owner["kind"] == "unknown") == {"br-int": 5, "br-ex": 1}
    assert kinds(owners(text, "--bridge", "br-ex", *both())) == {"unknown": 1}
    other = flows(ovn("of-default"), "owners", *both("ovn-26.03"))
    assert "has no cookie of this bridge" in other.stdout and "ACL" not in other.stdout


def test_a_bundle_brings_its_databases_and_the_names_of_its_tunnels():
    bundle = "-i", TESTS.parent / "examples" / "samples" / "sosreport.tar.xz"
    result = owners("", *bundle)
    assert result["lacks"] == [] and "deny1" in named(result, "acl")
    assert list(named(result, "tunnel")) == ["ovn-hv2-0 from 192.0.2.2"]
    assert show("", "owners", *bundle).startswith("br-int: ")


def test_a_filter_keeps_clauses_with_their_acl():
    text = ovn("of-default")
    n_clauses = len(re.findall(r"cookie=0x0,.*conjunction\(", text))
    assert kinds(owners(text, "-f", "conjunction and cookie=0", *both())) == {"acl": n_clauses}
    assert owners(text, "-f", "table=200", *both())["kinds"] == []


def test_the_text_fits_a_screen_and_all_lists_every_owner():
    text = ovn("of-default")
    n_owners = len(owners(text, *both())["objects"])
    for args, n_rows in ((), 20), (["--all"], n_owners):
        shown = show(text, "owners", *both(), *args)
        assert max(map(len, shown.splitlines())) <= 80
        table = shown.split("Owners with")[1]
        assert len(re.findall(r"^ +[\d,]+ +[\d.]+% ", table, re.M)) == n_rows


def test_two_records_with_one_cookie_are_told_apart_by_priority():
    text, path = ovn("of-default"), Path(database("sb"))
    expected = kinds(owners(text, *both()))
    acl, port = (int(re.search(rf"(0x\w+),.*table={table},.*priority={priority},", text)[1], 16)
                 for table, priority in ((46, 2003), (65, 100)))
    args = both()
    path.write_text(path.read_text().replace(f"{port:08x}-", f"{acl:08x}-"))
    assert kinds(owners(text.replace(f"cookie={port:#x},", f"cookie={acl:#x},"), *args)) == expected
