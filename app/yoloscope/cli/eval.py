"""`yoloscope eval`: how good models are on a data set, where they fail, and which confidence to deploy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Table

from yoloscope.cli.console import print_json, print_line, printable, say, show_notice, stdout, step_bar
from yoloscope.cli.options import load_with_progress, with_options
from yoloscope.errors import InputError, Notice, counted
from yoloscope.options import AreaOptions, DeviceOptions, ObjectOptions, ReadingOptions
from yoloscope.system.folders import user_path

if TYPE_CHECKING:
    from yoloscope.config import Config
    from yoloscope.tools.eval.dataset import Dataset
    from yoloscope.tools.eval.figures import BestModel, Columns, Figures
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
    from yoloscope.tools.eval.figures import figures, judge, rounded
    from yoloscope.tools.eval.layouts import open_dataset

    if not 1 <= len(models) <= MAX_MODELS or len(set(models)) < len(models):
        raise InputError(
            f"Name 1 to {MAX_MODELS} different models.", "Such as: yoloscope eval best.pt --data data.yaml"
        )
    config, page = Config.parse(**options), _page(report, overwrite)
    if data and not annotations:
        dataset = open_dataset(user_path(data), split, images and user_path(images), show_notice)
    elif annotations and not (data or split):
        dataset = read_coco(user_path(annotations), images and user_path(images), show_notice)
    else:
        raise InputError("Name one data set.", "Give --data with any --split, or else --annotations.")
    runs = _score(models, config, dataset)
    verdict = judge(runs)
    shown = {title: figures(run) | {"recommended": title == verdict.best} for title, run in runs.items()}
    try:
        if json:
            printed = [rounded(run) for run in shown.values()]
            print_json(printed if len(printed) > 1 else printed[0])
        else:
            _print(shown, verdict)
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
    path = with_time(report)
    if path.suffix.lower() not in (".html", ".htm"):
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


def _print(runs: Mapping[str, Figures], verdict: BestModel) -> None:
    from yoloscope.tools.eval import figures

    first = next(iter(runs.values()))
    if len(runs) == 1:
        columns = figures.columns(first)
        table = _table("Class", columns, [(row["label"], row) for row in first["classes"]])
        table.add_section()
        table.add_row(
            "All", str(first["objects"]), *(figures.cell(first, each) for each in columns.values()), style="bold"
        )
    else:
        table = _table("Model", figures.side_by_side(runs), list(runs.items()))
    lines = [line for title, run in runs.items() for line in _summary(title, run)]
    if verdict.reason:
        lines.append(verdict.reason)
    if verdict.best:
        lines.append(f"To deploy: {runs[verdict.best]['command']}")
    stdout.print(table, crop=False)
    for line in lines:
        print_line(line)


def _summary(title: str, run: Figures) -> Iterator[str]:
    """The lines under the table that say how one model ran, and what came of it."""
    from yoloscope.tools.eval.evaluation import MEASURE_NAMES

    pictures = counted(run["images"], "picture")
    split = f" of the {run['split']} split" if run["split"] else ""
    how = f"{run['device']} at {run['device_precision']}, input size {run['input_size']}"
    speed = f", {run['fps']:.1f} a second" if run["fps"] else ""
    if run["measure"] == "classify":
        outcome = f"top-1 {run['classify']['top1']:.1f}, top-5 {run['classify']['top5']:.1f}"
    elif run["best_conf"] is None:
        outcome = "nothing is right at any confidence"
    else:
        outcome = f"{MEASURE_NAMES[run['measure']]} F1 is best at --conf {run['best_conf']:g}"
    if run["best_conf"] not in (None, run["conf"]):
        outcome += f". Precision, recall and F1 in the table are at --conf {run['conf']:g}"
    yield f"{title} on {pictures}{split} ({how}{speed}): {outcome}."
    if run["problem"]:
        yield f"{title} is not ready to deploy. {run['problem']}"


def _table(subject: str, columns: Columns, rows: Sequence[tuple[str, Figures]]) -> Table:
    """Headings break in two and names fold, so that no figure is cut short in a narrow terminal."""
    from yoloscope.tools.eval.figures import cell

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.add_column(subject, overflow="fold")
    for heading in ("Objects", *columns):
        table.add_column(heading.replace(" ", "\n"), justify="right", no_wrap=True)
    for name, row in rows:
        table.add_row(printable(name), str(row["objects"]), *(cell(row, column) for column in columns.values()))
    return table
