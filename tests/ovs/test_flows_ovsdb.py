"""Reading OVN's databases: files, real servers, and what can go wrong with either."""
import contextlib
import hashlib
import json
import random
import re
import socket
import subprocess
import threading
import time

import pytest

from flows import database, flows, of, records
from harness import run, wait_for

BALANCER = "0000abcd-0000-4000-8000-000000000000"


@pytest.fixture(autouse=True)
def no_default_servers(monkeypatch, tmp_path):
    for name in ("OVN_RUNDIR", "OVS_RUNDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("OVN_SB_DB", "OVN_NB_DB"):
        monkeypatch.delenv(name, raising=False)


def told(south, north="nb", *args):
    """All that is said of the sample's cookies."""
    places = [database(name) if name in ("sb", "nb") else name for name in (south, north)]
    return records("--ovnsb-db", places[0], "--ovnnb-db", places[1], *args)


def refusal(place, *args):
    return flows("", "detrace", "--ovnsb-db", place, *args, status=1).stderr


def test_logs_clusters_and_saved_copies_say_what_a_backup_says(tmp_path):
    expected = told("sb")
    assert told(database("sb-log"), database("nb-log")) == expected
    run("ovsdb-tool", "create-cluster", "cluster.db", database("sb-log"), "unix:raft")
    assert told("cluster.db") == expected
    text = (tmp_path / database("sb-log")).read_text()
    (tmp_path / "a,b.db").write_text("\n" + text.replace("\n", "\r\n"), encoding="utf-16")
    run("gzip", "a,b.db")
    assert told("a,b.db.gz") == expected
    for path in ("a,b.db.gz", "cluster.db", database("sb")):
        assert "checksum" not in flows("", "detrace", "--ovnsb-db", path).stderr


def vips(path):
    output = flows("cookie 0xabcd\n", "detrace", "--ovnsb-db", path).stdout
    return re.findall(r"Load Balancer: (\S*) protocol (.*) vips (.*)", output)


def test_a_log_of_random_changes_ends_where_they_did():
    rng, expected = random.Random(5), {}
    operations = [{"op": "insert", "table": "Load_Balancer", "uuid": BALANCER, "row": {}}]
    for step in range(25):
        expected = {key: rng.choice("xy") for key in sorted(rng.sample("abcdef", rng.randrange(6)))}
        protocol = rng.choice([[], ["tcp"], ["udp"]])
        operations.append({"op": "update", "table": "Load_Balancer",
                           "where": [["_uuid", "==", ["uuid", BALANCER]]],
                           "row": {"name": f"n{step}", "protocol": ["set", protocol],
                                   "vips": ["map", list(expected.items())]}})
        if not step:
            run("ovsdb-tool", "create", "log.db", "/usr/share/ovn/ovn-sb.ovsschema")
        run("ovsdb-tool", "transact", "log.db", json.dumps(["OVN_Southbound", *operations]))
        operations = []
        assert vips("log.db") == [(f"n{step}", str(protocol), str(expected))]


def cluster_file(path, *entries):
    schema = {"name": "OVN_Southbound", "tables": {"Load_Balancer": {"columns": {}}}}
    texts = [json.dumps(entry) + "\n" for entry in ({"prev_data": [schema, {}]}, *entries)]
    path.write_text("".join(
        f"OVSDB CLUSTER {len(text)} {hashlib.sha1(text.encode()).hexdigest()}\n{text}"
        for text in texts))
    return path


def entry(index, row):
    return {"index": index, "data": [None, {"Load_Balancer": {BALANCER: row}}]}


def test_a_new_leader_takes_entries_back(tmp_path):
    entries = [entry(2, {"name": "kept"}), entry(3, {"name": "lost"}), entry(4, None), {"term": 2},
               entry(3, {"protocol": "tcp"})]
    assert vips(cluster_file(tmp_path / "db", *entries)) == [("kept", "['tcp']", "{}")]
    assert vips(cluster_file(tmp_path / "db", *entries[:3])) == []


def test_a_snapshot_in_the_log_replaces_all_rows(tmp_path):
    schema = {"name": "OVN_Southbound", "tables": {"Load_Balancer": {"columns": {}}}}
    first = entry(2, {"name": "old"})
    assert vips(cluster_file(tmp_path / "db", first, {"index": 3, "data": [schema, {}]})) == []
    converted = cluster_file(tmp_path / "db", first, {"index": 3, "data": [schema, None]})
    assert vips(converted) == [("old", "[]", "{}")]


@pytest.mark.parametrize("row, cause", [
    ({"name": "a\0b"}, "u0000"), ({"name": json.loads("[" * 99 + "]" * 99)}, "nested too deeply")])
def test_json_that_no_server_writes_is_damage(tmp_path, row, cause):
    assert re.search(f"record 2 is damaged: .*{cause}",
                     refusal(cluster_file(tmp_path / "db", entry(2, row))))


def test_names_cannot_drive_the_terminal(tmp_path):
    assert vips(cluster_file(tmp_path / "db", entry(2, {"name": "a\x1b[2J\nb"})))[0][0] == (
        r"a\x1b[2J\x0ab")


def test_json_has_the_text_itself_in_any_locale(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    name = "caf\u00e9\x1b\n*"
    args = ["--ovnsb-db", cluster_file(tmp_path / "db", entry(2, {"name": name}))]
    result = json.loads(flows("cookie 0xabcd\n", "detrace", "--json", *args).stdout)
    assert result[0]["records"] == [f"Load Balancer: {name} protocol [] vips {{}}"]
    assert "0xabcd" in flows(of(cookie=0xabcd), "console", "-o", "caf\u00e9", *args).stdout


def test_a_record_that_was_altered_is_told_of(tmp_path):
    path = cluster_file(tmp_path / "db", *(entry(n + 2, {"name": "x" * n}) for n in range(130)))
    assert "checksum" not in flows("", "detrace", "--ovnsb-db", path).stderr
    path.write_text(path.read_text().replace('"xxx"', '"xyx"'))
    assert "checksum of record 5 is wrong (1 in" in flows("", "detrace", "--ovnsb-db", path).stderr


def test_a_file_cut_anywhere_in_its_last_record_keeps_the_rest(tmp_path):
    whole = cluster_file(tmp_path / "db", entry(2, {"name": "old"}), entry(3, {"name": "new"}))
    text = whole.read_text()
    for end in range(text.rindex("OVSDB") + 1, len(text) - 1, 5):
        whole.write_text(text[:end])
        done = flows("cookie 0xabcd\n", "detrace", "--ovnsb-db", whole)
        assert "Balancer: old" in done.stdout and "ends within a record" in done.stderr
    whole.write_text(text.replace('"old"', "old"))
    assert "db: record 2 is damaged" in refusal(whole)


@pytest.mark.parametrize("place, message", [
    ("none.db", "none.db: no such file"), ("/dev/null", "/dev/null: this is no OVSDB file"),
    ("unix:gone,cid:1,tcp:127.0.0.1:99999", "unix:gone: cannot connect.*; tcp:.*HOST:PORT"),
    ("ssl:127.0.0.1:1", "needs --private-key")])
def test_a_database_out_of_reach_is_named(place, message):
    assert re.search("OVN_Southbound: .*" + message, refusal(place))


def test_swapped_databases_are_noticed():
    assert "this is the database OVN_Northbound" in refusal(database("nb"))


def make_keys(name):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem")
    return ["--private-key", f"{name}.key", "--certificate", f"{name}.pem"]


def test_a_real_server_says_the_same_by_every_road_and_is_not_changed(tmp_path, monkeypatch):
    expected, server_keys, keys = told("sb"), make_keys("server"), make_keys("client")
    files = [tmp_path / f"{name}.copy" for name in ("sb", "nb")]
    for path in files:
        path.write_bytes((tmp_path / database(path.stem)).read_bytes())
    before = [path.read_bytes() for path in files]
    server = subprocess.Popen(
        ["ovsdb-server", *files, "--remote=punix:db.sock", "--remote=ptcp:0:127.0.0.1",
         "--remote=pssl:0:127.0.0.1", *server_keys, "--ca-cert=client.pem", "-vconsole:off",
         "-vsyslog:off", f"--log-file={tmp_path}/log"])
    try:
        def listeners():
            found = re.findall(r"127.0.0.1:(\d+) .*pid=%d," % server.pid, run("ss", "-ltnp").stdout)
            return len(found) == 2 and (tmp_path / "db.sock").exists() and found
        ports = wait_for(listeners, "ovsdb-server")
        # Which port is which is not told; a list falls through to the right one.
        tcp, ssl = (",".join(f"{method}:127.0.0.1:{port}" for port in ports)
                    for method in ("tcp", "ssl"))
        assert told(f"unix:{tmp_path}/db.sock", "unix:gone, unix:db.sock") == expected
        assert told(tcp, tcp) == expected
        assert told(ssl, ssl, *keys, "--ca-cert", "server.pem") == expected
        assert "verify failed" in refusal(ssl, *keys, "--ca-cert", "client.pem")
        assert "accept this certificate" in refusal(ssl, *server_keys, "--ca-cert", "server.pem")
        assert records("--ovnsb", ssl, f"--ovnnb={ssl}", "--no-leader-only", "-p", "client.key",
                       "-c", "client.pem", "-C", "server.pem") == expected
        lone = flows("", "detrace", "--ovnsb", "unix:db.sock").stderr
        assert "ovnnb_db.sock: cannot connect" in lone and "are not shown" in lone
        assert "OVN_Northbound" in refusal("unix:db.sock", "--ovnnb", "unix:gone")
        monkeypatch.setenv("OVN_SB_DB", "unix:db.sock")
        monkeypatch.setenv("OVN_NB_DB", "unix:db.sock")
        assert records() == expected
    finally:
        server.terminate()
        server.wait()
    assert [path.read_bytes() for path in files] == before


def test_a_member_that_is_cut_off_is_passed_over(tmp_path):
    """It has a snapshot, but the other member of its cluster never starts."""
    run("ovsdb-tool", "create-cluster", "one.db", database("sb"), "unix:raft")
    header = json.loads((tmp_path / "one.db").read_text().splitlines()[1])
    header["prev_servers"][BALANCER] = "unix:other"
    text = json.dumps(header) + "\n"
    (tmp_path / "one.db").write_text(
        f"OVSDB CLUSTER {len(text)} {hashlib.sha1(text.encode()).hexdigest()}\n{text}")
    servers = [subprocess.Popen(["ovsdb-server", f"{tmp_path}/{name}.db", "-vconsole:off",
                                 "-vsyslog:off", f"--remote=punix:{name}.sock"])
               for name in ("one", "sb")]
    try:
        wait_for(lambda: (tmp_path / "sb.sock").exists(), "the server")
        wait_for(lambda: "cut off from its cluster" in refusal("unix:one.sock"), "the member")
        assert "Port Binding" in str(told("unix:one.sock,unix:sb.sock"))
    finally:
        for server in servers:
            server.terminate()
            server.wait()


@contextlib.contextmanager
def mock_server(pieces):
    """Sends `pieces` to one client of unix:mock.  Afterwards the list has what that client sent."""
    heard = []

    def serve():
        with listener.accept()[0] as connection:
            for piece in pieces:
                connection.sendall(piece)
                time.sleep(0.001)
            heard.append(connection.makefile().read())

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("mock")
        listener.listen()
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield heard
        thread.join()


@pytest.mark.parametrize("reply, message", [
    (b"", "no answer within 5 s"), (b"HTTP/1.1 400\r\n", "does not speak OVSDB"),
    (b'{"id":"e","method":"echo","params":["}\\""]} {"id":1,"error":"busy"}', "server says: busy")])
def test_servers_that_misbehave(reply, message):
    with mock_server([reply]) as heard:
        assert message in refusal("unix:mock")
    assert ('"result":["}\\""]' in heard[0]) == (b"echo" in reply)


def test_rows_may_trickle_in_after_an_echo():
    schema = {"tables": {"Load_Balancer": {"columns": {"name": {}, "vips": {}, "other": {}}}}}
    row = {"name": "caf\u00e9", "vips": ["map", [["map", "uuid"]]], "_uuid": ["uuid", BALANCER]}
    messages = [{"result": schema}, {"error": "unknown database"},
                {"id": "e", "method": "echo", "params": [1.5]}, {"result": [{"rows": [row]}]}]
    sent = " ".join(map(json.dumps, messages)).encode()
    with mock_server(bytes([byte]) for byte in sent) as heard:
        output = flows("cookie 0xabcd\n", "detrace", "--json", "--ovnsb-db", "unix:mock").stdout
    assert json.loads(output)[0]["records"] == [
        "Load Balancer: caf\u00e9 protocol [] vips {'map': 'uuid'}"]
    assert '"columns":["_uuid","name","vips"]' in heard[0] and '"result":[1.5]' in heard[0]
