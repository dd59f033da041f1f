"""The `roboarc` command. Each verb is a module, imported only when it is called."""

import sys
from importlib import import_module
from typing import Any

import click

from roboarc.cli.flags.repeats import CheckedGroup
from roboarc.contracts.text import did_you_mean, printable
from roboarc.errors import RoboArcError, StopNotConfirmed

# Each group of the help is a package, with one module for each of its verbs.
HEADINGS = {
    "authoring": "Write and check a workflow",
    "running": "Run it",
    "control": "Control a running host",
    "reacting": "React to senses",
}
VERBS = {
    "authoring": {
        "example": "List the bundled examples, or print one.",
        "profiles": "List the robots that are installed.",
        "capabilities": "List what a robot can do.",
        "schema": "Print the JSON Schema of a workflow, for editors.",
        "bundle": "Print a workflow, with all that it calls, as one JSON document.",
        "validate": "Check a workflow against a robot, without moving it.",
        "rehearse": "Show what happens if each step goes wrong.",
        "ros2": "Write a ROS 2 robot's settings, from its live graph.",
    },
    "running": {
        "run": "Run a workflow.",
        "simulate": "Run a workflow in virtual time.",
        "tui": "Open the live dashboard.",
        "serve": "Serve the runtime over HTTP and WebSocket.",
        "view": "Open a recording or a trace in the Rerun viewer.",
        "sim": "Serve a simulated robot to its own SDK.",
    },
    "control": {
        "runs": "List runs.",
        "report": "Count outcomes and failures in the history.",
        "resubmit": "Start a run's workflow again, with the same inputs.",
        "answer": "Answer what a run asks, or list the open prompts.",
        "pause": "Pause a run.",
        "continue": "Let a paused run go on.",
        "cancel": "Cancel a run.",
        "stop": "Stop everything, and start nothing until resumed.",
        "resume": "Allow runs again after a stop.",
        "release": "Lift a resource's quarantine.",
    },
    "reacting": {
        "sense": "Report readings, or list the senses and interlocks.",
        "behavior": "Run and steer the behavior engine.",
        "agent": "Attach a language model to a running host.",
    },
}


class Verbs(CheckedGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [verb for group in VERBS.values() for verb in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for package, group in VERBS.items():
            if cmd_name in group:
                command: click.Command = import_module(f"{__name__}.{package}.{cmd_name}").command
                return command
        if not ctx.resilient_parsing:
            hint = did_you_mean(cmd_name, self.list_commands(ctx))
            ctx.fail(f"No such command {cmd_name!r}.{hint}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for package, group in VERBS.items():
            with formatter.section(HEADINGS[package]):
                formatter.write_dl([(verb.ljust(12), summary) for verb, summary in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RoboArcError as error:
            for line in str(error).split("\n"):
                click.echo(f"error: {printable(line)}", err=True)
            sys.exit(1 if isinstance(error, StopNotConfirmed) else 2)


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="roboarc", message="roboarc %(version)s")
def main() -> None:
    """Runs robots from declarative files, and never claims a stop that it did not observe."""
