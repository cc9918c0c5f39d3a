"""`serve` in the background, certificates for it, and clients that do only what a test says."""
import datetime
import http.client
import ipaddress
import os
import re
import select
import socket
import ssl
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness import BUILD, DPSCOPE, TIMEOUT

WATCH = "/dpscope.v1.Frames/Watch"
GET = b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
Frame = namedtuple("Frame", "kind flags stream payload")
PEM = serialization.Encoding.PEM


class Server:
    """With both listeners on free ports, unless `args` has some."""

    def __init__(self, spawn, *args, prefix=(), **options):
        ports = [word for word in args if word in ("--grpc", "--metrics")]
        args += () if ports else ("--grpc", 0, "--metrics", 0)
        self.process = spawn(*prefix, DPSCOPE, "serve", *args, stderr=subprocess.PIPE, text=True,
                             **options)
        said = "".join(self.process.stderr.readline() for _ in range(len(ports) or 2))
        found = {kind: address for address, kind in re.findall(r"on (\S+) for (\S+)", said)}
        assert found, said
        self.grpc, self.metrics = found.get("gRPC"), found.get("/metrics")

    def stop(self):
        """Returns what else it has said."""
        self.process.terminate()
        said = self.process.stderr.read()
        assert self.process.wait() == 0, said
        return said

    def scrape(self, context=None):
        client = (http.client.HTTPSConnection(self.metrics, timeout=TIMEOUT, context=context)
                  if context else http.client.HTTPConnection(self.metrics, timeout=TIMEOUT))
        client.request("GET", "/metrics")
        page = client.getresponse().read().decode()
        client.close()
        return page

    def n_descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


class Clock:
    """tools/standin-leap.c."""

    def __init__(self):
        self.path = Path("leap").absolute()
        self.path.touch()
        self.env = {**os.environ, "STANDIN_LEAP": str(self.path),
                    "LD_PRELOAD": str(BUILD / "tests" / "libstandin-leap.so"),
                    "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}

    def leap(self, seconds):
        os.truncate(self.path, self.path.stat().st_size + seconds)


def value(page, series):
    return float(re.search(rf"\n{re.escape(series)} (\S+)\n", page)[1])


class Identity:
    """Writes NAME.pem and NAME.key.  Without `names` it is an authority."""

    def __init__(self, name, issuer=None, names=(), days=(-1, 1)):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        issuer = issuer or self
        start, end = (datetime.datetime.utcnow() + datetime.timedelta(n) for n in days)
        draft = x509.CertificateBuilder(
            issuer.subject, self.subject, self.key.public_key(), x509.random_serial_number(), start,
            end).add_extension(x509.BasicConstraints(not names, None), True)
        if names:
            draft = draft.add_extension(x509.SubjectAlternativeName(
                [x509.DNSName(n) if n[0].isalpha() else x509.IPAddress(ipaddress.ip_address(n))
                 for n in names]), False)
        self.pem = draft.sign(issuer.key, hashes.SHA256()).public_bytes(PEM)
        self.key_pem = self.key_as(serialization.PrivateFormat.PKCS8)
        self.files = [f"{name}.pem", f"{name}.key"]
        for path, text in zip(self.files, (self.pem, self.key_pem)):
            Path(path).write_bytes(text)
        self.options = ["--tls-cert", self.files[0], "--tls-key", self.files[1]]

    def key_as(self, form, encryption=serialization.NoEncryption()):
        return self.key.private_bytes(PEM, form, encryption)


class Keys:
    def __init__(self):
        self.ca = Identity("ca")
        self.server = Identity("server", self.ca, ["127.0.0.1", "node1.test"])
        self.client = Identity("client", self.ca, ["client.test"])
        self.serving = [*self.server.options, "--tls-ca", "ca.pem"]
        self.asking = [*self.client.options, "--tls-ca", "ca.pem"]


def tls_context(identity=None):
    context = ssl.create_default_context(cafile="ca.pem")
    if identity:
        context.load_cert_chain(*identity.files)
    return context


def dial(address, words=b"", context=None):
    """With so little room that a reply which is not read soon stalls."""
    host, port = address.split(":")
    link = socket.socket()
    link.settimeout(TIMEOUT)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    link.connect((host, int(port)))
    link = context.wrap_socket(link, server_hostname=host) if context else link
    link.sendall(words)
    return link


def is_cut(link):
    poll = select.poll()
    poll.register(link, select.POLLRDHUP)
    return bool(poll.poll(0))


def frame(kind, flags=0, stream=0, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def frames_until(link, is_wanted):
    """Receives frames, up to the first that is wanted."""
    def receive(size):
        data = b""
        while len(data) < size:
            more = link.recv(size - len(data))
            assert more, "the server has closed the connection"
            data += more
        return data

    frames = []
    while not frames or not is_wanted(frames[-1]):
        head = receive(9)
        frames.append(Frame(*struct.unpack(">BBI", head[3:]),
                            receive(int.from_bytes(head[:3], "big"))))
    return frames


def is_last(one):
    """Whether that frame is the trailers of a call."""
    return one.kind == HEADERS and one.flags & 1


def preface(window=2**30):
    return (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + frame(SETTINGS, payload=struct.pack(">HI", 4, window))
            + frame(WINDOW_UPDATE, payload=struct.pack(">I", 2**30)))


def call(path, stream=1, whole=True, timeout=None, message=bytes(5)):
    fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "a",
              "content-type": "application/grpc"}
    if timeout is not None:
        fields["grpc-timeout"] = timeout
    block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in fields.items())
    return frame(HEADERS, 4, stream, block.encode()) + frame(DATA, int(whole), stream, message)
