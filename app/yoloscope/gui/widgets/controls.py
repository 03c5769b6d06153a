"""The small widgets that the window is built from. None of them reads its text as markup.

Buttons and sliders take the focus only from the keyboard, so that Space and the arrows still reach the player after
a click.
"""

import html
from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QAction, QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QCheckBox,
    QFrame,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QStyle,
    QStyleOptionButton,
    QToolButton,
    QWidget,
)

from yoloscope.gui.widgets import glyphs, theme
from yoloscope.gui.widgets.theme import px

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
Part = QWidget | QLayout | int | None
"""In a row or column, a number is a gap, and None takes up the slack."""


def tooltip(text: str) -> str:
    return f'<span style="white-space: pre">{html.escape(text)}</span>' if text else ""


def menu_text(text: str) -> str:
    short = text if len(text) <= 70 else f"{text[:24]}…{text[-45:]}"
    return " ".join(short.split()).replace("&", "&&")


def row(*parts: Part, gap: int = 8, margins: tuple[int, int] = (0, 0)) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, parts, gap, margins)


def column(*parts: Part, gap: int = 8, margins: tuple[int, int] = (0, 0)) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, parts, gap, margins)


def _box(direction: QBoxLayout.Direction, parts: Sequence[Part], gap: int, margins: tuple[int, int]) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setSpacing(px(gap))
    box.setContentsMargins(*(px(margin) for margin in margins * 2))
    for part in parts:
        if part is None:
            box.addStretch(1)
        elif isinstance(part, int):
            box.addSpacing(px(part))
        elif isinstance(part, QLayout):
            box.addLayout(part)
        else:
            box.addWidget(part)
    return box


def frame(name: str, layout: QLayout) -> QFrame:
    """`name` selects its look in the style sheet."""
    made = QFrame()
    made.setObjectName(name)
    made.setLayout(layout)
    return made


def label(text: str = "", tone: str = "", *, size: float = 13, strong: bool = False, wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("tone", tone)
    made.setFont(theme.font(size, strong=strong))
    if wrap:
        made.setWordWrap(True)
        made.setMinimumWidth(px(40))  # Or one long word, such as a path, would widen the window.
    return made


def heading(text: str) -> QLabel:
    return label(text, "heading", size=12, strong=True)


def button(text: str, pressed: Callable[[], object], kind: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("kind", kind)
    made.setAutoDefault(False)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: pressed())
    return made


class GlyphButton(QToolButton):
    """An icon that follows the theme and the screen, with or without its title."""

    def __init__(self, glyph: str, title: str, pressed: Callable[[], object], *, titled: bool = False) -> None:
        super().__init__()
        self._glyph, self._tone = glyph, "text"
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setIconSize(QSize(px(18), px(18)))
        self.set_face(glyph, title)
        self.set_titled(titled)
        self.clicked.connect(lambda: pressed())

    @classmethod
    def of(cls, glyph: str, title: str, action: QAction) -> "GlyphButton":
        """It follows the action, under a title of its own."""
        made = cls(glyph, title, action.trigger)
        made.setCheckable(action.isCheckable())
        made.setToolTip(action.toolTip())
        action.enabledChanged.connect(made.setEnabled)
        action.toggled.connect(made.setChecked)
        return made

    def set_titled(self, titled: bool) -> None:
        style = Qt.ToolButtonStyle
        self.setToolButtonStyle(style.ToolButtonTextBesideIcon if titled else style.ToolButtonIconOnly)

    def set_face(self, glyph: str, title: str, tone: str = "text") -> None:
        if (glyph, tone, title) != (self._glyph, self._tone, self.accessibleName()):
            self._glyph, self._tone = glyph, tone
            self.setText(f" {title}")
            self.setAccessibleName(title)
            self.setToolTip(self.toolTip() or tooltip(title))
            self._tint()

    def _tint(self) -> None:
        self.setIcon(glyphs.icon(self._glyph, getattr(theme.colors, self._tone), self.devicePixelRatioF()))

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.StyleChange, QEvent.Type.DevicePixelRatioChange, QEvent.Type.Show):
            self._tint()
        return super().event(event)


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


class Switch(QCheckBox):
    def __init__(self, text: str, switched: Callable[[bool], object]) -> None:
        super().__init__(text)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(px(26))
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: switched(self.isChecked()))

    @classmethod
    def of(cls, action: QAction) -> "Switch":
        """It follows the action."""
        made = cls(action.text().partition("\t")[0], lambda _: action.trigger())
        action.enabledChanged.connect(made.setEnabled)
        action.toggled.connect(made.setChecked)
        return made

    def hitButton(self, pos: object) -> bool:
        return True

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, is_on = theme.colors, self.isChecked()
        track = QRectF(self.width() - px(34), (self.height() - px(18)) / 2, px(32), px(18))
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(colors.text))
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            painter.drawText(QRect(0, 0, int(track.left()), self.height()), LEFT, self.text())
            painter.setPen(QPen(QColor(colors.text), 1.5) if self.hasFocus() else QPen(Qt.PenStyle.NoPen))
            painter.setBrush(QColor(colors.accent if is_on else colors.faint))
            painter.drawRoundedRect(track, px(9), px(9))
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor("white"))
            knob = QPointF(track.right() - px(9) if is_on else track.left() + px(9), track.center().y())
            painter.drawEllipse(knob, px(7), px(7))


