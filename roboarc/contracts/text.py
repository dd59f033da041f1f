"""Wording for messages that quote what a user wrote."""

import re
import unicodedata
from collections.abc import Iterable

MAX_MESSAGE_CHARS = 2000

# Control characters, line separators, the marks that reverse a line, and halves of characters.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"

# These come with text that is copied from a web page, and look like a plain space or like nothing.
ODD_SPACES = "[\xa0\u2000-\u200b\u202f\u205f\u3000\ufeff]"


def printable(text: str) -> str:
    """Return `text` on one line, with an escape for each character that a terminal would obey."""
    if text.isprintable():
        return text
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text)


def clip(text: str, limit: int = MAX_MESSAGE_CHARS) -> str:
    """Cut `text` to `limit` characters. If it was longer, it ends in an ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def quote(value: object) -> str:
    """Return a value as Python writes it, cut to 80 characters."""
    return clip(repr(value), 80)


def odd_space_in(text: str) -> str | None:
    """Return advice about the first of the `ODD_SPACES` in `text`, or None if it has none."""
    if not (found := re.search(ODD_SPACES, text)):
        return None
    name = unicodedata.name(found[0]).lower()
    return f"replace the {name} (U+{ord(found[0]):04X}) with a plain space"


def slip_at(line: str, column: int) -> str | None:
    """Return advice for a common slip at the column, from 1, where JSON or TOML was refused."""
    before, rest = line[: column - 1], line[column - 1 :]
    if re.search(r"(?<![\w.])0\Z", before[-2:]) and (digits := re.match(r"[0-9]\w{0,40}", rest)):
        return f"a number cannot start with 0. If 0{digits[0]} is text, put it in quotes"
    return odd_space_in(rest[:1])


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return " Did you mean …?" with the choice that is close to `name`, or "" if none is."""
    choices = list(choices)
    close = _misspelt(name, choices) or _cut_short(name, choices)
    return f" Did you mean {quote(close)}?" if close else ""


def _misspelt(name: str, choices: list[str]) -> str | None:
    """Return the choice that is one or two edits from `name`, and at most one in three letters."""
    from rapidfuzz import distance, process  # Only a mistake pays for the import.

    name = name.lower()
    found = process.extractOne(
        name, choices, scorer=distance.OSA.distance, processor=str.lower, score_cutoff=2
    )
    if found is None:
        return None
    choice, slips, _ = found
    # A shared `navigation.` does not bring `drop` any closer to `stop`.
    differing = set(name.split(".")) ^ set(choice.lower().split("."))
    return choice if 3 * slips <= max(map(len, differing), default=0) else None


def _cut_short(name: str, choices: list[str]) -> str | None:
    """Return the shortest choice that begins with `name`, or has it as its last part."""
    longer = [choice for choice in choices if name in choice] if len(name) > 2 else []
    fitting = (each for each in longer if each.startswith(name) or each.endswith(f".{name}"))
    return min(fitting, key=len, default=None)
