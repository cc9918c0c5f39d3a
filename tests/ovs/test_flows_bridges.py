"""Several bridges in one input, and one bridge dumped several times."""
import json
import random
import re
from xml.etree import ElementTree

import pytest

from flows import DATA, dp, drops, flow_lines, flows, listed, of, ovn, parsed, show, summary
from harness import dpscope, run
from switch import udp

REPLY = "NXST_FLOW reply (xid=0x4):\n"
MORE = "NXST_FLOW reply (xid=0x4): flags=[more]\n"


def aged(seconds, *args, **options):
    return of(*args, **options).replace("5.5s", f"{seconds}s")


# Read as one bridge, the first would shadow the second.  Their packets tell them apart.
A = aged(9.5, "priority=20", "goto_table:2", packets=1) + aged(9.5, "ip", table=2, packets=2)
B = aged(7.5, "priority=3,in_port=1", "output:2", packets=40)
A_LATER = aged(19.5, "priority=20", "goto_table:2", packets=11) + aged(19.5, "ip", table=2,
                                                                       packets=7)


def bridges(text, *args):
    """The packets of each bridge; None is the name of an input's only one."""
    result = summary(text, "--strict", *args)
    return {entry.get("bridge"): entry["packets"] for entry in result.get("inputs", [result])}


def diff(text, *args):
    return json.loads(show(text, "diff", "--json", *args))


def test_flows_of_one_bridge_do_not_shadow_those_of_another():
    text = (DATA / "two-bridges.txt").read_text()
    assert json.loads(show(text, "check", "--json")) == {
        "skipped": 0, "bridges": ["br-core", "br-up"], "shadowed": [], "overlaps": [],
        "empty_tables": [], "conjunctions": []}
    assert bridges(text) == {"br-core": 20, "br-up": 13000}


def test_the_later_dump_counts_and_diff_takes_the_two():
    text = (DATA / "dumped-twice.txt").read_text()
    done = flows(text, "drops", "--json")
    assert json.loads(done.stdout)["packets"] == 105
    assert "br0 is dumped 2 times; the later dump counts (line 5)" in done.stderr
    assert [(entry["packets"], entry["packets_per_second"]) for entry in diff(text)["moved"]] == [
        (5, 0.5)]


@pytest.mark.parametrize("header", ["", REPLY], ids=["terminal", "pipe"])
@pytest.mark.parametrize("line", [
    "ovs-ofctl dump-flows {}",
    "# ovs-ofctl dump-flows {}",
    "+ ovs-ofctl dump-flows {}",
    "> $ sudo ovs-ofctl dump-flows {}",
    "[root@n1 ~]# ovs-ofctl dump-flows -O OpenFlow13 {}",
    "op@n1:/tmp$ sudo -E /usr/bin/ovs-ofctl -O OpenFlow15 --names --rsort dump-flows {} | less",
    "(venv) op@n1 ~ % ovs-ofctl dump-flows {} --protocols OpenFlow13 2>&1 # the bridge",
    "n1:~ # ovs-ofctl -t 5 dump-flows {} table=0,ip | grep -v n_packets=0,",
    "sh-5.1# ovs-appctl bridge/dump-flows --offload-stats {}",
    "$ ovs-appctl -t ovs-vswitchd bridge/dump-flows '{}'",
    "$ docker exec -it -u root ovs ovs-ofctl dump-flows {}",
    "$ kubectl -n kube-system exec ovs-x7 -c ovs -- ovs-ofctl dump-flows {}",
    "$ oc exec -n ovn ovnkube-node-1 -- \\\n    ovs-ofctl dump-flows {}",
    "$ ssh -p 22 root@n1 'ovs-ofctl dump-flows {}'",
    "$ ovs-ofctl dump-flows unix:/var/run/openvswitch/{}.mgmt",
    "$ ovs-ofctl dump-flows {} > saved.txt; cat saved.txt",
    "mininet> sh ovs-ofctl dump-flows {}",
    "C:\\Users\\Admin>ovs-ofctl.exe dump-flows {}",
    "Every 2.0s: ovs-ofctl dump-flows {}      n1: Fri Dec  5 10:00:00 2026\n",
    "Dec 25 10:00:01 n1 collect.sh[812]: + ovs-ofctl dump-flows {}",
    "This is the output of `ovs-ofctl dump-flows {}`:\n\n```",
    "$ flows {}",
    "     7\t$ ovs-ofctl dump-flows {}",
    "➜  ~ timeout 5 ovs-ofctl dump-flows {}",
    "$ kubectl exec $POD -- ovs-ofctl dump-flows {}",
    "$ cat {}.txt",
    "*** {} " + "-" * 70,
    "*** {}\n" + "-" * 70,
    "{}", "{}:", "=== {} ===", "--- Bridge {} ---", "## {}", "[{}]", "**{}**", "Bridge: {}",
    'Bridge "{}"', "Flows of {}:", "And this is what I have on {}:",
    "bridge={}", "switch={}:", "Here are the flows for {}", "<details><summary>{}</summary>\n",
    "Dec 25 10:00:01 node-1 collect.sh[812]: === {} ===",
    "\n==> {}.txt <==", "==> ./{}-flows.log <==", "::::::::::::::\n{}.txt\n::::::::::::::",
    "==> sos_commands/openvswitch/ovs-ofctl_-O_OpenFlow13_dump-flows_{} <==",
])
def test_a_line_names_the_bridge_below_it(line, header):
    text = "".join(f"{line.format(name)}\n{header}{dump}" for name, dump in [("br-int", A),
                                                                             ("s2", B)])
    assert bridges(text) == {"br-int": 3, "s2": 40}
    assert listed(text) == [line.strip() for line in (A + B).splitlines()]


