import errno
import os
import shutil
import time
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import av
import pytest

from benchmarks.serve_rig import until
from tests.service.box import Scene, running
from tests.sources.material import make_video, number_in, played
from yoloscope.sinks.media.encoder import DiskFile
from yoloscope.sinks.media.remuxer import Remuxer
from yoloscope.sources.network.tap import CodedPacket, PacketTap, StreamTrack, annex_b


@pytest.mark.parametrize(("codec", "tag"), [("h264", "avc1"), ("hevc", "hvc1")])
@pytest.mark.parametrize("suffix", ["mp4", "ts", "flv"])
def test_packets_are_copied_with_every_frame_in_order(tmp_path, monkeypatch, suffix, codec, tag):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_size))
    tap, packets = PacketTap([codec]), []
    tap.listen(packets.append)
    options = {"bf": "2"} if codec == "h264" else {"x265-params": "bframes=2:open-gop=0:log-level=none"}
    with av.open(make_video(tmp_path / f"camera.{suffix}", 40, codec=codec, options=options)) as container:
        for number, packet in enumerate(packet for packet in container.demux(video=0) if packet.size):
            tap.add(packet, number / 25, is_early=False)
    start = [place for place, packet in enumerate(packets) if packet.is_keyframe][1]
    with closing(Remuxer(tmp_path / "clip.mp4")) as remuxer:
        for packet in packets[start:]:
            remuxer.add(packet)
        shutil.copy(tmp_path / "clip.mp4", tmp_path / "killed.mp4")
    assert (tmp_path / "clip.mp4").stat().st_size in synced
    frames = played(tmp_path / "clip.mp4")
    assert [number_in(pixels) for _, pixels in frames] == list(range(start, 40))
    assert [after[0] - before[0] for before, after in pairwise(frames)] == pytest.approx([0.04] * (39 - start))
    assert len(played(tmp_path / "killed.mp4")) >= 10
    with av.open(tmp_path / "clip.mp4") as clip:
        assert clip.streams.video[0].codec_context.codec_tag == tag


def cross(box):
    """Somebody has just crossed the gate, in a new connection."""
    scene = Scene(box, at=time.time() - 1.2)
    scene.walk(120, 180)
    scene.outage()


def test_events_whose_seconds_overlap_share_a_clip(tmp_path):
    with running(tmp_path, top='hide = "all"\nclips = {before = 1, after = 0.5}') as box:
        scene = Scene(box, at=time.time() + 600)  # Ahead of the clock, so that a slow test loses no frame.
        for x in [150] * 9 + [170] * 7 + [150] * 15 + [170] * 6:
            scene.show(x)
    with running(tmp_path) as box:
        third, second, first = (event for event in box.json("/api/events") if event["name"])
        assert first["clip"] == second["clip"] != third["clip"]
        (tmp_path / "got.mp4").write_bytes(box.client.get(first["clip"]).content)
        assert box.client.get(first["clip"], headers={"Range": "bytes=4-7"}).content == b"ftyp"
    frames = played(tmp_path / "got.mp4")
    assert [number_in(pixels) for _, pixels in frames] in (list(range(4, 21)), list(range(5, 21)))
    assert number_in(min(frames, key=lambda frame: abs(frame[0] - second["clip_seconds"]))[1]) == 17


def test_the_oldest_go_by_age_and_by_size_and_only_our_own(tmp_path):
    with running(tmp_path, top="clips = {keep_days = 2, max_gb = 2.5e-6}") as box:
        folder = tmp_path / "data" / "clips" / "old"
        folder.mkdir(parents=True)
        for name, days in (("replaced", 9), ("linked", 8), ("aged", 3), ("crowded", 1.5), ("kept", 1), ("new", 0)):
            (folder / f"{name}.mp4").write_bytes(bytes(1000))
            at = time.time() - days * 86_400
            if name == "replaced":
                (folder / "replaced.mp4").write_bytes(b"the owner's")
                (folder / "theirs.mp4").write_bytes(bytes(9000))
            if name == "linked":
                (folder / "linked.mp4").rename(tmp_path / "outside.mp4")
                (folder / "linked.mp4").symlink_to(tmp_path / "outside.mp4")
            box.store.note(f"clips/old/{name}.mp4", at, at, 1000, whole=True)
        until(lambda: not (folder / "crowded.mp4").exists())
    assert sorted(path.stem for path in folder.iterdir()) == ["kept", "linked", "new", "replaced", "theirs"]
    assert (tmp_path / "outside.mp4").exists()


