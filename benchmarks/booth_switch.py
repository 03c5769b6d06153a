"""Times a switch of task in the booth, from the key to the paint of the new model's first result.

    python benchmarks/booth_switch.py [--webcam VIDEO] [--switches 30] [MODEL ...]

The first model is the one that the booth opens with. It also gives the memory before and after the others are loaded.
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from window_rig import Script, drive, enter_rig, model_path, until, until_detecting

if TYPE_CHECKING:
    from yoloscope.gui.shell.window import Window
    from yoloscope.gui.state.presenter import RenderedFrame

TARGET_MS = 300


def memory_mb() -> str:
    return f"{psutil.Process().memory_info().rss / 1e6:.0f} MB"


def measure(window: "Window", models: list[str], switches: int) -> Script:
    from PySide6.QtTest import QTest

    from yoloscope.gui.state.booth import TASKS

    session, booth = window.session, window.booth
    painted_at: dict[str, float] = {}

    def note_paint(shown: "RenderedFrame") -> None:
        if shown.panes[0].loaded:
            painted_at.setdefault(shown.panes[0].loaded.model.task, time.perf_counter())

    yield from until_detecting(window)
    session.change(recent_models=tuple(models))
    yield 2
    print(f"One model: {memory_mb()}")
    window.toggle_booth()
    window.activateWindow()
    yield from until(window, lambda: len(session.model.preloaded) >= len(models))
    yield 2
    print(f"{len(session.model.preloaded)} models, in full screen: {memory_mb()}")
    window.grid.painted.connect(note_paint)
    tasks = [model.task for model in booth.toured()]
    times_ms = []
    for _ in range(switches):
        task = tasks[(tasks.index(booth.current.task) + 1) % len(tasks)]
        painted_at.clear()
        pressed_at = time.perf_counter()
        QTest.keyClick(window.stage, str(TASKS.index(task) + 1))
        yield from until(window, lambda task=task: task in painted_at)
        times_ms.append((painted_at[task] - pressed_at) * 1000)
        yield 0.7
    print(f"After {switches} switches: {memory_mb()}")
    print(f"Median {statistics.median(times_ms):.0f} ms, worst {max(times_ms):.0f} ms. The target is {TARGET_MS} ms.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["yolo26n-seg-ir", "yolo11n-ir", "yolov8n-pose-ir"])
    parser.add_argument("--webcam", type=Path, help="a video to play as a camera, in place of the demo clip")
    parser.add_argument("--switches", type=int, default=30)
    arguments = parser.parse_args()
    enter_rig(webcam=arguments.webcam, screen="1920x1080")
    models = [model_path(name) for name in arguments.models]
    source = "0" if arguments.webcam else "demo"
    drive(lambda window: measure(window, models, arguments.switches), source, model=models[0])


if __name__ == "__main__":
    main()
