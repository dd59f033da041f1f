"""Draws a life: a robot, its workflows and rules, and all that happens to it, as plain data."""

from dataclasses import dataclass
from itertools import count
from random import Random

from roboarc import Disposition
from tests.helpers.fake_robot import NEVER, Script
from tests.helpers.porter import checkpoint
from tests.helpers.workflows import ask, document, ensure, group, step, wait
from tests.senses.robots import guard

PARTS = ("base", "arm")  # A pause may stop a step of the base, but not one of the arm.
RESTARTS = ("crash", "exit", "sigterm")
ALL = "all"  # In place of a choice among runs.
NOBODY_NEAR = {"field": "near", "op": "is_false"}
# Few and round, so that things often fall on the same instant. Eighths are exact in binary.
GAPS_S = (0, 0, 0.125, 0.125, 0.25, 0.25, 0.5, 1)
WORK_S = (0.25, 0.5, 1, 1, 2, 3)


@dataclass(frozen=True)
class Part:
    has_stop: bool
    sensor: str | None  # When it dies, one that "ages" falls silent, and one that "tells" says so.


@dataclass(frozen=True)
class Quirks:
    """How the driver misbehaves in one call."""

    script: Script
    raises_once: bool = False  # The first cancel request raises, and stops nothing.
    keeps_watching: bool = False


@dataclass(frozen=True)
class Engine:
    hz: float | None  # With None the host is opened as `open_runtime` does it.
    body_lag_s: float | None  # With None there is no body.
    alive: bool
    rules: dict  # By the sense that each tests, which is also its id: its other keys.


@dataclass(frozen=True)
class Happening:
    """One thing that a person or the world does, at a time in seconds."""

    at: float
    kind: str
    what: object = None  # Where a person chooses among runs or alarms, the index of the choice.
    late_s: float = 0  # From the press until the request arrives.
    turns: int = 0  # Of Trio's scheduler, so that it can fall between two acts of the host.


@dataclass(frozen=True)
class Life:
    """One robot, its workflows and its rules, and all that will happen to it across restarts."""

    seed: int
    parts: dict[str, Part]
    has_interlock: bool
    has_caveat: bool
    engine: Engine | None
    cleanup_ms: int
    documents: dict[str, dict]  # By workflow id.
    quirks: dict[str, Quirks]  # By node id.
    stop_quirks: list[Quirks]  # For the calls of stop capabilities, in turn.
    answers_s: float
    idle: str | None  # The workflow for when the robot has run out of work.
    happenings: list[Happening]

    @property
    def has_body(self):
        return self.engine is not None and self.engine.body_lag_s is not None

    @property
    def rules(self):
        return self.engine.rules if self.engine else {}


class Dice(Random):
    def one_in(self, odds):
        return self.random() * odds < 1

    def rarely(self, value, usual, odds):
        return value if self.one_in(odds) else usual

    def gap(self):
        return self.choice(GAPS_S)

    def lag(self):
        return self.rarely(self.rarely(NEVER, self.gap(), 4), 0, 6)


def draw_life(seed):
    dice = Dice(seed)
    parts = {
        name: Part(not dice.one_in(4), dice.choice([None, None, "ages", "tells"])) for name in PARTS
    }
    engine = _draw_engine(dice, parts) if dice.one_in(2.5) else None
    has_body = engine is not None and engine.body_lag_s is not None
    workflows = _Workflows(dice, parts, has_body)
    documents = {name: workflows.draw(name) for name in ("errand", "chore")}
    for name in workflows.stoppable:
        stop = step(f"stop-{name}", f"stop.{name}")
        documents[f"stop-{name}"] = document(stop, dice.choice([1, 3]), id=f"stop-{name}")
    life = Life(
        seed=seed,
        parts=parts,
        has_interlock=dice.one_in(3),
        has_caveat=dice.one_in(12),
        engine=engine,
        cleanup_ms=1000 if has_body else dice.choice([250, 500, 1000]),  # Slow ticks see rest late.
        documents=documents,
        quirks=workflows.quirks,
        stop_quirks=[_draw_stop_quirks(dice) for _ in range(3)],
        answers_s=dice.choice([*WORK_S, NEVER]),
        idle=dice.rarely("chore", None, 2),
        happenings=[],
    )
    life.happenings.extend(sorted(_draw_happenings(dice, life), key=lambda each: each.at))
    return life


def _draw_engine(dice, parts):
    body_lag_s = dice.rarely(None, dice.choice([0, 0.25, 0.75]), 3)
    if body_lag_s is not None and dice.one_in(25):  # Rarely, for it ticks at 50 Hz.
        return Engine(None, body_lag_s, alive=False, rules={})
    rules = {
        "called": {"workflow": "chore", "queue": not dice.one_in(3)},
        "loud": {"cancel": ["chore"]},
    }
    if parts["base"].has_stop and dice.one_in(2):
        rules["bumped"] = {"workflow": "stop-base"}
    if body_lag_s is not None:
        rules["waved_at"] = {"run": "nod", "duration_s": 2}
    for keys in rules.values():
        keys.update(cooldown_s=dice.choice([0, 0.5, 5]), hysteresis=dice.rarely(1, 0, 4))
    alive = body_lag_s is not None and dice.one_in(6)
    return Engine(4, body_lag_s, alive, dice.rarely({}, rules, 5))


