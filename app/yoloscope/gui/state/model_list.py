"""What the model picker lists."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from yoloscope.catalog import store
from yoloscope.catalog.entries import Entry, entries
from yoloscope.catalog.titles import model_title, model_titles
from yoloscope.tools.quantize.library import optimized_models


@dataclass(frozen=True)
class Listing:
    name: str
    """What loads it."""
    title: str
    status: str
    """Empty if it has to be downloaded."""
    family: str = ""
    size: str = ""
    task: str = ""
    bytes: int | None = None
    accuracy: float | None = None
    license: str = ""
    about: str = ""


def list_models(recent: Sequence[str]) -> list[Listing]:
    """Recent ones first, then the others that are here, then the rest of the catalog. It reads the disk."""
    known = {entry.id: _of_entry(entry) for entry in entries()}
    for stored in store.downloads():
        known.setdefault(stored.name, Listing(stored.name, stored.name, "Downloaded", bytes=stored.bytes))
    for made in optimized_models():
        about = f"INT8 of {made.original}\n{made.speed_up:.1f}× as fast; agreement {made.agreement:.2f}"
        if made.source:
            about += f"\non {made.source}, at input size {made.input_size}"
        known[made.name] = Listing(made.name, f"{model_title(made.original)} INT8", "Made faster", about=about)
    dropped = [str(path) for path in store.local_models()]
    local = [name for name in recent if name not in known and os.path.exists(name)]  # noqa: PTH110
    for name, title in model_titles([*dropped, *local]).items():
        known[name] = Listing(name, title, "In models/" if name in dropped else "Local", about=name)
    order = {name: index for index, name in enumerate(recent)}
    return sorted(known.values(), key=lambda listing: (order.get(listing.name, len(order)), not listing.status))


def typed_model(text: str) -> Listing | None:
    """An address, or a path that exists, as it is pasted from a terminal or a file manager."""
    from urllib.request import url2pathname

    text = text.strip().strip("\"'")
    if text.lower().startswith("hf://"):
        return Listing(text, text, "", about="From Hugging Face")
    path = url2pathname(text[len("file://") :]) if text.startswith("file://") else os.path.expanduser(text)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        return None
    return Listing(path, model_title(path), "Local", about=path)


def _of_entry(entry: Entry) -> Listing:
    published = "No published accuracy" if entry.accuracy is None else f"Published {entry.metric}: {entry.accuracy:g}"
    about = f"{entry.family} {entry.size}\n{published}\nLicence: {entry.license}"
    status = "Downloaded" if store.is_here(entry) else ""
    facts = entry.family, entry.size, entry.task, entry.bytes, entry.accuracy, entry.license
    return Listing(entry.id, entry.id, status, *facts, about)
