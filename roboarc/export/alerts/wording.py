"""What an alert says. It repeats the host's status and a run's words, and adds what to do."""

import re
import time
from collections.abc import Callable, Iterable, Sequence, Set
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from roboarc.contracts.announcements import Latched
from roboarc.contracts.api import RunSummary
from roboarc.contracts.events import Prompt
from roboarc.contracts.status import HEADLINES, Status
from roboarc.contracts.text import clip, printable, quote
from roboarc.store.options import how_to_release, how_to_resume
from roboarc.support.clock import unix_time
from roboarc.view.phrases import capital
from roboarc.view.statuses import RunStatus
from roboarc.view.words import LOOKS, cause_of, look_of, sentence_of

LINE_CHARS = 500
MAX_FACTS = 12
KEEP_CLEAR = "Keep clear, and look at the robot."

# The start of a mention, in the chat services that find one in plain text.
_MENTION = re.compile(r"@(?=[\w&!])|<(?=[!#]|at>|users/)", re.IGNORECASE)


class Level(IntEnum):
    """How grave an alert is. The names are Apprise's types."""

    INFO = 0
    WARNING = 1
    FAILURE = 2
    """Something may be moving."""


class Alert(Struct, kw_only=True):
    """Something that happened, and what to do about it."""

    title: str
    facts: Sequence[str]
    advice: Sequence[str] = ()
    level: Level = Level.WARNING
    at: float = field(default_factory=unix_time)
    concerns: Set[str] = frozenset()
    """The causes and alarms that it tells of. One that is new to the receiver does not wait."""
    is_open: Callable[[], bool] | None = None
    """Of a prompt, which is worth sending only while this is true."""
    update: "Callable[[], Alert] | None" = None
    """Returns it as it should read now, if it can become false while it waits."""


class Message(NamedTuple):
    """An alert as Apprise takes it."""

    title: str
    body: str
    kind: str


class Reach(NamedTuple):
    """Where a person can act on an alert: on a host that stays, on its store, or on neither."""

    is_served: bool
    store: Path | None


def of_status(status: Status, concerns: Set[str], reach: Reach, *, was_stopped: bool) -> Alert:
    """Return the alert for how the robot stands. It is good news if there are no `concerns`."""
    facts = [status.detail, *(each.text for each in status.alarms)]
    if status.stopped:
        facts += ["A stop-all is in force.", *status.causes]
    if status.alarms:
        title, level, advice = status.alarms[0].headline, Level.FAILURE, _on_alarms(status, reach)
    elif status.stopped:
        title, level = status.headline, Level.WARNING if concerns else Level.INFO
        advice = [KEEP_CLEAR if status.verdict == "requested" else _on_resuming(status, reach)]
    else:
        title, level, advice = "Resumed" if was_stopped else "Alarm ended", Level.INFO, []
        facts = ["No stop-all or alarm is in force, so the robot may move."]
    return Alert(title=title, facts=facts, advice=advice, level=level, concerns=concerns)


def _on_alarms(status: Status, reach: Reach) -> list[str]:
    names = dict.fromkeys(each.release for each in status.alarms if each.release)
    if reach.is_served:
        return [KEEP_CLEAR, *(f"Once you have seen it at rest: roboarc release {n}" for n in names)]
    store = reach.store
    return [KEEP_CLEAR, *(capital(how_to_release(name, store)) for name in names if store)]


def _on_resuming(status: Status, reach: Reach) -> str:
    if not reach.is_served:
        then = f" {capital(how_to_resume(reach.store))}" if reach.store else ""
        return f"This host is ending. Look at the robot before you start another.{then}"
    if status.resume_refusal:
        return "Once every interlock holds and it is safe: roboarc resume"
    return "Look at the robot. Once it is safe: roboarc resume"


def of_brief_stop(causes: Iterable[Latched], concerns: Set[str]) -> Alert:
    """Return the alert for a stop-all that was lifted before its verdict could be told."""
    facts = [*(f"{capital(each.summary)}." for each in causes), "It has been resumed since."]
    return Alert(title=HEADLINES["requested"], facts=facts, concerns=concerns)


def of_abrupt_exit(warnings: Sequence[str]) -> Alert:
    """Return the alert for a host that exits without waiting to see the robot stop."""
    facts = ["The host was made to exit at once.", *map(capital, warnings)]
    title = HEADLINES["unconfirmed"]
    return Alert(title=title, facts=facts, advice=[KEEP_CLEAR], level=Level.FAILURE)


def of_failure(name: str, summary: RunSummary, status: Status, *, is_served: bool) -> Alert:
    """Return the alert for a run of the workflow `name` that failed or timed out."""
    run = RunStatus.of_summary(summary)
    facts = [sentence_of(run, of_the_run_only=True), capital(cause_of(run.canceled_by))]
    look, level = LOOKS[run.state], Level.WARNING
    advice = ["Look at the robot, and see how far the run got."]
    if run.error and run.unconfirmed:
        facts.insert(0, run.error.message)
        if status.alarms or status.verdict == "requested":
            look, level, advice = look_of(run, run), Level.FAILURE, [KEEP_CLEAR]
        else:
            facts.append("No alarm is in force now.")
    if is_served:
        advice.append(f"To do what is left: roboarc resubmit {summary.run_id} --remaining")
    facts.append(f"Run: {summary.run_id}")
    return Alert(title=f"“{name}”: {look.word}", facts=facts, advice=advice, level=level)


def of_prompt(name: str, prompt: Prompt, is_open: Callable[[], bool]) -> Alert:
    """Return the alert for a question that a run of the workflow `name` has asked."""
    return Alert(
        title=f"“{name}” waits for an answer",
        facts=[prompt.text, f"Run: {prompt.run_id}"],
        advice=[f"Answer {' or '.join(map(quote, prompt.choices))} on the robot's screen."],
        is_open=is_open,
    )


def recap(alert: Alert, count: int) -> str:
    """Return one line for the last of `count` alerts that a newer one carries."""
    when = f"{count} times, last at" if count > 1 else "at"
    facts = " ".join(each for each in alert.facts if each)
    return f"Earlier, {when} {_time(alert.at)}: {alert.title}. {facts}"


def message_of(robot: str, alert: Alert, remarks: Iterable[str]) -> Message:
    """Return an alert as plain text, in which nothing that a user wrote mentions anyone."""
    facts = [each for each in alert.facts if each][:MAX_FACTS]
    lines = [*facts, *alert.advice[:MAX_FACTS], *remarks, f"{robot}, {_time(alert.at)}"]
    body = "\n".join(map(_plain, lines))
    return Message(_plain(f"{robot}: {alert.title}"), body, alert.level.name.lower())


def _plain(line: str) -> str:
    return _MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", clip(printable(line), LINE_CHARS))


def _time(unix_time: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(unix_time))
