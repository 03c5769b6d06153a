"""Decides which frame of a source the window gets next, and when."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from yoloscope.results import Frame, Playback
from yoloscope.sources.live import LiveSource
from yoloscope.sources.source import SeekableSource, Source

SPEEDS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 4.0, 8.0)
SLIDE_SECONDS = 2.0
_CATCH_UP_SECONDS = 0.25
"""The longest that late frames are passed over before one is shown anyway."""
_SEEK_WHEN_BEHIND_SECONDS = 2.0


def next_speed(speed: float, steps: int) -> float:
    nearest = min(range(len(SPEEDS)), key=lambda index: abs(SPEEDS[index] - speed))
    return SPEEDS[max(0, min(nearest + steps, len(SPEEDS) - 1))]


@dataclass(frozen=True)
class PlaybackClock:
    """It showed `media_seconds` at the moment `set_at`, and has run at `speed` since."""

    media_seconds: float
    set_at: float
    speed: float

    def reading(self, now: float) -> float:
        return self.media_seconds + (now - self.set_at) * self.speed

    def seconds_until(self, media_seconds: float, now: float) -> float:
        """Real seconds. Negative for a time that has passed."""
        return (media_seconds - self.reading(now)) / self.speed


@dataclass(frozen=True)
class _ReadFrame:
    """A frame, with where playback stood when it was read."""

    frame: Frame
    position: int
    breaks: int
    laps: int
    read_ms: float = 0.0


@dataclass(frozen=True)
class _Seek:
    position: int
    seconds: float = 0.0
    """From the frame in hand. If it is not zero, it counts instead of the position."""
    is_new_lap: bool = False
    time: float | None = None
    """From the start of the video. If it is given, it counts instead of the position."""


class Player(Source):
    """Wraps a source so that it can be paused, and hands out the frame that is due as a camera does its newest.

    Its methods may be called from any thread, and return at once. `open_player` gives the kind that suits a source.
    """

    def __init__(self, source: Source, changed: Callable[[], None]) -> None:
        super().__init__()
        self.source = source
        self.name, self.kind, self.size, self.fps = source.name, source.kind, source.size, source.fps
        self.aspect = source.aspect
        self.playing = source.kind != "pictures"
        self.loop = False
        self.speed = 1.0
        self.every_frame = False
        """Slow down instead of skipping, as counting needs. A live source cannot."""
        self.slowed = 0
        """Frames that were late for that reason."""
        self.at_end = False
        self._changed = changed
        self._orders = threading.Condition()
        self._held: _ReadFrame | None = None
        """The frame in hand: the last that was handed out."""
        self._seek: _Seek | None = None
        self._is_rerun_wanted = False
        self._is_suspended = False
        self._is_stopped = False
        self._is_just_paused = False
        self._position = 0
        self._time = 0.0
        self._breaks = 0
        self._serial = 0
        self._withdrawn_serial = 0

    @property
    def paced(self) -> bool:
        return True

    @property
    def ended(self) -> bool:
        return self._is_stopped

    @property
    def is_silent(self) -> bool:
        return self.source.is_silent

    @property
    def seekable(self) -> bool:
        return isinstance(self.source, SeekableSource) and self.source.frame_count != 1

    @property
    def position(self) -> int:
        """Of the frame in hand, or of the one that was last asked for."""
        return self._position

    @property
    def time(self) -> float:
        """Of the frame in hand, or the one that `seek_time` last asked for."""
        return self._time

    @property
    def serial(self) -> int:
        """How many frames it has handed out."""
        return self._serial

    @property
    def frame(self) -> Frame | None:
        held = self._held
        return held.frame if held else None

    def start(self) -> None:
        """Begin to hand out frames."""

    def read(self) -> Frame | None:
        frame = None
        while frame is None and not self.ended:
            self.wait(0.25)
            frame = self.poll()
        return frame

    def close(self) -> None:
        with self._orders:
            self._is_stopped = True
            self._orders.notify_all()
        self.source.close()

    def set_playing(self, playing: bool) -> None:
        with self._orders:
            if playing and self.at_end and self.seekable:
                self._ask(_Seek(0, is_new_lap=True))
            self._is_just_paused = self.playing and not playing and not self._seek
            self.playing = playing and (self.seekable or self.live)
            self._interrupt()

    def rest_on(self, frame: Frame) -> None:
        """Just after a pause, go back to the frame on the screen: with a slow model, later ones are under way."""
        with self._orders:
            shown, held = frame.playback, self._held
            if not (shown and held and self._is_just_paused):
                return
            if frame.follows_break(held.breaks) or shown.serial == self._serial:
                return
            self._held = _ReadFrame(frame, shown.position, frame.breaks, shown.laps)
            self._position, self._withdrawn_serial = shown.position, self._serial
            self._go_back()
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

    def seek_time(self, seconds: float) -> None:
        with self._orders:
            self._time = seconds
            self._ask(_Seek(self._position, time=seconds))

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
            self._is_rerun_wanted = True
            self._orders.notify_all()

    def suspend(self, suspended: bool) -> None:
        """Leave the processor to others, without forgetting what was asked for."""
        with self._orders:
            self._is_suspended = suspended
            self._interrupt()

    def hold(self, waiting: bool) -> None:
        """Keep a file on its frame without pausing it. A live source cannot wait."""

    def watch(self, on_frame: Callable[[], None]) -> None:
        """Have a live source call this at each of its frames, which `peek` then gives."""

    def peek(self) -> Frame | None:
        """Give a live source's newest frame, which may never be handed out."""
        return None

    def _ask(self, seek: _Seek) -> None:
        if self.seekable:
            self._is_just_paused = False
            self._position = max(0, min(seek.position, (self.source.frame_count or seek.position + 1) - 1))
            self._seek, self.at_end = replace(seek, position=self._position), False
            self._interrupt()

    def _interrupt(self) -> None:
        """Wake whoever waits, since an order has come."""
        self._orders.notify_all()
        self._changed()

    def _go_back(self) -> None:
        """Forget what was read after the frame in hand."""

    def _hand_out(self, read: _ReadFrame, *, is_asked_for: bool) -> Frame:
        """Take a frame in hand, and return it with the marks of playback."""
        self._held, self._is_rerun_wanted = read, False
        self._serial += 1
        if not self._seek:
            self._position, self._time = read.position, read.frame.time
        marks = Playback(read.position, read.laps, is_asked_for, self.at_end, self._serial)
        return replace(read.frame, playback=marks, breaks=read.breaks, read_ms=read.read_ms)


