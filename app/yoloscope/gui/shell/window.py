"""The main window: a view of a session."""

import time
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QEvent, QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QKeyEvent
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu, QStackedWidget

from yoloscope.gui.dialogs.questions import Confirmation
from yoloscope.gui.panels.counts import CountsPage
from yoloscope.gui.panels.model import ModelPage
from yoloscope.gui.panels.objects import ObjectsPage
from yoloscope.gui.panels.scan import ScanPage
from yoloscope.gui.panels.side import Page, SidePanel
from yoloscope.gui.panels.timing import TimingPage
from yoloscope.gui.shell.actions import Actions
from yoloscope.gui.shell.banners import Banners
from yoloscope.gui.shell.booth_controls import BoothControls
from yoloscope.gui.shell.commands import WindowParts, commands_of
from yoloscope.gui.shell.hardware import Hardware
from yoloscope.gui.shell.menus import KeysSheet, MenuSet
from yoloscope.gui.shell.status_line import StatusLine, booth_readout, recording_text
from yoloscope.gui.shell.top_bar import TopBar
from yoloscope.gui.shell.transport import Transport
from yoloscope.gui.state.booth import Booth
from yoloscope.gui.state.session import Session
from yoloscope.gui.viewer.grid import TileGrid
from yoloscope.gui.viewer.stage import Stage
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.dropdown import add_choice, refill
from yoloscope.gui.widgets.layout import column, frame, row
from yoloscope.gui.widgets.qt_bridge import QtBridge
from yoloscope.gui.widgets.theme import px
from yoloscope.regions import Line, Shape, Zone

if TYPE_CHECKING:
    from yoloscope.gui.dataset.view import DatasetView

_FOLLOW_MS = 250
"""Figures change this often, so that a frame costs the GUI thread nothing but its picture."""
_TIMELINE_SECONDS = 0.08
_TITLE_BAR_PX = 28


