"""Runs the cmocka programs, and the project's own checks against code that must fail them."""
import shutil

import pytest

from harness import BUILD, SANITIZED, TESTS, of_the_sources, run


@pytest.mark.parametrize("name", sorted(
    f"{path.parent.name}/{path.stem}" for path in TESTS.glob("*/unit_*.c")))
def test_unit(name):
    assert "PASSED" in run(BUILD / "tests" / name).stderr


@pytest.mark.parametrize("file, line, complaint", [
    ("series/live.c", '#include "source/source.h"', "series may not include source/source.h"),
    ("base/buf.c", '#include "../cli/cli.h"', "base may not include ../cli/cli.h"),
    ("source/cpu/cpu.c", '#include "source/nic/links.h"', "private to its source"),
    ("base/arena.c", '#include "base/intern.h"', "these files include each other"),
    ("store/reader.c", "void f(void) { exit(1); }", "only cli may print or exit"),
])
@of_the_sources
def test_layering_check_finds(tmp_path, file, line, complaint):
    check = TESTS.parent / "scripts" / "check-layers"
    copy = shutil.copytree(TESTS.parent / "src", tmp_path / "src")
    run(check, copy)
    with open(copy / file, "a") as source:
        source.write(line + "\n")
    assert complaint in run(check, copy, status=1).stderr


@pytest.mark.parametrize("line", ["struct dps_row {", "  enum dps_buf{", "union dps_kind {} a;"])
@of_the_sources
def test_a_tag_that_is_defined_twice_is_found(tmp_path, line):
    check = TESTS.parent / "scripts" / "check-tags"
    copy = shutil.copytree(TESTS.parent / "src", tmp_path / "src")
    run(check, copy)
    with open(copy / "cli" / "main.c", "a") as source:
        source.write(line + "\n")
    assert "cli/main.c" in run(check, copy, status=1).stderr


@pytest.mark.parametrize("mistake", ["overflow", "shift", "overrun", "leak"])
@pytest.mark.skipif(not SANITIZED, reason="needs scripts/test --sanitize")
def test_the_sanitizers_find(mistake):
    run(BUILD / "tests" / "mistakes", "none")
    assert "mistakes.c:" in run(BUILD / "tests" / "mistakes", mistake, status=99).stderr


@pytest.mark.parametrize("target", ["config", "dump", "filter", "ovsdb", "session", "trace"])
def test_what_the_fuzzer_has_found(target):
    samples = "data/flows/ovsdb/*.db" if target == "ovsdb" else "data/flows/*/*.txt"
    inputs = [*TESTS.glob(f"fuzz/*/{target}/*"), *TESTS.glob(samples)]
    done = run(BUILD / "tests" / "fuzz" / f"fuzz-{target}", *inputs)
    assert done.stdout == f"replayed {len(inputs)}\n"
