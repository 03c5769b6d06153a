"""A webcam as a source, through OpenCV."""

import errno
import os
import time
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.errors import InputError, Notice, Notify
from yoloscope.pictures import ArrayPicture, Picture
from yoloscope.sources.camera import v4l2
from yoloscope.sources.camera.discovery import BACKEND, list_cameras
from yoloscope.sources.camera.modes import COMPRESSED_FORMATS, Mode, choose_mode, parse_mode
from yoloscope.sources.live import LiveSource

_IS_V4L2 = BACKEND == cv2.CAP_V4L2
_FIRST_FRAME_SECONDS = 5
_OPENING_SECONDS = 10
_POLL_NANOSECONDS = 100_000_000
_BUSY_REMEDY = "Close the program that uses it, such as a browser or a video call."


class CameraSource(LiveSource):
    kind = "camera"

    def __init__(self, text: str, mode: str | None, notify: Notify) -> None:
        super().__init__(text, f"Camera {text}", notify)
        self._wanted = parse_mode(mode)
        self._first_mode: Mode | None = None
        self._is_mode_given = mode is not None
        self._device = f"/dev/video{int(text)}" if _IS_V4L2 and text.isdigit() else text
        self._at_start = {camera.path: camera.name for camera in list_cameras()} if _IS_V4L2 else {}
        self._real_path = os.path.realpath(self._device)
        # OpenCV would print a warning for each attempt to reopen. Every failure is reported in our own words.
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._start(_OPENING_SECONDS, self._silent())

    def _silent(self) -> InputError:
        return InputError(
            f"{self._title} opens, but sends no pictures.",
            "Unplug it and plug it in again, or try another --camera-mode.",
        )

    def _capture(self) -> None:
        device = self._find_device()
        capture = self._open(device)
        try:
            self._configure(capture, device)
            self._receive(capture)
        except cv2.error:
            raise InputError(f"{self._title} was disconnected.", "Check its cable.") from None
        finally:
            capture.release()

    def _find_device(self) -> str:
        """A camera that is plugged in again can come back under another number."""
        name = self._at_start.get(self._real_path)
        if name is None or os.path.exists(self._device):  # noqa: PTH110
            return self._device
        moved = (camera.path for camera in list_cameras() if camera.name == name and camera.path not in self._at_start)
        return next(moved, self._device)

    def _open(self, device: str) -> cv2.VideoCapture:
        if _IS_V4L2:
            self._diagnose(device)
            capture = cv2.VideoCapture(device, BACKEND)
        elif device.isdigit():
            capture = cv2.VideoCapture(int(device), BACKEND)
        else:
            raise self._absent()
        if capture.isOpened():
            return capture
        if _IS_V4L2:
            raise InputError(f"{self._title} is busy, or has no format that can be read.", _BUSY_REMEDY)
        if all(camera.source != device for camera in list_cameras()):
            raise self._absent()
        raise InputError(
            f"{self._title} is in use, or access to it is denied.",
            f"{_BUSY_REMEDY} Allow camera access in the system's privacy settings.",
        )

    def _diagnose(self, device: str) -> None:
        try:
            can_capture = v4l2.can_capture(device)
        except PermissionError:
            raise InputError(
                f"Permission to use camera {self.name} is denied.",
                "Join the video group with `sudo usermod -aG video $USER`, then log in again.",
            ) from None
        except OSError as error:
            if error.errno == errno.EBUSY:
                raise InputError(f"{self._title} is busy: another program is using it.", _BUSY_REMEDY) from None
            raise self._absent() from None
        if not can_capture:
            raise self._absent(f"{device} carries metadata, not pictures.")

    def _absent(self, cause: str | None = None) -> InputError:
        others = ", ".join(f"{camera.source} ({camera.name})" for camera in list_cameras())
        remedy = f"Use one of these cameras: {others}." if others else "Plug a camera in, or name a video, or demo."
        return InputError(cause or f"{self._title} was not found: it is not connected.", remedy)

    def _configure(self, capture: cv2.VideoCapture, device: str) -> None:
        """Ask for the best mode, or after an outage for the one it had. Note the one that the camera really took."""
        first = self._first_mode
        wanted = replace(first, fps=first.fps or self._wanted.fps) if first else self._wanted
        offered = v4l2.modes(device) if _IS_V4L2 else ()
        mode = first if first in offered else choose_mode(offered, wanted)
        mode = mode or replace(wanted, format=wanted.format or "MJPG")
        code = cv2.CAP_PROP_FOURCC, int.from_bytes(mode.format.ljust(4).encode(), "little")
        settings = [
            (cv2.CAP_PROP_FRAME_WIDTH, mode.width),
            (cv2.CAP_PROP_FRAME_HEIGHT, mode.height),
            (cv2.CAP_PROP_FPS, mode.fps or wanted.fps),
        ]
        # V4L2 fits the size and rate to the format. DirectShow forgets the format whenever either changes.
        for setting in [code, *settings] if _IS_V4L2 else [*settings, code]:
            capture.set(*setting)
        name = (int(capture.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF).to_bytes(4, "little").decode("latin-1")
        got = Mode(
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
            int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
            max(0.0, capture.get(cv2.CAP_PROP_FPS)),
            name.strip() if name.isascii() and name.isprintable() else "",
        )
        if _IS_V4L2 and got.format in (*COMPRESSED_FORMATS, "YUYV"):
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        differs = (got.width, got.height) != (wanted.width, wanted.height) or abs(got.fps - wanted.fps) > 0.5
        if first is None and self._is_mode_given and differs:
            self._notify(Notice(f"{self._title} has no mode {wanted.option}, so it runs at {got}.", "warning"))
        if first and (got.width, got.height) != (first.width, first.height) and str(got) != self.description:
            text = f"{self._title} came back at {got}. Its picture is fitted into {first.width}x{first.height}."
            self._notify(Notice(text, "warning"))
        if first is None and min(got.width, got.height) > 0:
            self._first_mode = got
        self.fps, self.description = got.fps or None, str(got)
        self._interval_seconds = 1 / got.fps if got.fps else 0

    def _receive(self, capture: cv2.VideoCapture) -> None:
        from yoloscope.imaging.jpeg import JpegDecoder, whole_jpeg_size

        decoder = JpegDecoder()
        deadline = time.monotonic() + _FIRST_FRAME_SECONDS
        while not self._closing.is_set():
            # A plain read of a frozen V4L2 camera blocks for 10 s.
            is_ready = cv2.VideoCapture.waitAny([capture], _POLL_NANOSECONDS)[0] if _IS_V4L2 else capture.grab()
            # DirectShow waits for the frame here, and gives an unfilled array if none comes.
            is_filled, raw = capture.retrieve() if is_ready else (False, None)
            now = time.monotonic()
            if not is_filled or raw is None:
                if is_ready:
                    self._pass_over("damaged")
                elif not _IS_V4L2:
                    self._closing.wait(0.05)
            elif raw.shape[0] > 1:
                self.size = self.size or (raw.shape[1], raw.shape[0])
                self._offer(partial(_raw_picture, raw), _capture_time(capture, now))
                deadline = now + self._patience_seconds
            else:
                data = raw.tobytes()
                size = whole_jpeg_size(data)
                if size is None:
                    self._pass_over("damaged")
                else:
                    self.size = self.size or size
                    self._offer(partial(decoder.decode, data, size), _capture_time(capture, now))
                    deadline = now + self._patience_seconds
            if now > deadline:
                raise self._silent()


def _capture_time(capture: cv2.VideoCapture, now: float) -> float:
    """The driver's timestamp, where it is on the monotonic clock. It counts the transfer, which `now` misses."""
    stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
    return stamp if _IS_V4L2 and 0 <= now - stamp < 5 else now


def _raw_picture(raw: NDArray[Any]) -> Picture:
    if raw.ndim == 2:
        raw = cv2.cvtColor(raw, cv2.COLOR_GRAY2BGR)
    elif raw.shape[2] == 2:
        raw = cv2.cvtColor(raw, cv2.COLOR_YUV2BGR_YUYV)
    return ArrayPicture(np.asarray(raw, np.uint8))
