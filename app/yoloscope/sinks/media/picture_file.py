"""Saves one picture."""

from pathlib import Path

import cv2

from yoloscope.errors import InputError
from yoloscope.results import Pixels
from yoloscope.sinks.paths import WRITTEN_PICTURE_SUFFIXES, check_writable, write_whole


def write_picture(path: str | Path, pixels: Pixels, *, overwrite: bool = False) -> None:
    """Save in the format that the extension names. The file appears whole or not at all."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in WRITTEN_PICTURE_SUFFIXES:
        raise InputError(
            f"{path} does not name a picture format that can be written.",
            f"End the name with one of {', '.join(WRITTEN_PICTURE_SUFFIXES)}.",
        )
    check_writable(path, overwrite=overwrite)
    longest = {".webp": 16383, ".jpg": 65500, ".jpeg": 65500}.get(suffix)
    if longest and max(pixels.shape[:2]) > longest:
        raise InputError(f"{path}: a {suffix} picture is at most {longest} pixels wide or high.", "Save it as .png.")
    write_whole(path, cv2.imencode(suffix, pixels)[1].tobytes(), overwrite=overwrite)
