"""`roboarc schema`"""

import click

from roboarc.cli.authoring.checking import echo_json
from roboarc.reading.schema import editor_schema


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a workflow, for JSON and YAML and for every version.

    Save it as workflow.schema.json, and name it in a workflow's "$schema".
    """
    echo_json(editor_schema())
