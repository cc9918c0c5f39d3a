"""A query that fails logs an error in the program.  The stand-in writes those lines on stderr."""
import time

import pytest

from doca import (ACL, AGES, BAD_PORT, BASIC, CONTROL, COUNTER, HASH, ID_OF_ENTRY, LPM, NONE, OWN,
                  RELEASES, SECONDS_ONLY, SHARED, App, Client, shared)
from harness import wait_for

INVALID_VALUE, NOT_PERMITTED, DRIVER = 6, 2, 21
TESTED = [202, 205]  # The stand-in follows NVIDIA's libraries of these.


def count_errors(app):
    return app.finish().count("[ERR]")


def poll(client, times):
    """Returns the last pipes, and how many retries the time allows a group of counters."""
    start = time.monotonic()
    for _ in range(times):
        pipes = client.pipes()
    return pipes, int(time.monotonic() - start + 1.1).bit_length() - 1


def make_unreadable_counters(app, release):
    """Returns the entries and the pipes whose counters and misses cannot be queried."""
    port = app.start()
    acl = app.pipe(port, ACL, False, True, OWN, name="acl")
    entries = [app.add(acl, 1)]
    for kind in (BASIC, HASH, LPM):
        entries += [app.add(app.pipe(port, kind, name=f"by entry {kind}"), 1, OWN)]
    control = app.pipe(port, CONTROL, False, True, name="control")
    entries += [app.add(control, 1), app.add(control, 2, SHARED, 7)]
    entries += [app.add(app.pipe(port, BASIC, False, False, SHARED, 7, name="shared"), 1, OWN)]
    pipes = [acl, control, app.pipe(port, BASIC, False, True, NONE, 0, 0, True, name="null miss")]
    if release == 202:
        pipes += [app.pipe(port, BASIC, True, name="root")]
        entries += [app.add(app.pipe(port, BASIC, False, False, OWN, 7, name="flag and id"), 1)]
    app.counted_pipe(port, "good", 3, 4)
    return entries, pipes


@pytest.mark.parametrize("release", RELEASES[1:])
def test_the_standin_logs_each_query_that_it_refuses(spawn, release):
    app = App(spawn, release, address="off")
    entries, pipes = make_unreadable_counters(app, release)
    assert all(map(app.query, entries)) and all(map(app.query_miss, pipes))
    assert count_errors(app) == len(entries) + len(pipes)


@pytest.mark.parametrize("release", RELEASES[1:])
def test_what_never_succeeds_is_not_queried_or_where_that_is_unknown_seldom(spawn, release):
    app = App(spawn, release)
    make_unreadable_counters(app, release)
    client = Client(app.address)
    pipes, n_retries = poll(client, 6)
    assert {name: [entry.total_packets for entry in pipe.entries]
            for name, pipe in pipes.items() if pipe.entries} == {"good": [3, 4]}
    assert not any(pipes[name].miss_counter_valid for name in ("acl", "control", "null miss"))
    # The program has asked for the counters of four pipes, and for the misses of three.
    n_tried = 0 if release in TESTED else 7
    assert n_tried <= count_errors(app) <= n_tried * (1 + n_retries)


@pytest.mark.parametrize("release", [207, 303])
def test_a_later_release_that_answers_more_has_it_shown(spawn, release):
    app = App(spawn, release)
    app.lenient()
    port = app.start()
    acl = app.pipe(port, ACL, False, True, OWN, name="acl")
    by_entry = app.pipe(port, HASH, name="by entry")
    updated = app.pipe(port, LPM, name="updated")
    app.add(acl, 1)
    app.add(by_entry, 1, OWN)
    app.update(updated, app.add(updated, 1), OWN)
    for count, pipe in enumerate((acl, by_entry, updated), 1):
        app.send(pipe, 1, count)
    app.send(acl, 9, 5)
    client = Client(app.address)
    assert client.totals() == {"acl": [1], "by entry": [2], "updated": [3]}
    assert client.pipes()["acl"].pipe_miss_counter.total_packets == 5
    assert app.finish() == ""


@pytest.mark.parametrize("release, kind, counting, is_down, most", [
    (303, ACL, OWN, False, 1), (200, BASIC, NONE, False, 1), (205, BASIC, OWN, True, 33)])
def test_a_million_entries_that_fail_log_a_few_lines(spawn, release, kind, counting, is_down, most):
    app = App(spawn, release)
    app.down(is_down)
    app.fill(app.pipe(app.start(), kind, False, False, counting, name="p"), 1_000_000)
    pipes, n_retries = poll(Client(app.address), 2)
    assert not pipes["p"].entries
    assert most <= count_errors(app) <= most + 2 * n_retries


@pytest.mark.parametrize("release", RELEASES[1:])
def test_an_open_lpm_batch_is_shown_as_soon_as_it_completes(spawn, release):
    app = App(spawn, release)
    port = app.start()
    pipe = app.pipe(port, LPM, False, False, OWN, name="p")
    app.credit(app.add(pipe, 2), 500)
    app.fill(pipe, 100, True)
    client = Client(app.address)
    assert client.totals() == {"p": [500]} and app.queries() == 1 + (release == 202)
    _, n_retries = poll(client, 3)
    app.complete(port)
    assert client.totals() == {"p": [500, *range(100)]}
    assert count_errors(app) <= 1 + n_retries


