"""How fast `export` writes tables and traces, and whether its memory grows with the recording."""
import json
import os
import subprocess

from rig import BENCH, DPSCOPE, host, measure, median, row, table

ROUNDS = 3
SECONDS = (3, 30)
STANDIN = str(BENCH.parent / "build" / "tests" / "standin-record")


def count_values(path: str, *options: str) -> int:
    report = json.loads(subprocess.check_output([DPSCOPE, "report", path, "--json", *options]))
    return sum(int(entry["samples"]) for entry in report["series"])


def time_export(name: str, what: str, n_values: int, *arguments: str) -> None:
    command = [DPSCOPE, "export", "--format", name, "-o", "exported", *arguments]
    cost = median([measure(command) for _ in range(ROUNDS)])
    row(f"`{name}`", what, f"{n_values:,}", f"{n_values / cost.cpu_s / 1e6:.1f}",
        f"{cost.peak_mib:.1f} MiB", f"{os.path.getsize('exported') / n_values:.2f}")


def compare(what: str, paths: list[str], *options: str) -> None:
    for name in ("parquet", "perfetto"):
        for path in paths:
            time_export(name, what, count_values(path, *options), path, *options)


def many_series(n_series: int, n_samples: int) -> None:
    """Made up by the tests' stand-in: each series has a label of its own and always changes."""
    path = f"export-{n_series}x{n_samples}.dps"
    subprocess.run([STANDIN, path, str(n_series), str(n_samples)], check=True)
    time_export("parquet", f"{n_series:,} made-up series that all change", n_series * n_samples,
                path, "--metric", "standin")


def export() -> None:
    """Two recordings of the same busy interfaces, one ten times as long as the other.

    Most counters of an interface stand still, which a trace need not repeat.  So those that move
    are also exported alone, although the others still have to be read.
    """
    paths = [f"export-{seconds}.dps" for seconds in SECONDS]
    with host(50, busy=True) as namespace:
        for seconds, path in zip(SECONDS, paths):
            measure([DPSCOPE, "record", "--force", "-o", path, "-d", str(seconds), "-i", "5ms"],
                    namespace)
    table("Format", "Metrics", "Values", "Million values a CPU second", "Peak memory",
          "Bytes a value")
    compare("all", paths)
    compare("packets and bytes", paths, "--metric", "nic.?x_packets,nic.?x_bytes")
    for n_samples in (5, 20):
        many_series(1_000_000, n_samples)
