"""Messages and running jobs, as cards over the picture. They never block it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from PySide6.QtCore import QObject, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from yoloscope.catalog.download import size_text
from yoloscope.gui.state.model_slot import Loading, title_of
from yoloscope.gui.state.notifications import Message, Offer
from yoloscope.gui.state.session import Session
from yoloscope.gui.viewer.grid import TileGrid
from yoloscope.gui.widgets import glyphs, theme
from yoloscope.gui.widgets.controls import GlyphButton, button, progress_bar
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.text import DOT, label
from yoloscope.gui.widgets.theme import px
from yoloscope.option_parsers import clock_text

_FACES = {
    "info": ("info", "accent"),
    "warning": ("warning", "warning"),
    "lost": ("warning", "warning"),
    "error": ("error", "danger"),
    "problem": ("warning", "warning"),
    "question": ("warning", "warning"),
    "download": ("download", "accent"),
    "model": ("model", "accent"),
    "video": ("video", "accent"),
}
_LONGEST_TEXT = 600
_BOOTH_SECONDS = 10.0


@dataclass(frozen=True)
class BannerContent:
    kind: str
    text: str
    details: str = ""
    offer: Offer | None = field(default=None, compare=False)
    dismiss: Callable[[], object] | None = field(default=None, compare=False)
    share_done: float | None = None
    more: str = ""
    """The title of the button that shows or hides the other cards."""


class Banner(QFrame):
    def __init__(self, parent: QWidget, toggle_more: Callable[[], object]) -> None:
        super().__init__(parent)
        self.setObjectName("banner")
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.content = BannerContent("", "")
        self._glyph, self._progress = QLabel(), progress_bar()
        self._text, self._details = label(wrap=True), label("", "muted", size=12, wrap=True)
        self.offer = button("", lambda: self.content.offer and self.content.offer.accept(), "quiet")
        self.dismiss = GlyphButton("close", "Dismiss", lambda: self.content.dismiss and self.content.dismiss())
        self.more = button("", toggle_more, "quiet")
        self._words = column(self._text, self._details, self._progress, gap=3, margins=(0, 3))
        layout = row(4, self._glyph, self._words, self.offer, self.more, self.dismiss, gap=9, margins=(8, 6))
        layout.setStretchFactor(self._words, 1)
        self.setLayout(layout)

    def show_content(self, content: BannerContent) -> None:
        self.content = content
        glyph, tone = _FACES[content.kind]
        self._glyph.setPixmap(glyphs.pixmap(glyph, getattr(theme.colors, tone), px(20), self.devicePixelRatioF()))
        for widget, text in ((self._text, content.text), (self._details, content.details)):
            # A path has no spaces at which to wrap.
            widget.setText(text[:_LONGEST_TEXT].replace("/", "/\u200b").replace("\\", "\\\u200b"))
            widget.setVisible(bool(text))
        self.setAccessibleName(f"{content.text} {content.details}")
        self._progress.setVisible(content.share_done is not None)
        self._progress.setValue(min(100, round((content.share_done or 0) * 100)))
        self.offer.setText(content.offer.title if content.offer else "")
        self.offer.setVisible(content.offer is not None)
        self.more.setText(content.more)
        self.more.setVisible(bool(content.more))
        self.dismiss.setVisible(content.dismiss is not None)
        self._words.invalidate()  # Or the card is measured with the height of its last text.


class Banners(QObject):
    """Shows one lasting message, one job and one note. The others are behind a button, so as not to cover the tiles."""

    def __init__(self, session: Session, grid: TileGrid) -> None:
        super().__init__(grid)
        self.cards: list[Banner] = []
        self._session, self._grid = session, grid
        self._stage: QWidget = grid
        self._laid_out: object = None
        self._is_expanded = False
        self._is_booth = False
        self._in_booth_since: dict[object, float] = {}

    def move_to(self, stage: QWidget) -> None:
        self._stage, self._laid_out = stage, None
        for card in self.cards:
            card.setParent(stage)

    def refresh(self, *, booth: bool) -> None:
        self._is_booth = booth
        contents = self._contents()
        while len(self.cards) < len(contents):
            self.cards.append(Banner(self._stage, self._toggle_more))
        while len(self.cards) > len(contents):
            card = self.cards.pop()
            card.hide()
            card.deleteLater()
        state = contents, self._stage.width(), theme.colors
        is_same, self._laid_out = state == self._laid_out, state
        is_locked = booth and self._session.settings.booth_lock
        width, top = min(self._stage.width() - px(24), px(560)), px(12)
        for card, content in zip(self.cards, contents, strict=True):
            card.content = content
            card.offer.setEnabled(not is_locked)  # A visitor must not take one, such as to stop blurring.
            if not is_same:
                card.show_content(content)
                card.show()
                card.setGeometry((self._stage.width() - width) // 2, top, width, card.heightForWidth(width))
                top += card.height() + px(6)

    def _toggle_more(self) -> None:
        self._is_expanded = not self._is_expanded
        self.refresh(booth=self._is_booth)

    def _contents(self) -> list[BannerContent]:
        newest_first = self._messages()[::-1]
        notes = [message for message in newest_first if message.is_note]
        lasting = [message for message in newest_first if not message.is_note]
        lasting.sort(key=lambda each: (each.kind != "question", each.kind != "error", each.kind != "problem"))
        groups = [list(map(self._of, lasting)), self._jobs(), list(map(self._of, notes))]
        contents = [group[0] for group in groups if group]
        others = [content for group in groups for content in group[1:]]
        self._is_expanded = self._is_expanded and bool(others) and not self._is_booth
        if others and not self._is_booth:
            contents[0] = replace(contents[0], more="Fewer" if self._is_expanded else f"{len(others)} more")
        return contents + others if self._is_expanded else contents

    def _messages(self) -> list[Message]:
        """List the messages to show. A tile in a grid tells of its own outage."""
        told = {("lost", tile.sources.topic) for tile in self._grid.captioned}
        messages = [each for each in self._session.notifications.messages if (each.kind, each.topic) not in told]
        if self._is_booth:
            return self._for_booth(messages)
        self._in_booth_since = {}
        return messages

    def _for_booth(self, messages: list[Message]) -> list[Message]:
        """Leave out notes, and what has had its time, since nobody may be there to dismiss it. The window keeps it."""
        now = time.monotonic()
        # A problem or an outage is posted again whenever its words change, and is no news then.
        by_key = {
            (message.topic, None if message.kind in ("problem", "lost") else message.posted_at): message
            for message in messages
            if message.kind not in ("info", "warning")
        }
        self._in_booth_since = {key: self._in_booth_since.get(key, now) for key in by_key}
        return [message for key, message in by_key.items() if now - self._in_booth_since[key] < _BOOTH_SECONDS]

    def _of(self, message: Message) -> BannerContent:
        def dismiss() -> None:
            self._session.notifications.dismiss(message.topic)

        offer = message.offer
        if message.file:
            folder = QUrl.fromLocalFile(str(message.file.absolute().parent))
            offer = Offer("Show in folder", lambda: QDesktopServices.openUrl(folder))
        if offer is None and message.kind == "error" and message.remedy:  # A remedy may hold a command to type.
            offer = Offer("Copy", lambda: QGuiApplication.clipboard().setText(f"{message.text}\n{message.remedy}"))
        return BannerContent(message.kind, message.text, message.remedy, offer, dismiss)

    def _jobs(self) -> list[BannerContent]:
        session, jobs = self._session, []
        opening = session.sources.opening
        if opening and session.shown:
            jobs.append(BannerContent("video", f"Opening {opening}…"))
        for slot in dict.fromkeys((*(tile.model for tile in session.tiles), session.compare_model)):
            loading = slot.loading
            if loading:
                jobs.append(_loading(loading, Offer("Cancel", slot.cancel)))
        job = session.speed_up.running
        if job:
            cancel = Offer("Cancel", session.speed_up.cancel)
            jobs.append(
                BannerContent("model", f"Making {job.title} faster", f"{job.step}…", cancel, None, job.share_done)
            )
        export = session.saving.export
        if export:
            left = "" if export.seconds_left is None else f"{DOT}{clock_text(export.seconds_left)} left"
            details = f"{export.done:,} of {export.total:,} frames{left}" if export.total else f"{export.done:,} frames"
            cancel, share = Offer("Cancel", session.saving.cancel_export), export.done / (export.total or float("inf"))
            if not export.done:  # A copy counts no frames.
                details = ""
            jobs.append(BannerContent("video", f"Exporting {export.path.name}", details, cancel, None, share))
        return jobs


def _loading(loading: Loading, cancel: Offer) -> BannerContent:
    download = loading.download
    if download is None:
        return BannerContent("model", f"Loading {title_of(loading.request.name)}…", offer=cancel)
    details = f"{size_text(download.done_bytes)} of {size_text(download.total_bytes)}{DOT}licence {download.license}"
    share = download.done_bytes / (download.total_bytes or float("inf"))
    return BannerContent("download", f"Downloading {download.name}", details, cancel, None, share)
