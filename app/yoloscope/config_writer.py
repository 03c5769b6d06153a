"""Saves cameras as a config file, and keeps what others have changed in that file since it was opened."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from yoloscope.config import Config
from yoloscope.config_file import VERSION, ConfigFile, Table, beside, checked_document, options_in
from yoloscope.config_secrets import read_secrets
from yoloscope.config_variables import escaped, variable_names, without_secrets
from yoloscope.errors import InputError
from yoloscope.options import GEOMETRY_KEYS, OPTIONS
from yoloscope.regions import Region
from yoloscope.sources.address import is_address
from yoloscope.sources.opening import DEMO, is_live
from yoloscope.sources.redaction import redact_mistyped
from yoloscope.system.documents import read_text
from yoloscope.system.folders import save_text, user_path


def write_config(
    path: Path, shared: Config, cameras: Sequence[Config], opened: ConfigFile | None = None
) -> tuple[ConfigFile, list[str]]:
    """Save named cameras. Give the `opened` for the next save, and the variables that their sources need.

    Only what differs from `opened` is changed in that file's text, so comments, alerts and later edits stay.
    """
    cameras = [camera.with_drawn_as_options() for camera in cameras]
    ours = {str(camera.name): camera for camera in cameras}
    if opened is None:
        text, merged_shared, merged = "", shared, ours
    else:
        text = read_text(opened.path) if opened.path.exists() else opened.text
        merged_shared, merged = _merged_with_file(shared, ours, opened, text, path)
    if not merged:
        raise InputError(f"These cameras were all removed from {path} meanwhile.", "Open it again.")

    document = tomlkit.parse(text)
    document["version"] = VERSION
    variables = _write_sources(document, merged, ours, opened, path)
    top = _top_of(merged_shared, list(merged.values()))
    write_options(document, top, _read_back(document, path)[0], Config(), path)
    for name, written in _read_back(document, path)[1].items():
        write_options(document["cameras"][name], merged[name], written, top, path)

    text = tomlkit.dumps(document)
    try:
        save_text(path, text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", "Choose a folder that you can write to.") from None
    return ConfigFile(path, shared, tuple(cameras), text=text), variables


def _merged_with_file(
    shared: Config, ours: Mapping[str, Config], opened: ConfigFile, text: str, path: Path
) -> tuple[Config, dict[str, Config]]:
    """Lay our changes since `opened` over what its file holds now."""
    document = checked_document(text, opened.path)
    their_shared, theirs = options_in(document, opened.path)
    before = {camera.name: camera for camera in opened.cameras}
    # Flags are for one run, so they stay out of the file that they overrode. A copy gets them.
    forced = () if path.resolve() == opened.path.resolve() else opened.overridden
    merged_shared = _merged(opened.shared, shared, their_shared, forced)
    merged = {}
    for name, camera in ours.items():
        if name in before and name in theirs:
            merged[name] = _merged(before[name], camera, theirs[name], forced)
        elif name in theirs:
            raise InputError(
                f"A camera named {name!r} was added both here and in {opened.path}.",
                "Rename it in that file, and save again.",
            )
        elif name not in before or _has_own_changes(before[name], camera, opened.shared, shared):
            merged[name] = camera
    for name, camera in theirs.items():
        if name not in before:  # It was added meanwhile, and goes on following the top of the file.
            inherited = OPTIONS.keys() - document["cameras"][name].keys() - {*GEOMETRY_KEYS, "size"}
            merged[name] = camera.but(**{key: getattr(merged_shared, key) for key in inherited})
    return merged_shared, merged


def _has_own_changes(before: Config, camera: Config, shared_before: Config, shared: Config) -> bool:
    """Whether a camera was changed by more than following the top of the file, or learning its size."""
    expected = _merged(shared_before, before, shared).but(size=camera.size)
    return camera.source != before.source or camera.given() != expected.given()


def _merged(before: Config, ours: Config, theirs: Config, forced: Collection[str] = ()) -> Config:
    """Take each option from `ours` where that has changed it, and otherwise from `theirs`."""
    size = theirs.size or ours.size
    is_redrawn = any(getattr(ours, key) != getattr(before, key) or key in forced for key in GEOMETRY_KEYS)
    if is_redrawn and ours.size:
        size = ours.size
        before, theirs = before.scaled_to(size), theirs.scaled_to(size)
    changes = {}
    for key in OPTIONS:
        old, new = getattr(before, key), getattr(ours, key)
        if key in forced:
            changes[key] = new
        elif new != old:
            changes[key] = _merged_regions(old, new, getattr(theirs, key)) if key in ("line", "zone") else new
    return theirs.but(**changes | {"size": size})


def _merged_regions(before: Sequence[Region], ours: Sequence[Region], theirs: Sequence[Region]) -> tuple[Region, ...]:
    """Add, change and remove in `theirs` the lines or zones that we added, changed and removed."""
    removed = {region.name for region in before} - {region.name for region in ours}
    by_name = {region.name: region for region in theirs if region.name not in removed}
    by_name |= {region.name: region for region in ours if region not in before}
    return tuple(by_name.values())


def _write_sources(
    document: Any, names: Collection[str], ours: Mapping[str, Config], opened: ConfigFile | None, path: Path
) -> list[str]:
    """Give each camera a table with its source, and remove the other tables. Return the variables to set."""
    tables = document.setdefault("cameras", tomlkit.table(is_super_table=True))
    for name in set(tables) - set(names):
        del tables[name]
    old_sources = {camera.name: camera.source for camera in opened.cameras} if opened else {}
    old_tables = checked_document(opened.text, opened.path)["cameras"] if opened else {}
    stored = read_secrets(path)
    taken = {*variable_names(tomlkit.dumps(document)), *stored}
    variables = []
    for name in names:
        table = tables.setdefault(name, tomlkit.table())
        written = str(table.get("source", ""))
        if name in ours and (not written or ours[name].source != old_sources.get(name)):
            _check_spelling(ours[name].source)
            source = without_secrets(escaped(_portable_source(ours[name].source, path)), name, taken)
        else:
            source = _moved_source(written, opened.path if opened else path, path)
            if name in ours and written == str(old_tables.get(name, {}).get("source")):
                source = without_secrets(source, name, taken)
        if source != written:
            table["source"] = source
        if name in ours:
            variables += variable_names(source)
            variables += _write_clips_from(table, ours[name], old_tables.get(name, {}), taken, is_new=not written)
    return [name for name in dict.fromkeys(variables) if name not in stored]


def _write_clips_from(table: Any, camera: Config, old_table: Table, taken: set[str], *, is_new: bool) -> list[str]:
    """Keep a camera's second stream, with variables in place of its secrets. Return those that are new."""
    key = "clips-from" if "clips-from" in table else "clips_from"
    written = camera.clips_from if is_new else table.get(key)
    if not written or not (is_new or written == old_table.get("clips_from")):
        return []
    address = without_secrets(str(written), f"{camera.name} clips", taken)
    if address != table.get(key):
        table[key] = address
    return [name for name in variable_names(address) if name not in variable_names(written)]


