"""Draws workflows, misbehaving drivers and cancel times, and runs them in virtual time."""

from dataclasses import dataclass, field
from itertools import count

import trio

import roboarc
from roboarc import Disposition
from roboarc.clock import run_virtual
from tests.fake_robot import NEVER, RESOURCES, FakeRobot, Script
from tests.workflows import ensure, events_of, group, node, step, wait, when, workflow

# Few and round, so that things often fall on the same instant. Eighths are exact in binary.
TIMES_S = (0, 0.125, 0.25, 0.5, 1, 2, 3)
COMPOSITES = ("sequence", "parallel_all", "race", "fallback", "timeout", "retry", "repeat", "if")


@dataclass
class Plan:
    workflow: roboarc.Workflow
    start_s: float
    lease_ms: int | None
    cancel_s: float | None


@dataclass
class Schedule:
    plans: list[Plan]
    scripts: dict[str, Script]
    cleanup_ms: int
    stop_all_s: float | None
    seed: int


@dataclass
class Record:
    """What happened: the robot's own record, and each run's events."""

    schedule: Schedule
    robot: FakeRobot
    epoch: float
    runs: list = field(default_factory=list)  # Of (run, events).
    halted_at_seq: dict = field(default_factory=dict)  # By run id.


def draw_schedule(random):
    scripts, ids = {}, count()

    def rarely(value, usual, odds=8):
        return value if random.randrange(odds) == odds - 1 else usual

    def seconds():
        return random.choice(TIMES_S)

    def sluggish():
        return rarely(rarely(NEVER, seconds(), odds=3), 0, odds=6)

    def milliseconds():
        return int(seconds() * 1000)

    def draw_script():
        answers = [*Disposition, RuntimeError("cancel failed"), "sure"]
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
            detach_s=sluggish(),
            detach_raises=rarely(True, False),
        )

    def draw_leaf(name, free, version):
        if random.randrange(5) == 0:
            return wait(name, milliseconds())
        scripts[name] = draw_script()
        capability = random.choice(["think", *(f"move.{resource}" for resource in free * 2)])
        capability = rarely(f"stop.{random.choice(RESOURCES)}", capability)
        deadline = rarely(milliseconds() or None, None, odds=4) if version == 2 else None
        return step(name, capability, timeout_ms=deadline)

    def draw_node(depth, free, version):
        name = f"n{next(ids)}"
        if depth == 0 or random.randrange(4) == 0:
            return draw_leaf(name, free, version)
        kind = "sequence" if version == 1 else random.choice([*COMPOSITES, "ensure", "ensure"])

        def child(resources=free):
            return draw_node(depth - 1, resources, version)

        width = random.randint(1, 3)
        match kind:
            case "sequence" | "fallback":
                return group(name, kind, *(child() for _ in range(width)))
            case "parallel_all" | "race":
                return group(name, kind, *(child(free[at::width]) for at in range(width)))
            case "timeout":
                return node(name, kind, timeout_ms=milliseconds() or 1, child=child())
            case "retry":
                return node(name, kind, attempts=width, delay_ms=milliseconds(), child=child())
            case "repeat":
                return node(name, kind, count=width, child=child())
            case "if":
                return when(name, "inputs.n", "lt", width, child(), child() if width < 3 else None)
            case "ensure":
                return ensure(name, child(), child(), timeout_ms=milliseconds() or 4000)

    def draw_plan():
        version = rarely(1, 2, odds=4)
        inputs = {"inputs": {"n": {"type": "integer", "default": 1}}} if version == 2 else {}
        return Plan(
            workflow(draw_node(random.randint(1, 4), RESOURCES, version), version, **inputs),
            start_s=seconds(),
            lease_ms=rarely(milliseconds() or 1, None, odds=12),
            cancel_s=rarely(None, seconds() + seconds(), odds=4),
        )

    return Schedule(
        plans=[draw_plan() for _ in range(random.randint(1, 2))],
        scripts=scripts,
        cleanup_ms=random.choice([250, 1000, 2000]),
        stop_all_s=rarely(seconds() + seconds(), None, odds=6),
        seed=random.randrange(1000),
    )


def play(schedule):
    return run_virtual(_play, schedule, seed=schedule.seed)


async def _play(schedule):
    record = Record(schedule, FakeRobot(**schedule.scripts), epoch=roboarc.unix_time())

    async def follow(plan):
        await trio.sleep(plan.start_s)
        try:
            run = runtime.start(plan.workflow, lease_ms=plan.lease_ms)
        except roboarc.Stopped:
            return
        with run._halt.listening(lambda _: record.halted_at_seq.update({run.run_id: run.last_seq})):
            if plan.cancel_s is not None:
                await trio.sleep(plan.cancel_s)
                run.cancel()
            record.runs.append((run, await events_of(run)))

    # A runtime that hangs must fail the test, not hang it.
    with trio.fail_after(100_000):
        async with record.robot.open(cleanup_ms=schedule.cleanup_ms) as runtime:
            async with trio.open_nursery() as nursery:
                for plan in schedule.plans:
                    nursery.start_soon(follow, plan)
                if schedule.stop_all_s is not None:
                    await trio.sleep(schedule.stop_all_s)
                    runtime.stop_all()
            await trio.sleep(10)  # For starts that are still in flight.
    return record
