import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.analytics.scenes import detections, events_of, frame, ids_of, play, thing, walk
from tests.support import shared
from yoloscope.analytics.counters import LineCounter, Moment, Position, ZoneCounter
from yoloscope.analytics.counting import Analysis
from yoloscope.regions import Line, Zone

# Looking down the picture, the left hand points to the picture's right.
DOOR = Line("door", ((320, 100), (320, 300)))
TILL = Zone("till", ((200, 100), (400, 100), (400, 300), (200, 300)))


def crossings(scene, line=DOOR, **options):
    analysis = Analysis([line], **options)
    events = events_of(play(analysis, scene)) + list(analysis.finish())
    return [event.direction for event in events]


@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        ([(200, 200), (440, 200)], ["left"]),
        ([(440, 200), (200, 200)], ["right"]),
        ([(200, 200), (440, 200), (200, 200)], ["left", "right"]),
        ([(200, 350), (440, 350)], []),
        ([(200, 200), (200, 350), (440, 350), (440, 200), (200, 200)], ["right"]),
        ([(200, 200), (324, 200), (200, 200)], []),
        ([(200, 200), (324, 200)], ["left"]),
    ],
    ids=["across", "back", "both", "past the end", "round the end", "touch and turn", "vanish just past"],
)
def test_a_line_counts_by_direction_along_its_own_length(corners, expected):
    assert crossings(walk(*corners)) == expected


def test_someone_standing_on_the_line_counts_once():
    standing = [[thing(320 + offset, 200)] for offset in np.random.default_rng(1).uniform(-6, 6, 80)]
    assert crossings(walk((200, 200), (320, 200)) + standing + walk((320, 200), (440, 200))) == ["left"]


def test_a_crossing_made_while_hidden_counts():
    assert crossings([[] if 280 < step[0][0] < 350 else step for step in walk((150, 200), (480, 200))]) == ["left"]


def test_a_crossing_made_before_the_track_has_its_id_counts():
    assert crossings([[], *walk((310, 200), (430, 200), step_px=20)]) == ["left"]


def test_the_anchor_point_decides_what_crosses():
    kerb, scene = Line("kerb", ((0, 240), (640, 240))), walk((300, 100), (300, 220))
    assert crossings(scene, kerb) == []
    assert crossings(scene, kerb, anchor_point="bottom") == ["right"]


def test_a_track_counts_as_its_usual_class():
    scene = walk((200, 200), (312, 200), label="car") + walk((320, 200), (350, 200), label="truck")
    assert play(Analysis([DOOR]), scene)[-1].tallies[0].left == {"car": 1}


def test_an_event_says_when_and_where():
    analysis, events = Analysis([DOOR]), []
    for index, x in enumerate([290, 310, 330, 350]):
        now = frame(100 + index, 5 + index / 4, "camera 0", wall_time=1000 + index)
        events += analysis.update(now, detections([thing(x, 200)]), 0.25).events
    assert [tuple(vars(event).values()) for event in events] == [
        ("camera 0", 5.5, 102, 1002, "cross", "door", 1, "person", "left", None, None, None)
    ]


def test_a_zone_gives_occupancy_entries_and_time():
    results = play(Analysis([TILL]), walk((100, 200), (630, 200), step_px=10))
    enter, leave = events_of(results)
    assert (enter.event, enter.time, leave.event, leave.time) == ("enter", 1, "leave", 3)
    assert leave.seconds == pytest.approx(2)
    assert results[20].tallies[0].inside == {"person": 1}
    last = results[-1].tallies[0]
    assert (last.inside, last.entries, last.seconds) == ({}, {"person": 1}, pytest.approx(2))


def test_standing_on_a_zones_edge_is_one_visit():
    standing = [[thing(200 + offset, 200)] for offset in np.random.default_rng(1).uniform(-6, 6, 80)]
    assert [event.event for event in events_of(play(Analysis([TILL]), standing))] == ["enter"]


def test_a_track_lost_inside_leaves_with_the_time_that_it_was_seen():
    here = [[thing(300, 200)]]
    results = play(Analysis([TILL]), here * 10 + [[]] * 10 + here * 11 + [[]] * 110)
    assert [(event.event, event.seconds) for event in events_of(results)] == [("enter", None), ("leave", 3)]
    assert results[15].tallies[0].inside == {"person": 1}
    assert results[55].tallies[0].inside == {}
    assert events_of(results)[1].frame == 30


