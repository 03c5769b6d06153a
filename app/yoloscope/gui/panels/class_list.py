"""The model's classes, with colours, live counts, and switches to show and to blur each."""

import weakref
from collections import Counter
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QListView, QMenu, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.settings import ids_of, names_of
from yoloscope.gui.widgets import glyphs, theme
from yoloscope.gui.widgets.dropdown import add_choice
from yoloscope.gui.widgets.layout import LEFT, RIGHT
from yoloscope.gui.widgets.theme import px
from yoloscope.model.options import plain_name

Index = QModelIndex | QPersistentModelIndex
_BLUR_WIDTH_PX = 28
_UNUSED = "N/A"
"""What DETR calls the gaps in COCO's numbering."""


class ClassRows(QAbstractListModel):
    """Classes that have been seen in this source, or chosen, come first."""

    def __init__(self, session: Session, parent: QListView) -> None:
        super().__init__(parent)
        self.ids: list[int] = []
        self.counts: Counter[int] = Counter()
        self.chosen: frozenset[int] | None = None
        self.blurred: frozenset[int] = frozenset()
        self._session = session
        self._model: weakref.ref[LoadedModel] | None = None
        """Weak, because a page that is out of view is not told of a new model, and would keep the old one alive."""
        self._source: str | None = None
        self._labels: tuple[str, ...] = ()
        self._merged_away: set[int] = set()
        self._first: dict[int, None] = {}
        self._query = ""

    def name(self, class_id: int) -> str:
        return names_of([class_id], self._labels)[0]

    def is_shown(self, class_id: int) -> bool:
        return self.chosen is None or class_id in self.chosen

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.ids)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        class_id = self.ids[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return self.name(class_id)
        if role == Qt.ItemDataRole.AccessibleDescriptionRole:
            state = ("shown" if self.is_shown(class_id) else "hidden") + ", blurred" * (class_id in self.blurred)
            return f"{state}, {self.counts[class_id]} in the picture"
        return None

    def refresh(self) -> None:
        settings, loaded = self._session.settings, self._session.model.loaded
        labels = loaded.model.labels if loaded else ()
        merged, labels_before = settings.merged(labels), self._labels
        self._labels, self._merged_away = merged.labels, {each for _, members in merged.groups for each in members[1:]}
        self.chosen, self.blurred = settings.thresholds(labels).classes, settings.ids(settings.blur, labels)
        model = weakref.ref(loaded) if loaded else None
        feed = self._session.sources.feed
        source_before, self._source = self._source, feed.text if feed else None
        if model != self._model or self._labels != labels_before or self._source != source_before:
            few = self.chosen if self.chosen and len(self.chosen) <= max(8, len(self._labels) / 2) else ()
            self._model, self._first, self.counts = model, dict.fromkeys(sorted({*few, *self.blurred})), Counter()
            self._arrange()
        self._repaint()

    def follow(self, *, may_move: bool) -> None:
        shown = self._session.shown
        is_current = (
            shown and self._model and shown.panes[0].loaded is self._model() and shown.feed.text == self._source
        )
        counts = Counter(shown.result.detections.class_ids.tolist() if shown and is_current else ())
        if may_move and counts.keys() - self._first.keys():
            self._first |= dict.fromkeys(class_id for class_id, _ in counts.most_common())
            self._arrange()
        if counts != self.counts:
            self.counts = counts
            self._repaint()

    def search(self, text: str) -> None:
        self._query = plain_name(text)
        self._arrange()

    def toggle(self, class_id: int) -> None:
        everything = frozenset(range(len(self._labels)) or self._first) - self._merged_away
        chosen = (everything if self.chosen is None else self.chosen) ^ self._namesakes(class_id)
        self._session.change(classes=None if chosen == everything else names_of(chosen, self._labels))

    def only(self, class_id: int) -> None:
        self._session.change(classes=(self.name(class_id),))

    def toggle_blur(self, class_id: int) -> None:
        self._session.change(blur=names_of(self.blurred ^ self._namesakes(class_id), self._labels))

    def _namesakes(self, class_id: int) -> frozenset[int]:
        """Choices go by name, and ImageNet has two cranes."""
        return ids_of([self.name(class_id)], self._labels)

    def _arrange(self) -> None:
        self.beginResetModel()
        named = (class_id for class_id, label in enumerate(self._labels) if label != _UNUSED)
        ids = dict.fromkeys((*self._first, *named)) if self._model else {}
        kept = (class_id for class_id in ids if class_id not in self._merged_away)
        self.ids = [class_id for class_id in kept if not self._query or self._query in plain_name(self.name(class_id))]
        self.endResetModel()

    def _repaint(self) -> None:
        if self.ids:
            self.dataChanged.emit(self.index(0), self.index(len(self.ids) - 1))


class _Painter(QStyledItemDelegate):
    def __init__(self, rows: ClassRows, parent: QListView) -> None:
        super().__init__(parent)
        self._rows, self._view = rows, parent

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(px(100), px(28))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        rows, colors, rect, ratio = self._rows, theme.colors, option.rect, self._view.devicePixelRatioF()
        class_id = rows.ids[index.row()]
        is_shown, color = rows.is_shown(class_id), theme.color_of_class(class_id)
        is_hot = bool(option.state & (QStyle.StateFlag.State_MouseOver | QStyle.StateFlag.State_HasFocus))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if is_hot:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colors.raised))
            painter.drawRoundedRect(rect, px(6), px(6))
        box = QRect(rect.left() + px(6), rect.center().y() - px(7), px(15), px(15))
        painter.setPen(QPen(color if is_shown else QColor(colors.faint), 1))
        painter.setBrush(color if is_shown else Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(QRectF(box).adjusted(0.5, 0.5, -0.5, -0.5), px(4), px(4))
        if is_shown:
            painter.drawPixmap(box.topLeft(), glyphs.pixmap("check", theme.DARK.stage, px(15), ratio))
        words, count = rect.adjusted(px(30), 0, -px(_BLUR_WIDTH_PX + 4), 0), rows.counts[class_id]
        painter.setPen(QColor(colors.text if count else colors.muted))
        name = option.fontMetrics.elidedText(rows.name(class_id), Qt.TextElideMode.ElideRight, words.width() - px(28))
        painter.drawText(words, LEFT | Qt.TextFlag.TextSingleLine, name)
        painter.drawText(words, RIGHT, str(count or ""))
        if is_hot or class_id in rows.blurred:
            drop = glyphs.pixmap("blur", colors.accent if class_id in rows.blurred else colors.muted, px(16), ratio)
            painter.drawPixmap(rect.right() - px(21), rect.center().y() - px(7), drop)


class ClassList(QListView):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("classes")
        self.setAccessibleName("Classes")
        self.setToolTip("Click or Space: show or hide\nThe drop or B: blur\nRight-click or Enter: only this class")
        self.rows = ClassRows(session, self)
        self.setModel(self.rows)
        self.setItemDelegate(_Painter(self.rows, self))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(px(112))
        self._menu = QMenu(self)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def follow(self) -> None:
        self.rows.follow(may_move=not (self.underMouse() or self.hasFocus()) or not self.rows.ids)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        if index.isValid() and event.button() == Qt.MouseButton.LeftButton:
            is_on_drop = event.position().x() > self.viewport().width() - px(_BLUR_WIDTH_PX)
            (self.rows.toggle_blur if is_on_drop else self.rows.toggle)(self.rows.ids[index.row()])

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        index = self.indexAt(event.pos())
        if index.isValid():
            rows, class_id = self.rows, self.rows.ids[index.row()]
            self._menu.clear()
            add_choice(self._menu, f"Only {rows.name(class_id)}", lambda: rows.only(class_id))
            add_choice(self._menu, "Blur", lambda: rows.toggle_blur(class_id), current=class_id in rows.blurred)
            self._menu.popup(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys, rows = Qt.Key, self.rows
        acts = {keys.Key_Space: rows.toggle, keys.Key_B: rows.toggle_blur, keys.Key_Return: rows.only}
        act = acts.get(keys(event.key()))
        if act and self.currentIndex().isValid():
            act(rows.ids[self.currentIndex().row()])
        else:
            super().keyPressEvent(event)
