"""Sets `yoloscope bench`'s bare throughput beside `benchmark_app`'s, at the same settings.

    python benchmarks/bare_throughput.py MODEL... [--device CPU] [--precision auto] [--input-size auto]

The same settings include the graph: `benchmark_app` gets the refitted, cut and fused one that yoloscope compiles,
with the same properties. The two take turns. The exit code is 1 if they differ by more than 10%.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from yoloscope.model.options import ModelOptions
from yoloscope.model.runtime.devices import Target
from yoloscope.model.runtime.network import final_graph
from yoloscope.option_parsers import parse_input_size
from yoloscope.pipeline.loading import load_model
from yoloscope.tools.bench.columns import machine_words, short_name
from yoloscope.tools.bench.machine import describe_machine

TOLERANCE = 0.10


def our_cell(model: str, arguments: argparse.Namespace) -> dict:
    settings = "--device", arguments.device, "--precision", arguments.precision, "--input-size", arguments.input_size
    command = [sys.executable, "-m", "yoloscope", "bench", model, *settings, "--seconds", str(arguments.seconds)]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)["cells"][0]


def save_compiled_graph(model: str, network_size: str, path: Path) -> None:
    import openvino as ov  # after yoloscope, which turns its telemetry off

    graph, _ = final_graph(load_model(model, ModelOptions("CPU")).spec, parse_input_size(network_size))
    ov.save_model(graph, path, compress_to_fp16=False)


def their_fps(graph: Path, cell: dict, seconds: int) -> float:
    command = [sys.executable, "-c", "from openvino.tools.benchmark.main import main; main()", "-m", str(graph)]
    settings = Target(cell["device"], cell["precision"]).config("throughput")
    config = graph.with_suffix(".json")
    config.write_text(json.dumps({cell["device"]: {k: "NO" if v is False else str(v) for k, v in settings.items()}}))
    command += ["-d", cell["device"], "-load_config", str(config), "-t", str(seconds)]
    done = subprocess.run(command, capture_output=True, text=True)
    if not (found := re.search(r"Throughput:\s+([0-9.]+) FPS", done.stdout)):
        sys.exit(done.stdout[-2000:] + done.stderr)
    return float(found[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", metavar="MODEL")
    for name, default in (("device", "CPU"), ("precision", "auto"), ("input-size", "auto")):
        parser.add_argument(f"--{name}", default=default)
    parser.add_argument("--seconds", type=int, default=9, help="for each run of bench; a third of it is bare")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    print(f"{machine_words(describe_machine())}\n")
    print("| Model | Settings | yoloscope FPS | benchmark_app FPS | Ratio |\n| --- | --- | ---: | ---: | ---: |")
    ratios, warnings = [], set()
    for model in arguments.models:
        ours, theirs = [], []
        with tempfile.TemporaryDirectory() as scratch:
            graph = Path(scratch, "graph.xml")
            for _ in range(arguments.runs):
                cell = our_cell(model, arguments)
                if not graph.exists():
                    save_compiled_graph(model, cell["network_size"], graph)
                ours.append(cell["throughput_fps"])
                theirs.append(their_fps(graph, cell, max(arguments.seconds // 3, 1)))
                warnings.update(cell["warnings"])
        our_median, their_median = statistics.median(ours), statistics.median(theirs)
        ratios.append(our_median / their_median)
        settings = f"{cell['device']} {cell['precision']}, {cell['network_size']}"
        print(f"| {short_name(model)} | {settings} | {our_median:.1f} | {their_median:.1f} | {ratios[-1]:.2f} |")
    for warning in sorted(warnings):
        print(warning, file=sys.stderr)
    return int(any(abs(ratio - 1) > TOLERANCE for ratio in ratios))


if __name__ == "__main__":
    sys.exit(main())
