"""Runs the real window on the virtual webcam for a long time, and checks that nothing grows or drifts.

It tracks, counts and records, with a camera fault in every round and a change of model in every second one. A round
is a minute. Each prints a line of JSON, and the last line is the verdict. The exit code is 1 if a target is missed.
"""

import argparse
import itertools
import json
import os
import statistics
import sys
import time
from pathlib import Path

import psutil
from window_rig import SHARED, Script, drive, enter_rig, model_path, until, until_detecting

FAULTS = ("unplugged", "corrupt", "frozen", "truncated")
FAULT_SECONDS = 3
CYCLE_ROUNDS = 4
"""After so many rounds the same model and fault come back, so figures are compared cycle by cycle."""
MEMORY_GROWTH_PERCENT = 5
SAMPLES = 9
AGE_DRIFT_PERCENT = 15


def own_memory_mb(process: psutil.Process) -> float:
    """Resident memory without the pages of mapped files, which the kernel may drop at any time and so hide a leak."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


def yardstick_ms() -> float:
    """The CPU time of a fixed job, which tells a machine that has slowed from a window that has."""
    started = time.thread_time()
    sum(number * number for number in range(30_000))
    return (time.thread_time() - started) * 1000


def verdict(rounds: list[dict[str, float]]) -> dict[str, object]:
    """The last whole cycle against the second. The first is the warm-up."""
    end = len(rounds) // CYCLE_ROUNDS * CYCLE_ROUNDS
    early, late = rounds[CYCLE_ROUNDS : 2 * CYCLE_ROUNDS], rounds[end - CYCLE_ROUNDS : end]

    def percent(name: str) -> float:
        return round(100 * (sum(row[name] for row in late) / sum(row[name] for row in early) - 1), 1)

    def more(name: str) -> float:
        return max(row[name] for row in late) - max(row[name] for row in early)

    growth = {
        "memory_percent": percent("memory_mb"),
        "age_percent": percent("age_ms"),
        "yardstick_percent": percent("yardstick_ms"),
        "threads": more("threads"),
        "handles": more("handles"),
    }
    is_level = growth["memory_percent"] < MEMORY_GROWTH_PERCENT and growth["age_percent"] < AGE_DRIFT_PERCENT
    return {"growth": growth, "passed": is_level and growth["threads"] <= 0 and growth["handles"] <= 0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="under 12, the rounds are shortened to fit 12")
    parser.add_argument("--models", nargs=2, default=("yolo11n-seg-ir-dynamic", "yolo26n-seg-ir"))
    arguments = parser.parse_args()
    round_count = max(3 * CYCLE_ROUNDS, round(arguments.minutes))
    round_seconds = arguments.minutes * 60 / round_count
    scratch = enter_rig(webcam=SHARED / "videos" / "campus-1080p.mp4")

    from yoloscope.gui.shell.window import Window

    control, process = Path(os.environ["VIRTUAL_WEBCAM"], "control"), psutil.Process()
    rounds: list[dict[str, float]] = []

    def script(window: Window) -> Script:
        session, ages = window.session, []
        window.stage.painted.connect(lambda shown: ages.append(time.monotonic() - shown.result.frame.captured_at))
        yield from until_detecting(window)
        session.change(save_folder=str(scratch))
        session.saving.toggle_recording()
        session.saving.write_events_to(scratch / "events.csv")
        for number, fault in zip(range(round_count), itertools.cycle(FAULTS)):
            ends_at = time.monotonic() + round_seconds
            window.show_page((window.objects, window.counts, window.timing)[number % CYCLE_ROUNDS % 3])
            if number and number % 2 == 0:
                session.choose_model(model_path(arguments.models[number // 2 % 2]))
                yield from until_detecting(window)
            control.write_text(fault)
            yield min(FAULT_SECONDS, round_seconds / 3)
            control.write_text("")
            ages.clear()
            yield from until(window, lambda: len(ages) > 5, 20)
            ages.clear()
            steady_seconds, memory, yardsticks = max(2, ends_at - time.monotonic()), [], []
            for _ in range(SAMPLES):
                yield steady_seconds / SAMPLES
                memory.append(own_memory_mb(process))
                yardsticks.append(yardstick_ms())
            if session.saving.recording_since is None:
                raise RuntimeError(f"The recording has stopped: {session.notifications.messages}")
            figures = {
                "memory_mb": round(statistics.median(memory), 1),
                "threads": process.num_threads(),
                "handles": process.num_fds(),
                "fps": round(len(ages) / steady_seconds, 1),
                "age_ms": round(statistics.median(ages) * 1000, 1),
                "yardstick_ms": round(statistics.median(yardsticks), 2),
            }
            rounds.append(figures)
            print(
                json.dumps({"round": number + 1, "model": session.model.loaded.title, "fault": fault, **figures}),
                flush=True,
            )
        print(json.dumps(verdict(rounds)), flush=True)

    regions = {"line": ("middle=640,0,640,720",), "zone": ("path=700,250,1200,250,1200,650,700,650",)}
    drive(script, "0", model=model_path(arguments.models[0]), **regions)
    sys.exit(not verdict(rounds)["passed"])


if __name__ == "__main__":
    main()
