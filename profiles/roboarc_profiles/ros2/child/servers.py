"""Clients of action and service servers, and the goals that those servers work on.

An action is reached by its three plain services, with goal ids of our own. So a goal can be
cancelled with no handle: before its acceptance, or after the process that sent it has died.
"""

import math
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from rclpy.qos import QoSProfile, qos_profile_action_status_default

from .messages import build, load, stamp_of
from .node import Node

CANCEL_AGAIN_S = 0.25
ASK_AGAIN_S = 1.0
UNANSWERED_S = 30.0  # What a server has not answered by then is taken never to have reached it.
# How long a delegate's goal gets to end by itself. Its end may be heard after that of our goal.
HANDOVER_S = 0.2

# For each end of our goal: how long after it a delegate may still accept a goal from before.
STRAGGLERS_S = {"succeeded": 0.0, "aborted": HANDOVER_S, "canceled": 5.0}

ENDS = {
    GoalStatus.STATUS_SUCCEEDED: "succeeded",
    GoalStatus.STATUS_CANCELED: "canceled",
    GoalStatus.STATUS_ABORTED: "aborted",
}


class ActionWatcher:
    """Follows every client's goals on one action, and can cancel them.

    It does not need the action's type, since statuses and cancels are alike for all actions.
    """

    def __init__(self, node: Node, name: str) -> None:
        self.name = name
        self.statuses: dict[bytes, int] = {}  # As last published.
        self.first_seen: dict[bytes, float] = {}
        self.canceled_at = -math.inf
        """When the last goal to end was canceled. -inf if it ended in another way."""
        self.all_cancelled_at = -math.inf
        """When the newest cancel of every goal was sent, of those that the server has answered."""
        self.canceller = node.ros.create_client(CancelGoal, f"{name}/_action/cancel_goal")
        self._cancelling: dict[bytes, Any] = {}  # By goal, the future of its last cancel.
        self._cancels_of_all: dict[Any, float] = {}  # By the future of each, when it was sent.
        self._cancel_due = 0.0
        status_qos = qos_profile_action_status_default
        self._status_inbox = node.subscribe(GoalStatusArray, f"{name}/_action/status", status_qos)

    @property
    def active(self) -> list[bytes]:
        """The goals that were not seen to end. A server that has vanished may only be frozen."""
        return [each for each, status in self.statuses.items() if status not in ENDS]

    @property
    def is_busy(self) -> bool:
        return bool(self.active)

    @property
    def being_cancelled(self) -> set[bytes]:
        """The goals for which a cancel is being repeated."""
        return set(self._cancelling)

    def cancel(self, goal_id: bytes) -> Any:
        """Send one cancel request, and return the future of its answer."""
        return self.canceller.call_async(cancel_request(goal_id))

    def cancel_all(self) -> None:
        """Cancel every goal, even one whose status has not come yet."""
        if self.canceller.service_is_ready():
            self._cancels_of_all[self.cancel(bytes(16))] = monotonic()
        self.cancel_until_ended(self.active)

    def cancel_until_ended(self, goal_ids: list[bytes]) -> None:
        """Keep cancelling these goals until they end, whenever their server can be reached."""
        for goal_id in set(goal_ids) - self._cancelling.keys():
            self._cancelling[goal_id], self._cancel_due = None, 0.0

    def hand_over(self) -> dict[str, bool]:
        """Return the active goals by their ids in hex, and whether each is being cancelled."""
        return {each.hex(): each in self.being_cancelled for each in self.active}

    def take_over(self, goals: dict[str, bool]) -> None:
        """Follow goals that no status has shown to this child, until their server says more."""
        for text, is_cancelled in goals.items():
            goal_id = bytes.fromhex(text)
            self.statuses[goal_id] = GoalStatus.STATUS_EXECUTING
            self.first_seen[goal_id] = monotonic()
            if is_cancelled:
                self.cancel_until_ended([goal_id])

    def advance(self, now: float) -> None:
        """Read the new statuses and answers, and repeat the cancels that are due."""
        for message, _ in self._status_inbox.take():
            self._on_status(message)
        self._read_cancels_of_all(now)
        if self._cancelling:
            self._repeat_cancels(now)

    def _read_cancels_of_all(self, now: float) -> None:
        for asked, sent_at in list(self._cancels_of_all.items()):
            if asked.done():
                self.all_cancelled_at = max(self.all_cancelled_at, sent_at)
                named = map(_id, asked.result().goals_canceling)
                self.take_over({each.hex(): True for each in named if each not in self.first_seen})
            if asked.done() or now - sent_at > UNANSWERED_S:
                self.canceller.remove_pending_request(asked)
                del self._cancels_of_all[asked]

    def _repeat_cancels(self, now: float) -> None:
        is_due = now >= self._cancel_due and self.canceller.service_is_ready()
        if is_due:
            self._cancel_due = now + CANCEL_AGAIN_S
        for goal_id, asked in list(self._cancelling.items()):
            answer = asked.result() if asked and asked.done() else None
            # A server that has restarted publishes nothing, and can only be asked.
            if answer and answer.return_code == answer.ERROR_UNKNOWN_GOAL_ID:
                self.statuses.pop(goal_id, None)
            is_over = goal_id not in self.active
            if asked and (is_over or is_due):
                self.canceller.remove_pending_request(asked)
            if is_over:
                del self._cancelling[goal_id]
            elif is_due:
                self._cancelling[goal_id] = self.cancel(goal_id)

    def _on_status(self, message: Any) -> None:
        before = self.statuses
        self.statuses = {_id(each.goal_info): each.status for each in message.status_list}
        self.first_seen = {each: self.first_seen.get(each, monotonic()) for each in self.statuses}
        for each in sorted(message.status_list, key=lambda each: stamp_of(each.goal_info)):
            if each.status in ENDS and before.get(_id(each.goal_info)) not in ENDS:
                was_cancelled = each.status == GoalStatus.STATUS_CANCELED
                self.canceled_at = monotonic() if was_cancelled else -math.inf


