"""A text file that names a source on each line."""

import os
import re
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.sources.files import is_pattern, local_name
from yoloscope.system.documents import read_text

LIST_SUFFIXES = (".txt", ".streams")


def is_list(text: str) -> bool:
    return text.lower().endswith(LIST_SUFFIXES) and os.path.isfile(local_name(text))  # noqa: PTH113


def read_list(path: Path) -> list[str]:
    """Its lines, without blank ones, comments, and the quotes that Windows puts round a copied path."""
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
