"""The verbs that look at the engine, and those that tell a running one something."""

import textwrap
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from roboarc.cli.behavior.shared import (
    PATIENCE_S,
    Finite,
    FiniteRange,
    call_engine,
    connect_option,
    json_option,
    named_host,
    show,
    tell_engine,
)
from roboarc.cli.flags import options
from roboarc.cli.flags.engine import open_rulebook
from roboarc.cli.flags.options import Command, split_assignments
from roboarc.cli.hosts.engine_folder import engine_address, rules_path, state_path
from roboarc.cli.sense import parse_body_reading
from roboarc.client import Unreachable
from roboarc.contracts.behavior import (
    CHANNELS,
    BehaviorClass,
    Channel,
    EngineState,
    Goto,
    HeadTarget,
    Play,
    Stop,
    unit_of,
)
from roboarc.contracts.text import printable, quote
from roboarc.engine.catalog import LIBRARY, Behavior
from roboarc.engine.goto import LONGEST_S, REACH
from roboarc.engine.rule_files import futility_warnings, speech_warnings
from roboarc.engine.rules import Inhibit, Rule, RuleSet

STATUS_PATIENCE_S = 5.0

# Which way each axis of the head moves for a positive value.
_POSITIVE = {"x": "forward", "y": "left", "z": "up", "roll": "right ear down"}
_POSITIVE |= {"pitch": "down", "yaw": "left"}

_await_option = click.option(
    "--await-timeout",
    type=FiniteRange(0, min_open=True),
    default=PATIENCE_S,
    help="Seconds to wait for the engine to accept it.",
)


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
        lines += _describe_state(state)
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


def _describe_state(state: EngineState) -> Iterator[str]:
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
    show(
        {"behaviors": behaviors},
        *(line for each in LIBRARY.values() for line in _describe_behavior(each)),
    )


def _describe_behavior(behavior: Behavior) -> Iterator[str]:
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
    rulebook = open_rulebook(path or rules_path(), profile, settings, optional=path is None)
    rulebook.load()
    summary = rulebook.summary()
    verdict = "ok" if summary.exists else "absent; the default rules apply"
    warnings = [*futility_warnings(rulebook.rules), *speech_warnings(rulebook.rules)]
    for warning in warnings:
        click.echo(printable(warning), err=True)
    if warnings:
        verdict = f"it loads, with {len(warnings)} warning{'s' * (len(warnings) > 1)}"
    rule_ids = [rule.id for rule in rulebook.rules.rules]
    show(
        {**msgspec.to_builtins(summary), "rules": rule_ids, "warnings": warnings},
        f"{path or rules_path()}: {verdict}",
        *(_describe_rule(rule, rulebook.rules) for rule in rulebook.rules.rules),
    )


def _describe_rule(rule: Rule, rules: RuleSet) -> str:
    when = rule.when.as_written(str)
    if isinstance(rule, Inhibit):
        return f"  {rule.id}: when {when}, stop {', '.join(rule.disable + rule.cancel)}"
    return f"  {rule.id}: when {when}, {'run' if rule.run else 'start'} {rules.started_by(rule)}"


def _head_options(command: Command) -> Command:
    """Add a flag for each axis of the head."""
    for name, direction in reversed(_POSITIVE.items()):
        axis = f"head_{name}"
        text = f"Up to ±{getattr(REACH, axis):g} {unit_of(axis)}; positive is {direction}."
        command = click.option(f"--{name}", type=Finite(), help=text)(command)
    return command


@click.command()
@_head_options
@click.option(
    "--antennas", type=Finite(), nargs=2, metavar="R L", help=f"Up to ±{REACH.antenna_left:g} deg."
)
@click.option("--body-yaw", type=Finite(), help=f"Up to ±{REACH.body_yaw:g} deg.")
@click.option(
    "--duration", type=Finite(), default=1.0, help=f"1 s by default, {LONGEST_S:g} at most."
)
@click.option(
    "--interpolation",
    type=click.Choice(["minjerk", "linear", "ease", "cartoon"]),
    default="minjerk",
    help="minjerk by default; cartoon is the same.",
)
@click.option("--label", default="goto", help="Its name in the feed.")
@_await_option
@connect_option
@json_option
def goto(
    antennas: tuple[float, float] | None,
    body_yaw: float | None,
    duration: float,
    interpolation: str,
    label: str,
    await_timeout: float,
    url: str | None,
    **head: float | None,
) -> None:
    """Queue a move to a pose.

    The head's axes that are left out go to 0. The pose is not held afterwards, and this does not
    wait for it: a workflow's motion.goto does.
    """
    given = {name: value for name, value in head.items() if value is not None}
    request = Goto(
        head=HeadTarget(**given) if given else None,
        antennas=antennas,
        body_yaw=body_yaw,
        duration=duration,
        label=label,
        interpolation=interpolation,
    )
    answer = tell_engine(url, "goto", request, await_timeout)
    show(answer, f"queued {answer['id']}: {', '.join(answer['channels'])}, {duration:g} s")


