"""One tile's picture: paints its newest rendering pixel for pixel, and takes zoom, pan and hover."""

import time
from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QRegion, QWheelEvent
from PySide6.QtWidgets import QWidget

from yoloscope.gui.dialogs.questions import TextQuestion
from yoloscope.gui.state.presenter import RenderedFrame
from yoloscope.gui.state.region_edits import TOPIC
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.source_slot import title_of
from yoloscope.gui.state.tile import Tile
from yoloscope.gui.viewer import captions
from yoloscope.gui.viewer.placement import ScreenPlacement
from yoloscope.gui.viewer.region_editor import Grip, RegionEditor, paint_crop
from yoloscope.gui.widgets import glyphs, theme
from yoloscope.gui.widgets.text import DOT
from yoloscope.gui.widgets.theme import px
from yoloscope.regions import IgnoredArea, Point, Zone, measured_ground

_ZOOM_PER_NOTCH = 1.25


def _is_same_moment(old: RenderedFrame, new: RenderedFrame) -> bool:
    is_same_capture = new.frame.captured_at is not None and new.frame.captured_at == old.frame.captured_at
    return is_same_capture or new.frame.picture is old.frame.picture


class Stage(QWidget):
    painted = Signal(object)
    """A `RenderedFrame`, once, when its frame first reaches the window."""
    double_clicked = Signal()
    pressed = Signal()
    tool_changed = Signal()
    menu_wanted = Signal(object, object)

    def __init__(self, session: Session, tile: Tile, parent: QWidget) -> None:
        super().__init__(parent)
        self.is_captioned = self.is_framed = False
        self.shown: RenderedFrame | None = None
        self.editor = RegionEditor(session, tile, self._show_tool, self._ask_lengths)
        self.readout: tuple[str, str] | None = None
        """The booth's large figure, and the line under it."""
        self.classes: list[captions.ClassCount] = []
        self._session, self._tile, self._presenter = session, tile, tile.presenter
        self._silence: str | None = None
        self._recording: str | None = None
        self._is_new = False
        self._mouse: QPointF | None = None
        self._pan_from: QPointF | None = None
        self.setAccessibleName("Picture")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)

    @property
    def placement(self) -> ScreenPlacement | None:
        return ScreenPlacement(self.shown, self.size()) if self.shown else None

    def take(self, shown: RenderedFrame | None) -> None:
        old, self.shown = self.shown, shown
        if shown is old or shown is None:
            return
        if old and old.feed is not shown.feed:
            self.editor.take_tool(None)
        self._is_new = self._is_new or old is None or not _is_same_moment(old, shown)
        is_plain = self._mouse is None and self.readout is None and not self.editor.selected and len(shown.panes) == 1
        if is_plain and old and (old.view, len(old.panes)) == (shown.view, 1):
            self.update(ScreenPlacement(shown, self.size()).rect().toAlignedRect())
        else:
            self.update()

    def follow(self, readout: tuple[str, str] | None, recording: str | None) -> None:
        """Repaint when the words over the picture change. A lost or paused source sends no picture that would."""
        feed = self._tile.sources.feed
        silence = feed.silence if feed else None
        if (readout is None) != (self.readout is None):
            self.unsetCursor()
        classes = captions.class_tally(self.shown) if readout and self.shown else []
        if (readout, classes, recording, silence) != (self.readout, self.classes, self._recording, self._silence):
            self.readout, self.classes, self._recording, self._silence = readout, classes, recording, silence
            self.update()

    def zoom(self, factor: float, place: QPointF | None = None) -> None:
        placement = self.placement
        if placement is None:
            return
        place = placement.rect().center() if place is None else place
        about, shown = placement.to_source(place, placement.pane_at(place)), placement.shown
        size, viewport = shown.result.frame.picture.size, self._presenter.viewport
        self._presenter.set_viewport(viewport.zoomed(factor, about, size, len(shown.panes)))

    def pan(self, by: QPointF) -> None:
        """Move the picture by logical pixels."""
        placement = self.placement
        if placement:
            (x0, y0), (x1, y1), shown = placement.to_source(QPointF()), placement.to_source(by), placement.shown
            size, viewport = shown.result.frame.picture.size, self._presenter.viewport
            self._presenter.set_viewport(viewport.panned((x0 - x1, y0 - y1), size, len(shown.panes)))

    def event(self, event: QEvent) -> bool:
        kind = event.type()
        if kind in (QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange):
            ratio = self.devicePixelRatioF()
            size = round(self.width() * ratio), round(self.height() * ratio)
            self._presenter.set_viewport(replace(self._presenter.viewport, size=size, pixel_ratio=ratio))
        elif kind == QEvent.Type.Leave:
            self._mouse = None
            self.update()
        elif kind == QEvent.Type.ShortcutOverride and self.editor.tool and isinstance(event, QKeyEvent):
            event.setAccepted(event.key() == Qt.Key.Key_Backspace)
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        placement = self.placement
        with QPainter(self) as painter:
            backdrop = QColor("black" if self.readout else theme.colors.stage)
            if placement is None:
                painter.fillRect(self.rect(), backdrop)
                self._paint_empty(painter)
                self._paint_caption(painter)
                return
            self._paint_pictures(painter, placement, backdrop)
            if self.is_captioned and placement.shown.feed.pipeline.health.status == "lost":
                painter.fillRect(self.rect(), QColor(0, 0, 0, 150))
            crop = self._tile.crop
            if crop:
                paint_crop(painter, placement, crop)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if len(placement.shown.panes) > 1:
                captions.paint_sides(painter, placement)
            if self.readout:
                captions.paint_booth(painter, QRectF(self.rect()), placement.shown, self.readout)
                captions.paint_class_tally(painter, QRectF(self.rect()), self.classes)
                if self._recording:
                    captions.paint_recording_sign(
                        painter, QRectF(self.rect()), self._recording, len(placement.shown.panes)
                    )
            else:
                if len(placement.shown.panes) > 1:  # A zoomed line would run on into the other side.
                    painter.setClipRect(QRectF(0, 0, placement.rect().right(), self.height()))
                self.editor.paint(painter, placement, self._mouse)
                painter.setClipping(False)
                if self._mouse is not None and self._pan_from is None and not self.editor.is_busy:
                    captions.paint_hover(painter, placement, self._mouse)
            self._paint_caption(painter)
        if self._is_new:
            self._is_new, shown, now = False, placement.shown, time.monotonic()
            captured_at = shown.frame.captured_at
            if captured_at is not None:
                shown.feed.timing.add_age(now, (now - captured_at) * 1000)
            self.painted.emit(shown)

    def _paint_pictures(self, painter: QPainter, placement: ScreenPlacement, backdrop: QColor) -> None:
        rects = [placement.rect(pane) for pane in range(len(placement.shown.panes))]
        around = QRegion(self.rect())
        for rect in rects:
            around -= QRegion(rect.toAlignedRect().adjusted(1, 1, -1, -1))
        for part in around:  # type: ignore[attr-defined]
            painter.fillRect(part, backdrop)
        for rect, pixels in zip(rects, placement.shown.pictures, strict=True):
            image = QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], QImage.Format.Format_RGB32)
            image.setDevicePixelRatio(placement.shown.view.pixel_ratio)
            painter.drawImage(rect.topLeft(), image)

    def _paint_caption(self, painter: QPainter) -> None:
        tile, room = self._tile, QRectF(self.rect())
        if self.is_captioned and tile.title and not (self.readout and self.shown):
            silence = "No signal" if tile.sources.down else self._silence
            words = DOT.join(filter(None, (tile.title, silence, self._recording)))
            within = room.adjusted(px(6), px(6), -px(6), -px(6))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            captions.plate(painter, [(words, 11)], within.bottomLeft(), within)
        if self.is_framed and not self.readout:
            painter.setPen(QPen(QColor(theme.DARK.accent), px(2)))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(room.adjusted(px(1), px(1), -px(1), -px(1)))

    @property
    def _has_failed(self) -> bool:
        """With one tile, the banner says it all."""
        sources = self._tile.sources
        return self.is_captioned and bool(sources.wanted) and not (sources.opening or sources.feed)

    def empty_words(self) -> str:
        """What stands in place of a picture."""
        sources = self._tile.sources
        if sources.down:
            return f"{sources.down} It is tried again until it answers."
        if sources.opening:
            return f"Opening {sources.opening}…"
        if sources.feed:
            return "Waiting for the first result…"
        if self._has_failed:
            return f"{title_of(sources.wanted or '')} could not be opened."
        return "Drop a video, picture or folder here, or choose a source above."

    def _paint_empty(self, painter: QPainter) -> None:
        text = self.empty_words()
        room = self.rect().adjusted(px(12), px(6), -px(12), -px(36 if self.is_captioned else 6))
        flags = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
        height = painter.fontMetrics().boundingRect(room, flags, text).height()
        icon_px = px(64) * (room.height() >= height + px(64))
        top = room.top() + max(0, room.height() - height - icon_px) // 2
        if icon_px:
            glyph = "warning" if self._tile.sources.down or self._has_failed else "video"
            picture = glyphs.pixmap(glyph, theme.colors.faint, px(56), self.devicePixelRatioF())
            painter.drawPixmap(room.center().x() - px(28), top, picture)
        room.setTop(top + icon_px)
        painter.setPen(QColor(theme.colors.muted))
        painter.drawText(room, flags, text)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(_ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.pressed.emit()
        placement, is_editing = self.placement, self.readout is None
        if event.button() == Qt.MouseButton.RightButton:
            if self.editor.tool:
                self.editor.take_back_point()
            elif is_editing:
                grip = placement and self.editor.grip_at(placement, event.position())
                self.editor.selected = grip.region if grip else None
                self.menu_wanted.emit(grip and grip.region, event.globalPosition().toPoint())
        elif placement and not (
            is_editing
            and event.button() == Qt.MouseButton.LeftButton
            and self.editor.press(placement, event.position())
        ):
            self._pan_from = event.position()
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._mouse = event.position()
        placement = self.placement
        if placement is None or (self.readout and self._pan_from is None):
            return
        if self._pan_from is not None:
            self.pan(self._mouse - self._pan_from)
            self._pan_from = self._mouse
        self.editor.move(placement, self._mouse)
        if not self.editor.is_busy and not self.readout:
            self._show_grip(self.editor.grip_at(placement, self._mouse))
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pan_from = None
        placement = self.placement
        if placement and event.button() == Qt.MouseButton.LeftButton:
            self.editor.release(placement, event.position())
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        self.pressed.emit()
        if self.editor.tool in (Zone, IgnoredArea):
            self.editor.finish()
        elif not self.editor.tool and (self.is_captioned or self.placement):
            self.double_clicked.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.editor.tool and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.editor.finish()
        elif self.editor.tool and event.key() == Qt.Key.Key_Backspace:
            self.editor.take_back_point()
        elif self.editor.selected and event.key() == Qt.Key.Key_Delete:
            self.editor.delete_selected()
        else:
            event.ignore()
        self.update()

    def _ask_lengths(self, corners: Sequence[Point]) -> None:
        def answered(lengths: str) -> None:
            with self._session.workers.reporting(TOPIC):
                self.editor.put(measured_ground(corners, lengths))

        hint = "In metres, from corner 1 to 2 and from corner 2 to 3, such as 12x8."
        TextQuestion(self.window(), "How long are its sides?", hint, "Measure speeds", answered).open()

    def _show_grip(self, grip: Grip | None) -> None:
        shape, is_zoomed = Qt.CursorShape, self._presenter.viewport.zoom > 1
        self.setCursor(shape.SizeAllCursor if grip else shape.OpenHandCursor if is_zoomed else shape.ArrowCursor)

    def _show_tool(self) -> None:
        if self.editor.tool:
            self.setCursor(Qt.CursorShape.CrossCursor)
            self.setFocus()
        elif not self.readout:
            self._show_grip(None)
        self.tool_changed.emit()
        self.update()
