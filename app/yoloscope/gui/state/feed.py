"""An open source in the window, with what belongs to it."""

from dataclasses import dataclass, field

from yoloscope.analytics.setup import Setup
from yoloscope.gui.state.history import CountHistory
from yoloscope.gui.state.sightings import Sightings
from yoloscope.gui.state.timing import Timing
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.sources.player import Player


@dataclass(eq=False)
class Feed:
    text: str = field(repr=False)
    """What opens it again, from any folder. It may hold a password."""
    title: str
    camera_mode: str | None
    player: Player
    pipeline: Pipeline
    playlist: tuple[str, ...] = field(default=(), repr=False)
    """The files that previous and next go through, this one among them."""
    folder: str | None = field(default=None, repr=False)
    """The folder, pattern or list that was opened, where this is one of its files."""
    setup: Setup | None = None
    """None where nothing can be counted: in still pictures."""
    timing: Timing = field(default_factory=Timing)
    history: CountHistory = field(default_factory=CountHistory)
    sightings: Sightings | None = None
    undrawn: int = 0
    """Frames that were inferred and counted, and then overtaken while another was being drawn."""

    @property
    def skipped(self) -> dict[str, int]:
        """By cause."""
        skipped, damaged = self.pipeline.skipped, self.player.source.skipped["damaged"]
        model = skipped["busy"] + skipped["failed"]
        return {"decoding": skipped["late"], "model": model, "drawing": self.undrawn, "damaged": damaged}

    @property
    def silence(self) -> str | None:
        """Why a live source's picture stands still, in words. A short silence is shown before it is an outage."""
        if self.pipeline.health.status == "lost":
            return "No signal"
        return "Waiting for the camera" if self.player.playing and self.player.is_silent else None

    def close(self) -> None:
        """Release the source. The pipeline's thread finishes the rest."""
        self.pipeline.stop()
        self.player.close()
