"""`top`: the screen through tmux, and its output for scripts."""
import json
import os
import re
import subprocess

import pytest

import dps
from harness import DPSCOPE, SECOND, dpscope, one
from losses import route_to_nowhere, tc, udp_sender
from serving import Server


def ports_on(screen):
    return re.findall(r"^(port\d+) ", screen, re.M)


def title(screen):
    return screen.splitlines()[0]


@pytest.fixture
def made():
    """Ten minutes in which port N gets 1000 N packets a second, and has a queue of 40 - N."""
    metrics = [dps.Metric("standin.packets"), dps.Metric("standin.queue", dps.GAUGE)]
    recording = dps.Recording(dps.Table("standin", ["port"], metrics))
    for tick in range(601):
        recording.frame(tick * SECOND, {f"port{n}": [1000 * n * tick, 40 - n] for n in range(40)})
    return recording.save()


@pytest.fixture
def replay(terminal, made):
    terminal.start(DPSCOPE, "top", made, "--at", "20s")
    terminal.until("port39")
    return terminal


def test_the_live_screen_has_a_tab_for_each_source_and_fits_80x24(terminal):
    terminal.start(DPSCOPE, "top", "-i", "100ms")
    screen = terminal.until(lambda screen: re.search(r"^all +[\d.]+%", screen, re.M))
    lines = screen.splitlines()
    assert len(lines) == 24 and "live" in lines[0] and "q quit" in lines[-1]
    tabs = "[1 overview] 2 cpu 3 memory 4 nic 5 process 6 qdisc 7 sampler"
    assert lines[1].split() == tabs.split()
    for key, text in (
        ("2", "cpu.context_switches"), ("Tab", "memory.available_bytes"), ("Right", "RX PKT/s"),
        ("5", "THREADS"), ("BTab", "[4 nic]"),
    ):
        terminal.keys(key)
        terminal.until(text)


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_leaving_restores_the_terminal(terminal, key):
    terminal.start(DPSCOPE, "top")
    terminal.until("overview")
    terminal.keys(key)
    assert terminal.until("echo").split() == ["before", "status", "0", "echo"]


def test_top_ends_with_its_terminal(spawn):
    outer, inner = os.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    top = spawn(DPSCOPE, "top", stdin=inner, stdout=inner, env=environment)
    os.close(inner)
    os.read(outer, 1)
    os.close(outer)
    assert top.wait(timeout=30) == 0


def test_live_frames_show_as_rate_trend_and_total(lab, terminal):
    terminal.start(DPSCOPE, "top", "-s", "nic", "--netns", lab.name, "-i", "200ms", width=110)
    terminal.until(lambda screen: re.search(r"^right .* 0 B .*__$", screen, re.M))
    lab.send("left", 640)
    terminal.until(lambda screen: re.search(r"^right .*_[▁-▇]*▇[▁-▇]*_+$", screen, re.M))
    terminal.keys("t")
    terminal.until(lambda screen: re.search(r"^right +\S+ +40.0 KiB +0 B +640 +0 ", screen, re.M))


def test_pause_freezes_the_live_screen_but_not_the_keys(terminal, spawn):
    terminal.start(DPSCOPE, "top", "-s", "process", "--match", "sleep 12345", "-i", "50ms")
    terminal.until("no name or command line matches yet")
    terminal.keys("Space")
    terminal.until("PAUSED")
    sleeper = spawn("sleep", "12345")
    subprocess.run(["sleep", "0.3"])
    terminal.keys("2")
    terminal.until("sampler.ticks")
    terminal.keys("1")
    assert "(none)" in terminal.until("[1 process]")
    terminal.keys("Space")
    terminal.until(f"{sleeper.pid} sleep")


def test_rates_come_in_human_units_busiest_first(replay):
    screen = replay.screen()
    assert ports_on(screen) == [f"port{n}" for n in range(39, 20, -1)]
    assert re.search(r"^port39 +39.0k +1 +780k +▇{20}$", screen, re.M)


