"""Keeps a device or a precision that crashes, hangs or gives wrong answers from spoiling a run."""
