"""Records the seconds round one camera's events."""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import av

from yoloscope.errors import YoloscopeError
from yoloscope.imaging.geometry import fitted
from yoloscope.pictures import ArrayPicture, fitted_size
from yoloscope.results import Result
from yoloscope.service.sinks.clock import Clock
from yoloscope.service.sinks.media_store import MediaStore
from yoloscope.service.sinks.worker import Worker
from yoloscope.sinks.media.encoder import Encoder
from yoloscope.sinks.media.remuxer import Remuxer
from yoloscope.sources.network.stream import StreamSource
from yoloscope.sources.network.tap import CodedPacket, PacketTap, StreamTrack
from yoloscope.sources.source import Source

LONGEST_SECONDS = 300
"""Once a clip is this long, the next event starts another."""
_ENCODED_SIDE_PX, _ENCODED_FPS = 960, 10
_MOST_BYTES = 96 * 2**20
"""Of what is held in memory of one stream."""
_LATE_SECONDS = 1.5
"""An event is known a little after its frame was taken."""
_FRAGMENT_SECONDS = 1.0
_WAKE_SECONDS = 0.25


class _Buffered(NamedTuple):
    """A packet to copy, or a result to draw and encode."""

    number: int
    at: float
    size: int
    content: CodedPacket | Result

    @property
    def track(self) -> StreamTrack | None:
        return self.content.track if isinstance(self.content, CodedPacket) else None

    @property
    def is_keyframe(self) -> bool:
        return not isinstance(self.content, CodedPacket) or self.content.is_keyframe


class _Ring:
    """The last seconds of one stream. Any thread may use it."""

    def __init__(self) -> None:
        self._held: deque[_Buffered] = deque()
        self._bytes = self._count = 0
        self._lock = threading.Lock()

    def add_packet(self, packet: CodedPacket) -> None:
        self.add(packet.at, len(packet.data), packet)

    def add(self, at: float, size: int, content: CodedPacket | Result) -> None:
        with self._lock:
            self._count += 1
            self._bytes += size
            self._held.append(_Buffered(self._count, at, size, content))
            while self._bytes > _MOST_BYTES:
                self._bytes -= self._held.popleft().size

    def contents(self) -> list[_Buffered]:
        with self._lock:
            return [held for held in self._held if held.track is None or held.track.is_plain]

    def forget(self, before: float) -> None:
        """Keep only the last keyframe before this time, and what follows it."""
        with self._lock:
            first = max((held.number for held in self._held if held.is_keyframe and held.at <= before), default=0)
            while self._held and self._held[0].number < first:
                self._bytes -= self._held.popleft().size


@dataclass(eq=False)
class _Clip:
    """Its times are on `time.monotonic()`'s clock."""

    name: str
    ring: _Ring
    track: StreamTrack | None
    since: float
    until: float
    writer: Remuxer | Encoder | None = None
    began: float = 0.0
    ended: float = 0.0
    last_number: int = -1
    size: int = 0


