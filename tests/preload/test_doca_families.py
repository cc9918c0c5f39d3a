"""What the interposer sees in each release, read by a grpcio client.  Every count is of packets
that the test has sent through the stand-in, which aborts if a freed handle is queried."""
import errno

import pytest

from doca import (AGES, BAD_PORT, BASIC, CONTROL, COUNTER, CT, HASH, ID_OF_ENTRY, LPM, METER, NONE,
                  ORDERED_LIST, OWN, RELEASES, SHARED, App, Client, shared)
from harness import BUILD, TESTS, run

every_release = pytest.mark.parametrize("release", RELEASES)
since_2_2 = pytest.mark.parametrize("release", RELEASES[1:])


@every_release
def test_every_kind_of_add_has_exact_counts(spawn, release):
    app = App(spawn, release)
    ports = {3: app.start(3), 1: app.port(1)}
    types = [BASIC, CONTROL] + ([LPM, ORDERED_LIST, HASH] if release > 200 else [])
    with_own_monitors = [CONTROL, ORDERED_LIST] if release > 200 else []
    for port_id, port in ports.items():
        for kind in types:
            by_pipe = app.pipe(port, kind, kind == CONTROL, False, OWN, name=f"a{kind}")
            app.add(by_pipe, 1)
            app.add(by_pipe, 2, NONE, 0, False, True)  # With a null OUT.
            app.send(by_pipe, 1, 10 * port_id + kind)
            app.send(by_pipe, 2, 5)
        for kind in with_own_monitors:
            by_entry = app.pipe(port, kind, False, False, NONE, name=f"b{kind}")
            app.add(by_entry, 1)
            app.add(by_entry, 2, OWN)
            app.send(by_entry, 2, 7)

    result = Client(app.address).query()
    assert [port.port_id for port in result.ports] == [1, 3]
    for port in result.ports:
        assert [(pipe.name, pipe.type, [(entry.total_packets, entry.total_bytes)
                                        for entry in pipe.entries]) for pipe in port.pipes] == [
            (f"a{kind}", kind, [(n, 100 * n) for n in (10 * port.port_id + kind, 5)])
            for kind in types] + [(f"b{kind}", kind, [(7, 700)]) for kind in with_own_monitors]
        roots = [pipe.name for pipe in port.pipes if pipe.is_root]
        assert roots == (["a1"] if release > 200 else [])
    ids = [entry.id for port in result.ports for pipe in port.pipes for entry in pipe.entries]
    assert len(set(ids)) == len(ids) and max(ids) <= 8 * len(types)
    assert app.finish() == ""


@every_release
def test_shared_and_miss_counters(spawn, release):
    app = App(spawn, release)
    port = app.start()
    pipe = app.pipe(port, BASIC, False, True, SHARED, ID_OF_ENTRY, name="p")
    app.pipe(port, BASIC, False, False, NONE, name="quiet")
    app.bind(port, 9, METER)
    # 2.0 and 2.2 cannot tell the id 0 from none.
    first = int(release < 205)
    for owner, number in ((port, first), (pipe, 20), (0, 30)):
        app.bind(owner, number, COUNTER)
        app.add(pipe, 100 + number, SHARED, number)
        app.send(pipe, 100 + number, 1 + number)
    app.send(pipe, 9999, 4)

    client = Client(app.address)
    result = client.query()
    ours, quiet = result.ports[0].pipes
    assert (shared(result.ports[0]), shared(ours), shared(result)) == (
        {first: 1 + first}, {20: 21}, {30: 31})
    assert not ours.entries
    assert (ours.miss_counter_valid, ours.pipe_miss_counter.total_bytes) == (
        (True, 400) if release > 200 else (False, 0))
    assert quiet.miss_counter_valid == (release == 202)

    app.stop(port)
    result = client.query()
    assert (list(result.ports), shared(result)) == ([], {30: 31})
    app.finish()


@pytest.mark.parametrize("release", [302, 303])
def test_counters_of_a_port(spawn, release):
    app = App(spawn, release)
    ports = [app.start(0), app.port(1)]
    for i, port in enumerate(ports):
        pipe = app.pipe(port, BASIC, False, False, SHARED, ID_OF_ENTRY, name="p")
        app.add(pipe, 1, SHARED, app.get(port))
        app.default_miss(port)
        app.send(pipe, 1, 5 + i)
        app.send(pipe, 2, 3)
    app.bind(ports[0], 0, COUNTER)

    client = Client(app.address)
    result = client.query()
    assert [[(entry.shared_counter_id, entry.total_packets) for entry in port.shared_counters]
            for port in result.ports] == [[(0, 5)], [(0, 6)]]
    assert result.ports[0].miss_counter.total_packets == (3 if release == 303 else 0)
    app.put(ports[0], 0)
    assert [shared(port) for port in client.query().ports] == (
        [{}, {0: 6}] if release == 303 else [{}, {}])
    assert ("no counter is read any more" in app.finish()) == (release == 302)


@every_release
def test_what_is_freed_is_never_queried_again(spawn, release):
    app = App(spawn, release)
    port, other = app.start(), app.port(1)
    client = Client(app.address)
    _, entries = app.counted_pipe(port, "a", 1, 2, 3)
    doomed, _ = app.counted_pipe(port, "b", 4)
    app.counted_pipe(other, "c", 5)

    app.remove(entries[1], 5)  # On another queue than it was added on.
    app.refuse()
    assert app.remove(entries[0]) == errno.EBUSY
    app.destroy_pipe(doomed)
    assert client.totals() == {"a": [1, 3], "c": [5]}
    app.flush(port)
    app.refuse()
    assert app.stop(other) != 0
    assert client.totals() == {"c": [5]} and len(client.query().ports) == 2
    app.stop(other)
    app.counted_pipe(app.switch(port), "a", 6)
    assert client.totals() == {"a": [6]} and len(client.query().ports) == 1
    app.destroy()
    assert not client.query().ports
    app.counted_pipe(app.start(), "again", 7)
    assert client.totals() == {"again": [7]}
    assert app.finish() == ""


