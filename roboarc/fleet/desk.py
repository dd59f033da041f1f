"""Queues the fleet's missions, cancels them, and says how they stand. This is Trio code."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote as in_a_url

import msgspec
import trio

from roboarc.client import Client, Refused, Unreachable
from roboarc.contracts.claims import Claim
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.fleet.claims import Claims, Forgotten, Unfit
from roboarc.fleet.file import Fleet
from roboarc.fleet.missions import End, Execution, Order
from roboarc.fleet.standing import Standing, standing_of
from roboarc.fleet.temporal import NoTemporal, Server
from roboarc.workflow.files import parse_workflow

T = TypeVar("T")

HOST_PATIENCE_S = 3.0
STRAGGLERS_S = 0.25  # How long a silent host delays a mission that another has accepted.
NOT_JOINED = "no worker has joined for it (`roboarc fleet join`)"


@asynccontextmanager
async def open_desk(fleet: Fleet) -> AsyncIterator["Desk"]:
    """Connect to the fleet's Temporal. Raises `RoboArcError`."""
    loop = asyncio.new_event_loop()  # Temporal's SDK needs one.
    threading.Thread(target=loop.run_forever, daemon=True).start()
    async with AsyncExitStack() as stack:
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        server = await _on(loop, Server.connect(fleet, "roboarc fleet"))
        yield Desk(fleet, server, loop, stack)