class Window(QMainWindow):
    """Shows a session. Its owner closes the session, after the window."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        theme.apply(session.settings.theme)
        self.session = session
        self._may_close = False
        self._revision = -1
        self._timeline_at = 0.0
        self._windowed = QByteArray()
        self.bridge = QtBridge(session, self)
        self.dialog_actions = Actions(self, session, self.bridge)
        self.grid = TileGrid(session)
        hardware = Hardware(self.bridge)
        self.booth = Booth(session, lambda: hardware.devices)
        self.booth_controls = BoothControls(session, self.booth, self.grid, self.toggle_booth)
        self.dataset: DatasetView | None = None
        self._pages = QStackedWidget()
        self.banners = Banners(session, self.grid)
        parts = WindowParts(
            session,
            self.dialog_actions,
            self.grid,
            self.booth,
            self.booth_controls.wake,
            self.close,
            self.toggle_booth,
            self.toggle_timing,
            self.add_source,
            show_counts=lambda: self.show_page(self.counts),
            show_scan=lambda: self.show_page(self.scan),
            show_keys=lambda: KeysSheet(self, self.menus.table).open(),
            offer_comparisons=lambda: self.top_bar.offer_comparisons(),
        )
        self.menus = MenuSet(self, commands_of(parts), session.workers)
        actions = self.menus.actions
        self.top_bar = TopBar(session, actions, hardware)
        self.transport = Transport(session, actions)
        self.status = StatusLine(session, actions)
        self.objects, self.counts = ObjectsPage(session), CountsPage(session, actions)
        self.model, self.timing = ModelPage(session, actions), TimingPage(session, actions)
        self.scan = ScanPage(session, actions)
        self.side = SidePanel([self.objects, self.counts, self.scan, self.model, self.timing])
        self.picture_menu = QMenu(self)
        self._lay_out()
        self._connect()
        self.refresh()

    @property
    def stage(self) -> Stage:
        """The selected tile's picture."""
        return self.grid.stage

    @property
    def is_booth(self) -> bool:
        return self.booth.is_open

    def _lay_out(self) -> None:
        picture = column(self.grid, self.transport, gap=0)
        picture.setStretch(0, 1)
        self._sources = frame("", column(row(picture, self.side, gap=0), self.status, gap=0))
        self._pages.addWidget(self._sources)
        self.setCentralWidget(frame("", column(self.top_bar, self._pages, gap=0)))
        recent = QMenu("Open recent", self)
        recent.aboutToShow.connect(lambda: refill(recent, self.top_bar.fill_recent))
        file_menu = self.menus.menus["&File"]
        self._recent = file_menu.insertMenu(file_menu.actions()[5], recent)
        self.setAcceptDrops(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        room = self.screen().availableGeometry()
        self.resize(QSize(px(1280), px(740)).boundedTo(room.size()))
        geometry = self.session.settings.geometry
        if geometry:
            self.restoreGeometry(QByteArray.fromBase64(geometry.encode(errors="replace")))
        if self.height() + px(_TITLE_BAR_PX) > room.height():  # Only the window manager knows what its frame leaves.
            self.setGeometry(room)
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self.stage.setFocus()

    def _connect(self) -> None:
        self.bridge.woken.connect(self._wake)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self.refresh)
        self.grid.booth_wanted.connect(self.toggle_booth)
        self.grid.tool_changed.connect(lambda: self.menus.refresh(booth=self.is_booth))
        self.grid.menu_wanted.connect(self._offer_menu)
        self.grid.resized.connect(lambda: self.banners.refresh(booth=self.is_booth))
        self._timer = QTimer(self, interval=_FOLLOW_MS)
        self._timer.timeout.connect(self._follow)
        self._timer.start()
        self._tidier = QTimer(self, interval=1000)
        self._tidier.timeout.connect(self._tidy)
        self._tidier.start()

    def _wake(self) -> None:
        old, shown = self.stage.shown, self.session.shown
        self.grid.take_pictures()
        if self._revision != self.session.revision or (shown and (old is None or old.feed is not shown.feed)):
            self.refresh()
        elif shown and not shown.feed.player.playing:
            self._follow()
            self.transport.refresh_marks()
        elif shown and shown.feed.player.seekable and time.monotonic() - self._timeline_at > _TIMELINE_SECONDS:
            self._timeline_at = time.monotonic()
            self.transport.follow()

    def refresh(self) -> None:
        """Show the session's state."""
        session, self._revision = self.session, self.session.revision
        theme.apply(session.settings.theme)
        self._turn_page()
        self.grid.refresh()
        self.grid.take_pictures()
        title = session.review.title if session.review.path else session.tile.title
        self.setWindowTitle(f"{title.replace('[*]', '[*][*]')} – yoloscope" if title else "yoloscope")
        self.menus.refresh(booth=self.is_booth)
        self._recent.setEnabled(bool(session.settings.recent_sources))
        for part in (self.menuBar(), self.top_bar, self.transport, self.status):
            part.setHidden(self.is_booth)
        self.side.setHidden(self.is_booth or not session.settings.panel)
        self.transport.refresh()
        self.transport.refresh_marks()
        self.side.page.refresh()
        self._follow()

    def _turn_page(self) -> None:
        """Turn to the data set while one is open. Its view is made then, to keep it out of the window's start."""
        is_reviewing = self.session.review.path is not None
        if is_reviewing and self.dataset is None:
            from yoloscope.gui.dataset.view import DatasetView

            self.dataset = DatasetView(self.session, self.bridge)
            self._pages.addWidget(self.dataset)
        dataset = self.dataset if is_reviewing else None
        if self._pages.currentWidget() is not (dataset or self._sources):
            self._pages.setCurrentWidget(dataset or self._sources)
            self.banners.move_to(dataset.picture if dataset else self.grid)
            (dataset or self.stage).setFocus()
        if self.dataset:
            self.dataset.refresh()

    def _follow(self) -> None:
        if self.dataset and self.dataset.isVisible():
            self.dataset.follow()
        self.booth.follow()
        self.booth_controls.refresh()
        self.banners.refresh(booth=self.is_booth)
        for tile, stage in self.grid.stages.items():
            readout = booth_readout(tile, titled=stage.is_captioned) if self.is_booth else None
            stage.follow(readout, recording_text(self.session.tiles if self.grid.is_enlarged else [tile]))
        if not self.is_booth:
            self.top_bar.refresh()
            self.transport.follow()
            self.status.refresh()
        if not self.side.isHidden():
            self.side.page.follow()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.WindowStateChange:
            self.grid.refresh()  # Nothing is drawn for a window that is minimised.
        super().changeEvent(event)

    def _tidy(self) -> None:
        self.session.tidy()
        self.transport.refresh_marks()

    def show_page(self, page: Page) -> None:
        self.session.change(panel=True)
        self.side.turn_to(page)

    def toggle_timing(self) -> None:
        is_shown = self.side.page is self.timing and self.session.settings.panel
        self.show_page(self.objects if is_shown else self.timing)

    def toggle_booth(self) -> None:
        self.stage.editor.take_tool(None)
        if not self.is_booth:
            self.booth.open()
            self.booth_controls.start()
            self._windowed = self.saveGeometry()
            self._close_dialogs()
            self.setWindowState(self.windowState() | Qt.WindowState.WindowFullScreen)
        else:
            self.booth.close()
            self.booth_controls.stop()
            self.setWindowState(self.windowState() & ~Qt.WindowState.WindowFullScreen)
        self.stage.setFocus()
        self.refresh()

    def _close_dialogs(self) -> None:
        for dialog in self.findChildren(QDialog):
            dialog.close()

    def _offer_menu(self, region: Shape | None, place: QPoint) -> None:
        def rename(name: str) -> None:
            self.show_page(self.counts)
            self.refresh()
            self.counts.begin_renaming(name)

        menu = self.picture_menu
        menu.clear()
        if isinstance(region, Line | Zone):
            add_choice(menu, "Rename", lambda: rename(region.name))
            add_choice(menu, f"Delete {region.name}", self.stage.editor.delete_selected)
        elif region:
            add_choice(menu, "Delete", self.stage.editor.delete_selected)
        else:
            self.refresh()
            menu.addActions([self.menus.actions[name] for name in ("line", "zone", "ignore", "ground", "crop")])
            menu.addSeparator()
            menu.addActions([self.menus.actions[name] for name in ("enlarge", "add source", "remove source")])
        menu.popup(place)

    def add_source(self) -> None:
        self.session.add_tile()
        self.refresh()
        self.top_bar.offer_sources()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.booth.is_locked:
            return
        if event.key() != Qt.Key.Key_Escape:
            event.setAccepted(self.menus.press(event))
        elif self.dataset and self.dataset.isVisible() and not self.is_booth:
            self.dataset.setFocus()
        elif self.grid.is_enlarged and not self.stage.editor.tool:
            self.grid.toggle_enlarged()
        elif self.is_booth:
            self.toggle_booth()
        else:
            self.stage.editor.take_tool(None)
            self.stage.setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if event.mimeData().hasUrls() and not self.booth.is_locked:
            event.setDropAction(Qt.DropAction.CopyAction)  # A file manager deletes what it believes was moved.
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        urls, place = event.mimeData().urls(), self.grid.mapFrom(self, event.position().toPoint())
        for tile, stage in self.grid.stages.items():
            if stage.isVisible() and stage.geometry().contains(place):
                self.session.select(tile)
        self.dialog_actions.take_dropped([url.toLocalFile() if url.isLocalFile() else url.toString() for url in urls])
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()

    def close_without_asking(self) -> None:
        self._may_close = True
        self.close()

    def _lost_by_closing(self) -> str | None:
        """Describe the unfinished work that closing would discard."""
        export, calibration = self.session.saving.export, self.session.speed_up.running
        if export:
            return f"The export to {export.path.name} is not finished, and would be discarded."
        scan = self.session.scans.running
        if scan:
            return f"The scan of {scan.feed.title} is not finished, and would be discarded."
        if calibration:
            return f"The faster copy of {calibration.title} is not finished, and would be discarded."
        if self.session.suspended:
            return "The benchmark is not finished, and would be discarded."
        return None

    def closeEvent(self, event: QCloseEvent) -> None:
        loss = self._lost_by_closing()
        if loss and not self._may_close:
            event.ignore()
            if not any(dialog.isVisible() for dialog in self.findChildren(Confirmation)):
                Confirmation(self, "Quit now?", loss, "Quit", self.close_without_asking).open()
            return
        self._timer.stop()
        self._tidier.stop()
        self.booth_controls.stop()
        self._close_dialogs()
        geometry = self._windowed if self.is_booth else self.saveGeometry()
        self.booth.close()
        self.session.change(geometry=bytes(geometry.toBase64().data()).decode())
