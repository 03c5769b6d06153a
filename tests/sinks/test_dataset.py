from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml

from tests.sources.material import mask_of
from tests.support import shared
from yoloscope.cli.run import run_configs
from yoloscope.config import Config
from yoloscope.errors import InputError, ignore
from yoloscope.pictures import ArrayPicture
from yoloscope.pipeline.output_files import OutputFiles
from yoloscope.results import Detections, Frame, Result
from yoloscope.tools.eval.layouts import open_dataset

NAMES = ("yes", "người: 1", "007")


def result(index, x=None, score=0.9, source="clips/video.mp4", level=200):
    """A square on a noisy ground, which moves with the index."""
    pixels = np.random.default_rng(index).integers(90, 110, (120, 320, 3), np.uint8)
    x = 12 * index if x is None else x
    pixels[40:80, x : x + 20] = level
    found = Detections(np.float32([[x, 40, x + 20, 80]]), np.float32([score]), np.array([1]), NAMES)
    return Result(Frame(ArrayPicture(pixels), source, index), found)


def write(root, results, **options):
    config = Config.parse(source="demo", dataset=str(root), **options)
    with OutputFiles([config], ignore) as files:
        for each in results:
            files.pipelines[0].sinks[-1].write_result(replace(each, look=config.look(NAMES)))
    return sorted(root.rglob("*.jpg"))


def test_eval_reads_the_set_and_a_fifth_of_it_is_for_validation(tmp_path):
    assert len(write(tmp_path, map(result, range(20)))) == 20
    val = open_dataset(tmp_path)
    assert val.classes == NAMES
    assert 3 <= len(val.samples) <= 5
    (label,) = val.samples[0].labels((320, 120))
    assert (label.class_id, label.xyxy) == (1, pytest.approx((12, 40, 32, 80), abs=0.01))


@pytest.mark.parametrize("scored", [True, False], ids=["three values", "two values"])
def test_a_keypoint_outside_the_picture_reads_back_as_hidden(tmp_path, scored):
    plain, keypoints = result(0), np.float32([[(10, 60, 1), (-30, 60, 1)]])
    posed = replace(plain.detections, task="pose", keypoints=keypoints, keypoints_scored=scored)
    write(tmp_path, [replace(plain, detections=posed)])
    (label,) = open_dataset(tmp_path, "train").samples[0].labels((320, 120))
    assert label.keypoints == pytest.approx([10, 60, 2, 0, 0, 0], abs=0.01)


def test_masks_become_outlines(tmp_path):
    plain = result(0)
    masked = replace(plain.detections, task="segment", masks=(mask_of(np.ones((40, 20), bool), 0, 40),))
    write(tmp_path, [replace(plain, detections=masked)])
    assert open_dataset(tmp_path, "train").summary.outlined


def test_near_duplicates_are_left_out_but_not_an_object_that_the_model_missed(tmp_path):
    missed = result(3, x=50)
    missed.frame.pixels[10:18, 200:206] = 180
    kept = write(tmp_path, [result(0, x=50), result(1, x=150), result(2, x=51), missed])
    assert sorted(path.stem.split("_")[1] for path in kept) == ["000000", "000001", "000003"]


def test_another_run_adds_and_replaces_nothing(tmp_path):
    first = write(tmp_path, map(result, range(4)))
    for path in tmp_path.rglob("*.txt"):
        path.write_text("0 0.5 0.5 0.1 0.1\n")
    first[0].unlink()
    (description := tmp_path / "data.yaml").write_text(description.read_text("utf-8") + "# mine\n", "utf-8")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert write(tmp_path, [*map(result, range(4)), result(9, x=24)]) == first[1:]
    assert len(write(tmp_path, [result(index, level=10) for index in range(4)])) == 7
    assert before == {path: path.read_bytes() for path in before}


def test_unsure_keeps_the_frames_with_a_weak_object(tmp_path):
    (kept,) = write(tmp_path, [result(0), result(1, score=0.4), result(2, score=0.7)], unsure=True)
    assert kept.name.startswith("video_000001_")


def test_only_the_crop_is_saved_and_what_is_blurred_stays_so(tmp_path):
    sharp = result(10)
    sharp.frame.pixels[40:80:2, 120:140] = 0
    (path,) = write(tmp_path, [replace(sharp, to_blur=sharp.detections)], crop="100,20,200,100", blur=(1,))
    assert (picture := cv2.imread(str(path))).shape == (80, 100, 3)
    assert np.abs(np.diff(picture[25:55, 25:35].astype(int), axis=0)).mean() < 20
    assert next(tmp_path.rglob("*.txt")).read_text().split() == ["1", "0.300000", "0.500000", "0.200000", "0.500000"]


def test_roboflows_layout_is_added_to_where_it_is(tmp_path):
    stated = {"train": "../train/images", "val": "../valid/images", "names": [*NAMES, "more"]}
    (tmp_path / "data.yaml").write_text(yaml.safe_dump(stated))
    assert [path.parts[-3] for path in write(tmp_path, map(result, range(2)))] == ["train", "valid"]
    assert len(open_dataset(tmp_path).samples[0].labels((320, 120))) == 1


@pytest.mark.parametrize("stated", ["train: train.txt\nval: val.txt", "path: /d\ntrain: images/train\nval: images/val"])
def test_a_set_that_a_trainer_would_read_from_elsewhere_is_refused(tmp_path, stated):
    (tmp_path / "data.yaml").write_text(stated)
    with pytest.raises(InputError, match=r"data\.yaml"):
        write(tmp_path, [result(0)])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"class_names": ("cat", "dog")}, "other classes"),
        ({"task": "obb", "corners": np.zeros((1, 4, 2), np.float32)}, "not of the kind"),
        ({"task": "pose", "keypoints": np.zeros((1, 17, 3), np.float32)}, "not of the kind"),
        ({"task": "classify"}, "finds objects"),
    ],
)
def test_a_model_whose_labels_would_mean_something_else_is_refused(tmp_path, change, words):
    before, other = write(tmp_path, [result(0)]), result(5)
    with pytest.raises(InputError, match=words):
        write(tmp_path, [replace(other, detections=replace(other.detections, **change))])
    assert sorted(tmp_path.rglob("*.jpg")) == before


def test_a_video_becomes_a_set_at_the_rate_asked_for(tmp_path, capsys):
    model, video = shared("models/yolo-fastest-darknet"), shared("tracking/vtest.avi")
    options = {"model": str(model), "fps": 1.0, "frames": 3, "dataset": str(tmp_path)}
    assert run_configs([Config.parse(source=str(video), **options)]) == 0
    assert "Added 3 frames" in capsys.readouterr().err
    assert sorted(path.stem[:12] for path in tmp_path.rglob("*.jpg")) == [f"vtest_0000{n}0" for n in range(3)]
