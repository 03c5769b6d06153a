"""From what the user typed to an open source. Each kind imports its own libraries, to keep start-up short."""

import os
import re
from fractions import Fraction
from pathlib import Path
from typing import Literal

from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.sources.address import is_address
from yoloscope.sources.files import (
    beside,
    file_kind,
    files_in,
    files_matching,
    is_list,
    is_pattern,
    local_name,
    read_list,
)
from yoloscope.sources.redaction import redact_mistyped, source_name
from yoloscope.sources.source import Source
from yoloscope.system.folders import ASSETS

DEMO = "demo"
_CAMERA = re.compile(r"[0-9]{1,3}|/dev/video[0-9]+|/dev/v4l/.+")
_HALF_WIDTH_SIZES = ((960, 1080), (960, 1088))
"""What recorders call 1080N: full HD with every other column left out, and no tag to say so."""


def is_camera(text: str) -> bool:
    if _CAMERA.fullmatch(text):
        return True
    return text.startswith("/dev/") and _CAMERA.fullmatch(os.path.realpath(text)) is not None


def is_live(text: str) -> bool:
    """A camera or an address. One that turns out to serve a finished video still opens as kind "video"."""
    return is_camera(text) or is_address(text)


def liveness(text: str) -> Literal["live", "file", "unknown"]:
    """What a source is, without opening it. An HTTP address may serve either."""
    if is_address(text):
        return "unknown" if text.strip().lower().startswith(("http:", "https:")) else "live"
    return "live" if is_camera(text) or _is_sdp(text) else "file"


def _is_sdp(text: str) -> bool:
    return text.lower().endswith(".sdp") and not _is_collection(text)


def input_files(text: str) -> list[Path]:
    """The files that a source stands for, in the order in which they run. A plain name need not exist."""
    if is_live(text) or not text:
        return []
    if text == DEMO:
        return [ASSETS / "demo.mp4"]
    text = local_name(text)
    if is_pattern(text):
        return files_matching(text)
    return files_in(Path(text)) if os.path.isdir(text) else [Path(text)]  # noqa: PTH112


def expand(text: str) -> list[str]:
    """The sources that a name stands for, each fit for `open_source`.

    A list gives its lines. A folder or pattern that holds videos gives one source per file.
    """
    if is_live(text) or text in (DEMO, ""):
        return [text.strip()]
    if is_list(text):
        return [source for entry in _listed(Path(local_name(text))) for source in expand(entry)]
    if _is_collection(text):
        files = input_files(text)
        if any(file_kind(path) != "picture" for path in files):
            return [str(path) for path in files]
    return [local_name(text)]


def _listed(path: Path) -> list[str]:
    entries = [entry if is_live(entry) or entry == DEMO else beside(path, entry) for entry in read_list(path)]
    for entry in entries:
        if not is_live(entry) and is_list(entry):
            raise InputError(f"{path} names another list, {entry}.", "Name both lists as sources, or join them.")
    if not any(is_live(entry) or any(map(os.path.lexists, input_files(entry))) for entry in entries):
        raise InputError(
            f"{path} is read as a list of sources, but none of its lines names one that exists.",
            "Put a camera, an address or a file on each line. Paths count from the list's folder.",
        )
    return entries


def open_source(
    text: str,
    *,
    notify: Notify = ignore,
    camera_mode: str | None = None,
    fps: float | None = None,
    aspect: Fraction | None = None,
    source_fps: float | None = None,
) -> Source:
    """Open a camera, stream, video, picture, folder or pattern, or "demo".

    With `fps`, a picture's address is a snapshot camera that is asked that often, and a video file whose
    frames are mostly left out is decoded on every core.
    `aspect` is the picture's true shape, and `source_fps` the rate of a file that has no timing.
    """
    source = _open(text, notify, camera_mode, fps, source_fps)
    source.aspect = aspect or _guess_aspect(source, notify)
    return source


