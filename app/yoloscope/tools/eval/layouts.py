"""Finds a data set's pictures and class names in the layouts that Ultralytics, Roboflow, CVAT and darknet write."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.model.formats.labels import labels_from, read_labels
from yoloscope.pictures import Size
from yoloscope.sources.files import PICTURE_SUFFIXES, natural_key
from yoloscope.system.documents import as_counts, as_mapping, read_document
from yoloscope.tools.eval.coco import read_coco
from yoloscope.tools.eval.dataset import Dataset, GroundTruth, LabelSummary, Sample
from yoloscope.tools.eval.label_files import MAX_CLASSES, LabelFormat, label_file, read_lines, read_yolo
from yoloscope.tools.eval.other_formats import refuse_other_formats

T = TypeVar("T")

_YAML = (".yaml", ".yml")
_SPLIT = re.compile(r"(train|val|test)(?:ing|id|idation)?[0-9]*", re.IGNORECASE)
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test|eval|hold-?out)", re.IGNORECASE)
_NAME_FILES = ("classes.txt", "obj.names", "_darknet.labels", "classes.names")
_NOT_SPLITS = ("path", "names", "nc", "kpt_shape", "kpt_names", "flip_idx", "channels", "download", "classes", "backup")
_FLATTERS = "If the model was trained on them, the figures flatter it."
_REMEDY = "Give a data.yaml or its folder, a folder of class folders, or a COCO JSON file."


def open_dataset(data: Path, split: str | None = None, images: Path | None = None, notify: Notify = ignore) -> Dataset:
    """`split` is val by default. `images` is for a COCO file. Bad labels are reported as `bad_input`."""
    try:
        if data.suffix.lower() == ".json" and not data.is_dir():
            if split:
                raise InputError(
                    f"{data.name} is one split already.", "Leave out --split, or give its data set's folder."
                )
            return read_coco(data, images, notify)
        if not data.exists():
            raise InputError(f"{data} does not exist.", _REMEDY)
        if not data.is_dir() and data.suffix.lower() not in (*_YAML, ".data"):
            refuse_other_formats(data)
            raise InputError(f"{data} is not a data set.", _REMEDY)
        if images:
            raise InputError(
                "--images goes with a COCO JSON file.", f"Leave it out: {data} says where its pictures are."
            )
        description = _description_in(data) if data.is_dir() else data
        if description is None:
            return _from_folder(Path(os.path.abspath(data)), split, notify)  # noqa: PTH100 - keeps symbolic links
        return _from_description(description, split, notify)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or data}: {error.strerror}.", "Check its permissions.") from None


def _description_in(folder: Path) -> Path | None:
    files = [file for file in _children(folder) if file.suffix.lower() in _YAML or file.name == "obj.data"]
    usual = [file for file in files if file.stem.lower() in ("data", "dataset")]
    if usual:
        return usual[0]
    files = [file for file in files if any(_SPLIT.fullmatch(key) for key in _read_description(file))]
    if len(files) > 1:
        raise InputError(f"{folder} describes {len(files)} data sets.", f"Name one, such as {files[0]}.")
    return files[0] if files else None


def _read_description(path: Path) -> dict[str, object]:
    """A data.yaml, or darknet's .data file. Its `download` script is never run."""
    if path.suffix.lower() in _YAML:
        return {str(key): value for key, value in as_mapping(read_document(path)).items()}
    pairs = (line.partition("#")[0].partition("=") for line in read_lines(path))
    return {key.strip(): value.strip() for key, _, value in pairs}


def _from_description(path: Path, split: str | None, notify: Notify) -> Dataset:
    stated, here = _read_description(path), Path(os.path.abspath(path)).parent  # noqa: PTH100
    splits = {key: value for key, value in stated.items() if key not in _NOT_SPLITS and _entries(value)}
    form = _label_format(stated, path)
    if not splits:
        return _from_folder(here, split, notify, form)
    split, entries = _choose(splits, split, str(path), notify)
    root = _written(next(iter(_entries(stated.get("path"))), "."))
    bases = [here / root, here, here / "datasets" / root, *[Path.cwd() / root] * bool(root.parts)]
    others = {entry for key, value in splits.items() if key != split for entry in _entries(value)}
    training = {_written(entry) for key in splits if _plain(key) == "train" for entry in _entries(splits[key])}
    if _plain(split) != "train" and training.intersection(map(_written, _entries(entries))):
        notify(Notice(f"The {split} split of {path} holds its training pictures. {_FLATTERS}", "warning"))
    pictures: list[Path] = []
    missing: list[str] = []
    for entry in _entries(entries):
        place = _locate_split(entry, others, bases, root)
        if place is None:
            raise InputError(
                f"{path} has its {split} pictures in {entry}, which is not in {os.path.normpath(bases[0])}.",
                f"Correct `path` or `{split}` there, or choose another --split from {', '.join(splits)}.",
            )
        if place.is_dir():
            pictures += _pictures_under(place)
        elif _is_picture(place):
            pictures.append(place)
        else:
            pictures += _listed(place, [place.parent, *bases], missing)
    if not pictures:
        raise InputError("\n".join([f"The {split} split of {path} has no pictures.", *missing[:1]]), "Check its paths.")
    common = Path(os.path.commonpath(pictures))
    if len(pictures) > 1 and _has_class_folders(common, pictures):
        return _class_folders(str(path), split, common, pictures)
    return _read_yolo(path, split, list(dict.fromkeys(pictures)), missing, form, notify)


