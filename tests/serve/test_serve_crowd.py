"""200 clients on a server whose replies have megabytes."""
import os
import random
import re
import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc

from doca import BASIC, COUNTS, OWN, App, messages
from harness import TIMEOUT, Recorder, readings, wait_for
from serving import (GET, RST_STREAM, WATCH, Keys, Server, call, dial, frames_until, is_cut,
                     preface, tls_context, value)

N_ENTRIES = 10_000
MISSED = "dpscope_sampler_missed_ticks_total"


def add_entries(spawn, count):
    app = App(spawn, address="off")
    app.fill(app.pipe(app.start(), BASIC, False, False, OWN, name="p" * 120), count)


def test_sampling_and_real_clients_go_on_in_bounded_memory(spawn):
    keys, chance = Keys(), random.Random(8)
    add_entries(spawn, N_ENTRIES)
    # ASan would keep 256 MiB that have been freed.
    env = {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":quarantine_size_mb=8"}
    server = Server(spawn, "-s", "doca,memory", "-i", "0.25", "--max-series", N_ENTRIES,
                    *keys.serving, env=env)
    tls = tls_context(keys.client)
    credentials = grpc.ssl_channel_credentials(keys.ca.pem, keys.client.key_pem, keys.client.pem)
    channel = grpc.secure_channel(server.grpc, credentials, [("grpc.enable_http_proxy", 0)])

    def ask_properly():
        page = server.scrape(tls)
        assert page.count("\ndpscope_doca_packets_total{") == N_ENTRIES and len(page) > 4e6
        reply = channel.unary_unary(COUNTS)(b"", timeout=TIMEOUT)
        assert len(messages().QueryResult.FromString(reply).ports[0].pipes[0].entries) == N_ENTRIES
        return value(page, MISSED)

    recorder = Recorder(spawn, "-r", server.grpc, *keys.asking)
    # A tick that this one misses too is the machine's fault.
    control = Server(spawn, "-s", "memory", "-i", "0.25")
    missed, descriptors, memory = ask_properly(), server.n_descriptors(), server.peak_mib()

    watches = b"".join(call(WATCH, 1 + 2 * i) for i in range(60))
    crowd, slow = [], []
    with ThreadPoolExecutor(20) as pool:
        for turn in range(10):
            kinds = [(server.metrics, GET, tls), (server.grpc, preface() + call(WATCH), tls)] * 2
            kinds += [(server.metrics, GET * 3, tls)] * 6
            kinds += [(server.grpc, preface(0) + watches, tls)] * 2
            kinds += [(server.grpc, preface(window) + call(COUNTS), tls) for window in (0, 2**30)]
            for address in (server.grpc, server.metrics):
                kinds.append((address, b"\x16\3\1\2\0"[:turn % 6]))
                for context in (None, tls):
                    start = chance.choice([b"\x16\3\1\0\x40", preface(), b"GET "])
                    kinds.append((address, start + chance.randbytes(999), context))
            crowd += pool.map(lambda kind: dial(*kind), kinds)
            slow += crowd[-20:-16]
            for link in slow:
                link.setblocking(False)
                with suppress(OSError):
                    link.recv(100)
            if turn % 3 == 0:
                ask_properly()

    assert len(crowd) == 200 and server.n_descriptors() <= descriptors + 200 + 4
    assert ask_properly() - missed <= value(control.scrape(), MISSED)
    # A copy of its reply for each would be over 300 MiB.
    assert server.peak_mib() - memory < 150
    for link in crowd:
        link.close()
    wait_for(lambda: server.n_descriptors() <= descriptors + 2, "the descriptors to be closed")
    assert "connect" not in recorder.stop()
    ticks, = readings("run.dps", "sampler.ticks").values()
    assert ticks == list(range(ticks[0], ticks[-1] + 1)) and len(ticks) > 2
    server.stop()


def test_old_pages_are_not_kept_beyond_64_mib(spawn):
    add_entries(spawn, 45_000)
    server = Server(spawn, "-s", "doca", "-i", "0.5", "--max-series", 45_000)
    pages = {}

    def stall():
        link, start = dial(server.metrics, GET), b""
        while b"dpscope_source_stale" not in start:
            start += link.recv(999)
        assert 64 / 4 < int(re.search(rb"Length: (\d+)", start)[1]) / 2**20 < 64 / 3
        age = value(start.decode(), 'dpscope_source_age_seconds{source="doca"}')
        pages.setdefault(age, []).append(link)
        return len(pages) == 4

    wait_for(stall, "four pages")
    first, *later = pages.values()
    wait_for(lambda: all(map(is_cut, first)), "the stalled to be dropped")
    assert not any(is_cut(links[-1]) for links in later)
    server.stop()


def test_a_watcher_is_cancelled_when_it_is_64_mib_behind(spawn):
    app, chance = App(spawn, address="off"), random.Random(9)
    port = app.start()
    for _ in range(4000):
        app.pipe(port, BASIC, False, False, OWN, name=chance.randbytes(60).hex())
    server = Server(spawn, "-s", "doca", "-i", "0.02", "--grpc", 0)
    watch = grpc.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)]).unary_stream(WATCH)
    stalled = dial(server.grpc, preface(window=3) + call(WATCH))
    frames_until(stalled, lambda one: len(one.payload) == 3)
    # Each newcomer gets a key point, which has all the names: 240 kB that do not compress.
    n_newcomers = 0
    while not select.select([stalled], [], [], 0)[0]:
        n_newcomers += 1
        assert n_newcomers < 64 * 2**20 / 240e3 + 10
        pieces = watch(b"", timeout=TIMEOUT)
        next(piece for piece in pieces if len(piece) > 1e5)
        pieces.cancel()
    reset = frames_until(stalled, lambda one: one.kind == RST_STREAM)[-1]
    assert reset.payload == b"\0\0\0\x0b", "ENHANCE_YOUR_CALM"
    assert n_newcomers > 100
    server.stop()
