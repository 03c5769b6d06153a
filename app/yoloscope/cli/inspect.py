"""`yoloscope inspect`: what a model is, and how that is known."""

from typing import Any

from yoloscope.cli.console import print_json, printable, stdout
from yoloscope.cli.options import load_with_progress, with_options
from yoloscope.errors import first_few
from yoloscope.options import DeviceOptions, ReadingOptions

_LABELS_SHOWN = 100


@with_options(DeviceOptions, ReadingOptions)
def inspect(model: str, /, *, json: bool = False, **flags: Any) -> None:
    """Say what a model is, and how that is known.

    Parameters
    ----------
    model
        A file, export folder, catalog id or hf://owner/repo.
    json
        Print the same facts as JSON.
    """
    from yoloscope.config import Config

    options = Config.parse(**flags).model_options()
    loaded = load_with_progress(model, options)
    facts = loaded.spec.describe()
    if not isinstance(options.input_size, str):
        facts["input"]["run_size"] = list(loaded.network(loaded.spec.size).engine.size)
    if json:
        print_json(facts)
        return
    from rich.table import Column, Table

    table = Table(
        Column("", style="bold", no_wrap=True), Column("Fact", overflow="fold"), Column("From", style="dim"), box=None
    )
    for row in _rows(facts):
        table.add_row(*map(printable, row))
    stdout.print(table)


def _rows(facts: dict[str, Any]) -> list[tuple[str, str, str]]:
    origins, port, pixels, labels = facts["origins"], facts["input"], facts["preprocessing"], facts["labels"]
    nms = "NMS on the host" if facts["needs_nms"] else "no NMS needed"
    decoding = "" if facts["task"] == "classify" else f": coordinates in {facts['coordinates']}, {nms}"
    rows = [
        ("File", facts["path"], ""),
        ("Format", f"{facts['format']}, {facts['weights']} weights", "the file"),
        ("Task", facts["task"], origins["task"]),
        ("Head", facts["head"] + decoding, origins["head"]),
        ("Input", f"{port['type']} {port['layout']} {_shape(port['shape'])}, fed as {port['fed_as']}", "the graph"),
        ("Size", "{}x{}".format(*port["export_size"]), origins["size"]),
    ]
    if "run_size" in port:
        rows.append(("Runs at", "{}x{}".format(*port["run_size"]), "--input-size"))
    rows += [
        (f"Output {out['index']}", f"{out['type']} {_shape(out['shape'])}: {out['role']}", "the graph")
        for out in facts["outputs"]
    ]
    if "anchors" in origins:
        rows.append(("Anchors", "used", origins["anchors"]))
    return [
        *rows,
        ("Fit", pixels["fit"], origins["fit"]),
        ("Colour", pixels["color"].upper(), origins["color"]),
        *(
            (fact.title(), ", ".join(f"{value:g}" for value in pixels[fact]), origins[fact])
            for fact in ("mean", "scale")
        ),
        ("Fused steps", "; ".join(pixels["fused_steps"]), ""),
        ("Labels", f"{len(labels)}: {first_few(labels, _LABELS_SHOWN)}", origins["labels"]),
    ]


def _shape(lengths: list[int]) -> str:
    return str(lengths).replace("-1", "?")
