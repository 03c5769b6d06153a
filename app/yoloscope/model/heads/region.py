"""YOLOv2's region layer: one grid, anchors in cells, and a softmax over the classes."""

from dataclasses import dataclass
from typing import Self

from yoloscope.model.heads.arithmetic import softmax
from yoloscope.model.heads.base import Clues
from yoloscope.model.heads.feature_maps import Pyramid
from yoloscope.model.heads.grid import GridHead
from yoloscope.pictures import Floats


@dataclass(frozen=True, kw_only=True)
class RegionHead(GridHead):
    name = "region"
    usual_unit = "cell"

    @classmethod
    def recognise(cls, clues: Clues) -> list[Self]:
        pyramid = Pyramid.find(clues)
        return super().recognise(clues) if pyramid and len(clues.shapes) == len(pyramid.levels) == 1 else []

    def class_scores(self, values: Floats) -> Floats:
        return values if self.activated else softmax(values)
