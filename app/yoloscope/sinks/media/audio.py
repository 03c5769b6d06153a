"""Carries a video file's sound over into its annotated copy."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from av.container import InputContainer, OutputContainer

from yoloscope.sources.containers import open_file, packets_of

_RATE = 48000


class AudioTrack:
    """Copies AAC as it is, and converts anything else to AAC, which every browser plays."""

    def __init__(self, path: Path, original: InputContainer, track: av.AudioStream, output: OutputContainer) -> None:
        self._path, self._original = path, original
        self._output = output
        self._track = track
        decoder = track.codec_context
        self._layout = "mono" if decoder.channels == 1 else "stereo"
        self._copies = decoder.name == "aac" and bool(decoder.extradata)
        if self._copies:
            self._copy = output.add_stream_from_template(track)
        else:
            self._copy = output.add_stream("aac", _RATE, layout=self._layout)
            self._copy.codec_context.bit_rate = 128_000
        self._resampler = av.AudioResampler("fltp", self._layout, _RATE)
        self._packets: Iterator[av.Packet[av.AudioStream]] = self._read()
        self._waiting: av.Packet[av.AudioStream] | None = None
        self._shift_seconds = 0.0
        self._from_seconds = 0.0
        self._last_seconds = -1.0
        self._samples = 0

    @classmethod
    def of(cls, path: Path, output: OutputContainer) -> Self | None:
        original = open_file(path)
        track = _sound_of(original)
        if track:
            return cls(path, original, track, output)
        original.close()
        return None

    def _read(self) -> Iterator[av.Packet[av.AudioStream]]:
        try:
            for packet in packets_of(self._original, self._track):
                if packet.pts is not None and not packet.is_corrupt:
                    yield packet
        except av.FFmpegError:
            return  # The video's reader reports a file that is cut off.

    def _go_on_in(self, path: Path) -> bool:
        """Change to a recording's next file. False if that has no sound that fits the copy."""
        original = open_file(path)
        track = _sound_of(original)
        if track is None or (self._copies and track.codec_context.extradata != self._track.codec_context.extradata):
            original.close()
            return False
        self._original.close()
        self._path, self._original, self._track = path, original, track
        self._packets = self._read()
        return True

    def seek(self, path: Path, file_seconds: float, output_seconds: float) -> None:
        """Go on from this time of a file, which is that time of the copy."""
        if path != self._path and not self._go_on_in(path):
            self._packets, self._waiting = iter(()), None
            return
        self._shift_seconds = output_seconds - file_seconds
        self._from_seconds = output_seconds
        start_seconds = (self._original.start_time or 0) / av.time_base
        if self._waiting is not None or self._last_seconds >= 0 or file_seconds > start_seconds + 2:
            self._waiting = None
            try:
                self._original.seek(round(max(start_seconds, file_seconds - 1.5) * av.time_base))
            except av.FFmpegError:
                return
            self._packets = self._read()

    def copy_until(self, output_seconds: float) -> None:
        tick = self._track.time_base or Fraction(1, _RATE)
        while (packet := self._waiting or next(self._packets, None)) is not None:
            stamp = (packet.pts or 0) + round(self._shift_seconds / tick)
            seconds = float(stamp * tick)
            self._waiting = packet if seconds >= output_seconds else None
            if self._waiting is not None:
                return
            if seconds < self._from_seconds or seconds <= self._last_seconds:
                continue
            self._last_seconds = seconds
            if self._copies:
                packet.pts = packet.dts = stamp
                packet.stream = self._copy
                self._output.mux(packet)
            else:
                self._convert(packet, seconds)

    def _convert(self, packet: av.Packet[av.AudioStream], seconds: float) -> None:
        # Counting samples keeps the sound seamless. Only a real gap or overlap moves the count.
        if seconds - self._samples / _RATE > 0.1:
            self._samples = round(seconds * _RATE)
        elif self._samples / _RATE - seconds > 0.1:
            return
        try:
            frames = self._track.codec_context.decode(packet)
        except av.FFmpegError:
            return
        for frame in frames:
            frame.pts = None
            try:
                converted = self._resampler.resample(frame)
            except ValueError:  # Broadcasts switch between stereo and surround.
                self._resampler = av.AudioResampler("fltp", self._layout, _RATE)
                converted = self._resampler.resample(frame)
            for piece in converted:
                piece.pts, piece.time_base = self._samples, Fraction(1, _RATE)
                self._samples += piece.samples
                self._encode(piece)

    def _encode(self, frame: av.AudioFrame | None) -> None:
        # The encoder's run-in lies before 0, and would push the picture later.
        self._output.mux([packet for packet in self._copy.encode(frame) if (packet.pts or 0) >= 0])

    def finish(self, output_seconds: float) -> None:
        self.copy_until(output_seconds)
        if not self._copies:
            self._encode(None)

    def close(self) -> None:
        self._original.close()


def _sound_of(container: InputContainer) -> av.AudioStream | None:
    playable = (track for track in container.streams.audio if track.codec_context and track.codec_context.sample_rate)
    return next(playable, None)
