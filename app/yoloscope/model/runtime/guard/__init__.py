"""Keeps a GPU or NPU that crashes, hangs or gives wrong answers from spoiling a run."""
