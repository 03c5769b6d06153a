"""A compiled network that takes u8 NHWC frames and whose outputs are read by index."""

import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import openvino as ov
from numpy.typing import NDArray

from yoloscope.errors import InputError, YoloscopeError
from yoloscope.model.heads.base import Outputs
from yoloscope.model.runtime.core import core, reason
from yoloscope.model.runtime.forks import note_threads, refuse_if_forked
from yoloscope.results import Floats, Pixels, Size, checked_picture

Answer = TypeVar("Answer")


class DeviceError(YoloscopeError):
    """A device could not compile or run a model."""


class _Requests:
    """Any number of threads may run a compiled model; each gets a request of its own."""

    def __init__(self, compiled: ov.CompiledModel, device: str) -> None:
        self.compiled = compiled
        self.device = device
        self._idle: queue.SimpleQueue[ov.InferRequest] = queue.SimpleQueue()
        note_threads(self)
        note_threads(core())

    @contextmanager
    def _ran(self, run: Callable[[ov.InferRequest], Answer]) -> Iterator[Answer]:
        try:
            try:
                request = self._idle.get_nowait()
            except queue.Empty:
                request = self.compiled.create_infer_request()
                request.get_input_tensor(0).data.fill(0)  # left-over bytes could be denormal floats, which are slow
            outputs = run(request)
        except RuntimeError as error:
            raise DeviceError(
                f"{self.device} failed while running the model: {reason(error)}", "Try --device CPU."
            ) from error
        try:
            yield outputs
        finally:
            self._idle.put(request)


class Engine(_Requests):
    def __init__(self, compiled: ov.CompiledModel, device: str) -> None:
        super().__init__(compiled, device)
        _, height, width, _ = compiled.input(0).shape
        self.size: Size = width, height
        self._output_count = len(compiled.outputs)

    @property
    def parallelism(self) -> int:
        """How many requests at once keep the device busy."""
        return max(1, int(self.compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")))

    def infer(self, frame: Pixels, *further_inputs: Any) -> AbstractContextManager[Outputs]:
        """Run one frame. The outputs belong to the request, so read them inside the `with` block."""
        pixels = checked_picture(frame)  # NumPy would cast another type, and repeat a single row, without a word
        if pixels.shape[1::-1] != self.size:
            raise InputError(f"The frame has the shape {pixels.shape}.", f"Pass one of shape {(*self.size[::-1], 3)}.")

        def run(request: ov.InferRequest) -> Outputs:
            for index, values in enumerate((pixels, *further_inputs)):
                request.get_input_tensor(index).data[...] = values
            request.start_async()
            request.wait()
            return Outputs([request.get_output_tensor(index).data for index in range(self._output_count)])

        return self._ran(run)


class BranchEngine(_Requests):
    """A few layers with one input and one output, on the CPU."""

    def __init__(self, compiled: ov.CompiledModel) -> None:
        super().__init__(compiled, "CPU")
        self.shape: tuple[int, ...] = tuple(compiled.input(0).shape)[1:]
        """The input's rows, columns and channels."""
        self.output_channels: int = compiled.output(0).shape[3]

    def infer(self, pieces: Sequence[tuple[int, NDArray[Any]]]) -> AbstractContextManager[Floats]:
        """Run on pieces of the input, each from its column on. The output belongs to the request."""

        def run(request: ov.InferRequest) -> Floats:
            strip = request.get_input_tensor(0).data[0]
            for column, values in pieces:
                strip[:, column : column + values.shape[1]] = values
            refuse_if_forked()
            request.infer(share_outputs=True)  # on this thread: waking another takes longer than these layers
            return request.get_output_tensor(0).data[0]

        return self._ran(run)
