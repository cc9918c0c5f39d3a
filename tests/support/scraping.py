"""`dpscope serve --metrics` in a test's namespace, and what Prometheus' tools make of its page."""
import json
import re
import shutil
import subprocess

from harness import BUILD, PYTHON, TESTS, need, run, wait_for

EXAMPLES = TESTS.parent / "examples" / "prometheus"
PORT = 19377
FETCH = f"""
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", {PORT}, timeout=30)
connection.request("GET", "/metrics")
sys.stdout.buffer.write(connection.getresponse().read())
"""


def promtool(*args, prefix=(), **options):
    need(shutil.which("promtool"), "needs Prometheus")
    return run(*prefix, "promtool", *args, **options)


def manual(language):
    """The blocks of docs/fleet.md that are in this language."""
    page = (TESTS.parent / "docs" / "fleet.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


def drop_ins():
    """The manual's lines for the units, by each word of their heading."""
    (text,) = manual("ini")
    return {word: lines for heading, lines in re.findall(r"# ([^:\n]*).*\n((?:\w.*\n)+)", text)
            for word in heading.split(", ")}


def parse(page):
    """Its series, in the form that `select` and `one` take.  None may come twice."""
    series = {}
    for line in page.split("\n")[:-1]:
        if not line.startswith("#"):
            key, value = line.rsplit(" ", 1)
            assert key not in series
            labels = {name: json.loads(text, strict=False)
                      for name, text in re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', key)}
            series[key] = {"metric": key.split("{")[0], "labels": labels,
                           "value": json.loads(value)}
    return list(series.values())


class Server:
    """`argv` runs in `lab`, and must listen on its loopback."""

    def __init__(self, spawn, lab, *argv, **options):
        self.lab, self.page = lab, ""
        lab.ip("link set lo up")
        self.process = spawn(*lab.prefix, *argv, stderr=subprocess.PIPE, text=True, **options)

    def scrape(self):
        assert self.process.poll() is None, self.process.stderr.read()
        done = subprocess.run([*self.lab.prefix, PYTHON, "-S", "-c", FETCH], capture_output=True)
        self.page = done.stdout.decode()
        return parse(self.page)

    def until(self, condition):
        """Returns the first page's series that meet it, once promtool has approved of that."""
        series = wait_for(lambda: condition(series := self.scrape()) and series,
                          lambda: f"something else than\n{self.page}")
        promtool("check", "metrics", input=self.page)
        return series

    def stop(self):
        self.process.terminate()
        stderr = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, stderr
        return stderr


def has(metric, value, **labels):
    """A condition for `until`."""
    wanted = {key: str(text) for key, text in labels.items()}.items()
    return lambda series: any(entry["metric"] == metric and entry["value"] == value
                              and wanted <= entry["labels"].items() for entry in series)


def replayed_pages(path, max_series=1000):
    """The page after each tick of a recording, from a STAND-IN for the server."""
    tool = BUILD / "tests" / "export" / "replay-prometheus"
    return [page + "\n" for page in run(tool, path, max_series).stdout.split("\n\n")[:-1]]
