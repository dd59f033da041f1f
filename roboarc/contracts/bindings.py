"""Bindings, which say where a value comes from, and the values that their references read.

A binding is a reference, `{template}`, `{value}`, `{first}`, or a list or an object of bindings.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from roboarc.contracts.base import MAX_REFERENCE_CHARS, encode
from roboarc.contracts.conditions import Condition, Demand
from roboarc.contracts.manifest import MAX_VALUE_DEPTH
from roboarc.contracts.text import quote

INPUTS = "inputs"
MAX_TEMPLATE_CHARS = 10_000
"""The most characters in a template, and in the text that it gives."""
MAX_BUILT_BYTES = 2**20
"""The most that one `bind` may build, or one loop may collect. Past that, the node fails."""
MAX_OUTPUT_BYTES = 2 * MAX_BUILT_BYTES
"""The largest output that a workflow builds. It has room for all that a loop has collected. Past
that, the run fails."""
MAX_OPTIONS = 20
"""The most choices in one `first`."""

INCOMPLETE = "(incomplete)"
"""A key among the outputs of a node that has not succeeded. No reference can name it."""
CAUSE = "(cause)"
"""Another such key, once that node has ended: its error's code, or else its state."""

Reference = Annotated[
    str,
    Meta(
        max_length=MAX_REFERENCE_CHARS,
        description="`inputs.name`, `node-id.output` or a loop's item",
    ),
]
"""Names a value of the run.

- `inputs.NAME`: An input of the workflow.
- `NODE.OUTPUT`: An output of a node that has succeeded.
- `ITEM`: The current item, inside a `for_each` that has `as: ITEM`.
- `REFERENCE.FIELD`: A field of an object.
- `REFERENCE.0`: An item of a list, counted from 0.
- `NODE.error.code`: Why a node failed. `.reason` gives the error's `details.reason`, or an empty
  text, and `.message` gives its message. They can be read in the later children of a `fallback`,
  and in a `first`, a `collect`, an `until` or an output.
"""
Binding = (
    Reference
    | Annotated[list[Any], Meta(description="A list of bindings")]
    | Annotated[
        dict[str, Any],
        Meta(description="A `{template}`, a `{value}`, a `{first}`, or an object of bindings"),
    ]
)
"""Says where a value comes from.

- `parcel.room`: The value of that reference.
- `{template: "Hello, {inputs.who}"}`: A text in which each reference is replaced by its value.
  Write `{{` and `}}` for braces.
- `{value: 0.2}`: The value as it is written.
- `{first: [front.at, back.at]}`: The first of these bindings that has a value.
- `{x: inputs.x, y: {value: 0}}`: An object that is built from bindings.
- `[inputs.a, inputs.b]`: A list that is built from bindings.
"""
Read = Callable[[str], Any]
"""Returns a reference's value, or raises `LookupError`."""

_INDEX = re.compile("[0-9]{1,4}")
_OF_AN_ERROR = re.compile(r"(.+)\.error\.(?:code|reason|message)")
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


class First(Struct, frozen=True):
    """The first of some bindings that has a value, written `{first: […]}`."""

    options: list[Any]


def form_of(binding: Any) -> str | Template | Constant | First | list[Any] | dict[str, Any]:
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
        case {"first": list(options)} if len(binding) == 1:
            if not 1 <= len(options) <= MAX_OPTIONS:
                raise ValueError(f"'first' takes a list of 1 to {MAX_OPTIONS} bindings.")
            return First(options)
        case dict():
            return binding
    raise ValueError(
        f"{quote(binding)} is no reference. Write a literal as {{value: {quote(binding)}}}."
    )


def references_in(binding: Any) -> Iterator[str]:
    """Yield each reference in a binding. Raises `ValueError` if the binding is malformed."""
    return (reference for reference, _ in reads_of(binding))


