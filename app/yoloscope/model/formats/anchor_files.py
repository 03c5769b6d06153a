"""Anchor sizes from a file: text, YAML, JSON or a darknet cfg."""

from pathlib import Path

from yoloscope.model.formats.anchors import anchors_from, parse_anchors
from yoloscope.model.identify.hints import Anchors
from yoloscope.system.documents import parse_literal, parse_yaml, read_text


def read_anchors(path: Path) -> Anchors:
    text, suffix = read_text(path), path.suffix.lower()
    if suffix == ".cfg":
        from yoloscope.model.formats.darknet.reading import cfg_anchors

        return cfg_anchors(text, path.name)
    if suffix in (".yaml", ".yml"):
        return anchors_from(parse_yaml(text, path.name), path.name)
    if suffix in (".json", ".meta") or text.lstrip().startswith("{"):
        return anchors_from(parse_literal(text, path.name), path.name)
    return parse_anchors(text, path.name)