def _parse_params(context: click.Context, option: click.Parameter, texts: list[str]) -> Any:
    given = split_assignments(context, option, texts)
    return {name: Finite().convert(text, option, context) for name, text in given.items()}


def _parse_channels(context: click.Context, option: click.Parameter, texts: list[str]) -> Any:
    names = " ".join(texts).replace(",", " ").split()
    return tuple(click.Choice(CHANNELS).convert(name, option, context) for name in names) or None


class _ManyValues(click.Command):
    """A command that reads `--set a=1 b=2` as `--set a=1 --set b=2`, and `--channels` likewise."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        flag = None
        for argument in args:
            if argument.startswith("-"):
                flag = argument if argument in ("--set", "--channels") else None
            elif flag and spread[-1] != flag and ("=" in argument or argument in CHANNELS):
                spread.append(flag)
            spread.append(argument)
        return super().parse_args(ctx, spread)


@click.command(cls=_ManyValues)
@click.argument("name")
@click.option(
    "--set",
    "params",
    metavar="KEY=NUMBER...",
    multiple=True,
    callback=_parse_params,
    help="Give parameters.",
)
@click.option(
    "--class", "priority", type=click.Choice(get_args(BehaviorClass)), help="Its priority."
)
@click.option(
    "--channels",
    metavar="CHANNEL...",
    multiple=True,
    callback=_parse_channels,
    help="Play only on these.",
)
@click.option("--loop/--once", default=None, help="Play until stopped, or once through.")
@click.option("--duration", type=Finite(), help="End after this many seconds.")
# Accepted for reachy-mini-cli's scripts. This verb never starts an engine.
@click.option("--no-ensure-engine", is_flag=True, expose_value=False, hidden=True)
@_await_option
@connect_option
@json_option
def run(
    name: str,
    params: dict[str, float],
    priority: BehaviorClass | None,
    channels: tuple[Channel, ...] | None,
    loop: bool | None,
    duration: float | None,
    await_timeout: float,
    url: str | None,
) -> None:
    """Play a behavior of the library."""
    request = Play(
        name=name, params=params, duration=duration, loop=loop, priority=priority, channels=channels
    )
    answer = tell_engine(url, "run", request, await_timeout)
    show(
        answer,
        f"playing {answer['id']} ({answer['class']}) on {', '.join(answer['channels'])}",
        *(f"evicted {other}" for other in answer["evicted"]),
        *(f"it cannot move the {channel} for now" for channel in answer["blocked"]),
    )


@click.command()
@click.argument("target", metavar="ID|NAME|all")
@connect_option
@json_option
def stop(target: str, url: str | None) -> None:
    """Evict behaviors; `all` spares the base layer.

    Rules and a standing goal may start them again. `roboarc stop` is the one that latches.
    """
    answer = tell_engine(url, "stop", Stop(target=target))
    lines = [f"evicted {each}" for each in answer["stopped"]]
    show(answer, *lines or [f"nothing that is playing matches {quote(target)}"])


@click.command()
@click.argument(
    "readings", metavar="KEY=VALUE...", nargs=-1, required=True, callback=split_assignments
)
@connect_option
@json_option
def sense(readings: dict[str, str], url: str | None) -> None:
    """Report readings, which last a second at most.

    For example: speech=true doa=0.5, face=Ada, or pat=scratch.
    """
    fields = {name: parse_body_reading(name, text) for name, text in readings.items()}
    show(tell_engine(url, "senses", fields), f"sent {', '.join(fields)}")


@click.command()
@connect_option
@json_option
def reload(url: str | None) -> None:
    """Read the rules file again. A bad one leaves the last good rules in force."""
    answer = tell_engine(url, "reload")
    rules = answer["rules"]
    source = rules["path"] if rules["exists"] else f"the default rules ({rules['path']} is absent)"
    show(answer, f"reloaded {source}: {rules['react']} react, {rules['inhibit']} inhibit")
