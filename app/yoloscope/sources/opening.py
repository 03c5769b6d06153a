"""From what the user typed to an open source. Each kind imports its own libraries, to keep start-up short."""

import os
import re
from pathlib import Path

from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.sources.files import file_kind, files_in, files_matching, is_pattern
from yoloscope.sources.redaction import redact_mistyped
from yoloscope.sources.source import Source
from yoloscope.system.folders import ASSETS

DEMO = "demo"
_CAMERA = re.compile(r"[0-9]{1,3}|/dev/video[0-9]+|/dev/v4l/.+")
_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)


def is_camera(text: str) -> bool:
    if _CAMERA.fullmatch(text):
        return True
    return text.startswith("/dev/") and _CAMERA.fullmatch(os.path.realpath(text)) is not None


def is_live(text: str) -> bool:
    """A camera or an address. One that turns out to serve a finished video still opens as kind "video"."""
    return is_camera(text) or _URL.match(text.strip()) is not None


def input_files(text: str) -> list[Path]:
    """The files that a source stands for, in the order in which they run. A plain name need not exist."""
    if is_live(text) or not text:
        return []
    if text == DEMO:
        return [ASSETS / "demo.mp4"]
    text = _local_name(text)
    if is_pattern(text):
        return files_matching(text)
    return files_in(Path(text)) if os.path.isdir(text) else [Path(text)]  # noqa: PTH112


def expand(text: str) -> list[str]:
    """A folder or pattern that holds videos becomes one source per file. Anything else stays as it is."""
    if not _is_collection(text):
        return [text]
    files = input_files(text)
    if all(file_kind(path) == "picture" for path in files):
        return [text]
    return [str(path) for path in files]


def open_source(text: str, *, notify: Notify = ignore, camera_mode: str | None = None) -> Source:
    """Open a camera, stream, video, picture, folder or pattern, or "demo"."""
    if is_camera(text):
        from yoloscope.sources.camera.capture import CameraSource

        return CameraSource(text, camera_mode, notify)
    if is_live(text):
        from yoloscope.sources.network.stream import open_address

        return open_address(text.strip(), notify)
    if not text:
        raise InputError("The source is empty.", "Name a camera, video, picture, folder or stream, or demo.")
    files = input_files(text)
    if not _is_collection(text):
        return _open_file(files[0], DEMO if text == DEMO else str(files[0]), notify)
    if not files:
        raise InputError(
            f"No pictures or videos {'match' if is_pattern(_local_name(text)) else 'are in'} {redact_mistyped(text)}.",
            'Check the name. To look in subfolders too, give a quoted pattern such as "photos/**/*.jpg".',
        )
    pictures = [path for path in files if file_kind(path) == "picture"]
    if left_out := len(files) - max(1, len(pictures)):
        shown = "its pictures" if pictures else files[0].name
        notify(Notice(f"Showing {shown} from {text}. Open its videos one at a time ({left_out} left out)."))
    if not pictures:
        return _open_file(files[0], str(files[0]), notify)
    from yoloscope.sources.images import PictureSource

    return PictureSource(text, pictures, notify)


def _local_name(text: str) -> str:
    if text.lower().startswith("file://"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        host, path = urlsplit(text)[1:3]
        return url2pathname(path) if host.lower() in ("", "localhost") else f"//{host}{url2pathname(path)}"
    return text if os.path.lexists(text) else os.path.expanduser(text)  # noqa: PTH111


def _is_collection(text: str) -> bool:
    if is_live(text) or text == DEMO:
        return False
    return os.path.isdir(_local_name(text)) or is_pattern(_local_name(text))  # noqa: PTH112


def _open_file(path: Path, name: str, notify: Notify) -> Source:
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
    kind = file_kind(path)
    if kind == "picture":
        from yoloscope.sources.images import PictureSource

        return PictureSource(name, [path], notify)
    if kind == "animation":
        from yoloscope.sources.animation import AnimationSource

        return AnimationSource(path, notify)
    from yoloscope.sources.containers import open_file
    from yoloscope.sources.video import VideoSource

    return VideoSource(name, lambda: open_file(path), notify, path)
