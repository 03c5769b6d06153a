"""Reads single pictures: upright, 8-bit BGR, with transparency over white."""

import importlib.util
import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.imaging.depth import Bands, opacity_8_bits, read_tiff_bands, to_8_bits
from yoloscope.imaging.geometry import Orientation
from yoloscope.imaging.limits import HEIC_BRANDS, MAX_PIXELS, check_size, is_out_of_memory, out_of_memory, too_large
from yoloscope.pictures import Pixels
from yoloscope.system.shell import install_command

# Pillow refuses twice this figure, also in the later frames of an animation, and only warns below that.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", module=r"PIL\.")

DECODING_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(LookupError, TypeError, ArithmeticError, struct.error),
)
# Pillow also knows formats that it hands to other programs, such as PostScript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000")
_EXIF_ORIENTATION = 0x0112
_TIFF_BITS_PER_SAMPLE = 258
_GET_ANOTHER = "Check that it opens in a picture viewer, or get a fresh copy."


def read_picture(path: str | Path, *, notify: Notify = ignore) -> Pixels:
    """The upright picture in a file. A cut-off file gives what it holds, with a warning."""
    with _explained(str(path)), Path(path).open("rb") as file:
        return _read(file, str(path), notify)


def decode_picture(data: bytes, name: str, notify: Notify = ignore) -> Pixels:
    """As `read_picture`, for a file's bytes."""
    with _explained(name):
        return _read(io.BytesIO(data), name, notify)


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The picture with only its header read. Whatever goes wrong with it in the block becomes an `InputError`."""
    with _explained(str(path)), path.open("rb") as file, _header(file, str(path)) as image:
        yield image


def is_animated(data: bytes, name: str) -> bool:
    with suppress(InputError), _explained(name), _header(io.BytesIO(data), name) as image:
        return image.format in ("GIF", "PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False)
    return False


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise too_large(name) from None
    except FileNotFoundError:
        raise InputError(f"{name} does not exist.", "Check the name.") from None
    except UnidentifiedImageError:
        raise InputError(f"{name} is damaged, or is not a picture in a known format.", _GET_ANOTHER) from None
    except (MemoryError, cv2.error, *DECODING_ERRORS) as error:
        if is_out_of_memory(error):
            raise out_of_memory(name) from None
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name}: {error.strerror}.", "Check the file's permissions.") from None
        raise InputError(f"{name} is cut off or damaged, and holds no picture.", _GET_ANOTHER) from None


def _header(file: BinaryIO, name: str) -> ImageFile.ImageFile:
    head = _from_start(file, 32)
    if not head:
        raise InputError(f"{name} is empty.", "Get a fresh copy of the picture.")
    is_heic = head[4:8] == b"ftyp" and head[8:12] in HEIC_BRANDS and b"avif" not in head
    file.seek(0)
    image = Image.open(file, formats=_heic_formats(name) if is_heic else _FORMATS)
    check_size(name, image.size)
    return image


def _from_start(file: BinaryIO, count: int = -1) -> bytes:
    file.seek(0)
    return file.read(count)


def _read(file: BinaryIO, name: str, notify: Notify) -> Pixels:
    try:
        image = _header(file, name)
    except UnidentifiedImageError:
        bands = read_tiff_bands(file, name) if _from_start(file, 2) in (b"II", b"MM") else None
        if bands is None:
            raise
        return _from_bands(bands)
    with image:
        bands = _deep_bands(image, file, name)
        if bands:
            return _from_bands(bands)
        try:
            image.load()
        except OSError as error:
            if is_out_of_memory(error):
                raise
            pixels = _salvage(image, file)
            notify(Notice(f"{name} is cut off or damaged: only part of the picture is there.", "warning"))
            return pixels
        return upright_bgr(image)


def _heic_formats(name: str) -> tuple[str, ...]:
    if importlib.util.find_spec("pillow_heif") is None:
        raise InputError(
            f"{name} is a HEIC picture, and the reader for those is not installed.",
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
        return np.asarray(cv2.cvtColor(to_8_bits(np.asarray(image)), cv2.COLOR_GRAY2BGR), np.uint8)
    if image.has_transparency_data:
        return over_white(np.asarray(cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA), np.uint8))
    if image.mode == "L":
        return np.asarray(cv2.cvtColor(np.asarray(image), cv2.COLOR_GRAY2BGR), np.uint8)
    profile = image.info.get("icc_profile")
    if image.mode == "CMYK" and profile:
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


def _deep_bands(image: Image.Image, file: BinaryIO, name: str) -> Bands | None:
    """Pillow keeps only the high byte of 16-bit colour. None for a picture that is left to it, such as a cut one."""
    if image.format == "TIFF" and max(getattr(image, "tag_v2", {}).get(_TIFF_BITS_PER_SAMPLE, (1,))) > 8:
        with suppress(*DECODING_ERRORS):
            return read_tiff_bands(file, name)
    if image.format == "PNG" and image.mode in ("RGB", "RGBA", "LA") and _from_start(file, 25)[24] == 16:
        data = _from_start(file)
        values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if b"IEND" in data else None
        if values is not None:
            return Bands(values[..., 2::-1], values[..., 3] if values.shape[2] == 4 else None, orientation_of(image))
    return None


def _from_bands(bands: Bands) -> Pixels:
    values = to_8_bits(bands.values, bands.no_data)
    values = 255 - values if bands.is_negative else values
    pixels = np.asarray(cv2.cvtColor(values, cv2.COLOR_RGB2BGR if values.shape[2] == 3 else cv2.COLOR_GRAY2BGR))
    if bands.alpha is not None:
        pixels = over_white(np.dstack([pixels, opacity_8_bits(bands.alpha)]))
    return bands.orientation.apply(np.asarray(pixels, np.uint8))


def _salvage(image: ImageFile.ImageFile, file: BinaryIO) -> Pixels:
    """What a file that failed to load does hold. Pillow's own switch for this would affect every thread."""
    if image.format in ("JPEG", "MPO"):
        with Image.open(io.BytesIO(_from_start(file) + b"\xff\xd9"), formats=("JPEG",)) as ended:
            pixels = upright_bgr(ended)
    else:
        image.tile = []
        pixels = upright_bgr(image)
    if (pixels == pixels[0, 0]).all():
        raise EOFError
    return pixels
