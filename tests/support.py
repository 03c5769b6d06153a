"""Finds the test material that is not in the repository, and runs the command line as a user does."""

import io
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
YOLOSCOPE = [sys.executable, "-m", "yoloscope"]


def shared(relative=""):
    """A path under ../shared. Call it inside a test or fixture: it skips where the material is absent."""
    _require_test_thread()
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def program(name):
    """The path of a program on PATH; skips without it."""
    _require_test_thread()
    return shutil.which(name) or pytest.skip(f"needs {name} on PATH")


def _require_test_thread():
    """Fail on any other thread, also where the material is present: a skip raised there would skip nothing."""
    assert threading.current_thread() is threading.main_thread(), "look the material up before starting the thread"


def cli(*arguments, prefix=(), env=None, **options):
    """Run yoloscope in a child process. Whatever happens, the user must not see a traceback."""
    command = [*map(str, prefix), *YOLOSCOPE, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env={**os.environ, **(env or {})}, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cli_here(*arguments):
    """The same in this process, which saves the imports. Signals and the process's own settings are left alone."""
    from yoloscope.cli.main import _exit_code

    words = [*map(str, arguments)]
    with tempfile.TemporaryFile("w+", encoding="utf-8") as stdout:  # results are written to its descriptor
        with redirect_stdout(stdout), redirect_stderr(io.StringIO()) as stderr:
            code = _exit_code(words)
        assert "Unexpected" not in stderr.getvalue(), stderr.getvalue()
        stdout.seek(0)
        return subprocess.CompletedProcess(words, code, stdout.read(), stderr.getvalue())


def self_signed(folder):
    """A server's TLS context for 127.0.0.1, and the files of its certificate and key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate, key
