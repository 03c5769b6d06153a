import itertools

import av
import cv2
import numpy as np
import pytest

import yoloscope
from tests.model.made_up import convolutional_detector, opened
from tests.support import ROOT, shared
from yoloscope.analytics.setup import Setup, write_setup
from yoloscope.cli.run import run_configs
from yoloscope.config import Config
from yoloscope.config_file import read_config
from yoloscope.imaging import decoded
from yoloscope.options import flags
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline.detector import Detector
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.plans.changes import Changes
from yoloscope.pipeline.plans.plan import plan_for
from yoloscope.regions import IgnoredArea
from yoloscope.results import Frame
from yoloscope.sources.opening import open_source
from yoloscope.sources.source import Source
from yoloscope.system.threads import BackgroundCall

SIZE = (640, 360)


@pytest.fixture(scope="module")
def scene():
    return cv2.resize(cv2.imread(str(shared("pictures/coffee.png"))), SIZE)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return opened(convolutional_detector(tmp_path_factory.mktemp("still") / "m.onnx", 64, 64))


def noisy(picture, index, sigma=4):
    noise = np.random.default_rng(index).standard_normal((*picture.shape[:2], 1), np.float32)
    return (picture + sigma * noise).clip(0, 255).astype(np.uint8)


def encoded(path, pictures, crf=26):
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=10, options={"crf": str(crf), "preset": "veryfast", "g": "8"})
        stream.height, stream.width = pictures[0].shape[:2]
        for picture in pictures:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        file.mux(stream.encode())
    return str(path)


def changed(frames, ignored=()):
    """The boxes that changed, by the index of each frame that has any."""
    frames, changes = iter(frames), Changes(SIZE, (0, 0, *SIZE), 1.0, ignored)
    changes.start_over(next(frames))
    boxes = {frame.index: changes.take(frame).tolist() for frame in frames}
    return {index: each for index, each in boxes.items() if each}


def frames(pictures):
    return (Frame(ArrayPicture(picture), index=index, time=index / 10) for index, picture in enumerate(pictures))


@pytest.mark.parametrize(("sigma", "crf", "fade"), [(3, 23, 0), (10, 20, 0), (3, 26, 0.002)])
def test_noise_keyframes_and_fading_light_are_no_change(scene, tmp_path, monkeypatch, sigma, crf, fade):
    pictures = [noisy(scene * np.float32(1 - fade * index), index, sigma) for index in range(30)]
    monkeypatch.delattr(decoded.DecodedPicture, "pixels")
    with open_source(encoded(tmp_path / "still.mp4", pictures, crf)) as source:
        assert changed(source) == {}


def with_blob(scene, x, contrast=25):
    """An object of 5 by 10 pixels on a plain wall, at a place that need not be a whole pixel."""
    picture = scene.astype(np.float32)
    picture[20:120, 20:220] = 110
    picture[60:70] += (
        contrast * (np.minimum(np.arange(SIZE[0]) + 1 - x, x + 5 - np.arange(SIZE[0])).clip(0, 1))[:, None]
    )
    return picture


def test_a_small_faint_object_is_seen_in_the_frame_where_it_appears(scene):
    pictures = [noisy(with_blob(scene, 101, 25 * (index >= 7)), index) for index in range(12)]
    assert changed(frames(pictures)) == {7: [pytest.approx([101, 60, 106, 70], abs=4)]}
    assert changed(frames(pictures), ignored=[[(90, 50), (120, 50), (120, 80), (90, 80)]]) == {}


def test_an_area_is_watched_again_once_the_regions_file_no_longer_ignores_it(model, tmp_path):
    path, area = tmp_path / "regions.json", IgnoredArea(((90, 50), (120, 50), (120, 80), (90, 80)))
    write_setup(path, Setup(SIZE, ignored=(area,)))
    config = Config(skip_still=True, regions=path)
    with open_source(encoded(tmp_path / "grey.mp4", [np.full((*SIZE[::-1], 3), 110, np.uint8)] * 2)) as source:
        plan = plan_for(config, model, "latency", SIZE, source, repeats=False)
    assert plan.serves(config.but(conf=0.5), model, "latency", SIZE)
    write_setup(path, Setup(SIZE))
    assert not plan.serves(config.but(conf=0.5), model, "latency", SIZE)


