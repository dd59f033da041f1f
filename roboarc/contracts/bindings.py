"""Bindings, which say where a value comes from, and the values that their references read.

A binding is a reference, `{template}`, `{value}`, or a list or an object of bindings.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from roboarc.contracts.base import encode
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import MAX_VALUE_DEPTH
from roboarc.contracts.text import quote

INPUTS = "inputs"
MAX_TEMPLATE_CHARS = 10_000
MAX_BUILT_BYTES = 2**20

Reference = Annotated[
    str, Meta(max_length=200, description="`inputs.name`, `node-id.output` or a loop's item")
]
Binding = (
    Reference
    | Annotated[list[Any], Meta(description="A list of bindings")]
    | Annotated[
        dict[str, Any],
        Meta(description="`{template: TEXT}`, `{value: LITERAL}`, or an object of bindings"),
    ]
)
Read = Callable[[str], Any]
"""Returns a reference's value, or raises `LookupError`."""

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


class Template(Struct, frozen=True):
    """Text in which `{reference}` stands for a value, and `{{` and `}}` for braces."""

    text: str

    def references(self) -> list[str]:
        return [token[1] for token in _TOKEN.finditer(self.text) if token[1] is not None]

    def render(self, read: Read) -> str:
        """Return the text with its values filled in.

        Raises `ValueError` if it would be too long, before it uses that much memory.
        """
        length = len(self.text)

        def substitute(token: re.Match[str]) -> str:
            nonlocal length
            value = token[0][0] if token[1] is None else read(token[1])
            text = value if isinstance(value, str) else encode(value).decode()
            length += len(text) - len(token[0])
            if length > MAX_TEMPLATE_CHARS:
                raise ValueError(f"The template gives more than {MAX_TEMPLATE_CHARS:,} characters.")
            return text

        return _TOKEN.sub(substitute, self.text)


class Constant(Struct, frozen=True):
    """A literal, written `{value: …}`."""

    value: Any


def form_of(binding: Any) -> str | Template | Constant | list[Any] | dict[str, Any]:
    """Return a binding's outermost form. Raises `ValueError` if it is no binding."""
    match binding:
        case str() | list():
            return binding
        case {"value": value} if len(binding) == 1:
            return Constant(value)
        case {"template": text} if len(binding) == 1:
            if not isinstance(text, str) or len(text) > MAX_TEMPLATE_CHARS:
                raise ValueError(
                    f"A template is text of at most {MAX_TEMPLATE_CHARS:,} characters."
                )
            return Template(text)
        case dict():
            return binding
    raise ValueError(
        f"{quote(binding)} is no reference. Write a literal as {{value: {quote(binding)}}}."
    )


def references_in(binding: Any, depth: int = 0) -> Iterator[str]:
    """Yield each reference in a binding. Raises `ValueError` if the binding is malformed."""
    match form := form_of(binding):
        case str():
            yield form
        case Template(text):
            if any(token[0] in ("{", "}") for token in _TOKEN.finditer(text)):
                raise ValueError(
                    "The template has a brace on its own. Write {{ or }} for a literal one."
                )
            yield from form.references()
        case list() | dict():
            if depth == MAX_VALUE_DEPTH:
                raise ValueError(f"Lists and objects nest at most {MAX_VALUE_DEPTH} deep.")
            for part in form if isinstance(form, list) else form.values():
                yield from references_in(part, depth + 1)


def evaluate(binding: Binding, read: Read) -> Any:
    """Return a binding's value.

    Raises `ValueError` if the value would be too large, and whatever `read` raises.
    """
    if isinstance(binding, str):
        return read(binding)
    size = 0

    def build(part: Any) -> Any:
        nonlocal size
        match form := form_of(part):
            case list():
                return [build(item) for item in form]
            case dict():
                return {name: build(field) for name, field in form.items()}
            case Template():
                value = form.render(read)
            case Constant():
                value = form.value
            case str():
                value = read(form)
        size += len(encode(value))
        if size > MAX_BUILT_BYTES:
            raise ValueError(f"The value would be larger than {MAX_BUILT_BYTES:,} bytes.")
        return value

    return build(binding)


def sketch(binding: Binding) -> Any:
    """Return a binding as a screen shows it before it has a value, with references in braces."""
    match form := form_of(binding):
        case str():
            return f"{{{form}}}"
        case Template(text):
            return text
        case Constant(value):
            return value
        case list():
            return [sketch(item) for item in form]
        case dict():
            return {name: sketch(field) for name, field in form.items()}


def splits_of(reference: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each way to split a reference into a source and its fields, longest source first.

    There can be several, because a node's id may have dots in it.
    """
    words = reference.split(".")
    for cut in range(len(words) - 1 or 1, 0, -1):
        yield ".".join(words[:cut]), words[cut:]


class Values(Struct, frozen=True):
    """What references can read, in one execution of one document."""

    given: dict[str, Mapping[str, Any]]  # The inputs, and each node's outputs so far, by its id.
    items: Mapping[str, Any] = field(default_factory=dict)  # Of the enclosing loops, by name.

    def with_item(self, name: str, item: Any) -> "Values":
        """Return these values with a loop's item added.

        `given` is shared, so that the outputs of a lap can be read after the loop.
        """
        return Values(self.given, {**self.items, name: item})

    def read(self, reference: str) -> Any:
        """Return a reference's value. Raises `LookupError` if nothing has given it."""
        for source, fields in splits_of(reference):
            if source in self.items:
                value = self.items[source]
            elif fields and fields[0] in self.given.get(source, ()):
                value = self.given[source]
            else:
                continue
            for name in fields:
                value = value.get(name) if isinstance(value, Mapping) else None
            return value
        raise LookupError(f"Nothing has given {reference!r}.")

    def get(self, reference: str) -> Any:
        """Return a reference's value, or None if nothing has given it."""
        try:
            return self.read(reference)
        except LookupError:
            return None

    def gather(self, references: Mapping[str, str]) -> dict[str, Any]:
        """Return the value of each reference, or None, under the same names."""
        return {name: self.get(reference) for name, reference in references.items()}

    def passes(self, test: Condition) -> bool:
        """Return whether a test of a reference passes."""
        return test.passes(self.get(test.ref or ""))
