"""The command line of diagnose, and what it says of itself."""
import json
import os
import shutil
import signal
import subprocess

import pytest

from faulty import SERVER, traffic
from harness import DPSCOPE, count_ticks, dpscope, need_root, run, wait_for


def test_it_leaves_no_file_and_says_what_it_looked_at():
    need_root("BPF")
    result = json.loads(dpscope("diagnose", "-d", "0.2s", "--json").stdout)
    assert os.listdir() == []
    assert (result["not_looked_at"], result["warnings"]) == ([], [])
    assert {"the kernel's drops", "firewall", "sockets"} <= set(result["looked_at"])
    assert "Open vSwitch" not in result["looked_at"]


def test_what_was_left_out_is_said():
    text = dpscope("diagnose", "-d", "0.1s", "-s", "nic,qdisc").stdout
    assert "at links, qdiscs.\nDid not look at the kernel's drops, protocol counters," in text


def test_without_root_it_does_what_it_can(network, tmp_path):
    receiver = network.serve(network.server, "udp-deaf", 9000)
    tmp_path.chmod(0o755)
    program = os.open(shutil.copy(DPSCOPE, "."), os.O_RDONLY)
    with subprocess.Popen(
            [*network.server.prefix, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
             f"/proc/self/fd/{program}", "diagnose", "--json", "--", "sh", "-c", "echo; read x"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
            pass_fds=[program], env={**os.environ, "OVS_RUNDIR": "/nonexistent"}) as process:
        assert process.stderr.readline() == "\n"
        run(*traffic(network.client, "udp-send", SERVER, 9000, 1000, 1000))
        result = json.loads(process.communicate("\n")[0])
    os.close(program)
    (line,) = [line for line in open(f"/proc/{receiver.pid}/net/udp6") if ":2328 " in line]
    first = result["findings"][0]
    assert (first["subject"], first["packets"]) == ("receive_buffer", int(line.split()[-1]))
    assert (first["where"]["netns"], first["whose"]["port"]) == (network.server.name, 9000)
    assert {"the kernel's drops", "firewall"} <= set(result["not_looked_at"])
    assert any("run as root" in warning for warning in result["warnings"])


def test_json_has_standard_output_to_itself_and_the_status_is_that_of_the_command():
    done = dpscope("diagnose", "--json", "--", "sh", "-c", "echo hello; exit 3", status=3)
    assert "findings" in json.loads(done.stdout) and done.stderr == "hello\n"


def test_an_interrupt_ends_the_watch_and_not_the_answer(spawn):
    process = spawn(DPSCOPE, "diagnose", "-d", "1h", "-o", "run.dps", stdout=subprocess.PIPE)
    wait_for(lambda: count_ticks("run.dps"), "the first sample")
    process.send_signal(signal.SIGINT)
    assert b"Looked for " in process.communicate()[0] and process.returncode == 0


@pytest.mark.parametrize("args, status, message", [
    (["-o", "-"], 2, "standard output is for the findings"),
    (["run.dps"], 2, "did you mean -o run.dps?"),
    (["--netns", "no-such"], 1, "no-such"),
    (["--", "no-such-program"], 127, "no-such-program"),
])
def test_mistakes(args, status, message):
    done = dpscope("diagnose", *args, status=status)
    assert message in done.stderr and not done.stdout


def test_top_shows_the_findings_of_the_recording(network):
    (found,) = network.diagnose(traffic(network.client, "udp-send", SERVER, 9, 300))
    shown = json.loads(dpscope("top", "diagnose.dps", "--once", "--json").stdout)["findings"]
    assert [(entry["title"], entry["where"], entry["whose"]) for entry in network.ours(shown)] == [
        (found["title"], found["where"], found["whose"])]
