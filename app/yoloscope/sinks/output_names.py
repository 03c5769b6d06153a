"""What each input's own outputs are called."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from yoloscope.sources.files import PICTURE_SUFFIXES, file_kind
from yoloscope.sources.opening import DEMO, input_files, is_camera, is_live
from yoloscope.sources.redaction import source_name

_LONGEST_STEM = 100


@dataclass(frozen=True)
class Input:
    """A file, a camera or an address."""

    key: str
    """A file's `Frame.source`, or a live source's text. That may hold a password, so messages use `shown`."""
    shown: str
    stem: str
    suffix: str = ""
    path: Path | None = None
    is_picture: bool = False
    is_web: bool = False
    """It may serve a picture or a video, whatever its name."""


def inputs_of(sources: Sequence[str], names: Mapping[str, str]) -> dict[str, list[Input]]:
    """For each source's text. `names` are those that the user gave to some of them."""
    several = len({text for text in sources if is_live(text) and not is_camera(text)}) > 1
    inputs = {text: _inputs(text, several_addresses=several) for text in sources}
    for text, name in names.items():
        if len(inputs.get(text, ())) == 1 and not inputs[text][0].is_picture:
            inputs[text] = [replace(inputs[text][0], stem=as_stem(name))]
    return inputs


def _inputs(text: str, *, several_addresses: bool) -> list[Input]:
    if is_camera(text):
        return [Input(text, text, f"camera{text}" if text.isdigit() else Path(text).name)]
    if not is_live(text):
        named = ((DEMO if text == DEMO else str(path), path) for path in input_files(text))
        return [Input(name, name, path.stem, path.suffix, path, file_kind(path) == "picture") for name, path in named]
    shown = source_name(text.strip())
    scheme, _, rest = shown.rpartition("://")
    place = PurePosixPath(re.split("[?#]", rest.rpartition("@")[2])[0])
    tag = rest.partition("#")[2]  # It tells apart addresses that differ in a secret, in whatever order they come.
    is_web = scheme.lower() in ("http", "https")
    if is_web and place.suffix.lower() in PICTURE_SUFFIXES:
        stem = as_stem(f"{place.with_suffix('')}-{tag}" if several_addresses else place.stem)
        return [Input(text, shown, stem, place.suffix, is_web=True)]
    return [Input(text, shown, as_stem(f"{place}-{tag}") if several_addresses else "stream", is_web=is_web)]


def as_stem(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)[:_LONGEST_STEM].strip(".-") or "stream"


def stems_of(
    inputs: Sequence[Input], *, subfolders: bool, numbers_alike: bool = False
) -> tuple[dict[str, str], list[str]]:
    """A different stem for each input's key, and a sentence for each that needed a number added.

    Files keep the subfolders below the folder that they share if `subfolders` says so, or if their names need it.
    """

    def plain(stem: str) -> str:
        """Some file systems ignore case and the form of accents."""
        is_number = numbers_alike and stem.isascii() and stem.isdigit()
        return str(int(stem)) if is_number else unicodedata.normalize("NFC", stem).casefold()

    folders = {found.key: Path(os.path.abspath(found.path.parent)).parts[1:] for found in inputs if found.path}  # noqa: PTH100
    places = {(plain(found.stem), folders[found.key]) for found in inputs if found.path}
    wanted = {found.key: found.stem for found in inputs}
    if subfolders or len(places) > len({stem for stem, _ in places}):
        shared = len(os.path.commonprefix(list(folders.values())))  # noqa: RUF071  # These are tuples of names.
        wanted |= {key: "/".join((*parts[shared:], wanted[key])) for key, parts in folders.items()}

    taken = set(map(plain, wanted.values()))
    uses: Counter[str] = Counter()
    stems, renamed = {}, []
    for found in inputs:
        stem = own = wanted[found.key]
        uses[base := plain(own)] += 1
        while uses[base] > 1 and plain(stem := f"{own}_{uses[base]}") in taken:
            uses[base] += 1
        taken.add(plain(stem))
        stems[found.key] = stem
        if stem != own:
            renamed.append(f"{found.shown} is saved as {stem}")
    return stems, renamed