def test_sort(replay):
    for key, heading, first in (
        ("s", "QUEUE▾", [0, 1, 2]), ("r", "QUEUE▴", [39, 38, 37]), ("s", "PORT▴", [0, 1, 2]),
        ("S", "QUEUE▾", [0, 1, 2]),
    ):
        replay.keys(key)
        replay.until(
            lambda screen: heading in screen and ports_on(screen)[:3] == [f"port{n}" for n in first]
        )


def test_search(replay):
    replay.keys("/", "T1q", "BSpace")
    replay.until(lambda screen: ports_on(screen) == [f"port{n}" for n in (*range(19, 9, -1), 1)])
    replay.keys("7", "Enter")
    assert "search: T17" in replay.until(lambda screen: ports_on(screen) == ["port17"])
    replay.keys("Escape")
    replay.until("port39")


def test_scrolling_keeps_the_heading_and_enter_shows_the_row(replay):
    replay.keys("G")
    screen = replay.until("40/40")
    assert screen.splitlines()[2].startswith("PORT") and ports_on(screen)[-1] == "port0"
    replay.keys("Up", "Up", "Enter")
    assert re.search(
        r"port port2\n.*\nstandin.packets +2.00k/s +40.0k .*\nstandin.queue +38 ",
        replay.until("METRIC"),
    )
    replay.keys("Escape")
    replay.until("38/40")


def test_help(replay):
    replay.keys("?")
    assert "blank is a gap." in replay.until("Keys")
    replay.keys("x")
    replay.until("port39")


def test_step_and_seek(replay):
    for keys, position in (
        (["Right"], "21.0 s"), (["Left", "Left"], "19.0 s"), (["]"], "29.0 s"), (["}"], "5m29s"),
        (["["], "5m19s"), (["End"], "10m00s"), (["Home"], "0 ns"),
        ([":", "14:31:05", "Enter"], "60.0 s"),
    ):
        replay.keys(*keys)
        replay.until(lambda screen: f" {position} of 10m00s" in title(screen))
    assert re.search(r"^port39 +39.0k +1 +2.34M ", replay.until("2026-03-01 14:31:05"), re.M)
    replay.keys(":", "soon", "Enter")
    replay.until("'soon' is not a time")
    replay.keys(":", "1h", "Enter")
    replay.until("not in the recording: it lasts 10m00s")
    assert "not in the recording" in dpscope("top", "made.dps", "--at", "15:00", status=1).stderr


def test_bytes_can_be_shown_as_bits(terminal):
    made = dps.counter_recording([0, 125_000_000], unit="bytes").save()
    terminal.start(DPSCOPE, "top", made)
    terminal.until(lambda screen: re.search(r"^p +119 MiB +119 MiB ", screen, re.M))
    terminal.keys("b")
    terminal.until(lambda screen: re.search(r"^p +1.00 Gb +119 MiB ", screen, re.M))


def test_a_replay_plays_to_its_end(terminal, made):
    terminal.start(DPSCOPE, "top", made)
    terminal.until("replay")
    terminal.keys(*"+" * 10)
    assert "10m00s of 10m00s" in terminal.until(" END ")


def test_any_size_will_do(replay):
    for width, height in ((200, 60), (20, 5), (1, 1), (3, 50), (300, 3), (100, 30)):
        replay.resize(width, height)
        replay.keys("Down", "Up")
    screen = replay.until(lambda screen: len(ports_on(screen)) == 25)
    assert max(map(len, screen.splitlines())) == 100


