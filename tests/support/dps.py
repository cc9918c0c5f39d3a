"""A second writer of recordings, made from docs/recording-format.md alone.

It lets a test state its data exactly, and checks the document against the real reader.  Whatever is
in such a recording is made up.
"""
import struct
import zlib
from dataclasses import dataclass, field

import zstandard

MAGIC = b"\x89DPS\r\n\x1a\n"
FILE_HEADER, RECORD_HEADER = 28, 36
COUNTER, GAUGE, FLOAT = range(3)
ENDS_TICK, SLOW = 1, 2
MAIN, SCALED, SPARSE, HOST_WIDE, OWN, HISTOGRAM = 1, 2, 4, 8, 16, 32
PLAIN, PACKETS_IN, PACKETS_OUT, LOSS, BACKGROUND = range(5)
COLUMN_ALERT, RANK_ONLY, CUMULATIVE, TREND = 1, 2, 4, 8
ROW_ALERT = 2
SECOND = 10**9

START = 1000 * SECOND
UNIX_START = 1772375405 * SECOND  # 2026-03-01 14:30:05 UTC


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


def signed(value):
    value = (value + 2**63) % 2**64 - 2**63
    return varint(value << 1 if value >= 0 else ~value << 1 | 1)


def string(text):
    return (text if isinstance(text, bytes) else text.encode()) + b"\0"


def part(*pieces):
    data = b"".join(pieces)
    return varint(len(data)) + data


def listed(items):
    return varint(len(items)) + b"".join(items)


def entry(kind, *pieces):
    return varint(kind) + part(*pieces)


def file_header(version=1, segment=0, identity=7):
    head = MAGIC + struct.pack("<IIQ", version, segment, identity)
    return head + struct.pack("<I", zlib.crc32(head))


def record(kind, payload=b"", flags=0, time=0, unix=0, length=None):
    length = len(payload) if length is None else length
    head = b"\x89REC" + struct.pack("<HHIqqI", kind, flags, length, time, unix, zlib.crc32(payload))
    return head + struct.pack("<I", zlib.crc32(head)) + payload


def records(data):
    """The (start, end) of each record in the bytes of an undamaged file."""
    start, spans = 0, []
    while (start := start + FILE_HEADER * data.startswith(MAGIC, start)) < len(data):
        spans.append((start, start + RECORD_HEADER + struct.unpack_from("<I", data, start + 8)[0]))
        start = spans[-1][1]
    return spans


def unpack(data, span):
    return zstandard.decompress(data[span[0] + RECORD_HEADER:span[1]])


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:]


class Unsigned(int):
    """An event's field that is not to be written as a signed number."""


def event(kind, time, /, **fields):
    def encode(value):
        if isinstance(value, Unsigned):
            return varint(0) + part(varint(value))
        if isinstance(value, int):
            return varint(1) + part(signed(value))
        if isinstance(value, float):
            return varint(2) + part(varint(*struct.unpack("<Q", struct.pack("<d", value))))
        if isinstance(value, tuple):
            return varint(4) + part(*map(varint, value))
        if isinstance(value, list):
            return varint(5) + part(*map(string, value))
        return varint(3) + part(string(value))

    return part(
        string(kind),
        varint(START + time),
        *(string(name) + encode(value) for name, value in fields.items())
    )


def unsigned_event(kind, time, /, **fields):
    """As the tracer and the perf source write them."""
    return event(
        kind, time, **{key: Unsigned(v) if isinstance(v, int) else v for key, v in fields.items()}
    )


@dataclass
class Metric:
    name: str
    kind: int = COUNTER
    unit: str = "packets"
    window: int = 0
    role: int = PLAIN
    cause: str = ""
    title: str = ""  # Of its column.

    def encode(self, meanings=False):
        return part(
            string(self.name), varint(self.kind), string(self.unit), string("made up"),
            varint(self.window), varint(self.role) + string(self.cause) if meanings else b"",
        )

    def word(self, value):
        if self.kind == FLOAT:
            return struct.unpack("<Q", struct.pack("<d", value))[0]
        return value % 2**64


def column(heading, sum, per=0, flags=0, title=None):
    trailing = b"" if title is None else string(title)
    return part(string(heading), varint(sum), varint(per), varint(flags), trailing)


