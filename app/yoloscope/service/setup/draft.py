"""A config file and its secrets while they are being edited. Comments stay, and so does the order."""

import re
import secrets
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import unquote

import tomlkit
from tomlkit.items import Array, InlineTable, Table

from yoloscope.config_file import ConfigFile, parse_toml
from yoloscope.config_secrets import read_secrets, write_secrets
from yoloscope.config_variables import escaped, variable_names, variable_stem, with_variables
from yoloscope.errors import InputError
from yoloscope.sources.redaction import address_parts
from yoloscope.system.documents import read_text
from yoloscope.system.folders import check_not_read_only, save_text

_CAMERA_KEY = re.compile(
    r"""^([ \t]*\[?[ \t]*cameras[ \t]*\.[ \t]*)([\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')""", re.MULTILINE
)


class Conflict(InputError):
    """The set-up is no longer the one that an edit was made for."""

    def __init__(self) -> None:
        super().__init__("Somebody else has changed the set-up meanwhile.", "Look at it again, and redo your change.")


class Draft:
    """Nothing reaches the disk before `save`."""

    def __init__(self, file: ConfigFile) -> None:
        self.text, self.secrets = file.text.removesuffix("\n") + "\n", dict(file.secrets)
        self._file = file

    @contextmanager
    def editing(self) -> Iterator[Any]:
        """Give the document, and take its text back. In a rare layout, tomlkit writes a key under another table."""
        document = tomlkit.parse(self.text)
        yield document
        self.text = tomlkit.dumps(document)
        if parse_toml(self.text, self._file.path) != document.unwrap():
            remedy = "Give each table a heading of its own, such as [cameras.door], or make this change in the file."
            raise InputError("The page cannot make this change in the config file as it is laid out.", remedy)

    def hide(self, value: str, owner: str, kind: str) -> str:
        """Store a secret, and give the variable that stands for it.

        Its name has a random end, so that it cannot be made to meet one of the environment's, or an older value.
        """
        name = f"{variable_stem(owner, kind)}_{secrets.token_hex(3).upper()}"
        self.secrets[name] = value
        return f"${{{name}}}"

    def hide_in_address(self, address: str, owner: str) -> str:
        """Write an address with variables in place of its secrets."""
        written = "".join(
            self.hide(unquote(part.text), owner, part.secret) if part.secret else escaped(part.text)
            for part in address_parts(address)
        )
        is_exact = with_variables(written, owner, self.secrets) == address  # A camera may mind how it is escaped.
        return written if is_exact else self.hide(address, owner, "source")

    def add_camera(self, name: str, source: str) -> None:
        """Give it a table at the end of the file, unless all cameras stand in one inline table."""
        with self.editing() as document:
            is_inline = isinstance(document["cameras"], InlineTable)
            if is_inline:
                document["cameras"][name] = {"source": source}
        if not is_inline:
            before = self.text if self._file.cameras else self.text.replace("\n[cameras]\n", "\n")
            self.text = f"{before.rstrip()}\n\n{tomlkit.dumps({'cameras': {name: {'source': source}}})}"

    def rename_camera(self, old: str, new: str) -> None:
        """Change the name in its tables' headings, which tomlkit cannot do in place."""

        def renamed(match: re.Match[str]) -> str:
            is_old = old in tomllib.loads(f"{match[2]} = 0")
            return match[1] + tomlkit.key(new).as_string() if is_old else match[0]

        self.text = _CAMERA_KEY.sub(renamed, self.text)
        with self.editing() as document:
            if old in document["cameras"]:  # It has no heading of its own.
                document["cameras"][new] = document["cameras"].pop(old)

    def remove(self, parent: str, key: str | int) -> None:
        """Remove a camera or an alert. Comments on lines of their own stay, since the last belong to what follows."""
        mark = f"removed-{secrets.token_hex(8)}"
        with self.editing() as document:
            table = document[parent][key]
            if isinstance(table, Table) and not table.is_super_table():
                table.clear()
                table[mark] = 0
            else:
                del document[parent][key]
        emptied = rf"^[ \t]*\[.*\n(?P<comments>(?:[ \t]*(?:#.*)?\n)*)[ \t]*{mark} = 0\n"
        self.text = with_cameras_table(re.sub(emptied, r"\g<comments>", self.text, flags=re.MULTILINE))

    def drop_unused_secrets(self) -> None:
        """Forget those that this edit has made useless."""
        untouched = self._file.secrets.keys() - set(variable_names(self._file.text))
        kept = untouched | set(variable_names(self.text))
        self.secrets = {name: value for name, value in self.secrets.items() if name in kept}

    def save(self) -> None:
        """Write both files. At each step they agree, so that a power cut leaves the old set-up or the new."""
        path, old_secrets = self._file.path, dict(self._file.secrets)
        if (read_text(path), read_secrets(path)) != (self._file.text, old_secrets):
            raise Conflict
        both = old_secrets | self.secrets
        try:
            check_not_read_only(path)
            if both != old_secrets:
                write_secrets(path, both)
            save_text(path, self.text)
            if both != self.secrets:
                write_secrets(path, self.secrets)
        except OSError as error:
            remedy = "The file and its folder must belong to the user that runs the box."
            raise InputError(f"Cannot save {path}: {error.strerror}.", remedy) from None


def with_cameras_table(text: str) -> str:
    """Add an empty [cameras] to a file that has none. It tells a box with no cameras from a file that was cut short."""
    return text if "cameras" in tomlkit.parse(text) else f"{text.rstrip()}\n\n[cameras]\n"


def set_key(table: Any, key: str, value: object) -> None:
    """Set a key under the spelling that the table has for it. None removes it."""
    spelling = _spelling(table, key)
    if value is None:
        table.pop(spelling, None)
    else:
        table[spelling] = value


def set_list(table: Any, key: str, old: Sequence[str], new: Sequence[str]) -> None:
    """Make a list that reads as `old` read as `new`. Only the items that differ are touched, for their comments."""
    written = table.get(_spelling(table, key))
    if not (isinstance(written, Array) and len(written) == len(old) and all(isinstance(each, str) for each in written)):
        set_key(table, key, escaped(list(new)))
        return
    for tag, start, end, new_start, new_end in reversed(SequenceMatcher(None, old, new).get_opcodes()):
        if tag != "equal":
            _replace_items(written, start, end, escaped(list(new[new_start:new_end])))


def _replace_items(array: Array, start: int, end: int, items: Sequence[str]) -> None:
    for place in reversed(range(start + len(items), end)):
        del array[place]
    for place, item in enumerate(items, start):
        if place < end:
            array[place] = item
        else:
            array.insert(place, item)


def _spelling(table: Mapping[str, Any], key: str) -> str:
    return next((written for written in table if written.replace("-", "_") == key), key)
