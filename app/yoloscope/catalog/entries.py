"""The named models of models/catalog.json."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Literal

import msgspec

from yoloscope.errors import InputError, YoloscopeError
from yoloscope.system.folders import MODELS


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    family: str
    task: str
    size: str
    """The family's own name for it: n, s, tiny."""
    license: str
    urls: tuple[str, ...]
    profile: str
    labels: str | None = None
    sha256: str | None = None
    bytes: int | None = None
    """For display. The hash is what a download is checked against."""
    published: tuple[str, float | None] = msgspec.field(name="accuracy", default=("", None))

    @property
    def metric(self) -> str:
        return self.published[0]

    @property
    def accuracy(self) -> float | None:
        """As its publisher gives it, in percent."""
        return self.published[1]

    @property
    def metadata(self) -> Mapping[str, object]:
        """What `read_export` needs to know where the file itself is silent."""
        labels = {"labels": _labels(self.labels)} if self.labels else {}
        return {"task": self.task, **_catalog().profiles[self.profile], **labels}

    @property
    def file_name(self) -> str:
        """Its name in the cache and on a mirror."""
        return self.id + PurePosixPath(self.urls[0]).suffix


class _Catalog(msgspec.Struct):
    version: Literal[1]
    defaults: tuple[str, ...]
    profiles: dict[str, dict[str, object]]
    models: tuple[Entry, ...]


def entries() -> Sequence[Entry]:
    return _catalog().models


def defaults() -> Sequence[Entry]:
    """The default model, then those that stand in for it."""
    return [require(name) for name in _catalog().defaults]


def find(id: str) -> Entry | None:
    """The entry with that id. Letter case, and `_` for `-`, do not matter."""
    return next((entry for entry in entries() if _plain(entry.id) == _plain(id)), None)


def require(id: str) -> Entry:
    entry = find(id)
    if entry:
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
def _catalog() -> _Catalog:
    path = MODELS / "catalog.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Catalog)
    except (OSError, ValueError) as error:
        raise YoloscopeError(f"The catalog {path} cannot be read: {error}.", "Install yoloscope again.") from None


@functools.cache
def _labels(name: str) -> tuple[str, ...]:
    return tuple((MODELS / "labels" / f"{name}.txt").read_text(encoding="utf-8").splitlines())
