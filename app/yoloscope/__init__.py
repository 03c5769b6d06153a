"""Shows what a YOLO model sees."""

import os

__version__ = "0.1.0"

# Both are read once, when OpenVINO and the hub client are imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
