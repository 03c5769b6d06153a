"""Plans the files of a run, and gives each config the sinks that write them."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from yoloscope.config import Config
from yoloscope.errors import InputError, Notice, Notify, YoloscopeError
from yoloscope.model.options import Thresholds
from yoloscope.option_parsers import OVERLAYS
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.plans.parts import crop_within, cut_out, moved
from yoloscope.results import Result
from yoloscope.sinks.labels.dataset import DatasetSink, DatasetWriter
from yoloscope.sinks.labels.prelabel import CLASS_LIST, LabelFolder, LabelSink
from yoloscope.sinks.media.picture_sink import Draw, PictureSink, check_pictures
from yoloscope.sinks.media.video_sink import VideoSink
from yoloscope.sinks.output_names import Input, has_several_addresses, inputs_of, stems_of
from yoloscope.sinks.paths import (
    TIME,
    WRITTEN_PICTURE_SUFFIXES,
    PathClaims,
    check_video_name,
    first_free,
    is_device,
    with_time,
)
from yoloscope.sinks.records.coco import CocoFile, CocoSink
from yoloscope.sinks.records.jsonl_csv import Table, last_track_id
from yoloscope.sinks.records.jsonl_csv_sinks import EventsSink, ResultsSink, TableFile
from yoloscope.sinks.records.record_file import Mode
from yoloscope.sinks.sink import Sink, Update
from yoloscope.sources.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from yoloscope.sources.opening import is_live
from yoloscope.sources.source import Source
from yoloscope.system.folders import user_path

STDOUT = "-"
_OUTPUT_KEYS = "results", "output", "events", "dataset"
_FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".json": "coco", ".txt": "yolo", "": "jsonl"}
_IF_TABLE_EXISTS = "Pass --overwrite to replace it or --append to continue it, or put {time} in the name."
_IF_VIDEO_EXISTS = "Pass --overwrite to replace it, or put {time} in the name, or use --segment."
_IF_NOT_CONTINUED = "--append continues only JSON Lines and CSV. Put {time} in this name, or use --segment for a video."

T = TypeVar("T")
Writers = Sequence[Config]
"""The configs that name one output, and agree in how it is written."""


class OutputFiles:
    """Checks every path when it is made, and touches none until a sink begins. Any thread may call it.

    So a run whose model or source fails to open replaces nothing. `protected` names further files that the run reads.
    """

    def __init__(
        self, configs: Sequence[Config], notify: Notify, protected: Sequence[Path] = (), draw: Draw = Result.draw
    ) -> None:
        _check_options(configs)
        self._configs, self._notify, self._draw = list(configs), notify, draw
        self._started = time.time()
        self._inputs = _inputs_by_config(configs)
        self._claims = PathClaims([*protected, *_files_read(configs, self._inputs)])
        self._is_stdout_taken = self._has_renamed = False
        self._sink_makers: dict[Config, list[Callable[[], Sink]]] = defaultdict(list)
        self._tables: dict[tuple[str, str, str, Mode], tuple[TableFile, Mode]] = {}
        self._datasets: dict[Path, DatasetWriter] = {}
        self._closing = ExitStack()
        self._lock = threading.Lock()
        self._written: dict[Path, None] = {}
        self._recorded: set[str] = set()
        self._unclosed: set[Sink] = set()
        self._plan(configs)

    def add(self, config: Config) -> None:
        """Plan for one more config, unless it is known. It shares the results and events files that it names too."""
        if config not in self._configs and any(getattr(config, key) for key in _OUTPUT_KEYS):
            _check_options([config])
            self._inputs |= _inputs_by_config([*self._configs, config])
            self._sink_makers.pop(config, None)  # An earlier try may have been refused halfway.
            self._plan([config])
            self._configs.append(config)

    def sinks(self, config: Config) -> list[Sink]:
        """Make the sinks of one of the configs. Closing them leaves open the files that others share."""
        return [make() for make in self._sink_makers.get(config, ())]

    @cached_property
    def pipelines(self) -> list[Pipeline]:
        """A pipeline for each config, with its sinks."""
        configs = self._configs
        if any(config.events for config in configs) and not any(config.counts for config in configs):
            raise InputError(
                "--events has nothing to write without a line or zone.", "Add --line, --zone or --regions."
            )
        first_id = self.first_track_id() if any(config.tracks for config in configs) else 1
        return [Pipeline(config, self.sinks(config), notify=self._notify, first_id=first_id) for config in configs]

    @property
    def written(self) -> list[Path]:
        """The files so far. A folder of pictures or labels is listed once."""
        described = [writer.folder.description for writer in self._datasets.values() if writer.added]
        with self._lock:
            return [*self._written, *described]

    def first_track_id(self) -> int:
        """Find an id above all those in the files that are appended to. Ask before the first result."""
        return 1 + max((last_track_id(file.table) for file, mode in self._tables.values() if mode == "a"), default=0)

    def open(self) -> None:
        """Make the results and events files now, instead of with the first frame."""
        for file, _ in self._tables.values():
            file.open()

    def close(self) -> None:
        """Finish every file, even if one of them fails. It may be repeated."""
        for sink in self._unclosed.copy():
            self._closing.callback(sink.close)
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except YoloscopeError as failure:
            if not isinstance(error, YoloscopeError):
                raise
            # A full disk stops every output, and the user needs to hear how far each one got.
            self._notify(Notice(failure.cause, "warning"))

    def _plan(self, configs: Sequence[Config]) -> None:
        """Plan each output. Those that can refuse a source come first, so that the others then replace nothing."""
        results = _writers(configs, "results", _results_format)
        for text, chosen, writers in results:
            if chosen == "yolo":
                self._plan_labels(text, writers)
            elif chosen == "coco":
                self._plan_coco(text, writers)
        for text, _, writers in _writers(configs, "output", lambda config: config.segment):
            self._plan_annotated(text, writers)
        for text, chosen, writers in results:
            if chosen in ("jsonl", "csv"):
                self._plan_table(text, chosen, "results", writers)
        for text, chosen, writers in _writers(configs, "events", _events_format):
            self._plan_table(text, chosen, "events", writers)
        for config in dict.fromkeys(configs):
            if config.dataset:
                self._plan_dataset(config.dataset, config)

    def _plan_table(self, text: str, chosen: str, content: Literal["results", "events"], writers: Writers) -> None:
        key = text, chosen, content, _mode(writers[0])
        if key not in self._tables:
            self._tables[key] = self._table_file(text, chosen, content, _mode(writers[0]))
        file, _ = self._tables[key]
        for config in writers:
            self._sink_makers[config].append(partial(ResultsSink if content == "results" else EventsSink, file))

    def _table_file(
        self, text: str, chosen: str, content: Literal["results", "events"], mode: Mode
    ) -> tuple[TableFile, Mode]:
        path = None
        if text == STDOUT:
            self._claim_stdout()
        else:
            path = with_time(text, self._started) if mode == "a" else self._path(text)
            self._claims.claim(path, overwrite=mode != "x", remedy=_IF_TABLE_EXISTS)
        table = Table(path, "csv" if chosen == "csv" else "jsonl", content)
        if path and mode == "a":
            table.check_continuable()
        takes_free_name = TIME in text
        if takes_free_name and mode == "w":
            mode = "x"
        file = TableFile(table, mode, takes_free_name=takes_free_name, notify=self._notify, on_file=self._note)
        self._closing.callback(file.close)
        return file, mode

    def _plan_coco(self, text: str, writers: Writers) -> None:
        self._check_only_pictures(text, "COCO results", writers)
        image_ids = self._stems(writers, self._inputs_of(writers), as_image_ids=True)
        path = None
        if text == STDOUT:
            self._claim_stdout()
        else:
            path = self._claim(self._path(text), writers)
        file = CocoFile(path, "w" if writers[0].overwrite else "x", on_file=self._note)
        self._closing.callback(file.close)
        for config in writers:
            self._sink_makers[config].append(partial(CocoSink, file, self._lookup(config, image_ids)))

    def _plan_labels(self, text: str, writers: Writers) -> None:
        self._check_only_pictures(text, "YOLO label files", writers)
        if text == STDOUT:
            raise InputError("YOLO labels are one file per picture.", "Name a folder with --results.")
        path, inputs, overwrite = self._path(text), self._inputs_of(writers), writers[0].overwrite
        is_one_file = path.suffix.lower() == ".txt" and not _names_folder(text)
        if is_one_file:
            if len(inputs) > 1:
                raise InputError(f"{path} can hold the labels of only one picture.", "Name a folder with --results.")
            files = dict.fromkeys(inputs, path)
        else:
            self._claims.check_folder(path)
            files = {found: path / f"{stem}.txt" for found, stem in self._stems(writers, inputs).items()}
        for file in files.values():
            self._claim(file, writers)
        folder = LabelFolder(
            path.parent if is_one_file else path,
            replaced=files.values() if overwrite else (),
            owns_list=not is_one_file and not self._claims.is_read(path / CLASS_LIST),
        )
        for config in writers:
            make = partial(LabelSink, overwrite=overwrite, notify=self._notify, on_file=lambda _: self._note(path))
            self._sink_makers[config].append(partial(make, self._lookup(config, files), folder))

    def _plan_annotated(self, text: str, writers: Writers) -> None:
        if text == STDOUT:
            raise InputError("--output cannot be stdout.", "Name a file or a folder.")
        path, is_segmented = self._path(text), writers[0].segment is not None
        inputs = [found for found in self._inputs_of(writers) if found.may_open]
        suffix = path.suffix.lower()
        pictures: dict[Input, Path] = {}
        videos: dict[Input, str] = {}
        if _names_folder(text) or not suffix or (len(inputs) > 1 and suffix not in PICTURE_SUFFIXES | VIDEO_SUFFIXES):
            self._claims.check_folder(path)
            for found, stem in self._stems(writers, inputs).items():
                if found.is_picture or found.is_web:
                    is_written = found.suffix.lower() in WRITTEN_PICTURE_SUFFIXES
                    pictures[found] = path / f"{stem}{found.suffix if is_written else '.jpg'}"
                if not found.is_picture:
                    videos[found] = str(path / f"{stem}.mp4")
        elif len(inputs) > 1:
            raise InputError(f"{path} is one file, and there are {len(inputs)} inputs.", "Name a folder with --output.")
        elif inputs and (inputs[0].is_picture or (inputs[0].is_web and suffix in PICTURE_SUFFIXES)):
            if suffix not in WRITTEN_PICTURE_SUFFIXES:
                suffixes = ", ".join(WRITTEN_PICTURE_SUFFIXES)
                raise InputError(f"A picture cannot be saved as {path}.", f"End the name with one of {suffixes}.")
            pictures[inputs[0]] = path
        elif inputs:
            check_video_name(path)
            videos[inputs[0]] = text if is_segmented else str(path)  # Each segment fills in `{time}` anew.

        for picture in pictures.values():
            self._claim(picture, writers)
        for video in videos.values():
            if is_segmented:  # Segments take names that are free.
                self._claims.check_folder(with_time(video, self._started).parent)
            else:
                self._claim(Path(video), writers, _IF_VIDEO_EXISTS)
        for config in writers:
            template = next((videos[found] for found in self._inputs[config] if found in videos), None)
            choose = partial(self._annotating_sink, config, self._lookup(config, pictures), template, path)
            self._sink_makers[config].append(partial(_PicturesOrVideo, choose, self._unclosed))

    def _annotating_sink(
        self, config: Config, picture_of: Callable[[str], Path | None], video: str | None, output: Path, source: Source
    ) -> Sink:
        """Choose between pictures and a video, now that the source is open."""
        overwrite, is_address = config.overwrite, is_live(config.source)
        if video is None or (source.kind == "pictures" and (picture_of(source.name) or not is_address)):
            if is_address:
                check_pictures(source, "Picture files")
            return PictureSink(
                picture_of, self._draw, overwrite=overwrite, notify=self._notify, on_file=lambda _: self._note(output)
            )
        with self._lock:
            is_again = video in self._recorded
            self._recorded.add(video)
        if is_again and not config.segment and not is_device(Path(video)):  # What was recorded before a restart stays.
            video, overwrite = str(first_free(Path(video))), False
        seconds = config.segment and config.segment * 60
        return VideoSink(
            video, self._draw, overwrite=overwrite, segment_seconds=seconds, notify=self._notify, on_file=self._note
        )

    def _plan_dataset(self, text: str, config: Config) -> None:
        root = with_time(text, self._started)
        writer = self._datasets.get(root.resolve())
        if writer is None:
            writer = self._datasets[root.resolve()] = DatasetWriter(root, self._notify)
            self._closing.callback(writer.close)
        conf = Thresholds.conf if config.conf is None else config.conf
        unsure_below = (1 + conf) / 2 if config.unsure else None
        self._sink_makers[config].append(partial(DatasetSink, writer, partial(_for_training, config), unsure_below))

    def _inputs_of(self, writers: Writers) -> list[Input]:
        return list(dict.fromkeys(found for config in writers for found in self._inputs[config]))

    def _check_only_pictures(self, text: str, content: str, writers: Writers) -> None:
        for found in self._inputs_of(writers):
            if found.may_open and not (found.is_picture or found.is_web):
                raise InputError(
                    f"{text} would hold {content}, which are for pictures, and {found.shown} is not one.",
                    "Name a .jsonl or .csv file, or pass --results-format jsonl.",
                )

    def _stems(self, writers: Writers, inputs: Sequence[Input], *, as_image_ids: bool = False) -> dict[Input, str]:
        """Name each input's own output, and say once if some needed a number added."""
        folders = ({found.path.parent for found in self._inputs[config] if found.path} for config in writers)
        is_spread = any(len(own) > 1 for own in folders)
        stems, renamed = stems_of(inputs, subfolders=is_spread and not as_image_ids, numbers_alike=as_image_ids)
        if renamed and not self._has_renamed:
            self._has_renamed = True
            more = f", and {len(renamed) - 1} more likewise" if len(renamed) > 1 else ""
            self._notify(Notice(f"Some inputs have the same name: {renamed[0]}{more}.", "warning"))
        return stems

    def _lookup(self, config: Config, planned: Mapping[Input, T]) -> Callable[[str], T | None]:
        """Make a function from a frame's source to what is planned for it."""
        inputs = self._inputs[config]
        if is_live(config.source):  # It is one input, whatever its frames call it.
            return lambda _: planned.get(inputs[0])
        return {found.shown: planned[found] for found in inputs if found in planned}.get

    def _path(self, text: str) -> Path:
        """Fill in `{time}`. A restart within the same second must not find its name taken."""
        path = with_time(text, self._started)
        return first_free(path, self._claims.is_taken) if TIME in text else path

    def _claim(self, path: Path, writers: Writers, remedy: str = "") -> Path:
        """Claim a file that cannot be appended to."""
        config = writers[0]
        self._claims.claim(path, overwrite=config.overwrite, remedy=_IF_NOT_CONTINUED if config.append else remedy)
        return path

    def _claim_stdout(self) -> None:
        if self._is_stdout_taken:
            raise InputError("Two kinds of output cannot both go to stdout.", "Name a file for one of them.")
        self._is_stdout_taken = True

    def _note(self, path: Path) -> None:
        if path not in self._written and not is_device(path):
            with self._lock:
                self._written[path] = None