class Tick(QCheckBox):
    """Its text is shortened to fit."""

    def __init__(self, text: str, *, ticked: bool = False) -> None:
        super().__init__()
        self.setAccessibleName(text)
        self.setChecked(ticked)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(px(26))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def hitButton(self, pos: object) -> bool:
        return True

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, box = theme.colors, QRect(1, (self.height() - px(16)) // 2, px(16), px(16))
        words = self.rect().adjusted(px(25), 0, 0, 0)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            edge = colors.text if self.hasFocus() else colors.accent if self.isChecked() else colors.faint
            painter.setPen(QPen(QColor(edge), 1.5))
            painter.setBrush(QColor(colors.accent) if self.isChecked() else Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(box, px(4), px(4))
            if self.isChecked():
                painter.drawPixmap(box, glyphs.pixmap("check", colors.on_accent, px(16), self.devicePixelRatioF()))
            painter.setPen(QColor(colors.text))
            shown = self.fontMetrics().elidedText(self.accessibleName(), Qt.TextElideMode.ElideMiddle, words.width())
            painter.drawText(words, LEFT | Qt.TextFlag.TextSingleLine, shown)


class Fold(QWidget):
    """A title that shows or hides what is under it."""

    def __init__(self, title: str, layout: QLayout) -> None:
        super().__init__()
        self.content = frame("", layout)
        self.content.hide()
        self.button = GlyphButton("forward", title, self._toggle, titled=True)
        self.setLayout(column(row(self.button, None), self.content, gap=4))

    def _toggle(self) -> None:
        opens = self.content.isHidden()
        self.content.setVisible(opens)
        self.button.set_face("down" if opens else "forward", self.button.accessibleName())


def scrolling(content: QWidget) -> QScrollArea:
    """Up and down only."""
    content.setObjectName("page")
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    return area


class Segments(QFrame):
    """One of a few choices, all in view."""

    def __init__(self, name: str, titles: Sequence[str], chosen: Callable[[int], object]) -> None:
        super().__init__()
        self.setObjectName("segments")
        self.setAccessibleName(name)
        self.buttons = [QPushButton(title) for title in titles]
        self._group = QButtonGroup(self)
        for index, each in enumerate(self.buttons):
            each.setProperty("kind", "segment")
            each.setCheckable(True)
            each.setAutoDefault(False)
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self._group.addButton(each, index)
        self._group.idClicked.connect(chosen)
        self.setLayout(row(*self.buttons, gap=2, margins=(2, 2)))
        self.select(0)

    @property
    def index(self) -> int:
        return self._group.checkedId()

    def select(self, index: int) -> None:
        self.buttons[index].setChecked(True)


class _Slider(QSlider):
    """A click puts the handle under the mouse, and the wheel scrolls the panel instead of changing the value."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            place, span = round(event.position().x()) - px(7), self.width() - px(14)
            self.setValue(QStyle.sliderValueFromPosition(self.minimum(), self.maximum(), place, span))
        super().mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class FractionSlider(QWidget):
    """From 0 to 1 in hundredths, with its name and value above it."""

    def __init__(self, name: str, hint: str, moved: Callable[[float], object], *, least: float = 0) -> None:
        super().__init__()
        self.slider = _Slider(Qt.Orientation.Horizontal)
        self.slider.setRange(round(least * 100), 100)
        self.slider.setPageStep(5)
        self.slider.setAccessibleName(name)
        self.slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.slider.valueChanged.connect(lambda value: moved(value / 100))
        self._value = label("", "muted")
        self.setToolTip(hint)
        self.setLayout(column(row(label(name), None, self._value), self.slider, gap=2))

    def show_value(self, value: float) -> None:
        self._value.setText(f"{value:.2f}" if value == round(value, 2) else f"{value:g}")
        self.slider.blockSignals(True)
        self.slider.setValue(round(value * 100))
        self.slider.blockSignals(False)


class Ticker(QLabel):
    """One line of changing text. It is shortened to fit, and never makes its neighbours move."""

    def __init__(self, name: str, tone: str = "muted", size: float = 12) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("tone", tone)
        self.setFont(theme.font(size))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
            painter.drawText(self.rect(), self.alignment() | Qt.TextFlag.TextSingleLine, shown)
