"""Precision and recall at the chosen confidence, and what is behind them."""

from collections import Counter
from itertools import zip_longest

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QLabel

from yoloscope.gui.dataset.marked_picture import COLORS
from yoloscope.gui.dialogs.questions import ask_new_file
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.wording import for_window
from yoloscope.gui.widgets import glyphs
from yoloscope.gui.widgets.controls import FractionSlider, GlyphButton, button
from yoloscope.gui.widgets.layout import column, frame, row, scrolling
from yoloscope.gui.widgets.text import DOT, ElidedLabel, heading, label, plural
from yoloscope.gui.widgets.theme import px

_SHARES = {
    "precision": ("Precision", "The share of the detections that are right"),
    "recall": ("Recall", "The share of the labels that are found"),
    "f1": ("F1", "Both in one figure"),
}
_OUTCOMES = {"right": "Right", "missed": "Missed", "false": "False positives", "wrong": "Wrong class"}
_MEASURES = {"box": "by boxes", "obb": "by oriented boxes", "mask": "by masks", "pose": "by keypoints"}
_WORST_CLASSES = 6


class ScoresPanel(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("side")
        self.setFixedWidth(px(288))
        self._session = session
        self._name = label(size=15, strong=True, wrap=True)
        self.about = label("", "muted", size=12, wrap=True)
        self.problem = label(size=12, strong=True, wrap=True)
        self.close_button = GlyphButton("close", "Close the data set", session.review.close)
        self.shares = {name: label(size=20, strong=True) for name in _SHARES}
        shares = [
            frame("", column(self.shares[name], label(title, "muted", size=12), gap=0))
            for name, (title, _) in _SHARES.items()
        ]
        for share, (_, meaning) in zip(shares, _SHARES.values(), strict=True):
            share.setToolTip(meaning)
        self.confidence = FractionSlider(
            "Confidence", "The lowest score that counts", lambda value: session.change(conf=value), least=0.01
        )
        self.best = button("", self._use_best, "quiet")
        self.totals = {outcome: label("", "muted") for outcome in _OUTCOMES}
        legend = [
            row(self._dot(outcome), label(title), None, self.totals[outcome], gap=6)
            for outcome, title in _OUTCOMES.items()
        ]
        self.classes = [(ElidedLabel("Class", "text"), label("", "muted", size=12)) for _ in range(_WORST_CLASSES)]
        classes = [row(name, figures) for name, figures in self.classes]
        for each in classes:
            each.setStretch(0, 1)
        titles = row(heading("Most errors"), None, label("Precision / recall", "muted", size=12))
        self.report, self.command = button("Save report…", self._save), button("Copy command", self._copy)
        self.command.setToolTip("Runs this model at its best confidence")
        self._scored = frame(
            "",
            column(
                self.problem,
                frame("card", row(*shares, margins=(12, 10))),
                2,
                self.confidence,
                row(self.best, None),
                *legend,
                6,
                titles,
                *classes,
                None,
                row(self.report, self.command),
                gap=6,
            ),
        )
        head = row(self._name, self.close_button)
        head.setStretch(0, 1)
        page = column(head, self.about, 8, self._scored, None, gap=0, margins=(14, 10))
        page.setStretchFactor(self._scored, 1000)
        self.setLayout(column(scrolling(frame("", page))))

    def _dot(self, outcome: str) -> QLabel:
        dot = QLabel()
        dot.setPixmap(glyphs.pixmap("dot", COLORS[outcome], px(14), self.devicePixelRatioF()))
        return dot

    def refresh(self, conf: float) -> None:
        review = self._session.review
        dataset, scored = review.dataset, review.scored
        self._name.setText(review.title)
        facts = (dataset.split, plural(len(dataset.samples), "picture")) if dataset else ()
        left_out = f"{dataset.left_out:,} left out" if dataset and dataset.left_out else None
        measure = _MEASURES.get(scored.evaluation.measure) if scored else None
        self.about.setText(DOT.join(filter(None, (*facts, left_out, measure))))
        self._scored.setVisible(scored is not None)
        if scored is None:
            return
        evaluation = scored.evaluation
        counts = evaluation.counts(conf)
        for name, shown in self.shares.items():
            shown.setText(f"{getattr(counts, name):.1%}")
        self.confidence.show_value(conf)
        self.best.setText(f"F1 is best at {evaluation.best_conf:g}")
        self.problem.setText(for_window(f"Not ready to deploy. {scored.problem}"))
        self.problem.setVisible(scored.problem is not None)
        self.command.setEnabled(scored.problem is None)
        self.confidence.setVisible(evaluation.measure != "classify")
        self.best.setVisible(evaluation.measure != "classify" and scored.problem is None)

    def show_totals(self, conf: float) -> None:
        """It goes through every detection, so it may wait until the slider rests."""
        scored = self._session.review.scored
        if scored is None:
            return
        evaluation, totals, errors = scored.evaluation, Counter[str](), Counter[int]()
        for (labelled, found), times in evaluation.confusion(conf).items():
            outcome = "false" if labelled is None else "missed" if found is None else "wrong"
            totals["right" if labelled == found else outcome] += times
            errors.update({each: times * (labelled != found) for each in (labelled, found) if each is not None})
        for outcome, shown in self.totals.items():
            shown.setText(f"{totals[outcome]:,}")
        worst = [class_id for class_id, _ in errors.most_common(_WORST_CLASSES)]
        for (name, figures), class_id in zip_longest(self.classes, worst):
            counts = None if class_id is None else evaluation.counts(conf, class_id)
            name.setText(evaluation.classes[class_id] if counts else "")
            figures.setText(f"{counts.precision:.0%} / {counts.recall:.0%}" if counts else "")

    def _use_best(self) -> None:
        scored = self._session.review.scored
        if scored:
            self._session.change(conf=scored.evaluation.best_conf)

    def _save(self) -> None:
        ask_new_file(self, "Save the report", "A page (*.html)", self._session.review.save_report, "report.html")

    def _copy(self) -> None:
        scored = self._session.review.scored
        if scored:
            QGuiApplication.clipboard().setText(scored.command())
            self._session.notifications.post("command", "info", "The command is on the clipboard.", scored.command())
