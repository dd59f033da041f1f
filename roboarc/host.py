"""One process hosts one robot. Each of its parts is given this, built whole."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from msgspec import Struct, field

from roboarc.arbiter import Arbiter
from roboarc.contracts.status import Owner
from roboarc.event_log import EventLog
from roboarc.execution.journal import Journals
from roboarc.execution.runtime import Runtime
from roboarc.robot.profile import Robot
from roboarc.senses.board import SenseBoard
from roboarc.senses.interlocks import Interlocks
from roboarc.store.history import History

if TYPE_CHECKING:
    from roboarc.engine.loop import Engine
    from roboarc.store.store import Store


class Host(Struct, frozen=True, kw_only=True):
    runtime: Runtime
    log: EventLog
    journals: Journals
    history: History
    store: "Store | None"
    arbiter: Arbiter
    senses: SenseBoard
    interlocks: Interlocks
    robot: Robot
    untold: Callable[[], list[Owner]]  # The steps at work that have not been told to stop.
    engine: "Engine | None"  # If it ticks from the start, and not just for a workflow.
    # A part that can fall behind adds a wait here, and so slows the starts that come over HTTP.
    before_start: list[Callable[[], Awaitable[None]]] = field(default_factory=list)


Part = Callable[[Host], AbstractAsyncContextManager[object]]
