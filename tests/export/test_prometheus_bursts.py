"""Every scraper of /metrics sees a new series at zero before it sees its first burst."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import DPSCOPE, PYTHON, need, wait_for
from scraping import PORT, Server

SERIES = "dpscope_nic_tx_packets_total"

# For each line "NAME ADDRESS keep|close", a scrape from that address.  It prints the value of the
# interface `near`.
SCRAPERS = f"""
import http.client, json, re, sys
connections = {{}}
for name, address, habit in map(str.split, sys.stdin):
    connection = connections.setdefault(name, http.client.HTTPConnection(
        "127.0.0.1", {PORT}, source_address=(address, 0)))
    connection.request("GET", "/metrics", headers={{"Connection": habit}})
    page = connection.getresponse().read().decode()
    value = re.search(r'^{SERIES}{{interface="near".* (.*)', page, re.M)
    print(json.dumps(value and int(value[1])), flush=True)
"""


def serve(spawn, lab):
    return Server(spawn, lab, DPSCOPE, "serve", "-s", "nic", "-i", "20ms", "--metrics",
                  f"127.0.0.1:{PORT}")


def burst(lab):
    lab.add_pair("near", "far")
    lab.send("near", 4908)


@pytest.mark.parametrize("order", [
    ["a 127.0.0.2 keep"] * 4 + ["b 127.0.0.2 keep"],
    ["a 127.0.0.2 close"] * 4 + ["b 127.0.0.3 close"],
    ["a 127.0.0.2 close", "b 127.0.0.2 close"],
], ids=["two connections", "two addresses", "in turns through a proxy"])
def test_each_of_two_scrapers_gets_the_zero_and_then_the_count(lab, spawn, order):
    """The interface is gone again before either scrapes."""
    wait_for(serve(spawn, lab).scrape, "the server")
    client = spawn(*lab.prefix, PYTHON, "-S", "-c", SCRAPERS, stdin=-1, stdout=-1, text=True)
    seen = {scraper: [] for scraper in order}

    def scrape_all():
        for scraper in order:
            print(scraper, file=client.stdin, flush=True)
            value = json.loads(client.stdout.readline())
            if seen[scraper][-1:] != [value]:
                seen[scraper].append(value)
        return all(len(values) > 1 and values[-1] is None for values in seen.values())

    scrape_all()
    scrape_all()
    burst(lab)
    lab.ip("link delete near")
    wait_for(scrape_all, lambda: f"the end of the series: {seen}")
    assert list(seen.values()) == [[None, 0, 4908, None]] * 2


def test_a_pair_of_real_prometheus_servers_has_the_whole_burst(lab, spawn):
    need(shutil.which("prometheus"), "needs Prometheus")
    serve(spawn, lab)
    ports = {9090: "100ms", 9091: "1s"}
    for port, interval in ports.items():
        Path(f"{port}.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "dpscope", "scrape_interval": interval,
            "static_configs": [{"targets": [f"127.0.0.1:{PORT}"]}]}]}))
        spawn(*lab.prefix, "prometheus", f"--config.file={port}.yml", "--log.level=warn",
              f"--storage.tsdb.path={port}", f"--web.listen-address=127.0.0.1:{port}")

    def ask_both(query):
        answers = [subprocess.run([*lab.prefix, "promtool", "query", "instant", "-o", "json",
                                   f"http://127.0.0.1:{port}", query], capture_output=True).stdout
                   for port in ports]
        return [float(row["value"][1]) for answer in answers for row in json.loads(answer or "[]")]

    wait_for(lambda: ask_both("up") == [1, 1], "the first scrapes", 60)
    burst(lab)
    near = f'{SERIES}{{interface="near"}}'
    wait_for(lambda: ask_both(near) == [4908] * 2, "the burst")
    assert ask_both(f"min_over_time({near}[5m])") == ask_both(f"resets({near}[5m])") == [0, 0]
    assert ask_both(f"increase({near}[5m]) >= bool 4908") == [1, 1]