def open_player(source: Source, *, changed: Callable[[], None], failed: Callable[[Exception], None]) -> Player:
    """`failed` hears of a file that cannot be read on. A live source raises its outages to its reader, as ever."""
    return _LivePlayer(source, changed) if isinstance(source, LiveSource) else _FilePlayer(source, changed, failed)


class _LivePlayer(Player):
    """Takes a frame from its source only when someone asks, so that a JPEG which nobody uses is not decoded."""

    source: LiveSource

    def __init__(self, source: LiveSource, changed: Callable[[], None]) -> None:
        super().__init__(source, changed)
        self._skips_seen: tuple[int, int] | None = None
        """The source's busy and overtaken frames at the last read. None after a pause, whose frames are not missed."""

    @property
    def _wants_next(self) -> bool:
        return not self._is_suspended and (self.playing or self._held is None)

    @property
    def _has_rerun(self) -> bool:
        return self._is_rerun_wanted and self._held is not None and not self._is_suspended

    def wait(self, timeout: float) -> bool:
        with self._orders:
            if not self._orders.wait_for(lambda: self._wants_next or self._has_rerun or self._is_stopped, timeout):
                return False
            if self._has_rerun or self._is_stopped:
                return True
        return self.source.wait(timeout)

    def poll(self) -> Frame | None:
        self.source.most_fps = self.most_fps
        started = time.thread_time()
        frame = self.source.poll() if self._wants_next else None
        with self._orders:
            if frame and self._wants_next:
                self._count_skips()
                read_ms = (time.thread_time() - started) * 1000
                read = _ReadFrame(frame, frame.index, frame.breaks + self._breaks, 0, read_ms)
                return self._hand_out(read, is_asked_for=not self.playing)
            if self._held and self._has_rerun and not self._is_stopped:
                return self._hand_out(self._held, is_asked_for=True)
            return None

    def watch(self, on_frame: Callable[[], None]) -> None:
        self.source.on_frame = on_frame

    def peek(self) -> Frame | None:
        frame = self.source.peek() if self._wants_next else None
        return frame and replace(frame, breaks=frame.breaks + self._breaks)

    def reconnect(self) -> None:
        self.source.reconnect()

    def _interrupt(self) -> None:
        if self._skips_seen and not self._wants_next:
            self._skips_seen = None
            self._breaks += 1  # The scene goes on unseen.
        super()._interrupt()

    def _count_skips(self) -> None:
        """Tell the frames that waited for the model from those that the decoder was too late for."""
        busy, overtaken = self.source.skipped["busy"], self.source.overtaken
        if self._skips_seen:
            waited = overtaken - self._skips_seen[1]
            self.skipped["busy"] += waited
            self.skipped["late"] += busy - self._skips_seen[0] - waited
        self._skips_seen = busy, overtaken