def _draw_quirks(dice):
    script = Script(
        start_s=dice.lag(),
        start_raises=dice.one_in(30),
        work_s=dice.rarely(NEVER, dice.choice(WORK_S), 4),
        ends_as=dice.rarely("failure", "success", 8),
        result_lag_s=dice.lag(),
        result_raises_after_s=dice.rarely(dice.gap(), NEVER, 15),
        cancel_s=dice.lag(),
        cancel_answer=dice.rarely(Disposition.UNSUPPORTED, Disposition.ACCEPTED, 10),
        stop_s=dice.rarely(NEVER, dice.gap() / 2, 10),
        fails_braking=dice.one_in(10),
        detach_s=dice.lag(),
        detach_confirms=dice.one_in(4),
    )
    return Quirks(script, raises_once=dice.one_in(8), keeps_watching=dice.one_in(3))


def _draw_stop_quirks(dice):
    script = Script(
        start_s=dice.rarely(dice.lag(), 0, 2),
        start_raises=dice.one_in(25),
        work_s=dice.rarely(NEVER, dice.gap() / 2, 12),
        ends_as=dice.rarely("failure", "success", 10),
    )
    return Quirks(script)


class _Workflows:
    """Draws a life's workflows. They have no loops, so a node runs again only after making way."""

    def __init__(self, dice, parts, has_body):
        self.dice, self.has_body, self.ids = dice, has_body, count()
        self.stoppable = [name for name, part in parts.items() if part.has_stop]
        self.quirks = {}

    def draw(self, name):
        """Draw a workflow. At least one step is a move, so it is never a stop workflow."""
        dice = self.dice
        self.version = dice.choice([2, 3, 3, 3])
        free = [*PARTS, "head"] if self.has_body else list(PARTS)
        moves = len(self.quirks)
        has_checkpoints = self.version == 3 and dice.one_in(2)
        root = self.node(dice.choice([1, 2, 2]), free, has_checkpoints)
        if len(self.quirks) == moves:
            root = group(self.name(), "sequence", root, self.move(dice.choice(PARTS)))
        top = {}
        if self.version == 3 and dice.one_in(6 if has_checkpoints else 2):  # So that steps compete.
            top["holds"] = dice.choice([[], [], ["base"], ["arm"]])
        if self.version == 3 and dice.one_in(8):
            top["start_when"] = NOBODY_NEAR
        return document(root, self.version, id=name, **top)

    def name(self):
        return f"n{next(self.ids)}"

    def node(self, depth, free, has_checkpoints=False):
        drawn = self.plain_node(depth, free, has_checkpoints)
        if not has_checkpoints or self.dice.one_in(3):
            return drawn
        on_return = {"on_return": self.leaf(free)} if self.dice.one_in(4) else {}
        drive = [self.move("base")] if self.dice.one_in(1.5) else []
        return group(self.name(), "sequence", checkpoint(self.name(), **on_return), *drive, drawn)

    def plain_node(self, depth, free, has_checkpoints):
        dice = self.dice
        if depth == 0 or dice.one_in(5):
            return self.leaf(free)
        kinds = ["sequence", "ensure", "ensure", dice.choice(["parallel_all", "race"])]
        kind = dice.choice([*kinds, "guard", "guard"] if self.version == 3 else kinds)

        def child():
            return self.node(depth - 1, free, has_checkpoints)

        match kind:
            case "sequence":
                return group(self.name(), kind, child(), child())
            case "ensure":
                return ensure(self.name(), child(), self.cleanup(free), timeout_ms=2000)
            case "guard" if self.has_body and dice.one_in(2):
                # Nothing else sways the antennas, so the robot can tell what moves them.
                declare = step(self.name(), "intent.declare", goal="antenna-sway")
                inside = group(self.name(), "sequence", declare, child())
                return guard(self.name(), NOBODY_NEAR, inside)
            case "guard":
                return guard(self.name(), NOBODY_NEAR, child())
        return group(self.name(), kind, *(self.node(depth - 1, free[at::2]) for at in (0, 1)))

    def cleanup(self, free):
        stoppable = [name for name in free if name in self.stoppable]
        if stoppable and self.dice.one_in(3):
            steps = [step(self.name(), f"stop.{self.dice.choice(stoppable)}"), self.leaf(free)]
            self.dice.shuffle(steps)
            return group(self.name(), "sequence", *steps)
        return self.leaf(free)

    def leaf(self, free):
        dice = self.dice
        if dice.one_in(8):
            return wait(self.name(), int(dice.choice(WORK_S) * 500))
        if self.version == 3 and dice.one_in(10):
            return ask(self.name())
        part = dice.choice([None, *free * 4])
        if part != "head":
            return self.move(part)
        if dice.one_in(3):
            return step(self.name(), "behavior.play", name="nod", duration_ms=1000)
        return step(self.name(), "motion.goto", yaw=dice.choice([-20, 20]), duration_ms=750)

    def move(self, part):
        name = self.name()
        self.quirks[name] = _draw_quirks(self.dice)
        return step(name, f"move.{part}" if part else "winch")


