"""For docs/measurements.md: `eval` on ../shared/coco as a YOLO data set, against COCO JSON and `yolo val`.

The exit code is 1 if a target is missed. Both programs start with an empty cache of labels and compiled models.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from speed import HERE, SHARED

OURS = [sys.executable, "-m", "yoloscope"]


class Timed(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def timed(command: list[object], home: Path) -> Timed:
    home.mkdir(exist_ok=True)
    env = os.environ | {"YOLOSCOPE_HOME": str(home), "YOLO_CONFIG_DIR": str(home), "YOLO_OFFLINE": "true"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors, env=env, cwd=home)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(errors.read())
        return Timed(seconds, peak / 1e6, output.read())


def without_crowds(count: int) -> dict[str, Any]:
    coco = json.loads((SHARED / "coco/annotations/instances_val2017.json").read_bytes())
    kept = {image["id"] for image in coco["images"][:count]}
    objects = [each for each in coco["annotations"] if each["image_id"] in kept and not each["iscrowd"]]
    return coco | {"images": coco["images"][:count], "annotations": objects}


def as_yolo(coco: dict[str, Any], folder: Path, copies: int = 1) -> Path:
    ids = {category["id"]: n for n, category in enumerate(coco["categories"])}
    for part in ("images", "labels"):
        (folder / part / "val").mkdir(parents=True)
    for image in coco["images"]:
        width, height, text = image["width"], image["height"], ""
        for each in (each for each in coco["annotations"] if each["image_id"] == image["id"]):
            x, y, w, h = each["bbox"]
            box = (x + w / 2) / width, (y + h / 2) / height, w / width, h / height
            text += f"{ids[each['category_id']]} {' '.join(f'{value:.6f}' for value in box)}\n"
        for name in (f"{copy}-{image['id']}" for copy in range(copies)):
            shutil.copyfile(SHARED / "coco/val2017" / image["file_name"], folder / f"images/val/{name}.jpg")
            (folder / f"labels/val/{name}.txt").write_text(text)
    names = [category["name"] for category in coco["categories"]]
    (folder / "data.yaml").write_text(json.dumps({"train": "images/val", "val": "images/val", "names": names}))
    return folder / "data.yaml"


def counted(coco: dict[str, Any], found: list[dict[str, Any]]) -> tuple[float, float]:
    """Precision and recall of `run`'s results, with none of `eval`'s code."""
    left, right = defaultdict(list), 0
    for each in coco["annotations"]:
        left[each["image_id"], each["category_id"]].append(each["bbox"])
    for each in sorted(found, key=lambda each: -each["score"]):
        boxes = left[each["image_id"], each["category_id"]]
        fit, best = max(((iou(each["bbox"], box), box) for box in boxes), default=(0, None))
        if fit >= 0.5:
            boxes.remove(best)
            right += 1
    return 100 * right / len(found), 100 * right / len(coco["annotations"])


def iou(a: list[float], b: list[float]) -> float:
    width, height = (max(min(a[n] + a[n + 2], b[n] + b[n + 2]) - max(a[n], b[n]), 0) for n in (0, 1))
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def accuracy(model: Path, coco: dict[str, Any], data: Path, scratch: Path) -> bool:
    (scratch / "coco.json").write_text(json.dumps(coco))
    home, common = scratch / "accuracy", [*OURS, "eval", model, "--json", "--data"]
    yolo = json.loads(timed([*common, data], home).output)
    plain = json.loads(timed([*common, scratch / "coco.json", "--images", SHARED / "coco/val2017"], home).output)
    pictures = [SHARED / "coco/val2017" / image["file_name"] for image in coco["images"]]
    options = ["--conf", yolo["best_conf"], "--results", scratch / "found.json", "--results-format", "coco"]
    timed([*OURS, "run", *pictures, "--model", model, *options], home)
    precision, recall = counted(coco, json.loads((scratch / "found.json").read_bytes()))
    ours = yolo["box"]
    print(f"mAP: {ours['map']:.2f} as a YOLO data set, {plain['box']['map']:.2f} as COCO JSON (target: within 0.3)")
    print(f"At {yolo['best_conf']}: precision {ours['precision']:.2f}, recall {ours['recall']:.2f}", end="; ")
    print(f"counted from `run`: {precision:.2f}, {recall:.2f}")
    agrees = abs(ours["precision"] - precision) <= 0.3 and abs(ours["recall"] - recall) <= 0.3
    return agrees and abs(ours["map"] - plain["box"]["map"]) <= 0.3


def speed(model: Path, data: Path, peer: Path, scratch: Path) -> bool:
    cold, warm = (timed([*OURS, "eval", model, "--data", data], scratch / "speed").seconds for _ in range(2))
    command = [peer.with_name("yolo"), "val", f"model={model}", f"data={data}", "device=cpu", f"project={scratch}"]
    theirs = timed(command, scratch / "peer").seconds
    print(f"`eval` {cold:.1f} s, and {warm:.1f} s again; `yolo val` {theirs:.1f} s: {cold / theirs:.2f}× (target: 0.5)")
    return cold <= theirs / 2


def scaling(model: Path, coco: dict[str, Any], data: Path, scratch: Path) -> bool:
    sets = {"one": data, "ten": as_yolo(coco, scratch / "tenfold", 10)}
    one, ten = (
        timed([*OURS, "eval", model, "--data", path, "--report", scratch / f"{name}.html"], scratch / name)
        for name, path in sets.items()
    )
    page_mb = (scratch / "ten.html").stat().st_size / 1e6
    print(f"Ten times the pictures: {ten.seconds:.0f} s against {one.seconds:.1f} (target: at most 10×)", end=", ")
    print(f"{ten.peak_mb:.0f} MB against {one.peak_mb:.0f} (1.5×), a report of {page_mb:.1f} MB (15)")
    return ten.seconds <= 10 * one.seconds and ten.peak_mb <= 1.5 * one.peak_mb and page_mb < 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "speed", "scaling"], help="accuracy, speed, scaling")
    parser.add_argument("--model", type=Path, default=SHARED / "checkpoints/yolo11n.pt")
    parser.add_argument("--pictures", type=int, default=206)
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, model, coco = Path(folder), arguments.model.absolute(), without_crowds(arguments.pictures)
        data = as_yolo(coco, scratch / "yolo")
        parts = {
            "accuracy": lambda: accuracy(model, coco, data, scratch),
            "speed": lambda: speed(model, data, arguments.peer.absolute(), scratch),
            "scaling": lambda: scaling(model, coco, data, scratch),
        }
        passed = [parts[part]() for part in arguments.parts]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
