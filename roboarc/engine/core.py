"""One tick of the engine, as a deterministic function of its inputs. There is no I/O here."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

from msgspec import Struct, field

from roboarc.contracts.behavior import Channel, Command, EngineAnswer, Pose
from roboarc.contracts.blocks import Block, SenseBlock
from roboarc.engine.admissions import Admissions
from roboarc.engine.catalog import LIBRARY
from roboarc.engine.commands import Commands, Obstacles
from roboarc.engine.firing import NoRuns, RuleFiring, Runs
from roboarc.engine.goto import GotoLane
from roboarc.engine.motors import Motors
from roboarc.engine.notes import TickNotes
from roboarc.engine.pat import PatSense
from roboarc.engine.perception import Perception
from roboarc.engine.playing import ActiveBehaviors
from roboarc.engine.rules import Inhibit, Rule, RuleSet
from roboarc.engine.targets import NEUTRAL, Surroundings, misses
from roboarc.robot.profile import BodyLimits, Reading
from roboarc.senses.board import Sensed


class TickInputs(Struct, kw_only=True, gc=False):
    """All that one tick is told about the world."""

    now: float
    """Seconds since the first tick. Every duration is measured on it."""
    ts: float
    """Unix time. It is used only to stamp blocks."""
    reading: Reading | None
    sensed: Sensed = field(default_factory=Sensed)
    commands: Sequence[tuple[str, Command]] = ()
    """The commands that have arrived since the last tick, each with its id."""
    held: Mapping[Channel, str] = field(default_factory=dict)
    """The workflow step that holds each channel, where one does."""
    quarantined: Set[Channel] = frozenset()
    stopped: bool = False
    standstill: str | None = None
    """Why only workflow steps may move the robot, if that is so."""
    goal_is_revoked: bool = False
    workflows: Runs = field(default_factory=NoRuns)


class TickOutputs(Struct, gc=False):
    """What one tick has decided."""

    pose: Pose
    driven: Set[Channel]
    blocks: list[Block]
    notices: list[str]
    fired: list[Rule]
    """The rules that fired. Their speech and their workflows are left to the caller."""
    answers: dict[str, EngineAnswer]
    """The answer to each command, by its id."""


class EngineCore:
    """The engine's state, and the `tick` that advances it.

    `period` is the time between ticks. With neither `rules` nor the base layer's `energy`, it moves
    nothing until it gets a command. `waiting_rules` is as in `RuleFiring`.
    """

    def __init__(
        self,
        limits: BodyLimits,
        period: float,
        rules: RuleSet | None = None,
        energy: float | None = None,
        waiting_rules: set[str] | None = None,
    ) -> None:
        self.limits = limits
        self.surroundings = Surroundings()
        self.notes = TickNotes()
        self.perception = Perception(self.surroundings)
        self.active = ActiveBehaviors(limits.channels, self.surroundings, self.notes)
        self.admissions = Admissions(self.active, self.surroundings, self.notes, energy)
        self.motors = Motors(limits, period)
        self.inputs = TickInputs(now=0, ts=0, reading=None)
        self.ownership: dict[Channel, str | None] = dict.fromkeys(limits.channels)
        self.displaced: set[Channel] = set()
        """The channels that a clean exit brings back to neutral."""
        self._lane = GotoLane(self.active, self.notes)
        self._commands = Commands(limits, self.active, self.admissions, self._lane, self.notes)
        self._waiting_rules = set() if waiting_rules is None else waiting_rules
        self._pats = PatSense()
        self._awake = rules is not None or energy is not None
        self._engaged: set[Channel] = set()  # Eased to neutral when no behavior wants them.
        self._parked: set[Channel] = set()  # Left where they are, until something takes them.
        self._retired = False
        self._last_exported: tuple[Any, ...] | None = None
        self.set_rules(rules or RuleSet())

    def set_rules(self, rules: RuleSet) -> None:
        """Put `rules` in force, with fresh timers and their own mode."""
        self.firing = RuleFiring(
            rules, self.active, self.surroundings, self.notes, self._waiting_rules
        )
        self.admissions.modes, self.admissions.mode = rules.modes, rules.active_mode

    def retire(self) -> None:
        """From now on start nothing, and drive only what workflow steps are still playing."""
        self._retired, self._awake = True, False
        self._engaged.clear()
        self._lane.drop_queued()
        self.active.evict_where(lambda playing: not playing.holder, "stopped")

    def go_home(self) -> None:
        """Start to ease the channels that the engine has moved back to neutral."""
        self._engaged |= self.displaced

    def is_home(self) -> bool:
        """Return whether each driven channel was sent to neutral and is measured there."""
        reading, driven = self.inputs.reading, self.motors.driven
        if reading is None or not reading.obeys:
            return True  # There is nothing to wait for.
        home = {channel: NEUTRAL[channel] for channel in driven}
        landed = self.motors.has_sent(home) and reading.in_flight.isdisjoint(home)
        return landed and not misses(reading.pose, home, self.limits.tolerance)

    def tick(self, inputs: TickInputs) -> TickOutputs:
        """Sense, work out the setpoints, fire the rules, and carry out the commands."""
        self.inputs = inputs
        self.surroundings.now, self.notes.ts = inputs.now, inputs.ts
        self.notes.tick += 1
        if inputs.stopped:
            self._stop_all()
        elif inputs.standstill:
            self._lane.drop_queued()
            self.active.evict_where(lambda playing: not playing.holder, "inhibited")
        if inputs.goal_is_revoked:
            self._revoke_goal()
        self._sense()
        # Composing comes first, so that a behavior which ends now may be admitted again now.
        self._compose()
        fired = [] if self._retired else self._fire_rules()
        answers = self._execute_commands() if inputs.commands else {}
        self._lane.advance(self.ownership, self.motors.pose)
        self._export_senses()
        if not (inputs.stopped or inputs.standstill or self._retired):
            self.admissions.maintain()
        return TickOutputs(self.motors.pose, self.motors.driven, *self.notes.take(), fired, answers)

    def _stop_all(self) -> None:
        self._lane.drop_queued()
        self.active.evict_where(lambda playing: True, "stop-all")
        self.admissions.clear_goal()
        self.displaced.clear()

    def _revoke_goal(self) -> None:
        """Clear the goal, and leave its channels where they are."""
        if goal := self.admissions.standing().goal:
            self._parked.update(LIBRARY[goal.name].channels)
            self.admissions.clear_goal()

    def _sense(self) -> None:
        inputs, motors, reading = self.inputs, self.motors, self.inputs.reading
        felt = None
        if self.limits.feels_pats:
            commanded = (
                motors.pose if reading and reading.obeys and "head" in motors.driven else None
            )
            felt = self._pats.feel(
                inputs.now, inputs.ts, commanded, reading.pose if reading else None
            )
            self.surroundings.pat_state = self._pats.state
        body = reading.senses if reading else None
        self.perception.sense(inputs.sensed, body, felt, motors.moving, self.firing.rules.names)

    def _compose(self) -> None:
        """Give each channel to a behavior, ease it to neutral, or leave it undriven."""
        inputs = self.inputs
        holders = {
            channel: inputs.held.get(channel)
            for channel in self.limits.channels
            if inputs.reading and not inputs.stopped and channel not in inputs.quarantined
            if channel in inputs.held or not inputs.standstill
        }
        winners = self.active.compose(holders)
        resting = []
        for channel in self.limits.channels:
            holder = inputs.held.get(channel)
            self.ownership[channel] = holder
            if holder or channel in winners:
                self._parked.discard(channel)
            if holder or channel not in holders or channel in self._parked:
                # Whatever stopped it here, it stays there until something asks for it again.
                self._engaged.discard(channel)
                self.displaced.discard(channel)
            elif channel in winners:
                self.ownership[channel] = winners[channel][0].id
                self._engaged.add(channel)
                self.displaced.add(channel)
            elif self._awake or channel in self._engaged:
                resting.append(channel)
                self.displaced.add(channel)
        self.motors.move(winners, resting, inputs.reading)

    def _fire_rules(self) -> list[Rule]:
        inputs, fired = self.inputs, []
        for rule in self.firing.fire(
            self.admissions.inhibitions, inputs.workflows, inputs.stopped, bool(inputs.standstill)
        ):
            fired.append(rule)
            if isinstance(rule, Inhibit):
                self.active.inhibit(frozenset(rule.disable))
            elif rule.run:
                self.admissions.react(rule, LIBRARY[rule.run])
        self.admissions.disabled_by_rules = self.firing.disabled
        return fired

    def _execute_commands(self) -> dict[str, EngineAnswer]:
        inputs, to_all = self.inputs, None
        if inputs.stopped:
            to_all = "A stop-all is latched. Resume the robot first."
        elif self._retired:
            to_all = "The engine is shutting down."
        by_channel = {
            **{c: "the link to the robot is down" for c in self.ownership if not inputs.reading},
            **{c: f"the workflow step {holder} holds it" for c, holder in inputs.held.items()},
            **dict.fromkeys(inputs.quarantined, "it is quarantined until an operator releases it"),
        }
        obstacles = Obstacles(to_all, inputs.standstill, by_channel)
        before = self.active.playing.copy()
        answers = {
            key: self._commands.execute(key, each, obstacles) for key, each in inputs.commands
        }
        for playing in before:
            if playing.ending == "stopped":  # A person stopped it, so no rule may restart it yet.
                self.firing.wait_to_clear(playing.name)
        return answers

    def _export_senses(self) -> None:
        """Write a sense block if anything in it has changed."""
        senses, touch = self.surroundings.senses, self.surroundings.pat_state
        sensed = senses.doa, senses.speech, senses.rms, senses.pat, senses.face
        flags = senses.frame_available, senses.name_mentioned
        # A change of the pat state's two timestamps alone is not worth a block.
        felt = touch.availability, touch.phase, touch.touch_type, touch.level, touch.yaw_deg
        if (exported := (sensed, flags, felt, touch.blocked_reason)) != self._last_exported:
            self._last_exported, notes = exported, self.notes
            notes.blocks.append(SenseBlock(notes.ts, notes.tick, *sensed, *flags, touch))
