"""What `--blur person` leaves visible, measured on the output's pixels against labelled boxes.

    python benchmarks/blur.py [--model FOLDER] [--frames N] [CLIP ...]
    python benchmarks/blur.py --4k [--model FOLDER]

A box is exposed if it keeps over 70% of its fine detail: the mean size of the grey picture's Laplacian. The pictures
are taken before encoding, which would only remove more. The exit code is 1 if vtest misses its target.

`--4k` scores 4K mosaics of labelled pictures, with and without the blur's tiles. Each is a picture by itself, so no
other frame covers for a miss. The exit code is 1 if 5% of the held-out people over 40 pixels tall are exposed.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

import yoloscope
from yoloscope.model.model import Model
from yoloscope.pictures import Pixels
from yoloscope.pipeline.plans import blur

SHARED = Path(__file__).resolve().parents[2] / "shared"
CLIPS = {"vtest": SHARED / "tracking" / "vtest.avi"} | {
    path.parent.name: path for path in sorted(SHARED.glob("tracking/more/*/clip.mp4"))
}
KEPT_DETAIL = 0.7
MOST_EXPOSED, MOST_BLURRED = 0.005, 0.15
MOSAIC_SIZE = 3840, 2160
MOST_EXPOSED_IN_4K, LEAST_HEIGHT_PX = 0.05, 40
HEIGHTS_PX = (20, 30, 40, 50, 60, 90, math.inf)

Labelled = tuple[Pixels, np.ndarray]
"""A picture, and its people as rows of x1, y1, x2, y2."""


@dataclass(frozen=True)
class Score:
    heights: np.ndarray
    """Of each labelled box."""
    exposed: np.ndarray
    """Whether it is."""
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
    heights, exposed, blurred = [], [], []
    for index, (sharp, output) in enumerate(pictures):
        before, after = fine_detail(sharp), fine_detail(output)
        for _, left, top, right, bottom in people[people[:, 0] == index].tolist():
            box = before[top:bottom, left:right]
            if box.size:
                heights.append(len(box))
                exposed.append(after[top:bottom, left:right].sum() > KEPT_DETAIL * box.sum())
        # Blurring leaves a pixel here and there as it was, and those count as blurred.
        changed = cv2.threshold(cv2.transform(cv2.absdiff(sharp, output), np.ones((1, 3))), 0, 1, cv2.THRESH_BINARY)[1]
        blurred.append(cv2.mean(cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)))[0])
    return Score(np.array(heights), np.array(exposed), float(np.mean(blurred)))


def clip_pictures(name: str, every: int) -> Iterator[Labelled]:
    video, people = cv2.VideoCapture(str(CLIPS[name])), labelled_people(CLIPS[name].with_name("gt.txt"))
    for index in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT))):
        pixels = video.read()[1]
        if index % every == 0:
            yield pixels, people[people[:, 0] == index, 1:]


def coco_pictures(labels: Path, folder: Path, which: slice) -> Iterator[Labelled]:
    content = json.loads(labels.read_text())
    people = [each for each in content["annotations"] if each["category_id"] == 1 and not each["iscrowd"]]
    for image in content["images"][which]:
        xywh = np.array([each["bbox"] for each in people if each["image_id"] == image["id"]]).reshape(-1, 4)
        yield cv2.imread(str(folder / image["file_name"])), np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def mosaics(pictures: Iterable[Labelled], across: int) -> Iterator[Labelled]:
    """Fit the pictures into the cells of 4K grids. The last grid may have empty cells."""
    cell, pictures = np.array(MOSAIC_SIZE) // across, list(pictures)
    for first in range(0, len(pictures), across**2):
        mosaic, people = np.zeros((*MOSAIC_SIZE[::-1], 3), np.uint8), []
        for number, (pixels, boxes) in enumerate(pictures[first : first + across**2]):
            size = np.array(pixels.shape[1::-1])
            scale = min(cell / size)
            (left, top), (width, height) = cell * divmod(number, across)[::-1], (size * scale).astype(int)
            scaling = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            mosaic[top : top + height, left : left + width] = cv2.resize(pixels, (width, height), interpolation=scaling)
            people.append(boxes.clip(0, np.tile(size, 2)) * scale + (left, top, left, top))
        yield mosaic, np.concatenate(people).round().astype(int)


def sets_in_4k() -> dict[str, Iterator[Labelled]]:
    """The size of the tiles was chosen on those whose names say so. The others are held out."""
    coco = SHARED / "coco" / "annotations" / "instances_val2017.json", SHARED / "coco" / "val2017"
    aerial = SHARED / "aerial" / "annotations.json", SHARED / "aerial" / "images"
    return {
        "vtest (tuned)": mosaics(clip_pictures("vtest", 11), 6),
        "COCO (tuned)": mosaics(coco_pictures(*coco, np.s_[::2]), 4),
        "COCO": mosaics(coco_pictures(*coco, np.s_[1::2]), 4),
        "MOT16-11": mosaics(clip_pictures("MOT16-11", 12), 5),
        "TUD-Stadtmitte": mosaics(clip_pictures("TUD-Stadtmitte", 3), 8),
        "KITTI-17": mosaics(clip_pictures("KITTI-17", 2), 6),
        "aerial": mosaics(coco_pictures(*aerial, np.s_[:]), 2),
    }


def score_mosaics(pictures: list[Labelled], model: Model) -> Score:
    people = np.concatenate([np.insert(boxes, 0, index, axis=1) for index, (_, boxes) in enumerate(pictures)])
    results = (result for pixels, _ in pictures for result in yoloscope.run(pixels, model, blur="person", hide="all"))
    return score(((result.frame.pixels, result.draw()) for result in results), people)


def report_4k(model: Model) -> bool:
    """Print each set's figures, and the held-out ones by height. Returns whether those meet the target."""
    print(f"{'':16}{'People':>7}{'Exposed':>9}{'Blurred':>9}   without tiles")
    held_out = []
    for name, pictures in sets_in_4k().items():
        pictures = list(pictures)
        tiled = score_mosaics(pictures, model)
        with patch("yoloscope.pipeline.plans.blur.MOST_SHRINK", math.inf):
            whole = score_mosaics(pictures, model)
        tall = tiled.heights > LEAST_HEIGHT_PX
        figures = "".join(f"{each.exposed[tall].mean():9.1%}{each.blurred:9.1%}" for each in (tiled, whole))
        print(f"{name:16}{tall.sum():7}{figures}", flush=True)
        if "tuned" not in name:
            held_out.append(tiled)

    heights = np.concatenate([each.heights for each in held_out])
    exposed = np.concatenate([each.exposed for each in held_out])
    for low, high in pairwise(HEIGHTS_PX):
        within = (heights > low) & (heights <= high)
        print(f"{f'{low} to {high} px':16}{within.sum():7}{exposed[within].mean():9.1%}")
    share = exposed[heights > LEAST_HEIGHT_PX].mean()
    met = bool(share < MOST_EXPOSED_IN_4K)
    print(f"Held out, over {LEAST_HEIGHT_PX} px: {share:.1%} exposed: {'met' if met else 'MISSED'}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="*", metavar="CLIP", help=f"of {', '.join(CLIPS)}; by default all")
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir")
    parser.add_argument("--frames", type=int, help="only the first N of each clip")
    parser.add_argument("--4k", dest="is_4k", action="store_true", help="score 4K mosaics instead of clips")
    parser.add_argument("--live-tiles", action="store_true", help="with --4k, use the coarser tiles of a live source")
    arguments = parser.parse_args()
    model, met = yoloscope.load(arguments.model), True
    if arguments.is_4k:
        blur.FILE_TILE_SHRINK = blur.PACED_TILE_SHRINK if arguments.live_tiles else blur.FILE_TILE_SHRINK
        return 0 if report_4k(model) else 1
    print(f"{'':16}{'Boxes':>7}{'Exposed':>9}{'Blurred':>9}")
    for name in arguments.clips or CLIPS:
        results = islice(yoloscope.run(CLIPS[name], model, blur="person", hide="all"), arguments.frames)
        people = labelled_people(CLIPS[name].with_name("gt.txt"))
        found = score(((result.frame.pixels, result.draw()) for result in results), people)
        print(f"{name:16}{len(found.exposed):7}{found.exposed.mean():9.2%}{found.blurred:9.1%}", flush=True)
        if name == "vtest":
            met = found.exposed.mean() <= MOST_EXPOSED and found.blurred <= MOST_BLURRED
    if "vtest" in (arguments.clips or CLIPS):
        print(f"vtest, at most {MOST_EXPOSED:.1%} exposed and {MOST_BLURRED:.0%} blurred: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
