"""Prints the speed table of docs/performance.md: yoloscope against Ultralytics on OpenVINO, on the same files.

Every figure is the median of alternating runs in fresh processes, after one run of each side to warm its caches.
Both sides print a line for each frame, and are timed from outside. Linux only; run it on an idle machine.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import av

HERE = Path(__file__).resolve().parent
SHARED = HERE.parent.parent / "shared"
CLIP = SHARED / "videos" / "campus-1080p.mp4"
DETECTOR, SEGMENTER = "yolo11n-ir", "yolo11n-seg-ir-dynamic"
DRAWN_FRAMES = 90  # the peer draws masks at a few frames a second
WEBCAM_SECONDS = 8

Figures = dict[str, float]
Command = Sequence[object]


def timed(command: Command) -> Figures:
    """Rate between the first and the last line, seconds to the first, and peak memory."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        child = subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=errors)
        times = [time.perf_counter() for line in child.stdout if line.startswith(b"{")]
        _, status, usage = os.wait4(child.pid, 0)
        if status or len(times) < 2:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode()}")
    fps = (len(times) - 1) / (times[-1] - times[0])
    return {"fps": fps, "first_s": times[0] - started, "memory_mb": usage.ru_maxrss / 1024}


def output_of(command: Command) -> str:
    return subprocess.run([*map(str, command)], capture_output=True, text=True, check=True).stdout


def reported(command: Command) -> Figures:
    text = output_of(command)
    return json.loads(text[text.rindex("\n{") if "\n{" in text else 0 :])


