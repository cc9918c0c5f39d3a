"""Jumps between OpenFlow tables that lead through groups."""
import json

from flows import DATA, of, show


def jumps(text):
    graph = json.loads(show(text, "graph", "--json"))
    return {(jump["from"], jump["to"]): (jump["flows"], jump["packets"]) for jump in graph["jumps"]}


def with_groups(groups, flows):
    return ("$ ovs-ofctl -O OpenFlow13 dump-groups br0\nOFPST_GROUP_DESC reply (OF1.3) (xid=0x2):\n"
            + "".join(f" group_id={id},type=all" + "".join(f",bucket=actions={b}" for b in buckets)
                      + "\n" for id, buckets in groups.items())
            + f"$ ovs-ofctl dump-flows br0\n{flows}")


def test_a_group_leads_to_the_table_of_its_bucket():
    assert jumps((DATA / "groups-beside-flows.txt").read_text()) == {("0", "30"): (1, 60)}


def test_groups_may_be_chained_looped_or_missing():
    groups = {1: ["ct(commit,table=5)", "ct(commit,table=5)", "group:2"],
              2: ["clone(resubmit(,6))", "group:1", "group:9"]}
    text = of("ip", "write_actions(group:1)", packets=4) + of("arp", "group:9,resubmit:3", 1)
    assert jumps(with_groups(groups, text)) == {
        ("0", "5"): (1, 4), ("0", "6"): (1, 4), ("1", "1"): (1, 0)}


def test_a_long_chain_of_forks_takes_no_time():
    groups = {i: [f"group:{i + 1}", f"group:{i + 1}", "resubmit(,7)"] for i in range(20000)}
    assert jumps(with_groups(groups, of("ip", "group:0"))) == {("0", "7"): (1, 0)}