def test_unknown_reset_and_stale_each_look_different(terminal):
    fast = dps.Table("standin", ["port"], [dps.Metric("standin.packets")])
    slow = dps.Table("slow", ["flow"], [dps.Metric("slow.packets")])
    recording = dps.Recording(fast, slow)
    recording.frame(0, {"f": [1]}, table=1, flags=dps.SLOW)
    for tick in (0, 1, 2, 5):
        recording.frame(
            tick * SECOND, {"port1": [tick], "port2": [7], "port3": [tick + 10], "port4": [5]}
        )
    recording.frame(
        6 * SECOND, {"port1": [6], "port2": [7], "port3": [2], "port4": [None], "port5": [9]}
    )
    terminal.start("env", "LC_ALL=C", DPSCOPE, "top", recording.save(), "--at", "6")
    screen = terminal.until("port5")
    for row in (
        r"port1 +1 +6 +##  ##$", r"port2 +0 +7 +__  __$", r"port3 +reset ", r"port4 +- +- ",
        r"port5 +\.\.\. ",
    ):
        assert re.search("^" + row, screen, re.M), row
    assert screen.isascii() and "(6 s old)" in screen
    assert (
        one(
            json.loads(dpscope("top", "made.dps", "--once", "--json").stdout)["series"],
            "slow.packets",
        )["age_ns"]
        == 6 * SECOND
    )


def test_an_unusable_terminal_is_an_error_with_a_remedy(terminal):
    terminal.start("env", "TERM=dumb", DPSCOPE, "top", width=120)
    assert "use --once" in terminal.until("status 1")


def test_a_pipe_gets_one_snapshot(made):
    assert dpscope("top", made).stdout == dpscope("top", made, "--once").stdout
    assert re.search(r"^port39 +39.0k +1 +23.4M$", dpscope("top", made).stdout, re.M)
    assert re.search(
        r"^\[nic\]\nInterfaces\nINTERFACE .*\n(.*\n)*lo ", dpscope("top", "-i", "50ms").stdout, re.M
    )


def test_json_has_a_line_for_each_interval(made):
    lines = [
        json.loads(line)
        for line in dpscope("top", made, "--json", "--at", "-2s").stdout.splitlines()
    ]
    assert [line["time_ns"] - dps.UNIX_START for line in lines] == [
        598 * SECOND,
        599 * SECOND,
        600 * SECOND,
    ]
    assert one(lines[0]["series"], "standin.packets", port="port3") == {
        "metric": "standin.packets",
        "labels": {"port": "port3"},
        "kind": "counter",
        "unit": "packets",
        "value": 3000 * 598,
        "rate": 3000,
    }


def test_live_json_streams_rates_that_add_up(lab, spawn):
    top = spawn(
        DPSCOPE, "top", "--json", "-s", "nic", "--netns", lab.name, "-i", "100ms",
        stdout=subprocess.PIPE,
    )
    entries = [
        one(json.loads(top.stdout.readline())["series"], "nic.rx_packets", interface="right")
    ]
    spawn(*lab.sender("left", 500))
    while entries[-1]["value"] < 500 and len(entries) < 300:
        entries.append(
            one(json.loads(top.stdout.readline())["series"], "nic.rx_packets", interface="right")
        )
    assert (entries[0]["rate"], entries[-1]["value"]) == (0, 500) and entries[-1]["rate"] > 0


def test_the_tab_bar_scrolls_and_a_digit_reaches_every_tab(terminal):
    names = [f"source{letter}" for letter in "abcdefghijkl"]
    recording = dps.Recording(*(dps.Table(name, ["port"], [dps.Metric(f"{name}.packets")])
                                for name in names))
    for tick in range(2):
        for index in range(len(names)):
            recording.frame(tick * SECOND, {"p": [tick]}, index,
                            dps.ENDS_TICK * (index == len(names) - 1))
    terminal.start(DPSCOPE, "top", recording.save(), "--at", "1s")
    assert terminal.until("[1 overview]").splitlines()[1].endswith(">")
    for key, name in zip("234567890000", names):
        terminal.keys(key)
        bar = terminal.until(f"[{key} {name}]").splitlines()[1]
    assert bar.startswith("<") and not bar.endswith(">")
    terminal.keys("0")
    terminal.until(f"[0 {names[8]}]")


