"""Names what really occurred in a day, so that a situation which is never reached is noticed."""

from roboarc.execution.idle import STARTED_BY
from tests.lives.drawing import RESTARTS
from tests.missions.story import Story

AROUND = ("for_each", "repeat", "call", "if", "fallback", "retry", "guard", "timeout", "ensure")
WHILE_AWAY = ("pause", "cancel", "pause all", "cancel all", "stop", "door", *RESTARTS)
EXPECTED = {
    *(f"{how} in a: {it}" for how in ("made way", "taken up") for it in AROUND),
    *(f"made way: {it}" for it in ("in mid-drive", "in a pause", "twice", "a job did")),
    *(f"while away: {it}" for it in WHILE_AWAY),
    *(f"taken up at: {it}" for it in ("the beginning", "a checkpoint", "a lap")),
    *(f"taken up with: {it}" for it in ("nothing half done", "redo", "skip")),
    *(f"taken up after: {it}" for it in ("canceled", "failed", "a crash", "a take-up", "a skip")),
    *(f"job: {it}" for it in ("starts at once", "is refused", "is for idleness")),
    "on_return: runs",
    "door: finds a run at rest",
    "cleanup: waits its turn",
    "start_when: keeps a run waiting",
}


def census(record):
    """Return the names from `EXPECTED` of the things that occurred in a day."""
    story = Story(record)
    return {*_making_way(story), *_taking_up(story), *_in_the_queue(story)} & EXPECTED


def _making_way(story):
    for run_id in story.events:
        for number, event in enumerate(story.of_type(run_id, "run.made_way")):
            if run_id not in story.record.chain:
                yield "made way: a job did"
                continue
            path = story.tree.path_to(event.data["checkpoint"])
            yield from (f"made way in a: {each.type}" for each in path)
            yield from ["made way: twice"] * number
            yield from ["made way: in a pause"] * (event.data["state"] == "paused")
        for event in story.of_type(run_id, "node.cancel_requested"):
            yield from ["made way: in mid-drive"] * (event.data["reason"] == "make_way")
        for event in story.of_type(run_id, "run.admitted"):
            yield from ["cleanup: waits its turn"] * (event.data["state"] == "canceling")
    for deed in story.deeds(*WHILE_AWAY):
        for run_id, seq in deed.seqs.items():
            turns = [
                it.type
                for it in story.of_type(run_id, "run.made_way", "run.admitted")
                if it.seq <= seq
            ]
            if turns[-1:] == ["run.made_way"] and deed.run_id in (None, run_id):
                yield f"while away: {deed.kind}"
    yield from ("on_return: runs" for each in story.calls if story.is_on_return(each))


def _taking_up(story):
    for number, take_up in enumerate(story.record.take_ups):
        plan, last = take_up.plan, story.events[take_up.plan.run_id][-1]
        yield f"taken up with: {take_up.decision or 'nothing half done'}"
        yield f"taken up after: {last.data['state'] if last.type == 'run.finished' else 'a crash'}"
        yield from ["taken up after: a take-up"] * number
        yield from ["taken up after: a skip"] * bool(story.start(plan.run_id).get("skips"))
        if plan.checkpoint is None:
            yield "taken up at: the beginning"
            continue
        path = story.tree.path_to(plan.checkpoint)
        yield f"taken up at: {'a checkpoint' if path[-1].type == 'checkpoint' else 'a lap'}"
        yield from (f"taken up in a: {each.type}" for each in path)


def _in_the_queue(story):
    for deed in (each for each in story.record.deeds if each.kind == "job at once"):
        yield f"job: {'starts at once' if deed.accepted else 'is refused'}"
    for run_id in story.events:
        yield from ["job: is for idleness"] * (story.start(run_id)["started_by"] == STARTED_BY)
        for event in story.of_type(run_id, "run.pausing"):
            yield from ["door: finds a run at rest"] * ("at rest" in event.data.get("reason", ""))
    if any(set(deed.states.values()) == {"queued"} for deed in story.record.deeds):
        yield "start_when: keeps a run waiting"
