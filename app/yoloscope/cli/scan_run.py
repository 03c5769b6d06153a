"""One run of `scan`: its steps in order, its progress, and what it prints."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from yoloscope.cli.console import StepBar, printable, say, show_notice, stderr, stdout, step_bar
from yoloscope.cli.options import load_with_progress
from yoloscope.config import Config
from yoloscope.draw.look import Look
from yoloscope.errors import Cancelled, InputError, Notice, YoloscopeError, counted
from yoloscope.option_parsers import clock_text
from yoloscope.pipeline.batch import Batch
from yoloscope.sinks.paths import PathClaims
from yoloscope.sinks.sink import Sink, Update
from yoloscope.sources.recording import part_at
from yoloscope.system.process import INTERRUPTED, stopping_gently
from yoloscope.tools.scan.clips import Clip, write_clip
from yoloscope.tools.scan.findings import Scan
from yoloscope.tools.scan.inputs import recording_configs
from yoloscope.tools.scan.outputs import STDOUT, ScanOutputs
from yoloscope.tools.scan.report import length_text, write_report
from yoloscope.tools.scan.scanning import Scanner

_BAR_SECONDS, _LINE_SECONDS = 0.25, 10.0


class _Progress(Sink):
    """Shows how much of all the recordings is done: as a bar on a terminal, and elsewhere as a line now and then."""

    def __init__(self, scanners: Sequence[Scanner]) -> None:
        self._scanners = scanners
        self.bar = StepBar()
        self._began_at: float | None = None
        self._shown_at = time.monotonic()

    def write(self, update: Update) -> None:
        now = time.monotonic()
        if self._began_at is None:
            self._began_at = self._shown_at = now
        interval = _BAR_SECONDS if stderr.is_terminal else max(_LINE_SECONDS, (now - self._began_at) / 4)
        if now - self._shown_at < interval:
            return
        self._shown_at = now
        done = sum(scanner.done_seconds for scanner in self._scanners)
        total = max(done, sum(scanner.total_seconds or 0 for scanner in self._scanners))
        left = (now - self._began_at) * (total - done) / done
        text = f"Scanned {clock_text(done)} of {clock_text(total)}, {clock_text(left)} left"
        self.bar.show(text, done, total)
        if not stderr.is_terminal:
            say(f"{text}.")


class ScanRun:
    """Whatever goes wrong with one file or one output, the others are still scanned and written."""

    def __init__(self, outputs: ScanOutputs) -> None:
        self._outputs = outputs
        self._exit_code = 0
        self._unread: list[str] = []
        """What the report must say was not scanned."""
        self._stop_clips = threading.Event()

    def run(self, configs: Sequence[Config], protected: Sequence[Path]) -> int:
        """Return the exit code. Paths and files are checked before the model, which may be a long download."""
        if self._outputs.counts and not any(config.counts for config in configs):
            raise InputError(
                "--counts has nothing to write without a line or zone.", "Add --line, --zone or --regions."
            )
        with step_bar("Reading the files' times", None):
            configs = recording_configs(configs, self._outputs.clips, self._note_unread)
        if not configs:
            return 2
        files = [Path(file.name) for config in configs for file in config.files]
        claims = self._outputs.claim([*protected, *files])
        scanners = [Scanner(config, self._notify) for config in configs]
        progress = _Progress(scanners)
        for scanner in scanners:
            scanner.pipeline.sinks.append(progress)
        batch = Batch([scanner.pipeline for scanner in scanners], self._fail)

        def stop() -> None:
            batch.stop()
            self._stop_clips.set()

        with batch:
            if not batch.prepare(lambda config: load_with_progress(config.model, config.model_options())):
                return 2
            with stopping_gently(stop, stderr.show_cursor) as interrupted:
                with step_bar(f"Scanning {counted(len(files), 'file')}", None) as progress.bar:
                    self._attempt(batch.run)
                for scanner in scanners:
                    if scanner.scan is None:
                        self._unread.append(f"{scanner.camera} was not scanned.")
                        say(self._unread[-1], "yellow")
                self._write([scanner for scanner in scanners if scanner.scan], claims)
        return INTERRUPTED if interrupted.is_set() else self._exit_code

    def _write(self, scanners: Sequence[Scanner], claims: PathClaims) -> None:
        """Write the clips last, since they may take long, and then the report again if it links to a missing one."""
        outputs, scans = self._outputs, [scanner.scan for scanner in scanners if scanner.scan]
        if not scans:
            return
        if outputs.is_empty:
            _print_appearances(scans)
        for scan in scans:
            say(_summary(scan))
        if outputs.appearances:
            self._write_file(outputs.appearances, partial(outputs.write_appearances, scans))
        if outputs.counts:
            self._write_file(outputs.counts, partial(outputs.write_counts, scans))
        planned = {scan.camera: outputs.name_clips(scan, claims) for scan in scans}
        report = partial(write_report, scans, minutes=outputs.minutes, unread=self._unread)
        has_report = outputs.report and self._write_file(
            outputs.report, partial(report, clips=planned, overwrite=outputs.overwrite)
        )
        if outputs.clips:
            written = self._write_clips(scanners, planned)
            if outputs.report and has_report and written != planned:
                self._attempt(partial(report, outputs.report, clips=written))

    def _write_file(self, path: Path, write: Callable[[Path], None]) -> bool:
        is_written = self._attempt(partial(write, path))
        if is_written and path != STDOUT:
            say(f"Wrote {path}")
        return is_written

    def _write_clips(self, scanners: Sequence[Scanner], planned: dict[str, list[Clip]]) -> dict[str, list[Clip]]:
        """Copying is quick, so it is done also for a scan that was interrupted. Blurring is not."""
        if not any(scanner.pipeline.config.blur for scanner in scanners):
            self._stop_clips.clear()
        written: dict[str, list[Clip]] = {camera: [] for camera in planned}
        done, total = 0, sum(map(len, planned.values()))
        with suppress(Cancelled), step_bar("Cutting clips", total, frames=True) as bar:
            for scanner in scanners:
                config, detector = scanner.pipeline.config, scanner.pipeline.detector
                assert scanner.scan
                assert detector
                for clip in planned[scanner.camera]:
                    if self._attempt(partial(write_clip, clip, scanner.scan, config, detector.model, self._stop_clips)):
                        written[scanner.camera].append(clip)
                        done += 1
                    bar.advance()
        say(f"Wrote {f'{done} of ' if done < total else ''}{counted(total, 'clip')} to {self._outputs.clips}")
        return written

    def _attempt(self, step: Callable[[], None]) -> bool:
        """Do a step, and report its failure. False if it failed."""
        try:
            step()
        except Cancelled:
            raise
        except YoloscopeError as error:
            self._fail(error)
            return False
        return True

    def _fail(self, error: YoloscopeError) -> None:
        say(str(error), "red")
        self._exit_code = self._exit_code or error.exit_code

    def _note_unread(self, notice: Notice) -> None:
        self._notify(notice)
        if notice.kind == "bad_input":
            self._unread.append(notice.text.partition("\n")[0])

    def _notify(self, notice: Notice) -> None:
        show_notice(notice)
        if notice.kind == "bad_input":
            self._exit_code = self._exit_code or 2


def _summary(scan: Scan) -> str:
    moved = Counter(each.label for each in scan.appearances if each.moved)
    classes = ", ".join(f"{label} {count}" for label, count in moved.most_common())
    found = f"{moved.total()} that moved ({classes})" if moved else "nothing that moved"
    resting = len(scan.appearances) - moved.total()
    footage = f"{length_text(scan.watched_seconds)} of footage"
    if len(scan.watched) > 1:
        footage += f" with {counted(len(scan.watched) - 1, 'gap')}"
    lines = [f"{scan.camera}: {found}{f', and {resting} at rest' if resting else ''}, in {footage}."]
    for region in scan.regions:
        lines.append(f"  {region.name}: " + ", ".join(f"{side} {total}" for side, total in scan.totals(region).items()))
    if not scan.is_finished:
        lines.append(f"  It was stopped at {clock_text(scan.watched[-1][1])}. The outputs hold the part before that.")
    return "\n".join(lines)


def _print_appearances(scans: Sequence[Scan]) -> None:
    from rich.table import Table

    for scan in scans:
        has_speeds = any(each.speed is not None for each in scan.appearances)
        table = Table(title=printable(scan.camera) if len(scans) > 1 else None, box=None, title_justify="left")
        for title in ("Time", "Class", "For", "Moved", *["Route"] * bool(scan.regions), *["Speed"] * has_speeds):
            table.add_column(title, no_wrap=title in ("Time", "For"))
        table.add_column("Where", overflow="fold")
        for each in scan.appearances:
            wall_time, part = scan.wall_time(each.start), part_at(scan.parts, each.start)
            when = (
                time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(wall_time)) if wall_time else clock_text(each.start)
            )
            cells = [when, each.label, length_text(each.end - each.start + 1 / scan.fps), "yes" if each.moved else "no"]
            if scan.regions:
                cells.append(each.route)
            if has_speeds:
                cells.append("" if each.speed is None else Look(speed_unit=scan.speed_unit).speed_text(each.speed))
            cells.append(f"{clock_text(each.start - part.start)} in {Path(part.file.name).name}")
            table.add_row(*map(printable, cells))
        if scan.appearances:
            stdout.print(table, width=None if stdout.is_terminal else 200)
