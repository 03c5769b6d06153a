"""An evaluation's figures in percent, and the verdict on several: the same for the terminal, JSON and the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from yoloscope.errors import first_few
from yoloscope.option_parsers import format_input_size
from yoloscope.tools.eval.evaluation import MEASURE_NAMES
from yoloscope.tools.eval.matching import SHAPES, SIZES, Group
from yoloscope.tools.eval.scoring import Scored

VERSION = 3
_PERCENTAGES = ("map", "map50", "precision", "recall", "f1", "top1", "top5")

Figures = dict[str, Any]
Columns = dict[str, tuple[str, str]]
"""A table's headings, each with the measure and the key of its figure."""


@dataclass(frozen=True)
class BestModel:
    best: str | None
    """The title of the model to deploy, if there is one."""
    reason: str = ""
    """For several models: why that one, or why none."""
    is_like_for_like: bool = True
    """The models were scored on the same classes, by the same measure."""


def judge(runs: Mapping[str, Scored]) -> BestModel:
    """Name the model that is best on the classes that all know, unless it lacks another's or has a problem."""
    evaluations = {title: run.evaluation for title, run in runs.items()}
    headlines = sorted({evaluation.headline_name for evaluation in evaluations.values()})
    if len(headlines) > 1:
        reason = f"None is named best: they are judged by different measures ({', '.join(headlines)})."
        return BestModel(None, reason, is_like_for_like=False)
    known = {title: set(evaluation.labelled_classes) for title, evaluation in evaluations.items()}
    shared, every = set.intersection(*known.values()), set.union(*known.values())
    if every and not shared:
        return BestModel(None, "None is named best: no class is known to all of them.", is_like_for_like=False)
    scores = {title: evaluation.headline(shared) for title, evaluation in evaluations.items()}
    best = max(scores, key=lambda title: scores[title])
    reason = _lead(best, scores, headlines[0])
    if shared != every:
        names = first_few([evaluations[best].classes[class_id] for class_id in sorted(shared)])
        listed = ", ".join(f"{100 * score:.1f} for {title}" for title, score in scores.items())
        reason = (
            f"The models know different classes, so their totals do not compare. On those that they share ({names}), "
            f"{headlines[0]} is {listed}."
        )
    if known[best] != every:
        reason += f" None is named best, since {best} knows only {len(known[best])} of the {len(every)} classes."
        return BestModel(None, reason, is_like_for_like=False)
    if runs[best].problem:
        return BestModel(None, "None is named best." if len(runs) > 1 else "", shared == every)
    return BestModel(best, reason if len(runs) > 1 else "", shared == every)


def _lead(best: str, scores: Mapping[str, float], measure: str) -> str:
    """Say how far the best model is ahead of the next."""
    second = max((title for title in scores if title != best), key=lambda title: scores[title], default=best)
    score, lead = f"{_percent(scores[best]):.1f}", f"{_percent(scores[best] - scores[second]):.1f}"
    if float(lead) == 0:
        return f"{best} and {second} are level, with a {measure} of {score}."
    return f"{best} has the highest {measure}: {score}, which is {lead} points more than {second}."


def figures(run: Scored) -> Figures:
    """A model's figures, not yet rounded. Precision, recall and F1 are all at the top level's `conf`."""
    evaluation, dataset = run.evaluation, run.evaluation.dataset
    overall = _row(run, None)
    sizes = {}
    if evaluation.top5 is None:
        sizes = {size: _scores(run, None, size) for size in SIZES}
    else:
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
        "measure": evaluation.measure,
        "conf": None if evaluation.measure == "classify" else run.conf,
        **overall,
        **{key: overall[evaluation.measure][key] for key in ("precision", "recall", "f1")},
        "sizes": sizes,
        "classes": [{"label": evaluation.classes[n], **_row(run, n)} for n in evaluation.class_ids(run.conf)],
        "problem": run.problem,
        "command": None if run.problem else run.command(),
    }


def rounded(run: Figures) -> Figures:
    """The figures as `--json` prints them. Tables start from the exact ones, so that nothing is rounded twice."""
    printed = dict(run)
    for key, value in run.items():
        if key == "classes":
            printed[key] = [rounded(row) for row in value]
        elif isinstance(value, dict):
            printed[key] = rounded(value)
        elif key in _PERCENTAGES and value is not None:
            printed[key] = round(value, 2)
    return printed


def columns(run: Figures) -> Columns:
    """The columns for one model's classes."""
    measure = run["measure"]
    headings = ["Precision", "Recall", "F1"]
    if measure in SHAPES:
        headings = [f"{MEASURE_NAMES[measure]} {name}" for name in ("precision", "recall", "F1")]
    shares = {heading: (measure, key) for heading, key in zip(headings, ("precision", "recall", "f1"), strict=True)}
    return shares | _map_columns(run)


def side_by_side(runs: Mapping[str, Figures]) -> Columns:
    """The columns for several models' totals. Precision, recall and F1 are left out where their measures differ."""
    first = next(iter(runs.values()))
    if first["measure"] == "classify":
        return {"Top-1": ("classify", "top1"), "Top-5": ("classify", "top5")}
    if all(run["measure"] == first["measure"] for run in runs.values()):
        return columns(first)
    return {heading: column for run in runs.values() for heading, column in _map_columns(run).items()}


def cell(row: Figures, column: tuple[str, str]) -> str:
    value = row.get(column[0], {}).get(column[1])
    return "–" if value is None else f"{value:.1f}"


def most_errors_first(run: Figures) -> list[Figures]:
    measure = run["measure"]
    return sorted(run["classes"], key=lambda row: -row[measure]["missed"] - row[measure]["false"])


def _map_columns(run: Figures) -> Columns:
    found: Columns = {}
    for measure in (run["measure"], "box"):
        if measure in MEASURE_NAMES and measure in run:
            found[f"{MEASURE_NAMES[measure]} mAP"] = measure, "map"
            found[f"{MEASURE_NAMES[measure]} mAP50"] = measure, "map50"
    return found


def _row(run: Scored, class_id: int | None) -> Figures:
    measure, curve = run.evaluation.measure, run.evaluation.curve(class_id)
    row = {
        "objects": curve.objects,
        "best_conf": None if measure == "classify" else curve.best_conf(),
        measure: _scores(run, class_id, "all"),
    }
    if measure in SHAPES:
        row["box"] = _scores(run, class_id, "box")
    return row


def _scores(run: Scored, class_id: int | None, group: Group) -> Figures:
    """One group's figures. A share of nothing is None."""
    counts, scores = run.evaluation.counts(run.conf, class_id, group), {}
    if run.evaluation.measure != "classify":
        average = run.evaluation.average_precision(class_id, group)
        scores = {"map": average and _percent(average.map), "map50": average and _percent(average.map50)}
    return scores | {
        "precision": _percent(counts.precision) if counts.right + counts.false else None,
        "recall": _percent(counts.recall) if counts.objects else None,
        "f1": _percent(counts.f1),
        **vars(counts),
    }


def _percent(share: float) -> float:
    return 100 * share
