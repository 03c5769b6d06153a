"""What flows through the pipeline: frames, the objects found in them, and the two together."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.errors import InputError
from yoloscope.regions import Event, Tally

if TYPE_CHECKING:
    from yoloscope.draw.look import Look

Pixels = NDArray[np.uint8]
"""Height × width × 3, in BGR order."""
Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Size = tuple[int, int]
"""Width, height."""
Task = Literal["detect", "segment", "pose", "obb", "classify"]

NO_TRACK = -1


class Picture(Protocol):
    """A decoded, upright picture that makes its pixels on demand. It is safe to use from several threads.

    The arrays that it returns may be shared: copy one before drawing on it.
    """

    @property
    def size(self) -> Size: ...

    def pixels(self, size: Size | None = None) -> Pixels:
        """The picture at full size, or scaled bilinearly to `size` by the cheapest route."""

    def grey(self, size: Size) -> Pixels:
        """Its brightness as height × width, averaged down to `size`. A video frame is not converted to BGR for it."""


def averaged(plane: NDArray[Any], size: Size) -> NDArray[Any]:
    """Shrunk by halves while that is possible, which OpenCV does three times faster. An odd last line is left out."""
    while plane.shape[1] >= 2 * size[0] and plane.shape[0] >= 2 * size[1]:
        height, width = plane.shape[0] // 2, plane.shape[1] // 2
        plane = cv2.resize(plane[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, eq=False)
class ArrayPicture:
    """A picture whose full-size pixels already exist."""

    bgr: Pixels

    @property
    def size(self) -> Size:
        return self.bgr.shape[1], self.bgr.shape[0]

    def pixels(self, size: Size | None = None) -> Pixels:
        if size is None or size == self.size:
            return self.bgr
        return np.asarray(cv2.resize(self.bgr, size, interpolation=cv2.INTER_LINEAR), np.uint8)

    def grey(self, size: Size) -> Pixels:
        return averaged(cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY), size)


@dataclass(frozen=True)
class Playback:
    """What a player marks on the frames that it hands out."""

    position: int
    """The frame of a video, or the picture of a set."""
    jumps: int = 0
    """Changes wherever the frames stop following on from each other, as at a seek."""
    laps: int = 0
    """Changes where the source starts again after its end."""
    paused: bool = False
    """The frame was asked for, and did not just come due."""
    ended: bool = False
    """Nothing comes after it. The last frame is handed out once more to say so."""
    read_ms: float = 0.0
    serial: int = 0
    """Counts the hand-overs, also those of the same frame."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a source, with its place in it."""

    picture: Picture
    source: str = ""
    index: int = 0
    time: float = 0.0
    """Seconds from the source's first frame."""
    captured_at: float | None = None
    """For live sources, the capture time on `time.monotonic()`'s clock."""
    wall_time: float | None = None
    """For live sources, the capture time in seconds since the epoch."""
    playback: Playback | None = None

    @property
    def width(self) -> int:
        return self.picture.size[0]

    @property
    def height(self) -> int:
        return self.picture.size[1]

    @property
    def pixels(self) -> Pixels:
        """The full-size BGR picture. It may be shared: copy it before drawing on it."""
        return self.picture.pixels()


