"""Everything that a run writes, behind one object."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TypeVar

from yoloscope.errors import Notice, Notify, YoloscopeError, ignore
from yoloscope.sinks.labels.prelabel import CLASS_LIST, LabelFolder, LabelSink
from yoloscope.sinks.media.picture_sink import Draw, PictureSink, check_pictures
from yoloscope.sinks.media.video_sink import VideoSink
from yoloscope.sinks.output_plan import OutputPaths, OutputPlan
from yoloscope.sinks.paths import TIME, first_free, is_device
from yoloscope.sinks.records.coco import CocoFile, CocoSink
from yoloscope.sinks.records.jsonl_csv import Table, last_track_id
from yoloscope.sinks.records.jsonl_csv_sinks import EventsSink, ResultsSink, TableFile
from yoloscope.sinks.records.record_file import Mode
from yoloscope.sinks.sink import Sink, Update
from yoloscope.sources.opening import is_live
from yoloscope.sources.source import Source

__all__ = ["OutputPlan", "OutputSinks"]

T = TypeVar("T")


class OutputSinks:
    """Checks every path when it is made, and touches none until a sink begins. Any thread may call it.

    So a run whose model or source fails to open replaces nothing. `protected` names further files that the run
    reads, such as its labels. `names` gives a source's text the name that its recording takes in a folder.
    """

    def __init__(
        self,
        plan: OutputPlan,
        sources: Sequence[str],
        *,
        notify: Notify = ignore,
        protected: Iterable[Path] = (),
        names: Mapping[str, str] | None = None,
    ) -> None:
        self._plan, self._notify = plan, notify
        self._paths = paths = OutputPaths(plan, sources, protected, names or {})
        self._lock = threading.Lock()
        self._written: dict[Path, None] = {}
        self._recorded: set[str] = set()
        self._unclosed: set[Sink] = set()
        self._mode: Mode = "a" if plan.append else "w" if plan.overwrite else "x"
        self._results = paths.results and self._table_file(paths.results, plan.results)
        self._events = paths.events and self._table_file(paths.events, plan.events)
        self._coco = self._labels = None
        if paths.coco:
            path = paths.coco if isinstance(paths.coco, Path) else None
            self._coco = CocoFile(path, "w" if plan.overwrite else "x", on_file=self._note)
        if paths.labels:
            folder = paths.label_folder or next(iter(paths.labels.values())).parent
            owns_list = paths.label_folder is not None and not paths.is_input(folder / CLASS_LIST)
            replaced = paths.labels.values() if plan.overwrite else ()
            self._labels = LabelFolder(folder, replaced=replaced, owns_list=owns_list)
        if paths.renamed:
            more = f", and {len(paths.renamed) - 1} more likewise" if len(paths.renamed) > 1 else ""
            notify(Notice(f"Some inputs have the same name: {paths.renamed[0]}{more}.", "warning"))

    @property
    def written(self) -> list[Path]:
        """The files so far. A folder of pictures or labels is listed once."""
        with self._lock:
            return list(self._written)

    def last_track_id(self) -> int:
        """No id in the files that are appended to is higher. Ask before the first result."""
        tables = (self._paths.results, self._paths.events) if self._plan.append else ()
        return max((last_track_id(table) for table in tables if table), default=0)

    def sinks(self, source_text: str, draw: Draw) -> list[Sink]:
        """The sinks of one of the run's sources. Those that can refuse it come first."""
        paths, overwrite = self._paths, self._plan.overwrite
        sinks: list[Sink] = []
        if self._labels:
            path_of, note = _lookup(paths.labels, source_text), self._noting(paths.label_folder)
            sinks.append(LabelSink(path_of, self._labels, overwrite=overwrite, notify=self._notify, on_file=note))
        if self._coco:
            sinks.append(CocoSink(self._coco, _lookup(paths.image_ids, source_text)))
        if self._plan.output is not None:
            sinks.append(_PicturesOrVideo(lambda source: self._annotating(source_text, source, draw), self._unclosed))
        if self._results:
            sinks.append(ResultsSink(self._results))
        if self._events:
            sinks.append(EventsSink(self._events))
        return sinks

    def open(self) -> None:
        """Make the results and events files now, instead of with the first frame."""
        for file in (self._results, self._events):
            if file:
                file.open()

    def close(self) -> None:
        """Finish every file, even if one of them fails. It may be repeated."""
        with ExitStack() as closing:
            for each in (self._results, self._events, self._coco, *self._unclosed.copy()):
                if each:
                    closing.callback(each.close)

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

    def _table_file(self, table: Table, text: str | None) -> TableFile:
        takes_free_name = TIME in (text or "")
        mode = "x" if takes_free_name and self._mode == "w" else self._mode
        return TableFile(table, mode, takes_free_name=takes_free_name, notify=self._notify, on_file=self._note)

    def _annotating(self, text: str, source: Source, draw: Draw) -> Sink:
        paths, overwrite, minutes = self._paths, self._plan.overwrite, self._plan.segment_minutes
        template, path_of = paths.video_of(text), _lookup(paths.pictures, text)
        if template is None or (source.kind == "pictures" and (path_of(source.name) or not is_live(text))):
            if is_live(text):
                check_pictures(source, "Picture files")
            note = self._noting(paths.output_folder)
            return PictureSink(path_of, draw, overwrite=overwrite, notify=self._notify, on_file=note)
        with self._lock:
            is_again = template in self._recorded
            self._recorded.add(template)
        if is_again and not minutes and not is_device(Path(template)):  # What was recorded before a restart stays.
            template, overwrite = str(first_free(Path(template))), False
        seconds = minutes and minutes * 60
        return VideoSink(
            template, draw, overwrite=overwrite, segment_seconds=seconds, notify=self._notify, on_file=self._note
        )

    def _noting(self, folder: Path | None) -> Callable[[Path], None]:
        return lambda path: self._note(folder or path)

    def _note(self, path: Path) -> None:
        if path not in self._written and not is_device(path):
            with self._lock:
                self._written[path] = None


def _lookup(by_key: Mapping[str, T], source_text: str) -> Callable[[str], T | None]:
    """From a frame's source. An address is known by its text, of which a frame has only the part that may be shown."""
    return (lambda name: by_key.get(source_text)) if is_live(source_text) else by_key.get


class _PicturesOrVideo(Sink):
    """Which of them an address serves is known only once it is open."""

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
