"""Checks that the graphs built from checkpoints compute what PyTorch does, for every architecture that is covered.

The peer saves each with random weights, in today's Ultralytics, two older ones and yolov5. Those are installed from
PyPI into a temporary folder. The exit code is 1 if any output differs by more than the tolerance.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from yoloscope.errors import InputError
from yoloscope.model.formats.opening import read_export
from yoloscope.model.runtime.core import core

HERE = Path(__file__).resolve().parent
TODAY = "ultralytics"
VERSIONS = (TODAY, "ultralytics==8.2.60", "ultralytics==8.0.40", "yolov5==7.0.14")
OLD_NEEDS = ("dill", "setuptools<80", "seaborn", "tqdm", "py-cpuinfo", "sentry-sdk")
"""What older versions import, and the peer's environment lacks."""
ONE_THREAD_AT_F32 = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
TOLERANCE = 1e-3
"""Of each value, or of 1 where the value is smaller: a thousandth of a score, and a tenth of a pixel at 100."""


def gaps(path: Path) -> tuple[float, float]:
    """Our largest difference from PyTorch, and the same for a dimmer picture, which shows that the check can fail."""
    picture, *expected = np.load(path.with_suffix(".npz")).values()
    export = read_export(path)
    export.graph.reshape(list(picture.shape))
    compiled = core().compile_model(export.graph, "CPU", ONE_THREAD_AT_F32)
    least = 0.01 if export.head.task == "classify" else 1  # Pooling leaves a classifier's scores little room to differ.

    def gap(given: np.ndarray) -> float:
        pairs = list(zip(compiled(np.ascontiguousarray(given)).to_tuple(), expected, strict=True))
        if export.head.name == "end-to-end":  # Objects whose scores nearly tie may swap places, or fall off the end.
            ours, theirs = pairs[0]
            pairs[0] = ours[:, np.abs(theirs[0, :-20, None] - ours[0]).sum(axis=2).argmin(axis=1)], theirs[:, :-20]
        if any(ours.shape != theirs.shape for ours, theirs in pairs):
            return np.inf
        return float(np.max([(np.abs(ours - theirs) / np.abs(theirs).clip(least)).max() for ours, theirs in pairs]))

    return gap(picture), gap(picture / 2)


def check(peer: Path, version: str, options: list[str], keep: Path | None) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        packages, folder = Path(scratch, "packages"), keep / version if keep else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        wanted = OLD_NEEDS[:1] if version == TODAY else (version, *OLD_NEEDS)
        install = [peer, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", packages, *wanted]
        subprocess.run(install, check=True, capture_output=True)
        command = [peer, HERE / "peer/random_checkpoints.py", version.partition("=")[0], folder, *options]
        log, worst, failures, count = Path(scratch, "log"), 0.0, 0, 0
        with log.open("w") as errors:
            environment = {**os.environ, "PYTHONPATH": str(packages)}
            child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment)
            for path in (Path(line.strip()) for line in child.stdout):
                try:
                    gap, dimmed = gaps(path)
                except InputError as error:
                    print(error.cause, file=sys.stderr)
                    gap = dimmed = np.inf
                passed = gap <= TOLERANCE < dimmed
                verdict = "" if passed else " FAILED"
                print(f"{version} {path.stem}: {gap:.1e}, dimmed {dimmed:.1e}{verdict}", file=sys.stderr)
                worst, failures, count = max(worst, gap), failures + (not passed), count + 1
                if not keep:
                    path.unlink()
        if child.wait():
            print(log.read_text()[-3000:], file=sys.stderr)
    print(f"| {version} | {count} | {failures} | {worst:.1e} |", flush=True)
    return count > 0 and not failures and not child.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="*", default=VERSIONS, metavar="PACKAGE==VERSION")
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    parser.add_argument("--only", default="", help="a regular expression for the cases to run")
    parser.add_argument("--full", action="store_true", help="every scale of every task, at its real width: hours")
    parser.add_argument("--keep", type=Path, help="a folder to leave the checkpoints in")
    arguments = parser.parse_args()
    options = ["--only", arguments.only, *["--full"] * arguments.full]
    print("| Saved by | Checkpoints | Failed | Largest difference |\n| --- | --- | --- | --- |")
    passed = [check(arguments.peer, version, options, arguments.keep) for version in arguments.versions]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
