"""Names of robots, and what a profile says of a name that it does not know."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

# What a profile says of a name that it does not know.


def suggest_names(name: str, known: Iterable[str]) -> str:
    names = list(known)
    hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name[:80], names, 1))
    return f"{hint} There are: {', '.join(names) or 'none'}."


def check_name(
    args: Mapping[str, Any], argument: str, noun: str, known: list[str]
) -> dict[str, str]:
    """The problem, if the argument is not one of the known names."""
    name = args[argument]
    if name in known:
        return {}
    return {argument: f"There is no {noun} {name[:80]!r}.{suggest_names(name, known)}"}


# Names a robot by its address, so that the usual ways to spell one lead to the same store.

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def name_by_address(host: str, port: int) -> str:
    host = host.lower().strip("[]").removesuffix(".")
    return f"{'localhost' if host in THIS_MACHINE else host}_{port}"
