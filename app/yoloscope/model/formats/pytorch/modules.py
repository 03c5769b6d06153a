"""The pickled tree of `torch.nn.Module`s, as the blocks see it.

A module remembers what was read of it. One that holds anything more may compute something else than the block that
it is named after, and is refused.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import openvino as ov

from yoloscope.model.formats.pytorch.tensors import Tensors
from yoloscope.model.formats.pytorch.unpickling import Global, Instance
from yoloscope.model.runtime.core import reason
from yoloscope.pictures import Floats

MAX_MODULES = 20_000
MAX_LEVELS = 24
SEQUENTIAL = "torch.nn.modules.container.Sequential"
MODULE_LIST = "torch.nn.modules.container.ModuleList"

Feature = ov.Node | ov.Output
Block = Callable[["Module", Any], Any]
"""Adds what a module computes to the graph: from its input or inputs to its output."""
Value = TypeVar("Value")

_BOOKKEEPING = frozenset({
    "training", "inplace", "_non_persistent_buffers_set", "_compiled_call_impl", "_backend", "_is_replica",  # PyTorch's
    "i", "f", "type", "np",  # a layer's place in the network
    "total_ops", "total_params", "_wandb_watch_called",  # left by profilers
})  # fmt: skip
_WATCHING_HOOKS = ("thop.", "ultralytics.nn.distill_model.FeatureHook")
_OWN_FORWARDS = ("forward", "forward_fuse", "fuseforward", "forward_split")


class BlockError(Exception):
    """A module cannot be built. The text names it and says why."""


class UnknownBlockError(BlockError):
    """No block has the module's class."""


@dataclass
class Tree:
    """What all the modules of a checkpoint share."""

    tensors: Tensors
    blocks: Mapping[str, Block]
    """By the full name of a class."""
    opened: list[Module] = field(default_factory=list)

    def refuse_ignored(self) -> None:
        for module in self.opened:
            unread = module.unread()
            if unread:
                names = ", ".join(ascii(name[:40]) for name in unread[:5])
                raise module.error(f"is not the block of that name that yoloscope knows: it also has {names}")


def is_module(value: object) -> bool:
    return isinstance(value, Instance) and isinstance(value.attributes.get("_modules"), dict)


def children_of(module: object) -> dict[object, Instance]:
    children = module.attributes.get("_modules") if isinstance(module, Instance) else None
    return {name: child for name, child in children.items() if is_module(child)} if isinstance(children, dict) else {}


