"""A progress bar for a job of counted steps."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from yoloscope.cli.console import printable, say, stderr

if TYPE_CHECKING:
    from rich.progress import Progress


class StepBar:
    """Without a display it shows nothing."""

    def __init__(self, display: Progress | None = None) -> None:
        self._display = display

    def advance(self) -> None:
        if self._display:
            self._display.advance(self._display.task_ids[0])

    def show(self, text: str, done: float, total: float | None) -> None:
        if self._display:
            self._display.update(self._display.task_ids[0], description=printable(text), completed=done, total=total)


@contextmanager
def step_bar(text: str, total: float | None, *, frames: bool = False, hidden: bool = False) -> Iterator[StepBar]:
    """Without a total, the bar pulses. Where stderr is not a terminal, it is one line of text, or none for `frames`.

    Frames take about equally long, so their bar gives their count and the time left.
    """
    if hidden or not stderr.is_terminal:
        if not frames:
            say(f"{text}…")
        yield StepBar()
        return
    from rich import progress as bars

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn() if frames else bars.TaskProgressColumn(),
        bars.TimeRemainingColumn() if frames else bars.TimeElapsedColumn(),
        console=stderr,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as display:
        display.add_task(printable(text), total=total)
        yield StepBar(display)
