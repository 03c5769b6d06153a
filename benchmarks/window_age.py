"""The real window on the virtual webcam: its rates, and the age of what it shows, as JSON.

Ages come from the stamp that the rig burns into each frame, and include the camera's 33 ms of transfer. The age at
paint is taken once Qt has handed the picture to the X server.

`--alternate N` makes N pairs of runs in one window: with every frame shown, and with only the inferred ones, as blur
has it. The last line then holds the medians against the targets, which are for a model that manages 10 FPS: choose
an `--input-size` that slows it down to that.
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
LEAST_SHOWN_FPS, MOST_AGE_MS, LEAST_KEPT_SHARE = 29, 70, 0.8


def against_targets(reports: list[dict]) -> dict:
    def median(key: str, *, smooth: bool) -> float:
        return statistics.median(report[key] for report in reports if report["smooth"] == smooth)

    shown_fps, age_ms = median("shown_fps", smooth=True), median("age_at_paint_ms", smooth=True)
    kept_share = median("fps", smooth=True) / median("fps", smooth=False)
    return {
        "model_fps_alone": median("fps", smooth=False),
        "age_when_waiting_ms": median("age_at_paint_ms", smooth=False),
        "shown_fps": shown_fps,
        "age_at_paint_ms": age_ms,
        "kept_share": round(kept_share, 2),
        "meets_targets": shown_fps >= LEAST_SHOWN_FPS and age_ms <= MOST_AGE_MS and kept_share >= LEAST_KEPT_SHARE,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="yolo11n-seg-ir-dynamic")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--camera-mode", default="1280x720@30")
    parser.add_argument("--device", default="AUTO")
    parser.add_argument("--input-size", default="auto")
    parser.add_argument("--alternate", type=int, default=0)
    parser.add_argument("--cameras", type=int, default=1, help="up to 4, as a grid; the figures are of the last")
    parser.add_argument("--video", type=Path, default=SHARED / "videos" / "campus-1080p.mp4")
    arguments = parser.parse_args()
    enter_rig(webcam=arguments.video, webcams=arguments.cameras)

    from PySide6.QtCore import QTimer

    from yoloscope.gui.shell.window import Window
    from yoloscope.gui.state.presenter import RenderedFrame

    sys.path.insert(0, str(SHARED / "virtual-webcam"))
    import stamp

    reports = []
    every = 1 + int(arguments.seconds * 30 / MOST_STAMPS)

    def measure(window: Window, *, is_smooth: bool) -> Script:
        feed = window.session.sources.feed
        painted_at, samples, result_ages = [], [], []

        def note(shown: RenderedFrame) -> None:
            painted_at.append(time.monotonic())
            if len(painted_at) % every == 0:  # Stamps are read afterwards, so as not to slow what is measured.
                samples.append((shown.pictures[0], painted_at[-1]))
                result_ages.append(shown.result.age_ms)

        for tile in window.session.tiles:
            tile.sources.feed.player.source.on_frame = tile.presenter.note_camera_frame if is_smooth else None
        yield WARM_UP_SECONDS
        link = window.stage.painted.connect(lambda shown: QTimer.singleShot(0, lambda: note(shown)))
        started_at, cpu_before, results_before = time.monotonic(), time.process_time(), feed.pipeline.stats.frames
        yield arguments.seconds
        window.stage.disconnect(link)
        seconds, shown = time.monotonic() - started_at, window.stage.shown
        cpu_seconds, results = time.process_time() - cpu_before, feed.pipeline.stats.frames - results_before
        summary = feed.timing.summary(time.monotonic())
        captures = ((stamp.identify(picture), at) for picture, at in samples)
        ages = [(at - capture.monotonic) * 1000 for capture, at in captures if capture]
        report = {
            "model": arguments.model,
            "device": shown.panes[0].loaded.place,
            "camera": feed.player.source.description,
            "picture": "x".join(map(str, shown.view.size)),
            "cameras": arguments.cameras,
            "smooth": is_smooth,
            "fps": round(results / seconds, 1),
            "shown_fps": round((len(painted_at) - 1) / (painted_at[-1] - painted_at[0]), 1),
            "age_at_result_ms": round(statistics.median(result_ages), 1),
            "age_at_paint_ms": round(statistics.median(ages), 1),
            "age_at_paint_p95_ms": round(statistics.quantiles(ages, n=20)[-1], 1),
            "stamps": len(ages),
            "stage_ms": {stage: round(milliseconds, 1) for stage, milliseconds in summary.stage_ms.items()},
            "cores": round(cpu_seconds / seconds, 2),
        }
        reports.append(report)
        print(json.dumps(report), flush=True)

    def script(window: Window) -> Script:
        yield from until_detecting(window)
        for number in range(1, arguments.cameras):
            window.session.add_tile()
            window.session.sources.open(str(2 * number), arguments.camera_mode)
            yield from until_detecting(window)
        for is_smooth in [True, False] * arguments.alternate or [True]:
            yield from measure(window, is_smooth=is_smooth)
        if arguments.alternate:
            print(json.dumps(against_targets(reports)))

    options = {"device": arguments.device, "precision": "auto", "input_size": arguments.input_size}
    drive(script, "0", model=model_path(arguments.model), camera_mode=arguments.camera_mode, **options)


if __name__ == "__main__":
    main()
