"""Reads a pickle into plain data and inert stand-ins.

The `pickle` module is not used. Its opcodes are only parsed, and each one that would import, call or change an object
makes or fills a record instead, so that there is no code here for a file to reach.
"""

import pickletools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

MAX_STEPS = 1_000_000
MAX_DEPTH = 100

_LITERALS = frozenset(
    "INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT STRING BINSTRING SHORT_BINSTRING UNICODE BINUNICODE "  # noqa: SIM905
    "SHORT_BINUNICODE BINUNICODE8 BINBYTES SHORT_BINBYTES BINBYTES8 BYTEARRAY8".split()
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TAKEN = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}
"""How many values an opcode takes from the stack. Its siblings take all since the last mark."""


class PickleError(Exception):
    """The bytes are not a whole pickle."""


class PickleLimitError(PickleError):
    """The text says which limit is passed."""


@dataclass(frozen=True)
class Global:
    """A class or function that the file names."""

    name: str


@dataclass(eq=False, repr=False)
class Instance:
    """What calling `maker` would have made."""

    maker: object
    arguments: tuple[object, ...]
    state: object = None

    @property
    def kind(self) -> str:
        """The full name of its class, or of the function that makes it."""
        return self.maker.name if isinstance(self.maker, Global) else "a class that is defined inside the file"

    @property
    def attributes(self) -> dict[object, object]:
        return self.state if isinstance(self.state, dict) else {}


@dataclass(eq=False, repr=False)
class Persistent:
    """A reference to something outside the pickle: for PyTorch, the bytes of a tensor."""

    reference: object


def unpickle(file: BinaryIO) -> tuple[object, list[Persistent]]:
    """The next pickle in a file that is held in memory, and all its references to the outside.

    Dicts of every kind come as dicts, and sets as lists.
    """
    machine = _StackMachine()
    try:
        return machine.run(file), machine.references
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise PickleError from error


class _StackMachine:
    def __init__(self) -> None:
        self.references: list[Persistent] = []
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._depths: dict[int, tuple[int, object]] = {}
        """By id, with the object itself, so that its id is not given to another."""

    def run(self, file: BinaryIO) -> object:
        stack = self._stack
        memo: dict[int, object] = {}
        argument: Any
        for step, (opcode, argument, _) in enumerate(pickletools.genops(file)):
            name = opcode.name
            if name in ("LONG_BINPUT", "BINPUT"):
                memo[argument] = stack[-1]
            elif name in ("BINGET", "LONG_BINGET"):
                stack.append(memo[argument])
            elif name in _LITERALS:
                stack.append(argument)
            elif name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            elif name == "MEMOIZE":
                memo[len(memo)] = stack[-1]
            else:
                self._step(name, argument)
            if step >= MAX_STEPS:
                raise PickleLimitError(f"takes more than the limit of {MAX_STEPS:,} steps")
        return stack[-1]

    def _step(self, name: str, argument: Any) -> None:
        stack = self._stack
        match name:
            case "REDUCE" | "NEWOBJ":
                self._make(*self._take(2))
            case "MARK":
                self._marks.append(len(stack))
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "FROZENSET":
                values = tuple(self._take(_TAKEN.get(name)))
                stack.append(self._holding(values, values) if values else ())
            case "EMPTY_DICT":
                stack.append({})
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "SETITEM" | "SETITEMS":
                values = tuple(self._take(_TAKEN.get(name)))
                if isinstance(self._holding(stack[-1], values), dict):
                    stack[-1].update(zip(map(_key, values[::2]), values[1::2], strict=True))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                values = tuple(self._take(_TAKEN.get(name)))
                if isinstance(self._holding(stack[-1], values), list):
                    stack[-1].extend(values)
            case "BUILD":
                state = stack.pop()
                if isinstance(stack[-1], Instance):
                    self._holding(stack[-1], [state]).state = state
            case "BINPERSID":
                self.references.append(self._holding(Persistent(stack[-1]), stack[-1:]))
                stack[-1] = self.references[-1]
            case "GLOBAL":
                stack.append(_global(*argument.split(" ", 1)))
            case "STACK_GLOBAL":
                stack.append(_global(*self._take(2)))
            case "NEWOBJ_EX":
                self._make(*self._take(3)[:2])
            case "POP":
                (self._marks if self._marks[-1:] == [len(stack)] else stack).pop()
            case "POP_MARK":
                self._take(None)
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise PickleError  # PyTorch writes protocol 2 or later, which needs no other opcode.

    def _take(self, count: int | None) -> list[Any]:
        start = self._marks.pop() if count is None else len(self._stack) - count
        if start < 0:
            raise PickleError
        taken = self._stack[start:]
        del self._stack[start:]
        return taken

    def _make(self, maker: object, arguments: object) -> None:
        if not isinstance(arguments, tuple):
            raise PickleError
        match maker:
            case Persistent(("module", Global() as named, *_)):  # Before 1.6, PyTorch saved a class's source with it.
                maker = named
        if isinstance(maker, Global) and maker.name in ("collections.OrderedDict", "collections.defaultdict"):
            self._stack.append({})
        else:
            self._stack.append(self._holding(Instance(maker, arguments), [maker, arguments]))

    def _holding(self, container: Any, values: Sequence[object]) -> Any:
        depths = self._depths
        depth = 1 + max([depths[key][0] for key in map(id, values) if key in depths], default=0)
        if depth > MAX_DEPTH:
            raise PickleLimitError(f"is nested deeper than the limit of {MAX_DEPTH} levels")
        if depth > depths.get(id(container), (0,))[0]:
            depths[id(container)] = depth, container
        return container


def _global(module: object, name: object) -> Global:
    """Names end up in messages, so they are kept short and printable."""
    if not (isinstance(module, str) and isinstance(name, str)):
        raise PickleError
    if len(module) + len(name) > 300 or not (module + name).isprintable():
        raise PickleError
    return Global(f"{module}.{name}")


def _key(value: object) -> object:
    """Hashing a nested tuple, or numbers that were chosen to collide, can take for ever. Such keys are never needed."""
    return value if isinstance(value, str) or (isinstance(value, int) and abs(value) < 1 << 32) else object()
