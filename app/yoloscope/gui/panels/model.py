"""What `yoloscope inspect` knows about the running model, and how much of the picture it sees at once."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel

from yoloscope.gui.panels.side import Page
from yoloscope.gui.state.model_slot import LoadedModel
from yoloscope.gui.state.session import Session
from yoloscope.gui.state.wording import for_window
from yoloscope.gui.widgets.controls import Switch, button
from yoloscope.gui.widgets.layout import column, row
from yoloscope.gui.widgets.text import DOT, TASKS, heading, label

_TOPICS = ("Runs on", "Head", "Classes", "Input", "Outputs", "Preprocessing", "Notes")


class ModelPage(Page):
    title = "Model"

    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._session = session
        self._name, self._kind = label(size=15, strong=True, wrap=True), label("", "muted", wrap=True)
        self.facts: dict[str, tuple[QLabel, QLabel]] = {topic: (heading(topic), label(wrap=True)) for topic in _TOPICS}
        self.tiles, self.crop = Switch.of(actions["tiles"]), Switch.of(actions["crop"])
        layout = column(self._name, self._kind, 6, self.tiles, self.crop, gap=3, margins=(14, 12))
        for title, words in self.facts.values():
            title.setContentsMargins(0, title.fontMetrics().height() * 2 // 3, 0, 0)
            words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            layout.addWidget(title)
            layout.addWidget(words)
        self._labels = button("Labels file…", actions["labels"].trigger)
        self._own_labels = button("Its own labels", lambda: session.change_model_options(labels=None), "quiet")
        layout.addLayout(column(None, 10, row(self._labels, self._own_labels, None)), 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        loaded = self._session.model.loaded
        facts = loaded.facts if loaded else {}
        self._name.setText(loaded.title if loaded else "No model")
        kind = (TASKS[facts["task"]], facts["format"], f"{facts['weights']} weights") if facts else ()
        self._kind.setText(DOT.join(kind))
        texts = fact_texts(loaded) if loaded else {}
        for topic, (title, words) in self.facts.items():
            words.setText(texts.get(topic, ""))
            for widget in (title, words):
                widget.setVisible(bool(texts.get(topic)))
        self._own_labels.setVisible(self._session.request.options.labels is not None)


def fact_texts(loaded: LoadedModel) -> dict[str, str]:
    facts = loaded.facts
    labels, given, steps = facts["labels"], facts["input"], facts["preprocessing"]

    def origin(name: str) -> str:
        if name not in facts["origins"]:
            return ""
        return for_window(f" (from {facts['origins'][name]})").splitlines()[0]  # Without advice on where to set it.

    def tensor(described: Mapping[str, Any]) -> str:
        return (
            f"{described['type']} {' × '.join('?' if side in (None, -1) else str(side) for side in described['shape'])}"
        )

    some = ", ".join(name[:40] for name in labels[:4]) + ", …" * (len(labels) > 4)
    return {
        "Runs on": loaded.place,
        "Head": f"{facts['head']}{', with NMS' * facts['needs_nms']}{origin('head')}",
        "Classes": f"{len(labels)}: {some}{origin('labels')}" if labels else "It names none.",
        "Input": f"{tensor(given)}, {given['layout']}\nExported at {' × '.join(map(str, given['export_size']))}",
        "Outputs": "\n".join(f"{each['index']}: {tensor(each)}, {each['role']}" for each in facts["outputs"][:12]),
        "Preprocessing": f"{steps['fit'].capitalize()} on the host, as {given['fed_as']}.\n"
        f"In the graph: {', '.join(steps['fused_steps']) or 'nothing'}.",
        "Notes": for_window("\n".join(facts["notes"])),
    }
