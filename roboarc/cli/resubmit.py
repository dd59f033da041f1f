"""`roboarc resubmit`: an ended run again, or what is left of it, on a host or from its store.

SQLite is imported only when `--store` is given.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import click
import trio

from roboarc.cli.flags import options
from roboarc.cli.flags.engine import choose_engine_for_run, voice_option
from roboarc.cli.hosts import local_run, remote
from roboarc.cli.hosts.answering import answer_option, answers_by_node
from roboarc.cli.hosts.local_run import Resubmission
from roboarc.client import Client
from roboarc.contracts.api import Remaining, RunStarted
from roboarc.contracts.base import encode
from roboarc.contracts.places import Unfinished
from roboarc.contracts.text import printable
from roboarc.errors import CannotResubmit, InvalidWorkflow
from roboarc.workflow.validate import validate

_CHOSEN = {"redo": "They are to be called again.", "skip": "Their lap is to be given up."}


@click.command("resubmit")
@click.argument("run_id", metavar="RUN")
@click.option("--remaining", is_flag=True, help="Do only what is left, from its last checkpoint.")
@click.option(
    "--unfinished",
    type=click.Choice(get_args(Unfinished)),
    help="If steps may be half done: call them again, or give up their lap.",
)
@click.option("--plan", is_flag=True, help="Print what --remaining would do, and start nothing.")
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print the --plan as JSON. With --store and no --plan: one JSON event per line.",
)
@remote.connect_option
@options.offline_store_option
@click.option(
    "--profile", "profile_id", metavar="ID", help="The robot, for --store. Default: RUN's own."
)
@options.config_option
@answer_option
@local_run.trace_option
@options.cleanup_option
@local_run.csv_option
@voice_option
def resubmit_command(
    run_id: str,
    remaining: bool,
    unfinished: Unfinished | None,
    plan: bool,
    as_json: bool,
    url: str | None,
    store: Path | None,
    **local: Any,
) -> None:
    """Start RUN's workflow again with the same inputs and priority, or do what it left.

    With --remaining, a run that did not succeed is taken up, once, and the plan is printed on
    stderr. If a step may be half done, it exits 2 until you give --unfinished. It also refuses a
    run that has not ended, and one that had a lease.

    On a running host it prints the new run's id, and does not wait for its end. With --store it
    opens the robot itself, and follows the run as `run` does. The flags from --profile on are for
    that.
    """
    options.refuse_both(url, store)
    if unfinished and not remaining:
        raise click.UsageError("--unfinished needs --remaining.")
    asked = Resubmission(run_id, remaining, unfinished)
    if store is None and (flag := options.first_given(local)):
        why = "A running host has opened its own robot."
        if flag == "--answer":
            why = "On a running host, use `roboarc answer` when the run asks."
        raise click.UsageError(f"{flag} needs --store. {why}")
    if plan:
        _print_plan(_read_plan(run_id, url, store, local), as_json)
    elif store:
        _run_from_store(asked, store, as_json, **local)
    elif as_json:
        raise click.UsageError("--json needs --plan or --store.")
    else:
        started = remote.call_host(url, lambda client: _start_on_host(client, asked))
        click.echo(printable(started.run_id))
        click.echo(f"the new run is {started.state}", err=True)


def _read_plan(
    run_id: str, url: str | None, store: Path | None, local: dict[str, Any]
) -> Remaining:
    async def ask(client: Client) -> Remaining:
        async with remote.explaining_unknown_run(client, run_id):
            return await client.remaining(run_id)

    if store is None:
        return remote.call_host(url, ask)
    from roboarc.cli.hosts.stored_run import StoredRun

    run = StoredRun(store, run_id)
    return run.plan(run.choose_profile(local["profile_id"], local["profile_config"])[0])


def _print_plan(plan: Remaining, as_json: bool) -> None:
    if as_json:
        click.echo(encode(plan))
        return
    click.echo("\n".join(map(printable, plan.text)))
    if not plan.taken_up_by:  # Merely to leave out --plan could do the whole job again.
        click.echo("nothing was started: give --remaining, and no --plan, to do this", err=True)


def _announce(plan: Remaining, unfinished: Unfinished | None) -> None:
    """Print the plan on stderr. Raise `CannotResubmit` if it cannot be carried out as asked."""
    lines, refusal = plan.text, None
    if plan.taken_up_by:
        refusal = "a run can be taken up only once"
    elif unfinished and unfinished in plan.choices:
        lines = [line for line in lines if line.startswith("- ") or "--unfinished" not in line]
        lines.append(_CHOSEN[unfinished])
    elif plan.choices:
        refusal = f"give --unfinished {' or --unfinished '.join(plan.choices)}"
    click.echo("\n".join(map(printable, lines)), err=True)
    if refusal:
        raise CannotResubmit(f"nothing was started: {refusal}")


async def _start_on_host(client: Client, asked: Resubmission) -> RunStarted:
    seen = await remote.seen_now(client)
    async with remote.explaining_unknown_run(client, asked.run_id):
        if asked.remaining:
            _announce(await client.remaining(asked.run_id), asked.unfinished)
        with remote.unconfirmed_without_reply(remote.MAY_BE_RUNNING):
            return await client.resubmit(
                asked.run_id, remaining=asked.remaining, unfinished=asked.unfinished, seen=seen
            )


def _run_from_store(
    asked: Resubmission,
    store: Path,
    as_json: bool,
    *,
    profile_id: str | None,
    profile_config: Path | None,
    answers: dict[str, str],
    trace: Path | None,
    cleanup_ms: int,
    csv: Sequence[str],
    voice: bool,
) -> None:
    """Refuse what can be refused before the robot opens. Then run it, and exit as `run` does."""
    from roboarc.cli.hosts.stored_run import StoredRun

    run = StoredRun(store, asked.run_id)
    profile, settings = run.choose_profile(profile_id, profile_config)
    workflow, inputs = run.submission.workflow, dict(run.submission.inputs)
    if not (report := validate(workflow, profile, settings, inputs)).valid:
        raise InvalidWorkflow(report)
    job = local_run.Job(
        workflow=workflow,
        inputs=inputs,
        answers=answers_by_node(workflow, answers),
        profile=profile,
        settings=settings,
        engine=choose_engine_for_run(profile, None, voice),
        again=asked,
    )
    if asked.remaining:
        _announce(run.plan(profile), asked.unfinished)
    display = local_run.choose_display(as_json, when_piped="events")
    sources = [store, profile_config]
    with (
        local_run.writing_tables(csv, job, [*sources, trace]) as on_start,
        local_run.trace_parts(trace, sources) as parts,
    ):
        result = trio.run(local_run.run_job, job, display, parts, cleanup_ms, None, store, on_start)
    local_run.exit_unless_succeeded(result, is_shown=as_json or display == "tree")
