from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.analytics.counters import LineCounter, Moment, Position
from yoloscope.draw.look import INK, WHITE, Look, View, class_color, track_color
from yoloscope.draw.tags import Arrow, make_tag
from yoloscope.draw.text import rasterise
from yoloscope.masks import Mask
from yoloscope.pictures import ArrayPicture
from yoloscope.regions import Line, Tally, Zone
from yoloscope.results import Detections, Frame, Result
from yoloscope.system.folders import ASSETS

BLACK = np.zeros((480, 640, 3), np.uint8)
BLACK_HD = np.zeros((1080, 1920, 3), np.uint8)
BOX = (100, 150, 300, 350)
NOTHING = Look(boxes=False, masks=False, labels=False, skeletons=False, trails=False, regions=False)


def render(result, look=None, view=None):
    return result.render(look or Look(), view)


def result_of(*boxes, pixels=BLACK, names=("person",), class_ids=None, **extra):
    class_ids = np.array(class_ids or [0] * len(boxes), np.int64)
    scores = np.linspace(0.9, 0.3, len(boxes), dtype=np.float32)
    found = Detections(np.array(boxes, np.float32).reshape(-1, 4), scores, class_ids, names, **extra)
    return Result(Frame(ArrayPicture(pixels)), found)


def disc(box=BOX, centre=(180, 250), radius=60):
    """A round mask in cells of 10 pixels."""
    y, x = np.mgrid[5:480:10, 5:640:10]
    return Mask((radius - np.hypot(x - centre[0], y - centre[1])).astype(np.float32) / 3, (0, 0), (10, 10), box)


def only(**switches):
    return replace(NOTHING, **switches)


def extent(pixels):
    left, top, width, height = cv2.boundingRect(pixels.max(axis=2))
    return left, top, left + width, top + height


def everything():
    keypoints = np.random.default_rng(0).uniform((100, 150, 0.6), (300, 350, 1), (1, 17, 3)).astype(np.float32)
    return replace(
        result_of(BOX, masks=(disc(),), keypoints=keypoints, track_ids=np.array([7])),
        trails={7: np.array([(20, 250), (90, 260), (200, 250)], np.float32)},
        tallies=(Tally(Line("a", ((400, 50), (400, 400)))), Tally(Zone("b", ((450, 99), (600, 99), (500, 300))))),
    )


def test_the_source_picture_is_never_drawn_on():
    assert render(everything()).any()
    assert not BLACK.any()
    assert not np.shares_memory(render(result_of()), BLACK)


@pytest.mark.parametrize("switch", ["boxes", "masks", "labels", "scores", "skeletons", "trails", "regions"])
def test_each_switch_has_an_effect(switch):
    assert not np.array_equal(render(everything()), render(everything(), Look(**{switch: False})))


def test_with_everything_off_the_picture_is_unchanged():
    assert not render(everything(), NOTHING).any()


