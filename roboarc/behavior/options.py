"""How the engine is to run."""

from pathlib import Path

from msgspec import Struct


class EngineOptions(Struct, frozen=True, kw_only=True):
    """The defaults tick at 50 Hz, and move nothing until an intent or a workflow says so."""

    rules: Path | None = None
    """A file to lay over the default rules. Without one, no rule is in force."""
    rules_optional: bool = False
    """Start on the default rules alone if the file is missing or bad, instead of refusing to."""
    alive: bool = False
    """Play the base layer."""
    energy: float = 1.0
    voice: bool = False
    hz: float = 50.0
    settle: bool = True
    """Ease to neutral on a clean exit."""
    senses: Path | None = None
    """A recorded runtime feed to take senses from."""
    max_ticks: int | None = None
