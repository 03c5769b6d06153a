"""Reads single pictures: upright, 8-bit BGR, with transparency over white."""

import importlib.util
import io
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, UnidentifiedImageError

from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.imaging.limits import HEIC_BRANDS, MAX_PIXELS, check_size, too_large
from yoloscope.imaging.orientation import Orientation
from yoloscope.results import Pixels
from yoloscope.system.shell import install_command

# Pillow refuses twice this figure, also in the later frames of an animation, and only warns below that.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", module=r"PIL\.")

DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, TypeError, struct.error)
# Pillow also knows formats that it hands to other programs, such as PostScript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
_EXIF_ORIENTATION = 0x0112
_TIFF_BITS_PER_SAMPLE = 258
_GET_ANOTHER = "Check that it opens in a picture viewer, or get a fresh copy."


def read_picture(path: str | Path, *, notify: Notify = ignore) -> Pixels:
    """The upright picture in a file. A cut-off file gives what it holds, with a warning."""
    path = Path(path)
    with opened(path) as image:
        if _is_deep_colour(image, path) and (deep := _read_deep_colour(path)) is not None:
            return deep if image.format == "TIFF" else orientation_of(image).apply(deep)
        try:
            image.load()
        except OSError:
            pixels = _salvage(image, path)
            notify(Notice(f"{path} is cut off or damaged: only part of the picture is there.", "warning"))
            return pixels
        return upright_bgr(image)


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The picture with only its header read. Whatever goes wrong with it in the block becomes an `InputError`."""
    try:
        with path.open("rb") as file:
            head = file.read(32)
            if not head:
                raise InputError(f"{path} is empty.", "Get a fresh copy of the picture.")
            is_heic = head[4:8] == b"ftyp" and head[8:12] in HEIC_BRANDS and b"avif" not in head
            file.seek(0)
            with Image.open(file, formats=_heic_formats(path) if is_heic else _FORMATS) as image:
                check_size(str(path), image.size)
                yield image
    except Image.DecompressionBombError:
        raise too_large(str(path)) from None
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.", "Check the name.") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is damaged, or is not a picture in a known format.", _GET_ANOTHER) from None
    except DECODING_ERRORS as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the file's permissions.") from None
        raise InputError(f"{path} is cut off or damaged, and holds no picture.", _GET_ANOTHER) from None


def _heic_formats(path: Path) -> tuple[str, ...]:
    if importlib.util.find_spec("pillow_heif") is None:
        raise InputError(
            f"{path} is a HEIC picture, and the reader for those is not installed.",
            f"Its decoder is under the GPL. To add the heic extra, run: {install_command('pillow-heif')}",
        )
    import pillow_heif

    pillow_heif.register_heif_opener()
    return ("HEIF",)


def orientation_of(image: Image.Image) -> Orientation:
    """Pillow turns TIFF and HEIC as it loads them, and then drops the tag."""
    try:
        return Orientation.from_exif(image.getexif().get(_EXIF_ORIENTATION))
    except DECODING_ERRORS:
        return Orientation()


def upright_bgr(image: Image.Image) -> Pixels:
    image.load()
    return orientation_of(image).apply(_bgr(image))


def _bgr(image: Image.Image) -> Pixels:
    if image.mode.startswith("I") or image.mode == "F":
        return np.asarray(cv2.cvtColor(_to_8_bits(np.asarray(image)), cv2.COLOR_GRAY2BGR), np.uint8)
    if image.has_transparency_data:
        return over_white(np.asarray(cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA), np.uint8))
    if image.mode == "L":
        return np.asarray(cv2.cvtColor(np.asarray(image), cv2.COLOR_GRAY2BGR), np.uint8)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    rgb = image if image.mode == "RGB" else image.convert("RGB")
    return np.asarray(cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR), np.uint8)


def over_white(bgra: Pixels) -> Pixels:
    ink = cv2.bitwise_not(cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR))
    opacity = cv2.cvtColor(cv2.extractChannel(bgra, 3), cv2.COLOR_GRAY2BGR)
    return np.asarray(cv2.bitwise_not(cv2.multiply(ink, opacity, scale=1 / 255)), np.uint8)


def _to_8_bits(values: NDArray[Any]) -> Pixels:
    """Sensors store 10, 12 or 14 bits in 16-bit files without saying so, which would look black at face value."""
    floats = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    brightest = float(floats.max())
    depths = (1, 8, 10, 12, 14, 16) if values.dtype.kind == "f" else (8, 10, 12, 14, 16)
    white = next((2**bits - 1 for bits in depths if brightest < 2**bits), brightest)
    return np.asarray(cv2.convertScaleAbs(np.maximum(floats, 0, out=floats), alpha=255 / white), np.uint8)


def _is_deep_colour(image: Image.Image, path: Path) -> bool:
    """Pillow keeps only the high byte of 16-bit colour."""
    if image.mode != "RGB":
        return False
    if image.format == "PNG":
        with path.open("rb") as file:
            is_deep = file.read(25)[24] == 16
            file.seek(-12, os.SEEK_END)
            return is_deep and b"IEND" in file.read()
    return image.format == "TIFF" and getattr(image, "tag_v2", {}).get(_TIFF_BITS_PER_SAMPLE) == (16, 16, 16)


def _read_deep_colour(path: Path) -> Pixels | None:
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    values = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    return None if values is None else _to_8_bits(values)


def _salvage(image: ImageFile.ImageFile, path: Path) -> Pixels:
    """What a file that failed to load does hold. Pillow's own switch for this would affect every thread."""
    if image.format in ("JPEG", "MPO"):
        with Image.open(io.BytesIO(path.read_bytes() + b"\xff\xd9"), formats=("JPEG",)) as ended:
            pixels = upright_bgr(ended)
    else:
        image.tile = []
        pixels = upright_bgr(image)
    if (pixels == pixels[0, 0]).all():
        raise EOFError
    return pixels
