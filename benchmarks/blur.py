"""What `--blur person` leaves visible, measured on the output's pixels against labelled boxes.

    python benchmarks/blur.py [--model FOLDER] [--frames N] [CLIP ...]

A box is exposed if it keeps over 70% of its fine detail: the mean size of the grey picture's Laplacian. The pictures
are taken before encoding, which would only remove more. The exit code is 1 if vtest misses its target.
"""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import yoloscope
from yoloscope.results import Pixels

SHARED = Path(__file__).resolve().parents[2] / "shared"
CLIPS = {"vtest": SHARED / "tracking" / "vtest.avi"} | {
    path.parent.name: path for path in sorted(SHARED.glob("tracking/more/*/clip.mp4"))
}
KEPT_DETAIL = 0.7
MOST_EXPOSED, MOST_BLURRED = 0.005, 0.15


@dataclass(frozen=True)
class Score:
    boxes: int
    exposed: float
    """The share of the boxes."""
    blurred: float
    """The share of the picture, on average."""


def labelled_people(path: Path) -> np.ndarray:
    """Rows of frame (from 0), x1, y1, x2, y2, with those that trackers are not scored on: they are people too."""
    rows = np.loadtxt(path, delimiter=",")
    if rows.shape[1] < 10:  # The later format has classes, such as mannequins and pillars.
        rows = rows[np.isin(rows[:, 7], (1, 2, 7))]
    return np.column_stack([rows[:, 0] - 1, rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]).round().astype(int).clip(0)


def fine_detail(pixels: Pixels) -> np.ndarray:
    return np.abs(cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.CV_16S))


def score(pictures: Iterable[tuple[Pixels, Pixels]], people: np.ndarray) -> Score:
    """`pictures` are each frame's input and output."""
    exposed, blurred = [], []
    for index, (sharp, output) in enumerate(pictures):
        before, after = fine_detail(sharp), fine_detail(output)
        for _, left, top, right, bottom in people[people[:, 0] == index].tolist():
            if (box := before[top:bottom, left:right]).size:
                exposed.append(after[top:bottom, left:right].sum() > KEPT_DETAIL * box.sum())
        # Blurring leaves a pixel here and there as it was, and those count as blurred.
        changed = cv2.threshold(cv2.transform(cv2.absdiff(sharp, output), np.ones((1, 3))), 0, 1, cv2.THRESH_BINARY)[1]
        blurred.append(cv2.mean(cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)))[0])
    return Score(len(exposed), float(np.mean(exposed)), float(np.mean(blurred)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="*", metavar="CLIP", help=f"of {', '.join(CLIPS)}; by default all")
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir")
    parser.add_argument("--frames", type=int, help="only the first N of each clip")
    arguments = parser.parse_args()
    model, met = yoloscope.load(arguments.model), True
    print(f"{'':16}{'Boxes':>7}{'Exposed':>9}{'Blurred':>9}")
    for name in arguments.clips or CLIPS:
        results = islice(yoloscope.run(CLIPS[name], model, blur="person", hide="all"), arguments.frames)
        people = labelled_people(CLIPS[name].with_name("gt.txt"))
        found = score(((result.frame.pixels, result.draw()) for result in results), people)
        print(f"{name:16}{found.boxes:7}{found.exposed:9.2%}{found.blurred:9.1%}", flush=True)
        if name == "vtest":
            met = found.exposed <= MOST_EXPOSED and found.blurred <= MOST_BLURRED
    if "vtest" in (arguments.clips or CLIPS):
        print(f"vtest, at most {MOST_EXPOSED:.1%} exposed and {MOST_BLURRED:.0%} blurred: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
