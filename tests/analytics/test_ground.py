"""Speeds in a made-up scene, seen by a camera that is 6 m above the ground and looks along it."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.analytics.scenes import detections, frame
from yoloscope.analytics.ground import Speedometer
from yoloscope.config import Config
from yoloscope.draw.look import Look
from yoloscope.errors import InputError
from yoloscope.pictures import ArrayPicture
from yoloscope.regions import Event, Ground, parse_ground
from yoloscope.results import Frame, Result

FOCAL_PX, HORIZON_Y, CAMERA_METRES = 500, 100, 6


def pixel(across, away):
    return 320 + FOCAL_PX * across / away, HORIZON_Y + FOCAL_PX * CAMERA_METRES / away


GROUND = Ground((pixel(-4, 10), pixel(4, 10), pixel(4, 22), pixel(-4, 22)), (8, 12))


def person(across, away):
    (x, y), height = pixel(across, away), FOCAL_PX * 1.8 / away
    return max(0, x - height / 5), y - height, min(640, x + height / 5), y, 0.9, 0


def measured(path, ground=GROUND, speedometer=None, resets=0):
    """The results for one track at (time, across, away)."""
    speedometer = speedometer or Speedometer(ground, (0, 0, 640, 480))
    return [
        speedometer.measure(Result(frame(index, time), detections([person(*place)], track_ids=np.array([1]))), resets)
        for index, (time, *place) in enumerate(path)
    ]


def speeds(path, **more):
    return [float(result.detections.speeds[0]) for result in measured(path, **more)]


def steady(start, velocity, times):
    return [(time, start[0] + velocity[0] * time, start[1] + velocity[1] * time) for time in times]


@pytest.mark.parametrize("velocity", [(1.4, 0), (0, 1.4), (-1.2, 1.6), (0, 5), (0, 0)])
@pytest.mark.parametrize("times", [np.arange(21) / 10, [0, 1, 2], [0, 0.1, 0.7, 0.75, 1.3, 1.9, 2]])
def test_a_speed_is_right_in_any_direction_and_at_any_frame_times(velocity, times):
    assert speeds(steady((0, 12), velocity, times))[-1] == pytest.approx(math.hypot(*velocity), abs=0.01)


def test_the_corners_may_go_either_way_round():
    backwards = Ground(GROUND.points[::-1], GROUND.metres)
    assert speeds(steady((0, 12), (1, 1), np.arange(9) / 5), ground=backwards)[-1] == pytest.approx(2**0.5, abs=0.01)


def test_a_new_track_has_no_speed_and_its_record_says_null():
    results = measured(steady((0, 12), (1.4, 0), np.arange(10) / 10))
    written = [result.to_dict()["objects"][0]["speed"] for result in results]
    assert written[:3] == [None] * 3
    assert written[-1] == 1.4


@pytest.mark.parametrize("start", [(-7.2, 11), (0, 60)], ids=["at the edge", "far outside"])
def test_there_is_no_speed_where_the_place_is_unsure(start):
    assert np.isnan(speeds(steady(start, (0, 0.2), np.arange(20) / 10))).all()


def test_there_is_no_speed_above_the_horizon():
    speedometer, poster = Speedometer(GROUND, (0, 0, 640, 480)), detections([(300, 10, 320, 60, 0.9, 0)])
    for index in range(20):
        result = speedometer.measure(Result(frame(index, index / 10), replace(poster, track_ids=np.array([1]))))
    assert np.isnan(result.detections.speeds).all()


def test_a_track_that_jumps_to_another_object_gives_no_wild_speed():
    path = steady((-3, 12), (1, 0), np.arange(20) / 10) + steady((-3, 18), (1, 0), np.arange(20, 40) / 10)
    found = speeds(path)
    assert np.nanmax(found) < 1.5
    assert found[-1] == pytest.approx(1, abs=0.01)


def test_a_frame_that_comes_again_has_its_speed_again_until_the_ids_start_anew():
    speedometer = Speedometer(GROUND, (0, 0, 640, 480))
    path = steady((0, 12), (1, 0), np.arange(20) / 10)
    assert speeds(path[:-1], speedometer=speedometer)[-1] == pytest.approx(1, abs=0.01)
    assert speeds([path[15], path[15], path[14]], speedometer=speedometer) == pytest.approx([1] * 3, abs=0.01)
    assert np.isnan(speeds(path[-1:], speedometer=speedometer, resets=1)[0])


def test_a_crossing_has_its_tracks_speed_also_after_the_track_has_gone():
    speedometer = Speedometer(GROUND, (0, 0, 640, 480))
    measured(steady((0, 12), (2, 0), np.arange(11) / 10), speedometer=speedometer)
    kinds = [("cross", 1), ("cross", 2), ("enter", 1)]
    events = speedometer.with_speeds(tuple(Event("clip", 3, 30, None, kind, "a", track) for kind, track in kinds))
    assert [event.speed for event in events] == [pytest.approx(2, abs=0.01), None, None]


@pytest.mark.parametrize("lengths", ["12x8", " 12 m × 8 m", "12.0X8."])
def test_the_lengths_may_be_typed_in_the_usual_ways(lengths):
    assert parse_ground(f"(0,90) (90,90) (70,40) (30,40)={lengths}").metres == (12, 8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,0,100,0,0,100,100,100=12x8", "crosses itself"),
        ("0,0,100,0,30,30,0,100=12x8", "cannot be those of a rectangle"),
        ("0,0,50,0,100,0,0,100=12x8", "cannot be those of a rectangle"),
        ("0,0,100,0,100,100=12x8", "needs 4"),
        ("0,0,100,0,100,0,0,100=12x8", "needs 4"),
        ("0,0,1,0,1,1,0,1=12x8", "fractions"),
        ("0,0,100,0,100,nan,0,100=12x8", "no picture has"),
        ("0,0,100,0,100,100,0,100", "two lengths"),
        ("0,0,100,0,100,100,0,100=12,5x8", "two lengths"),
        ("0,0,100,0,100,100,0,100=0x8", "cannot be 0 by 8 m"),
        ("0,0,900,0,900,100,0,100=12x8", "outside the 640x480 picture"),
    ],
)
def test_a_ground_that_cannot_be_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        Config.parse(ground=text).setup((640, 480))


def test_the_ground_and_ignored_areas_scale_with_the_picture_and_the_metres_do_not():
    setup = Config.parse(ground="0,90,90,90,70,40,30,40=3x9", ignore="0,0,9,0,9,9", size=[320, 240]).setup((640, 480))
    assert setup.ground == Ground(((0, 180), (180, 180), (140, 80), (60, 80)), (3, 9))
    assert [area.points for area in setup.ignored] == [((0, 0), (18, 0), (18, 18))]


def test_a_speed_is_written_on_the_label_in_the_chosen_unit_and_the_grid_can_be_hidden():
    assert [Look(speed_unit=unit).speed_text(13.9) for unit in ("km/h", "mph")] == ["50 km/h", "31 mph"]
    result = measured(steady((0, 12), (1.4, 0), np.arange(10) / 10))[-1]
    result = replace(result, frame=Frame(ArrayPicture(np.zeros((480, 640, 3), np.uint8))))
    unsure = replace(result, detections=replace(result.detections, speeds=None))
    pictures = [unsure.draw(), result.draw(), result.render(Look(speed_unit="mph")), result.render(Look(grid=False))]
    assert len({picture.tobytes() for picture in pictures}) == 4
    on_a_grid_line = tuple(round(value) for value in pixel(-3.5, 12)[::-1])
    assert pictures[1][on_a_grid_line].any() and not pictures[3][on_a_grid_line].any()
