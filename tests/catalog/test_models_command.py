import json
import subprocess
import threading
from pathlib import Path

from tests.support import YOLOSCOPE, cli


def test_get_list_remove_and_clear(server, yolov5n, tmp_path, cached_files):
    server.routes = {"/mirror/yolov5n.onnx": yolov5n, "/mirror/yolo26x-seg.onnx": b"weights"}
    got = cli("models", "get", "yolov5n", "yolo26x-seg")
    assert (got.returncode, "AGPL-3.0" in got.stderr) == (0, True)
    assert [Path(line).read_bytes() for line in got.stdout.splitlines()] == [yolov5n, b"weights"]
    rows = [line.split() for line in cli("models", "list").stdout.splitlines()]
    assert [row[0] for row in rows if "yes" in row] == ["yolo26x-seg", "yolov5n"]
    assert cli("models", "remove", "yolov5n").returncode == 0
    listed = json.loads(cli("models", "list", "--json").stdout)["models"]
    assert [model["id"] for model in listed if model["path"]] == ["yolo26x-seg"]
    for name in ("cache/compiled/a.blob", "settings.json"):
        (tmp_path / "home" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "home" / name).write_text("{}")
    assert (cli("models", "clear").returncode, cached_files()) == (0, ["settings.json"])


def test_a_mistyped_id_exits_with_2_before_anything_is_downloaded(server):
    done = cli("models", "get", "yolov5n", "yolov11n")
    assert (done.returncode, "Did you mean yolo11n" in done.stderr, server.requests) == (2, True, [])


def test_the_command_that_a_wrong_hash_suggests_works(server):
    server.routes["/mirror/yolov5n.onnx"] = b"new release"
    refused = cli("models", "get", "yolov5n")
    assert refused.returncode == 1
    accepted = cli(*refused.stderr.rpartition("yoloscope ")[2].split())
    assert Path(accepted.stdout.strip()).read_bytes() == b"new release"


def test_a_killed_download_leaves_no_file(server, yolov5n, cached_files):
    half_sent = threading.Event()

    def stall(handler):
        handler.begin(len(yolov5n))
        handler.wfile.write(yolov5n[:2_000_000])
        half_sent.set()
        server.released.wait()

    server.routes["/mirror/yolov5n.onnx"] = stall
    with subprocess.Popen([*YOLOSCOPE, "models", "get", "yolov5n"], stderr=subprocess.DEVNULL) as process:
        began = half_sent.wait(60)
        process.kill()
    assert (began, cached_files()) == (True, [])
