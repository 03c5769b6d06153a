"""What a pipeline hands its results to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from yoloscope.regions import Event, Tally
from yoloscope.results import Frame, Result
from yoloscope.sources.source import Source


@dataclass(frozen=True, eq=False)
class Update:
    """One step of a pipeline. The counts are those after its events."""

    frame: Frame | None = None
    """None for events that have no frame, such as an outage."""
    result: Result | None = None
    """None also for a frame that no model has seen, because there is none yet or it failed."""
    events: tuple[Event, ...] = ()
    tallies: tuple[Tally, ...] = ()

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls(result.frame, result, result.events, result.tallies)


class Sink:
    """Takes one source's updates, in order, on its pipeline's thread.

    The pipeline waits for each call, which is how a file run loses nothing. In a live run a sink that needs long for
    a picture works on a thread of its own, and drops and counts those that it cannot keep up with.
    """

    dropped = 0
    """How many frames it has dropped."""

    def begin(self, source: Source, labels: Sequence[str]) -> None:
        """Prepare for the first result. A source that gives no frame never begins, and so replaces no file."""

    def write(self, update: Update) -> None:
        """Take an update. One without a result may come before `begin`."""

    def close(self) -> None:
        """Finish. It is called once, whether or not the sink began."""


class ResultSink(Sink):
    """A sink that has use only for results."""

    def write(self, update: Update) -> None:
        if update.result:
            self.write_result(update.result)

    def write_result(self, result: Result) -> None:
        raise NotImplementedError
