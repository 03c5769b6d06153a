"""Compares each configuration of a model with the CPU at f32, the first time that it runs."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import msgspec

from yoloscope.errors import Notice, Notify, YoloscopeError, ignore
from yoloscope.model.runtime.agreement import Agreement
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.engine import DeviceError, wait_for_device
from yoloscope.model.runtime.guard import verdicts
from yoloscope.model.runtime.guard.verdicts import FIRST_FRAMES, Variant, Verdict
from yoloscope.model.runtime.network import Network, sized_graph
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.model.spec import ModelSpec
from yoloscope.pictures import Picture
from yoloscope.system.threads import BackgroundCall

if TYPE_CHECKING:
    from yoloscope.model.runtime.guard.examiner import Examiner
    from yoloscope.system.child import Child, Message

COMPILE_SECONDS = 300.0
FIRST_INFERENCE_SECONDS = 60.0
HANG_SECONDS = 10.0
RACE_SECONDS = 0.15
"""For each turn in timing a device against the CPU."""
_HANG_FRAMES = 50  # on a slow device, this many frames' time
_STALE_SECONDS = 30.0  # the examiner leaves after twice this
_RECALLED = " An earlier check found that; `yoloscope devices --forget` brings a new one."


@dataclass
class _Case:
    """One variant in this run."""

    key: str
    verdict: Verdict | None
    frames_left: int
    recalled: bool
    examiner: Examiner | None = None
    """The CPU's, which runs in this process."""


