"""Where the time goes, and what limits the rate."""

import time
from collections.abc import Mapping

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel

from yoloscope.gui.panels.side import Page
from yoloscope.gui.state.feed import Feed
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.timing import HISTORY_SECONDS, STAGES, RecentTiming, limit_in_words
from yoloscope.gui.widgets import glyphs
from yoloscope.gui.widgets.controls import Switch, button
from yoloscope.gui.widgets.layout import Part, column, frame, row
from yoloscope.gui.widgets.plot import Plot, Series, series_color
from yoloscope.gui.widgets.text import FASTER_HINT, fps_text, heading, label, milliseconds_text
from yoloscope.gui.widgets.theme import px

_CAUSES = {
    "decoding": "Decoding was behind",
    "model": "The model was busy",
    "drawing": "Drawing was busy",
    "damaged": "Damaged",
}


class TimingPage(Page):
    title = "Timing"

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        self._plotted_at = 0
        self._fps, self._age = label(size=22, strong=True), label("", "muted", size=12)
        self.limit = label(size=12, wrap=True)
        self.plot = Plot("Milliseconds in each stage", lambda seconds: f"{-seconds:g} s ago" if seconds else "now")
        self._dots = [QLabel() for _ in STAGES]
        self.stages = {stage: label("", "muted") for stage in STAGES}
        self.skipped = {cause: label("", "muted") for cause in _CAUSES}
        self.skip_still = Switch("Skip what is still", lambda on: session.change(skip_still=on))
        self.skip_still.setToolTip("Only the parts of a frame that have changed are inferred")
        self.show_parts = Switch("Outline the inferred parts", lambda on: session.change(show_parts=on))
        self.skip_advice = label("Most of this picture stands still, and need not be inferred.", size=12, wrap=True)
        self.skip_offer = button("Infer only what changes", lambda: session.change(skip_still=True), "primary")
        self._limited_feed: Feed | None = None
        self.still = label("", "muted", size=12, wrap=True)
        self.faster = button("Make it faster", actions["make faster"].trigger, "primary")
        self.faster.setToolTip(FASTER_HINT)
        rate = row(self._fps, None, self._age)
        summary = frame(
            "card", column(rate, self.limit, self.faster, self.skip_advice, self.skip_offer, gap=6, margins=(12, 10))
        )
        stages = (
            row(dot, label(stage.capitalize()), None, self.stages[stage], gap=6)
            for dot, stage in zip(self._dots, STAGES, strict=True)
        )
        causes = (row(label(words), None, self.skipped[cause]) for cause, words in _CAUSES.items())
        parts: tuple[Part, ...] = (
            summary,
            self.skip_still,
            self.still,
            self.show_parts,
            4,
            heading("Milliseconds a frame"),
            self.plot,
            *stages,
            6,
            heading("Skipped frames"),
            *causes,
        )
        self.setLayout(column(*parts, None, gap=6, margins=(14, 10)))

    def refresh(self) -> None:
        self._plotted_at = 0
        self.skip_still.setChecked(bool(self._session.settings.skip_still))
        self.show_parts.setChecked(self._session.settings.show_parts)
        for widget in (self.still, self.show_parts):
            widget.setVisible(self.skip_still.isChecked())
        for index, dot in enumerate(self._dots):
            dot.setPixmap(glyphs.pixmap("dot", series_color(index).name(), px(12), self.devicePixelRatioF()))

    def _still_text(self) -> str:
        session, feed = self._session, self._session.sources.feed
        if session.settings.blur or session.compare_model.loaded:
            return f"Nothing is skipped while {'blur is on' if session.settings.blur else 'comparing'}."
        return f"{feed.pipeline.stats.inferred_share if feed else 1:.0%} of recent pixels were inferred."

    def _advises_skipping(self, feed: Feed | None, summary: RecentTiming | None) -> bool:
        """Whether the model limits the rate of a fixed camera. Once it has, the offer stays, and does not flicker."""
        session = self._session
        if feed is None or session.settings.skip_still or session.settings.blur or session.compare_model.loaded:
            return False
        if summary and summary.fps and summary.bottleneck == "model" and feed.player.kind != "pictures":
            self._limited_feed = feed
        return self._limited_feed is feed and feed.stillness.is_mostly_still

    def follow(self) -> None:
        feed, now = self._session.sources.feed, time.monotonic()
        summary = feed.timing.summary(now) if feed else None
        is_playing = bool(feed and feed.player.playing)
        self._fps.setText(fps_text(summary if is_playing else None))
        age_ms = summary.age_ms if summary and summary.fps and is_playing else None
        self._age.setText(f"{age_ms:.0f} ms to screen" if age_ms else "")
        self.faster.setVisible(self._session.speed_up.is_advised(self._session.tile))
        advises_skipping = self._advises_skipping(feed, summary)
        for widget in (self.skip_advice, self.skip_offer):
            widget.setVisible(advises_skipping)
        self.still.setText(self._still_text())
        if feed is None or summary is None:
            self.limit.setText("No frames are coming.")
            return
        self.limit.setText(limit_in_words(summary, feed.player.source.kind) if is_playing else "Nothing is playing.")
        for stage, figure in self.stages.items():
            figure.setText(milliseconds_text(summary.stage_ms[stage]))
        for cause, count in feed.skipped.items():
            self.skipped[cause].setText(f"{count:,}")
        if int(now) != self._plotted_at:
            self._plotted_at, history = int(now), feed.timing.history(now)
            series = [Series(series_color(index), history[stage]) for index, stage in enumerate(STAGES)]
            self.plot.show_series(series, (-HISTORY_SECONDS, 0))