def reads_of(binding: Any, in_first: bool = False, depth: int = 0) -> Iterator[tuple[str, bool]]:
    """Yield each reference as `references_in` does, with whether it is inside a `first`."""
    match form := form_of(binding):
        case str():
            yield form, in_first
        case Template(text):
            if any(token[0] in ("{", "}") for token in _TOKEN.finditer(text)):
                raise ValueError(
                    "The template has a brace on its own. Write {{ or }} for a literal one."
                )
            yield from ((reference, in_first) for reference in form.references())
        case list() | dict() | First():
            if depth == MAX_VALUE_DEPTH:
                raise ValueError(f"Lists and objects nest at most {MAX_VALUE_DEPTH} deep.")
            parts = form.options if isinstance(form, First) else form
            for part in parts.values() if isinstance(parts, dict) else parts:
                yield from reads_of(part, in_first or isinstance(form, First), depth + 1)


class _Evaluation:
    """Builds the value of one binding, up to a size.

    A `first` reads with each of `option_reads` in turn, until it has more than an empty list.
    """

    def __init__(self, *option_reads: Read, limit: int = MAX_BUILT_BYTES) -> None:
        self._option_reads = option_reads
        self._limit = limit
        self._size = 0

    def build(self, binding: Any, read: Read, *, or_null: bool = False) -> Any:
        """Return a binding's value. With `or_null`, each part that cannot be read is None."""
        match form := form_of(binding):
            case list():
                return [self.build(item, read, or_null=or_null) for item in form]
            case dict():
                return {name: self.build(it, read, or_null=or_null) for name, it in form.items()}
        try:
            return self._first(form) if isinstance(form, First) else self._single(form, read)
        except LookupError:
            if or_null:
                return None
            raise

    def _first(self, first: First) -> Any:
        for read in self._option_reads[:-1]:
            with suppress(LookupError):
                if (value := self._first_by(read, first)) != []:
                    return value
        return self._first_by(self._option_reads[-1], first)

    def _first_by(self, read: Read, first: First) -> Any:
        for option in first.options:
            with suppress(LookupError):
                return self.build(option, read)
        raise LookupError("Nothing in its 'first' has a value.")

    def _single(self, form: str | Template | Constant, read: Read) -> Any:
        if isinstance(form, Constant):
            value = form.value
        else:
            value = read(form) if isinstance(form, str) else form.render(read)
        self._size += len(encode(value))
        if self._size > self._limit:
            raise ValueError(f"The value would be larger than {self._limit:,} bytes.")
        return value


def sketch(binding: Binding) -> Any:
    """Return a binding as a screen shows it before it has a value, with references in braces."""
    match form := form_of(binding):
        case str():
            return f"{{{form}}}"
        case Template(text):
            return text
        case Constant(value):
            return value
        case First(options):
            return " or ".join(str(sketch(option)) for option in options)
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


def sources_of(references: Iterable[str]) -> set[str]:
    """Return each name that may be the source of one of these references."""
    return {source for reference in references for source, _ in splits_of(reference)}


def failure_read_by(reference: str) -> str | None:
    """Return the id of the node whose error a reference reads, if it reads one."""
    return found[1] if (found := _OF_AN_ERROR.fullmatch(reference)) else None


def index_in(word: str) -> int | None:
    """Return the index that a word of a reference names, as 0 in `pose.0`, or else None."""
    return int(word) if _INDEX.fullmatch(word) else None