def test_movement_of_a_fifth_of_a_pixel_a_frame_adds_up(scene):
    indices = [0, *changed(frames(noisy(with_blob(scene, 100 + index / 5), index) for index in range(28)))]
    assert len(indices) >= 3
    assert np.diff(indices).max() <= 12


def test_a_moving_camera_is_never_taken_for_noise(scene):
    assert list(changed(frames(np.roll(scene, 6 * index, axis=1) for index in range(6)))) == [1, 2, 3, 4, 5]


def test_someone_who_stops_keeps_the_track_and_the_place_in_a_zone(tmp_path):
    person = cv2.resize(cv2.imread(str(ROOT / "assets/pictures/astronaut.png")), (256, 256))
    pictures = [noisy(np.roll(person, 3 * min(index, 4), axis=1), index) for index in range(60)]
    video, model = (
        encoded(tmp_path / "stop.mp4", pictures),
        yoloscope.load(shared("models/yolo11n-ir"), precision="f32", input_size=320),
    )
    zones = {"all": (0, 0, 256, 0, 256, 256, 0, 256)}
    results = list(yoloscope.run(video, model, classes="person", conf=0.65, zones=zones, skip_still=True))
    assert [result.frame.index for result in results] == list(range(60))
    assert not any(result.still for result in results[:5])
    assert sum(result.still for result in results) >= 40
    assert {track_id for result in results for track_id in result.detections.track_ids} == {1}
    assert results[-2].counts == {"all": {"inside": 1, "entries": 1, "inside:person": 1}}
    assert [result.to_dict().get("still") for result in results] == [result.still or None for result in results]


def test_a_miss_in_the_last_inferred_frame_is_not_repeated_until_the_track_ends(scene):
    model = yoloscope.load(shared("models/yolo11n-ir"), precision="f32", input_size=320)
    predict, calls, cup = model.predict, itertools.count(), [(scene, index / 10) for index in range(58)]
    model.predict = lambda frame, floor, *more: predict(frame, 0.999 if next(calls) == 1 else floor, *more)
    results = list(yoloscope.run(cup, model, classes="cup", track=True, skip_still=True))
    assert [result.frame.index for result in results if not result.still] == [0, 30, 31]
    assert results[-1].detections.track_ids.tolist() == results[0].detections.track_ids.tolist() != []


@pytest.mark.parametrize(
    ("options", "still"), [({}, 0), ({"skip_still": True}, 4), ({"skip_still": True, "blur": 0}, 0)]
)
def test_it_is_off_by_default_and_wherever_something_is_blurred(scene, model, options, still):
    assert sum(result.still for result in yoloscope.run([scene] * 5, model, **options)) == still


class Camera(Source):
    name, kind, size = "camera", "camera", SIZE

    def __init__(self, pictures):
        super().__init__()
        self.waiting = list(frames(pictures))

    @property
    def ended(self):
        return not self.waiting

    def read(self):
        return self.waiting.pop(0) if self.waiting else None

    def close(self):
        self.waiting = []


def test_a_still_camera_gives_results_while_another_holds_the_detector(scene, model):
    pipeline, detector = Pipeline(Config(skip_still=True)), Detector(model)
    pipeline.configure(pipeline.config, detector)
    pipeline.open(Camera([scene.copy() for _ in range(10)]))
    pipeline.step()
    pipeline.step()
    with detector.turn():
        BackgroundCall("test", pipeline.run).result(20)
    assert (pipeline.stats.still, pipeline.stats.inferred_share) == (9, 0.1)


def test_the_summary_gives_the_share(scene, tmp_path, capsys):
    video = encoded(tmp_path / "still.mp4", [scene] * 10)
    assert run_configs([Config(source=video, model=str(shared("models/yolo-fastest-darknet")), skip_still=True)]) == 0
    assert "Pixels inferred: 10%. Still frames, not inferred: 9 (90%)." in capsys.readouterr().err


def test_a_config_file_tells_off_from_not_given(tmp_path):
    path = tmp_path / "cameras.toml"
    path.write_text('[cameras.a]\nsource = "0"\n[cameras.b]\nsource = "1"\nskip_still = false\n')
    cameras = read_config(path).cameras
    assert [camera.skip_still for camera in cameras] == [None, False]
    assert flags(cameras[1].given()) == []
