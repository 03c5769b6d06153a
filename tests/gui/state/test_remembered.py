import hashlib
import json
from dataclasses import replace

import pytest

from yoloscope.errors import ignore
from yoloscope.gui.state.region_edits import recall, remember
from yoloscope.sources.redaction import source_name

SIZE = (640, 480)
STORED = {
    "version": 1,
    "size": SIZE,
    "anchor_point": "bottom",
    "regions": [{"type": "line", "name": "door", "points": [[10, 10], [10, 200]]}],
}


@pytest.mark.parametrize(
    ("address", "old_name"),
    [
        ("http://cam/get?key=a.mp4", "http://cam/get?key=***"),
        ("rtsp://bob:hunter2@cam/live?p=1", "rtsp://bob:***@cam/live?p=1"),
        ("http://TOKEN@cam/", "http://TOKEN@cam/"),
    ],
)
def test_regions_stored_by_the_first_release_are_found_until_new_ones_are(tmp_path, monkeypatch, address, old_name):
    monkeypatch.setenv("YOLOSCOPE_HOME", str(tmp_path))
    key = hashlib.sha256(ascii((old_name, 1.33)).encode()).hexdigest()[:24]
    (tmp_path / "regions").mkdir()
    (tmp_path / "regions" / f"{key}.json").write_text(json.dumps(STORED))
    name = source_name(address)
    setup = recall(name, SIZE, ignore, address)
    assert [region.name for region in setup.regions] == ["door"]
    remember(name, replace(setup, regions=()))
    assert recall(name, SIZE, ignore, address).regions == ()
