"""Queues the fleet's missions, cancels them, and says how they stand. This is Trio code."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, NoReturn, TypeVar
from urllib.parse import quote as in_a_url

import msgspec
import trio
from msgspec.structs import replace

from roboarc.client import Client, Refused, Unreachable
from roboarc.contracts.claims import NO_WORKER, Claim, mission_of
from roboarc.contracts.results import State
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError
from roboarc.fleet.claims import Claims, Forgotten, Unfit
from roboarc.fleet.file import Fleet
from roboarc.fleet.hosts import open_clients
from roboarc.fleet.in_asyncio import InAsyncio, open_asyncio
from roboarc.fleet.missions import Execution, Order, Pin, Record
from roboarc.fleet.standing import Standing, standing_of
from roboarc.fleet.temporal import Server
from roboarc.workflow.files import parse_workflow

T = TypeVar("T")

HOST_PATIENCE_S = 3.0
STRAGGLERS_S = 0.25  # How long a silent host delays a mission that another has accepted.


class _Sequel(msgspec.Struct):
    """The part of a run's record that says what became of its work."""

    taken_up_by: str | None = None
    started_again_by: str | None = None
    behind: bool = False


@asynccontextmanager
async def open_desk(fleet: Fleet) -> AsyncIterator["Desk"]:
    """Yield the fleet's desk. Nothing connects before a call."""
    async with open_asyncio() as in_asyncio, open_clients(fleet, "fleet") as clients:
        yield Desk(fleet, clients, in_asyncio)


