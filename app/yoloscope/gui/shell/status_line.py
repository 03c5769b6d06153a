"""The rate, the latency and the device really in use."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame

from yoloscope.gui.state.session import Session
from yoloscope.gui.state.tile import Tile
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.controls import button
from yoloscope.gui.widgets.layout import RIGHT, row
from yoloscope.gui.widgets.text import (
    DOT,
    FASTER_HINT,
    ElidedLabel,
    fps_text,
    milliseconds_text,
    plural,
    rates_text,
)
from yoloscope.gui.widgets.theme import px
from yoloscope.option_parsers import clock_text, format_aspect


class StatusLine(QFrame):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setObjectName("status")
        self._session = session
        self.figures, self.frame = ElidedLabel("Status", "text"), ElidedLabel("Frame")
        self.frame.setAlignment(RIGHT)
        self.faster = button("Make it faster", actions["make faster"].trigger, "quiet")
        self.faster.setFont(theme.font(12))
        self.faster.setToolTip(FASTER_HINT)
        self.setFixedHeight(px(27))
        layout = row(self.figures, self.frame, self.faster, margins=(14, 0))
        layout.setStretch(0, 5)
        layout.setStretch(1, 2)
        self.setLayout(layout)

    def refresh(self) -> None:
        session, shown, loaded = self._session, self._session.shown, self._session.model.loaded
        place = loaded.place if loaded else "No model"
        self.faster.setVisible(session.speed_up.is_advised(session.tile))
        if shown is None:
            self.figures.setText(place)
            self.frame.clear()
            return
        player, frame = shown.feed.player, shown.result.frame
        summary, is_still = shown.feed.timing.summary(time.monotonic()), player.source.kind == "pictures"
        parts = []
        if session.suspended:
            parts.append("Waiting for the benchmark")
        elif shown.feed.silence:
            parts.append(shown.feed.silence)
        elif not is_still:
            parts.append(rates_text(summary) if player.playing else "Ended" if player.at_end else "Paused")
        if summary and summary.fps and summary.age_ms is not None and player.playing:
            parts.append(f"{summary.age_ms:.0f} ms {player.source.kind} to screen")
        if summary and loaded:
            parts.append(f"{milliseconds_text(summary.stage_ms['model'])} model")
        parts += [place] if is_still else [place, f"{sum(shown.feed.skipped.values()):,} skipped"]
        self.figures.setText(DOT.join(parts))

        detections, zoom = shown.result.detections, session.presenter.viewport.zoom
        parts = [f"zoom {zoom:.1f}×"] if zoom > 1 else []
        if player.aspect:
            parts.append(f"seen as {format_aspect(player.aspect)}")
        if is_still and player.seekable:
            parts.append(Path(frame.source).name)
        elif player.seekable and not player.playing:
            parts.append(f"frame {frame.index}")
        if loaded and detections.task != "classify":
            parts.append(plural(len(detections), "object"))
        self.frame.setText(DOT.join(parts))


def booth_readout(tile: Tile, *, titled: bool) -> tuple[str, str]:
    """Give the rate and the inference time, and the line under them."""
    shown, loaded = tile.presenter.shown, tile.model.loaded
    details = tile.title if titled else DOT.join((loaded.title, loaded.place)) if loaded else "No model"
    summary = shown.feed.timing.summary(time.monotonic()) if shown else None
    if shown and shown.feed.silence:
        return shown.feed.silence, details
    if shown and summary and shown.feed.player.kind == "pictures":
        return milliseconds_text(summary.stage_ms["model"]), details
    rate = fps_text(summary) if shown is None or shown.feed.player.playing else "Paused"
    if summary and loaded:
        return f"{rate} · {milliseconds_text(summary.stage_ms['model'])}", details
    return rate, details


def recording_text(tiles: Sequence[Tile]) -> str | None:
    """For how long the first of these tiles has been recording, if any is."""
    for tile in tiles:
        started_at = tile.recording_since
        if started_at is not None:
            return f"Recording {clock_text(time.monotonic() - started_at)}"
    return None
