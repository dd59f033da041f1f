"""One process hosts one robot. Each of its parts is given this, built whole."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from msgspec import Struct, field

from roboarc.arbiter import Arbiter
from roboarc.contracts.status import Owner
from roboarc.event_log import EventLog
from roboarc.execution.journal import Journals
from roboarc.execution.manager import RunManager
from roboarc.execution.prompts import Prompts
from roboarc.execution.resubmitting import Resubmitter
from roboarc.execution.runtime import Runtime
from roboarc.execution.status import StatusKeeper
from roboarc.robot.profile import Robot
from roboarc.senses.board import SenseBoard
from roboarc.senses.interlocks import Interlocks
from roboarc.store.history import History

if TYPE_CHECKING:
    from roboarc.engine.loop import Engine
    from roboarc.store.store import Store


class Host(Struct, frozen=True, kw_only=True):
    """An open robot, and all that runs on it. `assembly.open_host` builds it."""

    runtime: Runtime
    """The public API. A part uses `runs` for what that lacks."""
    runs: RunManager
    resubmitter: Resubmitter
    status: StatusKeeper
    prompts: Prompts
    log: EventLog
    journals: Journals
    history: History
    store: "Store | None"
    arbiter: Arbiter
    senses: SenseBoard
    interlocks: Interlocks
    robot: Robot
    untold: Callable[[], list[Owner]]
    """Returns the steps at work that have not been told to stop."""
    engine: "Engine | None"
    """Set if the engine ticks from the start, and not only once a workflow needs it."""
    before_start: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """A part that can fall behind adds a wait here, and so slows the starts over HTTP."""
    before_abrupt_exit: list[Callable[[Sequence[str]], Awaitable[list[str]]]] = field(
        default_factory=list
    )
    """Each gets the warnings of an exit that closes nothing, and soon returns lines to print."""


Part = Callable[[Host], AbstractAsyncContextManager[object]]
"""Something that a command switches on, such as the service, a trace or the bus."""
