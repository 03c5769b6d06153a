"""Thresholds, overlays and classes."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QLineEdit, QPushButton

from yoloscope.gui.panels.class_list import ClassList
from yoloscope.gui.panels.side import Page
from yoloscope.gui.state.session import Session
from yoloscope.gui.widgets.controls import FractionSlider, button
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.text import heading, label
from yoloscope.gui.widgets.theme import px

_OVERLAYS = ("boxes", "masks", "labels", "scores", "skeletons", "trails")


class ObjectsPage(Page):
    title = "Objects"

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.confidence = FractionSlider(
            "Confidence", "The lowest score that is shown", lambda value: session.change(conf=value), least=0.01
        )
        self.overlap = FractionSlider(
            "Overlap", "Of two boxes that overlap more, the weaker is dropped", lambda value: session.change(iou=value)
        )
        self.opacity = FractionSlider("Mask opacity", "", lambda value: session.change(mask_opacity=value))
        self.overlays: dict[str, QPushButton] = {}
        chips = QGridLayout()
        chips.setSpacing(px(5))
        for index, name in enumerate(_OVERLAYS):
            self.overlays[name] = chip = button(name.capitalize(), partial(toggle_overlay, session, name), "chip")
            chip.setCheckable(True)
            chips.addWidget(chip, *divmod(index, 3))
            chips.setColumnStretch(index % 3, 1)
        self.classes = ClassList(session)
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search classes")
        self.search.setAccessibleName("Search classes")
        self.search.textChanged.connect(self.classes.rows.search)
        self._filtered = label("", "muted", size=12)
        self.all = button("All", lambda: session.change(classes=None), "quiet")
        self.none = button("None", lambda: session.change(classes=()), "quiet")
        classes_head = row(heading("Classes"), 6, self._filtered, None, self.all, self.none, gap=0)
        parts = (self.confidence, self.overlap, 2, heading("Overlays"), chips, self.opacity, classes_head, self.search)
        layout = column(*parts, self.classes, gap=7, margins=(14, 10))
        layout.setStretchFactor(self.classes, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        settings, loaded = self._session.settings, self._session.model.loaded
        head = loaded.model.spec.head if loaded else None
        task = head.task if head else None
        self.confidence.show_value(settings.conf)
        self.confidence.setEnabled(task != "classify")
        self.overlap.show_value(settings.iou if settings.iou is not None else head.default_iou if head else 0.7)
        self.overlap.setEnabled(not (head and (head.suppressed or task == "classify")))
        self.opacity.show_value(settings.mask_opacity)
        self.opacity.setVisible(task in (None, "segment"))
        for name, chip in self.overlays.items():
            chip.setChecked(name not in settings.hide)
        self.classes.rows.refresh()
        chosen, total = self.classes.rows.chosen, len(loaded.model.labels) if loaded else 0
        self._filtered.setText("" if chosen is None else f"{len(chosen)} of {total}" if total else str(len(chosen)))

    def follow(self) -> None:
        self.classes.follow()


def toggle_overlay(session: Session, name: str) -> None:
    session.change(hide=tuple(sorted({*session.settings.hide} ^ {name})))
