"""One line or zone in the Counts page: its names, and what it has counted."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QFrame, QLabel, QLineEdit

from yoloscope.gui.widgets import glyphs, theme
from yoloscope.gui.widgets.controls import GlyphButton
from yoloscope.gui.widgets.layout import column, frame, row
from yoloscope.gui.widgets.plot import series_color
from yoloscope.gui.widgets.text import DOT, ElidedLabel, arrows, label
from yoloscope.gui.widgets.theme import px
from yoloscope.regions import MAX_NAME_CHARACTERS, Line, Region, Tally

_OPPOSITES = {"in": "out", "out": "in", "up": "down", "down": "up", "entry": "exit", "exit": "entry"}


def named_side(line: Line, index: int, name: str) -> Line:
    """A line names both sides or neither, so the first name brings one for the other side. Repeating it swaps them."""
    if not name:
        return replace(line, sides=None)
    other = _OPPOSITES.get(name.lower(), "back" if name != "back" else "forth")
    if line.sides:
        other = line.sides[index] if name == line.sides[1 - index] else line.sides[1 - index]
    return replace(line, sides=(other, name) if index else (name, other))


class RegionCard(QFrame):
    def __init__(self, change: Callable[[Region, Region], None], delete: Callable[[str], None], region: Region) -> None:
        super().__init__()
        self.setObjectName("card")
        self.region, self._change = region, change
        self._glyph = QLabel()
        self.name = _field("Name", lambda name: change(self.region, replace(self.region, name=name)))
        self.name.setFont(theme.font(strong=True))
        self.delete = GlyphButton("delete", "Delete", lambda: delete(self.region.name))
        self.arrows = [label("", "muted", size=15) for _ in range(2)]
        self.sides = [_field("Name this side", partial(self._name_side, index)) for index in range(2)]
        self.crossings = [label("0", size=17, strong=True) for _ in range(2)]
        for arrow in self.arrows:
            arrow.setFixedWidth(px(16))
        ways = (row(*parts, 6, gap=4) for parts in zip(self.arrows, self.sides, self.crossings, strict=True))
        self._ways = frame("", column(*ways, gap=0))
        self.figures, self.classes = ElidedLabel("Counts", "text", 13), ElidedLabel("Counts by class")
        self.fields = self.name, *self.sides
        head = row(self._glyph, self.name, self.delete, gap=4)
        self.setLayout(column(head, self._ways, self.figures, self.classes, 4, gap=2, margins=(10, 4)))

    def show_region(self, region: Region, index: int, *, mirror: bool) -> None:
        is_another, self.region = region.points != self.region.points, region
        glyph = "line" if isinstance(region, Line) else "zone"
        self._glyph.setPixmap(glyphs.pixmap(glyph, series_color(index).name(), px(16), self.devicePixelRatioF()))
        self._ways.setVisible(isinstance(region, Line))
        self.figures.setVisible(not isinstance(region, Line))
        sides = "", ""
        if isinstance(region, Line):
            sides = region.sides or sides
            for shown, field, arrow in zip(self.arrows, self.sides, arrows(region, mirror=mirror), strict=True):
                shown.setText(arrow)
                field.setAccessibleName(f"Name of the side {arrow}")
        for field, text in zip(self.fields, (region.name, *sides), strict=True):
            if field.text() != text and (is_another or not field.isModified()):
                field.setText(text)

    def show_tally(self, tally: Tally) -> None:
        if isinstance(tally.region, Line):
            by_class = Counter(tally.left) + Counter(tally.right)
            for shown, counts in zip(self.crossings, (tally.left, tally.right), strict=True):
                shown.setText(f"{sum(counts.values()):,}")
        else:
            by_class = +Counter(tally.entries)
            figures = [f"{sum(tally.inside.values())} inside", f"{by_class.total()} entered"]
            figures += [f"{tally.seconds / by_class.total():.1f} s each"] if by_class else []
            self.figures.setText(DOT.join(figures))
        self.classes.setText(", ".join(f"{name} {count}" for name, count in by_class.most_common()) or "Nothing yet")

    def _name_side(self, index: int, name: str) -> None:
        if isinstance(self.region, Line):
            self._change(self.region, named_side(self.region, index, name))


def _field(name: str, edited: Callable[[str], None]) -> QLineEdit:
    def finish() -> None:
        if field.isModified():
            field.setModified(False)
            edited(field.text().strip())

    field = QLineEdit()
    field.setAccessibleName(name)
    field.setPlaceholderText(name)
    field.setToolTip("Click to rename")
    field.setMaxLength(MAX_NAME_CHARACTERS)
    field.editingFinished.connect(finish)
    field.returnPressed.connect(field.clearFocus)
    return field
