"""A progress bar for a job of counted steps."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars

from yoloscope.cli.console import printable, say, stderr


class StepBar:
    def __init__(self, bar: bars.Progress, text: str, total: float | None) -> None:
        self._bar = bar
        self._task = bar.add_task(printable(text), total=total)

    def advance(self) -> None:
        self._bar.advance(self._task)

    def show(self, text: str, done: float, total: float | None) -> None:
        self._bar.update(self._task, description=printable(text), completed=done, total=total)


@contextmanager
def step_bar(text: str, total: float | None) -> Iterator[StepBar]:
    """Where stderr is not a terminal, it is one line of text. Without a total, the bar pulses."""
    if not stderr.is_terminal:
        say(f"{text}…")
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    with bars.Progress(
        *columns,
        bars.TimeElapsedColumn(),
        console=stderr,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    ) as bar:
        yield StepBar(bar, text, total)
