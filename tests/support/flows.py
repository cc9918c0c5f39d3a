"""Sample dumps, and ways to run `dpscope flows` on them."""
import functools
import json
import re
from collections import Counter
from pathlib import Path

import zstandard

from harness import TESTS, dpscope

DATA = TESTS / "data" / "flows"
EDGE = DATA / "edge"

# Material that may not be committed; the tests that need it run where it lies beside the checkout.
OUTSIDE = TESTS.parent.parent / "shared" / "flows"


@functools.cache
def ovn(name, lab="ovn"):
    return zstandard.decompress((DATA / lab / f"{name}.txt.zst").read_bytes()).decode()


def database(name, lab="ovn"):
    """Unpacks a database of the deployment that `ovn` has dumps of, and returns its path."""
    path = Path(f"{name}.db")
    path.write_bytes(zstandard.decompress((DATA / lab / f"{name}.db.zst").read_bytes()))
    return str(path)


def records(*args):
    """What dpscope says of each cookie of that deployment."""
    cookies = "".join(re.findall(r"^0\. x.*\n", ovn("cookies-detrace"), re.M))
    return {entry["cookie"]: entry["records"]
            for entry in json.loads(show(cookies, "detrace", "--json", *args))}


def edge(name):
    return (EDGE / f"{name}.txt").read_text()


def misread(name):
    """An input that is easy to read wrongly."""
    return (DATA / "misread" / f"{name}.txt").read_text()


def of(match="", actions="drop", table=0, packets=0, cookie=0):
    """A line as ovs-ofctl dumps it."""
    return (f" cookie={cookie:#x}, duration=5.5s, table={table}, n_packets={packets}, "
            f"n_bytes={packets * 60}, {match + ' ' if match else ''}actions={actions}\n")


def dp(recirc=0, port=1, actions="drop", packets=1, match="eth_type(0x0800)"):
    """A line as dpctl/dump-flows prints it."""
    return (f"recirc_id({recirc:#x}),in_port({port}),{match}, packets:{packets}, "
            f"bytes:{packets * 60}, used:0.1s, actions:{actions}\n")


def flows(text, *args, **options):
    data = text if isinstance(text, bytes) else text.encode()
    done = dpscope("flows", *args, input=data, text=False, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def show(text, *args):
    return flows(text, *args).stdout


def summary(text, *args):
    return json.loads(show(text, *args, "summary", "--json"))


def drops(text, *args):
    return json.loads(show(text, "drops", "--json", *args))


def by_cause(causes):
    """The packets of each name in a list of `drops`."""
    packets = Counter()
    for cause in causes:
        packets[cause["cause"]] += cause["packets"]
    return packets


def totals(text, *args):
    result = summary(text, *args)
    return tuple(result[key] for key in ("flows", "packets", "bytes", "skipped"))


def parsed(text, *args):
    """The flows of the JSON view, those of all threads together."""
    result = json.loads(show(text, *args, "json"))
    return sum(result.values(), []) if isinstance(result, dict) else result


def listed(text, *args):
    """The flows that were read, as text."""
    lines = show(text, *args, "console").splitlines()
    return [line.strip() for line in lines if line and not line.startswith("###")]


def flow_lines(text):
    return [line.strip() for line in text.splitlines() if "actions" in line]


def counted(text):
    """The totals of a clean dump, by nothing but a search for its counters."""
    sums = [sum(map(int, re.findall(rf"\b(?:n_{name}=|{name}:)(\d+)", text)))
            for name in ("packets", "bytes")]
    return (len(flow_lines(text)), *sums, 0)


def without_color(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def looks(text):
    """Each stretch of coloured text, with its colour of 256 or None, and whether underlined."""
    stretches = {}
    for codes, stretch in re.findall(r"\x1b\[([\d;]*)m([^\x1b\n]+)", text):
        codes, _, color = codes.partition("38;5;")
        codes = [int(code) for code in codes.split(";") if code]
        basic = [code % 10 + 8 * (code >= 90) for code in codes if code >= 30]
        stretches[stretch] = (int(color) if color else basic[0] if basic else None, 4 in codes)
    return stretches
