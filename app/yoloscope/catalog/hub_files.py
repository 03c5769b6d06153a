"""Reads hf:// addresses, and picks a model's files from a repository's list."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from yoloscope.errors import InputError
from yoloscope.model.formats.readers import MODEL_SUFFIXES, Reader, models_among, only_model, reader_by_suffix

MAX_SIDE_FILES = 16

_ADDRESS = re.compile(r"hf://(\w[\w.-]{0,95}/\w[\w.-]{0,95})(?:@(\w[\w.-]*))?(?:/(.*))?", re.IGNORECASE | re.ASCII)
_WEB_PATH = re.compile(r"(?:blob|resolve|tree)/(\w[\w.-]*)(?:/(.*))?")
_UNSAFE_PART = re.compile(r'^\.|[. ]$|[\x00-\x1f\\:*?"<>|\ud800-\udfff]')
_SIDE_FILE = re.compile(
    r"metadata\.(ya?ml|json)|(preprocessor_)?config\.json|.*(label|class|anchor).*\.(txt|json|ya?ml)|.*\.(names|cfg)"
)


@dataclass(frozen=True)
class HubAddress:
    repository: str
    revision: str
    path: str
    """A file or a folder in it; empty for all of it."""

    def __str__(self) -> str:
        revision = "" if self.revision == "main" else f"@{self.revision}"
        return f"hf://{self.repository}{revision}/{self.path}".rstrip("/")


def is_hub_address(name: str) -> bool:
    return name.strip().lower().startswith("hf://")


def parse_address(text: str) -> HubAddress:
    match = _ADDRESS.fullmatch(text.strip().rstrip("/"))
    if match is None or (match[3] and not is_safe(match[3])):
        raise InputError(f"{text} is not a Hugging Face address.", "Write hf://owner/repo or hf://owner/repo/file.")
    pasted = _WEB_PATH.fullmatch(match[3] or "")
    if pasted:
        return HubAddress(match[1], pasted[1], pasted[2] or "")
    return HubAddress(match[1], match[2] or "main", match[3] or "")


def is_safe(path: str) -> bool:
    """Whether a repository's path stays inside the folder that it is saved in, on every system."""
    return all(part and not _UNSAFE_PART.search(part) for part in path.split("/"))


def choose_files(address: HubAddress, listing: Collection[str]) -> list[str]:
    """The model's own file, then those that it needs beside it."""
    files = dict.fromkeys(PurePosixPath(name) for name in sorted(listing) if is_safe(name))
    main, reader = _main_file(address, files)
    described = [main.with_suffix(suffix) for suffix in (".yaml", ".txt")]
    partners = [*reader.companions(main, files), *(file for file in described if file in files)]
    folders = (main.parent, main.parent.parent) if main.parent.name == "onnx" else (main.parent,)
    sides = [file for file in files if file.parent in folders and _SIDE_FILE.fullmatch(file.name.lower())]
    return list(dict.fromkeys(str(file) for file in (main, *partners, *sides[:MAX_SIDE_FILES])))


def _main_file(address: HubAddress, files: Collection[PurePosixPath]) -> tuple[PurePosixPath, Reader]:
    asked = PurePosixPath(address.path)
    reader = reader_by_suffix(asked)
    if reader and asked.suffix.lower() in reader.partner_suffixes:
        main = asked.with_suffix(reader.suffixes[0])
        asked = main if main in files else asked
    within = [file for file in files if file.is_relative_to(asked)]
    needed = reader.companions(asked, files) if reader else []
    models = models_among([*within, *needed])
    if not models:
        others = list(models_among(files))
        raise InputError(
            f"{address} holds no model that yoloscope reads." if within else f"{address} does not exist.",
            _choices(address, others) if others else f"Use a repository with one of: {', '.join(MODEL_SUFFIXES)}.",
        )
    # Repositories of ONNX conversions hold the plain model beside its quantised variants.
    plain = asked / "onnx/model.onnx"
    chosen = plain if plain in models else only_model(models)
    if chosen:
        return chosen, models[chosen]
    raise InputError(f"{address} holds {len(models)} models.", _choices(address, sorted(models)))


def _choices(address: HubAddress, models: list[PurePosixPath]) -> str:
    lines = [f"  {HubAddress(address.repository, address.revision, str(file))}" for file in models[:10]]
    return "\n".join(["Name one of these:", *lines, *(["  …"] if len(models) > 10 else [])])
