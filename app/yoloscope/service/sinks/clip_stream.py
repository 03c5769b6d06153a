"""Receives a camera's second stream, `clips_from`, whose packets are only copied into clips."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

import av

from yoloscope.errors import Cancelled, InputError, Notice
from yoloscope.pipeline.health import Problem
from yoloscope.pipeline.pipeline import Pipeline
from yoloscope.pipeline.supervisor import Supervisor
from yoloscope.sources.containers import packets_of, video_of
from yoloscope.sources.network.connection import reason_of
from yoloscope.sources.network.opening import connect_stream
from yoloscope.sources.network.stream import Connection, seconds_of
from yoloscope.sources.network.tap import COPIED_CODECS, CodedPacket, PacketTap
from yoloscope.sources.network.timing import Pacer
from yoloscope.system.threads import BackgroundCall

_NAME = "`clips_from`"
"""Messages never have its address, since a key in a path can read as a word."""


class ClipStream:
    """Hands each packet to `listener`. While the stream is down, that is a problem in its camera's health."""

    def __init__(
        self, address: str, listener: Callable[[CodedPacket], None], camera: Pipeline, supervisor: Supervisor
    ) -> None:
        self._address, self._camera, self._supervisor = address, camera, supervisor
        self._tap = PacketTap(COPIED_CODECS)
        self._tap.listen(listener)
        self._is_down = False
        self._closing = threading.Event()
        self._receiving = BackgroundCall("clips_from", self._receive_until_closed)

    def _receive_until_closed(self) -> None:
        connect = partial(connect_stream, self._address, _NAME)
        failures = 0
        with suppress(Cancelled):
            while True:
                connection, failures = self._supervisor.keep_trying(
                    self._address, connect, self._closing, self._note_down, failures
                )
                try:
                    with closing(connection):
                        self._receive(connection)
                except Exception as error:
                    self._note_down(error)
                failures += 1

    def _receive(self, connection: Connection) -> None:
        """Return on closing, and raise when the stream ends."""
        container = connection.container
        video = container and video_of(container, _NAME)
        if not container or not video or video.codec_context.name not in COPIED_CODECS:
            raise InputError(f"{_NAME} is neither H.264 nor H.265.", "Set the camera to one of those.")
        self._tap.reset()
        pacer = Pacer()
        reason = "the sender closed it"
        try:
            with closing(packets_of(container, video)) as packets:
                for packet in packets:
                    if self._closing.is_set():
                        return
                    self._tap.add(packet, pacer.due_at(seconds_of(packet), time.monotonic()), is_early=False)
                    if self._is_down and packet.is_keyframe:
                        self._note_back()
        except av.FFmpegError as error:
            reason = reason_of(error)
        raise InputError(f"{_NAME} broke off: {reason}.", "Check the network and the camera.")

    def _note_down(self, error: Exception) -> None:
        if not self._closing.is_set():
            self._is_down = True
            self._camera.health.note(Problem.of("clips", error, "Clips are made from the analysed stream for now."))

    def _note_back(self) -> None:
        self._is_down = False
        self._camera.health.resolve("clips")
        self._camera.notify(Notice(f"{_NAME} is back."))

    def close(self) -> None:
        self._closing.set()
        self._receiving.join(0.6)  # One that is stuck on the network lets go at its own timeout.
