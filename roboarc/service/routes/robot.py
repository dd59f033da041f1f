"""Routes about the robot as a whole.

They cover what it can do, who holds what, the stop-all, its layout, the prompts, the senses and
the behavior engine.
"""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, Struct

from roboarc.contracts.announcements import LatchState
from roboarc.contracts.api import FloorPlan, Health, Latch, Layout, Released
from roboarc.contracts.behavior import CHANNELS, EngineAnswer, EngineState, Goto, Intent, Play, Stop
from roboarc.contracts.events import Answer, Answered, Prompt
from roboarc.contracts.manifest import Manifest, ProfileInfo
from roboarc.contracts.reports import CompatibilityReport, ValidationReport
from roboarc.contracts.results import State
from roboarc.contracts.senses import PostedReadings, SenseReport, SensesTaken, SenseView
from roboarc.contracts.status import WHOLE_ROBOT, ResourceBoard, Status
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import Workflow
from roboarc.engine.loop import Engine
from roboarc.errors import PromptClosed, UnknownPrompt
from roboarc.execution.runtime import Runtime
from roboarc.host import Host
from roboarc.senses.monitor import view_of
from roboarc.service.routes.routing import Refusal, Route, RouteRequest
from roboarc.workflow.static_values import is_slow_to_validate
from roboarc.workflow.typed_inputs import parse_inputs


class Seen(Struct):
    """The query of a request that may set the robot moving, and so must not undo a later stop."""

    seen: Annotated[
        float,
        Meta(
            gt=0,
            description="The `ts` of the status that the sender had in view. The reply is a 409 if"
            " the request would undo a later stop, pause or quarantine.",
        ),
    ] = 0


def seen_by(request: RouteRequest, host: Host) -> float:
    """Return the latest stamp that the sender of a request with a `Seen` query can have seen."""
    stamps, seen = host.arbiter.stamps, request.query.seen
    arrived = stamps.of(request.arrived_at)
    return min(arrived, stamps.placed(seen)) if seen else arrived


def robot_routes(host: Host) -> list[Route]:
    """Return the routes for the status, the profile, validation, resources and the stop-all."""
    runtime = host.runtime

    async def validate(request: RouteRequest) -> ValidationReport:
        inputs = await request.compute(lambda: parse_inputs(request.body, request.inputs))
        return await request.compute(
            lambda: runtime.validate(request.body, inputs or None),
            long=is_slow_to_validate(request.body),
        )

    def release(request: RouteRequest) -> Released:
        name = request.path["name"]
        names = [resource.name for resource in runtime.resources().resources]
        if name not in (*names, WHOLE_ROBOT, *host.arbiter.quarantines()):
            raise Refusal(404, f"there is no resource {name!r}.{did_you_mean(name, names)}")
        if seen_by(request, host) < host.arbiter.quarantined_at.get(name, 0):
            late = f"this release was sent before {name}'s latest quarantine. Look at it again."
            raise Refusal(409, late)
        return Released(resource=name, released=runtime.release(name, request.who))

    def stop(request: RouteRequest) -> Latch:
        runtime.stop_all(request.who)
        return latch()

    def resume(request: RouteRequest) -> Latch:
        if request.role == "operator" and not runtime.status().operator_may_resume:
            raise Refusal(
                403,
                "the operator's token may resume only after an interlock that interrupted no"
                " motion. Use the host's main token.",
            )
        runtime.resume(request.who, seen=seen_by(request, host))
        return latch()

    def latch() -> Latch:
        active = [run.run_id for run in runtime.active_runs() if run.state is not State.PAUSED]
        return Latch(stopped=runtime.resources().stopped, active_runs=active)

    return [
        Route("GET", "/health", lambda _: Health(), "Shows that the host answers.", Health),
        Route(
            "GET",
            "/status",
            lambda _: runtime.status(),
            "Says whether the robot has stopped, and gives the alarms.",
            Status,
        ),
        Route(
            "GET",
            "/profile",
            lambda _: runtime.profile.info(),
            "Says what kind of robot this is.",
            ProfileInfo,
        ),
        Route(
            "GET",
            "/capabilities",
            lambda _: list(runtime.profile.manifests),
            "Returns the manifest of each capability.",
            list[Manifest],
        ),
        Route(
            "POST",
            "/workflows/validate",
            validate,
            "Checks a workflow without running it. The reply is a 200 even if it is not valid.",
            ValidationReport,
            body=Workflow,
            takes_inputs=True,
        ),
        Route(
            "POST",
            "/workflows/compatibility",
            lambda request: request.compute(lambda: runtime.compatibility(request.body)),
            "Says whether this robot has each capability that a workflow uses. The reply is a 200"
            " even if it has not.",
            CompatibilityReport,
            body=Workflow,
        ),
        Route(
            "GET",
            "/resources",
            lambda _: runtime.resources(),
            "Returns each resource's owner or quarantine, and the stop-all latch.",
            ResourceBoard,
        ),
        Route(
            "POST",
            "/resources/<name>/release",
            release,
            "Lifts a quarantine. Send it only once a person has seen that part at rest. The name"
            " `robot`, which is not listed, releases a step that has no resource.",
            Released,
            query=Seen,
            refusals=(404, 409),
        ),
        Route(
            "POST",
            "/stop",
            stop,
            "Does a stop-all: it stops the robot, and nothing starts until a resume.",
            Latch,
            for_operators=True,
        ),
        Route(
            "POST",
            "/resume",
            resume,
            "Lifts the stop-all latch, and ends any standstill. The operator's token may do so"
            " only after interlocks that interrupted no motion.",
            Latch,
            query=Seen,
            for_operators=True,
            refusals=(409,),
        ),
    ]