@dataclass
class Table:
    """It is written as by the first release, unless it is given a title ("" will do), charts made
    by column(), or a metric with a role or a title."""
    source: str
    labels: list
    metrics: list
    ids: dict = field(default_factory=dict)
    born: dict = field(default_factory=dict)
    name: str = "rows"
    annotates: str = ""
    minor_labels: int = 0
    flags: int = MAIN
    row_flags: int = 0
    title: str = None
    charts: tuple = ()

    def encode(self):
        meanings = (
            self.title is not None or self.charts or any(m.role or m.title for m in self.metrics)
        )
        columns = [
            column(metric.name.split(".")[1].upper(), 1 << i,
                   title=metric.title if meanings else None)
            for i, metric in enumerate(self.metrics[:32])
        ]
        return b"".join(
            [
                string(self.source),
                string(f"{self.source}.{self.name}"),
                varint(self.flags),
                string(self.annotates),
                listed([string(label) for label in self.labels]),
                varint(self.minor_labels),
                listed([metric.encode(meanings) for metric in self.metrics]),
                listed(columns),
                string(self.title or "") + listed(self.charts) if meanings else b"",
            ]
        )

    def block(self, rows):
        """A restart that describes every row.  `rows` maps labels to values, None where absent."""
        for labels in rows:
            self.ids.setdefault(labels, len(self.ids) + 1)
        added, words, last = [], [], 0
        for labels in sorted(rows, key=self.ids.get):
            born = START + self.born[labels] if labels in self.born else 0
            texts = labels if isinstance(labels, tuple) else [labels]
            added += [
                varint(self.ids[labels] - last),
                varint(3),
                part(varint(self.row_flags), varint(born), *map(string, texts)),
            ]
            last = self.ids[labels]
            words.append(sum(1 << i for i, value in enumerate(rows[labels]) if value is not None))
            words += [metric.word(value or 0) for metric, value in zip(self.metrics, rows[labels])]
        return b"".join(
            [
                varint(1),
                varint(1),
                part(),
                part(*added),
                part(bytes(len(words))),
                part(*map(signed, words)),
            ]
        )


class Recording:
    """Each frame is a chunk of its own, and a key point.  Times count from the start."""

    def __init__(self, *tables, host="standin", interval=SECOND, run=0):
        self.tables, self.interval = tables, interval
        self.origin = (entry(5, varint(run)) if run else b"") + entry(
            1, string(host), string("0.0"), string("dps.py"), string("made up"), varint(interval)
        )
        self.data = file_header()
        self.wall = UNIX_START - START
        self.latest = 0

    def frame(self, time, rows, table=0, flags=ENDS_TICK, events=b"", extra=b""):
        self.chunk(time, self.tables[table].source, [(table, rows)], flags, events, extra)

    def chunk(self, time, source, blocks, flags=ENDS_TICK, events=b"", extra=b""):
        """A frame with a block for each (index of a table, rows)."""
        chunk = b"".join(
            [
                self.origin,
                extra,
                entry(2, signed(self.wall), signed(0)),
                *(entry(3, varint(i), self.tables[i].encode()) for i, _ in blocks),
                entry(
                    4, string(source), varint(flags), varint(self.interval),
                    signed(START + time), part(events),
                    listed([part(varint(i), self.tables[i].block(rows)) for i, rows in blocks]),
                ),
            ]
        )
        self.latest = max(self.latest, START + time)
        self.data += record(1, zstandard.compress(chunk), 1, self.latest, self.latest + self.wall)

    def save(self, path="made.dps"):
        with open(path, "wb") as file:
            file.write(self.data + record(2))
        return path


def perf_table(**more):
    """As the perf source has it."""
    metrics = [Metric("perf.count", unit="events"), Metric("perf.enabled_ns", unit="ns"),
               Metric("perf.running_ns", unit="ns")]
    return Table("perf", ["event", "cpu"], metrics, flags=MAIN | SCALED, **more)


def counter_recording(values, interval=SECOND, **metric):
    """A recording of the one series standin.packets{port="p"}."""
    recording = Recording(
        Table("standin", ["port"], [Metric("standin.packets", **metric)]), interval=interval
    )
    for tick, value in enumerate(values):
        recording.frame(tick * interval, {"p": [value]})
    return recording
