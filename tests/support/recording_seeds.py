"""A recording with every kind of content, and the inputs that fuzz/recording.c starts from.

    recording_seeds.py DIRECTORY [RECORDING]...
"""
import struct
import sys
from pathlib import Path

import dps

DATA = Path(__file__).parents[1] / "data"
SEPARATOR = b"\xff--\xff"

# The first bytes that choose report, compare, top, and each format of export with and without
# --events.
READERS = [0, 1, 2, *range(3, 48, 4)]


def harness_run(start):
    """A made-up run with what only the library records, and every kind of value and field."""
    metrics = [dps.Metric("app.count"), dps.Metric("app.level", dps.GAUGE),
               dps.Metric("app.share", dps.FLOAT)]
    recording = dps.Recording(dps.Table("app", ["name"], metrics), run=3)
    for tick in range(4):
        at = start + tick * dps.SECOND
        names = dict(name="phase", pid=7, tid=7)
        risen = dict(counters=["requests"], increases=(100,), totals=(tick * 100,))
        events = dps.unsigned_event(
            "region.end" if tick % 2 else "region.begin", at, id=tick // 2 + 1, **names,
            **risen if tick % 2 else {}
        )
        events += dps.unsigned_event("region.lost", at, name="flood", count=1, last_id=tick)
        events += dps.unsigned_event("mark", at, **names)
        events += dps.event("other", at, level=-1, share=0.5, numbers=(1, 2), words=["a", "b"])
        recording.frame(at, {"requests": [tick * 100, -tick, tick / 4]}, events=events)
    return recording.data[dps.FILE_HEADER:] + dps.record(2)


def everything():
    real = (DATA / "v1-full.dps").read_bytes()
    (last_ns,) = struct.unpack_from("<q", real, dps.records(real)[-2][0] + 12)
    return real + harness_run(last_ns + 5 * dps.SECOND - dps.START)


def chunks(data):
    """The (start, end) of each."""
    return [span for span in dps.records(data) if data[span[0] + 4] == 1]


def write_seeds(directory, recordings):
    """Returns their paths."""
    made_up = dps.file_header() + harness_run(0)
    bodies = [made_up]
    for data in [made_up, *recordings]:
        entries = [dps.unpack(data, span) for span in chunks(data)]
        bodies += [SEPARATOR.join(entries[i:i + 4]) for i in range(0, min(len(entries), 8), 3)]
    seeds = {
        Path(directory, f"seed-{index}-{reader}"): bytes([reader]) + body
        for index, body in enumerate(bodies) for reader in READERS
    }
    for path, seed in seeds.items():
        path.write_bytes(seed)
    return list(seeds)


if __name__ == "__main__":
    paths = [*DATA.glob("*.dps"), *map(Path, sys.argv[2:])]
    write_seeds(sys.argv[1], map(Path.read_bytes, paths))