class _FilePlayer(Player):
    """Reads on a thread of its own, by a clock. After a failure it pauses, and can still seek."""

    def __init__(self, source: Source, changed: Callable[[], None], failed: Callable[[Exception], None]) -> None:
        super().__init__(source, changed)
        self._failed = failed
        self._seekable = source if isinstance(source, SeekableSource) else None
        self._thread = threading.Thread(target=self._play, name="yoloscope-player", daemon=True)
        self._due: Frame | None = None
        self._upcoming: _ReadFrame | None = None
        self._clock: PlaybackClock | None = None
        self._is_on_hold = False
        self._has_gone_back = False
        self._laps = 0

    def start(self) -> None:
        self._thread.start()

    def wait(self, timeout: float) -> bool:
        with self._orders:
            return self._orders.wait_for(lambda: self._due is not None or self._is_stopped, timeout)

    def poll(self) -> Frame | None:
        with self._orders:
            frame, self._due = self._due, None
            if self.every_frame:
                self._orders.notify_all()
        if frame is None or frame.playback is None or self._is_stopped:
            return None
        return frame if frame.playback.paused or frame.playback.ended or self._is_due(frame.time) else None

    def close(self) -> None:
        super().close()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join()

    def hold(self, waiting: bool) -> None:
        with self._orders:
            if waiting != self._is_on_hold:
                self._is_on_hold = waiting
                self._interrupt()

    def _interrupt(self) -> None:
        self._clock = None
        super()._interrupt()

    def _go_back(self) -> None:
        self._due, self._has_gone_back = None, True

    def _play(self) -> None:
        while self._await_orders():
            with self._orders:
                seek, self._seek = self._seek, None
            reruns_first = self._is_rerun_wanted and self._held is not None and self.every_frame
            try:
                if seek:
                    read = self._sought(seek)
                elif self._wants_next and not reruns_first:
                    read = self._when_due()
                else:
                    read = self._held
            except Exception as error:
                self.playing, self.at_end, self._is_rerun_wanted = False, True, False
                if not self._is_stopped:
                    self._failed(error)
                continue
            self._make_due(read, sought=seek is not None)

    def _make_due(self, read: _ReadFrame | None, *, sought: bool) -> None:
        """Hand out what is really due, given the orders that came while `read` was being read."""
        with self._orders:
            if sought:
                self._is_just_paused = False
            if read and self._is_just_paused and self._held:
                if read is not self._held:
                    self._upcoming = read
                read = self._held if self._is_rerun_wanted else None
            if read is None and self.at_end:
                read, self._is_rerun_wanted = self._held, False
            if read is None:
                return
            if self._due and self._due.picture is not read.frame.picture and self.playing and not sought:
                self.skipped["busy"] += 1
            self._due = self._hand_out(read, is_asked_for=sought or read is self._held or not self.playing)
            self._orders.notify_all()

    @property
    def _wants_next(self) -> bool:
        if self._due and self.every_frame:
            return False
        return (self.playing and not self._is_on_hold) or not (self._held or self.at_end)

    def _await_orders(self) -> bool:
        """Wait until there is something to read or to hand out. False once it is closed."""

        def has_work() -> bool:
            return not self._is_suspended and bool(self._seek or self._is_rerun_wanted or self._wants_next)

        with self._orders:
            self._orders.wait_for(lambda: self._is_stopped or has_work())
            return not self._is_stopped

    def _read(self) -> _ReadFrame | None:
        started = time.perf_counter()
        frame = self.source.read()
        if frame is None:
            return None
        position = self._seekable.position - 1 if self._seekable else frame.index
        return _ReadFrame(frame, position, self._breaks, self._laps, (time.perf_counter() - started) * 1000)

    def _sought(self, seek: _Seek) -> _ReadFrame | None:
        source, held = self._seekable, self._held
        assert source
        target = source.position_at(held.frame.time + seek.seconds) if seek.seconds and held else seek.position
        if seek.time is not None:
            target = source.position_at(seek.time)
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
            self._breaks += 1
        self._laps += seek.is_new_lap
        self._clock, self._has_gone_back = None, False
        return replace(read, breaks=self._breaks, laps=self._laps)

    def _media_seconds(self, read: _ReadFrame) -> float:
        return read.position * SLIDE_SECONDS if self.source.kind == "pictures" else read.frame.time

    def _when_due(self) -> _ReadFrame | None:
        """The next frame, at its time. None at the end, or if an order came first."""
        with self._orders:
            if self._held and self._clock is None:
                self._clock = PlaybackClock(self._media_seconds(self._held), time.monotonic(), self.speed)
            clock, held, has_gone_back, self._has_gone_back = self._clock, self._held, self._has_gone_back, False
        if has_gone_back and held and self._seekable:  # Reading had gone further than the frame that the pause kept.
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
            if self._orders.wait_for(lambda: self._is_stopped or self._clock is not clock, min(wait_seconds, 3600)):
                self._upcoming = read
                return None
            self.slowed += self.every_frame and wait_seconds < -0.02
            if self.every_frame and wait_seconds < -_CATCH_UP_SECONDS:
                self._clock = None  # Or it would race once the model is quicker again.
        return read

    def _caught_up(self, read: _ReadFrame, clock: PlaybackClock) -> _ReadFrame:
        """Pass over each frame whose successor is already due."""
        first, started, read_ms = read, time.monotonic(), read.read_ms
        if self._seekable and clock.seconds_until(read.frame.time, started) < -_SEEK_WHEN_BEHIND_SECONDS:
            self._seekable.seek(max(read.position + 1, self._seekable.position_at(clock.reading(started))))
        while clock.reading(time.monotonic()) > read.frame.time + self.frame_seconds and self._clock is clock:
            if read is not first and time.monotonic() - started > _CATCH_UP_SECONDS:
                break
            following = self._read()
            if following is None:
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
                rest_seconds = SLIDE_SECONDS if self.source.kind == "pictures" else self.frame_seconds
                if not self._orders.wait_for(
                    lambda: self._is_stopped or self._seek or not self.playing, rest_seconds / self.speed
                ):
                    self._ask(_Seek(0, is_new_lap=True))
                return
            self.playing, self.at_end = False, True
            self._interrupt()
