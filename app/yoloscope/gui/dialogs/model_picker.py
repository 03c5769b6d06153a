"""One list of every model that can be chosen: recent, local and from the catalog."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import QDialog, QHeaderView, QLineEdit, QMenu, QTreeWidget, QTreeWidgetItem, QWidget

from yoloscope.catalog import store
from yoloscope.catalog.download import size_text
from yoloscope.catalog.entries import find
from yoloscope.catalog.fetching import checked_base
from yoloscope.gui.dialogs.questions import MODEL_FILES, TextQuestion, ask_file, ask_folder
from yoloscope.gui.state.model_list import Listing, list_models, typed_model
from yoloscope.gui.state.session import Session
from yoloscope.gui.widgets import theme
from yoloscope.gui.widgets.controls import button
from yoloscope.gui.widgets.dropdown import Dropdown, add_choice
from yoloscope.gui.widgets.layout import RIGHT, column, resize_within_screen, row
from yoloscope.gui.widgets.qt_bridge import QtBridge
from yoloscope.gui.widgets.text import DOT, TASKS, ElidedLabel
from yoloscope.gui.widgets.theme import px

_COLUMNS = ("Model", "Task", "Accuracy", "Download", "Licence", "Status")
_FILTERS = {"family": "All families", "size": "All sizes", "task": "All tasks"}


def _is_path(text: str) -> bool:
    return "/" in text or "\\" in text


class ModelPicker(QDialog):
    """Lists the models to choose from.

    It closes on a choice. The download's progress then shows over the picture, where it can be cancelled.
    """

    def __init__(
        self, parent: QWidget, session: Session, bridge: QtBridge, title: str, chosen: Callable[[str], object]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._session, self._bridge, self._chosen = session, bridge, chosen
        self._listings: list[Listing] = []
        self._visible: list[Listing] = []
        self.wanted = dict.fromkeys(_FILTERS, "")
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search, or paste a path or hf://owner/repo")
        self.search.setAccessibleName("Search models")
        self.search.textChanged.connect(self._fill)
        self.filters = {name: Dropdown(name.capitalize(), fill=partial(self._fill_filter, name)) for name in _FILTERS}
        self.table = self._make_table()
        self.about = ElidedLabel("About the model")
        self.use = button("Use", self._use, "primary")
        self.use.setDefault(True)
        local = Dropdown("Open a model", fill=self._fill_local)
        local.show_value("From disk")
        self.downloads = Dropdown("Downloads", fill=self._fill_downloads)
        self.downloads.show_value("Downloads")
        buttons = row(local, self.downloads, None, button("Cancel", self.reject), self.use)
        filters = row(self.search, *self.filters.values())
        filters.setStretch(0, 1)
        self.setLayout(column(filters, self.table, self.about, buttons, gap=10, margins=(16, 14)))
        resize_within_screen(self, QSize(px(800), px(540)))

    def _make_table(self) -> QTreeWidget:
        table = QTreeWidget()
        table.setAccessibleName("Models")
        table.setHeaderLabels(_COLUMNS)
        table.setRootIsDecorated(False)
        table.setUniformRowHeights(True)
        table.header().setStretchLastSection(False)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for index, width in enumerate((118, 80, 104, 110, 116), 1):
            table.setColumnWidth(index, px(width))
        for index in (2, 3):
            table.headerItem().setTextAlignment(index, RIGHT)
        table.currentItemChanged.connect(self._describe)
        table.itemDoubleClicked.connect(self._use)
        return table

    def open(self) -> None:
        self.search.clear()
        self.search.setFocus()
        self._fill()
        self._relist()
        super().open()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.search.hasFocus() and event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up):
            self.table.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    @property
    def current(self) -> Listing | None:
        index = self.table.currentIndex().row()
        return self._visible[index] if 0 <= index < len(self._visible) else None

    def _relist(self, first: Callable[[], object] = lambda: None) -> None:
        def work() -> list[Listing]:
            first()
            return list_models(self._session.settings.recent_models)

        def show(listings: list[Listing]) -> None:
            if listings != self._listings:
                self._listings = listings
                self._fill()

        self._bridge.fetch("downloads", work, show)

    def _fill(self) -> None:
        typed, loaded = self.search.text().strip(), self._session.model.loaded
        self._visible = [
            listing
            for listing in self._listings
            if all(
                word in f"{listing.title} {listing.family} {listing.task}".casefold()
                for word in typed.casefold().split()
            )
            and self._passes_filters(listing)
        ]
        named = typed_model(typed) if typed else None
        if named:
            # A word that is also a folder here, such as "yolo11n" or "models", still finds the catalog's first.
            self._visible.insert(0 if _is_path(typed) else len(self._visible), named)
        self.table.clear()
        for listing in self._visible:
            status = "In use" if loaded and loaded.name == listing.name else listing.status
            accuracy = "" if listing.accuracy is None else f"{listing.accuracy:.1f}"
            size = size_text(listing.bytes) if listing.bytes else ""
            item = QTreeWidgetItem(
                [listing.title, TASKS.get(listing.task, ""), accuracy, size, listing.license, status]
            )
            for index in (2, 3):
                item.setTextAlignment(index, RIGHT)
            for index, color in ((1, theme.colors.muted), (4, theme.colors.muted), (5, theme.colors.accent)):
                item.setForeground(index, QColor(color))
            self.table.addTopLevelItem(item)
        first = self.table.topLevelItem(0)
        if first:
            self.table.setCurrentItem(first)
        for name, dropdown in self.filters.items():
            dropdown.show_value(TASKS.get(self.wanted[name], self.wanted[name]) or _FILTERS[name])
        self._describe()

    def _passes_filters(self, listing: Listing) -> bool:
        """Only the catalog says a model's family, size and task. The others may be of any, so no filter hides them."""
        is_in_catalog = bool(listing.family)
        return not is_in_catalog or all(value in ("", getattr(listing, name)) for name, value in self.wanted.items())

    def _describe(self) -> None:
        listing = self.current
        self.use.setEnabled(listing is not None)
        self.use.setText("Download and use" if listing and not listing.status else "Use")
        nothing = "There is no file or folder at that path." if _is_path(self.search.text()) else "No model matches."
        self.about.setText(listing.about.replace("\n", DOT) if listing else nothing)

    def _use(self) -> None:
        listing = self.current
        if listing:
            self._choose(listing.name)

    def _choose(self, name: object) -> None:
        self.accept()
        self._chosen(str(name))

    def _fill_filter(self, name: str, menu: QMenu) -> None:
        def choose(value: str) -> None:
            self.wanted[name] = value
            self._fill()

        family = self.wanted["family"] if name != "family" else ""
        offered = (getattr(listing, name) for listing in self._listings if family in ("", listing.family))
        for value in dict.fromkeys(("", *offered)):
            title = TASKS.get(value, value) or _FILTERS[name]
            add_choice(menu, title, partial(choose, value), current=value == self.wanted[name])

    def _fill_local(self, menu: QMenu) -> None:
        add_choice(menu, "A model file…", lambda: ask_file(self, "Open a model", MODEL_FILES, self._choose))
        add_choice(menu, "An export folder…", lambda: ask_folder(self, "Open an export folder", self._choose))

    def _fill_downloads(self, menu: QMenu) -> None:
        listing = self.current
        entry = find(listing.name) if listing and listing.status else None
        if entry:
            add_choice(menu, f"Remove {entry.id}", lambda: self._relist(lambda: store.remove(entry)))
        total = sum(listing.bytes or 0 for listing in self._listings if listing.status == "Downloaded")
        add_choice(menu, f"Clear the cache ({size_text(total)} of models)", lambda: self._relist(store.clear))
        menu.addSeparator()
        add_choice(menu, "Mirror…", self._ask_mirror, current=bool(self._session.settings.download_mirror))

    def _ask_mirror(self) -> None:
        def keep(url: str) -> None:
            with self._session.workers.reporting("mirror"):
                self._session.change(download_mirror=checked_base(url, "The mirror") if url else None)

        hint = "A base address that serves the catalog’s files as <id>.<extension>. Leave it empty for the publishers."
        TextQuestion(self, "Download mirror", hint, "Save", keep, self._session.settings.download_mirror or "").open()
