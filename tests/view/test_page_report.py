"""The page of `report`, in Chromium."""
import math

import pytest
from selenium.webdriver import ActionChains, Keys

import dps
import followed
from dps import Metric, Recording, Table, counter_recording
from harness import SECOND, dpscope
from browser import Page, driver  # noqa: F401
from view.test_plots import HOSTILE, broken_counter, hour

# Between a chart's edges and its axes.
LEFT, RIGHT = 62, 12


class Report(Page):
    def open(self, *recordings):
        names = [recording.save(f"{i}.dps") for i, recording in enumerate(recordings)]
        self.path.write_text(dpscope("report", *names, "--format", "html").stdout)
        self.driver.get(self.path.as_uri())

    def move_to(self, actions, share):
        plot = self.find(".plot")
        width = plot.size["width"]
        x = LEFT + share * (width - LEFT - RIGHT) - width / 2
        return actions.move_to_element_with_offset(plot, round(x), 0)

    def hover(self, share):
        self.move_to(ActionChains(self.driver, duration=0), share).perform()
        return self.legend()

    def press(self, *keys):
        self.find(".plot").send_keys(*keys)
        return self.find("output").text

    def legend(self):
        return self.texts(".legend tbody td")

    def inked(self, color="c0"):
        """The height of the curve's highest pixel in each column of the first chart that has it."""
        return self.ask(f"""(canvas => {{
            const want = getComputedStyle(canvas).getPropertyValue('--{color}').match(/\\w\\w/g);
            const {{data, width, height}} =
                canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
            const columns = {{}};
            for (let i = data.length - 4; i >= 0; i -= 4)
                if (data[i + 3] > 120 &&
                    want.every((hex, j) => Math.abs(data[i + j] - parseInt(hex, 16)) < 30))
                    columns[i / 4 % width] = height - 20 - Math.floor(i / 4 / width);
            return columns;
        }})(document.querySelector('.plot canvas'))""")


@pytest.fixture
def page(driver, tmp_path):  # noqa: F811
    page = Report(driver, tmp_path / "page.html")
    yield page
    # Chromium remarks on a test's reading of pixels.
    assert [line for line in driver.get_log("browser") if "Canvas2D" not in line["message"]] == []
    assert page.ask("performance.getEntriesByType('resource').length") == 0


def test_single_samples_of_an_hour_are_drawn_and_can_be_read(page):
    page.open(hour())
    width = page.find(".plot").size["width"] - LEFT - RIGHT
    spikes = {round((int(x) - LEFT) / width * 60) for x, y in page.inked().items() if y > 45}
    assert spikes == {15, 45}
    assert page.hover(0.25)[1] == "10.0k" and page.hover(0.75)[1] == "5.00k"
    assert 96 <= float(page.hover(0.5)[1]) <= 104
    assert "(14:45:04.875 UTC)" in page.press("p")


def test_a_gap_has_no_value_and_no_ink(page):
    page.open(broken_counter())
    assert [page.hover(time / 23)[0] for time in (2.5, 3.5, 7, 9, 15)] == [
        "10.0", "–", "–", "10.0", "–"]
    width = page.find(".plot").size["width"] - LEFT - RIGHT
    times = [(int(x) - LEFT) / width * 23 for x in page.inked()]
    assert {int(time) for time in times if 0.2 < time % 1 < 0.8} == {
        0, 1, 2, 4, 5, 8, 9, 10, 20, 21, 22}


def two_charts():
    """The packets rise by 10 a second each second, and each has 125 bytes."""
    metrics = [Metric("standin.packets"), Metric("standin.bytes", unit="bytes")]
    recording = Recording(Table("standin", ["port"], metrics))
    events = {
        2: dps.unsigned_event("region.begin", 2 * SECOND, name="warm-up", id=1),
        4: dps.unsigned_event("region.end", 4 * SECOND, name="warm-up", id=1),
        7: dps.unsigned_event("mark", 7 * SECOND, name="failover"),
        9: dps.unsigned_event("region.begin", 9 * SECOND, name="drain", id=2),
    }
    for tick in range(11):
        packets = 5 * tick * (tick + 1)
        recording.frame(tick * SECOND, {"p": [packets, 125 * packets]},
                        events=events.get(tick, b""))
    return recording


def test_all_charts_follow_the_cursor_and_the_zoom(page):
    page.open(two_charts())
    assert page.texts(".unit") == ["packets/s", "bits/s"]
    assert page.hover(0.35) == ["40.0", "40.0", "40.0k", "40.0k"]
    assert "warm-up" in page.find("output").text
    drag = page.move_to(ActionChains(page.driver, duration=0), 0.21).click_and_hold()
    page.move_to(drag, 0.39).release().perform()
    assert page.press(Keys.ESCAPE).startswith("2.")
    assert page.legend()[1::2] == ["40.0", "40.0k"]
    assert float(page.legend()[0]) == pytest.approx(35, abs=0.2)
    page.find("[data-do=all]").click()
    assert page.legend() == ["55.0", "100", "55.0k", "100k"]


def test_the_keyboard_does_as_much(page):
    page.open(two_charts())
    assert page.press("+") == "2.50 s to 7.50 s"
    assert page.press(Keys.SHIFT, Keys.RIGHT) == "5.00 s to 10.00 s"
    assert page.press(Keys.RIGHT).startswith("5.10 s (14:30:10.100 UTC)")
    assert page.legend()[0] == "60.0"
    assert page.press("0", Keys.ESCAPE) == "0.00 s to 10.00 s"
    assert page.ask("[...document.querySelector('select')].slice(1).map(e => e.text)") == [
        "warm-up, at 2.0 s", "failover, at 7.0 s", "drain (no end), at 9.0 s"]
    page.find("select").send_keys("w")
    assert page.find("output").text == "1.00 s to 5.00 s"
    assert page.inked()
    page.find(".legend button").send_keys(Keys.SPACE)
    assert not page.inked()


