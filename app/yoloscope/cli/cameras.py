"""`yoloscope cameras`."""

from typing import TYPE_CHECKING

from yoloscope.cli.console import print_json, print_line

if TYPE_CHECKING:
    from yoloscope.sources.camera.discovery import CameraInfo


def cameras(*, json: bool = False) -> None:
    """List the cameras, with their modes where the system tells them.

    Parameters
    ----------
    json
        Print JSON.
    """
    from dataclasses import asdict

    from yoloscope.sources.camera.discovery import list_cameras

    found = list_cameras()
    if json:
        print_json({"version": 1, "cameras": [asdict(camera) for camera in found]})
    elif not found:
        print_line("No camera was found. Plug one in, or try `yoloscope demo`.")
    else:
        for camera in found:
            print_line("\n".join(_lines(camera)))


def _lines(camera: "CameraInfo") -> list[str]:
    rates: dict[str, list[float]] = {}
    for mode in camera.modes:
        rates.setdefault(f"{mode.format:4} {mode.width}x{mode.height}", []).append(mode.fps)
    lines = [f"{camera.source}  {camera.name}" + (f"  ({camera.path})" if camera.path.startswith("/dev/") else "")]
    for size, listed in rates.items():
        known = ", ".join(f"{round(fps, 2):g}" for fps in sorted(listed, reverse=True) if fps)
        lines.append(f"   {size:15} {known} FPS" if known else f"   {size}")
    return lines
