"""Opens a ROS 2 robot, and performs its capabilities through the child."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import trio

from roboarc import (
    Capability,
    CapabilityResult,
    Context,
    Disposition,
    FloorPlan,
    Handler,
    RoboArcError,
    Robot,
    Site,
)

from .link import Job, Link
from .operation import Message, Operation
from .plan import SAY, STOP_REPLY_MS, Plan
from .process import ChildMessage


class NoEndSeen(RoboArcError):
    """The end of a goal or a stop was not seen, so the robot may still be moving."""


@asynccontextmanager
async def open_robot(plan: Plan, site: Site) -> AsyncIterator[Robot]:
    """Start the child, check that all servers and sensors are there, and yield the robot."""
    link = Link(plan, site)
    handlers: dict[Capability, Handler] = {SAY: site.say} if plan.settings.speech else {}
    for operation in plan.operations:
        handlers[operation.capability] = partial(_perform, link, operation)
    for resource, capability in plan.stops.items():
        handlers[capability] = partial(_stop, link, resource, capability)
    async with trio.open_nursery() as nursery:
        refusal = await nursery.start(link.run) or await _check_graph(link, site)
        if not refusal:
            yield Robot(handlers, floor_plan=_floor_plan(plan))
            await link.wait_until_adopted()  # Only a child can cancel those goals.
        nursery.cancel_scope.cancel()
    if refusal:
        raise refusal


def _floor_plan(plan: Plan) -> FloorPlan | None:
    if (nav2 := plan.settings.nav2) is None:
        return None
    places = {name: (place.x, place.y) for name, place in nav2.places.items()}
    return FloorPlan(places, frame_id=nav2.frame)


async def _check_graph(link: Link, site: Site) -> RoboArcError | None:
    """Wait for every server and rest sensor, and return an error if any is missing.

    This is done at the start, so that a run does not move one part and then find the next absent.
    """
    if not link.is_up:
        return RoboArcError("the process that holds rclpy ended as soon as it had started")
    link.start(job := Job(op="check"))
    await job.until()
    if "ended" not in job.received:
        return RoboArcError(job.received["doubt"]["message"])
    for warning in (*job.received["ended"]["warnings"], *link.plan.refusals()):
        site.notify(f"ros2: {warning}")
    problems = job.received["ended"]["problems"]
    return RoboArcError("\n".join(problems)) if problems else None


async def _perform(
    link: Link, operation: Operation, args: Message, context: Context
) -> CapabilityResult:
    """Send a goal or a call, and follow it to its end."""
    with context.move_on_cancel():
        await link.wait_until_up()
    if context.cancel_requested:
        return CapabilityResult.canceled()
    if not link.is_up:
        message = "The process that holds rclpy could not be started again. Nothing was sent."
        return CapabilityResult.failure(message, reason="ros_unavailable")
    if operation.capability.caveat:
        context.log("warning", operation.capability.caveat)

    invocation = _RosInvocation(link, operation, args, context)
    with context.starting():
        link.start(invocation.job)
        with context.move_on_cancel():
            await invocation.job.until("accepted", "terminal")
        if context.cancel_requested:
            link.cancel(invocation.job)
            await invocation.job.until("accepted", "terminal")
    return await context.follow(invocation)


async def _stop(
    link: Link, resource: str, capability: Capability, args: Message, context: Context
) -> CapabilityResult:
    """Stop a resource. Raise `NoEndSeen` if the child cannot confirm the stop."""

    def on_report(report: ChildMessage) -> None:
        if report["event"] == "ended":  # Even after a doubt.
            context.confirm_stopped()

    await link.wait_until_up()
    if not link.is_up:
        raise NoEndSeen("the process that holds rclpy could not be started again")
    patience_ms = capability.manifest.execution.timeout_ms - STOP_REPLY_MS
    link.start(job := Job(on_report, op="stop", resource=resource, patience_ms=patience_ms))
    await job.until()
    if "ended" not in job.received:
        raise NoEndSeen(job.received["doubt"]["message"])
    return CapabilityResult.success()


class _RosInvocation:
    """A goal or a call, as an `Invocation` that the host can follow and cancel."""

    def __init__(self, link: Link, operation: Operation, args: Message, context: Context) -> None:
        self._link, self._operation, self._args, self._context = link, operation, args, context
        self.job = Job(
            self._on_message,
            link.plan.goal_id_prefix,
            op="goal" if operation.is_action else "call",
            name=operation.server.name,
            resources=operation.server.moves,
            fields=operation.message_for(args),
        )

    async def result(self) -> CapabilityResult:
        await self.job.until()
        end, doubt = self.job.received.get("ended"), self.job.received.get("doubt")
        if end is None:
            raise NoEndSeen(self.job.received["doubt"]["message"])
        if "result" not in end:  # The server never took it.
            return CapabilityResult.failure(end["message"], reason=end["status"])
        if end["status"] != "canceled":
            return self._operation.conclude(end, self._args, self._context)
        if self._context.cancel_requested:
            return CapabilityResult.canceled()
        if doubt:
            return CapabilityResult.failure(doubt["message"], reason="interrupted")
        message = f"{self._operation.server.name} cancelled the goal, for another client or itself."
        return CapabilityResult.failure(message, reason="preempted")

    async def request_cancel(self) -> Disposition:
        self._link.cancel(self.job)
        await self.job.until("cancel_answer", "terminal")
        if answer := self.job.received.get("cancel_answer"):
            agreed = answer["answer"] == "accepted"
            return Disposition.ACCEPTED if agreed else Disposition.UNSUPPORTED
        if self.job.received.keys() & {"terminal", "ended"}:
            return Disposition.ALREADY_COMPLETE
        return Disposition.UNSUPPORTED

    async def detach(self) -> None:
        """Do nothing. The child keeps watching, and `_on_message` confirms a late end."""

    def _on_message(self, report: ChildMessage) -> None:
        context = self._context
        match report["event"]:
            case "accepted":
                self._record("accepted")
            case "feedback":
                self._operation.on_feedback(report["fields"], context)
            case "terminal":
                self._record(report["status"])
                for warning in report["warnings"]:
                    context.log("warning", warning)
                context.report_progress(stage="settling", message=f"The server: {report['status']}")
            case "ended":
                context.confirm_stopped()

    def _record(self, status: str) -> None:
        data = {"name": self._operation.server.name, "goal_id": self.job.id, "status": status}
        self._context.record("ros2.status", data)