@pytest.mark.parametrize("template", [
    "$ ovs-ofctl dump-flows uplink\n{A}$ ovs-ofctl dump-flows core\n{B}",
    "$ ovs-ofctl dump-flows uplink; ovs-ofctl dump-flows core\n{R}{A}{R}{B}",
    "$ ovs-ofctl dump-flows uplink && ovs-ofctl dump-flows core\n{A}{B}",
    "$ for b in uplink core; do ovs-ofctl dump-flows $b; done | cat\n{R}{A}{R}{B}",
    '$ for b in uplink core; do\n> ovs-ofctl dump-flows "${{b}}"\n> done\n{A}{B}',
    "$ for b in uplink core; do echo $b; ovs-ofctl dump-flows $b; done\nuplink\n{A}core\n{B}",
    "# for b in $(ovs-vsctl list-br); do echo $b; ovs-ofctl dump-flows $b; done\n"
    "uplink\n{A}core\n{B}",
    "$ for b in `ovs-vsctl list-br`; do echo \"-- $b\"; ovs-ofctl dump-flows $b; done\n"
    "-- uplink\n{A}-- core\n{B}",
    "$ ovs-vsctl list-br | xargs -t -n1 ovs-ofctl dump-flows\n"
    "ovs-ofctl dump-flows uplink\n{A}ovs-ofctl dump-flows core\n{B}",
    "uplink\n{R}{A}core\n{R}{B}",
    "=== uplink ===\n{A}=== core ===\n{B}",
    "Dumping flows for bridge uplink\n{A}Flows for core:\n{B}",
    "└─# ovs-ofctl dump-flows uplink\n{A}/tmp # time ovs-ofctl dump-flows core\n{B}",
    "--- uplink ---\n+ ovs-ofctl dump-flows uplink\n{A}"
    "--- core ---\n+ ovs-ofctl dump-flows core\n{B}",
    "Switch uplink\n{A}Switch core\n{B}",
    "mininet> dpctl dump-flows\n*** uplink -----\n{A}*** core -----\n{B}mininet> ",
    "$ head -99 uplink core\n==> uplink <==\n{A}\n==> core <==\n{B}",
])
def test_a_bridge_may_have_any_name(template):
    assert bridges(template.format(A=A, B=B, R=REPLY)) == {"uplink": 3, "core": 40}


