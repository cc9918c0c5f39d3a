"""The metrics page, against promtool and a real Prometheus, and docs/fleet.md's queries."""
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from doca import BASIC, OWN, App
from harness import BUILD, DPSCOPE, TESTS, dpscope, need, one, run, select, wait_for
from readers import duckdb
from scraping import EXAMPLES, PORT, Server, has, manual, parse, promtool

SERVE = [DPSCOPE, "serve", "-i", "50ms", "--metrics", f"127.0.0.1:{PORT}"]


def whole_page(text="x"):
    """With every metric of every source, and `text` in each label."""
    return run(BUILD / "tests" / "prometheus-page", text, text=False).stdout.decode()


def released():
    lines = (TESTS / "data" / "prometheus.txt").read_text().splitlines()
    return {name: rest for name, *rest in map(str.split, lines)}


def test_names_types_and_labels_are_those_released():
    page = whole_page()
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", page, re.M))
    types |= {name + part: kind for name, kind in types.items() if kind == "histogram"
              for part in ("_sum", "_count")}
    found = {entry["metric"]: [types[entry["metric"]], *entry["labels"]] for entry in parse(page)
             if not entry["metric"].endswith("_seconds_bucket")}
    omitted = {name.replace("dpscope_", "dpscope_omitted_"): ["counter"]
               for name, (kind, *_) in released().items() if kind == "counter"}
    assert found == released() | omitted
    assert not {"job", "instance", "le", "quantile", "cmdline"} & set(sum(found.values(), []))


def test_list_gives_each_metrics_name():
    names = {metric["name"]: metric["prometheus"]
             for metric in json.loads(dpscope("list", "metrics", "--json").stdout)}
    for unserved in "process.info", "app.count", "thread.cpu_ns", "thread.context_switches":
        assert names.pop(unserved) is None
    assert names["bpf.run_ns"] == "dpscope_bpf_run_seconds_total"
    assert len(set(names.values())) == len(names)
    assert set(released()) ^ set(names.values()) == {
        "dpscope_build_info", "dpscope_omitted_series", "dpscope_source_age_seconds",
        "dpscope_source_stale"}


@pytest.mark.parametrize("text, read", [
    ('a"} 1\n# \\n\\,b="\r\t\x1b é🙂', None),
    ("a\udcffb\udcc3", "a\ufffdb\ufffd"),
    ("é" * 512, None),
    ("x" + "é" * 600, "x" + "é" * 512 + "..."),
], ids=["syntax", "not UTF-8", "longest", "too long"])
def test_every_metric_is_clean_whatever_its_labels_hold(text, read):
    page = whole_page(text)
    promtool("check", "metrics", input=page)
    assert one(parse(page), "dpscope_drop_packets_total")["labels"] == {"reason": read or text}


def test_the_alerts_pass_their_tests():
    assert "SUCCESS" in promtool("test", "rules", EXAMPLES / "alerts-test.yml").stdout
    rules, tests = ((EXAMPLES / name).read_text() for name in ("alerts.yml", "alerts-test.yml"))
    assert re.findall(r"alert: (\w+)", rules) == re.findall(r"alertname: (\w+)", tests)


def test_alerts_and_manual_use_only_what_exists():
    existing = {entry["metric"]: set(entry["labels"]) for entry in parse(whole_page())}
    tests = (EXAMPLES / "alerts-test.yml").read_text()
    for name, labels in re.findall(r"series: '(dpscope_\w+)(.*?)'", tests):
        assert set(re.findall(r"(\w+)=", labels)) - {"instance"} <= existing[name]
    rules = re.sub(r"dpscope_\((.*)\)_total", lambda names: " ".join(
        f"dpscope_{name}_total" for name in names[1].split("|")),
        (EXAMPLES / "alerts.yml").read_text())
    page = (TESTS.parent / "docs" / "fleet.md").read_text()
    used = set(re.findall(r"\bdpscope_[a-z0-9_]+\b", rules + page))
    assert used and not used - set(existing)


def test_the_default_sources_agree_with_the_kernel_and_keep_a_secret(lab, spawn):
    sleeper = spawn(sys.executable, "-c", "import time; time.sleep(100)", "--password=hunter2")
    server = Server(spawn, lab, *SERVE, "-p", sleeper.pid)
    lab.send("left", 123)
    series = server.until(has("dpscope_nic_rx_bytes_total", 123 * 64, interface="right"))
    assert one(series, "dpscope_process_threads", pid=sleeper.pid)["value"] == 1
    assert "hunter2" not in server.page
    cores = re.findall(r"^cpu(\d+) (?:\d+ ){3}(\d+)", Path("/proc/stat").read_text(), re.M)
    idle = {entry["labels"]["cpu"]: entry["value"]
            for entry in select(series, "dpscope_cpu_idle_seconds_total")}
    assert idle == pytest.approx({core: int(ticks) / 100 for core, ticks in cores}, abs=30)
    assert [entry["value"] for entry in select(series, "dpscope_source_stale")] == [0] * 6

    lab.ip("link delete left")
    server.until(lambda series: series and '"left"' not in server.page)
    server.stop()


