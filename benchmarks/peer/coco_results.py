"""Scores Ultralytics' `predict` at f32 with pycocotools, and prints the mAPs as JSON. It runs as the peer."""

import contextlib
import json
import os
import sys
from pathlib import Path

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", OPENVINO_TELEMETRY_OPTOUT="1")

import numpy as np
import openvino as ov
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from ultralytics import YOLO

KINDS = {"detect": {"box": "bbox"}, "segment": {"box": "bbox", "mask": "segm"}, "pose": {"pose": "keypoints"}}


def pin_f32() -> None:
    """It has no option for the precision, and a CPU with bf16 would use that."""
    plain = ov.Core.compile_model

    def at_f32(core: ov.Core, model: ov.Model, device_name: str, config: dict | None = None) -> ov.CompiledModel:
        return plain(core, model, device_name, {**(config or {}), "INFERENCE_PRECISION_HINT": "f32"})

    ov.Core.compile_model = at_f32


def scores(model: YOLO, truth: COCO, images: Path) -> dict[str, float]:
    categories = {category["name"]: number for number, category in truth.cats.items()}
    found = []
    for number, image in truth.imgs.items():
        result = model.predict(images / image["file_name"], conf=0.001, max_det=100, rect=False, retina_masks=True)[0]
        for row, (x1, y1, x2, y2, score, class_id) in enumerate(result.boxes.data.tolist()):
            shapes = {"bbox": [x1, y1, x2 - x1, y2 - y1]}
            if result.masks:
                shapes["segm"] = coco_masks.encode(np.asfortranarray(result.masks.data[row].numpy(), np.uint8))
            if result.keypoints:
                shapes["keypoints"] = result.keypoints.data[row].flatten().tolist()
            found.append(
                ({"image_id": number, "category_id": categories[result.names[class_id]], "score": score}, shapes)
            )
    maps = {}
    for name, kind in KINDS[model.task].items():
        key = "segmentation" if kind == "segm" else kind
        scoring = COCOeval(truth, truth.loadRes([{**thing, key: shapes[kind]} for thing, shapes in found]), kind)
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
        maps[name] = 100 * scoring.stats[0]
    return maps


def main() -> None:
    model, annotations, images = sys.argv[1:]
    pin_f32()
    with contextlib.redirect_stdout(sys.stderr):
        maps = scores(YOLO(model), COCO(annotations), Path(images))
    print(json.dumps(maps))


if __name__ == "__main__":
    main()
