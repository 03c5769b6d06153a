import shutil
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.gui.state.rig import errors, is_settled, number_in, wait
from yoloscope.sources.opening import open_source
from yoloscope.sources.player import PlaybackClock, next_speed, open_player


@contextmanager
def played(text, *, playing=False, loop=False, speed=1, show_seconds=0, every_frame=False):
    frames, failures = [], []

    def show():
        for frame in player:
            frames.append((time.monotonic(), frame))
            time.sleep(show_seconds)

    with open_player(open_source(text), changed=lambda: None, failed=failures.append) as player:
        player.loop, player.every_frame = loop, every_frame
        player.set_playing(playing)
        player.set_speed(speed)
        thread = threading.Thread(target=show)
        thread.start()
        player.start()
        wait(lambda: frames)
        yield player, frames
    thread.join()
    assert not failures


def arrives(frames, number):
    wait(lambda: frames[-1][1].playback.position == number)
    assert number_in(frames[-1][1].pixels) == number


def test_the_clock_runs_at_its_speed():
    clock = PlaybackClock(media_seconds=10, set_at=100, speed=2)
    assert (clock.reading(103), clock.seconds_until(20, 103), clock.seconds_until(14, 103)) == (16, 2, -1)


@pytest.mark.parametrize(("speed", "steps", "expected"), [(1, 1, 1.5), (1, -1, 0.75), (8, 1, 8), (0.1, -1, 0.1)])
def test_speeds_step_and_stop_at_their_ends(speed, steps, expected):
    assert next_speed(speed, steps) == expected


def test_seeks_steps_and_jumps_land_on_the_exact_frame(numbered):
    with played(numbered) as (player, frames):
        player.seek(17)
        arrives(frames, 17)
        player.step(-1)
        arrives(frames, 16)
        player.jump(-5)
        arrives(frames, 1)
        player.jump(60)
        arrives(frames, 29)
        player.step(1)
        player.step(-1)
        arrives(frames, 28)


def test_quick_steps_add_up(numbered):
    with played(numbered, show_seconds=0.02) as (player, frames):
        for _ in range(7):
            player.step(1)
        arrives(frames, 7)


def test_a_step_forward_follows_on_and_a_step_back_does_not(numbered):
    with played(numbered) as (player, frames):
        first = frames[-1][1].breaks
        player.step(1)
        arrives(frames, 1)
        assert frames[-1][1].breaks == first
        player.step(-1)
        arrives(frames, 0)
        assert frames[-1][1].follows_break(first)


def test_no_frame_comes_before_its_time(numbered):
    started = time.monotonic()
    with played(numbered, playing=True, speed=8) as (player, frames):
        wait(lambda: frames[-1][1].playback.ended)
    assert all(at - started >= frame.time / 8 - 0.017 for at, frame in frames)  # a tick of Windows' clock
    assert (frames[-1][1].playback.position, player.playing) == (29, False)


def test_late_frames_are_skipped_and_counted(numbered):
    with played(numbered, playing=True, speed=40, show_seconds=0.05) as (player, frames):
        wait(lambda: frames[-1][1].playback.ended)
    assert frames[-1][1].playback.position == 29
    assert len(frames) < 15
    assert len({frame.index for _, frame in frames}) + player.skipped.total() == 30


def test_for_counting_it_slows_down_and_skips_nothing(numbered):
    with played(numbered, playing=True, speed=100, show_seconds=0.01, every_frame=True) as (player, frames):
        wait(lambda: frames[-1][1].playback.ended)
    assert [frame.index for _, frame in frames] == [*range(30), 29]
    assert player.slowed > 10


def test_a_loop_starts_again_as_a_new_lap(numbered):
    with played(numbered, playing=True, loop=True, speed=100, every_frame=True) as (player, frames):
        again = wait(lambda: [frame.playback for _, frame in frames if frame.playback.laps])
        assert (again[0].position, player.playing) == (0, True)


def test_play_at_the_end_starts_from_the_beginning(numbered):
    with played(numbered, playing=True, speed=100) as (player, frames):
        wait(lambda: frames[-1][1].playback.ended)
        count = len(frames)
        player.set_playing(True)
        assert wait(lambda: frames[count:])[0][1].playback.laps == 1


def test_next_and_previous_pass_over_a_damaged_picture(session, tmp_path):
    for number in (1, 3):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.full((20, 30, 3), 8 * number, np.uint8))
    (tmp_path / "2.png").write_bytes(b"not a picture")
    session.sources.open(str(tmp_path))
    for steps, number in ((0, 1), (1, 3), (-1, 1)):
        session.sources.go(steps)
        wait(lambda number=number: is_settled(session) and number_in(session.shown.result.frame.pixels) == number)


def test_next_goes_through_the_folder_of_a_file_and_past_a_bad_one(session, numbered, tmp_path):
    for name in ("a.mp4", "c.mp4"):
        shutil.copy(numbered, tmp_path / name)
    (tmp_path / "b.mp4").write_bytes(b"not a video")
    session.sources.open(str(tmp_path / "a.mp4"))
    wait(lambda: is_settled(session))
    session.sources.go(1)
    assert "b.mp4" in wait(lambda: errors(session))[0].text
    assert session.sources.feed.title == "a.mp4"
    session.sources.go(1)
    wait(lambda: is_settled(session))
    assert (session.sources.feed.title, errors(session)) == ("c.mp4", [])


def test_next_goes_through_dropped_files_however_they_are_spelt(session, numbered, walk):
    dropped = tuple(f"{path.parent}/./{path.name}" for path in map(Path, (numbered, walk)))
    session.sources.open(dropped[0], playlist=dropped)
    wait(lambda: is_settled(session))
    session.sources.go(1)
    wait(lambda: session.sources.feed.text == walk)


def test_a_pattern_is_remembered_with_its_folder(session, tmp_path, monkeypatch):
    cv2.imwrite(str(tmp_path / "1.png"), np.zeros((20, 30, 3), np.uint8))
    monkeypatch.chdir(tmp_path)
    session.sources.open("*.png")
    wait(lambda: is_settled(session))
    assert session.settings.recent_sources == (str(tmp_path / "*.png"),)
