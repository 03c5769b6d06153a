"""Splits an address into what is known to be harmless and what may be a secret."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from yoloscope.sources.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES

_ADDRESS = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_SURE_HOST = re.compile(r"(?:[0-9]+(?:\.[0-9]+){3}|\[.*\]|localhost|[\w.-]+\.[a-z]{2,})(?::[0-9]*)?", re.IGNORECASE)
_HOST = re.compile(r"(?:\[[^\]]*\]|[^:]*)(?::[0-9]*)?")
# Services that take a key as the user name ask for a password such as these.
_FILLER = re.compile(r".|x-.*|api_?token|none|null|unused", re.IGNORECASE)
_SECRET_WORD = re.compile(r"pass(?:w|c|p|$)|pwd|^p?s?w$|token|secret|key$|^keys|auth|^sig(?:n|$)|credential|jwt|^pin$")
_SETTINGS = re.compile(
    r"(?:video_?|sub_?)?(?:ch|chn|chan|channel|stream|type|codec|profile|quality|resolution|res|size|width|height"
    r"|fps|rate|framerate|bitrate|format|camera|cam|monitor|mode|scale)(?:_?(?:no|num|type))?"
    r"|action|cmd|compression|rotation|audio|video|src|speed|unicast|proto|transport|transportmode|maxfps"
    r"|timeout|listen|localport|pkt_size|fifo_size|buffer_size|overrun_nonfatal|enablesrtp|real_stream"
)
_TERMS = re.compile(r"h\.?26[45]|m?jpe?g|mpeg4?|m3u8|mp4|rt[sm]p|hls|sdp|cgi|nph|cctv|https?|html|hevc", re.IGNORECASE)
_DATE = re.compile(r"(?<![0-9a-z])20[0-9]{2}-?[01][0-9]-?[0-3][0-9](?:[T_ -]?(?:[0-9]{2}[-:.]?){3})?(?![0-9a-z])")
_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES | {".m3u8", ".mpd", ".sdp", ".cgi"}


class AddressPart(NamedTuple):
    text: str
    secret: str = ""
    """Empty for harmless text. Otherwise "user", "password" or "token", from which to name a variable."""
    identifies: bool = False
    """Whether another value of this secret could mean another source. An account's password does not."""


def is_address(text: str) -> bool:
    return _ADDRESS.match(text.strip()) is not None


def split_secrets(text: str) -> list[AddressPart]:
    """Parts that join up to `text` again. Harmless ones alternate with secret ones. A file or camera is one part."""
    if not is_address(text):
        return [AddressPart(text)]
    scheme, separator, rest = text.partition("://")
    parts = [AddressPart(scheme + separator)]
    for part in _parts(rest):
        if not (part.secret or parts[-1].secret):
            parts[-1] = AddressPart(parts[-1].text + part.text)
        elif part.text:
            parts.append(part)
    return parts


def _token(text: str) -> AddressPart:
    return AddressPart(text, "token", True) if text else AddressPart("")


def _authority(text: str) -> str:
    return re.split(r"[/?#]", text, maxsplit=1)[0]


def _parts(text: str) -> Iterator[AddressPart]:
    login, at, host = _authority(text).rpartition("@")
    if "@" in text[len(login + at + host) :] and not _SURE_HOST.fullmatch(host):
        # Either a password holds / ? or # unescaped, or the path or a parameter holds an @.
        login, at, after = text.rpartition("@")
        if re.search(r"[?&].*=", login):
            yield _token(text)
            return
        host = _authority(after)
    if at:
        yield from _login_parts(login)
        yield AddressPart(at)
    yield AddressPart(host) if _HOST.fullmatch(host) else _token(host)
    rest, mark, fragment = text[len(login + at + host) :].partition("#")
    path, question, query = rest.partition("?")
    yield from _path_parts(path)
    yield AddressPart(question)
    # What follows an unescaped # may be the rest of a password.
    yield from _parameter_parts(query + mark + fragment) if query else (AddressPart(mark), _token(fragment))


def _login_parts(login: str) -> Iterator[AddressPart]:
    user, colon, password = login.partition(":")
    if not password:
        yield _token(login)
        return
    is_name = len(user) <= 16 and _reads_as_words(user) and not _names_secret(user) and not _FILLER.fullmatch(password)
    yield AddressPart(user) if is_name or not user else AddressPart(user, "user", True)
    yield AddressPart(colon)
    is_account = user and not re.search(r"api|token|key|auth", user.lower()) and not re.search(r"[/?#]", password)
    yield AddressPart(password, "password", not is_account)


def _path_parts(path: str) -> Iterator[AddressPart]:
    is_announced = False
    for segment in re.split(r"(/)", path):
        stem, dot, suffix = segment.rpartition(".")
        if f".{suffix.lower()}" not in _SUFFIXES or not dot:
            stem, dot, suffix = segment, "", ""
        if "=" in segment:
            yield from _parameter_parts(path)
            return
        path = path[len(segment) :]
        if segment in ("/", ""):
            yield AddressPart(segment)
            continue
        # As in /token/abc/video. Such a word alone is harmless, and with more attached it is not.
        names_secret = _names_secret(stem)
        is_label = names_secret and re.fullmatch(r"(?:api_?)?(?:token|key|auth|secret|pass(?:word)?|pwd)s?", stem)
        is_harmless = not is_announced and (is_label or (not names_secret and _reads_as_words(stem)))
        yield AddressPart(stem) if is_harmless else _token(stem)
        yield AddressPart(dot + suffix)
        is_announced = bool(is_label)


def _parameter_parts(query: str) -> Iterator[AddressPart]:
    for place, parameter in enumerate(query.split("&")):
        name, equals, value = parameter.partition("=")
        is_setting = _SETTINGS.fullmatch(name.lower()) is not None
        yield AddressPart("&" if place else "")
        if is_setting and (_is_size(value) or _reads_as_words(value)):
            yield AddressPart(parameter)
        elif value.strip("=") and (is_setting or _reads_as_words(name)):
            yield AddressPart(name + equals)
            yield AddressPart(value, "password", True) if re.search(r"pass|pw", name.lower()) else _token(value)
        else:
            yield _token(parameter)


def _names_secret(text: str) -> bool:
    return any(map(_SECRET_WORD.search, re.findall(r"[a-z]+", unquote(text).lower())))


def _is_size(text: str) -> bool:
    return re.fullmatch(r"[0-9]{2,4}x[0-9]{2,4}", text) is not None


def _reads_as_words(text: str) -> bool:
    """True of names that people and makers choose, such as `front-door` or `h264Preview_01_main`, and not of keys."""
    text = _TERMS.sub("_", _DATE.sub("_", unquote(text)))
    if len(text) > 32 or not re.fullmatch(r"[\w .,()-]*", text):
        return False
    pieces = [re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", piece) for piece in re.split(r"[\W_]+", text)]
    runs = [run for piece in pieces for run in piece]
    words = [run.lower() for run in runs if run.isalpha()]
    return (
        all(len(piece) <= 2 or (len(piece) == 3 and piece[2].isdigit() and len(piece[1]) > 2) for piece in pieces)
        and len(words) <= 3
        and sum(len(run) for run in runs if run.isdigit()) <= 5
        and all(len(word) <= 12 and not re.search(r"[^aeiouy]{5}|^[^aeiouy]{4}|q[^u]..", word) for word in words)
    )
