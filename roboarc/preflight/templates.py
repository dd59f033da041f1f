"""Templates are plain substitution: `{reference}` is a value, and `{{` and `}}` are braces."""

import re
from collections.abc import Mapping

from roboarc.contracts.base import Scalar, encode
from roboarc.contracts.workflow import MAX_TEMPLATE_CHARS, Template

_TOKEN = r"\{\{|\}\}|\{([^{}]*)\}|[{}]"


def references(template: Template) -> list[str]:
    """Raises `ValueError` for a brace on its own."""
    tokens = list(re.finditer(_TOKEN, template.template))
    if any(token[0] in ("{", "}") for token in tokens):
        raise ValueError("The template has a brace on its own. Write {{ or }} for a literal one.")
    return [token[1] for token in tokens if token[1] is not None]


def render(template: Template, values: Mapping[str, Scalar]) -> str:
    """Raises `ValueError`, before the text is built, if it would be too long."""
    length = len(template.template)

    def substitute(token: re.Match[str]) -> str:
        nonlocal length
        value = token[0][0] if token[1] is None else values[token[1]]
        text = value if isinstance(value, str) else encode(value).decode()
        length += len(text) - len(token[0])
        if length > MAX_TEMPLATE_CHARS:
            raise ValueError(f"The template gives more than {MAX_TEMPLATE_CHARS:,} characters.")
        return text

    return re.sub(_TOKEN, substitute, template.template)
