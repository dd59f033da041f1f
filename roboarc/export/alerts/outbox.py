"""The alerts that wait for one receiver: when each is due, and what becomes of it if that fails.

Alerts on one topic keep their order. The more of them the last hour has had, the longer the next is
held, and any that follow meanwhile are folded into it. Bad news that is new is never held.
"""

import math
from collections.abc import Awaitable, Callable, Sequence, Set
from dataclasses import dataclass, field

import trio

from roboarc.export.alerts.wording import Alert, Level, Message, message_of, recap

ROBOT, PROMPTS, OTHER_RUNS = "the robot", "all prompts", "other runs"
"""The topics, beside one for each workflow's id. No id has a space."""
MAX_TOPICS = 10

WINDOW_S = 3600.0
HOLDS_S = (0, 0, 0, 10, 20, 40, 80, 160, 320, 600)
"""The least time between two alerts on a topic, by how many it has had in the window."""
LONGEST_PROMPT_HOLD_S = 60  # The robot stands idle meanwhile.
MAX_WAITING = 5  # On one topic.
MAX_RECAPS = 6  # The robot's topic has no more titles than this.

FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 30.0
FOLD_AFTER_S = 300.0  # So that one alert which the receiver refuses does not block its topic.
GIVE_UP_AFTER_S = 86_400.0


@dataclass(eq=False)
class _Letter:
    """An alert that waits, and the earlier ones that have been folded into it."""

    alert: Alert
    due: float
    earlier: dict[str, tuple[Alert, int]] = field(default_factory=dict)
    """By title: the last such alert, and how many there were."""
    others: int = 0
    """How many more there were, with titles for which there is no room."""

    def take_in(self, older: "_Letter") -> None:
        """Carry an older letter's alerts too."""
        folded, self.earlier = [*self.earlier.values()], {}
        self.others += older.others
        for alert, count in [*older.earlier.values(), (older.alert, 1), *folded]:
            _, before = self.earlier.pop(alert.title, (None, 0))
            self.earlier[alert.title] = alert, before + count
        while len(self.earlier) > MAX_RECAPS:
            mildest, _ = min(self.earlier.values(), key=lambda each: each[0].level)
            self.others += self.earlier.pop(mildest.title)[1]

    def recaps(self) -> list[str]:
        lines = [recap(*each) for each in self.earlier.values()]
        return [*lines, f"And {self.others} more."] if self.others else lines


class _Topic:
    """The letters on one subject, oldest first, and what its receiver has been told."""

    def __init__(self) -> None:
        self.waiting: list[_Letter] = []
        self.retry_at = -math.inf
        self.retry_s = FIRST_RETRY_S
        self._sent: list[float] = []  # When each was due.
        self._held: _Letter | None = None  # The last letter, unless it was urgent.
        self._known: Set[str] = frozenset()
        self._level = Level.INFO

    def is_idle(self, now: float) -> bool:
        return not self.waiting and all(at < now - WINDOW_S for at in self._sent)

    def add(self, alert: Alert, now: float) -> None:
        """Queue an alert. It takes the place of one that is held, or that is one too many."""
        if self._held and self._held.due <= now:
            self._known, self._level = self._held.alert.concerns, self._held.alert.level
        letter = self._held = _Letter(alert, self._turn(now, math.inf))
        if self.waiting and (self.waiting[-1].due > now or len(self.waiting) >= MAX_WAITING):
            letter.take_in(last := self.waiting.pop())
            letter.due = last.due
        self.waiting.append(letter)
        if alert.level > self._level or not alert.concerns <= self._known:
            self._known, self._level, self._held = self._known | alert.concerns, alert.level, None
            letter.due = min(letter.due, now)
            self.retry_now()

    def add_prompt(self, alert: Alert, due: float) -> None:
        """Queue a prompt. None is folded, since each may close by itself."""
        self.drop_closed_prompts()
        self.waiting.append(_Letter(alert, self._turn(due, LONGEST_PROMPT_HOLD_S)))

    def drop_closed_prompts(self) -> None:
        self.waiting = [it for it in self.waiting if not it.alert.is_open or it.alert.is_open()]

    def note_sent(self, letter: _Letter) -> None:
        self._sent = [*self._sent[-len(HOLDS_S) :], letter.due]
        self.waiting = [each for each in self.waiting if each is not letter]

    def retry_now(self) -> None:
        self.retry_at, self.retry_s = -math.inf, FIRST_RETRY_S

    def _turn(self, earliest: float, longest_hold_s: float) -> float:
        """Return the first time from `earliest` on at which one more letter is no flood."""
        times = [*self._sent, *(each.due for each in self.waiting)]
        recent = [at for at in times if at > earliest - WINDOW_S]
        hold_s = min(HOLDS_S[min(len(recent), len(HOLDS_S) - 1)], longest_hold_s)
        return max(earliest, max(recent, default=-math.inf) + hold_s)


