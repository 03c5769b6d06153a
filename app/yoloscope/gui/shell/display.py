"""Starts Qt, with a message in place of its abort where it cannot reach a screen."""

import ctypes
import os
import sys
from pathlib import Path

from PySide6.QtCore import QLibraryInfo, QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from yoloscope.errors import YoloscopeError
from yoloscope.system.folders import ASSETS

_WITHOUT = "`yoloscope run` works without a window."


def start_qt() -> QApplication:
    if isinstance(running := QApplication.instance(), QApplication):
        return running
    warnings: list[str] = []

    def listen(kind: QtMsgType, context: QMessageLogContext, text: str) -> None:
        if kind != QtMsgType.QtFatalMsg:
            warnings.append(text)
            return
        # Qt aborts as soon as this returns, and no exception can pass through it.
        error = explain_failure(warnings)
        print(error, file=sys.stderr, flush=True)
        os._exit(error.exit_code)

    previous = qInstallMessageHandler(listen)
    try:
        return QApplication(["yoloscope"])
    finally:
        qInstallMessageHandler(previous)


def explain_failure(warnings: list[str]) -> YoloscopeError:
    """Qt blames libxcb-cursor for every failure of X11, so the plugin is asked what it really lacks."""
    if any("could not connect to display" in warning for warning in warnings):
        return YoloscopeError(
            f"The window cannot open: the display {os.environ.get('DISPLAY', '')} does not answer.",
            f"Start it from a desktop session, or connect with `ssh -X`. {_WITHOUT}",
        )
    plugin = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath), "platforms", "libqxcb.so")
    try:
        if plugin.exists() and any('"xcb"' in warning for warning in warnings):
            ctypes.CDLL(str(plugin))
    except OSError as error:
        packages = " ".join((ASSETS / "qt-packages.txt").read_text(encoding="ascii").split())
        return YoloscopeError(
            f"The window cannot open, because Qt lacks a system library: {error}",
            f"On Debian or Ubuntu: sudo apt-get install {packages}\n{_WITHOUT}",
        )
    return YoloscopeError(
        f"The window cannot open: {warnings[0] if warnings else 'Qt finds no screen.'}",
        f"Check DISPLAY, WAYLAND_DISPLAY and QT_QPA_PLATFORM. {_WITHOUT}",
    )
