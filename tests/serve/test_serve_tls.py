"""TLS on both listeners and in `top -r` and `record -r`, against grpcio, Python and openssl."""
import os
import shutil
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, PrivateFormat

from doca import COUNTS, messages
from harness import BUILD, DPSCOPE, TIMEOUT, Recorder, dpscope, run
from serving import WATCH, Identity, Keys, Server, tls_context

QUICK = ("-s", "memory", "-i", "20ms")


@pytest.fixture
def keys():
    return Keys()


@pytest.fixture
def foreign():
    """Starts Counter-Spy servers, played by grpcio, and returns their addresses."""
    servers = []

    def start(identity, ca=None):
        servers.append(grpc.server(ThreadPoolExecutor(1)))
        reply = messages().QueryResult(ports=[dict(port_id=7)]).SerializeToString()
        service, name = COUNTS.split("/")[1:]
        servers[-1].add_generic_rpc_handlers([grpc.method_handlers_generic_handler(
            service, {name: grpc.unary_unary_rpc_method_handler(lambda *_: reply)})])
        port = servers[-1].add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials(
            [(identity.key_pem, identity.pem)], ca and ca.pem, bool(ca)))
        servers[-1].start()
        return f"127.0.0.1:{port}"

    yield start
    for server in servers:
        server.stop(0)


def watch(address, *args, **options):
    return dpscope("top", "--once", "--json", "-r", address, *args, **options).stdout


def refusal(address, *args):
    return dpscope("record", "-r", address, *args, status=1).stderr


def test_both_listeners_admit_only_clients_of_the_ca(spawn, keys):
    server = Server(spawn, *QUICK, *keys.serving)
    stranger = Identity("stranger", Identity("other"), ["client.test"])
    expired = Identity("expired", keys.ca, ["client.test"], (-2, -1))

    def first_piece(identity):
        own = (identity.key_pem, identity.pem) if identity else ()
        with grpc.secure_channel(server.grpc, grpc.ssl_channel_credentials(keys.ca.pem, *own),
                                 [("grpc.enable_http_proxy", 0)]) as channel:
            return next(channel.unary_stream(WATCH)(b"", timeout=TIMEOUT))

    assert b"\x89DPS" in first_piece(keys.client)
    assert "dpscope_memory_total_bytes" in server.scrape(tls_context(keys.client))
    for identity, alert in [(expired, "EXPIRED"), (None, "REQUIRED"), (stranger, "UNKNOWN_CA")]:
        with pytest.raises(ssl.SSLError, match=alert):
            server.scrape(tls_context(identity))
        with pytest.raises(grpc.RpcError):
            first_piece(identity)
    assert server.scrape() == "This port needs TLS: use https://.\n"
    said = server.stop().splitlines()
    assert len(said) == 2 and all("127.0.0.1" in s and "certificate expired on" in s for s in said)


def test_versions_and_protocols_as_openssl_sees_them(spawn, keys):
    Path("lax.cnf").write_text("openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\n"
                               "MinProtocol=TLSv1\nCipherString=DEFAULT@SECLEVEL=0\n")
    lax = {**os.environ, "OPENSSL_CONF": "lax.cnf"}
    server = Server(spawn, *QUICK, *keys.server.options, env=lax)

    def hello(address, *args, status=0):
        done = run("openssl", "s_client", "-connect", address, "-CAfile", "ca.pem",
                   "-verify_return_error", *args, input="", errors="replace", env=lax,
                   status=status)
        return done.stdout + done.stderr

    assert "ALPN protocol: h2" in hello(server.grpc, "-tls1_2", "-alpn", "x,h2")
    assert "ALPN protocol: http/1.1" in hello(server.metrics, "-tls1_3", "-alpn", "h2,http/1.1")
    assert "alert protocol version" in hello(server.metrics, "-tls1_1", status=1)
    assert "is the port right?" in refusal(server.metrics, "--tls-ca", "ca.pem")
    server.stop()


def test_the_client_verifies_the_server_and_says_what_is_wrong(spawn, keys):
    server, plain = Server(spawn, *QUICK, *keys.serving), Server(spawn, *QUICK)
    stranger = Identity("stranger", Identity("other"), ["client.test"])
    ours = keys.client.options
    assert "memory.total_bytes" in watch(server.grpc, *keys.asking)
    assert watch(server.grpc, *ours, "--tls-ca", "system", "--tls-name", "NODE1.test.",
                 env={**os.environ, "SSL_CERT_FILE": "ca.pem"})
    for address, args, message in [
        (server.grpc, [*ours, "--tls-ca", "other.pem"], "its issuer, /CN=ca, is not trusted"),
        (server.grpc, [*ours, "--tls-ca", "system"], "is not trusted"),
        (server.grpc.replace("127.0.0.1", "localhost"), keys.asking,
         "for another name: 127.0.0.1, node1.test (connect by that, or give it with --tls-name)"),
        (server.grpc, [*keys.asking, "--tls-name", "127.0.0.2"], "for another name"),
        (server.grpc, [*keys.asking, "--tls-name", ".test"], "no name of a host"),
        (server.grpc, ["--tls-ca", "ca.pem"], "requires a client certificate (give --tls-cert"),
        (server.grpc, [*stranger.options, "--tls-ca", "ca.pem"], "not accept this certificate"),
        (server.grpc, [], "requires TLS (give --tls-ca)"),
        (plain.grpc, keys.asking, "does not speak TLS (start it with --tls-cert"),
        (plain.metrics, keys.asking, "does not speak TLS"),
        (plain.metrics, [], "does not speak gRPC"),
    ]:
        assert message in refusal(address, *args), (address, args)
    assert not list(Path().glob("*.dps"))
    server.stop()


