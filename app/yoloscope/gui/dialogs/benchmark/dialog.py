"""Benchmarks models and devices beside the window, and hands it the one that the user picks."""

import queue
import re
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QCoreApplication, QObject, QSize, QTimer, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QDialog, QWidget

from yoloscope.catalog.download import Progress
from yoloscope.catalog.titles import model_title
from yoloscope.errors import Cancelled, InputError, Notice, YoloscopeError
from yoloscope.gui.dialogs.benchmark.form import Choices, Form, find_choices
from yoloscope.gui.dialogs.benchmark.results import ResultsPanel
from yoloscope.gui.dialogs.questions import ask_new_file
from yoloscope.gui.state.wording import for_window
from yoloscope.gui.widgets.controls import button, progress_bar
from yoloscope.gui.widgets.layout import column, frame, resize_within_screen, row, scrolling
from yoloscope.gui.widgets.text import label
from yoloscope.gui.widgets.theme import px
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.sources.redaction import redact
from yoloscope.system.threads import BackgroundCall
from yoloscope.tools.bench.benchmark import Benchmark
from yoloscope.tools.bench.cells import Cell, Report
from yoloscope.tools.bench.saving import SUFFIXES, save_report
from yoloscope.tools.quantize.optimizing import save_copy

_POLL_MS = 50
_JOIN_SECONDS = 3.0

Outcome = TypeVar("Outcome")


class Jobs:
    """Runs the dialog's slow work on threads, and brings what they say to the GUI thread.

    The threads never touch a Qt object, so it does not matter to them when the dialog is destroyed.
    """

    def __init__(self, owner: QObject) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._running: list[BackgroundCall[None]] = []
        self._timer = QTimer(owner, interval=_POLL_MS)
        self._timer.timeout.connect(self.deliver)

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        """From a job's thread: have the GUI thread call this."""
        self._calls.put(partial(function, *arguments))

    def start(
        self, work: Callable[[], Outcome], done: Callable[[Outcome], object], failed: Callable[[str], object]
    ) -> None:
        """Exactly one of `done` and `failed` is called. Work that was cancelled fails with no text."""

        def run() -> None:
            try:
                self.post(done, work())
            except Cancelled:
                self.post(failed, "")
            except YoloscopeError as error:
                self.post(failed, for_window(str(error)))
            except Exception as error:
                self.post(failed, f"Unexpected {type(error).__name__}: {redact(str(error))}")

        self._running.append(BackgroundCall("benchmark", run))
        self._timer.start()

    def deliver(self) -> None:
        self._running = [job for job in self._running if not job.join(0)]
        if not self._running:
            self._timer.stop()
        while not self._calls.empty():
            self._calls.get()()

    def join(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        for job in self._running:
            job.join(max(end - time.monotonic(), 0))


class BenchmarkDialog(QDialog):
    chosen = Signal(str, object)
    """A model's name and its ModelOptions."""
    running = Signal(bool)
    """Whatever else is using the devices should pause while this is true."""
    model_wanted = Signal()
    """The user wants to add a model from the picker."""

    def __init__(
        self,
        parent: QWidget | None,
        model: str | None,
        options: ModelOptions,
        source: str | None,
        mirror: str | None = None,
        aspect: Fraction | None = None,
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

        self.form = Form(model, options, source, aspect, self.model_wanted.emit)
        self.results = ResultsPanel(self._use, self._choose_model_folder)
        self.status = label("", "muted", size=12, wrap=True)
        self.progress = progress_bar()
        self.progress.hide()
        self.start_button = button("Start", self._start_or_cancel, "primary")
        self.start_button.setDefault(True)
        self.save_button = button("Save report…", self._choose_file)
        self.start_button.setEnabled(False)
        self.save_button.setEnabled(False)
        self._lay_out()

        self.destroyed.connect(partial(_stop, self._cancel, self._jobs))
        application = QCoreApplication.instance()
        if application:
            application.aboutToQuit.connect(self.reject)
        self.status.setText("Looking for devices…")
        self._jobs.start(find_choices, self._offer, self.status.setText)

    def _lay_out(self) -> None:
        choices = frame("choices", column(scrolling(self.form)))
        choices.setFixedWidth(px(250))
        buttons = self.save_button, button("Close", self.reject), self.start_button
        bottom = row(self.status, *buttons, margins=(16, 10))
        bottom.setStretch(0, 1)
        layout = column(row(choices, scrolling(self.results), gap=0), self.progress, frame("status", bottom), gap=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        resize_within_screen(self, QSize(px(900), px(680)))

    def take_over(self, earlier: "BenchmarkDialog") -> None:
        """Show the choices and results of a dialog that was closed."""
        self.form.take_over(earlier.form)
        if earlier.report and earlier._benchmark:
            self._show_report(earlier.report, earlier._benchmark)

    def _offer(self, choices: Choices) -> None:
        self.form.offer(choices)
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
            self.status.setText(for_window(str(error)))
            return
        self._cancel.clear()
        self._notices = []
        self.results.show_notes(())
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
        self.results.show_running(running)
        self.start_button.setText("Cancel" if running else "Start")
        self.start_button.setEnabled(True)
        self.running.emit(running)

    def _show_step(self, text: str, done: int, total: int) -> None:
        self.status.setText(f"{done + 1} of {total}: {text}…" if total else f"{text}…")
        self.progress.setRange(0, total * 2 if total > 1 else 0)
        self.progress.setValue(done * 2 + 1)

    def _show_download(self, download: Progress) -> None:
        self.status.setText(f"Downloading {download.name} ({download.license})…")
        self.progress.setRange(0, (download.total_bytes or 0) >> 10)
        self.progress.setValue(download.done_bytes >> 10)

    def _show_notice(self, notice: Notice) -> None:
        self._notices.append(for_window(notice.text))
        self.results.show_notes(self._notices)

    def _show_report(self, report: Report, benchmark: Benchmark) -> None:
        """Show the cells so far. An earlier run's rows stay until this one has one to show."""
        self.report, self._benchmark = report, benchmark
        self.results.show_report(report)
        self.save_button.setEnabled(True)

    def _finish(self, report: Report) -> None:
        if report.cells:
            self.report = report
        self._end("Cancelled." if report.interrupted else "Done.")

    def _end(self, text: str) -> None:
        self.status.setText(text)
        self._set_running(False)

    def _use(self, place: int) -> None:
        assert self._benchmark
        recipe = self._benchmark.measured[place]
        self.chosen.emit(recipe.name, recipe.options)
        self.status.setText("The window now uses it.")

    def _choose_model_folder(self, place: int) -> None:
        assert self._benchmark and self.report
        recipe = self._benchmark.measured[place]
        name = re.sub(r"[^\w-]+", "-", model_title(recipe.name)).strip("-")
        save = partial(self._save_model, recipe, self.report.cells[place])
        ask_new_file(self, "Save the model in a new folder", "An OpenVINO folder (*)", save, f"{name}_openvino_model")

    def _save_model(self, recipe: Recipe, cell: Cell, folder: Path) -> None:
        saved = f"Saved {folder}. Run it on {cell.device} at {cell.precision}, with input size {cell.input_size}."
        self.status.setText("Saving the model…")
        self._jobs.start(partial(save_copy, recipe, folder), lambda _: self.status.setText(saved), self.status.setText)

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


def _stop(cancel: threading.Event, jobs: Jobs, *_: object) -> None:
    """Cancel the run, and wait for it.

    A cell's process is killed within a moment. Only a source that is still connecting can outlast the wait.
    """
    cancel.set()
    jobs.join(_JOIN_SECONDS)
