"""The worker beside one robot. It carries missions between Temporal and that robot's host.

It keeps nothing that matters, so it may be killed at any instant. This is asyncio code.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

from msgspec.structs import replace
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from roboarc.contracts.announcements import RunEnded
from roboarc.contracts.base import encode
from roboarc.contracts.claims import CLAIMED, FRESH_S, NO_STORE, Claim, mission_of
from roboarc.errors import RoboArcError
from roboarc.fleet import missions
from roboarc.fleet.claims import Claims, Forgotten, Unfit
from roboarc.fleet.file import Fleet
from roboarc.fleet.gate import Gate
from roboarc.fleet.missions import End, Order, Pin
from roboarc.fleet.temporal import NoTemporal, Server
from roboarc.fleet.workflow import Mission

HEARTBEAT_S = 2.0  # An activity learns of a terminate with its next heartbeat.
LOOK_S = 0.5
RETRY_S = 0.25
SERVER_CHECK_S = 10.0
OWN_QUEUE_FIRST_S = 0.05
MAX_OUTPUT_BYTES = 2**18

Say = Callable[[str], None]


async def join(fleet: Fleet, name: str, say: Say) -> "Attendant":
    """Return a robot's worker. Raises `RoboArcError` if its host or Temporal is unfit."""
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # Each retry, as a traceback.
    member = fleet.robot(name)
    host = Claims(member.client("fleet-worker"))
    try:
        if not (await host.readiness()).has_store:
            raise Unfit(NO_STORE)
    except RoboArcError as error:
        raise RoboArcError(f"{name}: {member.explain(error)}") from None
    return Attendant(fleet, name, host, await Server.connect(fleet, name), say)


