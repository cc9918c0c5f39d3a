"""The manual's links, and the output that it shows.

Each command of a `console` block runs in a copy of examples/samples, and must print what follows
it.  A line of `...` stands for any lines, and long lines are cut.  Output that differs from run to
run belongs in a `text` block.

After a deliberate change of output, this rewrites the blocks; read the diff, and the prose nearby:

    DPSCOPE_REFRESH_DOCS=1 scripts/test tests/project/test_docs.py
"""
import difflib
import os
import re
import shutil

import pytest

from harness import BUILD, TESTS, run

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
CONSOLE = re.compile(r"(?<=^```console\n).*?(?=^```)", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
GAP = "...\n"
WIDTH = 140


def name(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name)
def test_links_lead_somewhere(page):
    assert [(path, anchor) for path, anchor in links(page)
            if not path.exists() or (anchor and anchor not in anchors(path))] == []


def test_the_readme_names_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()


def output_of(command):
    """Both streams as the manual shows them.  An example that fails ends in `; echo $?`."""
    text = run("bash", "-o", "pipefail", "-c", f"exec 2>&1; {command}").stdout
    lines = [line.rstrip() for line in text.strip("\n").splitlines()]
    return [(line if len(line) <= WIDTH else line[:WIDTH - 3] + "...") + "\n" for line in lines]


def closest_excerpt(shown, lines):
    """The excerpt of `lines` that is most like `shown`, and equal to it if the manual is right."""
    parts = re.split(f"^{re.escape(GAP)}", shown, flags=re.M)
    if len(parts) == 1:
        return "".join(lines)
    found, position = [], 0
    for index, part in enumerate(parts):
        size = part.count("\n")
        if index == 0:
            starts = [0]
        elif index == len(parts) - 1:
            starts = [max(position, len(lines) - size)]
        else:
            starts = range(position, max(position, len(lines) - size) + 1)
        start = max(starts, key=lambda start: difflib.SequenceMatcher(
            None, part.split(), "".join(lines[start:start + size]).split()).ratio())
        position = start + size
        found.append("".join(lines[start:position]))
    return GAP.join(found)


@pytest.mark.parametrize("page", [page for page in PAGES if CONSOLE.search(page.read_text())],
                         ids=name)
def test_commands_print_what_the_manual_shows(page, monkeypatch):
    shutil.copytree(ROOT / "examples" / "samples", ".", dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}")
    monkeypatch.delenv("COLUMNS", raising=False)

    def rerun(example):
        command, shown = example.groups()
        return f"$ {command}\n{closest_excerpt(shown, output_of(command))}"

    actual = CONSOLE.sub(lambda block: COMMAND.sub(rerun, block[0]), page.read_text())
    if os.environ.get("DPSCOPE_REFRESH_DOCS"):
        page.write_text(actual)
    assert page.read_text() == actual
