"""The ways in which one source fails, which a runner tells apart."""

from yoloscope.config import Config
from yoloscope.errors import InputError, YoloscopeError
from yoloscope.pipeline.plans.parts import crop_within
from yoloscope.sources.redaction import redact
from yoloscope.sources.source import Source


class RegionError(InputError):
    """The source is there, but its lines, zones or crop do not fit it. Trying again would not help."""


class SourceFailure(Exception):
    """Reading failed, and neither the model nor a sink. Its `__cause__` says why."""


def check_fit(config: Config, source: Source, name: str) -> None:
    if source.size is None and config.counts:
        raise RegionError(
            f"Lines and zones count in a video or a live source, and {name} is neither.",
            "Name a video, a camera or a stream, or leave out --line, --zone and --regions.",
        )
    try:
        if source.size and config.counts:
            config.setup(source.size)
        if source.size and source.kind != "pictures":
            crop_within(config.crop_for(source.size), source.size)
    except InputError as error:
        raise RegionError(f"{name}: {error.cause}", error.remedy) from None


def describe(error: BaseException) -> str:
    return error.cause if isinstance(error, YoloscopeError) else redact(f"Unexpected {type(error).__name__}: {error}")
