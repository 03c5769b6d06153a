"""Data goes to stdout; messages and progress go to stderr. Nothing that is printed is read as markup."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

from yoloscope.errors import Notice

if TYPE_CHECKING:
    import rich.progress

    from yoloscope.catalog.download import Progress

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)

_STYLES = {"info": "", "restored": "green", "bad_input": "red"}
_CONTROL_CODES = dict.fromkeys((*range(9), *range(11, 32), *range(127, 160)), "\ufffd")


def printable(text: str) -> str:
    """Text from a file or a user, without the control codes that a terminal would obey."""
    return text.translate(_CONTROL_CODES)


def print_line(text: str = "", style: str = "", console: Console = stdout) -> None:
    """Print text without breaking its lines, so that paths and commands can be copied."""
    console.print(printable(text), style=style, soft_wrap=True)


def say(text: str, style: str = "") -> None:
    print_line(text, style, stderr)


def show_notice(notice: Notice) -> None:
    say(notice.text, _STYLES.get(notice.kind, "yellow"))


def print_json(data: object) -> None:
    sys.stdout.write(json.dumps(data, indent=2) + "\n")


@contextmanager
def download_progress() -> Iterator[Callable[[Progress], None]]:
    """Yields a callback that shows a bar from its first call on."""
    with ExitStack() as stack:
        updates: dict[str, Callable[[Progress], None]] = {}

        def show(progress: Progress) -> None:
            if not stderr.is_terminal:
                return
            if progress.name not in updates:
                from rich import progress as bars

                stack.close()
                columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.DownloadColumn()
                bar = bars.Progress(*columns, bars.TimeRemainingColumn(), console=stderr, transient=True)
                stack.enter_context(bar)
                task = bar.add_task(printable(progress.name))
                updates[progress.name] = lambda now: bar.update(task, completed=now.done_bytes, total=now.total_bytes)
            updates[progress.name](progress)

        yield show


class StepBar:
    """Without a display it shows nothing."""

    def __init__(self, display: rich.progress.Progress | None = None) -> None:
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
