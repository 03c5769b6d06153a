"""Reads and writes the TOML file that describes a set of cameras."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from yoloscope.config import KEYS, MAX_LIVE_SOURCES, Config, Options, as_typed
from yoloscope.errors import InputError
from yoloscope.sources.address import is_address
from yoloscope.sources.opening import DEMO, is_live
from yoloscope.sources.redaction import address_parts, declare_secret, redact_mistyped
from yoloscope.system import schema
from yoloscope.system.documents import read_text
from yoloscope.system.folders import replacing, user_path

VERSION = 1
SUFFIX = ".toml"
SERVICE_KEYS = ("data", "alerts", "clips", "web", "mqtt")
"""These are for `serve`. Other commands pass over them, and saving keeps them."""

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_CAMERA_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f]{1,80}")
_PATH_KEYS = ("labels", "anchors", "regions", "results", "output", "events", "dataset")
_REMEDY = "Its keys are the options of `yoloscope run`."


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    shared: Config
    """What stands at the top."""
    cameras: tuple[Config, ...]
    written_sources: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For each camera's name, its source as the file has it, with the variables' names."""
    service: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Those of `SERVICE_KEYS` that it has, unchecked and with their variables' names."""
    text: str = field(default="", repr=False)
    """All of it, as it was when it was read."""


def is_config_file(text: str) -> bool:
    return text.lower().endswith(SUFFIX) and not is_address(text)


def configs_for(sources: Sequence[str], options: Mapping[str, Any]) -> tuple[list[Config], ConfigFile | None]:
    """One for each source that the user named, or for each camera of a config file."""
    if not any(map(is_config_file, sources)):
        return [Config(source=source, **options) for source in sources], None
    if len(sources) > 1:
        raise InputError("A config file was named together with other sources.", "Add them to the file as cameras.")
    file = read_config(Path(sources[0]), options)
    return list(file.cameras), file


def read_config(path: Path, overrides: Mapping[str, Any] | None = None) -> ConfigFile:
    """`overrides` are options from the command line, which win over the file's."""
    path = user_path(path)
    document = _parse(content := read_text(path), path)
    schema.check_version(document, VERSION, str(path))
    if document.pop("version", VERSION) != VERSION:
        raise InputError(f"{path} has an impossible version.", f"Write version = {VERSION}.")
    service = {key: document.pop(key) for key in SERVICE_KEYS if key in document}
    tables = document.pop("cameras", {})
    shared = _options(document, path, str(path), ("version", "cameras", *SERVICE_KEYS))
    if not (isinstance(tables, dict) and tables and all(isinstance(table, dict) for table in tables.values())):
        raise InputError(f"{path} names no cameras.", 'Add a table for each, such as [cameras.door] with source = "0".')
    if len(tables) > MAX_LIVE_SOURCES:
        raise InputError(f"{path} has {len(tables)} cameras.", f"Keep to {MAX_LIVE_SOURCES}, and run the rest apart.")
    cameras, written = [], {}
    for name, table in tables.items():
        where = f"{path}, camera {name[:80]!r}"
        if not (_CAMERA_NAME.fullmatch(name) and name.strip()):
            raise InputError(f"{where}: that cannot be a name.", "Use 1 to 80 characters on one line.")
        source = as_typed("source", table.pop("source", None))
        own = _options(table, path, where, ("source",))
        if "frames" in own:
            raise InputError(f"{where}: frames counts over all cameras.", "Move it to the top of the file.")
        if not (isinstance(source, str) and source.strip()):
            raise InputError(f"{where} has no source.", 'Add one, such as source = "rtsp://camera.local/stream".')
        written[name], text = source, with_variables(source.strip(), where, is_source=True)
        text = text if text == DEMO or is_live(text) else _beside(path, text)
        cameras.append(Config(source=text, name=name, **shared | own | dict(overrides or {})))
    return ConfigFile(path, Config(**shared | dict(overrides or {})), tuple(cameras), written, service, content)


