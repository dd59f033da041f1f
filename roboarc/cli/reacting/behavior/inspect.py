"""The verbs that only look: status, list and rules check."""

import textwrap
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click
import msgspec

from roboarc.behavior.library.catalog import LIBRARY, Behavior
from roboarc.behavior.rules.model import Inhibit, Rule, RuleSet
from roboarc.behavior.rules.warnings import credulous_rules, futile_rules
from roboarc.cli.flags import options
from roboarc.cli.flags.engine_options import open_rulebook
from roboarc.cli.reacting.behavior.folder import engine_address, overlay_path, state_path
from roboarc.cli.reacting.behavior.verb import (
    call_engine,
    connect_option,
    json_option,
    named_host,
    show,
)
from roboarc.client import Unreachable
from roboarc.contracts.behavior import EngineState
from roboarc.contracts.text import printable

STATUS_PATIENCE_S = 5.0


@click.command()
@connect_option
@json_option
def status(url: str | None) -> None:
    """Show what the engine is doing, or that it is not running."""
    url, pid, state = named_host(url), None, None
    if url:
        state = call_engine(url, "GET", "status", EngineState)
    elif address := engine_address():
        url, pid = address.url, address.pid
        with suppress(Unreachable):
            state = call_engine(url, "GET", "status", EngineState, patience=STATUS_PATIENCE_S)
    live = state is not None
    process = "running" if live else "not answering" if url else "not running"
    state = state or _last_written_state()

    engine = {"live": live, "process": process, "pid": pid, "url": url}
    document = {"engine": engine, "stale": state is not None and not live}
    lines = [f"engine: {process}" + (f" at {url}" if url else "")]
    if state and live:
        lines += _describe(state)
    elif state:
        lines.append(
            f"stale: {state_path()} was last written {time.time() - state.updated:.0f} s ago"
        )
    show({**document, **msgspec.to_builtins(state or {})}, *lines)


def _last_written_state() -> EngineState | None:
    try:
        return msgspec.json.decode(state_path().read_bytes(), type=EngineState)
    except (OSError, msgspec.DecodeError):
        return None


def _describe(state: EngineState) -> Iterator[str]:
    rules, intents = state.rules, state.intents
    yield f"ticks: {state.compose_hz:g} Hz, {state.missed_ticks} missed"
    source = rules.path if rules.exists else "the defaults" if rules.path else "none"
    refused = "" if rules.ok else "; the file was refused, so these are the last good ones"
    yield f"rules: {rules.react} react, {rules.inhibit} inhibit ({source}){refused}"
    yield f"mode: {intents.mode or 'none'}"
    yield f"goal: {intents.goal.name if intents.goal else 'none'}"
    yield f"inhibitions: {', '.join(intents.inhibitions) or 'none'}"
    yield f"senses: {', '.join(name for name, each in state.senses.items() if each.available)}"
    yield "ownership:"
    for channel, owner in state.ownership.items():
        yield f"  {channel}: {owner or 'none'}"
    yield "active:" if state.active else "active: none"
    for each in state.active:
        left = "no end" if each.remaining is None else f"{each.remaining:g} s left"
        yield f"  {each.id} ({each.priority}, {left}): {', '.join(each.channels)}"


@click.command("list")
@json_option
def list_behaviors() -> None:
    """List the library's behaviors and their parameters (degrees, mm, seconds)."""
    behaviors = [
        {
            "name": each.name,
            "summary": each.summary,
            "channels": each.channels,
            "class": each.priority,
            "looping": each.duration is None,
            "duration": each.duration,
            "params": each.params,
        }
        for each in LIBRARY.values()
    ]
    show({"behaviors": behaviors}, *(line for each in LIBRARY.values() for line in _entry(each)))


def _entry(behavior: Behavior) -> Iterator[str]:
    life = "loops" if behavior.duration is None else f"{behavior.duration:g} s"
    yield f"{behavior.name}: {behavior.summary} ({', '.join(behavior.channels)}; {life})"
    params = " ".join(f"{name}={default:g}" for name, default in behavior.params.items())
    yield from textwrap.wrap(params, 100, initial_indent="    ", subsequent_indent="    ")


@click.command()
@click.argument("path", metavar="[FILE]", type=options.FILE, required=False)
@click.option("--rules", type=options.FILE, hidden=True)  # As the other verbs name the file.
@options.profile_options
@json_option
def check(
    path: Path | None, rules: Path | None, profile_id: str | None, profile_config: Path | None
) -> None:
    """Check a rules file and the workflows that it starts, and list the rules in force with it.

    Without FILE, it checks rules.toml in the state folder.
    """
    profile, settings = options.choose_profile(profile_id, profile_config)
    path = path or rules
    rulebook = open_rulebook(path or overlay_path(), profile, settings, optional=path is None)
    rulebook.load()
    summary = rulebook.summary()
    verdict = "ok" if summary.exists else "absent; the default rules apply"
    warnings = [*futile_rules(rulebook.rules), *credulous_rules(rulebook.rules)]
    for warning in warnings:
        click.echo(printable(warning), err=True)
    if warnings:
        verdict = f"it loads, with {len(warnings)} warning{'s' * (len(warnings) > 1)}"
    rule_ids = [rule.id for rule in rulebook.rules.rules]
    show(
        {**msgspec.to_builtins(summary), "rules": rule_ids, "warnings": warnings},
        f"{path or overlay_path()}: {verdict}",
        *(_sentence(rule, rulebook.rules) for rule in rulebook.rules.rules),
    )


def _sentence(rule: Rule, rules: RuleSet) -> str:
    when = " ".join(str(part) for part in msgspec.structs.astuple(rule.when) if part is not None)
    if isinstance(rule, Inhibit):
        return f"  {rule.id}: when {when}, stop {', '.join(rule.disable + rule.cancel)}"
    return f"  {rule.id}: when {when}, {'run' if rule.run else 'start'} {rules.started_by(rule)}"
