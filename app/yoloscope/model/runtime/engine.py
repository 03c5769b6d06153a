"""A compiled network that takes u8 NHWC frames and whose outputs are read by index."""

import math
import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

import openvino as ov
from numpy.typing import NDArray

from yoloscope.errors import InputError, YoloscopeError
from yoloscope.model.heads.base import Outputs
from yoloscope.model.runtime.core import core, keep_for_ever, note_threads, reason, refuse_if_forked
from yoloscope.pictures import Floats, Pixels, Size, checked_picture

_WAKE_SECONDS = 0.2

Answer = TypeVar("Answer")


class DeviceError(YoloscopeError):
    """A device could not compile or run a model."""


def wait_for_device(device: str, has_answered: Callable[[float], bool], seconds: float) -> None:
    """Wait for a device, and raise DeviceError if it hangs. `has_answered` waits for at most the seconds it is given.

    The waits are counted rather than timed, so that a machine's sleep is not taken for a hang.
    """
    for _ in range(math.ceil(seconds / _WAKE_SECONDS)):
        if has_answered(_WAKE_SECONDS):
            return
    raise DeviceError(f"{device} hangs: it has not answered for {seconds:.0f} s.", "Try --device CPU.")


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
    """A whole network, or the trunk of a split one."""

    def __init__(self, compiled: ov.CompiledModel, device: str) -> None:
        super().__init__(compiled, device)
        _, height, width, _ = compiled.input(0).shape
        self.size: Size = width, height
        self._output_count = len(compiled.outputs)
        self._overdue: ov.InferRequest | None = None

    @property
    def parallelism(self) -> int:
        """How many requests at once keep the device busy."""
        return max(1, int(self.compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")))

    def infer(
        self, frame: Pixels, *further_inputs: Any, patience_seconds: float | None = None
    ) -> AbstractContextManager[Outputs]:
        """Run one frame. The outputs belong to the request, so read them inside the `with` block.

        Raises DeviceError if the device has not answered after `patience_seconds`.
        """
        pixels = checked_picture(frame)  # NumPy would cast another type, and repeat a single row, without a word
        if pixels.shape[1::-1] != self.size:
            raise InputError(f"The frame has the shape {pixels.shape}.", f"Pass one of shape {(*self.size[::-1], 3)}.")

        def run(request: ov.InferRequest) -> Outputs:
            for index, values in enumerate((pixels, *further_inputs)):
                request.get_input_tensor(index).data[...] = values
            request.start_async()
            if patience_seconds is None:
                request.wait()
            else:
                self._wait(request, patience_seconds)
            return Outputs([request.get_output_tensor(index).data for index in range(self._output_count)])

        if self._overdue is not None:
            self._refuse_while_hung(self._overdue)
        return self._ran(run)

    def _refuse_while_hung(self, overdue: ov.InferRequest) -> None:
        """Raise DeviceError until the overdue request ends. Each further one that hung would take more memory."""
        with suppress(RuntimeError):  # it has ended, in a failure that no longer matters
            if not overdue.wait_for(0):
                raise DeviceError(f"{self.device} hangs: it has still not answered.", "Try --device CPU.")
        self._overdue = None

    def _wait(self, request: ov.InferRequest, patience_seconds: float) -> None:
        try:
            wait_for_device(self.device, lambda seconds: request.wait_for(round(1000 * seconds)), patience_seconds)
        except DeviceError:
            keep_for_ever(request)
            self._overdue = request
            raise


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
