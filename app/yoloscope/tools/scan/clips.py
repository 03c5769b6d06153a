"""Chooses a scan's clips, and writes them."""

import threading
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from yoloscope.config import Config
from yoloscope.errors import Cancelled
from yoloscope.model.model import Model
from yoloscope.pictures import Pixels
from yoloscope.pipeline.batch import run_alone
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.results import Result
from yoloscope.sinks.media.cutting import cut
from yoloscope.sinks.media.video_sink import VideoSink
from yoloscope.sinks.output_names import as_stem
from yoloscope.sinks.paths import write_failure
from yoloscope.system.folders import replacing
from yoloscope.tools.scan.appearances import without_overlays
from yoloscope.tools.scan.findings import Appearance, Scan

MARGIN_SECONDS = 2.0


class Clip(NamedTuple):
    start: float
    end: float
    path: Path


def plan_clips(scan: Scan, folder: Path) -> list[Clip]:
    """Give each appearance a clip with a margin, and merge those that overlap. None reaches across a gap."""
    wanted = sorted(
        (start - MARGIN_SECONDS, end + MARGIN_SECONDS) for each in scan.appearances for start, end in each.active
    )
    merged: list[tuple[float, float]] = []
    for start, end in wanted:
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    spans = [
        (max(start, since), min(end, until))
        for start, end in merged
        for since, until in scan.watched
        if start + MARGIN_SECONDS < until and since <= end - MARGIN_SECONDS
    ]
    return [Clip(start, end, folder / _name(scan, start)) for start, end in spans]


def _name(scan: Scan, start: float) -> str:
    """Name a clip by its camera and its time. An hour comes twice where the clocks go back."""
    wall_time = scan.wall_time(start)
    if wall_time is None:
        return f"{as_stem(scan.camera)}_{int(start) // 3600:02}h{int(start) // 60 % 60:02}m{int(start) % 60:02}s.mp4"
    moment = datetime.fromtimestamp(wall_time)
    return f"{as_stem(scan.camera)}_{moment:%Y%m%d-%H%M%S}{'_again' if moment.fold else ''}.mp4"


def clip_of(appearance: Appearance, clips: Sequence[Clip]) -> Clip | None:
    """Find the clip in which an appearance starts."""
    place = bisect_right(clips, appearance.start + 1e-3, key=lambda clip: clip.start) - 1
    return clips[place] if place >= 0 and appearance.start <= clips[place].end else None


def write_clip(clip: Clip, scan: Scan, config: Config, model: Model, cancel: threading.Event) -> None:
    """Copy a clip out of its files. With blur, the model sees every frame of it, and it is encoded anew."""
    if cancel.is_set():
        raise Cancelled
    if not config.blur:
        cut(scan.parts, clip.start, clip.end, clip.path, cancel, config.source_fps)
        return

    def draw(result: Result) -> Pixels:
        if cancel.is_set():
            raise Cancelled
        return result.render(without_overlays(result.look))

    parts = [part for part in scan.parts if part.start < clip.end and clip.start < part.end]
    every_frame = config.but(source=parts[0].file.name, files=tuple(part.file for part in parts), fps=None)
    every_frame = every_frame.but(start=max(0, clip.start - parts[0].start), end=clip.end - parts[0].start)
    try:
        with replacing(clip.path) as partial:
            run_alone(Pipeline(every_frame, [VideoSink(partial, draw)]), model)
    except OSError as error:
        raise write_failure(clip.path, error) from None
