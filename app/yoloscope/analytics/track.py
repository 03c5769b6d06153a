"""One track's life: on trial, followed, missed, at rest, and given up."""

import math

from yoloscope.analytics.boxes import STEADY_IOU, Box, are_pieces, iou, is_at, is_part, sizes_apart
from yoloscope.analytics.feet import Feet
from yoloscope.analytics.rest import Place, Rest, View
from yoloscope.results import NO_TRACK

# No time below includes gaps in which no frame came.
LOST_SECONDS = 2.0
"""How long a track that is not seen is looked for on its course."""
_LEFT_SECONDS = 0.5
"""The same for one whose course has led out of the picture. Whoever comes in there later is usually someone else."""
_TRIAL_SECONDS = 0.25
"""The same for a track that has no id yet."""
_FEWEST_MISSES = 2
"""However slow the source is, a track is looked for in so many frames."""
_RETURN_SECONDS, _RETURN_SIZES = 10.0, 2.5
"""An object that vanished inside the picture may turn up again so much later, and so far from there."""
_SWERVE_SECONDS = 1.0
_REST_SECONDS = 1.5
"""An object is at rest once its box has been steady for so long."""
_MOVING_SECONDS = 0.75
"""An object has moved once it has been seen elsewhere for so long. A box jumps for less when something passes."""
_WHOLE_IOU = 0.9


class Track:
    """What is known of an object, besides its filter's state and its colours."""

    def __init__(self, box: Box, class_id: int, time: float, earlier_view: View | None = None) -> None:
        """`earlier_view` is from before it came, and so shows what its places look like when empty."""
        self.id = NO_TRACK
        self._earlier_view = earlier_view
        self.first_box = self.box = box
        self.first_seen_at = self.seen_at = time
        self.class_id = class_id
        self.class_ids = {class_id}
        """All that the detector has called it."""
        self.hits = 1
        self.evidence = 0.0
        self.misses = 0
        """The frames since it was last seen. While a frame is being paired, that one counts too."""
        self.is_hidden = False
        """Whether it has been missing for too long to be looked for on its course."""
        self.is_outside = False
        """Whether its course has led out of the picture."""
        self.rest: Rest | None = None
        self.has_moved = False
        """Whether it has ever left the place where it was first seen."""
        self._missed_seconds = self._elsewhere_seconds = 0.0
        self._was_in_gap = False
        self._steady_box, self._steady_seconds = box, 0.0
        self.feet = Feet(box, time)

    @property
    def is_resting(self) -> bool:
        """Whether it is at rest, and was not last seen moving off."""
        return self.rest is not None and not self.rest.away_seconds

    @property
    def is_overdue(self) -> bool:
        if self.misses <= _FEWEST_MISSES and not self.is_hidden:
            return False
        if self.rest:
            return self.rest.is_over
        if self.id == NO_TRACK:
            return self._missed_seconds > _TRIAL_SECONDS
        return self._missed_seconds > (_LEFT_SECONDS if self.is_outside else _RETURN_SECONDS)

    @property
    def is_undisturbed(self) -> bool:
        """Whether it rests, and nothing else can have taken its place since it was last seen."""
        if self.rest is None:
            return False
        return self.rest.verdict == "there" or (self.misses == 1 and not self.is_hidden)

    @property
    def may_have_jumped(self) -> bool:
        """Whether it was lost in a gap between frames, and so may be anywhere."""
        return self._was_in_gap and self.id != NO_TRACK and self._may_be_moving

    def may_have_swerved(self, time: float) -> bool:
        """Whether it was on the move so lately that it may just have changed its course."""
        is_recent = self.misses == 1 or time - self.seen_at <= _SWERVE_SECONDS
        return is_recent and not self._was_in_gap and self._may_be_moving

    @property
    def _may_be_moving(self) -> bool:
        return not self.is_hidden and (self.rest is None or not self.is_resting or self.rest.verdict == "empty")

    def may_return_as(self, new: "Track") -> bool:
        """Whether it went missing before a new track began, and near there."""
        if self.id == NO_TRACK or self.seen_at >= new.first_seen_at or new.class_id not in self.class_ids:
            return False
        if self.is_outside or self._missed_seconds > _RETURN_SECONDS or (self.rest and self.rest.verdict == "there"):
            return False
        return sizes_apart(self.box, new.first_box) <= _RETURN_SIZES

    def resume(self, lost: "Track") -> None:
        """Take over the id and the past of a track that went missing."""
        self.id, self.first_box, self.first_seen_at = lost.id, lost.first_box, lost.first_seen_at
        self.has_moved = lost.has_moved

    def has_piece(self, box: Box, class_id: int) -> bool:
        """Whether a second box is of this object too: its bonnet beside a bus, or its load seen as a truck."""
        if class_id not in self.class_ids:
            return False
        if self.rest and iou(box, self.rest.place.box) < STEADY_IOU and is_part(box, self.rest.place.box):
            return True
        return len(self.class_ids) > 1 and self.misses <= 1 and are_pieces(box, self.box)

    def in_place(self, box: Box) -> Box:
        """Give the box of its place, if it rests and this box is only a part of that."""
        if self.rest and iou(box, self.rest.place.box) < _WHOLE_IOU and is_part(box, self.rest.place.box):
            return self.rest.place.box
        return box

    def wait(self, seconds: float, *, is_gap: bool, is_outside: bool) -> None:
        """Note that a frame has come, which stands for so many seconds."""
        self.misses += 1
        self._missed_seconds += seconds
        self._was_in_gap |= is_gap
        if not self.is_hidden:
            self.is_outside = is_outside and not self.is_resting
            self.is_hidden = self.misses > _FEWEST_MISSES and self._missed_seconds > LOST_SECONDS

    def hide(self) -> None:
        """Take it for hidden, as after a time in which nobody watched."""
        self.misses, self._missed_seconds, self.is_hidden = 1, math.inf, True
        if self.rest:
            self.rest.forget_verdict()

    def see(self, box: Box, class_id: int, time: float, seconds: float, view: View | None) -> None:
        """Note its box, from `in_place`, in a frame that stands for so many seconds."""
        self.box = self.feet.restore(box, time)
        self.seen_at, self.class_id = time, class_id
        self.class_ids.add(class_id)
        self.hits += 1
        self.misses, self._missed_seconds = 0, 0.0
        self._was_in_gap = self.is_hidden = False
        if not self.has_moved:
            self._elsewhere_seconds = 0.0 if is_at(box, self.first_box) else self._elsewhere_seconds + seconds
            self.has_moved = self._elsewhere_seconds > _MOVING_SECONDS
        self._note_rest(box, seconds, view)

    def _note_rest(self, box: Box, seconds: float, view: View | None) -> None:
        if self.rest:
            self.rest.see(box, seconds)
            if self.rest.away_seconds > _MOVING_SECONDS:
                self.rest = None
        if self.rest and box is self.rest.place.box:
            self._steady_seconds = 0.0  # The picture shows what hides a part of it.
        elif iou(box, self._steady_box) < STEADY_IOU:
            self._steady_box, self._steady_seconds = box, 0.0
        else:
            self._steady_seconds += seconds
        if view and self.id != NO_TRACK and self._steady_seconds >= _REST_SECONDS:
            # This repeats while it rests, so that the place's looks follow the light.
            place = Place.seen(box, view, self._earlier_view)
            if not place.is_blank:
                self.rest = Rest(place, self.rest.seconds if self.rest else self._steady_seconds)
            self._steady_box, self._steady_seconds = box, 0.0
