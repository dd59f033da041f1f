"""Draws workflows, misbehaving drivers, readings and cancel times, and plays them virtually."""

import asyncio
import json
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import trio

import roboarc
from roboarc import Disposition
from roboarc.store import offline
from roboarc.store.schema import read_standing
from roboarc.support.clock import run_virtual
from tests.helpers.fake_robot import NEVER, RESOURCES, FakeRobot, Script
from tests.helpers.workflows import (
    ask,
    document,
    ensure,
    events_of,
    for_each,
    group,
    node,
    step,
    wait,
    when,
)
from tests.senses.robots import SensingRobot, guard
from tests.senses.sensors import GUARDS, TESTS, Sensors, draw_sensors

# Few and round, so that things often fall on the same instant. Eighths are exact in binary.
TIMES_S = (0, 0.125, 0.25, 0.5, 1, 2, 3)
COMPOSITES = ("sequence", "parallel_all", "race", "fallback", "timeout", "retry", "repeat", "if")
MISSION_NODES = ("for_each", "for_each", "call", "call", "guard", "guard", "guard")
ERRORS = (
    "capability_failed",
    "capability_timeout",
    "cleanup_failed",
    "cancellation_incomplete",
    "guard_tripped",
    "sense_unknown",
    "no",
)
EXCEPTIONS = (ConnectionError, asyncio.CancelledError, SystemExit, KeyboardInterrupt, StopIteration)
TO_ALL = (("pause", "continue"), ("cancel",), ("pause", "cancel"), ("pause", "continue", "pause"))
PATIENCE_S = 10_000  # After this, nobody waits for a `start_when` any more.
STORE_EVERY = 25  # Only so many schedules have a store, which waits for a real disk.


@dataclass
class Plan:
    """One run of a schedule: its workflow, and when it is started, paused and cancelled."""

    workflow: roboarc.Workflow
    start_s: float
    lease_ms: int | None
    cancel_s: float | None
    priority: int | None
    queue: bool
    pauses: list  # Of (seconds until the pause, seconds until it is continued).


@dataclass
class Schedule:
    """Some runs on one robot, with all that its driver, its sensors and its people will do."""

    plans: list[Plan]
    scripts: dict[str, Script]
    answers_s: dict[str, float]  # How long a person takes over each `ask`.
    cleanup_ms: int
    stop_all_s: float | None
    release_s: float | None
    to_all: list  # Of (seconds until it, "pause", "continue" or "cancel").
    sensors: Sensors
    seed: int


@dataclass
class Record:
    """What happened: the robot's own record, and each run's events."""

    schedule: Schedule
    robot: FakeRobot
    epoch: float
    runs: list = field(default_factory=list)  # Of (run, events).
    halted_at_seq: dict = field(default_factory=dict)  # By run id.
    readings: list = field(default_factory=list)  # Of (time, motions begun by then, values).
    answered: list = field(default_factory=list)  # Each prompt whose answer was accepted.
    left_open: list = field(default_factory=list)  # Prompts that outlived their runs.
    unguarded: list = field(default_factory=list)  # Motions on a resource that was free.
    unwritten: list = field(default_factory=list)  # Motions that a crash would have hidden.


