"""Plays yard.mp4 over RTSP to `serve`, restarts that in the middle, and says who raised each alert. It takes 150 s.

Each of the three visitors should raise one alert, and the parked car and the poster none. The car that drives by, and
what the model sees in a bus and its holes, are listed and not scored. The exit code is 1 if the target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from camera_rig import SHARED, cameras
from serve_rig import Hook, Served, free_port

from yoloscope.results import box_ious

CONFIG = """
model = '{model}'
classes = ["person", "car"]
anchor_point = "bottom"
web.listen = 0
alerts = [{{name = "yard", region = "drive", webhook = "{hook}"}}]

[cameras.yard]
source = "rtsp://127.0.0.1:{port}/cam0"
zone = "drive=0,240,768,240,768,380,0,380"
results = "results.jsonl"
append = true
"""
SECONDS = 148
ZONE_TOP_PX, ZONE_BOTTOM_PX = 240, 380
AT_REST = {"poster": (112, 174, 142, 277), "parked car": (479, 254, 627, 329)}
VISITS = {"visitor 1": (44, 59), "visitor 2": (87, 111), "visitor 3": (134, 141)}
BUSES = (22, 32), (64, 78), (95, 105), (115, 130)
BUS_HAS_PASSED_SECONDS, BESIDE_BUS_PX = 101, 620
"""From then on, whoever is to the right of this is the second visitor, whom the third bus had hidden."""
WANTED = {"visitor 1": 1, "visitor 2": 1, "visitor 3": 1, "poster": 0, "parked car": 0, "unexplained": 0}


def entering_box(track_id: int, results: list[dict[str, Any]]) -> list[float]:
    """Find a track's first box in the zone, or else its first."""
    boxes = [found["box"] for result in results for found in result["objects"] if found.get("track_id") == track_id]
    return next((box for box in boxes if ZONE_TOP_PX <= box[3] <= ZONE_BOTTOM_PX), boxes[0])


def who(label: str, seconds: float, box: list[float]) -> str:
    for name, place in AT_REST.items():
        if box_ious(np.float32([box]), np.float32([place]))[0, 0] > 0.4:
            return name
    is_beside_bus = BUS_HAS_PASSED_SECONDS < seconds < VISITS["visitor 2"][1] and box[0] > BESIDE_BUS_PX
    if any(start <= seconds <= end for start, end in BUSES) and not is_beside_bus:
        return "in a bus"
    if label == "car":
        return "passing car" if 12 <= seconds <= 16 else "unexplained"
    return next((name for name, (start, end) in VISITS.items() if start <= seconds <= end), "unexplained")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--restart-at", type=float, default=75, help="seconds into the clip")
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir-dynamic")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Hook() as hook:
        os.environ["YOLOSCOPE_HOME"] = scratch
        config, port = Path(scratch, "yard.toml"), free_port()
        config.write_text(CONFIG.format(model=arguments.model.absolute(), hook=hook.url, port=port))
        with (
            Served(config, log=Path(scratch, "log")) as served,
            cameras([SHARED / "fixed-cameras" / "yard.mp4"], port),
        ):
            began = time.time()
            time.sleep(arguments.restart_at)
            served.stop()
            served.start()
            time.sleep(began + SECONDS - time.time())
            served.stop()
        results = [json.loads(line) for line in Path(scratch, "results.jsonl").read_text().splitlines()]
    raised = Counter(dict.fromkeys(WANTED, 0))
    for alert in {body["id"]: body for body in hook.bodies}.values():
        seconds = datetime.fromisoformat(alert["wall_time"]).timestamp() - began
        box = entering_box(alert["track_id"], results)
        name = who(alert["label"], seconds, box)
        raised[name] += 1
        print(f"{seconds:5.1f} s  {alert['label']} #{alert['track_id']} at {[round(x) for x in box]}: {name}")
    passed = all(raised[name] == count for name, count in WANTED.items())
    print(json.dumps({**raised, "fps": round(len(results) / SECONDS, 1), "passed": passed}))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
