import gc
import itertools
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analytics.scenes import detections, frame, ids_of, play, thing, walk
from tests.support import shared
from yoloscope.analytics.camera_motion import CameraMotion
from yoloscope.analytics.counting import Analysis
from yoloscope.masks import Mask
from yoloscope.pictures import ArrayPicture
from yoloscope.regions import Line, Zone
from yoloscope.results import Frame


@pytest.mark.parametrize("fps", [2, 5, 10, 30, 120])
def test_two_people_who_pass_each_other_keep_their_ids_at_any_rate(fps):
    times = np.arange(1.5, 4.5, 1 / fps)
    scene = [[thing(100 + 70 * time, 200), thing(520 - 70 * time, 212)] for time in times]
    assert ids_of(play(Analysis(), scene, fps=fps)) == [[1, 2]] * len(times)


def test_uneven_frame_times_do_not_break_tracks():
    analysis = Analysis()
    times = np.cumsum([0.03, 0.03, 0.03, 0.03, 0.03, 0.03, 0.03, 0.6, 0.03, 0.9, 0.01, 0.4])
    for index, time in enumerate(times):
        queue = [thing(50 + 120 * time + 70 * place, 200) for place in range(3)]
        assert analysis.update(frame(index, time), detections(queue), 0.25).detections.track_ids.tolist() == [1, 2, 3]


def test_a_source_with_a_frame_every_few_seconds_is_still_tracked():
    assert ids_of(play(Analysis(), [[thing(200, 200)]] * 5, fps=0.2)) == [[1]] * 5


def test_a_walker_who_arrives_later_is_picked_up_at_one_frame_a_second():
    assert ids_of(play(Analysis(), [[], *walk((50, 200), (590, 200), step_px=90)], fps=1))[3:] == [[1]] * 5


def test_an_outage_ends_the_tracks():
    analysis = Analysis()
    play(analysis, [[thing(200, 200)]] * 5)
    assert ids_of(play(analysis, [[thing(200, 200)]] * 3, start=600))[-1] == [2]


@pytest.mark.parametrize(("hidden_frames", "last_id"), [(15, 1), (25, 2)])
def test_a_hidden_object_is_waited_for_two_seconds(hidden_frames, last_id):
    scene = walk((50, 200), (600, 200))
    scene[20 : 20 + hidden_frames] = [[]] * hidden_frames
    assert ids_of(play(Analysis(), scene))[-1] == [last_id]


@pytest.mark.parametrize(("y", "frames_away", "last_id"), [(400, 3, 1), (300, 3, 2), (400, 8, 2)])
def test_an_object_that_left_the_picture_comes_back_only_soon_and_where_it_left(y, frames_away, last_id):
    scene = walk((200, 400), (10, 400)) + [[]] * frames_away + walk((10, y), (100, y))
    assert ids_of(play(Analysis(), scene))[-1] == [last_id]


def test_weak_detections_carry_a_track_without_being_shown():
    scene = walk((50, 200), (150, 200)) + walk((158, 200), (500, 200), score=0.15) + walk((508, 200), (550, 200))
    results = play(Analysis(), scene)
    assert ids_of(results)[-1] == [1]
    assert len(results[30].detections) == 0
    assert not results[30].trails


def test_weak_and_fleeting_detections_get_no_id():
    ghost = thing(400, 200, score=0.2)
    scene = [[ghost], [thing(100, 100), ghost], *[[ghost]] * 5, *[[thing(550, 400), ghost]] * 3]
    assert [ids for ids in ids_of(play(Analysis(), scene)) if ids] == [[-1], [-1], [1], [1]]


def test_a_doubtful_object_waits_longer_for_its_id_unless_conf_is_lowered_or_frames_are_few():
    def frames_without_id(score, **how):
        return ids_of(play(Analysis(), [[], *[[thing(200, 200, score=score)]] * 12], **how)).count([-1])

    assert frames_without_id(0.9) == frames_without_id(0.3, conf=0.1) == frames_without_id(0.3, fps=2) == 1
    assert frames_without_id(0.3) == 7


def test_a_part_of_someone_that_is_detected_for_a_moment_gets_no_id():
    person, torso = thing(200, 200), thing(200, 175, score=0.6, size=(36, 45))
    assert ids_of(play(Analysis(), [[person], *[[person, torso]] * 8]))[-1] == [1, -1]


def test_a_vehicle_seen_as_both_car_and_truck_is_one_track():
    scene = []
    for index in range(30):
        labels = [("car",), ("car", "truck"), ("truck", "car"), ("truck",)][index % 4]
        scene.append([thing(100 + 9 * index, 200, label=label, size=(120, 70)) for label in labels])
    assert [sorted(ids)[::-1][:2] for ids in ids_of(play(Analysis(), scene))] == [
        [1, -1][: len(each)] for each in scene
    ]