def draw_schedule(random):
    scripts, answers_s, ids = {}, {}, count()
    documents = []  # The one being drawn is last. Each is (the ids' prefix, its outputs).

    def rarely(value, usual, odds=8):
        return value if random.randrange(odds) == odds - 1 else usual

    def seconds():
        return random.choice(TIMES_S)

    def sluggish():
        return rarely(rarely(NEVER, seconds(), odds=3), 0, odds=6)

    def milliseconds():
        return int(seconds() * 1000)

    def draw_script():
        exception = random.choice(EXCEPTIONS)
        answers = [*Disposition, exception("cancel failed"), "sure"]
        return Script(
            start_s=sluggish(),
            start_raises=rarely(True, False, odds=25),
            work_s=rarely(NEVER, seconds(), odds=12),
            ends_as=rarely(
                random.choice(["failure", "failure", "timeout", "bad_output", "garbage"]),
                "success",
                odds=4,
            ),
            result_lag_s=sluggish(),
            result_raises_after_s=rarely(seconds(), NEVER, odds=20),
            cancel_s=sluggish(),
            cancel_answer=rarely(random.choice(answers), Disposition.ACCEPTED, odds=3),
            stop_s=rarely(NEVER, seconds() / 2),
            fails_braking=rarely(True, False, odds=6),
            detach_s=sluggish(),
            detach_raises=rarely(True, False),
            detach_confirms=rarely(True, False, odds=4),
            exception=exception,
        )

    def draw_leaf(name, free, version):
        if random.randrange(5) == 0:
            return wait(name, milliseconds())
        if version == 3 and random.randrange(8) == 7:
            return node(name, "fail", reason=random.choice(["no", "never"]))
        if version == 3 and random.randrange(8) == 7:
            answers_s[documents[-1][0] + name] = seconds()
            return ask(name, **rarely({}, {"timeout_ms": milliseconds() or 1}, odds=3))
        scripts[documents[-1][0] + name] = draw_script()
        capability = random.choice(["think", *(f"move.{resource}" for resource in free * 2)])
        capability = rarely(f"stop.{random.choice(RESOURCES)}", capability, odds=5)
        deadline = rarely(milliseconds() or None, None, odds=4) if version > 1 else None
        return step(name, capability, timeout_ms=deadline)

    def draw_checkpoint(depth, free):
        """Draw a checkpoint, and work after it that can often be stopped at once."""
        name, drive = f"n{next(ids)}", []
        on_return = rarely({"on_return": draw_node(0, free, 3)}, {}, odds=3)
        if random.randrange(3):
            scripts[f"{documents[-1][0]}{name}-drive"] = draw_script()
            drive = [step(f"{name}-drive", "move.base")]
        after = draw_node(depth, free, 3, has_checkpoints=True, is_after_one=True)
        return group(name, "sequence", node(f"{name}-at", "checkpoint", **on_return), *drive, after)

    def draw_node(depth, free, version, has_checkpoints=False, is_after_one=False):
        if has_checkpoints and not is_after_one and random.randrange(2):
            return draw_checkpoint(depth, free)
        name = f"n{next(ids)}"
        if depth == 0 or random.randrange(4) == 0:
            return draw_leaf(name, free, version)
        kinds = [*COMPOSITES, "ensure", "ensure", *(MISSION_NODES if version == 3 else ())]
        kind = "sequence" if version == 1 else random.choice(kinds)

        def in_version_3(**keys):
            return rarely(keys, {}, odds=2) if version == 3 else {}

        def errors():
            return in_version_3(errors=[random.choice(ERRORS), random.choice(ERRORS)])

        def child():
            return draw_node(depth - 1, free, version, has_checkpoints)

        def apart(resources=free):
            return draw_node(depth - 1, resources, version)

        width = random.randint(1, 3)
        match kind:
            case "sequence":
                width = rarely(0, width, odds=8) if version == 3 else width
                return group(name, kind, *(child() for _ in range(width)))
            case "fallback":
                return group(name, kind, *(child() for _ in range(width))) | errors()
            case "parallel_all" | "race":
                return group(name, kind, *(apart(free[at::width]) for at in range(width)))
            case "timeout":
                return node(name, kind, timeout_ms=milliseconds() or 1, child=child())
            case "retry":
                return node(
                    name, kind, attempts=width, delay_ms=milliseconds(), child=child(), **errors()
                )
            case "repeat":
                until = {"any": [{"ref": "inputs.n", "op": "eq", "value": n} for n in (width, 9)]}
                laps = rarely(0, width, odds=8) if version == 3 else width
                return node(name, kind, count=laps, child=child(), **in_version_3(until=until))
            case "for_each":
                documents[-1][1][name] = f"{name}.collected"
                return for_each(name, "inputs.items", f"{name}_item", child(), f"{name}_item")
            case "call":
                prefix = f"{documents[-1][0]}{name}/"
                called = draw_document(prefix, depth - 1, free, version, has_checkpoints)
                return node(name, kind, workflow=called, bind={"n": "inputs.n"})
            case "guard":
                return guard(name, random.choice(GUARDS), child())
            case "if" if version == 3 and random.randrange(2):
                branches = {"then": child(), "else": child()}
                return node(name, kind, condition=random.choice(TESTS), **branches)
            case "if":
                return when(name, "inputs.n", "lt", width, child(), child() if width < 3 else None)
            case "ensure":
                return ensure(name, child(), apart(), timeout_ms=milliseconds() or 4000)

    def draw_document(prefix, depth, free, version, has_checkpoints):
        inputs, outputs = {"n": {"type": "integer", "default": 1}}, {}
        documents.append((prefix, outputs))
        root = draw_node(depth, free, version, has_checkpoints)
        documents.pop()
        if version == 3:
            items = list(range(random.choice([2, 3, 1, 0])))
            inputs["items"] = {"type": "list", "items": {"type": "integer"}, "default": items}
        return document(root, version, inputs=inputs if version > 1 else {}, outputs=outputs)

    def draw_plans():
        how = random.choice(["queue", "compete", "make way", "queue", "compete"])
        plans = [
            draw_plan(how) for _ in range(random.choice([1, 2, 2, 3] if how == "queue" else [2, 3]))
        ]
        if how == "make way":
            plans[0].start_s, plans[0].priority = 0, -2
        return plans

    def draw_plan(how):
        version = random.choice([3, 2, 3, 1]) if how == "queue" else rarely(2, 3)
        has_checkpoints = version == 3 and rarely(how != "make way", how == "make way", odds=6)
        depth = random.randint(1, 2 if has_checkpoints else 4)
        drawn = draw_document("", depth, RESOURCES, version, has_checkpoints)
        # Only runs that hold less than they use have steps that compete.
        if version == 3 and rarely(how != "compete", how == "compete", odds=5):
            drawn["holds"] = [resource for resource in RESOURCES if rarely(True, False, odds=3)]
        if version == 3 and rarely(True, False):
            drawn["start_when"] = random.choice(TESTS)
        return Plan(
            roboarc.parse_workflow(json.dumps(drawn)),
            start_s=seconds() / (4 if how == "make way" else 1),
            lease_ms=rarely(milliseconds() or 1, None, odds=12),
            cancel_s=rarely(None, seconds() + seconds(), odds=3),
            priority=rarely(random.randint(-1, 1), None, odds=4),
            queue=rarely(False, True, odds=12),
            pauses=[(seconds(), seconds()) for _ in range(random.choice([0, 0, 1, 2]))],
        )

    return Schedule(
        plans=draw_plans(),
        scripts=scripts | {f"stop.{name}": draw_script() for name in RESOURCES},
        answers_s=answers_s,
        cleanup_ms=random.choice([250, 1000, 2000]),
        stop_all_s=rarely(seconds() + seconds(), None, odds=6),
        release_s=rarely(seconds() + seconds(), None, odds=4),
        to_all=[(seconds(), each) for each in rarely(random.choice(TO_ALL), ())],
        sensors=draw_sensors(random, seconds),
        seed=random.randrange(1000),
    )