def _draw_happenings(dice, life):
    """Yield happenings in short, overlapping stories, such as a stop and then its resume."""
    stop_workflows = [name for name in life.documents if name.startswith("stop-")]
    sensed = [name for name, part in life.parts.items() if part.sensor]
    switches = ["near", *life.rules, *(["door_open"] * 2 if life.has_interlock else [])]
    stories = ["start", "start", "stop", "stop", "stop", "pause", "pause", "pause", "cancel"]
    stories += ["resume", "continue", "release", "push", "profile stop", "restart"]
    stories += ["urgent"] * 4 * ("'checkpoint'" in str(life.documents))
    stories += ["switch"] * (len(switches) // 2 + 1)
    stories += ["stop workflow"] * len(stop_workflows) + ["sensor dies"] * bool(sensed)
    stories += ["noise"] * ("loud" in life.rules) + ["approach"] * 2 * (
        "'guard'" in str(life.documents)
    )
    stories += ["play", "goto", "link drops"] * life.has_body

    def happening(at, kind, what=None):
        can_be_late = kind in ("start", "stop", "pause", "resume", "continue", "cancel")
        odds = 3 if kind in ("resume", "continue") else 10
        late_s = dice.rarely(dice.choice(WORK_S) / 2, 0, odds) if can_be_late else 0
        return Happening(at, kind, what, late_s, turns=dice.rarely(dice.randrange(8), 0, 2))

    def start(at, priority=None):
        name = dice.choice(["errand", "chore"])
        return happening(at, "start", (name, not dice.one_in(8), priority))

    def restart(at):
        return happening(at, dice.choice(RESTARTS), dice.gap() or 0.125)

    def later():
        return now + dice.gap() + dice.gap()

    def choice():
        return dice.randrange(6)

    def run_or_all():
        return dice.rarely(ALL, choice(), 5)

    now = 0
    for _ in range(dice.choice([0, 1, 1, 2, 2, 3])):
        yield start(now)
    for sense, odds in (("called", 2), ("waved_at", 3), ("bumped", 5)):
        if sense in life.rules and dice.one_in(odds):
            yield happening(dice.rarely(later(), now, 2), "switch", (sense, True))
    for _ in range(dice.randint(3, 6)):
        now += dice.gap()
        match story := dice.choice(stories):
            case "start":
                yield start(now)
            case "urgent":
                yield start(now, priority=dice.choice([1, 2]))
            case "pause" | "continue" | "cancel":
                yield happening(now, story, run_or_all())
            case "noise":  # The second run comes within the inhibit rule's cooldown.
                yield happening(now, "switch", ("loud", True))
                yield happening(later(), "start", ("chore", True, None))
            case "approach":
                yield happening(now, "switch", ("near", True))
                yield happening(later() + 0.5, "switch", ("near", False))
            case "stop workflow":
                yield happening(now, story, dice.choice(stop_workflows))
            case "push":
                yield happening(now, story, (dice.choice(PARTS), dice.choice([1, NEVER])))
            case "sensor dies":
                yield happening(now, story, dice.choice(sensed))
            case "link drops":
                yield happening(now, story, dice.choice(WORK_S))
            case "restart":
                yield restart(now)
            case "switch":
                name, at = dice.choice(switches), now
                for value in [True, False, True][: dice.choice([1, 2, 2, 3])]:
                    yield happening(at, story, (name, value))
                    at += dice.gap() + dice.gap()
            case _:
                yield happening(now, story, choice())
        if story in ("pause", "stop", "stop workflow"):
            if dice.one_in(8):  # A request that this one overtakes.
                kind = dice.choice(["resume", "continue"])
                yield Happening(max(now - 0.125, 0), kind, choice(), late_s=dice.choice(WORK_S) / 2)
            if dice.one_in(12):
                yield restart(now + dice.gap())
        if story == "pause":
            if dice.one_in(2):
                yield dice.choice(
                    [happening(later(), "switch", ("near", True)), happening(later(), "cancel", 0)]
                )
            if dice.one_in(2):
                yield happening(later(), "continue", run_or_all())
            if dice.one_in(4):
                yield start(later(), priority=1)
        elif story in ("stop", "profile stop", "stop workflow", "restart", "switch"):
            if dice.one_in(3):
                yield happening(later() + 0.5, "release", choice())
            if dice.one_in(2):
                yield happening(resumed := later() + dice.gap(), "resume")
                yield dice.choice([start(resumed), happening(resumed, "continue", choice())])
