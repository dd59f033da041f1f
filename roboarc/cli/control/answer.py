"""`roboarc answer`"""

import click

from roboarc.cli.hosts import remote
from roboarc.client import Client
from roboarc.contracts.text import printable


@click.command("answer")
@click.argument("prompt_id", metavar="[PROMPT", required=False)
@click.argument("choice", metavar="CHOICE]", required=False)
@remote.connect_option
def command(prompt_id: str | None, choice: str | None, url: str | None) -> None:
    """Answer PROMPT with CHOICE. With neither, list the prompts that are open."""
    if prompt_id is None:
        prompts = remote.call_host(url, Client.prompts)
        for prompt in prompts:
            click.echo(printable(f"{prompt.id}  {prompt.text}  [{' | '.join(prompt.choices)}]"))
        if not prompts:
            click.echo("no prompt is open", err=True)
    elif choice is None:
        raise click.UsageError("Give the prompt's id and a choice. `roboarc answer` lists them.")
    else:
        remote.call_host(url, lambda client: client.answer(prompt_id, choice))
        click.echo(printable(f"answered {choice}"))
