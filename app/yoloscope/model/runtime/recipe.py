"""What a child process needs to read a model just as its parent does."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from yoloscope.model.formats.metadata.catalog_entry import catalog_hints
from yoloscope.model.formats.reading import read_export
from yoloscope.model.identify.hints import Anchors, Hints
from yoloscope.model.identify.recognition import work_out
from yoloscope.model.options import InputSize, ModelOptions
from yoloscope.model.own_metadata import with_own_metadata
from yoloscope.model.spec import ModelSpec


@dataclass(frozen=True)
class Recipe:
    name: str
    path: Path
    metadata: Mapping[str, object] | None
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
        return json.loads(json.dumps(asdict(self), default=lambda path: str(path.absolute())))

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        options = _with_tuples(data["options"])
        hints = options["overrides"]
        if anchors := hints["anchors"]:
            for field in ("by_stride", "xy_scales"):
                anchors[field] = anchors[field] and {int(stride): value for stride, value in anchors[field].items()}
            hints["anchors"] = Anchors(**anchors)
        paths = {field: options[field] and Path(options[field]) for field in ("labels", "anchors")}
        restored = ModelOptions(**{**options, **paths, "overrides": Hints(**hints)})
        return cls(data["name"], Path(data["path"]), data["metadata"], restored)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(inner) for key, inner in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
