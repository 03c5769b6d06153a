"""A live camera's frames are shown at once, with the last overlays carried to them."""

import threading
import time
from collections import Counter

import cv2
import numpy as np
import pytest

from tests.gui.state.rig import ASTRONAUT, FAST, model
from yoloscope.draw.look import Look
from yoloscope.errors import InputError
from yoloscope.gui.state import source_slot
from yoloscope.gui.state.feed import Stillness
from yoloscope.gui.state.optical_flow import OverlayFlow
from yoloscope.gui.state.saving import full_picture
from yoloscope.masks import Mask
from yoloscope.pictures import ArrayPicture
from yoloscope.results import Detections, Frame, Result
from yoloscope.sinks.sink import Sink
from yoloscope.sources.live import LiveSource

PERSON = cv2.resize(cv2.imread(str(ASTRONAUT)), (300, 300), interpolation=cv2.INTER_AREA)


def scene(x):
    pixels = np.full((360, 640, 3), 110, np.uint8)
    pixels[30:330, x : x + 300] = PERSON
    return ArrayPicture(pixels)


class HandFedCamera(LiveSource):
    """Films the scenes that a test shows it, and counts how often each frame is decoded."""

    kind, size = "stream", (640, 360)

    def __init__(self):
        super().__init__("camera", "The camera", print)
        self.decoded = Counter()
        self._start(30, InputError("No picture"))

    def _capture(self):
        self.show(20)
        self._closing.wait()

    def show(self, x):
        number = self._count

        def decode():
            self.decoded[number] += 1
            return scene(x)

        self._offer(decode, time.monotonic())
        return number


class Gate(Sink):
    """Holds the pipeline up after the result of one frame, as a slow model would."""

    def __init__(self, number):
        self.number, self.open = number, threading.Event()

    def write(self, update):
        if update.result and update.result.frame.index == self.number:
            self.open.wait(60)


@pytest.fixture
def camera(user, monkeypatch):
    """It is in the window, with a model that has seen its first frame."""
    monkeypatch.setattr("yoloscope.sources.live.OUTAGE_SECONDS", 600)
    monkeypatch.setattr("yoloscope.gui.state.optical_flow.OUTAGE_SECONDS", 600)
    source = HandFedCamera()
    monkeypatch.setattr(source_slot, "open_source", lambda text, **how: source)
    user.session.sources.open("rtsp://127.0.0.1:1/hand-fed")
    user.session.choose_model(model(FAST))
    user.settle()
    return source


@pytest.fixture
def gate(user, camera):
    """The last result has the person at x = 20, and no other comes until it opens."""
    gate = Gate(film(user, camera, 20).frame.index + 1)
    user.session.sources.feed.pipeline.sinks.append(gate)
    number = camera.show(20)
    user.wait(lambda: user.stage.shown.result.frame.index == number)
    yield gate
    gate.open.set()


def film(user, camera, *xs):
    for x in xs:
        number = camera.show(x)
        user.wait(lambda number=number: user.stage.shown.frame.index == number)
    return user.stage.shown


def test_frames_are_shown_before_the_model_answers_but_results_and_snapshots_wait(user, camera, gate):
    inferred = user.stage.shown.result
    shown = film(user, camera, 26, 32, 38, 44)
    assert shown.carried.detections.xyxy[0] == pytest.approx(inferred.detections.xyxy[0] + [24, 0, 24, 0], abs=2)
    assert shown.result is inferred
    assert np.array_equal(full_picture(shown, user.session.settings), inferred.render(shown.panes[0].look))

    gate.open.set()
    user.wait(lambda: user.stage.shown.result.frame.index == shown.frame.index and not user.stage.shown.carried)
    assert set(camera.decoded.values()) == {1}
    user.wait(lambda: camera.show(44) and "FPS shown" in user.window.status.figures.text())
    assert "FPS inferred" in user.window.status.figures.text()


def test_a_pause_rests_on_the_inferred_frame(user, camera, gate):
    inferred = user.stage.shown.result.frame
    film(user, camera, 26, 32)
    user.press("Space")
    user.wait(lambda: user.stage.shown.carried is None)
    gate.open.set()
    user.session.change(conf=0.2)
    user.wait(lambda: user.stage.shown.result.frame is not inferred)
    assert user.stage.shown.frame.picture is inferred.picture


