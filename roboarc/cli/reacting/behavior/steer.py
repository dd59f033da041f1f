"""The verbs that tell a running engine something."""

from typing import Any, get_args

import click

from roboarc.behavior.intents.goto import LONGEST_S, REACH
from roboarc.cli.flags.options import Command, split_assignments
from roboarc.cli.reacting.behavior.verb import (
    PATIENCE_S,
    Finite,
    connect_option,
    json_option,
    show,
    tell_engine,
)
from roboarc.cli.reacting.readings import parse_body_reading
from roboarc.contracts.behavior import Goto, HeadTarget, Play, Priority, Stop
from roboarc.contracts.pose import CHANNELS, Channel, unit_of
from roboarc.contracts.text import quote

_POSITIVE = {"x": "forward", "y": "left", "z": "up", "roll": "right ear down"}
_POSITIVE |= {"pitch": "down", "yaw": "left"}

_await_option = click.option(
    "--await-timeout",
    type=Finite(0, min_open=True),
    default=PATIENCE_S,
    help="Seconds to wait for the engine to accept it.",
)


def _head_options(command: Command) -> Command:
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
    """Reads `--set a=1 b=2` as `--set a=1 --set b=2`, and `--channels` likewise."""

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
@click.option("--class", "priority", type=click.Choice(get_args(Priority)), help="Its priority.")
@click.option(
    "--channels",
    metavar="CHANNEL...",
    multiple=True,
    callback=_parse_channels,
    help="Play only on these.",
)
@click.option("--loop/--once", default=None, help="Play until stopped, or once through.")
@click.option("--duration", type=Finite(), help="End after this many seconds.")
@click.option("--no-ensure-engine", is_flag=True, expose_value=False, hidden=True)  # It never does.
@_await_option
@connect_option
@json_option
def run(
    name: str,
    params: dict[str, float],
    priority: Priority | None,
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
    lines = [f"evicted {entry_id}" for entry_id in answer["stopped"]]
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
