"""Make it faster: quantises a tile's model on its source, and switches to the result if that is faster and right."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from yoloscope.errors import Cancelled
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.notifications import Notifications, Offer
from yoloscope.gui.state.tile import Tile
from yoloscope.gui.state.workers import Workers
from yoloscope.model.options import ModelOptions
from yoloscope.results import Frame

TOPIC = "faster"
_POLL_SECONDS = 0.03


@dataclass
class Calibration:
    title: str
    step: str = "Starting"
    share_done: float = 0.0
    cancelled: threading.Event = field(default_factory=threading.Event)


class SpeedUp:
    """Makes an INT8 copy of a tile's model.

    Its methods return at once. The source pauses for a fair timing, unless it is a camera that counts or records.
    """

    def __init__(
        self,
        workers: Workers,
        notifications: Notifications,
        changed: Callable[[], None],
        use: Callable[[Tile, str, ModelOptions], None],
    ) -> None:
        self.running: Calibration | None = None
        self._workers, self._notifications, self._changed, self._use = workers, notifications, changed, use
        self._limited: tuple[int, int] | None = None

    def is_possible(self, tile: Tile) -> bool:
        loaded = tile.model.loaded
        if not (loaded and tile.sources.feed) or self.running:
            return False
        from yoloscope.tools.quantize.quantising import is_float

        return is_float(loaded.model.spec)

    def is_advised(self, tile: Tile) -> bool:
        """Whether to offer it.

        Once the model has limited this source's rate, the offer stays, so that it does not flicker.
        """
        feed = tile.sources.feed
        if feed is None or not self.is_possible(tile):
            return False
        summary, key = feed.timing.summary(time.monotonic()), (id(feed), id(tile.model.loaded))
        if summary and summary.fps and summary.bottleneck == "model":
            self._limited = key
        return self._limited == key

    def start(self, tile: Tile) -> None:
        feed, loaded = tile.sources.feed, tile.model.loaded
        if feed and loaded and not self.running:
            self.running = job = Calibration(loaded.title)
            self._notifications.dismiss(TOPIC)
            self._changed()
            self._workers.start(TOPIC, lambda: self._run(job, tile, feed, loaded))

    def cancel(self) -> None:
        job = self.running
        if job:
            job.cancelled.set()

    def _run(self, job: Calibration, tile: Tile, feed: Feed, loaded: LoadedModel) -> None:
        from yoloscope.tools.quantize.faster import READING_SHARE, make_faster

        def show(step: str, share_done: float) -> None:
            is_needed = tile.regions.all or tile.recording_since is not None
            if share_done >= READING_SHARE > job.share_done and not is_needed:
                player.set_playing(False)
            job.step, job.share_done = step, share_done

        player, options = feed.player, loaded.request.options
        was_playing = player.playing
        try:
            player.set_playing(player.source.live)
            footage = _live_frames(feed, job.cancelled) if player.source.live else feed.text
            gain = make_faster(
                loaded.model,
                options,
                footage,
                aspect=player.source.aspect,
                source_name=player.source.name,
                on_progress=show,
                cancel=job.cancelled,
            )
            figures = _figures(gain.speed_up, gain.agreement.f1)
            if gain.name:
                self._switch(tile, loaded, gain.name, figures)
            else:
                text = f"{loaded.title} stays. {gain.objection}"
                self._notifications.post(TOPIC, "warning", text, figures, stays=True)
        finally:
            player.set_playing(was_playing and not player.at_end)
            self.running = None
            self._changed()

    def _switch(self, tile: Tile, loaded: LoadedModel, name: str, figures: str) -> None:
        """Use the INT8 copy, and offer to undo that. A model that was chosen meanwhile stays."""
        before = loaded.request.options

        def use(name: str, options: ModelOptions) -> None:
            self._notifications.dismiss(TOPIC)
            self._use(tile, name, options)

        options = ModelOptions(before.device, "auto", before.input_size)
        if tile.model.loaded is loaded and not tile.model.loading:
            use(name, options)
            text, offer = f"{loaded.title} now runs as INT8.", Offer("Undo", lambda: use(loaded.name, before))
        else:
            text, offer = f"{loaded.title} is ready as INT8.", Offer("Use it", lambda: use(name, options))
        self._notifications.post(TOPIC, "info", text, f"{figures} It is in the list of models.", offer, stays=True)


def _figures(speed_up: float, agreement: float | None) -> str:
    agrees = "" if agreement is None else f", and agrees on {agreement:.0%} of the objects"
    return f"The network is {speed_up:.1f}× as fast{agrees}."


def _live_frames(feed: Feed, cancelled: threading.Event) -> Iterator[Frame]:
    """Give a live source's frames as they come. A camera has one owner, so they are taken from the player."""
    last = None
    while not cancelled.wait(_POLL_SECONDS) and not feed.player.ended:
        frame = feed.player.frame
        if frame and frame is not last:
            last = frame
            yield frame
    raise Cancelled
