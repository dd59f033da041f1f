"""Routes about the robot as a whole: what it can do, who holds what, and the stop-all."""

import math
from typing import Annotated

from msgspec import Meta, Struct

from roboarc.contracts.api import Health, Latch, Released
from roboarc.contracts.manifest import Manifest, ProfileInfo
from roboarc.contracts.reports import CompatibilityReport, ValidationReport
from roboarc.contracts.results import State
from roboarc.contracts.status import WHOLE_ROBOT, ResourceBoard, Status
from roboarc.contracts.text import did_you_mean
from roboarc.contracts.workflow import Workflow
from roboarc.host import Host
from roboarc.service.routing import Refusal, Route, RouteRequest
from roboarc.workflow.static_values import is_slow_to_validate
from roboarc.workflow.values import parse_inputs


class Seen(Struct):
    seen: Annotated[
        float,
        Meta(
            gt=0,
            description="The `ts` of the status that the sender had in view. A later stop or pause"
            " is not lifted.",
        ),
    ] = 0


def seen_by(request: RouteRequest, host: Host) -> float:
    """Return the latest stamp that the sender of a request with a `Seen` query can have seen."""
    return min(host.arbiter.stamps.of(request.arrived_at), float(request.query.seen or math.inf))


def robot_routes(host: Host) -> list[Route]:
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
        runtime.resume(request.who, seen=seen_by(request, host))
        return latch()

    def latch() -> Latch:
        active = [run.run_id for run in runtime.active_runs() if run.state is not State.PAUSED]
        return Latch(stopped=runtime.resources().stopped, active_runs=active)

    return [
        Route("GET", "/health", lambda _: Health(), "Whether the host answers", Health),
        Route(
            "GET",
            "/status",
            lambda _: runtime.status(),
            "Whether the robot has stopped, and the alarms",
            Status,
        ),
        Route("GET", "/profile", lambda _: runtime.profile.info(), "The robot", ProfileInfo),
        Route(
            "GET",
            "/capabilities",
            lambda _: list(runtime.profile.manifests),
            "The manifest of each capability",
            list[Manifest],
        ),
        Route(
            "POST",
            "/workflows/validate",
            validate,
            "Check a workflow without running it",
            ValidationReport,
            body=Workflow,
            takes_inputs=True,
        ),
        Route(
            "POST",
            "/workflows/compatibility",
            lambda request: request.compute(lambda: runtime.compatibility(request.body)),
            "Whether this robot has each capability that a workflow uses",
            CompatibilityReport,
            body=Workflow,
        ),
        Route(
            "GET",
            "/resources",
            lambda _: runtime.resources(),
            "Each resource's owner or quarantine, and the stop-all latch",
            ResourceBoard,
        ),
        Route(
            "POST",
            "/resources/<name>/release",
            release,
            "Lift a quarantine, having seen that the robot is at rest",
            Released,
            query=Seen,
            refusals=(404, 409),
        ),
        Route(
            "POST",
            "/stop",
            stop,
            "Stop the robot, and start nothing until resumed",
            Latch,
            for_operators=True,
        ),
        Route(
            "POST",
            "/resume",
            resume,
            "Lift the stop-all latch, and any standstill",
            Latch,
            query=Seen,
            refusals=(409,),
        ),
    ]
