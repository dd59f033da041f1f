"""What all contracts share: strictness, the shapes of names, and one JSON encoder."""

from typing import Annotated, Any, dataclass_transform

import msgspec
from msgspec import Meta

DAY_MS = 86_400_000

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
    return value.tolist() if hasattr(value, "tolist") else repr(value)


encode = msgspec.json.Encoder(enc_hook=_as_builtin).encode
encode_sorted = msgspec.json.Encoder(enc_hook=_as_builtin, order="sorted").encode
