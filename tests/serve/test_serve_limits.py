"""What clients can make `serve` spend and wait for, and what a server can make its clients."""
import os
import resource
import socket
import subprocess
from contextlib import suppress

import grpc
import pytest

from doca import Client
from harness import DPSCOPE, wait_for
from serving import (GET, HEADERS, PING, SETTINGS, WATCH, Clock, Keys, Server, call, dial, frame,
                     is_cut, preface, tls_context)


def test_each_kind_of_waiting_has_its_end(spawn):
    keys, clock = Keys(), Clock()
    server = Server(spawn, "-s", "memory", *keys.server.options, env=clock.env)
    tls = tls_context()
    watcher = dial(server.grpc, preface() + call(WATCH), tls)
    pinger = dial(server.grpc, preface(), tls)
    idle = [dial(server.metrics, GET.replace(b"GET", b"HEAD"), tls), pinger]
    stalled = [dial(server.metrics, GET * 200, tls),
               dial(server.grpc, preface(window=0) + call(WATCH), tls)]
    unfinished = [dial(server.metrics, GET[:-2], tls), dial(server.grpc, preface()[:20], tls),
                  dial(server.metrics, GET.replace(b"GET", b"HEAD") + GET[:9], tls),
                  dial(server.grpc, preface() + call(WATCH, whole=False), tls)]
    for address in (server.grpc, server.metrics):
        unfinished += [dial(address), dial(address, b"\x16\3\1"), dial(address, b"", tls)]
    # Once these are answered, the server has turned to each of them many times.
    for _ in range(10):
        server.scrape(tls)

    stay = [watcher, *idle, *stalled, *unfinished]
    for seconds, leave in [(11, unfinished), (61, stalled), (530, idle)]:
        pinger.sendall(frame(PING, payload=bytes(8)))
        clock.leap(seconds)
        dial(server.metrics).close()
        wait_for(lambda: all(map(is_cut, leave)), lambda: list(map(is_cut, leave)))
        stay = [link for link in stay if link not in leave]
        assert not any(map(is_cut, stay))
    server.stop()


def test_a_full_port_makes_room_and_leaves_descriptors_to_the_sources(spawn):
    server = Server(spawn, "-s", "memory",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
    before = server.n_descriptors()
    watcher = dial(server.grpc, preface() + call(WATCH))
    assert watcher.recv(1)
    idle = []
    for _ in range(50):
        idle.append(dial(server.metrics, GET.replace(b"GET", b"HEAD")))
        assert idle[-1].recv(999).startswith(b"HTTP/1.1 200")
    assert list(map(is_cut, idle)) == [True] * 18 + [False] * 32

    silent = [dial(address) for address in (server.grpc, server.metrics) for _ in range(150)]
    assert "dpscope_" in server.scrape()
    assert next(Client(server.grpc).channel.unary_stream(WATCH)(b""))
    assert server.n_descriptors() <= before + 64 and sum(map(is_cut, silent)) > 250
    assert not any(map(is_cut, [watcher, *idle[-24:]]))
    server.stop()


def test_grpc_requests_that_are_too_much(spawn):
    server = Server(spawn, "-s", "memory")
    watch = Client(server.grpc).channel.unary_stream(WATCH)
    assert next(watch(b"", metadata=[("x", "y" * 7000)]))
    with pytest.raises(grpc.RpcError):
        next(watch(b"", metadata=[("x", "y" * 8200)]))
    link = dial(server.grpc, preface())
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            link.sendall(frame(PING, payload=bytes(8)) * 1000)
    server.stop()


@pytest.mark.parametrize("interval_s", [0, 100])
def test_the_client_waits_by_the_servers_interval_and_pings_are_no_answer(spawn, interval_s):
    clock = Clock()
    with socket.create_server(("127.0.0.1", 0)) as port:
        client = spawn(DPSCOPE, "top", "-r", port.getsockname()[1], env=clock.env,
                       stderr=subprocess.PIPE, text=True)
        link = port.accept()[0]

    def ping():
        """Whether the client has answered."""
        word, heard = os.urandom(8), b""
        with suppress(ConnectionError):
            link.sendall(frame(PING, payload=word))
            while word not in heard and (more := link.recv(999)):
                heard += more
        return word in heard

    link.sendall(frame(SETTINGS))
    assert ping()
    field = b"\0\x13dpscope-interval-ns\x0c%012d" % (interval_s * 10**9)
    link.sendall(frame(HEADERS, 4, 1, b"\x88" + field))
    for seconds in (0, 3 * interval_s):
        clock.leap(seconds)
        assert all(ping() for _ in range(3))
    clock.leap(11)
    assert not all(ping() for _ in range(3))
    assert "does not answer" in client.stderr.read() and client.wait() == 1
