"""Reads hf:// addresses, and picks a model's files from a repository's list."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from yoloscope.catalog.store import MODEL_SUFFIXES
from yoloscope.errors import InputError

MAX_SIDE_FILES = 16

_ADDRESS = re.compile(r"hf://(\w[\w.-]{0,95}/\w[\w.-]{0,95})(?:@(\w[\w.-]*))?(?:/(.*))?", re.IGNORECASE | re.ASCII)
_WEB_PATH = re.compile(r"(?:blob|resolve|tree)/(\w[\w.-]*)(?:/(.*))?")
_UNSAFE_PART = re.compile(r'^\.|[. ]$|[\x00-\x1f\\:*?"<>|\ud800-\udfff]')
_SIDE_FILE = re.compile(
    r"metadata\.(ya?ml|json)|(preprocessor_)?config\.json|.*(label|class|anchor).*\.(txt|json|ya?ml)|.*\.(names|cfg)"
)
_PARTNERS = (".bin", ".cfg", ".meta", ".yaml", ".txt", ".data", ".onnx.data", ".onnx_data")
_MAIN_OF_PARTNER = {".bin": ".xml", ".cfg": ".weights", ".meta": ".pb"}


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
    if pasted := _WEB_PATH.fullmatch(match[3] or ""):
        return HubAddress(match[1], pasted[1], pasted[2] or "")
    return HubAddress(match[1], match[2] or "main", match[3] or "")


def is_safe(path: str) -> bool:
    """Whether a repository's path stays inside the folder that it is saved in, on every system."""
    return all(part and not _UNSAFE_PART.search(part) for part in path.split("/"))


def choose_files(address: HubAddress, listing: Collection[str]) -> list[str]:
    """The model's own file, then those that it needs beside it."""
    files = dict.fromkeys(PurePosixPath(name) for name in sorted(listing) if is_safe(name))
    main = _main_file(address, files)
    partners = [file for file in files if file.parent == main.parent and file.name.removeprefix(main.stem) in _PARTNERS]
    if main.name == "saved_model.pb":
        partners += [file for file in files if file.parent == main.parent / "variables"]
    folders = (main.parent, main.parent.parent) if main.parent.name == "onnx" else (main.parent,)
    sides = [file for file in files if file.parent in folders and _SIDE_FILE.fullmatch(file.name.lower())]
    return list(dict.fromkeys(str(file) for file in (main, *partners, *sides[:MAX_SIDE_FILES])))


def _main_file(address: HubAddress, files: Collection[PurePosixPath]) -> PurePosixPath:
    asked = PurePosixPath(address.path)
    if asked.suffix in _MAIN_OF_PARTNER and (main := asked.with_suffix(_MAIN_OF_PARTNER[asked.suffix])) in files:
        return main
    within = [file for file in files if file.is_relative_to(asked)]
    models = [file for file in within if _is_model(file, files)]
    if not models:
        raise _no_model(address, within, [file for file in files if _is_model(file, files)])
    # Repositories of ONNX conversions hold the plain model beside its quantised variants.
    if asked / "onnx/model.onnx" in models:
        return asked / "onnx/model.onnx"
    if len({file.stem for file in models}) == 1:
        return min(models, key=lambda file: (MODEL_SUFFIXES.index(file.suffix.lower()), len(file.parts)))
    raise InputError(f"{address} holds {len(models)} models.", _choices(address, models))


def _is_model(file: PurePosixPath, files: Collection[PurePosixPath]) -> bool:
    suffix = file.suffix.lower()
    if suffix == ".xml":
        return file.with_suffix(".bin") in files
    return suffix in MODEL_SUFFIXES and file.name not in ("fingerprint.pb", "keras_metadata.pb")


def _no_model(address: HubAddress, within: list[PurePosixPath], models: list[PurePosixPath]) -> InputError:
    if checkpoint := next((file for file in within if file.suffix.lower() in (".pt", ".pth")), None):
        return InputError(
            f"{address} gives only a PyTorch checkpoint, {checkpoint.name}, which yoloscope does not open.",
            _choices(address, models)
            if models
            else "If you trust it, download it and export it: `yolo export model=FILE.pt format=openvino`.",
        )
    return InputError(
        f"{address} holds no model that yoloscope reads." if within else f"{address} does not exist.",
        _choices(address, models) if models else "Use a repository with an IR, ONNX or TFLite file.",
    )


def _choices(address: HubAddress, models: list[PurePosixPath]) -> str:
    lines = [f"  {HubAddress(address.repository, address.revision, str(file))}" for file in models[:10]]
    return "\n".join(["Name one of these:", *lines, *(["  …"] if len(models) > 10 else [])])
