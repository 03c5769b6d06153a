import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.reference import iou
from yoloscope.model.letterbox import fitted_pixels, place, snug_size
from yoloscope.model.prediction import suppress
from yoloscope.pictures import ArrayPicture

sizes = st.tuples(st.integers(1, 4000), st.integers(1, 4000))
networks = st.tuples(st.integers(1, 20), st.integers(1, 20)).map(lambda sides: (sides[0] * 32, sides[1] * 32))


@given(st.tuples(st.integers(1, 1500), st.integers(1, 1500)) | st.just((3775, 1571)), networks, st.booleans())
def test_the_corners_of_the_letterboxed_pixels_map_back_to_the_pictures_corners(source, network, centred):
    placement = place(source, network, "letterbox", centred=centred)
    pixels = fitted_pixels(ArrayPicture(np.full((source[1], source[0], 3), 255, np.uint8)), placement, 114)
    assert pixels.shape == (network[1], network[0], 3)
    ys, xs = np.nonzero(pixels[..., 0] == 255)
    corners = placement.to_source(np.array([[xs.min(), ys.min()], [xs.max() + 1, ys.max() + 1]], np.float32))
    assert corners.ravel() == pytest.approx([0, 0, *source], abs=0.01)


@given(st.tuples(st.integers(1, 900), st.integers(1, 900)), networks, st.sampled_from(["crop", "stretch"]))
def test_a_crop_or_stretch_fills_the_input(source, network, fit):
    picture = ArrayPicture(np.full((source[1], source[0], 3), 255, np.uint8))
    pixels = fitted_pixels(picture, place(source, network, fit), 0)
    assert (pixels.shape, pixels.min()) == ((network[1], network[0], 3), 255)


@pytest.mark.parametrize(
    ("source", "resized", "corner"),
    [  # what torchvision's Resize(64) and CenterCrop(64) make of each
        ((512, 512), (64, 64), (0, 0)),
        ((515, 512), (64, 64), (0, 0)),
        ((536, 512), (67, 64), (2, 0)),
        ((512, 552), (64, 69), (0, 2)),
        ((32, 32), (64, 64), (0, 0)),
    ],
)
def test_a_classifier_gets_the_pixels_that_it_was_trained_on(source, resized, corner):
    noise = np.random.default_rng(0).integers(0, 256, (source[1], source[0], 3), np.uint8)
    whole = np.asarray(Image.fromarray(noise).resize(resized, Image.Resampling.BILINEAR))
    expected = whole[corner[1] : corner[1] + 64, corner[0] : corner[0] + 64]
    pixels = fitted_pixels(ArrayPicture(noise), place(source, (64, 64), "crop"), 0)
    assert pixels.dtype == np.uint8 and np.abs(pixels.astype(int) - expected).max() <= 1


@given(sizes, networks)
def test_an_auto_size_never_shrinks_the_picture_or_outgrows_the_export(source, export):
    size = snug_size(source, export, 32)
    assert all(side % 32 == 0 and side <= full for side, full in zip(size, export, strict=True))
    ours, theirs = (place(source, network, "letterbox").scaled for network in (size, export))
    assert min(ours) >= min(theirs)
    assert max(ours) >= max(theirs) * (1 - 0.5 / min(theirs))


def test_pictures_of_every_shape_need_few_input_sizes():
    assert snug_size((1920, 1080), (640, 640), 32) == (640, 384)
    assert len({snug_size((w, h), (640, 640), 32) for w in range(20, 2000, 37) for h in range(20, 2000, 41)}) == 7


@given(
    st.lists(
        st.tuples(*[st.integers(-20, 60)] * 2, *[st.integers(5, 60)] * 2, st.integers(0, 2)), min_size=1, max_size=30
    )
)
def test_nms_is_greedy_within_each_class(things):
    boxes = [(x, y, x + width, y + height) for x, y, width, height, _ in things]
    wanted = []
    for index, box in enumerate(boxes):
        if all(things[other][4] != things[index][4] or iou(box, boxes[other]) <= 0.4321 for other in wanted):
            wanted.append(index)
    assert suppress(np.array(boxes, np.float32), np.array([thing[4] for thing in things]), 0.4321).tolist() == wanted
