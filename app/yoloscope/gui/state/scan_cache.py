"""Keeps the window's scans on disk, each under a name made of all that it depends on.

A file that is damaged, from another release or impossible to write costs only another scan.
"""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from yoloscope import __version__
from yoloscope.config import MODEL_KEYS, Config
from yoloscope.errors import InputError
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.settings import Settings
from yoloscope.model.export import file_state
from yoloscope.model.runtime import cache
from yoloscope.options import OPTIONS, OutputOptions
from yoloscope.sources.opening import input_files
from yoloscope.system.folders import cache_folder

if TYPE_CHECKING:
    from yoloscope.tools.scan.findings import Scan

_UNUSED_KEYS = (
    *MODEL_KEYS,
    *OutputOptions.declared(),
    *("start", "end", "skip_still", "track", "hide", "annotate_blurred", "mask_opacity", "mirror"),
)
"""The options that a scan in the window does not take from its tile."""


@dataclass(frozen=True)
class ScanKey:
    """What a scan is made with."""

    config: Config
    device: str
    model: str
    """All that decides the model's answers."""
    blur: str
    """As `blur_digest` gives it."""

    @classmethod
    def of(cls, config: Config, settings: Settings, loaded: LoadedModel) -> ScanKey:
        config = config.but(**{key: OPTIONS[key].default for key in _UNUSED_KEYS})
        if config.classes:
            config = config.but(classes=tuple(sorted(config.classes)))
        model, spec = loaded.model, loaded.model.spec
        reading = spec.export.identity, spec.labels, spec.head, spec.preprocessing, spec.fit
        facts = *reading, model.precision, loaded.request.options.input_size
        return cls(config, model.device, repr(facts), blur_digest(settings))

    def for_all_classes(self) -> ScanKey:
        return replace(self, config=self.config.but(classes=None))

    def serves(self, wanted: ScanKey) -> bool:
        """Whether a scan with this key has all that is wanted. It may have more classes."""
        if self.for_all_classes() != wanted.for_all_classes():
            return False
        has, wants = self.config.classes, wanted.config.classes
        return has is None or (wants is not None and set(wants) <= set(has))


def blur_digest(settings: Settings) -> str:
    """Give a word for what is blurred. It is empty where nothing is."""
    return _digest((sorted(settings.blur), settings.merge)) if settings.blur else ""


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def path_for(key: ScanKey) -> Path | None:
    """Name the file for a scan of the video as it is now. None for a video that is not on a disk."""
    try:
        video = file_state(input_files(key.config.source)[0])
    except (IndexError, OSError):
        return None
    # A time in a file's name is read in the local time zone.
    facts = __version__, video, key.model, key.config.name, key.config.given(), time.tzname, time.timezone
    return cache_folder() / "scans" / f"{_digest(video[0])}-{key.blur}-{cache.key_for(key.device, *facts)}.json"


def fetch(key: ScanKey) -> Scan | None:
    path = path_for(key)
    if path is None or not os.path.exists(path):  # noqa: PTH110
        return None
    from yoloscope.tools.scan.findings import load_scan

    with suppress(OSError):
        os.utime(path)  # The cache drops what has been unused for longest.
    try:
        return load_scan(path)
    except InputError:
        return None


def keep(scan: Scan, path: Path) -> None:
    from yoloscope.tools.scan.findings import save_scan

    with suppress(OSError, InputError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)  # It holds pictures from the user's videos.
        save_scan(scan, path)
        cache.prune(path)


def forget_sharp(key: ScanKey) -> None:
    """Delete the scans of this video whose pictures may show what this key blurs."""
    path = path_for(key)
    if path is None or not key.blur:
        return
    video = path.name.partition("-")[0]
    with suppress(OSError):
        for stored in path.parent.glob(f"{video}-*"):
            if not stored.name.startswith(f"{video}-{key.blur}-"):
                stored.unlink(missing_ok=True)
