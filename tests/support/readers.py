"""Other people's readers of our exports: Perfetto's trace processor and DuckDB."""
import functools
import json
import shutil
import subprocess
from pathlib import Path

from harness import TESTS, need, run

TROUBLE = "SELECT name, value FROM stats WHERE severity IN ('error', 'data_loss') AND value != 0"


@functools.cache
def install():
    script = TESTS.parent / "scripts" / "install-readers"
    return subprocess.run([script], capture_output=True, text=True)


def find(name):
    done = install()
    prefix = Path(done.stdout.strip()) / name
    need(
        (prefix / "installed").exists(),
        f"needs {name}, which scripts/install-readers gets with micromamba {done.stderr}".strip(),
    )
    return prefix


def perfetto(trace, *queries):
    """For each query its rows, as tuples.  An import takes seconds, so ask everything at once."""
    need(shutil.which("node"), "needs Node.js to run Perfetto's trace processor")
    done = run(TESTS / "tools" / "perfetto-sql", find("perfetto"), trace, TROUBLE, *queries)
    trouble, *results = (
        [tuple(row) for row in json.loads(line)] for line in done.stdout.split("\n")[:-1]
    )
    assert not trouble, f"Perfetto could not import all of {trace}: {trouble}"
    return results


def duckdb(sql):
    """The rows of one query, as dictionaries.  Integers are exact, and maps are dictionaries."""
    command = [find("duckdb") / "bin" / "duckdb", "-init", "/dev/null", "-bail", "-c"]
    done = run(*command, f"SET autoinstall_known_extensions = false; COPY ({sql}) TO '/dev/stdout'"
               " (FORMAT json)")
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]