@pytest.mark.parametrize("line", [
    "root@{}:~# ovs-ofctl dump-flows br-int",
    "[op@{} ~]$ sudo docker exec vswitchd ovs-ofctl dump-flows br-int",
    "op@desk:~$ ssh -i key op@{} sudo ovs-ofctl dump-flows br-int",
    "op@desk:~$ docker exec {} ovs-ofctl dump-flows br-int",
    "$ kubectl exec -n ovn {} -- ovs-ofctl dump-flows br-int",
    "$ kubectl ko ofctl {} dump-flows br-int",
    "$ oc rsh -n ovn pod/{}\nsh-4.4# ovs-ofctl dump-flows br-int",
    "$ ssh {}\nLast login: today\n$ ovs-ofctl dump-flows br-int",
    "$ ovs-ofctl dump-flows unix:{}/br-int.mgmt",
    "root@{}:~#ovs-ofctl dump-flows br-int",
    "op@{} ~> ovs-ofctl dump-flows br-int",
    "{}# ovs-ofctl dump-flows br-int",
    "$ ip netns exec {} ovs-ofctl dump-flows br-int",
    "OVS_RUNDIR={} ovs-ofctl dump-flows br-int",
    "On {}:\n$ ovs-ofctl dump-flows br-int",
    "=== {} ===\n# ovs-ofctl dump-flows br-int",
    "=== {} br-int ===",
    "host={} bridge=br-int",
    "as {}\novs-ofctl dump-flows br-int",
    "ovn.at:12: as {} ovs-ofctl dump-flows br-int",
    "==> {}/br-int.txt <==",
])
def test_one_name_on_two_hosts_is_two_bridges(line):
    text = f"{line.format('node1')}\n{A}{line.format('node2')}\n{A_LATER}"
    assert bridges(text) == {"node1/br-int": 3, "node2/br-int": 18}
    assert bridges(text, "--bridge", "br-int") == bridges(text)
    assert bridges(text, "--bridge", "node2/br-int") == {"node2/br-int": 18}


@pytest.mark.parametrize("template", [
    "$ for h in node1 node2; do ssh $h ovs-ofctl dump-flows br-int; done\n{R}{A}{R}{B}",
    "$ for h in $(cat hosts); do echo $h; ssh $h ovs-ofctl dump-flows br-int; done\n"
    "node1\n{R}{A}node2\n{R}{B}",
    "$ for h in node1 node2; do echo $h; for b in br-int; do ssh $h ovs-ofctl dump-flows $b; "
    "done; done\nnode1\n{A}node2\n{B}",
    "$ ansible all -a 'ovs-ofctl dump-flows br-int'\n"
    "node1 | CHANGED | rc=0 >>\n{R}{A}node2 | CHANGED | rc=0 >>\n{R}{B}",
])
def test_a_loop_over_hosts(template):
    assert bridges(template.format(A=A, B=B, R=REPLY)) == {"node1/br-int": 3, "node2/br-int": 40}


@pytest.mark.parametrize("prefix, name", [
    ("{}.txt:", "{}"), ("{}.txt:7:", "{}"), ("{}.txt-7-", "{}"), ("{}/br0.txt:", "{}/br0"),
    ("{}: ", "{}/br0"), ("[pod/{}/ovs] ", "{}/br0")])
def test_labelled_lines_may_be_mixed(prefix, name):
    first, second = (prefix.format(host) for host in ("node1", "node2"))
    lines = A.splitlines(True)
    text = ("$ on-all ovs-ofctl dump-flows br0\n"
            f"{first}{REPLY}{first}{lines[0]}{second}{REPLY}{second}{B}{first}{lines[1]}")
    assert bridges(text) == {name.format("node1"): 3, name.format("node2"): 40}


def test_a_session_that_is_searched_or_wrapped_keeps_its_names():
    text = "".join(f"op@lab:~$ sudo ovs-ofctl -O OpenFlow13 --names dump-flows br-{name}\n{dump}"
                   for name, dump in [("core", A), ("uplink", B)])
    assert bridges(re.sub("(?m)^(?=.)", "session.log:", text)) == {"br-core": 3, "br-uplink": 40}
    for width in range(40, 80):
        wrapped = "".join(line[i:i + width] + "\n" for line in text.splitlines()
                          for i in range(0, len(line), width))
        assert bridges(wrapped) == {"br-core": 3, "br-uplink": 40}, width


@pytest.mark.parametrize("label", ["{} ", "[{}]", "bridge={}, "])
def test_a_bridge_may_be_named_on_each_line(label):
    text = "".join(re.sub("(?m)^(?=.)", label.format(name), dump)
                   for name, dump in [("br0", A), ("br1", B)])
    assert bridges(text) == {"br0": 3, "br1": 40}


def test_a_host_may_go_by_its_role_or_number():
    text = f"On the compute node:\n$ ovs-ofctl dump-flows br0\n{A}Node 2:\n" \
           f"$ ovs-ofctl dump-flows br0\n{B}"
    assert bridges(text) == {"compute/br0": 3, "Node 2/br0": 40}


@pytest.mark.parametrize("prefix", ["Dec 25 10:00:01 node-1 collect.sh[8]:",
                                    "2026-12-25T10:00:01+00:00 compute-0 root:",
                                    "2026-12-25T10:00:01+00:00\ncompute-0 root:"])
def test_a_logs_prefix_alone_on_its_line_is_no_heading(prefix):
    assert bridges(re.sub("(?m)^(?=.)", prefix + "\n", B + A)) == {None: 43}


