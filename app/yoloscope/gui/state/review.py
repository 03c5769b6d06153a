"""A data set that is open in the window, scored with whichever model is in use."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope.config import Config, model_values
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.notifications import Notifications
from yoloscope.gui.state.workers import NewestRequest, Workers
from yoloscope.sinks.paths import write_whole
from yoloscope.system.folders import user_path

if TYPE_CHECKING:
    from yoloscope.tools.eval.dataset import Dataset
    from yoloscope.tools.eval.scoring import Scored

TOPIC = "data set"
SUFFIXES = (".yaml", ".yml", ".json", ".data")
_DESCRIPTIONS = ("data.yaml", "data.yml", "dataset.yaml", "obj.data")
_SCORING_KEYS = ("iou", "classes", "max_objects", "tiles", "crop")


def is_dataset(text: str) -> bool:
    """Whether it names a data set's file, or a folder with one. It reads the disk."""
    path = Path(text)
    if not text or "://" in text or not os.path.isdir(path):  # noqa: PTH112
        return "://" not in text and path.suffix.lower() in SUFFIXES
    return any(os.path.isfile(path / name) for name in _DESCRIPTIONS)  # noqa: PTH113


class DatasetReview:
    """Opens a data set and scores it. Its methods return at once. `changed` is to call `follow`."""

    def __init__(self, workers: Workers, notifications: Notifications, changed: Callable[[], None]) -> None:
        self.path: Path | None = None
        """None while no data set is open."""
        self.dataset: Dataset | None = None
        self.scored: Scored | None = None
        self.done: int | None = None
        """Pictures so far, while they are being scored."""
        self._workers, self._notifications, self._changed = workers, notifications, changed
        self._requests = NewestRequest()
        self._lock = threading.Lock()
        self._loaded: LoadedModel | None = None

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
            ticket = self._requests.begin()
            self._loaded, self.scored, self.done = loaded, None, 0 if loaded else None
        if loaded:
            options = {key: value for key, value in given.given().items() if key in _SCORING_KEYS}
            config = Config(**options, **model_values(loaded.name, loaded.request.options))
            self._notifications.dismiss(TOPIC)
            self._workers.start(TOPIC, lambda: self._score(ticket, dataset, loaded, config))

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
        self._changed()
        return ticket

    def _read(self, ticket: threading.Event, path: Path) -> None:
        from yoloscope.tools.eval.layouts import open_dataset

        dataset = None
        try:
            dataset = open_dataset(path, notify=self._notifications.notify)
        finally:
            with self._requests.committing(ticket):
                self.path, self.dataset = path if dataset else None, dataset
            self._changed()

    def _score(self, ticket: threading.Event, dataset: "Dataset", loaded: LoadedModel, config: Config) -> None:
        from yoloscope.tools.eval.scoring import score

        def count() -> None:
            with self._requests.committing(ticket):
                self.done = (self.done or 0) + 1

        scored = None
        try:
            scored = score(loaded.model, config, dataset, self._notifications.notify, count)
            scored.evaluation.counts(scored.evaluation.best_conf)  # It sorts every find, once, and here.
        finally:
            with self._requests.committing(ticket):
                self.scored, self.done = scored, None
            self._changed()
