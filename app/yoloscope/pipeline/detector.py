"""One model, which takes requests from any number of pipelines."""

import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from yoloscope.model.model import Model
from yoloscope.model.options import Job, Thresholds
from yoloscope.model.prediction import Prediction
from yoloscope.pictures import ArrayPicture, Size
from yoloscope.pipeline.plans.mosaics import Cutout, Mosaic
from yoloscope.pipeline.plans.parts import Answer, PartDetections, Request, cut_out, moved
from yoloscope.pipeline.plans.seams import concatenated
from yoloscope.pipeline.small_inputs import SmallInputs
from yoloscope.results import Detections, Frame
from yoloscope.sources.source import Source
from yoloscope.system.threads import BackgroundCall

FAILURES_IN_A_ROW = 10
"""After so many, it is not one frame that is to blame."""


_LEAST_TURN = 0.2
"""As a share of an input. With smaller turns, more frames would wait than a worker can take at once."""
_CLOSING_SECONDS = 3.0
"""How long closing waits for a compile. A CPU's takes less, and another device's is mostly in a child process."""


class _Order:
    """A request for parts, which may lie in several mosaics, and what those have found so far."""

    def __init__(self, request: Request) -> None:
        self.request, self.future = request, Future[Answer]()
        self.shares: list[tuple[int, Detections | None]] = []
        """For each mosaic that has some of one `Parts`: the index of those, and in time their objects."""
        self._stage_ms = Counter[str]()
        self._best_score = 0.0

    def add(self, share: int, found: Detections, mosaic: Prediction, member_count: int) -> Answer | None:
        """Take the objects of one of the shares, and its part of the mosaic's time. The last gives the answer."""
        self.shares[share] = self.shares[share][0], found
        self._stage_ms.update({stage: ms / member_count for stage, ms in mosaic.stage_ms.items()})
        self._best_score = max(self._best_score, mosaic.candidates.best_score)
        by_parts: list[list[Detections]] = [[] for _ in self.request.parts]
        for index, objects in self.shares:
            if objects is None:
                return None
            by_parts[index].append(objects)
        pairs = zip(self.request.parts, by_parts, strict=True)
        others = [PartDetections(parts.view.box, concatenated(each)) for parts, each in pairs]
        return Answer(replace(mosaic, stage_ms=dict(self._stage_ms)), others, self._best_score)


@dataclass(eq=False)
class _Load:
    """A mosaic, and for each of its members the order and the index of its share."""

    kind: tuple[object, ...]
    """Only parts of one kind can share a mosaic."""
    mosaic: Mosaic
    members: list[tuple[_Order, int]] = field(default_factory=list)
    small_sizes: list[Size] = field(default_factory=list)
    """Those that it may move into, once no more parts can join."""

    @property
    def request(self) -> Request:
        """Its first member's."""
        return self.members[0][0].request

    def add(self, order: _Order, index: int, cutout: Cutout, windows: list[int]) -> list[int]:
        """Take what fits of these windows of one of an order's `Parts`, and return the others."""
        taken = self.mosaic.add(cutout, windows)
        if taken:
            self.members.append((order, len(order.shares)))
            order.shares.append((index, None))
        return [window for window in windows if window not in taken]


