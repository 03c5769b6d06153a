"""Switches the made-up devices of sitecustomize.py on, for this process and its children."""

import json
import os
import runpy
import time
from pathlib import Path

import openvino as ov
import psutil
import pytest

from yoloscope.model.runtime.core import shared_core

FOLDER = Path(__file__).parent


def environment(devices):
    """For a command that is run in a child process."""
    paths = os.pathsep.join(filter(None, [str(FOLDER), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": paths, "FAULTY_DEVICES": json.dumps(devices)}


@pytest.fixture
def plug_in(monkeypatch):
    real = ov.Core
    monkeypatch.syspath_prepend(FOLDER)

    def plug(devices):
        monkeypatch.setattr(ov, "Core", real)
        monkeypatch.setenv("FAULTY_DEVICES", json.dumps(devices))
        names = runpy.run_path(str(FOLDER / "sitecustomize.py"))
        shared_core.cache_clear()
        return names["RELEASED"]

    yield plug
    shared_core.cache_clear()


def workers(parent=None):
    """The guard's and the benchmark's living child processes."""
    found = []
    for child in psutil.Process(parent).children(recursive=True):
        try:
            if any(word.startswith(("yoloscope.tools.", "yoloscope.model.")) for word in child.cmdline()):
                found.append(child)
        except psutil.Error:
            pass
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition, seconds=90):
    end = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return outcome