def layout_routes(host: Host) -> list[Route]:
    """Return the route that gives screens the robot's name, places, walls, lacks and caveats."""

    def layout(request: RouteRequest) -> Layout:
        body = host.robot.body
        present = {name for each in host.runtime.profile.manifests for name in each.resources}
        present.update(body.limits.channels if body else CHANNELS)
        missing: list[str] = [channel for channel in CHANNELS if channel not in present]
        caveats = {each.caveat for each in host.runtime.profile.capabilities if each.caveat}
        plan, name = host.robot.floor_plan or FloorPlan(), host.runtime.profile.display_name
        return Layout(plan, missing, tuple(sorted(caveats)), name)

    return [
        Route(
            "GET",
            "/layout",
            layout,
            "Returns the robot's name and floor plan, for screens.",
            Layout,
        )
    ]


def prompt_routes(runtime: Runtime) -> list[Route]:
    """Return the routes that list what runs ask of a person, and take the answers."""

    def answer(request: RouteRequest) -> Answered:
        try:
            return runtime.answer(request.path["prompt_id"], request.body.answer, request.who)
        except UnknownPrompt as error:
            raise Refusal(404, str(error)) from None
        except PromptClosed as error:
            raise Refusal(409, str(error)) from None

    return [
        Route(
            "GET",
            "/prompts",
            lambda _: runtime.prompts(),
            "Returns the questions that wait for a person, oldest first.",
            list[Prompt],
        ),
        Route(
            "POST",
            "/prompts/<prompt_id>/answer",
            answer,
            "Answers a prompt. The first valid answer wins. The reply is a 409 if the prompt has"
            " closed, and a 422 if the answer is not one of its choices.",
            Answered,
            body=Answer,
            for_operators=True,
            refusals=(404, 409),
        ),
    ]


def sense_routes(host: Host) -> list[Route]:
    """Return the routes that read and report senses, and that say what has set the latch."""

    def read(request: RouteRequest) -> SenseView:
        return view_of(host.senses, host.interlocks, host.senses.senses)

    def report(request: RouteRequest) -> SensesTaken:
        host.senses.report(request.body)
        return SensesTaken(list(request.body))

    def latch(request: RouteRequest) -> LatchState:
        return LatchState(host.arbiter.stopped, host.arbiter.latched.causes)

    return [
        Route(
            "GET", "/senses", read, "Returns each sense's reading, and each interlock.", SenseView
        ),
        Route(
            "POST",
            "/senses",
            report,
            "Takes readings by the name of their sense. Null, or a reading that is not valid,"
            " makes a sense unknown.",
            SensesTaken,
            body=PostedReadings,
        ),
        Route("GET", "/latch", latch, "Says what has set the stop-all latch, and why.", LatchState),
    ]


def behavior_routes(engine: Engine | None) -> list[Route]:
    """Return the routes that feed and steer the behavior engine. With no engine they give 404."""

    def require_engine() -> Engine:
        if engine is None:
            raise Refusal(404, "this robot's profile has no body, so it has no behavior engine")
        return engine

    def senses(request: RouteRequest) -> EngineAnswer:
        readings, fields = request.body, SenseReport.__struct_fields__
        require_engine().report(
            SenseReport(**{it: readings[it] for it in fields if it in readings})
        )
        for name in readings:
            if name not in fields:
                hint = did_you_mean(name, fields) or f" They are: {', '.join(fields)}."
                message = f"{quote(name)} is no sense of a body.{hint}"
                raise Refusal(422, f"{message} Any other readings were taken.")
        return {"ok": True, "op": "senses"}

    async def command(request: RouteRequest) -> EngineAnswer:
        answer = await require_engine().ask(request.body)
        if not answer["ok"]:
            raise Refusal(422, answer["error"])
        return answer

    async def reload(request: RouteRequest) -> EngineAnswer:
        return {"ok": True, "op": "reload", "rules": await require_engine().reload()}

    def post(
        name: str, handler: Callable[[RouteRequest], Any], summary: str, body: Any = None
    ) -> Route:
        path = f"/behavior/{name}"
        return Route("POST", path, handler, summary, EngineAnswer, body=body, refusals=(404, 422))

    return [
        Route(
            "GET",
            "/behavior/status",
            lambda _: require_engine().state(),
            "Says what is playing, and who owns each channel.",
            EngineState,
            refusals=(404,),
        ),
        post(
            "senses", senses, "Takes readings of a body's senses, which soon expire.", SenseReport
        ),
        post("intents", command, "Runs a behavior, or sets the goal, mode or inhibitions.", Intent),
        post("goto", command, "Queues a move to a pose.", Goto),
        post("run", command, "Plays a behavior, with any class and lifetime.", Play),
        post("stop", command, "Ends behaviors.", Stop),
        post("reload", reload, "Reads the rules file again. A bad file changes nothing."),
    ]