class _PicturesOrVideo(Sink):
    """Writes whichever of them the source turns out to give. For an address, that is known only once it is open."""

    def __init__(self, choose: Callable[[Source], Sink], unclosed: set[Sink]) -> None:
        self._choose, self._unclosed = choose, unclosed
        self._sink = Sink()

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        self._sink.close()
        self._sink = self._choose(source)
        self._unclosed.add(self)
        self._sink.begin(source, labels)

    def write(self, update: Update) -> None:
        self._sink.write(update)
        self.dropped = self._sink.dropped

    def close(self) -> None:
        self._unclosed.discard(self)
        self._sink.close()


def _check_options(configs: Sequence[Config]) -> None:
    for option in ("results", "output", "events"):
        if any(getattr(config, option) == "" for config in configs):
            raise InputError(f"--{option} is empty.", "Give it a path.")
    if any(config.overwrite and config.append for config in configs):
        raise InputError("--overwrite and --append contradict each other.", "Pass one of them.")
    if any(config.segment for config in configs) and not any(config.output for config in configs):
        raise InputError("--segment splits a recording, and there is none.", "Add --output, such as cam.mp4.")
    if any(config.unsure for config in configs) and not any(config.dataset for config in configs):
        raise InputError("--unsure chooses frames for a data set.", "Add --dataset DIR.")


