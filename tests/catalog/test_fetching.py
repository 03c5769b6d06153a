import hashlib
import io
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.support import cli
from yoloscope.catalog import store, transfer
from yoloscope.catalog.download import Listener
from yoloscope.catalog.entries import find
from yoloscope.catalog.fetching import addresses, fetch
from yoloscope.catalog.resolving import resolve
from yoloscope.errors import Cancelled, InputError, YoloscopeError

ROUTE = "/mirror/yolov5n.onnx"


def half_then(body, wait=None):
    def answer(handler):
        handler.begin(len(body))
        handler.wfile.write(body[: len(body) // 2])
        if wait:
            wait.wait()

    return answer


def test_a_download_shows_size_licence_and_progress_and_happens_once(server, yolov5n, monkeypatch):
    server.routes = {ROUTE: "/moved", "/moved": yolov5n}
    notices, steps = [], []
    resolved = resolve("yolov5n", notify=notices.append, progress=steps.append)
    assert resolved.path.read_bytes() == yolov5n
    assert "yolov5n (4.0 MB, licence AGPL-3.0)" in notices[0].text
    assert [step.done_bytes for step in steps] == sorted(step.done_bytes for step in steps)
    assert (steps[-1].done_bytes, steps[-1].total_bytes, steps[-1].license) == (3_981_910, 3_981_910, "AGPL-3.0")
    monkeypatch.setenv("YOLOSCOPE_OFFLINE", "1")
    assert resolve("yolov5n") == resolved
    assert server.requests == [(ROUTE, None), ("/moved", None)]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (half_then, "cut short at [0-9,]+ of 3,981,910 bytes"),
        (lambda body: body[:-1] + b"?", "wrong SHA-256"),
        (lambda body: 404, "HTTP 404 for yolov5n.onnx"),
        (lambda body: ROUTE, "redirects"),
        (lambda body: b"", "empty file"),
        (lambda body: b"<!DOCTYPE html><title>Sign in", "web page"),
        (lambda body: lambda handler: handler.begin(10**13) or handler.wfile.write(body), "limit of 4 GB"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(server, yolov5n, cached_files, answer, words):
    server.routes[ROUTE] = answer(yolov5n)
    with pytest.raises(YoloscopeError, match=words) as failure:
        resolve("yolov5n")
    assert (failure.value.exit_code, cached_files()) == (1, [])
    assert {path for path, _ in server.requests} == {ROUTE}


def test_a_replaced_file_is_kept_only_by_naming_its_hash(server):
    server.routes[ROUTE], digest = b"new release", hashlib.sha256(b"new release").hexdigest()
    with pytest.raises(YoloscopeError, match=f"yoloscope models get yolov5n --accept-sha256 {digest}"):
        fetch(find("yolov5n"), Listener(), accept_sha256="0" * 64)
    fetch(find("yolov5n"), Listener(), accept_sha256=digest.upper())
    assert resolve("yolov5n").path.read_bytes() == b"new release"


def test_an_entry_without_a_hash_says_so(server):
    server.routes["/mirror/yolo26x-seg.onnx"], notices = b"weights", []
    assert resolve("yolo26x-seg", notify=notices.append).path.read_bytes() == b"weights"
    assert "no hash" in notices[0].text


def test_cancelling_a_stalled_download_leaves_nothing(server, yolov5n, cached_files):
    server.routes[ROUTE], cancel = half_then(yolov5n, server.released), threading.Event()
    with pytest.raises(Cancelled):
        resolve("yolov5n", progress=lambda step: cancel.set(), cancel=cancel)
    assert cached_files() == []


def test_a_stalled_download_gives_up(server, yolov5n, monkeypatch):
    monkeypatch.setattr(transfer, "PATIENCE_SECONDS", 1.5)  # the answer must begin within it, also on a busy machine
    server.routes[ROUTE] = half_then(yolov5n, server.released)
    with pytest.raises(YoloscopeError, match="stalled"):
        resolve("yolov5n")


def test_a_host_that_never_answers_is_given_up(server, monkeypatch):
    monkeypatch.setattr(transfer, "ANSWER_SECONDS", 0.2)
    server.routes[ROUTE], server.silent = lambda handler: server.released.wait(), True
    for name in ("yolov5n", "hf://me/pets"):
        with pytest.raises(YoloscopeError, match="does not answer"):
            resolve(name)


@pytest.mark.parametrize(("name", "route"), [("yolov5n", ROUTE), ("hf://me/pets", "/hub/api/models/me/pets")])
def test_the_wait_for_a_first_byte_can_be_cancelled(server, name, route):
    cancel = threading.Event()
    server.routes[route] = lambda handler: cancel.set() or server.released.wait()
    with pytest.raises(Cancelled):
        resolve(name, cancel=cancel)


def test_a_live_host_that_is_slow_to_begin_is_waited_for(server, yolov5n, monkeypatch):
    monkeypatch.setattr(transfer, "ANSWER_SECONDS", 1)

    def slowly(handler):
        server.released.wait(1.5)
        handler.begin(len(yolov5n))
        handler.wfile.write(yolov5n)

    server.routes[ROUTE] = slowly
    assert resolve("yolov5n").path.read_bytes() == yolov5n


def test_a_closed_port_is_reported_without_the_mirrors_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        notices, mirror = [], f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(YoloscopeError, match="cannot be reached") as failure:
            resolve("yolov5n", mirror=mirror, notify=notices.append)
    assert "secret" not in f"{failure.value} {notices}"


def test_the_next_address_is_tried_and_hugging_face_goes_to_its_endpoint(server, yolov5n, monkeypatch):
    monkeypatch.delenv("YOLOSCOPE_MIRROR")
    entry = replace(find("yolov5n"), urls=(f"{server.url}/gone.onnx", "https://huggingface.co/a/b/resolve/c/d.onnx"))
    assert all(url.startswith(server.url) for url in addresses(entry))
    server.routes["/hub/a/b/resolve/c/d.onnx"] = yolov5n
    assert fetch(entry, Listener()).read_bytes() == yolov5n


def test_offline_makes_no_request(server, monkeypatch):
    monkeypatch.setenv("YOLOSCOPE_OFFLINE", "1")
    for name in ("yolov5n", "hf://a/b", None):
        with pytest.raises(YoloscopeError, match="YOLOSCOPE_OFFLINE"):
            resolve(name)
    assert server.requests == []


def test_a_mirror_that_is_no_address_is_bad_input():
    with pytest.raises(InputError, match="not a web address"):
        resolve("yolov5n", mirror="my-server/models")


def test_two_processes_that_download_at_once_both_get_the_whole_file(server, cached_files):
    body, both_asked = os.urandom(2_000_000), threading.Barrier(2)

    def together(handler):
        both_asked.wait(60)
        handler.begin(len(body))
        handler.wfile.write(body)

    server.routes["/mirror/yolo26x-seg.onnx"] = together
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda name: cli("models", "get", name), ["yolo26x-seg"] * 2))
    assert [Path(run.stdout.strip()).read_bytes() == body for run in runs] == [True, True]
    assert cached_files() == [".receipt.json", "yolo26x-seg.onnx"]


@pytest.mark.parametrize("theirs", [b"weights", b"damaged"])
def test_files_that_windows_will_not_replace_count_only_if_they_are_the_same(monkeypatch, cached_files, theirs):
    def beaten(partial, path):
        path.write_bytes(theirs if path.name == "m.onnx" else partial.read_bytes())
        raise PermissionError(13, "Access is denied")

    def keep():
        return store.keep(store.root() / "m", "m", "m.onnx", {"m.onnx": io.BytesIO(b"weights")})

    monkeypatch.setattr(Path, "replace", beaten)
    if theirs == b"weights":
        assert keep() == store.stored(store.root() / "m").path
    else:
        with pytest.raises(YoloscopeError, match="cannot be written"):
            keep()
        assert cached_files() == ["m.onnx"]


@pytest.mark.parametrize(("name", "folder"), [("yolov5n", "yolov5n"), ("hf://me/pets", "hf-389507d654fd1638")])
def test_a_download_of_the_first_release_is_found(server, tmp_path, name, folder):
    place = tmp_path / "home/cache/models/v1" / folder
    place.mkdir(parents=True)
    (place / "yolov5n.onnx").write_bytes(b"weights")
    receipt = f'{{"version": 1, "name": "{name}", "main": "yolov5n.onnx", "files": {{"yolov5n.onnx": 7}}}}'
    (place / ".receipt.json").write_text(receipt)
    assert (resolve(name).path, server.requests) == (place / "yolov5n.onnx", [])


def test_a_cached_file_that_was_cut_is_downloaded_again(server, yolov5n):
    server.routes[ROUTE] = yolov5n
    os.truncate(resolve("yolov5n").path, 1000)
    assert not store.is_here(find("yolov5n"))
    assert resolve("yolov5n").path.read_bytes() == yolov5n


def test_a_cache_that_cannot_be_written_is_reported_before_any_request(server, tmp_path):
    (tmp_path / "home").write_text("a file in the way")
    with pytest.raises(YoloscopeError, match=r"(?s)cannot be written.*YOLOSCOPE_HOME"):
        fetch(find("yolov5n"), Listener())
    assert server.requests == []


def test_a_run_with_a_read_only_home_downloads_its_model_and_leaves_nothing(server, yolov5n, tmp_path):
    server.routes[ROUTE] = yolov5n
    (tmp_path / "home").write_text("a file in the way")
    (tmp_path / "temp").mkdir()
    quickly = "--frames", 1, "--precision", "f32"
    done = cli("run", "demo", "--model", "yolov5n", *quickly, env={"TMPDIR": str(tmp_path / "temp")})
    assert (done.returncode, '"person"' in done.stdout) == (0, True)
    assert (done.stderr.count("only until this run ends"), done.stderr.count("Downloading")) == (1, 1)
    assert not list((tmp_path / "temp").iterdir())