@pytest.mark.parametrize(("frames_outside", "visits"), [(8, 1), (25, 2)])
def test_stepping_out_for_a_moment_ends_no_visit(frames_outside, visits):
    scene = walk((300, 200), (430, 200)) + [[thing(430, 200)]] * frames_outside + walk((430, 200), (300, 200))
    results = play(Analysis([TILL]), scene)
    assert results[20].tallies[0].inside == {}
    assert results[-1].tallies[0].entries == {"person": visits}


def test_a_box_that_shows_for_two_frames_makes_no_visit():
    assert events_of(play(Analysis([TILL]), [[], *[[thing(300, 200)]] * 2, *[[]] * 120])) == []


@pytest.mark.parametrize("start", [20, 308])
def test_a_fast_car_visits_a_zone_that_is_narrower_than_its_hysteresis(start):
    strip = Zone("strip", ((305, 100), (315, 100), (315, 300), (305, 300)))
    scene = [[], *walk((start, 200), (596, 200), step_px=24, label="car", size=(90, 60))]
    assert play(Analysis([strip]), scene, fps=30)[-1].tallies[0].entries == {"car": 1}


def behind_a_wall(scene, left, right, top):
    """The same scene with the lower parts of boxes hidden between two x."""
    return [
        [(*box[:3], min(box[3], top), *box[4:]) if left < box[0] < right else box for box in things] for things in scene
    ]


@pytest.mark.parametrize("anchor_point", ["bottom", "center"])
def test_hidden_feet_cross_no_line_and_end_no_visit(anchor_point):
    y = 235 if anchor_point == "bottom" else 190
    regions = Line("kerb", ((0, y), (640, y))), Zone("path", ((0, y), (640, y), (640, 400), (0, 400)))
    scene = behind_a_wall(walk((50, 200), (600, 200), step_px=6), 200, 400, 200)
    assert [event.event for event in events_of(play(Analysis(regions, anchor_point), scene))] == ["enter"]


def test_a_car_that_shrinks_into_the_distance_crosses_where_its_wheels_are():
    sizes = 200 * 0.85 ** np.arange(10)
    scene = [[thing(320, 100 + size / 2, size=(size, size), label="car")] for size in sizes]
    results = play(Analysis([Line("kerb", ((0, 230), (640, 230)))], "bottom"), scene, fps=5)
    assert [event.direction for event in events_of(results)] == ["left"]


def stuttering(gap_seconds):
    """The times of a camera that gives a second of frames, and then nothing for a while."""
    return [burst * (1 + gap_seconds) + index / 10 for burst in range(6) for index in range(10)]


SLOWING_DOWN = [*np.arange(0, 2, 0.1), *range(2, 40, 9), *np.arange(40, 42, 0.1)]


@pytest.mark.parametrize("times", [stuttering(3), stuttering(5.5), stuttering(8.9), SLOWING_DOWN])
@pytest.mark.parametrize("pace_px", [0, 40, 110])
@pytest.mark.parametrize("missed", [(), (20, 22)], ids=["always found", "missed after a gap"])
def test_a_gap_that_is_no_outage_ends_no_visit(times, pace_px, missed):
    analysis, events = Analysis([Zone("hall", ((20, 20), (620, 20), (620, 460), (20, 460)))]), []
    for index, time in enumerate(times):
        x = 60 + abs((pace_px * time + 520) % 1040 - 520)
        events += analysis.update(frame(index, time), detections([thing(x, 200)] * (index not in missed)), 0.25).events
    assert [event.event for event in events] == ["enter"]
    assert analysis.finish()[0].seconds == pytest.approx(times[-1])


def test_the_next_car_after_a_gap_is_not_the_last_one_going_back():
    analysis = Analysis([DOOR])
    results = play(analysis, walk((100, 200), (500, 200), step_px=20, label="car"))
    results += play(analysis, walk((100, 200), (500, 200), step_px=20, label="car"), start=70)
    assert [event.direction for event in events_of(results)] == ["left", "left"]


def test_finishing_closes_open_visits_once():
    analysis = Analysis([TILL])
    play(analysis, [[thing(300, 200)]] * 11)
    assert [(event.event, event.frame, event.seconds) for event in analysis.finish()] == [("leave", 10, 1)]
    assert analysis.finish() == ()
    assert analysis.tallies[0].entries == {"person": 1}


def test_a_reset_clears_tracks_and_counts():
    analysis = Analysis([DOOR])
    play(analysis, walk((200, 200), (440, 200)))
    analysis.reset()
    results = play(analysis, walk((300, 200), (200, 200)))
    assert ids_of(results)[0] == [1]
    assert (results[-1].tallies[0].left, results[-1].tallies[0].right) == ({}, {})


