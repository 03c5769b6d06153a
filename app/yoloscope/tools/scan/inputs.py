"""From the folders and files that a user names to a config for each recording in them."""

import glob
import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from yoloscope.config import Config
from yoloscope.errors import InputError, Notice, Notify, counted
from yoloscope.sources.files import PICTURE_SUFFIXES, files_matching, is_pattern, local_name
from yoloscope.sources.grouping import Recording, camera_name, describe_files, distinct, recordings_of
from yoloscope.sources.opening import expand


def recording_configs(configs: Sequence[Config], clips: Path | None, notify: Notify) -> list[Config]:
    """Give each recording a config with its files and a name of its own. The folder for `clips` is not searched."""
    found: list[tuple[Config, Recording]] = []
    for shared, alike in groupby(configs, key=lambda config: config.but(source="")):
        names = [name for config in alike for name in _videos_of(config.source, clips)]
        files = describe_files(dict.fromkeys(names), shared.source_fps, notify)
        recordings = [Recording(camera_name(files), tuple(files))] if shared.join and files else recordings_of(files)
        timeless = [each for each in recordings if len(each.files) == 1 and each.files[0].began_from != "name"]
        if len(timeless) > 1:
            text = f"{counted(len(timeless), 'file')} have no time in their names, so each is scanned by itself."
            notify(Notice(f"{text} If they are consecutive parts of one recording, pass --join."))
        found += [(shared, recording) for recording in recordings]
    names = distinct([config.name or recording.name for config, recording in found])
    return [
        config.but(source=recording.files[0].name, files=recording.files, name=name)
        for (config, recording), name in zip(found, names, strict=True)
    ]


def _videos_of(source: str, clips: Path | None) -> Iterator[str]:
    """List the videos that a name stands for. Recorders keep a folder for each day, and snapshots beside the videos."""
    name = local_name(source)
    if os.path.isdir(name):  # noqa: PTH112
        paths = files_matching(os.path.join(glob.escape(name), "**", "*"))  # noqa: PTH118
        if clips and not Path(name).resolve().is_relative_to(clips.resolve()):
            paths = [path for path in paths if not path.resolve().is_relative_to(clips.resolve())]
    elif is_pattern(name) and "://" not in name:
        paths = files_matching(name)
    else:
        yield from expand(source)
        return
    videos = [str(path) for path in paths if path.suffix.lower() not in PICTURE_SUFFIXES]
    if not videos:
        raise InputError(f"There is no video in {source}.", "Name a video, or a folder that holds a recorder's files.")
    yield from videos
