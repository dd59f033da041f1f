"""`roboarc agent attach`: a language model that watches a host's feed and acts through its API."""

import os
import signal
import sys
from pathlib import Path

import click
import trio

from roboarc.agent.attention import OwnActions, live_turns, recorded_turns
from roboarc.agent.cognition import BLOCK_TYPES, CognitionFeed
from roboarc.agent.conversation import Conversation
from roboarc.agent.cues import blocks_of_file, blocks_of_host, is_recording
from roboarc.agent.endpoint import Endpoint
from roboarc.agent.tools import Toolbox, WorkflowTools, expression_tools, intent_tools
from roboarc.cli.flags.engine import export_options
from roboarc.cli.hosts.engine_folder import engine_url
from roboarc.client import Client
from roboarc.client.connection import DEFAULT_URL
from roboarc.contracts.text import printable
from roboarc.contracts.workflow import Workflow
from roboarc.engine.catalog import LIBRARY
from roboarc.errors import RoboArcError
from roboarc.export.outlet import Outlet
from roboarc.support.files import workflows_in
from roboarc.support.tasks import ungrouped
from roboarc.workflow.files import load_workflow


@click.group("agent")
def agent_command() -> None:
    """Attach a language model to a running host."""


@agent_command.command()
@click.option(
    "--connect",
    "url",
    metavar="URL",
    help=f"The host. Default: ROBOARC_URL, a running `behavior engine run`, or {DEFAULT_URL}.",
)
@click.option("--feed", metavar="PATH|-", help="Read the runtime feed here, and not from the host.")
@click.option(
    "--workflows",
    "folder",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Let the model start and cancel these workflows, by file name.",
)
@click.option("--max-turns", type=click.IntRange(min=1), metavar="N", help="Exit after N turns.")
@export_options(BLOCK_TYPES)
def attach(
    url: str | None,
    feed: str | None,
    folder: Path | None,
    max_turns: int | None,
    export: str | None,
    export_blocks: frozenset[str],
) -> None:
    """Turn what the robot senses into turns of a tool-using model.

    REACHY_OPENAI_URL_BASE is the address of an OpenAI-compatible server. It is sent
    REACHY_OPENAI_MODEL_ID and REACHY_OPENAI_API_KEY.
    """
    endpoint = Endpoint.from_environment()
    workflows = _load_workflows(folder) if folder else {}
    client = Client(url or os.environ.get("ROBOARC_URL") or engine_url(), name="agent")
    cognition = CognitionFeed(Outlet.of(sys.stdout), export_blocks if export else None, _report)
    own = OwnActions()
    summaries = {name: behavior.summary for name, behavior in LIBRARY.items()}
    tools = [
        *expression_tools(cognition),
        *intent_tools(client, own, summaries),
        *WorkflowTools(client, own, workflows).tools(),
    ]
    conversation = Conversation(endpoint, Toolbox(tools), cognition, _report)

    async def main() -> None:
        async with endpoint, client, trio.open_nursery() as nursery:
            await nursery.start(_cancel_on_signal, nursery.cancel_scope)
            if not feed:
                await client.health()
            source = blocks_of_file(feed, _report) if feed else blocks_of_host(client, _report)
            async with source as blocks:
                recorded = feed is not None and is_recording(feed)
                turns = recorded_turns(blocks) if recorded else live_turns(blocks, own, _report)
                async with turns as cues:
                    await conversation.take_turns(cues, max_turns)
            nursery.cancel_scope.cancel()

    with ungrouped():
        trio.run(main)


async def _cancel_on_signal(scope: trio.CancelScope, task_status: trio.TaskStatus[None]) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        await anext(signals)
    scope.cancel()


def _load_workflows(folder: Path) -> dict[str, Workflow]:
    """Load a folder's workflows, by file name without the suffix."""
    paths = workflows_in(folder)
    if not paths:
        raise RoboArcError(f"{folder}: there is no workflow (.json, .yaml or .yml) in this folder.")
    named: dict[str, Path] = {}
    for path in paths:
        if named.setdefault(path.stem, path) != path:
            raise RoboArcError(f"{named[path.stem]} and {path} have the same name; rename one.")
    return {name: load_workflow(path) for name, path in named.items()}


def _report(text: str) -> None:
    click.echo(f"roboarc: {printable(text)}", err=True)
