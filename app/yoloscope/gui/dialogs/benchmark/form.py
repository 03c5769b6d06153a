"""What to measure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from yoloscope.catalog import store
from yoloscope.catalog.titles import model_title
from yoloscope.errors import InputError
from yoloscope.gui.dialogs.benchmark.text import plain_tip
from yoloscope.gui.dialogs.questions import MODEL_FILES, ask_files
from yoloscope.model.options import ModelOptions, format_input_size, parse_input_size
from yoloscope.tools.bench.benchmark import Plan
from yoloscope.tools.bench.cells import Device
from yoloscope.tools.bench.columns import short_name
from yoloscope.tools.bench.machine import describe_machine

_NAME = Qt.ItemDataRole.UserRole
_BOXES_IN_A_ROW = 3


@dataclass(frozen=True)
class Offers:
    devices: Sequence[Device]
    models: Sequence[str]
    """Those that need no download."""


def find_offers() -> Offers:
    """It loads drivers and reads the disk, so it does not belong on the GUI thread."""
    models = [*(model.name for model in store.downloads()), *map(str, store.local_models())]
    return Offers([device for device in describe_machine().devices if device.precisions], models)


class Form(QWidget):
    def __init__(self, model: str | None, options: ModelOptions, source: str | None) -> None:
        super().__init__()
        self._model, self._options = model, options
        self.models = QListWidget()
        self.models.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.models.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.models.setMinimumHeight(self.fontMetrics().height() * 3)
        self.models.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.add_model(model, checked=True)
        add = QPushButton("A&dd…", autoDefault=False)
        add.setAccessibleName("Add a model file")
        add.clicked.connect(self._browse)
        self.devices: dict[str, QCheckBox] = {}
        self.precisions: dict[str, QCheckBox] = {}
        self._device_grid, self._precision_grid = QGridLayout(), QGridLayout()
        self.sizes = QLineEdit(format_input_size(options.input_size), placeholderText="auto, 320, 640x384")
        self.sizes.setToolTip("auto, export, N or WxH, with commas between them")
        self.source = QComboBox(minimumContentsLength=8)
        self.source.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.source.addItem("Demo clip", "demo")
        if source and source != "demo":
            self.source.addItem(short_name(source), source)
            self.source.setCurrentIndex(1)
        self.seconds = QSpinBox(minimum=1, maximum=600, value=6, suffix=" s")

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        heading = QHBoxLayout()
        heading.addWidget(_label("&Models", self.models), 1)
        heading.addWidget(add)
        layout.addLayout(heading)
        layout.addWidget(self.models, 1)
        for title, grid in (("Devices", self._device_grid), ("Precisions", self._precision_grid)):
            layout.addWidget(QLabel(title))
            layout.addLayout(grid)
        rest = QGridLayout()
        rest.setColumnStretch(1, 1)
        for row, (title, field) in enumerate(
            (("&Input sizes", self.sizes), ("&Frames", self.source), ("&Time a row", self.seconds))
        ):
            rest.addWidget(_label(title, field), row, 0)
            rest.addWidget(field, row, 1)
        layout.addLayout(rest)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetMinimumSize)

    def add_model(self, name: str | None, *, checked: bool) -> None:
        item = next((item for item in self._model_items() if item.data(_NAME) == name), None)
        if item is None:
            item = QListWidgetItem("The default model" if name is None else model_title(name), self.models)
            item.setData(_NAME, name)
            item.setToolTip(plain_tip(name or ""))
            item.setCheckState(Qt.CheckState.Unchecked)
        if checked:
            item.setCheckState(Qt.CheckState.Checked)

    def offer(self, offers: Offers) -> None:
        for name in offers.models:
            self.add_model(name, checked=False)
        tips = {device.name: device.full_name for device in offers.devices}
        precisions = {precision: "" for device in offers.devices for precision in device.precisions}
        for kind, names, boxes, grid in (
            ("Device", tips, self.devices, self._device_grid),
            ("Precision", precisions, self.precisions, self._precision_grid),
        ):
            for position, (name, tip) in enumerate(names.items()):
                boxes[name] = box = QCheckBox(name)
                box.setChecked(True)
                box.setAccessibleName(f"{kind} {name}")
                box.setToolTip(plain_tip(tip))
                grid.addWidget(box, *divmod(position, _BOXES_IN_A_ROW))
            for column in range(_BOXES_IN_A_ROW):
                grid.setColumnStretch(column, 1)
        order = [self.models, *self.devices.values(), *self.precisions.values(), self.sizes]
        for before, after in pairwise(order):
            self.setTabOrder(before, after)

    def plan(self) -> Plan:
        """Raises InputError where something is missing or mistyped."""
        models = [item.data(_NAME) for item in self._model_items() if item.checkState() == Qt.CheckState.Checked]
        devices, precisions = (
            [n for n, box in of.items() if box.isChecked()] for of in (self.devices, self.precisions)
        )
        for kind, chosen in (("model", models), ("device", devices), ("precision", precisions)):
            if not chosen:
                raise InputError(f"No {kind} is ticked.", "Tick at least one.")
        sizes = [parse_input_size(word) for word in self.sizes.text().split(",") if word.strip()]
        # Labels or a head that were given for the window's model would be wrong for another.
        own = {name: ModelOptions() for name in models if name != self._model}
        source, seconds = self.source.currentData(), self.seconds.value()
        return Plan(models, devices, precisions, sizes or ["auto"], source, seconds, options=self._options, own=own)

    def _model_items(self) -> list[QListWidgetItem]:
        return [self.models.item(row) for row in range(self.models.count())]

    def _browse(self) -> None:
        ask_files(self, "Add models", MODEL_FILES, lambda path: self.add_model(str(path), checked=True))


def _label(text: str, field: QWidget) -> QLabel:
    label = QLabel(text)
    label.setBuddy(field)
    field.setAccessibleName(text.replace("&", ""))
    return label
