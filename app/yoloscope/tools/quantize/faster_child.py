"""The child process of `make_faster`. It is sent the pictures one by one, and then the model."""

from dataclasses import replace
from pathlib import Path

import msgspec

from yoloscope.model.runtime.recipe import Recipe
from yoloscope.pictures import ArrayPicture, Picture, Pixels
from yoloscope.system.child import Message, Parent
from yoloscope.tools.quantize.optimizing import optimize_pictures

_STEP_SECONDS = 900.0


def serve(parent: Parent) -> None:
    pictures: list[Picture] = []

    def answer(request: Message, pixels: Pixels | None) -> Message:
        if pixels is not None:
            pictures.append(ArrayPicture(pixels))
            return {}
        parent.step("reading the model", _STEP_SECONDS)
        recipe = Recipe.from_json(request["recipe"])
        outcome = optimize_pictures(
            recipe.read(),
            replace(recipe.options, input_size=recipe.input_size),
            pictures,
            Path(request["folder"]),
            on_step=lambda text, share: parent.step(text.lower(), _STEP_SECONDS),
        )
        agreement = msgspec.to_builtins(outcome.agreement)
        return {"float_fps": outcome.float_fps, "int8_fps": outcome.int8_fps, "agreement": agreement}

    parent.serve(answer, idle_seconds=60)


if __name__ == "__main__":
    serve(Parent())
