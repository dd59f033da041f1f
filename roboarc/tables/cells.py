"""Converts between one value and the text of one cell."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from roboarc.contracts.base import encode
from roboarc.contracts.manifest import TEXT_TYPES, ValueSpec, completed
from roboarc.contracts.text import quote
from roboarc.errors import RoboArcError
from roboarc.workflow.typed_inputs import parse_json

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

_NUMBER = re.compile(r"[+-]?(?=[.,]?\d)\d{0,40}(?:([.,])\d{0,40})?(?:e[+-]?\d{1,3})?", re.I | re.A)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:[.,'’\s]\d{2,3}){1,9}(?:[.,]\d+)?")

# A spreadsheet that expects another separator begins a cell after any of these.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA = r"""(?=['" ]*[=+\-@])"""
_CONTROL = r"(?='*[\t\r\n])"
_TO_ESCAPE = re.compile(f"{_CELL_START}{_FORMULA}|^{_CONTROL}")
_ESCAPE = re.compile(f"{_CELL_START}'{_FORMULA}|^'{_CONTROL}")


def text_of(value: Any) -> str:
    """Return a value's cell. An apostrophe goes before text that could pass for a formula."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else encode(value).decode()
    return text if isinstance(value, int | float) else _TO_ESCAPE.sub("'", text)


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return each of the point and the comma that some cell can only be using for decimals."""
    numbers = (_NUMBER.fullmatch(text) for text in texts if not _MAYBE_THOUSANDS.fullmatch(text))
    return {number[1] for number in numbers if number and number[1]}


def value_of(text: str, spec: ValueSpec, marks: set[str]) -> Any:
    """Return the value of a cell that is not empty. Raise `ValueError` with what is wrong.

    `marks` are the decimal marks that its column is known to use.
    """
    value: Any
    if spec.type in TEXT_TYPES:
        value = _ESCAPE.sub("", text)
    elif spec.type == "boolean":
        value = _TRUTHS.get(text.lower(), text)
    elif spec.items:
        value = completed(spec, _list(_ESCAPE.sub("", text)))
    else:
        value = completed(spec, _number(text.replace("\N{MINUS SIGN}", "-"), spec, marks))
    if problem := spec.problem(value):
        raise ValueError(f"it {problem}")
    return value


def _list(text: str) -> Any:
    try:
        return parse_json(text, "it")
    except RoboArcError as error:
        raise ValueError(str(error)) from None
    except ValueError:
        raise ValueError(f"write a list as JSON, such as [1, 2], not {quote(text)}.") from None


def _number(text: str, spec: ValueSpec, marks: set[str]) -> int | float | str:
    """Return a cell's number, or else its text, which may yet be a duration."""
    if not (found := _NUMBER.fullmatch(text)):
        if _GROUPED.fullmatch(text):
            raise ValueError(f"write {quote(text)} with nothing between its thousands.")
        return text.replace(",", ".") if spec.type == "duration_ms" else text
    mark, is_whole = found[1], spec.type != "number"
    if _MAYBE_THOUSANDS.fullmatch(text) and (is_whole or marks != {mark}):
        raise ValueError(
            f"{quote(text)} is ambiguous. Write {text.replace(mark, '')} if it has thousands,"
            f" or {text}0 if it has decimals."
        )
    number = Decimal(text.replace(",", "."))
    if is_whole and int(number.as_tuple().exponent) > 0:  # A spreadsheet saves long numbers so.
        raise ValueError(f"{quote(text)} may have been rounded. Write all its digits.")
    return int(number) if is_whole and number == int(number) else float(number)
