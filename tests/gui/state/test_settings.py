import json
from dataclasses import fields
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.analytics.setup import Setup
from yoloscope.errors import InputError, ignore
from yoloscope.gui.state.region_edits import recall, remember
from yoloscope.gui.state.settings import Settings, SettingsStore, read_settings
from yoloscope.option_parsers import Merge
from yoloscope.regions import Line

JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=4)


def refuse(*arguments, **options):
    raise PermissionError(13, "Permission denied")


def test_every_setting_survives_a_restart(tmp_path):
    chosen = Settings(
        model="m.onnx", labels_file="l.txt", device="GPU", precision="f16", input_sizes=(("m.onnx", "320"),),
        conf=0.5, iou=0.4, max_objects=7, classes=("人",), blur=("car",), hide=("masks",), annotate_blurred=True,
        mask_opacity=0.9, mirror=True, track=True, skip_still=True, tiles=512, anchor_point="bottom", loop=True,
        download_mirror="http://mirror", save_folder="out", recent_sources=("a.mp4",), recent_models=("m.onnx",),
        show_parts=True,
        theme="light", panel=False, booth_lock=True, booth_tour=True,
        geometry="AAAA", speed_unit="mph", merge=(Merge("vehicle", ("car", "bus")),),
    )  # fmt: skip
    assert all(getattr(chosen, field.name) != field.default for field in fields(Settings))
    store = SettingsStore(tmp_path / "settings.json", ignore)
    store.change(**vars(chosen))
    store.save()
    assert SettingsStore(tmp_path / "settings.json", ignore).current == chosen


@pytest.mark.parametrize("name", ["/models/m.onnx", None])
def test_the_input_size_of_version_1_stays_with_the_last_model(tmp_path, name):
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({"version": 1, "model": name, "input_size": "320x320", "conf": 0.4}))
    store = SettingsStore(path, ignore)
    store.change(model="another")
    store.save()
    assert read_settings(path) == Settings(model="another", input_sizes=((name, "320x320"),), conf=0.4)


def test_what_holds_for_one_run_is_not_saved(tmp_path):
    store = SettingsStore(tmp_path / "settings.json", ignore)
    store.change(lasting=False, conf=0.9)
    store.change(mirror=True)
    store.save()
    assert store.current == Settings(conf=0.9, mirror=True)
    assert SettingsStore(tmp_path / "settings.json", ignore).current == Settings(mirror=True)


def test_two_windows_keep_each_others_changes(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({"version": 1, "recent_sources": list("12345678")}))
    first, second = SettingsStore(path, ignore), SettingsStore(path, ignore)
    for store, changes, source in (
        (first, {"theme": "light", "conf": 0.3}, "a"),
        (second, {"conf": 0.6}, "b"),
        (first, {"geometry": "AAAA"}, "2"),
    ):
        store.change(**changes)
        store.add_recent("recent_sources", source)
        store.save()
    kept = Settings(theme="light", conf=0.6, geometry="AAAA", recent_sources=tuple("2ba13456"))
    assert SettingsStore(path, ignore).current == kept
    assert first.current.conf == 0.3


def test_a_file_that_is_held_by_another_program_is_not_replaced_and_the_change_waits(tmp_path, monkeypatch):
    path = tmp_path / "settings.json"
    path.write_text('{"version": 1, "mirror": true}')
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", refuse)
        store = SettingsStore(path, ignore)
        store.change(conf=0.5)
        store.save()
    store.save()
    assert SettingsStore(path, ignore).current == Settings(conf=0.5, mirror=True)


def test_remembered_regions_are_set_aside_only_when_damaged(home, monkeypatch):
    setup, notices = Setup((556, 1000), (Line("a", ((1, 2), (30, 40))),)), []
    remember("clip", setup)
    assert recall("clip", (564, 1000), notices.append) is None
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", refuse)
        assert recall("clip", setup.size, notices.append) is None
    assert recall("clip", setup.size, notices.append) == setup
    next((home / "regions").iterdir()).write_text("{")
    assert recall("clip", setup.size, notices.append) is None
    assert ["set aside" in notice.text for notice in notices] == [False, True]
    assert [path.read_text() for path in (home / "regions").glob("*-damaged.json")] == ["{"]


@pytest.mark.parametrize(
    "content",
    [b"", b"{", b"[]", b'{"version": 3}', b'{"version": 1, "conf": 7}', b'{"version": 1, "hide": ["x"]}', b"[" * 10**5],
    ids=lambda content: repr(content[:30]),
)
def test_a_damaged_file_is_set_aside_with_a_note(tmp_path, content):
    (tmp_path / "settings.json").write_bytes(content)
    notices = []
    assert SettingsStore(tmp_path / "settings.json", notices.append).current == Settings()
    assert (tmp_path / "settings-damaged.json").read_bytes() == content
    assert "settings-damaged.json" in notices[0].text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_another_editor_is_read(tmp_path, encoding):
    (tmp_path / "a.json").write_bytes('{"version": 1,\r\n "conf": 1, "later": 0}'.encode(encoding))
    assert read_settings(tmp_path / "a.json") == Settings(conf=1)


def test_an_unwritable_folder_gets_one_note(tmp_path):
    (tmp_path / "file").touch()
    notices = []
    store = SettingsStore(tmp_path / "file" / "settings.json", notices.append)
    for conf in (0.3, 0.4):
        store.change(conf=conf)
        store.save()
    assert ["not kept" in notice.text for notice in notices] == [True]


@given(st.dictionaries(st.sampled_from([field.name for field in fields(Settings)]), JSON, max_size=2))
def test_whatever_is_accepted_can_be_used(tmp_path, values):
    (tmp_path / "a.json").write_text(json.dumps({"version": 1, **values}))
    try:
        settings = read_settings(tmp_path / "a.json")
    except InputError:
        return
    assert 0 <= settings.thresholds(["a"]).conf <= 1
    assert 0 <= settings.look(["a"]).mask_opacity <= 1
    assert settings in {settings}


@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        (("Traffic Light",), ("car", "traffic_light"), {1}),
        (("person",), ("helmet", "vest"), set()),
        ((), ("person",), set()),
        (("3",), (), {3}),
    ],
)
def test_a_class_filter_follows_names_from_model_to_model(classes, labels, expected):
    assert Settings(classes=classes).thresholds(labels).classes == expected


def test_unknown_classes_are_found_without_matching_the_labels_for_each_name():
    class Labels(tuple):
        passes = 0

        def __iter__(self):
            self.passes += 1
            return super().__iter__()

    settings = Settings(merge=(Merge("vehicle", ("car",)), Merge("bird", ("owl",))))
    few, many = Labels(["Traffic Light", "car"]), Labels(["Traffic Light", "car"])
    assert settings.unknown(["bird"], few) == ["bird"]
    assert settings.unknown(["traffic_light", "vehicle", "car", "bird", "1"], many) == ["bird", "1"]
    assert many.passes == few.passes
    assert settings.unknown(["1", "car"], ()) == ["car"]
