"""`yoloscope bench`: times models on devices, and checks their answers."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from yoloscope.cli.console import download_progress, print_json, say, show_notice, stderr, step_bar
from yoloscope.cli.options import Repeated, with_options
from yoloscope.errors import InputError, counted
from yoloscope.options import ReadingOptions
from yoloscope.system.folders import user_path
from yoloscope.system.process import INTERRUPTED

if TYPE_CHECKING:
    from yoloscope.tools.bench.benchmark import BenchmarkPlan
    from yoloscope.tools.bench.cells import Report
    from yoloscope.tools.bench.columns import Reports


@with_options(ReadingOptions)
def bench(
    *models: str,
    model: Annotated[list[str] | None, Parameter(show=False)] = None,
    device: Repeated = None,
    precision: Repeated = None,
    input_size: Repeated = None,
    source: str | None = None,
    aspect: str | None = None,
    fps: float | None = None,
    skip_still: bool = False,
    data: Path | None = None,
    seconds: float | None = None,
    timeout: float | None = None,
    json: bool = False,
    csv: str | None = None,
    report: str | None = None,
    overwrite: bool = False,
    compare: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    **reading: Any,
) -> int:
    """Find the model, size, precision and device that sees most at the rate you need.

    Parameters
    ----------
    models
        Files, export folders, catalog ids or hf:// addresses. Default: the default model.
    device
        CPU, GPU, GPU.1 or NPU; repeatable. Default: all.
    precision
        auto, f32, f16, bf16 or int8; repeatable. Default: all that each device has.
    input_size
        auto, export, N or WxH; repeatable. Default: auto, or a few sizes if --fps is given.
    source
        The frames to measure on. A camera or stream is recorded for 4 s. A config file gives its first camera.
        Default: demo.
    aspect
        The true shape of its pictures, such as 16:9, where the file does not say.
    fps
        The rate that each camera needs. Without --input-size, a few sizes and INT8 are tried too. Default: 30.
    skip_still
        Count cameras that infer only what has changed. Give a --source that is typical of yours.
    data
        A data set, as for eval, to measure mAP on. Default: agreement with the strongest candidate on the source.
    seconds
        How long each row is timed. Default: 4 to 15, by the number of rows.
    timeout
        The most seconds that a step, such as compiling, may overrun before it counts as hung. Default: 180.
    json
        Print the result as JSON, which --compare reads.
    csv
        Write the rows to this CSV file.
    report
        Write an HTML page with charts to this file.
    overwrite
        Replace those files if they exist.
    compare
        Set two or more saved JSON results side by side, instead of measuring.
    """
    names = (*models, *(model or ()))
    read = [*(compare or ()), *names, source, data, reading.get("labels"), reading.get("anchors")]
    csv_path, html_path = _checked_outputs(csv, report, overwrite, [user_path(path) for path in read if path])
    write = partial(_write, csv_path, html_path, overwrite)
    if compare is not None:
        measuring = names, device, precision, input_size, source, aspect, fps, skip_still, data, seconds
        if len(compare) < 2 or any(measuring):
            raise InputError(
                "--compare takes two or more saved results, and measures nothing itself.",
                "Run `yoloscope bench --json > a.json` on each machine, then give --compare a.json b.json.",
            )
        return _compare([user_path(path) for path in compare], json, write)
    from yoloscope.cli.bench_tables import show_advice, show_report
    from yoloscope.config import Config
    from yoloscope.config_file import configs_for
    from yoloscope.option_parsers import parse_input_size
    from yoloscope.tools.bench.benchmark import DEFAULT_TIMEOUT, BenchmarkPlan

    (footage, *other_cameras), _ = configs_for(["demo" if source is None else source], {"aspect": aspect})
    if other_cameras:
        say(f"Measuring on the first camera of {source}, {footage.name}.")
    result = _measure(
        BenchmarkPlan(
            names or (None,),
            _words(device),
            _words(precision),
            [parse_input_size(word) for word in _words(input_size)],
            footage.source,
            seconds,
            DEFAULT_TIMEOUT if timeout is None else timeout,
            Config.parse(**reading).model_options(),
            fps=fps,
            skip_still=skip_still,
            data=data and user_path(data),
            aspect=footage.aspect,
        )
    )
    if result.interrupted:
        say(f"Interrupted, with {counted(len(result.cells), 'row')} finished.", "yellow")
    try:
        if json:
            print_json(result.as_json())
            if result.cells:
                show_advice(stderr, result)
        elif result.cells:
            show_report(result)
    finally:  # a closed pipe must not cost the files
        if result.cells:
            write({result.date: result})
    return INTERRUPTED if result.interrupted else 1 if all(cell.status == "failed" for cell in result.cells) else 0


def _words(texts: list[str] | None) -> list[str]:
    return [word for text in texts or () for word in text.split(",")]


def _checked_outputs(csv: str | None, html: str | None, overwrite: bool, read: Sequence[Path]) -> list[Path | None]:
    from yoloscope.sinks.paths import check_writable, with_time

    paths = [None if text is None else with_time(text) for text in (csv, html)]
    taken = {os.path.realpath(path) for path in read}
    for path in filter(None, paths):
        if os.path.realpath(path) in taken:
            raise InputError(f"{path} is also read or written by this command.", "Choose another name.")
        check_writable(path, overwrite=overwrite)
        taken.add(os.path.realpath(path))
    return paths


def _measure(plan: BenchmarkPlan) -> Report:
    from contextlib import ExitStack

    from yoloscope.catalog.titles import model_title
    from yoloscope.tools.bench.benchmark import Benchmark
    from yoloscope.tools.bench.columns import number

    def show_cell(report: Report) -> None:
        cell = report.cells[-1]
        outcome = f"{number(cell.camera_rate)} FPS live" if cell.status == "ok" else f"{cell.status}. {cell.reason}"
        say(f"{model_title(cell.model)} on {cell.device} at {cell.precision}, {cell.input_size}: {outcome}", "dim")

    with ExitStack() as bars:
        benchmark = Benchmark(
            plan,
            notify=show_notice,
            on_download=bars.enter_context(download_progress()),
            on_step=lambda text, done, total: bar.show(text, done, total if total > 1 else None),
            on_cell=show_cell,
        )
        benchmark.fetch_models()
        bars.close()  # a terminal has room for one bar
        bar = bars.enter_context(step_bar("Measuring", None))
        return benchmark.run()


def _compare(paths: Sequence[Path], json: bool, write: Callable[[Reports], None]) -> int:
    from yoloscope.cli.bench_tables import show_comparison
    from yoloscope.tools.bench.cells import VERSION
    from yoloscope.tools.bench.columns import read_reports

    reports = read_reports(paths)
    write(reports)
    if json:
        print_json({"version": VERSION, "reports": {name: report.as_json() for name, report in reports.items()}})
    else:
        show_comparison(reports)
    return 0


def _write(csv_path: Path | None, html_path: Path | None, overwrite: bool, reports: Reports) -> None:
    from yoloscope.sinks.paths import write_whole
    from yoloscope.tools.bench.saving import as_csv, as_html

    for path, content in ((csv_path, as_csv), (html_path, as_html)):
        if path:
            write_whole(path, content(reports), overwrite=overwrite)
            say(f"Wrote {path}.")
