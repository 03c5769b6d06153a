import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.tools.eval.made_up import matcher_for, write
from yoloscope.errors import InputError
from yoloscope.tools.eval.layouts import open_dataset

DOG, CAT, NAMES = "1 0.5 0.5 0.2 0.4\n", "0 0.1 0.1 0.1 0.1\n", "names: [cat, dog]\n"
ULTRALYTICS = {"images/val/a.jpg": "", "labels/val/a.txt": DOG, "images/train/b.jpg": "", "labels/train/b.txt": CAT}
ROBOFLOW = {"valid/images/a.jpg": "", "valid/labels/a.txt": DOG, "train/images/b.jpg": "", "train/labels/b.txt": CAT}
COCO = {
    "images": [{"id": 0, "file_name": "a.jpg"}],
    "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
    "annotations": [{"image_id": 0, "category_id": 1, "bbox": [80, 30, 40, 40]}],
}
LAYOUTS = {
    "ultralytics": ULTRALYTICS
    | {"data.yaml": "train: images/train\nval: images/val\ntest:\nnames:\n  0: cat\n  1: dog"},
    "another name": ULTRALYTICS
    | {"pets.yaml": "path: ../datasets/pets\nval: images/val\n" + NAMES, "args.yaml": "a: b"},
    "stale root": ULTRALYTICS | {"data.yaml": "path: /content/test/pets\nval: images/val\n" + NAMES},
    "stale windows": ROBOFLOW | {"data.yaml": "val: C:\\Users\\me\\pets\\valid\\images\n" + NAMES},
    "roboflow": ROBOFLOW
    | {"data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\nroboflow: {a: b}\n" + NAMES},
    "valid for val": ROBOFLOW | {"data.yaml": "valid: val/images\n" + NAMES},
    "ids from 1": ULTRALYTICS | {"data.yaml": "val: [images/val, images/val]\nnames: {1: dog}"},
    "cvat": {
        "data.yaml": "Train: Train.txt\nValidation: Validation.txt\npath: .\n" + NAMES,
        "Validation.txt": "data/images/Validation/a.jpg\r\n\r\n",
        "images/Validation/a.jpg": "",
        "labels/Validation/a.txt": DOG.replace("\n", " 17\n"),
    },
    "cvat darknet": {
        "obj.data": "classes = 2\nnames = data/obj.names\nvalid = data/valid.txt\nbackup = backup/",
        "obj.names": "cat\ndog",
        "valid.txt": "data/obj_valid_data/a.jpg",
        "obj_valid_data/a.jpg": "",
        "obj_valid_data/a.txt": DOG,
    },
    "list": ULTRALYTICS | {"data.yaml": "val: val.txt\n" + NAMES, "val.txt": "\ufeff./images/val/a.jpg"},
    "label studio": {"images/a.jpg": "", "labels/a.txt": DOG, "classes.txt": "cat\ndog"},
    "side by side": {"a.JPG": "", "a.txt": "\ufeff1.0\t0.5 0.5  2e-1 0.4 \r\n\r\n", "classes.txt": "cat\ndog"},
    "names alone": ROBOFLOW | {"data.yaml": NAMES},
    "roboflow coco": {"valid/a.jpg": "", "valid/_annotations.coco.json": json.dumps(COCO), "train/b.jpg": ""},
    "cvat coco": {"images/default/a.jpg": "", "annotations/instances_default.json": json.dumps(COCO)},
}


def contents(dataset):
    labels = [(sample.path.stem, each) for sample in dataset.samples for each in sample.labels((200, 100))]
    return [(stem, dataset.classes[each.class_id], tuple(map(round, each.xyxy))) for stem, each in labels]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_tools_layout_gives_the_validation_pictures_with_their_labels(tmp_path, layout):
    assert contents(open_dataset(write(tmp_path, LAYOUTS[layout]))) == [("a", "dog", (80, 30, 120, 70))]


def test_a_split_is_chosen_by_any_of_its_spellings_or_by_its_folder(tmp_path):
    write(tmp_path, LAYOUTS["roboflow"])
    assert contents(open_dataset(tmp_path / "data.yaml", "Training"))[0][:2] == ("b", "cat")
    assert contents(open_dataset(tmp_path / "valid/images"))[0][:2] == ("a", "dog")
    with pytest.raises(InputError, match=r"no test split.\n.*train, val\."):
        open_dataset(tmp_path, "test")


def test_a_set_with_only_a_training_split_is_scored_with_a_warning(tmp_path):
    notices = []
    dataset = open_dataset(write(tmp_path, ULTRALYTICS | {"data.yaml": "train: images/train"}), notify=notices.append)
    assert (dataset.split, "flatter" in notices[0].text) == ("train", True)