def test_a_finding_leads_to_its_span_and_its_chart(page):
    names = ["rx_packets", "tx_packets", "rx_bytes", "tx_bytes", "rx_errors", "tx_errors",
             "rx_dropped", "tx_dropped"]
    recording = Recording(Table("nic", ["interface", "ifindex", "netns"],
                                [Metric(f"nic.{name}") for name in names]))
    for tick in range(61):
        dropped = 500 * min(max(tick - 30, 0), 10)
        recording.frame(tick * SECOND, {("eth0", "2", ""): [1000 * tick] * 4 + [0, 0, dropped, 0]})
    page.open(recording)
    assert "5,000 packets" in page.in_sight(".findings h3")[0]
    assert page.texts("figcaption b")[0] == "Interfaces: rx_dropped"
    page.find(".findings a").send_keys(Keys.ENTER)
    assert page.find("output").text == "25.0 s to 45.0 s"
    assert page.in_sight(".evidence figcaption b") == ["Interfaces: rx_dropped"]
    assert page.texts(".evidence tbody td") == ["250", "500"]


def test_runs_share_an_axis_if_they_overlap(page):
    recordings = []
    for start, rate in ((0, 1), (500, 2), (5, 3)):
        recordings.append(counter_recording([]))
        recordings[-1].wall += start * SECOND
        for tick in range(11):
            recordings[-1].frame(tick * SECOND, {"p": [rate * tick]})
    page.open(*recordings)
    assert page.texts("output") == ["0.00 s to 15.00 s", "0.00 s to 10.00 s"]
    assert len(page.texts("#findings h2")) == len(page.texts("#tables h2")) == 3
    assert [page.hover(time / 15)[:4:2] for time in (2, 7, 12)] == [
        ["1.00", "–"], ["1.00", "3.00"], ["–", "3.00"]]


def test_names_stay_text_and_no_other_script_may_run(page):
    recording = Recording(Table("standin", ["port"], [Metric("standin.packets")]), host=HOSTILE)
    for tick in range(3):
        events = dps.unsigned_event("mark", 0, name=HOSTILE)
        events += dps.event("warning", 0, message=HOSTILE)
        recording.frame(tick * SECOND, {HOSTILE: [tick]}, events=events)
    page.open(recording)
    assert page.texts(".legend button")[0].startswith("</script><img src=x onerror=alert(1)>\"'&")
    assert page.ask("[document.images.length, document.scripts.length]") == [0, 1]
    page.expect_strict_policy()


def test_a_dark_and_narrow_window(page):
    command = page.driver.execute_cdp_cmd
    command("Emulation.setEmulatedMedia",
            {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    command("Emulation.setDeviceMetricsOverride",
            {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False})
    try:
        page.open(two_charts())
        page.ask("document.querySelectorAll('details').forEach(e => e.open = true)")
        assert page.ask("document.documentElement.scrollWidth") <= 360
        assert page.color("body", "backgroundColor") == "rgb(18, 22, 29)"
        assert len(page.inked()) > 200
        page.find("#theme").click()
        assert page.color("body", "backgroundColor") == "rgb(255, 255, 255)"
        assert len(page.inked()) > 200
    finally:
        command("Emulation.setEmulatedMedia", {})
        command("Emulation.clearDeviceMetricsOverride", {})


def test_recordings_with_nothing_to_draw(page):
    page.open(counter_recording([5]), counter_recording([5, 5]))
    text = page.find("main").text
    assert text.count("Nothing to chart") == 2


def test_under_from_the_axis_counts_from_the_recordings_start(page):
    page.path.write_text(dpscope("report", counter_recording(range(0, 1010, 10)).save(),
                                 "--from", "40s", "--to", "50s", "--format", "html").stdout)
    page.driver.get(page.path.as_uri())
    assert page.find("output").text.startswith("40") and " to 50" in page.find("output").text
    page.hover(0.5)
    assert float(page.find("output").text.split()[0].rstrip("s")) == pytest.approx(45, abs=0.1)


def test_a_path_is_drawn_with_its_histograms_on_a_logarithmic_axis(page):
    hostile = "</section><img src=x onerror=alert(1)>\"'&"
    paths = followed.example()
    paths[0].hops[3] = followed.Hop(hostile, hostile, "in", 12_000, hostile, kind=hostile,
                                    rewrites=[("source", hostile, "192.0.2.1")])
    page.open(followed.recording(paths))
    assert page.texts(".arrived h4") == ["client", "router", hostile, "web"]
    assert page.texts(".path.loss .hop b") == ["eth0", "a", "b"]
    assert page.texts(".rewrite") == [f"source {hostile} -> 192.0.2.1"]
    assert page.texts(".path.loss .end") == ["dropped by the qdisc tbf 1: of router/b"]
    assert page.ask("document.querySelectorAll('img, .path [style]').length") == 0

    def middles(selector):
        return page.ask(f"[...document.querySelectorAll('.arrived {selector}')]"
                        ".map(e => e.getBoundingClientRect()).map(b => b.x + b.width / 2)")

    ticks = dict(zip(page.texts(".arrived text"), middles("text")))
    decade = ticks["10 us"] - ticks["1 us"]
    assert middles(".p99") == pytest.approx(
        [ticks["1 us"] + decade * math.log10(us) for us in (0.9, 3, 9800, 12, 30)], abs=3)
    assert middles(".bars")[1] == pytest.approx(middles(".p99")[1], abs=decade / 10)
    page.expect_strict_policy()
