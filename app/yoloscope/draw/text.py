"""Turns a line of text in any script into an 8-bit coverage picture.

OpenCV shapes text with HarfBuzz. The bundled Inter has Latin (with Vietnamese), Greek and Cyrillic, and OpenCV's own
fallback adds Arabic and Hebrew. Only other scripts cost a search of the system's fonts.
"""

import os
import threading
import unicodedata
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.system.folders import ASSETS

Coverage = NDArray[np.uint8]
"""Height × width, 255 where there is ink."""

MAX_CHARACTERS = 40

_BUNDLED = ASSETS / "fonts" / "Inter-SemiBold.otf"
_WEIGHT = 600
_LOCK = threading.Lock()
"""A face may not be used by two threads at once."""

_SUFFIXES = (".ttf", ".otf", ".ttc")
_WIDE_COVERAGE = (
    *("notosanscjk", "sourcehansans", "wqy", "droidsansfallback"),
    *("msyh", "malgun", "yugoth", "nirmala", "leela", "segoeui"),
    *("pingfang", "hiragino", "applesdgothic", "arial unicode"),
    *("notosans", "dejavusans"),
)
"""File names that are tried first, from Linux, Windows and macOS. Any other font is tried after them."""
_UNSUITABLE = ("emoji", "lastresort")
"""Colour bitmaps, and a font that has a placeholder for every letter."""
_NO_SUCH_LETTER = "\U0010ffff"

_found: list[Path] = []
"""Fonts that have served before. Trying them first keeps labels alike and searches short."""


def line_height(size_px: int) -> int:
    """The height of every line at this size. It leaves room for stacked accents."""
    return round(size_px * 1.45)


@lru_cache(maxsize=2048)
def rasterise(text: str, size_px: int) -> Coverage:
    """One line, shortened to `MAX_CHARACTERS`. The array is shared: do not write to it."""
    text = " ".join(unicodedata.normalize("NFC", text[: 4 * MAX_CHARACTERS]).split())
    # OpenCV crashes on a lone surrogate, which is how Python keeps a name that is not valid UTF-8.
    text = "".join(letter for letter in text if unicodedata.category(letter) not in ("Cc", "Cs")) or " "
    if len(text) > MAX_CHARACTERS:
        text = text[: MAX_CHARACTERS - 1] + "…"
    with _LOCK:
        return np.concatenate([_draw(run, font, size_px) for run, font in _runs(text)], axis=1)


def _runs(text: str) -> list[tuple[str, Path]]:
    """The text in stretches that one font can draw."""
    runs = []
    for bundled, letters in groupby(text, _is_bundled):
        run = "".join(letters)
        if bundled:
            runs.append((run, _BUNDLED))
            continue
        font = font_with(run)
        if font:
            runs.append((run, font))
        else:
            runs += [("".join(part), font or _BUNDLED) for font, part in groupby(run, font_with)]
    return runs


@lru_cache(maxsize=4096)
def _is_bundled(letter: str) -> bool:
    """OpenCV draws a question mark for a letter that it lacks."""
    return letter.isascii() or not np.array_equal(_draw(letter, _BUNDLED, 12), _draw("?", _BUNDLED, 12))


def _draw(text: str, font: Path, size_px: int) -> Coverage:
    face, height = _face(font), line_height(size_px)
    width = cv2.getTextSize((0, 0), text, (0, 0), face, size_px, _WEIGHT)[2]
    sheet = np.zeros((height, max(width, 0) + size_px), np.uint8)
    cv2.putText(sheet, text, (0, round(height / 2 + size_px * 0.36)), (255,), face, size_px, _WEIGHT)
    return sheet[:, : max(width, 1)]


@cache
def _face(font: Path) -> cv2.FontFace:
    """Where OpenCV cannot open the file, as under some Windows paths, its own font still draws most labels."""
    face = cv2.FontFace()
    return face if face.set(str(font)) else cv2.FontFace("sans")


@lru_cache(maxsize=4096)
def font_with(letters: str) -> Path | None:
    """A font that has every one of the letters, if one is installed. One thread calls it at a time."""
    wanted = [letter for letter in letters if unicodedata.category(letter) != "Cf"]
    font = next((font for font in (*_found, *_installed()) if _has(font, wanted)), None)
    if font and font not in _found:
        _found.append(font)
    return font


def _has(path: Path, letters: list[str]) -> bool:
    # Pillow maps a font where OpenCV reads all of it, which takes a hundred times as long for a large one.
    from PIL import ImageFont

    try:
        font = ImageFont.truetype(path, 16, layout_engine=ImageFont.Layout.BASIC)
        missing = bytes(font.getmask(_NO_SUCH_LETTER))
        return all(bytes(font.getmask(letter)) not in (missing, b"") for letter in letters)
    except (OSError, ValueError):
        return False


@cache
def _installed() -> list[Path]:
    folders = (
        *("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"),
        *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
        *("%WINDIR%/Fonts", "%LOCALAPPDATA%/Microsoft/Windows/Fonts"),
    )
    fonts = [
        Path(parent, name)
        for folder in folders
        for parent, _, names in os.walk(os.path.expandvars(os.path.expanduser(folder)))  # noqa: PTH111  # It never raises.
        for name in names
        if name.lower().endswith(_SUFFIXES) and not any(word in name.lower() for word in _UNSUITABLE)
    ]
    return sorted(fonts, key=_preference)


def _preference(font: Path) -> tuple[int, bool, bool, str]:
    name = font.stem.lower()
    rank = next((rank for rank, start in enumerate(_WIDE_COVERAGE) if name.startswith(start)), len(_WIDE_COVERAGE))
    return rank, "italic" in name or "oblique" in name, not name.endswith("bold"), name
