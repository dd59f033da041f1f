"""What a `bind` holds, and the values that its references read."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from roboarc.contracts.base import encode
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import MAX_VALUE_DEPTH
from roboarc.contracts.text import quote

# What a `bind` holds: a reference, `{template}`, `{value}`, or a list or an object of these.
#
# Templates are plain substitution: `{reference}` is a value, and `{{` and `}}` are braces.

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
Read = Callable[[str], Any]  # Gives a reference's value, or raises `LookupError`.

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


class Template(Struct, frozen=True):
    text: str

    def references(self) -> list[str]:
        return [token[1] for token in _TOKEN.finditer(self.text) if token[1] is not None]

    def render(self, read: Read) -> str:
        """Raises `ValueError`, before the text is built, if it would be too long."""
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
    value: Any


def form_of(binding: Any) -> str | Template | Constant | list[Any] | dict[str, Any]:
    """A binding's outermost form. Raises `ValueError` if it has none."""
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
    """Raises `ValueError` where the binding is not well formed."""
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
    """Raises `ValueError` if the value would be too large, and whatever `read` raises."""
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
    """A valid binding as a screen shows it before it has a value: references in braces."""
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


# The values that references read, in one execution of one document.

INPUTS = "inputs"


def splits_of(reference: str) -> Iterator[tuple[str, list[str]]]:
    """Each way to read a reference as a source and the fields below it, longest source first.

    There is more than one, because an id may have dots in it.
    """
    words = reference.split(".")
    for cut in range(len(words) - 1 or 1, 0, -1):
        yield ".".join(words[:cut]), words[cut:]


class Values(Struct, frozen=True):
    given: dict[str, Mapping[str, Any]]  # The inputs, and each node's outputs so far, by its id.
    items: Mapping[str, Any] = field(default_factory=dict)  # Of the enclosing loops, by name.

    def with_item(self, name: str, item: Any) -> "Values":
        """The same `given`, so that what a lap gives is seen outside it."""
        return Values(self.given, {**self.items, name: item})

    def read(self, reference: str) -> Any:
        """Raises `LookupError` if nothing has given it."""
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
        try:
            return self.read(reference)
        except LookupError:
            return None

    def gather(self, references: Mapping[str, str]) -> dict[str, Any]:
        return {name: self.get(reference) for name, reference in references.items()}

    def passes(self, test: Condition) -> bool:
        """Return whether a test of a reference passes."""
        return test.passes(self.get(test.ref or ""))
