"""The engine's task: it gathers each tick's inputs, runs the core, and carries out the outputs."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import trio
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.contracts.announcements import Latched
from roboarc.contracts.behavior import (
    Command,
    DeclareGoal,
    EngineAnswer,
    EngineState,
    Goal,
    Goto,
    RulesSummary,
)
from roboarc.contracts.senses import SenseReport
from roboarc.contracts.workflow import Workflow
from roboarc.engine.core import EngineCore, TickInputs
from roboarc.engine.firing import Runs
from roboarc.engine.options import EngineOptions
from roboarc.engine.perception import given_fields
from roboarc.engine.reporter import Reporter
from roboarc.engine.rest import BodyRest
from roboarc.engine.rule_files import WorkflowLoader, futility_warnings
from roboarc.engine.rules import Inhibit, React, Rule, RuleSet
from roboarc.engine.speech import Speaker
from roboarc.engine.step_motion import StepMotion
from roboarc.engine.targets import Params, Surroundings
from roboarc.engine.ticker import Ticker
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.robot.profile import Body, BodyLimits, Reading
from roboarc.senses.board import SenseBoard
from roboarc.support.clock import is_virtual, unix_time
from roboarc.support.tasks import in_a_polite_thread

MAX_WAITING = 256
"""How many commands one tick takes. More are refused."""
LONGEST_SETTLE_S = 4.0

_Found = TypeVar("_Found")


class Workflows(Runs, Protocol):
    """How rules start and cancel the host's runs."""

    def start(self, rule: React, workflow: Workflow, surroundings: Surroundings) -> None: ...
    def cancel(self, rule: Inhibit) -> None: ...


@dataclass(eq=False)
class _Waiter(Generic[_Found]):
    test: Callable[[], _Found | None]
    woken: trio.Event = field(default_factory=trio.Event)
    found: _Found | None = None

    def check(self) -> None:
        if not self.found:
            self.found = self.test()
        if self.found:
            self.woken.set()