@dataclass
class Bench:
    peer_python: Path
    runs: int
    scratch: Path
    baseline: Path | None = None

    def medians(self, sides: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
        runs = [{side: run() for side, run in sides.items()} for _ in range(self.runs)]
        for side in sides:
            print(f"{side}: {[round(run[side]['fps'], 1) for run in runs]} FPS", file=sys.stderr)
        numbers = {side: [k for k, v in runs[0][side].items() if isinstance(v, int | float)] for side in sides}
        return {
            side: {key: statistics.median(run[side][key] for run in runs) for key in numbers[side]} for side in sides
        }

    def on_clip(self, **commands: Command) -> dict[str, Figures]:
        for command in commands.values():
            if str(command[0]).endswith("benchmark_app"):
                continue
            timed([*command, "--frames", 3])
        return self.medians({side: lambda c=command: self._measure(c) for side, command in commands.items()})

    @staticmethod
    def _measure(command: Command) -> Figures:
        if str(command[0]).endswith("benchmark_app"):
            return {"fps": float(re.search(r"Throughput:\s+([\d.]+)", output_of(command))[1])}
        return timed(command)

    def peer_folder(self, model: str) -> Path:
        folder = self.scratch / f"{model}_openvino_model"  # it knows a format by the folder's name
        if not folder.exists():
            shutil.copytree(SHARED / "models" / model, folder)
        return folder

    def peer(self, model: str, *arguments: object) -> Command:
        return [self.peer_python, HERE / "peer" / "predict.py", self.peer_folder(model), *arguments]


def ours(model: str, *options: object, clip: Path = CLIP) -> Command:
    path = SHARED / "models" / model
    return [sys.executable, "-m", "yoloscope", "run", clip, "--model", path, "--device", "CPU", *options]


def job(name: str, model: str, *options: object) -> Command:
    return [sys.executable, HERE / "ours.py", name, SHARED / "models" / model, CLIP, *options]


def row(work: str, ours: float, theirs: float, unit: str, limit: float | None = None) -> None:
    share = "" if limit is None else f"{limit:.1f} FPS; {ours / limit:.0%} reached"
    print(f"| {work} | {ours:.1f} {unit} | {theirs:.1f} {unit} | {ours / theirs:.2f}× | {share} |", flush=True)


def detection(bench: Bench) -> None:
    bare = Path(sys.executable).with_name("benchmark_app")
    graph = next((SHARED / "models" / DETECTOR).glob("*.xml"))
    found = bench.on_clip(
        peer=bench.peer(DETECTOR, CLIP),
        ours=ours(DETECTOR),
        export=ours(DETECTOR, "--input-size", "export"),
        limit=job("limit", DETECTOR),
        bare=[bare, "-m", graph, "-d", "CPU", "-t", 5],
    )
    we, peer = found["ours"], found["peer"]
    row(f"{DETECTOR}, results only", we["fps"], peer["fps"], "FPS", found["limit"]["fps"])
    row("The same, against `benchmark_app` on the bare file", we["fps"], found["bare"]["fps"], "FPS")
    row("The same at `--input-size export` (no refit)", found["export"]["fps"], peer["fps"], "FPS")
    row("Launch to first result", we["first_s"], peer["first_s"], "s")
    row("Peak memory", we["memory_mb"], peer["memory_mb"], "MB")


def others(bench: Bench) -> None:
    for model in ("yolo11n-ir-dynamic", "yolov8n-pose-ir", "yolo26n-ir"):
        found = bench.on_clip(
            peer=bench.peer(model, CLIP), ours=ours(model), limit=job("limit", model, "--frames", 200)
        )
        row(f"{model}, results only", found["ours"]["fps"], found["peer"]["fps"], "FPS", found["limit"]["fps"])


def masks(bench: Bench) -> None:
    first = ("--frames", DRAWN_FRAMES)
    found = bench.on_clip(
        peer=bench.peer(SEGMENTER, CLIP, "--draw", *first),
        ours=job("drawn", SEGMENTER, *first),
        limit=job("limit", SEGMENTER, *first),
    )
    row(f"{SEGMENTER}, drawn at full size", found["ours"]["fps"], found["peer"]["fps"], "FPS", found["limit"]["fps"])


def webcam(bench: Bench) -> None:
    rig = SHARED / "virtual-webcam"
    camera = [rig / "with-webcam", "--video", CLIP, "--python", sys.executable, "--"]
    for model in (DETECTOR, SEGMENTER):
        peer = [*camera, *bench.peer(model, rig, "--seconds", WEBCAM_SECONDS)]
        window = [sys.executable, HERE / "window_age.py", "--model", model, "--seconds", WEBCAM_SECONDS]
        found = bench.medians({"peer": lambda c=peer: reported(c), "ours": lambda c=window: reported(c)})
        we, theirs = found["ours"], found["peer"]
        row(f"Webcam, {model}: rate in our window; the peer draws nothing", we["fps"], theirs["fps"], "FPS")
        row("Its median age at the result", we["age_at_result_ms"], theirs["age_ms"], "ms")
        row("Our age on screen, against the peer's at its result", we["age_at_paint_ms"], theirs["age_ms"], "ms")


def long_clip(bench: Bench) -> None:
    path = bench.scratch / "long.mp4"
    with av.open(path, "w") as joined:
        stream, shift = None, 0
        for _ in range(10):
            with av.open(CLIP) as part:
                video = part.streams.video[0]
                stream = stream or joined.add_stream_from_template(video)
                for packet in part.demux(video):
                    if packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        joined.mux(packet)
                shift += video.duration
    before, long, after = timed(ours(DETECTOR)), timed(ours(DETECTOR, clip=path)), timed(ours(DETECTOR))
    for key, unit in (("fps", "FPS"), ("memory_mb", "MB")):
        row("A clip ten times as long, against our own short runs", long[key], (before[key] + after[key]) / 2, unit)


def stages(bench: Bench) -> None:
    shares = {model: reported(job("stages", model)) for model in (DETECTOR, SEGMENTER)}
    print(f"\n| CPU time for a frame | {' | '.join(shares)} |\n| --- | --- | --- |")
    for stage in shares[DETECTOR]:
        cells = (f"{ms[stage]:.1f} ms, {ms[stage] / sum(ms.values()):.0%}" for ms in shares.values())
        print(f"| {stage} | {' | '.join(cells)} |")


def release(bench: Bench) -> None:
    """This checkout against an earlier one, in place of the peer."""
    if bench.baseline is None:
        return
    earlier = ["env", f"PYTHONPATH={bench.baseline / 'app'}", f"YOLOSCOPE_HOME={bench.scratch / 'earlier'}"]

    def moved(command: Command) -> Command:
        return [*earlier, *(str(word).replace(str(HERE), str(bench.baseline / "benchmarks")) for word in command)]

    models = (DETECTOR, "yolo11n-ir-dynamic", "yolov8n-pose-ir", "yolo26n-ir")
    works = {f"{model}, results only": ours(model, "--frames", 200) for model in models}
    works[f"{SEGMENTER}, drawn at full size"] = job("drawn", SEGMENTER, "--frames", DRAWN_FRAMES)
    for work, command in works.items():
        sides = {"ours": command, "earlier": moved(command)}
        for side in sides.values():
            timed([*side[:-1], 3])
        we, then = bench.medians({name: lambda c=side: timed(c) for name, side in sides.items()}).values()
        row(work, we["fps"], then["fps"], "FPS")
        row("Its launch to first result", we["first_s"] * 1000, then["first_s"] * 1000, "ms")
        row("Its peak memory", we["memory_mb"], then["memory_mb"], "MB")
    for model in (DETECTOR, SEGMENTER):
        window = [sys.executable, HERE / "window_age.py", "--model", model, "--seconds", WEBCAM_SECONDS / 2]
        sides = {"ours": window, "earlier": moved(window)}
        we, then = bench.medians({name: lambda c=side: reported(c) for name, side in sides.items()}).values()
        row(f"Webcam, {model}: rate in the window", we["fps"], then["fps"], "FPS")
        row("Its age on screen", we["age_at_paint_ms"], then["age_at_paint_ms"], "ms")


def main() -> None:
    parts = {part.__name__: part for part in (detection, others, masks, webcam, long_clip, stages, release)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(parts)}; default: all")
    parser.add_argument("--peer", type=Path, default=HERE.parent / ".venv-peer/bin/python", help="the peer's Python")
    parser.add_argument("--baseline", type=Path, help="an earlier checkout, beside `shared`, for the part `release`")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    if not arguments.peer.exists():
        sys.exit(f"{arguments.peer} does not exist. scripts/make-peer creates it.")
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()}")
    print("| Work | yoloscope | Peer | Ratio | Limit: decoding and inference alone |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(YOLOSCOPE_HOME=scratch, YOLO_CONFIG_DIR=scratch, OPENVINO_TELEMETRY_OPTOUT="1")
        for name in arguments.parts or parts:
            parts[name](Bench(arguments.peer, arguments.runs, Path(scratch), arguments.baseline))


if __name__ == "__main__":
    main()
