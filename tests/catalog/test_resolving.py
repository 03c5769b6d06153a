import pytest
from msgspec.structs import replace

from yoloscope.catalog import resolving, store
from yoloscope.catalog.entries import defaults
from yoloscope.catalog.resolving import resolve
from yoloscope.errors import InputError, YoloscopeError

FIRST, SECOND, LAST = "/mirror/yolo11n-seg.onnx", "/mirror/onnx-community-yolov10n.onnx", "/mirror/detr-r50.safetensors"


@pytest.fixture
def unhashed_defaults(monkeypatch):
    monkeypatch.setattr(resolving, "defaults", lambda: [replace(entry, sha256=None) for entry in defaults()])


def asked(server):
    paths = [path for path, _ in server.requests]
    server.requests.clear()
    return paths


def test_the_default_goes_down_the_list_and_says_so(server, unhashed_defaults):
    server.routes[LAST], notices = b"weights", []
    resolved = resolve(None, notify=notices.append)
    assert (resolved.name, resolved.metadata["head"], asked(server)) == ("detr-r50", "queries", [FIRST, SECOND, LAST])
    assert [notice.kind for notice in notices] == ["info", "warning", "info", "warning", "info"]
    assert "Trying detr-r50 instead" in notices[3].text
    assert "167 MB" in notices[4].text


def test_a_cached_stand_in_starts_without_a_request_until_the_next_day(server, unhashed_defaults, monkeypatch):
    server.routes[LAST] = b"weights"
    resolve(None)
    asked(server)
    assert (resolve(None).name, asked(server)) == ("detr-r50", [])
    monkeypatch.setattr(resolving, "RETRY_SECONDS", 0)
    assert (resolve(None).name, asked(server)) == ("detr-r50", [FIRST])
    server.routes[FIRST] = b"weights"
    monkeypatch.setenv("YOLOSCOPE_OFFLINE", "1")
    assert (resolve(None).name, asked(server)) == ("detr-r50", [])
    monkeypatch.setenv("YOLOSCOPE_OFFLINE", "0")
    assert resolve(None).name == "yolo11n-seg"


def test_a_new_mirror_is_tried_at_once(server, unhashed_defaults):
    server.routes = {LAST: b"weights", "/other/yolo11n-seg.onnx": b"weights"}
    assert [resolve(None).name, resolve(None, mirror=server.url + "/other").name] == ["detr-r50", "yolo11n-seg"]


def test_a_named_model_is_never_swapped(server, unhashed_defaults):
    server.routes[LAST] = b"weights"
    resolve(None)
    with pytest.raises(YoloscopeError, match="yolo11n-seg could not be downloaded"):
        resolve("yolo11n-seg")


def test_with_no_default_to_be_had_the_remedy_is_a_file():
    with pytest.raises(YoloscopeError, match=r"(?s)No default model.*--model"):
        resolve(None)


def test_a_path_wins_over_an_id_only_if_it_holds_a_model(server, yolov5n, tmp_path, monkeypatch):
    server.routes["/mirror/yolov5n.onnx"] = yolov5n
    monkeypatch.chdir(tmp_path)
    (tmp_path / "yolov5n").mkdir()
    assert resolve("yolov5n").metadata is not None
    (tmp_path / "yolov5n" / "mine.onnx").touch()
    assert resolve("yolov5n").path.resolve() == tmp_path / "yolov5n"


def test_dropped_models_are_listed_and_found_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MODELS", tmp_path)
    for name in ("best.ONNX", "catalog.json", "export/m.xml", "labels/coco80.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert store.local_models() == [tmp_path / "best.ONNX", tmp_path / "export"]
    assert resolve("best.ONNX").path == tmp_path / "best.ONNX"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("yolov11n", "Did you mean yolo11n"),
        ("yolo11n.pt", "give just `yolo11n`"),
        ("bset.onnx", r"Did you mean best\.onnx"),
        ("absent/model.xml", "does not exist"),
        ("owner/repo", "hf://owner/repo"),
        ("https://example.com/m.onnx", "web address"),
        ("", "empty"),
        ("x" * 5000, "neither a file nor a model"),
    ],
    ids=lambda value: value[:16],
)
def test_a_name_that_is_nothing_gets_a_pointed_message(server, tmp_path, monkeypatch, name, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "best.onnx").touch()
    with pytest.raises(InputError, match=words):
        resolve(name)
    assert server.requests == []
