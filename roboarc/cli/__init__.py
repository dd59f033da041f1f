"""The `roboarc` command. A verb's module is imported only when the verb is called."""

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import click

from roboarc.cli.flags.repeats import CheckedGroup
from roboarc.contracts.text import did_you_mean, printable
from roboarc.errors import RoboArcError, StopNotConfirmed

# The groups of the help. Each verb has the module that defines `VERB_command`, and its summary.
VERBS = {
    "Write and check a workflow": {
        "example": ("authoring", "List the bundled examples, or print one."),
        "profiles": ("robots", "List the robots that are installed."),
        "capabilities": ("robots", "List what a robot can do."),
        "schema": ("authoring", "Print the JSON Schema of a workflow, for editors."),
        "bundle": ("authoring", "Print a workflow, with all that it calls, as one JSON document."),
        "validate": ("authoring", "Check a workflow against a robot, without moving it."),
        "show": ("authoring", "Print a workflow in plain words, or as a diagram."),
        "rehearse": ("rehearse", "Show what happens if each step goes wrong."),
        "ros2": ("robots", "Write a ROS 2 robot's settings, from its live graph."),
    },
    "Run it": {
        "run": ("run", "Run a workflow."),
        "simulate": ("run", "Run a workflow in virtual time."),
        "tui": ("tui", "Open the live dashboard."),
        "serve": ("serve", "Serve the runtime over HTTP and WebSocket."),
        "view": ("viewer", "Open a recording or a trace in the Rerun viewer."),
        "sim": ("robots", "Serve a simulated robot to its own SDK."),
    },
    "Control a running host": {
        "runs": ("history", "List runs."),
        "report": ("history", "Count outcomes and failures in the history."),
        "resubmit": ("resubmit", "Start an ended run again, or do what it left."),
        "answer": ("control", "Answer what a run asks, or list the open prompts."),
        "pause": ("control", "Pause a run, or all."),
        "continue": ("control", "Let a paused run go on, or all."),
        "cancel": ("control", "Cancel a run, or all."),
        "stop": ("control", "Stop everything, and start nothing until resumed."),
        "resume": ("control", "Allow runs again after a stop."),
        "release": ("control", "Lift a resource's quarantine."),
        "reload": ("control", "Read the host's library of workflows again."),
        "fleet": ("fleet", "Watch and stop many robots, and hand them missions."),
    },
    "React to senses": {
        "sense": ("sense", "Report readings, or list the senses and interlocks."),
        "behavior": ("behavior", "Run and steer the behavior engine."),
        "agent": ("agent", "Attach a language model to a running host."),
    },
}


def _import_quickly(name: str) -> ModuleType:
    """Import a module with the garbage collector off, since all that an import makes will stay."""
    if name not in sys.modules and gc.isenabled():
        gc.disable()
        try:
            import_module(name)
        finally:
            gc.freeze()
            gc.enable()
    return import_module(name)


class LazyVerbs(CheckedGroup):
    """The group of all verbs. It imports one when it is called, and prints its `RoboArcError`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [verb for group in VERBS.values() for verb in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for group in VERBS.values():
            if cmd_name in group:
                module = _import_quickly(f"{__name__}.{group[cmd_name][0]}")
                command: click.Command = getattr(module, f"{cmd_name}_command")
                return command
        if not ctx.resilient_parsing:
            hint = did_you_mean(cmd_name, self.list_commands(ctx))
            ctx.fail(f"No such command {cmd_name!r}.{hint}")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in VERBS.items():
            with formatter.section(heading):
                formatter.write_dl([(verb.ljust(12), text) for verb, (_, text) in group.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RoboArcError as error:
            for line in str(error).split("\n"):
                click.echo(f"error: {printable(line)}", err=True)
            sys.exit(1 if isinstance(error, StopNotConfirmed) else 2)


@click.group(cls=LazyVerbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="roboarc", message="roboarc %(version)s")
def main() -> None:
    """Runs robots from declarative files, and never claims a stop that it did not observe."""
