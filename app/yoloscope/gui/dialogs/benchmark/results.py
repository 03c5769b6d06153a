"""What a benchmark found: the answer, one chart, and the details folded away."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from yoloscope.catalog.titles import model_title
from yoloscope.gui.dialogs.benchmark.chart import RowList, TradeOffPlot
from yoloscope.gui.state.wording import for_window
from yoloscope.gui.widgets.controls import Expander, button
from yoloscope.gui.widgets.layout import RIGHT, column, frame, row
from yoloscope.gui.widgets.text import heading, label
from yoloscope.gui.widgets.theme import px
from yoloscope.tools.bench.cells import Cell, Report
from yoloscope.tools.bench.charts import trade_off
from yoloscope.tools.bench.columns import (
    CHOICE,
    COSTS,
    NOTHING,
    SPEED,
    STAGE_TIMES,
    accuracy_notes,
    busy_text,
    cameras_text,
    machine_words,
    number,
    remarks,
    row_titles,
)

_QUESTION = "What sees most at the rate you need?"
_MEANWHILE = "Each row appears when it is done. Other programs that run meanwhile lower the figures."
_INTRODUCTION = "Start measures the speed and accuracy of everything that is ticked. It takes a few minutes."


def _how(cell: Cell) -> str:
    """Say where a row runs, and what a camera gets from it."""
    place = f"{cell.device} {cell.precision}, input {cell.network_size or cell.input_size}"
    return f"{place}: up to {number(cell.camera_rate)} FPS from a live camera. {cameras_text(cell)}".strip()


class ResultsPanel(QWidget):
    def __init__(self, use: Callable[[int], None], save: Callable[[int], None]) -> None:
        super().__init__()
        self._report: Report | None = None
        self._selected: int | None = None
        self.answer, self.how = label(_QUESTION, size=22, strong=True, wrap=True), label(wrap=True)
        self.reason = label(_INTRODUCTION, "muted", size=12, wrap=True)
        self.use_best = button("Use this", lambda: use(self._best), "primary")
        self.save_best = button("Save model as…", lambda: save(self._best))
        self.busy = label("", "warning", size=12, wrap=True)
        self.plot, self.list = TradeOffPlot(), RowList(self._select, use)
        self.measure = label("", "muted", size=12, wrap=True)
        self.notes, self.remarks = label("", "muted", size=12, wrap=True), label("", "warning", size=12, wrap=True)
        self._about = label("", "muted", size=12, wrap=True)
        self._about.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._whose, figures = label(strong=True, wrap=True), QGridLayout()
        figures.setColumnStretch(0, 1)
        figures.setSpacing(px(7))
        self.figures = {
            each: (label(each.meaning, "muted", size=12, wrap=True), label(size=12))
            for each in (*CHOICE, *SPEED, *COSTS, *STAGE_TIMES)
        }
        for place, (meaning, value) in enumerate(self.figures.values()):
            figures.addWidget(meaning, place, 0)
            figures.addWidget(value, place, 1, RIGHT)
        self.details = Expander("Details", column(self._whose, figures, 4, self._about, margins=(10, 4)))
        chart = heading("Accuracy against speed"), self.measure, self.plot, self.list
        self._measured = frame("", column(*chart, self.remarks, self.details, gap=6))
        buttons = row(self.use_best, self.save_best, None)
        answer = column(self.answer, self.how, self.reason, self.busy, 4, buttons, gap=3, margins=(16, 14))
        self.setLayout(column(frame("card", answer), self._measured, self.notes, None, gap=14, margins=(18, 16)))
        for widget in (self.how, self.use_best, self.save_best, self.busy, self._measured, self.notes):
            widget.hide()

    @property
    def _best(self) -> int:
        return self._report.recommendation.cell if self._report and self._report.recommendation else 0

    def show_running(self, running: bool) -> None:
        """Until there is a first figure."""
        if self._report is None:
            self.answer.setText("Measuring…" if running else _QUESTION)
            self.reason.setText(_MEANWHILE if running else _INTRODUCTION)

    def show_notes(self, notes: Sequence[str]) -> None:
        self.notes.setText("\n".join(notes))
        self.notes.setVisible(bool(notes))

    def show_report(self, report: Report) -> None:
        if len(report.cells) == 1:
            self._selected = None
        self._report, advice = report, report.recommendation
        cell = report.cells[self._best]
        self.answer.setText(model_title(cell.model) if advice else "Nothing has run correctly")
        if advice and not advice.keeps_up:
            self.answer.setText(f"Nothing keeps up with {report.needed_fps:g} FPS")
            self.how.setText(f"{model_title(cell.model)} on {_how(cell)}")
        else:
            self.how.setText(f"On {_how(cell)}")
        self.reason.setText(advice.reason if advice else "Click a row to see why.")
        self.busy.setText(busy_text(report))
        self.busy.setVisible(bool(self.busy.text()))
        self.measure.setText(
            " ".join([f"Measured on {report.source}.", *accuracy_notes(report), *map(for_window, report.not_tried)])
        )
        self.plot.show_chart(trade_off(report))
        self._about.setText("\n\n".join([machine_words(report.machine), *([advice.command] if advice else [])]))
        for widget in (self.how, self.use_best, self.save_best):
            widget.setVisible(advice is not None)
        self._measured.show()
        self._show_cell(report, self._best if self._selected is None else self._selected)

    def _select(self, place: int) -> None:
        self._selected = place
        if self._report:
            self._show_cell(self._report, place)

    def _show_cell(self, report: Report, place: int) -> None:
        cell = report.cells[place]
        self.list.show_report(report, place)
        self._whose.setText(row_titles(report.cells)[place])
        self.remarks.setText("\n".join(map(for_window, remarks(cell))))
        self.remarks.setVisible(bool(remarks(cell)))
        for each, (meaning, value) in self.figures.items():
            value.setText(each.text(cell))
            for widget in (meaning, value):
                widget.setVisible(value.text() != NOTHING)
