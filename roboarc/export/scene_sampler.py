"""Adds the robot's scene, and where its bodies are, to the telemetry of each run."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from roboarc.execution.run import Run, journal_of
from roboarc.execution.runtime import Runtime
from roboarc.robot.scene import Scene

INTERVAL_S = 0.1


@asynccontextmanager
async def sample_scene(runtime: Runtime, scene: Scene | None) -> AsyncIterator[None]:
    async with trio.open_nursery() as nursery:

        def begin(run: Run) -> None:
            if scene is not None:
                journal_of(run).record("robot.scene", None, None, scene.describe())
                journal_of(run).record("robot.bodies", None, None, bodies := scene.locate())
                nursery.start_soon(_follow, run, scene, bodies)

        runtime.on_start(begin)
        yield
        nursery.cancel_scope.cancel()


async def _follow(run: Run, scene: Scene, recorded: object) -> None:
    while not run.done:
        await trio.sleep(INTERVAL_S)
        if (bodies := scene.locate()) != recorded:  # A long wait costs nothing.
            journal_of(run).record("robot.bodies", None, None, recorded := bodies)
