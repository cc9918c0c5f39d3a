"""The man pages, held against the program's option tables and the library's header."""
import re

import pytest

from harness import TESTS, dpscope, run

MAN = TESTS.parent / "man"
ITEM = re.compile(r"^\.It (?:Fl (\w) , )?Fl (-[a-z0-9-]+)(?: (Op|Oo|Ar)\b.*)?$", re.M)


def table(*words):
    """Each option's letter, and whether it has a value."""
    rows = [line.split() for line in dpscope(*words, "--private-table").stdout.splitlines()]
    return {name: (letter, "optional" if optional != "-" else "value" if value != "-" else "flag")
            for name, letter, value, optional in rows}


def commands():
    return dpscope("--private-table").stdout.split()


def views():
    names = dpscope("flows", "--private-views").stdout.split()
    assert "summary" in names
    return names


def split(text, macro):
    _, *parts = re.split(rf"^\.{macro} (.*)\n", text, flags=re.M)
    return dict(zip(parts[::2], parts[1::2]))


def sections(page):
    return split((MAN / page).read_text(), "Sh")


def described(*texts):
    """As in the parser, the first to have a name or a letter keeps it."""
    options = {}
    for letter, name, value in ITEM.findall("".join(texts)):
        is_taken = any(known == f"-{letter}" for known, _ in options.values())
        options.setdefault(f"-{name}", ("-" if is_taken else f"-{letter}",
                                        {"": "flag", "Op": "optional"}.get(value, "value")))
    return options


def test_each_command_has_a_page_with_all_of_its_options_and_no_other():
    overview = sections("dpscope.1")
    assert sorted(path.name for path in MAN.glob("dpscope-*.1")) == [
        f"dpscope-{command}.1" for command in sorted(commands())]
    for command in commands():
        page = sections(f"dpscope-{command}.1")
        shared = re.findall(r"^\.Sy (\w+ OPTIONS)$", page["OPTIONS"], re.M)
        assert described(page["OPTIONS"], *map(overview.get, shared)) == table(command), command
        assert {"PRIVILEGES", "ENVIRONMENT", "EXIT STATUS", "EXAMPLES"} <= page.keys()
        assert f".It Xr dpscope-{command} 1" in overview["DESCRIPTION"]


def test_so_has_each_view_of_flows_a_section():
    page = sections("dpscope-flows.1")
    parts = split(page["THE VIEWS"], "Ss")
    assert sorted(parts) == sorted(views())
    for view, text in parts.items():
        assert described(text, page["OPTIONS"]) == table("flows", view), view


def test_the_library_page_has_the_prototypes_of_the_header():
    header = (TESTS.parent / "include" / "dpscope" / "dpscope.h").read_text()
    declared = re.findall(r"^\w[\w *]*dpscope_\w+\(.*?\);", header, re.M | re.S)
    shown = re.sub(".\b", "", run("mandoc", "-Tascii", MAN / "libdpscope.3").stdout)
    synopsis = shown.split("dpscope.h>")[1].split("DESCRIPTION")[0]
    assert "".join(synopsis.split()) == "".join("".join(declared).split())


@pytest.mark.parametrize("page", sorted(path.name for path in MAN.glob("*.[1-9]")))
def test_a_page_is_well_formed_and_points_at_what_exists(page):
    assert run("mandoc", "-Tlint", "-Wwarning", MAN / page).stdout == ""
    text = (MAN / page).read_text()
    targets = [TESTS.parent / "docs" / name for name in re.findall(r"^\.Pa (\S+\.md)", text, re.M)]
    targets += [MAN / ".".join(found) for found in re.findall(r"Xr (\S*dpscope\S*) (\d)", text)]
    assert targets and [path for path in targets if not path.exists()] == []