def _read_yolo(
    given: Path, split: str | None, pictures: list[Path], missing: list[str], form: LabelFormat, notify: Notify
) -> Dataset:
    """Read the pictures' label files. Where there are no usable ones, the labels may be in another format."""
    try:
        return read_yolo(str(given), split, pictures, missing, form, notify)
    except InputError:
        refuse_other_formats(given if given.is_dir() else given.parent)
        raise


def _entries(value: object) -> list[str]:
    """A split's folders or lists. YAML is read with every scalar as text, so that is how its nothing looks."""
    values = value if isinstance(value, list) else [value]
    return [text.strip() for text in values if isinstance(text, str) and text.strip() not in ("", "null", "~", "None")]


def _label_format(stated: Mapping[str, object], path: Path) -> LabelFormat:
    names, count, shape = stated.get("names"), as_counts(stated.get("nc")), as_counts(stated.get("kpt_shape"))
    if _entries(stated.get("kpt_shape")) and (len(shape) != 2 or shape[1] not in (2, 3)):
        raise InputError(f"In {path}, kpt_shape is not a count with 2 or 3 values.", "Write it as [17, 3].")
    if isinstance(names, str) and names:
        file = _locate(names, [path.parent], PurePosixPath())
        if file is None:
            raise InputError(f"In {path}, names is neither a list nor a file.", "Write it as [cat, dog].")
        classes = read_labels(file)
    elif isinstance(names, Mapping) and all(key.isascii() and key.isdecimal() and len(key) < 6 for key in names):
        classes = labels_from({"0": "0"} | dict(names), path.name)  # The ids are the label files', even from 1.
    else:
        classes = labels_from(names, path.name) if names else tuple(map(str, range(min(sum(count), MAX_CLASSES))))
    return LabelFormat(classes, (shape[0], shape[1]) if len(shape) == 2 else None)


def _choose(splits: Mapping[str, T], wanted: str | None, name: str, notify: Notify) -> tuple[str, T]:
    """By its very name, or else by another spelling of it."""
    asked = wanted or "val"
    found = [key for key in splits if key == asked] or [key for key in splits if _plain(key) == _plain(asked)]
    if not found and not wanted:
        found = [key for key in splits if _plain(key) == "test"] or list(splits)[: len(splits) == 1]
        for key in found:
            warning = "" if _plain(key) == "test" else f" {_FLATTERS}"
            notify(Notice(f"{name} has no val split, so its {key} pictures are scored.{warning}", "warning"))
    if not found:
        raise InputError(f"{name} has no {asked} split.", f"Choose a --split from {', '.join(splits)}.")
    return found[0], splits[found[0]]


def _plain(split: str) -> str:
    match = _SPLIT.fullmatch(split)
    return (match[1] if match else split).lower()


def _written(text: str) -> PurePosixPath:
    return PurePosixPath(os.path.expanduser(text).replace("\\", "/"))  # noqa: PTH111


def _locate_split(entry: str, others: Collection[str], bases: list[Path], root: PurePosixPath) -> Path | None:
    """Find a split's folder or list. A guess is not taken if it could be where the `others` are."""
    as_written = bases[0] / _written(entry)
    renamed = re.sub(r"\bval(id)?\b", lambda match: "val" if match[1] else "valid", entry)
    place = _locate(entry, bases, root) or _locate(renamed, bases, root)
    if place is None or place == Path(os.path.normpath(as_written)):
        return place
    for other in others:
        if _written(other).is_relative_to(_written(entry)):
            continue  # The file itself says that they overlap.
        if any(guess.is_relative_to(place) for guess in _guesses(other, bases, root)):
            return None
    holds_splits = any(_SPLIT.fullmatch(child.name) for child in _children(place))
    return None if holds_splits else place


def _locate(
    text: str, bases: list[Path], root: PurePosixPath, exists: Callable[[Path], bool] = os.path.exists
) -> Path | None:
    """A path as it is written, or else the longest end of it that exists: sets are moved, and their paths go stale."""
    return next(filter(exists, _guesses(text, bases, root, keep_split=True)), None)


