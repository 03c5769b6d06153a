"""Reads and checks the TOML file that describes a set of cameras."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yoloscope.config import MAX_LIVE_SOURCES, Config
from yoloscope.config_secrets import read_secrets
from yoloscope.config_variables import check_variables, with_variables
from yoloscope.errors import InputError, Notice, Notify
from yoloscope.options import GEOMETRY_KEYS, OPTIONS, OutputOptions, parse_options
from yoloscope.regions import check_region
from yoloscope.service_tables import AlertTable, Clips, MqttTable, ServiceTables, WebTable
from yoloscope.sources.address import is_address
from yoloscope.sources.opening import DEMO, is_live
from yoloscope.system import schema
from yoloscope.system.documents import read_text
from yoloscope.system.folders import user_path

VERSION = 1
SUFFIX = ".toml"

Table = dict[str, Any]

_CAMERA_NAME = re.compile(r"[^\x00-\x1f\x7f-\x9f]{1,80}")
_MOST_NESTING = 16
_SERVICE_KEYS = ServiceTables.__struct_fields__
_TOP = "to the top of the file, above the first [table]"
_CAMERA = "under a camera"
_KEYS_BY_PLACE: dict[str, Collection[str]] = {
    _TOP: (*OPTIONS, "version", "cameras", *_SERVICE_KEYS),
    _CAMERA: (*(key for key in OPTIONS if key != "frames"), "source", "clips_from"),
    "under [clips]": Clips.__struct_fields__,
    "under [web]": WebTable.__struct_fields__,
    "under [mqtt]": MqttTable.__struct_fields__,
    "under [[alerts]]": AlertTable.__struct_fields__,
}
_REMEDY = "docs/config.md and docs/serve-reference.md list the keys."


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    shared: Config
    """What stands at the top."""
    cameras: tuple[Config, ...]
    overridden: frozenset[str] = frozenset()
    """The keys whose values came from the command line."""
    service: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The keys and tables that are for `serve`, with their variables' names: only `serve` needs those set."""
    text: str = field(default="", repr=False)
    """All of it, as it was when it was read."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values that are stored beside it, by their variables' names."""

    def warn_of_unused_keys(self, notify: Notify) -> None:
        """Say which keys do nothing for a front that has outputs of its own. `frames` ends any run."""
        outputs = [key for key in OutputOptions.declared() if any(getattr(camera, key) for camera in self.cameras)]
        unused = [key for key in (*outputs, *self.service) if key != "frames"]
        if unused:
            notify(Notice(f"{self.path}: only the commands `run` or `serve` act on {', '.join(unused)}.", "warning"))


def is_config_file(text: str) -> bool:
    return text.lower().endswith(SUFFIX) and not is_address(text)


def config_file_in(sources: Sequence[str]) -> Path | None:
    """Give the config file that the user named in place of sources, if they did."""
    if not any(map(is_config_file, sources)):
        return None
    if len(sources) > 1:
        raise InputError("A config file was named together with other sources.", "Add them to the file as cameras.")
    return user_path(sources[0])


def configs_for(sources: Sequence[str], options: Mapping[str, Any]) -> tuple[list[Config], ConfigFile | None]:
    """Give a config for each source that the user named, or for each camera of a config file, and that file."""
    path = config_file_in(sources)
    if path is None:
        shared = Config.parse(**options)
        return [shared.but(source=source) for source in sources], None
    file = read_config(path, options)
    return list(file.cameras), file


def read_config(path: Path, options: Mapping[str, Any] | None = None) -> ConfigFile:
    """Read a config file. `options` are from the command line or a program, and win over the file's."""
    path = user_path(path)
    return parse_config(read_text(path), read_secrets(path), path, options or {})


def parse_config(
    text: str, secrets: Mapping[str, str], path: Path, options: Mapping[str, Any], *, may_be_empty: bool = False
) -> ConfigFile:
    """Read the text that the file at `path` has, or is to have. If it `may_be_empty`, a bare [cameras] will do."""
    overrides = parse_options(options)
    document = checked_document(text, path, may_be_empty=may_be_empty)
    shared, by_name = options_in(document, path)
    cameras = []
    for name, camera in by_name.items():
        source = _source(document["cameras"][name], secrets, path, _camera_place(path, name))
        cameras.append(_overridden(camera, overrides).but(source=source))
    service = {key: document[key] for key in _SERVICE_KEYS if key in document}
    shared = _overridden(shared, overrides)
    return ConfigFile(path, shared, tuple(cameras), frozenset(overrides), service, text, secrets)


def checked_document(text: str, path: Path, *, may_be_empty: bool = False) -> Table:
    """Parse a file, and check the keys and variables of all its tables. Keys come back with `_` for `-`."""
    document = parse_toml(text, path)
    schema.check_version(document, VERSION, str(path))
    if document.get("version", VERSION) != VERSION:
        raise InputError(f"{path} has an impossible version.", f"Write version = {VERSION}.")
    document = _checked_keys(document, _TOP, str(path))
    for key in ("clips", "web", "mqtt"):
        if isinstance(document.get(key), dict):
            document[key] = _checked_keys(document[key], f"under [{key}]", f"{path}, [{key}]")
    if "alerts" in document:
        document["alerts"] = _checked_alerts(document["alerts"], path)
    if not (may_be_empty and document.get("cameras") == {}):
        document["cameras"] = _checked_cameras(document.get("cameras"), path)
    service = {key: document[key] for key in _SERVICE_KEYS if key in document}
    schema.convert(service, ServiceTables, str(path), _REMEDY)
    return document


