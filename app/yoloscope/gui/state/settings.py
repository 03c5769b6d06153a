"""What the user has chosen in the window, and its file."""

import json
import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from yoloscope.config import Config
from yoloscope.draw.look import Look
from yoloscope.errors import InputError, Notice, Notify
from yoloscope.model.options import MergedClasses, Thresholds, class_ids, plain_name
from yoloscope.option_parsers import Merge, format_merges, parse_input_size
from yoloscope.options import OPTIONS, LookOptions, ObjectOptions, parse_options
from yoloscope.regions import AnchorPoint
from yoloscope.sinks.paths import first_free
from yoloscope.system import schema
from yoloscope.system.documents import read_json
from yoloscope.system.folders import replacing

VERSION = 2
MOST_RECENT = 8

_Text = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]


@dataclass(frozen=True, kw_only=True)
class Settings(ObjectOptions, LookOptions):
    """The window remembers every option of these groups. Its controls always show a value, so some get defaults."""

    conf: float = Thresholds.conf
    max_objects: int = Thresholds.max_objects
    mask_opacity: float = Look.mask_opacity
    classes: tuple[str, ...] | None = None
    """None is all. Classes go by name, so that a choice outlasts a change of model."""
    blur: tuple[str, ...] = ()
    track: bool = False
    skip_still: bool | None = None
    """None is off too, but a config file that is saved with it leaves the choice to `serve`."""
    tiles: Literal["auto"] | int | None = None

    model: _Text | None = None
    labels_file: _Text | None = None
    device: _Text = "AUTO"
    precision: _Text = "auto"
    input_sizes: tuple[tuple[_Text | None, _Text], ...] = ()
    """Pairs of a model's name and the input size that was chosen for it. None is the default model."""
    anchor_point: AnchorPoint = "center"
    show_parts: bool = False
    """Whether the parts that `skip_still` infers are outlined."""
    loop: bool = False
    download_mirror: _Text | None = None
    save_folder: _Text | None = None
    recent_sources: tuple[_Text, ...] = ()
    recent_models: tuple[_Text, ...] = ()
    theme: Literal["system", "dark", "light"] = "dark"
    panel: bool = True
    booth_lock: bool = False
    booth_tour: bool = False
    geometry: _Text | None = None

    def thresholds(self, labels: Sequence[str]) -> Thresholds:
        classes = None if self.classes is None else self.ids(self.classes, labels)
        return Thresholds(self.conf, self.iou, self.max_objects, classes, self.merged(labels) if self.merge else None)

    def look(self, labels: Sequence[str]) -> Look:
        hidden: dict[str, Any] = dict.fromkeys(self.hide, False)
        switches = {name: getattr(self, name) for name in ("mask_opacity", "mirror", "annotate_blurred")}
        return Look(
            parts=self.show_parts,
            blur=self.ids(self.blur, labels),
            speed_unit=self.speed_unit or Look.speed_unit,
            **switches,
            **hidden,
        )

    def merges_for(self, labels: Sequence[str]) -> tuple[Merge, ...]:
        """Give the merges with only the classes that this model has, by id. A class that is named twice goes first."""
        merges, taken = [], set[int]()
        for name, classes in self.merge:
            ids = ids_of(resolved([*map(str, classes)], labels), labels) - taken
            taken |= ids
            if ids:
                merges.append(Merge(name, tuple(sorted(ids))))
        return tuple(merges)

    def merged(self, labels: Sequence[str]) -> MergedClasses:
        return MergedClasses.of(self.merges_for(labels), labels)

    def ids(self, names: Sequence[str], labels: Sequence[str]) -> frozenset[int]:
        """Give the ids after merging of those classes that a model with these labels has, under either name."""
        merged, wanted = self.merged(labels), set(map(plain_name, names))
        new_names = [name for name, _ in merged.groups if plain_name(name) in wanted]
        return merged.ids((*new_names, *ids_of(names, labels)))

    def unknown(self, names: Sequence[str], labels: Sequence[str]) -> list[str]:
        """Give the names that are neither a model's label nor a merged class."""
        if not names:
            return []
        known = {*map(plain_name, labels), *(plain_name(merge.name) for merge in self.merges_for(labels))}
        unnamed = [name for name in names if plain_name(name) not in known]
        return unnamed if labels else [name for name in unnamed if not ids_of([name], labels)]

    def options(self) -> dict[str, Any]:
        """Give those that are options of `run` too, as a `Config` has them."""
        usual = Settings()
        changed = {key: getattr(self, key) for key in OPTION_KEYS if getattr(self, key) != getattr(usual, key)}
        return {key: OPTIONS[key].default for key in OPTION_KEYS} | changed