@pytest.mark.parametrize("width", [80, 40, 12])
def test_the_current_tab_shows_at_any_width(terminal, width):
    names = [f"source{letter}" for letter in "abcdefghijkl"]
    recording = dps.Recording(*(
        dps.Table(name, ["port"], [dps.Metric(f"{name}.drops", role=dps.LOSS, cause="ring")])
        for name in names
    ))
    for tick in range(2):
        for index, name in enumerate(names):
            recording.frame(tick * SECOND, {f"row-{name[-1]}": [50 * tick]}, index,
                            dps.ENDS_TICK * (index == len(names) - 1))
    terminal.start(DPSCOPE, "top", recording.save(), "--at", "1s", width=width)
    for index, name in enumerate(["overview", *names, "findings"]):
        tab = f"[{index + 1 if index < 9 else 0} {name if width > 12 else name[:5]}"
        screen = terminal.until(
            lambda screen: tab in screen and (name not in names or f"row-{name[-1]}" in screen)
        )
        bar = screen.splitlines()[1]
        assert bar.startswith("<") == ("1 over" not in bar) and "]" in bar
        assert bar.endswith(">") == ("0 findi" not in bar)
        terminal.keys("Tab")
    terminal.until("[1 over")


@pytest.fixture
def lossy():
    """A minute.  A ring is full from 10 s to 20 s, and three kinds of drops begin at 30 s."""
    causes = ["ring", "no_route", "firewall", "size"]
    recording = dps.Recording(
        dps.Table("standin", ["port"],
                  [dps.Metric(f"standin.{cause}", role=dps.LOSS, cause=cause) for cause in causes]),
        dps.Table("other", ["port"], [dps.Metric("other.packets")]),
    )
    for tick in range(61):
        late = max(tick - 30, 0)
        recording.frame(tick * SECOND, {"p": [1000 * min(max(tick - 10, 0), 10), 30 * late,
                                              20 * late, 10 * late]}, flags=0)
        recording.frame(tick * SECOND, {"q": [tick]}, 1)
    return recording.save()


def test_findings_arise_and_end_in_a_replay(terminal, lossy):
    terminal.start(DPSCOPE, "top", lossy, "--at", "5s")
    assert "findings" not in terminal.until("[1 overview]")
    terminal.keys("f")
    terminal.until("No findings")
    terminal.keys("f", "]")
    lines = terminal.until("NOW").splitlines()
    assert lines[2] == "NOW: 5,000 packets were dropped at a full ring of a device"
    assert lines[1].endswith("4 findings") and "f findings" in lines[-1]
    terminal.keys("Right")
    terminal.until("NOW: 6,000 packets")
    terminal.keys("]")
    terminal.until("Ended 14:30:25: 10,000 packets were dropped at a full ring")
    terminal.keys("End")
    lines = terminal.until("(+2 more)").splitlines()
    assert lines[2].startswith("NOW: 900 packets") and lines[3].startswith("NOW: 600 packets")
    terminal.keys("Home")
    terminal.until(lambda screen: "overview" in screen and "packets were" not in screen)


def test_the_detail_keeps_each_label_on_a_line_with_its_name(terminal):
    labels = {f"label{n}": f"value {n}" * 2 for n in range(9)}
    recording = dps.Recording(dps.Table("standin", [*labels], [dps.Metric("standin.packets")]))
    for tick in range(2):
        recording.frame(tick * SECOND, {tuple(labels.values()): [tick]})
    terminal.start(DPSCOPE, "top", recording.save())
    terminal.until("LABEL0")
    terminal.keys("Enter")
    screen = terminal.until("METRIC")
    assert all(f"{name} {value}" in screen for name, value in labels.items()), screen


def test_the_findings_tab_has_evidence_and_advice_and_scrolls(terminal, lossy):
    terminal.start(DPSCOPE, "top", lossy, "--at", "60s", height=16)
    terminal.until("NOW")
    terminal.keys("4")
    screen = terminal.until("[4 findings]")
    assert "From 30.0 s to 60.0 s. Counted by standin.no_route (p): 900." in screen
    assert "Try: Add a route" in screen and "3 going on and 1 ended" in screen
    assert "Ended" not in screen and "More below" in screen
    terminal.keys("G")
    screen = terminal.until("4. Ended 14:30:25: 10,000 packets")
    assert "1. NOW" not in screen and "More below" not in screen
    terminal.keys("g")
    terminal.until("1. NOW: 900 packets")


