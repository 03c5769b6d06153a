"""A button with a menu, and the entries of menus."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QMenu,
    QPushButton,
    QSizePolicy,
    QStyle,
    QStyleOptionButton,
)

from yoloscope.gui.widgets import glyphs, theme
from yoloscope.gui.widgets.layout import LEFT
from yoloscope.gui.widgets.text import tooltip
from yoloscope.gui.widgets.theme import px


class Dropdown(QPushButton):
    """A current choice, shortened to fit. `fill` puts the choices into a menu each time that it opens."""

    def __init__(self, name: str, glyph: str = "", fill: Callable[[QMenu], None] | None = None) -> None:
        super().__init__()
        self.glyph, self.value = glyph, ""
        self._fill = fill
        self.setAccessibleName(name)
        self.setAutoDefault(False)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        if fill:
            self.setMenu(QMenu(self))
            self.menu().aboutToShow.connect(self.refill)

    def refill(self) -> None:
        assert self._fill
        refill(self.menu(), self._fill)

    def show_value(self, value: str, glyph: str | None = None) -> None:
        if (value, glyph or self.glyph) != (self.value, self.glyph):
            self.value, self.glyph = value, glyph or self.glyph
            self.setAccessibleDescription(value)
            self.setToolTip(tooltip(f"{self.accessibleName()}: {value}"))
            self.updateGeometry()
            self.update()

    def _text_left(self) -> int:
        return px(35 if self.glyph else 11)

    def sizeHint(self) -> QSize:
        return QSize(
            self._text_left() + min(self.fontMetrics().horizontalAdvance(self.value), px(230)) + px(31), px(31)
        )

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(px(128), px(31)))

    def paintEvent(self, event: QPaintEvent) -> None:
        option, colors, ratio = QStyleOptionButton(), theme.colors, self.devicePixelRatioF()
        self.initStyleOption(option)
        room = self.rect().adjusted(self._text_left(), 0, -px(27), 0)
        with QPainter(self) as painter:
            self.style().drawControl(QStyle.ControlElement.CE_PushButtonBevel, option, painter, self)
            top = (self.height() - px(18)) // 2
            if self.glyph:
                painter.drawPixmap(px(10), top, glyphs.pixmap(self.glyph, colors.accent, px(18), ratio))
            painter.drawPixmap(room.right() + px(3), top, glyphs.pixmap("down", colors.muted, px(18), ratio))
            painter.setPen(QColor(colors.text if self.isEnabled() else colors.faint))
            shown = self.fontMetrics().elidedText(self.value, Qt.TextElideMode.ElideMiddle, room.width())
            painter.drawText(room, LEFT | Qt.TextFlag.TextSingleLine, shown)


def refill(menu: QMenu, fill: Callable[[QMenu], None]) -> None:
    for submenu in menu.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
        submenu.deleteLater()
    menu.clear()
    fill(menu)


def add_choice(menu: QMenu, text: str, chosen: Callable[[], object], *, current: bool = False) -> QAction:
    action = menu.addAction(menu_text(text))
    action.setCheckable(current)
    action.setChecked(current)
    action.triggered.connect(lambda: chosen())
    return action


def add_heading(menu: QMenu, text: str) -> None:
    if not menu.isEmpty():
        menu.addSeparator()
    action = menu.addAction(menu_text(text))
    action.setEnabled(False)
    action.setFont(theme.font(12, strong=True))


def menu_text(text: str) -> str:
    short = text if len(text) <= 70 else f"{text[:24]}…{text[-45:]}"
    return " ".join(short.split()).replace("&", "&&")
