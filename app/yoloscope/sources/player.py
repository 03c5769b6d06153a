"""Decides which frame of a source comes next, and when."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from yoloscope.results import Frame, Playback
from yoloscope.sources.clock import Clock
from yoloscope.sources.source import SeekableSource, Source

SLIDE_SECONDS = 2.0
_CATCH_UP_SECONDS = 0.25
"""The longest that late frames are passed over before one is shown anyway."""
_SEEK_WHEN_BEHIND_SECONDS = 2.0


@dataclass(frozen=True)
class _ReadFrame:
    """A frame, with where playback stood when it was read."""

    frame: Frame
    position: int
    jumps: int
    laps: int
    read_ms: float = 0.0


@dataclass(frozen=True)
class _Seek:
    position: int
    seconds: float = 0.0
    """From the frame in hand. If it is not zero, it counts instead of the position."""
    is_new_lap: bool = False


class Player(Source):
    """Wraps a source, and hands out the frame that is due as a camera does its newest.

    Its methods may be called from any thread, and return at once. After a failure it pauses, and can still seek.
    """

    def __init__(self, source: Source, *, changed: Callable[[], None], failed: Callable[[Exception], None]) -> None:
        super().__init__()
        self.source = source
        self.name, self.kind, self.size, self.fps = source.name, source.kind, source.size, source.fps
        self.playing = source.kind != "pictures"
        self.loop = False
        self.speed = 1.0
        self.every_frame = False
        """Slow down instead of skipping, as counting needs. A live source cannot."""
        self.slowed = 0
        """Frames that were late for that reason."""
        self.at_end = False
        self._failed = failed
        self._thread = threading.Thread(target=self._play, name="yoloscope-player", daemon=True)
        self._due: Frame | None = None
        self._rested = self._has_idled = False
        self._laps = 0
        self._seekable = source if isinstance(source, SeekableSource) else None
        self._changed = changed
        self._orders = threading.Condition()
        self._seek: _Seek | None = None
        self._stale = False
        self._suspended = False
        self._waiting = False
        self._stopped = False
        self._clock: Clock | None = None
        self._held: _ReadFrame | None = None
        self._upcoming: _ReadFrame | None = None
        self._position = 0
        self._jumps = 0
        self._serial = 0
        self._withdrawn_serial = 0
        self._is_just_paused = False
        self._busy_count: int | None = None

    @property
    def paced(self) -> bool:
        return True

    @property
    def ended(self) -> bool:
        return self._stopped

    def start(self) -> None:
        self._thread.start()

    def wait(self, timeout: float | None = None) -> bool:
        with self._orders:
            return self._orders.wait_for(lambda: self._due is not None or self._stopped, timeout)

    def poll(self) -> Frame | None:
        with self._orders:
            frame, self._due = None if self._stopped else self._due, None
            if self._waits_for_reader:
                self._orders.notify_all()
            return frame

    def read(self) -> Frame | None:
        self.wait()
        return self.poll()

    def close(self) -> None:
        with self._orders:
            self._stopped = True
            self._orders.notify_all()
        self.source.close()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    @property
    def seekable(self) -> bool:
        return self._seekable is not None and self.source.frame_count != 1

    @property
    def position(self) -> int:
        """Of the frame in hand, or of the one that was last asked for."""
        return self._position

    @property
    def frame(self) -> Frame | None:
        held = self._held
        return held.frame if held else None

    def set_playing(self, playing: bool) -> None:
        with self._orders:
            if playing and self.at_end and self.seekable:
                self._ask(_Seek(0, is_new_lap=True))
            self._is_just_paused = self.playing and not playing and not self._seek
            self.playing = playing and (self.seekable or (self.source.live and not self.at_end))
            self._interrupt()

    def rest_on(self, frame: Frame) -> None:
        """Just after a pause, go back to the frame on the screen: with a slow model, later ones are under way."""
        with self._orders:
            shown = frame.playback
            if shown and self._is_just_paused and shown.jumps == self._jumps and shown.serial < self._serial:
                self._held = _ReadFrame(frame, shown.position, shown.jumps, shown.laps)
                self._position, self._withdrawn_serial, self._due = shown.position, self._serial, None
                self._rested = True
                self.rerun()
                self._changed()

    def has_withdrawn(self, frame: Frame) -> bool:
        return frame.playback is not None and frame.playback.serial <= self._withdrawn_serial

    def set_speed(self, speed: float) -> None:
        with self._orders:
            self.speed = speed
            self._interrupt()

    def seek(self, position: int) -> None:
        with self._orders:
            self._ask(_Seek(position))

    def step(self, frames: int) -> None:
        """Pause, and move by whole frames."""
        with self._orders:
            self.playing = False
            self._ask(_Seek(self._position + frames))
            self._interrupt()

    def jump(self, seconds: float) -> None:
        with self._orders:
            self._ask(_Seek(self._position, seconds + (self._seek.seconds if self._seek else 0)))

    def rerun(self) -> None:
        """Hand out the frame in hand again, unless another comes first."""
        with self._orders:
            self._stale = True
            self._orders.notify_all()

    def suspend(self, suspended: bool) -> None:
        """Leave the processor to others, without forgetting what was asked for."""
        with self._orders:
            self._suspended = suspended
            self._interrupt()

    def hold(self, waiting: bool) -> None:
        """Keep a file on its frame without pausing it. A live source cannot wait."""
        with self._orders:
            if waiting != self._waiting and not self.source.live:
                self._waiting = waiting
                self._interrupt()

    def _ask(self, seek: _Seek) -> None:
        if self.seekable:
            self._is_just_paused = False
            self._position = max(0, min(seek.position, (self.source.frame_count or seek.position + 1) - 1))
            self._seek, self.at_end = replace(seek, position=self._position), False
            self._interrupt()

    def _interrupt(self) -> None:
        self._clock = self._busy_count = None
        self._orders.notify_all()
        self._changed()

    def _play(self) -> None:
        while self._await_orders():
            with self._orders:
                seek, self._seek = self._seek, None
            try:
                if seek:
                    read = self._sought(seek)
                elif self._wants_next and not (self._stale and self._held and self._waits_for_reader):
                    read = self._newest() if self.source.live else self._when_due()
                else:
                    read = self._held
            except Exception as error:
                self.playing, self.at_end, self._stale = False, True, False
                if not self._stopped:
                    self._failed(error)
                continue
            self._take_in_hand(read, sought=seek is not None)

    def _take_in_hand(self, read: _ReadFrame | None, *, sought: bool) -> None:
        """Hand out what is really due, given the orders that came while `read` was being read."""
        with self._orders:
            self._is_just_paused = self._is_just_paused and not sought
            if read and self._is_just_paused and self._held:
                if read is not self._held and not self.source.live:
                    self._upcoming = read
                read = self._held if self._stale else None
            if read is None and self.at_end:
                read = self._held
            self._stale = self._stale and read is None and not self.at_end
            if read is None:
                return
            if self._due and self._due.picture is not read.frame.picture and self.playing and not sought:
                self.skipped["busy"] += 1
            self._serial += 1
            is_asked_for = sought or read is self._held or not self.playing
            marks = Playback(
                read.position, read.jumps, read.laps, is_asked_for, self.at_end, read.read_ms, self._serial
            )
            self._held, self._due = read, replace(read.frame, playback=marks)
            if not self._seek:
                self._position = read.position
            self._orders.notify_all()

    @property
    def _waits_for_reader(self) -> bool:
        return self.every_frame and not self.source.live

    @property
    def _wants_next(self) -> bool:
        if self._due and self._waits_for_reader:
            return False
        return (self.playing and not self._waiting) or not (self._held or self.at_end)

    def _await_orders(self) -> bool:
        with self._orders:
            while not self._stopped and (self._suspended or not (self._seek or self._stale or self._wants_next)):
                self._has_idled = True
                self._orders.wait()
            return not self._stopped

    def _read(self) -> _ReadFrame | None:
        # A live read mostly waits, so only the thread's own time tells what decoding costs.
        timer = time.thread_time if self.source.live else time.perf_counter
        started = timer()
        if (frame := self.source.read()) is None:
            return None
        position = self._seekable.position - 1 if self._seekable else frame.index
        return _ReadFrame(frame, position, self._jumps, self._laps, (timer() - started) * 1000)

    def _newest(self) -> _ReadFrame | None:
        self._jumps += self._has_idled  # The scene went on unseen.
        self._has_idled = False
        if (read := self._read()) is None:
            self._end()
        with self._orders:
            count = self.source.skipped["busy"]
            if self._busy_count is not None:
                self.skipped["late"] += count - self._busy_count
            self._busy_count = count if self.playing and not self._suspended else None
        return read

    def _sought(self, seek: _Seek) -> _ReadFrame | None:
        source, held = self._seekable, self._held
        assert source
        target = source.position_at(held.frame.time + seek.seconds) if seek.seconds and held else seek.position
        read, self._upcoming = self._upcoming, None
        if read is None or read.position != target:
            source.seek(target)
            read = self._read()
        # Reading passes forwards over a damaged picture, so going back has to reach further.
        while held and 0 < target < held.position and (read is None or read.position >= held.position):
            target -= 1
            source.seek(target)
            read = self._read()
        if read is None:
            self._position = held.position if held else 0
            return None
        if held is None or read.position - held.position not in (0, 1):
            self._jumps += 1
        self._laps += seek.is_new_lap
        self._clock, self._rested = None, False
        return replace(read, jumps=self._jumps, laps=self._laps)

    def _media_seconds(self, read: _ReadFrame) -> float:
        return read.position * SLIDE_SECONDS if self.source.kind == "pictures" else read.frame.time

    def _when_due(self) -> _ReadFrame | None:
        """The next frame, at its time. None at the end, or if an order came first."""
        with self._orders:
            if self._held and self._clock is None:
                self._clock = Clock(self._media_seconds(self._held), time.monotonic(), self.speed)
            clock, held, has_rested, self._rested = self._clock, self._held, self._rested, False
        if has_rested and held and self._seekable:  # Reading had gone further than the frame that the pause kept.
            self._seekable.seek(held.position + 1)
            self._upcoming = None
        read, self._upcoming = self._upcoming or self._read(), None
        if read is None:
            self._end()
            return None
        if clock is None:
            return read
        if self.source.kind != "pictures" and not self.every_frame:
            read = self._caught_up(read, clock)
        with self._orders:
            wait_seconds = clock.seconds_until(self._media_seconds(read), time.monotonic())
            if self._orders.wait_for(lambda: self._stopped or self._clock is not clock, min(wait_seconds, 3600)):
                self._upcoming = read
                return None
            self.slowed += self.every_frame and wait_seconds < -0.02
            if self.every_frame and wait_seconds < -_CATCH_UP_SECONDS:
                self._clock = None  # Or it would race once the model is quicker again.
        return read

    def _caught_up(self, read: _ReadFrame, clock: Clock) -> _ReadFrame:
        """Pass over each frame whose successor is already due."""
        first, started, read_ms = read, time.monotonic(), read.read_ms
        interval_seconds = 1 / (self.source.fps or 25)
        if self._seekable and clock.seconds_until(read.frame.time, started) < -_SEEK_WHEN_BEHIND_SECONDS:
            self._seekable.seek(max(read.position + 1, self._seekable.position_at(clock.reading(started))))
        while clock.reading(now := time.monotonic()) > read.frame.time + interval_seconds and self._clock is clock:
            if (read is not first and now - started > _CATCH_UP_SECONDS) or (following := self._read()) is None:
                break
            read = following
        self.skipped["late"] += read.position - first.position
        return replace(read, read_ms=read_ms + (time.monotonic() - started) * 1000)

    def _end(self) -> None:
        with self._orders:
            if self._seek:
                return
            if self.loop and self.seekable and self._held:
                # The last frame gets its time on screen too.
                rest_seconds = SLIDE_SECONDS if self.source.kind == "pictures" else 1 / (self.source.fps or 25)
                if not self._orders.wait_for(
                    lambda: self._stopped or self._seek or not self.playing, rest_seconds / self.speed
                ):
                    self._ask(_Seek(0, is_new_lap=True))
                return
            self.playing, self.at_end = False, True
            self._interrupt()
