"""The GUI thread's longest stall while the real window loads, downloads, seeks and exports, as JSON.

A timer asks to run every 2 ms, and a stall is the time between two of its turns. The download comes from a loopback
mirror at 2 MB/s. The exit code is 1 if a stall reaches 100 ms.
"""

import argparse
import json
import random
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from window_rig import SHARED, Script, drive, enter_rig, model_path, until, until_detecting

LIMIT_MS = 100
CLIP = SHARED / "videos" / "campus-1080p.mp4"
MODELS = ("yolo26n-seg-ir", "yolo11n-ir", "yolov8n-tflite", "yolo-fastest-darknet", "yolox-nano-onnx")


class SlowMirror(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        content = (SHARED / "models" / "yolov5n-onnx-fp16" / "yolov5n.onnx").read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        for start in range(0, len(content), 40_000):
            self.wfile.write(content[start : start + 40_000])
            time.sleep(0.02)

    def log_message(self, *arguments: object) -> None:
        pass


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    scratch = enter_rig(env={"YOLOSCOPE_OFFLINE": "0"})

    from PySide6.QtCore import Qt, QTimer

    from yoloscope.gui.shell.window import Window

    mirror = HTTPServer(("127.0.0.1", 0), SlowMirror)
    threading.Thread(target=mirror.serve_forever, daemon=True).start()
    longest_ms: dict[str, float] = {}

    def script(window: Window) -> Script:
        session, chance = window.session, random.Random(0)
        phase, last = "starting", time.perf_counter()

        def tick() -> None:
            nonlocal last
            before, last = last, time.perf_counter()
            longest_ms[phase] = max(longest_ms.get(phase, 0), round((last - before) * 1000, 1))

        timer = QTimer(window, interval=2, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(tick)
        timer.start()
        session.change(loop=True, download_mirror=f"http://127.0.0.1:{mirror.server_port}")
        yield from until_detecting(window)
        phase = "playing"
        yield 3
        for name in MODELS:
            phase = f"loading {name}"
            session.choose_model(model_path(name))
            yield from until_detecting(window)
        phase = "downloading"
        session.choose_model("yolov5n")
        yield from until_detecting(window)
        phase = "seeking"
        for _ in range(60):
            window.transport.timeline.sought.emit(chance.randrange(window.transport.timeline.maximum()))
            yield 0.05
        session.choose_model(model_path("yolo-fastest-darknet"))
        yield from until_detecting(window)
        phase = "exporting"
        session.saving.start_export(scratch / "export.mp4")
        yield from until(window, lambda: session.saving.export is None, 600)
        timer.stop()
        print(json.dumps({"longest_stall_ms": longest_ms, "limit_ms": LIMIT_MS}, indent=2), flush=True)

    drive(script, str(CLIP), model=model_path("yolo11n-seg-ir-dynamic"))
    sys.exit(max(longest_ms.values()) >= LIMIT_MS)


if __name__ == "__main__":
    main()
