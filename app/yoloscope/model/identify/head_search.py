"""Finds the head that reads a graph's outputs. Whatever suggested a reading, real outputs must bear it out."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import openvino as ov

from yoloscope.errors import InputError
from yoloscope.model.graph.input_spec import shape_of, shape_words
from yoloscope.model.graph.preprocess import Preprocessing
from yoloscope.model.heads import HEADS
from yoloscope.model.heads.arithmetic import strides_for
from yoloscope.model.heads.base import AnchorsMismatch, Clues, Head, KeypointsUnstated, Mismatch, Shape
from yoloscope.model.identify.hints import Hints, without
from yoloscope.model.identify.probe import Probe
from yoloscope.model.runtime import cache
from yoloscope.pictures import Size

_SEEN = "shapes and the values on a bundled picture"
# A graph that was cut or rewired keeps its exporter's metadata. These facts are given up in turn.
_DOUBTED = ((), ("head", "suppressed"), ("head", "suppressed", "task", "keypoint_shape", "labels"))


@dataclass(frozen=True)
class Found:
    readings: Sequence[Head]
    origins: dict[str, str]
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class HeadSearch:
    graph: ov.Model
    """With a static input."""
    shapes: Sequence[Shape]
    probe: Probe
    hints: Hints
    chosen: Hints
    """The user's own hints, which are never given up."""
    usual_pixels: Callable[[type[Head]], Preprocessing]
    label_counts: tuple[int, ...]
    """The length of each list of class names that came with the model."""

    def find(self) -> Found:
        """The readings of the first head that recognises the outputs. They are kept for the next start."""
        export, hints = self.probe.export, self.hints
        if export.head and hints.head in (None, export.head.name) and hints.task in (None, export.head.task):
            return Found([export.head], {fact: hints.origins[fact] for fact in ("task", "head")})
        key = self.probe.key("head", hints, self.chosen, export.nearby_anchors, self.label_counts)
        facts = cache.fetch_facts(key)
        if facts:
            kind = next(kind for kind in HEADS if kind.name == facts["kind"])
            return Found([msgspec.convert(one, kind) for one in facts["readings"]], facts["origins"], facts["notes"])
        found = self._search()
        cache.keep(key, {"kind": found.readings[0].name, **msgspec.to_builtins(found)})
        return found

    def _search(self) -> Found:
        tried: dict[str, Mismatch] = {}
        for kind, clues, anchors_origin in self._attempts():
            hints = clues.hints
            try:
                readings = kind.recognise(clues)
                if readings and hints.task not in (None, readings[0].task):
                    said = f"{hints.origins['task']} says {hints.task}"
                    raise Mismatch(f"its task would be {readings[0].task}, but {said}")
                if readings and self.chosen.keypoint_shape and readings[0].task != "pose":
                    raise Mismatch("its outputs hold no keypoints")
            except Mismatch as mismatch:
                tried.setdefault(kind.name, mismatch)
                continue
            except KeypointsUnstated as doubt:
                raise self._ask_for_keypoints(doubt) from None
            if readings:
                origins = {fact: hints.origins.get(fact, _SEEN) for fact in ("task", "head")}
                origins |= {"anchors": anchors_origin} if kind.uses_anchors else {}
                task, stated = readings[0].task, self.hints
                if stated.task in (None, task):
                    return Found(readings, origins)
                note = f"The task is {stated.task} by {stated.origins['task']}, but the outputs are those of {task}."
                return Found(readings, origins, [note])
        raise self.refusal(tried)

    def _attempts(self) -> Iterator[tuple[type[Head], Clues, str]]:
        """Each head with each set of clues, and where that set's anchors are from."""
        export, port, size = self.probe.export, self.probe.port, self.probe.size
        offers = [] if self.hints.anchors else [(path.name, anchors) for path, anchors in export.nearby_anchors]
        stated = self.hints.origins.get("anchors", "metadata"), self.hints.anchors
        before = None
        for hints in (self.chosen.over(without(self.hints, *facts)) for facts in _DOUBTED):
            for kind in (kind for kind in HEADS if hints.head in (None, kind.name) and hints != before):
                for origin, anchors in [*offers, stated] if kind.uses_anchors else [stated]:
                    clues = Clues(
                        self.shapes,
                        size,
                        replace(hints, anchors=anchors),
                        functools.partial(self.probe.sample, self.usual_pixels(kind)),
                        raw_logits=export.raw_logits,
                        tflite=export.normalised_by_custom,
                        channels_last=port.layout == "NHWC",
                        names=[" ".join(output.get_names()).lower() for output in self.graph.outputs],
                        graph_class_count=lambda: _graph_class_count(self.graph, size),
                        label_counts=self.label_counts,
                    )
                    yield kind, clues, origin
            before = hints

    def _ask_for_keypoints(self, doubt: KeypointsUnstated) -> InputError:
        count, depth = doubt.keypoint_shape
        return InputError(
            f"{self.probe.export.path.name} has keypoints and class scores, and does not say where the keypoints end.\n"
            f"Each box has {doubt.value_count} such values: at least {count} keypoints × {depth}, and the classes.",
            f"Pass --keypoints N,{depth}, where N is the number that it was trained with. Or name its classes, with "
            "--labels or in a labels.txt beside it.",
        )

    def refusal(self, tried: dict[str, Mismatch]) -> InputError:
        name, head = self.probe.export.path.name, self.chosen.head
        outputs = ", ".join(shape_words(shape) for shape in self.shapes[:12])
        lacking = next((why for why in tried.values() if isinstance(why, AnchorsMismatch)), None)
        if lacking:
            return InputError(
                f"{name} cannot be read: {lacking}.\nThe outputs are {outputs}.",
                "Pass --anchors FILE with the anchors that it was trained with, or put that file beside the model.",
            )
        lines = [f"No {head + ' ' if head else 'known '}head reads the outputs of {name}: {outputs}."]
        lines += [f"  Tried {kind}: {why}." for kind, why in tried.items()]
        if not tried:
            lines.append(f"  Those shapes fit none of: {head or ', '.join(kind.name for kind in HEADS)}.")
        return InputError(
            "\n".join(lines),
            "If it is a YOLO model, say more with --head, --task or --keypoints, or export it again with its decoding.",
        )


def _graph_class_count(graph: ov.Model, size: Size) -> int | None:
    """The width of the sigmoid over all grid cells, in a graph whose outputs hold only class ids."""
    widths, anchor_widths = [], set()
    for node in graph.get_ops():
        if node.get_type_name() != "Sigmoid":
            continue
        shape = shape_of(node.output(0))
        if len(shape) == 3:
            widths += [width for width, cells in (shape[1:], shape[:0:-1]) if strides_for(cells, size)]
        elif len(shape) == 5 and shape[4] > 5:  # v5 and v7: [1, anchors, rows, columns, 5 + classes]
            anchor_widths.add(shape[4] - 5)
    # A pose has a second sigmoid, over its keypoints' scores, and then the count is better left unknown.
    counts = set(widths) or anchor_widths
    return counts.pop() if len(counts) == 1 else None