def with_variables(text: str, where: str, *, is_source: bool = False) -> str:
    """Each `${NAME}` replaced from the environment. Before an address's host, a password's signs are escaped.

    The values that go into a source or an address are hidden in every later name and message.
    """
    login = re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://([^/]*)@", text)

    if "\0" in text:
        raise InputError(f"{where} holds a null character.", "Put a Windows path in single quotes.")

    def value(match: re.Match[str]) -> str:
        if not (found := os.environ.get(match[1])):
            raise InputError(
                f"{where} needs the environment variable {match[1]}, which is not set.",
                f"Set it first, such as with: export {match[1]}=…",
            )
        return quote(found, safe=":") if login and login.start(1) <= match.start() < login.end(1) else found

    filled = _VARIABLE.sub(value, text)
    for name in _VARIABLE.findall(text) if is_source or is_address(filled) else ():
        declare_secret(os.environ[name])
    return filled


def _parse(text: str, path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        remedy = "Put text in straight quotes, and a Windows path in single ones: 'C:\\clips'."
        raise InputError(f"{path} is not valid TOML: {error}.", remedy) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} is nested too deeply, or holds an endless number.", _REMEDY) from None


def _options(table: Mapping[str, Any], path: Path, where: str, other_keys: Sequence[str]) -> dict[str, Any]:
    """The options that a table names, checked."""
    values: dict[str, Any] = {}
    for written, value in table.items():
        if (key := written.replace("-", "_")) in values:
            raise InputError(f"{where} has the key {key} twice.", "Keep one.")
        values[key] = as_typed(key, with_variables(value, where) if isinstance(value, str) else value)
    if values.get("classes") == []:
        raise InputError(f"{where}: the list of classes is empty.", "Name some, or leave the key out for all.")
    try:
        options = schema.convert(values, Options, where, _REMEDY, keys=(*KEYS, *other_keys))
    except InputError as error:
        raise InputError(error.cause if where in error.cause else f"{where}: {error.cause}", error.remedy) from None
    values = {key: value for key, value in msgspec.structs.asdict(options).items() if key in values}
    values |= {key: _beside(path, values[key]) for key in _PATH_KEYS if values.get(key) not in (None, "", "-")}
    if (model := options.model) and not is_address(model):
        # A bare word is a catalog id, unless the folder has something of that name.
        is_path = os.path.lexists(near := _beside(path, model)) or re.search(r"[/\\]|\.[a-z]+$", model)
        values["model"] = near if is_path else model
    return values


def _beside(path: Path, text: str) -> str:
    if is_address(text):
        return text
    return os.path.join(os.path.abspath(path.parent), os.path.expanduser(text))  # noqa: PTH100, PTH111, PTH118


