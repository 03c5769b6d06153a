"""Makes docs/images/serve.webp: the page on a desktop and a phone. The cameras are the demo clip.

The counts of the earlier hours are made up, so that the chart has a shape.

python scripts/make_serve_screenshot.py [--model MODEL]
"""

import argparse
import io
import os
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from PIL import Image

from yoloscope.service.sinks.database import Database
from yoloscope.service.sinks.periods import periods

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
from benchmarks.serve_rig import Served, chromium, free_port, until  # noqa: E402

CONFIG = """
model = '{model}'
classes = ["person"]
fps = 6
conf = 0.7
web.listen = 0
clips = {{before = 1, after = 1}}
alerts = [{{name = "Waiting", region = "queue", seconds = 1}}]
cameras.door = {{source = "demo", line = "entrance:in/out=480,60,480,500"}}
cameras.till = {{source = "demo", zone = "queue=300,120,860,120,860,500,300,500", mirror = true}}
cameras.yard.source = "rtsp://127.0.0.1:{port}/yard"
"""
CUSTOMERS = (0, 0, 0, 0, 0, 0, 1, 6, 17, 24, 21, 0, 38, 33, 22, 25, 34, 41)
OUTAGE_HOUR = 11


def make_up_a_day(folder: Path) -> None:
    folder.mkdir()
    Database(folder).close()
    chance, now = random.Random(1), time.time()
    with closing(sqlite3.connect(folder / "yoloscope.db")) as connection, connection:
        for hour, period in enumerate(periods("hour", now - 17 * 3600, now)):
            seconds = 0 if hour == OUTAGE_HOUR else min(period.end, now) - period.start
            connection.execute("INSERT INTO watched VALUES ('hour', ?, 'door', 'entrance', ?)", (period.key, seconds))
            connection.executemany(
                "INSERT INTO events (camera, at, event, name, side, label) "
                "VALUES ('door',?,'cross','entrance',?,'person')",
                [
                    (period.start + chance.random() * seconds, chance.choice(("in", "out")))
                    for _ in range(2 * CUSTOMERS[hour])
                ],
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="yolo11n")
    model = parser.parse_args().model
    os.environ["TZ"] = f"BOX{(time.gmtime().tm_hour - 17 + 12) % 24 - 12:+}"  # Late in the afternoon.
    time.tzset()
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        config, shots = Path(name, "cameras.toml"), []
        config.write_text(
            CONFIG.format(model=Path(model).absolute() if Path(model).exists() else model, port=free_port())
        )
        make_up_a_day(Path(name, "data"))
        with Served(config, log=Path(name, "log")) as served:
            until(lambda: any(event["clip"] for event in served.json("/api/events", alerts="true")), 180)
            for width, scheme in ((1200, "light"), (390, "dark")):
                page = browser.new_page(viewport={"width": width, "height": 900}, color_scheme=scheme)
                page.goto(served.url)
                page.wait_for_selector(".picture canvas:not([hidden])")
                page.wait_for_selector(".bar")
                page.evaluate("document.querySelector('h1').textContent = 'shop'")  # In place of this machine's name.
                page.wait_for_timeout(2000)
                shots.append(Image.open(io.BytesIO(page.screenshot())))
                page.close()
    whole = Image.new("RGB", (shots[0].width + 20 + shots[1].width, 900), "white")
    whole.paste(shots[0])
    whole.paste(shots[1], (shots[0].width + 20, 0))
    whole.save(ROOT / "docs" / "images" / "serve.webp", quality=80)


if __name__ == "__main__":
    main()
