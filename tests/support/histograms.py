"""Made-up recordings of histograms, from values that NumPy has drawn."""
from collections import defaultdict

import numpy

import dps
from dps import SECOND

STEPS = 32  # Buckets from one power of two to the next.


def bucket_of(value):
    width = max(2**(value - 1).bit_length() // 2 // STEPS, 1)
    high = -(-value // width) * width
    return max(high - width + 1, 0), high


def table(labels=("hop",)):
    metrics = [dps.Metric("standin.waits", unit="events"), dps.Metric("standin.wait_ns", unit="ns")]
    return dps.Table("standin", [*labels, "min", "max"], metrics, title="Waits",
                     flags=dps.HISTOGRAM | dps.SPARSE)


def record(ticks, labels=("hop",)):
    """Each of `ticks` maps the labels of a histogram to the values of that second."""
    buckets = table(labels)
    recording = dps.Recording(buckets)
    recording.frame(0, {})
    rows = defaultdict(lambda: [0, 0])
    for tick, histograms in enumerate(ticks, 1):
        for name, values in histograms.items():
            for value in values:
                key = (*name, *map(str, bucket_of(value)))
                buckets.born.setdefault(key, (tick - 1) * SECOND)
                rows[key][0] += 1
                rows[key][1] += value
        recording.frame(tick * SECOND, rows)
    return recording.save()


def draw(seed, n_ticks=4):
    random = numpy.random.default_rng(seed)
    edges = [0, 1, 2, 1023, 1024, 1025, 2**40, 2**40 + 1]
    return [{("a",): [*map(int, random.lognormal(9 + tick, 2, 500)), *edges],
             ("b",): [*map(int, random.uniform(1e6, 2e6, 300))]} for tick in range(n_ticks)]
