"""Makes the pictures in docs/images from the demo clip. It needs no display, and leaves your settings alone.

They show real rates, so let nothing else run meanwhile.

python scripts/make_screenshots.py [--model MODEL] [--second MODEL]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PIL import ImageQt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from yoloscope.catalog.resolving import resolve
from yoloscope.config import Config
from yoloscope.gui.dialogs.model_picker import ModelPicker
from yoloscope.gui.shell.window import Window
from yoloscope.gui.state.configs import Launch, start
from yoloscope.gui.state.model_slot import ModelRequest
from yoloscope.gui.state.session import Session
from yoloscope.model.options import ModelOptions
from yoloscope.regions import Ground, IgnoredArea, Zone

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
SHARE_OF_CLIP = 0.42


def wait(window: Window, condition: Callable[[], object]) -> None:
    while not condition():
        if errors := [message.text for message in window.session.notifications.messages if message.kind == "error"]:
            raise SystemExit(errors[0])
        QApplication.processEvents()
        time.sleep(0.005)


def play_to(window: Window, share: float) -> None:
    """Round the loop if need be, so that rates and counts are real."""
    frames = window.session.player.source.frame_count
    wait(window, lambda: window.stage.shown.position < frames * 0.2)
    wait(window, lambda: window.stage.shown.position >= frames * share)


def save(window: Window, widget: QWidget, name: str) -> None:
    window.session.notifications.expire(float("inf"))
    window.refresh()
    QApplication.processEvents()
    picture = ImageQt.fromqpixmap(widget.grab()).convert("RGB")
    picture.save(IMAGES / name, **({"optimize": True} if name.endswith(".png") else {"quality": 88}))


def photograph(window: Window, second: str) -> None:
    session = window.session
    wait(window, lambda: window.stage.shown and window.stage.shown.panes[0].loaded)
    play_to(window, SHARE_OF_CLIP)
    save(window, window, "window.png")

    session.regions.add(Zone, [(610, 290), (930, 290), (930, 524), (610, 524)], "shelf")
    session.change(theme="light", mask_opacity=0.15)
    window.show_page(window.counts)
    play_to(window, 0.9)
    save(window, window, "counting.webp")

    session.regions.delete(session.regions.all[-1])
    session.regions.put(Ground(((80, 280), (880, 280), (880, 520), (80, 520)), (10, 3)))
    session.regions.put(IgnoredArea(((20, 20), (400, 20), (400, 265), (20, 265))))
    session.change(theme="dark")
    play_to(window, SHARE_OF_CLIP)
    save(window, window, "speeds.webp")

    for shape in session.regions.shapes:
        session.regions.delete(shape)
    session.change(mask_opacity=0.4)
    session.compare_model.load(ModelRequest(second, ModelOptions()))
    window.show_page(window.timing)
    wait(window, lambda: len(window.stage.shown.panes) == 2)
    play_to(window, SHARE_OF_CLIP)
    save(window, window, "compare.webp")

    session.change(recent_models=())  # They would show this machine's paths.
    window.dialog_actions.choose_model()
    picker = window.findChild(ModelPicker)
    wait(window, lambda: picker.current)
    QTest.keyClicks(picker.search, "yolo11")
    picker.resize(800, 420)
    save(window, picker, "models.webp")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="yolo11n-seg")
    parser.add_argument("--second", default="yolov5n", help="the model that it is compared with")
    arguments = parser.parse_args()
    model, second = (str(resolve(name).path) for name in (arguments.model, arguments.second))
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(YOLOSCOPE_HOME=home, QT_QPA_PLATFORM="offscreen")
        application, session = QApplication([]), Session()
        try:
            start(session, Launch(Config(model=model), (Config(source="demo", model=model),)))
            window = Window(session)
            window.resize(1280, 700)
            window.show()
            photograph(window, second)
        finally:
            session.close()
            application.closeAllWindows()


if __name__ == "__main__":
    main()
