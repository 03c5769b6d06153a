"""Runs `serve` for a long time under camera, broker, webhook and viewer faults, while its config file is edited.

One camera's clips are copied, one blurs and so encodes, and one is a looped file. Each round of a minute has one fault
and one edit, and prints a line of JSON. The last line is the verdict. The exit code is 1 if a target is missed. It
needs mediamtx and mosquitto.
"""

import argparse
import json
import os
import re
import socket
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
from camera_rig import SHARED, busy_clip, cameras
from serve_rig import Hook, Mosquitto, Served, free_port, subscribed, until

FAULTS = ("camera gone", "broker gone", "camera frozen", "broker frozen", "webhook failing")
EDITS = {
    "zone moved": ("crossing=780,210", "crossing=760,200"),
    "camera added": ("# cameras.extra", "cameras.extra"),
    "camera renamed": ("cameras.copied", "cameras.renamed"),
    "alert changed": ("seconds = 2", "seconds = 3"),
    "bad edit": ("fps = 3", "fps = -3"),
}
"""Each is taken back later in its round."""
MEMORY_GROWTH_PERCENT = 5
CONFIG = """
model = '{model}'
classes = ["person"]
fps = 3
line = ["path:in/out=640,150,640,560"]
zone = ["crossing=780,210,1215,290,1165,475,750,410"]
cameras.copied.source = "{addresses[0]}"
cameras.blurred = {{source = "{addresses[1]}", blur = "person"}}
cameras.looped.source = '{clip}'
# cameras.extra.source = "{addresses[2]}"
alerts = [
    {{name = "waiting", region = "crossing", seconds = 2, webhook = "{hook}"}},
    {{name = "crowd", region = "crossing", more_than = 1, cooldown = 10, notify = "{phone}"}},
    {{name = "down", when = "lost", notify = "{phone}"}},
]
clips = {{before = 2, after = 2, max_gb = 0.05}}
web = {{listen = "127.0.0.1:0", password = "soak"}}
mqtt = {{url = "mqtt://127.0.0.1:{broker}", name = "soak"}}
"""


def view_badly(served: Served, seconds: float) -> None:
    """One viewer never reads, others hang up in mid-picture, one guesses, and one uses the page."""
    request = (
        b"GET /api/cameras/looped/stream.mjpg HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic OnNvYWs=\r\n\r\n"
    )
    address, deadline = ("127.0.0.1", served.client.base_url.port), time.monotonic() + seconds
    with socket.create_connection(address) as stalled:
        stalled.sendall(request)
        while time.monotonic() < deadline:
            with socket.create_connection(address) as hasty:
                hasty.sendall(request)
                hasty.recv(1000)
            served.client.get("/", auth=("guesser", "wrong"))
            served.client.get("/api/pictures?seen=0:0,1:0,2:0")
            served.json("/api/counts")
            if clip := next((event["clip"] for event in served.json("/api/events") if event["clip"]), None):
                served.client.get(clip, headers={"Range": "bytes=0-99999"})


def apply_edit(served: Served, file: Path, text: str) -> None:
    """Save the config file, and wait until the log says that it was applied or refused."""
    before = len(served.log.read_text())
    file.write_text(text)
    until(lambda: re.search("Applied|is not used", served.log.read_text()[before:]))


def own_memory_mb(process: psutil.Process, seconds: float) -> float:
    """The mean over some time, without the pages of mapped files."""
    samples = []
    for _ in range(20):
        time.sleep(seconds / 20)
        samples.append((process.memory_info().rss - process.memory_info().shared) / 1e6)
    return round(statistics.mean(samples), 1)


def agreement(served: Served, database: Path, messages: list, hook: Hook, phone: Hook) -> dict[str, int]:
    """The same things, counted in different places."""
    with closing(sqlite3.connect(database)) as connection:
        kinds = Counter(dict(connection.execute("SELECT event, count(*) FROM events GROUP BY event")))
        alerts = Counter(dict(connection.execute("SELECT alert, count(*) FROM events GROUP BY alert")))
        query = "SELECT count(*) FROM events WHERE camera = 'extra' AND event IN ('cross', 'enter')"
        (of_removed_camera,) = connection.execute(query).fetchone()
    published = {json.loads(message.payload)["id"] for message in messages if message.topic.endswith("/events")}
    return {
        "crossings_and_entries": kinds["cross"] + kinds["enter"],
        "counted_by_15min": sum(row["count"] or 0 for row in served.json("/api/counts", by="15min")),
        "counted_by_hour": sum(row["count"] or 0 for row in served.json("/api/counts", by="hour")),
        "counted_by_day": sum(row["count"] or 0 for row in served.json("/api/counts", by="day")),
        "counted_in_memory": round(served.metric("yoloscope_count_total")) + of_removed_camera,
        "events": kinds.total(),
        "events_over_mqtt": len(published),
        "alerts_for_webhook": alerts["waiting"],
        "alerts_at_webhook": len({body["id"] for body in hook.bodies}),
        "alerts_for_phone": alerts["crowd"] + alerts["down"],
        "alerts_at_phone": len(phone.bodies),
        "outages": kinds["lost"],
    }


