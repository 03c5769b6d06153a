"""What a child process needs to read a model just as its parent does."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from yoloscope.model.formats.exporters import catalog_hints
from yoloscope.model.formats.opening import read_export
from yoloscope.model.identify.recognition import work_out
from yoloscope.model.options import ModelOptions
from yoloscope.model.own_metadata import with_own_metadata
from yoloscope.model.spec import ModelSpec
from yoloscope.option_parsers import InputSize


@dataclass(frozen=True)
class Recipe:
    name: str
    path: Path
    metadata: Mapping[str, Any] | None
    options: ModelOptions

    @property
    def input_size(self) -> InputSize:
        """Some of the catalog's classifiers were exported at 640, but trained and scored at the size that it lists."""
        listed = self.metadata or {}
        if self.options.input_size == "auto" and listed.get("task") == "classify":
            return catalog_hints(listed).size or "auto"
        return self.options.input_size

    def read(self) -> ModelSpec:
        return work_out(with_own_metadata(read_export(self.path, metadata=self.metadata)), self.options)

    def as_json(self) -> dict[str, Any]:
        """Paths are made absolute, so take it before the working folder can change."""
        return msgspec.to_builtins(self, enc_hook=lambda path: str(path.absolute()), str_keys=True)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return msgspec.convert(data, cls, dec_hook=lambda kind, text: kind(text), str_keys=True)
