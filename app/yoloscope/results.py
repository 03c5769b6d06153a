"""What flows through the pipeline: frames, the objects found in them, and the two together."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.draw.look import Look, View
from yoloscope.draw.renderer import DrawnObject, Overlay, render
from yoloscope.errors import InputError
from yoloscope.masks import Mask, encode_mask
from yoloscope.pictures import ArrayPicture, Floats, Ints, Picture, Pixels, checked_picture, fitted_size
from yoloscope.regions import Event, Ground, IgnoredArea, Tally

Task = Literal["detect", "segment", "pose", "obb", "classify"]

NO_TRACK = -1
OUTAGE_SECONDS = 10.0
"""A live source that is silent for so long has had an outage. A shorter gap between frames ends no track."""
RECORD_VERSION = 1
"""Of the records of results and events."""


@dataclass(frozen=True)
class Playback:
    """What a player marks on the frames that it hands out."""

    position: int
    """The frame of a video, or the picture of a set."""
    laps: int = 0
    """Changes where the source starts again after its end."""
    paused: bool = False
    """The frame was asked for, and did not just come due."""
    ended: bool = False
    """Nothing comes after it. The last frame is handed out once more to say so."""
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
    widening: float = 1.0
    """How many times wider than its pixels the picture really is. Only the model sees it so, never the coordinates."""
    breaks: int = 0
    """How many seeks, laps and outages came before it. Unlike a flag, a count outlasts skipped frames."""
    read_ms: float = 0.0
    """What reading and decoding it took, where that was measured."""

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

    def is_from(self, source: str) -> bool:
        """Whether it goes on from a frame of that source. A live one stays the same when its camera is renamed."""
        return self.source == source or self.captured_at is not None

    def follows_break(self, earlier_breaks: int) -> bool:
        """Whether a seek, a lap or an outage lies between it and an earlier frame. Nothing is counted across one."""
        return self.breaks != earlier_breaks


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
    speeds: Floats | None = None
    """Where the ground is known: m/s, or NaN while it is unsure."""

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
        rows = np.arange(len(self))[which].reshape(-1)
        # This is called many times a frame, and `replace` would take as long as all the rest.
        return Detections(
            self.xyxy.take(rows, axis=0),
            self.scores[rows],
            self.class_ids[rows],
            self.class_names,
            self.task,
            None if self.masks is None else tuple(self.masks[row] for row in rows.tolist()),
            None if self.keypoints is None else self.keypoints[rows],
            None if self.corners is None else self.corners[rows],
            None if self.track_ids is None else self.track_ids[rows],
            self.keypoints_scored,
            None if self.speeds is None else self.speeds[rows],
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
    parts: tuple[tuple[int, int, int, int], ...] = ()
    """With `--skip-still`, the xyxy of each part of the picture that was inferred."""
    inferred_share: float = 1.0
    """The pixels that were inferred, as a share of those that it takes without `--skip-still`."""
    ignored: tuple[IgnoredArea, ...] = ()
    ground: Ground | None = None

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """By name: a line's crossings so far to each side, and a zone's `inside`, `entries` and `inside:LABEL`."""
        return {tally.region.name: tally.counts() for tally in self.tallies}

    def to_dict(self) -> dict[str, Any]:
        """The record that `yoloscope run` writes for this frame, as one line of JSON Lines."""
        frame = self.frame
        record: dict[str, Any] = {
            "version": RECORD_VERSION,
            "source": frame.source,
            "frame": frame.index,
            "time": round(frame.time, 6),
            "width": frame.width,
            "height": frame.height,
        }
        if self.age_ms is not None:
            record["age_ms"] = round(self.age_ms, 1)
        if self.still:
            record["still"] = True
        record["objects"] = self.object_records()
        return record

    def object_records(self, *, shapes: bool = True) -> list[dict[str, Any]]:
        """One dictionary per object. `shapes` adds masks and keypoints."""
        found = self.detections
        objects: list[dict[str, Any]] = [
            {"label": label, "class_id": class_id, "score": score}
            for label, class_id, score in zip(
                found.labels, found.class_ids.tolist(), _rounded(found.scores, 5), strict=True
            )
        ]
        fields: dict[str, list[Any]] = {}
        if found.task != "classify":
            fields["box"] = _rounded(found.xyxy, 2)
        if shapes and found.masks is not None:
            fields["mask"] = [encode_mask(mask, self.frame.picture.size) for mask in found.masks]
        if shapes and found.keypoints is not None:
            fields["keypoints"] = _rounded(found.keypoints, 3)
        if found.corners is not None:
            fields["corners"] = _rounded(found.corners, 2)
        if found.track_ids is not None:
            fields["track_id"] = [None if track_id == NO_TRACK else track_id for track_id in found.track_ids.tolist()]
        for name, values in fields.items():
            for record, value in zip(objects, values, strict=True):
                if value is not None:
                    record[name] = value
        if found.speeds is not None:
            for record, speed in zip(objects, _speeds(found), strict=True):
                record["speed"] = None if speed is None else round(speed, 2)
        return objects

    def draw(self) -> Pixels:
        """A fresh BGR picture with the overlays, as `yoloscope run --output` writes it."""
        return self.render(self.look or Look())

    def render(self, look: Look, view: View | None = None) -> Pixels:
        """Draw with any look: the whole frame at full size, or what `view` says."""
        overlay = Overlay(
            objects=_drawn_objects(self.detections),
            is_ranking=self.detections.task == "classify",
            to_blur=None if self.to_blur is None else self.to_blur.xyxy,
            tallies=self.tallies,
            trails=self.trails,
            ignored=self.ignored,
            ground=self.ground,
            parts=self.parts,
        )
        return render(self.frame.picture, overlay, look, view)

    def thumbnail(self, longest_px: int) -> Pixels:
        """What `draw` gives, blur included, with no side longer than `longest_px`."""
        size = self.frame.picture.size
        return self.render(self.look or Look(), View((0, 0, *size), fitted_size(size, longest_px)))

    def jpeg(self, longest_px: int) -> bytes:
        """The `thumbnail` as a JPEG file."""
        return cv2.imencode(".jpg", self.thumbnail(longest_px), (cv2.IMWRITE_JPEG_QUALITY, 75))[1].tobytes()


def _drawn_objects(found: Detections) -> list[DrawnObject]:
    track_ids = [NO_TRACK] * len(found) if found.track_ids is None else found.track_ids.tolist()
    speeds = _speeds(found)
    return [
        DrawnObject(
            xyxy=found.xyxy[row],
            class_id=int(found.class_ids[row]),
            label=label,
            score=float(found.scores[row]),
            track_id=None if track_ids[row] == NO_TRACK else track_ids[row],
            mask=found.masks[row] if found.masks else None,
            keypoints=None if found.keypoints is None else found.keypoints[row],
            corners=None if found.corners is None else found.corners[row],
            speed=speeds[row],
        )
        for row, label in enumerate(found.labels)
    ]


def _speeds(found: Detections) -> list[float | None]:
    speeds = [math.nan] * len(found) if found.speeds is None else found.speeds.tolist()
    return [None if math.isnan(speed) else speed for speed in speeds]


def _rounded(values: Floats, digits: int) -> list[Any]:
    """JSON has no NaN or infinity, which a faulty device can produce."""
    wide = values.astype(np.float64)
    wide[~np.isfinite(wide)] = 0
    return wide.round(digits).tolist()


def box_ious(first: Floats, second: Floats) -> Floats:
    """Intersection over union of every xyxy in `first` with every one in `second`, as [len(first), len(second)]."""
    width = np.minimum(first[:, None, 2], second[:, 2]) - np.maximum(first[:, None, 0], second[:, 0])
    height = np.minimum(first[:, None, 3], second[:, 3]) - np.maximum(first[:, None, 1], second[:, 1])
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    first_area, second_area = ((xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1]) for xyxy in (first, second))
    return shared / np.maximum(first_area[:, None] + second_area - shared, np.float32(1e-9))
