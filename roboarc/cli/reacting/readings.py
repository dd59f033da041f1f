"""Readings as they are typed on the command line."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from roboarc.contracts.manifest import TEXT_TYPES
from roboarc.contracts.senses import BODY_SENSES, SenseReport, SenseState
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import RoboArcError


def parse_reading(name: str, text: str, senses: Mapping[str, SenseState]) -> Any:
    """What does not fit its sense stays text, which the host refuses by name."""
    if name in SenseReport.__struct_fields__ and BODY_SENSES.keys() <= senses.keys():
        return parse_body_reading(name, text)
    if text == "null":
        return None
    if name in senses and senses[name].type not in TEXT_TYPES:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text, type=bool | int | float)
    return text


def parse_body_reading(name: str, text: str) -> Any:
    known = SenseReport.__struct_fields__
    if name not in known:
        hint = did_you_mean(name, known) or f" The fields are: {', '.join(known)}."
        raise RoboArcError(f"There is no sense field {quote(name)}.{hint}")
    value: Any = None if text == "null" else text
    try:
        if name == "pat" and value:
            value = [*re.findall(r"\w+", text), "level1"][:2]
        return getattr(msgspec.convert({name: value}, SenseReport, strict=False), name)
    except msgspec.ValidationError as error:
        problem = str(error).partition(" - at ")[0].replace(" | null", "")
        if name == "pat":
            problem = "Give scratch or side_pat, and perhaps a level, as in scratch,level2"
        raise RoboArcError(f"{name} cannot be {quote(text)}. {problem}.") from None
