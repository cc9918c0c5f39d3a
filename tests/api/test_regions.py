"""A program's own counters in its regions.  Every expected count is one that the test has added."""
import random
import re

import dps
import readers
from api.library import python
from harness import SECOND, dpscope, events, report

PRELUDE = """
import os, threading, time
from dpscope._library import region_begin as begin, region_end as end
from dpscope.monitoring import Counter, monitor, region
with monitor(sample_interval=0.05, ebpf=False) as run:
"""


def record(body):
    return python(PRELUDE + body + "print(run.recording)").stdout.strip()


def counts(path, *options):
    """By region and counter.  What is not exact is in a list."""
    return {(row["region"], row["name"][4:]): [row["total"]] if row["estimated"] else row["total"]
            for row in report(path, *options)["tables"]["region_totals"]
            if row["name"].startswith("app:")}


def risen(path):
    return {key: total for key, total in counts(path).items() if total != 0}


def test_each_output_has_what_was_added_between_a_regions_ends():
    path = record("""
    requests = Counter("requests")
    requests.add(7)
    with region("big"):
        for _ in range(10):
            requests.add(100)
            time.sleep(0.012)
    with region("small"):
        requests.add(50)
    requests.add(9)
    with region("idle"):
        pass
    with region("huge"):
        Counter("<b>").add(2**60 + 1)
""")
    assert risen(path) == {("big", "requests"): 1000, ("small", "requests"): 50,
                           ("huge", "<b>"): 2**60 + 1}
    assert counts(path)["idle", "requests"] == 0
    for kind in ("text", "md", "html"):
        shown = dpscope("report", path, "--format", kind, "--all").stdout
        cells = " ".join(re.sub(r"</?t[dhr][^>]*>|\|", " ", shown).split())
        assert "big app:requests 1,000 " in cells and "small app:requests 50 " in cells
    ends = [(end["counters"], end["increases"], end["totals"])
            for end in events(path, "region.end")]
    assert ends[1:3] == [(["requests"], [50], [1057]), ([], [], [])]
    dpscope("export", path, "-o", "run.pftrace")
    assert readers.perfetto("run.pftrace", """
        SELECT name, int_value FROM slice JOIN args USING (arg_set_id)
        WHERE key = 'debug.app:requests' ORDER BY ts""") == [[("big", 1000), ("small", 50)]]


def test_regions_that_nest_repeat_and_overlap_count_each_addition_once():
    chance = random.Random(10)
    lines, expected, names = [], {}, {}
    for step in range(3000):
        name, counter = chance.choice("abcde"), f"c{chance.randrange(1 + step // 80)}"
        if chance.random() < 0.5:
            lines += [f"Counter('{counter}').add({1 + step})"]
            for name in set(names.values()):
                expected[name, counter] = expected.get((name, counter), 0) + 1 + step
        elif chance.random() * 8 > len(names):
            lines += [f"r{step} = begin(b'{name}')"]
            names[step] = name
        else:
            lines += [f"end(r{(ended := chance.choice(list(names)))})"]
            del names[ended]
    lines += [f"end(r{step})" for step in names]
    assert risen(record("".join(f"    {line}\n" for line in lines))) == expected


def test_threads_and_children_add_to_a_region():
    path = record("""
    def work(name):
        for _ in range(500):
            with region("work"), region(name):
                Counter("all").add(3)
                time.sleep(0)
                Counter(name).add(1)
    workers = [threading.Thread(target=work, args=[name]) for name in "abcd"]
    with region("threads"):
        [worker.start() for worker in workers]
        [worker.join() for worker in workers]
    with region("child"):
        if not os.fork():
            Counter("all").add(11)
            os._exit(0)
        os.wait()
""")
    found = counts(path)
    assert [found[name, "all"] for name in ("threads", "work", "child")] == [6000, 6000, 11]
    assert [(found[name, name], found["work", name]) for name in "abcd"] == [(500, 500)] * 4


def test_beyond_the_limits_nothing_wrong_passes_for_exact():
    """The ends of 'flood' are 65 KiB each, and come faster than they can be written."""
    path = record("""
    counters = [Counter(f"{i:0250}") for i in range(300)]
    with region("around"):
        opened = [begin(b"flood") for _ in range(600)]
        [counter.add(1) for counter in counters]
        [end(one) for one in opened]
        [end(begin(b"later")) for _ in range(1000)]
""")
    found = counts(path)
    assert {counter for _, counter in found} == {f"{i:0250}" for i in range(256)}
    assert all(total == int(name != "later") or isinstance(total, list)
               for (name, _), total in found.items())
    assert len(events(path, "region.begin")) + sum(
        lost["count"] for lost in events(path, "region.lost")) == 1601
    assert "only the first 256 of the program's 300 counters" in " ".join(
        dpscope("report", path).stdout.split())


def edge(kind, seconds, number, name, **fields):
    return seconds, dps.unsigned_event(f"region.{kind}", int(seconds * SECOND), name=name,
                                       id=number, **fields)


def visit(number, name, start, end):
    """The counter of made() rises by 100 a second."""
    return [edge("begin", start, number, name),
            edge("end", end, number, name, counters=["n"], increases=(int(100 * (end - start)),),
                 totals=(int(100 * end),))]


def made(*edges):
    recording = dps.Recording(dps.Table("app", ["name"], [dps.Metric("app.count")]))
    for second in range(11):
        recording.frame(second * SECOND, {"n": [100 * second]}, events=b"".join(
            event for at, event in sorted(edges) if second - 1 < at <= second))
    return recording.save()


def test_a_recording_without_readings_has_estimates():
    assert counts(made(edge("begin", 1, 1, "long"), edge("end", 9.001, 1, "long"),
                       edge("begin", 9.25, 2, "short"), edge("end", 9.5, 2, "short"))) == {
        ("long", "n"): [800.1], ("short", "n"): [None]}


def test_only_a_region_that_an_edge_cuts_is_estimated():
    path = made(*visit(1, "a", 0.5, 4), *visit(2, "a", 3.5, 5), *visit(3, "b", 5.25, 5.5),
                *visit(4, "a", 6, 6.25), *visit(5, "c", 6.5, 6.75), edge("begin", 7, 6, "c"))
    assert counts(path) == {("a", "n"): 475, ("b", "n"): 25, ("c", "n"): [325]}
    assert counts(path, "--from", "2s") == {("a", "n"): [325], ("b", "n"): 25, ("c", "n"): [325]}
    assert counts(path, "--to", "3s") == {("a", "n"): [250]}


def test_a_name_that_may_have_lost_regions_has_only_a_lower_bound():
    kept = [*visit(1, "around", 1, 9), *visit(2, "flood", 2, 2.5), *visit(9, "flood", 5, 5.25)]

    def lost(count, last, **name):
        return 3, dps.unsigned_event("region.lost", 3 * SECOND, count=count, last_id=last, **name)

    path = made(*kept, lost(6, 8, name="flood"), visit(8, "flood", 2.75, 4)[1])
    assert counts(path) == {("around", "n"): 800, ("flood", "n"): [None]}
    assert re.search(r"flood +app:n +>=75 ", dpscope("report", path).stdout)
    for told in ([], [lost(6, 8)], [lost(5, 8, name="flood")]):
        assert counts(made(*kept, *told)) == {("around", "n"): [None], ("flood", "n"): [None]}