@pytest.mark.parametrize(
    ("view", "mirror", "expected"),
    [
        (None, False, BOX),
        (None, True, (340, 150, 540, 350)),
        (View((0, 0, 640, 480), (320, 240)), False, (50, 75, 150, 175)),
        (View((80, 100, 400, 300), (800, 600), 2), False, (40, 100, 440, 500)),
        (View((80, 100, 400, 300), (800, 600), 2), True, (360, 100, 760, 500)),
    ],
)
def test_picture_box_and_mask_land_on_the_same_pixels(view, mirror, expected):
    white = BLACK.copy()
    white[150:350, 100:300] = 255
    found = result_of(BOX, masks=(disc(radius=500),))
    assert extent(render(result_of(pixels=white), Look(mirror=mirror), view) // 128) == expected
    assert extent(render(found, only(boxes=True, mirror=mirror), view) // 128) == expected
    assert extent(render(found, only(masks=True, mirror=mirror), view)) == expected


def test_a_smaller_view_never_asks_for_the_full_picture():
    asked = []

    class Watched(ArrayPicture):
        def pixels(self, size=None):
            asked.append(size)
            return super().pixels(size)

    render(
        replace(everything(), frame=Frame(Watched(BLACK))), Look(blur=frozenset({0})), View((0, 0, 640, 480), (64, 48))
    )
    assert asked == [(64, 48)]


@pytest.mark.parametrize("zoom", [1, 4])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_mask_has_its_shape_and_an_edge_about_a_pixel_wide_at_any_zoom(zoom, mirror):
    view = View((100, 150, 200, 200), (200 * zoom, 200 * zoom))
    drawn = render(result_of(BOX, masks=(disc(),)), only(masks=True, mask_opacity=1, mirror=mirror), view)
    coverage = drawn[..., 0] / class_color(0)[0]
    moments = cv2.moments(coverage)
    assert moments["m00"] == pytest.approx(np.pi * (60 * zoom) ** 2, rel=0.015)
    assert moments["m10"] / moments["m00"] + 0.5 == pytest.approx((120 if mirror else 80) * zoom, abs=0.2)
    assert 0.5 < np.count_nonzero((coverage > 0.02) & (coverage < 0.98)) / (2 * np.pi * 60 * zoom) < 2.5


def test_a_mask_is_blended_at_its_opacity():
    drawn = render(result_of(BOX, pixels=BLACK + 100, masks=(disc(),)), only(masks=True, mask_opacity=0.25))
    assert drawn[250, 180] == pytest.approx(75 + np.array(class_color(0)) / 4, abs=1.5)


def label_of(found, **switches):
    drawn = render(found, only(labels=True, **switches))
    left, top, right, bottom = extent(drawn)
    return drawn[top:bottom, left:right]


@pytest.mark.parametrize("box", [(0, 0, 640, 480), (630, 0, 830, 200), (-191, 470, 9, 670), (635, 475, 835, 675)])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_label_is_whole_and_unmirrored_wherever_its_object_is(box, mirror):
    assert np.array_equal(label_of(result_of(box), mirror=mirror), label_of(result_of(BOX)))


def test_labels_of_objects_in_one_place_do_not_cover_each_other():
    one, two = (render(result_of(*[BOX] * count), only(labels=True, scores=False)) for count in (1, 2))
    assert int(two.sum()) == pytest.approx(2 * int(one.sum()), rel=0.02)


def test_a_label_shrinks_with_its_object_and_in_a_crowd_but_stays_legible():
    def label(side, others=0):
        found = result_of((900, 500, 900 + side, 500 + side), *[(0, 0, 9, 9)] * others, pixels=BLACK_HD)
        drawn = render(found, only(labels=True))
        drawn[:100] = 0
        left, top, right, bottom = extent(drawn)
        return right - left, bottom - top

    large, medium, tiny, crowded = label(400), label(100), label(8), label(400, others=30)
    assert large[1] > 1.3 * medium[1] > 1.3 * tiny[1] >= 1.3 * 13
    assert large[1] > 1.3 * crowded[1]
    assert medium[0] * medium[1] < 100 * 100 / 4
    assert tiny[0] < large[0] / 3


def test_of_objects_smaller_than_their_labels_one_of_each_class_is_named_and_tracks_keep_their_numbers():
    def label_widths(**extra):
        boxes = [(left, 200, left + 12, 230 + (left == 200)) for left in (50, 200, 350, 500)]
        drawn = render(result_of(*boxes, names=("person", "dog"), class_ids=[0, 0, 0, 1], **extra), only(labels=True))
        return [np.count_nonzero(drawn[:, left - 10 : left + 130].any(axis=(0, 2))) for left, *_ in boxes]

    assert [width > 0 for width in label_widths()] == [False, True, False, True]
    first, named, third, _ = label_widths(track_ids=np.array([1, 2, 3, 4]))
    assert 0 < min(first, third) <= max(first, third) < named / 2


def test_a_label_moves_off_a_zones_edge_and_is_never_drawn_under_one():
    def drawn(*points, **switches):
        found = replace(result_of(BOX), tallies=(Tally(Zone("z", points)),))
        return render(found, only(regions=True, **switches))

    label = label_of(result_of(BOX))[3:-3, 3:-3]
    upright = (130, 40), (130, 460), (10, 460)
    left, *_ = extent(cv2.absdiff(drawn(*upright), drawn(*upright, labels=True)))
    assert left > 135
    everywhere = (130, 40), (130, 460), (270, 460), (270, 40)
    assert cv2.matchTemplate(drawn(*everywhere, labels=True), label, cv2.TM_SQDIFF_NORMED).min() < 1e-4


@pytest.mark.parametrize("oriented", [False, True])
@pytest.mark.parametrize("class_id", [0, 15, 18])
def test_a_box_shows_on_ground_of_its_own_colour(class_id, oriented):
    ground = np.full_like(BLACK, class_color(class_id))
    corners = np.array([[(100, 150), (300, 150), (300, 350), (100, 350)]], np.float32) if oriented else None
    grey = cv2.cvtColor(
        render(result_of(BOX, pixels=ground, class_ids=[class_id], corners=corners)), cv2.COLOR_BGR2GRAY
    )
    for across in (grey[250, 95:105], grey[250, 295:305], grey[145:155, 250], grey[345:355, 250]):
        assert across.min() < 0.6 * grey[0, 0]


def test_labels_follow_the_pixel_ratio():
    plain, sharp = (
        extent(render(result_of(BOX), only(labels=True), View((0, 0, 640, 480), (640 * ratio, 480 * ratio), ratio)))
        for ratio in (1, 2)
    )
    assert sharp == pytest.approx(np.array(plain) * 2, abs=10)


def test_a_tracked_object_has_its_tracks_colour():
    drawn = render(result_of(BOX, (400, 150, 500, 350), track_ids=np.array([5, -1])), only(boxes=True))
    assert (tuple(drawn[250, 100]), tuple(drawn[250, 400])) == (track_color(5), class_color(0))
    assert len({track_color(track_id) for track_id in range(100, 115)}) == 15


def test_an_oriented_box_is_drawn_by_its_corners():
    corners = np.array([[(200, 150), (300, 250), (200, 350), (100, 250)]], np.float32)
    drawn = render(result_of(BOX, task="obb", corners=corners), only(boxes=True))
    assert tuple(drawn[200, 250]) == class_color(0)
    assert not drawn[150:170, 100:120].any()


@pytest.mark.parametrize("count", [12, 17, 21])
def test_only_confident_keypoints_show_and_only_cocos_are_joined(count):
    keypoints = np.full((1, count, 3), (20, 20, 0.1), np.float32)
    keypoints[0, 5:7] = (120, 200, 0.9), (280, 200, 0.9)
    drawn = render(result_of(BOX, task="pose", keypoints=keypoints), only(skeletons=True))
    assert drawn[200, 120].any()
    assert drawn[200, 200].any() == (count == 17)
    assert not drawn[:180].any()


def test_a_classifier_gets_a_list_and_no_boxes():
    def drawn(count):
        return render(result_of(*[(0, 0, 640, 480)] * count, class_ids=list(range(count)), task="classify"))

    assert extent(drawn(2))[3] < extent(drawn(5))[3] == extent(drawn(9))[3] < 240


@pytest.mark.parametrize("mirror", [False, True])
def test_a_lines_counts_are_on_their_own_side_of_the_scene(mirror):
    line = Line("door", ((320, 100), (320, 400)))
    zero, more = (
        render(replace(result_of(), tallies=(Tally(line, left=left),)), Look(mirror=mirror)) for left in ({}, {"a": 8})
    )
    assert (extent(cv2.absdiff(zero, more))[0] > 320) != mirror


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("sides", [None, ("in", "out")])
@pytest.mark.parametrize(
    ("points", "walk", "degrees"),
    [
        (((320, 100), (320, 400)), (30, 0), 0),
        (((320, 400), (320, 100)), (30, 0), 0),
        (((100, 240), (540, 240)), (0, -30), 270),
        (((540, 240), (100, 240)), (0, 30), 90),
    ],
)
def test_the_count_that_a_crossing_raises_has_an_arrow_along_it(points, walk, degrees, sides, mirror):
    counter, centre = LineCounter(Line("door", points, sides)), np.array([320, 240])
    steps = [Position(1, "person", tuple(centre + sign * np.array(walk)), 5) for sign in (-1, 1)]
    (event,) = (event for step in steps for event in counter.see(Moment("", 0, 0, None), [step]))
    drawn = render(replace(result_of(), tallies=(counter.tally,)), Look(mirror=mirror))
    arrow = Arrow(180 if mirror and degrees == 0 else degrees)
    words = (event.side, "1") if sides else ("1",)
    expected = make_tag((*words, arrow) if arrow.degrees == 0 else (arrow, *words), 12, INK, WHITE).premultiplied
    assert cv2.matchTemplate(drawn, expected[2:-2, 2:-2], cv2.TM_SQDIFF_NORMED).min() < 0.01


@pytest.mark.parametrize(("degrees", "heading"), [(0, (1, 0)), (90, (0, 1)), (180, (-1, 0)), (-90, (0, -1))])
def test_an_arrows_head_is_where_it_points(degrees, heading):
    y, x = np.nonzero(make_tag((Arrow(degrees),), 40, None, WHITE).premultiplied[..., 0] > 127)
    along, across = x * heading[0] + y * heading[1], x * heading[1] + y * heading[0]
    assert np.ptp(across[along > np.median(along)]) > 2 * np.ptp(across[along < along.min() + 10])


@pytest.mark.parametrize("view", [None, View((200, 80, 50, 50), (500, 500))])
def test_blurring_removes_a_face_even_with_boxes_hidden_and_under_zoom(view):
    astronaut = cv2.imread(str(ASSETS / "pictures" / "astronaut.png"))
    found = result_of((170, 60, 280, 180), (0, 300, 100, 400), pixels=astronaut, class_ids=[0, 1])
    found = replace(found, to_blur=found.detections[:1])
    plain, blurred = (render(found, only(blur=frozenset(ids)), view) for ids in ((), (0,)))

    def detail(pixels):
        face = (cv2.resize(pixels, (50, 50)) if view else pixels[80:130, 200:250]).astype(float)
        return (face - cv2.blur(face, (9, 9))).std()

    assert detail(blurred) < detail(plain) / 15
    assert view or np.array_equal(plain[200:], blurred[200:])


def test_a_frame_that_nothing_has_checked_is_hidden_whole():
    noise = np.random.default_rng(0).integers(0, 256, BLACK.shape, np.uint8)
    unchecked, look = result_of(pixels=noise), only(blur=frozenset({0}))
    assert np.abs(np.diff(render(unchecked, look).astype(int), axis=1)).max() <= 2
    assert np.array_equal(render(replace(unchecked, to_blur=unchecked.detections), look), noise)


@pytest.mark.parametrize("blurred_class", [0, 1], ids=["by its class", "held under another name"])
@pytest.mark.parametrize("switch", ["masks", "skeletons", "labels"])
def test_a_blurred_object_gets_no_silhouette_or_label_unless_asked(switch, blurred_class):
    found = replace(everything(), to_blur=everything().detections)
    look = only(blur=frozenset({blurred_class}), **{switch: True})
    assert not render(found, look).any()
    assert render(found, replace(look, annotate_blurred=True)).any()


def test_threads_draw_the_same_pictures():
    results = [result_of(BOX, names=(f"thread {index} ươ",), masks=(disc(),)) for index in range(24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(render, results))
    make_tag.cache_clear()
    rasterise.cache_clear()
    assert all(np.array_equal(drawn, render(result)) for drawn, result in zip(together, results, strict=True))


coordinates = st.floats(0, 1)


@pytest.mark.filterwarnings("error")
@given(
    st.tuples(coordinates, coordinates, coordinates, coordinates),
    st.tuples(coordinates, coordinates, st.floats(0.001, 1)),
    st.tuples(st.integers(1, 300), st.integers(1, 300)),
    st.booleans(),
    st.sampled_from(["pose", "classify"]),
    st.text(max_size=60),
)
def test_any_object_renders_in_any_view(box, part, size, mirror, task, name):
    left, top = box[0] * 640, box[1] * 480
    box = (left, top, left + box[2] * (640 - left), top + box[3] * (480 - top))
    x, y, share = part
    view = View((x * (1 - share) * 640, y * (1 - share) * 480, share * 640, share * 480), size)
    scene = everything()
    found = replace(
        scene.detections, xyxy=np.array([box], np.float32), masks=(disc(box),), class_names=(name,), task=task
    )
    drawn = render(replace(scene, detections=found), Look(blur=frozenset({0}), mirror=mirror), view)
    assert (drawn.shape, drawn.dtype, drawn.flags.c_contiguous) == ((size[1], size[0], 3), np.uint8, True)
