"""The message for a model file that ends early."""

from pathlib import Path

from yoloscope.errors import InputError


def cut_off(path: Path, needed_bytes: int | None = None) -> InputError:
    needed = f", and needs at least {needed_bytes:,}" if needed_bytes else ""
    return InputError(
        f"{path.name} is cut off: it has {path.stat().st_size:,} bytes{needed}.",
        "A download or a copy probably stopped early. Get the file again.",
    )
