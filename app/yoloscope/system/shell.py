"""The user's shell: switches in its environment, and commands to paste into it."""

import importlib.util
import os
import re
import shlex
import sys
from collections.abc import Sequence


def is_on(variable: str, *, default: bool = False) -> bool:
    """A switch that is unset or empty has its default."""
    value = os.environ.get(variable, "").strip().lower()
    return value not in ("0", "false", "no", "off") if value else default


def quoted(words: Sequence[str], platform: str = sys.platform) -> str:
    if platform != "win32":
        return shlex.join(words)
    # PowerShell splits at a bare comma and cmd at a bare &, which subprocess.list2cmdline would leave unquoted.
    escaped = (re.sub(r'(\\*)("|$)', lambda match: match[1] * 2 + match[2] * 2, word) for word in words)
    return " ".join(
        word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{safe}"' for word, safe in zip(words, escaped, strict=True)
    )


def install_command(package: str) -> str:
    """For this very environment, which is often not the one that `pip` on the PATH belongs to."""
    if importlib.util.find_spec("pip"):
        return quoted([sys.executable, "-m", "pip", "install", package])
    return quoted(["uv", "pip", "install", "--python", sys.executable, package])
