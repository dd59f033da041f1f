"""keys.md: the dashboard's keys, from the table that binds them."""

from collections.abc import Iterable, Iterator

from roboarc_tui.fleet.app import FleetDashboard
from roboarc_tui.keys import GROUPS, Key, When

from .markdown import GENERATED, table
from .source import described


def page() -> Iterator[str]:
    yield "# The dashboard's keys"
    yield (
        "These are the keys of [the dashboard](../guides/dashboard.md), as `?` shows them. While"
        f" you type in a field, letters are text, so use `ctrl+x` to stop the robot. {GENERATED}"
    )
    groups = dict(GROUPS)
    groups["A fleet's screen"] = [
        Key(it.key, it.action, it.description, When.ALWAYS) for it in FleetDashboard.BINDINGS
    ]
    groups["Behavior"] = groups.pop("Behavior")  # Last, since few robots have this view.
    for title, keys in groups.items():
        yield f"## {title}"
        yield _table(keys)


def _table(keys: Iterable[Key]) -> str:
    rows = (
        (" ".join(f"`{it}`" for it in key.names), described(key.keys, key.help)) for key in keys
    )
    return table(["key", "action"], rows)
