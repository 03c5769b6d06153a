import asyncio
import gc
import http.client
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.serve_rig import until
from tests.service.box import HOSTILE, Scene, running
from yoloscope.service import access
from yoloscope.service.live_view import Jpeg
from yoloscope.service.routes import Routes

RIGHT = "anybody", "pässword"


@pytest.fixture
def locked(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "WRONG_GUESS_SECONDS", 0.1)
    with running(tmp_path, web='password = "pässword"\nhosts = ["shop.example"]') as box:
        yield box


def test_every_address_but_healthz_needs_the_password(locked):
    assert locked.client.get("/", auth=RIGHT).status_code == 200
    paths = [route.path for route in Routes(locked).app().routes] + ["/unknown", "/healthz/", "/healthz/%2e%2e/metrics"]
    assert [path for path in paths if locked.client.get(path).status_code != 401] == ["/healthz"]
    for header in ("Basic !!!", "Bearer pässword", "Basic", "Basic Og=="):
        assert locked.client.get("/", headers={"Authorization": header.encode()}).status_code == 401
    assert locked.client.post("/api/events", auth=RIGHT).status_code == 405


def test_guesses_in_parallel_are_no_quicker(locked):
    def guess(number):
        return locked.client.get("/", auth=("me", str(number)), headers={"X-Forwarded-For": str(number)}).status_code

    started = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(guess, range(8))) == {401}
    assert time.monotonic() - started >= 8 * access.WRONG_GUESS_SECONDS


def test_a_foreign_host_is_refused(locked):
    own = ["localhost:80", "127.0.0.1", "[::1]:8080", "SHOP.example.", socket.gethostname()]
    foreign = ["evil.example", "localhost.evil.example", "evil.example@localhost", "203.0.113.5:8080", "", "shop"]
    served = [host for host in own + foreign if locked.client.get("/", auth=RIGHT, headers={"Host": host}).is_success]
    assert served == own


def test_no_path_leaves_the_data_folder(tmp_path):
    with running(tmp_path) as box:
        (tmp_path / "data" / "clips").mkdir()
        (tmp_path / "data" / "clips" / "link.mp4").symlink_to(tmp_path / "cameras.toml")
        for name in ("clips/link.mp4", "clips/../../cameras.toml"):
            box.store.note(name, 0, time.time(), 1, whole=True)
        box.database.commit()
        escapes = ["link.mp4", "../../cameras.toml", "..%2f..%2fcameras.toml", "../yoloscope.db", f"/{tmp_path}", "%00"]
        connection = http.client.HTTPConnection(box.client.base_url.netloc.decode())  # It leaves paths as they are.
        for path in (f"/{folder}/{escape}" for folder in ("clips", "thumbnails", "static") for escape in escapes):
            connection.request("GET", path)
            assert ((reply := connection.getresponse()).status, b"source" in reply.read()) == (404, False), path
        connection.close()


def test_pictures_are_made_only_for_viewers_and_once_for_all(tmp_path):
    with running(tmp_path, HOSTILE) as box:
        scene, view, path = Scene(box, HOSTILE), box.cameras[HOSTILE].view, f"/api/cameras/{quote(HOSTILE, safe='')}"
        scene.show(250, seconds=2)
        assert view.encoded == 0
        with ThreadPoolExecutor(4) as pool:
            (jpeg,) = set(pool.map(lambda _: box.client.get(f"{path}/snapshot.jpg").content, range(4)))
        with box.client.stream("GET", f"{path}/stream.mjpg") as stream:
            received, chunks = b"", stream.iter_bytes()
            while jpeg not in received:
                received += next(chunks)
        assert jpeg.startswith(b"\xff\xd8")
        assert view.encoded == 1
        tasks = box.server._running[0].server_state.tasks
        until(lambda: not tasks)

        samples = [
            sample
            for each in text_string_to_metric_families(box.client.get("/metrics").text)
            for sample in each.samples
        ]
        assert [(each.labels, each.value) for each in samples if each.name == "yoloscope_occupancy"] == [
            ({"camera": HOSTILE, "region": "till"}, 1)
        ]
        scene.outage(0)
        assert box.client.get(f"{path}/snapshot.jpg").status_code == 503


def test_a_viewer_that_hangs_up_leaves_no_picture_behind(tmp_path, request):
    def pictures():
        return sum(type(each) is Jpeg for each in gc.get_objects())

    gc.disable()
    request.addfinalizer(gc.enable)
    with running(tmp_path) as box:
        scene, before = Scene(box), pictures()
        for _ in range(3):
            scene.show()
            time.sleep(0.05)  # Or the last picture is still new enough.
            with box.client.stream("GET", "/api/cameras/door/stream.mjpg") as stream:
                next(chunk for chunk in stream.iter_bytes() if b"\xff\xd8" in chunk)
            until(lambda: not box.server._running[0].server_state.tasks)
        assert pictures() - before <= 1


def test_a_viewer_that_never_reads_holds_up_nobody(tmp_path):
    with running(tmp_path) as box, socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", box.client.base_url.port))
        stalled.sendall(b"GET /api/cameras/door/stream.mjpg HTTP/1.1\r\nHost: localhost\r\n\r\n")
        (connection,) = until(lambda: list(box.server._running[0].server_state.connections))
        connection.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1024)
        connection.transport.set_write_buffer_limits(1024)
        scene, seen = Scene(box), set()

        def has_seen_more(count):
            scene.show()
            seen.add(box.client.get("/api/cameras/door/snapshot.jpg").content)
            return len(seen) > count

        until(lambda: has_seen_more(0) and connection.flow.write_paused)
        waiting, count = connection.transport.get_write_buffer_size(), len(seen)
        until(lambda: has_seen_more(count + 4))
        assert connection.transport.get_write_buffer_size() <= waiting


def test_the_page_outlives_reset_connections_on_a_loop_that_is_not_the_systems_default(tmp_path, monkeypatch):
    """On Windows the default loop would close the listening socket."""
    monkeypatch.setattr(asyncio.events, "new_event_loop", None)
    with running(tmp_path) as box:
        for _ in range(20):
            with socket.create_connection(("127.0.0.1", box.client.base_url.port)) as client:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert box.client.get("/").is_success
