"""Decodes a video track, and goes on after a lost H.265 frame."""

from __future__ import annotations

from contextlib import suppress

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from yoloscope.imaging.decoded import planes_of

_BLOCK_PIXELS = 8
_FLAT_GREY_LEVELS = 3
_MARGIN_BLOCKS = 3


class TrackDecoder:
    """Conceals lost H.265 frames, as FFmpeg does only for H.264. Make a new one after a seek.

    FFmpeg puts flat grey in a lost frame's place, so all that is predicted from it is grey up to the next keyframe.
    We paint the last picture over the grey, in the decoder's own buffer, from which later frames are then predicted.
    """

    def __init__(self, track: av.VideoStream) -> None:
        self._codec = track.codec_context
        self.conceals = self._codec.name == "hevc"
        """Whether the frames that it gives as `is_corrupt` have been made fit to use."""
        if self.conceals:
            self._codec.flags |= av.codec.context.Flags.output_corrupt
        self._last: av.VideoFrame | None = None

    def decode(self, packet: av.Packet[av.VideoStream] | None) -> list[av.VideoFrame]:
        """Give the frames that a packet completes. None ends the track."""
        frames = self._codec.decode(packet)
        if not self.conceals:
            return frames
        if packet is not None and any(frame.is_corrupt for frame in frames):
            frames += self._frames_in_flight()
        usable = []
        for frame in frames:
            if not frame.is_corrupt:
                self._last = frame
            elif not self._conceal(frame):
                continue
            usable.append(frame)
        return usable

    def _frames_in_flight(self) -> list[av.VideoFrame]:
        """Push out the frames that other threads hold, so that they are painted before the next is predicted."""
        frames = []
        for _ in range(self._codec.thread_count - 1):
            with suppress(av.FFmpegError):
                frames += self._codec.decode(av.Packet(b"\0"))
        return frames

    def _conceal(self, frame: av.VideoFrame) -> bool:
        """Paint over a frame's grey. False if there is no picture to paint with, as before the first keyframe."""
        last = self._last
        if last is None or (last.width, last.height, last.format.name) != (
            frame.width,
            frame.height,
            frame.format.name,
        ):
            return False
        distance, last_distance = _distance_from_grey(frame), _distance_from_grey(last)
        if self._codec.has_b_frames:
            # Reordered frames come out after others were predicted from them, so the grey stays and blends in.
            is_lost = (distance <= last_distance).astype(np.uint8)
        else:
            turned_grey = (distance <= _FLAT_GREY_LEVELS) & (last_distance > 2 * _FLAT_GREY_LEVELS)
            margin = np.ones((2 * _MARGIN_BLOCKS + 1, 2 * _MARGIN_BLOCKS + 1), np.uint8)
            is_lost = np.asarray(cv2.dilate(turned_grey.astype(np.uint8), margin), np.uint8)
            self._last = frame
        for plane, last_plane in zip(planes_of(frame), planes_of(last), strict=True):
            where = cv2.resize(is_lost, plane.shape[::-1], interpolation=cv2.INTER_NEAREST)
            np.copyto(plane, last_plane, where=where.astype(np.bool_))
        return True


def _distance_from_grey(frame: av.VideoFrame) -> NDArray[np.float32]:
    """Measure how far each block is from middle grey, in levels of 8 bits, summed over the planes."""
    blocks = max(1, frame.width // _BLOCK_PIXELS), max(1, frame.height // _BLOCK_PIXELS)
    bits = frame.format.components[0].bits
    distance = np.zeros(blocks[::-1], np.float32)
    for plane in planes_of(frame):
        deviation = cv2.absdiff(plane, np.full_like(plane, 1 << (bits - 1)))
        distance += cv2.resize(deviation, blocks, interpolation=cv2.INTER_AREA) / (1 << (bits - 8))
    return distance
