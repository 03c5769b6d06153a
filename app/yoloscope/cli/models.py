"""`yoloscope models`: the catalog and the cache."""

import re
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from yoloscope.catalog import store
from yoloscope.catalog.download import Listener, size_text
from yoloscope.catalog.entries import Entry, entries, require
from yoloscope.catalog.fetching import fetch
from yoloscope.catalog.hub import fetch_from_hub, folder_of
from yoloscope.catalog.hub_files import HubAddress, is_hub_address, parse_address
from yoloscope.cli.console import download_progress, print_json, print_line, say, show_notice
from yoloscope.errors import InputError
from yoloscope.system.folders import cache_folder
from yoloscope.tools.quantize.library import optimized_models

app = App(name="models", help="List, download and remove named models.")


@app.default
@app.command(name="list")
def list_models(word: str = "", /, *, json: Annotated[bool, Parameter(negative="")] = False) -> None:
    """Show the catalog, and which models are on this machine.

    Parameters
    ----------
    word
        Show only models with this in their id, family or task.
    json
        Print JSON.
    """
    shown = [entry for entry in entries() if word.lower() in f"{entry.id} {entry.family} {entry.task}".lower()]
    others = [(model.name, model.path) for model in store.downloads() if is_hub_address(model.name)]
    others += [(path.name, path) for path in store.local_models()]
    others += [(made.name, Path(made.name)) for made in optimized_models()]
    others = [(name, path) for name, path in others if word.lower() in name.lower()]
    if json:
        listed = [{"name": name, "path": str(path)} for name, path in others]
        print_json({"version": 1, "models": [_record(entry) for entry in shown], "others": listed})
        return
    if not shown and not others:
        raise InputError(f"No model has {word} in its name, family or task.", "`yoloscope models list` shows them all.")
    _print_table(shown)
    for name, _ in others:
        print_line(f"Also here: {name}")


@app.command
def get(*names: str, accept_sha256: Annotated[str | None, Parameter(name="--accept-sha256")] = None) -> None:
    """Download models, and print where each one is.

    Parameters
    ----------
    names
        Catalog ids, or hf://owner/repo[/file].
    accept_sha256
        Keep a catalog model's file if it has this SHA-256, although the catalog expects another.
    """
    models = _named(names, "get")
    if accept_sha256 is not None and not re.fullmatch("[0-9a-fA-F]{64}", accept_sha256):
        raise InputError(
            "--accept-sha256 needs 64 hexadecimal digits.", "Copy the hash that the failed download showed."
        )
    for model in models:
        with download_progress() as progress:
            listener = Listener(show_notice, progress)
            if isinstance(model, Entry):
                path = fetch(model, listener, accept_sha256=accept_sha256)
            else:
                path = fetch_from_hub(model, listener)
        print_line(str(path))


@app.command
def remove(*names: str) -> None:
    """Delete downloaded models from the cache.

    Parameters
    ----------
    names
        Catalog ids, or hf:// addresses as they were downloaded.
    """
    for name, model in zip(names, _named(names, "remove"), strict=True):
        freed = store.remove(model) if isinstance(model, Entry) else store.delete(folder_of(model))
        say(f"Removed {name} ({size_text(freed)})." if freed else f"{name} is not in the cache.")


@app.command
def clear() -> None:
    """Delete every downloaded and every compiled model from the cache. Your own files and settings stay."""
    say(f"Removed {size_text(store.clear())} from {cache_folder()}.")


def _named(names: tuple[str, ...], command: str) -> list[Entry | HubAddress]:
    if not names:
        raise InputError("No model is named.", f"For example: yoloscope models {command} yolo11n")
    return [parse_address(name) if is_hub_address(name) else require(name) for name in names]


def _record(entry: Entry) -> dict[str, object]:
    facts = ("id", "family", "task", "size", "bytes", "license", "accuracy", "metric", "sha256")
    path = str(store.path_of(entry)) if store.is_here(entry) else None
    return {**{fact: getattr(entry, fact) for fact in facts}, "path": path}


def _print_table(shown: list[Entry]) -> None:
    """Plain padded lines, so that no id is ever wrapped or cut short."""
    rows = [("Id", "Task", "Size", "Licence", "Here", "Published accuracy")] if shown else []
    for entry in shown:
        accuracy = "" if entry.accuracy is None else f"{entry.accuracy:.1f} {entry.metric}"
        size = size_text(entry.bytes) if entry.bytes else "?"
        rows.append((entry.id, entry.task, size, entry.license, "yes" if store.is_here(entry) else "", accuracy))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for place, row in enumerate(rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        print_line(line, "bold" if place == 0 else "")
