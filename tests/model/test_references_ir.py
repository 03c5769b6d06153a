"""Real OpenVINO exports."""

import shutil
from dataclasses import replace

import pytest

from tests.model.made_up import opened
from tests.model.real_models import assert_opens_and_matches, objects
from tests.reference import mismatches, reference
from tests.support import shared
from yoloscope.model.formats.opening import read_export
from yoloscope.model.identify.recognition import work_out
from yoloscope.model.options import ModelOptions

MODELS = [
    *("yolo11n-ir", "yolo11n-seg-ir-dynamic", "yolo26n-ir", "yolo26n-seg-ir", "yolov8n-ir-nms-bare"),
    *("yolov8n-pose-ir", "custom-armor-pose-ir", "custom-traffic-vi-ir", "yolo11n-ir-dynamic", "yolov8n-ir"),
]


@pytest.mark.parametrize("name", MODELS)
def test_a_real_export_opens_from_its_folder_and_matches_its_reference(name):
    assert_opens_and_matches(name)


@pytest.mark.parametrize(
    ("name", "strip"),
    [
        *((name, False) for name in ("yolo26n-seg-ir", "custom-armor-pose-ir")),
        *((name, True) for name in ("yolo11n-seg-ir-dynamic", "yolo26n-ir", "yolo26n-seg-ir", "yolov8n-pose-ir")),
    ],
)
def test_an_ir_is_read_in_the_same_way_without_its_metadata(tmp_path, name, strip):
    source = next(shared(f"models/{name}").glob("*.xml"))
    text = source.read_text(encoding="utf-8")
    if strip:
        text = text[: text.rindex("</edges>")] + "</edges></net>"
    (tmp_path / "m.xml").write_text(text, encoding="utf-8")
    shutil.copyfile(source.with_suffix(".bin"), tmp_path / "m.bin")
    assert ("<labels " in text or "<names " in text) != strip
    known = opened(source).spec
    # It is the same graph, so the network that was compiled to recognise the original serves again.
    bare = work_out(replace(read_export(tmp_path), identity=known.export.identity), ModelOptions())
    assert (bare.export.hints.task, len(bare.labels)) == (None, len(known.labels))
    for fact in ("head", "preprocessing", "size", "fit", "pad"):
        assert getattr(bare, fact) == getattr(known, fact)


@pytest.mark.parametrize("name", ["yolo11n-ir", "yolo26n-seg-ir", "yolov8n-pose-ir"])
def test_a_static_export_is_refitted_to_the_picture_and_finds_the_same_people(name):
    model = opened(shared(f"models/{name}"), input_size="auto")
    found = [thing for thing in objects(model, "zidane.jpg") if thing["class_id"] == 0]
    width, height = model.network((1280, 720)).engine.size
    assert (width, height / width) == (model.spec.size[0], 0.6)
    wanted = [thing for thing in reference(name)["pictures"]["zidane.jpg"] if thing["class_id"] == 0]
    boxes_only = (
        [{**thing, "score": 0.6} for thing in found],
        [
            {key: thing[key] for key in ("label", "class_id", "box")} | {"score": 0.6}
            for thing in wanted
            if thing["score"] > 0.5
        ],
    )
    assert boxes_only[1]
    assert mismatches(*boxes_only, 0.8) == []
