import time

import pytest


@pytest.fixture
def time_zone():
    """Sets the box's time zone."""
    if not hasattr(time, "tzset"):
        pytest.skip("needs a time zone that can be set")
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


@pytest.fixture(autouse=True)
def small_limits_and_quick_retries(monkeypatch):
    monkeypatch.setattr("yoloscope.cli.serve.limit_fragmentation", lambda: None)
    monkeypatch.setattr("yoloscope.service.sinks.database._RESERVE_BYTES", 2**16)
    monkeypatch.setattr("yoloscope.pipeline.supervisor.RETRY_SECONDS", (0.02,))
    monkeypatch.setattr("yoloscope.service.sinks.media_store._PRUNE_SECONDS", 0.2)
    monkeypatch.setattr("yoloscope.service.sinks.delivery._RETRY_SECONDS", (0.02,))


@pytest.fixture(autouse=True)
def event_ids_from_1(monkeypatch):
    monkeypatch.setattr("yoloscope.service.sinks.event_log._id_before_first", lambda: 0)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