def test_a_van_whose_cab_is_a_car_and_whose_load_is_a_truck_is_one_track():
    scene = []
    for index in range(30):
        cab, load = (200 + 5 * index, 170 + 5 * index) if index > 5 else (200 + 5 * index,) * 2
        scene.append([thing(300, cab, label="car", size=(60, 60)), thing(300, load, label="truck", size=(60, 60))])
    assert ids_of(play(Analysis(), scene))[-1] == [1, -1]


def test_a_rider_who_lines_up_with_a_vehicle_has_a_track_of_their_own():
    scene = [[], *[[thing(300, 200, label="car", size=(60, 60)), thing(300, 170, size=(60, 60))]] * 4]
    assert ids_of(play(Analysis(), [scene[1][:1], *scene]))[-1] == [1, 2]


@pytest.mark.parametrize("upright", [True, False])
def test_a_change_of_the_short_side_is_likelier_than_one_of_the_long_side(upright):
    turned = slice(None, None, 1 if upright else -1)
    stretched, widened = (thing(200, 200, size=size[turned]) for size in ((40, 150), (52, 120)))
    scene = [[thing(200, 200, size=(40, 120)[turned])]] * 5 + [[stretched, widened]]
    assert ids_of(play(Analysis(), scene))[-1] == [-1, 1]


def test_a_bouncing_ball_keeps_its_id():
    heights = [400 - 300 * (1 - (2 * (index % 24) / 24 - 1) ** 2) for index in range(12, 120)]
    assert ids_of(play(Analysis(), [[thing(300, y, size=(50, 50))] for y in heights], fps=25)) == [[1]] * 108


def test_someone_who_spreads_their_arms_keeps_their_id():
    scene = [[thing(320, 240, size=(width, 400))] for width in [120] * 30 + [200, 330] + [420] * 10]
    assert ids_of(play(Analysis(), scene, fps=30)) == [[1]] * 42


RED, BLUE = (40, 40, 170), (150, 70, 30)
GROUND = cv2.resize(np.random.default_rng(0).integers(40, 220, (40, 80, 3), np.uint8), (1280, 640))


def filmed(scene, pictures):
    """The ids in a scene at 10 FPS whose things each come with the colour that they are painted in."""
    analysis, results = Analysis(), []
    for index, (things, ground) in enumerate(zip(scene, pictures, strict=False)):
        pixels = ground.copy()
        for box, colour in things:
            cv2.rectangle(pixels, np.int32(box[:2]), np.int32(box[2:4]), colour, cv2.FILLED)
        seen = detections([box for box, _ in things])
        results.append(analysis.update(Frame(ArrayPicture(pixels), "clip", index, index / 10), seen, 0.25))
    return ids_of(results)


def fixed_camera():
    return itertools.repeat(GROUND[:480, :640])


def test_two_people_who_meet_behind_a_post_and_turn_back_keep_their_ids():
    gaps = [*range(120, 20, -4), *[None] * 9, *range(24, 80, 4)]
    scene = [[(thing(320 - gap, 200), RED), (thing(320 + gap, 200), BLUE)] if gap else [] for gap in gaps]
    assert filmed(scene, fixed_camera())[-1] == [1, 2]


@pytest.mark.parametrize(("colour", "last_id"), [(RED, 1), (BLUE, 2)])
def test_whoever_comes_out_from_behind_a_post_has_the_hidden_one_s_id_only_if_they_look_alike(colour, last_id):
    scene = [[(thing(200, 200), RED)]] * 20 + [[]] * 15 + [[(thing(260, 200), colour)]] * 5
    assert filmed(scene, fixed_camera())[-1] == [last_id]


def test_a_change_of_light_breaks_no_track():
    scene = [[(thing(100 + 8 * index, 200), RED if index < 10 else (250, 250, 250))] for index in range(20)]
    assert filmed(scene, fixed_camera()) == [[1]] * 20


def test_a_queue_of_lookalikes_keeps_its_ids_when_the_camera_jerks_by_one_place():
    lefts = [300, 300, 300, 300, 350, 350, 300, 250, 250]
    scene = [[(thing(520 + 50 * place - left, 200), RED) for place in range(3)] for left in lefts]
    assert filmed(scene, (GROUND[:480, left : left + 640] for left in lefts)) == [[1, 2, 3]] * len(lefts)


def test_the_camera_s_turn_and_zoom_are_measured():
    camera, picture = CameraMotion(), cv2.resize(GROUND, (288, 216))
    moved = cv2.getRotationMatrix2D((100, 80), 2, 1.04)
    camera.update(picture, detections([]).xyxy)
    found = camera.update(cv2.warpAffine(picture, moved, (288, 216)), detections([]).xyxy)
    corners = np.array([[0, 288], [0, 216], [1, 1]])
    assert found @ corners == pytest.approx(moved @ corners, abs=1)


