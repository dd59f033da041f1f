"""Decides whether the robot has stopped, and what is alarming. Nothing else does."""

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio
from msgspec.structs import replace

from roboarc.contracts.announcements import Latched
from roboarc.contracts.base import encode
from roboarc.contracts.status import HEADLINES, WHOLE_ROBOT, Alarm, Status, Verdict
from roboarc.errors import Stopped
from roboarc.execution.services import RunServices
from roboarc.execution.stop_all import StopAll
from roboarc.senses.interlocks import Interlocks

KEPT_ENTRIES = 16
ENTRY_INTERVAL_S = 0.02  # However fast a sensor flaps, the log is not flooded.
SPEECH = "speech"  # The host's own speaker. It is a resource, but it moves nothing.

_NOT_CONFIRMED = HEADLINES["unconfirmed"]


class StatusKeeper:
    """Works out the host's `Status` from the arbiter's state, whenever it is asked.

    Make it after the store has restored the latch, since it looks there for a crash.
    """

    def __init__(
        self,
        services: RunServices,
        stop_all: StopAll,
        interlocks: Interlocks,
        channels: Sequence[str],
    ) -> None:
        self._services = services
        self._arbiter = services.arbiter
        self._stop_all = stop_all
        self._interlocks = interlocks
        self._changed = trio.Event()
        self._motion_at_the_end: list[Alarm] | None = None
        self._caveat = next(
            (each.caveat for each in services.profile.capabilities if each.caveat), None
        )
        unmeasured = {
            name
            for each in services.robot_capabilities
            if not each.stops
            for name in each.all_resources or [WHOLE_ROBOT]
        } - {SPEECH, *channels, *services.profile.rest_sensors, *services.profile.motionless}
        self._unmeasured = unmeasured - {WHOLE_ROBOT}
        has_crashed = any(each.cause == "crash" for each in self._arbiter.latched.causes)
        if has_crashed and WHOLE_ROBOT not in self._arbiter.vouched:
            self._arbiter.unseen.update(unmeasured)

    def now(self) -> Status:
        """Return the status at this instant."""
        if self._motion_at_the_end is None:
            self._services.senses.catch_up()
        arbiter, verdict, detail = self._arbiter, None, ""
        alarms = self._quarantine_alarms()
        if arbiter.stopped:
            verdict, detail, alarms = self._judge(alarms)
        return Status(
            ts=arbiter.stamps.now(),
            stopped=arbiter.stopped,
            verdict=verdict,
            headline=HEADLINES[verdict] if verdict else "",
            detail=detail,
            causes=self._causes(),
            resume_refusal=self._resume_refusal(),
            standstill=None if arbiter.stopped else arbiter.standstill.reason,
            alarms=alarms,
            operator_may_resume=verdict in ("confirmed", "reported") and self._is_routine(),
            log_id=self._services.log.id,
        )

    async def settled(self) -> Status:
        """Wait until the verdict is not `requested`, and return the status."""
        while (status := self.now()).verdict == "requested":
            await self.may_have_changed()
        return status

    async def close(self) -> None:
        """Wait for the verdict, and keep it from changing when the robot's sensors close."""
        await self.settled()
        self._motion_at_the_end = self._motion_alarms()

    @asynccontextmanager
    async def publishing(self) -> AsyncIterator[None]:
        """Within the block, add the status to the log whenever it changes."""
        sensors = self._services.profile.rest_sensors.values()
        with (
            self._services.senses.listening(set(sensors), self.note_reading),
            self._interlocks.watching(self.note_reading),
        ):
            async with trio.open_nursery() as nursery:
                await nursery.start(self._publish)
                yield
                nursery.cancel_scope.cancel()

    # The verdict

    def _judge(self, quarantined: list[Alarm]) -> tuple[Verdict, str, list[Alarm]]:
        """Return the verdict of the stop-all, what it rests on, and all the alarms."""
        stop_all, motion = self._stop_all, self._motion_alarms()
        may_be_braking = trio.current_time() < stop_all.braking_until
        may_yet_stop = may_be_braking and bool(motion or (quarantined and stop_all.asked_again))
        alarms = quarantined if may_be_braking else quarantined + motion
        if stop_all.is_at_work or may_yet_stop or (not alarms and self._awaits_a_reading()):
            return "requested", "The robot has not yet been seen at rest.", alarms
        if alarms := alarms + self._crash_alarms():
            return "unconfirmed", "The robot may still be moving.", alarms
        if vouched := self._arbiter.vouched:
            words = (f"{by} released {_listed({name})}" for name, by in vouched.items())
            return "released", f"Rest was not measured: {'; '.join(words)}.", []
        if self._caveat:
            return "reported", self._caveat, []
        if parts := self._out_of_sight():
            blind = f"But nothing here has seen whether anything else moves {_listed(parts)}."
            return "reported", f"The driver says that RoboArc's own work has ended. {blind}", []
        return "confirmed", "The robot was seen at rest.", []

    def _awaits_a_reading(self) -> bool:
        """Return whether a rest sensor has yet to report since the stop, or to fall silent."""
        senses, began_at = self._services.senses, self._stop_all.began_at
        is_fresh = all(senses.reported_since(name, began_at) for name in senses.rest_sensors)
        return not is_fresh and self._motion_at_the_end is None

    def _out_of_sight(self) -> set[str]:
        """Return the parts that something else could be moving, unknown to this stop-all."""
        if self._services.profile.simulated:
            return set()
        called = self._stop_all.stops.values() if self._stop_all.reaches_the_robot else ()
        return self._unmeasured.difference(*called)

    def _crash_alarms(self) -> list[Alarm]:
        if not (unseen := self._arbiter.unseen):
            return []
        parts = _listed(unseen - {WHOLE_ROBOT} or unseen)
        text = f"The last host crashed, and nothing has seen {parts} at rest since."
        return [Alarm("crash", _NOT_CONFIRMED, text, release=WHOLE_ROBOT)]

    def _quarantine_alarms(self) -> list[Alarm]:
        return [
            Alarm(
                f"quarantine:{name}",
                _NOT_CONFIRMED,
                f"{'The robot' if name == WHOLE_ROBOT else name} may still be moving."
                f" {causes[0].in_words}",
                release=name,
            )
            for name, causes in sorted(self._arbiter.quarantines().items())
        ]

    def _motion_alarms(self) -> list[Alarm]:
        if self._motion_at_the_end is not None:
            return self._motion_at_the_end
        texts = {name: f"{name} has not been measured at rest." for name in self._arbiter.unsettled}
        for name, sense in self._services.profile.rest_sensors.items():
            if (is_moving := self._services.senses.value(sense)) is None:
                texts[name] = f"{name} may be moving: its rest sensor, {sense}, is silent."
            elif is_moving:
                texts[name] = f"{name} is measured to be moving."
        return [Alarm(f"motion:{name}", _NOT_CONFIRMED, texts[name]) for name in sorted(texts)]

    # The latch

    def _causes(self) -> list[str]:
        if not (causes := self._arbiter.latched.causes):
            return []
        failing = {
            each.id: each.breach.message for each in self._interlocks.states() if each.breach
        }
        return list(dict.fromkeys(_describe(cause, failing) for cause in causes))

    def _is_routine(self) -> bool:
        """Return whether interlocks alone have set the latch, and found the robot at rest."""
        latched = self._arbiter.latched
        return all(each.interlock for each in latched.causes) and not latched.interrupted_motion

    def _resume_refusal(self) -> str | None:
        try:
            if self._arbiter.stopped:
                self._arbiter.latched.check_resume()
        except Stopped as refusal:
            return str(refusal)
        return None

    # Telling of changes

    def note_change(self) -> None:
        """Wake whoever waits for the status to change."""
        changed, self._changed = self._changed, trio.Event()
        changed.set()

    def note_reading(self) -> None:
        """Note a new reading. Readings change the status only while the latch is set."""
        if self._arbiter.stopped:
            self.note_change()

    async def may_have_changed(self) -> None:
        """Wait until the status may differ from what it is now."""
        braking_until = self._stop_all.braking_until
        with trio.move_on_at(braking_until if braking_until > trio.current_time() else math.inf):
            await self._changed.wait()

    async def _publish(self, task_status: trio.TaskStatus[None]) -> None:
        """Append the status to the log at each change, and a notice for each new alarm."""
        entries, last = self._services.log.stream(limit=KEPT_ENTRIES), None
        task_status.started()
        while True:
            status = self.now()
            is_same = last is not None and replace(status, ts=last.ts) == last
            # A further stop or pause changes no word, but screens need a `ts` that follows it.
            if last and is_same and self._arbiter.stamps.last_mark < last.ts:
                await self.may_have_changed()
                continue
            entries.append("status", encode(status))
            for alarm in status.alarms:  # A quarantine has been announced already.
                if not alarm.id.startswith("quarantine:") and not (last and alarm in last.alarms):
                    self._services.log.notify(f"alarm: {alarm.text}")
            last = status
            await trio.sleep(ENTRY_INTERVAL_S)


def _describe(cause: Latched, failing: dict[str, str]) -> str:
    """Word a cause of the latch as it stands now. `failing` says why interlocks do not hold."""
    if cause.interlock in failing:
        return f"Interlock {cause.interlock!r} does not hold: {failing[cause.interlock]}."
    if cause.interlock:
        return f"Interlock {cause.interlock!r} tripped, and holds again."
    if cause.cause == "crash":
        return "The last host ended uncleanly."
    reason = f": {cause.reason.rstrip('.')}" if cause.reason else ""
    return f"Asked for by {cause.by}{reason}."


def _listed(resources: set[str]) -> str:
    return ", ".join("the robot" if name == WHOLE_ROBOT else name for name in sorted(resources))
