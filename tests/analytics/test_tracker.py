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
from yoloscope.analytics.counting import Analysis
from yoloscope.regions import Line, Zone
from yoloscope.results import Mask


@pytest.mark.parametrize("fps", [2, 5, 10, 30, 120])
def test_two_people_who_pass_each_other_keep_their_ids_at_any_rate(fps):
    times = np.arange(0, 6, 1 / fps)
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


def test_weak_detections_carry_a_track_without_being_shown():
    scene = walk((50, 200), (150, 200)) + walk((158, 200), (500, 200), score=0.15) + walk((508, 200), (550, 200))
    results = play(Analysis(), scene)
    assert ids_of(results)[-1] == [1]
    assert len(results[30].detections) == 0
    assert not results[30].trails


def test_weak_and_fleeting_detections_get_no_id():
    ghost = thing(400, 200, score=0.2)
    scene = [[ghost], [thing(100, 100), ghost], *[[ghost]] * 5, *[[thing(550, 400), ghost]] * 3]
    assert [ids for ids in ids_of(play(Analysis(), scene)) if ids] == [[-1], [-1], [-1], [1]]


def test_a_vehicle_seen_as_both_car_and_truck_is_one_track():
    scene = []
    for index in range(30):
        labels = [("car",), ("car", "truck"), ("truck", "car"), ("truck",)][index % 4]
        scene.append([thing(100 + 9 * index, 200, label=label, size=(120, 70)) for label in labels])
    assert [sorted(ids)[::-1][:2] for ids in ids_of(play(Analysis(), scene))] == [
        [1, -1][: len(each)] for each in scene
    ]


def test_a_bouncing_ball_keeps_its_id():
    heights = [400 - 300 * (1 - (2 * (index % 24) / 24 - 1) ** 2) for index in range(12, 120)]
    assert ids_of(play(Analysis(), [[thing(300, y, size=(50, 50))] for y in heights], fps=25)) == [[1]] * 108


def test_someone_who_spreads_their_arms_keeps_their_id():
    scene = [[thing(320, 240, size=(width, 400))] for width in [120] * 30 + [200, 330] + [420] * 10]
    assert ids_of(play(Analysis(), scene, fps=30)) == [[1]] * 42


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
    trail = play(Analysis(), walk((0, 200), (600, 200), step_px=2), fps=30)[-1].trails[1]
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
    visit = walk((100, 200), (500, 200), step_px=25) + [[]] * 11
    held = []
    for round_ in range(80):
        play(analysis, visit, fps=5, start=round_ * len(visit))
        held.append(_bytes_held(analysis))
    assert analysis.tallies[1].entries == {"person": 80}
    assert held[-1] < held[9] + 500


sizes = st.tuples(st.floats(0, 700), st.floats(0, 700))
things = st.builds(thing, st.floats(0, 640), st.floats(0, 480), score=st.floats(0.1, 1), size=sizes)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.sampled_from([0, 0.001, 0.1, 1, 1000]), st.lists(things, max_size=5)), max_size=12))
def test_no_two_objects_of_a_frame_share_an_id(steps):
    analysis = Analysis()
    for time, (_, seen) in zip(itertools.accumulate(gap for gap, _ in steps), steps, strict=True):
        ids = analysis.update(frame(0, time), detections(seen), 0.25).detections.track_ids
        assert len(set(ids[ids != -1])) == np.count_nonzero(ids > 0)
