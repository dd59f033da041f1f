"""Lists the workflows of the host's library, and fetches the one that is previewed."""

from collections.abc import Iterable
from urllib.parse import quote

from roboarc.client import Client, Refused
from roboarc.contracts.api import LibraryEntry
from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import Workflow
from roboarc_tui.model.offers import Offer


class HostLibrary:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._offers: list[Offer] = []
        self._as_of: int | None = None

    async def offers(self, changes: int) -> list[Offer]:
        """Return an offer for each workflow. Ask the host again if `changes` is a new number."""
        if changes != self._as_of:
            entries = (await self._client.workflows()).workflows
            self._offers, self._as_of = [*map(_offer, entries)], changes
        return self._offers

    async def preview(self, offer: Offer) -> None:
        """Fetch the document of an offer, if it is the library's and has none yet."""
        if not isinstance(offer.origin, str) or offer.preview is not None:
            return
        path = f"/workflows/{quote(offer.origin, '')}"
        try:
            offer.show(await self._client.request("GET", path, Workflow))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            self._as_of = None  # A reload has withdrawn it.


def _offer(entry: LibraryEntry) -> Offer:
    reasons = [] if entry.valid else reasons_in(entry.issues) or ["This robot cannot run it."]
    return Offer(entry.id, entry.name, entry.id, entry.inputs, reasons)


def reasons_in(issues: Iterable[Issue]) -> list[str]:
    """Return the message of each error, once."""
    return list(dict.fromkeys(issue.message for issue in issues if issue.severity == "error"))