def test_the_client_against_grpcio(keys, foreign):
    address = foreign(keys.server, keys.ca)
    dpscope("record", "-r", address, *keys.asking, "-d", "1ms", "-o", "run.dps")
    assert '"port":"7"' in dpscope("export", "run.dps").stdout.replace(" ", "")
    assert "--tls-cert" in refusal(address, "--tls-ca", "ca.pem")
    assert "give --tls-ca" in refusal(address)
    for days, message in [((-2, -1), "certificate expired on 2"), ((1, 2), "not valid before 2")]:
        assert message in refusal(foreign(Identity("off", keys.ca, ["127.0.0.1"], days)),
                                  *keys.asking)


def test_a_recorder_does_not_come_back_to_a_server_without_tls(spawn, keys):
    server = Server(spawn, *QUICK, *keys.serving)
    recorder = Recorder(spawn, "-r", server.grpc, *keys.asking)
    server.stop()
    plain = Server(spawn, "-s", "cpu", "--grpc", server.grpc)
    next(line for line in recorder.process.stderr if "does not speak TLS" in line)
    plain.stop()
    Server(spawn, *QUICK, *keys.serving, "--grpc", server.grpc)
    next(line for line in recorder.process.stderr if "connected again" in line)
    recorder.stop()
    assert '"cpu.' not in dpscope("export", "run.dps").stdout


def test_files_as_people_save_them(spawn, keys):
    middle = Identity("middle", keys.ca)
    leaf = Identity("leaf", middle, ["127.0.0.1"])
    parts = [leaf.pem, middle.pem, leaf.key_pem]
    old_key = (b"-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"
               + leaf.key_as(PrivateFormat.TraditionalOpenSSL))
    forms = {
        "windows": lambda parts: b"\xef\xbb\xbf".join([b"", *parts]).replace(b"\n", b"\r\n"),
        "utf-16": lambda parts: b"".join(parts).decode().encode("utf-16"),
        "backwards and unended": lambda parts: b"".join(p.strip() for p in parts[::-1]),
        "indented": lambda parts: b"subject: x\n".join([b"", *parts]).replace(b"\n", b" \n\t"),
        "ecparam": lambda parts: b"".join(parts).replace(leaf.key_pem, old_key),
    }
    for name, form in forms.items():
        Path("all.pem").write_bytes(form(parts))
        Path("cas.pem").write_bytes(form([Identity("other").pem, keys.ca.pem]))
        files = ["--tls-cert", "all.pem", "--tls-ca", "cas.pem"]
        server = Server(spawn, *QUICK, *files)
        assert "dpscope_" in server.scrape(tls_context(keys.client)), name
        assert watch(server.grpc, *files), name
        server.stop()


def test_files_that_will_not_do(keys):
    secret = BestAvailableEncryption(b"secret")
    Identity("expired", keys.ca, ["a.test"], (-2, -1))
    Path("new.key").write_bytes(keys.server.key_as(PrivateFormat.PKCS8, secret))
    Path("old.key").write_bytes(keys.server.key_as(PrivateFormat.TraditionalOpenSSL, secret))
    Path("cut.pem").write_bytes(keys.server.pem + keys.ca.pem[:200])
    Path("server.der").write_bytes(ssl.PEM_cert_to_DER_cert(keys.server.pem.decode()))
    for files, message in [
        ("server.pem client.key", "key in client.key does not belong to the certificate in server"),
        ("server.pem new.key", "new.key: the key is encrypted"),
        ("server.pem old.key", "old.key: the key is encrypted"),
        ("server.pem", "holds no private key in PEM form (name its file with --tls-key)"),
        ("server.key server.pem", "server.key holds no certificate"),
        ("server.der server.key", "server.der holds no certificate in PEM form"),
        ("cut.pem server.key", "cut.pem: PEM block 2 is damaged"),
        ("expired.pem expired.key", "expired.pem: the certificate expired on"),
        ("server.pem server.key server.key", "server.key holds no certificate"),
        ("server.pem server.key gone.pem", "gone.pem: no such file"),
    ]:
        args = [f"--tls-{kind}={path}" for kind, path in zip(("cert", "key", "ca"), files.split())]
        assert message in dpscope("serve", *QUICK, "--grpc", 0, *args, status=1).stderr


def test_beyond_loopback_only_client_certificates_silence_the_warning(spawn, keys, lab):
    def said(*args):
        return Server(spawn, *QUICK, "--metrics", "0.0.0.0:1", *args, prefix=lab.prefix).stop()

    assert "anyone who can reach 0.0.0.0:1 can read everything (" in said(*keys.server.options)
    assert said(*keys.serving) == ""


def test_without_the_module_the_options_fail_and_the_rest_works(spawn, keys):
    for path in (DPSCOPE, BUILD / "dpscope-grpc.so"):
        shutil.copy(path, ".")
    server = Server(spawn, *QUICK)
    for args in (["serve", "--grpc", 0, *keys.serving], ["top", "-r", server.grpc, *keys.asking]):
        assert "build with -Dtls=enabled" in run("./dpscope", *args, status=1).stderr
    assert "[memory]" in run("./dpscope", "top", "-r", server.grpc).stdout
