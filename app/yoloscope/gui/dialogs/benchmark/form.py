"""What to measure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from yoloscope.catalog import store
from yoloscope.catalog.titles import model_title
from yoloscope.errors import InputError
from yoloscope.gui.dialogs.questions import DATASET_FILES, ask_file
from yoloscope.gui.widgets.controls import Checkbox, Expander, SegmentedControl, button
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.text import heading, tooltip
from yoloscope.model.options import ModelOptions
from yoloscope.option_parsers import parse_input_size
from yoloscope.sources.opening import DEMO
from yoloscope.system.folders import user_path
from yoloscope.tools.bench.benchmark import BenchmarkPlan
from yoloscope.tools.bench.cells import Device
from yoloscope.tools.bench.machine import describe_machine

_TICKS_IN_A_ROW = 3
_SECONDS = {"Quick": 2, "Normal": 6, "Thorough": 20}
_CAMERA_RATES = (5, 10, 15, 30)
_PRECISIONS = {
    "f32": "Full precision",
    "f16": "Half precision",
    "bf16": "Half precision",
    "int8": "Whole numbers, in a quantised model or copy",
}


@dataclass(frozen=True)
class Choices:
    devices: Sequence[Device]
    models: Sequence[str]
    """Those that need no download."""


def find_choices() -> Choices:
    """Find the devices and models to offer.

    It loads drivers and reads the disk, so it does not belong on the GUI thread.
    """
    models = [*(model.name for model in store.downloads()), *map(str, store.local_models())]
    return Choices([device for device in describe_machine().devices if device.precisions], models)


class Form(QWidget):
    def __init__(
        self,
        model: str | None,
        options: ModelOptions,
        source: str | None,
        aspect: Fraction | None,
        pick_model: Callable[[], None],
    ) -> None:
        super().__init__()
        self._model, self._options, self._source = model, options, source or DEMO
        self._aspect = aspect
        self.models: dict[str | None, Checkbox] = {}
        self.devices: dict[str, Checkbox] = {}
        self.precisions: dict[str, Checkbox] = {}
        self._model_list, self._device_grid, self._precision_grid = column(gap=0), QGridLayout(), QGridLayout()
        self.add_model(model, ticked=True)
        self.add = button("Add…", pick_model, "quiet")
        self.add.setAccessibleName("Add a model")
        self.sizes = QLineEdit(placeholderText="A few, and INT8")
        self.sizes.setAccessibleName("Input sizes")
        self.sizes.setToolTip("auto, export, N or WxH, with commas between them. Leave it empty to try a few")
        self.data = QLineEdit(placeholderText="None")
        self.data.setAccessibleName("Data set")
        self.data.setToolTip("A data.yaml, a folder or a COCO file. With one, accuracy is mAP on its labels")
        choose_data = button("Choose…", self._choose_data, "quiet")
        choose_data.setAccessibleName("Choose a data set")
        self.frames = SegmentedControl("Pictures", ("This source", "Demo clip"), lambda _: None)
        self.length = SegmentedControl("How long", list(_SECONDS), lambda _: None)
        self.length.select(1)
        for each, seconds in zip(self.length.buttons, _SECONDS.values(), strict=True):
            each.setToolTip(f"{seconds} seconds for each row")
        self.rate = SegmentedControl("Each camera’s FPS", [str(fps) for fps in _CAMERA_RATES], lambda _: None)
        self.rate.setToolTip("The answer is the most accurate row that keeps up with this rate")
        self.rate.select(len(_CAMERA_RATES) - 1)
        pictures = () if self._source == DEMO else (4, heading("Pictures"), self.frames)
        rate = heading("FPS that each camera needs"), self.rate
        sizes = heading("Input sizes"), self.sizes
        data = row(heading("Data set"), None, choose_data), self.data
        more = column(heading("How long"), self.length, 4, *sizes, 4, *data, *pictures, gap=5)
        self.more = Expander("More choices", more)
        models = row(heading("Models"), None, self.add), self._model_list
        hardware = heading("Devices"), self._device_grid, 8, heading("Precisions"), self._precision_grid
        self.setLayout(column(*models, 8, *hardware, 8, *rate, 8, self.more, None, gap=3, margins=(16, 14)))

    def add_model(self, name: str | None, *, ticked: bool) -> None:
        if name not in self.models:
            self.models[name] = tick = Checkbox("The default model" if name is None else model_title(name))
            tick.setToolTip(tooltip(name or ""))
            self._model_list.addWidget(tick)
        if ticked:
            self.models[name].setChecked(True)

    def offer(self, choices: Choices) -> None:
        for name in choices.models:
            self.add_model(name, ticked=False)
        devices = {device.name: device.full_name for device in choices.devices}
        precisions = {name: _PRECISIONS.get(name, "") for device in choices.devices for name in device.precisions}
        for tips, ticks, grid in (
            (devices, self.devices, self._device_grid),
            (precisions, self.precisions, self._precision_grid),
        ):
            grid.setVerticalSpacing(0)
            for position, (name, tip) in enumerate(tips.items()):
                ticks[name] = Checkbox(name, ticked=True)
                ticks[name].setToolTip(tooltip(tip))
                grid.addWidget(ticks[name], *divmod(position, _TICKS_IN_A_ROW))
            for place in range(_TICKS_IN_A_ROW):
                grid.setColumnStretch(place, 1)
        order = [self.add, *self.models.values(), *self.devices.values(), *self.precisions.values()]
        order += *self.rate.buttons, self.more.button
        for before, after in pairwise(order):
            self.setTabOrder(before, after)

    def plan(self) -> BenchmarkPlan:
        """Raises InputError where something is missing or mistyped."""
        models = [name for name, tick in self.models.items() if tick.isChecked()]
        devices, precisions = (
            [name for name, tick in ticks.items() if tick.isChecked()] for ticks in (self.devices, self.precisions)
        )
        for kind, chosen in (("model", models), ("device", devices), ("precision", precisions)):
            if not chosen:
                raise InputError(f"No {kind} is ticked.", "Tick at least one.")
        sizes = [parse_input_size(word) for word in self.sizes.text().split(",") if word.strip()]
        # Labels or a head that were given for the window's model would be wrong for another.
        own = {name: ModelOptions() for name in models if name != self._model}
        source, seconds = DEMO if self.frames.index else self._source, list(_SECONDS.values())[self.length.index]
        # With none named, each device runs those that it has, and no note is made of the others.
        precisions = [] if len(precisions) == len(self.precisions) else precisions
        data = self.data.text().strip()
        return BenchmarkPlan(
            models,
            devices,
            precisions,
            sizes,
            source,
            seconds,
            options=self._options,
            own=own,
            fps=_CAMERA_RATES[self.rate.index],
            data=user_path(data) if data else None,
            aspect=None if source == DEMO else self._aspect,
        )

    def take_over(self, earlier: "Form") -> None:
        """Keep the models and the choices of an earlier form."""
        for name, tick in earlier.models.items():
            if tick.isChecked() and name != earlier._model:
                self.add_model(name, ticked=True)
        self.sizes.setText(earlier.sizes.text())
        self.data.setText(earlier.data.text())
        self.rate.select(earlier.rate.index)
        self.length.select(earlier.length.index)

    def _choose_data(self) -> None:
        ask_file(self, "Choose a data set", DATASET_FILES, lambda path: self.data.setText(str(path)))
