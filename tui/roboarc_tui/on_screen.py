"""Which of the host's statuses the operator had in view, so that a key lifts no later stop."""

from collections import deque

from textual.message import Message

from roboarc.contracts.status import Status
from roboarc.view.words import Tone
from roboarc_tui.model.dashboard import Model

KEPT_STATUSES = 100


class OnScreen:
    """The statuses that were drawn, and the checks before a request that may move the robot."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._shown: deque[tuple[float, Status | None]] = deque(maxlen=KEPT_STATUSES)
        self.pressed_at = 0.0

    def note_frame(self) -> None:
        status = self._model.status if self._model.status_is_live else None
        if not self._shown or self._shown[-1][1] is not status:
            self._shown.append((Message().time, status))  # Textual's clock, which keys use too.

    def at_the_press(self) -> Status | None:
        """Return the status that was on screen when the current key was pressed, if any."""
        earlier = (status for since, status in reversed(self._shown) if since <= self.pressed_at)
        return next(earlier, None)

    def status_seen(self, otherwise: str) -> Status | None:
        """Return the same, if the host answers. Or show a message that begins with `otherwise`."""
        if not self.host_answers(otherwise):
            return None
        if (seen := self.at_the_press()) is None:
            self._model.tell(f"{otherwise}: the host's status was not on screen yet.", Tone.BAD)
        return seen

    def host_answers(self, otherwise: str) -> bool:
        """Return whether the link is live. If not, show a message that begins with `otherwise`.

        A frozen host would act on a request when it wakes, and move the robot with nobody ready.
        """
        if self._model.stale:
            self._model.tell(f"{otherwise}: the host is not answering.", Tone.BAD)
        return not self._model.stale
