from tests.pipeline.cameras import cameras  # noqa: F401
