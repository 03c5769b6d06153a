"""Finds the test material that is not in the repository, and runs the command line as a user does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
YOLOSCOPE = [sys.executable, "-m", "yoloscope"]


def shared(relative=""):
    """A path under ../shared. Call it inside a test or fixture: it skips where the material is absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def program(name):
    """The path of a program on PATH; skips without it."""
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


def cli(*arguments, prefix=(), env=None, **options):
    """Run yoloscope in a child process. Whatever happens, the user must not see a traceback."""
    command = [*map(str, prefix), *YOLOSCOPE, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env={**os.environ, **(env or {})}, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
