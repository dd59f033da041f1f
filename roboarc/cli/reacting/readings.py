"""Readings as they are typed on the command line."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from roboarc.contracts.manifest import TEXT_TYPES
from roboarc.contracts.senses import BODY_SENSES, SenseReport, SenseState


def parse_reading(name: str, text: str, senses: Mapping[str, SenseState]) -> Any:
    """The value to send. One that does not fit is sent too, so that its sense becomes unknown."""
    if name in SenseReport.__struct_fields__ and BODY_SENSES.keys() <= senses.keys():
        return parse_body_reading(name, text)
    if text == "null":
        return None
    return _literal(text) if name in senses and senses[name].type not in TEXT_TYPES else text


def parse_body_reading(name: str, text: str) -> Any:
    """The same, for a sense of a body."""
    value: Any = None if text == "null" else text
    if name == "pat" and value:
        return [*re.findall(r"\w+", text), "level1"][:2]
    try:
        return getattr(msgspec.convert({name: value}, SenseReport, strict=False), name)
    except msgspec.ValidationError:
        return _literal(text)


def _literal(text: str) -> Any:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=bool | int | float)
    return text
