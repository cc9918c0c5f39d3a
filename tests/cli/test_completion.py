"""Completion, in an interactive bash."""
import os
import re
import socket
from pathlib import Path

import pytest

from harness import BUILD, TESTS, dpscope, need, wait_for
from cli.test_man import commands, table, views

LIBRARY = Path("/usr/share/bash-completion/bash_completion")

# Tab notes all candidates.  Ctrl-T then notes the line as Tab has left it, and clears it.
SETUP = f"""
source {LIBRARY}
source {TESTS.parent}/completion/dpscope.bash
noting() {{ _dpscope "$@"; printf '%s\\n' "${{COMPREPLY[@]}}" >../candidates; }}
complete -F noting dpscope
bind -x '"\\C-t": echo "$READLINE_LINE" >../next; mv ../next ../line; READLINE_LINE='
PATH={BUILD}:$PATH HISTFILE= PS1='ready '
cd files
"""


@pytest.fixture
def tab(terminal):
    """Types a line and Tab.  Returns what the line has become, and the candidates."""
    need(LIBRARY.exists(), "needs bash-completion")
    os.makedirs("files/reports")
    for name in "run.dps", "two words.dps":
        Path("files", name).touch()
    Path("setup").write_text(SETUP)
    terminal.start("bash", "--rcfile", "setup")
    terminal.until("ready")

    def complete(line):
        Path("line").unlink(missing_ok=True)
        terminal.keys(f"dpscope {line}\t\x14")
        wait_for(Path("line").exists, terminal.screen)
        return (Path("line").read_text()[len("dpscope "):-1],
                sorted(filter(None, Path("candidates").read_text().splitlines())))

    yield complete
    terminal.keys("exit\r")


def test_it_offers_every_command_view_and_option(tab):
    assert tab("")[1] == sorted(commands())
    assert tab("flows ")[1] == sorted([*views(), "filter", "openflow", "datapath"])
    for words in [*commands(), "flows logic", "flows detrace"]:
        assert tab(f"{words} --")[1] == sorted([*table(*words.split()), "--help"])


def test_the_values_are_those_that_the_program_takes(tab):
    for words in "report --format", "export --format", "export --layout", "top --color", "list":
        *before, last = words.split()
        wrong = [*before, f"{last}=wrong"] if before else [last, "wrong"]
        complaint = dpscope(*wrong, status=2).stderr.splitlines()[0]
        taken = re.split(", | or ", re.search(r"(\w+, )*\w+ or \w+", complaint)[0])
        assert tab(f"{words} ")[1] == sorted(taken), words
    sources = re.findall(r"^\w+", dpscope("list", "sources").stdout, re.M)
    assert tab("record -s ")[1] == sorted([*sources, "all"])
    assert tab("top --interface ")[1] == sorted(name for _, name in socket.if_nameindex())
    assert str(os.getpid()) in tab(f"top -p {os.getpid() // 10}")[1]


def test_what_a_line_becomes(tab):
    for typed, added in [
        ("rec", "ord "),
        ("help fl", "ows "),
        ("record -s +bp", "f "),
        ("record -qs cpu,me", "mory "),
        ("record --sources=cpu,me", "mory "),
        ("record --color --for", "ce "),
        ("record -e page-f", "aults "),
        ("report -m memory.used_b", "ytes "),
        ("report --from 14:30 --format=md,ht", "ml "),
        ("report tw", "o\\ words.dps "),
        ("report run.dps -o r", "eports/"),
        ("export -o=x --output=ru", "n.dps "),
        ("record -d ru", ""),
        ("list events tl", ""),
        ("flows -i run.dps lo", "gic "),
        ("flows -c ru", "n.dps "),
        ("flows logic -c --show", "-flows "),
        ("flows -f logic --show", ""),
        ("record -r a:1 --keep=1h -- dpscope rep", "ort "),
        ("profile -q shopt -s extgl", "ob "),
        ("record sha512s", "um "),
        ("follow udp portr", "ange "),
        ("follow udp port 53 --ea", "ch "),
        ("follow -o ru", "n.dps "),
        ("follow udp -- sha512s", "um "),
    ]:
        assert tab(typed)[0] == typed + added
