"""The models that a benchmark chooses among: the input sizes to try, and which is the strongest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from yoloscope.catalog.entries import find
from yoloscope.model.graph.reshape import RefitError
from yoloscope.model.letterbox import round_up, snug_size
from yoloscope.model.runtime.network import follows_aspect, sized_graph
from yoloscope.model.runtime.recipe import Recipe
from yoloscope.model.spec import ModelSpec
from yoloscope.option_parsers import InputSize
from yoloscope.pictures import Size

_SIZE_SHARES = (1, 0.75, 0.5)


@dataclass(frozen=True)
class ModelFacts:
    """What a child process learns by reading a model. The defaults stand for one that could not be read."""

    task: str | None = None
    weights: str | None = None
    weight_count: int = 0
    quantised: bool = False
    own_size: Size = (0, 0)
    """Its input under `auto`, for the source's shape."""
    sizes: list[Size] = field(default_factory=list)
    """Those worth trying, where they were asked for and it can be resized."""
    why_no_sizes: str | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Candidate:
    recipe: Recipe
    facts: ModelFacts
    input_sizes: Sequence[InputSize]
    is_int8_copy: bool = False
    """Whether the benchmark made it from another candidate."""

    def at(self, size: InputSize) -> Recipe:
        return replace(self.recipe, options=replace(self.recipe.options, input_size=size))

    def pixels(self, size: InputSize) -> int:
        return math.prod(self.facts.own_size if isinstance(size, str) else size)


def read_facts(recipe: Recipe, spec: ModelSpec, source_size: Size, *, with_sizes: bool) -> ModelFacts:
    constants = (node for node in spec.export.graph.get_ops() if node.get_type_name() == "Constant")
    weight_count = sum(math.prod(node.get_output_shape(0)) for node in constants)
    sizes = _scaled_sizes(recipe, spec, source_size)
    facts = ModelFacts(spec.head.task, spec.weights, weight_count, spec.quantised, sizes[0], notes=list(spec.notes))
    if not with_sizes:
        return facts
    try:
        for size in sizes:
            sized_graph(spec, size)
    except RefitError as error:
        return replace(facts, why_no_sizes=str(error))
    return replace(facts, sizes=sizes)


def _scaled_sizes(recipe: Recipe, spec: ModelSpec, source_size: Size) -> list[Size]:
    """Give the model's own size and a few smaller ones, each fitted to the source's shape as `auto` would."""
    own = replace(recipe, options=replace(recipe.options, input_size="auto")).input_size
    width, height = spec.size if isinstance(own, str) else own
    sizes = [(round_up(width * share, spec.stride), round_up(height * share, spec.stride)) for share in _SIZE_SHARES]
    if follows_aspect(spec):
        sizes = [snug_size(source_size, size, spec.stride) for size in sizes]
    return list(dict.fromkeys(sizes))


def strongest(candidates: Sequence[Candidate], task: str | None) -> Recipe:
    """Choose the model of a task that should see most, at its largest input.

    Without labels this is a judgement: the catalog's accuracy where it lists them all, and otherwise the number of
    weights. A quantised model counts only where there is no other.
    """
    rivals = [candidate for candidate in candidates if candidate.facts.task == task]
    rivals = [candidate for candidate in rivals if not candidate.facts.quantised] or rivals
    published = [_published_accuracy(candidate.recipe) for candidate in rivals]
    strengths: Sequence[float] = published if all(published) else [candidate.facts.weight_count for candidate in rivals]
    best = rivals[strengths.index(max(strengths))]
    return best.at(max(best.input_sizes, key=best.pixels))


def _published_accuracy(recipe: Recipe) -> float:
    entry = find(recipe.name) if recipe.metadata else None
    return (entry.accuracy or 0) if entry else 0
