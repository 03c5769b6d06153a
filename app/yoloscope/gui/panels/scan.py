"""A video's scan: its progress, the list of appearances, and the report."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QSize, Qt
from PySide6.QtGui import QAction, QIcon, QPixmap
from PySide6.QtWidgets import QListView

from yoloscope.gui.panels.class_list import Index
from yoloscope.gui.panels.side import Page
from yoloscope.gui.state.scans import TOPIC, RunningScan, ShownScan
from yoloscope.gui.state.session import Session
from yoloscope.gui.viewer.lanes import times_text
from yoloscope.gui.widgets.controls import button, progress_bar
from yoloscope.gui.widgets.glyphs import image_of
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.text import DOT, label, plural
from yoloscope.gui.widgets.theme import px
from yoloscope.option_parsers import clock_text

_ROW_PX = 60
_THUMBNAIL_SIZE = 72, 54


class AppearanceRows(QAbstractListModel):
    """Only the rows in view have their pictures decoded."""

    def __init__(self, parent: QListView) -> None:
        super().__init__(parent)
        self.shown: ShownScan | None = None

    def show_scan(self, shown: ShownScan | None) -> None:
        if shown is not self.shown:
            self.beginResetModel()
            self.shown = shown
            self.endResetModel()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.shown.appearances) if self.shown else 0

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if self.shown is None:
            return None
        appearance = self.shown.appearances[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return f"{appearance.label}\n{times_text(appearance)}{'' if appearance.moved else f'{DOT}still'}"
        if role == Qt.ItemDataRole.SizeHintRole:
            return QSize(0, px(_ROW_PX))
        if role == Qt.ItemDataRole.DecorationRole:
            pixels = self.shown.thumbnail(appearance)
            return None if pixels is None else QIcon(QPixmap.fromImage(image_of(pixels)))
        return None


class ScanPage(Page):
    title = "Scan"

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        self.state, self.warning = label(wrap=True), label("", "warning", size=12, wrap=True)
        self._progress = progress_bar()
        self.start, self.stop = button("", self._start), button("Stop", session.scans.stop)
        self.report = button("Save the report…", actions["report"].trigger)
        self.list = QListView()
        self.rows = AppearanceRows(self.list)
        self.list.setModel(self.rows)
        self.list.setObjectName("classes")
        self.list.setAccessibleName("Appearances")
        self.list.setUniformItemSizes(True)
        self.list.setIconSize(QSize(*map(px, _THUMBNAIL_SIZE)))
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.clicked.connect(self._go)
        self.list.activated.connect(self._go)
        buttons = row(self.start, self.stop, self.report, None, gap=6)
        layout = column(self.state, self.warning, self._progress, buttons, self.list, margins=(14, 10))
        layout.setStretchFactor(self.list, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        scans = self._session.scans
        shown, is_running = scans.shown, scans.running is not None
        self.rows.show_scan(shown)
        self.start.setText("Scan again" if shown else "Scan this video")
        self.start.setEnabled(scans.can_start)
        self.start.setVisible(not is_running)
        self.stop.setVisible(is_running)
        self._progress.setVisible(is_running)
        self.report.setVisible(shown is not None)
        self.warning.setText(_warning(shown) if shown else "")
        self.warning.setVisible(bool(self.warning.text()))
        self.follow()

    def follow(self) -> None:
        scans, player = self._session.scans, self._session.player
        running, shown = scans.running, scans.shown
        if running:
            self._progress.setValue(round(100 * running.share_done))
            self.state.setText(_progress_text(running, is_playing=bool(player and player.playing)))
        elif shown:
            count, hidden = len(shown.appearances), len(shown.scan.appearances) - len(shown.appearances)
            others = f", and {hidden:,} of classes that are hidden" if hidden else ""
            self.state.setText(f"{plural(count, 'appearance')}{others}.")
        elif scans.can_start:
            self.state.setText("A scan finds every appearance of the classes shown, while you go on watching.")
        else:
            self.state.setText("A scan needs a video file and a model that finds objects.")

    def _start(self) -> None:
        with self._session.workers.reporting(TOPIC):
            self._session.scans.start()

    def _go(self, index: QModelIndex) -> None:
        player, shown = self._session.player, self.rows.shown
        if player and shown:
            player.seek_time(shown.appearances[index.row()].start)


def _progress_text(running: RunningScan, *, is_playing: bool) -> str:
    seconds_left = running.scanner.seconds_left if running.scanner else None
    left = "" if seconds_left is None else f"{DOT}{clock_text(seconds_left)} left"
    advice = "\nIt is faster while playback is paused." if is_playing else ""
    return f"Scanning {running.feed.title}\n{running.share_done:.0%}{left}{advice}"


def _warning(shown: ShownScan) -> str:
    if shown.is_too_sharp:
        return "It was made without this blur, so its pictures are hidden. Scan again to see them."
    if not shown.is_current:
        return "The model or a setting has changed since this scan."
    if not shown.scan.is_finished:
        return f"It was stopped at {clock_text(shown.scan.watched[-1][1])}. What comes later is unknown."
    return ""
