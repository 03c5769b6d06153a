"""Finds an installed font that has the letters which the bundled one lacks."""

import os
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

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
