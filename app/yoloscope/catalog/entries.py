"""The named models of models/catalog.json."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from yoloscope.errors import InputError, YoloscopeError
from yoloscope.system.folders import MODELS

if TYPE_CHECKING:
    from yoloscope.results import Task

VERSION = 1


@dataclass(frozen=True, eq=False)
class Entry:
    id: str
    family: str
    task: "Task"
    size: str
    """The family's own name for it: n, s, tiny."""
    bytes: int | None
    """For display. The hash is what a download is checked against."""
    license: str
    accuracy: float | None
    """As its publisher gives it, in percent."""
    metric: str
    urls: tuple[str, ...]
    sha256: str | None
    metadata: Mapping[str, object]
    """What `read_export` needs to know where the file itself is silent."""

    @property
    def file_name(self) -> str:
        """Its name in the cache and on a mirror."""
        return self.id + PurePosixPath(self.urls[0]).suffix


def entries() -> Sequence[Entry]:
    return _catalog()[0]


def defaults() -> Sequence[Entry]:
    """The default model, then those that stand in for it."""
    return [require(name) for name in _catalog()[1]]


def find(id: str) -> Entry | None:
    """The entry with that id. Letter case, and `_` for `-`, do not matter."""
    return next((entry for entry in entries() if _plain(entry.id) == _plain(id)), None)


def require(id: str) -> Entry:
    if entry := find(id):
        return entry
    raise InputError(
        f"The catalog has no model named {id}.", f"{suggestion(id)}`yoloscope models list` shows them all."
    )


def suggestion(name: str) -> str:
    """A question naming the nearest ids, with a space after it; empty if none is near."""
    import difflib

    ids = {_plain(entry.id): entry.id for entry in entries()}
    plain = _plain(name)[:100]
    # People write yolov11n and yolo8n as often as the real names.
    exact = [
        spelling
        for spelling in (plain, plain.replace("yolov", "yolo"), plain.replace("yolo", "yolov"))
        if spelling in ids
    ]
    near = exact[:1] or difflib.get_close_matches(plain, ids, n=3, cutoff=0.65)
    return f"Did you mean {' or '.join(ids[match] for match in near)}? " if near else ""


def _plain(id: str) -> str:
    return id.strip().lower().replace("_", "-")


@functools.cache
def _catalog() -> tuple[tuple[Entry, ...], tuple[str, ...]]:
    path = MODELS / "catalog.json"
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        if document["version"] != VERSION:
            raise ValueError(f"its version is {document['version']}, not {VERSION}")
        return tuple(_entry(row, document["profiles"]) for row in document["models"]), tuple(document["defaults"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise YoloscopeError(f"The catalog {path} cannot be read: {error}.", "Install yoloscope again.") from None


def _entry(row: dict[str, Any], profiles: dict[str, Any]) -> Entry:
    metadata = {"task": row["task"], **profiles[row["profile"]]}
    if "labels" in row:
        metadata["labels"] = _labels(row["labels"])
    metric, accuracy = row.get("accuracy", ("", None))
    return Entry(
        id=row["id"],
        family=row["family"],
        task=row["task"],
        size=row["size"],
        bytes=row.get("bytes"),
        license=row["license"],
        accuracy=accuracy,
        metric=metric,
        urls=tuple(row["urls"]),
        sha256=row.get("sha256"),
        metadata=metadata,
    )


@functools.cache
def _labels(name: str) -> tuple[str, ...]:
    return tuple((MODELS / "labels" / f"{name}.txt").read_text(encoding="utf-8").splitlines())