class Outbox:
    """Takes alerts without ever waiting, and sends them one at a time. `say` is told of trouble."""

    def __init__(
        self,
        name: str,
        robot: str,
        send: Callable[[Message], Awaitable[bool]],
        say: Callable[[str], None],
    ) -> None:
        self.name = name
        self._robot = robot
        self._send = send
        self._say = say
        self._topics = {each: _Topic() for each in (ROBOT, PROMPTS, OTHER_RUNS)}
        self._is_failing = False
        self._is_closing = False
        self._sleep = trio.CancelScope()
        self._emptied = trio.lowlevel.ParkingLot()

    def add(self, topic: str, alert: Alert) -> None:
        """Queue an alert on the robot, or on the workflow with this id."""
        now = trio.current_time()
        if topic not in self._topics:
            for name, each in list(self._topics.items()):
                if name not in (ROBOT, PROMPTS, OTHER_RUNS) and each.is_idle(now):
                    del self._topics[name]
            if len(self._topics) < MAX_TOPICS:
                self._topics[topic] = _Topic()
        self._topics.get(topic, self._topics[OTHER_RUNS]).add(alert, now)
        self._sleep.cancel()

    def add_prompt(self, alert: Alert, after_s: float) -> None:
        """Queue a prompt, to be sent if it is still open after this long."""
        self._topics[PROMPTS].add_prompt(alert, trio.current_time() + after_s)
        self._sleep.cancel()

    async def deliver(self) -> None:
        """Send each alert when it is due, for ever. Those on the robot go first."""
        while True:
            self._topics[PROMPTS].drop_closed_prompts()
            now = trio.current_time()
            turns = {each: self._next_try(each) for each in self._topics.values() if each.waiting}
            if ready := [topic for topic, at in turns.items() if at <= now]:
                # Topics that have failed take turns, so that none keeps the others from a try.
                await self._try(min(ready, key=lambda topic: topic.retry_at))
                continue
            if not turns:
                self._emptied.unpark_all()
            with trio.move_on_at(min(turns.values(), default=math.inf)) as self._sleep:
                await trio.sleep_forever()

    def close(self) -> None:
        """Hold nothing back any longer, since the host is about to exit."""
        self._is_closing = True
        for topic in self._topics.values():
            topic.retry_now()
        self._sleep.cancel()

    async def emptied(self) -> None:
        while self.unsent():
            await self._emptied.park()

    def unsent(self) -> list[Alert]:
        self._topics[PROMPTS].drop_closed_prompts()
        return [letter.alert for topic in self._topics.values() for letter in topic.waiting]

    def _next_try(self, topic: _Topic) -> float:
        return topic.retry_at if self._is_closing else max(topic.retry_at, topic.waiting[0].due)

    async def _try(self, topic: _Topic) -> None:
        letter, *newer = topic.waiting
        remarks = letter.recaps()
        if newer and topic is self._topics[ROBOT]:
            remarks.append("This is out of date. A newer alert follows.")
        if self._is_closing:  # So that no new alert is folded into one that is on its way.
            letter.due = min(letter.due, trio.current_time())
        alert = letter.alert.update() if letter.alert.update else letter.alert
        is_sent = await self._send(message_of(self._robot, alert, remarks))
        if is_sent:
            topic.note_sent(letter)
            for each in self._topics.values():
                each.retry_now()
        else:
            self._put_off(topic, letter)
        if self._is_failing == is_sent:
            self._is_failing = not is_sent
            trouble = f"did not take the alert “{letter.alert.title}”. It is tried again"
            self._say(f"{self.name} {'takes alerts again' if is_sent else trouble}")

    def _put_off(self, topic: _Topic, letter: _Letter) -> None:
        """Set the next try after a failure. Fold an old letter into the next, or give it up."""
        now = trio.current_time()
        topic.retry_at = now + (FIRST_RETRY_S if self._is_closing else topic.retry_s)
        topic.retry_s = min(2 * topic.retry_s, LONGEST_RETRY_S)
        if letter.alert.is_open is None and topic.waiting[1:] and now > letter.due + FOLD_AFTER_S:
            topic.waiting[1].take_in(letter)
            del topic.waiting[0]
        elif now > letter.due + GIVE_UP_AFTER_S and letter in topic.waiting:
            topic.waiting.remove(letter)
            self._say(_not_sent(self.name, letter.alert))


async def flush(outboxes: Sequence[Outbox], patience_s: float) -> list[str]:
    """Send all that waits, within this time. Return a line for each alert that is left."""
    for outbox in outboxes:
        outbox.close()
    with trio.move_on_after(patience_s):
        for outbox in outboxes:
            await outbox.emptied()
    return [_not_sent(outbox.name, alert) for outbox in outboxes for alert in outbox.unsent()]


def _not_sent(name: str, alert: Alert) -> str:
    return f"{name} has NOT taken this alert, and it is given up: {alert.title}"
