"""Wording for messages that quote what a user wrote."""

import re
from collections.abc import Iterable

MAX_MESSAGE_CHARS = 2000

# Control characters, line separators, the marks that reverse a line, and halves of characters.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would obey spelt out."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text)


def clip(text: str, limit: int = MAX_MESSAGE_CHARS) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quote(value: object) -> str:
    return clip(repr(value), 80)


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest choice; or nothing."""
    from difflib import get_close_matches  # Only a mistake pays for the import.

    nearest = get_close_matches(name[:128], list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
