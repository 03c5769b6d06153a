"""The child process in which a device first meets a model."""

from dataclasses import asdict

from yoloscope.model.identify.probe import bundled, subjects
from yoloscope.model.letterbox import fitted_pixels, place
from yoloscope.model.model import Model
from yoloscope.model.runtime import devices
from yoloscope.model.runtime.agreement import THRESHOLDS, Agreement, compare
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.pace import throughput_fps
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.results import ArrayPicture, Detections, Frame, Picture, Pixels
from yoloscope.system.child import Message, Parent

_TIMED_SECONDS = 0.15
_CLEAR_RATIO = 3


class Examiner:
    """Answers "prepare", which touches only the CPU; "examine", on the bundled pictures; and "compare", on a frame."""

    def __init__(self, parent: Parent) -> None:
        self._parent = parent

    def answer(self, request: Message, pixels: Pixels | None) -> Message:
        if request["do"] == "prepare":
            return self._prepare(request)
        if request["do"] == "examine":
            return self._examine()
        assert pixels is not None
        self._compile()
        return asdict(self._compare(ArrayPicture(pixels)))

    def _prepare(self, request: Message) -> Message:
        self._compile_seconds, self._infer_seconds = request["compile_seconds"], request["infer_seconds"]
        self._parent.step("compiling for the CPU", self._compile_seconds)
        recipe, self._job = Recipe.from_json(request["recipe"]), request["job"]
        spec, self._size = recipe.read(), (request["size"][0], request["size"][1])
        # The size and the job are the parent's, which therefore finds the network in the cache.
        self._device = Model(recipe.name, spec, [Target(**request["target"])], self._size)
        self._reference = self._cpu = Model(recipe.name, spec, [Target("CPU", "f32")], self._size)
        if (own := devices.own_precision("CPU")) != "f32":
            self._cpu = Model(recipe.name, spec, [Target("CPU", own)], self._size)
        for model in (self._reference, self._cpu):
            model.network(self._size, self._job)
        return {}

    def _compile(self) -> None:
        self._parent.step("compiling", self._compile_seconds)
        self._device.network(self._size, self._job)

    def _examine(self) -> Message:
        self._compile()
        agreement = sum((self._compare(subject.picture) for subject in subjects()), Agreement())
        self._find(self._cpu, bundled().picture)
        device_ms = cpu_ms = float("inf")
        for turn in range(3):  # the best of several, in turn, so that a busy moment does not decide
            device_ms, cpu_ms = min(device_ms, self._frame_ms(self._device)), min(cpu_ms, self._frame_ms(self._cpu))
            # The first turn also makes the device's requests and wakes it, so it cannot speak against it.
            if cpu_ms > device_ms * _CLEAR_RATIO or (turn and device_ms > cpu_ms * _CLEAR_RATIO):
                break
        return {"agreement": asdict(agreement), "device_ms": device_ms, "cpu_ms": cpu_ms}

    def _find(self, model: Model, picture: Picture) -> Detections:
        self._parent.step("running the model", self._infer_seconds)
        return model.predict(Frame(picture), THRESHOLDS.conf, self._job).select(THRESHOLDS)

    def _compare(self, picture: Picture) -> Agreement:
        return compare(self._find(self._reference, picture), self._find(self._device, picture))

    def _frame_ms(self, model: Model) -> float:
        self._parent.step("running the model", self._infer_seconds)
        engine, picture = model.network(self._size, self._job).engine, bundled().picture
        pixels = fitted_pixels(picture, place(picture.size, engine.size, "stretch"), 0)
        return 1000 / throughput_fps(engine, [pixels], _TIMED_SECONDS)


if __name__ == "__main__":
    _parent = Parent()
    _parent.serve(Examiner(_parent).answer, idle_seconds=60)
