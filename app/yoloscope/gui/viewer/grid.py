"""The session's tiles, side by side, or the selected one enlarged."""

import math

from PySide6.QtCore import QRect, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from yoloscope.gui.state.session import Session
from yoloscope.gui.state.tile import Tile
from yoloscope.gui.viewer.region_editor import Crop
from yoloscope.gui.viewer.stage import Stage
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.theme import px

_ASPECT = 16 / 9
_GAP_PX = 3


def cells(count: int, width: int, height: int, gap: int) -> list[QRect]:
    """In rows, with as many columns as make the pictures largest. A short last row is centred."""
    columns = max(range(1, count + 1), key=lambda n: min(width / n, height / math.ceil(count / n) * _ASPECT))
    rows = math.ceil(count / columns)
    xs = [round(column * (width + gap) / columns) for column in range(columns + 1)]
    ys = [round(row * (height + gap) / rows) for row in range(rows + 1)]
    places = (divmod(index, columns) for index in range(count))
    shifts = [0] * (rows - 1) + [(xs[-1] - xs[count - (rows - 1) * columns]) // 2]
    return [QRect(xs[x] + shifts[y], ys[y], xs[x + 1] - xs[x] - gap, ys[y + 1] - ys[y] - gap) for y, x in places]


class TileGrid(QWidget):
    painted = Signal(object)
    """What a stage shows, once, when its frame first reaches the window."""
    booth_wanted = Signal()
    resized = Signal()
    tool_changed = Signal()
    menu_wanted = Signal(object, object)
    """The line or zone that was right-clicked, or None, and the place on the screen."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.stages: dict[Tile, Stage] = {}
        self.is_enlarged = False
        self._session = session
        self._selected = session.tile
        self.setMinimumSize(px(240), px(135))
        self.refresh()

    @property
    def stage(self) -> Stage:
        """The selected tile's."""
        if self._session.tile is not self._selected:
            self.refresh()
        return self.stages[self._selected]

    @property
    def captioned(self) -> list[Tile]:
        """The tiles in view that tell of their own outage."""
        return [tile for tile, stage in self.stages.items() if stage.is_captioned and not stage.isHidden()]

    def take_pictures(self) -> None:
        for tile, stage in self.stages.items():
            stage.take(tile.presenter.shown)

    def toggle_enlarged(self) -> None:
        self.is_enlarged = not self.is_enlarged
        self.refresh()

    def refresh(self) -> None:
        tiles, selected = self._session.selection()
        left, self._selected = self.stages.get(self._selected), selected
        for tile in self.stages.keys() - set(tiles):
            self.stages[tile].hide()
            self.stages[tile].deleteLater()
        is_same = self.stages.keys() == set(tiles)
        self.stages = {tile: self.stages.get(tile) or self._new_stage(tile) for tile in tiles}
        self.is_enlarged = self.is_enlarged and is_same and len(tiles) > 1
        visible = [selected] if self.is_enlarged else list(tiles)
        places = dict(zip(visible, cells(len(visible), self.width(), self.height(), px(_GAP_PX)), strict=True))
        for tile, stage in self.stages.items():
            stage.is_captioned, stage.is_framed = len(tiles) > 1, len(visible) > 1 and tile is selected
            tile.presenter.set_visible(tile in places and not self.window().isMinimized())
            if tile in places:
                stage.setGeometry(places[tile])
            stage.setVisible(tile in places)
            stage.update()
        if left and left is not self.stages[selected]:
            self.stages[selected].setFocus()
            left.editor.take_tool(None)

    def _new_stage(self, tile: Tile) -> Stage:
        stage = Stage(self._session, tile, self)
        stage.lower()
        stage.pressed.connect(lambda: self._select(tile))
        stage.double_clicked.connect(self._enlarge)
        stage.painted.connect(self.painted)
        stage.tool_changed.connect(self.tool_changed)
        stage.menu_wanted.connect(self.menu_wanted)
        return stage

    def _select(self, tile: Tile) -> None:
        """Select a tile. A tool that is in hand comes along."""
        if tile is not self._session.tile:
            tool = self.stage.editor.tool
            self._session.select(tile)
            self.refresh()
            self.stage.editor.take_tool(tool if tile.regions.setup or tool is Crop else None)

    def _enlarge(self) -> None:
        if len(self.stages) > 1:
            self.toggle_enlarged()
        else:
            self.booth_wanted.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()
        self.resized.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), QColor("black" if self.window().isFullScreen() else theme.colors.surface))
