"""DOCA Flow programs on the software stand-in, and a grpcio client made from our .proto files."""
import functools
import importlib
import os
import socket
import subprocess
import sys
import tempfile

import grpc

from harness import BUILD, TESTS, TIMEOUT, run, wait_for

PRELOAD = BUILD / "libdpscope-doca.so"
COUNTS = "/doca_flow_counter_spy.CounterSpy/getFlowCounts"

# One of each family, and 3.0, whose ordered lists differ from those of 2.9.
RELEASES = [200, 202, 205, 207, 209, 300, 302, 303]
BASIC, CONTROL, LPM, CT, ACL, ORDERED_LIST, HASH = range(7)
NONE, SHARED, OWN = range(3)
METER, COUNTER = range(2)
AGES, SECONDS_ONLY = 1, 2
ID_OF_ENTRY = 0xffffffff
BAD_PORT = 0xdead


@functools.cache
def messages(name="counter_spy"):
    with tempfile.TemporaryDirectory() as directory:
        run("protoc", f"--python_out={directory}", f"-I{TESTS.parent / 'proto'}", f"{name}.proto")
        sys.path.append(directory)
        return importlib.import_module(f"{name}_pb2")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, int(port)), timeout=TIMEOUT)


def is_listening(address):
    try:
        connect(address).close()
    except ConnectionError:
        return False
    return True


def preloaded(address, library=PRELOAD, **more):
    # In a sanitized build the interposer comes before ASan's runtime.
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {**os.environ, "LD_PRELOAD": str(library), "DPSCOPE_DOCA_LISTEN": address,
            "ASAN_OPTIONS": options, **more}


def shared(owner):
    return {entry.shared_counter_id: entry.total_packets for entry in owner.shared_counters}


class Client:
    """With a connection of its own, and gRPC's default limits."""

    def __init__(self, address):
        self.channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1),
                                                       ("grpc.enable_http_proxy", 0),
                                                       ("grpc.initial_reconnect_backoff_ms", 100)])

    def raw(self, path=COUNTS):
        return self.channel.unary_unary(path)(b"", timeout=TIMEOUT, wait_for_ready=True)

    def query(self):
        return messages().QueryResult.FromString(self.raw())

    def pipes(self):
        return {pipe.name: pipe for port in self.query().ports for pipe in port.pipes}

    def totals(self):
        return {name: [entry.total_packets for entry in pipe.entries]
                for name, pipe in self.pipes().items()}


class App:
    """tools/doca-driver.c.  Its commands are methods: see there for their numbers."""

    def __init__(self, spawn, release=303, address=None, argv=None, **environment):
        self.address = address or free_address()
        self.process = spawn(*argv or [BUILD / "tests" / f"doca-driver-{release}"], text=True,
                             env=preloaded(self.address, **environment), stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, stderr=subprocess.PIPE, errors="replace")

    def tell(self, command, *numbers, name=""):
        line = f"{command} {' '.join(str(int(n)) for n in numbers)} ={name}\n"
        self.process.stdin.buffer.write(line.encode(errors="surrogateescape"))
        self.process.stdin.flush()

    def answer(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return int(line)

    def __getattr__(self, command):
        def call(*numbers, name=""):
            self.tell(command, *numbers, name=name)
            return self.answer()
        return call

    def start(self, port_id=0):
        """Returns its first port."""
        self.init()
        if self.address != "off":
            wait_for(lambda: is_listening(self.address), "the server")
        return self.port(port_id)

    def counted_pipe(self, port, name, *packets):
        """Returns it and its entries, which have seen so many packets."""
        pipe = self.pipe(port, BASIC, False, False, OWN, name=name)
        entries = [self.add(pipe, 1 + i) for i in range(len(packets))]
        for i, count in enumerate(packets):
            self.send(pipe, 1 + i, count)
        return pipe, entries

    def finish(self):
        """It must end well.  Returns what was said on its stderr."""
        stderr = self.process.communicate(timeout=TIMEOUT)[1]
        assert self.process.returncode == 0, stderr
        return stderr

    def server_pid(self):
        def find():
            for pid in filter(str.isdigit, os.listdir("/proc")):
                try:
                    with open(f"/proc/{pid}/environ", "rb") as environment:
                        if f"DPSCOPE_DOCA_HOST={self.process.pid}\0".encode() in environment.read():
                            return int(pid)
                except OSError:
                    pass
        return wait_for(find, "the server's process")
