"""A complete RoboArc profile around a blocking SDK."""

from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import msgspec
import trio
from turntable_sdk import Turntable

import roboarc
from roboarc import Capability, CapabilityResult, Execution, Manifest, Progress, Sense, ValueSpec


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    degrees_per_s: float = 90.0
    stations: dict[str, float] = msgspec.field(
        default_factory=lambda: {"load": 0.0, "camera": 90.0, "unload": 180.0}
    )


def check_station(args, settings):
    """Check the station during validation, so that a misspelt one is refused before any motion."""
    if args["station"] in settings.stations:
        return {}
    return {"station": f"There is no such station. There are: {', '.join(settings.stations)}."}


TURN = Capability(
    Manifest(
        id="table.turn",
        title="Turn to a station",
        category="Table",
        inputs={"station": ValueSpec("string", required=True)},
        outputs={"degrees": ValueSpec("number", required=True)},
        execution=Execution(timeout_ms=20_000, cancellable=True),
        progress=Progress("percent", "native"),
        resources=["table"],
    ),
    check=check_station,
)
STOP = Capability(
    Manifest(id="table.stop", title="Stop the table", category="Table", resources=["table"]),
    stops=True,  # It needs no argument, so a stop-all calls it.
)


@dataclass
class Turn:
    origin: float
    target: float
    braked: bool = False


@asynccontextmanager
async def open_table(site):
    table = await trio.to_thread.run_sync(Turntable, site.settings.degrees_per_s)

    def start(args):
        turn = Turn(table.angle(), site.settings.stations[args["station"]])
        table.turn_to(turn.target)
        return turn

    def poll(turn):
        if table.is_turning():
            return 100 * (table.angle() - turn.origin) / (turn.target - turn.origin)
        # Only now, with the table seen at rest, is there a result.
        angle = table.angle()
        if abs(angle - turn.target) < 0.5:
            return CapabilityResult.success(degrees=angle)
        if turn.braked:
            return CapabilityResult.canceled(degrees=angle)
        return CapabilityResult.failure(f"The table stopped short, at {angle:.0f} degrees.")

    def stop(turn):
        turn.braked = True
        table.brake()

    async def measure():
        turning = await trio.to_thread.run_sync(table.is_turning, abandon_on_cancel=True)
        site.sense(table_moves=turning)
        return turning

    async def watch():
        while True:
            with suppress(OSError):  # With no reading, the sense soon counts as unknown.
                await measure()
            await trio.sleep(0.05)

    async def stop_table(args, context):
        """Brake the table, whoever set it turning."""
        while True:
            await trio.to_thread.run_sync(table.brake, abandon_on_cancel=True)
            await trio.sleep(0.1)
            if not await measure():
                return CapabilityResult.success()

    turn_table = roboarc.from_blocking(start=start, poll=poll, stop=stop)
    try:
        await measure()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            yield roboarc.Robot({TURN: turn_table, STOP: stop_table})
            nursery.cancel_scope.cancel()
    finally:
        with trio.move_on_after(2, shield=True):
            await trio.to_thread.run_sync(table.close, abandon_on_cancel=True)


PROFILE = roboarc.Profile(
    id="turntable",
    title="Inspection turntable",
    adapter="turntable-sdk",
    capabilities=[TURN, STOP],
    senses={"table_moves": Sense(ValueSpec("boolean"), max_age_ms=1000)},
    rest_sensors={"table": "table_moves"},
    settings=Settings,
    open=open_table,
)