def test_a_loop_may_count_its_switches():
    text = f"$ for i in 1 2; do ovs-ofctl dump-flows s$i; done\n{REPLY}{A}{REPLY}{B}"
    assert bridges(text) == {"s1": 3, "s2": 40}
    assert bridges(f"Switch 1:\n{A}Switch 2:\n{B}") == {"Switch 1": 3, "Switch 2": 40}


def test_switches_by_address_and_datapaths_by_name():
    text = "".join(f"$ ovs-ofctl dump-flows tcp:127.0.0.1:{port}\n{A}" for port in (6654, 6655))
    assert bridges(text) == {"tcp:127.0.0.1:6654": 3, "tcp:127.0.0.1:6655": 3}
    text = (f"$ ovs-appctl dpif/dump-flows -m br0\n{dp(packets=2)}"
            f"$ ovs-appctl dpif/dump-flows br1\n{dp(port=2, packets=3)}")
    assert bridges(text) == {"br0": 2, "br1": 3}
    assert re.findall("### (.*) ###", show(text, "tree")) == ["br0", "br1"]
    text = (f"$ ovs-appctl dpctl/dump-flows netdev@ovs-netdev\nflow-dump from the main thread:\n"
            f"{dp(packets=2)}$ ovs-dpctl dump-flows system@ovs-system\n{dp(packets=3)}")
    assert bridges(text) == {"ovs-netdev": 2, "ovs-system": 3}
    assert {thread: [flow["bridge"] for flow in entries] for thread, entries in
            json.loads(show(text, "json")).items()} == {"main": ["ovs-netdev"], "": ["ovs-system"]}


def test_the_commands_of_a_script_and_the_messages_of_a_log_name_their_bridges():
    def names(text):
        return [flow["bridge"] for flow in parsed(text)]

    assert names("ovs-ofctl add-flow br0 priority=9,actions=1\n"
                 "ovs-ofctl -O OpenFlow13 add-flow br1 'priority=5,ip,actions=2'\n"
                 "ovs-ofctl add-flow br0 priority=10,arp,actions=1\n") == ["br0", "br0", "br1"]
    message = ("2026-01-02T03:04:05.584Z|00107|vconn|DBG|{}: received: OFPT_FLOW_MOD (xid=0x6): "
               "ADD priority=5,ip actions=drop\n")
    count = "2026-01-02T03:04:05.585Z|00108|connmgr|INFO|{}: 1 flow_mods in the last 0 s (1 adds)\n"
    assert names(message.format("unix#3") + message.format("unix#4") + count.format("br1<->unix#4")
                 + count.format("br0<->unix#3") + message.format("unix:/run/openvswitch/br2.mgmt")
                 ) == ["br0", "br1", "br2"]
    assert "bridge" not in parsed(message.format("unix#3") + message.format("unix#4"))[0]


@pytest.mark.parametrize("between", [
    MORE, "...", "--- snip ---", "# to br-ex", "Traffic to br-ex:", "br-ex is fine.", "Bob",
    "vm1:", "TCP/IP", "Table 2:", "**ARP**", "=== egress ===", "root@n1:~# ",
    "(ovs-ofctl dump-flows is slow)", "I ran ovs-ofctl dump-flows and got more:"])
def test_remarks_within_a_dump_do_not_part_it(between):
    for start in ("", "$ ovs-ofctl dump-flows br0\n"):
        done = flows(f"{start}{MORE}{A}{between.rstrip()}\n{of('arp', table=2)}", "--json")
        assert (json.loads(done.stdout)["tables"]["count"], done.stderr) == (2, "")


def test_comments_in_a_file_of_flows_do_not_part_it():
    text = ("# load with ovs-ofctl add-flows br0\nip,actions=goto_table:1\n# ssh traffic\n"
            "# from br-ex\n## ingress\n# see ovs-ofctl dump-flows br0\n# host1\n"
            "table=1,actions=1\n")
    assert json.loads(show(text, "check", "--json"))["empty_tables"] == []


def test_a_dump_without_a_name_goes_by_its_line():
    done = flows(MORE + A + REPLY + REPLY + B, "--json")
    assert [(entry["bridge"], entry["packets"]) for entry in json.loads(done.stdout)["inputs"]] == [
        ("line 1", 3), ("line 5", 40)]
    assert "stdin:5: this dump names no bridge" in done.stderr
    assert bridges(REPLY + A + REPLY + B, "--bridge", "line 4") == {"line 4": 40}