def test_the_busiest_entries_are_served_and_the_others_counted(lab, spawn):
    app = App(spawn, address="off", argv=[
        "nsenter", f"--net=/run/netns/{lab.name}", BUILD / "tests" / "doca-driver-303"])
    port = app.start()
    quiet, _ = app.counted_pipe(port, "quiet", 0, 0)
    app.fill(app.pipe(port, BASIC, False, False, OWN, name="full"), 5000)
    server = Server(spawn, lab, *SERVE, "-s", "doca", "--max-series", 3)
    name = "dpscope_doca_packets_total"

    def packets(series):
        return sorted(entry["value"] for entry in select(series, name))

    series = server.until(packets)
    assert packets(series) == [4997, 4998, 4999]
    assert [entry["value"] for entry in select(series, "dpscope_omitted_series")
            if entry["labels"]["metric"] == name] == [4999]
    app.send(quiet, 1, 1)
    series = server.until(has(name, 1, pipe="quiet"))
    assert len(packets(series)) == 3
    assert one(series, "dpscope_omitted_doca_packets_total")["value"] == 1
    server.stop()


def make_certificate(name, *extensions):
    signer = ["-CA", "ca.pem", "-CAkey", "ca.key"] if extensions else []
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *signer,
        *(word for extension in extensions for word in ("-addext", extension)))


def test_prometheus_scrapes_two_hosts_and_has_their_exact_totals(make_lab, spawn):
    """With the example's configuration, so over TLS and with a client certificate."""
    need(shutil.which("prometheus"), "needs Prometheus")
    leaf = "basicConstraints=CA:FALSE"
    make_certificate("ca")
    make_certificate("prometheus", leaf, "extendedKeyUsage=clientAuth")
    shutil.copy(EXAMPLES / "alerts.yml", ".")
    config = (EXAMPLES / "prometheus.yml").read_text().replace("15s", "1s")
    centre, hosts = make_lab(), {}
    centre.ip("link set lo up")
    for number in (1, 2):
        host, name, address = make_lab(), f"node{number}", f"10.0.{number}.2"
        hosts[f"{address}:{PORT}"] = host
        centre.ip(f"link add {name} type veth peer name uplink netns {host.name}",
                  f"address add 10.0.{number}.1/24 dev {name}", f"link set {name} up")
        host.ip(f"address add {address}/24 dev uplink", "link set uplink up")
        host.add_pair("left", "right")
        make_certificate(name, leaf, f"subjectAltName=IP:{address}")
        config = config.replace(f"{name}.example.net", address)
        spawn(*host.prefix, DPSCOPE, "serve", "-i", "100ms", "--metrics", f"{address}:{PORT}",
              "--tls-cert", f"{name}.pem", "--tls-key", f"{name}.key", "--tls-ca", "ca.pem")
    Path("prometheus.yml").write_text(config)
    spawn(*centre.prefix, "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
          "--web.listen-address=127.0.0.1:9090", "--log.level=warn")
    sent = dict(zip(hosts, (1234, 567)))
    for instance, count in sent.items():
        hosts[instance].send("left", count)

    def ask(query):
        return subprocess.run([*centre.prefix, "promtool", "query", "instant", "-o", "json",
                               "http://127.0.0.1:9090", query], capture_output=True, text=True)

    def values(query):
        return {entry["metric"].get("instance"): float(entry["value"][1])
                for entry in json.loads(ask(query).stdout or "[]")}

    wait_for(lambda: values('dpscope_nic_rx_packets_total{interface="right"}') == sent,
             lambda: f"the totals; up is {values('up')}", 60)
    assert values('sum(dpscope_nic_tx_packets_total{interface="left"})') == {None: 1801}
    assert values('sum(dpscope_nic_rx_bytes_total and on (instance, ifindex) '
                  'dpscope_nic_link_info{kind="veth",interface!="uplink"})') == {None: 1801 * 64}
    for query in re.split(r"\n(?=\S)", "".join(manual("promql"))):
        assert ask(query).returncode == 0, query


def test_the_manuals_query_over_many_hosts(make_lab):
    def record(lab, host, path, count):
        lab.ip("link add left index 70 type veth peer name right index 71",
               "link set left up", "link set right up")
        lab.await_carrier("left", "right")
        lab.run("unshare", "--uts", "sh", "-ec", 'hostname "$0"; exec "$@"', host, DPSCOPE,
                "record", "-s", "nic", "-o", f"{path}.dps", "--", *lab.sender("left", count))
        dpscope("export", f"{path}.dps", "-m", "nic", "-o", f"{path}.parquet")
        lab.ip("link delete left")

    first, second = make_lab(), make_lab()
    record(first, "node1", "monday", 300)
    record(first, "node1", "tuesday", 50)  # The same labels, and counters that start again.
    record(second, "node2", "other", 700)
    shutil.copy("other.parquet", "overlap.parquet")
    (query,) = manual("sql")
    # No protocol takes the frames, so the receiver counts them as dropped too.
    assert [tuple(row.values()) for row in duckdb(query) if row["interface"] != "lo"] == [
        ("node2", "right", 700, 0, 700), ("node1", "right", 350, 0, 350),
        ("node1", "left", 0, 350, 0), ("node2", "left", 0, 700, 0)]
