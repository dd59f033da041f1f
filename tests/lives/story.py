"""Reads a life's record for the invariants: which stop was in force when, and who moved what."""

from functools import cached_property

from roboarc.contracts.events import parse_time
from roboarc.execution.idle import STARTED_BY
from tests.helpers.fake_robot import NEVER
from tests.lives.record import NOT_YET, Deed, Setpoint

STOP_ALLS = ("stop", "profile stop", "interlock", "recovery")


def nodes_in(node):
    """Yield a node of a document, and all the nodes below it."""
    yield node
    for child in (*node.get("children", ()), *map(node.get, ("child", "cleanup", "on_return"))):
        if child:
            yield from nodes_in(child)


class RunStory:
    """One run's workflow and events, and how far it had got at each deed."""

    def __init__(self, record, run_id):
        self.id, self.created, self.events = run_id, record.created[run_id], record.events[run_id]
        self.epoch, started = record.epoch, self.events[0].data
        self.workflow_id, self.holds = started["workflow_id"], set(started.get("holds", ()))
        by = started["started_by"]
        self.rule = by if by == STARTED_BY else by.partition("rule:")[2]
        root = record.life.documents[self.workflow_id]["workflow"]
        self.nodes = {node["id"]: node for node in nodes_in(root)}
        self.starts = self.of_type("node.started")

    def of_type(self, *types, by=None):
        """Return the events of these types, or only those from before the deed `by` arrived."""
        events = self.events[: by.seqs[self.id]] if by else self.events
        return [event for event in events if event.type in types]

    def capability_of(self, node_id):
        return self.nodes[node_id].get("capability", {}).get("id")

    def is_cleanup(self, node_id):
        cleanups = (node["cleanup"] for node in self.nodes.values() if "cleanup" in node)
        return any(node["id"] == node_id for cleanup in cleanups for node in nodes_in(cleanup))

    def had_begun(self, node_id, deed):
        return any(each.node_id == node_id for each in self.of_type("node.started", by=deed))

    def is_open(self, node_id, deed):
        events = self.of_type("node.started", "node.finished", by=deed)
        return sum(each.node_id == node_id for each in events) % 2 == 1

    def did(self, node_id):
        ends = self.of_type("node.finished")
        return any((it.node_id, it.data["state"]) == (node_id, "succeeded") for it in ends)

    def was_admitted(self, deed):
        """Return whether the run had begun when the deed arrived, and had not made way since."""
        turns = self.of_type("run.started", "run.admitted", "run.made_way", by=deed)
        return turns[-1].data["state"] in ("running", "canceling")

    def next_time_of(self, event_type, deed):
        """Return the time of the first event of this type after the deed."""
        later = (each for each in self.of_type(event_type) if each.seq > deed.seqs[self.id])
        return next((round(parse_time(each.occurred_at) - self.epoch, 5) for each in later), NEVER)

    def open_guards(self, deed):
        """Yield the ids of the nodes inside each guard that was awake at the deed."""
        for name, node in self.nodes.items():
            if node["type"] == "guard" and self.is_open(name, deed) and self.was_admitted(deed):
                yield {each["id"] for each in nodes_in(node)}