def play(schedule):
    """Play a schedule in virtual time, and return its `Record`."""
    if schedule.seed % STORE_EVERY != 1:
        return run_virtual(_play, schedule, None, seed=schedule.seed)
    with tempfile.TemporaryDirectory() as folder:
        return run_virtual(_play, schedule, Path(folder) / "robot.db", seed=schedule.seed)


def barred_after_a_crash(store):
    """Return the resources that the next host would quarantine, if this one died now."""
    with offline.reader(store) as db:
        standing = read_standing(db)
    return {*standing.quarantines, *(name for each in standing.moving for name in each.resources)}


def before_time_passes(look):
    """Call `look` before each jump of the virtual clock, when all that was due has happened."""
    clock = trio.lowlevel.current_clock()
    jump = clock.jump

    def look_and_jump(seconds):
        look()
        jump(seconds)

    clock.jump = look_and_jump


async def _play(schedule, store):
    sensors = schedule.sensors
    robot = SensingRobot(sensors.first, sensors.interlocks, sensors.senses, **schedule.scripts)
    record = Record(schedule, robot, epoch=roboarc.unix_time(), readings=[(0, 0, sensors.first)])

    async def report_readings():
        for delay_s, values, then_resume in sensors.later:
            await trio.sleep(delay_s)
            record.readings.append((trio.current_time(), len(robot.motions), values))
            robot.site.sense(**values)
            if then_resume:
                with suppress(roboarc.Stopped):
                    runtime.resume()

    async def follow(plan):
        await trio.sleep(plan.start_s)
        try:
            run = runtime.start(
                plan.workflow, lease_ms=plan.lease_ms, priority=plan.priority, queue=plan.queue
            )
        except roboarc.Stopped:
            return
        nursery.start_soon(pause_and_continue, run, plan.pauses)
        with run._halt.listening(lambda _: record.halted_at_seq.update({run.run_id: run.last_seq})):
            if plan.cancel_s is not None:
                await trio.sleep(plan.cancel_s)
                run.cancel()
            record.runs.append((run, await events_of(run)))
        record.left_open += [each for each in runtime.prompts() if each.run_id == run.run_id]

    async def pause_and_continue(run, pauses):
        for running_s, paused_s in pauses:
            await trio.sleep(running_s)
            run.pause()
            await trio.sleep(paused_s)
            with suppress(roboarc.Stopped):
                run.continue_()
        with trio.move_on_after(PATIENCE_S):
            async for event in run.stream():
                if event.type == "run.paused" and run.state == "paused":
                    await trio.sleep(sum(seconds for seconds, _ in schedule.to_all))
                    if run.state == "paused":  # By a quarantine or a stop, or for good.
                        run.cancel()
        run.pause()
        run.cancel()

    async def tell_all():
        for seconds, verb in schedule.to_all:
            await trio.sleep(seconds)
            with suppress(roboarc.Stopped):
                seen = [None] if verb == "continue" else []
                getattr(runtime._runs, f"{verb}_all")("a person", *seen)

    async def answer_twice(prompt):
        await trio.sleep(schedule.answers_s[prompt.node_id])
        for choice in prompt.choices:
            with suppress(roboarc.RoboArcError):
                runtime.answer(prompt.id, choice)
                record.answered.append(prompt)

    async def release_by_hand():
        await trio.sleep(schedule.release_s)
        for resource in RESOURCES:
            goals = record.robot.on(resource)
            if all(goal.landed for goal in goals) and runtime.release(resource):
                record.robot.brake(resource, goals)

    def look_for_unguarded_motion():
        if moving := [each for each in record.robot.motions if each.may_be_moving]:
            board = runtime.resources().resources
            free = [each.name for each in board if not (each.owner or each.quarantine)]
            record.unguarded += [each.node_id for each in moving if each.resource in free]
            if store:
                safe = {None, *barred_after_a_crash(store)}
                record.unwritten += [each.node_id for each in moving if each.resource not in safe]

    # A runtime that hangs must fail the test, not hang it.
    with trio.fail_after(100_000):
        async with record.robot.open(cleanup_ms=schedule.cleanup_ms, store=store) as runtime:
            before_time_passes(look_for_unguarded_motion)
            async with trio.open_nursery() as nursery:
                runtime.on_prompt(lambda prompt: nursery.start_soon(answer_twice, prompt))
                nursery.start_soon(report_readings)
                nursery.start_soon(tell_all)
                if schedule.release_s is not None:
                    nursery.start_soon(release_by_hand)
                for plan in schedule.plans:
                    nursery.start_soon(follow, plan)
                if schedule.stop_all_s is not None:
                    await trio.sleep(schedule.stop_all_s)
                    runtime.stop_all()
            await trio.sleep(10)  # For starts that are still in flight.
    return record
