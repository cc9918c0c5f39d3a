"""What diagnose records, as other people's programs read it."""
import shlex
from collections import Counter

import readers
from faulty import SERVER, traffic
from harness import dpscope, export


def test_every_table_and_change_is_in_parquet_and_perfetto(network):
    network.serve(network.server, "udp-deaf", 9000)
    network.router.run("nft", "-f", "-", input="table ip t { chain c { type filter hook forward "
                       "priority 0; udp dport 9001 counter drop; }; }")
    steps = [traffic(network.client, "udp-send", SERVER, 9000, 1000),
             traffic(network.client, "udp-send", SERVER, 9001, 100),
             [*network.router.prefix, "ip", "route", "add", "blackhole", "10.9.0.0/16"],
             traffic(network.client, "udp-send", "10.9.0.1", 9002, 100), ["sleep", "0.2"]]
    network.diagnose(["sh", "-ec", ";".join(map(shlex.join, steps))])
    rows = export("diagnose.dps")
    assert {"drop", "socket", "route", "firewall", "netns"} <= {
        row["metric"].split(".")[0] for row in rows}

    dpscope("export", "diagnose.dps", "--format", "parquet", "-o", "run.parquet")
    counted = readers.duckdb("SELECT metric, count(*) AS n FROM 'run.parquet' GROUP BY ALL")
    assert {row["metric"]: row["n"] for row in counted} == Counter(row["metric"] for row in rows)

    dpscope("export", "diagnose.dps", "--format", "perfetto", "-o", "run.pftrace")
    changes, curves = readers.perfetto(
        "run.pftrace",
        "SELECT extract_arg(slice.arg_set_id, 'debug.change'), dur FROM slice "
        "JOIN track ON track.id = track_id WHERE track.name = 'Changes'",
        "SELECT name FROM counter_track")
    assert any("10.9.0.0/16" in words and not duration for words, duration in changes)
    assert any("9001" in name and SERVER in name for name, in curves)
