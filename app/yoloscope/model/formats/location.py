"""Where a model's files are, and what lies beside them."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.model.formats.sniff import refuse_placeholder

MAX_NEIGHBOURS = 20_000


@dataclass(frozen=True)
class Location:
    path: Path
    """The file that describes the graph."""
    weights: Path | None
    """For formats that keep them apart."""
    neighbours: tuple[Path, ...]

    def beside(self, name: str) -> Path | None:
        """The neighbour of that name, in any letter case."""
        return named(name, self.neighbours)


def listing(folder: Path) -> tuple[Path, ...]:
    """A folder's entries, without hidden ones such as the `._name` twins that macOS leaves in archives."""
    try:
        with os.scandir(folder) as entries:
            names = (entry.name for entry in entries if not entry.name.lower().endswith((".jpg", ".jpeg", ".png")))
            return tuple(folder / name for name in sorted(itertools.islice(names, MAX_NEIGHBOURS)) if name[0] != ".")
    except OSError:
        return ()


def named(name: str, neighbours: Sequence[Path]) -> Path | None:
    matches = [path for path in neighbours if path.name.lower() == name.lower() and path.is_file()]
    return min(matches, key=lambda path: path.name != name, default=None)


def partner(path: Path, suffix: str, holds: str, neighbours: Sequence[Path]) -> Path:
    """The other half of a model: the file with the same stem that `holds` its weights or its network."""
    expected = path.with_suffix(suffix)
    found = expected if expected.is_file() else named(expected.name, neighbours)
    if found is None:
        raise InputError(
            f"{path.name} is only half of a model: {expected.name}, which holds the {holds}, is not beside it.",
            "Put both files in one folder, with the same name before the extension.",
        )
    refuse_placeholder(found)
    return found
