"""Colours, sizes and fonts, in dark and light."""

import re
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication

from yoloscope.draw.look import class_color
from yoloscope.system.folders import ASSETS

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Colors:
    stage: str
    surface: str
    raised: str
    hover: str
    border: str
    text: str
    muted: str
    faint: str
    accent: str
    accent_wash: str
    on_accent: str
    warning: str
    danger: str


DARK = Colors(
    stage="#0b0c0f",
    surface="#16181d",
    raised="#21242b",
    hover="#2c3039",
    border="#2a2e36",
    text="#e8eaef",
    muted="#99a1af",
    faint="#565d6a",
    accent="#3cc9e8",
    accent_wash="#1a3640",
    on_accent="#06222a",
    warning="#f5b93e",
    danger="#ff6b6b",
)
LIGHT = Colors(
    stage="#e3e6eb",
    surface="#fbfbfd",
    raised="#eef0f4",
    hover="#e0e4ea",
    border="#d9dde4",
    text="#1b1f27",
    muted="#5c6573",
    faint="#a9b0bc",
    accent="#087a9b",
    accent_wash="#dbf0f6",
    on_accent="#ffffff",
    warning="#a86800",
    danger="#cf2f36",
)

colors = DARK
_scale = 1.0


def px(length: float) -> int:
    """A length for this screen. It grows on a 4K screen that the system does not scale."""
    return round(length * _scale)


def font(size_px: float = 13, *, strong: bool = False) -> QFont:
    made = QFont("Inter")
    made.setPixelSize(px(size_px))
    made.setWeight(QFont.Weight.DemiBold if strong else QFont.Weight.Normal)
    with suppress(TypeError):  # PySide 6.8 cannot make a tag.
        made.setFeature(QFont.Tag("tnum"), 1)  # Figures that change several times a second must not jiggle.
    made.setHintingPreference(QFont.HintingPreference.PreferVerticalHinting)
    return made


def color_of_class(class_id: int) -> QColor:
    return QColor(*reversed(class_color(class_id)))


def apply(name: str) -> None:
    """Style the whole application as "dark", "light" or "system"."""
    global colors, _scale
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    is_light = name == "light" or (name == "system" and application.styleHints().colorScheme() == Qt.ColorScheme.Light)
    wanted = LIGHT if is_light else DARK
    if not application.styleSheet():
        application.setStyle("Fusion")
        for path in (_HERE / "fonts" / "Inter-Regular.otf", ASSETS / "fonts" / "Inter-SemiBold.otf"):
            QFontDatabase.addApplicationFont(str(path))
        _scale = 1.75 if min(application.primaryScreen().size().toTuple()) >= 2000 else 1.0
        application.setFont(font())
    elif wanted is colors:
        return
    colors = wanted
    application.setPalette(_palette())
    sheet = Template((_HERE / "theme.qss").read_text(encoding="utf-8")).substitute(asdict(colors))
    application.setStyleSheet(re.sub(r"(\d+)px", lambda match: f"{int(int(match[1]) * _scale)}px", sheet))


def _palette() -> QPalette:
    palette, role = QPalette(QColor(colors.raised), QColor(colors.surface)), QPalette.ColorRole
    for color, roles in (
        (colors.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (colors.surface, (role.Base,)),
        (colors.raised, (role.AlternateBase, role.ToolTipBase)),
        (colors.muted, (role.PlaceholderText,)),
        (colors.accent, (role.Highlight, role.Link, role.Accent)),
        (colors.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(color))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(colors.faint))
    return palette
