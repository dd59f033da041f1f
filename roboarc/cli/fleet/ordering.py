"""Makes an order from what was typed, has the hosts check it, and queues it."""

import secrets

import click

from roboarc.cli.flags.options import GivenInputs
from roboarc.contracts.base import Id
from roboarc.contracts.decoding import Misfit, convert
from roboarc.contracts.text import printable, quote
from roboarc.errors import RoboArcError, StopNotConfirmed
from roboarc.fleet.desk import Desk
from roboarc.fleet.missions import Order
from roboarc.fleet.temporal import NoTemporal
from roboarc.workflow.values import check_inputs


async def checked_order(
    desk: Desk, workflow_id: str, given: GivenInputs, robot: str | None, priority: int | None
) -> tuple[Order, int]:
    """Return the order and its priority. Raises `RoboArcError` if no robot could run it."""
    try:
        convert(workflow_id, Id)
    except Misfit:
        message = f"{quote(workflow_id)} is no id. Name a workflow of the robots' libraries."
        raise RoboArcError(message) from None
    await desk.connect()
    libraries = await desk.libraries(workflow_id, robot)
    workflow = next(filter(None, libraries.values()), None)
    texts = {name: text for name, text in given.texts.items() if not text.startswith("@")}
    if workflow is None:
        why = f"no host that could have {quote(workflow_id)} answers ({', '.join(libraries)})"
        if given.paths:
            raise RoboArcError(f"{why}, so {given.paths[0]} cannot be read as its inputs")
        click.echo(f"warning: {why}, so it is not checked until a robot takes it", err=True)
        return Order(workflow_id, texts, robot, priority), priority or 0
    inputs = given.values_for(workflow)
    # Check a file's inputs here. They travel as text, where a host cannot tell "25" from 25.
    if given.file and (issues := check_inputs(workflow, inputs)):
        raise RoboArcError("\n".join(f"{it.path}: {it.message}" for it in issues))
    order = Order(workflow_id, inputs | texts, robot, priority)
    await desk.check(order, libraries)
    return order, (workflow.priority or 0) if priority is None else priority


def new_key(order: Order) -> str:
    return f"{order.workflow}-{secrets.token_hex(5)}"


async def submit(desk: Desk, key: str, order: Order, priority: int) -> bool:
    """Queue an order, or say that it was before. Raises `StopNotConfirmed` if that is not known."""
    try:
        if not (is_new := await desk.submit(key, order, priority)):
            standing = await desk.look(key)
            click.echo(printable(f"it was queued before, and is not again. {standing}"), err=True)
    except (NoTemporal, KeyboardInterrupt) as error:
        advice = f"Send it again with --key {quote(key)}, and it runs only once."
        raise StopNotConfirmed(
            f"{error}\nthe mission may have been queued. {advice}".lstrip()
        ) from None
    return is_new
