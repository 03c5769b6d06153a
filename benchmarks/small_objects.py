"""`--tiles auto` on drone pictures against SAHI with the same .pt: at least its AP50, in at most half its time.

    python benchmarks/small_objects.py [--runs 3] [--peer PYTHON]

pycocotools scores people and cars. The time is that of the pictures, after the model is read, and the whole command's.
"""

import argparse
import contextlib
import io
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
PICTURES = SHARED / "aerial" / "images"
CONF, MOST_OBJECTS = 0.05, 500


class Run(NamedTuple):
    found: dict[str, list]
    """For each picture's name, rows of label, score, x1, y1, x2, y2."""
    seconds: float
    command_seconds: float


def timed(*command: object) -> tuple[subprocess.CompletedProcess[str], float]:
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done, time.perf_counter() - started


def ours(model: Path, *options: str) -> Run:
    command = sys.executable, "-m", "yoloscope", "run", PICTURES, "--model", model, "--device", "CPU"
    done, seconds = timed(*command, "--conf", CONF, "--max-objects", MOST_OBJECTS, *options)
    found = {
        Path(record["source"]).name: [(each["label"], each["score"], *each["box"]) for each in record["objects"]]
        for record in map(json.loads, done.stdout.splitlines())
    }
    return Run(found, float(re.findall(r"frames in ([0-9.]+) s", done.stderr)[0]), seconds)


def sahi(peer: Path, model: Path) -> Run:
    done, seconds = timed(peer, HERE / "peer" / "sliced.py", model, PICTURES, CONF, 640)
    return Run(**json.loads(done.stdout), command_seconds=seconds)


def ap50(found: dict[str, list]) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(SHARED / "aerial" / "annotations.json")
        classes = {each["name"]: number for number, each in truth.cats.items() if each["name"] in ("person", "car")}
        rows = [
            {"image_id": number, "category_id": classes[label], "score": score, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for number, image in truth.imgs.items()
            for label, score, x1, y1, x2, y2 in found[image["file_name"]]
            if label in classes
        ]
        scoring = COCOeval(truth, truth.loadRes(rows), "bbox")
        scoring.params.catIds, scoring.params.maxDets = list(classes.values()), [MOST_OBJECTS]
        scoring.evaluate()
        scoring.accumulate()
    return 100 * scoring.eval["precision"][0, :, :, 0, 0].mean()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, default=SHARED / "checkpoints" / "yolo11n.pt")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    options = parser.parse_args()
    ours(options.model, "--tiles", "auto")  # fills the cache
    pairs = [(ours(options.model, "--tiles", "auto"), sahi(options.peer, options.model)) for _ in range(options.runs)]
    tiled, sliced = zip(*pairs, strict=True)
    sides = {"yoloscope": [ours(options.model)], "yoloscope --tiles auto": tiled, "SAHI, 640": sliced}
    print("| | AP50 | Seconds for the pictures | For the command |\n| --- | --- | --- | --- |")
    for name, runs in sides.items():
        times = (statistics.median(getattr(run, key) for run in runs) for key in ("seconds", "command_seconds"))
        print(f"| {name} | {ap50(runs[0].found):.1f} | {' | '.join(f'{seconds:.1f}' for seconds in times)} |")
    share = statistics.median(we.seconds / they.seconds for we, they in pairs)
    print(f"\nThe pictures take {share:.2f} of SAHI's time, for a target of 0.5.")
    return 0 if share <= 0.5 and ap50(tiled[0].found) >= ap50(sliced[0].found) else 1


if __name__ == "__main__":
    sys.exit(main())
