"""Senders and receivers for the tests of diagnose.  Servers print "ready", and end in a minute.

    udp-send ADDRESS PORT COUNT [BYTES [SOURCE]]   paced, so that no queue overflows by itself
    udp-steady ADDRESS PORT                        200 datagrams a second
    udp-sink PORT                                  reads everything
    udp-deaf PORT                                  reads nothing
    tcp-deaf PORT BACKLOG                          listens, and accepts nothing
    tcp-syn ADDRESS PORT COUNT                     a SYN from each of COUNT ports, none repeated
"""
import select
import socket
import sys
import time

LIFETIME = 60


def open_socket(address, kind):
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)


def bound(port, kind):
    server = socket.socket(socket.AF_INET6, kind)
    server.bind(("::", int(port)))
    return server


def ready():
    print("ready", flush=True)
    return time.monotonic() + LIFETIME


def udp_send(address, port, count, size=64, source=None):
    sender = open_socket(address, socket.SOCK_DGRAM)
    if source:
        sender.bind((source, 0))
    for number in range(int(count)):
        sender.sendto(bytes(int(size)), (address, int(port)))
        if number % 20 == 19:
            time.sleep(0.002)


def udp_steady(address, port):
    sender, end = open_socket(address, socket.SOCK_DGRAM), ready()
    while time.monotonic() < end:
        sender.sendto(bytes(64), (address, int(port)))
        time.sleep(0.005)


def udp_sink(port):
    server = bound(port, socket.SOCK_DGRAM)
    end = ready()
    while time.monotonic() < end:
        if select.select([server], [], [], 1)[0]:
            server.recv(65536)


def udp_deaf(port):
    with bound(port, socket.SOCK_DGRAM):
        time.sleep(ready() - time.monotonic())


def tcp_deaf(port, backlog):
    with bound(port, socket.SOCK_STREAM) as server:
        server.listen(int(backlog))
        time.sleep(ready() - time.monotonic())


def tcp_syn(address, port, count):
    for _ in range(int(count)):
        with open_socket(address, socket.SOCK_STREAM) as client:
            client.setblocking(False)
            client.connect_ex((address, int(port)))
            time.sleep(0.001)


globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