async def _on(loop: asyncio.AbstractEventLoop, call: Coroutine[Any, Any, T]) -> T:
    """Wait, in Trio, for a coroutine that runs on another thread's asyncio loop."""
    done, token = trio.Event(), trio.lowlevel.current_trio_token()

    def wake(_: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    future = asyncio.run_coroutine_threadsafe(call, loop)
    future.add_done_callback(wake)
    await done.wait()
    return future.result()


class Desk:
    """The fleet's missions. A call that needs Temporal raises `NoTemporal` without it."""

    def __init__(
        self, fleet: Fleet, server: Server, loop: asyncio.AbstractEventLoop, stack: AsyncExitStack
    ) -> None:
        self._fleet = fleet
        self._server = server
        self._loop = loop
        self._stack = stack
        self._clients: dict[str, Client] = {}
        self._last_seen: Execution | None = None

    def client(self, robot: str) -> Client:
        """Return the client of a robot's host. Raises `RoboArcError` for an unknown robot."""
        if robot not in self._clients:
            self._clients[robot] = self._fleet.robot(robot).client("fleet")
            self._stack.push_async_exit(self._clients[robot])
        return self._clients[robot]

    # Before a mission is queued

    async def libraries(self, workflow_id: str, robot: str | None) -> dict[str, Workflow | None]:
        """Return the workflow as each host has it, or None for a silent one. Raises `RoboArcError`.

        It raises if every host says that it has none, or if any refuses its token.
        """

        async def fetch(host: Claims) -> Workflow:
            try:
                path = f"/workflows/{in_a_url(workflow_id, '')}"
                return parse_workflow(bytes(await host.client.request("GET", path, msgspec.Raw)))
            except Refused as refusal:
                raise Unfit(str(refusal)) if refusal.status == 404 else refusal from None

        names = [self._fleet.robot(robot).name] if robot else self._fleet.robots
        answers = await self._ask_each(names, fetch, STRAGGLERS_S)
        self._refuse_if_hopeless(workflow_id, answers)
        left = {name: it for name, it in answers.items() if not isinstance(it, Unfit)}
        return {name: it if isinstance(it, Workflow) else None for name, it in left.items()}

    async def check(self, order: Order, robots: Iterable[str]) -> None:
        """Raise `RoboArcError` if none of these robots could ever run the order."""
        answers = await self._ask_each(robots, lambda host: host.check(order), STRAGGLERS_S)
        self._refuse_if_hopeless(order.workflow, answers)

    def _refuse_if_hopeless(self, workflow_id: str, answers: Mapping[str, object]) -> None:
        errors = {name: it for name, it in answers.items() if isinstance(it, RoboArcError)}
        barred = {n: it for n, it in errors.items() if isinstance(it, Refused) and it.status == 401}
        if barred:  # That robot could take the mission, and then not be followed from here.
            raise RoboArcError(self._listed("nothing was queued", barred))
        if answers and all(isinstance(it, Unfit) for it in answers.values()):
            headline = f"no robot can run {quote(workflow_id)}, so nothing was queued"
            raise RoboArcError(self._listed(headline, errors))

    def _listed(self, headline: str, errors: Mapping[str, RoboArcError]) -> str:
        lines = (f"{name}: {self._fleet.robots[name].explain(it)}" for name, it in errors.items())
        return "\n".join([headline, *lines])

    # Missions

    async def submit(self, key: str, order: Order, priority: int) -> bool:
        """Queue a mission. Return False if the key has queued this very order before."""
        if await _on(self._loop, self._server.submit(key, order, priority)):
            return True
        if not await _on(self._loop, self._server.was_asked(key, order)):
            raise RoboArcError(
                f"the key {quote(key)} has queued another order, so nothing was queued."
                " Give each mission a key of its own."
            )
        return False

    async def look(self, key: str, *, cancel: bool = False) -> Standing:
        """Return how a mission stands. With `cancel`, its host is first told to cancel it.

        Without Temporal, a host that has the mission's run can still tell.
        """
        call = Claims.cancel if cancel else Claims.read
        try:
            mission = await self._execution(key)
        except NoTemporal:
            last = self._last_seen
            if last and last.key == key and (standing := await self._judge(last, call)).run_id:
                return standing
            raise
        return await self._judge(mission, call)

    async def cancel(self, key: str) -> Standing:
        """Cancel a mission in Temporal, and at its host, which needs no worker.

        Its record is read after the cancel, so it has the claim of any start that was allowed.
        """
        await self._execution(key)  # The namespace may have workflows that are not ours.
        await _on(self._loop, self._server.cancel(key))
        return await self.look(key, cancel=True)

    async def newest(self, limit: int) -> list[Standing]:
        missions = await _on(self._loop, self._server.newest(limit))
        found: dict[str, Standing] = {}

        async def judge(mission: Execution) -> None:
            found[mission.id] = await self._judge(mission, Claims.read)

        async with trio.open_nursery() as nursery:
            for mission in missions:
                nursery.start_soon(judge, mission)
        return [found[mission.id] for mission in missions]

    async def obstacles(self, order: Order | None = None) -> dict[str, str]:
        """Return why each robot does not take this order now, or any. Ready ones are left out."""
        joined = await _on(self._loop, self._server.joined())
        names = [order.robot] if order and order.robot else self._fleet.robots
        answers = await self._ask_each(
            names, lambda host: host.check(order) if order else host.readiness()
        )
        found = {}
        for name, answer in answers.items():
            if isinstance(answer, RoboArcError):
                found[name] = self._fleet.robots[name].explain(answer)
            elif why := answer.obstacle or (name not in joined and NOT_JOINED):
                found[name] = why
        return found

    async def _execution(self, key: str) -> Execution:
        if (mission := await _on(self._loop, self._server.execution(key))) is None:
            hint = "`roboarc fleet runs` lists them."
            raise RoboArcError(f"the fleet has no mission {quote(key)}. {hint}")
        self._last_seen = mission
        return mission

    async def _judge(
        self, mission: Execution, call: Callable[[Claims, str], Awaitable[Claim]]
    ) -> Standing:
        if (pin := mission.record.pin) is None or mission.record.end:
            return standing_of(mission)
        if pin.robot not in self._fleet.robots:
            return standing_of(mission, f"{self._fleet.path} does not have it")
        answers = await self._ask_each([pin.robot], lambda host: call(host, pin.claim))
        match answer := answers[pin.robot]:
            case Forgotten():
                return standing_of(mission, End.unseen(str(answer)))
            case RoboArcError():
                return standing_of(mission, self._fleet.robots[pin.robot].explain(answer))
        return standing_of(mission, answer)

    async def _ask_each(
        self,
        robots: Iterable[str],
        call: Callable[[Claims], Awaitable[T]],
        stragglers_s: float = HOST_PATIENCE_S,
    ) -> dict[str, T | RoboArcError]:
        """Call the hosts at once. After the first good answer, the rest have `stragglers_s`."""
        silence = Unreachable("its host does not answer")
        answers: dict[str, T | RoboArcError] = dict.fromkeys(robots, silence)

        async def ask(name: str) -> None:
            try:
                answers[name] = await call(Claims(self.client(name)))
                patience.deadline = min(patience.deadline, trio.current_time() + stragglers_s)
            except RoboArcError as error:
                answers[name] = error

        with trio.move_on_after(HOST_PATIENCE_S) as patience:
            async with trio.open_nursery() as nursery:
                for name in answers:
                    nursery.start_soon(ask, name)
        return answers
