"""An evaluation's figures in percent, the same for the terminal, JSON and the page."""

from collections.abc import Mapping
from typing import Any

from yoloscope.option_parsers import format_input_size
from yoloscope.tools.eval.evaluation import Evaluation
from yoloscope.tools.eval.matching import SIZES, Group
from yoloscope.tools.eval.scoring import Scored

VERSION = 2
NOT_COMPARABLE = "The models know different classes of the data set. To compare like with like, give --classes."

Figures = dict[str, Any]


def kinds(evaluation: Evaluation) -> dict[str, Group]:
    """What is scored, under its name in the figures. The first decides the confidence."""
    main = evaluation.task if evaluation.task in ("obb", "classify") else "box"
    return {main: "box", evaluation.shape: "shape"} if evaluation.shape else {main: "box"}


def figures(run: Scored) -> Figures:
    """Precision, recall and F1 are all at the top level's `best_conf`."""
    evaluation, dataset = run.evaluation, run.evaluation.dataset
    has_boxes, overall = evaluation.task != "classify", _row(evaluation, None)
    if evaluation.top5 is not None:
        overall["classify"] |= {"top1": overall["classify"]["recall"], "top5": _percent(evaluation.top5)}
    return {
        "version": VERSION,
        "model": run.model,
        "device": run.device,
        "device_precision": run.precision,
        "input_size": format_input_size(run.config.input_size or "auto"),
        "data": dataset.name,
        "split": dataset.split,
        "images": len(evaluation.pictures),
        "left_out": dataset.left_out + len(dataset.samples) - len(evaluation.pictures),
        "fps": run.fps and round(run.fps, 1),
        **overall,
        **{key: overall[next(iter(kinds(evaluation)))][key] for key in ("precision", "recall", "f1")},
        "sizes": {size: _scores(evaluation, None, size) for size in SIZES if has_boxes},
        "classes": [{"label": evaluation.classes[n], **_row(evaluation, n)} for n in evaluation.class_ids],
        "command": run.command(),
    }


def columns(run: Figures) -> dict[str, tuple[str, str]]:
    """A table's headings, each with the kind and the key of its figure."""
    present = _scored_kinds(run)
    found = {"Precision": (present[0], "precision"), "Recall": (present[0], "recall"), "F1": (present[0], "f1")}
    for kind in present:
        name = "OBB" if kind == "obb" else kind.title()
        found |= {f"{name} mAP": (kind, "map"), f"{name} mAP50": (kind, "map50")} if kind != "classify" else {}
    return found


def cell(row: Figures, column: tuple[str, str]) -> str:
    value = row.get(column[0], {}).get(column[1])
    return "–" if value is None else f"{value:.1f}"


def side_by_side(runs: Mapping[str, Figures]) -> dict[str, tuple[str, str]]:
    """The columns for several models' totals."""
    if any("classify" in run for run in runs.values()):
        return {"Top-1": ("classify", "top1"), "Top-5": ("classify", "top5")}
    return {heading: column for run in runs.values() for heading, column in columns(run).items()}


def are_comparable(runs: Mapping[str, Figures]) -> bool:
    return len({run["objects"] for run in runs.values()}) == 1


def most_errors_first(run: Figures) -> list[Figures]:
    kind = _scored_kinds(run)[0]
    return sorted(run["classes"], key=lambda row: -row[kind]["missed"] - row[kind]["false"])


def _scored_kinds(run: Figures) -> list[str]:
    return [kind for kind in ("box", "obb", "classify", "mask", "pose") if kind in run]


def _row(evaluation: Evaluation, class_id: int | None) -> Figures:
    curve = evaluation.curve(class_id)
    has_best = (curve.objects or class_id is None) and evaluation.task != "classify"
    return {
        "objects": curve.objects,
        "best_conf": curve.best_conf(evaluation.floor) if has_best else None,
        **{kind: _scores(evaluation, class_id, group) for kind, group in kinds(evaluation).items()},
    }


def _scores(evaluation: Evaluation, class_id: int | None, group: Group) -> Figures:
    """A share of nothing is None."""
    counts, scores = evaluation.counts(evaluation.best_conf, class_id, group), {}
    if evaluation.task != "classify":
        average = evaluation.average_precision(class_id, group)
        scores = {"map": average and _percent(average.map), "map50": average and _percent(average.map50)}
    return scores | {
        "precision": _percent(counts.precision) if counts.right + counts.false else None,
        "recall": _percent(counts.recall) if counts.objects else None,
        "f1": _percent(counts.f1),
        **vars(counts),
    }


def _percent(share: float) -> float:
    return round(100 * share, 2)
