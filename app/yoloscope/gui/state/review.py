"""A data set that is open in the window, scored with whichever model is in use."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.config import Config, model_values
from yoloscope.errors import Cancelled
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.notifications import Notifications
from yoloscope.gui.state.workers import NewestRequest, Workers
from yoloscope.options import AreaOptions, ObjectOptions
from yoloscope.sinks.paths import write_whole
from yoloscope.system.folders import user_path

if TYPE_CHECKING:
    from yoloscope.tools.eval.dataset import Dataset
    from yoloscope.tools.eval.label_errors import LabelError
    from yoloscope.tools.eval.scoring import Scored

TOPIC = "data set"
_LABELS_TOPIC = "labels"
SUFFIXES = (".yaml", ".yml", ".json", ".data")
_DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml", "obj.data")
_SCORING_KEYS = {*ObjectOptions.declared(), *AreaOptions.declared()} - {"conf"}
"""The confidence is left to its slider."""


def is_dataset(text: str) -> bool:
    """Whether it names a data set's file, or a folder with one. It reads the disk."""
    path = Path(text)
    if not text or "://" in text or not os.path.isdir(path):  # noqa: PTH112
        return "://" not in text and path.suffix.lower() in SUFFIXES
    return any(os.path.isfile(path / name) for name in _DESCRIPTIONS)  # noqa: PTH113


def _stamps(dataset: "Dataset") -> dict[Path, tuple[int, int] | None]:
    """Each label file's time of change and size, or None where there is no file."""
    stamps: dict[Path, tuple[int, int] | None] = {}
    for file in {sample.label_file for sample in dataset.samples if sample.label_file}:
        try:
            status = file.stat()
            stamps[file] = status.st_mtime_ns, status.st_size
        except OSError:
            stamps[file] = None
    return stamps


