"""Rewords messages for the window. The rest of the program writes them for a terminal, with flags and backticks."""

import re

from yoloscope.options import OPTIONS

_CONTROLS = {
    "device": "the device",
    "precision": "the precision",
    "input_size": "input size",
    "labels": "a labels file",
    "camera_mode": "camera mode",
    "skip_still": "“Skip what is still”",
    "tiles": "tiles",
    "crop": "a crop",
    "conf": "confidence",
    "iou": "overlap",
    "classes": "the class filter",
    "blur": "blur",
    "track": "tracking",
    "line": "a line",
    "zone": "a zone",
    "ignore": "an ignored area",
    "ground": "the ground",
    "regions": "a saved set-up",
    "events": "the events file",
}
"""What the window calls the options for which it has a control."""
_COMMANDS = {
    "yoloscope models list": "the model picker",
    "yoloscope cameras": "the source menu",
    "yoloscope optimize": "“Make it faster”",
}
"""The commands whose work the window does too."""
_FLAG_AND_VALUE = r"(--[a-z-]+) (?!(?:or|and|to|if) )(\S+)"
_PHRASES = (
    (r" \(--[a-z-]+(?: \w+)?\)", ""),
    (rf"(?<!\S){_FLAG_AND_VALUE} (?=--[a-z])", r"\1 \2 and "),
    (rf"\bPass {_FLAG_AND_VALUE}", r"Set \1 to \2"),
    (rf"\bpass {_FLAG_AND_VALUE}", r"set \1 to \2"),
    (r"\bPass (?=--)", "Set "),
    (r"\bpass (?=--)", "set "),
    (r"\bLeave out (?=--)", "Do without "),
    (r"\bleave out (?=--)", "do without "),
)
"""Replacements, in order, for the words round a flag. A flag in brackets is only for the terminal."""
_FLAG_OR_CODE = re.compile(r"(?<![^\s(])(?:--(?P<flag>[a-z][a-z0-9-]*)(?![\w-]|\.\w)|`(?P<code>[^`\n]+)`)")
_COMMAND_TO_TYPE = re.compile(r"(^  .*$|(?<=run: ).*$)", re.MULTILINE)
"""An indented line, or what follows "run:". It has to stay as it is."""


def for_window(text: str) -> str:
    """Name controls in place of flags, and put quotes in place of backticks.

    Where the window has no control for a flag, a last line says where it can be set.
    """
    in_config_file: dict[str, None] = {}
    on_command_line: dict[str, None] = {}

    def name(match: re.Match[str]) -> str:
        key = (match["flag"] or "").replace("-", "_")
        if match["code"]:
            words = _COMMANDS.get(match["code"], f"“{match['code']}”")
        elif key in _CONTROLS:
            words = _CONTROLS[key]
        elif key in OPTIONS:
            words = f"“{key}”"
            in_config_file[words] = None
        else:
            words = f"“{match['flag']}”"
            on_command_line[words] = None
        before = match.string[: match.start()]
        starts_sentence = not before or before.endswith((". ", "? ", "\n"))
        return words[0].upper() + words[1:] if starts_sentence else words

    parts = _COMMAND_TO_TYPE.split(text)
    for index in range(0, len(parts), 2):
        prose = parts[index]
        for pattern, replacement in _PHRASES:
            prose = re.sub(pattern, replacement, prose)
        parts[index] = _FLAG_OR_CODE.sub(name, prose)
    if in_config_file:
        parts.append(f"\nA config file can set {', '.join(in_config_file)}.")
    if on_command_line:
        parts.append(f"\nOnly the command line can set {', '.join(on_command_line)}.")
    return "".join(parts)