def test_names_are_not_dealt_out_to_dumps_that_cannot_be_told_apart():
    done = flows(f"$ for b in br0 br1; do ovs-ofctl dump-flows $b; done\n{B}{A}", "--json")
    assert "not all of them can be told apart" in done.stderr
    assert "br0" not in done.stdout and "br1" not in done.stdout


@pytest.mark.parametrize("template", [
    "$ ovs-ofctl dump-flows br0\n{A}$ sudo ovs-ofctl -O OpenFlow13 dump-flows br0 | less\n{L}",
    "ovs-ofctl dump-flows br0\n{A}root@n1:~# ovs-ofctl dump-flows br0\n{L}",
    "$ ovs-ofctl dump-flows br0\n{A}$ ovs-ofctl dump-flows unix:/run/openvswitch/br0.mgmt\n{L}",
    "$ ovs-ofctl dump-flows br0 | grep ip\n{A}$ ovs-ofctl dump-flows br0 | grep ip\n{L}",
    "$ ovs-ofctl dump-flows br0; sleep 10; ovs-ofctl dump-flows br0\n{R}{A}{R}{L}",
    "$ while sleep 10; do date; ovs-ofctl dump-flows br0; done\nFri Dec 25\n{A}Fri Dec 25\n{L}",
    "Every 10s: ovs-ofctl dump-flows br0    n1: Fri\n{A}"
    "Every 10s: ovs-ofctl dump-flows br0    n1: Sat\n{L}",
    "mininet> dpctl dump-flows\n*** s1 ---\n{A}mininet> dpctl dump-flows\n*** s1 ---\n{L}",
    "$ ovs-ofctl dump-flows br0\n{A}$ docker exec h1 ping -c5 h2\n$ ovs-ofctl dump-flows br0\n{L}",
    "$ ovs-ofctl dump-flows br0\n{A}$ ip netns exec h1 ping h2\n$ ovs-ofctl dump-flows br0\n{L}",
    "Before:\n$ ovs-ofctl dump-flows br0\n{A}After:\n$ ovs-ofctl dump-flows br0\n{L}",
    "=== before ===\n{R}{A}=== after ===\n{R}{L}",
    "{R}{A}$ ovs-ofctl dump-flows br0\n{R}{L}",
    "{R}{A}{R}{L}",
    "T|01|vconn|DBG|unix#3: sent (Success): {R}{A}T|02|vconn|DBG|unix#4: sent (Success): {R}{L}",
    "{A}{L}",
])
def test_the_ways_to_dump_a_bridge_twice(template):
    text = template.format(A=A, L=A_LATER, R=REPLY)
    assert bridges(text) == {None: 18}
    assert "the later dump counts" in flows(text).stderr
    assert [entry["packets"] for entry in diff(text)["moved"]] == [10, 5]


def test_a_datapath_dumped_twice():
    first, second = dp(packets=3) + dp(port=2), dp(packets=8) + dp(port=2)
    for before in ("$ ovs-appctl dpctl/dump-flows\n", "flow-dump from the main thread:\n"):
        assert bridges(before + first + before + second) == {None: 9}
    assert bridges(f"{first}\n{dp(port=2)}{dp(packets=8)}") == {None: 9}
    assert bridges(f"$ while sleep 1; do ovs-dpctl dump-flows; done\n{first}{second}") == {None: 9}


@pytest.mark.parametrize("template", [
    "{R}{A}{R}{A}", "{A}{A}", "{A}\n{A}", "$ ovs-ofctl dump-flows br0\n{A}Once more:\n{A}",
    "{R}{A}This one drops:\n{two}", "{A}Both\n{two}and\n{zero}are hit.",
    "Why is this hit?\n{two}$ ovs-ofctl dump-flows br0\n{A}", "{zero}--More--\n{A}",
])
def test_a_copy_or_a_quotation_counts_once(template):
    zero, two = A.splitlines(True)
    text = template.format(A=A, R=REPLY, zero=zero, two=two)
    done = flows(text, "console")
    assert sorted(flow_lines(done.stdout)) == sorted(flow_lines(A))
    assert bridges(text) == {None: 3} and "the later dump counts" in done.stderr


def test_a_remark_may_be_all_that_parts_two_dumps():
    added = aged(1, "priority=30,arp", packets=100)
    assert bridges(f"Before:\n{A}After I add a flow:\n{added}{A_LATER}") == {None: 118}
    default = [aged(age, "priority=0", "NORMAL", packets=age) for age in (9, 5)]
    assert bridges(f"{A}{default[0]}On the other side I have\n{B}{default[1]}") == {
        "line 1": 12, "line 5": 45}