def test_a_snapshot_has_the_findings_of_its_time(lossy):
    assert "[findings]" not in dpscope("top", lossy, "--at", "5s").stdout
    text = dpscope("top", lossy, "--at", "15s").stdout
    assert re.search(r"^\[findings\]\n1\. NOW: 5,000 packets .*\n.*\n +From 10.0 s to 15.0 s",
                     text, re.M)
    line = json.loads(dpscope("top", lossy, "--once", "--json").stdout)
    subjects = [each["subject"] for each in line["findings"]]
    assert subjects == ["no_route", "firewall", "size", "ring"]
    assert line["n_ongoing"] == 3


def missed(n_seconds, **interfaces):
    """Each interface has a function from the time to its count of missed packets."""
    recording = dps.Recording(dps.Table("nic", ["interface"], [dps.Metric("nic.rx_missed_errors")]))
    for tick in range(n_seconds + 1):
        recording.frame(tick * SECOND, {name: [count(tick)] for name, count in interfaces.items()})
    return recording.save()


def last_titles(path):
    last = json.loads(dpscope("top", path, "--json").stdout.splitlines()[-1])
    return [finding["title"].split(" were")[0] for finding in last["findings"]]


def test_a_later_loss_of_the_same_cause_leaves_an_earlier_one_standing():
    path = missed(720, eth0=lambda t: 10**6 * (t >= 20), eth1=lambda t: 500 * (t >= 700))
    assert last_titles(path) == ["500 packets", "1,000,000 packets"]


def test_a_steady_loss_stays_one_finding():
    assert len(last_titles(missed(1300, eth0=lambda t: 1000 * t))) == 1


def test_a_jump_says_which_samples_it_has_judged():
    path = missed(400, eth0=lambda t: 10**6 * (t >= 20))

    def at(time):
        line = json.loads(dpscope("top", path, "--once", "--json", "--at", time).stdout)
        return len(line["findings"]), [text for text in line["remarks"] if "Only the" in text]

    assert at("100s") == (1, [])
    n_findings, (remark,) = at("400s")
    assert n_findings == 0 and "since 14:32:4" in remark  # 240 s before the end
    assert "Only the samples since 14:32:4" in dpscope("top", path, "--once").stdout


def test_a_real_loss_shows_live_also_if_it_came_in_a_pause(lab, terminal):
    route_to_nowhere(lab)
    tc(lab, "qdisc add dev left root handle 1: pfifo limit 0")
    terminal.start(DPSCOPE, "top", "-s", "qdisc", "--netns", lab.name, "-i", "200ms", width=110)
    terminal.until(lambda screen: re.search(r"^left .* 0 B .*___$", screen, re.M))
    terminal.keys("Space")
    terminal.until("PAUSED")
    lab.run(*udp_sender((9, 1, 300)))
    assert "were dropped" not in terminal.screen()
    terminal.keys("Space")
    terminal.until(lambda screen: re.search(
        r"^Ended [\d:]+: 300 packets were dropped by qdisc pfifo on left", screen, re.M))


def test_a_remote_hosts_findings_show(lab, spawn, terminal):
    route_to_nowhere(lab)
    tc(lab, "qdisc add dev left root handle 1: pfifo limit 0")
    server = Server(spawn, "--netns", lab.name, "-i", "200ms")
    terminal.start(DPSCOPE, "top", "-r", server.grpc, width=110, height=40)
    terminal.until(lambda screen: re.search(r"^left .* 0 B .*___$", screen, re.M))
    lab.run(*udp_sender((9, 1, 300)))
    terminal.keys("f")
    terminal.until("300 packets were dropped by qdisc pfifo on left")
    terminal.keys("q")
    terminal.until("status 0")