class Action(ActionWatcher):
    """An action to which we send goals of our own."""

    noun = "action"

    def __init__(self, node: Node, name: str, type_name: str) -> None:
        super().__init__(node, name)
        self.type_name = type_name
        self.goals: dict[bytes, Goal] = {}
        # The last feedback can come after the result, so a goal listens while a job holds it.
        self._listeners: WeakValueDictionary[bytes, Goal] = WeakValueDictionary()
        self._type = load(type_name)
        wire, root = self._type.Impl, f"{name}/_action"
        self.sender = node.ros.create_client(wire.SendGoalService, f"{root}/send_goal")
        self.results = node.ros.create_client(wire.GetResultService, f"{root}/get_result")
        self._feedback = node.subscribe(
            wire.FeedbackMessage, f"{root}/feedback", QoSProfile(depth=10)
        )

    @property
    def present(self) -> bool:
        """Whether the server is in the graph. A killed one stays there for some 20 s."""
        clients = self.sender, self.results, self.canceller
        return all(client.service_is_ready() for client in clients)

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self.works_for_us

    @property
    def works_for_us(self) -> bool:
        """Whether the server is there, and may be moving for a goal of ours."""
        return any(goal.may_move for goal in self.goals.values())

    @property
    def being_cancelled(self) -> set[bytes]:
        ours = {goal_id for goal_id, goal in self.goals.items() if goal.awaits_agreement}
        return super().being_cancelled | ours

    def prepare(self, fields: dict[str, Any], *, whole: bool = True) -> Any:
        """Build a goal's message, without sending it. Raise `Refusal` if the fields do not fit."""
        return build(self._type.Goal, fields, whole=whole)

    def start(self, goal_id: bytes, message: Any) -> "Goal":
        """Send a goal."""
        request = self.sender.srv_type.Request(goal=message)
        request.goal_id.uuid = list(goal_id)
        goal = Goal(self, goal_id, self.sender.call_async(request))
        self.goals[goal_id] = self._listeners[goal_id] = goal
        return goal

    def adopt(self, goal_id: bytes, *, accepted: bool) -> "Goal":
        """Cancel a goal that another process sent, and follow it to its end."""
        goal = self.goals.setdefault(goal_id, Goal(self, goal_id, None))
        goal.accepted |= accepted
        goal.cancel()
        return goal

    def cancel_all(self) -> None:
        super().cancel_all()
        for goal in self.goals.values():
            goal.cancel()

    def advance(self, now: float) -> None:
        super().advance(now)
        for message, _ in self._feedback.take():
            if listener := self._listeners.get(_id(message)):
                listener.feedback, listener.heard_at = message.feedback, now
        for goal_id, goal in list(self.goals.items()):
            goal.advance(now)
            if goal.end:
                del self.goals[goal_id]
                self.statuses.pop(goal_id, None)  # A server that has died cannot update it.


