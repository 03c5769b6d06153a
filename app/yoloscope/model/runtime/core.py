"""The process's one OpenVINO core, and the one place where OpenVINO's errors become readable."""

import functools
import re

import openvino as ov

from yoloscope.model.runtime.forks import refuse_if_forked

_SOURCE_LOCATION = re.compile(r"^(Exception from \S+|Check '.*' failed at \S+|\[ GENERAL_ERROR \])\s*")


def core() -> ov.Core:
    refuse_if_forked()
    return shared_core()


@functools.cache
def shared_core() -> ov.Core:
    made = ov.Core()
    # Mapped weights would change under a running model when it is exported again, and Windows would lock their file.
    made.set_property({"ENABLE_MMAP": False})
    return made


def reason(error: BaseException) -> str:
    """An OpenVINO error's words, without its trail of C++ source locations."""
    lines = (_SOURCE_LOCATION.sub("", line.strip()) for line in str(error).splitlines())
    words = " ".join(line for line in lines if line) or type(error).__name__
    return words if len(words) <= 300 else words[:300] + "…"
