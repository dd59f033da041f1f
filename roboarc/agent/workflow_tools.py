"""Lets the model start a person's workflows by name, and cancel the runs that it started."""

from collections.abc import Mapping
from typing import Any

import msgspec
import trio

from roboarc.agent.attention import OwnActions
from roboarc.agent.tools import Tool
from roboarc.client import Client, Refused
from roboarc.contracts.api import RunSnapshot
from roboarc.contracts.base import Contract, encode
from roboarc.contracts.behavior import Answer
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError

STOP_WAIT_S = 5.0
POLL_S = 0.1


class _Start(Contract):
    name: str
    inputs: dict[str, Any] = msgspec.field(default_factory=dict)


class _Cancel(Contract):
    name: str


class WorkflowTools:
    def __init__(self, client: Client, own: OwnActions, workflows: Mapping[str, Workflow]) -> None:
        self._client = client
        self._own = own
        self._workflows = workflows
        self._run_ids: dict[str, str] = {}

    def tools(self) -> list[Tool]:
        if not self._workflows:
            return []
        listed = "".join(f"\n- {name}: {_describe(w)}" for name, w in self._workflows.items())
        return [
            Tool("start_workflow", f"Start one of these tasks:{listed}", _Start, self._start),
            Tool("cancel_workflow", "Cancel a task that you started.", _Cancel, self._cancel),
        ]

    async def _start(self, request: _Start) -> Answer:
        earlier = await self._last_run(request.name)
        if earlier and not earlier.done:
            raise RoboArcError(f"{request.name} is still running.")
        status = await self._client.status()
        if status.standstill:  # A start would lift it.
            raise RoboArcError(f"only a person may start a task now. {status.standstill}")
        workflow = self._workflows[request.name]
        started = await self._client.start(workflow, request.inputs, seen=status.ts)
        self._run_ids[request.name] = started.run_id
        self._own.add(started.run_id)
        return {"ok": True, "run_id": started.run_id, "state": started.state}

    async def _cancel(self, request: _Cancel) -> Answer:
        """Answers with what was seen, since an accepted cancel is not yet a stop."""
        run = await self._last_run(request.name)
        if run is None:
            raise RoboArcError(f"you have no run of {request.name}.")
        self._own.add()
        await self._client.cancel(run.run_id)
        with trio.move_on_after(STOP_WAIT_S):
            while not (run := await self._client.run(run.run_id)).done:  # noqa: ASYNC110
                await trio.sleep(POLL_S)
        if run.result is None:
            raise RoboArcError(f"{request.name} was asked to stop, and has not stopped yet.")
        if run.result.error and run.result.error.unconfirmed:
            raise RoboArcError(f"the robot may still be moving: {run.result.error.message}")
        return {"ok": True, "run_id": run.run_id, "state": run.state}

    async def _last_run(self, name: str) -> RunSnapshot | None:
        if name not in self._workflows:
            hint = (
                did_you_mean(name, self._workflows) or f" There are: {', '.join(self._workflows)}."
            )
            raise RoboArcError(f"there is no workflow {quote(name)}.{hint}")
        if name not in self._run_ids:
            return None
        try:
            return await self._client.run(self._run_ids[name])
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None  # The host has restarted, or has cleared its finished runs.


def _describe(workflow: Workflow) -> str:
    if not workflow.inputs:
        return workflow.name
    inputs = {
        name: {key: value for key, value in msgspec.to_builtins(spec).items() if value is not None}
        for name, spec in workflow.inputs.items()
    }
    return f"{workflow.name}. Inputs: {encode(inputs).decode()}"
