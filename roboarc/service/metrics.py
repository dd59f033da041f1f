"""`GET /metrics`: how the robot and its runs stand, in Prometheus's text format.

Each label's values come from the profile or from a fixed list, so no client can add a series.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import trio
from prometheus_client import Histogram, Metric, generate_latest

from roboarc.contracts.announcements import Latched
from roboarc.contracts.results import State
from roboarc.contracts.status import HEADLINES, WHOLE_ROBOT
from roboarc.execution.run import Run
from roboarc.host import Host
from roboarc.service.routes.routing import Route

PATH = "/metrics"
MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
STOP_BUCKETS_S = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10)
TICK_BUCKETS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.5)

_OUTCOMES = (*(state for state in State if state.terminal), "unconfirmed")
_UNFINISHED = (State.QUEUED, State.RUNNING, State.PAUSING, State.PAUSED, State.CANCELING)
_STOP_ENDS = (*(verdict for verdict in HEADLINES if verdict != "requested"), "resumed")


class Metrics:
    """Counts what happens while `keep_count` runs, and reads the rest at each scrape."""

    def __init__(self, host: Host) -> None:
        self._host = host
        profile = host.runtime.profile
        self._robot = profile.display_name or profile.id
        self._resources = {name for each in profile.capabilities for name in each.all_resources}
        self._outcomes: dict[str, int] = dict.fromkeys(_OUTCOMES, 0)
        self._stop_asked = trio.Event()
        self._stop_asked_at = 0.0
        self._stops = Histogram(
            "roboarc_stop_latency_seconds",
            "The time from a stop-all to its first verdict, or to a resume that came sooner."
            " Stop-alls that wait for the same verdict count as one.",
            ["verdict"],
            buckets=STOP_BUCKETS_S,
            registry=None,
        )
        for verdict in _STOP_ENDS:  # Prometheus sees no increase in a series that begins at 1.
            self._stops.labels(verdict)
        self._ticks = Histogram(
            "roboarc_tick_lateness_seconds",
            "How late each tick of the behavior engine began.",
            buckets=TICK_BUCKETS_S,
            registry=None,
        )

    def route(self) -> Route:
        registry: Any = self  # It needs only `collect`.
        return Route(
            "GET", PATH, lambda _: generate_latest(registry), "Metrics", str, media_type=MEDIA_TYPE
        )

    async def keep_count(self, task_status: trio.TaskStatus[None]) -> None:
        """Count the runs that end, and time the ticks and each stop-all, until cancelled."""
        host = self._host
        host.runs.on_end.append(self._count_run)
        host.arbiter.latched.on_stop.append(self._note_stop)
        if host.engine:
            host.engine.on_tick.append(self._ticks.observe)
        task_status.started()
        while True:
            await self._stop_asked.wait()
            verdict = (await host.runtime.stop_verdict()).verdict or "resumed"
            self._stops.labels(verdict).observe(trio.current_time() - self._stop_asked_at)
            self._stop_asked = trio.Event()

    def _count_run(self, run: Run) -> None:
        error = run.outcome.error if run.outcome else None
        self._outcomes["unconfirmed" if error and error.unconfirmed else run.state] += 1

    def _note_stop(self, stop: Latched) -> None:
        """Start the clock, unless an earlier stop-all still waits for the same verdict."""
        if stop.reaches_the_robot and not self._stop_asked.is_set():
            self._stop_asked_at = trio.current_time()
            self._stop_asked.set()

    def collect(self) -> Iterator[Metric]:
        """Yield each metric, with the robot's name on every sample."""
        for metric in (*self._of_runs(), *self._of_stops(), *self._of_senses(), *self._of_ticks()):
            metric.samples = [
                sample._replace(labels={**sample.labels, "robot": self._robot})
                for sample in metric.samples
                if sample.name != f"{metric.name}_created"
            ]
            yield metric

    def _of_runs(self) -> Iterator[Metric]:
        runs = self._host.runs
        states = Counter(run.state for run in runs.active.values())
        yield _each(
            "runs_finished_total",
            "Runs that have ended. One whose stop was not seen counts only as unconfirmed.",
            "outcome",
            self._outcomes,
        )
        unfinished: dict[str, int] = {state: states[state] for state in _UNFINISHED}
        yield _each("runs", "Runs that have not ended.", "state", unfinished)
        waiting = len(runs.active) - len(runs.under_way())
        yield _one("queue_length", "Runs in the queue, paused ones too.", waiting)
        prompts = self._host.runtime.prompts()
        yield _one("prompts_open", "Questions that wait for a person.", len(prompts))

    def _of_stops(self) -> Iterator[Metric]:
        status, quarantines = self._host.runtime.status(), self._host.arbiter.quarantines()
        yield _one(
            "stop_latched",
            "1 while a stop-all is latched. It does not say that the robot is at rest.",
            status.stopped,
        )
        yield _one("alarms", "Alarms that something may be moving.", len(status.alarms))
        names = sorted({WHOLE_ROBOT, *self._resources, *quarantines})
        quarantined = {name: name in quarantines for name in names}
        yield _each(
            "quarantined",
            "1 while a resource is in quarantine. The name robot stands for steps with no"
            " resource.",
            "resource",
            quarantined,
        )
        yield from self._stops.collect()

    def _of_senses(self) -> Iterator[Metric]:
        board = self._host.senses
        board.catch_up()
        known = {name: board.is_known(name) for name in board.senses}
        readings = {name: board.value(name) for name in known if known[name]}
        numbers = {name: it for name, it in readings.items() if isinstance(it, int | float)}
        holds = {each.id: each.holds for each in self._host.interlocks.states()}
        yield _each("sense_known", "0 while a sense is unknown.", "sense", known)
        yield _each(
            "sense_value",
            "A sense's number, or its boolean as 0 or 1. An unknown sense has no sample, and a"
            " text never has one.",
            "sense",
            numbers,
        )
        yield _each("interlock_holds", "1 while an interlock holds.", "interlock", holds)

    def _of_ticks(self) -> Iterator[Metric]:
        if engine := self._host.engine:
            yield from self._ticks.collect()
            yield _one("ticks_missed_total", "Ticks that were skipped.", engine.missed_ticks)


def _one(name: str, text: str, value: float) -> Metric:
    metric = _empty(name, text)
    metric.add_sample(f"roboarc_{name}", {}, value)
    return metric


def _each(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    """Return a metric with a sample for each value of one label."""
    metric = _empty(name, text)
    for key, value in values.items():
        metric.add_sample(f"roboarc_{name}", {label: str(key)}, value)
    return metric


def _empty(name: str, text: str) -> Metric:
    """Return a gauge with no sample, or a counter if its name ends in `_total`."""
    kind = "counter" if name.endswith("_total") else "gauge"
    return Metric(f"roboarc_{name.removesuffix('_total')}", text, kind)
