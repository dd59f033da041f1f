"""`roboarc sim`: a simulated robot that a vendor's SDK can connect to."""

import signal
import time
from contextlib import suppress
from importlib import import_module

import click

from roboarc.extras import require_extra


@click.group("sim")
def command() -> None:
    """Run a simulated robot for its vendor's SDK."""


@command.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=50051,
    show_default=True,
    help="The port on 127.0.0.1. 0 takes a free one.",
)
def reachy2(port: int) -> None:
    """Serve a MuJoCo Reachy 2 to reachy2-sdk, until Ctrl-C."""
    require_extra("sim", needed_by="roboarc sim reachy2")
    # By name, since the runtime itself depends on no robot.
    server = import_module("roboarc_profiles.reachy2.endpoint.server")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), server.open_endpoint(port) as endpoint:
        click.echo(f"A simulated Reachy 2 listens at 127.0.0.1:{endpoint.port}")
        while True:
            time.sleep(1)
