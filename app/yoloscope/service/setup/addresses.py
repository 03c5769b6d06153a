"""Which addresses the page may add: cameras and network services, and nothing that reads a file or runs a program."""

import re
from urllib.parse import SplitResult, quote, urlsplit

from yoloscope.errors import InputError

_LONGEST_WORD = 80
_CAMERA_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps")
"""Not tcp or udp, with which FFmpeg would listen for whoever comes."""
_START = re.compile(r"(?P<scheme>\w+://)(?P<login>[^/]*@|)(?P<host>\[[^]]*]|[^/:?]*)")
_NOTIFY_SCHEMES = (
    *("ntfy", "ntfys", "tgram", "discord", "pover", "mailto", "mailtos", "slack", "gotify", "gotifys"),
    *("matrix", "matrixs", "signal", "signals", "pbul", "hassio", "hassios", "json", "jsons", "form", "forms"),
    "https",  # Apprise knows the addresses that ntfy, Discord and Slack hand out.
)
_NOTIFY_PARAMETERS = (
    *("to", "cc", "bcc", "from", "name", "reply", "smtp", "user", "pass", "port", "mode", "format"),
    *("token", "auth", "priority", "tags", "sound", "silent", "topic", "thread", "verify"),
)
"""Others, such as `template` and `pgpkey`, make Apprise read a file."""


def refuse_variables(*texts: str) -> None:
    if any("${" in text for text in texts):
        raise InputError("The page cannot name a variable.", "Type the value itself, without ${.")


def check_words(*texts: str) -> None:
    """Check names and other short texts, which a message may quote."""
    refuse_variables(*texts)
    if any(len(text) > _LONGEST_WORD for text in texts):
        raise InputError("That text is too long.", f"Keep to {_LONGEST_WORD} characters.")


def camera_address(typed: str, user: str, password: str) -> str:
    """Check a network camera's address or a webcam's number, and put the login into it."""
    typed = typed.strip()
    if re.fullmatch(r"[0-9]{1,2}", typed):
        return typed
    remedy = "Write it as rtsp://192.168.1.20/stream, with the user and the password in their own fields."
    _split(typed, _CAMERA_SCHEMES, f"That is not a network camera's address, or a webcam's number. {remedy}")
    return with_login(typed, user, password)


def with_login(address: str, user: str, password: str) -> str:
    """Put a user, a password or both in place of an address's own. Its host stays what it was."""
    if not (user or password):
        return address
    parts = _split(address, _CAMERA_SCHEMES, "This camera takes no user and password. Type its whole address.")
    login = quote(user.strip(), safe="") or parts.username or ""
    secret = quote(password, safe=":") or parts.password
    if not login:
        raise InputError("There is a password, but no user.", "Give the user too. It is often admin.")
    if secret:
        login += f":{secret}"
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def differ_only_in_login(first: str, second: str) -> bool:
    return _START.sub(r"\g<scheme>\g<host>", first, count=1) == _START.sub(r"\g<scheme>\g<host>", second, count=1)


def following_login(address: str, old_source: str, new_source: str) -> str:
    """Give an address a camera's new login, if it has the camera's host and its old login."""
    own, old, new = map(_START.match, (address, old_source, new_source))
    if not (own and old and new) or own.group("login", "host") != old.group("login", "host"):
        return address
    return own["scheme"] + new["login"] + address[own.end("login") :]


def webhook_address(typed: str) -> str:
    return _split(typed.strip(), ("http", "https"), "A webhook's address begins with https:// or http://.").geturl()


def notify_address(typed: str) -> str:
    """Check one of Apprise's addresses. Some of those are no URLs, such as Telegram's with a colon in its host."""
    typed = typed.strip()
    refuse_variables(typed)
    scheme, _, rest = typed.partition("://")
    if scheme.lower() not in _NOTIFY_SCHEMES or not _is_one_word(typed) or "://" in rest:
        raise InputError(
            "The page cannot send to that address.",
            f"Give one address that begins with one of {', '.join(_NOTIFY_SCHEMES)}. The config file takes others too.",
        )
    for parameter in filter(None, re.split(r"[?&;]", rest)[1:]):
        if parameter.partition("=")[0].lower() not in _NOTIFY_PARAMETERS:
            raise InputError(
                "That address has a parameter which the page does not take.",
                f"Keep to {', '.join(_NOTIFY_PARAMETERS)}. In a password, write ? & ; as %3F %26 %3B.",
            )
    return typed


def _is_one_word(text: str) -> bool:
    return text.isprintable() and " " not in text


def _split(address: str, schemes: tuple[str, ...], refusal: str) -> SplitResult:
    """The refusal does not quote the address, since it may hold a secret."""
    refuse_variables(address)
    try:
        parts = urlsplit(address)
        if _is_one_word(address) and parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise InputError(refusal)
