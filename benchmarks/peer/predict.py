"""Runs Ultralytics with its defaults, and prints a line for each result. It runs in the peer's own environment."""

import argparse
import json
import os
import statistics
import sys
import time

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", OPENVINO_TELEMETRY_OPTOUT="1")

import cv2
from ultralytics import YOLO

WARM_UP_SECONDS = 3


def on_file(model: YOLO, source: str, frames: int | None, draw: bool) -> None:
    for count, result in enumerate(model.predict(source, stream=True, verbose=False), 1):
        if draw:
            result.plot()
        print(json.dumps({"objects": len(result)}), flush=True)
        if count == frames:
            break


def on_webcam(model: YOLO, rig: str, seconds: float) -> None:
    """Ultralytics has no option for a camera's mode, so the capture that it opens is set to ours."""
    sys.path.insert(0, rig)
    import stamp

    plain_capture = cv2.VideoCapture

    def capture_in_mode(source: int) -> cv2.VideoCapture:
        capture = plain_capture(source)
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, 1280)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, 720)
        capture.set(cv2.CAP_PROP_FPS, 30)
        return capture

    cv2.VideoCapture = capture_in_mode
    ages, first = [], None
    for result in model.predict(0, stream=True, verbose=False):
        now = time.monotonic()
        first = first or now
        if now - first > WARM_UP_SECONDS + seconds:
            break
        if now - first > WARM_UP_SECONDS:
            ages.append(stamp.age(result.orig_img, at=now))
    assert result.orig_img.shape[:2] == (720, 1280)
    print(json.dumps({"fps": len(ages) / seconds, "age_ms": 1000 * statistics.median(filter(None, ages))}), flush=True)
    os._exit(0)  # its capture thread does not end by itself


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("source", help="a video, or with --seconds the folder of the virtual webcam")
    parser.add_argument("--frames", type=int)
    parser.add_argument("--draw", action="store_true")
    parser.add_argument("--seconds", type=float)
    arguments = parser.parse_args()
    model = YOLO(arguments.model)
    if arguments.seconds:
        on_webcam(model, arguments.source, arguments.seconds)
    on_file(model, arguments.source, arguments.frames, arguments.draw)


if __name__ == "__main__":
    main()
