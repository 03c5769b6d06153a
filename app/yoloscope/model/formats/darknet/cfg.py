"""The syntax of a .cfg: sections in brackets, each followed by `key = value` lines."""

from dataclasses import dataclass, field

from yoloscope.errors import InputError
from yoloscope.system.documents import as_numbers

MAX_LAYERS = 2000
MAX_SETTING = 65_536

_ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool", "avg": "avgpool", "local_avg": "local_avgpool"}
_REMEDY = "Use the .cfg that the weights were trained with."


@dataclass(frozen=True)
class Section:
    kind: str
    file_name: str
    line: int
    options: dict[str, str] = field(default_factory=dict)

    def error(self, problem: str, remedy: str = _REMEDY) -> InputError:
        return InputError(f"{self.file_name}, line {self.line}: [{self.kind[:40]}] {problem}.", remedy)

    def unsupported(self, feature: str) -> InputError:
        return self.error(f"{feature}, which yoloscope cannot build", "Convert the model to ONNX, and open that.")

    def numbers(self, key: str) -> tuple[float, ...]:
        if key not in self.options:
            raise self.error(f"has no `{key}`")
        numbers = as_numbers(self.options[key])
        if not numbers:
            raise self.error(f"has {key}={self.options[key][:40]}, where numbers are needed")
        return numbers

    def number(self, key: str, default: float | None = None) -> float:
        if key not in self.options and default is not None:
            return default
        numbers = self.numbers(key)
        if len(numbers) != 1:
            raise self.error(f"has {key}={self.options[key][:40]}, where one number is needed")
        return numbers[0]

    def integers(self, key: str) -> tuple[int, ...]:
        numbers = self.numbers(key)
        if len(numbers) > 256 or not all(number.is_integer() for number in numbers):
            raise self.error(f"has {key}={self.options[key][:40]}, where up to 256 whole numbers are needed")
        return tuple(map(int, numbers))

    def integer(self, key: str, default: int | None = None, *, least: int = 1) -> int:
        number = float(self.number(key, default))
        if not number.is_integer() or not least <= number <= MAX_SETTING:
            raise self.error(f"has {key}={number:g}, where a whole number from {least} to {MAX_SETTING:,} is needed")
        return int(number)

    def flag(self, key: str) -> bool:
        return self.number(key, 0) != 0


def parse_cfg(text: str, name: str) -> list[Section]:
    """[net], then the layers."""
    sections: list[Section] = []
    for number, raw in enumerate(text.split("\n"), start=1):
        line = "".join(raw.partition("#")[0].partition(";")[0].split()).lower()
        if not line:
            continue
        if line[0] == "[" and line[-1] == "]":
            if len(sections) > MAX_LAYERS:
                raise InputError(f"{name} has more than the limit of {MAX_LAYERS} layers.", _REMEDY)
            sections.append(Section(_ALIASES.get(line[1:-1], line[1:-1]), name, number))
        elif not sections:
            break
        elif "=" in line:
            key, _, value = line.partition("=")
            sections[-1].options.setdefault(key, value)  # Darknet takes the first of two.
        else:
            raise InputError(
                f"{name}, line {number}: expected [section] or key=value, not {raw.strip()[:40]!r}.", _REMEDY
            )
    if not sections or sections[0].kind != "net":
        raise InputError(f"{name} is not a darknet network: it does not begin with [net].", _REMEDY)
    return sections
