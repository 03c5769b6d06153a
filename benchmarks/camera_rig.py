"""Network cameras on loopback, and a program's results from them, timed from outside."""

import json
import shutil
import signal
import socket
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
from typing import Self

import av
import cv2
import numpy as np
import psutil

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
SIZE, FPS = (1280, 720), 10


def free_rtp_port() -> int:
    """An even one, since the next is RTCP's."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            if (port := probe.getsockname()[1]) % 2 == 0:
                return port


class MediaMtx:
    """An RTSP server that plays each clip in a loop. `login` is user:password. The tests use it too."""

    def __init__(
        self, folder: Path, clips: Sequence[Path], *, port: int = 0, transport: str = "tcp", login: str = ""
    ) -> None:
        with socket.create_server(("127.0.0.1", port)) as probe:
            self.port = probe.getsockname()[1]
        self.urls = [f"rtsp://{login and f'{login}@'}127.0.0.1:{self.port}/cam{n}" for n in range(len(clips))]
        rtp, (user, _, password) = free_rtp_port(), login.partition(":")
        settings = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": [transport],
            "rtpAddress": f"127.0.0.1:{rtp}",
            "rtcpAddress": f"127.0.0.1:{rtp + 1}",
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False),
            "authInternalUsers": [{"user": user or "any", "pass": password, "permissions": [{"action": "read"}]}],
            "paths": {f"cam{n}": {"alwaysAvailable": True, "alwaysAvailableFile": str(c)} for n, c in enumerate(clips)},
        }
        self._settings, self._log = folder / "mediamtx.yml", folder / "mediamtx.log"
        self._settings.write_text(json.dumps(settings))

    def start(self) -> None:
        program = shutil.which("mediamtx") or HERE.parent / ".tools" / "bin" / "mediamtx"
        with self._log.open("w") as output:
            self._process = subprocess.Popen([program, self._settings], cwd=self._settings.parent, stdout=output)
        while "listener opened" not in self._log.read_text():
            if self._process.poll() is not None:
                raise RuntimeError(f"MediaMTX failed:\n{self._log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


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