def agrees(found: dict[str, int]) -> bool:
    counts = {found[key] for key in found if key.startswith(("counted", "crossings"))}
    sent = [found[key] for key in ("events", "alerts_for_webhook", "alerts_for_phone")]
    is_delivered = sent == [found[key] for key in ("events_over_mqtt", "alerts_at_webhook", "alerts_at_phone")]
    return len(counts) == 1 and is_delivered and all(found.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="under 15, the rounds are shortened to fit 15")
    parser.add_argument("--model", type=Path, default=SHARED / "models" / "yolo-fastest-darknet")
    arguments = parser.parse_args()
    cycle = len(FAULTS)
    count = max(3, round(arguments.minutes / cycle)) * cycle
    third = arguments.minutes * 20 / count
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["YOLOSCOPE_HOME"] = str(scratch)
        clip, port, rtsp = busy_clip(scratch), free_port(), stack.enter_context(ExitStack())
        addresses = rtsp.enter_context(cameras([clip] * 3, port))
        broker, hook = stack.enter_context(Mosquitto(scratch)), stack.enter_context(Hook())
        messages = stack.enter_context(subscribed(broker.port))
        values = {"addresses": addresses, "clip": clip, "hook": hook.url, "broker": broker.port}
        phone, file = stack.enter_context(Hook()), scratch / "soak.toml"
        config = CONFIG.format(model=arguments.model.absolute(), phone=phone.url.replace("http", "json"), **values)
        file.write_text(config)
        served = stack.enter_context(Served(file, log=scratch / "log", password="soak"))
        process, rounds = psutil.Process(served.process.pid), []
        for number in range(count):
            edit = list(EDITS)[number % len(EDITS)]
            apply_edit(served, file, config.replace(*EDITS[edit]))
            with ExitStack() as mending:
                part, _, how = (fault := FAULTS[number % cycle]).partition(" ")
                if how == "frozen":
                    name = "mediamtx" if part == "camera" else "mosquitto"
                    server = next(child for child in psutil.Process().children() if child.name() == name)
                    server.suspend()
                    mending.callback(server.resume)
                elif part == "camera":
                    rtsp.close()
                    mending.callback(lambda: rtsp.enter_context(cameras([clip] * 3, port)))
                elif part == "broker":
                    broker.stop()
                    mending.callback(broker.start)
                else:
                    hook.status = 503
                    mending.callback(setattr, hook, "status", 200)
                view_badly(served, third)
            time.sleep(third / 2)
            apply_edit(served, file, config)
            time.sleep(third / 2)
            row = {"round": number + 1, "fault": fault, "edit": edit, "memory_mb": own_memory_mb(process, third)}
            rounds.append(row | {"threads": process.num_threads(), "handles": process.num_fds()})
            print(
                json.dumps(rounds[-1] | {"media_mb": round(served.metric("yoloscope_media_bytes") / 1e6)}), flush=True
            )
        rtsp.close()
        found: dict[str, int] = {}

        def has_settled() -> bool:
            """The looped file plays on, so this looks for a moment between two of its events."""
            found.update(agreement(served, scratch / "data" / "yoloscope.db", messages, hook, phone))
            return agrees(found)

        try:
            until(has_settled)
        except TimeoutError:
            print(served.log.read_text(), file=sys.stderr)
    early, late = (statistics.mean(row["memory_mb"] for row in rounds[at:][:cycle]) for at in (cycle, -cycle))
    growth = round(100 * (late / early - 1), 1)
    passed = growth < MEMORY_GROWTH_PERCENT and agrees(found)
    print(json.dumps({"memory_growth_percent": growth, **found, "passed": passed}))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
