"""All that the model can do. Whatever touches the robot is a request that the host validates."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple

import msgspec
import trio

from roboarc.agent.attention import OwnActions
from roboarc.agent.cognition import CognitionFeed, Emotion, Message
from roboarc.agent.cues import intent_origin
from roboarc.client import Client, Refused
from roboarc.contracts.api import RunSnapshot
from roboarc.contracts.base import Contract, encode
from roboarc.contracts.behavior import (
    DeclareGoal,
    EngineAnswer,
    EngineState,
    Intent,
    RunBehavior,
    SetInhibition,
    SetMode,
)
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.errors import RoboArcError


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[msgspec.Struct]
    call: Callable[[Any], Awaitable[EngineAnswer]]


class Toolbox:
    """The tools that the model is offered. `declarations` describes them to the endpoint."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self.declarations = [_declaration(tool) for tool in self._tools.values()]

    async def call(self, name: str, arguments: str) -> EngineAnswer:
        """Call a tool with JSON arguments. Raises `RoboArcError`, worded for the model to read."""
        tool = self._tools.get(name)
        if tool is None:
            hint = did_you_mean(name, self._tools) or f" There are: {', '.join(self._tools)}."
            raise RoboArcError(f"there is no tool {quote(name)}.{hint}")
        try:
            decoded = msgspec.json.decode(arguments, type=tool.arguments)
        except (ValueError, RecursionError) as error:
            raise RoboArcError(f"malformed arguments: {error}") from None
        return await tool.call(decoded)


def _declaration(tool: Tool) -> dict[str, Any]:
    _, components = msgspec.json.schema_components([tool.arguments])
    schema = components[tool.arguments.__name__]
    # An intent's tag repeats the tool's name, so the model is not asked for it.
    parameters = {
        "type": "object",
        "properties": {key: value for key, value in schema["properties"].items() if key != "op"},
        "required": [key for key in schema["required"] if key != "op"],
    }
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


# Tools that only publish to the agent's feed.

_AXES = (
    *("head_x", "head_y", "head_z"),
    *("head_roll", "head_pitch", "head_yaw"),
    *("antenna_r", "antenna_l", "body_yaw"),
)


def _pose(**offsets: float) -> dict[str, float]:
    return {axis: float(offsets.get(axis, 0)) for axis in _AXES}


EXPRESSIONS = {
    "neutral": _pose(),
    "🤔": _pose(head_roll=7, head_pitch=-4, head_yaw=9, antenna_r=-24, antenna_l=4),
    "😮": _pose(head_x=-4, head_z=7, head_pitch=-6, antenna_r=-6, antenna_l=6),
    "🙂": _pose(head_z=1, head_roll=3, antenna_r=-14, antenna_l=14),
    "👂": _pose(head_x=4, head_roll=-9, head_yaw=-12, antenna_l=28, body_yaw=-5),
    "😐": _pose(head_pitch=1, antenna_r=-9, antenna_l=9),
    "🎉": _pose(head_z=8, head_roll=-4, head_pitch=-11, antenna_r=35, antenna_l=-35, body_yaw=14),
    "😔": _pose(head_z=-7, head_roll=-2, head_pitch=11, antenna_r=-44, antenna_l=44),
    "😊": _pose(head_z=3, head_roll=-8, head_pitch=-2, antenna_r=-19, antenna_l=19),
}
"""The poses that `apply_pose` knows, in millimetres and degrees. Pitch is positive down."""


def _pose_of(emoji: str) -> dict[str, float] | None:
    # Models often append the selector that asks for an emoji's colored form.
    return EXPRESSIONS.get(emoji.strip().removesuffix("\N{VARIATION SELECTOR-16}"))


class _Utterance(Contract):
    text: Annotated[str, msgspec.Meta(min_length=1, max_length=2000)]


class _Expression(Contract):
    emoji: Annotated[str, msgspec.Meta(min_length=1, max_length=32)]


