"""Made-up recordings of the follow source, with the tables of src/metric/follow.c.

    Path(900, [Hop("client", "eth0"), Hop("web", "eth0", "in", ns=8000)], readers=[("nc", 7)])
    recording([path, ...]).save("made.dps")
"""
import zlib
from collections import Counter
from dataclasses import dataclass

import dps
from dps import GAUGE, HISTOGRAM, MAIN, SECOND, SPARSE, Metric, Table

ADDRESSES = 128
TOTALS = [
    "followed_packets", "sampled_out_packets", "no_room_sightings", "under_way_packets",
    "unlisted_packets", "unjudged_sightings", "missed_sightings", "untold_packets",
]
END_LABELS = ["end", "netns", "interface", "reason", "function", "qdisc", "socket"]


@dataclass
class Hop:
    netns: str
    interface: str
    direction: str = "out"
    ns: object = None  # The time of every packet, or {time: packets}; None if it is untimed.
    qdisc: str = ""
    queued: float = 0  # The share of that time that was spent in the qdisc.
    rewrites: tuple = ()  # Each is (what, from, to), and perhaps a number of packets.
    via: str = ""
    kind: str = "veth"
    port_of: str = ""


@dataclass
class Path:
    """The place of the end is that of the last hop, unless it is given."""
    packets: int
    hops: list
    end: str = "delivered"
    reason: str = ""
    function: str = ""
    qdisc: str = ""
    socket: str = ""
    readers: tuple = ()  # Each is (process, pid).
    netns: str = None
    interface: str = None
    protocol: str = "udp"
    flows: dict = None  # {(source, its port, destination, its port): packets}, all as labels.
    read_ns: object = None  # As a hop's `ns`.
    rewrites: tuple = ()  # Between the last hop and the end.
    unread: int = 0
    segments: int = None
    id: str = None

    def __post_init__(self):
        last = self.hops[-1] if self.hops else Hop("", "")
        self.netns = last.netns if self.netns is None else self.netns
        self.interface = last.interface if self.interface is None else self.interface
        if self.flows is None:
            self.flows = {("10.0.1.1", "", "10.0.2.2", "9000"): self.packets}
        stops = [(hop.netns, hop.interface, hop.direction, hop.via) for hop in self.hops]
        identity = repr((self.protocol, stops, self.end_labels()))
        self.id = self.id or f"{zlib.crc32(identity.encode()):08x}"

    def end_labels(self):
        return [getattr(self, name) for name in END_LABELS]


