"""One file for each output layout. Adding a family means a new file and a line in `HEADS`."""

from yoloscope.model.heads.anchor_free import AnchorFreeHead
from yoloscope.model.heads.base import Head
from yoloscope.model.heads.classifier import ClassifierHead
from yoloscope.model.heads.end_to_end import EndToEndHead
from yoloscope.model.heads.fastest_v2 import FastestV2Head
from yoloscope.model.heads.fastestdet import FastestDetHead
from yoloscope.model.heads.grid import GridHead
from yoloscope.model.heads.levels import LevelsHead
from yoloscope.model.heads.lists import ListsHead
from yoloscope.model.heads.objectness import ObjectnessHead
from yoloscope.model.heads.queries import QueriesHead
from yoloscope.model.heads.region import RegionHead
from yoloscope.model.heads.rt_detr import RtDetrHead
from yoloscope.model.heads.split import SplitHead
from yoloscope.model.heads.yolox import YoloxHead

HEADS: tuple[type[Head], ...] = (
    ClassifierHead,
    QueriesHead,
    SplitHead,
    ListsHead,
    RtDetrHead,
    AnchorFreeHead,
    EndToEndHead,
    ObjectnessHead,
    YoloxHead,
    FastestDetHead,
    FastestV2Head,
    RegionHead,
    GridHead,
    LevelsHead,
)
"""The first that recognises a model reads it."""
