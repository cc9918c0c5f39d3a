"""What any gRPC client expects of `serve`: refusals, deadlines and the health service."""
import queue
import random

import grpc
import pytest

from doca import Client
from harness import TIMEOUT
from serving import (DATA, PING, RST_STREAM, WATCH, WINDOW_UPDATE, Clock, Server, call, dial,
                     frame, frames_until, is_last, preface)

CHECK, HEALTH_WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"

# Written out from gRPC's health checking protocol, and so independent of our .proto file.
SERVING, NOT_SERVING, SERVICE_UNKNOWN = b"\x08\x01", b"\x08\x02", b"\x08\x03"
NO_ERROR, CANCEL = bytes(4), b"\0\0\0\x08"


def health_request(service):
    return b"\x0a" + bytes([len(service)]) + service.encode() if service else b""


def failure(function, *args, **options):
    with pytest.raises(grpc.RpcError) as caught:
        function(*args, **options)
    return caught.value.code().name, caught.value.details()


def sync(link):
    """Returns the frames that the server sends before it has answered two pings in turn."""
    heard = []
    for _ in range(2):
        link.sendall(frame(PING, payload=bytes(8)))
        heard += frames_until(link, lambda one: one.kind == PING)
    return heard


@pytest.mark.parametrize("sent", [[], [b"a"], [bytes(99999)]], ids=["nothing", "little", "much"])
def test_an_unknown_method_is_refused_while_its_client_still_streams(spawn, sent):
    server = Server(spawn, "-s", "memory")
    channel = Client(server.grpc).channel
    watcher = channel.unary_stream(HEALTH_WATCH)(b"")
    assert next(watcher) == SERVING
    requests = queue.Queue()
    for request in sent:
        requests.put(request)
    replies = channel.stream_stream(REFLECTION)(iter(requests.get, None), timeout=TIMEOUT)
    assert failure(next, replies) == ("UNIMPLEMENTED", "there is no such method")
    requests.put(None)
    # The connection's other calls go on.
    assert channel.unary_unary(CHECK)(b"", timeout=TIMEOUT) == SERVING and watcher.is_active()
    server.stop()


def test_a_refused_call_gives_up_its_stream(spawn):
    server = Server(spawn, "-s", "memory")
    link = dial(server.grpc, preface())
    # That is more than may be open at a time.
    for stream in range(1, 200, 2):
        link.sendall(call(REFLECTION, stream, whole=False))
        *_, trailers, reset = frames_until(link, lambda one: one.kind == RST_STREAM)
        assert is_last(trailers) and (reset.stream, reset.payload) == (stream, NO_ERROR)
    server.stop()


@pytest.mark.parametrize("sources, counter_spy", [("memory", NOT_SERVING), ("doca", SERVING)])
def test_the_health_of_the_server_and_of_each_service(spawn, sources, counter_spy):
    server = Server(spawn, "-s", sources, "--grpc", 0)
    channel = Client(server.grpc).channel
    check, watch = channel.unary_unary(CHECK), channel.unary_stream(HEALTH_WATCH)
    watchers = []
    for service, status in [("", SERVING), ("dpscope.v1.Frames", SERVING),
                            ("doca_flow_counter_spy.CounterSpy", counter_spy),
                            ("dpscope.v1", SERVICE_UNKNOWN)]:
        watchers.append(watch(health_request(service)))
        assert next(watchers[-1]) == status
        if status != SERVICE_UNKNOWN:
            assert check(health_request(service), timeout=TIMEOUT) == status
    assert failure(check, health_request("dpscope.v1"))[0] == "NOT_FOUND"
    assert failure(check, b"\x0a\x05a")[0] == "INTERNAL"
    assert failure(check, health_request("a" * 100), compression=grpc.Compression.Gzip) == (
        "UNIMPLEMENTED", "the request must not be compressed")
    assert all(watcher.is_active() for watcher in watchers)
    server.stop()


