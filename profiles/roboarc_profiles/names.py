"""Names in the profiles: checks of a name that a user gave, and a robot's name by its address."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def suggest_names(name: str, known: Iterable[str]) -> str:
    """Return the end of an error about an unknown name: the nearest known name, and all of them."""
    names = list(known)
    hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name[:80], names, 1))
    return f"{hint} There are: {', '.join(names) or 'none'}."


def check_name(
    args: Mapping[str, Any], argument: str, noun: str, known: list[str]
) -> dict[str, str]:
    """Check that an argument is a known name. Return any problem as a capability's `check` does."""
    name = args[argument]
    if name in known:
        return {}
    return {argument: f"There is no {noun} {name[:80]!r}.{suggest_names(name, known)}"}


def name_by_address(host: str, port: int) -> str:
    """Name a robot by its address, so that the usual spellings of one lead to the same store."""
    host = host.lower().strip("[]").removesuffix(".")
    return f"{'localhost' if host in THIS_MACHINE else host}_{port}"
