"""The cameras and devices that the menus offer. Asking a driver can be slow, so it happens in the background."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu

from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.widgets.dropdown import add_choice, add_heading
from yoloscope.gui.widgets.qt_bridge import QtBridge
from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.core import core
from yoloscope.option_parsers import parse_input_size
from yoloscope.sources.camera.discovery import CameraInfo, list_cameras

_INPUT_SIZES = {"auto": "Fit to the source", "export": "As exported"} | {
    str(side): f"{side} × {side}" for side in (320, 416, 512, 640, 960, 1280)
}


class Hardware:
    def __init__(self, bridge: QtBridge) -> None:
        self.cameras: list[CameraInfo] = []
        self.devices: dict[str, tuple[str, list[str]]] = {}
        """For each, its full name and its precisions."""
        self._bridge = bridge
        bridge.fetch("devices", _describe_devices, self.devices.update)
        self.look_for_cameras(lambda: None)

    def look_for_cameras(self, changed: Callable[[], None]) -> None:
        def note(cameras: list[CameraInfo]) -> None:
            if cameras != self.cameras:
                self.cameras = cameras
                changed()

        self._bridge.fetch("cameras", list_cameras, note)

    def precisions(self, device: str, loaded: LoadedModel | None) -> list[str]:
        """Those that this model can run at."""
        is_quantised = loaded is not None and loaded.model.spec.quantised
        return [precision for precision in self.devices[device][1] if is_quantised or precision != "int8"]

    def fill_devices(
        self, menu: QMenu, loaded: LoadedModel | None, options: ModelOptions, change: Callable[..., None]
    ) -> None:
        """`change` takes fields of ModelOptions."""
        device = options.device.upper()
        add_heading(menu, "Device")
        names = {"AUTO": "the best that works"} | {name: full_name for name, (full_name, _) in self.devices.items()}
        for name, about in names.items():
            add_choice(
                menu, f"{name} · {about}", partial(change, device=name, precision="auto"), current=name == device
            )
        add_heading(menu, "Precision")
        usable = [self.precisions(name, loaded) for name in self.devices if device in ("AUTO", name)]
        for precision in ("auto", *dict.fromkeys(each for precisions in usable for each in precisions)):
            title = "The device’s own" if precision == "auto" else precision
            add_choice(menu, title, partial(change, precision=precision), current=precision == options.precision)
        menu.addSeparator()
        sizes = menu.addMenu("Input size")
        for word, title in _INPUT_SIZES.items():
            size = parse_input_size(word)
            add_choice(sizes, title, partial(change, input_size=size), current=size == options.input_size)


def _describe_devices() -> dict[str, tuple[str, list[str]]]:
    described = {}
    for name in devices.present():
        try:
            described[name] = (
                str(core().get_property(name, "FULL_DEVICE_NAME")).strip(),
                devices.precisions(name, quantised=True),
            )
        except RuntimeError:
            described[name] = "it does not answer", []
    return described
