"""Takes the place of the sources while a data set is open, and steps through its pictures from the worst down."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QImage, QKeyEvent
from PySide6.QtWidgets import QWidget

from yoloscope.errors import InputError
from yoloscope.gui.dataset.marked_picture import MarkedPicture
from yoloscope.gui.dataset.scores import ScoresPanel
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.viewport import MAX_ZOOM
from yoloscope.gui.viewer.timeline import Timeline
from yoloscope.gui.widgets.controls import GlyphButton, progress_bar
from yoloscope.gui.widgets.glyphs import image_of
from yoloscope.gui.widgets.layout import column, frame, row
from yoloscope.gui.widgets.qt_bridge import QtBridge
from yoloscope.gui.widgets.text import DOT, ElidedLabel, label
from yoloscope.imaging.image_file import read_picture
from yoloscope.tools.eval.evaluation import Evaluation
from yoloscope.tools.eval.marks import Mark

_SORT_AFTER_MS = 120
_STEPS = {
    **dict.fromkeys((Qt.Key.Key_Left, Qt.Key.Key_Less, Qt.Key.Key_Comma, Qt.Key.Key_PageUp), -1),
    **dict.fromkeys((Qt.Key.Key_Right, Qt.Key.Key_Greater, Qt.Key.Key_Period, Qt.Key.Key_PageDown), 1),
}
_ZOOMS = {"+": 1.5, "=": 1.5, "-": 1 / 1.5, "0": 1 / MAX_ZOOM}


def errors_text(marks: Sequence[Mark]) -> str:
    counts = Counter(mark.outcome for mark in marks if mark.score is not None or mark.outcome == "missed")
    words = {"missed": "missed", "false": "false", "wrong": "of the wrong class"}
    return ", ".join(f"{counts[key]} {word}" for key, word in words.items() if counts[key]) or "no errors"  # type: ignore[index]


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
        self._bar = frame("bar", column(self.caption, bar, gap=2, margins=(10, 6)))
        self._bar.setProperty("edge", "bottom")
        left = column(self.picture, self.progress, self._bar, gap=0)
        left.setStretch(0, 1)
        self.setLayout(row(left, self.scores, gap=0))
        self.setFocusProxy(self.picture)
        self._sorter = QTimer(self, interval=_SORT_AFTER_MS, singleShot=True)
        self._sorter.timeout.connect(self._sort)

    @property
    def _conf(self) -> float:
        is_classifier = self._evaluation and self._evaluation.measure == "classify"
        return 0.0 if is_classifier else self._session.settings.conf

    def refresh(self) -> None:
        scored = self._session.review.scored
        evaluation = scored.evaluation if scored else None
        if evaluation is not self._evaluation:
            self._evaluation, self.current, self.order, self._read = evaluation, None, [], None
            self._sort()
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
        if self.current is not None:
            self._go(self.order.index(self.current) + steps)

    def _go(self, place: int) -> None:
        if self.order:
            self.current = self.order[max(0, min(place, len(self.order) - 1))]
            self._show()

    def _sort(self) -> None:
        """The picture in view stays, whatever its new place."""
        if self._evaluation:
            self.order = self._evaluation.worst_first(self._conf)
            self.current = self.order[0] if self.current is None else self.current
            self.scores.show_totals(self._conf)
            self._show()

    def _show(self) -> None:
        if self._evaluation is None or self.current is None:
            return
        path, place = self._evaluation.sample(self.current).path, self.order.index(self.current)
        self.timeline.show_position(place, len(self.order))
        self.place.setText(f"{place + 1:,} / {len(self.order):,}, worst first")
        if self._read and self._read[0] == path:
            marks = self._evaluation.marks(self.current, self._conf)
            self.picture.show_picture(self._read[1], marks, self._read[2])
            self.caption.setText(DOT.join((errors_text(marks), path.name)))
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