class Guard:
    """One model's checks. Only `approved`, `compile` and `patience_seconds` may run on several threads at a time."""

    def __init__(self, recipe: Recipe, spec: ModelSpec, notify: Notify, cancel: threading.Event | None = None) -> None:
        self._name, self._recipe = recipe.name, recipe.as_json()
        self._spec, self._notify, self._cancel = spec, notify, cancel
        self._cases: dict[Variant, _Case] = {}
        self._admitted: set[Target] = set()
        self._objected: set[Target] = set()
        self._usual_ms: dict[Target, float] = {}
        self._child: tuple[Target, Child] | None = None
        self._last_asked = 0.0

    def objection(self, variant: Variant, network: Network | None, picture: Picture | None = None) -> str | None:
        """What speaks against the variant's target, said once. It waits for a check where one is due.

        A GPU or NPU is asked about before it compiles, and the CPU with its network. Ask again with each frame, before
        it runs, as long as `wants_frames`. Raises RefitError for a size that the graph cannot have.
        """
        case, target = self._cases.get(variant) or self._open_case(variant), variant.target
        if case.verdict is None or (picture is not None and case.frames_left):
            if target.device == "CPU":
                assert network
                self._check_here(case, variant, network, picture)
            else:
                self._check_in_child(case, variant, picture)
        assert case.verdict
        self._admitted.add(target)
        self._usual_ms[target] = max(self._usual_ms.get(target, 0), case.verdict.device_ms)
        objection = case.verdict.objection(target, self._name)
        if not objection or target in self._objected:
            return None
        self._objected.add(target)
        return objection + _RECALLED * case.recalled

    def approved(self, variant: Variant, work: Callable[[], Network], picture: Picture) -> Network | None:
        """Compile a further network for a target that is in use. None if it fails its check, which takes one picture.

        The check has a guard of its own, so it holds up no frame, and its verdict does not count against the target.
        """
        target, guard = variant.target, Guard(Recipe.from_json(self._recipe), self._spec, ignore)
        guard._admitted.add(target)
        network = work() if target.device == "CPU" else None
        try:
            if guard.objection(variant, network, picture):
                return None
        finally:
            guard.dismiss(target)
        return network or self.compile(target, work)

    def wants_frames(self, variant: Variant) -> bool:
        return bool(self._cases[variant].frames_left)

    def compile(self, target: Target, work: Callable[[], Network]) -> Network:
        """Compile on a thread that can be left behind, since nothing interrupts a driver that hangs."""
        compiling = BackgroundCall("compile", work)
        wait_for_device(target.device, compiling.join, COMPILE_SECONDS)
        return compiling.result()

    def patience_seconds(self, target: Target, *, first: bool) -> float:
        """How long an inference may take before it counts as a hang. A network's first may still build kernels."""
        self._cancel = None  # the load is over
        least = FIRST_INFERENCE_SECONDS if first else HANG_SECONDS
        return max(least, self._usual_ms[target] / 1000 * _HANG_FRAMES)

    def dismiss(self, target: Target) -> None:
        """End the target's checks, and their child process."""
        for variant, case in self._cases.items():
            if variant.target == target:
                case.frames_left, case.examiner = 0, None
        if self._child and self._child[0] == target:
            self._close_child()

    def _close_child(self) -> None:
        if self._child:
            self._child[1].close()
            self._child = None

    def _open_case(self, variant: Variant) -> _Case:
        key = verdicts.key_for(self._spec, variant)
        verdict = verdicts.recall(key)
        frames = 0 if verdict and verdict.settles(variant.target) else FIRST_FRAMES
        self._cases[variant] = _Case(key, verdict, frames, bool(verdict))
        return self._cases[variant]

    def _check_here(self, case: _Case, variant: Variant, network: Network, picture: Picture | None) -> None:
        """The CPU neither crashes nor hangs, so it needs no child process."""
        from yoloscope.model.runtime.guard.examiner import Examiner, reference_network

        try:
            examiner = case.examiner or Examiner(network, reference_network(self._spec, variant))
            verdict = case.verdict or examiner.examine()
            if picture is not None and not verdict.settles(variant.target):
                verdict = _with_frame(verdict, examiner.compare(picture))
        except DeviceError as error:  # it may be the reference that failed, so this is not remembered
            case.verdict, case.frames_left, case.examiner = Verdict(failure=error.cause), 0, None
            return
        case.verdict, case.recalled = verdict, False
        case.frames_left = 0 if verdict.settles(variant.target) else case.frames_left - (picture is not None)
        case.examiner = examiner if case.frames_left else None
        verdicts.remember(case.key, verdict)

    def _check_in_child(self, case: _Case, variant: Variant, picture: Picture | None) -> None:
        from yoloscope.system.child import ChildStopped

        target = variant.target
        # Once the model has been admitted, cancelling its load is no longer a reason to stop. And the device may be
        # busy with the model's other networks by then, so timing it would be unfair.
        first = target not in self._admitted
        cancel = self._cancel if first else None
        if not case.verdict:
            sized_graph(self._spec, variant.size)
            if first:
                self._notify(Notice(f"Checking {target} against the CPU. This is done once for each model."))
        limits = {"compile_seconds": COMPILE_SECONDS, "infer_seconds": FIRST_INFERENCE_SECONDS}
        request: Message = {"variant": msgspec.to_builtins(variant), **limits}
        to_blame = False
        try:
            child = self._living_child(target)
            child.ask({**request, "do": "prepare", "recipe": self._recipe, "race": first}, cancel=cancel)
            to_blame = True
            if not case.verdict:
                examined = child.ask({**request, "do": "examine", "race_seconds": RACE_SECONDS}, cancel=cancel)
                case.verdict = msgspec.convert(examined, Verdict)
            if picture is not None and not case.verdict.faulty:
                case.frames_left -= 1
                more = child.ask({**request, "do": "compare"}, picture.pixels(), cancel=cancel)
                case.verdict = _with_frame(case.verdict, Agreement(**more))
        except YoloscopeError as error:
            to_blame &= not isinstance(error, ChildStopped)
            case.verdict = Verdict(failure=error.cause if to_blame else f"The check could not be run. {error.cause}")
        except BaseException:
            self._close_child()
            raise
        self._last_asked = time.monotonic()
        case.recalled &= not case.verdict.faulty
        if to_blame:
            verdicts.remember(case.key, case.verdict)
        if not case.frames_left and not case.verdict.faulty and not case.verdict.agreement.expected:
            self._notify(Notice(f"The CPU found nothing in the pictures compared, so {target} is still unproven."))
        if case.verdict.faulty or not any(other.frames_left for other in self._cases.values()):
            self.dismiss(target)

    def _living_child(self, target: Target) -> Child:
        from yoloscope.system.child import Child

        if not (self._child and self._child[0] == target and time.monotonic() - self._last_asked < _STALE_SECONDS):
            self._close_child()
            self._child = target, Child("yoloscope.model.runtime.guard.examiner")
        return self._child[1]


def _with_frame(verdict: Verdict, more: Agreement) -> Verdict:
    return replace(verdict, agreement=verdict.agreement + more, frames=verdict.frames + 1)
