"""`yoloscope eval`: a model's mAP on COCO annotations."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from yoloscope.cli.console import print_json, printable, show_notice, stdout
from yoloscope.cli.options import DeviceFlags, ObjectFlags, ReadingFlags, config_from, load_with_progress
from yoloscope.cli.steps import step_bar

if TYPE_CHECKING:
    from yoloscope.tools.eval.accuracy import Accuracy, Score

VERSION = 1


def evaluate(
    model: str,
    /,
    *,
    annotations: Path,
    images: Path,
    json: bool = False,
    running: DeviceFlags = DeviceFlags(),
    reading: ReadingFlags = ReadingFlags(),
    objects: ObjectFlags = ObjectFlags(),
) -> None:
    """Score a model on COCO annotations: boxes, and masks or poses.

    Parameters
    ----------
    model
        A file, export folder, catalog id or hf://owner/repo.
    annotations
        A COCO JSON file. Its categories are paired with the model's classes by name.
    images
        The folder of the annotated pictures.
    json
        Print JSON instead of a table.
    """
    from yoloscope.model.options import format_input_size
    from yoloscope.tools.eval.accuracy import DEFAULT_THRESHOLDS, score_model
    from yoloscope.tools.eval.annotations import read_annotations

    options = running.options(reading)
    choices = config_from(objects)
    truth = read_annotations(annotations)
    paths = truth.find_pictures(images)
    loaded = load_with_progress(model, options)
    thresholds = choices.thresholds(loaded.labels, DEFAULT_THRESHOLDS)
    with step_bar(f"Scoring {loaded.name}", len(paths)) as bar:
        accuracy = score_model(loaded, truth, paths, thresholds, notify=show_notice, picture_done=bar.advance)
    size = format_input_size(options.input_size)
    if json:
        print_json(
            {
                "version": VERSION,
                "model": loaded.name,
                "device": loaded.device,
                "precision": loaded.precision,
                "input_size": size,
                "images": accuracy.images,
                **_rounded(accuracy.scores),
                "classes": [
                    {"label": row.label, "objects": row.objects, **_rounded(row.scores)} for row in accuracy.classes
                ],
            }
        )
        return
    stdout.print(_table(accuracy))
    how = f"{loaded.device} at {loaded.precision}, input size {size}"
    stdout.print(printable(f"{loaded.name} on {accuracy.images} pictures ({how})"), soft_wrap=True)


def _rounded(scores: dict[str, Score]) -> dict[str, dict[str, float]]:
    return {kind: {"map": round(score.map, 2), "map50": round(score.map50, 2)} for kind, score in scores.items()}


def _table(accuracy: Accuracy) -> Table:
    table = Table("Class", box=box.SIMPLE_HEAD, show_edge=False)
    for heading in ("Objects", *(f"{kind.title()} {name}" for kind in accuracy.scores for name in ("mAP", "mAP50"))):
        table.add_column(heading, justify="right")

    def cells(scores: dict[str, Score]) -> list[str]:
        pairs = (
            (f"{s.map:.1f}", f"{s.map50:.1f}") if (s := scores.get(kind)) else ("", "") for kind in accuracy.scores
        )
        return [text for pair in pairs for text in pair]

    for row in accuracy.classes:
        table.add_row(printable(row.label), str(row.objects), *cells(row.scores))
    table.add_section()
    table.add_row("All", str(sum(row.objects for row in accuracy.classes)), *cells(accuracy.scores), style="bold")
    return table
