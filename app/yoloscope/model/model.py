"""A model that is ready to be called."""

from __future__ import annotations

import operator
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from yoloscope.errors import Notice, Notify, ignore
from yoloscope.model.graph.reshape import RefitError
from yoloscope.model.heads.base import Candidates
from yoloscope.model.letterbox import fitted_pixels, place, round_up, snug_size
from yoloscope.model.options import InputSize, Job, Thresholds, class_ids, format_input_size
from yoloscope.model.prediction import Prediction
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.engine import DeviceError, Engine, checked_pixels
from yoloscope.model.runtime.network import Network, build, follows_aspect
from yoloscope.model.spec import ModelSpec
from yoloscope.results import ArrayPicture, Detections, Frame, Picture, Pixels, Size, Task

if TYPE_CHECKING:
    from yoloscope.model.runtime.guard.checking import Guard

_MAX_NETWORKS = 8


class Model:
    """Made by `yoloscope.load`. Any number of threads may call it.

    It compiles when it first meets a shape of picture, on the first of its targets that accepts the model.
    With a guard, a GPU or NPU must also agree with the CPU, and is watched for hangs.
    """

    def __init__(
        self,
        name: str,
        spec: ModelSpec,
        targets: Sequence[Target],
        input_size: InputSize,
        notify: Notify = ignore,
        guard: Guard | None = None,
    ) -> None:
        self.name = name
        self.spec = spec
        self._targets = list(targets)
        self._notify = notify
        self._guard = guard
        self._warm: WeakSet[Engine] = WeakSet()
        self._networks: dict[tuple[Size, Job], Network] = {}
        self._compiling = threading.RLock()
        self._fixed_size: Size | None = None
        if not isinstance(input_size, str):
            self._fixed_size = round_up(input_size[0], spec.stride), round_up(input_size[1], spec.stride)
            if input_size == spec.size:
                self._fixed_size = spec.size
            elif self._fixed_size != input_size:
                rounded = format_input_size(self._fixed_size)
                notify(Notice(f"The input size is {rounded}: its sides must be multiples of {spec.stride}."))
        elif input_size == "export" or not follows_aspect(spec):
            self._fixed_size = spec.size

    @property
    def labels(self) -> tuple[str, ...]:
        """Class names, by id."""
        return self.spec.labels

    @property
    def task(self) -> Task:
        return self.spec.head.task

    @property
    def device(self) -> str:
        """The device really in use."""
        return self._targets[0].device

    @property
    def precision(self) -> str:
        return self._targets[0].precision

    def __call__(
        self,
        picture: Pixels,
        *,
        conf: float = 0.25,
        iou: float | None = None,
        max_objects: int = 300,
        classes: str | Iterable[str | int] | None = None,
    ) -> Detections:
        """The objects in a height × width × 3 array of uint8 in BGR order."""
        thresholds = Thresholds(conf, iou, max_objects, None if classes is None else class_ids(classes, self.labels))
        return self.predict(Frame(ArrayPicture(checked_pixels(picture))), conf).select(thresholds)

    def predict(self, frame: Frame, floor: float, job: Job = "latency") -> Prediction:
        """One frame's candidates, down to a score of `floor`."""
        network = self.network(frame.picture.size, job)
        if self._guard is None or network.engine.device == "CPU":
            return self._predict(network, frame, floor, operator.call)
        target, engine = self._targets[0], network.engine
        if target.device != engine.device or not self._admit(target, engine.size, job, frame.picture):
            return self.predict(frame, floor, job)
        try:
            watched = partial(self._guard.infer, target, first=engine not in self._warm)
            prediction = self._predict(network, frame, floor, watched)
        except DeviceError as error:
            if not self._leave_device(target.device, error.cause, to_cpu=True):
                raise
            return self.predict(frame, floor, job)
        self._warm.add(engine)
        return prediction

    def _predict(self, network: Network, frame: Frame, floor: float, run: Callable[..., Any]) -> Prediction:
        """`run` calls the device's part. Fitting stays on the caller's thread, which keeps its video converters."""
        spec = self.spec
        started = time.perf_counter()
        placement = place(frame.picture.size, network.engine.size, spec.fit, centred=spec.head.centred)
        pixels = fitted_pixels(frame.picture, placement, spec.pad)
        fitted = time.perf_counter()

        def infer() -> tuple[float, Candidates]:
            with network.engine.infer(pixels) as outputs:
                return time.perf_counter(), network.head.decode(outputs, placement.network, floor)

        inferred, candidates = run(infer)
        stages = {"fit": fitted - started, "infer": inferred - fitted, "decode": time.perf_counter() - inferred}
        stage_ms = {stage: seconds * 1000 for stage, seconds in stages.items()}
        return Prediction(frame, candidates, placement, spec.head, spec.labels, stage_ms)

    def network(self, source: Size, job: Job = "latency") -> Network:
        """The compiled network for pictures of this size. Ask ahead of the first frame to compile it early."""
        size = self._fixed_size or snug_size(source, self.spec.size, self.spec.stride)
        if network := self._networks.get((size, job)):
            return network
        with self._compiling:
            if network := self._networks.get((size, job)):
                return network
            if self._fixed_size not in (None, size):  # another thread has just fallen back
                return self.network(source, job)
            target = self._targets[0]
            guard = None if target.device == "CPU" else self._guard
            if guard and not self._admit(target, size, job):
                return self.network(source, job)
            try:
                work = partial(build, self.spec, size, target, job)
                network = guard.compile(target, work) if guard else work()
            except RefitError as error:
                if size == self.spec.size:
                    raise
                self._fixed_size = self.spec.size
                wanted, own = format_input_size(size), format_input_size(self.spec.size)
                self._notify(Notice(f"{self.name} runs at its own {own}, not {wanted}: {error}."))
                return self.network(source, job)
            except DeviceError as error:
                if not self._leave_device(self.device, error.cause):
                    raise
                return self.network(source, job)
            kept = list(self._networks.items())[1 - _MAX_NETWORKS :]
            self._networks = dict([*kept, ((size, job), network)])
            return network

    def _admit(self, target: Target, size: Size, job: Job, picture: Picture | None = None) -> bool:
        """Whether to stay on the target. One that the user named is kept whatever speaks against it."""
        assert self._guard
        with self._compiling:  # so that no other thread runs a frame between the verdict and its consequence
            if target != self._targets[0]:
                return False
            objection = self._guard.objection(target, size, job, picture)
            if objection and not self._leave_device(target.device, objection):
                self._notify(Notice(f"{objection}\nIt is used all the same. --device CPU avoids it.", "warning"))
            return target == self._targets[0]

    def _leave_device(self, device: str, why: str, *, to_cpu: bool = False) -> bool:
        """Move on from a device to the next target, and say so. False where there is none.

        `to_cpu` skips the other accelerators, whose checks would stall a run that is under way.
        """
        with self._compiling:
            if self.device != device:
                return True
            if len(self._targets) == 1:
                return False
            if self._guard:
                self._guard.dismiss(self._targets[0])
            cpus = [target for target in self._targets if to_cpu and target.device == "CPU"]
            self._targets, self._networks = cpus or self._targets[1:], {}
            self._notify(Notice(f"{why}\n{self.device} is used instead.", "warning"))
            return True
