import click

VERBS: list[click.Command] = []