class Goal:
    """One goal of ours, from its sending to its end.

    `end` becomes a terminal status, `rejected`, or `lost` if the server no longer knows the goal.
    """

    def __init__(self, action: Action, goal_id: bytes, acceptance: Any) -> None:
        self.accepted = False
        self.cancel_answer: str | None = None
        self.end: str | None = None
        self.result: Any = None
        self.feedback: Any = None
        self.sent_at = self.heard_at = monotonic()
        self._action = action
        self._id = goal_id
        self._acceptance = acceptance
        self._cancel_due = math.inf
        self._cancels: list[Any] = []
        self._asked_at: float | None = None
        self._result_requests: list[Any] = []

    @property
    def may_move(self) -> bool:
        """Whether the goal may still move the robot, and its server is there to take a cancel."""
        arrived = self.accepted or monotonic() - self.sent_at < UNANSWERED_S
        return self.end is None and arrived and self._action.present

    @property
    def awaits_agreement(self) -> bool:
        """Whether a cancel is wanted, and the server has not agreed to it yet."""
        return self._cancel_due < math.inf

    def cancel(self) -> None:
        """Ask for a cancel, and keep asking until the server agrees.

        A server forgets a cancel that comes before it has accepted the goal.
        """
        if self.cancel_answer != "accepted":
            self._cancel_due = -math.inf
            self._send_cancel(monotonic())

    def advance(self, now: float) -> None:
        self._read_acceptance()
        for answer in _pop_answers(self._cancels):
            self._read_cancel(answer)
        if now >= self._cancel_due:
            self._send_cancel(now)
        if self.accepted:
            self._ask_for_result(now)
        for answer in _pop_answers(self._result_requests)[:1]:
            self.end, self.result = ENDS.get(answer.status, "lost"), answer.result
        if self.end:
            _forget(self._action.sender, [self._acceptance] if self._acceptance else [])
            _forget(self._action.canceller, self._cancels)
            _forget(self._action.results, self._result_requests)

    def _read_acceptance(self) -> None:
        if self.accepted:
            return
        answered = self._acceptance is not None and self._acceptance.done()
        if answered and not self._acceptance.result().accepted:
            self.end = "rejected"
        elif answered or self._id in self._action.statuses:  # The answer can get lost.
            self.accepted = True
            if self.awaits_agreement:
                self.cancel()

    def _send_cancel(self, now: float) -> None:
        self._cancel_due = now + CANCEL_AGAIN_S
        if self.may_move:
            _forget(self._action.canceller, self._cancels[:-8])
            self._cancels = [*self._cancels[-8:], self._action.cancel(self._id)]

    def _read_cancel(self, answer: Any) -> None:
        # rclpy refuses with the code for "no error", and says "terminated" of a goal that is
        # only canceling. So a code is never taken for an agreement, nor for an end.
        listed = self._id in map(_id, answer.goals_canceling)
        if listed or self._action.statuses.get(self._id) == GoalStatus.STATUS_CANCELING:
            self.accepted, self.cancel_answer, self._cancel_due = True, "accepted", math.inf
        elif answer.return_code in (answer.ERROR_NONE, answer.ERROR_REJECTED):
            self.cancel_answer = self.cancel_answer or "refused"

    def _ask_for_result(self, now: float) -> None:
        """Request the result at once, since results expire, and again after each silence.

        A server that has restarted has forgotten the request. A running one keeps every request, so
        the pauses grow longer.
        """
        pause = max(ASK_AGAIN_S, (now - self.sent_at) / 10)
        if self._asked_at is None or now - max(self._asked_at, self.heard_at) > pause:
            request = self._action.results.srv_type.Request()
            request.goal_id.uuid = list(self._id)
            self._result_requests.append(self._action.results.call_async(request))
            self._asked_at = now