def test_any_health_request_gets_an_answer(spawn):
    server = Server(spawn, "-s", "memory", "--grpc", 0)
    link, chance = dial(server.grpc, preface()), random.Random(4)
    for stream in range(1, 400, 2):
        body = bytes(chance.choices(b"\0\1\2\x08\x0a\x80\xff", k=chance.randrange(6)))
        message = b"\0" + (len(body) + chance.choice([0, 0, 0, 1, 2**31])).to_bytes(4, "big") + body
        link.sendall(call(CHECK, stream, message=message[:chance.choice([3, 99, 99])]))
        assert frames_until(link, is_last)[-1].stream == stream
    server.stop()


@pytest.mark.parametrize("path", [WATCH, HEALTH_WATCH])
def test_the_server_ends_a_call_at_its_deadline(spawn, path):
    # Only the server's clock leaps, so it is not the client that gives up.
    clock = Clock()
    server = Server(spawn, "-s", "memory", "--grpc", 0, env=clock.env)
    channel = Client(server.grpc).channel
    early, late = (channel.unary_stream(path)(b"", timeout=seconds) for seconds in (100, 1000))
    assert next(early) and next(late)
    clock.leap(102)
    dial(server.grpc).close()
    assert failure(list, early) == ("DEADLINE_EXCEEDED", "the deadline has passed")
    assert channel.unary_unary(CHECK)(b"", timeout=TIMEOUT) == SERVING and late.is_active()
    server.stop()


def test_a_deadline_also_ends_a_call_that_is_stalled_or_unfinished(spawn):
    server = Server(spawn, "-s", "memory", "--grpc", 0)
    stalled = dial(server.grpc, preface(window=3) + call(WATCH, timeout="200m"))
    assert frames_until(stalled, lambda one: one.kind == RST_STREAM)[-1].payload == CANCEL
    unfinished = dial(server.grpc, preface() + call(WATCH, whole=False, timeout="200m"))
    *_, trailers, reset = frames_until(unfinished, lambda one: one.kind == RST_STREAM)
    assert is_last(trailers) and reset.payload == NO_ERROR
    server.stop()


def test_a_deadline_resets_no_stream_before_a_message_has_begun(spawn):
    server = Server(spawn, "-s", "memory", "--grpc", 0)
    # The server answers the unfinished call at its deadline, which is the later one.
    link = dial(server.grpc, preface(window=0) + call(WATCH, timeout="100m")
                + call(WATCH, 3, whole=False, timeout="200m"))
    heard = frames_until(link, lambda one: one.stream == 3)
    assert not [one for one in heard if one.kind == RST_STREAM]
    link.sendall(frame(WINDOW_UPDATE, 0, 1, (1000).to_bytes(4, "big")))
    heard = frames_until(link, lambda one: one.stream == 1 and one.kind != DATA)
    assert is_last(heard[-1]) and not any(one.payload for one in heard if one.kind == DATA)
    server.stop()


def test_timeouts_in_every_unit_and_malformed_ones(spawn):
    chance, clock = random.Random(5), Clock()
    units = {"H": 3600, "M": 60, "S": 1, "m": 1e-3, "u": 1e-6, "n": 1e-9}
    timeouts = {f"{n}{unit}": n * units[unit] for unit in units
                for n in (0, 99999999, *(chance.randrange(10**e) for e in (1, 2, 4, 6, 8)))}
    malformed = ["", "S", "1", "1s", "-1S", "+1S", "1.5S", "1 S", "1SS", "123456789S", "0x1S"]
    texts = [*timeouts, *malformed]
    server = Server(spawn, "-s", "memory", "--grpc", 0, env=clock.env)
    link = dial(server.grpc, preface() + b"".join(
        call(HEALTH_WATCH, 1 + 2 * i, timeout=text) for i, text in enumerate(texts)))
    heard = sync(link)
    served = {texts[one.stream // 2] for one in heard if one.kind == DATA and one.payload}
    assert not served & set(malformed) and "99999999H" in served

    now = 0
    for later in 1, 200, 20000, 2000000:
        clock.leap(later - now)
        now = later
        heard += sync(link)
        ended = {texts[one.stream // 2] for one in heard if is_last(one) or one.kind == RST_STREAM}
        # Real time passes too.
        assert {*malformed, *(text for text in timeouts if timeouts[text] < now)} <= ended
        assert not ended & {text for text in timeouts if timeouts[text] > now + TIMEOUT}
    server.stop()