class Detector:
    """Owns the workers that run a model, and packs parts into its inputs. Requests are served in order.

    A hung GPU or NPU is given up by the model itself, on the worker that waits for it.
    """

    def __init__(self, model: Model, *, shared: bool = False) -> None:
        self.model = model
        self.shared = shared
        """Several live sources use it, so their frames run side by side."""
        self.bookkeeping = threading.Lock()
        """Its pipelines hold this while they plan, merge and track. Those are hundreds of small NumPy calls, and side
        by side they would pass the GIL on at each: 32 cameras then get a quarter fewer results."""
        self._tasks: deque[Callable[[], None]] = deque()
        self._queued_loads: list[_Load] = []
        """Those of `_tasks`. Parts may join one until a worker takes it."""
        self._held_loads: WeakKeyDictionary[object, _Load] = WeakKeyDictionary()
        """Each batch's mosaic that is not queued yet."""
        self._small_inputs = SmallInputs(model)
        self._workers: list[BackgroundCall[None]] = []
        self._workers_running = 0
        self._workers_wanted = 1
        self._is_closed = False
        self._changed = threading.Condition()
        self._waiting_turns: deque[tuple[threading.Event, float]] = deque()
        self._turns_taken: list[float] = []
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

    def submit(self, request: Request, *, batch: object = None) -> Future[Answer]:
        """Ask for the objects in a request's boxes or parts.

        Parts join a mosaic that waits for a worker. What else is in it changes the scores a little, so the parts of a
        `batch` share only with each other, and wait until their mosaic is full or `hurry` is called. So a file gives
        the same results every time.
        """
        order = _Order(request)
        with self._changed:
            if request.boxes:
                self._queue(partial(self._answer_boxes, request, order.future))
            for index in range(len(request.parts)):
                self._pack(order, index, batch)
        return order.future

    def hurry(self, future: Future[Answer] | None, batch: object) -> None:
        """Let a request of a batch wait no longer for more parts."""
        with self._changed:
            held = self._held_loads.get(batch)
            if held and any(order.future is future for order, _ in held.members):
                self._release(batch)

    @contextmanager
    def turn(self, share: float = 1.0) -> Iterator[None]:
        """Wait until a worker has room for this share of an input, so that a live source takes its newest frame then.

        Turns come in the order of asking. A semaphore would let a pipeline that has just finished jump the queue.
        """
        turn, share = threading.Event(), min(max(share, _LEAST_TURN), 1.0)
        with self._changed:
            self._waiting_turns.append((turn, share))
            self._give_turns()
        try:
            turn.wait()
            yield
        finally:
            with self._changed:
                if turn.is_set():
                    self._turns_taken.remove(share)
                else:
                    self._waiting_turns.remove((turn, share))
                self._give_turns()

    def close(self, *, wait: bool = True) -> None:
        """End the workers once they are idle. A request that comes later is still answered."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        if wait:
            for worker in self._workers.copy():
                worker.join()
            for compiling in self._small_inputs.compiles.copy().values():
                compiling.join(_CLOSING_SECONDS)

    @property
    def threads(self) -> list[BackgroundCall[Any]]:
        """Its workers and its compiles, for someone who closes it without waiting."""
        return [*self._workers.copy(), *self._small_inputs.compiles.copy().values()]

    # With the lock held

    def _give_turns(self) -> None:
        while self._waiting_turns and sum(self._turns_taken) < self._workers_wanted:
            turn, share = self._waiting_turns.popleft()
            self._turns_taken.append(share)
            turn.set()

    def _queue(self, task: Callable[[], None]) -> None:
        self._tasks.append(task)
        if self._workers_running < self._workers_wanted:
            self._workers_running += 1
            self._workers.append(BackgroundCall("infer", self._work))
        self._changed.notify()

    def _pack(self, order: _Order, index: int, batch: object) -> None:
        """Put one view's parts into mosaics that have room, and the rest into new ones."""
        request, parts = order.request, order.request.parts[index]
        size, windows = parts.view.placement.network, list(range(len(parts.windows)))
        kind, cutout = (size, request.job, request.floor, request.iou), Cutout(request.frame, parts)
        for load in filter(None, self._queued_loads if batch is None else [self._held_loads.get(batch)]):
            if windows and load.kind == kind:
                windows = load.add(order, index, cutout, windows)
        while windows:
            load = _Load(kind, Mosaic(size))
            windows = load.add(order, index, cutout, windows)
            if batch is None:
                self._queued_loads.append(load)
            if batch is None or parts.is_whole:
                self._queue(partial(self._answer_parts, load))
            else:
                self._release(batch)
                self._held_loads[batch] = load

    def _release(self, batch: object) -> None:
        load = self._held_loads.pop(batch, None)
        if load:
            self._seal(load, batch)
            self._queue(partial(self._answer_parts, load))

    def _seal(self, load: _Load, batch: object) -> None:
        request = load.request
        load.small_sizes = self._small_inputs.sizes_for(load.mosaic, request.job, batch, request.frame.index)

    # On the workers

    def _work(self) -> None:
        while self._do_next_task():
            pass

    def _do_next_task(self) -> bool:
        """Wait for a task, and do it. As a call of its own, it leaves an idle worker holding no frame."""
        with self._changed:
            self._changed.wait_for(lambda: self._tasks or self._is_closed)
            if not self._tasks:
                self._workers_running -= 1
                return False
            task = self._tasks.popleft()
        task()
        return True

    @contextmanager
    def _answering(self, futures: Iterable[Future[Answer]]) -> Iterator[None]:
        """Count a failure, and have it raised again for whoever asks for one of these results."""
        try:
            yield
        except BaseException as error:
            self._failures += 1
            for future in futures:
                with suppress(InvalidStateError):  # It was cancelled, or has failed in another mosaic.
                    future.set_exception(error)

    def _give(self, future: Future[Answer], answer: Answer) -> None:
        self._failures = 0
        with suppress(InvalidStateError):
            future.set_result(answer)

    def _answer_boxes(self, request: Request, future: Future[Answer]) -> None:
        if future.cancelled():
            return
        frame, floor, job = request.frame, request.floor, request.job
        everything, stage_ms, best_score = Thresholds(floor, request.iou, sys.maxsize), Counter[str](), 0.0
        others = []
        with self._answering([future]):
            for box in request.boxes[1:]:
                prediction = self.model.predict(cut_out(frame, box), floor, job)
                others.append(PartDetections(box, moved(prediction.select(everything), *box[:2])))
                stage_ms.update(prediction.stage_ms)
                best_score = max(best_score, prediction.candidates.best_score)
            first = self.model.predict(cut_out(frame, request.boxes[0]), floor, job)
            if others:
                stage_ms.update(first.stage_ms)
                first = replace(first, stage_ms=dict(stage_ms))
            self._give(future, Answer(first, others, max(best_score, first.candidates.best_score)))

    def _answer_parts(self, load: _Load) -> None:
        with self._changed:
            if load in self._queued_loads:
                self._queued_loads.remove(load)
                self._seal(load, None)
        futures = [order.future for order, _ in load.members]
        if all(future.done() for future in futures):
            return
        request, mosaic = load.request, load.mosaic
        with self._answering(futures):
            self._small_inputs.shrink(mosaic, load.small_sizes, request.job)
            prediction, each = self._infer_mosaic(mosaic, request)
            for (order, share), found in zip(load.members, each, strict=True):
                with self._changed:
                    answer = order.add(share, found, prediction, len(each))
                if answer:
                    self._give(order.future, answer)

    def _infer_mosaic(self, mosaic: Mosaic, request: Request) -> tuple[Prediction, list[Detections]]:
        """Return a mosaic's own prediction, and each member's objects."""
        started = time.perf_counter()
        frame = Frame(ArrayPicture(mosaic.pixels(self.model.spec.pad)))
        fitted = time.perf_counter()
        prediction = self.model.predict(frame, request.floor, request.job, mosaic.size)
        predicted = time.perf_counter()
        each = mosaic.split(prediction.select(Thresholds(request.floor, request.iou, sys.maxsize)))
        stage_ms = dict(prediction.stage_ms)
        stage_ms["fit"] += 1000 * (fitted - started)
        stage_ms["decode"] += 1000 * (time.perf_counter() - predicted)
        return replace(prediction, stage_ms=stage_ms), each
