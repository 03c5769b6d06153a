"""Tracks a list of streams with Ultralytics, and prints a line for each result. It runs as the peer.

It uses ByteTrack, the quickest of its trackers.
"""

import json
import os
import sys
from pathlib import Path

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", OPENVINO_TELEMETRY_OPTOUT="1")

from ultralytics import YOLO


def main() -> None:
    model, listed = sys.argv[1:]
    addresses = Path(listed).read_text().split()
    for count, result in enumerate(YOLO(model).track(listed, stream=True, verbose=False, tracker="bytetrack.yaml")):
        print(json.dumps({"source": addresses[count % len(addresses)], "objects": len(result)}), flush=True)


if __name__ == "__main__":
    main()
