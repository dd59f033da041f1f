"""Fetches the page of the history, and the record of a run, that are on screen."""

import math
from urllib.parse import quote

import trio

from roboarc.client import Client
from roboarc.errors import RoboArcError
from roboarc.view.cards import HistoryPage
from roboarc.view.record import RunRecord
from roboarc_tui.model.dashboard import Model

LOOK_S = 0.05
REFRESH_S = 1.0


class HistorySource:
    """Asks at once for what the operator opens, and again when the host's log has had news."""

    def __init__(self, model: Model, client: Client) -> None:
        self._model = model
        self._client = client
        self._fetched: object = None  # What was asked for last.
        self._as_of: object = None  # The news that its answer had. None if it had no whole one.
        self._fetched_at = -math.inf

    async def run(self) -> None:
        while True:
            wanted, news = self._wanted(), self._news()
            is_old = news != self._as_of and trio.current_time() > self._fetched_at + REFRESH_S
            if wanted != self._fetched or is_old or self._is_blank():
                is_whole = await (self._fetch_record if self._model.opened else self._fetch_page)()
                self._fetched, self._as_of = wanted, news if is_whole else None
                self._fetched_at = trio.current_time()
            await trio.sleep(LOOK_S)

    def _wanted(self) -> object:
        opened = self._model.opened
        return (opened, opened.first_step) if opened else self._model.history.search

    def _is_blank(self) -> bool:
        """Return whether the list waits for a page, as after a turn away and straight back."""
        history = self._model.history
        return not (self._model.opened or history.search is None or history.page or history.trouble)

    def _news(self) -> object:
        """Return a value that changes whenever the host's answer may have."""
        model = self._model
        is_active = model.opened is not None and model.opened.run_id in model.runs.active
        return model.run_changes, model.offers.library_changes, is_active and model.events

    async def _fetch_page(self) -> bool:
        history = self._model.history
        if (search := history.search) is None:
            return True
        try:
            page = await self._client.request(
                "GET", "/view/history", HistoryPage, query=search.query()
            )
        except RoboArcError as error:
            history.trouble = str(error)
            return False
        if search == history.search:
            history.take(page)
        return True

    async def _fetch_record(self) -> bool:
        opened = self._model.opened
        assert opened is not None
        path, query = f"/view/runs/{quote(opened.run_id, '')}", {"first_step": opened.first_step}
        try:
            opened.record = await self._client.request("GET", path, RunRecord, query=query)
        except RoboArcError as error:
            opened.trouble = str(error)
            return False
        opened.trouble = ""
        return not opened.record.behind
