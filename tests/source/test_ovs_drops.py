"""Meters, table misses and groups of a real Open vSwitch, against the packets that were sent."""
import re
import socket

from harness import wait_for
from switch_drops import lost_during
from switch import udp

OFCTL = "ovs-ofctl -O OpenFlow13"
DUMP = "; ".join(f"{OFCTL} {what} br"
                 for what in ("dump-flows", "dump-tables", "meter-stats", "dump-groups"))


def delivered(switch):
    return int(re.search(r"tx pkts=(\d+)", switch("ovs-ofctl dump-ports br 2"))[1])


def test_all_that_was_not_delivered_is_lost_and_nothing_else(switch):
    switch.add_bridge("br")
    switch(f"{OFCTL} add-meter br meter=1,pktps,burst,stats,band=type=drop,rate=1,burst_size=5;"
           f"{OFCTL} add-group br group_id=7,type=select; {OFCTL} add-flows br - <<END\n"
           "udp,tp_dst=1,actions=meter:1,output:2\n"
           "udp,tp_dst=2,actions=group:7\n"
           "udp,tp_dst=3,actions=goto_table:3\n"
           "udp,tp_dst=4,actions=resubmit(,4),resubmit(,5),output:2\n"
           "table=4,actions=drop\n"
           "udp,tp_dst=5,actions=dec_ttl\nEND")
    # What was lost before the recording is not in it.
    switch.send("br-in", 3, udp(9))
    sends = [("br-in", count, udp(port))
             for port, count in ((1, 1), (1, 30), (2, 4), (3, 6), (4, 8), (5, 10), (9, 12))]
    in_dump, in_recording = lost_during(switch, DUMP, sends)
    metered = 31 + 8 - delivered(switch)
    assert metered > 10
    expected = {"meter 1": metered, "group 7 has no bucket": 4, "table miss": 6 + 12}
    assert in_dump == {**expected, None: 10}
    assert in_recording == {**expected, "udp,tp_dst=5": 10}


def test_a_miss_that_goes_to_a_controller_is_no_loss(switch):
    switch.add_bridge("br", "OpenFlow10,OpenFlow13")
    switch(f"ovs-vsctl set-controller br unix:{switch.directory}/br.controller")
    dump = f"ovs-appctl bridge/dump-flows br; {OFCTL} dump-tables br"
    assert lost_during(switch, dump, [("br-in", 4, udp(1))]) == ({"table miss": 4},) * 2

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{switch.directory}/br.controller")
        listener.listen()
        listener.settimeout(30)
        with listener.accept()[0] as controller:
            controller.sendall(bytes.fromhex("0100000800000001"))
            wait_for(lambda: "br.controller: connected" in switch("cat $OVS_LOGDIR/*.log"),
                     "a controller")
            switch("ovs-appctl revalidator/purge")
            assert lost_during(switch, dump, [("br-in", 5, udp(1))]) == ({}, {})
            assert bytes.fromhex("0a000101") in controller.recv(65536)


def test_a_miss_is_lost_if_its_controller_was_a_client_that_has_gone(switch):
    """Any ovs-ofctl that speaks OpenFlow 1.0 passes for a controller while it runs."""
    switch.add_bridge("br", "OpenFlow10,OpenFlow13")
    to_controller = "ovs-appctl bridge/dump-flows br | grep actions=controller"
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(f"{switch.directory}/br.mgmt")
        client.sendall(bytes.fromhex("0100000800000001"))
        wait_for(lambda: "ofconns:1" in switch("ovs-appctl memory/show"), "the client")
        switch.send("br-in", 2, udp(1))
    wait_for(lambda: "ofconns" not in switch("ovs-appctl memory/show"), "the client to go")
    assert lost_during(switch, DUMP, [("br-in", 20, udp(1))])[1] == {"table miss": 20}
    assert "n_packets=22," in switch(to_controller)