def options_in(document: Table, path: Path) -> tuple[Config, dict[str, Config]]:
    """Give the options at the top of a checked document, and each camera's by its name, without its source."""
    shared = _with_table(Config(), document, path, str(path))
    cameras = {
        name: _with_table(
            shared.but(name=name, clips_from=table.get("clips_from")), table, path, _camera_place(path, name)
        )
        for name, table in document["cameras"].items()
    }
    return shared, cameras


def beside(path: Path, text: str) -> str:
    """Count a path from the config file's folder."""
    if is_address(text):
        return text
    return os.path.join(os.path.abspath(path.parent), os.path.expanduser(text))  # noqa: PTH100, PTH111, PTH118


def parse_toml(text: str, path: Path) -> Table:
    import tomllib

    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        remedy = "Put text in straight quotes, and a Windows path in single ones: 'C:\\clips'."
        raise InputError(f"{path} is not valid TOML: {error}.", remedy) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} is nested too deeply, or holds an endless number.", _REMEDY) from None
    if _is_deeper_than(document, _MOST_NESTING):
        raise InputError(f"{path} is nested too deeply.", _REMEDY)
    return document


def _is_deeper_than(value: object, levels: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list) and (levels == 0 or any(_is_deeper_than(each, levels - 1) for each in value))


def _checked_keys(table: Table, place: str, where: str) -> Table:
    """Refuse a key that this place does not have, and a mistyped variable."""
    checked = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        if key not in _KEYS_BY_PLACE[place]:
            raise _wrong_key(key, value, _KEYS_BY_PLACE[place], where)
        if key in checked:
            raise InputError(f"{where} has the key {key} twice.", "Keep one.")
        checked[key] = value
        if key not in ("cameras", "alerts", "clips", "web", "mqtt"):  # Those tables are checked by themselves.
            check_variables(value, f"{where}, {key}")
    return checked


def _wrong_key(key: str, value: object, known: Collection[str], where: str) -> InputError:
    places = [place for place, keys in _KEYS_BY_PLACE.items() if key in keys]
    is_misspelt_table = isinstance(value, dict) and key not in _KEYS_BY_PLACE[_TOP]  # Such as [camera.door].
    if not places or is_misspelt_table:
        return schema.unknown_key(key, known, where, _REMEDY)
    return InputError(f"{where}: the key '{key}' does not belong here.", f"Move it {', or '.join(places)}.")


def _checked_alerts(alerts: object, path: Path) -> list[Table]:
    if not isinstance(alerts, list) or not all(isinstance(alert, dict) for alert in alerts):
        raise InputError(
            f"{path}: alerts is no list of tables.", "Begin each alert with [[alerts]], in double brackets."
        )
    return [
        _checked_keys(alert, "under [[alerts]]", f"{path}, [[alerts]] number {number}")
        for number, alert in enumerate(alerts, 1)
    ]


def _checked_cameras(tables: object, path: Path) -> dict[str, Table]:
    if not isinstance(tables, dict) or not tables:
        raise InputError(f"{path} names no cameras.", 'Add a table for each, such as [cameras.door] with source = "0".')
    if len(tables) > MAX_LIVE_SOURCES:
        raise InputError(f"{path} has {len(tables)} cameras.", f"Keep to {MAX_LIVE_SOURCES}, and run the rest apart.")
    cameras = {}
    for name, table in tables.items():
        where = _camera_place(path, name)
        if not isinstance(table, dict):
            raise InputError(
                f"{path}, [cameras]: the key {name[:80]!r} is no camera.",
                f"Give each camera a table, such as [cameras.door]. Move an option {_TOP}, or {_CAMERA}.",
            )
        if not (_CAMERA_NAME.fullmatch(name) and name.strip()):
            raise InputError(f"{where}: that cannot be a name.", "Use 1 to 80 characters on one line.")
        cameras[name] = _checked_keys(table, _CAMERA, where)
        source = table.get("source")
        if type(source) not in (str, int) or not str(source).strip():
            raise InputError(f"{where} has no source.", 'Add one, such as source = "rtsp://camera.local/stream".')
        if not isinstance(cameras[name].get("clips_from", ""), str):
            raise InputError(f"{where}: `clips_from` is no text.", 'Write clips_from = "rtsp://camera.local/main".')
    return cameras


def _camera_place(path: Path, name: str) -> str:
    return f"{path}, camera {name[:80]!r}"


def _source(table: Table, secrets: Mapping[str, str], path: Path, where: str) -> str:
    text = with_variables(str(table["source"]).strip(), where, secrets, is_secret=True)
    return text if text == DEMO or is_live(text) else beside(path, text)


def _with_table(config: Config, table: Table, path: Path, where: str) -> Config:
    """Lay a table's options over a config."""
    written = with_variables({key: value for key, value in table.items() if key in OPTIONS}, where)
    with _errors_at(where):
        options = parse_options({key: _from_folder(key, value, path) for key, value in written.items()})
        if "size" in options:
            config = config.scaled_to(options["size"])  # What it inherits may have been drawn on another picture.
        config = config.but(**options)
        for shape in config.shapes:
            check_region(shape, config.size)
    return config


def _from_folder(key: str, value: object, path: Path) -> object:
    """Count an option's path from the file's folder."""
    if not isinstance(value, str) or value.strip() in ("", "-"):
        return value
    if key == "model":
        # A bare word is a catalog id, unless the folder has something of that name.
        is_path = os.path.lexists(beside(path, value)) or re.search(r"[/\\]|\.[a-z]+$", value) is not None
    else:
        is_path = OPTIONS[key].is_path
    return beside(path, value) if is_path else value


def _overridden(config: Config, overrides: Mapping[str, Any]) -> Config:
    typed_geometry = frozenset(overrides).intersection(GEOMETRY_KEYS)
    return config.but(**overrides, in_source_pixels=typed_geometry)


@contextmanager
def _errors_at(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error.cause}", error.remedy) from None
