import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import yoloscope
from tests.support import shared
from yoloscope.cli.run import run_configs
from yoloscope.config import Config
from yoloscope.config_file import read_config
from yoloscope.errors import InputError
from yoloscope.masks import Mask
from yoloscope.pipeline.plans.parts import PartDetections
from yoloscope.pipeline.plans.seams import merged
from yoloscope.pipeline.plans.tiles import tile_boxes
from yoloscope.results import Detections, box_ious

SIZE = (1500, 1000)
LEFT, RIGHT = (0, 0, 100, 100), (80, 0, 180, 100)


@given(st.tuples(st.integers(1, 2000), st.integers(1, 2000)), st.integers(200, 900))
def test_tiles_of_one_size_cover_the_picture_and_overlap_by_a_fifth(size, side):
    boxes = np.array(tile_boxes((0, 0, *size), (side, side)))
    assert bool(len(boxes)) == (max(size) > side)
    for axis in (0, 1) if len(boxes) else ():
        starts = np.unique(boxes[:, axis])
        assert set(boxes[:, axis + 2] - boxes[:, axis]) == {min(side, size[axis])}
        assert (starts[0], boxes[:, axis + 2].max()) == (0, size[axis])
        assert (np.diff(starts) <= 0.8 * side + 1).all()


def found(boxes, scores=None, class_id=0, **more):
    xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    scores = np.array(scores or [0.8] * len(xyxy), np.float32)
    return Detections(xyxy, scores, np.full(len(xyxy), class_id), ("a", "b"), **more)


@given(st.integers(0, 1400), st.integers(0, 900), st.integers(10, 1400), st.integers(10, 900), st.booleans())
def test_an_object_anywhere_comes_out_once_and_whole(x, y, width, height, is_seen_whole):
    box = np.array([x, y, min(x + width, SIZE[0]), min(y + height, SIZE[1])])
    pieces = [(tile, box.clip(tile[:2] * 2, tile[2:] * 2)) for tile in tile_boxes((0, 0, *SIZE), (400, 400))]
    views = [PartDetections(tile, found([piece] if (piece[2:] > piece[:2]).all() else [])) for tile, piece in pieces]
    whole = PartDetections((0, 0, *SIZE), found([box] if is_seen_whole else []))
    assert merged([*views, whole], (0, 0, *SIZE)).xyxy.tolist() == [box.tolist()]


def test_two_people_who_overlap_stay_two():
    pair = [(84, 10, 94, 60), (86, 10, 96, 60)]
    assert (
        len(
            merged(
                [PartDetections(LEFT, found(pair, [0.9, 0.5])), PartDetections(RIGHT, found(pair, [0.8, 0.6]))],
                (0, 0, 180, 100),
            )
        )
        == 2
    )


def test_a_weak_whole_find_completes_a_lone_piece_but_does_not_part_two():
    left, right = (
        PartDetections(LEFT, found([(50, 10, 100, 60)], [0.9])),
        PartDetections(RIGHT, found([(80, 10, 170, 60)])),
    )
    weak = PartDetections((0, 0, 180, 100), found([(55, 10, 110, 60)], [0.1]))
    assert merged([left, weak], (0, 0, 180, 100)).xyxy.tolist() == [[50, 10, 110, 60]]
    assert merged([left, right, weak], (0, 0, 180, 100)).xyxy.tolist() == [[50, 10, 170, 60]]


def test_a_piece_that_passes_for_another_class_gives_way():
    views = [
        PartDetections(LEFT, found([(85, 10, 100, 60)], class_id=1)),
        PartDetections(RIGHT, found([(85, 10, 150, 60)])),
    ]
    assert merged(views, (0, 0, 180, 100)).labels == ["a"]


def test_pieces_join_their_masks_keypoints_and_corners():
    def piece(box, points):
        x1, y1, x2, y2 = box
        mask = Mask(np.ones((50, 50), np.float32), (x1 - 4, y1 - 4), (2, 2), box)
        corners = np.array([[(x1, y1), (x2, y1), (x2, y2), (x1, y2)]], np.float32)
        return found([box], masks=(mask,), keypoints=np.array([points], np.float32), corners=corners)

    left = piece((40, 20, 100, 60), [(50, 30, 0.9), (99, 30, 0.1)])
    right = piece((80, 20, 140, 50), [(81, 30, 0.1), (130, 30, 0.9)])
    one = merged([PartDetections(LEFT, left), PartDetections(RIGHT, right)], (0, 0, 180, 100))
    expected = np.zeros((100, 180), bool)
    expected[20:60, 40:100] = expected[20:50, 80:140] = True
    assert (one.masks[0].full((180, 100)) != expected).sum() < 0.03 * expected.sum()
    assert one.keypoints[0, :, 0].tolist() == [50, 130]
    assert cv2.contourArea(one.corners[0]) == pytest.approx(4000, rel=0.02)