def test_the_last_message_of_a_log_about_a_flow_counts():
    text = "".join(f"T|001|vconn|DBG|unix#{i}: received: OFPT_FLOW_MOD (xid=0x6): {message}\n"
                   for i, message in enumerate([
                       "ADD priority=5,ip actions=drop", "ADD priority=6,arp actions=drop",
                       "DEL priority=7,udp actions=drop", "ADD priority=6,arp actions=drop",
                       "MOD_STRICT priority=5,ip actions=NORMAL"]))
    assert listed(text) == ["priority=6,arp actions=drop", "priority=5,ip actions=NORMAL"]
    done = flows(text, "check", "--json")
    assert json.loads(done.stdout)["shadowed"] == [] and "repeats a flow 2 times" in done.stderr
    # Two logical flows may ask ovn-controller for one match, and a script's duplicate is a mistake.
    line = "T|002|ofctrl|DBG|{} flow: cookie={}, table_id=4, priority=5, ip, actions=drop\n"
    assert len(listed(line.format("ofctrl_add_flow", "a1") + line.format("ofctrl_add_flow", "b2")
                      + line.format("adding installed", "a1"))) == 2
    assert len(listed("ovs-ofctl add-flow br0 ip,actions=drop\n" * 2)) == 2


def test_nameless_dumps_with_the_same_flows_are_two_bridges_unless_they_have_aged():
    assert bridges(REPLY + A_LATER + REPLY + A) == {"line 1": 18, "line 4": 3}
    default = [aged(age, "priority=0", "NORMAL", packets=age) for age in (5, 9)]
    assert bridges(REPLY + default[0] + REPLY + default[1]) == {"line 1": 5, "line 3": 9}


def test_a_later_dump_takes_away_what_it_lacks_but_a_mere_command_does_not():
    command = "$ ovs-ofctl dump-flows br0"
    assert bridges(f"{command}\n{A}{command}\n{B}") == {None: 40}
    assert bridges(f"{command}\n{A}{command}\n{REPLY}") == {None: 0}
    assert bridges(f"{command}\n{A}{command}\n$ exit\n") == {None: 0}
    assert bridges(f"{command}\n{A}Here {command[2:]} shows:\n{A.splitlines(True)[0]}") == {None: 3}
    for after in (" > saved.txt\n$ exit", " | grep arp\n$ exit", " | wc -l\n2", "\nno socket", ""):
        assert bridges(f"{command}\n{A}{command}{after}\n") == {None: 3}


def test_dumps_with_different_filters_are_parts_of_one_bridge():
    zero, two = A.splitlines(True)
    command = "$ ovs-ofctl dump-flows br0"
    for text in (f"{command} table=0\n{zero}{command} table=2\n{two}",
                 f"$ for t in 0 2; do {command[2:]} table=$t; done\n{REPLY}{zero}{REPLY}{two}",
                 f"br0 table 0:\n{zero}br0 table 2:\n{two}", REPLY + zero + REPLY + two):
        assert bridges(text) == {None: 3}
        assert "later dump" not in flows(text).stderr
        assert "dumps a bridge twice" in flows(text, "diff", status=2).stderr
    text = f"{command}\n{A}{command} | grep table=2\n{A_LATER.splitlines(True)[1]}"
    assert bridges(text) == {None: 8}
    assert "repeat 1 flow;" in flows(text).stderr
    result = diff(text)
    assert (result["removed"], [entry["packets"] for entry in result["moved"]]) == ([], [5])


def test_any_mixture_of_dumps_gives_each_flow_its_last_counter():
    rng = random.Random(1)
    for _ in range(40):
        text, expected = "", {}
        for serial in range(1, 12):
            host, bridge = rng.choice(["n1", "n2"]), rng.choice(["br0", "core"])
            tables = rng.choice([[0], [1], [0, 1]])
            match = f" table={tables[0]}" if len(tables) == 1 else ""
            text += f"op@{host}:~$ ovs-ofctl dump-flows {bridge}{match}\n"
            has_headers = rng.random() < 0.5
            for table in tables:
                text += (REPLY if table == tables[-1] else MORE) * has_headers
                text += of("ip", table=table, packets=serial)
                expected[f"{host}/{bridge}", table] = serial
        assert {(flow["bridge"], flow["info"]["table"]): flow["info"]["n_packets"]
                for flow in parsed(text)} == expected
        assert len(parsed(text)) == len(expected)


