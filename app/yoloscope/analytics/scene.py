"""The objects at rest before one camera, in the form that outlasts a restart."""

import math
from typing import Annotated

import msgspec
import numpy as np

from yoloscope.analytics.appearance import LENGTH
from yoloscope.analytics.boxes import Box
from yoloscope.analytics.rest import CELLS_SHAPE, OVERVIEW_SHAPE, Place, Rest, cell_colours, coarse_patch
from yoloscope.analytics.track import Track
from yoloscope.pictures import Size


def _of_length(*shape: int) -> msgspec.Meta:
    return msgspec.Meta(min_length=math.prod(shape), max_length=math.prod(shape))


class SavedVisit(msgspec.Struct):
    seconds: float
    last_inside: float | None
    """Seconds since the epoch."""


class RestingObject(msgspec.Struct):
    id: int
    class_id: int
    label: str
    is_scenery: bool
    colours: Annotated[list[float], _of_length(LENGTH)]
    visits: dict[str, SavedVisit]
    """By the zone's name."""
    rested_seconds: float
    box: Box
    """In shares of the picture's width and height."""
    cells: Annotated[bytes, _of_length(*CELLS_SHAPE, 3)]
    """Their colours. A finer picture could show someone whom the camera blurs."""
    clear: Annotated[bytes, _of_length(*CELLS_SHAPE)]
    overview: Annotated[bytes, _of_length(*OVERVIEW_SHAPE)]


class Scene(msgspec.Struct):
    next_id: int
    objects: list[RestingObject]


def saved_object(
    track: Track, size: Size, label: str, colours: list[float], visits: dict[str, SavedVisit], *, is_scenery: bool
) -> RestingObject:
    """Describe a track that is at rest in a picture of this size."""
    assert track.rest
    place = track.rest.place
    return RestingObject(
        id=track.id,
        class_id=track.class_id,
        label=label,
        is_scenery=is_scenery,
        colours=colours,
        visits=visits,
        rested_seconds=track.rest.seconds,
        box=_scaled(place.box, 1 / size[0], 1 / size[1]),
        cells=cell_colours(place.patch).tobytes(),
        clear=place.clear.tobytes(),
        overview=place.overview.tobytes(),
    )


def restored_track(saved: RestingObject, size: Size, time: float) -> Track:
    """Make the track of a saved object, hidden until it is seen in a picture of this size."""
    place = Place(
        _scaled(saved.box, *size),
        coarse_patch(np.frombuffer(saved.cells, np.uint8).reshape(*CELLS_SHAPE, 3)),
        np.frombuffer(saved.clear, np.bool_).reshape(CELLS_SHAPE),
        np.frombuffer(saved.overview, np.uint8).reshape(OVERVIEW_SHAPE),
        is_coarse=True,
    )
    track = Track(place.box, saved.class_id, time - saved.rested_seconds)
    track.id, track.rest = saved.id, Rest(place, saved.rested_seconds)
    track.hide()
    return track


def _scaled(box: Box, across: float, down: float) -> Box:
    return box[0] * across, box[1] * down, box[2] * across, box[3] * down
