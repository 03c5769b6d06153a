"""SAHI's sliced prediction with its defaults, as JSON on stdout. It runs as the peer."""

import contextlib
import json
import os
import sys
import time
from pathlib import Path

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")

from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction


def main() -> None:
    path, folder, conf, side = sys.argv[1:]
    with contextlib.redirect_stdout(sys.stderr):
        model = AutoDetectionModel.from_pretrained("ultralytics", path, confidence_threshold=float(conf), device="cpu")
        started, found = time.perf_counter(), {}
        for picture in sorted(Path(folder).iterdir()):
            result = get_sliced_prediction(
                str(picture), model, slice_height=int(side), slice_width=int(side), verbose=0
            )
            found[picture.name] = [
                (each.category.name, float(each.score.value), *map(float, each.bbox.to_xyxy()))
                for each in result.object_prediction_list
            ]
    print(json.dumps({"seconds": time.perf_counter() - started, "found": found}))


if __name__ == "__main__":
    main()
