"""The file beside a config file that holds the values of some of its variables, for its owner's eyes only."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from yoloscope.system import schema
from yoloscope.system.documents import read_json
from yoloscope.system.folders import save_text

VERSION = 1


class _SecretsFile(msgspec.Struct):
    secrets: dict[str, str]


def secrets_path(config: Path) -> Path:
    return config.with_suffix(".secrets")


def read_secrets(config: Path) -> dict[str, str]:
    """Give the values that are stored for a config file, by their variables' names."""
    path = secrets_path(config)
    if not path.exists():
        return {}
    document = read_json(path)
    schema.check_version(document, VERSION, str(path))
    return schema.convert(document, _SecretsFile, str(path), "Put a copy back, or delete it.").secrets


def write_secrets(config: Path, secrets: Mapping[str, str]) -> None:
    text = json.dumps({"version": VERSION, "secrets": secrets}, indent=2)
    save_text(secrets_path(config), text + "\n", is_private=True)
