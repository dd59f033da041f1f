"""`roboarc schema`"""

import click
import msgspec

from roboarc.cli.checking import echo_json
from roboarc.contracts.workflow import Workflow


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a workflow. Save it, and name it in a workflow's "$schema"."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    echo_json(dialect | msgspec.json.schema(Workflow))