def write_config(path: Path, shared: Config, cameras: Sequence[Config], opened: ConfigFile | None = None) -> list[str]:
    """Save named cameras, and return the variables that stand for their secrets.

    What the file that was `opened` holds besides, such as comments and alerts, is kept.
    """
    import tomlkit

    text = read_text(opened.path) if opened and opened.path.exists() else opened.text if opened else ""
    _parse(text, opened.path if opened else path)  # It may have been edited since.
    then = _parse(opened.text if opened else "", path)
    document = tomlkit.parse(text)
    before = {camera.name: camera for camera in opened.cameras} if opened else {}
    is_in_place = opened is not None and opened.path.absolute().parent == path.absolute().parent
    document["version"] = VERSION
    top = _common(shared, cameras)
    _update(document, top, opened.shared.given() if opened and is_in_place else None, then, path)
    tables = document.setdefault("cameras", tomlkit.table(is_super_table=True))
    for name in set(tables) - {camera.name for camera in cameras}:
        del tables[name]
    variables: list[str] = []
    for camera in cameras:
        assert camera.name
        _check_spelling(camera.source)
        table, old = tables.setdefault(camera.name, tomlkit.table()), before.get(camera.name)
        is_same = opened and old and old.source == camera.source and (is_in_place or is_live(camera.source))
        source = opened.written_sources[camera.name] if opened and is_same else _portable(camera.source, path)
        if str(table.get("source")) != (source := _without_secrets(source, camera.name, variables)):
            table["source"] = source
        was = _differences(old.given(), opened.shared.given()) if opened and old and is_in_place else None
        _update(table, _differences(camera.given(), top), was, then.get("cameras", {}).get(camera.name, {}), path)
    try:
        with replacing(path.resolve()) as partial:
            partial.write_text(tomlkit.dumps(document), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", "Choose a folder that you can write to.") from None
    return list(dict.fromkeys(variables))


def _check_spelling(source: str) -> None:
    """A password cannot be picked out of what is nearly an address."""
    if not (is_address(source) or os.path.lexists(source)) and (shown := redact_mistyped(source)) != source:
        raise InputError(f"{shown} is neither a file nor an address.", "Correct it, or remove it, and save again.")


def _common(shared: Config, cameras: Sequence[Config]) -> dict[str, Any]:
    """What may stand at the top. TOML has no null, with which a camera could undo a number or a name there."""
    defaults, own = Options(), [camera.given() for camera in cameras]
    return {
        key: value
        for key, value in shared.given().items()
        if getattr(defaults, key) is not None or all(key in options for options in own)
    }


def _differences(own: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """What a camera's table must say. It undoes a switch or a list from the top by naming its default."""
    defaults = Options()
    undone = {key: getattr(defaults, key) for key in top if key not in own and getattr(defaults, key) is not None}
    return {key: value for key, value in own.items() if top.get(key) != value} | undone


def _update(
    table: Any, values: Mapping[str, Any], was: Mapping[str, Any] | None, written: Mapping[str, Any], path: Path
) -> None:
    """A key whose value is what it `was` at opening is as it was `written` then, whatever has been saved since."""
    spellings = {each.replace("-", "_"): each for each in table}
    written = {each.replace("-", "_"): value for each, value in written.items()}
    for key in KEYS:
        value, spelling = msgspec.to_builtins(values.get(key), enc_hook=str), spellings.get(key, key)
        if was is not None and values.get(key) == was.get(key):
            value = written.get(key)
        elif value and key in (*_PATH_KEYS, "model"):
            value = _portable(value, path)
        if value is None:
            table.pop(spelling, None)
        elif table.get(spelling) != value:
            table[spelling] = value


def _portable(text: str, path: Path) -> str:
    """A file under the config's folder is named from there, so that the folder can be copied to another machine."""
    folder = path.absolute().parent
    if Path(text).is_absolute() and Path(text).is_relative_to(folder):
        relative = Path(text).relative_to(folder).as_posix()
        return f"./{relative}" if relative == DEMO or is_live(relative) else relative
    return text


def _without_secrets(source: str, camera: str, variables: list[str]) -> str:
    """`variables` gains the names that the source now needs."""
    # A variable that is there already must come through as one piece, whatever its name looks like.
    named = _VARIABLE.findall(source)
    marked, text = _VARIABLE.sub("VARIABLE", source), ""
    prefix = re.sub(r"[^A-Z0-9]+", "_", camera.upper()).strip("_")
    prefix = prefix if re.match(r"[A-Z]", prefix) else f"CAMERA_{prefix}".rstrip("_")
    variables += named
    for part in address_parts(marked):
        if part.secret and "VARIABLE" not in part.text:
            stem = f"{prefix}_{part.secret.upper()}"
            name = next(name for n in range(1, 999) if (name := f"{stem}_{n}".removesuffix("_1")) not in variables)
            variables.append(name)
            text += f"${{{name}}}"
        else:
            text += re.sub("VARIABLE", lambda match: f"${{{named.pop(0)}}}" if named else match[0], part.text)
    return text
