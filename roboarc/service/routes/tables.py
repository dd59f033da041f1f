"""Routes that take and give tables. The code for tables is imported at the first request."""

from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta, Struct

from roboarc.contracts.api import TableFile
from roboarc.contracts.base import encode
from roboarc.contracts.events import decode_event
from roboarc.contracts.payloads import RunStarted
from roboarc.contracts.results import RunResult
from roboarc.errors import RoboArcError
from roboarc.event_log import RawEntries
from roboarc.execution.submission import Submission
from roboarc.host import Host
from roboarc.robot.profile import Profile
from roboarc.service.routes.history import result_or_409, run_or_404
from roboarc.service.routes.routing import Route, RouteRequest


class WhichOutput(Struct):
    output: Annotated[str, Meta(description="The output's name, if several outputs are lists.")] = (
        ""
    )


def table_routes(host: Host) -> list[Route]:
    """Return the routes that read a CSV file, and that give a run's list as one."""

    async def read(request: RouteRequest) -> bytes:
        return await request.compute(lambda: _items_of(request.body), long=True)

    async def output(request: RouteRequest) -> bytes:
        run = run_or_404(await host.history.snapshot(request.path["run_id"]))
        result = result_or_409(run)
        oldest: RawEntries = await anext(run_or_404(await host.history.entries(run.run_id)), [])
        start = next((payload for kind, payload in oldest if kind == "event"), None)
        name, profile = request.query.output, host.runtime.profile
        return await request.compute(lambda: _table_of(result, name, start, profile), long=True)

    return [
        Route(
            "POST",
            "/tables",
            read,
            "The items of a CSV file, to give as an input. Nothing is kept, and nothing starts",
            list[Any],
            body=TableFile,
            for_operators=True,
        ),
        Route(
            "GET",
            "/runs/<run_id>/output.csv",
            output,
            "Returns an output that is a list, with a row for each item. The reply is a 409 until"
            " the run has ended.",
            str,
            query=WhichOutput,
            refusals=(404, 409),
            media_type="text/csv; charset=utf-8",
        ),
    ]


def _items_of(file: TableFile) -> bytes:
    from roboarc.tables.reading import read_table

    return encode(read_table(file.content, file.name, file.spec))


def _table_of(result: RunResult, name: str, first_event: bytes | None, profile: Profile) -> bytes:
    from roboarc.tables import writing

    lists = None
    if first_event and (event := decode_event(first_event)).type == RunStarted.type:
        with suppress(RoboArcError):
            lists = writing.list_outputs(Submission.of(event).workflow, profile)
    if lists is None:  # The start has been deleted, or the robot has changed since.
        lists = {name: None for name, value in result.output.items() if isinstance(value, list)}
    name = writing.choose_output(lists, name, "?output=NAME")
    shortfall = writing.shortfall(result.run_id, result.state, result.error)
    return writing.output_table(name, lists[name], result.output.get(name), shortfall)
