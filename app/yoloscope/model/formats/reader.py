"""What a format says about itself. Readers import OpenVINO only when they read, so that asking is quick."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, ClassVar, TypeVar

from yoloscope.model.formats.location import Location

if TYPE_CHECKING:
    from yoloscope.model.export import Export

AnyPath = TypeVar("AnyPath", bound=PurePath)
"""A path on this machine, or one in a repository's list of files."""


class Reader(ABC):
    """One format. Adding another means one of these and a line in `READERS`."""

    format: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    """Of the file that stands for a model, the usual one first."""
    partner_suffixes: ClassVar[tuple[str, ...]] = ()
    """Of a file with the same stem that is its other half. Naming that opens the model too."""
    is_checkpoint: ClassVar[bool] = False
    """Exports are made from it, so a folder that holds both opens as the export."""
    inner_folder: ClassVar[str | None] = None
    """Where a folder that its framework wrote keeps the model."""

    def claims(self, path: Path, start: bytes) -> bool:
        """Whether a file is of this format whatever its suffix says. `start` is its first bytes."""
        return False

    def models_among(self, files: Collection[AnyPath]) -> list[AnyPath]:
        """The files that each stand for a model, judged by names alone."""
        return [file for file in files if file.suffix.lower() in self.suffixes]

    def usual_choice(self, models: Collection[AnyPath]) -> AnyPath | None:
        """The one of a folder's models that it stands for, where the format has such a custom."""
        return None

    def companions(self, model: AnyPath, files: Collection[AnyPath]) -> list[AnyPath]:
        """The files that hold the rest of a model."""
        names = [model.stem + suffix for suffix in self.partner_suffixes]
        return [file for file in files if file.parent == model.parent and file.name in names]

    def locate(self, path: Path, neighbours: tuple[Path, ...]) -> Location:
        """The model's files, from either half."""
        return Location(path, None, neighbours)

    @abstractmethod
    def read(self, location: Location) -> Export: ...