def test_a_long_log_of_watch():
    text = "".join(f"Every 1s: ovs-ofctl dump-flows br{i % 2}\n{aged(i, 'ip', packets=i)}"
                   for i in range(5000))
    assert bridges(text) == {"br0": 4998, "br1": 4999}
    assert [(entry["bridge"], entry["packets"]) for entry in diff(text)["moved"]] == [
        ("br0", 4998), ("br1", 4998)]


def test_a_large_input_is_parted_alike_on_several_threads():
    text = "".join(f"$ ovs-ofctl dump-flows br{i}\n{ovn('of-default')}" for i in range(6))
    assert [(entry["bridge"], entry["flows"]) for entry in summary(text)["inputs"]] == [
        (f"br{i}", 2027) for i in range(6)]


TWO = f"$ ovs-ofctl dump-flows br-a\n{A}$ ovs-ofctl dump-flows br-b\n{B}"


@pytest.mark.parametrize("view", ["summary", "console", "json", "html", "logic", "cookie", "graph",
                                  "drops", "check", "summary --json", "graph --json",
                                  "graph --svg", "graph --html", "drops --json", "check --json"])
def test_every_view_names_the_bridges_and_takes_one(view):
    both, one = (show(TWO, *args, *view.split()).replace("&#45;", "-")
                 for args in ([], ["--bridge", "br-b"]))
    assert "br-a" in both and "br-b" in both
    assert "br-a" not in one and "br-b" in one


def test_each_datapath_has_a_graph_of_its_own():
    text = "".join(f"$ ovs-appctl dpif/dump-flows br{i}\n{dp(port=i, packets=70 + i)}"
                   for i in (1, 2))
    first, second = show(text, "graph").split("digraph")[1:]
    assert "br1" in first and "71" in first and "72" not in first
    assert "br2" in second and "72" in second and "71" not in second
    stack = ElementTree.fromstring(show(text, "graph", "--svg"))
    assert [re.findall(r"br\d", "".join(drawing.itertext())) for drawing in stack] == [
        ["br1"], ["br2"]]
    assert show(text, "graph", "--html").count("<figure") == 2


def test_json_says_whose_each_entry_is():
    graph = json.loads(show(TWO, "graph", "--json"))
    assert [(table["bridge"], table["name"], table["packets"]) for table in graph["tables"]] == [
        ("br-a", "0", 1), ("br-a", "2", 2), ("br-b", "0", 40)]
    assert [(jump["bridge"], jump["to"]) for jump in graph["jumps"]] == [("br-a", "2")]
    text = TWO + of("arp", packets=9) + of("udp", "goto_table:2")
    result = drops(text)
    assert [(cause["bridge"], cause["packets"]) for cause in result["causes"]] == [
        ("br-b", 9), ("br-a", 2)]
    assert result["packets"] == summary(text)["drops"]["packets"] == 11
    assert [(entry["bridge"], entry["target"]) for entry in
            json.loads(show(text, "check", "--json"))["empty_tables"]] == [("br-b", "2")]


@pytest.mark.parametrize("view", ["summary", "json", "graph", "drops", "check"])
def test_the_json_of_one_bridge_does_not_depend_on_its_name(view):
    assert show(f"$ ovs-ofctl dump-flows br0\n{A}", view, "--json") == show(f"\n{A}", view,
                                                                            "--json")


def test_each_bridge_has_its_own_damage_and_names_of_tables():
    text = (f"br0:\n{of('ip', 'output:')}{of('ip', 'resubmit(,Out)', table='In')}"
            f"br1:\n{of('ip', '1', table='Out')}")
    assert [entry["skipped"] for entry in summary(text)["inputs"]] == [1, 0]
    assert [(table["bridge"], table["name"], table["flows"]) for table in
            json.loads(show(text, "graph", "--json"))["tables"]] == [
        ("br0", "In", 1), ("br0", "Out", 0), ("br1", "Out", 1)]


def test_each_bridge_has_its_own_groups():
    dumps = "".join(f"$ ovs-ofctl dump-flows br{i}\n{of('ip', 'group:1', packets=5 + i)}"
                    for i in range(2))
    groups = ("$ ovs-ofctl dump-groups br0\n group_id=1,type=all\n"
              "$ ovs-ofctl dump-groups br1\n group_id=1,type=all,bucket=actions=output:1\n")
    for text in (dumps + groups, groups + dumps):
        assert [(cause["bridge"], cause["packets"]) for cause in drops(text)["causes"]] == [
            ("br0", 5)]