def test_a_failure_that_passes_loses_no_counter(spawn):
    app = App(spawn, 205)
    port = app.start()
    pipe = app.pipe(port, BASIC, False, True, OWN, name="p")
    app.fill(pipe, 100)
    app.bind(port, 4, COUNTER)
    client = Client(app.address)
    client.query()
    app.down(True)
    _, n_retries = poll(client, 4)
    app.down(False)
    app.add(pipe, 2)
    app.send(pipe, 9, 3)
    wait_for(lambda: client.pipes()["p"].pipe_miss_counter.total_packets == 3, "the miss counter")
    app.send(pipe, 1, 1)
    wait_for(lambda: client.totals() == {"p": [*range(99), 100, 0]}, "the entries")
    assert shared(client.query().ports[0]) == {4: 0}
    assert 35 <= count_errors(app) <= 35 + 4 * (n_retries + 1)


def test_an_entry_that_fails_is_not_queried_each_time_and_the_others_are(spawn):
    app = App(spawn)
    app.fail_port(2)
    pipe, _ = app.counted_pipe(app.start(), "p", 1, 2, 3)
    client = Client(app.address)
    _, n_retries = poll(client, 6)
    app.send(pipe, 3, 10)
    assert client.totals() == {"p": [1, 13]}
    assert 1 <= count_errors(app) <= 2 + n_retries


@pytest.mark.parametrize("release", RELEASES)
def test_an_entry_that_ages_has_a_counter(spawn, release):
    app = App(spawn, release)
    port = app.start()
    expected = {"control": [5]}
    for kind in (BASIC, HASH) if release > 200 else (BASIC,):
        pipe = app.pipe(port, kind, False, False, NONE, 0, AGES, name=str(kind))
        app.add(pipe, 1)
        app.add(pipe, 2, NONE, 0, AGES)
        app.send(pipe, 1, 3)
        app.send(pipe, 2, 4)
        expected[str(kind)] = [3, 4]
    control = app.pipe(port, CONTROL, name="control")
    app.add(control, 1, NONE, 0, AGES)
    app.send(control, 1, 5)
    if release in TESTED:
        app.add(control, 2, NONE, 0, SECONDS_ONLY)
        app.add(app.pipe(port, BASIC, False, False, NONE, 0, SECONDS_ONLY, name="seconds"), 1)
        expected["seconds"] = []
    assert Client(app.address).totals() == expected
    assert app.finish() == ""


@pytest.mark.parametrize("release", RELEASES[1:])
def test_the_pipe_decides_which_counter_an_entry_has(spawn, release):
    app = App(spawn, release)
    port = app.start()
    first = int(release < 205)  # 2.2 cannot tell the id 0 from none.
    for number in (first, 7, 8, 9):
        app.bind(port, number, COUNTER)
    fixed = app.pipe(port, BASIC, False, False, SHARED, 7, name="fixed")
    by_entry = app.pipe(port, BASIC, False, False, SHARED, ID_OF_ENTRY, name="by entry")
    own = app.pipe(port, BASIC, False, False, OWN, name="own")
    app.add(fixed, 1, SHARED, 8)
    app.add(fixed, 2, OWN)
    app.add(by_entry, 1, NONE, 9)
    app.add(by_entry, 2, SHARED, first)
    app.add(own, 1, SHARED, 8)
    for pipe, dst_port, count in ((fixed, 1, 1), (fixed, 2, 2), (by_entry, 1, 4), (by_entry, 2, 8),
                                  (own, 1, 16)):
        app.send(pipe, dst_port, count)
    client = Client(app.address)
    assert shared(client.query().ports[0]) == {first: 8, 7: 3, 8: 0, 9: 4}
    assert client.totals() == {"fixed": [], "by entry": [], "own": [16]}
    assert app.finish() == ""


@pytest.mark.parametrize("release", RELEASES[1:])
def test_what_is_refused_or_fails_later_is_not_shown(spawn, release):
    app = App(spawn, release)
    port = app.start()
    assert not app.pipe(port, LPM, False, False, OWN, 0, AGES, name="lpm")
    assert not app.pipe(port, BASIC, False, False, SHARED, 7, AGES, name="shared")
    basic, _ = app.counted_pipe(port, "basic", 1)
    control = app.pipe(port, CONTROL, name="control")
    assert [-app.add(basic, 2, OWN, 0, AGES), -app.add(control, 1, SHARED, 7, AGES)] == (
        [DRIVER] * 2 if release == 202 else [NOT_PERMITTED, INVALID_VALUE])
    failed = [app.add(basic, BAD_PORT), app.add(control, BAD_PORT, OWN)]
    app.complete(port)
    client = Client(app.address)
    assert client.totals() == {"basic": [1], "control": []}
    assert [app.query(entry) or app.remove(entry) for entry in failed] == [0, 0]
    assert client.totals() == {"basic": [1], "control": []}
    assert count_errors(app) == 4
