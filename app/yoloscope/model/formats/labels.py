"""Class names, from text, CSV, YAML and JSON as people save them."""

import re
from collections.abc import Mapping
from pathlib import Path

from yoloscope.errors import InputError
from yoloscope.model.formats.label_table import is_id, is_table, table_entries
from yoloscope.system.documents import parse_literal, parse_yaml, read_text, too_many

MAX_LABELS = 50_000
MAX_LABEL_LENGTH = 256

_LIST_KEYS = ("names", "labels", "classes", "class_names", "id2label", "categories", "label_list", "label2id")
_NUMBERED = re.compile(r"(?P<number>\d{1,6})(?:(?P<mark>\s*(?:[:,;)=\t]|\.(?!\d))\s*|\s+-\s+)|\s+)(?P<label>\S.*)")
_YAML_KEY = re.compile(rf"^({'|'.join(_LIST_KEYS)}) *:", re.MULTILINE)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\xa0\ud800-\udfff\ufeff]")
_REMEDY = "Give one name on each line, or a YAML or JSON list under `names`."


def read_labels(path: Path) -> tuple[str, ...]:
    """The class names in a file, by class id."""
    text, suffix = read_text(path), path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return labels_from(parse_yaml(text, path.name), path.name)
    if suffix in (".json", ".meta"):
        return labels_from(parse_literal(text, path.name), path.name)
    if suffix in (".csv", ".tsv"):
        return _parse_table(text, path.name)
    return parse_labels(text, path.name)


def _parse_table(text: str, name: str) -> tuple[str, ...]:
    ids, labels = table_entries(text, name)
    return _checked(_by_id(list(zip(ids, labels, strict=True)), name) if ids else labels, name)


def parse_labels(text: str, name: str) -> tuple[str, ...]:
    """Names in plain text, or in a list or mapping that was saved as text."""
    if re.match(r"\s*(\{\s*['\"\d]|\[\s*['\"{])", text):
        return labels_from(parse_literal(text, name), name)
    if _YAML_KEY.search(text):
        return labels_from(parse_yaml(text, name), name)
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{name} is a Git LFS pointer, not a list of labels.", "Run `git lfs pull` in its repository.")
    if re.match(r"\s*<(!doctype|html)", text, re.IGNORECASE):
        raise InputError(f"{name} is a web page, not a list of labels.", "Download the raw file instead.")
    lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("# ")]
    if is_table(lines):
        return _parse_table(text, name)
    if lines and lines[0] == "???":
        del lines[0]
    if len(lines) == 1 and not re.fullmatch(r"[01]\s*[,;\t][^,;\t]+", lines[0]):
        lines = [part.strip() for part in re.split("[,;\t]", lines[0]) if part.strip()]
    if all(line[-1] in ",;" for line in lines[:-1]) and len(lines) > 2:
        lines = [line.rstrip(",; ") for line in lines]
    return _checked([_unquoted(line) for line in _without_numbers(lines, name)], name)


def labels_from(document: object, name: str) -> tuple[str, ...]:
    """Names in parsed YAML or JSON: a list, ids with names, names with ids, or one of those under a usual key."""
    if isinstance(document, Mapping):
        for key in _LIST_KEYS:
            if isinstance(document.get(key), Mapping | list | tuple):
                return labels_from(document[key], name)
        for pairs in (list(document.items()), [(number, label) for label, number in document.items()]):
            if pairs and all(is_id(number) for number, _ in pairs):
                return _checked(_by_id([(int(number), _text(label, name)) for number, label in pairs], name), name)
    elif isinstance(document, list | tuple):
        if document and all(isinstance(item, Mapping) and is_id(item.get("id")) for item in document):
            return _checked(_by_id([(int(item["id"]), _text(item, name)) for item in document], name), name)
        return _checked([_text(item, name) for item in document], name)
    raise InputError(f"{name} holds no list of labels.", _REMEDY)


def _text(value: object, name: str) -> str:
    if isinstance(value, Mapping):
        value = value.get("name", value.get("label"))
    elif isinstance(value, list | tuple) and value:
        value = value[-1]  # Keras pairs each name with its WordNet id.
    if isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e18):
        return str(value)
    raise InputError(f"{name} has an entry that is not a name.", _REMEDY)


def _without_numbers(lines: list[str], name: str) -> list[str]:
    """Take class ids off the lines. Names that only begin with a number, like "30 km/h" or "2 wheeler", keep it."""
    matches = [match for match in map(_NUMBERED.fullmatch, lines) if match]
    if not matches or len(matches) < len(lines):
        return lines
    numbers, labels = [int(match["number"]) for match in matches], [match["label"] for match in matches]
    counted = min(numbers) <= 1 and max(numbers) <= 1.25 * len(lines)
    if all(match["mark"] for match in matches):
        are_ids = len(lines) == 1 or len(set(labels)) > len(lines) / 2
    else:
        # After a mere space the number may be part of the name, so it takes more to remove it.
        in_turn = 0 in numbers or (len(lines) > 2 and numbers == sorted(set(numbers)))
        are_ids = in_turn and len({label.removesuffix("s") for label in labels}) > 0.8 * len(lines)
    return _by_id(list(zip(numbers, labels, strict=True)), name) if counted and are_ids else lines


def _by_id(pairs: list[tuple[int, str]], name: str) -> list[str]:
    """Ids from 0 are the model's own, so their gaps are kept. Ids from 1, like COCO's, only give the order."""
    by_id: dict[int, str] = {}
    for number, label in pairs:
        if number in by_id:
            raise InputError(f"{name} gives class {number} twice.", "Give each class a number of its own.")
        by_id[number] = label
    if 0 not in by_id:
        return [by_id[number] for number in sorted(by_id)]
    _check_count(max(by_id) + 1, name)
    return [by_id.get(number, "") for number in range(max(by_id) + 1)]


def _unquoted(label: str) -> str:
    quoted = len(label) > 2 and label[0] == label[-1] and label[0] in "'\""
    return label[1:-1].replace('""', '"') if quoted else label


def _checked(labels: list[str], name: str) -> tuple[str, ...]:
    if not labels:
        raise InputError(f"{name} holds no labels.", _REMEDY)
    _check_count(len(labels), name)
    if max(map(len, labels)) > MAX_LABEL_LENGTH:
        raise InputError(f"{name} has a label longer than the limit of {MAX_LABEL_LENGTH} characters.", _REMEDY)
    return tuple(_UNPRINTABLE.sub(" ", label).strip() or str(number) for number, label in enumerate(labels))


def _check_count(count: int, name: str) -> None:
    if count > MAX_LABELS:
        raise too_many(name, MAX_LABELS, "labels")
