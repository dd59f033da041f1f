"""Real rclpy servers that are as unkind as Nav2's source says Nav2 is. It is not Nav2.

- A navigator hands its goal to a controller, by an action. It ends a cancelled goal at once, and
  passes no cancel down if the controller has yet to answer. If somebody else cancels the
  controller, it says SUCCEEDED. A new goal aborts the last.
- The controller ends its goal first, and only then does the base brake.
- A waypoint follower stands still at each waypoint, and takes a cancelled leg for a reason to drive
  to the next.
- The docking server, and the other movers, stand still for a while, and then drive by themselves.

It runs under ROS's Python. Each goal is a generator, which has one turn in every control cycle.
"""

import math
import time
from functools import partial

from nav2_msgs.action import DockRobot, FollowPath, FollowWaypoints, NavigateToPose, UndockRobot
from nav_msgs.msg import Odometry
from puppet import Puppet, fill, main, plain, tell
from rclpy.action import ActionClient, ActionServer, CancelResponse
from rclpy.action.client import ClientGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

CYCLE_S = 0.04
SPEED, TURN_RATE = 0.42, 1.2
BRAKING, TURN_BRAKING = 2.5, 3.2
MAP_M = 20
CANCELED = 5

OTHER_MOVERS = ("navigate_through_poses", "follow_gps_waypoints", "assisted_teleop", "patrol")


def pose(x, y, heading=0.0):
    turn = {"z": math.sin(heading / 2), "w": math.cos(heading / 2)}
    return {"position": {"x": float(x), "y": float(y)}, "orientation": turn}


def stamped(*place):
    return {"header": {"frame_id": "map"}, "pose": pose(*place)}


def clamp(value, limit):
    return max(-limit, min(value, limit))


class Leg:
    """A goal that one server has given to another."""

    def __init__(self, client, goal):
        self.handle = self._result = None
        client.send_goal_async(goal).add_done_callback(self._on_answer)

    def _on_answer(self, answer):
        self.handle = answer.result()
        self._result = self.handle.get_result_async()

    @property
    def end(self):
        return self._result.result() if self._result and self._result.done() else None


