"""The route source by itself: addresses, and changes as events."""
from harness import dpscope, events, export


def record(lab, commands):
    with open("batch", "w") as batch:
        batch.write("\n".join(commands) + "\n")
    dpscope("record", "-s", "route", "--netns", lab.name, "-i", "100ms", "-o", "run.dps",
            "--", "ip", "-n", lab.name, "-batch", "batch")
    assert not events("run.dps", "warning")
    return [row["fields"] for row in export("run.dps", "--events") if "change" in row["fields"]]


def test_changes_are_told_in_the_words_of_ip(lab):
    lab.run("sysctl", "-qw", "net.ipv6.conf.default.disable_ipv6=0")
    lab.add_pair("v0", "v1")
    lab.ip("address add 10.4.0.1/24 dev v0", "address add fd00:4::1/64 dev v0 nodad")
    changes = record(lab, [
        "address change 10.4.0.1/24 dev v0 valid_lft 99 preferred_lft 99",
        "address add 10.5.0.1/32 dev v1",
        "route add 10.9.0.0/16 via 10.4.0.2",
        "route add blackhole fd00:9::/32 table 7",
        "route delete 10.9.0.0/16",
        "rule add priority 5 not from 10.1.0.0/16 fwmark 1/3 lookup 7",
        "address delete 10.5.0.1/32 dev v1",
    ])
    assert [entry["change"] for entry in changes] == [
        "address 10.5.0.1/32 was added to v1",
        "route 10.9.0.0/16 via 10.4.0.2 dev v0 was added",
        "route blackhole fd00:9::/32 table 7 was added",
        "route 10.9.0.0/16 via 10.4.0.2 dev v0 was deleted",
        "routing rule 5: not from 10.1.0.0/16 fwmark 0x1/0x3 lookup 7 was added",
        "address 10.5.0.1/32 was removed from v1",
    ]
    assert {entry["netns"] for entry in changes} == {lab.name}
    rows = export("run.dps", "--metric", "route.address_info")
    assert {(row["labels"]["address"], row["labels"]["interface"]) for row in rows} == {
        ("10.4.0.1", "v0"), ("fd00:4::1", "v0"), ("10.5.0.1", "v1")
    }


def test_a_storm_of_routes_is_counted(lab):
    count = 20000
    changes = record(lab, [f"route add blackhole 10.{n >> 8}.{n & 255}.0/24" for n in range(count)])
    told = events("run.dps", "route.add")
    assert len(told) + sum(entry.get("count", 0) for entry in changes) == count
    assert 20 <= len(told) and len(changes) < count / 20


def test_rejecting_routes_and_the_carrier_of_a_silent_neighbour(lab):
    lab.run("sysctl", "-qw", "net.ipv6.conf.default.disable_ipv6=0")
    for number in (4, 5):
        lab.add_pair(f"v{number}", f"w{number}")
        lab.ip(f"address add 10.{number}.0.1/24 dev v{number}")
    routes = {"blackhole 10.9.0.0/16": "main", "prohibit 10.8.0.0/16 table 7": "7",
              "unreachable fd00:9::/32": "main"}
    lab.ip("link set w5 down", *(f"route add {route}" for route in routes))
    record(lab, [f"neighbour replace 10.{number}.0.2 dev v{number} nud failed"
                 for number in (4, 5)])
    assert {row["labels"]["route"]: row["labels"]["table"]
            for row in export("run.dps", "--metric", "route.reject_info")} == routes
    assert {row["labels"]["interface"]: row["value"]
            for row in export("run.dps", "--metric", "route.neighbour_carrier")} == {
        "v4": 1, "v5": 0}
