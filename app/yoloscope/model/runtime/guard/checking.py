"""Compares a GPU or NPU with the CPU the first time that a model runs on it."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TypeVar

from yoloscope.errors import Notice, Notify, YoloscopeError
from yoloscope.model.options import Job
from yoloscope.model.runtime.agreement import Agreement
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.guard import verdicts
from yoloscope.model.runtime.guard.verdicts import Verdict
from yoloscope.model.runtime.guard.watchdog import within
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.model.spec import ModelSpec
from yoloscope.results import Picture, Size
from yoloscope.system.child import Child, ChildStopped

FIRST_FRAMES = 4
COMPILE_SECONDS = 300.0
FIRST_INFERENCE_SECONDS = 60.0
HANG_SECONDS = 10.0
_HANG_FRAMES = 50  # on a slow device, this many frames' time
_STALE_SECONDS = 30.0  # the examiner leaves after twice this
_RECALLED = " An earlier check found that; `yoloscope devices --forget` brings a new one."

Answer = TypeVar("Answer")


@dataclass
class _Case:
    """One target's check in this run."""

    key: str
    verdict: Verdict | None
    frames_left: int
    recalled: bool
    told: str | None = None


class Guard:
    """One model's checks. Its owner calls `objection` and `dismiss` from one thread at a time."""

    def __init__(self, recipe: Recipe, spec: ModelSpec, notify: Notify, cancel: threading.Event | None = None) -> None:
        self._name, self._recipe, self._input_size = recipe.name, recipe.as_json(), recipe.options.input_size
        self._spec, self._notify, self._cancel = spec, notify, cancel
        self._cases: dict[Target, _Case] = {}
        self._examiner: tuple[Target, Child] | None = None
        self._last_asked = 0.0

    def objection(self, target: Target, size: Size, job: Job, picture: Picture | None = None) -> str | None:
        """What speaks against the target and has not been said yet. It waits for a check where one is due.

        `size` is the network's. Call it before compiling, and with each frame before that frame runs.
        """
        case = self._cases.get(target) or self._open_case(target)
        if case.verdict is None or (picture is not None and case.frames_left):
            self._check(case, target, size, job, picture)
        assert case.verdict
        objection = case.verdict.objection(target.device, self._name)
        if objection == case.told:
            return None
        case.told = objection
        return objection and objection + _RECALLED * case.recalled

    def compile(self, target: Target, work: Callable[[], Answer]) -> Answer:
        return within(COMPILE_SECONDS, target.device, work)

    def infer(self, target: Target, work: Callable[[], Answer], *, first: bool) -> Answer:
        """Raises DeviceError if the device hangs. A network's first inference may still be building kernels."""
        self._cancel = None  # the load is over
        verdict = self._cases[target].verdict
        usual_seconds = verdict.device_ms / 1000 if verdict else 0
        least = FIRST_INFERENCE_SECONDS if first else HANG_SECONDS
        return within(max(least, usual_seconds * _HANG_FRAMES), target.device, work)

    def dismiss(self, target: Target) -> None:
        """End the target's check, and its child process."""
        if target in self._cases:
            self._cases[target].frames_left = 0
        if self._examiner and self._examiner[0] == target:
            self._close_examiner()

    def _close_examiner(self) -> None:
        if self._examiner:
            self._examiner[1].close()
            self._examiner = None

    def _open_case(self, target: Target) -> _Case:
        key = verdicts.key_for(self._spec, target, self._input_size)
        verdict = verdicts.recall(key)
        self._cases[target] = _Case(key, verdict, 0 if verdict and verdict.settled else FIRST_FRAMES, bool(verdict))
        return self._cases[target]

    def _check(self, case: _Case, target: Target, size: Size, job: Job, picture: Picture | None) -> None:
        # Once the model has been admitted, cancelling its load is no longer a reason to stop.
        cancel = None if case.verdict else self._cancel
        if not case.verdict:
            self._notify(Notice(f"Checking {target.device} against the CPU. This is done once for each model."))
        to_blame = False
        try:
            examiner = self._prepared_examiner(target, size, job, cancel)
            to_blame = True
            if not case.verdict:
                found = examiner.ask({"do": "examine"}, cancel=cancel)
                case.verdict = Verdict.from_json({**found, "failure": None, "frames": 0})
            if picture is not None and not case.verdict.faulty:
                case.frames_left -= 1
                more = Agreement(**examiner.ask({"do": "compare"}, picture.pixels(), cancel=cancel))
                case.verdict = replace(
                    case.verdict, agreement=case.verdict.agreement + more, frames=case.verdict.frames + 1
                )
        except YoloscopeError as error:
            to_blame &= not isinstance(error, ChildStopped)
            case.verdict = Verdict(failure=error.cause if to_blame else f"The check could not be run. {error.cause}")
        except BaseException:
            self._close_examiner()
            raise
        self._last_asked = time.monotonic()
        case.recalled &= not case.verdict.faulty
        if to_blame:
            verdicts.remember(case.key, case.verdict)
        if case.verdict.faulty or not case.frames_left:
            self.dismiss(target)
            if not case.verdict.faulty and not case.verdict.agreement.expected:
                self._notify(
                    Notice(f"The CPU found nothing in the pictures compared, so {target.device} is still unproven.")
                )

    def _prepared_examiner(self, target: Target, size: Size, job: Job, cancel: threading.Event | None) -> Child:
        if self._examiner and self._examiner[0] == target and time.monotonic() - self._last_asked < _STALE_SECONDS:
            return self._examiner[1]
        self._close_examiner()
        self._examiner = target, Child("yoloscope.model.runtime.guard.examiner")
        request = {"do": "prepare", "recipe": self._recipe, "target": asdict(target), "size": size, "job": job}
        limits = {"compile_seconds": COMPILE_SECONDS, "infer_seconds": FIRST_INFERENCE_SECONDS}
        self._examiner[1].ask(request | limits, cancel=cancel)
        return self._examiner[1]
