"""What users bring is read alike however it is kept, and is named when it is of the wrong kind.
The compressors' own programs and Python's archives make the inputs."""
import gzip
import io
import json
import os
import random
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

import dps
from flows import database, ovn
from harness import DPSCOPE, dpscope, need, run

COMPRESSORS = ["gzip", "zstd", "pzstd", "xz", "bzip2", "lz4"]
N_FLOWS = 300
DUMP = "".join(
    f" cookie=0x0, duration=1s, table=0, n_packets={i}, n_bytes={60 * i}, "
    f"priority={i} actions=drop\n"
    for i in range(N_FLOWS)).encode()
ABD = json.dumps({"metadata": {"sample_interval": 1}, "data": [
    {"timestamp": 1772375405 + i, "cpu_percent": 10 * i} for i in range(3)]}).encode()


def pack(program, data):
    need(shutil.which(program), program)
    return subprocess.run([program, "-c"], input=data, capture_output=True, check=True).stdout


def read(command, data, *options, status=0):
    """Gives 'data' as a file and through a pipe.  Returns the output or the message of both."""
    Path("kept").write_bytes(data)
    done = [dpscope(command, *place, *options, input=data, text=False, status=status)
            for place in (["kept"], ["-"] if command != "flows" else [])]
    return [(one.stderr if status else one.stdout).decode() for one in done]


def packets(data):
    return [[flow["info"]["n_packets"] for flow in json.loads(output)]
            for output in read("flows", data, "json")]


@pytest.mark.parametrize("program", COMPRESSORS)
def test_compressed_dumps_are_read_from_files_and_pipes(program):
    expected = [list(range(N_FLOWS))] * 2
    assert packets(pack(program, DUMP)) == expected
    assert packets(pack(program, DUMP[:999]) + pack(program, DUMP[999:])) == expected
    assert packets(pack(program, DUMP.decode().encode("utf-16"))) == expected
    assert packets(pack(program, b"")) == [[], []]


@pytest.mark.parametrize("program", ["xz", "bzip2"])
def test_so_are_databases_and_abds_files(program):
    for output in read("export", pack(program, ABD), "-m", "cpu.busy_percent"):
        assert [json.loads(line)["value"] for line in output.splitlines()] == [0, 10, 20]
    Path("sb").write_bytes(pack(program, Path(database("sb")).read_bytes()))
    done = dpscope("flows", "--ovnsb-db", "sb", "detrace", input=ovn("of-default"))
    assert "ls_in_" in done.stdout


def test_padding_and_a_hole_before_the_text_do_no_harm():
    padded = gzip.compress(b"") + gzip.compress(DUMP) + bytes(1000)
    assert packets(padded)[0] == list(range(N_FLOWS))
    holey = bytes(2048) + b"\n" + DUMP
    assert packets(holey)[0] == packets(gzip.compress(holey))[0] == list(range(N_FLOWS))


def test_bytes_that_look_like_the_start_of_a_gzip_stream_are_not_one():
    assert packets(gzip.compress(DUMP + b"\x1f\x8b\x08\n" * 99, 0))[0] == list(range(N_FLOWS))


@pytest.mark.parametrize("program", COMPRESSORS)
def test_damage_never_passes_for_other_flows(program):
    first = pack(program, DUMP[:9999])
    whole = first + pack(program, DUMP[9999:])
    rng = random.Random(1)
    for cut in [len(first) // 2, len(first) - 1, len(first) + 1, len(first) + 20, len(whole) - 1]:
        for message in read("flows", whole[:cut], status=1):
            assert f"damaged {program.lstrip('p')} data" in message, cut
            assert program != "xz" or cut == len(first) + 1 or "cut short" in message, cut
    Path("whole").write_bytes(whole)
    expected = dpscope("flows", "whole", "json").stdout
    for at in [len(first), *rng.sample(range(len(whole)), 25)]:
        Path("whole").write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1:])
        done = subprocess.run([DPSCOPE, "flows", "whole", "json"], capture_output=True, text=True)
        assert (done.returncode, done.stdout) in [(0, expected), (1, "")], at


def test_a_changed_digit_in_gzip_is_noticed():
    stored = gzip.compress(DUMP, 0)
    changed = stored.replace(b"n_packets=7,", b"n_packets=8,")
    for data in (changed, changed + stored, stored + changed):
        assert "checksum does not match" in read("flows", data, status=1)[0]