class Values(Struct, frozen=True):
    """What references can read, in one execution of one document."""

    given: dict[str, Mapping[str, Any]]  # The inputs, and each node's outputs so far, by its id.
    items: Mapping[str, Any] = field(default_factory=dict)  # Of the enclosing loops, by name.
    is_after_a_lap: bool = False
    """Whether a condition reads them as `collect` does, with null for what did not succeed."""

    def with_item(self, name: str, item: Any) -> "Values":
        """Return these values with a loop's item added.

        `given` is shared, so that the outputs of a lap can be read after the loop.
        """
        return Values(self.given, {**self.items, name: item})

    # References

    def read(self, reference: str, *, only_of_success: bool = False) -> Any:
        """Return a reference's value.

        Raises `LookupError` if nothing has given it, and `IndexError` if its list is too short.
        With `only_of_success`, a node that has not succeeded gives nothing but its error.
        """
        for source, fields in splits_of(reference):
            if source in self.items:
                value = self.items[source]
            elif fields and fields[0] in self.given.get(source, ()):
                value = self.given[source]
                is_its_failure = fields[0] == "error" and value.get(CAUSE)
                if only_of_success and INCOMPLETE in value and not is_its_failure:
                    break
            else:
                continue
            for name in fields:
                value = _part_of(value, name, reference)
            return value
        raise LookupError(f"Nothing has given {reference!r}.")

    def get(self, reference: str) -> Any:
        """Return a reference's value, or None if nothing has given it."""
        try:
            return self.read(reference)
        except LookupError:
            return None

    # Bindings. Each of these raises `ValueError` if the value would be too large.

    def evaluate(self, binding: Binding) -> Any:
        """Return the value of a `bind`. Raises `LookupError` if a part of it has not been given."""
        if isinstance(binding, str):
            return self.read(binding)
        return _Evaluation(self._read_success).build(binding, self.read)

    def collect(self, binding: Binding) -> Any:
        """Return what a lap collects. A part that reads a node which did not succeed is None."""
        return _Evaluation(self._read_success).build(binding, self._read_success, or_null=True)

    def output(self, binding: Binding, *, is_cut_short: bool = False) -> Any:
        """Return a document's output, from all that has been given. A part that has not is None.

        If the document `is_cut_short`, a `first` takes a list that is unfinished, and not nothing.
        """
        if isinstance(binding, str):
            return self.get(binding)
        reads = [self._read_success, self._read_rows] if is_cut_short else [self._read_success]
        evaluation = _Evaluation(*reads, limit=MAX_OUTPUT_BYTES)
        return evaluation.build(binding, self._read_value, or_null=True)

    def _read_value(self, reference: str, *, only_of_success: bool = False) -> Any:
        """Read what is not null. No error is blank, so that no failure passes for a success."""
        value = self.read(reference, only_of_success=only_of_success)
        if not value and (node_id := failure_read_by(reference)):
            value = self.given.get(node_id, {}).get(CAUSE, value)
        if value is None:
            raise LookupError(f"{reference!r} is null.")
        return value

    def _read_success(self, reference: str) -> Any:
        return self._read_value(reference, only_of_success=True)

    def _read_rows(self, reference: str) -> Any:
        rows = self.read(reference)
        return rows if rows and isinstance(rows, list) else self._read_success(reference)

    # Conditions

    def filled_in(self, condition: Condition) -> Condition:
        """Return a condition with each `value: {ref}` replaced by its value, if it has one."""

        def fill(test: Condition) -> Condition:
            value = None if test.value_ref is None else self.get(test.value_ref)
            return test if value is None else replace(test, value=value)

        return condition.with_tests(fill)

    def meets(self, demand: Demand) -> bool | None:
        """Return whether a demand on a reference is met. Its test must be `filled_in`.

        A null fails a test. Any other answer that depends on a missing value is unknown.
        """
        test, passes = demand
        try:
            value = (self._read_success if self.is_after_a_lap else self.read)(test.ref or "")
        except LookupError as error:
            if isinstance(error, IndexError) or not self.is_after_a_lap:
                return None
            value = None
        if test.value_ref is not None or (value is None and not passes):
            return None
        return test.passes(value) == passes


def _part_of(value: Any, name: str, reference: str) -> Any:
    """Return an object's field or a list's item. All parts of a null are null."""
    if isinstance(value, Mapping):
        return value.get(name)
    if not isinstance(value, list | tuple) or (index := index_in(name)) is None:
        return None
    if index >= len(value):
        has = f"its last is item {len(value) - 1}" if value else "it is empty"
        raise IndexError(f"{quote(reference)} reads item {index} of a list, but {has}.")
    return value[index]
