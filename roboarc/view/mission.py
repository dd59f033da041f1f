"""A workflow before it runs, in the page's words: as indented text, or as a Mermaid diagram.

A value that is known only as it runs reads as its reference, in braces.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import INPUTS, sketch
from roboarc.contracts.manifest import ValueSpec, type_name
from roboarc.contracts.text import clip, printable
from roboarc.view import phrases
from roboarc.view.phrases import Titles

INDENT = "  "
OUTLINE_LINES = 60
OUTLINE_CHARS = 400
_AN_INPUT = re.compile(rf"\b{INPUTS}\.(\w+)")
# Mermaid gives a meaning to most of ASCII's marks, and to ° and ¶. It also obeys `direction LR`
# anywhere on a line, even in quotes.
_MERMAID_MARKS = re.compile(r"[!-+\--/:->@\[-`{-~°¶]|(?<=direction)\s")


class _Line(NamedTuple):
    """A node in words, and the lines of its children."""

    node: nodes.Node
    role: str
    words: str
    children: list["_Line"]


def as_text(workflow: nodes.Workflow, titles: Titles, robot: str) -> str:
    """Return what a workflow needs, does and gives. Raises `ValueError` for a malformed binding."""
    steps = _indented(_lines(workflow.workflow, "", titles, is_alone=True))
    lines = [*_preface(workflow, robot), *_section("Steps", [*steps]), *_outputs(workflow)]
    return "\n".join(map(printable, lines))


def as_outline(workflow: nodes.Workflow, titles: Titles) -> list[str]:
    """Return what a workflow does for someone who only starts it: with no ids, and not too long."""

    def title(found: re.Match[str]) -> str:
        return phrases.title_of(found[1], workflow.inputs.get(found[1]))

    steps = _indented(_lines(workflow.workflow, "", titles, is_alone=True, is_brief=True))
    lines = [_AN_INPUT.sub(title, line) for line in (*_when(workflow), *steps)]
    shown = [clip(line, OUTLINE_CHARS) for line in lines[:OUTLINE_LINES]]
    return shown + [f"…and {len(lines) - len(shown):,} more"] * (len(lines) > len(shown))


def as_mermaid(workflow: nodes.Workflow, titles: Titles, robot: str) -> str:
    """Return the same as a tree in Mermaid's language. Children that take turns are numbered."""
    numbers = itertools.count(1)

    def draw(parent: str, lines: list[_Line], *, in_turn: bool) -> Iterator[str]:
        for at, line in enumerate(lines, 1):
            name, label = f"n{next(numbers)}", f'"{_escaped(line.words)}"'
            role = line.role.replace("_", " ") or (in_turn and len(lines) > 1 and str(at))
            box = f"{name}([{label}])" if line.children else f"{name}[{label}]"
            yield f"{parent} -->|{role}| {box}" if role else f"{parent} --> {box}"
            yield from draw(name, line.children, in_turn=_takes_turns(line))

    about = "<br>".join(map(_escaped, [*_preface(workflow, robot), *_outputs(workflow)]))
    steps = draw("n0", _lines(workflow.workflow, "", titles, is_alone=True), in_turn=True)
    return f"\n{INDENT}".join(["flowchart LR", f'n0["{about}"]', *steps])


def _takes_turns(line: _Line) -> bool:
    return not (line.node.together or any(child.role for child in line.children))


def _escaped(text: str) -> str:
    return _MERMAID_MARKS.sub(lambda mark: f"#{ord(mark[0])};", printable(text).strip())


# Around the steps


def _preface(workflow: nodes.Workflow, robot: str) -> Iterator[str]:
    yield f"{workflow.name}, on {robot}"
    yield from (workflow.description or "").splitlines()
    yield from _when(workflow)
    if workflow.holds is not None:
        yield f"Keeps: {', '.join(workflow.holds) or 'nothing'}"
    yield from _section("Inputs", [_input(name, spec) for name, spec in workflow.inputs.items()])


def _when(workflow: nodes.Workflow) -> Iterator[str]:
    if workflow.priority is not None:
        yield f"Priority: {workflow.priority:g}"
    if workflow.start_when:
        yield f"Waits until: {workflow.start_when.in_words()}"