FLAT = {"images/b.jpg": "", "labels/b.txt": CAT}
TRAINING = {"images/train/b.jpg": "", "labels/train/b.txt": CAT}


@pytest.mark.parametrize(
    ("files", "description"),
    [
        (ULTRALYTICS, "val: ../valid/images"),
        (TRAINING, "train: images/train\nval: images/val"),
        (TRAINING, "train: images/train\nval: missing/images"),
        (TRAINING, "val: missing/images"),
        (FLAT, "train: images\nval: /content/other/images"),
        (FLAT, "train: images\nval: ../images"),
        (FLAT, "train: /old/first/images\nval: /old/second/images"),
        (FLAT, "val: my_val_set/images"),
        (ROBOFLOW, "train: train/images\nval: gone/train/images"),
        (FLAT | {"val.txt": "val_2/images/b.jpg"}, "train: images\nval: val.txt"),
    ],
)
def test_missing_validation_pictures_are_never_replaced_by_others(tmp_path, files, description):
    with pytest.raises(InputError, match=r"which is not in|has no pictures"):
        open_dataset(write(tmp_path / "set", files | {"data.yaml": f"{description}\n{NAMES}"}))


def test_a_missing_test_split_is_refused_too(tmp_path):
    write(tmp_path, FLAT | {"data.yaml": "val: images\ntest: later/images\n" + NAMES})
    with pytest.raises(InputError, match="test pictures in later/images, which is not in"):
        open_dataset(tmp_path, "test")


def test_a_val_split_that_is_the_training_split_is_scored_with_a_warning(tmp_path):
    notices = []
    write(tmp_path, FLAT | {"data.yaml": "train: /old/pets/images\nval: /old/pets/images\n" + NAMES})
    assert len(open_dataset(tmp_path, notify=notices.append).samples) == 1
    assert "holds its training pictures" in notices[0].text


VOC = "<annotation>\n<filename>a.jpg</filename><object><name>cat</name></object></annotation>"
CVAT = '<?xml version="1.0"?>\n<annotations>\n<image name="a.jpg"><box label="cat"/></image></annotations>'
LABELME = json.dumps({"version": "5.2", "shapes": [{"label": "cat", "shape_type": "polygon"}], "imagePath": "a.jpg"})
VOC_SET = {"JPEGImages/a.jpg": "", "Annotations/a.xml": VOC, "ImageSets/Main/val.txt": "a"}


@pytest.mark.parametrize(
    ("files", "given", "words"),
    [
        *(
            (VOC_SET, given, "(?s)Pascal VOC.*globox")
            for given in ("", "JPEGImages", "Annotations", "Annotations/a.xml")
        ),
        ({"valid/a.jpg": "", "valid/a.xml": VOC}, "", "Pascal VOC"),
        ({"data.yaml": "val: images", "images/a.jpg": "", "labels/a.xml": VOC}, "data.yaml", "Pascal VOC"),
        *(({"a.jpg": "", "a.json": LABELME}, given, "(?s)LabelMe.*labelme2coco") for given in ("", "a.json")),
        *(({"images/a.jpg": "", "all.xml": CVAT}, given, "(?s)CVAT XML.*COCO 1.0") for given in ("", "all.xml")),
        ({"all.xml": CVAT}, "", "CVAT XML"),
        ({"all.json": '[{"annotations": [{"result": [{"from_name": "label"}]}]}]'}, "all.json", "Label Studio"),
        ({"a.jpg": "", "_annotations.csv": "filename,width,height,class,xmin,ymin,xmax,ymax"}, "", "TensorFlow CSV"),
        ({"images/a.jpg": "", "labelTxt/a.txt": "1 1 9 1 9 9 1 9 small-vehicle 0\r\n"}, "", "DOTA"),
        ({"images/a.jpg": "", "labels/a.txt": "Car" + " 0.5" * 14}, "", "KITTI"),
        ({"images/a.jpg": "", "result.json": json.dumps(COCO)}, "", r"(?s)COCO JSON.*Use .*result\.json"),
    ],
)
def test_another_label_format_is_named_with_the_way_to_convert_it(tmp_path, files, given, words):
    with pytest.raises(InputError, match=words):
        matcher_for(open_dataset(write(tmp_path, files) / given))


def test_labels_in_another_format_beside_usable_ones_do_not_matter(tmp_path):
    assert len(open_dataset(write(tmp_path, LAYOUTS["label studio"] | {"old/a.xml": VOC})).samples) == 1


def test_class_folders(tmp_path):
    files = ("train/cat/x.jpg", "val/cat/a.jpg", "val/dog/more/b.png", "val/no_label/c.jpg", "val/.cache/d.jpg")
    dataset = open_dataset(write(tmp_path, dict.fromkeys(files, "")))
    assert contents(dataset) == [("a", "cat", (0, 0, 200, 100)), ("b", "dog", (0, 0, 200, 100))]
    assert contents(open_dataset(tmp_path / "val")) == contents(dataset)


