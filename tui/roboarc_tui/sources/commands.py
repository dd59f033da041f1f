"""What the operator asks of the host. Each request is its own task, so none waits for another."""

import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

import trio

from roboarc.client import Client, Unreachable
from roboarc.client.connection import NoReply
from roboarc.contracts.api import RunStarted
from roboarc.contracts.behavior import EngineAnswer
from roboarc.contracts.events import Prompt
from roboarc.contracts.results import State
from roboarc.contracts.senses import SenseReport
from roboarc.errors import InvalidWorkflow, RoboArcError
from roboarc.view.cards import Card
from roboarc.view.plans import Choice
from roboarc.view.words import Tone
from roboarc_tui.model.connection import STOP_ALL, Reply, StopRequest
from roboarc_tui.model.dashboard import Model
from roboarc_tui.model.offers import Offer
from roboarc_tui.model.runs import TrackedRun
from roboarc_tui.sources.library import reasons_in
from roboarc_tui.sources.stops import ANSWER_S, StopDeliveries, StopSender
from roboarc_tui.sources.workflow_files import WorkflowFiles

TEST_SENSES = {
    "pat": SenseReport(pat=("scratch", "level1")),
    "speech": SenseReport(speech=True, doa=math.pi / 2, rms=0.05, rms_ratio=6.0),
    "face": SenseReport(face="visitor", face_yaw=0.0, face_pitch=0.0),
    "left": SenseReport(doa=0.3, rms=0.2, rms_ratio=20.0),
    "right": SenseReport(doa=math.pi - 0.3, rms=0.2, rms_ratio=20.0),
}

Job = Callable[[], Awaitable[object]]
Answered = Callable[[list[str]], object]
"""Is given the reasons why no run has started, or none if one has or may have."""


