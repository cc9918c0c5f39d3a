"""Sockets in trouble, for the tests of the socket source.  Servers print "ready", and end in a
minute.  A line on a server's standard input makes it print what it has counted.

    udp ADDRESS PORT [OPTION...]    reads nothing until asked; the options are below
    udp-from PORT ADDRESS COUNT     sends from PORT to the same port
    listener PORT BACKLOG           accepts nothing
    tcp-reader PORT reads|deaf      accepts connections
    tcp-writer ADDRESS PORT SECONDS writes as fast as it can
    tcp-once ADDRESS PORT BYTES     writes, waits to be asked, and closes
    crowd COUNT                     has COUNT UDP sockets on the loopback address
"""
import ctypes
import resource
import select
import socket
import struct
import sys
import time

LIFETIME = 60
SO_ATTACH_FILTER, SO_RCVBUFFORCE, SO_MEMINFO = 26, 33, 55


def open_socket(address, kind):
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)


def asked(seconds=LIFETIME):
    return select.select([sys.stdin], [], [], seconds)[0]


def drops(sock):
    return struct.unpack("9I", sock.getsockopt(socket.SOL_SOCKET, SO_MEMINFO, 36))[8]


def udp(address, port, *options):
    """The options are reuse, slow, filter, buffer=BYTES and peer=ADDRESS."""
    options = dict(option.partition("=")[::2] for option in options)
    server = open_socket(address, socket.SOCK_DGRAM)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, "reuse" in options)
    size = int(options.get("buffer", 16384))
    server.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE if size > 10**6 else socket.SO_RCVBUF, size)
    if "filter" in options:
        refuse = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))
        server.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                          struct.pack("HP", 1, ctypes.addressof(refuse)))
    server.bind((address, int(port)))
    if "peer" in options:
        server.connect((options["peer"], int(port)))
    server.setblocking(False)
    print("ready", flush=True)
    end, received = time.monotonic() + LIFETIME, 0
    while not asked(0.01 if "slow" in options else LIFETIME) and time.monotonic() < end:
        if select.select([server], [], [], 0)[0]:
            received += bool(server.recv(65536))
    while select.select([server], [], [], 0)[0]:
        received += bool(server.recv(65536))
    print(received, flush=True)


def udp_from(port, address, count):
    sender = open_socket(address, socket.SOCK_DGRAM)
    sender.bind(("", int(port)))
    for _ in range(int(count)):
        sender.sendto(bytes(64), (address, int(port)))


def listening(port, backlog):
    server = socket.socket(socket.AF_INET6)
    server.bind(("::", int(port)))
    server.listen(int(backlog))
    print("ready", flush=True)
    return server


def listener(port, backlog):
    server = listening(port, backlog)
    asked()
    print(drops(server), flush=True)


def tcp_reader(port, manner):
    server, clients = listening(port, 16), []
    end = time.monotonic() + LIFETIME
    while time.monotonic() < end:
        for ready in select.select([server, *(clients if manner == "reads" else [])], [], [], 1)[0]:
            if ready is server:
                clients.append(server.accept()[0])
            elif not ready.recv(1 << 20):
                clients.remove(ready)
                ready.close()


def tcp_writer(address, port, seconds):
    with socket.create_connection((address, int(port))) as client:
        client.setblocking(False)
        print("ready", file=sys.stderr if float(seconds) < LIFETIME else sys.stdout, flush=True)
        end = time.monotonic() + float(seconds)
        while time.monotonic() < end:
            if select.select([], [client], [], 0.05)[1]:
                client.send(bytes(1 << 16))


def tcp_once(address, port, size):
    with socket.create_connection((address, int(port))) as client:
        client.sendall(bytes(int(size)))
        print("ready", flush=True)
        asked()


def crowd(count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (int(count) + 64,) * 2)
    sockets = [open_socket("", socket.SOCK_DGRAM) for _ in range(int(count))]
    for number, sock in enumerate(sockets):
        sock.bind(("127.0.0.1", 20000 + number))
    print("ready", flush=True)
    asked()


globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