def opened(folder, text, description="", notices=None):
    files = {"data.yaml": f"val: images\n{NAMES}{description}", "images/a.jpg": "", "labels/a.txt": text}
    return open_dataset(write(folder, files), notify=([] if notices is None else notices).append)


def test_polygons_keypoints_and_repeats(tmp_path):
    (polygon,) = opened(tmp_path, "0 0.1 0.1 0.5 0.1 0.5 0.5\n" * 2).samples[0].labels((200, 100))
    assert (polygon.xyxy, polygon.area, polygon.outline) == ((20, 10, 100, 50), 1600, [[20, 10, 100, 10, 100, 50]])
    for shape, points in (("[2, 3]", "0.5 0.5 1 0.3 0.3 0"), ("[2, 2]", "0.5 0.5 0 0")):
        (pose,) = opened(tmp_path, f"{DOG.strip()} {points}", f"kpt_shape: {shape}").samples[0].labels((200, 100))
        assert (pose.xyxy, pose.keypoints) == ((80, 30, 120, 70), [100, 50, 2, 0, 0, 0])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("2 0.5 0.5 0.2 0.2", "no class 2, only 0 to 1"),
        ("0.5 0.5 0.5 0.2 0.2", "no class 0.5"),
        ("dog 0.5 0.5 0.2 0.2", "'dog' is not a number"),
        ("0 0,5 0,5 0,2 0,2", "decimal points"),
        ("0 320 240 50 50", "320 is not a fraction"),
        ("0 0.5 nan 0.2 0.2", "nan is not a fraction"),
        ("0 0.5 0.5 0 0.2", "no area"),
        ("0 0.5 0.5 0.2", "4 numbers"),
        ("0 0.5 0.5 0.2 0.2 0.91", "score"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 2", "kpt_shape"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 2 0.5 0.5 2", "kpt_shape"),
    ],
)
def test_a_bad_line_is_named_and_its_picture_is_left_out(tmp_path, line, words):
    notices = []
    write(tmp_path, {"images/good.jpg": "", "labels/good.txt": DOG, "images/empty.jpg": ""})
    dataset = opened(tmp_path, f"{CAT}\n{line}", notices=notices)
    assert ([sample.path.stem for sample in dataset.samples], dataset.left_out) == (["empty", "good"], 1)
    assert notices[0].kind == "bad_input" and "a.txt, line 3: " in notices[0].text and words in notices[0].text
    assert "count as empty: 1 of 2" in notices[1].text


def test_a_listed_picture_that_is_missing_is_named(tmp_path):
    notices, files = [], LAYOUTS["list"] | {"val.txt": "images/val/a.jpg\nimages/val/gone.jpg"}
    assert open_dataset(write(tmp_path, files), notify=notices.append).left_out == 1
    assert "val.txt, line 2: there is no picture images/val/gone.jpg" in notices[0].text


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"data.yaml": "val: images", "images/a.jpg": ""}, r"None of the 1 .*\n.*labels.a\.txt"),
        ({"data.yaml": "val: images", "images/a.jpg": "", "labels/a.txt": "0 9 9 9 9"}, "usable labels"),
        ({"data.yaml": "val: [", "images/a.jpg": ""}, "not valid YAML"),
        ({"data.yaml": "val: images\nkpt_shape: 17", "images/a.jpg": ""}, "kpt_shape"),
        ({"a.yaml": "val: x", "b.yaml": "val: y"}, "2 data sets"),
        ({"notes.md": ""}, "no pictures"),
    ],
)
def test_what_is_no_data_set_gets_one_message(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        open_dataset(write(tmp_path, files))


@given(
    st.lists(st.sampled_from(["0", "1", "0.5", "0.25", "-1", "2", "inf", "x", "²", "#"]), max_size=11), st.booleans()
)
def test_any_line_is_refused_or_lies_in_the_picture(tmp_path, words, pose):
    try:
        dataset = opened(tmp_path, " ".join(words), "kpt_shape: [1, 3]" * pose)
    except InputError as error:
        assert "line 1" in error.cause or "has a label" in error.cause
    else:
        left, top, right, bottom = dataset.samples[0].labels((200, 100))[0].xyxy
        assert 0 <= left < right <= 200 and 0 <= top < bottom <= 100


@pytest.mark.parametrize("labels", ["images/set", "images/set/labels", "labels/set"])
def test_a_missing_label_file_belongs_where_the_others_are(tmp_path, labels):
    write(tmp_path, {"images/set/a.jpg": "", "images/set/b.jpg": "", f"{labels}/b.txt": DOG})
    assert open_dataset(tmp_path / "images/set").samples[0].label_file == tmp_path / labels / "a.txt"