class Commands:
    """The operator's requests. Each method returns at once, and the model gets the result."""

    def __init__(
        self, model: Model, client: Client, sender: StopSender, files: WorkflowFiles
    ) -> None:
        self._model = model
        self._client = client
        self.stops = StopDeliveries(model, sender, partial(self._send, ""))
        self._files = files
        self._submit, self._jobs = trio.open_memory_channel[tuple[str, Job]](math.inf)
        self._cancel_once_started = False
        self.starting = False
        self.pausing_the_queue = False

    async def serve(self) -> None:
        """Run each request that is sent, in a task of its own."""
        async with trio.open_nursery() as nursery:
            async for failure, job in self._jobs:
                nursery.start_soon(self._attempt, failure, job)

    def start(
        self, offer: Offer, inputs: Mapping[str, Any], seen: float | None, then: Answered
    ) -> None:
        """Start a workflow as its file is now, or one of the library by its id."""

        async def request() -> RunStarted:
            if isinstance(offer.origin, str):
                return await self._client.start(offer.origin, inputs, seen=seen)
            current = await self._files.current(offer.origin, self._client)
            if current.workflow is None:
                raise RoboArcError(current.reasons[0])
            return await self._client.start(current.workflow, inputs, seen=seen)

        self._start(offer.name, request, then)

    def resubmit(self, card: Card, choice: Choice | None, seen: float) -> None:
        """Do what remains of an ended run in the way chosen, or with None start it again."""
        request = partial(
            self._client.resubmit,
            card.run_id,
            remaining=choice is not None,
            unfinished=choice.unfinished if choice else None,
            seen=seen,
        )
        self._start(card.name, request, lambda _: None)

    def _start(
        self, name: str, request: Callable[[], Awaitable[RunStarted]], then: Answered
    ) -> None:
        """Send a request for a new run, unless another is unanswered."""

        async def start() -> None:
            try:
                started = await request()
            except NoReply:
                text = "the workflow may be running. `x` stops it"
                self._model.warn("start", f"start NOT answered: {text}")
                then([])  # So that no form invites a second start.
                raise
            except RoboArcError as error:
                issues = error.report.issues if isinstance(error, InvalidWorkflow) else []
                then(reasons := reasons_in(issues) or [str(error)])
                self._model.tell(f"Not started: {' '.join(reasons)}", Tone.BAD)
                return
            finally:
                self.starting = False
            then([])
            run = self._model.runs.track(started.run_id)
            if started.state is State.QUEUED and self._model.runs.under_way:
                self._model.tell(f"Queued: {name}")  # `c` stays on the run that is moving.
            else:
                self._model.watch(run)
            if self._cancel_once_started:
                self.cancel(run)

        if self.starting:
            then([reason := "The host has yet to answer an earlier start."])
            self._model.tell(f"Not started. {reason}", Tone.WARNING)
        else:
            self.starting, self._cancel_once_started = True, False
            self._send("Not started", start)

    def cancel_selected(self) -> None:
        run = self._model.runs.selected
        if self.starting:  # The run that the operator means has no id yet.
            self._cancel_once_started = True
            self._model.tell("The run will be cancelled as soon as the host names it.")
        elif run is not None and run.active:
            self.cancel(run)
        else:
            others = " Another run is active." if self._model.runs.active else ""
            why = f"{run.name} is over.{others}" if run else "there is no run."
            self._model.tell(f"Nothing to cancel: {why}", Tone.WARNING)

    def cancel(self, run: TrackedRun) -> None:
        self.stops.send(StopRequest("cancel", run))

    def stop_all(self) -> None:
        self._cancel_once_started = True
        self.stops.send(STOP_ALL)

    def track_stop(self, stop: StopRequest, reply: Reply) -> None:
        """Follow up a stop request that the input thread has already sent."""
        self._cancel_once_started |= stop == STOP_ALL
        self.stops.track(stop, reply)

    def pause(self, run: TrackedRun) -> None:
        self._model.tell("Pause sent.")
        self.stops.send(StopRequest("pause", run))

    def pause_the_queue(self, queue: Sequence[TrackedRun]) -> None:
        """Pause these runs, the last first, since one that is paused lets the next go by.

        To pause all runs at once would also cut short the cleanups of those that are under way.
        """

        async def pause() -> None:
            try:
                for run in reversed(queue):
                    with trio.move_on_after(ANSWER_S) as waiting:
                        await self._client.pause(run.id)
                    if waiting.cancelled_caught:
                        break
            finally:
                self.pausing_the_queue = False

        self.pausing_the_queue = True
        self._send("Not paused", pause)

    def continue_(self, run: TrackedRun, seen: float) -> None:
        self._send("Not continued", lambda: self._client.continue_(run.id, seen=seen))

    def continue_all(self, seen: float) -> None:
        self._send("Not continued", lambda: self._client.continue_all(seen=seen))

    def answer(self, prompt: Prompt, choice: str) -> None:
        self._send("Not answered", lambda: self._client.answer(prompt.id, choice))

    def resume(self, seen: float) -> None:
        async def resume() -> None:
            await self._client.resume(seen=seen)
            self._model.tell("The host took the resume.")  # A later stop may be in force already.

        self._send("Not resumed", resume)

    def release(self, resource: str, seen: float) -> None:
        async def release() -> None:
            released = (await self._client.release(resource, seen=seen)).released
            self._model.tell(f"{resource} {'is released' if released else 'was free already'}.")

        self._send("Not released", release)

    def sense(self, name: str) -> None:
        async def sense() -> None:
            await self._client.request("POST", "/behavior/senses", EngineAnswer, TEST_SENSES[name])

        self._model.tell(f"Test sense: {name}")
        self._send("Not sent", sense)

    def export(self, run: TrackedRun) -> None:
        """Write a run's trace to a file in the current folder."""
        stem = f"{run.status.started.workflow_id or 'run'}-{run.short_id}"
        path = trio.Path(re.sub(r"[^\w.-]", "_", stem) + ".jsonl")

        async def export() -> None:
            so_far = " so far" if run.active else ""
            trace = await self._client.trace(run.id)
            try:
                await path.write_bytes(trace)
            except OSError as error:
                raise RoboArcError(f"cannot write {path}: {error.strerror}") from None
            self._model.tell(f"Wrote the trace{so_far} to {path}", Tone.GOOD)

        self._send("Not exported", export)

    def _send(self, failure: str, job: Job) -> None:
        """Queue a job. If the host refuses it, the message begins with `failure`."""
        self._submit.send_nowait((failure, job))

    async def _attempt(self, failure: str, job: Job) -> None:
        try:
            await job()
        except Unreachable as error:
            self._model.tell(f"No answer: {error}", Tone.BAD)
        except RoboArcError as error:
            self._model.tell(f"{failure}: {error}", Tone.BAD)
