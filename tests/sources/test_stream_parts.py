import io
import random
import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.sources.material import numbered
from yoloscope.imaging.jpeg import split_jpegs
from yoloscope.sources.network.backlog import Backlog, QueuedPacket
from yoloscope.sources.network.timing import CaptureClock, Pacer

STAMPS = [number / 25 for number in range(500)]
SENDERS = {
    "even": lambda seconds: seconds,
    "slow clock": lambda seconds: seconds / 0.84,
    "fast clock": lambda seconds: seconds / 1.2,
    "stall": lambda seconds: max(seconds, 3.2) if seconds >= 2 else seconds,
    "long stall": lambda seconds: max(seconds, 6) if seconds >= 2 else seconds,
    "lasting delay": lambda seconds: seconds + 3 * (seconds >= 2),
}


def decoded(monkeypatch, arrival, decode_seconds, keyframes):
    """A minute at 25 FPS. For each packet that is decoded: its number, when that starts, and how long it waited."""
    backlog, now, sent, taken = Backlog(), 0.0, 0, []
    monkeypatch.setattr(time, "monotonic", lambda: now)
    while (following := taken[-1][0] + 1 if taken else 0) < 1500:
        now = max(now, arrival(following / 25))
        while sent < 1500 and arrival(sent / 25) <= now:
            backlog.put(QueuedPacket(sent, arrival(sent / 25), 1000, sent % keyframes == 0))
            sent += 1
        waiting, skipped = backlog.take()
        assert waiting.packet == following + skipped
        assert waiting.is_keyframe or not skipped
        taken.append((waiting.packet, now, now - waiting.due_at))
        now += decode_seconds
    return taken


@pytest.mark.parametrize("sender", SENDERS)
def test_a_decoder_that_keeps_up_skips_nothing_whatever_the_sender_does(monkeypatch, sender):
    assert len(decoded(monkeypatch, SENDERS[sender], 0.005, keyframes=250)) == 1500


@pytest.mark.parametrize(("keyframes", "most_lag"), [(25, 1.5), (250, 5)])
def test_a_slow_decoder_has_a_bounded_lag_and_never_pauses(monkeypatch, keyframes, most_lag):
    _, starts, waits = zip(*decoded(monkeypatch, SENDERS["even"], 0.07, keyframes), strict=True)
    assert max(waits[:-keyframes]) < most_lag
    assert max(after - before for before, after in pairwise(starts)) == pytest.approx(0.07)


@pytest.mark.parametrize("sender", SENDERS)
def test_frames_that_come_one_by_one_are_never_held(sender):
    pacer = Pacer()
    assert all(pacer.due_at(seconds, SENDERS[sender](seconds)) == SENDERS[sender](seconds) for seconds in STAMPS)
    assert pacer.unpaced_seconds == 0


@pytest.mark.parametrize("frames", [12, 25, 50])
def test_fragments_are_spread_out(frames):
    pacer, period = Pacer(), frames / 25
    arrivals = [(number // frames + 1) * period for number in range(500)]
    for seconds in STAMPS[:frames]:
        pacer.due_at(seconds, period)
    assert pacer.unpaced_seconds == pytest.approx(period - 0.04)
    due = [pacer.due_at(*packet) for packet in zip(STAMPS[frames:], arrivals[frames:], strict=True)]
    assert all(0.03 < after - before < 0.15 for before, after in pairwise(due))
    assert max(at - arrival for at, arrival in zip(due, arrivals[frames:], strict=True)) <= period


def capture_times(arrivals):
    clock = CaptureClock()
    return [clock.note(*packet) or clock.time_of(*packet) for packet in zip(STAMPS, arrivals, strict=True)][25:]


def test_capture_times_are_even_despite_jitter_and_follow_a_slow_clock():
    generator = random.Random(0)
    jittery = capture_times([seconds + generator.choice([0, 0, 0, 0.03]) for seconds in STAMPS])
    assert jittery == pytest.approx(STAMPS[25:], abs=0.005)
    slow = [seconds / 0.7 for seconds in STAMPS]
    assert capture_times(slow) == pytest.approx(slow[25:], abs=0.001)


def jpeg(number, **options):
    data = io.BytesIO()
    Image.fromarray(numbered(number, (40, 30))).save(data, "JPEG", **options)
    return data.getvalue()


JPEGS = [
    jpeg(1),
    jpeg(2, exif=b"Exif\0\0" + jpeg(9)),
    jpeg(3)[:-40],
    jpeg(4, progressive=True),
    jpeg(5, qtables=[[255, 0xD9] * 32]),
]


@given(st.sampled_from([b"", b"\r\n--b\r\nContent-Length: 7\r\n\r\n", b"\0\xff"]), st.integers(1, 3000))
def test_jpegs_are_found_in_any_framing_and_any_chunks(between, chunk):
    data = between + between.join(JPEGS)
    found = list(split_jpegs(data[start : start + chunk] for start in range(0, len(data), chunk)))
    assert found == [*JPEGS[:2], JPEGS[2] + between, *JPEGS[3:]]
