"""`roboarc example`"""

import click

from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import RoboArcError
from roboarc.examples import bundled
from roboarc.files import read_text
from roboarc.reading import load_workflow


@click.command("example")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the bundled workflows, or print the one called NAME.

    To start from one: roboarc example patrol > my-patrol.json
    """
    examples = bundled()
    if name is None:
        width = max(map(len, examples))
        for example, path in examples.items():
            workflow = load_workflow(path)
            click.echo(f"{example:{width}}  {workflow.profile_id or 'mock':24}  {workflow.name}")
    elif name in examples:
        click.echo(read_text(examples[name]), nl=False)
    else:
        hint = did_you_mean(name, examples) or " `roboarc example` lists them."
        raise RoboArcError(f"there is no example {quote(name)}.{hint}")
