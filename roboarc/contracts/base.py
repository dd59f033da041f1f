"""What all contracts share: strictness, the shapes of names, and one JSON encoder."""

import re
from typing import Annotated, Any, dataclass_transform

import msgspec
from msgspec import Meta

from roboarc.contracts.floats import from_numpy

DAY_MS = 86_400_000
MAX_REFERENCE_CHARS = 200

# Python's `$` also matches before a final newline, hence the look-ahead.
Id = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9._-]{0,127}$(?!\n)")]
FieldName = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$(?!\n)")]
ResourceName = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_.-]{0,127}$(?!\n)")]
Title = Annotated[str, Meta(min_length=1, max_length=120)]
DurationMs = Annotated[int, Meta(ge=0, le=DAY_MS)]
TimeoutMs = Annotated[int, Meta(ge=1, le=DAY_MS)]
MAX_PRIORITY = 1_000_000
Priority = Annotated[int, Meta(ge=-MAX_PRIORITY, le=MAX_PRIORITY)]
Scalar = bool | int | float | str


# The decorator tells type checkers that subclasses are frozen too.
@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Contract(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable record that refuses keys it does not know."""


def _as_builtin(value: Any) -> Any:
    # Robot code logs NumPy values and vendor objects, and that must never break a run.
    return from_numpy(value) if hasattr(value, "tolist") else repr(value)


_encode = msgspec.json.Encoder(enc_hook=_as_builtin).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_as_builtin, order="sorted").encode

# In UTF-8: DEL, the C1 controls, the line separators, and the marks that set a text's direction.
_OBEYED = re.compile(
    rb"\x7f|\xc2[\x80-\x9f]|\xd8\x9c|\xe2\x80[\x8e\x8f\xa8-\xae]|\xe2\x81[\xa6-\xa9]"
)


def is_made_up(node_id: str) -> bool:
    """Return whether an id is one that a short form got, and so means nothing to anyone."""
    return bool(re.search(r"-\d+$", node_id))


def encode(value: Any) -> bytes:
    """Return a value as JSON, with an escape for each character that a terminal would obey."""
    return _escaped(_encode(value))


def encode_sorted(value: Any) -> bytes:
    """Do as `encode` does, with the keys in order."""
    return _escaped(_encode_sorted(value))


def _escaped(json: bytes) -> bytes:
    if json.isascii() and 0x7F not in json:
        return json
    return _OBEYED.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), json)