@dataclass(frozen=True, eq=False)
class Mask:
    """One object's mask, kept as the few prototype cells around its box until someone needs pixels."""

    logits: Floats
    """Positive inside the object."""
    origin: tuple[float, float]
    """Where the top left corner of `logits` lies in the source picture."""
    cell: tuple[float, float]
    """The width and height of one cell, in source pixels."""
    box: tuple[float, float, float, float]
    """The mask is empty outside this xyxy."""

    def sample(self, origin: tuple[float, float], step: tuple[float, float], size: Size) -> Floats:
        """Logits on a grid of `size` pixels, each `step` source pixels large, whose top left corner is `origin`.

        The caller keeps the grid inside `box`.
        """
        scale_x, scale_y = step[0] / self.cell[0], step[1] / self.cell[1]
        shift_x = (origin[0] - self.origin[0]) / self.cell[0] + scale_x / 2 - 0.5
        shift_y = (origin[1] - self.origin[1]) / self.cell[1] + scale_y / 2 - 0.5
        to_cells = np.array([[scale_x, 0, shift_x], [0, scale_y, shift_y]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        sampled = cv2.warpAffine(self.logits, to_cells, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(sampled, np.float32)

    def patch(self) -> tuple[int, int, NDArray[np.bool_]]:
        """The source pixels whose indices lie in the box, as left, top and a boolean array."""
        # As other tools crop. Going by pixel centres instead costs 0.2 of COCO's mask mAP.
        left, top, right, bottom = (math.ceil(edge - 1e-3) for edge in self.box)
        if right <= left or bottom <= top:
            return left, top, np.zeros((0, 0), np.bool_)
        return left, top, self.sample((left, top), (1, 1), (right - left, bottom - top)) > 0

    def full(self, size: Size) -> NDArray[np.bool_]:
        """The mask over a whole picture of `size` (width, height)."""
        whole = np.zeros((size[1], size[0]), np.bool_)
        left, top, inside = self.patch()
        whole[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
        return whole


class Labels(list[str]):
    """A list of class names. Compared with one name it gives a boolean array, as the other members do."""

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str):
            return np.array([label == other for label in self], np.bool_)
        return super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, str) else super().__ne__(other)


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects of one frame as parallel arrays, best first, in pixels of the upright source picture.

    Index it with a boolean mask, a slice, a position or an array of them to get a subset. Iterating gives one for each
    object.
    """

    xyxy: Floats
    """[N, 4], clipped to the picture. An oriented box has its corners' hull; a classifier, the whole picture."""
    scores: Floats
    class_ids: Ints
    class_names: tuple[str, ...]
    """Every class of the model, by id."""
    task: Task = "detect"
    masks: tuple[Mask, ...] | None = None
    keypoints: Floats | None = None
    """[N, K, 3]: x, y and score."""
    corners: Floats | None = None
    """[N, 4, 2], for oriented boxes."""
    track_ids: Ints | None = None
    """With tracking: an id from 1, or -1 for an object that has none yet."""
    keypoints_scored: bool = True
    """False for a model that gives only x and y. Its keypoints all score 1."""

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detections]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, which: int | slice | NDArray[Any] | list[int]) -> Detections:
        if isinstance(which, bool | np.bool_ | str):
            raise InputError(
                f"Detections cannot be indexed with {which!r}.",
                'Give a position, a slice, or one truth value for each object, such as found.labels == "person".',
            )
        rows = np.atleast_1d(np.arange(len(self))[which])
        return replace(
            self,
            xyxy=self.xyxy[rows],
            scores=self.scores[rows],
            class_ids=self.class_ids[rows],
            masks=None if self.masks is None else tuple(self.masks[row] for row in rows),
            keypoints=None if self.keypoints is None else self.keypoints[rows],
            corners=None if self.corners is None else self.corners[rows],
            track_ids=None if self.track_ids is None else self.track_ids[rows],
        )

    @property
    def labels(self) -> Labels:
        """Each object's class name, or its number where the model names none."""
        names = self.class_names
        return Labels(names[index] if 0 <= index < len(names) else str(index) for index in self.class_ids.tolist())

    def draw(self, picture: Pixels) -> Pixels:
        """A copy of the BGR picture that these were found in, with them drawn on it."""
        return Result(Frame(ArrayPicture(checked_picture(picture))), self).draw()


@dataclass(frozen=True, eq=False)
class Result:
    """A frame with what was found in it."""

    frame: Frame
    detections: Detections
    age_ms: float | None = None
    """For live sources, the time from capture to this result."""
    trails: Mapping[int, Floats] = field(default_factory=dict)
    """With tracking, each shown track's recent [M, 2] points, oldest first."""
    tallies: tuple[Tally, ...] = ()
    events: tuple[Event, ...] = ()
    stage_ms: Mapping[str, float] = field(default_factory=dict)
    """Time spent on this frame in each stage: read, fit, infer, decode and track."""
    to_blur: Detections | None = None
    """Objects to blur, chosen apart from the class filter and the limit on objects, which must not lay any bare."""
    still: bool = False
    """Nothing had moved, so the frame was not inferred and has the last objects."""
    look: Look | None = None
    """How the pipeline's config asks for it to be drawn. `to_blur` was chosen for this look and no other."""

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """By name: a line's crossings so far to each side, and a zone's `inside` and `entries`."""
        return {tally.region.name: tally.totals() for tally in self.tallies}

    def to_dict(self) -> dict[str, Any]:
        """The record that `yoloscope run` writes for this frame."""
        from yoloscope.sinks.records.fields import result_record

        return result_record(self)

    def draw(self) -> Pixels:
        """A fresh BGR picture with the overlays, as `yoloscope run --output` writes it."""
        from yoloscope.draw.renderer import render

        return render(self, self.look) if self.look else render(self)


def checked_picture(picture: object) -> Pixels:
    if not (
        isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.shape[2:] == (3,) and picture.size
    ):
        found = (
            f"{picture.dtype} of shape {picture.shape}" if isinstance(picture, np.ndarray) else type(picture).__name__
        )
        raise InputError(
            f"A picture must be a height × width × 3 array of uint8, not {found}.",
            "Pass raw BGR pixels in 0..255, as cv2.imread gives them.",
        )
    return np.ascontiguousarray(picture)


def box_ious(first: Floats, second: Floats) -> Floats:
    """Intersection over union of every xyxy in `first` with every one in `second`, as [len(first), len(second)]."""
    width = np.minimum(first[:, None, 2], second[:, 2]) - np.maximum(first[:, None, 0], second[:, 0])
    height = np.minimum(first[:, None, 3], second[:, 3]) - np.maximum(first[:, None, 1], second[:, 1])
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    first_area, second_area = ((xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1]) for xyxy in (first, second))
    return shared / np.maximum(first_area[:, None] + second_area - shared, np.float32(1e-9))
