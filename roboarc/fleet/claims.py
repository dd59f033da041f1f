"""Calls a host's routes for claims. These work on Trio and on asyncio."""

from typing import TypeVar
from urllib.parse import quote

from roboarc.client import Client, Refused
from roboarc.client.calls import with_inputs
from roboarc.contracts.claims import NO_STORE, Claim, Readiness
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.fleet.missions import Order

T = TypeVar("T")


class Unfit(RoboArcError):
    """The robot cannot run this order, however long it waits."""


class Forgotten(RoboArcError):
    """The host cannot say what became of a claim, and never will."""


class Claims:
    """One host's claims. Each call raises as `Client.request` does."""

    def __init__(self, client: Client) -> None:
        self.client = client

    async def readiness(self, *, as_worker: bool = False) -> Readiness:
        try:
            query = {"worker": "true" if as_worker else None}
            return await self.client.request("GET", "/readiness", Readiness, query=query)
        except Refused as refusal:
            if refusal.status == 404:
                raise Unfit(f"{self.client.url} is no host that knows of fleets") from None
            raise

    async def check(self, order: Order) -> Readiness:
        """Return whether the robot could start this order now. Raises `Unfit`."""
        readiness = await self._ask("/readiness", Readiness, order)
        if not readiness.has_store:
            raise Unfit(NO_STORE)
        return readiness

    async def claim(self, order: Order, mission: str) -> Claim:
        """Have the robot keep itself for this order. Raises `Unfit`, or `Refused` for not now."""
        return await self._ask("/claims", Claim, order, mission)

    async def read(self, key: str, *, wait: bool = False) -> Claim:
        """Return how a claim stands, with `wait` after a short wait for its run's end."""
        return await self._about("GET", key, "", wait="true" if wait else None)

    async def start(self, claim: Claim) -> Claim:
        """Start the run of a claim that has just been read."""
        return await self._about("POST", claim.key, "/start", seen=claim.ts)

    async def cancel(self, key: str) -> Claim:
        return await self._about("POST", key, "/cancel")

    async def _ask(self, path: str, reply: type[T], order: Order, mission: str | None = None) -> T:
        try:
            body, inputs = with_inputs(None, order.inputs)
            query = {"workflow": order.workflow, "priority": order.priority, "mission": mission}
            return await self.client.request("POST", path, reply, body, {**query, **inputs})
        except InvalidWorkflow as error:
            errors = (it for it in error.report.issues if it.severity == "error")
            raise Unfit(" ".join(f"{it.path}: {it.message}" for it in errors)) from None
        except Refused as refusal:
            if refusal.status in (404, 413, 422):
                raise Unfit(str(refusal)) from None
            raise

    async def _about(self, method: str, key: str, verb: str, **query: str | float | None) -> Claim:
        """Call a route of one claim. Raises `Forgotten`."""
        try:
            path = f"/claims/{quote(key, '')}{verb}"
            return await self.client.request(method, path, Claim, query=query)
        except Refused as refusal:
            if refusal.status == 410:
                raise Forgotten(str(refusal)) from None
            raise
