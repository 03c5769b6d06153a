"""A slider for a fraction, and a progress bar."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import (
    QProgressBar,
    QSlider,
    QStyle,
    QWidget,
)

from yoloscope.gui.widgets.labels import label
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.theme import px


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


def progress_bar() -> QProgressBar:
    made = QProgressBar(textVisible=False)
    made.setFixedHeight(px(4))
    made.setAccessibleName("Progress")
    return made