def test_the_limit_holds_after_unpacking():
    Path("bomb.json").write_bytes(pack("zstd", b"{" + b" " * 2**20) * 100_000)
    assert "limit of 512 MiB" in dpscope("report", "bomb.json", status=1).stderr


def tar(mode):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        member = tarfile.TarInfo("br-int.txt")
        member.size = len(DUMP)
        archive.addfile(member, io.BytesIO(DUMP))
    return out.getvalue()


def zipped():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("br-int.txt", DUMP)
    return out.getvalue()


READERS = {
    "dump": ["flows", "kept"],
    "database": ["flows", "--ovnsb-db", "kept", "-i", "dump.txt", "detrace"],
    "recording": ["report", "kept"],
    "configuration": ["profile", "-c", "kept", "true"],
}


@pytest.mark.parametrize("data, message, readers", [
    (tar("w"), "it is a tar archive", set(READERS) - {"dump"}),
    (tar("w:xz"), "it is a tar archive", set(READERS) - {"dump"}),
    (zipped(), "it is a zip archive", set(READERS) - {"dump"}),
    (b"\xd4\xc3\xb2\xa1\2\0\4\0" + bytes(16), "it is a packet capture", READERS),
    (gzip.compress(gzip.compress(DUMP)), "compressed twice", READERS),
    (dps.counter_recording([1]).data, "it is a recording, for 'dpscope report'",
     ["dump", "database", "configuration"]),
    (DUMP, "it is a flow dump, for 'dpscope flows'", ["database", "recording"]),
    (gzip.compress(DUMP), "it is a flow dump, for 'dpscope flows'", ["database", "recording"]),
    (b"OVSDB JSON 2 0\n{}\n", "it is an OVSDB file", ["recording"]),
    (DUMP.decode().encode("utf-16") + b"\0\xdc\n\0",
     f"damaged UTF-16 text at byte {2 + 2 * len(DUMP)}", READERS),
], ids=range(10))
def test_every_command_names_the_wrong_kind_of_file_alike(data, message, readers):
    Path("kept").write_bytes(data)
    Path("dump.txt").write_bytes(DUMP)
    for reader in readers:
        done = subprocess.run([DPSCOPE, *READERS[reader]], capture_output=True, text=True)
        assert done.returncode and "kept" in done.stderr and message in done.stderr, reader


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["\ufeff", ""])
def test_wide_text_is_read_even_if_its_last_character_is_cut(encoding, mark):
    data = (mark + DUMP.decode() + "\n").encode(encoding)
    assert packets(data) == packets(data[:-1]) == [list(range(N_FLOWS))] * 2


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("prompt", ["➜  ~ ", "❯ ", "┌──(root㉿gw)-[~]\n└─# "])
def test_wide_text_without_a_mark_may_start_with_any_prompt(encoding, prompt):
    text = prompt + "ovs-ofctl dump-flows br0\n" + DUMP.decode()
    assert packets(text.encode(encoding)) == [list(range(N_FLOWS))] * 2


def test_a_prompt_is_no_signature_of_a_binary_format():
    for start in (b"PAR1-gw$ ovs-ofctl dump-flows br0\n", b"\n\r\r\n"):
        assert packets(start + DUMP) == [list(range(N_FLOWS))] * 2


def test_a_program_without_its_modules_reads_text_and_says_what_it_lacks():
    alone = shutil.copy(DPSCOPE, "./dpscope")
    assert len(json.loads(run(alone, "flows", "json", input=DUMP.decode()).stdout)) == N_FLOWS
    Path("kept").write_bytes(gzip.compress(DUMP))
    assert "dpscope-archive.so is missing" in run(alone, "flows", "kept", status=1).stderr


def test_text_loads_no_library_and_compression_runs_no_program():
    def libraries(data):
        Path("kept").write_bytes(data)
        traced = {**os.environ, "LD_DEBUG": "files", "PATH": ""}
        return run(DPSCOPE, "flows", "kept", env=traced).stderr

    assert "libarchive" not in libraries("\033[1m❯\033[0m ovs-ofctl\r\n".encode() + DUMP)
    assert "libarchive" in libraries(pack("xz", DUMP))
