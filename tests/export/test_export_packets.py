"""Followed packets in exports, from a made-up recording."""
import pytest

import dps
import followed
import readers
from followed import Hop, Path
from harness import SECOND, dpscope

MS = SECOND // 1000


def test_perfetto_has_a_slice_for_each_packet_and_a_child_for_each_hop():
    """readers.perfetto() also fails if the trace processor counts any error."""
    start = [Hop("client", "eth0", ns=900), Hop("", "a", "in", ns=3000)]
    slow = Path(10, [*start, Hop("", "br0", "in"), Hop("", "b", ns=4 * MS)], read_ns=500,
                readers=[("collector", 4711)])
    dropped = Path(1, [*start, Hop("", "b")], "dropped", "QDISC_DROP")
    crowded = Path(300, [Hop("far", "wan", ns=100 * MS)], "sent")
    events = [followed.packet(slow, SECOND + i * MS) for i in (1, 0, *range(2, 10))]
    events += [followed.packet(dropped, SECOND + 20 * MS)]
    events += [followed.packet(crowded, SECOND + 30 * MS + i) for i in range(300)]
    followed.recording([slow, dropped, crowded], 2, b"".join(events)).save("made.dps")
    said = dpscope("export", "made.dps", "-o", "made.pftrace").stderr
    assert "44 packets as instants" in said

    packets = "(SELECT * FROM slice WHERE extract_arg(arg_set_id, 'debug.end') = '{}')"
    zero, roots, children, drops, lanes, counters = readers.perfetto(
        "made.pftrace",
        "SELECT min(ts) FROM counter",
        "SELECT ts, dur, depth, track_id, extract_arg(arg_set_id, 'debug.flow'), "
        f"extract_arg(arg_set_id, 'debug.process') FROM {packets.format('delivered')} ORDER BY ts",
        "SELECT c.name, c.ts - p.ts, c.dur, count(*) "
        f"FROM slice c JOIN {packets.format('delivered')} p ON c.parent_id = p.id "
        "GROUP BY 1, 2, 3 ORDER BY 2, 3",
        "SELECT s.name, ts, t.name = 'Drops' FROM slice s JOIN track t ON t.id = track_id "
        "WHERE s.name LIKE 'dropped%' ORDER BY ts",
        f"SELECT dur, count(*) FROM {packets.format('sent')} GROUP BY dur",
        "SELECT DISTINCT substr(name, 1, instr(name, ' ') - 1) FROM counter_track ORDER BY 1")
    first = zero[0][0] + SECOND
    assert [row[:3] for row in roots] == [(first + i * MS, 4 * MS + 4400, 0) for i in range(10)]
    assert len({row[3] for row in roots}) == 5
    assert roots[0][4:] == ("10.0.1.1:40000 > 10.0.2.2:9000 udp", "collector")
    assert children == [("client/eth0", 0, 900, 10), ("host/a", 900, 3000, 10),
                        ("host/br0", 3900, 0, 10), ("host/b", 3900, 4 * MS, 10),
                        ("delivered", 4 * MS + 3900, 500, 10)]
    assert drops == [("DROPPED udp 10.0.1.1 > 10.0.2.2", first + 20 * MS, 0),
                     ("dropped: QDISC_DROP", first + 20 * MS + 3900, 1)]
    assert lanes == [(0, 44), (100 * MS, 256)]
    assert [name for (name,) in counters] == [
        f"follow.{name}" for name in
        ("bytes", "followed_packets", "packets", "rate_limit_packets", "segments")]


@pytest.mark.parametrize("fields", [
    {}, dict(path="p", hop_interfaces=["a"] * 40, hop_ns=(2**63, 1), timed_hops=dps.Unsigned(3)),
    dict(path="p", hop_netns=["n"], end_ns=dps.Unsigned(2**64 - 1), end="dropped")])
def test_an_odd_event_is_exported(fields):
    followed.recording([], events=dps.event("follow.packet", SECOND, **fields)).save("made.dps")
    trace = dpscope("export", "made.dps", "--format", "perfetto", text=False).stdout
    assert b"Followed packets" in trace
