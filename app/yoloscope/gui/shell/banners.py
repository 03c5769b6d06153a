"""Messages and running jobs, as cards over the picture. They never block it."""

from collections.abc import Callable
from dataclasses import dataclass, field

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
from yoloscope.gui.widgets.text import DOT, label, plural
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
_MOST_LASTING_MESSAGES = 3


@dataclass(frozen=True)
class BannerContent:
    kind: str
    text: str
    details: str = ""
    offer: Offer | None = field(default=None, compare=False)
    dismiss: Callable[[], object] | None = field(default=None, compare=False)
    share_done: float | None = None


class Banner(QFrame):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("banner")
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.content = BannerContent("", "")
        self._glyph, self._progress = QLabel(), progress_bar()
        self._text, self._details = label(wrap=True), label("", "muted", size=12, wrap=True)
        self.offer = button("", lambda: self.content.offer and self.content.offer.accept(), "quiet")
        self.dismiss = GlyphButton("close", "Dismiss", lambda: self.content.dismiss and self.content.dismiss())
        self._words = column(self._text, self._details, self._progress, gap=3, margins=(0, 3))
        layout = row(4, self._glyph, self._words, self.offer, self.dismiss, gap=9, margins=(8, 6))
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
        self.dismiss.setVisible(content.dismiss is not None)
        self._words.invalidate()  # Or the card is measured with the height of its last text.


class Banners(QObject):
    def __init__(self, session: Session, grid: TileGrid) -> None:
        super().__init__(grid)
        self.cards: list[Banner] = []
        self._session, self._grid = session, grid
        self._stage: QWidget = grid
        self._laid_out: object = None

    def move_to(self, stage: QWidget) -> None:
        self._stage, self._laid_out = stage, None
        for card in self.cards:
            card.setParent(stage)

    def refresh(self, *, booth: bool) -> None:
        contents = self._jobs() + self._messages(booth=booth)
        while len(self.cards) < len(contents):
            self.cards.append(Banner(self._stage))
        while len(self.cards) > len(contents):
            card = self.cards.pop()
            card.hide()
            card.deleteLater()
        state = contents, self._stage.width(), theme.colors
        is_same, self._laid_out = state == self._laid_out, state
        width, top = min(self._stage.width() - px(24), px(560)), px(12)
        for card, content in zip(self.cards, contents, strict=True):
            card.content = content
            if not is_same:
                card.show_content(content)
                card.show()
                card.setGeometry((self._stage.width() - width) // 2, top, width, card.heightForWidth(width))
                top += card.height() + px(6)

    def _messages(self, *, booth: bool) -> list[BannerContent]:
        """Make the cards for the messages. A booth shows no notes, and a tile in a grid tells of its own outage."""
        told = {("lost", tile.sources.topic) for tile in self._grid.captioned}
        messages = [each for each in self._session.notifications.messages if (each.kind, each.topic) not in told]
        if booth:
            messages = [message for message in messages if message.kind not in ("info", "warning")]
        lasting = [message for message in messages if not message.is_note]
        lasting.sort(
            key=lambda message: (message.kind == "question", message.kind == "error", message.kind == "problem")
        )
        waiting = lasting[:-_MOST_LASTING_MESSAGES]
        contents = [self._of(message) for message in messages if message not in waiting]
        if waiting:
            text = f"{plural(len(waiting), 'more message')} will show as these are dismissed."
            contents.append(BannerContent("warning", text))
        return contents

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
