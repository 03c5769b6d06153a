"""Takes passwords out of addresses."""

import re

# Up to the last @, because people paste passwords that hold @, / or spaces without escaping them.
_LOGIN = re.compile(r"(://[^/:\s]*:)(?:(?!://[^/:\s]*:).)*@")
_SECRET_NAME = r"pass(?:word|wd|phrase)?|pw[ds]?|psw|pas|token|secret|key|auth(?:orization)?|sig(?:nature)?|credential"
_PARAMETER = re.compile(rf"((?:{_SECRET_NAME})=)[^&\s]+", re.IGNORECASE)


def redact(text: str) -> str:
    """`text` with the password of each URL in it replaced by ***, be it before the host or in a parameter."""
    before, separator, rest = text.partition("://")
    if not separator:
        return text
    return before + _PARAMETER.sub(r"\1***", _LOGIN.sub(r"\1***@", separator + rest))


def redact_mistyped(text: str) -> str:
    """For a name that matches no file, and so may be an address whose scheme is misspelt or left out."""
    if "://" in text or not re.search(r"..:.*@|[?&].*=", text):
        return redact(text)
    return redact(f"://{text}")[3:]
