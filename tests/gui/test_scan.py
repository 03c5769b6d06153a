"""Scanning a video, finding its appearances and exporting a range, as a user does it in the window."""

import base64
import os
import re
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest

from tests.gui.state.rig import ASTRONAUT, FAST, QUANTISED, is_settled, model, read_clip, wait
from tests.gui.user import pixels_of
from yoloscope.gui.dialogs.questions import Confirmation
from yoloscope.gui.state import scans
from yoloscope.gui.viewer.lanes import MOST_LANES, lanes_of
from yoloscope.model.runtime import cache
from yoloscope.regions import Line
from yoloscope.tools.scan.findings import load_scan

FPS = 5
VISITS = (1.0, 2.6), (14.0, 15.6)


def write_with_sound(path, pictures, fps):
    with av.open(str(path), "w") as container:
        track = container.add_stream("libx264", fps, options={"crf": "14", "g": "12", "preset": "veryfast"})
        track.codec_context.height, track.codec_context.width = pictures[0].shape[:2]
        sound = container.add_stream("aac", 16000, layout="mono")
        for picture in pictures:
            container.mux(track.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        tone = np.sin(np.arange(16000 * len(pictures) // fps, dtype=np.float32) / 5)[None] / 2
        samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        samples.sample_rate, samples.pts = 16000, 0
        container.mux([*sound.encode(samples), *sound.encode(), *track.encode()])
    return str(path)


def sound_seconds(path):
    with av.open(str(path)) as container:
        return sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """16 seconds, in which a person comes at the left, and later one at the right."""
    person = cv2.resize(cv2.imread(str(ASTRONAUT)), (220, 220), interpolation=cv2.INTER_AREA)
    pictures = [np.full((270, 480, 3), 110, np.uint8) for _ in range(16 * FPS)]
    for (start, end), left in zip(VISITS, (10, 220), strict=True):
        for step, picture in enumerate(pictures[round(start * FPS) : round(end * FPS)]):
            picture[25:245, left + 4 * step : left + 4 * step + 220] = person
    return write_with_sound(tmp_path_factory.mktemp("visits") / "visits.mp4", pictures, FPS)


def detail(pixels):
    """Of the middle of a picture, which is inside the person's box."""
    height, width = pixels.shape[:2]
    middle = pixels[height // 3 : 2 * height // 3, 2 * width // 5 : 3 * width // 5]
    return float(np.abs(cv2.Laplacian(middle[..., 1], cv2.CV_32F)).mean())


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def stored_scans(home):
    return sorted((home / "cache" / "scans").glob("*"))


def scan(user):
    user.press("Ctrl+F")
    assert user.session.scans.running or user.session.scans.shown
    user.wait(lambda: not user.session.scans.running and user.window.transport.lanes.isVisible())
    user.idle()


def hover(user, seconds):
    lanes = user.window.transport.lanes
    for offset in (1, 0):
        QTest.mouseMove(lanes, QPoint(round(lanes.x_of(seconds)) + offset, 7))
        user.idle()
    return pixels_of(lanes.picture.pixmap().toImage()) if lanes.thumbnail.isVisible() else None


def go_to(user, position):
    user.session.player.seek(position)
    user.settle()


def test_lanes_keys_and_the_list_lead_to_each_appearance_of_the_classes_shown(user, visits):
    def arrives_at(seconds):
        user.wait(lambda: abs(user.stage.shown.result.frame.time - seconds) < 0.5)

    user.session.change(classes=("person", "car"))
    user.open(visits, FAST)
    scan(user)
    lanes, page = user.window.transport.lanes, user.window.scan
    assert [lane.title for lane in lanes.lanes] == ["person"] and page.rows.rowCount() == 2
    assert hover(user, 8) is None and detail(hover(user, 2)) > 8

    user.press("Ctrl+Right", "Ctrl+Right")  # The second does not wait for the first one's frame.
    arrives_at(14)
    user.press("Ctrl+Right")
    user.banner("no later appearance")
    user.press("Ctrl+Left")
    arrives_at(1)
    user.click(page.list.viewport(), page.list.visualRect(page.rows.index(1)).center())
    arrives_at(14)
    user.click(lanes, QPoint(round(lanes.x_of(2)), 7))
    arrives_at(1)

    user.session.change(classes=("car",))
    user.wait(lambda: page.rows.rowCount() == 0 and not lanes.isVisible())
    assert not page.warning.isVisible()
    user.press("Ctrl+Right")
    user.banner("no later appearance")
    user.session.change(classes=None)
    user.wait(lambda: page.rows.rowCount() == 2 and "has changed" in page.warning.text())


def test_blur_after_a_scan_reaches_its_thumbnails_its_report_and_its_stored_copy(user, visits, home, tmp_path):
    def save_report():
        user.click(user.window.scan.report)
        user.answer_file(tmp_path / "report.html")

    user.session.change(classes=("person",))
    user.open(visits, FAST)
    scan(user)
    sharp, page = detail(hover(user, 2)), user.window.scan
    (sharp_file,) = stored_scans(home)

    user.session.change(blur=("person",))
    user.wait(lambda: "without this blur" in page.warning.text())
    assert not user.window.transport.lanes.thumbnail.isVisible()
    assert detail(hover(user, 2)) < sharp / 4
    icon = page.rows.index(0).data(Qt.ItemDataRole.DecorationRole)
    assert detail(pixels_of(icon.pixmap(240, 180).toImage())) < sharp / 4
    user.wait(lambda: not sharp_file.exists())
    save_report()
    user.click(user.banner("The report is not saved").dismiss)
    assert not (tmp_path / "report.html").exists()

    scan(user)
    (blurred_file,) = stored_scans(home)
    jpegs = [each.jpeg for each in load_scan(blurred_file).appearances]
    assert [detail(decoded(jpeg)) < sharp / 3 for jpeg in jpegs] == [True, True]
    save_report()
    user.banner("Saved")
    in_report = re.findall(r"image/jpeg;base64,([\w+/=]+)", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert set(jpegs) <= set(map(base64.b64decode, in_report))


def test_a_stored_scan_comes_back_only_for_the_same_video_model_and_settings(new_session, visits, home, tmp_path):
    def has_looked_up():
        return all(thread.name != f"yoloscope-{scans.TOPIC}" for thread in threading.enumerate())

    def reopened(name=FAST, **settings):
        session = new_session()
        session.change(lasting=False, **settings)
        session.sources.open(str(video))
        session.choose_model(model(name))
        wait(lambda: is_settled(session) and session.scans.can_start)
        session.set_playing(False)
        wait(has_looked_up)
        return session

    video = Path(shutil.copy(visits, tmp_path))
    first = reopened()
    first.scans.start()
    wait(lambda: not first.scans.running)
    found = first.scans.shown.scan.appearances

    again = reopened(classes=("person",), mirror=True, hide=("labels",))
    assert again.scans.shown.is_current and again.scans.shown.scan.appearances == found
    again.regions.add(Line, [(240, 0), (240, 270)], "gate")
    wait(lambda: not again.scans.shown.is_current)
    again.regions.delete(again.regions.all[0])
    wait(lambda: again.scans.shown.is_current)

    assert reopened(conf=0.5).scans.shown is None
    assert reopened(QUANTISED).scans.shown is None
    (stored,) = stored_scans(home)
    whole = stored.read_bytes()
    stored.write_bytes(whole[: len(whole) // 2])
    assert reopened().scans.shown is None
    stored.write_bytes(whole)
    os.utime(video, (1e9, 1e9))
    assert reopened().scans.shown is None


def test_scans_and_compiled_models_share_the_caches_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    paths = [tmp_path / "cache" / name for name in ("scans/a", "compiled/b", "compiled/c", "scans/d")]
    for age, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(100))
        os.utime(path, (age, age))
    cache.prune(paths[-1])
    assert [path.exists() for path in paths] == [False, False, True, True]


def test_a_stopped_scan_shows_its_part_and_is_not_stored_and_quitting_asks_first(user, visits, home):
    user.open(visits, FAST)
    user.session.suspend(True)  # As for a benchmark, for which a scan waits.
    user.press("Ctrl+F")
    user.wait(lambda: user.session.scans.running.share_done)
    user.window.close()
    user.dialogs(Confirmation)[0].reject()
    user.click(user.window.scan.stop)
    user.wait(lambda: "It was stopped at 0:00" in user.window.scan.warning.text() and not user.session.scans.running)
    assert stored_scans(home) == []


def test_a_scan_rests_while_a_video_plays_and_longer_when_that_loses_frames():
    feed, rests = SimpleNamespace(player=SimpleNamespace(playing=False, slowed=0), skipped={"model": 0}), []
    pacer, result = scans.ScanThrottle(lambda: [feed], rests.append), SimpleNamespace(stage_ms={"infer": 20.0})
    pacer.write_result(result)
    feed.player.playing = True
    for _ in range(100):
        pacer.write_result(result)
    assert (rests[0], rests[-1]) == (0, 0.02)
    for _ in range(10):
        feed.skipped["model"] += 1
        pacer.write_result(result)
    assert rests[-1] == 0.32


def test_the_rarest_classes_share_the_last_lane():
    lanes = lanes_of([SimpleNamespace(label=f"class {size}") for size in range(1, 12) for _ in range(size)])
    assert len(lanes) == MOST_LANES and lanes[0].title == "class 11"
    assert (lanes[-1].title, len(lanes[-1].appearances)) == ("4 more classes", 1 + 2 + 3 + 4)


@pytest.mark.parametrize(("key", "name"), [("Ctrl+E", FAST), ("Ctrl+Shift+E", None)])
def test_a_marked_range_is_exported_with_every_frame_and_its_sound(user, tmp_path, monkeypatch, key, name):
    pictures = [np.full((90, 160, 3), 8 * number, np.uint8) for number in range(30)]
    user.open(write_with_sound(tmp_path / "numbered.mp4", pictures, FPS), name)
    for position, mark in ((3, "Shift+O"), (14, "Shift+I"), (21, "Shift+O")):  # The first is dropped by the second.
        go_to(user, position)
        user.press(mark)
    user.banner("from 0:02.80 to 0:04.20")
    user.press(key)
    user.answer_file(tmp_path / "range.mp4")
    saved = user.banner("Saved")
    levels = np.array([picture.mean() for picture in read_clip(tmp_path / "numbered.mp4")])
    numbers = [np.abs(levels - picture.mean()).argmin() for picture in read_clip(tmp_path / "range.mp4")]
    assert numbers[:8] == list(range(14, 22))
    assert len(numbers) <= (8 if name else 12)  # In a copy, reordered frames need a few later ones.
    assert sound_seconds(tmp_path / "range.mp4") == pytest.approx(8 / FPS, abs=0.2)

    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    user.click(saved.offer)
    assert [Path(url.toLocalFile()) for url in opened] == [tmp_path]


def test_a_range_as_it_is_has_the_blur_and_no_overlay_or_is_refused(user, visits, tmp_path):
    def export():
        user.press("Ctrl+Shift+E")
        user.answer_file(tmp_path / "range.mp4")

    user.open(visits, FAST)
    for position, mark in ((6, "Shift+I"), (9, "Shift+O")):
        go_to(user, position)
        user.press(mark)
    user.session.change(blur=("unicorn",))
    export()
    user.banner("Nothing is saved")
    assert not (tmp_path / "range.mp4").exists()

    user.session.change(blur=("person",))
    export()
    user.banner("Saved")
    pairs = zip(read_clip(tmp_path / "range.mp4"), read_clip(visits)[6:10], strict=True)
    for exported, original in pairs:
        assert detail(exported[:, :240]) < detail(original[:, :240]) / 3
        assert np.abs(exported[:, 330:].astype(int) - original[:, 330:]).max() < 12
