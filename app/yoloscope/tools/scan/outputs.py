"""The files that a scan is asked for: checked before it starts, and written when it ends."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from yoloscope.errors import InputError
from yoloscope.sinks.paths import PathClaims, first_free, is_device, with_time, write_whole
from yoloscope.tools.scan.clips import Clip, plan_clips
from yoloscope.tools.scan.findings import DEFAULT_MINUTES, Scan
from yoloscope.tools.scan.records import appearances_csv, appearances_jsonl, counts_csv

STDOUT = Path("-")
_LEAST_MINUTES, _MOST_MINUTES = 0.1, 1440
_SUFFIXES = {"report": (".html", ".htm"), "appearances": (".csv", ".jsonl", ".ndjson"), "counts": (".csv",)}


@dataclass(frozen=True)
class ScanOutputs:
    report: Path | None = None
    appearances: Path | None = None
    counts: Path | None = None
    clips: Path | None = None
    minutes: float = DEFAULT_MINUTES
    overwrite: bool = False

    @classmethod
    def parse(cls, names: Mapping[str, str | None], minutes: float | None, *, overwrite: bool) -> Self:
        """Check what the user typed. `names` go by the fields of the four paths."""
        if minutes is not None and not _LEAST_MINUTES <= minutes <= _MOST_MINUTES:
            raise InputError(f"--every is {minutes:g}.", f"Give minutes from {_LEAST_MINUTES} to {_MOST_MINUTES}.")
        now = time.time()
        paths = {key: _checked_path(key, name, now) for key, name in names.items() if name is not None}
        if list(paths.values()).count(STDOUT) > 1:
            raise InputError("--appearances and --counts cannot both go to stdout.", "Name a file for one of them.")
        return cls(**paths, minutes=minutes or DEFAULT_MINUTES, overwrite=overwrite)

    @property
    def is_empty(self) -> bool:
        return not (self.report or self.appearances or self.counts or self.clips)

    def claim(self, read: Iterable[Path]) -> PathClaims:
        """Refuse an output that cannot be written, or that would replace a file, before hours are spent on it."""
        claims = PathClaims(read)
        for path in (self.report, self.appearances, self.counts):
            if path and path != STDOUT:
                claims.claim(path, overwrite=self.overwrite)
        if self.clips:
            claims.check_folder(self.clips)
        return claims

    def name_clips(self, scan: Scan, claims: PathClaims) -> list[Clip]:
        """Plan a scan's clips. Their names are known only now, so one that is taken gets a number."""
        clips = []
        for clip in plan_clips(scan, self.clips) if self.clips else ():
            path = first_free(clip.path, claims.is_in_use if self.overwrite else claims.is_taken)
            claims.claim(path, overwrite=True)
            clips.append(clip._replace(path=path))
        return clips

    def write_appearances(self, scans: Sequence[Scan], path: Path) -> None:
        self._write(path, appearances_csv(scans) if path.suffix.lower() == ".csv" else appearances_jsonl(scans))

    def write_counts(self, scans: Sequence[Scan], path: Path) -> None:
        self._write(path, counts_csv(scans, self.minutes))

    def _write(self, path: Path, content: bytes) -> None:
        if path == STDOUT:
            sys.stdout.buffer.write(content.removeprefix("\ufeff".encode()))
        else:
            write_whole(path, content, overwrite=self.overwrite)


def _checked_path(key: str, name: str, now: float) -> Path:
    path, suffixes = with_time(name, now), _SUFFIXES.get(key)
    if path == STDOUT and key in ("appearances", "counts"):
        return path
    if not name.strip() or name.startswith("-"):
        raise InputError(f"--{key} names no {'file' if suffixes else 'folder'}.", "Put its name after the option.")
    if suffixes and path.suffix.lower() not in suffixes and not is_device(path):
        raise InputError(f"--{key} cannot be written as {path}.", f"End the name with {' or '.join(suffixes[:2])}.")
    return path
