"""Draws a mission whose course only its values decide, and a day that interrupts it."""

from dataclasses import dataclass
from itertools import count

from tests.helpers.porter import CHARGED, checkpoint
from tests.helpers.workflows import (
    ask,
    document,
    ensure,
    for_each,
    group,
    list_of,
    node,
    step,
    wait,
)
from tests.lives.drawing import RESTARTS, Dice, Happening
from tests.senses.robots import guard

BLOCKED = "blocked"  # The one failure that a mission expects, and recovers from.
TIMEOUT_S = 300  # Enough for any mission, unless its clock runs while it is away for a long job.
COMPOSITES = ("for_each", "for_each", "repeat", "call", "if", "fallback", "retry")
WATCHERS = ("guard", "timeout", "ensure", "ensure", "ensure")


@dataclass(frozen=True)
class Day:
    """The workflows of one robot, and all that will happen while it does its `mission`."""

    seed: int
    documents: dict[str, dict]  # By workflow id.
    idle: str | None  # The workflow for when the robot has run out of work.
    braking_s: float
    decisions: list[str]  # What a person says of half done steps, in turn, if it is a choice.
    happenings: list[Happening]
    cleanup_ms = 500
    engine = None


def draw_day(seed):
    dice = Dice(seed)
    drawing = _Mission(
        dice, has_checkpoints=not dice.one_in(4), forms=Dice(~seed) if seed % 2 else None
    )
    mission = drawing.document("", depth=3, may_fail=dice.one_in(9), id="mission")
    if dice.one_in(8):
        mission["start_when"] = CHARGED
    return Day(
        seed=seed,
        documents={"mission": mission, **_JOBS},
        idle=dice.rarely("dock", None, 4),
        braking_s=dice.choice([0, 0.125, 0.25]),
        decisions=[dice.choice(["redo", "skip"]) for _ in range(5)],
        happenings=sorted(_draw_happenings(dice), key=lambda each: each.at),
    )


def _job(name, *nodes, **top):
    return name, document(group("job", "sequence", *nodes), id=name, **top)


def _drive(name, **args):
    return step(name, "drive", to=name, seconds=0.5, **args)


_JOBS = dict(
    [
        _job("errand", _drive("out"), priority=1),
        _job("long", _drive("out"), wait("stay", 2000 * TIMEOUT_S), priority=1),
        _job("tiring", _drive("out", battery=10), _drive("home", battery=100), priority=1),
        _job("fussy", _drive("out"), priority=1, start_when=CHARGED),
        _job("polite", checkpoint(), _drive("out"), _drive("home"), priority=1),
        _job("dock", checkpoint(), _drive("home")),
    ]
)