def _guesses(text: str, bases: list[Path], root: PurePosixPath, *, keep_split: bool = False) -> Iterator[Path]:
    """Where a path may lead, the likeliest first. With `keep_split`, valid/images is never shortened to images."""
    written = _written(text)
    if written.parts[:1] == ("..",):  # Roboflow writes ../valid/images for a folder beside the file.
        yield from (Path(os.path.normpath(base.joinpath(*written.parts[1:]))) for base in bases[:2])
    yield from (Path(os.path.normpath(base / written)) for base in bases)
    parts = [part for part in (root / written).parts if part not in ("..", "/")]
    for start, part in enumerate(parts):
        yield from (Path(os.path.normpath(base.joinpath(*parts[start:]))) for base in bases)
        rest = [name for name in parts[start + 1 :] if not _is_picture(Path(name))]
        names_split = _SPLIT.fullmatch(part) or (len(rest) <= 1 and _SPLIT_WORD.search(part))
        if keep_split and names_split and not any(map(_SPLIT_WORD.search, rest)):
            return


def _listed(file: Path, bases: list[Path], missing: list[str]) -> Iterator[Path]:
    moved: dict[PurePosixPath, Path] = {}
    for number, line in enumerate(read_lines(file), 1):
        if not line or line.startswith("#"):
            continue
        written = _written(line)
        found = moved[written.parent] / written.name if written.parent in moved else None
        if found is None or not os.path.isfile(found):  # noqa: PTH113
            found = _locate(line, bases, PurePosixPath(), os.path.isfile)
        if found:
            moved[written.parent] = found.parent
            yield found
        else:
            missing.append(f"{file}, line {number}: there is no picture {line[:200]}.")


def _from_folder(folder: Path, split: str | None, notify: Notify, form: LabelFormat | None = None) -> Dataset:
    """A folder that no file describes: of splits, or itself one."""
    name, top = str(folder), folder
    inner = [*_children(folder), *_children(folder / "images")]
    splits = {path.name: path for path in inner if _SPLIT.fullmatch(path.name) and path.is_dir()}
    files = [file for file in _children(folder / "annotations") if re.fullmatch(r"instances_.*\.json", file.name)]
    if files:
        split, file = _choose({file.stem.removeprefix("instances_"): file for file in files}, split, name, notify)
        return replace(read_coco(file, notify=notify), split=split)
    if splits:
        split, folder = _choose(splits, split, name, notify)
    elif split:
        raise InputError(f"{name} has no splits.", "Leave out --split.")
    file = folder / "_annotations.coco.json"
    if file.is_file():
        return replace(read_coco(file, notify=notify), name=name, split=split)
    pictures = _pictures_under(folder / "images" if (folder / "images").is_dir() else folder)
    if not pictures:
        refuse_other_formats(top)
        raise InputError(f"{folder} holds no pictures.", _REMEDY)
    if _has_class_folders(folder, pictures):
        return _class_folders(name, split, folder, pictures)
    if not (form and form.classes):
        near = _format_near(folder, top)
        form = replace(form, classes=near.classes) if form else near
    return _read_yolo(top, split, pictures, [], form, notify)


def _format_near(folder: Path, top: Path) -> LabelFormat:
    """The folder may be one split of a set whose data.yaml lies above it."""
    for place in (folder, folder / "labels", top):
        for name in _NAME_FILES:
            if (place / name).is_file():
                return LabelFormat(read_labels(place / name))
    while _SPLIT.fullmatch(top.name) or top.name == "images":
        top = top.parent
        description = _description_in(top)
        if description:
            return _label_format(_read_description(description), description)
    return LabelFormat()


def _has_class_folders(folder: Path, pictures: list[Path]) -> bool:
    if any(picture.parent == folder or folder / "images" in picture.parents for picture in pictures):
        return False
    return folder.is_dir() and "images" not in (folder.name, folder.parent.name) and not any(map(label_file, pictures))


def _class_folders(name: str, split: str | None, folder: Path, pictures: list[Path]) -> Dataset:
    """CVAT keeps the pictures that were given no class in no_label."""
    named = [(picture, picture.relative_to(folder).parts[0]) for picture in pictures]
    ids = {name: n for n, name in enumerate(sorted({name for _, name in named} - {"no_label"}))}
    samples = [Sample(picture, partial(_whole_picture, ids[name])) for picture, name in named if name in ids]
    return Dataset(name, "folders", tuple(ids), samples, LabelSummary(set(ids.values()), 1), split)


def _whole_picture(class_id: int, size: Size) -> list[GroundTruth]:
    return [GroundTruth(class_id, (0, 0, *size), size[0] * size[1])]


def _children(folder: Path) -> Iterable[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".")) if folder.is_dir() else ()


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def _pictures_under(folder: Path) -> list[Path]:
    pictures, folders, seen = [], [folder], set()
    while folders:
        current = folders.pop()
        real = current.resolve()
        if real not in seen:  # links may lead in a circle
            seen.add(real)
            for path in _children(current):
                if _is_picture(path):
                    pictures.append(path)
                elif path.is_dir():
                    folders.append(path)
    return sorted(pictures, key=natural_key)