@pytest.mark.parametrize("ending", ["destroy_pipe", "stop"])
def test_an_address_may_be_used_again_before_its_freeing_has_returned(spawn, ending):
    app = App(spawn)
    port = app.start()
    doomed, entries = app.counted_pipe(port, "doomed", 1)
    other, _ = app.counted_pipe(app.port(1), "other", 2)
    app.reuse(entries[0], other)
    getattr(app, ending)(port if ending == "stop" else doomed)
    assert Client(app.address).totals() == {"other": [2]}
    app.finish()


def test_the_library_may_add_through_its_own_export(spawn):
    app = App(spawn)
    port = app.start()
    app.reenter()
    _, entries = app.counted_pipe(port, "p", 1, 2)
    client = Client(app.address)
    assert client.totals() == {"p": [1, 2]}
    app.remove(entries[0])
    assert client.totals() == {"p": [2]}
    app.finish()


@since_2_2
@pytest.mark.parametrize("has_callback", [True, False])
def test_a_failed_completion_drops_the_entry(spawn, release, has_callback):
    app = App(spawn, release)
    app.init(not has_callback)
    port = app.port(0)
    pipe, _ = app.counted_pipe(port, "p", 1)
    app.add(pipe, BAD_PORT)
    client = Client(app.address)
    assert client.totals() == {"p": [1, 0]}
    assert app.complete(port) == (2 if has_callback else 0)
    app.at_once()
    app.add(pipe, BAD_PORT)
    assert client.totals() == {"p": [1]}
    app.finish()


@since_2_2
def test_a_callback_may_remove_its_entry(spawn, release):
    app = App(spawn, release)
    port = app.start()
    pipe = app.pipe(port, BASIC, False, False, OWN, 0, AGES, name="p")
    app.credit(app.add(pipe, 1), 1)
    app.add(pipe, 2, OWN, 0, AGES)
    assert app.age(port) == 1
    app.at_once()
    app.remove_when_added()
    app.add(pipe, 3)
    assert Client(app.address).totals() == {"p": [1]}
    app.finish()


@every_release
def test_an_update_leaves_an_entry_its_pipes_counter(spawn, release):
    app = App(spawn, release)
    port = app.start()
    for kind in (BASIC, LPM) if release > 200 else (BASIC,):
        pipe = app.pipe(port, kind, False, False, OWN, name=str(kind))
        app.update(pipe, app.add(pipe, 1), SHARED, 7)
        app.send(pipe, 1, 3)
    totals, said = Client(app.address).totals(), app.finish()
    assert all(counts == [3] for counts in totals.values()) and totals
    assert said.count("doca_flow_pipe_update_entry") == (release in (200, 302))


def test_an_add_whose_arguments_are_unknown_is_told_once(spawn):
    app = App(spawn, 200)
    pipe = app.pipe(app.start(), LPM, False, False, OWN, name="p")
    app.remove(app.add(pipe, 1))
    app.add(pipe, 2)
    assert Client(app.address).totals() == {"p": []}
    assert app.finish().count("doca_flow_pipe_lpm_add_entry in DOCA 2.0.0001 are not known") == 1


@pytest.mark.parametrize("release", [202, 205, 209, 300, 302, 303])
def test_connections_have_what_the_program_has_read(spawn, release):
    app = App(spawn, release)
    port = app.start()
    pipe = app.pipe(port, CT, False, False, NONE, name="ct")
    both, in_one = app.connect(port, pipe, 3, 1, 2), app.connect(port, pipe, 4, 3, 4)
    for dst_port in (1, 2, 3, 4):
        app.send(pipe, dst_port, dst_port)
    client = Client(app.address)
    assert client.totals() == {"ct": []}
    app.ct_query(port, pipe, both)
    app.ct_query(port, pipe, in_one)
    app.send(pipe, 1, 50)
    assert client.totals() == {"ct": [3, 7]}
    app.disconnect(port, pipe, both)
    assert client.totals() == {"ct": [7]}
    app.finish()


def test_pipes_of_one_name_or_of_none_stay_apart(spawn):
    app = App(spawn, 205)
    port = app.start()
    for count, name in enumerate(["twin", "twin", "", "bad\udcff\x1b", "x" * 300]):
        app.counted_pipe(port, name, count)
    assert [(pipe.name, pipe.entries[0].total_packets)
            for pipe in Client(app.address).query().ports[0].pipes] == [
        ("", 2), ("bad?\x1b", 3), ("twin", 0), ("twin", 1), ("x" * 127, 4)]


def test_headers_make_2_0_exact(spawn, tmp_path):
    """The stand-in's header plays the SDK's."""
    run("meson", "setup", "sdk", TESTS.parent, "-Dgrpc=disabled",
        f"-Ddoca_include={TESTS.parent / 'examples' / 'doca' / 'standin'}")
    run("ninja", "-C", "sdk", "libdpscope-doca.so")
    app = App(spawn, 200, library=tmp_path / "sdk" / "libdpscope-doca.so", PATH=str(BUILD))
    port = app.start()
    root = app.pipe(port, BASIC, True, False, OWN, name="root")
    app.add(root, BAD_PORT)
    app.add(app.pipe(port, BASIC, False, False, NONE, name="uncounted"), 1)
    app.complete(port)
    pipes = Client(app.address).pipes()
    assert pipes["root"].is_root and not pipes["root"].entries and app.queries() == 0
    app.finish()