@pytest.mark.parametrize("jump", [frame(0, 0), frame(11, 1.1, "other")], ids=["back in time", "another source"])
def test_no_track_survives_a_jump(jump):
    analysis = Analysis([DOOR])
    play(analysis, [[thing(308, 200)]] * 11)
    result = analysis.update(jump, detections([thing(332, 200)]), 0.25)
    assert (result.detections.track_ids.tolist(), result.events) == ([2], ())


def test_renaming_keeps_the_counts_and_moving_restarts_them():
    analysis = Analysis([DOOR, TILL])
    play(analysis, walk((100, 200), (500, 200)))
    renamed, moved = Line("gate", DOOR.points), Zone("till", TILL.points[:3])
    analysis.set_regions([moved, renamed])
    assert [(each.region, each.left, each.entries) for each in analysis.tallies] == [
        (moved, {}, {}),
        (renamed, {"person": 1}, {}),
    ]


def follow(counter, path, margin_px):
    events = []
    for index, point in enumerate(path):
        events += counter.see(Moment("", index, index, None), [Position(1, "person", point, margin_px)])
    return events + list(counter.forget(Moment("", len(path), len(path), None), [1]))


def test_the_labelled_people_cross_the_middle_of_the_real_clip_32_times():
    rows = np.loadtxt(shared("tracking/gt.txt"), delimiter=",")
    paths = [(each[:, 2:4] + each[:, 4:6] / 2).tolist() for each in (rows[rows[:, 1] == n] for n in set(rows[:, 1]))]
    assert sum(len(follow(LineCounter(Line("x", ((384, 0), (384, 576)))), path, 0)) for path in paths) == 32


points = st.tuples(st.integers(-50, 50), st.integers(-50, 50))
paths = st.lists(points, min_size=1, max_size=30)
margins = st.integers(0, 20).map(lambda margin: margin + 0.123)


def directions(ends, path, margin_px):
    return [event.direction for event in follow(LineCounter(Line("a", ends)), path, margin_px)]


@given(points, points, paths, margins)
def test_swapping_a_lines_ends_swaps_left_and_right(start, end, path, margin):
    assume(start != end)
    swapped = [{"left": "right", "right": "left"}[each] for each in directions((start, end), path, margin)]
    assert directions((end, start), path, margin) == swapped


@given(points, points, paths, margins, points)
def test_turning_and_moving_the_scene_changes_no_count(start, end, path, margin, shift):
    assume(start != end)
    first, second, *moved = [(shift[0] - y, shift[1] + x) for x, y in (start, end, *path)]
    assert directions((first, second), moved, margin) == directions((start, end), path, margin)


@given(paths, margins)
def test_on_a_long_line_the_net_count_is_the_change_of_side(path, margin):
    found = directions(((0.5, -99), (0.5, 99)), path, margin)
    assert found.count("left") - found.count("right") == (path[-1][0] > 0) - (path[0][0] > 0)


@given(paths, margins)
def test_nothing_counts_beyond_a_lines_ends(path, margin):
    assert directions(((0, 51), (0, 200)), path, margin) == []


@given(st.lists(st.integers(-10, 10), max_size=50), st.floats(0, 2 * math.pi))
def test_jitter_within_the_hysteresis_adds_no_count(jitter, angle):
    start, end, *path = [
        (x * math.cos(angle) - y * math.sin(angle), x * math.sin(angle) + y * math.cos(angle))
        for x, y in [(0, -50), (0, 50), (-30, 0), *((x, 0) for x in jitter), (30, 0)]
    ]
    assert directions((start, end), path, 10.5) == ["left"]


L_SHAPE = Zone("L", ((-30.5, -30.5), (0.5, -30.5), (0.5, 0.5), (30.5, 0.5), (30.5, 30.5), (-30.5, 30.5)))


@given(paths)
def test_without_hysteresis_a_concave_zone_counts_every_entry(path):
    path = [point for point in path for _ in range(3)]  # Three seconds outside end a visit.
    inside = [abs(x) <= 30 and abs(y) <= 30 and (x <= 0 or y > 0) for x, y in path]
    counter = ZoneCounter(L_SHAPE)
    follow(counter, path, 0)
    entries = sum(now and not before for before, now in zip([False, *inside], inside, strict=False))
    assert counter.tally.entries.get("person", 0) == entries
    assert counter.tally.seconds == sum(inside) - entries


@given(paths, margins)
def test_every_entry_has_one_exit_and_their_times_add_up(path, margin):
    counter = ZoneCounter(L_SHAPE)
    events = follow(counter, path, margin)
    assert [event.event for event in events] == ["enter", "leave"] * sum(counter.tally.entries.values())
    assert sum(event.seconds for event in events[1::2]) == counter.tally.seconds
    assert counter.tally.inside == {}
