"""Works the window with mouse and keys."""

import time

import numpy as np
from PySide6 import __version_info__
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog

from tests.gui.state.rig import is_settled, model, wait
from yoloscope.gui.shell.window import Window

LEFT = Qt.MouseButton.LeftButton


class User:
    def __init__(self, qtbot, session):
        self.session, self.window = session, Window(session)
        self.window.resize(1000, 620)
        self.window.show()
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)

    @property
    def stage(self):
        return self.window.stage

    def wait(self, condition, seconds=60):
        return wait(condition, seconds, self.idle)

    def idle(self, seconds=0.0):
        QApplication.processEvents()
        time.sleep(seconds)

    def settle(self):
        self.wait(lambda: is_settled(self.session) and self.stage.shown is self.session.shown)
        self.idle()

    def open(self, source, name=None):
        """Paused on the first frame."""
        self.session.suspend(True)
        self.session.sources.open(str(source))
        self.wait(lambda: not self.session.sources.opening)
        self.session.player.set_playing(False)
        self.session.suspend(False)
        if name:
            self.session.choose_model(model(name))
        self.settle()

    def press(self, *keys):
        for key in keys:
            if not self.dialogs() and not self.window.isActiveWindow():
                self.window.activateWindow()
                self.wait(self.window.isActiveWindow)
            self.idle()
            combination = QKeySequence(key)[0]
            QTest.keyClick(
                QApplication.focusWidget() or self.window, combination.key(), combination.keyboardModifiers()
            )
        self.idle()

    def click(self, widget, place=None):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT, pos=place or widget.rect().center())
        self.idle()

    def on_screen(self, point):
        return self.stage.placement.to_screen(point).toPoint()

    def drag(self, widget, start, end):
        QTest.mousePress(widget, LEFT, pos=start)
        QTest.mouseMove(widget, end)
        QTest.mouseRelease(widget, LEFT, pos=end)
        self.idle()

    def choose(self, menu, words):
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if words in action.text()).trigger()
        menu.close()
        self.idle()

    def drop(self, *paths):
        data, action, keys = QMimeData(), Qt.DropAction.CopyAction, Qt.KeyboardModifier.NoModifier
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        place = QPointF(9, 9) if __version_info__ >= (6, 12) else QPoint(9, 9)
        QApplication.sendEvent(self.window, QDragEnterEvent(place, action, data, LEFT, keys))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(9, 9), action, data, LEFT, keys))

    def dialogs(self, kind=QDialog):
        return [dialog for dialog in self.window.findChildren(kind) if dialog.isVisible()]

    def answer_file(self, path):
        dialog = self.wait(lambda: self.dialogs(QFileDialog))[0]
        dialog.findChild(object, "fileNameEdit").setText(str(path))
        dialog.accept()
        self.idle()

    def banner(self, words):
        """The card with these words. It is looked for behind the "more" button too."""

        def find():
            cards = self.window.banners.cards
            found = [card for card in cards if words in card.accessibleName()]
            if not found and cards and cards[0].more.text().endswith("more"):
                cards[0].more.click()
            return found

        return self.wait(find)[0]

    def seen(self):
        """The picture's part of the screen, in BGR."""
        return pixels_of(self.stage.grab(self.stage.placement.rect().toRect()).toImage())


def pixels_of(image):
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4)[..., :3].copy()