def _input(name: str, spec: ValueSpec) -> str:
    def value(it: Any) -> str:
        return phrases.duration(it) if spec.type == "duration_ms" else _whole(it)

    limits = {"at least": spec.minimum, "at most": spec.maximum, "by default": spec.default}
    return _listed(
        f"{name} ({spec.title}): {type_name(spec)}" if spec.title else f"{name}: {type_name(spec)}",
        spec.enum and f"one of {' / '.join(map(value, spec.enum))}",
        *(f"{words} {value(it)}" for words, it in limits.items() if it is not None),
    ) + (f" – {_on_one_line(spec.description)}" if spec.description else "")


def _outputs(workflow: nodes.Workflow) -> list[str]:
    outputs = workflow.outputs.items()
    return _section("Outputs", [f"{name}: {_whole(sketch(it))}" for name, it in outputs])


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"{title}:", *(INDENT + line for line in lines)] if lines else []


# The steps


def _lines(
    node: nodes.Node, role: str, titles: Titles, is_alone: bool, is_brief: bool = False
) -> list[_Line]:
    """Return a node's line. A sequence that only wraps gives its children's, as on the page."""
    roles = list(nodes.roles_of(node))
    has_one = len(roles) == 1 and not node.together
    children = [
        line for its, child in roles for line in _lines(child, its, titles, has_one, is_brief)
    ]
    is_wrapper = isinstance(node, nodes.SequenceNode) and children and is_alone
    name = "" if is_brief else phrases.own_id(node)
    if is_wrapper and not (role or node.description or name):
        return children
    detail = _listed(*_details(node, is_brief))
    words = " ".join(filter(None, (phrases.heading_of(node, titles), detail)))
    words += f" [{name}]" if name else ""
    words += f" – {_on_one_line(node.description)}" if node.description else ""
    return [_Line(node, role, words, children)]


def _indented(lines: list[_Line]) -> Iterator[str]:
    for line in lines:
        yield phrases.with_role(line.role, line.words)
        yield from (INDENT + each for each in _indented(line.children))


def _details(node: nodes.Node, is_brief: bool) -> Iterator[object]:
    """Yield the phrases that follow a node's heading. One that is not text is left out."""

    def field(name: str) -> Any:
        return sketch(node.bind[name]) if name in node.bind else getattr(node, name)

    def time(name: str) -> str | None:
        value = field(name)
        return phrases.duration(value) if isinstance(value, int | float) else value

    def either(errors: list[str]) -> str:
        return " or ".join(map(phrases.spaced, errors) if is_brief else errors)

    match node:
        case nodes.CapabilityNode() | nodes.CallNode():
            bound = {name: sketch(binding) for name, binding in node.bind.items()}
            if is_brief:
                bound = {name.removesuffix("_ms"): it for name, it in bound.items()}
            yield phrases.arguments(node, node.args | bound, whole=True)
            if isinstance(node, nodes.CapabilityNode) and node.timeout_ms:
                yield f"within {phrases.duration(node.timeout_ms)}"
        case nodes.AskNode():
            yield f"“{field('text')}” ({' / '.join(node.choices)})"
            yield (limit := time("timeout_ms")) and f"within {limit}"
        case nodes.WaitNode():
            yield time("duration_ms")
        case nodes.TimeoutNode():
            yield time("timeout_ms")
        case nodes.RetryNode():
            yield f"up to {_times(field('attempts'))}"
            yield node.delay_ms and f"{time('delay_ms')} apart"
            yield node.errors and f"again only after {either(node.errors)}"
        case nodes.FallbackNode():
            yield node.errors and f"(the next only after {either(node.errors)})"
        case nodes.RepeatNode():
            yield _times(field("count"))
            yield node.until and f"or until {node.until.in_words()}"
        case nodes.ForEachNode():
            yield f"in {sketch(node.over)}"
            yield node.until and f"until {node.until.in_words()}"
            yield not is_brief and node.collect and f"collecting {_whole(sketch(node.collect))}"
        case nodes.GuardNode() | nodes.IfNode():
            yield node.condition.in_words()
        case nodes.EnsureNode():
            yield f"of at most {time('cleanup_timeout_ms')}"
        case nodes.FailNode():
            yield f"with {either([field('reason')])}"
            yield (message := field("message")) and f"“{message}”"


def _times(count: object) -> str:
    return "1 time" if count == 1 else f"{count} times"


def _whole(value: object) -> str:
    return phrases.shown(value, whole=True)


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _listed(*parts: object) -> str:
    return ", ".join(part for part in parts if part and isinstance(part, str))
