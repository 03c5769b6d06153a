"""The bar under the picture: play, step, timeline, a scan's lanes, the range to export, speed and loop."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QFrame, QMenu

from yoloscope.gui.state.feed import MarkedRange
from yoloscope.gui.state.session import Session
from yoloscope.gui.viewer.lanes import Lanes
from yoloscope.gui.viewer.timeline import Timeline
from yoloscope.gui.widgets.controls import GlyphButton
from yoloscope.gui.widgets.dropdown import Dropdown, add_choice
from yoloscope.gui.widgets.layout import RIGHT, Part, column, row
from yoloscope.gui.widgets.text import DOT, ElidedLabel, label
from yoloscope.gui.widgets.theme import px
from yoloscope.option_parsers import clock_text
from yoloscope.sources.player import SPEEDS


class Transport(QFrame):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setObjectName("bar")
        self.setProperty("edge", "bottom")
        self._session = session
        self._resumes = False
        self.play = GlyphButton.of("play", "Play", actions["play"])
        self._steps = [GlyphButton.of(name, name.capitalize(), actions[name]) for name in ("step back", "step forward")]
        self._files = [GlyphButton.of(name, name.capitalize(), actions[name]) for name in ("previous", "next")]
        self._loop = GlyphButton.of("loop", "Loop", actions["loop"])
        self._speed = Dropdown("Speed", fill=self._fill_speeds)
        self._about = ElidedLabel("Source")
        self.time = label("", "muted", size=12)
        self.time.setAlignment(RIGHT)
        self.timeline = Timeline()
        self.timeline.sought.connect(self._seek)
        self.timeline.sliderPressed.connect(self._hold)
        self.timeline.sliderReleased.connect(lambda: self._set_playing(self._resumes))
        self.lanes = Lanes(self.timeline)
        self.lanes.sought.connect(self._seek_time)
        self.scan = GlyphButton.of("search", "Scan", actions["scan"])
        self.cut_menu = QMenu(self)
        self.cut_menu.addActions([actions[name] for name in ("mark in", "mark out", "clear marks", "export", "cut")])
        self.cut = GlyphButton("cut", "Mark and export a range", self._offer_cuts)
        booth = GlyphButton.of("fullscreen", "Full screen", actions["fullscreen"])
        left: tuple[Part, ...] = (self.play, *self._steps, *self._files, 6)
        right: tuple[Part, ...] = (8, self.scan, self.cut, self._speed, self._loop, booth)
        layout = row(*left, self.timeline, self._about, self.time, *right, gap=2, margins=(8, 4))
        for stretching in (self.timeline, self._about):
            layout.setStretchFactor(stretching, 1)
        self.setLayout(column(layout, self.lanes, gap=0))

    def refresh(self) -> None:
        feed = self._session.sources.feed
        player = feed.player if feed else None
        seekable = bool(player and player.seekable)
        self.play.set_face(*(("pause", "Pause") if player and player.playing else ("play", "Play")))
        for widget in (self.timeline, self.time, self._speed, self._loop):
            widget.setVisible(seekable)
        for widget in self._steps:
            widget.setVisible(bool(player and seekable and player.source.kind == "video"))
        for widget in self._files:
            widget.setVisible(widget.isEnabled() and (self.width() >= px(640) or self._steps[0].isHidden()))
        for widget in (self.scan, self.cut):
            widget.setVisible(bool(feed and feed.is_video_file) and self.width() >= px(520))
        self.lanes.show_scan(self._session.scans.shown, player.source.duration if player else None)
        self.timeline.show_range(feed.marked if feed else MarkedRange())
        self._about.setVisible(not seekable)
        self._speed.show_value(f"{player.speed if player else 1:g}×")
        self.follow()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def follow(self) -> None:
        shown = self._session.shown
        if shown is None:
            self._about.clear()
            return
        player, frame = shown.feed.player, shown.result.frame
        source = player.source
        if not player.seekable:
            state = ("Live" if player.playing else "Paused") if source.live else Path(frame.source).name
            self._about.setText(
                DOT.join((state, source.description if source.live else f"{frame.width} × {frame.height}"))
            )
            return
        self.timeline.show_position(shown.position if player.playing else player.position, source.frame_count or 1)
        self.lanes.show_time(frame.time)
        if source.kind == "pictures":
            self.time.setText(f"{shown.position + 1} / {source.frame_count}")
            longest = f"{source.frame_count} / {source.frame_count}"
        else:
            total = f" / {clock_text(source.duration)}" if source.duration else ""
            self.time.setText(clock_text(frame.time, exact=not player.playing) + total)
            longest = f"{clock_text(source.duration or 0)}.00{total}"
        # The timeline must not change its length under the mouse when the text does.
        self.time.setMinimumWidth(self.time.fontMetrics().horizontalAdvance(longest) + 4)

    def refresh_marks(self) -> None:
        feed, loaded = self._session.sources.feed, self._session.model.loaded
        timeline_scores = feed.timeline_scores if feed else None
        if timeline_scores and loaded and not self.lanes.lanes:
            marks = timeline_scores.marks(self._session.settings.thresholds(loaded.model.labels))
            self.timeline.show_marks(marks, timeline_scores.slot_count)
        else:
            self.timeline.show_marks({}, 1)

    def _seek(self, position: int) -> None:
        player = self._session.player
        if player:
            player.seek(position)

    def _seek_time(self, seconds: float) -> None:
        player = self._session.player
        if player:
            player.seek_time(seconds)

    def _offer_cuts(self) -> None:
        self.cut_menu.popup(self.cut.mapToGlobal(QPoint(0, -self.cut_menu.sizeHint().height())))

    def _hold(self) -> None:
        player = self._session.player
        self._resumes = bool(player and player.playing)
        self._set_playing(False)

    def _set_playing(self, playing: bool) -> None:
        player = self._session.player
        if player:
            player.set_playing(playing)

    def _fill_speeds(self, menu: QMenu) -> None:
        player = self._session.player
        if player:
            for speed in SPEEDS:
                add_choice(menu, f"{speed:g}×", partial(player.set_speed, speed), current=speed == player.speed)
