"""Overlaps reading, inference and whatever the caller does with each prediction."""

import queue
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from yoloscope.model.model import Model
from yoloscope.model.options import Job
from yoloscope.model.prediction import Prediction
from yoloscope.results import Frame
from yoloscope.sources.source import Source

_WAKE_SECONDS = 0.2  # on Windows, Ctrl-C cannot interrupt a wait without a timeout


def job_for(source: Source) -> Job:
    return "latency" if source.live or source.frame_count == 1 else "throughput"


def predictions(
    frames: Iterable[Frame], model: Model, floor: float, job: Job, interrupt: Callable[[], None]
) -> Generator[Prediction, None, None]:
    """Every frame's prediction, in order. Closing the generator stops its threads.

    A frame is read only when there is room for it, so memory is bounded and, for latency, the frame is the newest.
    `interrupt` must wake a read that is waiting, as a source's `close` does.
    """
    pending: queue.SimpleQueue[Future[Prediction] | BaseException | None] = queue.SimpleQueue()
    room, stopping = threading.Semaphore(1), threading.Event()

    def predict(frame: Frame, read_ms: float) -> Prediction:
        prediction = model.predict(frame, floor, job)
        return replace(prediction, stage_ms={"read": read_ms, **prediction.stage_ms})

    def read() -> None:
        pool: ThreadPoolExecutor | None = None
        try:
            waiting = iter(frames)
            while room.acquire() and not stopping.is_set():
                started = time.perf_counter()
                if (frame := next(waiting, None)) is None:
                    break
                read_ms = 0.0 if frame.captured_at else (time.perf_counter() - started) * 1000
                if pool is None:
                    # One worker more than the device needs, so that it is never idle while a frame is fitted.
                    workers = 1 if job == "latency" else model.network(frame.picture.size, job).engine.parallelism + 1
                    pool = ThreadPoolExecutor(workers, thread_name_prefix="yoloscope-infer")
                    if job == "throughput":
                        room.release(workers + 1)
                pending.put(pool.submit(predict, frame, read_ms))
        except BaseException as error:  # it is raised again on the caller's thread
            pending.put(error)
        finally:
            pending.put(None)
            if pool:
                pool.shutdown(cancel_futures=stopping.is_set())

    def stop() -> None:
        stopping.set()
        room.release()
        interrupt()
        reader.join()

    reader = threading.Thread(target=read, name="yoloscope-read", daemon=True)
    reader.start()
    # This also runs at exit. Any later, Python has frozen the threads, and closing would wait for them for ever.
    stop_once = weakref.finalize(reader, stop)
    try:
        while True:
            try:
                item = pending.get(timeout=_WAKE_SECONDS)
            except queue.Empty:
                continue
            if item is None:
                return
            if isinstance(item, BaseException):
                raise item
            prediction = item.result()
            room.release()
            yield prediction
    finally:
        stop_once()