@pytest.fixture(scope="module")
def mosaic():
    """Two people, small, on the seam of a wide picture."""
    picture = np.full((320, 1400, 3), 120, np.uint8)
    picture[80:260, 150:470] = cv2.resize(cv2.imread(str(shared("pictures/zidane.jpg"))), (320, 180))
    return picture


@pytest.mark.parametrize("name", ["yolo11n-seg-ir-dynamic", "yolo26n-seg-ir", "yolov8n-pose-ir"])
def test_tiles_find_what_a_crop_finds_in_the_whole_pictures_coordinates(mosaic, name):
    model = yoloscope.load(shared(f"models/{name}"), precision="f32", input_size=320)
    options = {"conf": 0.4, "classes": "person"}
    (cropped,) = yoloscope.run(mosaic, model, crop=(150, 0, 470, 320), **options)
    alone = model(mosaic[:, 150:470], **options)
    assert cropped.detections.xyxy == pytest.approx(alone.xyxy + np.array([150, 0, 150, 0]))
    assert (len(alone), cropped.frame.width) == (2, 1400)
    if alone.masks:
        assert (cropped.detections.masks[0].full((1400, 320))[:, 150:470] == alone.masks[0].full((320, 320))).all()
    else:
        assert cropped.detections.keypoints == pytest.approx(alone.keypoints + np.array([150, 0, 0]))
    first, second = yoloscope.run([mosaic, mosaic], model, tiles="auto", track=True, **options)
    assert first.detections.track_ids.tolist() == second.detections.track_ids.tolist() == [1, 2]
    assert box_ious(cropped.detections.xyxy, first.detections.xyxy).max(axis=1).min() > 0.6


def test_still_frames_heed_only_the_crop(mosaic):
    changed = mosaic.copy()
    changed[100:200, 900:1000] = 0
    model = yoloscope.load(shared("models/yolo-fastest-darknet"))
    for crop, still in [((150, 0, 470, 320), True), ((800, 0, 1120, 320), False)]:
        assert list(yoloscope.run([mosaic, changed], model, crop=crop, skip_still=True))[1].still == still


def test_the_summary_names_the_remedies_for_a_shrunk_picture(mosaic, tmp_path, capsys):
    cv2.imwrite(path := str(tmp_path / "wide.png"), mosaic)
    config = Config.parse(
        source=path, model=str(shared("models/yolo11n-seg-ir-dynamic")), precision="f32", input_size="320"
    )
    assert run_configs([config]) == 0
    assert "4.4 times smaller" in capsys.readouterr().err
    for remedy in (config.but(tiles="auto"), config.but(crop=(150, 0, 470, 320))):
        assert run_configs([remedy]) == 0
        assert "times smaller" not in capsys.readouterr().err
    for source in (path, "demo"):
        assert run_configs([config.but(source=source, crop=(5000, 0, 6000, 100))]) == 2
        assert "lies outside the picture" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options", [{"tiles": "8"}, {"tiles": "many"}, {"crop": "1,2,3"}, {"crop": "0,0,inf,9"}, {"crop": "5,5,5,90"}]
)
def test_impossible_values_are_refused(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        Config.parse(**options)


def test_a_config_file_takes_numbers_and_lists(tmp_path):
    (path := tmp_path / "c.toml").write_text('tiles = 512\n[cameras.a]\nsource = "0"\ncrop = [900, 500, 10.4, 20]\n')
    (camera,) = read_config(path).cameras
    assert (camera.tile_size((640, 640)), camera.crop) == ((512, 512), (10, 20, 900, 500))


def test_what_lies_outside_the_crop_is_blurred_whole():
    model, bus = shared("models/yolo-fastest-darknet"), shared("pictures/bus.jpg")
    (result,) = yoloscope.run(bus, model, crop=(300, 100, 600, 400), blur="dog", hide="all")
    sharp, drawn = result.frame.pixels, result.draw()
    assert (drawn[101:399, 301:599] == sharp[101:399, 301:599]).all()
    for part in (np.s_[:90], np.s_[410:], np.s_[100:400, 10:290], np.s_[100:400, 610:800]):
        detail = [np.median(np.abs(np.diff(each[part].astype(int), axis=1)).max(axis=1)) for each in (drawn, sharp)]
        assert detail[0] < detail[1] / 4
