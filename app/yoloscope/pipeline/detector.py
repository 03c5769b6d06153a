"""One model, which takes requests from any number of pipelines."""

import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from yoloscope.model.model import Model
from yoloscope.model.options import Job, Thresholds
from yoloscope.option_parsers import Box
from yoloscope.pictures import Size
from yoloscope.pipeline.plans.parts import Answer, PartDetections, cut_out, moved
from yoloscope.results import Frame
from yoloscope.sources.source import Source
from yoloscope.system.threads import BackgroundCall

FAILURES_IN_A_ROW = 10
"""After so many, it is not one frame that is to blame."""


class Detector:
    """Owns the workers that run a model. They serve requests in the order in which those were made.

    A hung GPU or NPU is given up by the model itself, on the worker that waits for it.
    """

    def __init__(self, model: Model, *, shared: bool = False) -> None:
        self.model = model
        self.shared = shared
        """Several live sources use it, so their frames run side by side."""
        self._requests: deque[tuple[Future[Answer], Callable[[], Answer]]] = deque()
        self._workers: list[BackgroundCall[None]] = []
        self._workers_running = 0
        self._workers_wanted = 1
        self._is_closed = False
        self._changed = threading.Condition()
        self._waiting_turns: deque[threading.Event] = deque()
        self._turns_taken = 0
        self._failures = 0

    @property
    def is_broken(self) -> bool:
        return self._failures >= FAILURES_IN_A_ROW

    def job_for(self, source: Source) -> Job:
        """Whether the device should be set up for many frames at once, or for one as soon as possible."""
        has_frames_in_flight = source.reads_ahead and source.frame_count != 1
        return "throughput" if self.shared or has_frames_in_flight else "latency"

    def prepare(self, sizes: Iterable[Size], job: Job) -> int:
        """Compile for boxes of these sizes, so that no worker has to. Returns how many requests can run at once."""
        parallelism = max(self.model.network(size, job).engine.parallelism for size in sizes)
        # A file gets one more than the device needs, so that it is never idle while a frame is fitted. Among cameras,
        # decoding fills those gaps, and the extra frame would only age: by 30 ms with eight of them on two cores.
        count = 1 if job == "latency" else parallelism + (not self.shared)
        with self._changed:
            self._workers_wanted = max(self._workers_wanted, count)
            self._give_turns()
        return count

    def submit(
        self, frame: Frame, boxes: Sequence[Box], floor: float, job: Job, iou: float | None = None
    ) -> Future[Answer]:
        """Ask for the objects in these boxes of a frame, down to a score of `floor`. `iou` is for their NMS."""
        future = Future[Answer]()
        with self._changed:
            self._requests.append((future, partial(self._infer, frame, boxes, floor, job, iou)))
            if self._workers_running < self._workers_wanted:
                self._workers_running += 1
                self._workers.append(BackgroundCall("infer", self._work))
            self._changed.notify()
        return future

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until a worker is free, so that a live source can take its newest frame only then.

        Turns come in the order of asking. A semaphore would let a pipeline that has just finished jump the queue.
        """
        turn = threading.Event()
        with self._changed:
            self._waiting_turns.append(turn)
            self._give_turns()
        try:
            turn.wait()
            yield
        finally:
            with self._changed:
                if turn.is_set():
                    self._turns_taken -= 1
                else:
                    self._waiting_turns.remove(turn)
                self._give_turns()

    def close(self, *, wait: bool = True) -> None:
        """End the workers once they are idle. A request that comes later is still answered."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        if wait:
            for worker in self._workers.copy():
                worker.join()

    def _give_turns(self) -> None:
        while self._waiting_turns and self._turns_taken < self._workers_wanted:
            self._turns_taken += 1
            self._waiting_turns.popleft().set()

    def _work(self) -> None:
        while self._answer_next():
            pass

    def _answer_next(self) -> bool:
        """Wait for a request, and answer it. As a call of its own, it leaves an idle worker holding no frame."""
        with self._changed:
            self._changed.wait_for(lambda: self._requests or self._is_closed)
            if not self._requests:
                self._workers_running -= 1
                return False
            future, infer = self._requests.popleft()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(infer())
            except BaseException as error:  # It is raised again for whoever asks for the result.
                future.set_exception(error)
        return True

    def _infer(self, frame: Frame, boxes: Sequence[Box], floor: float, job: Job, iou: float | None) -> Answer:
        everything, stage_ms, best_score = Thresholds(floor, iou, sys.maxsize), Counter[str](), 0.0
        others = []
        try:
            for box in boxes[1:]:
                prediction = self.model.predict(cut_out(frame, box), floor, job)
                others.append(PartDetections(box, moved(prediction.select(everything), *box[:2])))
                stage_ms.update(prediction.stage_ms)
                best_score = max(best_score, prediction.candidates.best_score)
            first = self.model.predict(cut_out(frame, boxes[0]), floor, job)
        except Exception:
            self._failures += 1
            raise
        self._failures = 0
        if others:
            stage_ms.update(first.stage_ms)
            first = replace(first, stage_ms=dict(stage_ms))
        return Answer(boxes[0], first, others, max(best_score, first.candidates.best_score))
