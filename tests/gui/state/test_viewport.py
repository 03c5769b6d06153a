import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.draw.look import View
from yoloscope.gui.state.viewport import Viewport, to_source, to_view

SIZES = st.tuples(st.integers(1, 5000), st.integers(1, 5000))
FRACTIONS = st.tuples(st.floats(-1, 2), st.floats(-1, 2))


def test_the_whole_picture_fits_and_keeps_its_shape():
    assert Viewport((800, 800), 2).view((1920, 1080)) == View((0, 0, 1920, 1080), (800, 450), 2)
    assert Viewport((804, 800)).view((1920, 1080), panes=2).size == (400, 225)


def test_zooming_keeps_the_point_under_the_mouse():
    viewport = Viewport((960, 540)).zoomed(4, (480, 810), (1920, 1080))
    assert to_view((480, 810), viewport.view((1920, 1080)), False) == pytest.approx((240, 405))


def test_panning_back_from_an_edge_moves_at_once():
    viewport = Viewport((100, 100), zoom=2).panned((-900, 0), (100, 100)).panned((10, 0), (100, 100))
    assert viewport.view((100, 100)).rect == pytest.approx((10, 25, 50, 50))


def test_a_mirror_swaps_left_and_right():
    assert to_view((10, 20), View((0, 0, 100, 100), (200, 200)), True) == (180, 40)


@given(SIZES, SIZES, st.floats(1, 32), FRACTIONS, st.booleans())
def test_a_view_stays_inside_the_picture_and_the_room_and_maps_both_ways(room, picture, zoom, centre, mirror):
    view = Viewport(room, 1, zoom, centre).view(picture)
    for axis in (0, 1):
        assert 1 <= view.size[axis] <= room[axis]
        assert 0 <= view.rect[axis] < view.rect[axis] + view.rect[axis + 2] <= picture[axis] + 1e-6
    assert to_source(to_view(centre, view, mirror), view, mirror) == pytest.approx(centre, abs=1e-6)
