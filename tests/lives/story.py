"""Reads a life's record for the invariants: which stop was in force when, and who moved what."""

from functools import cached_property

from roboarc.contracts.events import parse_time
from tests.lives.record import NOT_YET, Deed, Setpoint

STOP_ALLS = ("stop", "profile stop", "interlock", "recovery")


def nodes_in(node):
    """Yield a node of a document, and all the nodes below it."""
    yield node
    for child in (*node.get("children", ()), node.get("child"), node.get("cleanup")):
        if child:
            yield from nodes_in(child)


class RunStory:
    """One run's workflow and events, and how far it had got at each deed."""

    def __init__(self, record, run_id):
        self.id, self.created, self.events = run_id, record.created[run_id], record.events[run_id]
        started = self.events[0].data
        self.workflow_id, self.holds = started["workflow_id"], set(started.get("holds", ()))
        self.rule = started["started_by"].partition("rule:")[2]
        root = record.life.documents[self.workflow_id]["workflow"]
        self.nodes = {node["id"]: node for node in nodes_in(root)}
        self.starts, self.ends = (
            {event.node_id: event for event in self.events if event.type == kind}
            for kind in ("node.started", "node.finished")
        )

    def capability_of(self, node_id):
        return self.nodes[node_id].get("capability", {}).get("id")

    def is_cleanup(self, node_id):
        cleanups = (node["cleanup"] for node in self.nodes.values() if "cleanup" in node)
        return any(node["id"] == node_id for cleanup in cleanups for node in nodes_in(cleanup))

    def had_begun(self, node_id, deed):
        return node_id in self.starts and self.starts[node_id].seq <= deed.seqs[self.id]

    def did(self, node_id):
        return node_id in self.ends and self.ends[node_id].data["state"] == "succeeded"

    def was_admitted(self, deed):
        """Return whether the run had begun to run when the deed arrived."""
        earlier = self.events[: deed.seqs[self.id]]
        return any(event.data.get("state") == "running" for event in earlier)

    def open_guards(self, deed):
        """Yield the ids of the nodes inside each guard that was under way at the deed."""
        for name, node in self.nodes.items():
            has_ended = name in self.ends and self.ends[name].seq <= deed.seqs[self.id]
            if node["type"] == "guard" and self.had_begun(name, deed) and not has_ended:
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
            if motion.node_id not in run.ends or run.ends[motion.node_id].seq > deed.seqs[run_id]
        )
        return run.holds | set(under_way) - {None}

    def declarations(self):
        """Yield (time, run, node id) for each `intent.declare` that began."""
        for run in self.runs.values():
            for node_id, start in run.starts.items():
                if run.capability_of(node_id) == "intent.declare":
                    yield parse_time(start.occurred_at) - self.record.epoch, run, node_id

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
