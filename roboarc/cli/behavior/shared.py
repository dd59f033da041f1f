"""What the verbs under `roboarc behavior` share: --json, exit codes and the way to the engine."""

import math
import os
from typing import Any, NoReturn, TypeVar

import click
import trio

from roboarc.cli.flags.repeats import CheckedGroup
from roboarc.cli.hosts.engine_folder import engine_url, other_engine, state_folder
from roboarc.cli.hosts.remote import call_host
from roboarc.client import Client, Refused, Unreachable
from roboarc.contracts.base import encode
from roboarc.contracts.behavior import EngineAnswer
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError

PATIENCE_S = 10.0
MEND_THE_COMMAND = "Mend the command or its file"

_Reply = TypeVar("_Reply")


class Unavailable(RoboArcError):
    """The engine or the robot cannot be used, through no mistake in the command."""


def _remember_json(context: click.Context, _: click.Parameter, as_json: bool) -> None:
    context.meta["json"] = as_json


json_option = click.option(
    "--json",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_remember_json,
    help="Print JSON, for errors too.",
)

connect_option = click.option(
    "--connect",
    "url",
    metavar="URL",
    help="A `roboarc serve` to ask. Default: ROBOARC_URL, or else the state folder's engine.",
)


class BehaviorGroup(CheckedGroup):
    """A group with reachy-mini-cli's exit codes: 1 for a user's mistake, 2 for any other fault."""

    def invoke(self, ctx: click.Context) -> Any:
        ctx.meta["json"] = "--json" in ctx.args  # For a refusal that comes before the flag is read.
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if wants_json():
                _fail(ctx, 1, error.format_message(), MEND_THE_COMMAND)
            error.show()
            ctx.exit(1)
        except RoboArcError as error:
            refused_us = isinstance(error, Refused) and error.status != 422
            if refused_us or isinstance(error, Unavailable | Unreachable):
                _fail(ctx, 2, str(error), "Check the engine and the robot")
            _fail(ctx, 1, str(error), MEND_THE_COMMAND)


def _fail(context: click.Context, code: int, message: str, remedy: str) -> NoReturn:
    if wants_json():
        problem = {
            "code": code,
            "message": printable(message),
            "remediation": f"{remedy}, then retry.",
        }
        click.echo(encode(problem), err=True)
    else:
        click.echo(f"error: {printable(message)}", err=True)
    context.exit(code)


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def show(document: Any, *lines: str) -> None:
    """Print `document` for a program, or `lines` for a person."""
    if wants_json():
        click.echo(encode(document))
    else:
        click.echo("\n".join(map(printable, lines)))


def named_host(url: str | None) -> str | None:
    """Return the host that `--connect` or ROBOARC_URL names, if either does."""
    return url or os.environ.get("ROBOARC_URL") or None


def call_engine(
    url: str | None,
    method: str,
    name: str,
    reply: type[_Reply],
    body: object = None,
    patience: float = PATIENCE_S,
) -> _Reply:
    """Request `/behavior/NAME` from the named host, or else from the state folder's engine."""
    url = named_host(url) or engine_url()
    if url is None:
        raise Unavailable(
            other_engine()
            or f"no engine is running on {state_folder()}. Start one with `roboarc behavior engine "
            "run`, or give --connect URL to reach a `roboarc serve`."
        )

    async def request(client: Client) -> _Reply:
        with trio.move_on_after(patience):
            return await client.request(method, f"/behavior/{name}", reply, body)
        raise Unreachable(
            f"{url} did not answer in {patience:g} s, so it may or may not act on the request"
        )

    return call_host(url, request)


def tell_engine(
    url: str | None, name: str, body: object = None, patience: float = PATIENCE_S
) -> EngineAnswer:
    """Post an intent to the engine, and return its answer."""
    return call_engine(url, "POST", name, EngineAnswer, body, patience)


class Finite(click.types.FloatParamType):
    """A float that is neither `nan` nor infinite, which JSON cannot carry."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


class FiniteRange(Finite, click.FloatRange):
    """A `Finite` within bounds. Click's own range lets `nan` through."""