def _guess_aspect(source: Source, notify: Notify) -> Fraction | None:
    """Recognise a recorder's half-width video, in which a model misses most people, and say so."""
    if source.size not in _HALF_WIDTH_SIZES or source.kind == "camera" or source.states_pixel_aspect:
        return None
    width, height = source.size
    notify(
        Notice(
            f"{source.name} is {width}x{height} with no aspect tag, as recorders squeeze full HD, so the model sees it "
            f"twice as wide. If that is wrong, pass --aspect {width}:{height}."
        )
    )
    return Fraction(2 * width, height)


def _open(text: str, notify: Notify, camera_mode: str | None, fps: float | None, source_fps: float | None) -> Source:
    if is_camera(text):
        from yoloscope.sources.camera.capture import CameraSource

        return CameraSource(text, camera_mode, notify)
    if is_live(text):
        from yoloscope.sources.network.opening import open_address

        return open_address(text.strip(), notify, fps, source_fps)
    if not text:
        raise InputError("The source is empty.", "Name a camera, video, picture, folder or stream, or demo.")
    if is_list(text):
        first, *others = expand(text)
        if others:
            notify(Notice(f"Showing the first source in {text} ({len(others)} left out)."))
        return _open(first, notify, camera_mode, fps, source_fps)
    files = input_files(text)
    if not _is_collection(text):
        return _open_file(files[0], DEMO if text == DEMO else str(files[0]), notify, fps, source_fps)
    if not files:
        raise InputError(
            f"No pictures or videos {'match' if is_pattern(local_name(text)) else 'are in'} {redact_mistyped(text)}.",
            'Check the name. To look in subfolders too, give a quoted pattern such as "photos/**/*.jpg".',
        )
    pictures = [path for path in files if file_kind(path) == "picture"]
    left_out = len(files) - max(1, len(pictures))
    if left_out:
        shown = "its pictures" if pictures else files[0].name
        notify(Notice(f"Showing {shown} from {text}. Open its videos one at a time ({left_out} left out)."))
    if not pictures:
        return _open_file(files[0], str(files[0]), notify, fps, source_fps)
    from yoloscope.sources.images import PictureSource

    return PictureSource(source_name(text), pictures, notify)


def open_first_camera(
    *, notify: Notify = ignore, camera_mode: str | None = None, aspect: Fraction | None = None
) -> Source | None:
    """The first camera that gives pictures. None if there is no camera; the first one's error if all fail."""
    from yoloscope.sources.camera.discovery import list_cameras

    failures: list[InputError] = []
    for camera in list_cameras():
        try:
            source = open_source(camera.source, notify=notify, camera_mode=camera_mode, aspect=aspect)
        except InputError as error:
            failures.append(error)
            continue
        if failures:
            notify(Notice(f"{failures[0].cause} Showing camera {camera.source} ({camera.name}) instead."))
        return source
    if failures:
        raise failures[0]
    return None


def _is_collection(text: str) -> bool:
    if is_live(text) or text == DEMO:
        return False
    return os.path.isdir(local_name(text)) or is_pattern(local_name(text))  # noqa: PTH112


def _open_file(path: Path, name: str, notify: Notify, fps: float | None, source_fps: float | None) -> Source:
    try:
        if path.stat().st_size == 0 and path.is_file():
            raise InputError(f"{path} is empty.", "Get a fresh copy of it.")
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InputError(
            f"{redact_mistyped(name)} does not exist.",
            "Name a video, picture or folder, a camera such as 0, a stream URL, or demo.",
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot read {redact_mistyped(name)}: {error.strerror}.", "Check the name and its permissions."
        ) from None
    if _is_sdp(str(path)):
        from yoloscope.sources.network.opening import open_sdp

        return open_sdp(path, notify)
    kind = file_kind(path)
    if kind == "picture":
        from yoloscope.sources.images import PictureSource

        return PictureSource(name, [path], notify)
    if kind == "animation":
        from yoloscope.sources.animation import AnimationSource

        return AnimationSource(path, notify)
    from yoloscope.sources.containers import open_file
    from yoloscope.sources.video import VideoSource

    return VideoSource(name, lambda: open_file(path), notify, path, source_fps, fps)
