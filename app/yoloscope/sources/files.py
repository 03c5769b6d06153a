"""Finds the files that a folder, pattern or list stands for, and tells pictures from videos by their content."""

import glob
import os
import re
from pathlib import Path
from typing import Literal

from yoloscope.errors import InputError
from yoloscope.imaging.limits import HEIC_BRANDS
from yoloscope.system.documents import read_text

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".gif", ".bmp", ".dib", ".tif", ".tiff"}
    | {".avif", ".heic", ".heif", ".hif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".3gp", ".ogv", ".vob", ".mxf", ".dav", ".264", ".h264", ".265", ".h265", ".hevc", ".mjpg", ".mjpeg", ".y4m"}
)
MJPEG_SUFFIXES = (".mjpg", ".mjpeg")
_STILL = re.compile(rb"\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM....\0\0\0\0|P[1-6]\s|\0\0\0\x0cjP  ", re.DOTALL)

FileKind = Literal["picture", "animation", "video"]
LIST_SUFFIXES = (".txt", ".streams")


def file_kind(path: Path) -> FileKind:
    """What a file holds. One that cannot be read or recognised goes by its name, so that its reader can explain."""
    by_name: FileKind = "picture" if path.suffix.lower() in PICTURE_SUFFIXES else "video"
    try:
        if not path.is_file():
            return by_name
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError:
        return by_name
    if path.suffix.lower() in MJPEG_SUFFIXES and head.startswith(b"\xff\xd8"):
        return "video"
    kind = kind_of(head)
    return _kind_by_frames(path) if kind == "animation" else kind or by_name


def kind_of(head: bytes) -> FileKind | None:
    """By a file's first bytes. "animation" may yet prove to have one frame."""
    if _STILL.match(head):
        return "picture"
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return "animation" if head[12:16] == b"VP8X" and len(head) > 20 and head[20] & 2 else "picture"
    if head.startswith(b"\x89PNG"):
        return "picture" if b"IDAT" in head and b"acTL" not in head else "animation"
    if head.startswith(b"GIF8") or head[4:12] == b"ftypavis":
        return "animation"
    if head[4:8] == b"ftyp":
        return "picture" if head[8:12] in (b"avif", *HEIC_BRANDS) else "video"
    return "video" if head.startswith(b"\x1a\x45\xdf\xa3") or head[8:12] == b"AVI " else None


def _kind_by_frames(path: Path) -> FileKind:
    from yoloscope.imaging.image_file import opened

    try:
        with opened(path) as image:
            return "animation" if getattr(image, "is_animated", False) else "picture"
    except InputError:
        return "picture"


def natural_key(path: Path) -> tuple[list[list[str | int]], str]:
    """Sorts 2 before 10, and ignores letter case."""

    def pieces(name: str) -> list[str | int]:
        return [int(piece) if odd % 2 else piece for odd, piece in enumerate(re.split(r"([0-9]+)", name.casefold()))]

    return [pieces(name) for name in (*path.parent.parts, path.stem, path.suffix)], str(path)


def local_name(text: str) -> str:
    """The path that a `file://` address or a name with `~` stands for."""
    if text.lower().startswith("file://"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        host, path = urlsplit(text)[1:3]
        return url2pathname(path) if host.lower() in ("", "localhost") else f"//{host}{url2pathname(path)}"
    return text if os.path.lexists(text) else os.path.expanduser(text)  # noqa: PTH111


def is_pattern(text: str) -> bool:
    """A name that exists is never a pattern, whatever brackets it holds."""
    return re.search(r"[*?]|\[.+\]", text) is not None and not os.path.lexists(text)


def files_in(folder: Path) -> list[Path]:
    try:
        return _media_among(list(folder.iterdir()))
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}.", "Check the folder's permissions.") from None


def files_matching(pattern: str) -> list[Path]:
    parts = Path(pattern).parts
    literal = 0
    while literal < len(parts) - 1 and os.path.lexists(Path(*parts[: literal + 1])):
        literal += 1
    root, rest = Path(*parts[:literal]), str(Path(*parts[literal:]))
    any_case = re.sub(r"\[!?.[^\]]*\]|.", lambda match: _in_any_case(match[0]), rest)
    # Path.glob would go into hidden folders.
    found = [root / name for name in glob.glob(any_case, root_dir=root, recursive=True)]  # noqa: PTH207
    named = Path(pattern).suffix
    return _media_among(found, also=named.lower() if named[1:].isalnum() else None)


def _in_any_case(piece: str) -> str:
    if len(piece) > 1:
        return f"{piece[:-1]}{piece[1:-1].lstrip('!').swapcase()}]"
    other = piece.swapcase()
    return f"[{piece}{other}]" if other != piece and len(other) == 1 else piece


def _media_among(paths: list[Path], also: str | None = None) -> list[Path]:
    suffixes = PICTURE_SUFFIXES | VIDEO_SUFFIXES | {also}
    wanted = (path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted({path for path in wanted if not path.is_dir()}, key=natural_key)


def is_list(text: str) -> bool:
    return text.lower().endswith(LIST_SUFFIXES) and os.path.isfile(local_name(text))  # noqa: PTH113


def read_list(path: Path) -> list[str]:
    """Read a list's lines, without blank ones, comments, and the quotes that Windows puts round a copied path."""
    lines = (re.sub(r"(?:^|\s)#(?:\s.*)?$|^#.*", "", line.strip()).strip() for line in read_text(path).split("\n"))
    entries = [re.sub(r"""^(["'])(.*)\1$""", r"\2", line) for line in lines if line]
    if not entries:
        raise InputError(f"{path} lists no sources.", "Put a camera, an address or a file on each line.")
    return entries


def beside(path: Path, entry: str) -> str:
    """A relative name counts from the list's folder, unless only the current folder has it."""
    entry = local_name(entry)
    near = path.parent / entry
    if not os.path.lexists(near) and not is_pattern(entry) and (os.path.lexists(entry) or re.search("[:@]", entry)):
        return entry
    # "./0" must stay a file.
    return str(near) if near.parent != Path() else os.path.join(os.curdir, near)  # noqa: PTH118
