"""`roboarc ros2`"""

from importlib import import_module

import click


@click.group("ros2")
def command() -> None:
    """Set up the ros2 profile."""


@command.command()
@click.option(
    "--python",
    metavar="PATH",
    default="python3",
    show_default=True,
    help="The Python that has rclpy.",
)
@click.option(
    "--seconds",
    type=click.IntRange(1, 600),
    default=5,
    show_default=True,
    metavar="N",
    help="How long to listen.",
)
def discover(python: str, seconds: int) -> None:
    """Print a starting settings file from the live ROS graph. It sends no goal."""
    # By name, since the runtime itself depends on no robot.
    click.echo(import_module("roboarc_profiles.ros2.discover").discover(python, seconds), nl=False)
