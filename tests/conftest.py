"""Keeps every test away from the user's cache and the network, and makes skips fail under CI."""

import os

import pytest
from hypothesis import HealthCheck, settings

from yoloscope.system.process import POOL_LIMITS

os.environ.update(POOL_LIMITS)
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("PYTHONIOENCODING", "utf-8")  # on Windows a child would write to a pipe in the code page

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """One home for the whole run, so that a model is compiled once. A test that needs a fresh one sets its own."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "home"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLOSCOPE_HOME", str(home))
        patch.setenv("YOLOSCOPE_OFFLINE", "1")
        patch.delenv("YOLOSCOPE_MIRROR", raising=False)
        yield home


@pytest.fixture(autouse=True)
def no_declared_secrets(monkeypatch):
    """What one test's config file keeps in a variable would otherwise be hidden in the next test's messages."""
    monkeypatch.setattr("yoloscope.sources.redaction._declared", set())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("YOLOSCOPE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, which CI does not allow: {report.longrepr}"
    return report
