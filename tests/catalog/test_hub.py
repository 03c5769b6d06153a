import hashlib
import json
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model.formats.made_up_checkpoint import finished, save
from tests.support import cli
from yoloscope.catalog.hub_files import choose_files, is_safe, parse_address
from yoloscope.catalog.resolving import resolve
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.model.formats.opening import read_export


def publish(server, files):
    siblings = [
        {
            "rfilename": name,
            "size": len(body),
            "lfs": {"sha256": hashlib.sha256(body).hexdigest(), "size": len(body), "pointerSize": 132},
        }
        for name, body in files.items()
    ]
    listing = {"id": "me/pets", "sha": "abc123", "tags": ["onnx", "license:mit"], "siblings": siblings}
    server.routes["/hub/api/models/me/pets"] = json.dumps(listing).encode()
    server.routes |= {f"/hub/me/pets/resolve/abc123/{name}": body for name, body in files.items()}


def test_a_repository_is_downloaded_with_its_side_files_and_then_opens_offline(server, yolov5n, monkeypatch):
    publish(server, {"onnx/model.onnx": yolov5n, "onnx/model_q4.onnx": b"x", "onnx/labels.txt": b"cat", "a.pt": b"x"})
    notices, steps = [], []
    resolved = resolve("hf://me/pets", notify=notices.append, progress=steps.append)
    assert "4.0 MB, licence mit" in notices[0].text
    assert steps[-1].done_bytes == steps[-1].total_bytes == len(yolov5n) + 3
    assert read_export(resolved.path).nearby_labels[0][1] == ("cat",)
    monkeypatch.setenv("YOLOSCOPE_OFFLINE", "1")
    assert resolve("HF://me/pets/") == resolved


def test_a_repository_with_only_a_checkpoint_opens(server, tmp_path):
    publish(server, {"best.pt": save(tmp_path / "saved.pt", finished()).read_bytes(), "README.md": b"x"})
    assert read_export(resolve("hf://me/pets").path).hints.labels == ("dark", "bright")


def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(server, serve):
    publish(server, {"m.onnx": b"weights"})
    storage = serve()
    storage.routes["/blob"], server.routes["/hub/me/pets/resolve/abc123/m.onnx"] = b"weights", storage.url + "/blob"
    resolve("hf://me/pets/m.onnx")
    assert ({token for _, token in server.requests}, storage.requests) == ({"Bearer hf_test"}, [("/blob", None)])


@pytest.mark.parametrize(("name", "value"), [("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"), ("HF_TOKEN", "“hf_test”")])
def test_a_token_that_is_withheld_or_unusable_does_not_stop_a_public_download(server, monkeypatch, name, value):
    publish(server, {"m.onnx": b"weights"})
    monkeypatch.setenv(name, value)
    assert resolve("hf://me/pets").path.read_bytes() == b"weights"
    assert {token for _, token in server.requests} == {None}


def test_the_hub_is_told_nothing_about_this_machine(server):
    publish(server, {"m.onnx": b"weights"})
    listing, agents = server.routes["/hub/api/models/me/pets"], []

    def answer(handler):
        agents.append(handler.headers["User-Agent"])
        handler.begin(len(listing))
        handler.wfile.write(listing)

    server.routes["/hub/api/models/me/pets"] = answer
    assert cli("models", "get", "hf://me/pets", env={"HF_HUB_DISABLE_TELEMETRY": "0", "AI_AGENT": "x"}).returncode == 0
    assert [part.split("/")[0] for part in agents[0].split("; ")] == ["unknown", "hf_hub", "python"]
    assert [path for path, _ in server.requests] == ["/hub/api/models/me/pets", "/hub/me/pets/resolve/abc123/m.onnx"]


def test_the_hubs_own_offline_switch_is_obeyed(server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(YoloscopeError, match="HF_HUB_OFFLINE"):
        resolve("hf://me/pets")
    assert server.requests == []


def test_one_corrupted_file_keeps_none(server, cached_files):
    publish(server, {"m.xml": b"<net/>", "m.bin": b"1234"})
    server.routes["/hub/me/pets/resolve/abc123/m.xml"] = b"<not/>"
    with pytest.raises(YoloscopeError, match="another SHA-256"):
        resolve("hf://me/pets")
    assert cached_files() == []


def test_an_unknown_repository_is_bad_input_and_a_broken_hub_is_not(server):
    with pytest.raises(InputError, match="HF_TOKEN"):
        resolve("hf://me/pets")
    for answer in (503, b"<html>", b"[]"):
        server.routes["/hub/api/models/me/pets"] = answer
        with pytest.raises(YoloscopeError) as failure:
            resolve("hf://me/pets")
        assert failure.value.exit_code == 1


@pytest.mark.parametrize(
    ("address", "listing", "chosen"),
    [
        ("", "README.md m.bin m.onnx m.xml metadata.yaml", "m.xml m.bin metadata.yaml"),
        ("/b.bin", "a.bin a.xml b.bin b.xml", "b.xml b.bin"),
        ("/int8", "fp16/m.onnx int8/m.onnx int8/m.onnx_data", "int8/m.onnx int8/m.onnx_data"),
        ("/blob/main/a.onnx", "a.onnx b.onnx", "a.onnx"),
        ("", "config.json model.safetensors onnx/model.onnx", "onnx/model.onnx config.json"),
        ("", "coco.names net.cfg net_best.weights", "net_best.weights coco.names net.cfg"),
        ("", "fingerprint.pb saved_model.pb variables/variables.index", "saved_model.pb variables/variables.index"),
        ("", "m.onnx ../evil.onnx /abs.onnx", "m.onnx"),
        ("", "weights/best.pt weights/last.pt", "weights/best.pt"),
        ("", "best.onnx best.pt other.pt", "best.onnx"),
        ("/best.pt", "best.onnx best.pt", "best.pt"),
    ],
)
def test_the_right_files_are_chosen(address, listing, chosen):
    assert choose_files(parse_address(f"hf://me/pets{address}"), listing.split()) == chosen.split()


@pytest.mark.parametrize(
    ("address", "listing", "words"),
    [
        ("hf://me/pets", "a.onnx b.onnx", "hf://me/pets/a.onnx\n  hf://me/pets/b.onnx"),
        ("hf://me/pets@v2/c.onnx", "a.onnx", "does not exist.\n.*\n  hf://me/pets@v2/a.onnx"),
        ("hf://me/pets", "a/best.pt b/best.pt", "hf://me/pets/a/best.pt\n  hf://me/pets/b/best.pt"),
        ("hf://me/pets", "README.md", "holds no model"),
        ("hf://pets", "", "not a Hugging Face address"),
        ("hf://me/pets/../x.onnx", "", "not a Hugging Face address"),
    ],
)
def test_an_address_that_gives_no_one_model_is_refused(address, listing, words):
    with pytest.raises(InputError, match=words):
        choose_files(parse_address(address), listing.split())


@given(st.text("a./\\: ", max_size=7))
def test_a_safe_path_stays_in_its_folder_on_every_system(text):
    if is_safe(text):
        assert not any(path.anchor or ".." in path.parts for path in (PurePosixPath(text), PureWindowsPath(text)))


@given(st.text("ab/@.-é ", max_size=10))
def test_an_address_is_refused_or_survives_being_written_down(text):
    try:
        address = parse_address("hf://a/b" + text)
    except InputError as error:
        assert "hf://owner/repo" in error.remedy
    else:
        assert parse_address(str(address)) == address