class DatasetReview:
    """Opens a data set and scores it. Its methods return at once. `changed` is to call `follow`."""

    def __init__(self, workers: Workers, notifications: Notifications, changed: Callable[[], None]) -> None:
        self.path: Path | None = None
        """None while no data set is open."""
        self.dataset: Dataset | None = None
        self.scored: Scored | None = None
        self.label_errors: list[LabelError] = []
        """Of `scored`, the likeliest first."""
        self.done: int | None = None
        """Pictures so far, while they are being scored."""
        self._workers, self._notifications, self._changed = workers, notifications, changed
        self._requests = NewestRequest()
        self._lock = threading.Lock()
        self._loaded: LoadedModel | None = None
        self._ticket = threading.Event()
        """Of the newest scoring."""
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self._is_checking = False

    @property
    def title(self) -> str:
        """Every data set's file is called data.yaml, so it goes by its folder."""
        path = Path(os.path.abspath(self.path or ""))  # noqa: PTH100
        return path.parent.name if path.name in _DESCRIPTIONS else path.name

    def open(self, path: Path) -> None:
        ticket = self._begin(user_path(path))
        self._workers.start(TOPIC, lambda: self._read(ticket, user_path(path)))

    def close(self) -> None:
        if self.path:
            self._begin(None)

    def follow(self, loaded: LoadedModel | None, given: Config) -> None:
        """Score it again if the model is another. Only the command line's options apply, as they do for `eval`."""
        with self._lock:
            dataset = self.dataset
            if dataset is None or loaded is self._loaded:
                return
            ticket = self._ticket = self._requests.begin()
            self._loaded, self.scored, self.done = loaded, None, 0 if loaded else None
        if loaded:
            options = {key: value for key, value in given.given().items() if key in _SCORING_KEYS}
            config = Config(**options, **model_values(loaded.name, loaded.request.options))
            self._notifications.dismiss(TOPIC)
            self._workers.start(TOPIC, lambda: self._score(ticket, dataset, loaded, config))

    def check_labels(self) -> None:
        """Read again the label files that have changed on the disk, and score their pictures."""
        with self._lock:
            scored, loaded, ticket = self.scored, self._loaded, self._ticket
        if scored is None or loaded is None or self._is_checking:
            return

        def check() -> None:
            try:
                self._reload_labels(ticket, scored, loaded)
            finally:
                self._is_checking = False

        self._is_checking = True
        self._workers.start(_LABELS_TOPIC, check)

    def save_report(self, path: Path) -> None:
        def save(scored: "Scored", title: str) -> None:
            from yoloscope.tools.eval.figures import figures
            from yoloscope.tools.eval.report import as_html

            write_whole(path, as_html({title: scored}, {title: figures(scored)}), overwrite=True)
            self._notifications.post("report", "info", f"Saved {path}", file=path)

        scored = self.scored
        loaded = self._loaded
        if scored and loaded:
            self._workers.start("report", lambda: save(scored, loaded.title))

    def _begin(self, path: Path | None) -> threading.Event:
        with self._lock:
            ticket = self._requests.begin()
            self.path = path
            self.dataset = self.scored = self.done = self._loaded = None
        self._notifications.dismiss(TOPIC)
        self._notifications.dismiss(_LABELS_TOPIC)
        self._changed()
        return ticket

    def _read(self, ticket: threading.Event, path: Path) -> None:
        from yoloscope.tools.eval.layouts import open_dataset

        dataset, stamps = None, {}
        try:
            dataset = open_dataset(path, notify=self._notifications.notify)
            stamps = _stamps(dataset)
        finally:
            with self._requests.committing(ticket):
                self.path, self.dataset = path if dataset else None, dataset
                self._stamps = stamps
            self._changed()

    def _score(self, ticket: threading.Event, dataset: "Dataset", loaded: LoadedModel, config: Config) -> None:
        from yoloscope.tools.eval.scoring import score

        def count() -> None:
            with self._requests.committing(ticket):
                self.done = (self.done or 0) + 1

        try:
            self._publish(ticket, score(loaded.model, config, dataset, self._notifications.notify, count))
        finally:
            with self._requests.committing(ticket):
                self.done = None
            self._changed()

    def _reload_labels(self, ticket: threading.Event, scored: "Scored", loaded: LoadedModel) -> None:
        """A file that has become unreadable is reported, and its last labels stay until it is saved again."""
        from yoloscope.tools.eval.layouts import open_dataset
        from yoloscope.tools.eval.scoring import score_again

        def stop_if_superseded() -> None:
            if ticket.is_set():
                raise Cancelled

        dataset = scored.evaluation.dataset
        stamps = _stamps(dataset)
        with self._requests.committing(ticket):
            changed = {file for file, stamp in stamps.items() if stamp != self._stamps.get(file)}
            self._stamps, path = stamps, self.path
        if not changed or path is None:
            return
        self._notifications.dismiss(_LABELS_TOPIC)
        if dataset.form == "coco":  # One file holds all of its labels and its list of pictures.
            dataset = open_dataset(path, notify=self._notifications.notify)
            with self._lock, self._requests.committing(ticket):
                self.dataset, self._loaded = dataset, None
            self._changed()
            return
        pictures = []
        for picture, sample in enumerate(dataset.samples):
            if sample.label_file in changed:
                with self._workers.reporting(_LABELS_TOPIC):
                    sample.labels((1, 1))
                    pictures.append(picture)
        if pictures:
            notify = self._notifications.notify
            self._publish(ticket, score_again(loaded.model, scored, pictures, notify, stop_if_superseded))
            self._changed()

    def _publish(self, ticket: threading.Event, scored: "Scored") -> None:
        """Do the slow sums here, off the window's thread, and then show the result."""
        from yoloscope.tools.eval.label_errors import likely_label_errors

        scored.evaluation.counts(scored.evaluation.best_conf)  # It sorts every detection, once.
        label_errors = likely_label_errors(scored.evaluation)
        with self._requests.committing(ticket):
            self.label_errors, self.scored = label_errors, scored
