"""Asks a Linux camera what OpenCV does not tell: its modes, and why it would not open."""

import errno
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from yoloscope.sources.camera.modes import Mode

# Requests and their structures, from linux/videodev2.h. None of them holds a pointer, so they fit 32 and 64 bits.
_QUERYCAP = 0x80685600, "16s32s32s3I12x"
_ENUM_FMT = 0xC0405602, "3I32sI16x"
_ENUM_FRAMESIZES = 0xC02C564A, "9I8x"
_ENUM_FRAMEINTERVALS = 0xC034564B, "11I8x"
_REQBUFS = 0xC0145608, "5I"
_VIDEO_CAPTURE = _DISCRETE = _MEMORY_MAPPED = 1
_CAN_CAPTURE = 0x1 | 0x1000
_NEEDS_MEDIA_CONTROLLER = 0x20000000
_HAS_DEVICE_CAPS = 0x80000000


@contextmanager
def _opened(path: str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | getattr(os, "O_NONBLOCK", 0))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _ask(descriptor: int, request: tuple[int, str], *leading: int) -> tuple[Any, ...]:
    if sys.platform != "linux":
        raise OSError(errno.ENOTTY, "V4L2 is for Linux")
    import fcntl

    number, layout = request
    argument = struct.pack(f"{len(leading)}I", *leading).ljust(struct.calcsize(layout), b"\0")
    return struct.unpack(layout, fcntl.ioctl(descriptor, number, argument))


def _each(descriptor: int, request: tuple[int, str], *after_index: int) -> Iterator[tuple[Any, ...]]:
    for index in count():
        try:
            yield _ask(descriptor, request, index, *after_index)
        except OSError:
            return


def modes(path: str) -> tuple[Mode, ...]:
    """The fixed modes that a camera lists. Empty for one that takes any size, or cannot be asked."""
    try:
        with _opened(path) as descriptor:
            return tuple(
                Mode(width, height, fps, code.to_bytes(4, "little").decode("ascii", "replace").strip())
                for *_, code in _each(descriptor, _ENUM_FMT, _VIDEO_CAPTURE)
                for _, _, kind, width, height, *_ in _each(descriptor, _ENUM_FRAMESIZES, code)
                if kind == _DISCRETE and width and height
                for fps in _rates(descriptor, code, width, height)
            )
    except OSError:
        return ()


def _rates(descriptor: int, code: int, width: int, height: int) -> list[float]:
    intervals = _each(descriptor, _ENUM_FRAMEINTERVALS, code, width, height)
    return [round(interval[6] / interval[5], 3) for interval in intervals if interval[5]] or [0.0]


def _identify(descriptor: int) -> tuple[bytes, int]:
    """The node's driver and capabilities."""
    driver, *_, of_device, of_node = _ask(descriptor, _QUERYCAP)
    return driver.rstrip(b"\0"), of_node if of_device & _HAS_DEVICE_CAPS else of_device


def is_pipeline_stage(path: str) -> bool:
    """Intel's IPU6 and IPU7 and the Raspberry Pi list such nodes. They stream only once libcamera has set them up."""
    with _opened(path) as descriptor:
        driver, capabilities = _identify(descriptor)
    return bool(capabilities & _NEEDS_MEDIA_CONTROLLER) or driver == b"bcm2835-isp"


def can_capture(path: str) -> bool:
    """False for a metadata node. It raises `OSError` for a camera that is absent, denied or busy."""
    with _opened(path) as descriptor:
        if not _identify(descriptor)[1] & _CAN_CAPTURE:
            return False
        try:
            # Asking for no buffers changes nothing, and is refused only while another handle owns the camera.
            _ask(descriptor, _REQBUFS, 0, _VIDEO_CAPTURE, _MEMORY_MAPPED)
        except OSError as error:
            if error.errno == errno.EBUSY:
                raise
        return True
