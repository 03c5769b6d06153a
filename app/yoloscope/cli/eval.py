"""`yoloscope eval`: how good models are on a data set, where they fail, and which confidence to deploy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table

from yoloscope.cli.console import print_json, printable, say, show_notice, stdout, step_bar
from yoloscope.cli.options import load_with_progress, with_options
from yoloscope.errors import InputError, Notice
from yoloscope.options import AreaOptions, DeviceOptions, ObjectOptions, ReadingOptions
from yoloscope.system.folders import user_path

if TYPE_CHECKING:
    from yoloscope.config import Config
    from yoloscope.tools.eval.dataset import Dataset
    from yoloscope.tools.eval.figures import Figures
    from yoloscope.tools.eval.scoring import Scored

MAX_MODELS = 8


@with_options(DeviceOptions, ReadingOptions, AreaOptions, ObjectOptions)
def evaluate(
    *models: str,
    data: Path | None = None,
    split: str | None = None,
    annotations: Path | None = None,
    images: Path | None = None,
    report: str | None = None,
    overwrite: bool = False,
    json: bool = False,
    **options: Any,
) -> int:
    """Score models on a data set, show where they fail, and find the confidence to deploy.

    Parameters
    ----------
    models
        Files, export folders, catalog ids or hf://owner/repo. Several are set side by side.
    data
        A data.yaml or its folder, a folder of class folders, or a COCO JSON file.
    split
        The part to score: val (the default), test or train.
    annotations
        A COCO JSON file, in place of --data.
    images
        The folder of a COCO file's pictures, if they are not near it.
    report
        Write an HTML page with curves, a confusion matrix and the worst pictures.
    overwrite
        Replace that page if it exists.
    json
        Print JSON instead of a table.
    """
    from yoloscope.config import Config
    from yoloscope.sinks.paths import write_whole
    from yoloscope.tools.eval.coco import read_coco
    from yoloscope.tools.eval.figures import figures
    from yoloscope.tools.eval.layouts import open_dataset
    from yoloscope.tools.eval.scoring import best_of

    if not 1 <= len(models) <= MAX_MODELS or len(set(models)) < len(models):
        raise InputError(
            f"Name 1 to {MAX_MODELS} different models.", "Such as: yoloscope eval best.pt --data data.yaml"
        )
    config, page = Config.parse(**options), _page(report, overwrite)
    if data and not annotations:
        dataset = open_dataset(user_path(data), split, images and user_path(images), show_notice)
    elif annotations and not (data or split):
        dataset = read_coco(user_path(annotations), images and user_path(images))
    else:
        raise InputError("Name one data set.", "Give --data with any --split, or else --annotations.")
    runs = _score(models, config, dataset)
    shown = {title: figures(run) for title, run in runs.items()}
    try:
        if json:
            print_json(list(shown.values()) if len(shown) > 1 else next(iter(shown.values())))
        else:
            _print(shown, best_of(list(runs.values())))
    finally:  # a closed pipe must not cost the page
        if page:
            from yoloscope.tools.eval.report import as_html

            write_whole(page, as_html(runs, shown), overwrite=overwrite)
            say(f"Wrote {page}")
    return 2 if any(run["left_out"] for run in shown.values()) else 0


def _page(report: str | None, overwrite: bool) -> Path | None:
    from yoloscope.sinks.paths import check_writable, with_time

    if report is None:
        return None
    if (path := with_time(report)).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report cannot be saved as {report}.", "End the name with .html.")
    check_writable(path, overwrite=overwrite)
    return path


def _score(names: Sequence[str], config: Config, dataset: Dataset) -> dict[str, Scored]:
    """By the models' titles. Every model is opened and held against the data set before any runs."""
    from yoloscope.catalog.titles import model_titles
    from yoloscope.tools.eval.scoring import Matcher, score

    models = {name: load_with_progress(name, config.model_options()) for name in names}
    for model in models.values():
        Matcher(model, config, dataset)
    runs, said = {}, set[Notice]()

    def notify(notice: Notice) -> None:
        if notice not in said:
            said.add(notice)
            show_notice(notice)

    for name, title in model_titles(names).items():
        with step_bar(f"Scoring {title}", len(dataset.samples)) as bar:
            runs[title] = score(models.pop(name), config, dataset, notify, bar.advance)
    return runs


def _print(runs: Mapping[str, Figures], best: Scored) -> None:
    from yoloscope.tools.eval import figures

    first, lines = next(iter(runs.values())), []
    if len(runs) == 1:
        columns = figures.columns(first)
        table = _table("Class", columns, [(row["label"], row) for row in first["classes"]])
        table.add_section()
        table.add_row(
            "All", str(first["objects"]), *(figures.cell(first, each) for each in columns.values()), style="bold"
        )
    else:
        table = _table("Model", figures.side_by_side(runs), list(runs.items()))
        lines += [] if figures.are_comparable(runs) else [figures.NOT_COMPARABLE]
    for title, run in runs.items():
        how = f"{run['device']} at {run['device_precision']}, input size {run['input_size']}"
        speed = f", {run['fps']:.1f} a second" if run["fps"] else ""
        if "classify" in run:
            outcome = f"top-1 {run['classify']['top1']:.1f}, top-5 {run['classify']['top5']:.1f}"
        else:
            outcome = f"F1 is best at --conf {run['best_conf']:g}"
        pictures = f"{run['images']} picture{'s' * (run['images'] != 1)}"
        lines.append(f"{title} on {pictures} ({how}{speed}): {outcome}.")
    stdout.print(table, crop=False)
    for line in (*lines, f"To deploy: {best.command()}"):
        stdout.print(printable(line), soft_wrap=True)


def _table(subject: str, columns: Mapping[str, tuple[str, str]], rows: Sequence[tuple[str, Figures]]) -> Table:
    """Headings break in two and names fold, so that no figure is cut short in a narrow terminal."""
    from yoloscope.tools.eval.figures import cell

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.add_column(subject, overflow="fold")
    for heading in ("Objects", *columns):
        table.add_column(heading.replace(" ", "\n"), justify="right", no_wrap=True)
    for name, row in rows:
        table.add_row(printable(name), str(row["objects"]), *(cell(row, column) for column in columns.values()))
    return table
