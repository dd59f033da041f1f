"""settings.md: the keys of the settings files, and the environment variables."""

import ast
from collections.abc import Iterator

from msgspec import inspect as types

from roboarc.contracts import notify
from roboarc.contracts.senses import Interlock
from roboarc.engine import rule_files
from roboarc.engine.rule_files import _Document
from roboarc.engine.rules import Inhibit, React, _Rule
from roboarc.fleet.file import Temporal, _File, _RobotTable
from roboarc.robot import plugins
from roboarc.robot.http_tables import HttpTable
from roboarc.robot.plugins import _SenseTable
from roboarc.support import files as toml

from .capabilities import BUNDLED
from .markdown import GENERATED
from .source import PRODUCT, docstring, files, found_in, glossary, items, limits, members
from .structs import given_keys

# A variable that the source reads by its name, or that has the prefix of ours.
VARIABLE = r'(?:environ\.(?:get|pop|setdefault)\("|"(?=ROBOARC_|REACHY_))([A-Z_]+)"'


def page() -> Iterator[str]:
    yield "# Settings"
    yield (
        "These are the keys of the TOML files that RoboArc reads, and its environment variables."
        f' A duration is a number of milliseconds or a text such as `"90s"`. {GENERATED}'
    )
    yield "## Every robot"
    yield "These keys go in the file that you give as `--profile-config`, with any profile."
    yield members("key", plugins, "_HOST_KEYS")
    yield from _table("[senses.NAME]", _SenseTable)
    yield from _table("[[interlocks]]", Interlock)
    yield from _table('[http."ID"]', HttpTable)
    yield from _table("[[notify]]", notify.Notify)
    yield members("occasion", notify, "Occasion")
    yield from _profiles(of_reachy=False)
    yield "## The fleet's file"
    yield _keys(_File)
    yield from _table("[robots.NAME]", _RobotTable)
    yield from _table("[temporal]", Temporal)
    yield "## Limits"
    yield limits((toml, "MAX_TOML_BYTES MAX_KEY_DOTS"))
    yield "## Environment variables"
    yield _variables(of_reachy=False)
    yield "## The rules file"
    yield _keys(_Document)
    yield "Every rule has these keys."
    yield _keys(_Rule)
    yield from _table("[[react]]", React, base=_Rule)
    yield from _table("[[inhibit]]", Inhibit, base=_Rule)
    yield limits((rule_files, "MAX_RULES"))
    yield from _profiles(of_reachy=True)
    yield "## Variables for Reachy, the engine and the agent"
    yield _variables(of_reachy=True)


def _keys(struct: type, base: type = object) -> str:
    links = {
        "Condition": "[condition](nodes.md#conditions)",
        "ValueSpec": "[input](nodes.md#inputs)",
    }
    return given_keys(struct, lambda inner: links.get(inner.__name__, "table"), base=base)


def _table(heading: str, struct: type, base: type = object) -> Iterator[str]:
    yield f"### `{heading}`"
    yield docstring(struct).partition("\n\n")[0]  # The rest is for those who write Python.
    yield _keys(struct, base)


def _profiles(*, of_reachy: bool) -> Iterator[str]:
    for profile in BUNDLED:
        if profile.settings.__struct_fields__ and profile.id.startswith("reachy") == of_reachy:
            yield f"## The profile `{profile.id}`"
            yield _keys(profile.settings)
            for path, struct in _inner_tables(types.type_info(profile.settings), []):
                yield from _table(f"[{'.'.join(path)}]", struct)


def _inner_tables(kind: types.Type, path: list[str]) -> Iterator[tuple[list[str], type]]:
    """Yield each struct inside a profile's settings, with the keys that lead to it."""
    match kind:
        case types.StructType():
            if path:
                yield path, kind.cls
            for field in kind.fields:
                yield from _inner_tables(field.type, [*path, field.encode_name])
        case types.DictType():
            yield from _inner_tables(kind.value_type, [*path, "NAME"])
        case types.UnionType():
            for part in kind.types:
                yield from _inner_tables(part, path)


def _variables(*, of_reachy: bool) -> str:
    """Return a table of variables. Each is described in the docstring of a module that reads it."""
    meanings = {}
    for path in files(*PRODUCT):
        meanings |= items(ast.get_docstring(ast.parse(path.read_bytes())) or "")
    used = found_in(VARIABLE, *PRODUCT) | set(filter(str.isupper, meanings))
    wanted = [name for name in used if name.startswith("REACHY_") == of_reachy]
    wanted.sort(key=lambda name: (not name.startswith("ROBOARC_"), name))
    return glossary("variable", {name: meanings.get(name) for name in wanted}, wanted)