def test_a_bus_that_fills_most_of_the_picture_is_not_taken_for_a_pan():
    camera, pictures = CameraMotion(), [GROUND[:216, :288].copy() for _ in range(2)]
    for picture, left in zip(pictures, (400, 406), strict=True):
        picture[:, :160] = GROUND[300:516, left : left + 160]
    assert [camera.update(picture, detections([]).xyxy) for picture in pictures] == [None, None]


def test_a_still_frame_is_tracked_without_its_picture():
    analysis = Analysis()
    play(analysis, [[thing(200, 200)]] * 2)
    result = analysis.update(Frame(None, "clip", 2, 0.2), detections([thing(200, 200)]), 0.25, still=True)
    assert result.detections.track_ids.tolist() == [1]


def test_repeated_detections_keep_their_ids_while_a_missing_track_ends():
    analysis, found = Analysis(), detections([thing(400, 200)])
    play(analysis, [[thing(100, 200), thing(400, 200)]] * 2)
    results = [analysis.update(frame(index, index / 10), found, 0.25, still=True) for index in range(2, 130)]
    assert ids_of(results) == [[2]] * 128


@pytest.mark.parametrize("shape", [(1, 1), (2, 40_000), (300, 3)])
def test_a_picture_of_any_shape_can_be_tracked_in(shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert filmed([[(thing(0, 0), RED)]] * 3, itertools.repeat(pixels)) == [[1]] * 3


def test_slanted_neighbours_are_told_apart_by_their_corners():
    corners = np.array([cv2.boxPoints(((300 + 20 * place, 200), (200, 12), 45)) for place in range(2)])
    hulls = [(*each.min(axis=0), *each.max(axis=0), 0.9, 0) for each in corners]
    result = Analysis().update(frame(0, 0), detections(hulls, task="obb", corners=corners), 0.25)
    assert result.detections.track_ids.tolist() == [1, 2]


def test_masks_and_keypoints_stay_with_their_objects():
    masks = tuple(Mask(np.ones((2, 2), np.float32), (0, 0), (1, 1), (0, 0, 2, 2)) for _ in range(2))
    keypoints = np.arange(6, dtype=np.float32).reshape(2, 1, 3)
    found = detections([thing(100, 100), thing(300, 100, score=0.15)], masks=masks, keypoints=keypoints)
    shown = Analysis().update(frame(0, 0), found, 0.25).detections
    assert shown.masks == masks[:1]
    assert shown.keypoints.tolist() == [[[0, 1, 2]]]


def test_trails_are_short_and_end_at_the_object():
    trail = play(Analysis(), walk((400, 200), (600, 200), step_px=2), fps=30)[-1].trails[1]
    assert trail[-1].tolist() == [600, 200]
    assert 600 - trail[0, 0] == pytest.approx(2 * 60, abs=15)


def test_the_labelled_people_of_a_real_clip_are_followed_without_their_ids():
    rows = np.loadtxt(shared("tracking/gt.txt"), delimiter=",")
    analysis, pairs = Analysis(), []
    for index in range(0, 795, 2):
        people = rows[rows[:, 0] == index + 1]
        things = [(x, y, x + width, y + height, 0.9, 0) for x, y, width, height in people[:, 2:6]]
        ids = analysis.update(frame(index, index / 10), detections(things), 0.25).detections.track_ids
        pairs += zip(people[:, 1], ids, strict=True)
    pairs = np.array(pairs, int)
    kept = sum(np.bincount(pairs[pairs[:, 0] == person, 1] + 1)[1:].max() for person in set(pairs[:, 0]))
    assert kept / len(pairs) > 0.9


def _bytes_held(root):
    seen, waiting, total = set(), [root], 0
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type):
            seen.add(id(item))
            total += sys.getsizeof(item)
            waiting += gc.get_referents(item)
    return total


def test_state_does_not_grow_while_objects_come_and_go():
    analysis = Analysis([Line("a", ((320, 0), (320, 480))), Zone("b", ((200, 0), (640, 0), (640, 480), (200, 480)))])
    visit = walk((100, 200), (500, 200), step_px=40) + [[]] * 55
    held = []
    for round_ in range(20):
        play(analysis, visit, fps=5, start=round_ * len(visit))
        held.append(_bytes_held(analysis))
    assert analysis.tallies[1].entries == {"person": 20}
    assert held[-1] < held[4] + 200


sizes = st.tuples(st.floats(0, 700), st.floats(0, 700))
things = st.builds(thing, st.floats(0, 640), st.floats(0, 480), score=st.floats(0.1, 1), size=sizes)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.sampled_from([0, 0.001, 0.1, 1, 1000]), st.lists(things, max_size=5)), max_size=12))
def test_no_two_objects_of_a_frame_share_an_id(steps):
    analysis = Analysis()
    for time, (_, seen) in zip(itertools.accumulate(gap for gap, _ in steps), steps, strict=True):
        ids = analysis.update(frame(0, time), detections(seen), 0.25).detections.track_ids
        assert len(set(ids[ids != -1])) == np.count_nonzero(ids > 0)