OPTION_KEYS = (*ObjectOptions.declared(), *LookOptions.declared(), "track", "skip_still", "tiles")


def settings_of(config: Config) -> dict[str, Any]:
    """Give the settings that a config's options name."""
    values = {key: value for key, value in config.given().items() if key in OPTION_KEYS}
    return values | {key: tuple(map(str, values[key])) for key in ("classes", "blur") if key in values}


def resolved(words: Sequence[str], labels: Sequence[str]) -> tuple[str, ...]:
    """Classes as the user typed them, by their names in this model. Those that it lacks stay as they are."""
    names: list[str] = []
    for word in words:
        try:
            names += [word] if ids_of([word], labels) else names_of(class_ids([word], labels), labels)
        except InputError:
            names.append(word)
    return tuple(names)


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


def _with_recent(recent: Sequence[str], *newest: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*newest, *recent)))[:MOST_RECENT]


class SettingsStore:
    """`current` is in force. It differs from the file by what holds for this run only, such as options.

    Saving lays this run's changes over what the file holds by then, so that two windows keep each other's.
    """

    def __init__(self, path: Path, notify: Notify) -> None:
        self.unsaved = False
        self._path = path
        self._notify = notify
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self._warned = False
        self._changes: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        """What each list of recent names has gained."""
        self._stored = Settings()
        try:
            self._read()
        except OSError as error:
            notify(Notice(f"Cannot read {path}: {error.strerror}. The defaults are used.", "warning"))
        self.current = self._stored

    def change(self, *, lasting: bool = True, **changes: Any) -> None:
        with self._lock:
            self.current = replace(self.current, **changes)
            if lasting:
                self._changes, self.unsaved = self._changes | changes, True

    def add_recent(self, field: Literal["recent_sources", "recent_models"], name: str) -> None:
        with self._lock:
            listed: dict[str, Any] = {field: _with_recent(getattr(self.current, field), name)}
            self.current = replace(self.current, **listed)
            self._used, self.unsaved = self._used | {field: _with_recent(self._used.get(field, ()), name)}, True

    def save(self) -> None:
        """What cannot be written now is tried again with the next change, and by the next call."""
        with self._writing:
            with self._lock:
                changes, used, self._changes, self._used, self.unsaved = self._changes, self._used, {}, {}, False
            try:
                if changes or used:
                    self._write(changes, used)
            except OSError as error:
                with self._lock:
                    self._changes, self._used = changes | self._changes, used | self._used
                if not self._warned:
                    self._warned = True
                    self._notify(Notice(f"Settings are not kept: cannot write {self._path}: {error.strerror}."))

    def _write(self, changes: dict[str, Any], used: dict[str, Any]) -> None:
        self._read()
        stored = self._stored
        recent: dict[str, Any] = {field: _with_recent(getattr(stored, field), *names) for field, names in used.items()}
        self._stored = replace(stored, **(changes | recent))
        merge = format_merges(self._stored.merge)
        text = json.dumps({"version": VERSION, **asdict(self._stored), "merge": merge}, indent=2)
        with replacing(self._path.resolve()) as partial:
            partial.write_text(text + "\n", encoding="utf-8")

    def _read(self) -> None:
        try:
            self._stored = read_settings(self._path)
        except InputError as error:
            if not isinstance(error.__cause__, OSError):
                self._notify(Notice(f"The settings cannot be read. {error.cause}{set_aside(self._path)}", "warning"))
            elif not isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
                raise error.__cause__ from None


def set_aside(path: Path) -> str:
    """Keep a damaged file from being replaced, and give a sentence to append that says where it is."""
    try:
        return f" The file is set aside as {path.rename(first_free(path.with_stem(f'{path.stem}-damaged')))}."
    except OSError:
        return ""


def read_settings(path: Path) -> Settings:
    """Missing keys take their defaults, and unknown ones are passed over."""
    document = read_json(path)
    schema.check_version(document, VERSION, str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no settings.")
    if document.get("input_size", "auto") != "auto":
        # Version 1 had one size for all models. It stays with the model that was last used.
        document["input_sizes"] = [[document.get("model"), document["input_size"]]]
    # Only the window may have an empty list of classes.
    options = parse_options({key: document[key] for key in OPTION_KEYS if document.get(key, []) != []})
    settings = schema.convert(document | options, Settings, str(path), "")
    for _, size in settings.input_sizes:
        parse_input_size(size)
    return settings
