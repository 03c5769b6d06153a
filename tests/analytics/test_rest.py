"""Objects at rest, in painted scenes. The detector sees what is painted, unless a test says otherwise."""

import cv2
import numpy as np
import pytest

from tests.analytics.scenes import detections, thing
from yoloscope.analytics.counting import Analysis
from yoloscope.pictures import ArrayPicture
from yoloscope.regions import Line, Zone
from yoloscope.results import Frame

TEXTURED = cv2.resize(np.random.default_rng(0).integers(70, 180, (18, 24, 3), np.uint8), (288, 216))
PLAIN = np.full_like(TEXTURED, (120, 125, 135))
BAY = Zone("bay", ((90, 60), (200, 60), (200, 150), (90, 150)))
RED, BLUE = (40, 40, 200), (200, 90, 30)


def car(x=144, y=108):
    return thing(x, y, label="car", size=(60, 40))


class Yard:
    """A camera at 5 FPS, and the events of all that it has shown."""

    def __init__(self, ground=TEXTURED, regions=(BAY,)):
        self.analysis, self.ground = Analysis(regions, "bottom"), ground
        self.time, self.events = 0.0, []

    def show(self, seconds, *things, seen=None, colour=RED, change=lambda pixels: pixels):
        pixels = self.ground.copy()
        for left, top, right, bottom in np.int32([each[:4] for each in things]).reshape(-1, 4):
            pixels[top:bottom, max(left, 0) : right] = colour
            pixels[top + 5 : top + 15, max(left + 10, 0) : right - 10] = 20
        picture, found = ArrayPicture(change(pixels)), detections(things if seen is None else seen)
        for _ in range(round(5 * seconds)):
            self.time += 0.2
            self.result = self.analysis.update(Frame(picture, "yard", 0, self.time, wall_time=self.time), found, 0.25)
            self.events += self.result.events

    def outage(self, seconds):
        self.events += self.analysis.interrupt()
        self.time += seconds

    def restart(self, seconds):
        self.outage(seconds)
        scene, self.analysis = self.analysis.scene(), Analysis([BAY], "bottom")
        self.analysis.join()
        self.analysis.restore(scene)

    @property
    def story(self):
        return [(event.event, event.track_id) for event in self.events]

    @property
    def inside(self):
        return set(self.analysis.tallies[0].visits)


def covered(pixels, right=230):
    return cv2.rectangle(pixels, (70, 50), (right, 160), (190, 190, 190), cv2.FILLED)


def dark(pixels):
    return pixels // 20