class Stack(Puppet):
    def __init__(self, node, executor):
        self.work = {}  # By action: the handle, the generator and the future result of its goal.
        self.clients = {}
        self.physics = False
        super().__init__(node, executor)

    def reset(self):
        for name in list(self.work):
            self.end(name, "abort", {})
        super().reset()
        self.command = self.velocity = (0.0, 0.0)
        self.place = (0.0, 0.0, 0.0)
        # `short_m` is how far from the goal the planner ends the path.
        self.set(answer_s=0.0, stand_s=1.5, short_m=0.0, code=0, tells=True, deaf=())

    def bring_up(self, namespace="", physics=False):
        """With `physics`, a simulator reads the `velocity` events, and calls `measured`."""
        self.namespace, self.physics = namespace, physics
        servers = {
            "navigate_to_pose": (NavigateToPose, self.navigate),
            "follow_path": (FollowPath, self.control),
            "follow_waypoints": (FollowWaypoints, self.follow_waypoints),
            "dock_robot": (DockRobot, self.dock),
            "undock_robot": (UndockRobot, self.stand_then_drive),
            **dict.fromkeys(OTHER_MOVERS, (FollowPath, self.stand_then_drive)),
        }
        for name, (kind, script) in servers.items():
            self.types[name] = kind
            ActionServer(
                self.node,
                kind,
                f"{namespace}/{name}",
                execute_callback=partial(self.begin, name, script),
                cancel_callback=partial(self.on_cancel, name),
                callback_group=ReentrantCallbackGroup(),
            )
        for name in ("navigate_to_pose", "follow_path"):
            self.client(name)
        self.node.create_timer(CYCLE_S, self.cycle)

    def client(self, name):
        if name not in self.clients:
            self.clients[name] = ActionClient(
                self.node, self.types[name], f"{self.namespace}/{name}"
            )
            self.clients[name].wait_for_server()
        return self.clients[name]

    def on_cancel(self, name, handle):
        tell("cancel", name=name)
        return CancelResponse.REJECT if name in self.deaf else CancelResponse.ACCEPT

    async def begin(self, name, script, handle):
        if name in self.work:
            self.end(name, "abort", {})
        tell("executing", name=name, fields=plain(handle.request))
        self.work[name] = handle, script(handle), (ended := Future(executor=self.executor))
        return await ended

    def end(self, name, how, result):
        handle, _, ended = self.work.pop(name)
        getattr(handle, how)()
        ended.set_result(fill(self.types[name].Result(), result))
        tell("ended", name=name, how=how)

    def cycle(self):
        self.command = (0.0, 0.0)
        for name, (_, steps, _) in list(self.work.items()):
            try:
                next(steps)
            except StopIteration as over:
                self.end(name, *over.value)
        if self.physics:
            tell("velocity", command=self.command)
        else:
            self.roll()

    # The base

    def roll(self):
        limits = BRAKING * CYCLE_S, TURN_BRAKING * CYCLE_S
        speed, turn_rate = (
            now + clamp(wanted - now, limit)
            for now, wanted, limit in zip(self.velocity, self.command, limits, strict=True)
        )
        x, y, heading = self.place
        x, y = x + speed * CYCLE_S * math.cos(heading), y + speed * CYCLE_S * math.sin(heading)
        self.measured(time.monotonic(), (x, y, heading + turn_rate * CYCLE_S), (speed, turn_rate))

    def measured(self, stamp, place, velocity):
        self.place, self.velocity = place, velocity
        seconds, nanoseconds = divmod(round(stamp * 1e9), 10**9)
        odometry = {
            "header": {"stamp": {"sec": seconds, "nanosec": nanoseconds}},
            "pose": {"pose": pose(*place)},
            "twist": {"twist": {"linear": {"x": velocity[0]}, "angular": {"z": velocity[1]}}},
        }
        self.publisher(f"{self.namespace}/odom", Odometry).publish(fill(Odometry(), odometry))

    def tell_state(self):
        tell("state", place=self.place, velocity=self.velocity, work=sorted(self.work))

    # The servers

    def control(self, handle):
        target = handle.request.pose.pose
        final = 2 * math.atan2(target.orientation.z, target.orientation.w)
        is_there = False
        while not handle.is_cancel_requested:
            x, y, heading = self.place
            dx, dy = target.position.x - x, target.position.y - y
            is_there |= math.hypot(dx, dy) < 0.08 + self.short_m
            error = math.remainder((final if is_there else math.atan2(dy, dx)) - heading, math.tau)
            if is_there and abs(error) < 0.1:
                return "succeed", {}
            speed = 0.0 if is_there or abs(error) > 0.4 else SPEED
            self.command = speed, clamp(3 * error, TURN_RATE)
            yield
        return "canceled", {}

    def navigate(self, handle):
        target = handle.request.pose.pose.position
        if math.hypot(target.x, target.y) > MAP_M:
            return "abort", {"error_code": self.code or 204, "error_msg": "off the map"}
        leg = Leg(self.client("follow_path"), FollowPath.Goal(pose=handle.request.pose))
        answered_at = time.monotonic() + self.answer_s
        while leg.end is None:
            if handle.is_cancel_requested:
                if leg.handle and time.monotonic() > answered_at:
                    leg.handle.cancel_goal_async()
                return "canceled", {}
            if self.tells:
                left = math.dist(self.place[:2], (target.x, target.y))
                feedback = {"current_pose": stamped(*self.place), "distance_remaining": left}
                handle.publish_feedback(fill(NavigateToPose.Feedback(), feedback))
            yield
        return "succeed", {"error_code": self.code}

    def follow_waypoints(self, handle):
        for waypoint in handle.request.poses:
            leg = Leg(self.client("navigate_to_pose"), NavigateToPose.Goal(pose=waypoint))
            while leg.end is None and not handle.is_cancel_requested:
                yield
            if leg.end is None and leg.handle:
                leg.handle.cancel_goal_async()
            if leg.end and leg.end.status != CANCELED:
                yield from self.stand(handle)
            if handle.is_cancel_requested:
                return "canceled", {}
        return "succeed", {}

    def dock(self, handle):
        if handle.request.dock_id not in ("", "charger"):
            return "abort", {"success": False, "error_code": DockRobot.Result.DOCK_NOT_IN_DB}
        return (yield from self.stand_then_drive(handle))

    def stand_then_drive(self, handle):
        yield from self.stand(handle)
        until = time.monotonic() + self.stand_s
        while not handle.is_cancel_requested:
            if time.monotonic() > until:
                return "succeed", {}
            self.command = 0.15, 0.0
            yield
        return "canceled", {}

    def stand(self, handle):
        tell("standing")
        until = time.monotonic() + self.stand_s
        while time.monotonic() < until and not handle.is_cancel_requested:
            yield

    # Another client

    def send_as_another_client(self, name, *places):
        goal = self.types[name].Goal()
        if name == "follow_waypoints":
            goal.poses = [fill(NavigateToPose.Goal().pose, stamped(*each)) for each in places]
        elif places:
            fill(goal.pose, stamped(*places[0]))
        self.client(name).send_goal_async(goal)

    def cancel_as_another_client(self, name):
        ClientGoalHandle(self.client(name), self.work[name][0].goal_id, None).cancel_goal_async()


if __name__ == "__main__":
    main(Stack)
