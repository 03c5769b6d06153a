"""Compiles a new model for its sources' shapes before the swap, so that the old one runs on meanwhile."""

import threading
import time
from collections.abc import Callable, Sequence

from yoloscope.errors import Cancelled
from yoloscope.gui.state.replay import PLAYBACK_FLOOR
from yoloscope.gui.state.tile import Tile
from yoloscope.model.model import Model
from yoloscope.model.options import Job

_SOURCE_PATIENCE_SECONDS = 3.0


def warm_up(
    model: Model, tiles: Callable[[], Sequence[Tile]], job: Callable[[], Job], superseded: threading.Event
) -> None:
    """It waits a little for sources that are still opening, and else compiles for the model's own size."""
    deadline = time.monotonic() + _SOURCE_PATIENCE_SECONDS
    while True:
        sources = [tile.sources for tile in tiles()]
        feeds = [each.feed for each in sources if each.feed]
        if frames := {frame.picture.size: frame for feed in feeds if (frame := feed.player.frame)}:
            break
        if time.monotonic() > deadline or not (feeds or any(each.opening for each in sources)):
            model.network(model.spec.size, job())
            return
        if superseded.wait(0.01):
            raise Cancelled
    for frame in frames.values():
        model.predict(frame, PLAYBACK_FLOOR, job())
