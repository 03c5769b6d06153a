"""One model, shared fairly by any number of pipelines."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.model.prediction import Prediction
from yoloscope.results import Frame, Size
from yoloscope.sources.source import Source

_FAILURES_IN_A_ROW = 10


class Detector:
    """Pipelines take turns in the order in which they ask. A live one reads its newest frame once it has its turn."""

    def __init__(self, model: Model, *, shared: bool = False) -> None:
        self.model = model
        self.shared = shared
        """Several live sources use it, so their frames run side by side."""
        self._lock = threading.Lock()
        self._waiting: deque[threading.Event] = deque()
        self._lanes, self._busy = 1, 0
        self._failures = 0

    @property
    def is_broken(self) -> bool:
        """It has failed so often in a row that the frames cannot be to blame."""
        return self._failures >= _FAILURES_IN_A_ROW

    def job_for(self, source: Source) -> Job:
        return "throughput" if self.shared or not (source.paced or source.frame_count == 1) else "latency"

    def prepare(self, size: Size, job: Job) -> int:
        """Compile for this size, which must not happen during a turn. It gives how many frames can run at once."""
        network = self.model.network(size, job)
        # A file gets one more than the device needs, so that it is never idle while a frame is fitted. Among cameras,
        # decoding fills those gaps, and the extra frame would only age: by 30 ms with eight of them on two cores.
        lanes = 1 if job == "latency" else network.engine.parallelism + (not self.shared)
        self._lanes = max(self._lanes, lanes)
        return lanes

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A semaphore would let a pipeline that has just finished jump the queue."""
        ticket = threading.Event()
        with self._lock:
            self._waiting.append(ticket)
            self._admit()
        try:
            ticket.wait()
            yield
        finally:
            with self._lock:
                if ticket.is_set():
                    self._busy -= 1
                else:
                    self._waiting.remove(ticket)
                self._admit()

    def _admit(self) -> None:
        while self._waiting and self._busy < self._lanes:
            self._busy += 1
            self._waiting.popleft().set()

    def predict(self, frame: Frame, floor: float, job: Job) -> Prediction:
        try:
            prediction = self.model.predict(frame, floor, job)
        except Exception:
            self._failures += 1
            raise
        self._failures = 0
        return prediction