class Module:
    def __init__(self, tree: Tree, stored: Instance, place: tuple[str, ...] = ()) -> None:
        self.kind = stored.kind
        self._tree, self._place = tree, place
        self._attributes = {name: value for name, value in stored.attributes.items() if isinstance(name, str)}
        self._children = self._section("_modules")
        self._attributes |= self._section("_parameters") | self._section("_buffers")
        self._read: set[str] = set()
        tree.opened.append(self)
        if len(tree.opened) > MAX_MODULES or len(place) > MAX_LEVELS:
            raise self.error(f"is past the limit of {MAX_MODULES:,} modules in {MAX_LEVELS} levels")

    def _section(self, name: str) -> dict[str, Any]:
        section = self._attributes.pop(name, None)
        entries = section.items() if isinstance(section, dict) else ()
        return {key: value for key, value in entries if isinstance(key, str) and value is not None}

    def __call__(self, inputs: Any) -> Any:
        if self.kind not in self._tree.blocks:
            raise UnknownBlockError(self.kind)
        with self.building():
            return self._tree.blocks[self.kind](self, inputs)

    @contextmanager
    def building(self) -> Iterator[None]:
        """OpenVINO and NumPy check the shapes. What they find is blamed on the innermost module."""
        try:
            yield
        except (RuntimeError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
            raise self.error(f"does not fit its input or its weights: {reason(error)}") from None

    def error(self, why: str) -> BlockError:
        place = ".".join(part[:30] for part in self._place)
        return BlockError(f"{self.kind} at {ascii(place)[1:-1]} {why}" if place else f"{self.kind} {why}")

    def expect(self, *kinds: str) -> Module:
        """For a module whose weights are used without running it."""
        if self.kind not in kinds:
            if self.kind not in self._tree.blocks:
                raise UnknownBlockError(self.kind)
            raise self.error(f"stands where a {kinds[0]} belongs")
        return self

    def computes(self, block: Block) -> bool:
        return self._tree.blocks.get(self.kind) is block

    def __contains__(self, name: str) -> bool:
        return name in self._children or self._attributes.get(name) is not None

    def __getitem__(self, name: str) -> Module:
        if not is_module(self._children.get(name)):
            raise self.error(f"is not the block of that name that yoloscope knows: it lacks {name[:40]!a}")
        self._read.add(name)
        return Module(self._tree, self._children[name], (*self._place, name))

    def items(self) -> list[Module]:
        """The children of a container, in order."""
        return [self[name] for name in self.expect(SEQUENTIAL, MODULE_LIST)._children]

    def kinds_in(self, name: str) -> list[str]:
        """The classes of a child's children. Looking at them does not count as reading them."""
        return [child.kind for child in children_of(self._children[name]).values()]

    def skip(self, *names: str) -> None:
        """Name what has no effect on the outputs: sizes that the weights repeat, caches, and parts for training."""
        self._read.update(names)

    def skip_attributes(self) -> None:
        self._read.update(name for name in self._attributes if "forward" not in name)

    def raw(self, name: str) -> object:
        self._read.add(name)
        return self._attributes.get(name)

    def value(self, name: str, kind: type[Value], default: Value | None = None) -> Value:
        """An attribute. Older versions lack some, which then have the default."""
        stored = self.raw(name)
        found = default if stored is None else stored
        found = float(found) if kind is float and isinstance(found, int) else found
        if not isinstance(found, kind):
            raise self.error(f"has no usable {name!r}")
        return found

    def flag(self, name: str, default: bool | None = None) -> bool:
        return bool(self.value(name, int, default))

    def integers(self, name: str, count: int | None = None) -> list[int]:
        """A list of them. With a count, one number stands for that many."""
        found = self.raw(name)
        values: list[Any] = list(found) if isinstance(found, list | tuple) else [found] * (count or 1)
        if count not in (None, len(values)) or not all(type(value) is int and abs(value) < 1 << 20 for value in values):
            raise self.error(f"has no usable {name!r}")
        return values

    def count(self, name: str) -> int:
        found = self.integers(name, 1)[0]
        if found < 1:
            raise self.error(f"has no usable {name!r}")
        return found

    def tensor(self, name: str) -> Floats:
        if self._attributes.get(name) is None:
            raise self.error(f"is not the block of that name that yoloscope knows: it lacks {name!r}")
        try:
            return self._tree.tensors.values(self.raw(name))
        except ValueError as error:
            raise self.error(f"has a {name!r} that {error}") from None

    def unread(self) -> list[str]:
        attributes = [name for name, value in self._attributes.items() if not _is_harmless(name, value)]
        return [name for name in (*self._children, *attributes) if name not in self._read]


def _is_harmless(name: str, value: object) -> bool:
    if name in ("_forward_hooks", "_forward_pre_hooks"):  # These may change a module's output, unless they only watch.
        hooks = value.values() if isinstance(value, dict) else ()
        makers = (hook.maker if isinstance(hook, Instance) else hook for hook in hooks)
        return all(isinstance(maker, Global) and maker.name.startswith(_WATCHING_HOOKS) for maker in makers)
    if name == "forward":  # Fusing swaps in another of the module's own methods.
        return _method_name(value) in _OWN_FORWARDS
    return value is None or name in _BOOKKEEPING or (name.startswith("_") and "hook" in name)


def _method_name(method: object) -> str | None:
    """Pickle saves a bound method as getattr(module, name), and dill as MethodType(function, module)."""
    match method:
        case Instance(arguments=(_, str(name))) | Instance(arguments=(Instance(arguments=(_, str(name))), _)):
            return name
        case Instance(arguments=(Global(name), _)):
            return name.rpartition(".")[2]
        case Instance(arguments=(Instance(arguments=(_, _, str(name), *_)), _)):
            return name
    return None
