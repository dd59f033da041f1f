"""Writes the generated pages of docs/reference: `make reference`.

Each page has a module here, whose `page()` yields its paragraphs. To change what a page says of
something, change the docstring or the description beside its declaration in the source.
"""

from . import api, capabilities, command, events, keys, metrics, nodes, routes, settings

MODULES = (command, api, nodes, settings, routes, events, capabilities, metrics, keys)
PAGES = {f"{module.__name__.rpartition('.')[2]}.md": module.page for module in MODULES}


def text_of(name: str) -> str:
    """Return the text of the page that has this file name."""
    return "\n\n".join(filter(None, PAGES[name]())) + "\n"
