"""The real window on the virtual webcam: its rate, and the age of what it shows, as JSON.

Ages come from the stamp that the rig burns into each frame, and include the camera's 33 ms of transfer. The age at
paint is taken once Qt has handed the picture to the X server.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

from window_rig import SHARED, Script, drive, enter_rig, model_path, until_detecting

WARM_UP_SECONDS = 2
MOST_STAMPS = 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="yolo11n-seg-ir-dynamic")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--camera-mode", default="1280x720@30")
    parser.add_argument("--device", default="AUTO")
    parser.add_argument("--video", type=Path, default=SHARED / "videos" / "campus-1080p.mp4")
    arguments = parser.parse_args()
    enter_rig(webcam=arguments.video)

    from PySide6.QtCore import QTimer

    from yoloscope.gui.shell.window import Window
    from yoloscope.gui.state.presenter import RenderedFrame

    sys.path.insert(0, str(SHARED / "virtual-webcam"))
    import stamp

    painted_at, samples = [], []
    every = 1 + int(arguments.seconds * 30 / MOST_STAMPS)

    def note(shown: RenderedFrame) -> None:
        painted_at.append(time.monotonic())
        if len(painted_at) % every == 0:  # Stamps are read afterwards, so as not to slow what is measured.
            result = shown.result
            samples.append((shown.pictures[0], result.frame.captured_at + result.age_ms / 1000, painted_at[-1]))

    def script(window: Window) -> Script:
        yield from until_detecting(window)
        yield WARM_UP_SECONDS
        link = window.stage.painted.connect(lambda shown: QTimer.singleShot(0, lambda: note(shown)))
        started = time.process_time()
        yield arguments.seconds
        window.stage.disconnect(link)
        cpu_seconds, shown = time.process_time() - started, window.stage.shown
        summary = shown.feed.timing.summary(time.monotonic())
        captures = ((stamp.identify(picture), *times) for picture, *times in samples)
        ages = [[(at - capture.monotonic) * 1000 for at in times] for capture, *times in captures if capture]
        at_result, at_paint = zip(*ages, strict=True)
        report = {
            "model": arguments.model,
            "device": shown.panes[0].loaded.place,
            "camera": shown.feed.player.source.description,
            "picture": "x".join(map(str, shown.view.size)),
            "fps": round((len(painted_at) - 1) / (painted_at[-1] - painted_at[0]), 1),
            "age_at_result_ms": round(statistics.median(at_result), 1),
            "age_at_paint_ms": round(statistics.median(at_paint), 1),
            "age_at_paint_p95_ms": round(statistics.quantiles(at_paint, n=20)[-1], 1),
            "stamps": len(ages),
            "stage_ms": {stage: round(milliseconds, 1) for stage, milliseconds in summary.stage_ms.items()},
            "cpu_ms_a_frame": round(cpu_seconds * 1000 / len(painted_at), 1),
        }
        print(json.dumps(report), flush=True)

    options = {"device": arguments.device, "precision": "auto", "input_size": "auto"}
    drive(script, "0", model=model_path(arguments.model), camera_mode=arguments.camera_mode, **options)


if __name__ == "__main__":
    main()
