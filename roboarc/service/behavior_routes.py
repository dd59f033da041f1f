"""Routes that feed and steer the behavior engine."""

from collections.abc import Callable
from typing import Any

from roboarc.contracts.behavior import Answer, EngineState, Goto, Intent, Play, Stop
from roboarc.contracts.senses import SenseReport
from roboarc.contracts.text import did_you_mean, quote
from roboarc.engine.loop import Engine
from roboarc.service.routing import Refusal, Route, RouteRequest


def behavior_routes(engine: Engine | None) -> list[Route]:
    def ticking() -> Engine:
        if engine is None:
            raise Refusal(404, "this robot's profile has no body, so it has no behavior engine")
        return engine

    def senses(request: RouteRequest) -> Answer:
        readings, fields = request.body, SenseReport.__struct_fields__
        ticking().report(SenseReport(**{it: readings[it] for it in fields if it in readings}))
        for name in readings:
            if name not in fields:
                hint = did_you_mean(name, fields) or f" They are: {', '.join(fields)}."
                message = f"{quote(name)} is no sense of a body.{hint}"
                raise Refusal(422, f"{message} Any other readings were taken.")
        return {"ok": True, "op": "senses"}

    async def command(request: RouteRequest) -> Answer:
        answer = await ticking().ask(request.body)
        if not answer["ok"]:
            raise Refusal(422, answer["error"])
        return answer

    async def reload(request: RouteRequest) -> Answer:
        return {"ok": True, "op": "reload", "rules": await ticking().reload()}

    def post(
        name: str, handler: Callable[[RouteRequest], Any], summary: str, body: Any = None
    ) -> Route:
        path = f"/behavior/{name}"
        return Route("POST", path, handler, summary, Answer, body=body, refusals=(404, 422))

    return [
        Route(
            "GET",
            "/behavior/status",
            lambda _: ticking().state(),
            "What is playing, and who owns each channel",
            EngineState,
            refusals=(404,),
        ),
        post("senses", senses, "Report readings, which expire unless renewed", SenseReport),
        post("intents", command, "Run a behavior, or set the goal, mode or inhibitions", Intent),
        post("goto", command, "Queue a move to a pose", Goto),
        post("run", command, "Play a behavior, with any class and lifetime", Play),
        post("stop", command, "Evict behaviors", Stop),
        post("reload", reload, "Read the rules file again; a bad one changes nothing"),
    ]
