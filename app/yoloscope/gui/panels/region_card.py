"""The cards of the Counts page: a line or zone with its names and counts, and the ground with its lengths."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QFrame, QLabel, QLineEdit

from yoloscope.gui.panels.objects import toggle_overlay
from yoloscope.gui.state.region_edits import TOPIC
from yoloscope.gui.state.session import Session
from yoloscope.gui.widgets import glyphs, theme
from yoloscope.gui.widgets.controls import GlyphButton, SegmentedControl, Switch
from yoloscope.gui.widgets.layout import column, frame, row
from yoloscope.gui.widgets.plot import series_color
from yoloscope.gui.widgets.text import DOT, ElidedLabel, arrows, label
from yoloscope.gui.widgets.theme import px
from yoloscope.regions import MAX_NAME_CHARACTERS, Ground, Line, Region, Tally, measured_ground

_SPEED_UNITS = "km/h", "mph"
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
    def __init__(
        self, change: Callable[[Region, Region], None], delete: Callable[[Region], None], region: Region
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self.region, self._change = region, change
        self._glyph = QLabel()
        self.name = _field("Name", lambda name: change(self.region, replace(self.region, name=name)))
        self.name.setFont(theme.font(strong=True))
        self.delete = GlyphButton("delete", "Delete", lambda: delete(self.region))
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


class GroundCard(QFrame):
    """Shows the ground's lengths, and how speeds and its grid are drawn."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("card")
        self._session = session
        self._ground: Ground | None = None
        self.lengths = _field("The ground's sides in metres", self._set_lengths)
        self.lengths.setToolTip("Click to correct the lengths")
        self.delete = GlyphButton("delete", "Delete the ground", self._delete)
        self.grid = Switch("Show its grid", lambda _: toggle_overlay(session, "grid"))
        self.unit = SegmentedControl(
            "Unit of speeds", _SPEED_UNITS, lambda index: session.change(speed_unit=_SPEED_UNITS[index])
        )
        head = row(label("Ground", strong=True), self.lengths, self.delete, gap=4)
        self.setLayout(column(head, self.grid, row(label("Speeds in"), None, self.unit), 4, gap=4, margins=(10, 4)))

    def refresh(self) -> None:
        setup, settings = self._session.regions.setup, self._session.settings
        self._ground = ground = setup.ground if setup else None
        self.setVisible(ground is not None)
        self.grid.setChecked("grid" not in settings.hide)
        self.unit.select(_SPEED_UNITS.index(settings.speed_unit or "km/h"))
        if ground and not self.lengths.isModified():
            self.lengths.setText(f"{ground.metres[0]:g} × {ground.metres[1]:g} m")

    def _set_lengths(self, lengths: str) -> None:
        if self._ground:
            with self._session.workers.reporting(TOPIC):
                self._session.regions.put(measured_ground(self._ground.points, lengths))
        self.refresh()

    def _delete(self) -> None:
        if self._ground:
            self._session.regions.delete(self._ground)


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
