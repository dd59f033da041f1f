"""Adds the robot's scene, and where its bodies are, to the telemetry of each run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from roboarc.execution.journal import RunJournal
from roboarc.execution.run import Run
from roboarc.host import Host
from roboarc.robot.profile import Scene

INTERVAL_S = 0.1


@asynccontextmanager
async def sample_scene(host: Host) -> AsyncIterator[None]:
    async with trio.open_nursery() as nursery:

        def begin(run: Run) -> None:
            if (scene := host.robot.scene) is not None:
                journal = host.journals[run.run_id]
                journal.record("robot.scene", None, None, scene.describe())
                journal.record("robot.bodies", None, None, bodies := scene.locate())
                nursery.start_soon(_follow, journal, scene, bodies)

        host.runtime.on_start(begin)
        yield
        nursery.cancel_scope.cancel()


async def _follow(journal: RunJournal, scene: Scene, recorded: object) -> None:
    while not journal.stream.closed:
        await trio.sleep(INTERVAL_S)
        if (bodies := scene.locate()) != recorded:  # A long wait costs nothing.
            journal.record("robot.bodies", None, None, recorded := bodies)