def test_a_full_disk_stops_clips_and_not_counting(tmp_path, monkeypatch):
    with running(tmp_path, top="clips = {before = 0, after = 0}") as box:
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=10**11, free=10**6))
            assert "disk is full" in until(lambda: box.json("/api/status")["problems"])[0]
            cross(box)
            assert box.json("/api/cameras")[0]["counts"]["gate"]["in"] == 1
            assert [event["event"] for event in box.json("/api/events")] == ["lost", "cross"]
            assert not list(tmp_path.rglob("*.mp4"))
        until(lambda: not box.problems())
        cross(box)
        until(lambda: box.json("/api/events")[1]["clip"])


def test_a_write_that_fails_is_shown_and_leaves_no_broken_clip(tmp_path, monkeypatch):
    def fail(disk, data):
        disk.error = OSError(errno.EDQUOT, "Disk quota exceeded")
        return len(data)

    monkeypatch.setattr(DiskFile, "write", fail)
    with running(tmp_path, top="clips = {before = 0, after = 1}") as box:
        cross(box)
        assert "Clips have stopped" in until(box.problems)[0]
        assert [event["clip"] for event in box.json("/api/events")] == [None, None]
    assert not list(tmp_path.rglob("*.mp4"))


def test_a_copied_clip_declares_only_the_parameter_sets_of_its_keyframes(tmp_path):
    """Some cameras announce others."""
    with av.open(make_video(tmp_path / "announced.ts", 1, size=(320, 240), options={"profile": "baseline"})) as other:
        announced = other.streams.video[0].codec_context.extradata
    with av.open(make_video(tmp_path / "camera.ts", 20, options={"bf": "0"})) as camera:
        packets = [(bytes(packet), packet.is_keyframe) for packet in camera.demux(video=0) if packet.size]
    with closing(Remuxer(tmp_path / "clip.mp4")) as remuxer:
        for number, (data, is_keyframe) in enumerate(packets):
            data = annex_b(data, announced, "h264", is_keyframe=is_keyframe)
            remuxer.add(CodedPacket(data, is_keyframe, number / 25, None, None, StreamTrack("h264")))
    with av.open(tmp_path / "clip.mp4") as clip:
        header = clip.streams.video[0].codec_context.extradata
    sequence_set = header[8 : 8 + int.from_bytes(header[6:8])]
    assert (header[5] & 0x1F, header[8 + len(sequence_set)]) == (1, 1)
    assert sequence_set in packets[0][0]
    assert [number_in(pixels) for _, pixels in played(tmp_path / "clip.mp4")] == list(range(20))


def stored(folder, days, suffix="mp4"):
    """A file of 1 MB that a box named this many days ago."""
    path = folder / time.strftime(f"%Y-%m-%d/%H%M%S-0123456789ab.{suffix}", time.localtime(time.time() - days * 86_400))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(10**6)
    return path


def test_files_that_the_database_does_not_know_expire_if_we_named_them(tmp_path):
    clips = tmp_path / "data" / "clips"
    old = [stored(clips, 15), stored(clips.with_name("thumbnails"), 15, suffix="jpg")]
    kept = [stored(clips, 13), stored(clips, 15, suffix="mkv"), stored(clips / "saved", 15), old[0].with_stem("thief")]
    kept[-1].write_bytes(b"the owner's")
    for path in kept[1:]:
        os.utime(path, (0, 0))
    with running(tmp_path) as box:
        until(lambda: box.store.used_bytes == 10**6)
    assert [path for path in old + kept if path.exists()] == kept


def test_clips_on_a_disk_that_was_absent_expire_when_it_is_back(tmp_path):
    old = stored(tmp_path / "unplugged", 15)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "clips").symlink_to(tmp_path / "disk")
    with running(tmp_path) as box:
        assert "absent" in box.problems()[0]
        box.store.note(f"clips/{old.parent.name}/{old.name}", 0, 0, 10**6, whole=True)
        box.database.commit()
        until(lambda: not box.database.read("SELECT * FROM files"))
        (tmp_path / "unplugged").rename(tmp_path / "disk")
        until(lambda: not list((tmp_path / "disk").iterdir()) and not box.problems())


@pytest.mark.parametrize(("free_mb", "kept", "is_full"), [(13.5, 3, False), (1, 2, True)])
def test_on_a_small_disk_the_oldest_make_room_but_never_the_last_days(tmp_path, monkeypatch, free_mb, kept, is_full):
    """A disk of 100 MB keeps 10 spare, and is cleared up to 15."""

    def disk_usage(path):
        return SimpleNamespace(total=10**8, free=(free_mb + sum(not clip.exists() for clip in clips)) * 10**6)

    clips = [stored(tmp_path / "data" / "clips", days) for days in (0.1, 0.9, 1.1, 2, 3)]
    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    with running(tmp_path) as box:
        until(lambda: box.store.used_bytes == kept * 10**6 and bool(box.store.problem) == is_full)
        assert "oldest clips are deleted early" in box.problems()[-1]
    assert [clip for clip in clips if clip.exists()] == clips[:kept]
