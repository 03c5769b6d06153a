"""From the sources that a user names to one config for each pipeline."""

from collections import Counter
from collections.abc import Iterable, Sequence

from yoloscope.config import MAX_LIVE_SOURCES, Config
from yoloscope.errors import InputError
from yoloscope.sources.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from yoloscope.sources.opening import expand, liveness
from yoloscope.sources.redaction import source_name


def expanded(configs: Iterable[Config]) -> list[Config]:
    """One for each source that a folder, pattern or list stands for. A live source that is named twice is refused."""
    flat = [
        config.but(source=text, name=config.name if len(texts) == 1 else None)
        for config in configs
        for texts in [expand(config.source)]
        for text in texts
    ]
    live = Counter((config.name, config.source) for config in flat if liveness(config.source) != "file")
    if twice := [text for (_, text), times in live.items() if times > 1]:
        raise InputError(f"{source_name(twice[0])} is named twice.", "Name each camera or address once.")
    if (watched := len(maybe_live(flat))) > MAX_LIVE_SOURCES:
        raise InputError(
            f"There are {watched} cameras and streams, and the most at once is {MAX_LIVE_SOURCES}.",
            "Split them between several runs.",
        )
    return flat


def maybe_live(configs: Sequence[Config]) -> list[int]:
    """Which sources may be live, and so are opened at once. In a long list, a web address with a file's name is one."""
    places = [place for place, config in enumerate(configs) if liveness(config.source) != "file"]
    if len(places) <= MAX_LIVE_SOURCES:
        return places
    suffixes = tuple(PICTURE_SUFFIXES | VIDEO_SUFFIXES)
    return [
        place
        for place in places
        if liveness(text := configs[place].source) == "live" or not text.partition("?")[0].lower().endswith(suffixes)
    ]
