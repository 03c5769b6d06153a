"""Fills a database with a year of made-up events on four cameras, and times the addresses of `serve` on it."""

import argparse
import random
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import httpx2

from yoloscope.cli.serve import read_service_config
from yoloscope.service.service import Service
from yoloscope.service.sinks.periods import periods

CAMERAS = ("door", "till", "yard", "store")
KINDS = (("cross", "gate", "in"), ("cross", "gate", "out"), ("enter", "queue", None), ("leave", "queue", None))
CONFIG = 'web.listen = 0\nline = "gate:in/out=0,0,9,9"\nzone = "queue=0,0,9,0,9,9"\n'


def fill(database: Path, days: int, per_day: int) -> None:
    now, chance, count = time.time(), random.Random(0), days * per_day
    began = now - days * 86_400
    labels = ("person", "car", "bicycle")
    rows = (
        (chance.choice(CAMERAS), began + number * 86_400 / per_day, *chance.choice(KINDS), chance.choice(labels))
        for number in range(count)
    )
    watched = (
        (span, period.key, camera, region, period.end - period.start)
        for span in ("15min", "hour", "day")
        for period in periods(span, began, now)
        for camera in CAMERAS
        for region in ("gate", "queue")
    )
    files = ((f"thumbnails/{number}.jpg", now, now) for number in range(min(days, 14) * per_day))
    with closing(sqlite3.connect(database)) as connection, connection:
        columns = "camera, at, event, name, side, label, seconds"
        connection.executemany(f"INSERT INTO events ({columns}) VALUES (?,?,?,?,?,?,30)", rows)
        connection.executemany("INSERT INTO watched VALUES (?,?,?,?,?)", watched)
        for label in ("", *labels):
            figures = "span, period, camera, region, ?, seconds, seconds, 3"
            connection.execute(f"INSERT INTO occupancy SELECT {figures} FROM watched WHERE region = 'queue'", (label,))
        connection.executemany("INSERT INTO files VALUES (?,?,?,20000,1)", files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--per-day", type=int, default=10_000)
    arguments = parser.parse_args()
    today, long_ago = date.today(), date.today() - timedelta(arguments.days - 1)
    paths = (
        *("/", "/api/cameras", "/metrics", "/api/events", "/api/events?limit=1000", "/api/events?alerts=true"),
        f"/api/events?camera=yard&since={long_ago}&before=5000",
        f"/api/events?since={today + timedelta(1)}",
        "/api/regions",
        f"/api/events?until={long_ago + timedelta(1)}",
        f"/api/counts?by=15min&since={today}&camera=door&region=queue&together=true",
        f"/api/counts?by=hour&since={today}",
        f"/api/counts?by=hour&since={long_ago}&until={long_ago + timedelta(1)}",
        f"/api/counts?by=day&since={today - timedelta(29)}",
        *(f"/api/counts?by={by}&format={kind}" for by in ("hour", "day") for kind in ("json", "csv")),
        "/api/counts?by=hour&format=csv&since=0",
    )
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "cameras.toml")
        file.write_text(CONFIG + "".join(f'cameras.{name}.source = "demo"\n' for name in CAMERAS))
        config, _ = read_service_config([str(file)], {})
        with Service(config, print) as service:
            database = service.state.database.path
        fill(database, arguments.days, arguments.per_day)
        print(
            f"{database.stat().st_size / 1e6:.0f} MB\n\n"
            "| Address | Median ms | CPU ms | kB |\n| --- | --- | --- | --- |"
        )
        with Service(config, print) as service, httpx2.Client(trust_env=False, timeout=300) as client:
            for path in paths:
                times = []
                for _ in range(1 if path.endswith("since=0") else 5):
                    started = time.perf_counter(), time.process_time()
                    size = len(client.get(service.state.server.url + path).raise_for_status().content)
                    times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
                wall, cpu = (1000 * statistics.median(column) for column in zip(*times, strict=True))
                print(f"| `{path}` | {wall:.0f} | {cpu:.0f} | {size / 1000:.0f} |", flush=True)


if __name__ == "__main__":
    main()
