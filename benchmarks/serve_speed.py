"""Eight RTSP cameras: the FPS of `serve` against that of `run`, on the same config file. Run it on an idle machine.

Browsers on the same machine take its cores too, as a phone does not. So the page is watched in two ways: by three real
Chromiums, and by three clients that make the page's requests and draw nothing.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx2
from camera_rig import SHARED, busy_clip, cameras, watch
from serve_rig import chromium, free_port

VIEWERS = 3
CONFIG = """
model = '{model}'
device = "CPU"
classes = ["person"]
skip_still = false
results = "-"
line = ["path:in/out=640,150,640,560"]
zone = ["crossing=780,210,1215,290,1165,475,750,410"]
web.listen = "127.0.0.1:{port}"
"""
COUNT_PICTURES = "shown = 0; const plain = createImageBitmap; createImageBitmap = (file) => (shown++, plain(file))"
Viewer = Callable[[str, int, threading.Event], int]
"""Watches so many cameras at an address until the event is set, and gives how many pictures it got."""


def browser(url: str, count: int, done: threading.Event) -> int:
    with chromium() as launched:
        page = launched.new_page(viewport={"width": 1400, "height": 900})
        page.add_init_script(COUNT_PICTURES)
        with httpx2.Client(trust_env=False) as client:
            while not done.wait(0.2):
                with suppress(httpx2.TransportError):
                    client.get(f"{url}/healthz")
                    break
        page.goto(url)
        done.wait()
        return page.evaluate("shown")


def requests_only(url: str, count: int, done: threading.Event) -> int:
    stamps, pictures, polled_at = dict.fromkeys(range(count), 0), 0, 0
    with httpx2.Client(base_url=url, trust_env=False) as client:
        while not done.wait(0.005):
            try:
                seen = ",".join(f"{place}:{stamp}" for place, stamp in stamps.items())
                found = re.findall(rb'name="(\d+)"; filename="(\d+)"', client.get(f"/api/pictures?seen={seen}").content)
                stamps |= {int(place): int(stamp) for place, stamp in found}
                pictures += len(found)
                if (second := int(time.monotonic())) != polled_at:
                    polled_at = second
                    for path, every in (("status", 1), ("cameras", 1), ("events?limit=20", 2), ("counts", 5)):
                        if second % every == 0:
                            client.get(f"/api/{path}")
            except httpx2.TransportError:
                done.wait(0.2)
    return pictures


def total_fps(command: list[object], count: int, seconds: float, url: str, viewer: Viewer | None) -> float:
    done = threading.Event()
    with ThreadPoolExecutor(VIEWERS) as pool:
        viewers = [pool.submit(viewer, url, count, done) for _ in range(VIEWERS) if viewer]
        try:
            fps = sum(watch(command, count, seconds, 5 if viewer else 2).fps.values())
        finally:
            done.set()
    if any(each.result() < count * seconds / 2 for each in viewers):
        print(f"A viewer got few pictures: {[each.result() for each in viewers]}", file=sys.stderr)
    return fps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--no-viewers", action="store_true", help="compare only with nobody watching")
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo11n-ir-dynamic")
    arguments = parser.parse_args()
    count, port = arguments.cameras, free_port()
    sides: dict[str, tuple[str, Viewer | None]] = {
        "`run`": ("run", None),
        "`serve`, nobody watching": ("serve", None),
        "`serve`, the requests of three browsers": ("serve", requests_only),
        "`serve`, three Chromiums on the same cores": ("serve", browser),
    }
    sides = {side: how for side, how in sides.items() if how[1] is None or not arguments.no_viewers}
    rates: dict[str, list[float]] = {side: [] for side in sides}
    with tempfile.TemporaryDirectory() as scratch, cameras([busy_clip(Path(scratch))] * count) as addresses:
        os.environ["YOLOSCOPE_HOME"] = scratch
        config = Path(scratch, "cameras.toml")
        tables = (f'cameras.cam{number}.source = "{address}"\n' for number, address in enumerate(addresses))
        config.write_text(CONFIG.format(model=arguments.model.absolute(), port=port) + "".join(tables))
        watch([sys.executable, "-m", "yoloscope", "run", config], count, 0.5, 0)  # fills the cache
        for _ in range(arguments.runs):
            for side, (name, viewer) in sides.items():
                command = [sys.executable, "-m", "yoloscope", name, config]
                rates[side].append(total_fps(command, count, arguments.seconds, f"http://127.0.0.1:{port}", viewer))
    print(f"Each run: {rates}", file=sys.stderr)
    print("| | FPS, all cameras together | Of `run` |\n| --- | --- | --- |")
    medians = {side: statistics.median(own) for side, own in rates.items()}
    for side, fps in medians.items():
        print(f"| {side} | {fps:.1f} | {fps / medians['`run`']:.0%} |")


if __name__ == "__main__":
    main()
