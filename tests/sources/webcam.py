"""Runs a child process with the virtual webcam plugged in."""

import sys

from tests.support import program, shared


def with_webcam(state, *options):
    """A command prefix. Writing a fault's name to `state`/control sets it."""
    program("gcc")
    rig = shared("virtual-webcam/with-webcam")
    scene = ["--video", shared("pictures/bus.jpg"), "--fit", "crop"]
    return [
        str(word)
        for word in (sys.executable, rig, "--python", sys.executable, "--state", state, *scene, *options, "--")
    ]
