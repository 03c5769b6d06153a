"""What a pipeline hands its results to."""

from collections.abc import Sequence

from yoloscope.regions import Event
from yoloscope.results import Frame, Result
from yoloscope.sources.source import Source


class Sink:
    """Takes one source's results, in order, on its pipeline's thread.

    The pipeline waits for each call, which is how a file run loses nothing. In a live run a sink that needs long for
    a picture works on a thread of its own, and drops and counts those that it cannot keep up with.
    """

    dropped = 0
    """How many frames it has dropped."""

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        """Before the first result. A source that gives no frame never begins, and so replaces no file."""

    def write(self, result: Result) -> None:
        """Every inferred frame."""

    def write_unseen(self, frame: Frame) -> None:
        """A frame that no model has seen, because there is none yet or it failed. Only a preview has use for it."""

    def write_events(self, events: Sequence[Event]) -> None:
        """A result's events, after its `write`; and those without a frame, such as an outage, even before `begin`."""

    def close(self) -> None:
        """Once, whether or not it began."""
