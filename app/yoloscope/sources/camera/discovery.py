"""The cameras of this machine."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2

from yoloscope.sources.camera import v4l2
from yoloscope.sources.camera.modes import Mode

_BACKENDS = {"linux": cv2.CAP_V4L2, "win32": cv2.CAP_DSHOW, "darwin": cv2.CAP_AVFOUNDATION}
# DirectShow, unlike Media Foundation, opens in under a second and lets the caller ask for MJPG.
BACKEND = _BACKENDS.get(sys.platform, cv2.CAP_ANY)


@dataclass(frozen=True)
class CameraInfo:
    source: str
    """What opens it, such as "0"."""
    name: str
    modes: tuple[Mode, ...] = ()
    """Empty where the system does not tell."""
    path: str = ""


def list_cameras() -> list[CameraInfo]:
    """Every camera that can capture, in order of number. None is started, so this works while one is in use."""
    from cv2_enumerate_cameras import enumerate_cameras

    is_v4l2 = BACKEND == cv2.CAP_V4L2
    found = sorted(enumerate_cameras(BACKEND), key=lambda camera: camera.index)
    return [
        CameraInfo(
            str(camera.index), camera.name or "Camera", v4l2.modes(camera.path) if is_v4l2 else (), camera.path or ""
        )
        for camera in found
        if not (is_v4l2 and _cannot_stream(camera.path))
    ]


def _cannot_stream(path: str) -> bool:
    """Without permission a node cannot be asked what it is, but its place within its device shows."""
    try:
        return v4l2.is_pipeline_stage(path) or not v4l2.can_capture(path)
    except PermissionError:
        with suppress(OSError):
            return Path("/sys/class/video4linux", Path(path).name, "index").read_bytes().strip() != b"0"
    except OSError:
        pass
    return False
