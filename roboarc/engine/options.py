"""The options of the engine."""

from msgspec import Struct

from roboarc.engine.recording import Recording
from roboarc.engine.rule_files import Rulebook


class EngineOptions(Struct, frozen=True, kw_only=True):
    """How the engine runs. By default it moves nothing until a command or a workflow says so."""

    rules: Rulebook | None = None
    alive: bool = False
    """Whether to play the base layer."""
    energy: float = 1.0
    voice: bool = False
    hz: float = 50.0
    settle: bool = True
    """Whether to ease to neutral on a clean exit."""
    senses: Recording | None = None
    takes_posts: bool = True
    """False on a host without an API, where nothing can post a sense."""
    max_ticks: int | None = None
    max_seconds: float | None = None
