"""All that the model can do. Whatever touches the robot is a request that the host validates."""

import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple

import msgspec

from roboarc.agent.attention import OwnActions
from roboarc.agent.cognition import CognitionFeed, Emotion, Message
from roboarc.agent.cues import intent_origin
from roboarc.agent.expressions import EXPRESSIONS, pose_of
from roboarc.client import Client
from roboarc.contracts.base import Contract
from roboarc.contracts.behavior import (
    Answer,
    DeclareGoal,
    EngineState,
    Intent,
    RunBehavior,
    SetInhibition,
    SetMode,
)
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import RoboArcError


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[msgspec.Struct]
    call: Callable[[Any], Awaitable[Answer]]


class Toolbox:
    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self.declarations = [_declaration(tool) for tool in self._tools.values()]

    async def call(self, name: str, arguments: str) -> Answer:
        """Raises RoboArcError with what the model needs to know to do better."""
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


class _Utterance(Contract):
    text: Annotated[str, msgspec.Meta(min_length=1, max_length=2000)]


class _Expression(Contract):
    emoji: Annotated[str, msgspec.Meta(min_length=1, max_length=32)]


def expression_tools(feed: CognitionFeed) -> list[Tool]:
    """These only publish: the host owns the robot, and never hears of them."""
    known = " ".join(EXPRESSIONS)

    async def say(utterance: _Utterance) -> Answer:
        await feed.publish(Message(time.time(), utterance.text))
        return {"ok": True}

    async def express(expression: _Expression) -> Answer:
        pose = pose_of(expression.emoji)
        await feed.publish(Emotion(time.time(), expression.emoji, pose))
        return {"ok": True} if pose else {"ok": True, "note": f"only these have a pose: {known}"}

    return [
        Tool("speak", "Say something in words.", _Utterance, say),
        Tool("harmonics", "Say something as a wordless melody.", _Utterance, say),
        Tool("apply_pose", f"Show a feeling, as one of: {known}", _Expression, express),
    ]


def intent_tools(client: Client, own: OwnActions, behaviors: Mapping[str, str]) -> list[Tool]:
    """`behaviors` describes each behavior of the library, by name."""

    async def submit(intent: Intent) -> Answer:
        own.add(_origin(intent))
        return await client.request("POST", "/behavior/intents", Answer, intent)

    inhibited_here: set[str] = set()

    async def set_inhibition(intent: SetInhibition) -> Answer:
        """Replaces the agent's own inhibitions, and keeps those that anyone else has set."""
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
