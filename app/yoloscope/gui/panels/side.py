"""The side panel. Only the page in view does any work."""

from PySide6.QtWidgets import QFrame, QStackedWidget, QWidget

from yoloscope.gui.widgets.controls import SegmentedControl
from yoloscope.gui.widgets.layout import column, row, scrolling
from yoloscope.gui.widgets.theme import px


class Page(QWidget):
    title: str

    def refresh(self) -> None:
        """The settings, the source or a model changed."""

    def follow(self) -> None:
        """Called a few times a second."""


class SidePanel(QFrame):
    def __init__(self, pages: list[Page]) -> None:
        super().__init__()
        self.setObjectName("side")
        self.setFixedWidth(px(288))
        self._pages = pages
        self._stack = QStackedWidget()
        self._tabs = SegmentedControl("Panel", [page.title for page in pages], lambda index: self.turn_to(pages[index]))
        for page in pages:
            self._stack.addWidget(scrolling(page))
        self.setLayout(column(10, row(self._tabs, margins=(12, 0)), self._stack, gap=2))

    @property
    def page(self) -> Page:
        return self._pages[self._stack.currentIndex()]

    def turn_to(self, page: Page) -> None:
        self._tabs.select(self._pages.index(page))
        self._stack.setCurrentIndex(self._pages.index(page))
        page.refresh()
        page.follow()