def _check_spelling(source: str) -> None:
    """Refuse what is nearly an address, since a password cannot be picked out of it."""
    shown = redact_mistyped(source)
    if shown != source and not is_address(source) and not os.path.lexists(source):
        raise InputError(f"{shown} is neither a file nor an address.", "Correct it, or remove it, and save again.")


def _moved_source(written: str, old_path: Path, path: Path) -> str:
    """Write a source so that it names the same file from another folder."""
    is_file = not (written == DEMO or is_live(written) or written.startswith("${"))
    if is_file and old_path.absolute().parent != path.absolute().parent:
        return _portable(beside(old_path, written), path)
    return written


def _portable_source(source: str, path: Path) -> str:
    return source if source == DEMO or is_live(source) else _portable(source, path)


def _portable(text: str, path: Path) -> str:
    """Name a file under the config's folder from there, so that the folder can be copied to another machine."""
    whole = str(user_path(text).absolute())
    folder = path.absolute().parent
    name = Path(whole).relative_to(folder).as_posix() if Path(whole).is_relative_to(folder) else whole
    if text.endswith(("/", os.sep)):  # It says that an output is a folder.
        name += "/"
    return f"./{name}" if name == DEMO or is_live(name) else name


def _top_of(shared: Config, cameras: Sequence[Config]) -> Config:
    """Give the options for the top of the file: the shared ones, less those that a camera lacks and cannot turn off."""
    lasting = [key for key, declared in OPTIONS.items() if declared.off is None]
    undone = [key for key in lasting if any(getattr(camera, key) is None for camera in cameras)]
    return shared.but(**dict.fromkeys(undone))


def _read_back(document: Any, path: Path) -> tuple[Config, dict[str, Config]]:
    return options_in(checked_document(tomlkit.dumps(document), path), path)


def write_options(table: Any, wanted: Config, written: Config, inherited: Config, path: Path) -> None:
    """Change the keys of a table that reads as `written`, so that it reads as `wanted`."""
    spellings = {key.replace("-", "_"): key for key in table}
    for key, declared in OPTIONS.items():
        value = getattr(wanted, key)
        if value == getattr(written, key):
            continue
        spelling = spellings.get(key, key)
        if value == getattr(inherited, key):
            table.pop(spelling, None)
            continue
        plain: Any = declared.off if value is None else declared.write(value)
        if (declared.is_path and plain != "-") or (key == "model" and Path(plain).is_absolute()):
            plain = _portable(plain, path)
        table[spelling] = escaped(plain)
