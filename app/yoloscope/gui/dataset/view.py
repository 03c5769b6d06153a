"""Takes the place of the sources while a data set is open, and steps through its pictures from the worst down."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QKeyEvent
from PySide6.QtWidgets import QWidget

from yoloscope.errors import InputError
from yoloscope.gui.dataset.marked_picture import MarkedPicture
from yoloscope.gui.dataset.scores import ScoresPanel
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.viewport import MAX_ZOOM
from yoloscope.gui.viewer.timeline import Timeline
from yoloscope.gui.widgets.controls import GlyphButton, SegmentedControl, button, progress_bar
from yoloscope.gui.widgets.glyphs import image_of
from yoloscope.gui.widgets.layout import column, frame, row
from yoloscope.gui.widgets.qt_bridge import QtBridge
from yoloscope.gui.widgets.text import DOT, ElidedLabel, label
from yoloscope.imaging.image_file import read_picture
from yoloscope.tools.eval.evaluation import Evaluation
from yoloscope.tools.eval.label_errors import LabelError, LabelErrorKind
from yoloscope.tools.eval.marks import Mark, Outcome

_SORT_AFTER_MS = 120
_CHECK_LABELS_MS = 1000
_OUTCOMES: dict[str, Outcome | None] = {"All": None, "Missed": "missed", "False": "false", "Wrong class": "wrong"}
_LABEL_ERRORS: dict[str, LabelErrorKind | None] = {
    "All": None,
    "No label": "missing",
    "Misplaced": "box",
    "Wrong class": "class",
}
_STEPS = {
    **dict.fromkeys((Qt.Key.Key_Left, Qt.Key.Key_Less, Qt.Key.Key_Comma, Qt.Key.Key_PageUp), -1),
    **dict.fromkeys((Qt.Key.Key_Right, Qt.Key.Key_Greater, Qt.Key.Key_Period, Qt.Key.Key_PageDown), 1),
}
_ZOOMS = {"+": 1.5, "=": 1.5, "-": 1 / 1.5, "0": 1 / MAX_ZOOM}


def errors_text(marks: Sequence[Mark]) -> str:
    counts = Counter(mark.outcome for mark in marks if mark.score is not None or mark.outcome == "missed")
    words: dict[Outcome, str] = {"missed": "missed", "false": "false", "wrong": "of the wrong class"}
    return ", ".join(f"{counts[key]} {word}" for key, word in words.items() if counts[key]) or "no errors"


def label_error_text(error: LabelError) -> str:
    doubts = {"missing": "has no label", "class": f"is labelled {error.labelled}", "box": "fits its label badly"}
    return f"{error.detected} {error.score:.2f} {doubts[error.kind]}"


class DatasetView(QWidget):
    def __init__(self, session: Session, bridge: QtBridge) -> None:
        super().__init__()
        self.order: list[int] = []
        self.current: int | None = None
        """The picture that is wanted, by its position among the data set's samples."""
        self._session, self._bridge = session, bridge
        self._evaluation: Evaluation | None = None
        self._read: tuple[Path, QImage | None, str] | None = None
        self._is_reading = False
        self._place = 0
        """Where the picture in view is in `order`, or last was."""
        self._suspects: dict[int, LabelError] = {}
        """Each picture's likeliest label error, while they are in that order."""
        self._last_seen: Path | None = None
        """The picture to return to once the data set has been scored again."""
        self.picture, self.scores = MarkedPicture(), ScoresPanel(session)
        self.steps = [
            GlyphButton("previous", "A worse picture", lambda: self.step(-1)),
            GlyphButton("next", "The next picture", lambda: self.step(1)),
        ]
        self.timeline, self.place, self.caption = (
            Timeline(),
            label("", "muted", size=12),
            ElidedLabel("Picture", "text"),
        )
        self.timeline.setAccessibleName("Pictures, from the worst to the best")
        self.timeline.sought.connect(self._go)
        self.progress = progress_bar()
        bar = row(*self.steps, self.timeline, self.place, gap=4)
        self.sorting = SegmentedControl("Order", ["Most errors", "Likely label errors"], self._start_over)
        self.outcomes = SegmentedControl("Kind of error", list(_OUTCOMES), self._start_over)
        self.label_errors = SegmentedControl("Kind of label error", list(_LABEL_ERRORS), self._start_over)
        self.label_errors.hide()
        self.open_labels = button("Open label file", self._open_label_file, "quiet")
        about = row(self.caption, self.open_labels)
        about.setStretch(0, 1)
        choices = row(self.sorting, self.outcomes, self.label_errors, None)
        self._bar = frame("bar", column(about, bar, choices, gap=2, margins=(10, 6)))
        self._bar.setProperty("edge", "bottom")
        left = column(self.picture, self.progress, self._bar, gap=0)
        left.setStretch(0, 1)
        self.setLayout(row(left, self.scores, gap=0))
        self.setFocusProxy(self.picture)
        self._sorter = QTimer(self, interval=_SORT_AFTER_MS, singleShot=True)
        self._sorter.timeout.connect(self._sort)
        self._label_checker = QTimer(self, interval=_CHECK_LABELS_MS)
        self._label_checker.timeout.connect(session.review.check_labels)
        self._label_checker.start()

    @property
    def _conf(self) -> float:
        is_classifier = self._evaluation and self._evaluation.measure == "classify"
        return 0.0 if is_classifier else self._session.settings.conf

    def refresh(self) -> None:
        scored = self._session.review.scored
        evaluation = scored.evaluation if scored else None
        if evaluation is not self._evaluation:
            self._evaluation, self.current, self.order = evaluation, None, []
            if evaluation is None:
                self._read = None  # Otherwise only labels have changed, and the picture keeps its zoom.
            else:
                self.current = next(
                    (n for n in evaluation.pictures if evaluation.sample(n).path == self._last_seen), None
                )
            self._sort()
        if self._session.review.dataset is None:
            self._last_seen = None
        self._sorter.start()
        self.scores.refresh(self._conf)
        self._bar.setVisible(evaluation is not None)
        self._show()
        self.follow()

    def follow(self) -> None:
        review, model = self._session.review, self._session.model
        self.progress.setVisible(review.done is not None)
        if self._evaluation:
            return
        words = "Choose a model that suits this data set."
        if review.dataset is None:
            words = f"Reading {review.title}…"
        elif review.done is not None:
            words = f"Scoring {review.done:,} of {len(review.dataset.samples):,} pictures…"
            self.progress.setRange(0, len(review.dataset.samples))
            self.progress.setValue(review.done)
        elif model.loading:
            words = "Waiting for the model…"
        self.picture.show_picture(None, words=words)

    def step(self, steps: int) -> None:
        if self.current in self.order:
            self._go(self._place + steps)
        else:  # It has left the list, so the next one has moved up into its place.
            self._go(self._place + min(steps, 0))

    def _go(self, place: int) -> None:
        if self.order:
            self.current = self.order[max(0, min(place, len(self.order) - 1))]
            self._show()

    def _start_over(self, _choice: int) -> None:
        self.outcomes.setVisible(self.sorting.index == 0)
        self.label_errors.setVisible(self.sorting.index == 1)
        self.current = None
        self._sort()

    def _sort(self) -> None:
        """Put the pictures in the chosen order. The one in view stays, whatever its new place."""
        if self._evaluation is None:
            return
        self._suspects = {}
        if self.sorting.index == 0:
            self.order = self._evaluation.worst_first(self._conf, list(_OUTCOMES.values())[self.outcomes.index])
        else:
            kind = list(_LABEL_ERRORS.values())[self.label_errors.index]
            for error in self._session.review.label_errors:
                if kind in (None, error.kind):
                    self._suspects.setdefault(error.picture, error)
            self.order = list(self._suspects)
        if self.current is None and self.order:
            self.current = self.order[0]
        self.scores.show_totals(self._conf)
        self._show()

    def _open_label_file(self) -> None:
        """Open it in the system's editor. A picture that has none gets an empty one, which means the same."""
        if self._evaluation is None or self.current is None:
            return
        file = self._evaluation.sample(self.current).label_file
        if file is None:
            return
        with self._session.workers.reporting("label file"):
            try:
                if not file.exists():
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.touch()
            except OSError as error:
                raise InputError(f"Cannot create {file}: {error.strerror}.", "Check its permissions.") from None
            if not QDesktopServices.openUrl(QUrl.fromLocalFile(file.absolute())):
                raise InputError(f"No program is set to open {file}.", "Open it in a text editor.")

    def _show(self) -> None:
        if self._evaluation is None:
            return
        is_listed = self.current in self.order
        if self.current is not None and is_listed:
            self._place = self.order.index(self.current)
        self.timeline.show_position(min(self._place, max(len(self.order) - 1, 0)), len(self.order))
        self.place.setText(f"{self._place + 1:,} / {len(self.order):,}" if is_listed else f"– / {len(self.order):,}")
        if self.current is None:
            self.picture.show_picture(None, words="No picture has an error of this kind.")
            self.caption.setText("")
            self.open_labels.hide()
            return
        sample = self._evaluation.sample(self.current)
        path = self._last_seen = sample.path
        self.open_labels.setVisible(sample.label_file is not None)
        if self._read and self._read[0] == path:
            marks = self._evaluation.marks(self.current, self._conf)
            self.picture.show_picture(self._read[1], marks, self._read[2])
            suspect = self._suspects.get(self.current)
            about = label_error_text(suspect) if suspect else errors_text(marks)
            self.caption.setText(DOT.join((about, self._evaluation.dataset.short_path(path))))
        elif not self._is_reading:  # One at a time, so that a held key or a drag passes over those between.
            self._is_reading = True
            self._bridge.fetch("picture", lambda: _read(path), self._take)

    def _take(self, read: tuple[Path, QImage | None, str]) -> None:
        self._read, self._is_reading = read, False
        self._show()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in _STEPS:
            self.step(_STEPS[key])
        elif key == Qt.Key.Key_Home:
            self._go(0)
        elif event.text() in _ZOOMS:
            self.picture.zoom(_ZOOMS[event.text()])
        else:
            event.ignore()


def _read(path: Path) -> tuple[Path, QImage | None, str]:
    """With the reason where there is no picture."""
    try:
        return path, image_of(read_picture(path)), ""
    except InputError as error:
        return path, None, error.cause
