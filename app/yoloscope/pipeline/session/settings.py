"""What the user has chosen in the window, and its file."""

import json
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from yoloscope.draw.look import Look
from yoloscope.errors import InputError, Notice, Notify
from yoloscope.folders import replacing
from yoloscope.media.destinations import first_free
from yoloscope.model.options import Thresholds, parse_input_size, plain_name
from yoloscope.pipeline.choices import OVERLAYS
from yoloscope.regions import AnchorPoint

VERSION = 1
MAX_FILE_BYTES = 1_000_000
MOST_RECENT = 8


@dataclass(frozen=True)
class Settings:
    """Classes go by name, so that a choice outlasts a change of model."""

    model: str | None = None
    labels_file: str | None = None
    device: str = "AUTO"
    precision: str = "auto"
    input_size: str = "auto"
    conf: float = 0.25
    iou: float | None = None
    max_objects: int = 300
    classes: tuple[str, ...] | None = None
    """None is all."""
    blur: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    mask_opacity: float = Look.mask_opacity
    mirror: bool = False
    track: bool = False
    anchor_point: AnchorPoint = "center"
    loop: bool = False
    download_mirror: str | None = None
    save_folder: str | None = None
    recent_sources: tuple[str, ...] = ()
    recent_models: tuple[str, ...] = ()
    theme: Literal["system", "dark", "light"] = "dark"
    panel: bool = True
    geometry: str | None = None

    def thresholds(self, labels: Sequence[str]) -> Thresholds:
        """A filter that names none of this model's classes was meant for another model."""
        classes = None if self.classes is None else ids_of(self.classes, labels)
        return Thresholds(self.conf, self.iou, self.max_objects, None if self.classes and not classes else classes)

    def look(self, labels: Sequence[str]) -> Look:
        hidden: dict[str, Any] = dict.fromkeys(self.hide, False)
        return Look(mask_opacity=self.mask_opacity, blur=ids_of(self.blur, labels), mirror=self.mirror, **hidden)


def ids_of(names: Sequence[str], labels: Sequence[str]) -> frozenset[int]:
    """Classes that a model does not name go by their numbers."""
    if not names:
        return frozenset()
    wanted = set(map(plain_name, names))
    numbers = {int(name) for name in wanted if name.isascii() and name.isdigit() and len(name) < 10}
    named = {index for index, label in enumerate(labels) if plain_name(label) in wanted}
    return frozenset(named if labels else numbers)


def names_of(ids: Iterable[int], labels: Sequence[str]) -> tuple[str, ...]:
    return tuple(labels[index] if 0 <= index < len(labels) else str(index) for index in sorted(ids))


def with_recent(recent: tuple[str, ...], newest: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((newest, *recent)))[:MOST_RECENT]


class SettingsStore:
    """`current` is in force. It differs from the file by what holds for this run only, such as options."""

    def __init__(self, path: Path, notify: Notify) -> None:
        self._path = path
        self._notify = notify
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self._warned = False
        self.current = self._lasting = self._saved = self._read()

    def change(self, *, lasting: bool = True, **changes: Any) -> None:
        with self._lock:
            self.current = replace(self.current, **changes)
            if lasting:
                self._lasting = replace(self._lasting, **changes)

    @property
    def unsaved(self) -> bool:
        return self._lasting != self._saved

    def save(self) -> None:
        with self._writing:
            if not self.unsaved:
                return
            self._saved = self._lasting
            try:
                with replacing(self._path) as partial:
                    text = json.dumps({"version": VERSION, **asdict(self._saved)}, indent=2)
                    partial.write_text(text + "\n", encoding="utf-8")
            except OSError as error:
                if not self._warned:
                    self._warned = True
                    self._notify(Notice(f"Settings are not kept: cannot write {self._path}: {error.strerror}."))

    def _read(self) -> Settings:
        try:
            with self._path.open("rb") as file:
                return decode(file.read(MAX_FILE_BYTES + 1))
        except (FileNotFoundError, NotADirectoryError):
            return Settings()
        except OSError as error:
            self._notify(Notice(f"Cannot read {self._path}: {error.strerror}. The defaults are used.", "warning"))
        except InputError as error:
            aside = first_free(self._path.with_stem(f"{self._path.stem}-damaged"))
            try:
                fate = f"The file is set aside as {self._path.rename(aside)}, and the defaults are used."
            except OSError:
                fate = "The defaults are used."
            self._notify(Notice(f"The settings cannot be read: {error.cause} {fate}", "warning"))
        return Settings()


def decode(content: bytes) -> Settings:
    """Missing keys take their defaults, and unknown ones are passed over."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"they are larger than {MAX_FILE_BYTES:,} bytes.")
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError("they are not JSON.") from None
    if not isinstance(data, dict) or data.get("version") != VERSION:
        raise InputError(f"they are not of version {VERSION}.")
    values: dict[str, Any] = {name: data[name] for name in _CHECKS if name in data}
    for name, value in values.items():
        if not (_CHECKS[name](value) or (value is None and getattr(Settings, name) is None)):
            raise InputError(f'"{name}" has an impossible value.')
        if isinstance(value, list):
            values[name] = tuple(value)
    return Settings(**values)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(map(_is_text, value))


def _is_input_size(value: Any) -> bool:
    try:
        return _is_text(value) and bool(parse_input_size(value))
    except InputError:
        return False


_CHECKS: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("model", "labels_file", "device", "precision"), _is_text),
    **dict.fromkeys(("download_mirror", "save_folder", "geometry"), _is_text),
    **dict.fromkeys(("classes", "blur"), _is_texts),
    **dict.fromkeys(("recent_sources", "recent_models"), lambda value: _is_texts(value) and len(value) <= 100),
    **dict.fromkeys(("conf", "iou", "mask_opacity"), lambda value: type(value) in (int, float) and 0 <= value <= 1),
    **dict.fromkeys(("mirror", "track", "loop", "panel"), lambda value: isinstance(value, bool)),
    "input_size": _is_input_size,
    "max_objects": lambda value: type(value) is int and value >= 1,
    "hide": lambda value: _is_texts(value) and set(value) <= set(OVERLAYS),
    "anchor_point": lambda value: value in ("center", "bottom"),
    "theme": lambda value: value in ("system", "dark", "light"),
}
