"""What each input's own outputs are called."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from yoloscope.sources.files import PICTURE_SUFFIXES, file_kind
from yoloscope.sources.opening import DEMO, input_files, is_camera, is_live
from yoloscope.sources.redaction import source_name

_LONGEST_STEM = 100


@dataclass(frozen=True)
class Input:
    """A file, a camera or an address."""

    shown: str
    """A file's `Frame.source`, or what may be shown of an address."""
    stem: str
    suffix: str = ""
    path: Path | None = None
    is_picture: bool = False
    is_web: bool = False
    """It may serve a picture or a video, whatever its name."""
    address: str | None = field(default=None, repr=False)
    """It tells apart two that differ only in a password."""
    camera: str | None = None
    """The name of the camera that reads it. Two cameras may read one source, and each has its own outputs."""

    @property
    def may_open(self) -> bool:
        """A missing file is reported when its turn comes, and should not be taken for a fault of the outputs."""
        return self.path is None or os.path.exists(self.path)  # noqa: PTH110


def has_several_addresses(sources: Iterable[str]) -> bool:
    return len({text for text in sources if is_live(text) and not is_camera(text)}) > 1


def inputs_of(source: str, camera: str | None, *, several_addresses: bool) -> list[Input]:
    """List what a source stands for. A camera's recording takes the camera's name."""
    inputs = _inputs(source, several_addresses=several_addresses)
    if camera is None:
        return inputs
    if len(inputs) == 1 and not inputs[0].is_picture:
        return [replace(inputs[0], camera=camera, stem=as_stem(camera))]
    return [replace(found, camera=camera) for found in inputs]


def _inputs(text: str, *, several_addresses: bool) -> list[Input]:
    if is_camera(text):
        return [Input(text, f"camera{text}" if text.isdigit() else Path(text).name)]
    if not is_live(text):
        named = ((DEMO if text == DEMO else str(path), path) for path in input_files(text))
        return [Input(name, path.stem, path.suffix, path, file_kind(path) == "picture") for name, path in named]
    shown = source_name(text.strip())
    scheme, _, rest = shown.rpartition("://")
    place = PurePosixPath(re.split("[?#]", rest.rpartition("@")[2])[0])
    tag = rest.partition("#")[2]  # It tells apart addresses that differ in a secret, in whatever order they come.
    is_web = scheme.lower() in ("http", "https")
    if is_web and place.suffix.lower() in PICTURE_SUFFIXES:
        stem = as_stem(f"{place.with_suffix('')}-{tag}" if several_addresses else place.stem)
        return [Input(shown, stem, place.suffix, is_web=True, address=text)]
    stem = as_stem(f"{place}-{tag}") if several_addresses else "stream"
    return [Input(shown, stem, is_web=is_web, address=text)]


def as_stem(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)[:_LONGEST_STEM].strip(".-") or "stream"


def stems_of(
    inputs: Sequence[Input], *, subfolders: bool, numbers_alike: bool = False
) -> tuple[dict[Input, str], list[str]]:
    """Give each input a different stem, and a sentence for each that needed a number added.

    Files keep the subfolders below the folder that they share if `subfolders` says so, or if their names need it.
    """

    def plain(stem: str) -> str:
        """Some file systems ignore case and the form of accents."""
        is_number = numbers_alike and stem.isascii() and stem.isdigit()
        return str(int(stem)) if is_number else unicodedata.normalize("NFC", stem).casefold()

    folders = {found: Path(os.path.abspath(found.path.parent)).parts[1:] for found in inputs if found.path}  # noqa: PTH100
    places = {(plain(found.stem), folders[found]) for found in inputs if found.path}
    wanted = {found: found.stem for found in inputs}
    if subfolders or len(places) > len({stem for stem, _ in places}):
        shared = len(os.path.commonprefix(list(folders.values())))  # noqa: RUF071  # These are tuples of names.
        wanted |= {found: "/".join((*parts[shared:], found.stem)) for found, parts in folders.items()}

    taken = set(map(plain, wanted.values()))
    uses: Counter[str] = Counter()
    stems, renamed = {}, []
    for found in inputs:
        stem = own = wanted[found]
        base = plain(own)
        uses[base] += 1
        if uses[base] > 1:
            while plain(f"{own}_{uses[base]}") in taken:
                uses[base] += 1
            stem = f"{own}_{uses[base]}"
        taken.add(plain(stem))
        stems[found] = stem
        if stem != own:
            renamed.append(f"{found.shown} is saved as {stem}")
    return stems, renamed
