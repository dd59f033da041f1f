"""The endpoint's gRPC server, on a loopback port.

It has the methods that the SDK needs to move the arms in joint space. Any other method answers
UNIMPLEMENTED.
"""

import math
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from grpc import Server, ServicerContext, StatusCode
from reachy2_sdk_api import (
    arm_pb2_grpc,
    goto_pb2,
    goto_pb2_grpc,
    reachy_pb2,
    reachy_pb2_grpc,
    video_pb2,
    video_pb2_grpc,
)

from roboarc import RoboArcError

from ...physics import minimum_jerk
from ..manifests import JOINTS
from . import messages
from .world import LONGEST_CATCH_UP_S, Arm, Goto, World

# The generated stubs have no types.
# mypy: allow-subclassing-any


HOST = "127.0.0.1"
WORKERS = 32  # Each connected SDK keeps one busy with its state stream.
CORE_MODE = "MUJOCO"
STREAM_HZ = 50
NO_GOTO = goto_pb2.GoToId(id=-1)


@dataclass(frozen=True)
class Endpoint:
    """A running endpoint."""

    port: int
    world: World


@contextmanager
def open_endpoint(port: int) -> Iterator[Endpoint]:
    """Serve until the block ends. Port 0 takes a free one."""
    world = World()
    closing = threading.Event()

    def keep_time() -> None:
        while not closing.wait(LONGEST_CATCH_UP_S / 4):
            with world.up_to_date():
                pass

    with ThreadPoolExecutor(WORKERS) as pool:
        # By default gRPC shares a busy port, and two robots would then answer in turn.
        server = grpc.server(pool, options=[("grpc.so_reuseport", 0)])
        _add_services(server, world)
        try:
            bound = server.add_insecure_port(f"{HOST}:{port}")
        except RuntimeError:
            raise RoboArcError(
                f"Cannot listen on {HOST}:{port}. If it is in use, choose another with --port."
            ) from None
        server.start()
        pool.submit(keep_time)
        try:
            yield Endpoint(bound, world)
        finally:
            closing.set()
            server.stop(grace=None).wait()


def _add_services(server: Server, world: World) -> None:
    reachy_pb2_grpc.add_ReachyServiceServicer_to_server(ReachyService(world), server)
    arm_pb2_grpc.add_ArmServiceServicer_to_server(ArmService(world), server)
    goto_pb2_grpc.add_GoToServiceServicer_to_server(GotoService(world), server)
    video_pb2_grpc.add_VideoServiceServicer_to_server(VideoService(), server)


class Service:
    """What the services that touch the arms have in common."""

    def __init__(self, world: World) -> None:
        self.world = world

    def side(self, part: Any, context: ServicerContext) -> str:
        sides = {number: side for side, number in messages.PART_IDS.items()}
        if part.id not in sides:
            context.abort(StatusCode.NOT_FOUND, f"No arm has the id {part.id}.")
        return sides[part.id]

    def arm(self, part: Any, context: ServicerContext) -> Arm:
        return self.world.arms[self.side(part, context)]

    def set_goals(self, commands: Any) -> Empty:
        with self.world.up_to_date():
            for side, joint, angle in messages.read_goals(commands):
                if math.isfinite(angle):
                    self.world.arms[side].goal[joint] = angle
        return Empty()


class ReachyService(Service, reachy_pb2_grpc.ReachyServiceServicer):
    def GetReachy(self, request: Any, context: ServicerContext) -> Any:
        return messages.describe_robot(CORE_MODE)

    def GetReachyState(self, request: Any, context: ServicerContext) -> Any:
        with self.world.up_to_date():
            return messages.robot_state(self.world.arms)

    def StreamReachyState(self, request: Any, context: ServicerContext) -> Iterator[Any]:
        while context.is_active():
            yield self.GetReachyState(request.id, context)
            time.sleep(1 / STREAM_HZ)

    def Audit(self, request: Any, context: ServicerContext) -> Any:
        return reachy_pb2.ReachyStatus()

    def SendComponentsCommands(self, request: Any, context: ServicerContext) -> Empty:
        self.set_goals(request.l_arm_commands)
        return self.set_goals(request.r_arm_commands)


