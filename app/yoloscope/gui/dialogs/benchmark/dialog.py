"""Benchmarks models and devices beside the window, and hands it the row that the user picks."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QCoreApplication, Qt, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import (
    QDialog,
    QFrame,
    QHBoxLayout,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from yoloscope.catalog.download import Progress
from yoloscope.errors import InputError, Notice
from yoloscope.gui.dialogs.benchmark.chart_view import ChartView
from yoloscope.gui.dialogs.benchmark.form import Form, Offers, find_offers
from yoloscope.gui.dialogs.benchmark.jobs import Jobs
from yoloscope.gui.dialogs.benchmark.table import ResultTable
from yoloscope.gui.dialogs.benchmark.text import plain_label
from yoloscope.gui.dialogs.questions import ask_new_file
from yoloscope.model.options import ModelOptions
from yoloscope.tools.bench.benchmark import Benchmark
from yoloscope.tools.bench.cells import Report
from yoloscope.tools.bench.charts import charts
from yoloscope.tools.bench.columns import machine_words, remarks, row_titles
from yoloscope.tools.bench.saving import SUFFIXES, save_report

_JOIN_SECONDS = 3.0
_FORM_WIDTH_CHARACTERS = 34
_INTRODUCTION = "Each row runs real frames in a process of its own, and its objects are compared with the CPU's."


class BenchmarkDialog(QDialog):
    chosen = Signal(str, object)
    """A model's name and its ModelOptions."""
    running = Signal(bool)
    """Whatever else is using the devices should pause while this is true."""

    def __init__(
        self,
        parent: QWidget | None,
        model: str | None,
        options: ModelOptions,
        source: str | None,
        mirror: str | None = None,
    ) -> None:
        super().__init__(parent)
        self._mirror = mirror
        self.setWindowTitle("Benchmark")
        self.setAccessibleName("Benchmark")
        self.report: Report | None = None
        self._benchmark: Benchmark | None = None
        self._cancel = threading.Event()
        self._is_running = False
        self._notices: list[str] = []
        self._jobs = Jobs(self)

        self.form, self.table, self.chart_view = Form(model, options, source), ResultTable(), ChartView()
        self.notes = QPlainTextEdit(readOnly=True)
        self.notes.setAccessibleName("Notes")
        self.advice, self.status = plain_label("Recommendation"), plain_label("Progress")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setMaximumHeight(8)
        self.progress.hide()
        self.progress.setAccessibleName("Progress")
        self.start_button = QPushButton("&Start", default=True)
        self.save_button = QPushButton("Save &report…", autoDefault=False)
        self.start_button.setEnabled(False)
        self.save_button.setEnabled(False)
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("Results, charts and notes")
        self._lay_out()

        self.start_button.clicked.connect(self._start_or_cancel)
        self.save_button.clicked.connect(self._choose_file)
        self.table.use.connect(self._use)
        self.destroyed.connect(partial(_stop, self._cancel, self._jobs))
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.reject)
        self.advice.setText(_INTRODUCTION)
        self.status.setText("Looking for devices…")
        self._jobs.start(find_offers, self._offer, self.status.setText)

    def _lay_out(self) -> None:
        form = _scrolling(self.form)
        form.setFixedWidth(self.fontMetrics().horizontalAdvance("0") * _FORM_WIDTH_CHARACTERS)
        self.tabs.addTab(self.table, "Results")
        self.tabs.addTab(_scrolling(self.chart_view), "Charts")
        self.tabs.addTab(self.notes, "Notes")
        results = QVBoxLayout()
        results.addWidget(self.tabs, 1)
        results.addWidget(self.advice)
        top = QHBoxLayout()
        top.setSpacing(12)
        top.addWidget(form)
        top.addLayout(results, 1)
        close = QPushButton("Close", autoDefault=False)
        close.clicked.connect(self.reject)
        bottom = QHBoxLayout()
        bottom.addWidget(self.status, 1)
        for button in (self.start_button, self.save_button, close):
            bottom.addWidget(button, 0, Qt.AlignmentFlag.AlignBottom)
        layout = QVBoxLayout(self)
        layout.addLayout(top, 1)
        layout.addWidget(self.progress)
        layout.addLayout(bottom)
        room = self.screen().availableGeometry()
        self.resize(min(980, room.width()), min(600, room.height() - 40))

    def _offer(self, offers: Offers) -> None:
        self.form.offer(offers)
        self.start_button.setEnabled(True)
        self.start_button.setFocus()
        self.status.clear()

    def _start_or_cancel(self) -> None:
        if self._is_running:
            self._cancel.set()
            self.start_button.setEnabled(False)
            return
        try:
            plan = replace(self.form.plan(), mirror=self._mirror)
        except InputError as error:
            self.status.setText(str(error))
            return
        self._cancel.clear()
        self._notices = []
        post = self._jobs.post
        benchmark = Benchmark(
            plan,
            notify=partial(post, self._show_notice),
            cancel=self._cancel,
            on_download=partial(post, self._show_download),
            on_step=partial(post, self._show_step),
            on_cell=lambda report: post(self._show_report, report, benchmark),
        )
        self._show_step("Starting", 0, 0)
        self._set_running(True)
        self._jobs.start(benchmark.run, self._finish, lambda text: self._end(text or "Cancelled."))

    def _set_running(self, running: bool) -> None:
        self._is_running = running
        self.form.setEnabled(not running)
        self.progress.setVisible(running)
        self.start_button.setText("&Cancel" if running else "&Start")
        self.start_button.setEnabled(True)
        self.running.emit(running)

    def _show_step(self, text: str, done: int, total: int) -> None:
        self.status.setText(f"Row {done + 1} of {total}. {text}…" if total else f"{text}…")
        self.progress.setRange(0, total * 2 if total > 1 else 0)
        self.progress.setValue(done * 2 + 1)

    def _show_download(self, download: Progress) -> None:
        self.status.setText(f"Downloading {download.name} ({download.license})…")
        self.progress.setRange(0, (download.total_bytes or 0) >> 10)
        self.progress.setValue(download.done_bytes >> 10)

    def _show_notice(self, notice: Notice) -> None:
        self._notices.append(notice.text)
        self._show_notes()

    def _show_report(self, report: Report, benchmark: Benchmark) -> None:
        """An earlier run's rows stay until this one has a row to show."""
        if benchmark is not self._benchmark:
            self.table.setRowCount(0)
        self.report, self._benchmark = report, benchmark
        self.table.show_report(report)
        self.chart_view.show_charts(charts(report.cells))
        self.save_button.setEnabled(True)
        advice = report.recommendation
        self.advice.setText(
            f"Best: {row_titles(report.cells)[advice.cell]}. {advice.reason}"
            if advice
            else "No row has run and given the right answers. Notes says why."
        )
        self._show_notes()

    def _show_notes(self) -> None:
        notes, about = list(self._notices), []
        if report := self.report:
            titled = zip(row_titles(report.cells), report.cells, strict=True)
            notes += [f"{title}: {remark}" for title, cell in titled for remark in remarks(cell)]
            about = [machine_words(report.machine), *([report.recommendation.command] if report.recommendation else [])]
        self.notes.setPlainText("\n\n".join([*notes, *about]))
        self.tabs.setTabText(self.tabs.indexOf(self.notes), f"Notes ({len(notes)})" if notes else "Notes")

    def _finish(self, report: Report) -> None:
        if report.cells:
            self.report = report
        self._end("Cancelled." if report.interrupted else "Done.")

    def _end(self, text: str) -> None:
        self.status.setText(text)
        self._set_running(False)

    def _use(self, row: int) -> None:
        assert self._benchmark
        recipe = self._benchmark.measured[row]
        self.chosen.emit(recipe.name, recipe.options)

    def _choose_file(self) -> None:
        filters = ";;".join(f"{name} (*{suffix})" for suffix, name in SUFFIXES.items())
        ask_new_file(self, "Save the report", filters, self.save, "benchmark")

    def save(self, path: Path) -> None:
        """As HTML, JSON or CSV, by the suffix. It replaces a file that is there."""
        if self.report:
            work = partial(save_report, path, self.report)
            self._jobs.start(work, lambda _: self.status.setText(f"Saved {path}."), self.status.setText)

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():  # minimising is not closing
            _stop(self._cancel, self._jobs)
            self._jobs.deliver()
        super().hideEvent(event)


def _stop(cancel: threading.Event, dialog_actions: Jobs, *_: object) -> None:
    """A cell's process is killed within a moment. Only a source that is still connecting can outlast the wait."""
    cancel.set()
    dialog_actions.join(_JOIN_SECONDS)


def _scrolling(content: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus if isinstance(content, Form) else Qt.FocusPolicy.StrongFocus)
    area.setAccessibleName(content.accessibleName() or "Choices")
    area.setWidget(content)
    return area
