"""What the operator wants to see of the host's history, and what the host has said of it."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from roboarc.contracts.results import State
from roboarc.view.cards import Card, HistoryPage
from roboarc.view.record import SHOWN_STEPS, RunRecord


class Search(NamedTuple):
    """One page of the ended runs that pass some filters."""

    day: date | None = None  # On which they ended, by this computer's clock.
    workflow_id: str | None = None
    states: tuple[State, ...] = ()
    cursors: tuple[str, ...] = ()  # The `next` of each page before this one.

    def query(self) -> dict[str, str | float | None]:
        """Return the query of `GET /view/history`."""
        midnight = datetime.combine(self.day, time()) if self.day else None
        return {
            "since": midnight.timestamp() if midnight else None,
            "until": (midnight + timedelta(days=1)).timestamp() if midnight else None,
            "workflow": self.workflow_id,
            "state": ",".join(self.states) or None,
            "before": self.cursors[-1] if self.cursors else None,
        }


class History:
    """The list of ended runs. `search` is None while it is closed."""

    def __init__(self) -> None:
        self.search: Search | None = None
        self.page: HistoryPage | None = None  # None until the host has answered this search.
        self.trouble = ""
        self.workflow_ids: list[str] = []
        self.picked = ""

    @property
    def cards(self) -> list[Card]:
        return self.page.runs if self.page else []

    @property
    def cursor(self) -> int:
        return next((at for at, card in enumerate(self.cards) if card.run_id == self.picked), 0)

    @property
    def selected(self) -> Card | None:
        return self.cards[self.cursor] if self.cards else None

    def look_for(self, search: Search | None) -> None:
        if search != self.search:
            self.search, self.page, self.trouble, self.picked = search, None, "", ""

    def take(self, page: HistoryPage) -> None:
        """Take the host's answer. The cursor stays on its run, though others have ended since."""
        self.page, self.workflow_ids, self.trouble = page, page.workflows, ""
        self.picked = self.selected.run_id if self.selected else ""

    def turn(self, direction: int) -> None:
        """Go to the older page (1) or to the newer one (-1), if there is one."""
        if (search := self.search) is None:
            return
        if direction < 0:
            self.look_for(search._replace(cursors=search.cursors[:-1]))
        elif self.page and self.page.next:
            self.look_for(search._replace(cursors=(*search.cursors, self.page.next)))


class OpenRun:
    """The run whose record is on screen."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.first_step = 0
        self.record: RunRecord | None = None
        self.trouble = ""

    def turn(self, direction: int) -> None:
        """Ask for the later steps (1) or the earlier ones (-1), if there are any."""
        first = self.first_step + direction * SHOWN_STEPS
        if self.record and 0 <= first < self.record.step_count:
            self.first_step = first