def expression_tools(feed: CognitionFeed) -> list[Tool]:
    """Return the tools that speak and show feelings. They only publish, and move nothing."""
    known = " ".join(EXPRESSIONS)

    async def say(utterance: _Utterance) -> EngineAnswer:
        await feed.publish(Message(time.time(), utterance.text))
        return {"ok": True}

    async def express(expression: _Expression) -> EngineAnswer:
        pose = _pose_of(expression.emoji)
        await feed.publish(Emotion(time.time(), expression.emoji, pose))
        return {"ok": True} if pose else {"ok": True, "note": f"only these have a pose: {known}"}

    return [
        Tool("speak", "Say something in words.", _Utterance, say),
        Tool("harmonics", "Say something as a wordless melody.", _Utterance, say),
        Tool("apply_pose", f"Show a feeling, as one of: {known}", _Expression, express),
    ]


# Tools that send intents to the engine.


def intent_tools(client: Client, own: OwnActions, behaviors: Mapping[str, str]) -> list[Tool]:
    """Return a tool for each intent. `behaviors` has the summary of each behavior, by name."""

    async def submit(intent: Intent) -> EngineAnswer:
        own.add(_origin(intent))
        return await client.request("POST", "/behavior/intents", EngineAnswer, intent)

    inhibited_here: set[str] = set()

    async def set_inhibition(intent: SetInhibition) -> EngineAnswer:
        """Replace the agent's own inhibitions, and keep those that anyone else has set."""
        state = await client.request("GET", "/behavior/status", EngineState)
        others = set(state.intents.inhibitions) - inhibited_here
        wanted = others.union(intent.behaviors)
        answer = await submit(msgspec.structs.replace(intent, behaviors=tuple(sorted(wanted))))
        inhibited_here.clear()
        inhibited_here.update(wanted - others)
        return answer

    library = "".join(f"\n- {name}: {summary}" for name, summary in behaviors.items())
    tool = partial(Tool, call=submit)
    return [
        tool("run_behavior", f"Move for `duration` seconds. Behaviors:{library}", RunBehavior),
        tool("declare_goal", "Keep one behavior playing. No goal clears it.", DeclareGoal),
        tool("set_mode", "Choose one of the robot's modes, or none.", SetMode),
        Tool(
            "set_inhibition",
            "Replace your list of behaviors that may not play.",
            SetInhibition,
            set_inhibition,
        ),
    ]


def _origin(intent: Intent) -> str | None:
    if isinstance(intent, RunBehavior):
        return intent_origin("run", intent.name)
    if isinstance(intent, DeclareGoal) and intent.goal:
        return intent_origin("goal", intent.goal)
    return None


# Tools that start and cancel workflows.

STOP_WAIT_S = 5.0
POLL_S = 0.1


class _Start(Contract):
    name: str
    inputs: dict[str, Any] = msgspec.field(default_factory=dict)


class _Cancel(Contract):
    name: str


class WorkflowTools:
    """Lets the model start a person's workflows by name, and cancel the runs that it started."""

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

    async def _start(self, request: _Start) -> EngineAnswer:
        earlier = await self._last_run(request.name)
        if earlier and not earlier.done:
            raise RoboArcError(f"{request.name} is still {earlier.state}.")
        status = await self._client.status()
        if status.standstill:  # Starting a run would lift the standstill.
            raise RoboArcError(f"only a person may start a task now. {status.standstill}")
        workflow = self._workflows[request.name]
        started = await self._client.start(workflow, request.inputs, seen=status.ts)
        self._run_ids[request.name] = started.run_id
        self._own.add(started.run_id)
        return {"ok": True, "run_id": started.run_id, "state": started.state}

    async def _cancel(self, request: _Cancel) -> EngineAnswer:
        """Cancel the run and wait for its end, since an accepted cancel is not yet a stop."""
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
        """Return the agent's latest run of a workflow, if the host still has it."""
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
