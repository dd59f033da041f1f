"""What a node of a run does, in plain words and with the values that it has been given."""

from collections.abc import Mapping
from typing import Any

from roboarc.contracts import workflow as nodes
from roboarc.view import phrases
from roboarc.view.phrases import Titles
from roboarc.view.statuses import NodeView, RunStatus


def describe(view: NodeView, run: RunStatus, titles: Titles) -> tuple[str, str]:
    """Return what a node does, and its values once it has them."""
    if view.node is None:  # Its trace does not carry the workflow.
        return view.summary, phrases.own_id(view)
    what = view.node.description or phrases.heading_of(view.node, titles)
    inputs = None if nodes.scope(view.id) else run.started.inputs  # A call has its own.
    return what, _detail(view.node, view, inputs)


def in_one_phrase(view: NodeView, run: RunStatus, titles: Titles) -> str:
    """Return both parts of `describe` as one, such as `Go to location “kitchen”`."""
    what, detail = describe(view, run, titles)
    has_arguments = isinstance(view.node, nodes.CapabilityNode | nodes.CallNode)
    is_a_list = has_arguments and detail[:1] not in ("", "“", "(")
    return f"{what} ({detail})" if is_a_list else f"{what} {detail}".strip()


def _detail(node: nodes.Node, view: NodeView, inputs: Mapping[str, Any] | None) -> str:
    lap = "{} of {}".format(*view.lap) if view.lap else ""
    match node:
        case nodes.CapabilityNode() | nodes.CallNode():
            return phrases.arguments(node, view.status.started.args or node.args)
        case nodes.AskNode():
            text = _if_known(node.text)
            said = (text and f"“{text}”", view.status.output.get("answer"))
            return " → ".join(filter(None, said))
        case nodes.WaitNode(duration_ms=ms) | nodes.TimeoutNode(timeout_ms=ms):
            return phrases.duration(ms) if isinstance(ms, int | float) else ""
        case nodes.RetryNode():
            return lap
        case nodes.RepeatNode(count=0):
            return "0 times"
        case nodes.RepeatNode() | nodes.ForEachNode():
            until = phrases.condition_in_words(node.until, inputs)
            item = f"{view.item} ({lap})" if lap and view.item else lap
            return ", ".join(filter(None, (item, until and f"until {until}")))
        case nodes.GuardNode() | nodes.IfNode():
            return phrases.condition_in_words(node.condition, inputs)
        case nodes.FailNode():
            return phrases.spaced(_if_known(node.reason) or "")
    return phrases.own_id(node)


def _if_known(value: Any) -> Any:
    """Return a node's field, or None while it waits for `bind` to give it."""
    return None if value is nodes.BOUND else value