def _writers(
    configs: Sequence[Config], option: str, setting: Callable[[Config], Hashable]
) -> list[tuple[str, Any, Writers]]:
    """Group the configs that give an option one text, and agree in a setting and in what may be replaced."""
    groups: dict[tuple[str, Hashable, Mode], list[Config]] = defaultdict(list)
    for config in dict.fromkeys(configs):
        text = getattr(config, option)
        if text is not None:
            groups[text, setting(config), "x" if text == STDOUT else _mode(config)].append(config)
    return [(text, chosen, writers) for (text, chosen, _), writers in groups.items()]


def _inputs_by_config(configs: Sequence[Config]) -> dict[Config, list[Input]]:
    """List each config's inputs. A large folder is not listed for a run that names no output."""
    if not any(config.results or config.output or config.events for config in configs):
        return {}
    several = has_several_addresses(config.source for config in configs)
    return {config: inputs_of(config.source, config.name, several_addresses=several) for config in configs}


def _files_read(configs: Sequence[Config], inputs: Mapping[Config, Sequence[Input]]) -> Iterable[Path]:
    named = {name for config in configs for name in (config.labels, config.anchors, config.regions, config.model)}
    yield from (user_path(name) for name in named if name)
    yield from (Path(file.name) for config in configs for file in config.files)
    yield from (found.path for own in inputs.values() for found in own if found.path)


