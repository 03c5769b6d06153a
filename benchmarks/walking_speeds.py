"""Walking speeds from --ground against the labels' places on the ground, with and without --skip-still.

    python benchmarks/walking_speeds.py [--model FOLDER] [--fps 10 5]

Each tracked person is paired with a labelled one, frame by frame. The true speed is that of a straight line through the
label's places in the last 1.5 s. A second figure takes the second around the frame instead, which adds the lag of a
speed that can only look back. Walking is at least 0.5 m/s. The exit code is 1 if vtest.avi misses its target.
"""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

import yoloscope
from yoloscope.analytics.greedy import greedy_pairs
from yoloscope.results import Result, box_ious

SHARED = Path(__file__).resolve().parent.parent.parent / "shared"
TUD = SHARED / "tracking" / "more" / "TUD-Stadtmitte"
VTEST_GROUND = "502.5,411.8,733.7,231.3,435.3,202,120.6,334.9=12x8"
WALKING_MS = 0.5
MOST_MEDIAN, MOST_NINE_IN_TEN = 0.06, 0.20

Table = NDArray[np.float64]
"""Labels are MOTChallenge's rows: frame (from 1), id, left, top, width, height, 1, and x and y in metres."""


def ground_from(labels: Table, size: tuple[int, int]) -> str:
    """Fit the ground to the labels' feet, and give the largest rectangle among their places that is in the picture."""
    feet = labels[:, 2:4] + labels[:, 4:6] * (0.5, 1)
    to_picture, _ = cv2.findHomography(labels[:, 7:9], feet)
    for percent in range(50):
        (x1, y1), (x2, y2) = np.percentile(labels[:, 7:9], [percent, 100 - percent], axis=0)
        corners = cv2.perspectiveTransform(np.array([[(x1, y1), (x2, y1), (x2, y2), (x1, y2)]]), to_picture)
        if ((corners >= 0) & (corners <= size)).all():
            break
    return f"{','.join(f'{value:.1f}' for value in corners.ravel())}={x2 - x1:.2f}x{y2 - y1:.2f}"


def true_speed(labels: Table, person: float, fps: float, start: float, end: float) -> float:
    """Fit a line to a person's places between two times. NaN if the labels cover less than 0.4 s of that."""
    rows = labels[labels[:, 1] == person]
    times = (rows[:, 0] - 1) / fps
    within = (times >= start - 1e-3) & (times <= end + 1e-3)
    if within.sum() <= 0.4 * fps:
        return np.nan
    return float(np.hypot(*np.polyfit(times[within], rows[within, 7:9], 1)[0]))


def paired_speeds(results: Iterable[Result], labels: Table, fps: float) -> Table:
    """Give a row for each tracked person who has a label: our speed, and the two true ones."""
    rows = []
    for result in results:
        found, time = result.detections, result.frame.time
        found = found[found.track_ids > 0]
        people = labels[labels[:, 0] == result.frame.index + 1]
        boxes = np.hstack([people[:, 2:4], people[:, 2:4] + people[:, 4:6]])
        for row, label in greedy_pairs(box_ious(found.xyxy, boxes), 0.5).items():
            spans = (time - 1.5, time), (time - 0.5, time + 0.5)
            rows.append([found.speeds[row], *(true_speed(labels, people[label, 1], fps, *span) for span in spans)])
    return np.array(rows)


def errors(ours: Table, truth: Table) -> tuple[float, float, float]:
    """Give the median and the ninth decile of the walkers' relative errors, and the share of them that got a speed."""
    walking = truth >= WALKING_MS
    relative = np.abs(ours[walking] / truth[walking] - 1)
    median, nine_in_ten = np.nanpercentile(relative, [50, 90])
    return median, nine_in_ten, np.isfinite(relative).mean()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir")
    parser.add_argument("--fps", type=float, nargs="+", default=[10, 5])
    arguments = parser.parse_args()
    model = yoloscope.load(arguments.model, "CPU")
    vtest, tud = (np.loadtxt(folder / "gt.txt", delimiter=",") for folder in (SHARED / "tracking", TUD))
    clips = [
        ("vtest.avi", SHARED / "tracking" / "vtest.avi", vtest, 10, VTEST_GROUND),
        (TUD.name, TUD / "clip.mp4", tud, 25, ground_from(tud, (640, 480))),
    ]
    is_met = True
    print("| Clip | FPS | `--skip-still` | Median error | Nine in ten | With a speed | Around the frame |")
    for name, video, labels, own_fps, ground in clips:
        for fps in arguments.fps:
            for skip_still in (False, True):
                results = yoloscope.run(video, model, classes="person", ground=ground, fps=fps, skip_still=skip_still)
                ours, before, around = paired_speeds(results, labels, own_fps).T
                median, nine_in_ten, given = errors(ours, before)
                figures = f"{median:.1%} | {nine_in_ten:.1%} | {given:.0%} | {errors(ours, around)[0]:.1%}"
                print(f"| {name} | {fps:g} | {'on' if skip_still else 'off'} | {figures} |", flush=True)
                if labels is vtest:
                    is_met &= median <= MOST_MEDIAN and nine_in_ten <= MOST_NINE_IN_TEN
    print(
        f"Median within {MOST_MEDIAN:.0%}, nine in ten within {MOST_NINE_IN_TEN:.0%}: {'met' if is_met else 'MISSED'}"
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