class Attendant:
    """Takes missions while its robot is ready, starts each once, and reports how it ended."""

    def __init__(self, fleet: Fleet, name: str, host: Claims, server: Server, say: Say) -> None:
        self._fleet = fleet
        self._member = fleet.robot(name)
        self._host = host
        self._server = server
        self._say = say
        self._has_temporal = True
        self._said: dict[str, str] = {}
        self._is_ready = asyncio.Event()
        self._look_now = asyncio.Event()
        self._looking = asyncio.Lock()  # So that no look from before a claim counts after it.
        self._claimed: Claim | None = None  # The host's last reply, which saves asking again.
        self._attended: list[str] = []
        self._gates = {
            missions.claim_queue(name): Gate(self._is_ready, delay_s=0),
            missions.POOL: Gate(self._is_ready, delay_s=OWN_QUEUE_FIRST_S),
        }

    async def work(self) -> NoReturn:
        """Work until cancelled. Raises `RoboArcError` if Temporal refuses the worker for good."""
        one_poll = PollerBehaviorSimpleMaximum(1)
        workers = [
            Worker(
                self._server.client,
                task_queue=missions.robot_queue(self._member.name),
                activities=[self.attend, self.cancel],
                max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_S / 2),
                activity_task_poller_behavior=one_poll,
            )
        ]
        workers += [
            Worker(
                self._server.client,
                task_queue=queue,
                activities=[self.claim],
                tuner=gate.tuner(),
                activity_task_poller_behavior=one_poll,
                workflows=[Mission] if queue == missions.POOL else [],
                workflow_runner=UnsandboxedWorkflowRunner(),
                workflow_task_executor=ThreadPoolExecutor(1),
                workflow_task_poller_behavior=one_poll,
                max_cached_workflows=0,  # Or a mission would stick to a worker that may go away.
            )
            for queue, gate in self._gates.items()
        ]
        self._say(f"{self._member.name} has joined the fleet")
        async with asyncio.TaskGroup() as tasks:
            for worker in workers:
                tasks.create_task(self._run(worker))
            tasks.create_task(self._watch_server())
            await self._watch_host()

    async def _run(self, worker: Worker) -> None:
        try:
            await worker.run()
        except RuntimeError as error:
            await self._server.check()  # It has plainer words, if the cause is still there.
            raise RoboArcError(
                f"Temporal's worker has failed: {error.__cause__ or error}"
            ) from None

    # Taking a mission

    @activity.defn(name=missions.CLAIM)
    async def claim(self, order: Order, first_execution: str) -> Pin:
        """Claim the robot, which moves nothing, or else leave the mission to the others."""
        info, name = activity.info(), self._member.name
        mission, gate = info.workflow_id or "", self._gates[info.task_queue]
        if info.workflow_run_id != first_execution:
            message = "A mission is never run again by a reset. Queue a new one."
            raise ApplicationError(message, type=missions.WAS_RESET, non_retryable=True)
        # The robots that can never run it, and why. Temporal hands this from try to try.
        unfit: dict[str, str] = dict(*info.heartbeat_details)
        unfit.pop(name, None)
        async with self._looking:
            self._is_ready.clear()
            try:
                self._claimed = await self._host.claim(order, mission)
                gate.note_taken()
                return Pin(name, self._claimed.key)
            except RoboArcError as error:
                why = self._member.explain(error)
                if isinstance(error, Unfit):
                    unfit[name] = why
        self._look_now.set()
        delay = gate.note_declined(mission)
        activity.heartbeat(unfit)
        if name in unfit:
            self._tell("unfit", f"left {mission} to the others: {why}")
            await self._fail_if_nobody_can(order, unfit)
        raise ApplicationError(
            f"last declined by {name}: {why}",
            category=ApplicationErrorCategory.BENIGN,
            next_retry_delay=delay,
        )

    async def _fail_if_nobody_can(self, order: Order, unfit: dict[str, str]) -> None:
        # This robot's file may name no other, so the workers that have joined count too.
        others = self._fleet.robots.keys() - unfit.keys()
        if order.robot or not (others or await self._server.joined() - unfit.keys()):
            reasons = " ".join(f"{name}: {why}" for name, why in sorted(unfit.items()))
            message = f"No robot can run it. {reasons}"
            raise ApplicationError(message, type=missions.NO_ROBOT_CAN, non_retryable=True)

    # Staying with it

    @activity.defn(name=missions.ATTEND)
    async def attend(self, key: str) -> End | None:
        """Start a claim's run if it has none, and wait for its end. None means that none began."""
        heartbeats = asyncio.create_task(_send_heartbeats())
        self._attended.append(key)
        try:
            while True:
                try:
                    return await self._see_through(key)
                except Forgotten as error:
                    self._say(f"{mission_of(key)}: stop NOT confirmed: {error}")
                    return End.unseen(str(error))
                except RoboArcError:  # Silence is never an end. The watchers say what is wrong.
                    await asyncio.sleep(RETRY_S)
        finally:
            heartbeats.cancel()
            self._attended.remove(key)
            self._look_now.set()

    async def _see_through(self, key: str) -> End | None:
        claim, self._claimed = self._claimed, None
        if claim is None or claim.key != key:
            claim = await self._host.read(key)
        if claim.open:
            # The host refuses a start that comes long after that read, and so after this question.
            is_wanted = await self._is_wanted(key)
            claim = await (self._host.start(claim) if is_wanted else self._host.cancel(key))
        elif claim.run and not claim.run.result and not await self._is_wanted(key):
            claim = await self._host.cancel(key)  # As after a reset, which sends us here again.
        if claim.run and not claim.run.result:
            self._tell("run", f"{mission_of(key)}: {claim.run.run_id} is {claim.run.state}")
        while claim.run and not claim.run.result:
            claim = await self._host.read(key, wait=True)
        if not (claim.run and claim.run.result):
            return None
        self._say(f"{mission_of(key)}: {RunEnded.of(claim.run.result)}")
        end = End.of(claim.run.result)
        return end if len(encode(end)) <= MAX_OUTPUT_BYTES else replace(end, output=None)

    @activity.defn(name=missions.CANCEL)
    async def cancel(self, key: str) -> None:
        with suppress(Forgotten):  # `attend` reports that.
            await self._host.cancel(key)

    async def _is_wanted(self, key: str) -> bool:
        """Ask Temporal whether a claim's mission is open, is not cancelled, and is this claim's."""
        mission = await self._server.execution(mission_of(key))
        pin = mission.record.pin if mission and mission.is_wanted else None
        return pin is not None and pin.claim == key

    # Watching

    async def _watch_host(self) -> NoReturn:
        """Keep `_is_ready` true to the host, and cancel the runs that Temporal has dropped."""
        while True:
            self._look_now.clear()
            async with self._looking:
                try:
                    readiness = await self._host.readiness(as_worker=self._has_temporal)
                    obstacle, claims = readiness.obstacle, readiness.claims
                except RoboArcError as error:
                    obstacle, claims = self._member.explain(error), []
                is_ready = self._has_temporal and not obstacle
                (self._is_ready.set if is_ready else self._is_ready.clear)()
            if not (claims or obstacle == CLAIMED):
                self._tell("host", f"not ready: {obstacle}" if obstacle else "ready")
            for key in claims:
                await self._cancel_if_dropped(key)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._look_now.wait(), LOOK_S)

    async def _cancel_if_dropped(self, key: str) -> None:
        """Cancel a run whose mission was terminated, reset or deleted, which runs no code of it."""
        with suppress(RoboArcError):  # The next look tries again.
            if key not in self._attended and mission_of(key) and not await self._is_wanted(key):
                await self._host.cancel(key)
                self._tell("run", f"{mission_of(key)}: Temporal has dropped it, so it is cancelled")

    async def _watch_server(self) -> NoReturn:
        """Keep `_has_temporal` true to the link. Over a slow one, no start would be in time."""
        self._said["server"] = is_back = "Temporal answers again"
        too_slow = f"takes no mission: Temporal needs more than {FRESH_S:g} s to answer"
        while True:
            await asyncio.sleep(SERVER_CHECK_S if self._has_temporal else LOOK_S)
            asked_at = time.monotonic()
            try:
                await self._server.check()
                trouble = too_slow if time.monotonic() - asked_at > FRESH_S else None
            except NoTemporal as error:
                trouble = str(error)
            self._has_temporal = trouble is None
            self._tell("server", trouble or is_back)

    def _tell(self, topic: str, text: str) -> None:
        """Say a line, unless it was the last on its topic."""
        if self._said.get(topic) != text:
            self._said[topic] = text
            self._say(text)


async def _send_heartbeats() -> NoReturn:
    while True:
        await asyncio.sleep(HEARTBEAT_S)
        activity.heartbeat()
