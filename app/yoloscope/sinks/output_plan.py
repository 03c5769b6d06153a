"""Works out which files a run writes, and refuses a plan that would fail or lose data before anything starts."""

import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from yoloscope.errors import InputError
from yoloscope.sinks.output_names import Input, inputs_of, stems_of
from yoloscope.sinks.paths import (
    TIME,
    WRITTEN_PICTURE_SUFFIXES,
    check_folder_writable,
    check_not_address,
    check_video_name,
    check_writable,
    first_free,
    is_device,
    with_time,
)
from yoloscope.sinks.records.jsonl_csv import Table
from yoloscope.sources.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES

STDOUT = "-"
_FORMATS = ("jsonl", "csv", "coco", "yolo")
_FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".json": "coco", ".txt": "yolo", "": "jsonl"}


@dataclass(frozen=True)
class OutputPlan:
    """The output options of the command line. Paths may hold `{time}`; "-" is stdout."""

    results: str | None = None
    results_format: str | None = None
    output: str | None = None
    events: str | None = None
    overwrite: bool = False
    append: bool = False
    segment_minutes: float | None = None


class OutputPaths:
    """Every path of a run. The dictionaries go from an input's key to where it is written."""

    def __init__(
        self, plan: OutputPlan, sources: Sequence[str], protected: Iterable[Path], names: Mapping[str, str]
    ) -> None:
        self.results: Table | None = None
        self.events: Table | None = None
        self.coco: Path | Literal["-"] | None = None
        self.label_folder: Path | None = None
        self.output_folder: Path | None = None
        self.labels: dict[str, Path] = {}
        self.pictures: dict[str, Path] = {}
        self._videos: dict[str, str] = {}
        self.image_ids: dict[str, str] = {}
        self.renamed: list[str] = []
        """Inputs whose outputs have a number added, because another input has the same name."""
        self._plan = plan
        self._started = time.time()
        self._claimed: set[object] = set()
        self._folders: set[Path] = set()
        self._check_options()
        if plan.results is None and plan.output is None and plan.events is None:
            return
        self._by_text = inputs_of(sources, names)
        self._inputs = list({found.key: found for each in self._by_text.values() for found in each}.values())
        read = [*protected, *(found.path for found in self._inputs if found.path)]
        self._read_files = {_identity(path) for path in read}
        if plan.results is not None:
            self._place_results(plan.results)
        if plan.events is not None:
            self._place_events(plan.events)
        if plan.output is not None:
            self._place_output(plan.output)

    def video_of(self, source_text: str) -> str | None:
        """Where a source is recorded. It may hold `{time}`."""
        keys = (found.key for found in self._by_text.get(source_text, ()))
        return next((self._videos[key] for key in keys if key in self._videos), None)

    def is_input(self, path: Path) -> bool:
        return _identity(path) in self._read_files

    def _check_options(self) -> None:
        plan = self._plan
        if plan.overwrite and plan.append:
            raise InputError("--overwrite and --append contradict each other.", "Pass one of them.")
        for option, text in (("--results", plan.results), ("--output", plan.output), ("--events", plan.events)):
            if text == "":
                raise InputError(f"{option} is empty.", "Give it a path.")
            check_not_address(Path(text or ""))
        if plan.results_format is not None and plan.results_format.lower() not in _FORMATS:
            raise InputError(f"There is no results format {plan.results_format}.", f"Use {', '.join(_FORMATS)}.")
        if plan.segment_minutes is not None:
            if not 0 < plan.segment_minutes < math.inf:
                raise InputError(
                    f"--segment {plan.segment_minutes:g} is not a length of time.", "Give minutes above 0."
                )
            if plan.output is None:
                raise InputError("--segment splits a recording, and there is none.", "Add --output, such as cam.mp4.")

    def _place_results(self, text: str) -> None:
        path = with_time(text, self._started)
        chosen = (self._plan.results_format or "").lower()
        if not chosen:
            chosen = (
                "yolo"
                if text != STDOUT and _names_folder(text, path)
                else _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "")
            )
        if not chosen:
            raise InputError(
                f"The extension of {path} names no results format.",
                "End the name with .jsonl, .csv or .json (COCO), or pass --results-format.",
            )
        if chosen in ("jsonl", "csv"):
            self.results = self._table(text, "csv" if chosen == "csv" else "jsonl", "results")
            return
        title = "COCO results" if chosen == "coco" else "YOLO label files"
        if moving := [found for found in self._inputs if not (found.is_picture or found.is_web) and _may_open(found)]:
            raise InputError(
                f"{path} would hold {title}, which are for pictures, and {moving[0].shown} is not one.",
                "Name a .jsonl or .csv file, or pass --results-format jsonl.",
            )
        if chosen == "yolo":
            self._place_labels(text, path)
            return
        self.image_ids = self._stems(self._inputs, as_image_ids=True)
        self.coco = "-" if text == STDOUT else self._claim(self._fresh(text))
        if text == STDOUT:
            self._claimed.add(STDOUT)

    def _place_labels(self, text: str, path: Path) -> None:
        if text == STDOUT:
            raise InputError("YOLO labels are one file per picture.", "Name a folder with --results.")
        if path.suffix.lower() == ".txt" and not _names_folder(text, path):
            if len(self._inputs) > 1:
                raise InputError(f"{path} can hold the labels of only one picture.", "Name a folder with --results.")
            self.labels = {found.key: self._claim(self._fresh(text)) for found in self._inputs}
            return
        self.label_folder = folder = self._fresh(text)
        self._check_folder(folder)
        stems = self._stems(self._inputs)
        self.labels = {name: self._claim(folder / f"{stem}.txt") for name, stem in stems.items()}

    def _place_events(self, text: str) -> None:
        chosen = _FORMAT_OF_SUFFIX.get(Path(text).suffix.lower())
        if chosen not in ("jsonl", "csv"):
            raise InputError(f"The extension of {text} names no events format.", "End the name with .csv or .jsonl.")
        self.events = self._table(text, "csv" if chosen == "csv" else "jsonl", "events")

    def _table(self, text: str, chosen: Literal["jsonl", "csv"], content: Literal["results", "events"]) -> Table:
        if text == STDOUT:
            if STDOUT in self._claimed:
                raise InputError("Results and events cannot both go to stdout.", "Name a file for one of them.")
            self._claimed.add(STDOUT)
            return Table(None, chosen, content)
        append = self._plan.append
        path = with_time(text, self._started) if append else self._fresh(text)
        remedy = "Pass --overwrite to replace it or --append to continue it, or put {time} in the name."
        table = Table(self._claim(path, remedy, continued=append), chosen, content)
        if append:
            table.check_continuable()
        return table

    def _place_output(self, text: str) -> None:
        if text == STDOUT:
            raise InputError("--output cannot be stdout.", "Name a file or a folder.")
        path = with_time(text, self._started)
        inputs = [found for found in self._inputs if _may_open(found)]
        is_media = path.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES
        if _names_folder(text, path) or not path.suffix or (len(inputs) > 1 and not is_media):
            self._fill_folder(self._fresh(text), inputs)
        elif len(inputs) > 1:
            raise InputError(f"{path} is one file, and there are {len(inputs)} inputs.", "Name a folder with --output.")
        elif inputs and (inputs[0].is_picture or (inputs[0].is_web and path.suffix.lower() in PICTURE_SUFFIXES)):
            if path.suffix.lower() not in WRITTEN_PICTURE_SUFFIXES:
                suffixes = ", ".join(WRITTEN_PICTURE_SUFFIXES)
                raise InputError(f"A picture cannot be saved as {path}.", f"End the name with one of {suffixes}.")
            self.pictures[inputs[0].key] = self._claim(self._fresh(text))
        elif inputs:
            check_video_name(path)
            self._place_video(inputs[0], text if self._plan.segment_minutes else str(self._fresh(text)))

    def _fill_folder(self, folder: Path, inputs: list[Input]) -> None:
        self.output_folder = folder
        self._check_folder(folder)
        stems = self._stems(inputs)
        for found in inputs:
            suffix = found.suffix if found.suffix.lower() in WRITTEN_PICTURE_SUFFIXES else ".jpg"
            if found.is_picture or found.is_web:
                self.pictures[found.key] = self._claim(folder / f"{stems[found.key]}{suffix}")
            if not found.is_picture:
                self._place_video(found, str(folder / f"{stems[found.key]}.mp4"))

    def _place_video(self, found: Input, template: str) -> None:
        self._videos[found.key] = template
        path = with_time(template, self._started)
        if self._plan.segment_minutes:  # Segments take names that are free.
            self._check_folder(path.parent)
        else:
            self._claim(path, "Pass --overwrite to replace it, or put {time} in the name, or use --segment.")

    def _stems(self, inputs: list[Input], *, as_image_ids: bool = False) -> dict[str, str]:
        spread = any(len({found.path and found.path.parent for found in each}) > 1 for each in self._by_text.values())
        stems, renamed = stems_of(inputs, subfolders=spread and not as_image_ids, numbers_alike=as_image_ids)
        self.renamed = self.renamed or renamed
        return stems

    def _fresh(self, text: str) -> Path:
        """A restart within the same second must not find its name taken."""
        path = with_time(text, self._started)
        return first_free(path) if TIME in text else path

    def _check_folder(self, folder: Path) -> None:
        if folder not in self._folders:
            check_folder_writable(folder, folder)
            self._folders.add(folder)

    def _claim(self, path: Path, remedy: str = "", *, continued: bool = False) -> Path:
        identity = _identity(path)
        if identity in self._read_files:
            raise InputError(f"{path} is an input, and is never replaced.", "Write to another name or folder.")
        if identity in self._claimed and not is_device(path):
            raise InputError(f"{path} is named for two outputs.", "Give each its own file.")
        self._claimed.add(identity)
        if self._plan.append and not continued:
            remedy = (
                "--append continues only JSON Lines and CSV. Put {time} in this name, or use --segment for a video."
            )
        overwrite = self._plan.overwrite or continued
        check_writable(path, overwrite=overwrite, remedy=remedy, check_folder=path.parent not in self._folders)
        if not os.path.lexists(path):
            self._folders.add(path.parent)
        return path


def _may_open(found: Input) -> bool:
    """A missing file is reported when its turn comes, and should not be taken for a fault of the outputs."""
    return found.path is None or os.path.exists(found.path)  # noqa: PTH110


def _names_folder(text: str, path: Path) -> bool:
    return text.endswith(("/", os.sep)) or os.path.isdir(path)  # noqa: PTH112


def _identity(path: Path) -> object:
    """The same for two names of one file, through links too."""
    try:
        status = path.stat()
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))