class ArmService(Service, arm_pb2_grpc.ArmServiceServicer):
    def TurnOn(self, request: Any, context: ServicerContext) -> Empty:
        with self.world.up_to_date():
            self.arm(request, context).turn_on()
        return Empty()

    def TurnOff(self, request: Any, context: ServicerContext) -> Empty:
        with self.world.up_to_date():
            self.arm(request, context).turn_off()
        return Empty()

    def SetSpeedLimit(self, request: Any, context: ServicerContext) -> Empty:
        with self.world.up_to_date():
            self.arm(request.id, context).speed_limit = min(request.limit / 100, 1.0)
        return Empty()

    def GetJointPosition(self, request: Any, context: ServicerContext) -> Any:
        with self.world.up_to_date():
            return messages.arm_position(self.arm(request, context).report().position.tolist())

    def SendComponentsCommands(self, request: Any, context: ServicerContext) -> Empty:
        return self.set_goals(request)


class GotoService(Service, goto_pb2_grpc.GoToServiceServicer):
    def GoToJoints(self, request: Any, context: ServicerContext) -> Any:
        if not request.joints_goal.HasField("arm_joint_goal"):
            context.abort(StatusCode.UNIMPLEMENTED, "Only a whole arm's goto is simulated.")
        goal = request.joints_goal.arm_joint_goal
        side = self.side(goal.id, context)
        target = messages.read_arm_position(goal.joints_goal)
        duration_s = goal.duration.value
        linear = request.interpolation_mode.interpolation_type == goto_pb2.LINEAR
        complete = len(target) == len(JOINTS) and all(map(math.isfinite, target))
        with self.world.up_to_date():
            if not (complete and duration_s > 0 and self.world.arms[side].is_on):
                return NO_GOTO
            easing = float if linear else minimum_jerk
            return goto_pb2.GoToId(id=self.world.queue_goto(side, target, duration_s, easing).id)

    def GetGoToState(self, request: Any, context: ServicerContext) -> Any:
        with self.world.up_to_date():
            goto = self.world.gotos.get(request.id)
            name = goto.status.name if goto else "UNKNOWN"
        return goto_pb2.GoToGoalStatus(goal_status=f"STATUS_{name}")

    def GetGoToRequest(self, request: Any, context: ServicerContext) -> Any:
        with self.world.up_to_date():
            goto = self.world.gotos.get(request.id)
        if goto is None:
            return context.abort(StatusCode.NOT_FOUND, f"No goto has the id {request.id}.")
        goal = {
            "id": messages.part_id(goto.side),
            "joints_goal": messages.arm_position(goto.target),
            "duration": {"value": goto.duration_s},
        }
        easing = goto_pb2.MINIMUM_JERK if goto.easing is minimum_jerk else goto_pb2.LINEAR
        return goto_pb2.GoToRequest(
            joints_goal={"arm_joint_goal": goal},
            interpolation_mode={"interpolation_type": easing},
            interpolation_space={"interpolation_space": goto_pb2.JOINT_SPACE},
        )

    def GetPartGoToPlaying(self, request: Any, context: ServicerContext) -> Any:
        gotos = self._gotos_of(request, context)
        return goto_pb2.GoToId(id=gotos[0].id) if gotos else NO_GOTO

    def GetPartGoToQueue(self, request: Any, context: ServicerContext) -> Any:
        waiting = self._gotos_of(request, context)[1:]
        return goto_pb2.GoToQueue(goto_ids=[{"id": goto.id} for goto in waiting])

    def CancelGoTo(self, request: Any, context: ServicerContext) -> Any:
        with self.world.up_to_date():
            goto = self.world.gotos.get(request.id)
        return self._cancel([goto]) if goto else goto_pb2.GoToAck(ack=False)

    def CancelPartAllGoTo(self, request: Any, context: ServicerContext) -> Any:
        return self._cancel(self._gotos_of(request, context))

    def CancelAllGoTo(self, request: Any, context: ServicerContext) -> Any:
        with self.world.up_to_date():
            gotos = [goto for arm in self.world.arms.values() for goto in arm.gotos]
        return self._cancel(gotos)

    def _gotos_of(self, part: Any, context: ServicerContext) -> list[Goto]:
        with self.world.up_to_date():
            return list(self.arm(part, context).gotos)

    def _cancel(self, gotos: list[Goto]) -> Any:
        with self.world.up_to_date():
            for goto in gotos:
                self.world.arms[goto.side].cancel(goto)
        return goto_pb2.GoToAck(ack=True)


class VideoService(video_pb2_grpc.VideoServiceServicer):
    def GetAvailableCameras(self, request: Any, context: ServicerContext) -> Any:
        return video_pb2.ListOfCameraFeatures()


if __name__ == "__main__":
    # As a host's child, it prints its port and serves until its stdin closes. So it ends with the
    # host, even if the host is killed.
    with open_endpoint(0) as endpoint:
        print(endpoint.port, flush=True)
        sys.stdin.read()
