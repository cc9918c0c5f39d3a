"""What the report of an hour at 10 Hz with 1,000 changing series costs."""
import json
import subprocess
import sys
from pathlib import Path

from rig import DPSCOPE, measure, median, row, table

ROUNDS = 3
LOAD = str(Path(DPSCOPE).parent / "bench" / "reporting-load")


def check_load(path: Path) -> None:
    report = json.loads(path.read_text())
    counts = [entry["samples"] for entry in report["series"]
              if entry["metric"] != "memory.total_bytes"]
    if counts != [36000] * 1000:
        sys.exit(f"the recording has {len(counts)} series, with {sum(counts)} values")


def reporting() -> None:
    """The recording is made up, with the tables of seven real sources."""
    subprocess.run([LOAD, "hour.dps"], check=True)
    table("Formats", "Time", "CPU time", "Peak memory", "Files",
          "Page")
    for formats in ("json", "html", "text,json,md,html,png,pdf,svg"):
        directory = Path(formats)
        command = [DPSCOPE, "report", "hour.dps", "-o", formats, "--format", formats]
        cost = median([measure(command) for _ in range(ROUNDS)])
        page = directory / "report.html"
        row(f"`{formats}`", f"{cost.wall_s:.2f} s", f"{cost.cpu_s:.2f} s",
            f"{cost.peak_mib:.0f} MiB", len(list(directory.iterdir())),
            f"{page.stat().st_size / 1e6:.1f} MB" if page.exists() else "")
    check_load(directory / "report.json")