@pytest.mark.parametrize("how", ["blur", "minimised"])
def test_with_blur_or_out_of_sight_a_frame_that_is_not_inferred_is_not_even_decoded(user, camera, gate, how):
    if how == "blur":
        user.session.change(blur=("person",))
        user.wait(lambda: user.stage.shown.panes[0].look.blur)
    else:
        user.window.showMinimized()
        user.wait(lambda: not user.session.presenter.is_visible)
    numbers = []
    for x in (26, 32, 38):
        numbers.append(camera.show(x))
        user.idle(0.05)
    assert user.session.shown.carried is None
    gate.open.set()
    user.window.showNormal()
    user.wait(lambda: user.stage.shown.result.frame.index == numbers[-1])
    assert [camera.decoded[number] for number in numbers] == [0, 0, 1]


def test_a_grid_with_no_time_to_spare_shows_only_inferred_frames(user, camera, gate, monkeypatch):
    monkeypatch.setattr("yoloscope.gui.state.presenter._GRID_CORES", 1e-6)
    monkeypatch.setattr(user.session.presenter, "_tiles_in_view", lambda: 16)
    film(user, camera, 26)
    passed_over = camera.show(32)
    user.idle(0.1)
    number = camera.show(38)
    gate.open.set()
    user.wait(lambda: user.stage.shown.result.frame.index == number)
    assert camera.decoded[passed_over] == 0


def test_skipping_is_offered_for_a_fixed_camera_whose_model_is_too_slow(user, camera, monkeypatch):
    monkeypatch.setattr("yoloscope.gui.state.feed._SAMPLE_SECONDS", 0)
    page, feed = user.window.timing, user.session.sources.feed
    user.window.show_page(page)
    for _ in range(7):
        number = camera.show(20)
        user.wait(lambda number=number: user.session.shown.result.frame.index == number)
    page.follow()
    assert feed.stillness.is_mostly_still and not page.skip_offer.isVisible()

    user.wait(lambda: [camera.show(20) for _ in range(3)] and page.skip_offer.isVisible())
    user.click(page.skip_offer)
    user.wait(lambda: camera.show(20) and feed.pipeline.stats.inferred_share < 0.9)
    user.wait(lambda: "% of recent pixels" in page.still.text() and not page.still.text().startswith("100"))
    assert not page.skip_offer.isVisible()
    user.click(page.show_parts)
    user.wait(lambda: user.stage.shown.panes[0].look.parts)


@pytest.mark.parametrize(("pan_px", "is_fixed"), [(0, True), (20, False)])
def test_a_camera_that_pans_is_not_taken_for_a_fixed_one(pan_px, is_fixed):
    stillness = Stillness()
    for second in range(7):
        stillness.add(Frame(ArrayPicture(np.roll(PERSON, second * pan_px, axis=1)), time=second))
    assert stillness.is_mostly_still == is_fixed


def everything_at(x, seconds):
    """A result with every kind of overlay, for the person of `scene(x)`."""
    box = x + 50, 50, x + 250, 310
    found = Detections(
        np.float32([box]),
        np.float32([0.9]),
        np.int64([0]),
        ("person",),
        masks=(Mask(np.ones((4, 4), np.float32), box[:2], (50, 65), box),),
        keypoints=np.float32([[[x + 130, 100, 0.8]]]),
        corners=np.float32([[box[:2], (box[2], box[1]), box[2:], (box[0], box[3])]]),
        track_ids=np.int64([7]),
    )
    return Result(Frame(scene(x), time=seconds), found, trails={7: np.float32([[0, 180], [x + 150, 180]])})


def test_every_overlay_follows_its_object_and_a_late_result_catches_up():
    flow, first = OverlayFlow(), everything_at(20, 0)
    for step in range(1, 20):
        flow.carry(first, Frame(scene(20 + 10 * step), time=step / 30))
    carried = flow.carry(everything_at(40, 2 / 30), Frame(scene(220), time=20 / 30))
    found, expected = carried.detections, everything_at(220, 0).detections
    for name in ("xyxy", "keypoints", "corners"):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=2)
    assert (*found.masks[0].origin, *found.masks[0].box) == pytest.approx((270, 50, 270, 50, 470, 310), abs=2)
    assert carried.trails[7] == pytest.approx(np.float32([[0, 180], [190, 180], [370, 180]]), abs=2)


def test_overlays_go_when_the_model_has_stopped_answering():
    assert not len(OverlayFlow().carry(everything_at(20, 0), Frame(scene(20), time=11)).detections)


def test_the_inferred_parts_are_outlined_only_on_request():
    nothing = everything_at(20, 0).detections[:0]
    result = Result(Frame(scene(20)), nothing, parts=((400, 100, 500, 200),))
    assert result.render(Look())[150, 400].tolist() == [110] * 3
    assert result.render(Look(parts=True))[150, 400].tolist() == [255] * 3
