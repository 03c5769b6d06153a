"""What a run says on stderr while it goes, and when it ends."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from yoloscope.cli.console import printable, say, stderr
from yoloscope.cli.steps import step_bar
from yoloscope.model.model import Model
from yoloscope.regions import Line, Tally
from yoloscope.results import Result
from yoloscope.sources.source import Source

_LABELS_SHOWN = 12


@contextmanager
def progress_bar(source: Source, limit: int | None, *, hidden: bool) -> Iterator[Callable[[], None]]:
    """Yields the function to call for each frame. With `hidden`, there is no bar where data goes to the terminal."""
    total = min(filter(None, (source.frame_count, limit)), default=None)
    with step_bar(source.name[-40:], total, frames=True, hidden=hidden and sys.stdout.isatty()) as bar:
        yield bar.advance


class Summary:
    def __init__(self) -> None:
        self.frames = 0
        self.tallies: list[tuple[str, Tally]] = []
        self._seconds = 0.0
        self._objects: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()

    @contextmanager
    def timing(self, source: Source) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds += time.perf_counter() - started
        self._skipped += source.skipped

    def add(self, result: Result) -> None:
        self.frames += 1
        self._objects.update(result.detections.labels[: 1 if result.detections.task == "classify" else None])

    def show(self, model: Model, written: Sequence[Path], *, interrupted: bool) -> None:
        if not self.frames and not interrupted:
            return
        rate = f" ({self.frames / self._seconds:.1f} FPS)" if self.frames > 1 else ""
        done = f"{'Interrupted after ' * interrupted}{self.frames} frame{'s' * (self.frames != 1)}"
        say(f"{done} in {self._seconds:.1f} s{rate}: {model.name} on {model.device} at {model.precision}.")
        if self._objects:
            say(f"Objects over all frames: {_counts(self._objects)}.")
        if +self._skipped:
            say(f"Frames skipped: {_counts(self._skipped)}.")
        if self.tallies:
            self._show_tallies()
        for path in written:
            inside = list(path.iterdir()) if path.is_dir() else ()
            say(f"Wrote {inside[0] if len(inside) == 1 else path}")

    def _show_tallies(self) -> None:
        from rich.table import Table

        several = len({source for source, _ in self.tallies}) > 1
        table = Table(*["Source"] * several, "Line or zone", "Left", "Right", "Entries", "Time inside")
        for source, tally in self.tallies:
            cells = ["", "", _total(tally.entries), f"{tally.seconds:.1f} s"]
            if isinstance(tally.region, Line):
                cells = [_total(tally.left), _total(tally.right), "", ""]
            table.add_row(*map(printable, [*[source] * several, tally.region.name, *cells]))
        stderr.print(table)


def _counts(counts: Mapping[str, int]) -> str:
    ranked = (+Counter(counts)).most_common()
    return ", ".join(f"{count} {name}" for name, count in ranked[:_LABELS_SHOWN]) + ", …" * (
        len(ranked) > _LABELS_SHOWN
    )


def _total(counts: Mapping[str, int]) -> str:
    return _counts(counts) or "0"