class Desk:
    """The fleet's missions. A call that needs Temporal raises `NoTemporal` without it."""

    def __init__(self, fleet: Fleet, clients: Mapping[str, Client], in_asyncio: InAsyncio) -> None:
        self.clients = clients
        self._fleet = fleet
        self._in_asyncio = in_asyncio
        self._server: Server | None = None
        self._begun: dict[str, Execution] = {}  # By key: those seen to have a run.

    async def connect(self) -> Server:
        self._server = self._server or await self._in_asyncio(Server.connect(self._fleet, "desk"))
        return self._server

    async def _temporal(self, call: Callable[[Server], Coroutine[Any, Any, T]]) -> T:
        return await self._in_asyncio(call(await self.connect()))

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
        errors = self._errors_in(answers)
        if not (left := {name: it for name, it in answers.items() if not isinstance(it, Unfit)}):
            self._refuse(workflow_id, errors)
        return {name: it if isinstance(it, Workflow) else None for name, it in left.items()}

    async def check(self, order: Order, robots: Iterable[str]) -> None:
        """Raise `RoboArcError` if one of these robots can never run the order, and none can."""
        answers = await self._ask_each(robots, lambda host: host.check(order), STRAGGLERS_S)
        errors = self._errors_in(answers)
        if len(errors) == len(answers) and any(isinstance(it, Unfit) for it in errors.values()):
            self._refuse(order.workflow, errors)

    def _errors_in(self, answers: Mapping[str, object]) -> dict[str, RoboArcError]:
        """Return the errors among the hosts' answers. Raise if one has refused its token."""
        errors = {name: it for name, it in answers.items() if isinstance(it, RoboArcError)}
        barred = {n: it for n, it in errors.items() if isinstance(it, Refused) and it.status == 401}
        if barred:  # That robot could take the mission, and then not be followed from here.
            raise RoboArcError(self._listed("nothing was queued", barred))
        return errors

    def _refuse(self, workflow_id: str, errors: Mapping[str, RoboArcError]) -> NoReturn:
        which = "" if all(isinstance(it, Unfit) for it in errors.values()) else " that answers"
        headline = f"no robot{which} can run {quote(workflow_id)}, so nothing was queued"
        raise RoboArcError(self._listed(headline, errors))

    def _listed(self, headline: str, errors: Mapping[str, RoboArcError]) -> str:
        lines = (f"{name}: {self._fleet.robots[name].explain(it)}" for name, it in errors.items())
        return "\n".join([headline, *lines])

    # Missions

    async def submit(self, key: str, order: Order, priority: int) -> bool:
        """Queue a mission. Return False if the key has queued this very order before."""
        if await self._temporal(lambda server: server.submit(key, order, priority)):
            return True
        if not await self._temporal(lambda server: server.was_asked(key, order)):
            raise RoboArcError(
                f"the key {quote(key)} names a mission with another workflow, inputs or flags, so"
                " nothing was queued. Give each mission a key of its own."
            )
        return False

    async def look(self, key: str, *, cancel: bool = False) -> Standing:
        """Return how a mission stands. With `cancel`, its host is first told to cancel it.

        Once it has a run, Temporal is asked only if that host cannot tell.
        """
        call = Claims.cancel if cancel else Claims.read
        if (begun := self._begun.get(key)) is None:
            mission = await self._execution(key)
            if (standing := await self._judge(mission, call)).run_id:
                self._begun[key] = mission
        elif not (standing := await self._judge(begun, call)).run_id:
            with suppress(RoboArcError):  # Whatever else Temporal says, the robot is unknown.
                mission = await self._execution(key)
                if mission.record.end and mission.record.pin == begun.record.pin:
                    standing = standing_of(mission)
        return standing

    async def cancel(self, key: str) -> Standing:
        """Cancel a mission in Temporal, and then at its host, which needs no worker.

        Its record is read after the cancel, so it has the claim of any start that was allowed.
        """
        await self._execution(key)  # The namespace may have workflows that are not ours.
        await self._temporal(lambda server: server.cancel(key))
        return await self.look(key, cancel=True)

    async def cancel_at_the_hosts(self, key: str | None) -> list[Standing]:
        """Cancel the runs that the hosts have for one mission or for any, with no word of Temporal.

        It may be down, or may have forgotten them.
        """

        async def cancel(host: Claims) -> list[Claim]:
            claims = (await host.readiness()).claims
            return [await host.cancel(it) for it in claims if key in (None, mission_of(it))]

        found = []
        for name, claims in (await self._ask_each(self._fleet.robots, cancel)).items():
            for claim in () if isinstance(claims, RoboArcError) else claims:
                record = Record(pin=Pin(name, claim.key))
                mission = Execution(mission_of(claim.key), "", "", record, False, "")
                self._begun[mission.key] = mission
                found.append(standing_of(mission, claim))
        return found

    async def newest(self, limit: int) -> list[Standing]:
        missions = await self._temporal(lambda server: server.newest(limit))
        found: dict[str, Standing] = {}

        async def judge(mission: Execution) -> None:
            found[mission.id] = await self._with_sequel(await self._judge(mission, Claims.read))

        async with trio.open_nursery() as nursery:
            for mission in missions:
                nursery.start_soon(judge, mission)
        return [found[mission.id] for mission in missions]

    async def _with_sequel(self, ended: Standing) -> Standing:
        """Note which run has taken up a mission that fell short, so that nobody sends it again."""
        robot, run_id = ended.robot, ended.run_id
        fell_short = ended.is_over and ended.state is not State.SUCCEEDED
        if not (fell_short and run_id and robot and robot in self.clients):
            return ended
        path = f"/view/runs/{run_id}"
        told = await self._ask_each([robot], lambda host: host.client.request("GET", path, _Sequel))
        match told[robot]:
            case _Sequel(taken_up_by=str(by)):
                sequel = f"taken up by {by}"
            case _Sequel(started_again_by=str(by)):
                sequel = f"started again by {by}"
            case _Sequel(behind=False):
                sequel = f"{run_id} has not been taken up"
            case _:
                sequel = f"its host does not say whether {run_id} was taken up"
        return replace(ended, note="; ".join(filter(None, [ended.note, sequel])))

    async def open_keys(self) -> list[str]:
        """Return the keys of the missions that may yet move a robot, the queued ones first."""
        return await self._temporal(Server.open_keys)

    async def obstacles(self, order: Order | None = None) -> dict[str, str]:
        """Return why each robot does not take this order now, or any. Ready ones are left out."""
        names = [order.robot] if order and order.robot else self._fleet.robots
        answers = await self._ask_each(
            names, lambda host: host.check(order) if order else host.readiness()
        )
        found = {}
        for name, answer in answers.items():
            if isinstance(answer, RoboArcError):
                found[name] = self._fleet.robots[name].explain(answer)
                continue
            lacks = None if answer.has_worker else NO_WORKER
            if why := "; ".join(filter(None, [answer.obstacle, lacks])):
                found[name] = why
        return found

    async def _execution(self, key: str) -> Execution:
        if (mission := await self._temporal(lambda server: server.execution(key))) is None:
            hint = "`roboarc fleet runs` lists them."
            raise RoboArcError(f"the fleet has no mission {quote(key)}. {hint}")
        return mission

    async def _judge(
        self, mission: Execution, call: Callable[[Claims, str], Awaitable[Claim]]
    ) -> Standing:
        pin, path = mission.record.pin, self._fleet.path
        if pin is None or mission.record.end:
            if mission.record.only_for not in (None, *self._fleet.robots):
                mission = replace(mission, last_refusal=f"{path} has no such robot")
            return standing_of(mission)
        if pin.robot not in self._fleet.robots:
            return standing_of(mission, f"{path} has no such robot")
        answers = await self._ask_each([pin.robot], lambda host: call(host, pin.claim))
        match answer := answers[pin.robot]:
            case Forgotten():  # Only its own worker is sure to have asked the right host.
                return standing_of(mission, f"{answer}. Or {path} has a wrong url for it")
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
                answers[name] = await call(Claims(self.clients[name]))
                patience.deadline = min(patience.deadline, trio.current_time() + stragglers_s)
            except RoboArcError as error:
                answers[name] = error

        with trio.move_on_after(HOST_PATIENCE_S) as patience:
            async with trio.open_nursery() as nursery:
                for name in answers:
                    nursery.start_soon(ask, name)
        return answers