def test_an_unknown_bridge_is_an_error_that_lists_the_known(tmp_path):
    assert "no bridge 'br-c': stdin has br-a, br-b" in flows(TWO, "--bridge", "br-c",
                                                             status=1).stderr
    assert "stdin names no bridge" in flows(A, "--bridge", "br0", status=1).stderr
    (tmp_path / "br0.txt").write_text(A)
    (tmp_path / "br1.txt").write_text(B)
    assert bridges("", "br0.txt", "br1.txt", "--bridge", "br1") == {None: 40}


def test_long_names_leave_room_for_the_rest_of_a_message(tmp_path):
    for side in ("old", "new"):
        (tmp_path / side).write_text("".join(
            f"$ ovs-ofctl dump-flows br-{side}-provider-{i}\n{B}" for i in range(1200)))
    error = flows("", "old", "new", "diff", status=1).stderr
    assert error.endswith("more (choose one with --bridge)\n")
    for side in ("old", "new"):
        names, more = re.search(side + r" has (.*?) and (1,\d+) more", error).groups()
        assert len(names.split(", ")) + int(more.replace(",", "")) == 1200
    command = f"$ ovs-ofctl dump-flows br-{'x' * 900}\n"
    assert "is dumped 2 times" in flows(command + A + command + A_LATER).stderr


def test_diff_pairs_the_bridges_of_two_inputs_by_name(tmp_path):
    (tmp_path / "old").write_text(TWO + f"$ ovs-ofctl dump-flows br-gone\n{B}")
    (tmp_path / "new").write_text(f"br-b:\n{B}br-new:\n{B}br-a:\n{A_LATER}")
    result = diff("", "old", "new")
    assert [[entry["bridge"] for entry in result[key]]
            for key in ("added", "removed", "changed", "moved")] == [
        ["br-new"], ["br-gone"], [], ["br-a", "br-a"]]
    assert re.findall("### (.*) ###", dpscope("flows", "old", "new", "diff").stdout) == [
        "br-a", "br-b", "br-gone (only in old)", "br-new (only in new)"]
    assert "no bridge in common" in flows(A, "-", "new", "diff", status=1).stderr
    assert len(diff(A, "-", "new", "--bridge", "br-a")["moved"]) == 2


def test_diff_compares_the_only_two_bridges_of_an_input():
    text = f"root@n1:~# ovs-ofctl dump-flows br0\n{A}root@n2:~# ovs-ofctl dump-flows br0\n{A}{B}"
    done = flows(text, "diff")
    assert "### n1/br0 -> n2/br0 ###\n1 added, 0 removed" in done.stdout
    assert "no bridge is dumped twice" in done.stderr


def test_sessions_with_a_real_switch(switch):
    """One bridge drops 13 packets by a flow, and the other 4 for lack of one."""
    for name in ("left", "right"):
        switch.add_bridge(name)
        switch(f"ovs-ofctl add-flow {name} in_port=1,udp,tp_dst=7,actions=drop")
    switch.send("left-in", 10, udp(7))
    early = switch("exec 2>&1; set -x; ovs-ofctl --names dump-flows left")
    switch.send("left-in", 3, udp(7))
    switch.send("right-in", 4, udp(8))

    def causes(text):
        return [(cause.get("bridge"), cause["kind"], cause["packets"])
                for cause in drops(text)["causes"]]

    expected = [("left", "flow", 13), ("right", "table_miss", 4)]
    for script in (
        "set -x; for w in dump-tables dump-flows; do for b in left right; do "
        "ovs-ofctl -O OpenFlow13 $w $b; done; done",
        "for b in $(ovs-vsctl list-br); do echo $b; ovs-ofctl dump-tables $b; "
        "ovs-ofctl dump-flows $b; done",
        "for b in left right; do ovs-appctl bridge/dump-flows $b >$b.txt; done; "
        "grep . left.txt right.txt",
    ):
        assert causes(switch(f"exec 2>&1; {script}")) == expected, script
    loop = "for b in left right; do ovs-ofctl dump-flows $b; ovs-ofctl dump-tables $b; done"
    assert causes(f"$ {loop}\n{switch(loop)}") == expected

    late = "ovs-ofctl dump-flows left | grep udp"
    text = f"{early}$ {late}\n{switch(late)}"
    assert causes(text) == [(None, "flow", 13)]
    assert [entry["packets"] for entry in diff(text)["moved"]] == [3]
    assert run("dot", "-Tsvg", input=show(f"$ {loop}\n{switch(loop)}", "graph")).stderr == ""
