"""Sends each frame to the network for its shape, on the first of a model's targets that proves sound."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import partial
from weakref import WeakSet

from yoloscope.errors import Notice, Notify
from yoloscope.model.graph.reshape import RefitError
from yoloscope.model.letterbox import round_up, snug_size, widened
from yoloscope.model.options import Job
from yoloscope.model.prediction import Prediction
from yoloscope.model.runtime.core import refuse_if_forked
from yoloscope.model.runtime.devices import REFERENCE, Target
from yoloscope.model.runtime.engine import DeviceError, Engine
from yoloscope.model.runtime.guard.checking import Guard
from yoloscope.model.runtime.guard.verdicts import Variant
from yoloscope.model.runtime.network import Network, build, follows_aspect
from yoloscope.model.spec import ModelSpec
from yoloscope.option_parsers import InputSize, format_input_size
from yoloscope.pictures import Picture, Size
from yoloscope.results import Frame


class Dispatcher:
    """It compiles when it first meets a shape. There are ten at most, so every network is kept.

    A frame whose network is compiled and checked takes no lock, so another shape's compile does not hold it up.
    """

    def __init__(
        self,
        name: str,
        spec: ModelSpec,
        targets: Sequence[Target],
        input_size: InputSize,
        notify: Notify,
        guard: Guard | None,
    ) -> None:
        self.spec = spec
        self._name, self._targets, self._notify, self._guard = name, list(targets), notify, guard
        self._networks: dict[tuple[Size, Job], Network] = {}
        self._unproven: WeakSet[Engine] = WeakSet()
        self._warm: WeakSet[Engine] = WeakSet()
        self._compiling = threading.RLock()
        self._adding = threading.Lock()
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
    def target(self) -> Target:
        return self._targets[0]

    @property
    def input_size(self) -> Size:
        return self._fixed_size or self.spec.size

    def predict(self, frame: Frame, floor: float, job: Job, size: Size | None = None) -> Prediction:
        network = self._network_for(frame, job, size)
        target, engine = network.target, network.engine
        if engine in self._unproven:
            self._admit(Variant(target, engine.size, job), network, frame.picture)
        if target != self.target:
            return self.predict(frame, floor, job, size)
        if self._guard is None or target.device == "CPU":
            return network.predict(frame, floor)
        try:
            patience_seconds = self._guard.patience_seconds(target, first=engine not in self._warm)
            prediction = network.predict(frame, floor, patience_seconds)
        except DeviceError as error:
            if not self._leave(target, error.cause, to_cpu=True):
                raise
            return self.predict(frame, floor, job, size)
        self._warm.add(engine)
        return prediction

    def _network_for(self, frame: Frame, job: Job, size: Size | None) -> Network:
        if size and (size, job) not in self._networks:  # Its target has been left since.
            self.add_input_size(size, job, frame.picture)
        network = self._networks.get((size, job)) if size else None
        return network or self.network(widened(frame.picture.size, frame.widening), job)

    def add_input_size(self, size: Size, job: Job, sample: Picture) -> bool:
        """Add a network that the model can do without, so that a fault in it costs only that size."""
        with self._adding:
            variant = Variant(self.target, size, job)
            if (size, job) in self._networks:
                return True
            work = partial(build, self.spec, size, variant.target, job)
            guard = None if variant.target == REFERENCE else self._guard
            try:
                network = guard.approved(variant, work, sample) if guard else work()
            except (RefitError, DeviceError):
                return False
        with self._compiling:
            if network and variant.target == self.target:
                self._networks.setdefault((size, job), network)
        return network is not None

    def network(self, source: Size, job: Job) -> Network:
        refuse_if_forked()
        while True:
            size = self._fixed_size or snug_size(source, self.spec.size, self.spec.stride)
            network = self._networks.get((size, job))
            if network:
                return network
            with self._compiling:
                if (size, job) not in self._networks and self._fixed_size in (None, size):
                    self._add(Variant(self.target, size, job))

    def _add(self, variant: Variant) -> None:
        """Compile a network, or else fall back to another size or target."""
        try:
            network = self._checked_network(variant)
            if network:
                self._networks[variant.size, variant.job] = network
        except RefitError as error:
            if variant.size == self.spec.size:
                raise
            self._fixed_size = self.spec.size
            wanted, own = format_input_size(variant.size), format_input_size(self.spec.size)
            self._notify(Notice(f"{self._name} runs at its own {own}, not {wanted}: {error}."))
        except DeviceError as error:
            if not self._leave(variant.target, error.cause):
                raise

    def _checked_network(self, variant: Variant) -> Network | None:
        work = partial(build, self.spec, variant.size, variant.target, variant.job)
        if self._guard is None or variant.target == REFERENCE:
            return work()
        network = work() if variant.target.device == "CPU" else None  # another device is first tried in a child process
        if not self._admit(variant, network):
            return None
        network = network or self._guard.compile(variant.target, work)
        if self._guard.wants_frames(variant):
            self._unproven.add(network.engine)
        return network

    def _admit(self, variant: Variant, network: Network | None, picture: Picture | None = None) -> bool:
        """Whether to stay on the target. One that the user named is kept whatever speaks against it."""
        assert self._guard
        with self._compiling:  # so that no other thread runs this network between the verdict and its consequence
            if variant.target != self.target:
                return False
            objection = self._guard.objection(variant, network, picture)
            if objection and not self._leave(variant.target, objection):
                way_out = "--precision f32" if variant.target.device == "CPU" else "--device CPU"
                self._notify(Notice(f"{objection}\nIt is used all the same. {way_out} avoids it.", "warning"))
            if network and not self._guard.wants_frames(variant):
                self._unproven.discard(network.engine)
            return variant.target == self.target

    def _leave(self, target: Target, why: str, *, to_cpu: bool = False) -> bool:
        """Move on from a target to the next, and say so. False where there is none.

        `to_cpu` skips the other accelerators, whose checks would stall a run that is under way.
        """
        with self._compiling:
            if self.target != target:
                return True
            if len(self._targets) == 1:
                return False
            if self._guard:
                self._guard.dismiss(target)
            cpus = [other for other in self._targets if to_cpu and other.device == "CPU"]
            self._networks = {}
            self._targets = cpus or self._targets[1:]
            instead = self.target if target.device == "CPU" else self.target.device
            self._notify(Notice(f"{why}\n{instead} is used instead.", "warning"))
            return True
