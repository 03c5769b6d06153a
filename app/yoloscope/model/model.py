"""A model that is ready to be called."""

import functools
import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

from numpy.typing import NDArray

from yoloscope.errors import InputError, Notify, ignore
from yoloscope.model.options import Job, Thresholds, class_ids
from yoloscope.model.prediction import Prediction
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.dispatch import Dispatcher
from yoloscope.model.runtime.guard.checking import Guard
from yoloscope.model.runtime.network import Network
from yoloscope.model.spec import ModelSpec
from yoloscope.option_parsers import InputSize
from yoloscope.pictures import ArrayPicture, Picture, Size, checked_picture
from yoloscope.results import Detections, Frame, Task

_MOST_UNPICKLED = 4


class Model:
    """Made by `yoloscope.load`. Any number of threads may call it, and it can be pickled for other processes.

    It compiles when it first meets a shape of picture, on the first of its targets that accepts the model.
    With a guard, the target must also agree with the CPU at f32, and a GPU or NPU is watched for hangs.
    `reopen` is what a pickle holds in place of the networks: a picklable call that loads the model again.
    """

    def __init__(
        self,
        name: str,
        spec: ModelSpec,
        targets: Sequence[Target],
        input_size: InputSize,
        notify: Notify = ignore,
        guard: Guard | None = None,
        reopen: Callable[[], "Model"] | None = None,
    ) -> None:
        self.name = name
        self._reopen = reopen
        self._dispatcher = Dispatcher(name, spec, targets, input_size, notify, guard)

    @property
    def spec(self) -> ModelSpec:
        return self._dispatcher.spec

    @property
    def labels(self) -> tuple[str, ...]:
        """Class names, by id."""
        return self.spec.labels

    @property
    def task(self) -> Task:
        return self.spec.head.task

    @property
    def input_size(self) -> Size:
        """The network's width and height. Under `auto`, a picture of another shape uses only a part of them."""
        return self._dispatcher.input_size

    @property
    def device(self) -> str:
        """The device really in use."""
        return self._dispatcher.target.device

    @property
    def precision(self) -> str:
        """The arithmetic really in use: f32, f16, bf16 or int8."""
        return self._dispatcher.target.precision

    @overload
    def __call__(
        self,
        picture: NDArray[Any],
        *,
        conf: float = 0.25,
        iou: float | None = None,
        max_objects: int = 300,
        classes: str | int | Iterable[str | int] | None = None,
    ) -> Detections: ...

    @overload
    def __call__(
        self,
        picture: Sequence[NDArray[Any]],
        *,
        conf: float = 0.25,
        iou: float | None = None,
        max_objects: int = 300,
        classes: str | int | Iterable[str | int] | None = None,
    ) -> list[Detections]: ...

    def __call__(
        self,
        picture: NDArray[Any] | Sequence[NDArray[Any]],
        *,
        conf: float = 0.25,
        iou: float | None = None,
        max_objects: int = 300,
        classes: str | int | Iterable[str | int] | None = None,
    ) -> Detections | list[Detections]:
        """The objects in a height × width × 3 array of uint8 in BGR order. A list of pictures gives a list."""
        thresholds = Thresholds(conf, iou, max_objects, None if classes is None else class_ids(classes, self.labels))
        is_list = isinstance(picture, Sequence) and not isinstance(picture, str | bytes)
        frames = [Frame(ArrayPicture(checked_picture(each))) for each in (picture if is_list else [picture])]
        found = [self.predict(frame, conf).select(thresholds) for frame in frames]
        return found if is_list else found[0]

    def predict(self, frame: Frame, floor: float, job: Job = "latency", input_size: Size | None = None) -> Prediction:
        """One frame's candidates, down to a score of `floor`. `input_size` is that of a network that it has."""
        return self._dispatcher.predict(frame, floor, job, input_size)

    def add_input_size(self, size: Size, job: Job, sample: Picture) -> bool:
        """Compile one more network, and check it on a picture too. False if the model or its device cannot have it."""
        return self._dispatcher.add_input_size(size, job, sample)

    def network(self, source: Size, job: Job = "latency") -> Network:
        """The compiled network for pictures of this size. Ask ahead of the first frame to compile it early."""
        return self._dispatcher.network(source, job)

    def __getstate__(self) -> dict[str, Any]:
        if self._reopen is None:
            raise pickle.PicklingError("Only a model from yoloscope.load can be pickled.")
        return {"name": self.name, "_reopen": self._reopen, "_digest": self._digest}

    @functools.cached_property
    def _digest(self) -> str:
        return self.spec.export.digest()

    @functools.cached_property
    def _dispatcher(self) -> Dispatcher:
        """An unpickled model loads at its first use: an error while unpickling would leave a worker pool waiting."""
        return _reopened(pickle.dumps(self._reopen), self._digest)._dispatcher


@functools.lru_cache(_MOST_UNPICKLED)
def _reopened(reopen: bytes, digest: str) -> Model:
    """A pool unpickles the model anew for every task, and its copies share one load."""
    model: Model = pickle.loads(reopen)()
    if model._digest != digest:
        raise InputError(
            f"{model.spec.export.path} is no longer the file that {model.name} was loaded from.",
            "Load the model again, and give every worker the same file.",
        )
    return model
