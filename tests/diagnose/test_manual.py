"""The output of diagnose that the manual shows, against that of its faults planted again."""
import re

from harness import BUILD, DPSCOPE, TESTS, need_root, run

SHOWN = re.compile(r"^```text\n\$ sudo dpscope diagnose\n(.*?)^```", re.M | re.S)

# These differ from run to run, with the tests' cgroup, or with the kernel's size of a packet.
VARYING = re.compile(r"(?<=pid )[^)]+|[\d.]+ (m?s|KiB)\b|\d+(?= namespaces)|\b4,9\d\d\b")


def steady(text):
    """A sender's process is named only if it has lived through a reading of the sockets."""
    return VARYING.sub("N", " ".join(text.split())).replace(", of python3 (pid N)", "")


def test_the_readme_and_the_walk_through_show_what_it_prints():
    need_root("network namespaces")
    printed = run(TESTS / "tools" / "faulty-host", DPSCOPE, "diagnose").stdout
    for page in ("README.md", "docs/walkthroughs.md"):
        (shown,) = SHOWN.findall((TESTS.parent / page).read_text())
        rest = steady(printed)
        for part in shown.split("...\n"):
            assert steady(part) in rest, printed
            rest = rest[rest.index(steady(part)):]


def test_the_fault_of_the_demo_is_found():
    need_root("network namespaces")
    printed = run(DPSCOPE, "diagnose", "--", BUILD / "examples" / "deaf-collector").stdout
    assert re.search(r"^1\. 4,9\d\d UDP packets to 127.0.0.1:9000 .* buffer is full\n"
                     r".*\n.* the socket is of deaf-collector \(pid", printed, re.M), printed
