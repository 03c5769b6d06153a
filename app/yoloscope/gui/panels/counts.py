"""Tracking, lines and zones, and what they have counted."""

from collections.abc import Mapping

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton, QSizePolicy

from yoloscope.gui.panels.region_card import GroundCard, RegionCard
from yoloscope.gui.panels.side import Page
from yoloscope.gui.state.region_edits import TOPIC
from yoloscope.gui.state.session import Session
from yoloscope.gui.widgets.controls import GlyphButton, SegmentedControl, Switch, button
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.plot import Plot, Series, series_color
from yoloscope.gui.widgets.text import ElidedLabel, heading, label
from yoloscope.option_parsers import clock_text
from yoloscope.regions import AnchorPoint, Region, Tally

_ANCHOR_POINTS: tuple[AnchorPoint, ...] = ("center", "bottom")
_TOOL_TITLES = {"line": "Draw line", "zone": "Draw zone", "ignore": "Ignore", "ground": "Ground"}


class CountsPage(Page):
    title = "Counts"

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        self.cards: list[RegionCard] = []
        self.track = Switch("Track objects", lambda on: session.change(track=on))
        self.anchor = SegmentedControl("The point that counts", ("Centre", "Bottom"), self._set_anchor_point)
        self.tools = [GlyphButton.of(name, title, actions[name]) for name, title in _TOOL_TITLES.items()]
        self.ground = GroundCard(session)
        for tool in self.tools:
            tool.set_titled(True)
            tool.setObjectName("tool")
            tool.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._hint = label("", "muted", size=12, wrap=True)
        self._stack = column(gap=6)
        self.plot = Plot("Counts over time", clock_text, stepped=True)
        self._plot_title = heading("Crossings and occupancy")
        self._reset = _following("Reset", actions["reset counts"], "quiet")
        self.events = Switch("Write events to a file", lambda _: actions["events"].trigger())
        self._events_file = ElidedLabel("Events file")
        files = row(
            _following("Load set-up…", actions["load regions"]), _following("Save set-up…", actions["save regions"])
        )
        top = (
            self.track,
            row(label("Count by"), None, self.anchor),
            2,
            row(*self.tools[:2], gap=6),
            row(*self.tools[2:], gap=6),
            self._hint,
            self.ground,
            self._stack,
        )
        plot = (row(self._plot_title, None, self._reset), self.plot)
        self.setLayout(column(*top, *plot, None, self.events, self._events_file, files, margins=(14, 10)))

    def refresh(self) -> None:
        session, setup, regions = self._session, self._session.regions.setup, self._session.regions.all
        needs_tracking = session.regions.need_tracking
        self.track.setChecked(session.settings.track or needs_tracking)
        self.track.setEnabled(setup is not None and not needs_tracking)
        self.track.setToolTip("Lines, zones and speeds need tracking" if needs_tracking else "")
        self.ground.refresh()
        self.anchor.setEnabled(setup is not None)
        self.anchor.select(_ANCHOR_POINTS.index(setup.anchor_point if setup else session.settings.anchor_point))
        self._hint.setText(
            "A line counts crossings in each direction. A zone counts who is inside, and for how long."
            if setup
            else "Counting needs a video, a camera or a stream."
        )
        self._hint.setVisible(not regions)
        for widget in (self.plot, self._plot_title, self._reset):
            widget.setVisible(bool(regions))
        while len(self.cards) > len(regions):
            card = self.cards.pop()
            for field in card.fields:
                field.blockSignals(True)
            card.hide()
            card.deleteLater()
        for index, region in enumerate(regions):
            if index == len(self.cards):
                self.cards.append(RegionCard(self._change, self._delete, region))
                self._stack.addWidget(self.cards[-1])
            self.cards[index].show_region(region, index, mirror=session.settings.mirror)

    def follow(self) -> None:
        shown = self._session.shown
        tallies = {tally.region.name: tally for tally in shown.result.tallies} if shown else {}
        history, events_file = shown.feed.history.points if shown else (), self._session.events.path
        series = []
        for index, card in enumerate(self.cards):
            name = card.region.name
            card.show_tally(tallies.get(name) or Tally(card.region))
            series.append(Series(series_color(index), [(at, counts[name]) for at, counts in history if name in counts]))
        start, end = (history[0][0], history[-1][0]) if history else (0, 0)
        self.plot.show_series(series, (start, max(end, start + 10)))
        self.events.setChecked(events_file is not None)
        self.events.setEnabled(events_file is not None or self._session.regions.setup is not None)
        self._events_file.setVisible(events_file is not None)
        self._events_file.setText(events_file.name if events_file else "")

    def begin_renaming(self, name: str) -> None:
        for card in self.cards:
            if card.region.name == name:
                card.name.setFocus()
                card.name.selectAll()

    def _change(self, region: Region, changed: Region) -> None:
        if changed != region:
            with self._session.workers.reporting(TOPIC):
                self._session.regions.change(region, changed)
            self.refresh()

    def _delete(self, region: Region) -> None:
        for card in self.cards:  # Cards are reused by place, so one that is being typed in would keep the wrong name.
            for field in card.fields:
                field.clearFocus()
        with self._session.workers.reporting(TOPIC):
            self._session.regions.delete(region)

    def _set_anchor_point(self, index: int) -> None:
        self._session.change(anchor_point=_ANCHOR_POINTS[index])
        with self._session.workers.reporting(TOPIC):
            self._session.regions.set_anchor_point(_ANCHOR_POINTS[index])


def _following(title: str, action: QAction, kind: str = "") -> QPushButton:
    made = button(title, action.trigger, kind)
    action.enabledChanged.connect(made.setEnabled)
    return made
