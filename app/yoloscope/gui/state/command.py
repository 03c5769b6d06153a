"""The `yoloscope run` line that does what a tile is doing."""

from yoloscope.errors import InputError
from yoloscope.gui.state.settings import ids_of
from yoloscope.gui.state.tile import Tile
from yoloscope.options import flags
from yoloscope.sources.redaction import redact


def run_command(tile: Tile) -> list[str]:
    """Defaults are left out, and a stream's password is replaced by stars."""
    config, loaded = tile.config(), tile.model.loaded
    if config.classes == ():
        raise InputError("No class is shown, and a command cannot say that.", "Tick at least one class.")
    feed = tile.sources.feed
    if feed and feed.player.size:  # No flag says what size the geometry was drawn at.
        config = config.scaled_to(feed.player.size)
    options = config.given()
    for key in options.keys() & {"classes", "blur"}:  # In a list, a name with a comma goes by its number.
        labels = loaded.model.labels if loaded else ()
        options[key] = [min(ids_of([name], labels), default=name) if "," in name else name for name in options[key]]
    return ["yoloscope", "run", redact(config.source), *flags(options)]
