"""Everything that a run writes, behind one object."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from yoloscope.errors import InputError, Notice, Notify, YoloscopeError, ignore
from yoloscope.regions import Event
from yoloscope.results import Pixels, Result
from yoloscope.sinks.coco import CocoWriter
from yoloscope.sinks.destinations import is_device, write_whole
from yoloscope.sinks.output_plan import CLASS_LIST, OutputPaths, OutputPlan
from yoloscope.sinks.record_file import RecordFile
from yoloscope.sinks.records import event_record, result_record, result_rows
from yoloscope.sinks.tables import csv_text, encoded, json_text
from yoloscope.sinks.yolo_labels import label_text
from yoloscope.sources.source import Source

if TYPE_CHECKING:
    from yoloscope.sinks.recorder import Recorder

__all__ = ["OutputPlan", "Outputs"]


class Outputs:
    """Checks every path when it is made, and touches none until the first `begin`.

    So a run whose model or source fails to open replaces nothing. `protected` names further files that the run
    reads, such as its labels. `class_names` may be set any time before the first `begin`.
    """

    def __init__(
        self,
        plan: OutputPlan,
        sources: Sequence[str],
        *,
        class_names: Sequence[str],
        notify: Notify = ignore,
        protected: Iterable[Path] = (),
    ) -> None:
        self.class_names = class_names
        self.written: list[Path] = []
        """The files so far. A folder of pictures or labels is listed once."""
        self._plan = plan
        self._notify = notify
        self._layout = OutputPaths(plan, sources, protected)
        self._open_files = ExitStack()
        self._started = False
        self._results: RecordFile | None = None
        self._events: RecordFile | None = None
        self._coco: CocoWriter | None = None
        self._recorder: Recorder | None = None
        self._begun: set[str] = set()
        self._pictures_done = 0

    @property
    def wants_pixels(self) -> bool:
        return self._plan.output is not None

    def begin(self, source: Source) -> None:
        """Call it before the first result of each source. It finishes the recording of the one before."""
        self._start()
        self._end_recording()
        template = self._layout.videos.get(source.name)
        if template is None or source.kind == "pictures":
            return
        from yoloscope.sinks.recorder import Recorder

        minutes = self._plan.segment_minutes
        self._recorder = Recorder(
            template,
            source=source,
            overwrite=self._plan.overwrite or source.name in self._begun,
            segment_seconds=None if minutes is None else minutes * 60,
            notify=self._notify,
            on_file=self._note,
        )
        self._begun.add(source.name)

    def write(self, result: Result, pixels: Pixels | None = None) -> None:
        """Write one frame's results and annotated pixels. Its events go through `write_events`."""
        self._start()
        layout, name = self._layout, result.frame.source
        if pixels is not None and self._recorder:
            self._recorder.write(result.frame, pixels)
        if self._results and layout.results:
            is_csv = layout.results.format == "csv"
            text = csv_text(result_rows(result)) if is_csv else f"{json_text(result_record(result))}\n"
            self._results.write(encoded(text))
        if self._coco:
            self._coco.write(result, layout.stems.get(name, Path(name).stem))
        if layout.labels or (self.wants_pixels and not self._recorder):
            self._write_picture_files(result, pixels)

    def write_events(self, events: Iterable[Event]) -> None:
        self._start()
        if self._events and self._layout.events:
            for record in map(event_record, events):
                is_csv = self._layout.events.format == "csv"
                self._events.write(encoded(csv_text([list(record.values())]) if is_csv else f"{json_text(record)}\n"))

    def close(self) -> None:
        """Finish every file, even if one of them fails. It may be repeated."""
        with self._open_files:
            self._end_recording()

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

    def _start(self) -> None:
        if self._started:
            return
        self._started = True
        layout, append = self._layout, self._plan.append
        if layout.results:
            self._results = layout.results.open(append=append, notify=self._notify)
            self._open_files.callback(self._results.close)
            self._note(layout.results.path)
        if layout.events:
            self._events = layout.events.open(append=append, notify=self._notify)
            self._open_files.callback(self._events.close)
            self._note(layout.events.path)
        if layout.coco:
            path = layout.coco if isinstance(layout.coco, Path) else None
            self._coco = CocoWriter(path, self.class_names)
            self._open_files.callback(self._coco.close)
            self._note(path)
        if layout.label_folder:
            self._write_class_list(layout.label_folder / CLASS_LIST)
        if layout.renamed:
            more = f", and {len(layout.renamed) - 1} more likewise" if len(layout.renamed) > 1 else ""
            self._notify(Notice(f"Some inputs have the same name: {layout.renamed[0]}{more}.", "warning"))

    def _write_class_list(self, path: Path) -> None:
        """One that is there does not stop a run, so that more pictures can be labelled into the same folder."""
        content = encoded("".join(f"{' '.join(name.splitlines())}\n" for name in self.class_names))
        if self._layout.is_input(path):
            return
        if self._plan.overwrite or not os.path.lexists(path):
            write_whole(path, content)
            return
        with suppress(OSError):
            if path.read_bytes().split() != content.split():
                self._notify(Notice(f"{path} lists other classes than this model's, and is kept.", "warning"))

    def _write_picture_files(self, result: Result, pixels: Pixels | None) -> None:
        from yoloscope.sinks.picture_file import write_picture

        layout, name = self._layout, result.frame.source
        try:
            if path := layout.labels.get(name):
                write_whole(path, encoded(label_text(result)))
                self._note(layout.label_folder or path)
            if pixels is not None and (path := layout.pictures.get(name)):
                write_picture(path, pixels, overwrite=True)
                self._note(layout.output_folder or path)
        except InputError:
            raise
        except YoloscopeError as error:
            raise YoloscopeError(f"{error.cause} {self._pictures_done} pictures were done.", error.remedy) from None
        if name not in layout.labels and name not in layout.pictures:
            self._notify(Notice(f"{name} appeared after the run began, so no file is written for it.", "warning"))
        self._pictures_done += 1

    def _note(self, path: Path | None) -> None:
        if path is not None and path not in self.written and not is_device(path):
            self.written.append(path)

    def _end_recording(self) -> None:
        if self._recorder:
            self._recorder.close()
            self._recorder = None
