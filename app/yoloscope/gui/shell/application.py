"""Starts Qt, opens the window, and closes everything behind it."""

import ctypes
import gc
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QLibraryInfo, QMessageLogContext, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from yoloscope.errors import YoloscopeError
from yoloscope.gui.shell.window import Window
from yoloscope.gui.state.configs import Launch, start, tiled
from yoloscope.gui.state.notifications import Message
from yoloscope.gui.state.outputs import EVENTS_TOPIC, RECORDING_TOPIC
from yoloscope.gui.state.session import Session
from yoloscope.system.folders import ASSETS
from yoloscope.system.process import INTERRUPTED, stopping_with

__all__ = ["Launch", "launch"]

_CLOSING_SECONDS = 2.0
_WITHOUT = "`yoloscope run` works without a window."


def launch(wanted: Launch, opened: Callable[[Window], object] | None = None) -> int:
    """Run until the window closes, and return the exit code. `opened` lets a script drive the real window."""
    wanted = replace(wanted, sources=tiled(wanted.sources))
    application = start_qt()
    application.setApplicationName("yoloscope")
    application.setDesktopFileName("yoloscope")
    application.setWindowIcon(QIcon(str(ASSETS / "icon.svg")))
    session, code = Session(), 0

    def interrupt() -> None:
        nonlocal code
        code = INTERRUPTED
        QTimer.singleShot(0, lambda: window.close_without_asking())  # The window may not exist yet.

    with stopping_with(interrupt):
        try:
            start(session, wanted)
            window = Window(session)
            if wanted.fullscreen:
                window.toggle_booth()
            window.show()
            if opened:
                opened(window)
            gc.freeze()  # A full collection would otherwise walk all that was imported, and drop a frame or two.
            application.exec()
        finally:
            seen = session.notifications.messages
            is_stopped = session.close(_CLOSING_SECONDS)
    code = max(code, report_last_files(session, seen))
    if not is_stopped:
        # Every file is whole by now, and unloading OpenVINO under a running compilation would crash.
        sys.stdout.flush()
        os._exit(code)
    return code


def report_last_files(session: Session, seen: Sequence[Message]) -> int:
    """Tell the terminal how the files that were finished after the window had gone turned out. 1 if one failed."""
    topics = (RECORDING_TOPIC, EVENTS_TOPIC)
    messages = session.notifications.messages
    news = [message for message in messages if message.topic.startswith(topics) and message not in seen]
    for message in news:
        print(f"{message.text}\n{message.remedy}".rstrip(), file=sys.stderr, flush=True)
    return int(any(message.kind == "error" for message in news))


def start_qt() -> QApplication:
    """Start Qt. Where it cannot reach a screen, exit with a message in place of its abort."""
    running = QApplication.instance()
    if isinstance(running, QApplication):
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
    """Say why Qt cannot open a window.

    Qt blames libxcb-cursor for every failure of X11, so the plugin is asked what it really lacks.
    """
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
