"""Names what really occurred in a life, so that a schedule which never draws a thing is noticed."""

from roboarc.execution.idle import STARTED_BY
from tests.helpers.fake_robot import NEVER
from tests.lives.story import Story

REQUESTS = ("start", "stop workflow", "pause", "continue", "cancel", "stop", "resume", "release")
NODES = ("ensure", "guard", "parallel_all", "race", "wait", "ask", "checkpoint")
BODY_STEPS = ("intent.declare", "motion.goto", "behavior.play")
DRIVERS = {
    "lags": lambda it: 0 < it.script.start_s < NEVER,
    "hangs": lambda it: it.script.start_s == NEVER,
    "raises once": lambda it: it.asked and it.quirks.raises_once,
    "ignores a cancel": lambda it: it.asked and it.script.stop_s == NEVER,
    "is detached at a stop-all": lambda it: it.given_up_at,
    "rolls on after its host": lambda it: (
        it.link is not it.link.robot.link and it.ends_at > it.link.cut_at.time
    ),
}
EXPECTED = {
    *(f"verdict: {it}" for it in ("requested", "confirmed", "reported", "released", "unconfirmed")),
    *(f"taken: {it}" for it in (*REQUESTS, "play", "goto")),
    *(f"taken: {it} all" for it in ("pause", "continue", "cancel")),
    *(f"overtaken: {it}" for it in ("resume", "continue")),
    *(
        f"event: {it}"
        for it in ("profile stop", "interlock", "approach", "sensor dies", "link drops")
    ),
    *(f"restart: {it}" for it in ("crash", "exit", "sigterm")),
    *(f"node: {it}" for it in (*NODES, *BODY_STEPS)),
    *(f"driver: {it}" for it in DRIVERS),
    *(f"stop capability: {it}" for it in ("works", "fails", "hangs")),
    *(f"rule: {it}" for it in ("starts a run", "starts a stop", "cancels a run", "plays")),
    *(f"body: moved by a {it}" for it in ("step", "behavior")),
    *(f"pushed: {it}" for it in ("seen", "stopped", "unseen")),
    "guard: trips",
    *(f"queue: {it}" for it in ("waits at a stop-all", "a run makes way", "runs out of work")),
}


def census(record):
    """Return the names from `EXPECTED` of the things that occurred in a life."""
    return set(_occurrences(Story(record)))


def _occurrences(story):
    record = story.record
    yield from (f"verdict: {look.verdict}" for look in record.looks if look.verdict)
    kinds = {each.kind for each in story.life.happenings}
    yield from (f"event: {kind}" for kind in kinds & {"sensor dies", "link drops"})
    for deed in record.deeds:
        if deed.kind in ("resume", "continue") and story.overtakers(deed):
            yield f"overtaken: {deed.kind}"
        for group in ("taken", "event", "restart") if deed.accepted else ():
            yield from {f"{group}: {deed.kind}"} & EXPECTED
    if any("queued" in stop.states.values() for stop in story.stop_alls):
        yield "queue: waits at a stop-all"
    for run in story.runs.values():
        yield from _in_a_run(run)
    for motion in story.moves:
        yield from (f"driver: {name}" for name, applies in DRIVERS.items() if applies(motion))
    for call in story.stop_calls:
        fails = call.script.start_raises or call.script.ends_as != "success"
        hangs = call.script.start_s + call.script.work_s == NEVER
        yield f"stop capability: {'hangs' if hangs else 'fails' if fails else 'works'}"
    for setpoint in record.setpoints:
        yield f"body: moved by a {'step' if setpoint.run_id else 'behavior'}"
        if not setpoint.run_id and story.reads("waved_at", setpoint.sent):
            yield from ["rule: plays"] * (setpoint.resource == "head")
    for look in record.looks:
        for motion, is_shown, _ in look.goals:
            if motion.link is None:
                how = "stopped" if motion.cut_short else "seen" if is_shown else "unseen"
                yield f"pushed: {how}"


def _in_a_run(run):
    for name in (each.node_id for each in run.starts):
        yield from {f"node: {run.capability_of(name) or run.nodes[name]['type']}"} & EXPECTED
    yield from ("queue: a run makes way" for _ in run.of_type("run.made_way"))
    if run.rule == STARTED_BY:
        yield "queue: runs out of work"
    elif run.rule:
        yield f"rule: starts a {'stop' if run.rule == 'bumped' else 'run'}"
    for event in run.events:
        if event.data.get("requested_by") == "rule:loud":
            yield "rule: cancels a run"
        if (event.data.get("error") or {}).get("code") == "guard_tripped":
            yield "guard: trips"
