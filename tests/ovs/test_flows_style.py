"""Colours: style files, heat maps and highlights.  rich is what ovs-flowviz draws with."""
import colorsys
import random

import pytest
from rich.color import ANSI_COLOR_NAMES, Color, ColorSystem

from flows import dp, flows, looks, of, ovn, show, without_color

FLOW = of("priority=5,ip,nw_dst=10.0.0.1,dl_src=02:00:00:00:00:01", "resubmit(,8)", packets=3)


def styled(tmp_path, settings, *args, text=FLOW):
    (tmp_path / "my.conf").write_text("[styles.mine]\n" + settings)
    return flows(text, "-c", "my.conf", "--style", "mine", "--color", *args, "console")


def number(color):
    return Color.parse(color).downgrade(ColorSystem.EIGHT_BIT).number


@pytest.mark.parametrize("style", [[], ["--style", "dark"], ["--style", "light"]])
@pytest.mark.parametrize("name, view", [("of-names", ["logic", "-sch"]), ("dp-m", ["tree", "-h"]),
                                        ("of-no-stats", ["console", "-h"])])
def test_colour_changes_no_text(style, name, view):
    done = flows(ovn(name), *style, "--color", "-l", "in_port", *view)
    assert without_color(done.stdout) == show(ovn(name), *view) != done.stdout
    assert done.stderr == ""


def test_colours_are_those_of_rich(tmp_path):
    chance = random.Random(5)
    colors = [*ANSI_COLOR_NAMES, "color(77)", "rgb(1,200,3)", "#808080", "#000000", "#ffffff",
              *(f"#{chance.getrandbits(24):06x}" for _ in range(300))]
    done = styled(tmp_path, "".join(f"console.key.k{i}.color = {color}\n"
                                    for i, color in enumerate(colors)),
                  text=of(",".join(f"k{i}=1" for i in range(len(colors)))))
    found = looks(done.stdout)
    assert [found[f"k{i}"][0] for i in range(len(colors))] == list(map(number, colors))


def test_the_first_selector_that_is_defined_wins(tmp_path):
    selectors = ["default", "key", "key.NW_DST", "value", "value.type.ethmask", "value.type.int",
                 "value.priority", "delim", "value.highlighted", "key.highlighted.resubmit"]
    settings = "".join(f"console.{name}.color = color({100 + i})\n"
                       for i, name in enumerate(selectors)) + "console.key.underline = x\n"
    found = looks(styled(tmp_path, settings, "-l", "resubmit").stdout)
    assert {text: selectors[found[text][0] - 100] for text in (
        ", ", "ip", "nw_dst", "10.0.0.1", "02:00:00:00:00:01", "180", "5", "=", ",8", "resubmit")
    } == {", ": "default", "ip": "key", "nw_dst": "key.NW_DST", "10.0.0.1": "value",
          "02:00:00:00:00:01": "value.type.ethmask", "180": "value.type.int",
          "5": "value.priority", "=": "delim", ",8": "value.highlighted",
          "resubmit": "key.highlighted.resubmit"}
    assert found["ip"][1] and not found["nw_dst"][1]


def test_the_file_at_home_is_found_however_it_was_saved(tmp_path):
    path = tmp_path / ".config" / "ovs" / "ovs-flowviz.conf"
    path.parent.mkdir(parents=True)
    path.write_text(f"# {'x' * 999}\r\n[styles.dark]\r\n  console.key.color: red ; why\r\n"
                    "    Console.Value.Color = blue\r\n", encoding="utf-16")
    done = flows(FLOW, "--style", "dark", "--color", "console", env={"HOME": str(tmp_path)})
    assert (looks(done.stdout)["ip"][0], looks(done.stdout)["5"][0], done.stderr) == (1, 4, "")


@pytest.mark.parametrize("value", ["\u202f“blue”", "'blue'", "bl\u200bue\u2003"])
def test_a_pasted_colour_is_the_typed_one(tmp_path, value):
    done = styled(tmp_path, f"console.key.color = {value}\n")
    assert (looks(done.stdout)["ip"][0], done.stderr) == (4, "")


@pytest.mark.parametrize("settings, args, warning", [
    ("console.key.color = rde\n", [], "my.conf:2: ignored 'rde'"),
    ("\nconsole.kye.color = red\n", [], "my.conf:3: ignored 'console.kye.color'"),
    ("\0\1\2", [], "my.conf is not text"),
    ("red\n", [], "my.conf:2: ignored 'red'"),
    ("console.key.color = red\n", ["--style", "mien"], "did you mean 'mine'"),
    ("", ["-c", "none.conf"], "cannot open none.conf"),
])
def test_a_bad_style_is_a_warning(tmp_path, settings, args, warning):
    done = styled(tmp_path, settings, *args)
    assert warning in done.stderr and FLOW in without_color(done.stdout)


def test_a_style_cannot_break_out_of_the_style_sheet(tmp_path):
    (tmp_path / "my.conf").write_text("[styles.a]\nhtml.key.color = red}</style><b>\n")
    done = flows(FLOW, "-c", "my.conf", "--style", "a", "html")
    assert "<b>" not in done.stdout and "no colour" in done.stderr


def test_heat_runs_from_blue_to_red():
    def color(degrees):
        red, green, blue = colorsys.hls_to_rgb(degrees / 360, 0.5, 1)
        return number(f"rgb({int(red * 255)},{int(green * 255)},{int(blue * 255)})")

    found = looks(show(of(packets=100) + of(packets=150) + of(packets=300), "--color", "console",
                       "-h"))
    assert [found[text][0] for text in ("100", "150", "300", "18000")] == [
        color(220), color(165), color(0), color(0)]
    assert looks(show(dp(packets=7), "--color", "tree", "--heat-map"))["7"][0] == color(110)


def test_an_id_keeps_its_colour_everywhere():
    colors = [looks(show(text, "--color", view)) for text, view in (
        (of(cookie=0xabc), "console"), (of(cookie=1) + of(cookie=0xabc), "cookie"),
        (dp(0, 1, "recirc(0x7)") + dp(7), "tree"))]
    assert colors[0]["0xabc"] == colors[1]["** Cookie 0xabc **"] != colors[1]["** Cookie 0x1 **"]
    assert colors[2]["0x7"] == colors[2]["[recirc_id(0x7) in_port(1)]"] != (None, False)


def test_a_highlight_underlines_the_keys_of_matching_flows():
    text = FLOW + of("priority=6,ip,nw_dst=10.0.0.2")
    found = looks(show(text, "--color", "-l", "priority=5 or nw_dst=9.9.9.9", "console"))
    assert found["10.0.0.1"][1] and found["5"][1]
    assert not any(underlined for stretch, (_, underlined) in found.items()
                   if "10.0.0.2" in stretch or "resubmit" in stretch)
