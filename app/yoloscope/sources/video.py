"""A video file as a source, with exact times and exact seeking."""

from __future__ import annotations

import errno
import threading
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path

import av
from av.container import InputContainer

from yoloscope.errors import InputError, Notice, Notify, ignore
from yoloscope.imaging.decoded import TrackPictures
from yoloscope.imaging.geometry import fitted
from yoloscope.imaging.limits import codec_threads
from yoloscope.results import Frame
from yoloscope.sources.containers import describe, packets_of, video_of
from yoloscope.sources.decoding import TrackDecoder
from yoloscope.sources.source import ASSUMED_FPS, SeekableSource
from yoloscope.sources.timeline import FrameClock, SeekIndex

# MPEG-TS and other formats without an index land near the time that is asked for, not on a keyframe before it.
_SEEK_MARGINS_SECONDS = (0, 1.5, 10)
_MOST_FPS = 1000
_AVFMT_NOTIMESTAMPS = 0x80


class VideoSource(SeekableSource):
    """Opening reads one frame. The file is scanned, without decoding, at the first seek."""

    kind = "video"

    def __init__(
        self,
        name: str,
        connect: Callable[[], InputContainer],
        notify: Notify,
        path: Path | None = None,
        source_fps: float | None = None,
        used_fps: float | None = None,
    ) -> None:
        """`source_fps` is the rate of a file without timestamps, and `used_fps` that of the frames that are used."""
        super().__init__()
        self.name = name
        self.path = path
        self._sound_from = path if path and path.is_file() else None  # A pipe can be read only once.
        self._connect = connect
        self._notify = notify
        self._source_fps, self._used_fps = source_fps, used_fps
        self._lock = threading.Lock()
        self._closed = False
        self._warned: set[str] = set()
        self._index: SeekIndex | None = None
        self._scanned = False
        self._position = 0
        self._put_back: Frame | None = None
        self._container, self._track = self._open()
        try:
            self._start()
        except BaseException:
            self._container.close()
            raise

    def _open(self) -> tuple[InputContainer, av.VideoStream]:
        try:
            container = self._connect()
        except av.FFmpegError as error:
            if isinstance(error, PermissionError):
                raise InputError(f"Cannot read {self.name}: {error.strerror}.", "Check its permissions.") from None
            raise self._holds_nothing() from None
        try:
            track = video_of(container, self.name)
        except InputError:
            container.close()
            raise
        if self._used_fps and 2 * self._used_fps <= (track.average_rate or ASSUMED_FPS):
            codec = track.codec_context
            codec.thread_count = codec_threads((codec.width, codec.height), is_most_work=True)
        return container, track

    def _holds_nothing(self) -> InputError:
        return InputError(
            f"{self.name} holds nothing that can be read: it is cut off, damaged, or not a video or picture.",
            "Check that it plays elsewhere. A recording that was never finished needs repair, or a fresh copy.",
        )

    def _start(self) -> None:
        track, container = self._track, self._container
        self._has_timestamps = _has_timestamps(container)
        self.fps = self._frame_rate()
        self._tick_seconds = float(track.time_base or self.frame_seconds)
        # AVI stores no presentation times, and those that FFmpeg makes up for reordered frames are out of order.
        self._stamps_are_made_up = container.format.name == "avi" and track.codec_context.has_b_frames
        self._pictures = TrackPictures(track)
        decoded = self._decoded = self._decode()
        first = next(decoded, None)
        if first is None:
            raise self._holds_nothing()
        self._first_stamp = self._stamp_of(first)
        self.start_seconds = (first.pts or 0) * self._tick_seconds
        """The first frame's time on the file's own clock, which its sound follows."""
        self.size = self._size = self._pictures.picture(first).size
        self.states_pixel_aspect = self._pictures.states_pixel_aspect
        seconds = track.duration * self._tick_seconds if track.duration else (container.duration or 0) / av.time_base
        if "matroska" in container.format.name and seconds > self.start_seconds:
            seconds -= self.start_seconds  # It states its end, and a recorder's later files do not begin at 0.
        self.duration = seconds or None
        self.tags = dict(container.metadata)
        self.frame_count = track.frames or round(seconds / self.frame_seconds) or None
        self.description = describe(track.codec_context.codec.canonical_name, self.size, self.fps)
        self._frames = self._number(chain([first], decoded))

    def _frame_rate(self) -> float | None:
        """Find the rate, and say so where it has to be assumed."""
        track = self._track
        if self._has_timestamps:
            if self._source_fps:
                self._notify(Notice(f"{self.name} has timing of its own, so --source-fps is not used for it."))
            rate = track.average_rate or track.guessed_rate
            return float(rate) if rate else None
        # The track's rate is FFmpeg's own default here. Only the codec's headers may know better.
        stated = self._source_fps or track.codec_context.framerate
        if stated and stated <= _MOST_FPS:
            return float(stated)
        self._warn(
            "timing",
            f"has no timing, so its times assume {ASSUMED_FPS} FPS. Give its real rate with --source-fps.",
        )
        return ASSUMED_FPS

    def _stamp_of(self, frame: av.VideoFrame) -> int | None:
        if not self._has_timestamps:
            return None
        return frame.dts if self._stamps_are_made_up else frame.pts

    def _new_clock(self) -> FrameClock:
        return FrameClock(self._tick_seconds, self.frame_seconds, self._first_stamp)

    def _warn(self, topic: str, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._notify(Notice(f"{self.name} {text}", "warning"))

    def _packets(self, container: InputContainer) -> Iterator[av.Packet[av.VideoStream]]:
        """The video's packets from where the container stands, with a warning if they end before they should."""
        track = container.streams[self._track.index]
        is_mp4 = "mp4" in container.format.name
        end_seconds, cut_off = None, False
        try:
            for packet in packets_of(container):
                if self._closed:
                    return
                if packet.pts is not None and packet.time_base:
                    seconds = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    end_seconds = seconds if end_seconds is None else max(end_seconds, seconds)
                if packet.stream_index == track.index:
                    cut_off = packet.is_corrupt
                    if not (cut_off and is_mp4):
                        yield packet
        except av.FFmpegError as error:
            # FFmpeg takes the plain end of an HTTP answer without a stated length for an error.
            cut_off = cut_off or not (error.errno == errno.EIO and self.path is None and container.size is None)
        if is_mp4 and track.index_entries:
            last = track.index_entries[len(track.index_entries) - 1]
            cut_off = cut_off or (container.size is not None and last.pos + last.size > container.size)
        elif container.format.name == "avi" and end_seconds is not None:
            cut_off = cut_off or track.frames * self._tick_seconds - end_seconds > 0.5 + self.frame_seconds
        elif container.duration and end_seconds is not None:
            cut_off = cut_off or container.duration / av.time_base - end_seconds > 0.5 + self.frame_seconds
        if cut_off and end_seconds is not None:
            self._warn("end", "is cut off: only the frames that it still holds are used.")

    def _decode(self) -> Generator[av.VideoFrame]:
        decoder = TrackDecoder(self._track)
        for packet in chain(self._packets(self._container), [None]):
            try:
                yield from decoder.decode(packet)
            except av.FFmpegError:
                self.skipped["damaged"] += 1

    def _number(self, decoded: Iterator[av.VideoFrame]) -> Iterator[Frame]:
        clock, position = self._new_clock(), 0
        for frame in decoded:
            if self.skipped["damaged"] or frame.is_corrupt:
                self._warn("damage", "is damaged in places: some frames are missing or spoilt.")
                self._scan()  # Later frames keep their own numbers, so that a seek finds the same ones.
            stamp = self._stamp_of(frame)
            if self._index and stamp is not None:
                position = max(position, self._index.position_of(stamp))
            picture = fitted(self._pictures.picture(frame), self._size)
            yield Frame(picture, self.name, position, clock.time_of(stamp), widening=self.widening(picture.size))
            position += 1

    def _scan(self) -> SeekIndex | None:
        if not self._scanned:
            self._scanned = True
            if self._first_stamp is not None and not self._stamps_are_made_up and self._can_reopen:
                with suppress(av.FFmpegError), closing(self._connect()) as container:
                    self._index = SeekIndex.scan(self._packets(container), self._first_stamp)
            if self._index:
                self.frame_count = len(self._index.frames)
                last_seconds = (self._index.frames[-1] - self._index.frames[0]) * self._tick_seconds
                self.duration = last_seconds + self.frame_seconds
        return self._index

    @property
    def _can_reopen(self) -> bool:
        return self.path is None or self.path.is_file()

    @cached_property
    def _times(self) -> list[float]:
        """For a video without usable timestamps: each frame's time, from one pass of decoding."""
        with VideoSource(self.name, self._connect, ignore, self.path, self._source_fps) as twin:
            times = [frame.time for frame in takewhile(lambda _: not self._closed, twin)]
        self.frame_count = len(times)
        return times

    def sound_at(self, seconds: float) -> tuple[Path, float] | None:
        return (self._sound_from, self.start_seconds + seconds) if self._sound_from else None

    def read(self) -> Frame | None:
        with self._lock:
            frame = None if self._closed else self._put_back or next(self._frames, None)
            self._put_back = None
            if frame is not None:
                self._position = frame.index + 1
            return frame

    def seek(self, position: int) -> None:
        with self._lock:
            if self._closed:
                return
            position = max(0, position)
            index = self._scan()
            if index:
                position = min(position, len(index.frames) - 1)
                keyframe = index.keyframe_before(position)
                is_just_ahead = self._position <= position and index.position_of(keyframe) <= self._position
                if not is_just_ahead:
                    self._jump(keyframe, position)
            elif position < self._position:
                self._rewind()
            if not self._advance(position) and self._position > 0 and not self._closed:
                last = self._position - 1
                self._rewind()
                self._advance(last)

    def _jump(self, keyframe: int, position: int) -> None:
        """Go to a frame at or before `position` from which decoding is clean."""
        for margin_seconds in _SEEK_MARGINS_SECONDS if position else ():
            # A demuxer that is left suspended keeps PyAV's timeout running, which would end the seek at once.
            self._decoded.close()
            try:
                self._container.seek(keyframe - round(margin_seconds / self._tick_seconds), stream=self._track)
            except av.FFmpegError:
                continue
            damaged_before = self.skipped["damaged"]
            decoded = self._decoded = self._decode()
            first = next((frame for frame in decoded if frame.pts is not None and frame.pts >= keyframe), None)
            self.skipped["damaged"] = damaged_before
            if first is not None and first.pts == keyframe:
                self._frames, self._put_back = self._number(chain([first], decoded)), None
                return
        self._rewind()

    def _rewind(self) -> None:
        if not self._can_reopen:
            raise InputError(f"Cannot go back in {self.name}: it is a pipe, or is gone.", "Open it again.")
        old = self._container
        self._container, self._track = self._open()
        old.close()
        self._pictures = TrackPictures(self._track)
        self._decoded = self._decode()
        self._frames, self._put_back = self._number(self._decoded), None
        self._position = 0

    def _advance(self, position: int) -> bool:
        """Decode up to a frame and put it back. Past the end, put back the last one. False if there was none."""
        frame = self._put_back
        if frame is None or frame.index < position:
            for frame in self._frames:
                if frame.index >= position:
                    break
        if frame is None:
            return False
        self._put_back = frame
        self._position = frame.index
        return True

    def position_at(self, seconds: float) -> int:
        with self._lock:
            if self._closed:
                return 0
            index = self._scan()
            if index:
                return index.position_of(index.frames[0] + (seconds + 1e-6) / self._tick_seconds)
            return max(0, bisect_right(self._times, seconds + 1e-6) - 1)

    @property
    def position(self) -> int:
        return self._position

    def close(self) -> None:
        self._closed = True
        # A read that is stuck on a dead disk or server keeps the container, which is freed along with this source.
        if self._lock.acquire(timeout=0.8):
            try:
                self._decoded.close()
                self._frames, self._put_back = iter(()), None
                self._container.close()
            finally:
                self._lock.release()


def _has_timestamps(container: InputContainer) -> bool:
    """False for a bare stream of H.264, H.265 or JPEGs, for which FFmpeg makes times up."""
    is_bare = container.format.flags & _AVFMT_NOTIMESTAMPS
    return not is_bare and container.format.name not in ("image2", "jpeg_pipe")