class Story:
    """A life's record, with the questions that the invariants ask of it."""

    def __init__(self, record):
        self.record, self.life = record, record.life
        self.runs = {run_id: RunStory(record, run_id) for run_id in record.events}
        self.moves = [goal for goal in record.goals if goal.link and not goal.is_stop]
        self.stop_calls = [goal for goal in record.goals if goal.is_stop]
        self.commands = [*self.moves, *record.setpoints]  # All by which a host moved the robot.
        self.stop_alls = self.deeds(*STOP_ALLS)
        self.exits = self.deeds("exit", "sigterm")

    def deeds(self, *kinds, run_id=None):
        """Return the deeds of these kinds that a host accepted."""
        taken = (each for each in self.record.deeds if each.kind in kinds and each.accepted)
        return [each for each in taken if run_id in (None, each.run_id)]

    def commands_of(self, run_id, since, until):
        return [it for it in self.commands if it.run_id == run_id and since < it.sent < until]

    def link_at(self, moment):
        return [link for link in self.record.links if link.opened <= moment][-1]

    def reads(self, sense, moment):
        values = [v for at, name, v in self.record.readings if name == sense and at < moment]
        return bool(values and values[-1])

    def next_reading(self, sense, value, since):
        """Return the first moment from `since` on at which the sense has this value."""
        if self.reads(sense, since) is value:
            return since
        later = (at for at, *read in self.record.readings if at > since and read == [sense, value])
        return next(later, NOT_YET)

    def outran(self, motion, time):
        """Return whether a motion went on past `time`, and its host failed to ask it to stop."""
        due = max(time, motion.landed_at.time)
        goes_on = min(motion.ends_at, motion.link.cut_at.time) > due
        return motion.has_handle and goes_on and not any(at.time <= due for at in motion.asked)

    def held_by(self, run_id, deed):
        """Return the resources that a run had when the deed arrived."""
        run = self.runs[run_id]
        if not run.was_admitted(deed):
            return set()
        under_way = (
            motion.resource
            for motion in self.moves
            if motion.run_id == run_id and motion.sent < deed.arrived
            if motion.ends_at > deed.arrived.time
            if run.is_open(motion.node_id, deed)
        )
        return run.holds | set(under_way) - {None}

    def declarations(self):
        """Yield (time, run, node id) for each `intent.declare` that began."""
        for run in self.runs.values():
            for start in run.starts:
                if run.capability_of(start.node_id) == "intent.declare":
                    yield parse_time(start.occurred_at) - self.record.epoch, run, start.node_id

    # What lifts what

    def overtakers(self, request):
        """Return the stops and pauses that came while a resume or a continue was on its way.

        For a resume, a stop that somebody has lifted meanwhile does not count.
        """
        pauses = self.deeds("pause", run_id=request.run_id) if request.run_id else []
        holds = (*self.deeds(*STOP_ALLS, "stop workflow"), *pauses)
        found = [each for each in holds if request.pressed < each.arrived < request.arrived]
        if request.kind == "continue":
            return found
        return [stop for stop in found if not self._is_lifted(stop, request.arrived)]

    def _is_lifted(self, stop, moment):
        kinds = ("resume", "start", "continue") if stop.kind == "stop workflow" else ("resume",)
        words = (each for each in self.deeds(*kinds) if each.arrived < moment)
        return any(
            stop.arrived < (it.arrived if it.kind == "start" else it.pressed) for it in words
        )

    @cached_property
    def _timely(self):
        return [each for each in self.deeds("resume", "continue") if not self.overtakers(each)]

    def stop_alls_in_force(self, moment):
        resumes = [it.arrived for it in self._timely if it.kind == "resume" and it.arrived < moment]
        since = [stop for stop in self.stop_alls if not resumes or stop.arrived > resumes[-1]]
        return [stop for stop in since if stop.arrived < moment]

    def continued(self, run_id, deed):
        """Return when the run was next continued by a person who had seen the deed."""
        words = (it for it in self._timely if it.run_id == run_id and it.pressed > deed.arrived)
        return next((each.arrived for each in words), NOT_YET)

    def stop_workflows(self):
        """Yield (deed, call) for each stop workflow of a person that reached the robot."""
        for deed in self.deeds("stop workflow"):
            yield from ((deed, call) for call in self.stop_calls if call.run_id == deed.run_id)

    def standstills(self):
        """Yield (cause, since, until) for each time that rules and behaviors may move nothing."""
        for stop, call in self.stop_workflows():
            yield stop, call.sent, min((it.arrived for it in self._words(stop)), default=NOT_YET)
        for pause in self.deeds("pause"):
            if self.runs[pause.run_id].was_admitted(pause):
                ends = (
                    word.arrived
                    for word in self._words(pause)
                    if word.run_id == pause.run_id or pause.run_id not in word.states
                )
                yield pause, pause.arrived, min(ends, default=NOT_YET)

    def _words(self, deed):
        """Return the starts that arrived, and the continues and resumes pressed, after a deed."""
        starts = (each for each in self.deeds("start") if each.arrived > deed.arrived)
        return [*starts, *(each for each in self._timely if each.pressed > deed.arrived)]

    def name(self, thing):
        """Describe a run, deed, goal or setpoint. Runs are numbered, since their ids are random."""
        if isinstance(thing, RunStory):
            return f"run {list(self.record.created).index(thing.id)} ({thing.workflow_id})"
        run = self.runs.get(thing.run_id)
        of_run = f" of {self.name(run)}" if run else ""
        if isinstance(thing, Deed):
            late = f" (pressed at {thing.pressed.time})" * (thing.pressed.time < thing.arrived.time)
            return f"the {thing.kind}{of_run} at {thing.arrived.time}{late}"
        nobody = "a behavior" if isinstance(thing, Setpoint) else "something else"
        who = f"{thing.node_id or nobody}{of_run}"
        verb = "stop" if thing in self.stop_calls else "move"
        return f"the {verb} of {thing.resource or 'the winch'} by {who} at {thing.sent.time}"