def infrared(pixels):
    return cv2.cvtColor(255 - pixels[..., 1] // 2, cv2.COLOR_GRAY2BGR)


@pytest.fixture(params=[TEXTURED, PLAIN], ids=["textured", "plain"])
def yard(request):
    """One in which a car has stood for three seconds."""
    yard = Yard(request.param)
    yard.show(3, car())
    return yard


@pytest.mark.parametrize("change", [covered, dark, infrared, np.copy, np.zeros_like])
def test_a_parked_car_keeps_its_id_and_place_while_it_is_not_detected(yard, change):
    yard.show(30, car(), seen=[], change=change)
    assert yard.inside == {1}
    yard.show(1, car())
    assert yard.story == [("enter", 1)]
    assert yard.result.detections.track_ids.tolist() == [1]


def test_a_car_that_comes_out_of_the_dark_in_infrared_is_the_same(yard):
    yard.show(100, car(), seen=[], change=dark)
    yard.show(1, car(), change=infrared)
    assert yard.story == [("enter", 1)]


def test_what_shows_of_a_half_hidden_car_is_that_car_and_crosses_no_line():
    yard = Yard(regions=[BAY, Line("post", ((155, 0), (155, 216)))])
    yard.show(3, car())
    yard.show(5, car(), seen=[(160, 88, 174, 120, 0.7, 1)], change=lambda pixels: covered(pixels, 160))
    assert yard.result.detections.track_ids.tolist() == [1]
    yard.show(1, car())
    assert yard.story == [("enter", 1)]


@pytest.mark.parametrize("unseen", ["covered", "dark", "outage", "restart"])
@pytest.mark.parametrize("light", [1, 0.7])
def test_a_place_that_is_seen_empty_ends_the_visit_as_of_the_last_sight(yard, unseen, light):
    yard.show(2, car())
    if unseen in ("covered", "dark"):
        yard.show(10, seen=[], change=covered if unseen == "covered" else dark)
    else:
        getattr(yard, unseen)(600)
    yard.show(3, change=lambda pixels: np.uint8(pixels * light))
    assert (yard.story, yard.inside) == ([("enter", 1), ("leave", 1)], set())
    assert (yard.events[1].wall_time, yard.events[1].seconds) == pytest.approx((5, 4.8))


@pytest.mark.parametrize(("ground", "seconds_before"), [(TEXTURED, 2), (PLAIN, 0)], ids=["seen before", "bare"])
def test_a_place_that_shows_its_background_is_empty_although_its_surroundings_went_too(ground, seconds_before):
    yard, tent = Yard(ground), thing(144, 108, size=(120, 90))
    yard.show(seconds_before)
    yard.show(3, tent, car(), seen=[car()])
    yard.show(3)
    assert yard.story == [("enter", 1), ("leave", 1)]


def test_a_car_that_drives_off_is_let_go(yard):
    for x in range(144, 260, 8):
        yard.show(0.2, car(x))
    yard.show(2)
    assert yard.story == [("enter", 1), ("leave", 1)]
    assert not yard.analysis.resting_ids


def test_whoever_stood_and_then_moved_far_in_a_gap_between_frames_keeps_the_visit():
    yard = Yard(regions=[Zone("all", ((0, 0), (288, 0), (288, 216), (0, 216)))])
    yard.show(3, car(50))
    yard.time += 7
    yard.show(4, car(230))
    assert yard.story == [("enter", 1)]


def test_an_object_whose_place_never_clears_is_given_up_in_the_end(yard):
    yard.show(65, seen=[], change=covered)
    assert yard.story == [("enter", 1), ("leave", 1)]


@pytest.mark.parametrize("unseen", ["outage", "restart"])
@pytest.mark.parametrize(("colour", "inside"), [(RED, {1}), (BLUE, {2})])
def test_only_the_same_car_keeps_its_id_through_a_time_unwatched(yard, unseen, colour, inside):
    yard.show(2, car())
    getattr(yard, unseen)(600)
    yard.show(4, car(), colour=colour)
    assert yard.inside == inside


def test_an_object_that_the_detector_is_no_longer_asked_for_is_not_held(yard):
    yard.analysis.forget_rest()
    yard.show(3, car(), seen=[])
    assert yard.inside == set()


def test_what_was_there_at_first_is_scenery_until_it_moves():
    yard = Yard()
    yard.analysis.join()
    yard.show(5, car(125))
    yard.show(5, car(125), seen=[], change=covered)
    yard.restart(60)
    yard.show(1, car(125))
    assert yard.result.tallies[0].scenery == {1}
    for x in range(125, 190, 6):
        yard.show(0.2, car(x))
    assert (yard.inside, yard.result.tallies[0].scenery) == ({1}, set())


@pytest.mark.parametrize(("colour", "scenery", "story"), [(RED, {1}, []), (BLUE, set(), [("enter", 1)])])
def test_a_car_that_the_first_look_only_glimpsed_is_scenery_when_it_is_found(colour, scenery, story):
    yard = Yard()
    yard.analysis.join()
    yard.show(1, car(), seen=[(*car()[:4], 0.15, 1)])
    yard.show(20, car(), seen=[])
    yard.show(2, car(), colour=colour)
    assert (yard.inside, yard.result.tallies[0].scenery, yard.story) == ({1}, scenery, story)


@pytest.mark.parametrize("unseen", ["dark", "outage", "restart"])
def test_what_appears_later_is_no_scenery_although_nobody_saw_it_move(unseen):
    yard = Yard()
    yard.analysis.join()
    yard.show(5, change=dark if unseen == "dark" else np.copy)
    if unseen != "dark":
        getattr(yard, unseen)(60)
    yard.show(3, car())
    assert (yard.inside, yard.result.tallies[0].scenery) == ({1}, set())


@pytest.mark.parametrize(("colour", "story"), [(RED, [("enter", 1)]), (BLUE, [("enter", 1), ("enter", 2)])])
def test_whoever_vanishes_on_the_move_and_turns_up_near_there_goes_on_with_the_visit(colour, story):
    yard = Yard()
    for x in range(100, 140, 8):
        yard.show(0.2, car(x))
    yard.show(5)
    assert yard.inside == set()
    for x in range(160, 190, 8):
        yard.show(0.2, car(x), colour=colour)
    assert yard.story == story


def test_tracks_do_not_pile_up_while_cars_park_and_go_unseen():
    yard = Yard()
    for round_ in range(12):
        yard.show(2, car(110 + 70 * (round_ % 2)))
        yard.show(1, seen=[], change=covered)
        yard.show(3)
    assert yard.analysis.scene().objects == []
    assert [event for event, _ in yard.story] == ["enter", "leave"] * 12
