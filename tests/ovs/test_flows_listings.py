"""What a trace takes from the MAC table, BFD, dpctl/show and the external ids of interfaces."""
import json
import re
import shutil
from pathlib import Path

from flows import dp, flows
from harness import dpscope

BRIDGE = """
    ovs-vsctl add-br br-int -- set Bridge br-int fail-mode=secure
    for n in 1 2 3; do
        ovs-vsctl add-port br-int p$n -- set Interface p$n type=dummy ofport_request=$n
        ovs-ofctl mod-port br-int p$n up
    done
"""
DUMP = "ovs-ofctl -O OpenFlow15 dump-flows br-int"


def paste(switch, *commands):
    Path("paste").write_text("".join(f"$ {command}\n{switch(command)}" for command in commands))
    return "paste"


def trace(source, *args):
    return " ".join(dpscope("flows", "-i", source, "trace", *args).stdout.split())


def test_normal_tells_where_the_destination_was_learned(switch):
    switch(BRIDGE + "ovs-ofctl add-flow br-int actions=NORMAL;"
           "ovs-appctl fdb/add br-int p3 0 02:00:00:00:00:03;"
           "ovs-appctl ofproto/trace br-int in_port=2,dl_src=02:00:00:00:00:02 -generate")
    source = paste(switch, "ovs-appctl dpif/show", "ovs-appctl fdb/show br-int", DUMP)
    for n in (2, 3):
        assert f"learned its destination on port p{n}" in trace(
            source, f"in_port=1,dl_dst=02:00:00:00:00:0{n}")
    assert "has not learned" in trace(source, "in_port=1,dl_dst=02:00:00:00:00:09")


def test_failover_passes_a_port_over_whose_bfd_is_down(switch):
    switch(BRIDGE + "ovs-vsctl set Interface p2 bfd:enable=true;"
           "ovs-vsctl wait-until Interface p2 bfd_status:forwarding=false;"
           "ovs-ofctl -O OpenFlow15 add-group br-int"
           " group_id=1,type=ff,bucket=watch_port:2,2;"
           "ovs-ofctl add-flow br-int actions=group:1")
    assert "Datapath actions: drop" in switch("ovs-appctl ofproto/trace br-int in_port=1")
    rest = ("ovs-appctl dpif/show", "ovs-ofctl -O OpenFlow15 dump-groups br-int", DUMP)
    for commands, verdict in ((("ovs-vsctl show", *rest), "dropped"), (rest, "unknown"),
                              (("ovs-vsctl list interface", *rest), "dropped")):
        found = json.loads(trace(paste(switch, *commands), "in_port=1", "--json"))
        assert found["verdict"] == verdict


def test_dpctl_show_names_the_ports_of_datapath_flows(switch):
    switch(BRIDGE + "ovs-ofctl add-flow br-int in_port=2,actions=3")
    rows = re.findall(r"port (\d+): (\w+)", switch("ovs-appctl dpctl/show"))
    numbers = {name: number for number, name in rows}
    source = paste(switch, "ovs-ofctl show br-int", "ovs-appctl dpctl/show", DUMP)
    text = (Path(source).read_text() + "$ ovs-appctl dpctl/dump-flows\n"
            + dp(port=numbers["p2"], actions=numbers["p3"]))
    assert re.search(r"p2 +Delivered to p3", flows(text, "explain").stdout)


# The keys are those in the sources of Antrea, Kube-OVN and ovn-kubernetes.
POD_KEYS = [
    "pod-namespace=shop pod-name={pod} ip-address={ip} attached-mac={mac}",
    "pod_namespace=shop pod_name={pod} ip={ip} iface-id={pod}.shop",
    "sandbox=0a1b iface-id=shop_{pod} ip_addresses={ip}/24 attached_mac={mac}",
]


def test_pods_and_their_addresses_come_from_external_ids(switch):
    switch(BRIDGE)
    for keys in POD_KEYS:
        assert_pods_are_found(switch, keys)


def assert_pods_are_found(switch, keys):
    settings = "".join(
        f" -- clear Interface p{n} external_ids -- set Interface p{n} "
        + " ".join(f"external_ids:{key}" for key in keys.split()).format(
            pod=pod, ip=f"10.0.0.{n}", mac=f"'\"02:00:00:00:00:0{n}\"'")
        for n, pod in ((1, "web"), (2, "db")))
    macs = "dl_src=02:00:00:00:00:01,dl_dst=02:00:00:00:00:02"
    switch(f"ovs-vsctl {settings}; ovs-ofctl add-flow br-int"
           f" in_port=1,{macs},tcp,nw_src=10.0.0.1,nw_dst=10.0.0.2,actions=2")
    ends = ["--from", "shop/web", "--to", "shop/db", "tcp:80", *([] if "mac" in keys else [macs])]
    shutil.copy(f"{switch.directory}/db", "conf.db")
    assert "Delivered to" in trace(paste(switch, "ovs-vsctl list interface", DUMP), *ends)
    assert "Delivered to" in trace(paste(switch, DUMP), *ends, "-i", "conf.db")