class _Mission:
    """Each step is given the items and an output that it can read, so a wrong value shows."""

    def __init__(self, dice, has_checkpoints, forms):
        self.forms = forms  # Dice for the richer forms of data. Half of the missions have none.
        self.dice, self.has_checkpoints, self.ids = dice, has_checkpoints, count()
        self.outputs = {}  # Of the document that is being drawn.

    def name(self):
        return f"n{next(self.ids)}"

    def richly(self, odds):
        return self.forms is not None and self.forms.one_in(odds)

    def document(self, given, depth, may_fail, **top):
        outer, self.outputs = self.outputs, {}
        root = self.sequence(depth, [], ["inputs.given"], may_fail)
        outputs, self.outputs = dict([*self.outputs.items()][:60]), outer
        if self.richly(2):
            outputs["any"] = {"first": [*[*outputs.values()][:5], "inputs.given"]}
        items = list("abc"[: self.dice.choice([2, 2, 3, 3, 1])])
        inputs = {
            "given": {"type": "string", "default": given},
            "items": list_of("string", default=items),
        }
        return document(root, inputs=inputs, outputs=outputs, **top)

    def sequence(self, depth, known, items, may_fail):
        """Draw a sequence. `known` has the steps that are sure to have succeeded, and grows."""
        dice = self.dice
        children = []
        for _ in range(dice.choice([1, 2, 2, 3])):
            children += self.checkpoints(known, items, odds=2.5)
            children.append(self.node(depth, known, items, may_fail))
        return group(self.name(), "sequence", *children, *self.checkpoints(known, items, odds=8))

    def checkpoints(self, known, items, odds):
        if not (self.has_checkpoints and self.dice.one_in(odds)):
            return []
        if not self.dice.one_in(3):
            return [checkpoint(self.name())]
        return [checkpoint(self.name(), on_return=self.aside(known, items))]

    def aside(self, known, items):
        """Draw a cleanup or an `on_return`."""
        steps = [self.step(known, items) for _ in range(self.dice.choice([1, 1, 2]))]
        if self.dice.one_in(6):
            steps.insert(self.dice.randrange(2), self.stop())
        return steps[0] if len(steps) == 1 else group(self.name(), "sequence", *steps)

    def stop(self):
        """Draw a stop capability, with what a pause or a halt leaves out as it calls it early."""
        shut = step(name := self.name(), "shut")
        around = [
            node(f"{name}_retry", "retry", attempts=2, child=shut),
            node(f"{name}_repeat", "repeat", count=2, child=shut),
            for_each(f"{name}_each", "inputs.items", f"{name}_item", shut, f"{name}_item"),
            node(f"{name}_call", "call", workflow=document(shut)),
        ]
        return [shut, *around][int(name[1:]) % 5]

    def step(self, known, items, capability=None, **args):
        dice = self.dice
        read = [*items, *(f"{each}.n" for each in dice.sample(known, min(len(known), 1)))]
        read += ["inputs.items.0"] * self.richly(8)
        bind = {"to": {"template": " ".join(f"{{{each}}}" for each in read)}}
        capability = capability or dice.choice(["drive", "drive", "drive", "pour", "pour", "look"])
        seconds = dice.choice([0, 0.25, 0.5, 0.5, 1])
        return step(self.name(), capability, bind=bind, seconds=seconds, **args)

    def until(self, loop, condition):
        self.outputs[f"{loop['id']}_met"] = f"{loop['id']}.met"
        return loop | {"until": condition}

    def leaf(self, known, items, may_fail):
        dice = self.dice
        if dice.one_in(12):
            return dice.choice([wait(self.name(), 500), ask(self.name())])
        if dice.one_in(15):
            steps = [self.step(known, items, each) for each in ("drive", "pour")]
            known += [each["id"] for each in steps]
            return group(self.name(), "parallel_all", *steps)
        drawn = self.step(
            known, items, fails="at times" if may_fail and dice.one_in(2) else "never"
        )
        known.append(drawn["id"])
        self.outputs[drawn["id"]] = f"{drawn['id']}.n"
        return drawn

    def node(self, depth, known, items, may_fail):
        dice, name = self.dice, self.name()
        if depth == 0 or dice.one_in(5 - depth if depth > 1 else 1.5):
            return self.leaf(known, items, may_fail)

        def child(known=known, items=items, may_fail=may_fail):
            return self.sequence(depth - 1, known, items, may_fail)

        def test(known=known, dice=dice):
            if len(known) > 1 and self.richly(2):
                one, other = (f"{each}.n" for each in self.forms.sample(known, 2))
                return {"not": {"ref": one, "op": "within", "value": {"ref": other}, "percent": 50}}
            if known:
                return {"ref": f"{dice.choice(known)}.n", "op": "lt", "value": 50}
            return {"ref": "inputs.given", "op": dice.choice(["eq", "ne"]), "value": ""}

        match kind := dice.choice([*COMPOSITES, *WATCHERS]):
            case "for_each":
                before, item = dict(self.outputs), f"{name}_item"
                lap = child(in_lap := [*known], [*items, item])
                inside = [each for each in self.outputs.values() if each not in before.values()]
                self.outputs[name] = f"{name}.collected"
                collect = dice.choice([*inside, *inside, item])
                if self.richly(1.5):
                    collect = {"item": item, "all": inside, "any": {"first": [*inside[:5], item]}}
                loop = for_each(name, "inputs.items", item, lap, collect)
                return self.until(loop, test(in_lap, self.forms)) if self.richly(2) else loop
            case "repeat" if self.richly(6):
                return node(name, kind, count=0, child=child([*known]))
            case "repeat":
                lap = child()
                until = test() if dice.one_in(3) else None
                loop = node(name, kind, count=dice.choice([2, 3]), child=lap)
                return self.until(loop, until) if until else loop
            case "call":
                called = self.document("called", depth - 1, may_fail)
                self.outputs |= {f"{name}_{it}": f"{name}.{it}" for it in called["outputs"]}
                given = {"template": " ".join(f"{{{each}}}" for each in items)}
                return node(name, kind, workflow=called, bind={"given": given})
            case "if":
                choice = node(name, kind, condition=test(), then=child([*known]))
                return choice | {"else": [] if self.richly(4) else child([*known])}
            case "fallback":
                first = child([*known], may_fail=True)
                self.outputs[name] = f"{first['id']}.error.reason"
                return group(name, kind, first, child([*known])) | {"errors": [BLOCKED]}
            case "retry":
                attempt = child()
                flaky = self.step([], items, fails="at first")
                attempt["children"].insert(dice.randint(0, len(attempt["children"])), flaky)
                return node(name, kind, attempts=2, delay_ms=250, child=attempt, errors=[BLOCKED])
            case "guard":
                return guard(name, CHARGED, child())
            case "timeout":
                return node(name, kind, timeout_ms=TIMEOUT_S * 1000, child=child())
        cleanup = self.aside(known, items)
        return ensure(name, child(), cleanup)


def _draw_happenings(dice):
    """Yield interruptions. Most are put right before the next comes, and some are not."""
    stories = ["job"] * 7 + [
        "pause",
        "pause",
        "cancel",
        "cancel",
        "pause all",
        "cancel all",
        "stop",
        "door",
    ]
    stories += ["battery", "jam", "runaway"]
    stories += [*RESTARTS, *RESTARTS, "crash"] if dice.one_in(3) else []

    def happening(kind, what=None):
        return Happening(now, kind, what, turns=dice.rarely(dice.randrange(16), 0, 2))

    def job():
        name = dice.choice(["errand", "errand", "tiring", "fussy", "polite", "polite"])
        priority, queue = dice.choice([None, None, None, 0, 2]), not dice.one_in(10)
        return happening("job", (dice.rarely("long", name, 12), priority, queue))

    now = dice.choice([0, 0.5, 1, 2])
    for _ in range(dice.randint(2, 8)):
        now += dice.gap() + dice.gap()
        story = dice.choice(stories)
        if story == "job" or dice.one_in(2.5):
            yield job()
            now += dice.gap()
        if story != "job":
            yield happening(story, dice.rarely(dice.randrange(6), 0, 3))
            if story in ("pause", "battery", "cancel") and dice.one_in(2):
                now += dice.gap()
                yield job()
            if not dice.one_in(4):
                now += dice.gap() + dice.gap()
                yield happening("put right")
