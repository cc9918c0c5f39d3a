"""libdpscope.so through ctypes.  Private: it follows <dpscope/dpscope.h>."""
from __future__ import annotations

import ctypes
import json
import os
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

_RECORDER_ARGUMENTS = 2


class _Error(ctypes.Structure):
    _fields_ = [("text", ctypes.c_char * 1024)]


class _RecorderOpts(ctypes.Structure):
    _fields_ = [
        ("size", c_uint64), ("flags", c_uint64), ("interval_ns", c_uint64),
        ("sources", c_char_p), ("interfaces", c_char_p), ("namespaces", c_char_p),
        ("programs", c_char_p), ("perf_events", c_char_p),
        ("processes", POINTER(c_char_p)),
    ]


class _Label(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("value", c_char_p)]


class _Item(ctypes.Structure):
    _fields_ = [
        ("kind", c_int), ("name", c_char_p), ("unit", c_char_p),
        ("time_ns", c_int64), ("monotonic_ns", c_int64),
        ("value", ctypes.c_double), ("count", c_uint64),
        ("labels", POINTER(_Label)), ("n_labels", c_size_t),
    ]


class Item(NamedTuple):
    name: str
    monotonic_ns: int
    raw: int
    labels: dict[str, str]


def _locate(what: str, name: str) -> str:
    """Where the build has put it; or, for a package that was copied away, wherever it is found."""
    here = Path(__file__).resolve().parent
    try:
        path: Path = here / json.loads((here / "paths.json").read_bytes())[what] / name
    except FileNotFoundError:
        return name
    return os.path.normpath(path) if path.exists() else name


PROGRAM = _locate("program", "dpscope")
_LIBRARY = _locate("library", "libdpscope.so.0")

# Letting go of the interpreter's lock for a short call would cost a wait to get it back.
try:
    _waiting, _brief = ctypes.CDLL(_LIBRARY), ctypes.PyDLL(_LIBRARY)
except OSError as error:
    raise ImportError(f"dpscope needs its library: {error}") from error


def _bind(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(library, "dpscope_" + name)
    function.restype, function.argtypes = result, arguments
    return function


_HANDLE, _ERROR = POINTER(c_void_p), POINTER(_Error)
_start = _bind(_waiting, "recorder_start", c_int, c_char_p, POINTER(_RecorderOpts), _HANDLE, _ERROR)
_stop = _bind(_waiting, "recorder_stop", c_int, c_void_p, _ERROR)
_open = _bind(_waiting, "reader_open", c_int, c_char_p, c_char_p, _HANDLE, _ERROR)
_next = _bind(_waiting, "reader_next", c_int, c_void_p, POINTER(POINTER(_Item)), _ERROR)
_close = _bind(_brief, "reader_close", None, c_void_p)
_counter_get = _bind(_brief, "counter_get", c_int, c_char_p, _HANDLE, _ERROR)
counter_add = _bind(_brief, "counter_add", None, c_void_p, c_uint64)
mark = _bind(_brief, "mark", None, c_char_p)
region_begin = _bind(_brief, "region_begin", c_void_p, c_char_p)
region_end = _bind(_brief, "region_end", None, c_void_p)


def encode(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{text!r} has a null character")
    return text.encode("utf-8", "surrogateescape")


def _decode(text: bytes) -> str:
    return text.decode("utf-8", "replace")


def _call(function: Any, *arguments: Any) -> int:
    error = _Error()
    result: int = function(*arguments, byref(error))
    if result < 0:
        raise OSError(-result, _decode(error.text))
    return result


def start(path: Path, interval_ns: int, processes: Sequence[str], arguments: bool,
          **lists: Sequence[str]) -> c_void_p:
    opts = _RecorderOpts(
        size=ctypes.sizeof(_RecorderOpts),
        flags=_RECORDER_ARGUMENTS if arguments else 0,
        interval_ns=interval_ns,
        processes=(c_char_p * (len(processes) + 1))(*map(encode, processes)),
        **{name: encode(",".join(words)) for name, words in lists.items()},
    )
    recorder = c_void_p()
    _call(_start, bytes(path), byref(opts), byref(recorder))
    return recorder


def stop(recorder: c_void_p) -> None:
    _call(_stop, recorder)


def counter_get(name: str) -> c_void_p:
    counter = c_void_p()
    _call(_counter_get, encode(name), byref(counter))
    return counter


def read(path: Path, names: str) -> Iterator[Item]:
    reader, pointer = c_void_p(), POINTER(_Item)()
    _call(_open, bytes(path), encode(names), byref(reader))
    try:
        while _call(_next, reader, byref(pointer)):
            item = pointer.contents
            labels = {_decode(one.name): _decode(one.value) for one in item.labels[:item.n_labels]}
            yield Item(_decode(item.name), item.monotonic_ns, item.count, labels)
    finally:
        _close(reader)