class Engine:
    """The behavior engine of a host. Use it from the Trio thread only."""

    def __init__(
        self,
        body: Body,
        senses: SenseBoard,
        log: EventLog,
        arbiter: Arbiter,
        speaker: Speaker,
        options: EngineOptions,
    ) -> None:
        self._body = body
        self._senses = senses
        self._log = log
        self._arbiter = arbiter
        self._speaker = speaker
        self._options = options
        self._recording = options.senses
        self._ticker = Ticker(options.hz)
        self.core = EngineCore(
            body.limits,
            self._ticker.period,
            options.rules.rules if options.rules else None,
            options.energy if options.alive else None,
            arbiter.standstill.waiting_rules,
        )
        self._reporter = Reporter(log, self.core, options.rules, self._ticker)
        self.blocks = self._reporter.blocks
        self.utterances = speaker.utterances
        self.finished = trio.Event()
        """Set at `max_ticks` or `max_seconds`."""
        self.ticks = 0
        """The number of ticks before `finished` was set."""
        self.on_tick: list[Callable[[float], None]] = []
        """Each is called after a tick, with the seconds by which it began late."""
        self._commands: list[tuple[str, Command]] = []
        self._command_numbers = itertools.count(1)
        self._answers: dict[str, EngineAnswer] = {}
        self._waiters: list[_Waiter[Any]] = []
        self._stops_seen = arbiter.stops
        self._rest = BodyRest(body.limits, arbiter.unsettled)
        self._revocable: tuple[Goal | None, Callable[[], bool]] | None = None
        self._reloading = trio.Lock()
        self._has_stopped = False
        self._is_replay = is_virtual() and (options.max_ticks, options.max_seconds) != (None, None)
        arbiter.latched.on_stop.append(self._note_interrupted_motion)
        self._warn_of_rules()

    def _note_interrupted_motion(self, stop: Latched) -> None:
        if any(each.channels and not each.played_out for each in self.core.active.playing):
            self._arbiter.latched.interrupted_motion = True

    def state(self) -> EngineState:
        return self._reporter.state()

    def report(self, senses: SenseReport) -> None:
        """Take readings of the body's senses from outside."""
        self._senses.report(given_fields(senses))

    @property
    def limits(self) -> BodyLimits:
        return self.core.limits

    @property
    def now(self) -> float:
        """The time of the latest tick, in seconds since the first."""
        return self._ticker.now

    @property
    def missed_ticks(self) -> int:
        return self._ticker.missed

    @property
    def reading(self) -> Reading | None:
        """What the body measured for the latest tick, or None if its link was down."""
        return self.core.inputs.reading

    def play(
        self, run_id: str, node_id: str, name: str, params: Params, duration: float | None
    ) -> StepMotion:
        """Play a behavior for a workflow step, ending at neutral. Raises `RoboArcError`."""
        holder = self._holder_label(run_id, node_id)
        return StepMotion.of_behavior(self.core, holder, node_id, name, params, duration)

    def goto(self, run_id: str, node_id: str, goto: Goto) -> StepMotion:
        """Move to a pose for a workflow step. Raises `RoboArcError`."""
        return StepMotion.of_goto(self.core, self._holder_label(run_id, node_id), node_id, goto)

    def warn_if_never_sensed(self, field: str, node_id: str) -> None:
        """Warn if a step waits for a sense that nothing on this host can report."""
        sources = self.core.perception.sources(link_up=True)
        recorded = self._recording and self._recording.has(field)
        if not (self._options.takes_posts or recorded or sources[field].available):
            self._log.notify(
                f"warning: step {node_id!r} waits on {field!r}, which nothing here reports. Replay "
                "it with --senses FILE, or run on `roboarc serve` and post it."
            )

    async def ask(self, command: Command) -> EngineAnswer:
        """Have the next tick carry out `command`, and return its answer.

        The command is carried out even if the caller is cancelled meanwhile.
        """
        if len(self._commands) >= MAX_WAITING:
            raise RoboArcError(
                f"The engine takes at most {MAX_WAITING} of these a tick. Slow down."
            )
        command_id = f"cmd-{next(self._command_numbers)}"
        self._commands.append((command_id, command))
        return await self.until(lambda: self._answers[command_id])

    async def declare(self, goal: DeclareGoal, is_revoked: Callable[[], bool]) -> EngineAnswer:
        """Declare a goal for a workflow step. It is dropped as soon as `is_revoked()` is true."""
        answer = await self.ask(goal)
        if answer["ok"]:
            self._revocable = self.core.admissions.standing().goal, is_revoked
        return answer

    async def reload(self) -> RulesSummary:
        """Read the rules file again. If it is bad, raise and keep the last good rules."""
        rulebook = self._options.rules
        if rulebook is None:
            raise RoboArcError("This host was started without --rules, so it has none to reload.")
        with trio.CancelScope(shield=True):  # A client that hangs up must not leave it half done.
            async with self._reloading:
                try:
                    await in_a_polite_thread(rulebook.load)
                except RoboArcError as error:
                    self._log.notify(f"the last good rules stay in force: {error}")
                    raise
                self.core.set_rules(rulebook.rules)
        self._warn_of_rules()
        return rulebook.summary()

    async def reload_workflows(self, load: WorkflowLoader) -> None:
        """Read again the workflows that rules start. If one is bad, raise and change none.

        Unlike `reload`, this keeps the rules, their timers and the mode, so nothing fires anew.
        """
        async with self._reloading:
            firing, rulebook = self.core.firing, self._options.rules
            if rulebook and firing.rules.workflows:
                folder = Path(rulebook.summary().path or "").parent
                firing.rules = await in_a_polite_thread(
                    lambda: _reread(firing.rules, folder, load), may_hang=True
                )

    async def until(self, test: Callable[[], _Found | None]) -> _Found:
        """Call `test` at the end of every tick, and return its first true result.

        Raises `RoboArcError` if the engine stops first.
        """
        waiter = _Waiter(test)
        if not self._has_stopped:
            self._waiters.append(waiter)
            try:
                await waiter.woken.wait()
            finally:
                self._waiters.remove(waiter)
        if not waiter.found:
            raise RoboArcError("The behavior engine has stopped.")
        return waiter.found

    def start(self, nursery: trio.Nursery, workflows: Workflows) -> None:
        """Do the first tick now, and the others until `nursery` is cancelled."""
        self._ticker.start()
        nursery.start_soon(self._keep_ticking, nursery, workflows)
        self._tick(nursery, workflows)
        self._arbiter.latched.on_stop.append(lambda _: self._rest.begin(self.reading))
        if self._arbiter.stopped:
            self._rest.begin(self.reading)

    async def wind_down(self) -> None:
        """End every behavior, then ease to neutral unless a stop-all forbids it."""
        if not self.finished.is_set():
            await self.until(lambda: True)  # One more tick carries out a pending stop-all.
            self._finish()
        if self._options.settle:
            self.core.go_home()
            with trio.move_on_after(LONGEST_SETTLE_S):
                await self.until(self.core.is_home)

    async def _keep_ticking(self, voices: trio.Nursery, workflows: Workflows) -> None:
        try:
            while True:
                await (self._ticker.jump() if self._may_jump(workflows) else self._ticker.wait())
                self._tick(voices, workflows)
                for watcher in self.on_tick:
                    watcher(self._ticker.lateness)
        finally:
            self._has_stopped = True
            for waiter in self._waiters:
                waiter.woken.set()
            self._body.command(self.core.motors.pose, frozenset())

    def _may_jump(self, workflows: Workflows) -> bool:
        """Return whether this is a replay in which nothing waits on the next tick."""
        return self._is_replay and not (
            self._waiters or self.finished.is_set() or workflows.running()
        )

    def _tick(self, voices: trio.Nursery, workflows: Workflows) -> None:
        for readings in self._recording.due(self._tick_ends()) if self._recording else ():
            self._senses.replay(readings)
        inputs = self._gather(workflows)
        outputs = self.core.tick(inputs)
        self._body.command(outputs.pose, outputs.driven)
        self._senses.perceive(self.core.surroundings.senses)
        self._rest.note_driven(outputs.driven)
        if inputs.stopped:
            self._speaker.cancel_remarks()
            if self._rest.look(inputs.reading, inputs.now):
                self._arbiter.note_change()
        for rule in outputs.fired:
            self._act_on(rule, voices, workflows)
        for notice in outputs.notices:
            self._log.notify(notice)
        if not self.finished.is_set():
            self.ticks += 1
            self._reporter.report_tick(outputs.blocks)
            if self._is_last_tick():
                self._finish()
        self._answers = outputs.answers
        for waiter in self._waiters:
            waiter.check()

    def _gather(self, workflows: Workflows) -> TickInputs:
        ticker, arbiter, channels = self._ticker, self._arbiter, self.core.limits.channels
        inputs = TickInputs(
            now=ticker.now,
            ts=round(self._stamp(), 6),
            reading=_if_usable(self._body.read()),
            sensed=self._senses.take_for_tick(),
            commands=self._commands,
            held={
                channel: self._holder_label(owner.run_id, owner.node_id)
                for channel in channels
                if (owner := arbiter.holder(channel))
            },
            quarantined=set(filter(arbiter.is_quarantined, channels)),
            stopped=arbiter.stopped or arbiter.stops != self._stops_seen,
            standstill=arbiter.standstill.reason,
            goal_is_revoked=self._goal_is_revoked(),
            workflows=workflows,
        )
        self._commands, self._stops_seen = [], arbiter.stops
        return inputs

    def _goal_is_revoked(self) -> bool:
        """Return True, once, when the step that declared the standing goal has been revoked."""
        if self._revocable is None or not self._revocable[1]():
            return False
        (goal, _), self._revocable = self._revocable, None
        return goal is self.core.admissions.standing().goal

    def _holder_label(self, run_id: str, node_id: str) -> str:
        """Return the name of a workflow step as the owner of a channel."""
        # A run's id is random, and a replay must be the same each time.
        return f"{'replay' if self._is_replay else run_id}/{node_id}"

    def _stamp(self) -> float:
        if self._is_replay and self._recording:  # Then two replays can be compared with diff.
            return self._recording.began_at + self._ticker.now
        return unix_time() - self._ticker.since_tick()

    def _act_on(self, rule: Rule, voices: trio.Nursery, workflows: Workflows) -> None:
        if isinstance(rule, Inhibit):
            workflows.cancel(rule)
            return
        if rule.say:
            self._speaker.remark(rule.say, f"rule:{rule.id}", voices)
        if workflow := self.core.firing.rules.workflows.get(rule.id):
            workflows.start(rule, workflow, self.core.surroundings)

    def _tick_ends(self) -> float:
        """Return the time halfway to the next tick. A recorded line goes to the nearest tick."""
        return self._ticker.now + self._ticker.period / 2

    def _is_last_tick(self) -> bool:
        ticks, seconds = self._options.max_ticks, self._options.max_seconds
        return self.ticks == ticks or (seconds is not None and seconds < self._tick_ends())

    def _finish(self) -> None:
        # Ticks go on, unreported, for as long as workflows have moves to stop.
        self._reporter.report_state()
        self.core.retire()
        self.finished.set()

    def _warn_of_rules(self) -> None:
        rules = self.core.firing.rules
        unrecorded = self._recording.warnings(rules) if self._recording else ()
        for warning in (*futility_warnings(rules), *unrecorded):
            self._log.notify(warning)


def _reread(rules: RuleSet, folder: Path, load: WorkflowLoader) -> RuleSet:
    """Return the rules with their workflows as the files have them now. Raises `RoboArcError`."""
    workflows = {}
    for rule in rules.rules:
        if isinstance(rule, React) and rule.workflow:
            path, known_as = folder / rule.workflow, rules.started_by(rule)
            workflows[rule.id] = load(path, rule.inputs)
            if workflows[rule.id].id != known_as:  # Rules tell their runs apart by that id.
                raise RoboArcError(
                    f"{path}: rule {rule.id!r} knows this workflow as {known_as!r}. To give it"
                    " another id, run `roboarc behavior reload` first."
                )
    return replace(rules, workflows=workflows)


def _if_usable(reading: Reading | None) -> Reading | None:
    """Return the reading, or None if its pose is not finite: setpoints start from that pose."""
    return reading if reading and math.isfinite(sum(reading.pose.values())) else None
