"""How large a picture may be, and how many cores the codecs may take."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from yoloscope.errors import InputError

if TYPE_CHECKING:  # Naming a source imports this, and must not wait for OpenCV.
    from yoloscope.pictures import Size

HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
MAX_PIXELS = 200_000_000
_NO_MEMORY = r"Insufficient memory|bad_alloc|[Oo]ut of memory"


def too_large(name: str, size: Size | None = None) -> InputError:
    measure = f"is {size[0]}x{size[1]} pixels, which is" if size else "is"
    return InputError(f"{name} {measure} over the limit of {MAX_PIXELS // 10**6} megapixels.", "Scale it down first.")


def out_of_memory(name: str) -> InputError:
    return InputError(f"There is not enough memory for {name}.", "Scale it down first, or close other programs.")


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV and Pillow's codecs each say so in their own way."""
    return isinstance(error, MemoryError) or re.search(_NO_MEMORY, str(error)) is not None


def check_size(name: str, size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise too_large(name, size)


def codec_threads(size: Size, *, is_most_work: bool = False) -> int:
    """Half the cores, because inference wants the rest and each extra thread costs CPU time of its own.

    Above 1080p one thread would hold everything else up, so there are at least two. A codec that `is_most_work` gets
    every core.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    least = 2 if size[0] * size[1] > 1920 * 1088 else 1
    return min(cores, 16) if is_most_work else min(cores, 8, max(least, cores // 2))