class Service:
    """A service that we call."""

    noun = "service"

    def __init__(self, node: Node, name: str, type_name: str) -> None:
        self.name, self.type_name = name, type_name
        self._client = node.ros.create_client(load(type_name), name)
        self._responses: list[Any] = []

    @property
    def present(self) -> bool:
        return bool(self._client.service_is_ready())

    @property
    def is_busy(self) -> bool:
        """Whether a call is unanswered, and the server is still there to answer it."""
        return not all(each.done() for each in self._responses) and self.present

    def prepare(self, fields: dict[str, Any], *, whole: bool = True) -> Any:
        return build(self._client.srv_type.Request, fields, whole=whole)

    def start(self, request: Any) -> Any:
        """Send a request, and return the future of its response."""
        response = self._client.call_async(request)
        self._responses = [*(each for each in self._responses if not each.done()), response]
        return response


class Orphans:
    """The goals that an ended goal of ours gave to other actions, its delegates, and that go on.

    Nav2 can end a goal and leave its controller driving. ROS does not say who sent a goal, so a
    delegate's goal counts as ours if it began while ours ran, or just after.

    Make this at the moment when our goal ends. `ranks` has the ranks of each of its resources.
    """

    def __init__(
        self,
        action: ActionWatcher,
        ranks: list[list[list[ActionWatcher]]],
        began_at: float,
        end: str,
    ) -> None:
        self.delegates: list[ActionWatcher] = []  # Outermost first.
        self._outer: list[ActionWatcher] = []
        for of_one in ranks:
            own = next(number for number, rank in enumerate(of_one) if action in rank)
            self._outer += [watcher for rank in of_one[: own + 1] for watcher in rank]
            self.delegates += [watcher for rank in of_one[own + 1 :] for watcher in rank]
        self._began_at, self._ended_at = began_at, monotonic()
        self._last_at = self._ended_at + STRAGGLERS_S[end]

    def other_clients_action(self) -> ActionWatcher | None:
        """Return a busy action of our rank or an outer one. The delegates may now work for it."""
        return next((watcher for watcher in self._outer if watcher.is_busy), None)

    def cancel_remaining(self) -> list[ActionWatcher]:
        """Cancel the orphans, and return the actions that still have some.

        Nothing is cancelled during the handover, or while another client may be using them.
        """
        found = {watcher: goals for watcher in self.delegates if (goals := self._goals_on(watcher))}
        if found and monotonic() - self._ended_at > HANDOVER_S and not self.other_clients_action():
            for watcher, goals in found.items():
                watcher.cancel_until_ended(goals)
        return list(found)

    def _goals_on(self, watcher: ActionWatcher) -> list[bytes]:
        seen = watcher.first_seen
        return [each for each in watcher.active if self._began_at <= seen[each] <= self._last_at]


def cancel_request(goal_id: bytes) -> Any:
    """Return the request that cancels a goal. An id of zeros cancels every goal."""
    request = CancelGoal.Request()
    request.goal_info.goal_id.uuid = list(goal_id)
    return request


def _id(holder: Any) -> bytes:
    return bytes(holder.goal_id.uuid)


def _pop_answers(futures: list[Any]) -> list[Any]:
    """Remove the finished futures from the list, and return their results."""
    done = [future for future in futures if future.done()]
    futures[:] = [future for future in futures if future not in done]
    return [future.result() for future in done]


def _forget(client: Any, futures: list[Any]) -> None:
    for future in futures:
        client.remove_pending_request(future)
