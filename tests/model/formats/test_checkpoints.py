import json

import pytest

from tests.model.made_up import opened
from tests.reference import mismatches
from tests.support import shared
from yoloscope.imaging.image_file import read_picture
from yoloscope.model.identify.hints import Hints
from yoloscope.results import ArrayPicture, Frame, Result
from yoloscope.sinks.records import result_record

CHECKPOINTS = [
    *("yolo11n", "yolo11n-seg", "yolov8n-pose", "yolo26n", "yolov5n-repo", "user-dog-cat-cls", "user-yolov5n-0.5-face"),
    *("random-yolo11m-obb", "random-yolo12n", "random-yolo26n-seg", "random-yolov10n"),
]


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_matches_its_reference(name):
    expected = json.loads(shared(f"checkpoints/reference/{name}.json").read_text(encoding="utf-8"))
    words = expected.get("options", [])
    options = dict(zip(words[::2], words[1::2], strict=True))
    notices = []
    model = opened(shared(f"checkpoints/{name}.pt"), notices.append, overrides=Hints(fit=options.get("--fit")))
    for picture, wanted in expected["pictures"].items():
        pixels = read_picture(shared(f"pictures/{picture}"))
        found = model(pixels, max_objects=int(options.get("--max-objects", 300)))
        objects = result_record(Result(Frame(ArrayPicture(pixels)), found))["objects"]
        assert mismatches(objects, wanted, 0.75 if expected["by"] == "numpy" else 0.85) == [], picture
        assert all(model.labels[thing["class_id"]] == thing["label"] for thing in wanted)
    assert notices == []
