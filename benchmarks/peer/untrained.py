"""Exports untrained ONNX models at two sizes, with Ultralytics' own answers on a picture. It runs as the peer."""

import json
import os
import sys
from pathlib import Path

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")

import cv2
import torch
from ultralytics import YOLO


def main() -> None:
    folder, picture, *names = sys.argv[1:]
    os.chdir(folder)
    pixels = cv2.resize(cv2.imread(picture), (320, 320))
    cv2.imwrite("picture.png", pixels)
    tensor = torch.from_numpy(pixels[..., ::-1].copy()).permute(2, 0, 1)[None] / 255
    for name in names:
        torch.manual_seed(0)
        family, _, variant = name.partition("+")
        model = YOLO(f"{family}.yaml")
        # Fresh weights give the same answer everywhere. Batch statistics from the picture make it depend on the input.
        for layer in model.model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
                torch.nn.init.constant_(layer.weight, 0.5)
        with torch.no_grad():
            model.model.train()(torch.cat([tensor, tensor.flip(3)]))
        options = {
            "e2e": {"nms": False},
            "nms": {"nms": True, "conf": 1e-5},
            "dynamic": {"dynamic": True},
        }
        for height in (192, 320):
            exported = model.export(format="onnx", imgsz=(height, 320), **options.get(variant, {}))
            path = Path(exported).rename(f"{name}-{height}.onnx")
        result = YOLO(path, task=model.task).predict(pixels, conf=1e-5, max_det=10, imgsz=320)[0]
        boxes = result.obb or result.boxes
        answer = {"scores": (boxes.conf if boxes else result.probs.top5conf).tolist()}
        if boxes:
            answer["boxes"] = boxes.xyxy.tolist()
        if result.keypoints:
            answer["keypoints"] = result.keypoints.xy.tolist()
        if result.masks:
            answer["mask_areas"] = result.masks.data.sum((1, 2)).tolist()
        Path(f"{name}.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