def bucket(ns):
    """The bounds of one of 16 buckets between two powers of two."""
    width = 1 << max((ns - 1).bit_length() - 5, 0)
    high = -(-ns // width) * width
    return high - width + 1, high


def table(name, labels, metrics, flags=SPARSE | ADDRESSES):
    def metric(what):
        unit = "" if what == "reader_info" else what.split("_")[-1]
        is_gauge = what in ("reader_info", "rate_limit_packets")
        return Metric(f"follow.{what}", GAUGE if is_gauge else dps.COUNTER, unit)

    return Table("follow", labels, [metric(m) for m in metrics], name=name, flags=flags, title="")


def tables():
    bounds = ["min_ns", "max_ns"]
    return [
        table("totals", ["filter"], TOTALS + ["rate_limit_packets"], ADDRESSES),
        table("paths", ["path", "protocol", *END_LABELS],
              ["packets", "segments", "bytes", "unread_packets"], MAIN | SPARSE | ADDRESSES),
        table("hops", "path hop netns interface direction kind port_of qdisc via".split(),
              ["queued_ns"]),
        table("flows", "path source source_port destination destination_port".split(),
              ["flow_packets"]),
        table("rewrites", ["path", "hop", "what", "from", "to"], ["rewritten_packets"]),
        table("readers", ["path", "process", "pid"], ["reader_info"], ADDRESSES),
        table("path_latency", ["path", "hop", *bounds], ["path_hop_packets", "path_hop_ns"],
              HISTOGRAM | SPARSE | ADDRESSES),
        table("hop_latency", ["netns", "interface", "direction", *bounds],
              ["hop_packets", "hop_ns"], HISTOGRAM | SPARSE),
    ]


def add_times(rows, labels, ns, packets):
    """Returns their sum."""
    times = {} if ns is None else ns if isinstance(ns, dict) else {ns: packets}
    for time, count in times.items():
        row = rows.setdefault((*labels, *map(str, bucket(time))), [0, 0])
        row[0] += count
        row[1] += count * time
    return sum(time * count for time, count in times.items())


def rows_of(paths, filter="udp port 9000", **totals):
    """{table: {labels: values}} after the packets of `paths`.  `totals` are named as in TOTALS."""
    rows = {each.name: {} for each in tables()}
    totals = Counter({"followed_packets": sum(path.packets for path in paths), **totals})
    rows["totals"][(filter,)] = [totals[name] for name in TOTALS] + [20000]
    for path in paths:
        n = path.packets
        rows["paths"][(path.id, path.protocol, *path.end_labels())] = [
            n, path.segments or n, 128 * n, path.unread
        ]
        for i, hop in enumerate(path.hops):
            place = (hop.netns, hop.interface, hop.direction)
            add_times(rows["hop_latency"], place, hop.ns, n)
            total = add_times(rows["path_latency"], (path.id, str(i)), hop.ns, n)
            rows["hops"][(path.id, str(i), *place, hop.kind, hop.port_of, hop.qdisc, hop.via)] = [
                int(total * hop.queued)
            ]
        add_times(rows["path_latency"], (path.id, str(len(path.hops))), path.read_ns, n)
        for i, leg in enumerate([*path.hops, path]):
            for rewrite in leg.rewrites:
                rows["rewrites"][(path.id, str(i), *rewrite[:3])] = [(*rewrite, n)[3]]
        rows["flows"].update({(path.id, *flow): [count] for flow, count in path.flows.items()})
        rows["readers"].update({(path.id, name, str(pid)): [1] for name, pid in path.readers})
    return rows


def packet(path, time, source_port=40000):
    """The event of one packet of `path`, whose times must be plain numbers."""
    source, _, destination, port = next(iter(path.flows))
    offsets, offset = [], 0
    for hop in path.hops:
        offset += hop.ns or 0
        offsets.append(offset)
    numbers = dict(
        bytes=128, segments=1,
        timed_hops=sum(1 << i for i, hop in enumerate(path.hops) if hop.ns is not None),
        **(dict(source_port=source_port, destination_port=int(port)) if port else {}),
        **({} if path.read_ns is None else dict(end_ns=offset + path.read_ns)),
    )
    return dps.event(
        "follow.packet", time, path=path.id, protocol=path.protocol, source=source,
        destination=destination, hop_netns=[hop.netns for hop in path.hops],
        hop_interfaces=[hop.interface for hop in path.hops], hop_ns=tuple(offsets),
        **{name: dps.Unsigned(value) for name, value in numbers.items()},
        **dict(zip(END_LABELS, path.end_labels())),
        **dict(zip(["process", "pid"], path.readers[0] if path.readers else ())),
    )


class Recording(dps.Recording):
    """`more` are further tables, for frame(); the first has the index 8."""

    def __init__(self, *more, **settings):
        super().__init__(*tables(), *more, **settings)
        self.time = 0

    def sample(self, time, rows, events=b""):
        """A frame of all the source's tables.  A new row was born at the sample before."""
        own = list(enumerate(self.tables[:8]))
        for _, each in own:
            for labels in rows[each.name]:
                each.born.setdefault(labels, self.time)
        self.time = time
        self.chunk(time, "follow", [(i, rows[each.name]) for i, each in own], events=events)


def recording(paths, seconds=1, events=b"", **totals):
    """All packets of `paths` come in each second.  The `events` are in the last frame."""
    made, rows = Recording(), rows_of(paths, **totals)
    for second in range(seconds + 1):
        now = {
            name: {
                labels: [
                    value * (1 if metric.kind == GAUGE else second)
                    for metric, value in zip(each.metrics, values)
                ]
                for labels, values in rows[name].items() if second or name == "totals"
            }
            for name, each in zip(rows, made.tables)
        }
        made.sample(second * SECOND, now, events if second == seconds else b"")
    return made


def example():
    """900 packets through a router with a rate limit, which drops 100 more."""
    start = [Hop("client", "eth0", ns=900), Hop("router", "a", "in", ns=3000)]
    shaper = dict(netns="router", interface="b", qdisc="tbf 1:")
    return [
        Path(900, [*start, Hop(**shaper, ns={4_100_000: 800, 9_800_000: 100}, queued=0.99),
                   Hop("web", "eth0", "in", ns=12_000)],
             socket="udp 10.0.2.2:9000", readers=[("collector", 4711)], read_ns=30_000),
        Path(100, [*start, Hop(**shaper)], "dropped", "QDISC_DROP", "__dev_xmit_skb", "tbf 1:"),
    ]
