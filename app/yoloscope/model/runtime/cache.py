"""Keeps compiled networks on disk, with what was decided while building them.

OpenVINO's own cache is keyed by the finished graph, so the refit and the cut would be redone at every start, and
it writes in place, where a second instance could read half a file. Anything here can be made again: a file that is
damaged, from another version or impossible to write costs only time.
"""

import functools
import hashlib
import io
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import openvino as ov

from yoloscope.model.runtime.core import core
from yoloscope.model.runtime.drivers import capabilities, device_property, driver, full_name, instruction_sets
from yoloscope.system.folders import cache_folder, replacing

VERSION = 1
MAX_BYTES = 2 << 30


@functools.cache
def _code_digest() -> str:
    """Changes with the code that builds graphs, so that no entry outlives a correction to it."""
    sources = []
    for folder, _, names in os.walk(Path(__file__).parents[1]):  # with pathlib it takes twice as long, at every start
        for name in (name for name in names if name.endswith(".py")):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                sources.append(file.read())
    return _digest(b"".join(sorted(sources)))


def key_for(device: str, *facts: object) -> str:
    hardware = full_name(device), device_property(device, "DEVICE_ARCHITECTURE"), capabilities(device), driver(device)
    text = repr((VERSION, _code_digest(), ov.get_version(), device, hardware, instruction_sets(), facts))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _path(key: str) -> Path:
    return cache_folder() / "compiled" / f"{key}.blob"


def fetch(key: str, device: str, config: dict[str, Any]) -> tuple[dict[str, Any], ov.CompiledModel | None] | None:
    """The stored facts and network, or None."""
    entry = _read(key)
    if not entry:
        return None
    try:
        return entry[0], _imported(entry[1], device, config) if entry[1].size else None
    except RuntimeError:
        return None


def fetch_facts(key: str) -> dict[str, Any] | None:
    entry = _read(key)
    return entry[0] if entry else None


def fetch_later(key: str, device: str, config: dict[str, Any]) -> Callable[[], ov.CompiledModel] | None:
    """Reads a network now, and leaves the slow part of loading it until it is needed."""
    entry = _read(key)
    return functools.partial(_imported, entry[1], device, config) if entry else None


def _read(key: str) -> tuple[dict[str, Any], ov.Tensor] | None:
    try:
        with _path(key).open("rb") as file:
            header = json.loads(file.readline(1 << 20))
            blob = ov.Tensor(ov.Type.u8, [os.fstat(file.fileno()).st_size - file.tell()])
            file.readinto(blob.data)
        if header["version"] != VERSION or header["sha1"] != _digest(blob.data.data):
            return None
        with suppress(OSError):
            os.utime(_path(key))
        return header["facts"], blob
    except (OSError, ValueError, KeyError, TypeError, RuntimeError):
        return None


def _imported(blob: ov.Tensor, device: str, config: dict[str, Any]) -> ov.CompiledModel:
    if device != "CPU":  # drivers have rules of their own for a tensor's alignment
        return core().import_model(io.BytesIO(blob.data), device, config)
    # A stream would be copied with the GIL held, which stalls the window. From a tensor, the weights are used in place.
    compiled = core().import_model(blob, device, config)
    compiled.blob = blob
    return compiled


class _YieldingStream(io.BytesIO):
    """OpenVINO holds the GIL all through an export, unless its writes pass through Python code."""

    def write(self, data: Any) -> int:
        return super().write(data)


def keep(key: str, facts: dict[str, Any], compiled: ov.CompiledModel | None = None) -> None:
    with suppress(OSError, RuntimeError):
        stream = _YieldingStream()
        if compiled is not None:
            compiled.export_model(stream)
        header = {"version": VERSION, "sha1": _digest(stream.getbuffer()), "facts": facts}
        with replacing(_path(key)) as partial, partial.open("wb") as file:
            file.write(json.dumps(header).encode() + b"\n")
            file.write(stream.getbuffer())
        if compiled is not None:  # facts alone are small, and come with a network
            prune(_path(key))


def _digest(blob: bytes | memoryview) -> str:
    """A damaged blob can crash a driver rather than raise, so it is checked first."""
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def prune(newest: Path) -> None:
    """Delete the networks and the window's scans that were unused for longest, until together they fit the limit."""
    folders = [cache_folder() / name for name in ("compiled", "scans")]
    entries = [entry for folder in folders if folder.is_dir() for entry in os.scandir(folder)]
    total = 0
    for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MAX_BYTES and entry.name != newest.name:
            Path(entry).unlink(missing_ok=True)