class ClipRecorder(Worker):
    """Keeps the last seconds in a ring buffer, from which a thread of its own writes the clips.

    It copies the packets of `clips_from` while those come. Otherwise it copies those of the analysed stream, if a
    browser can play them and nothing is to be blurred. Failing that it holds results, and draws and encodes only those
    that a clip needs.
    """

    def __init__(
        self,
        camera: str,
        store: MediaStore,
        clock: Clock,
        before_seconds: float,
        after_seconds: float,
        *,
        may_copy: bool,
    ) -> None:
        super().__init__(f"clips of {camera}", _WAKE_SECONDS)
        self._store, self._clock = store, clock
        self._before, self._after, self._may_copy = before_seconds, after_seconds, may_copy
        self._tap: PacketTap | None = None
        self._analysed, self.clips_from = _Ring(), _Ring()
        self._next_at = 0.0
        self._clips: list[_Clip] = []
        self._lock = threading.Lock()
        self.start()

    def attach(self, source: Source) -> None:
        """Call it with each source that is opened, before its first frame is read."""
        self._tap = source.tap if self._may_copy and isinstance(source, StreamSource) else None
        if self._tap:
            self._tap.listen(self._analysed.add_packet)

    @property
    def _copied_track(self) -> StreamTrack | None:
        track = self._tap and self._tap.track
        return track if track and track.codec and track.is_plain else None

    def write(self, result: Result) -> None:
        frame = result.frame
        at = frame.captured_at or time.monotonic()
        if self._copied_track or at < self._next_at:
            return
        width, height = size = fitted_size(frame.picture.size, _ENCODED_SIDE_PX)
        if size != frame.picture.size:
            small = fitted(ArrayPicture(frame.picture.pixels(size)), frame.picture.size)
            result = replace(result, frame=replace(frame, picture=small))
        most_frames = _MOST_BYTES / (3 * width * height)
        step = max(1 / _ENCODED_FPS, (self._before + 2 * _LATE_SECONDS) / most_frames)
        self._next_at = max(self._next_at, at - step / 2) + step
        self._analysed.add(at, 3 * width * height, result)

    def cover(self, wall_time: float) -> str | None:
        """The name of the clip that will show this moment. It waits for no disk."""
        if self._store.problem:
            return None
        at = wall_time - self._epoch_offset()
        ring, track = self._best_recording(at)
        with self._lock:
            clip = self._clips[-1] if self._clips else None
            if not (clip and clip.track is track and at - self._before <= clip.until and self._has_room(clip, at)):
                clip = _Clip(self._store.new_name("clips", wall_time), ring, track, at - self._before, at)
                self._clips.append(clip)
            clip.until = max(clip.until, at + self._after)
            return clip.name

    def _best_recording(self, at: float) -> tuple[_Ring, StreamTrack | None]:
        """Choose the stream, and the connection of it, that has this moment."""
        large = self.clips_from.contents()
        if large and large[-1].at >= at - _LATE_SECONDS:
            track = large[-1].track
            if any(held.track is track and held.is_keyframe and held.at <= at for held in large):
                return self.clips_from, track
        # Visits that an outage cuts short belong to the connection that has gone.
        held = next((held for held in reversed(self._analysed.contents()) if held.at <= at + _WAKE_SECONDS), None)
        is_held = held and (held.track is None or held.at >= at - _LATE_SECONDS)
        return self._analysed, held.track if held and is_held else self._copied_track

    def _has_room(self, clip: _Clip, at: float) -> bool:
        return at - clip.since < LONGEST_SECONDS and clip.size < self._store.max_bytes / 8

    def step(self) -> None:
        now = time.monotonic()
        for clip in self._clips.copy():
            is_sound = not self._store.problem and self._extend(clip)
            with self._lock:
                # It stays open for as long as another event's lead-in could still overlap it.
                is_over = now >= clip.until + self._before + _LATE_SECONDS or self._closing.is_set()
                if is_sound and not is_over:
                    continue
                self._clips.remove(clip)
            self._finish(clip)
        for ring in (self._analysed, self.clips_from):
            ring.forget(now - self._before - _LATE_SECONDS)

    def _extend(self, clip: _Clip) -> bool:
        """False if writing has failed."""
        new = [held for held in clip.ring.contents() if held.number > clip.last_number and held.track is clip.track]
        if not clip.writer:
            starts = (place for place, held in enumerate(new) if held.is_keyframe and held.at <= clip.since)
            new = new[max(starts, default=0) :]
            if not clip.track and len(new) > 1 and new[0].at < clip.since - _LATE_SECONDS:  # From before an outage.
                del new[0]
        written = clip.last_number
        try:
            for held in new:
                if clip.writer and clip.ended >= clip.until:
                    break
                if held.is_keyframe or held.number == clip.last_number + 1:
                    self._add(clip, held)
            if clip.last_number != written:
                clip.size = (self._store.folder / clip.name).stat().st_size
                self._note(clip, clip.ended - _FRAGMENT_SECONDS)
        except (OSError, YoloscopeError, av.FFmpegError) as error:
            self._store.fail(error)
            return False
        return True

    def _add(self, clip: _Clip, held: _Buffered) -> None:
        path, content = self._store.folder / clip.name, held.content
        if clip.writer is None:
            clip.began = held.at
            self._note(clip, held.at - _FRAGMENT_SECONDS)
        if isinstance(content, CodedPacket):
            clip.writer = clip.writer or Remuxer(path)
            assert isinstance(clip.writer, Remuxer)
            clip.writer.add(content)
        else:
            pixels = content.thumbnail(_ENCODED_SIDE_PX)
            size = pixels.shape[1], pixels.shape[0]
            clip.writer = clip.writer or Encoder(path, size, _ENCODED_FPS, sound_from=None, overwrite=False)
            assert isinstance(clip.writer, Encoder)
            clip.writer.add(pixels, held.at - clip.began)
        clip.last_number, clip.ended = held.number, held.at

    def _finish(self, clip: _Clip) -> None:
        is_cut = True
        with suppress(OSError, YoloscopeError, av.FFmpegError):
            if clip.writer:
                clip.writer.close()
                is_cut = False
        with self._clock.lock:
            offset = self._epoch_offset()
            self._store.finish(clip.name, clip.began + offset, clip.ended + offset, is_cut=is_cut)

    def _note(self, clip: _Clip, plays_until: float) -> None:
        with self._clock.lock:
            offset = self._epoch_offset()
            self._store.note(clip.name, clip.began + offset, plays_until + offset, clip.size)

    def _epoch_offset(self) -> float:
        """What turns a time on `time.monotonic()`'s clock into the box's time."""
        return self._clock.now() - time.monotonic()

    def close(self) -> None:
        if self._tap:
            self._tap.stop_listening()
        self.stop()
        self.step()
