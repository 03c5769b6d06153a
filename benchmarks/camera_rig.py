"""Network cameras on loopback, and a program's results from them, timed from outside."""

import json
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from serve_rig import MediaMtx

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
SIZE, FPS = (1280, 720), 10


def write_clip(path: Path, pictures: Iterable[np.ndarray]) -> Path:
    """As a camera encodes: no B-frames, and a keyframe every second."""
    with av.open(str(path), "w") as container:
        track = container.add_stream("libx264", FPS, options={"preset": "veryfast", "bf": "0", "g": str(FPS)})
        track.width, track.height = SIZE
        for picture in pictures:
            container.mux(track.encode(av.VideoFrame.from_ndarray(cv2.resize(picture, SIZE), "bgr24")))
        container.mux(track.encode())
    return path


def busy_clip(folder: Path, frames: int = 300) -> Path:
    """People walking: the start of PETS09-S2L1."""
    with av.open(str(SHARED / "tracking" / "vtest.avi")) as video:
        pictures = (frame.to_ndarray(format="bgr24") for frame in islice(video.decode(video=0), frames))
        return write_clip(folder / "busy.mp4", pictures)


@contextmanager
def cameras(clips: Sequence[Path], port: int = 0) -> Iterator[list[str]]:
    """An RTSP address for each clip, which plays in a loop."""
    with tempfile.TemporaryDirectory() as folder, MediaMtx(Path(folder), clips, port=port) as server:
        yield server.urls


@dataclass(frozen=True)
class Watched:
    fps: dict[str, float]
    """For each source, the frames inferred in a second."""
    age_ms: float | None
    """The median, where the program states it."""
    memory_mb: float
    """The peak."""


def watch(command: Sequence[object], count: int, seconds: float, settle_seconds: float = 4) -> Watched:
    """Runs a program that prints a JSON line with a `source` for each result, from when all `count` have given one."""
    inferred: dict[str, int] = {}
    ages, start = [], None
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=errors) as child,
    ):
        process, memory, seen = psutil.Process(child.pid), 0, defaultdict(int)
        for line in child.stdout:
            if not line.startswith(b"{"):
                continue
            record, now = json.loads(line), time.perf_counter()
            seen[record["source"]] += 1
            if start is None and len(seen) == count:
                start, inferred = now + settle_seconds, dict.fromkeys(seen, 0)
            if seen[record["source"]] % 10 == 1:
                memory = max(memory, process.memory_info().rss)
            if start is None or now < start:
                continue
            if now > start + seconds:
                break
            if not record.get("still"):
                inferred[record["source"]] += 1
                ages += [record["age_ms"]] if "age_ms" in record else []
        else:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode()}")
        child.send_signal(signal.SIGKILL)
    rates = {source: frames / seconds for source, frames in inferred.items()}
    return Watched(rates, statistics.median(ages) if ages else None, memory / 2**20)


def ours(addresses: Sequence[str], model: Path, *options: object) -> list[object]:
    return [sys.executable, "-m", "yoloscope", "run", *addresses, "--model", model, "--device", "CPU", *options]


def peer(python: Path, addresses: Sequence[str], model: Path, scratch: Path) -> list[object]:
    """Ultralytics tracking the same streams in one batch, as its documents advise."""
    folder, listed = scratch / f"{model.name}_openvino_model", scratch / "cameras.streams"
    if not folder.exists():  # It knows a format by the folder's name.
        shutil.copytree(model, folder)
    listed.write_text("\n".join(addresses))
    return [python, HERE / "peer" / "cameras.py", folder, listed]