def _mode(config: Config) -> Mode:
    if config.append:
        return "a"
    return "w" if config.overwrite else "x"


def _results_format(config: Config) -> str:
    text = config.results or ""
    if config.results_format:
        return config.results_format
    if text != STDOUT and _names_folder(text):
        return "yolo"
    chosen = _FORMAT_OF_SUFFIX.get(Path(text).suffix.lower())
    if chosen is None:
        raise InputError(
            f"The extension of {text} names no results format.",
            "End the name with .jsonl, .csv or .json (COCO), or pass --results-format.",
        )
    return chosen


def _events_format(config: Config) -> str:
    path = with_time(config.events or "")
    chosen = _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "")
    if chosen not in ("jsonl", "csv"):
        raise InputError(f"The extension of {path} names no events format.", "End the name with .csv or .jsonl.")
    return chosen


def _names_folder(text: str) -> bool:
    return os.path.isdir(with_time(text)) or text.endswith(("/", os.sep))  # noqa: PTH112


def _for_training(config: Config, result: Result) -> Result:
    """Give the picture blurred where that was asked for, and only its crop, since nothing beyond it is labelled."""
    frame = result.frame
    if result.look and result.look.blur:
        bare: dict[str, Any] = dict.fromkeys((*OVERLAYS, "mirror"), False)
        frame = replace(frame, picture=ArrayPicture(replace(result, look=replace(result.look, **bare)).draw()))
    box = crop_within(config.crop_for(frame.picture.size), frame.picture.size)
    return Result(cut_out(frame, box), moved(result.detections, -box[0], -box[1]))
