"""What an installation has.  scripts/check-packages makes the builds that take too long here."""
import json
import re
import shutil
from pathlib import Path

import pytest

from api.library import LIBRARY, install, sanitizer
from harness import BUILD, DPSCOPE, TESTS, dpscope, run

ROOT = TESTS.parent
CHECK = ROOT / "scripts" / "check-installation"
FEATURE_HEADERS = re.compile(
    r"/(cairo|elfutils|event2|fontconfig|libiberty|libpng16|nghttp2|openssl|perfmon|protobuf-c"
    r"|Zydis)/")

pytestmark = pytest.mark.skipif(bool(sanitizer()), reason="a sanitized build is not for installing")


@pytest.fixture
def prefix(mount_namespace):
    """An installation that is not where it was built for."""
    program, = install().rglob("bin/dpscope")
    return program.parent.parent.rename("moved").absolute()


def test_it_does_its_jobs_without_the_checkout_and_the_build(prefix):
    assert run(CHECK, prefix, BUILD).stdout == f"{prefix} works\n"


def test_without_the_features_each_command_names_what_it_lacks(prefix):
    for module in list(prefix.rglob("dpscope-*.so")):
        if module.name != "dpscope-archive.so":
            module.unlink()
    assert run(CHECK, "--smallest", prefix, BUILD).stdout == f"{prefix} works\n"


def objects(build):
    """The macros with which each is compiled, by its name."""
    commands = json.loads((build / "compile_commands.json").read_text())
    return {entry["output"]: re.findall(r"-D\S+", entry["command"]) for entry in commands}


def test_the_smallest_build_is_a_part_of_this_one_that_needs_no_library_of_a_feature():
    """That it compiles follows, without the time that compiling would take."""
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    places = [f"--{option['name']}={option['value']}" for option in options
              if option["name"] in ("prefix", "bindir", "libdir")]
    run("meson", "setup", "small", ROOT, "-Dauto_features=disabled", *places)
    small = objects(Path("small"))
    assert small.items() <= objects(BUILD).items()

    shutil.copy(BUILD / ".ninja_deps", "small")
    headers = run("ninja", "-C", "small", "-t", "deps", *small).stdout
    assert "/zstd.h" in headers and "deps not found" not in headers
    assert not FEATURE_HEADERS.findall(headers)

    installed = json.loads(Path("small/meson-info/intro-installed.json").read_text()).values()
    assert {Path(path).name for path in installed if path.endswith(".so")} == {
        "libdpscope.so", "libdpscope-doca.so", "libdoca-counter-spy.so", "dpscope-archive.so"}


def needs(path):
    names = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", path).stdout)
    # Whether the loader is named depends on the architecture.
    return [f"{Path(path).name} needs {name}" for name in names if not name.startswith("ld-linux")]


def exports(path):
    names = run("nm", "-Dj", "--defined-only", path).stdout.split()
    return [f"{path.name} exports {name}" for name in names]


def test_linked_libraries_and_exported_symbols_are_those_of_the_list():
    """test_api.py has the exports of libdpscope.so, with their versions."""
    preload = BUILD / "libdpscope-doca.so"
    found = needs(DPSCOPE) + needs(LIBRARY) + needs(preload) + exports(preload)
    found += [line for module in BUILD.glob("dpscope-*.so") for line in exports(module)]
    assert sorted(found) == (TESTS / "data" / "linkage.txt").read_text().splitlines()


def test_the_package_has_the_release_and_the_libraries_of_the_build():
    release = dpscope("--version").stdout.split()[1]
    assert (ROOT / "debian" / "changelog").read_text().startswith(f"dpscope ({release}) ")
    wanted = re.search(r"^build=\((.*?)\)", (ROOT / "scripts" / "install-deps").read_text(),
                       re.M | re.S)[1]
    libraries = re.compile(r"[\w-]+-dev\b")
    listed = libraries.findall((ROOT / "debian" / "control").read_text())
    assert {*listed, "libc6-dev"} == set(libraries.findall(wanted))
