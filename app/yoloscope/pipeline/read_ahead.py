"""Overlaps a file's decoding, its inference, and whatever is done with each prediction."""

import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from yoloscope.model.prediction import Prediction
from yoloscope.results import Frame

_WAKE_SECONDS = 0.2
_STUCK_SECONDS = 2.0


def predictions(
    frames: Iterable[Frame],
    predict: Callable[[Frame], Prediction | None],
    lanes: Callable[[Frame], int],
    skips: Callable[[Frame], bool],
    is_wanted: Callable[[], bool] = lambda: True,
) -> Generator[Prediction | Frame, None, None]:
    """Every frame's prediction, in order. `lanes` says, for the first frame, how many to infer at once.

    `skips` is asked about each frame in order, and one that it chooses comes out as it is.
    A frame is read only when there is room for it, so memory is bounded. Closing the generator stops its threads,
    and so does `is_wanted` while no frame comes. A read that is stuck, as on a silent pipe, is left behind.
    """
    pending: queue.SimpleQueue[Future[Prediction | None] | Frame | BaseException | None] = queue.SimpleQueue()
    room, stopping, reading = threading.Semaphore(1), threading.Event(), threading.Event()

    def timed(frame: Frame, read_ms: float) -> Prediction | None:
        prediction = predict(frame)
        return prediction and replace(prediction, stage_ms={"read": read_ms, **prediction.stage_ms})

    def read() -> None:
        pool: ThreadPoolExecutor | None = None
        try:
            waiting = iter(frames)
            while room.acquire() and not stopping.is_set():
                started = time.perf_counter()
                reading.set()
                frame = next(waiting, None)
                reading.clear()
                if frame is None or stopping.is_set():
                    break
                read_ms = (time.perf_counter() - started) * 1000
                if pool is None:
                    workers = lanes(frame)
                    pool = ThreadPoolExecutor(workers, thread_name_prefix="yoloscope-infer")
                    room.release(workers + 1)
                pending.put(frame if skips(frame) else pool.submit(timed, frame, read_ms))
        except BaseException as error:  # it is raised again on the caller's thread
            pending.put(error)
        finally:
            pending.put(None)
            if pool:
                pool.shutdown(cancel_futures=stopping.is_set())

    def take() -> Future[Prediction | None] | Frame | BaseException | None:
        while is_wanted():
            with suppress(queue.Empty):
                return pending.get(timeout=_WAKE_SECONDS)
        return None

    reader = threading.Thread(target=read, name="yoloscope-read", daemon=True)
    reader.start()
    try:
        for item in iter(take, None):
            if isinstance(item, BaseException):
                raise item
            found = item.result() if isinstance(item, Future) else item
            room.release()
            if found:
                yield found
    finally:
        stopping.set()
        room.release()
        reader.join(_STUCK_SECONDS)
        if not reading.is_set():
            reader.join()
