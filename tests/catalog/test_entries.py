import json
import re

import pytest

from tests.support import shared
from yoloscope.catalog.entries import defaults, entries, find, require
from yoloscope.errors import InputError
from yoloscope.model.formats.exporters import catalog_hints


def test_every_published_file_is_listed_with_its_address_and_hash():
    for fact in json.loads(shared("catalog-facts.json").read_text(encoding="utf-8")):
        entry = find(fact["id"])
        assert (entry.task, list(entry.urls), entry.sha256) == (fact["task"], fact["urls"], fact["sha256"])
        assert entry.metadata["color"] == fact["preprocess"]["color"].lower()
        assert entry.metadata["scale"] == [fact["preprocess"]["divide_by"]]


def test_every_entry_is_well_formed_and_names_its_head():
    assert len({entry.id for entry in entries()}) == len(entries())
    for entry in entries():
        hints = catalog_hints(entry.metadata)
        assert all(url.startswith("https://") for url in entry.urls)
        assert entry.sha256 is None or re.fullmatch("[0-9a-f]{64}", entry.sha256)
        assert hints.task == entry.task
        assert hints.head
        assert (hints.anchors is not None) == (hints.head in ("grid", "region"))


def test_the_defaults_come_in_the_documented_order_and_can_all_be_verified():
    assert [entry.id for entry in defaults()] == ["yolo11n-seg", "onnx-community-yolov10n", "detr-r50"]
    assert all(entry.sha256 and entry.bytes for entry in defaults())


def test_case_and_underscores_do_not_matter():
    assert find("YOLOX-Nano").id == "yolox_nano"


@pytest.mark.parametrize(
    ("typed", "meant"), [("yolov11n", "yolo11n"), ("yolo8s-seg", "yolov8s-seg"), ("detr", "detr-r50")]
)
def test_a_mistyped_id_gets_a_suggestion(typed, meant):
    with pytest.raises(InputError, match=f"Did you mean {meant}"):
        require(typed)
