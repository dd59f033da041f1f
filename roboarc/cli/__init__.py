"""The `roboarc` command. Each verb is a module, imported only when it is called."""

import sys
from importlib import import_module
from typing import Any

import click

from roboarc.contracts.text import did_you_mean, printable
from roboarc.errors import RoboArcError

VERBS = {
    "Write and check a workflow": {
        "example": "List the bundled examples, or print one.",
        "profiles": "List the robots that are installed.",
        "capabilities": "List what a robot can do.",
        "schema": "Print the JSON Schema of a workflow, for editors.",
        "validate": "Check a workflow against a robot, without moving it.",
        "rehearse": "Show what happens if each step goes wrong.",
    },
    "Run it": {
        "run": "Run a workflow.",
        "simulate": "Run a workflow in virtual time.",
        "tui": "Open the live dashboard.",
        "serve": "Serve the runtime over HTTP and WebSocket.",
        "view": "Open a recording or a trace in the Rerun viewer.",
        "sim": "Serve a simulated robot to its own SDK.",
    },
    "Control a running host": {
        "runs": "List runs.",
        "cancel": "Cancel a run.",
        "stop": "Stop everything, and start nothing until resumed.",
        "resume": "Allow runs again after a stop.",
        "release": "Lift a resource's quarantine.",
    },
    "React to senses": {
        "behavior": "Run and steer the behavior engine.",
        "agent": "Attach a language model to a running host.",
    },
}


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [verb for group in VERBS.values() for verb in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        verbs = self.list_commands(ctx)
        if cmd_name in verbs:
            command: click.Command = import_module(f"{__name__}.{cmd_name}").command
            return command
        if not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}.{did_you_mean(cmd_name, verbs)}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in VERBS.items():
            with formatter.section(heading):
                formatter.write_dl([(verb.ljust(12), summary) for verb, summary in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RoboArcError as error:
            for line in str(error).split("\n"):
                click.echo(f"error: {printable(line)}", err=True)
            sys.exit(2)


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="roboarc", message="roboarc %(version)s")
def main() -> None:
    """Runs robots from declarative files, and never claims a stop that it did not observe."""
