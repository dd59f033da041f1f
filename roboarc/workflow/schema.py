"""The JSON Schema of what a person may write: the workflow's types, and the short forms."""

from typing import Any

import msgspec

from roboarc.contracts import durations
from roboarc.contracts.workflow import NODE_TYPES, CapabilityNode, SequenceNode, Workflow
from roboarc.workflow.outline import DO, SHORT_FORMS_SINCE, holders_of

_NODE = {"$ref": "#/$defs/Node"}
_NODES = {"type": "array", "items": _NODE}
_DURATION = {"type": "string", "pattern": durations.PATTERN, "description": "Such as 90s or 2m"}


def editor_schema() -> dict[str, Any]:
    """Return the schema that `roboarc schema` prints."""
    schema = msgspec.json.schema(Workflow)
    types = schema["$defs"]
    types["Workflow"]["properties"]["workflow"] = _NODE
    for kind in NODE_TYPES.values():
        declared = types[kind.__name__]
        declared["required"].remove("id")
        for key, holds in holders_of(kind).items():
            if holds == "nodes":
                declared["properties"][key] = _NODES | {"minItems": int(kind is not SequenceNode)}
            elif holds == "node":
                required = key in declared["required"]
                declared["properties"][key] = _NODE if required else _or_null(_NODE)
    for name, declared in types.items():
        for key, shape in (keys := declared["properties"]).items():
            if key.endswith("_ms") or (name == "ValueSpec" and key in ("minimum", "maximum")):
                keys[key] = {"anyOf": [shape, _DURATION]}
    types["DoNode"] = _do_form(types[CapabilityNode.__name__])
    types["Node"] = _node()
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _node() -> dict[str, Any]:
    """Return the schema of any node.

    It uses `if` and not `anyOf`, so that an editor complains only of the type that was meant.
    """
    cases = [(_has("do", {}), {"$ref": "#/$defs/DoNode"})]
    cases += [
        (_has("type", {"const": name}), {"$ref": f"#/$defs/{kind.__name__}"})
        for name, kind in NODE_TYPES.items()
    ]
    return {
        "description": f"A node. From version {SHORT_FORMS_SINCE} on, a list is a sequence.",
        "type": ["object", "array"],
        "items": _NODE,
        "properties": {"type": {"enum": list(NODE_TYPES)}, "do": {"type": "string"}},
        "anyOf": [{"required": ["type"]}, {"required": ["do"]}],
        "allOf": [{"if": test, "then": shape} for test, shape in cases],
    }


def _do_form(long_form: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of a step that is written with `do`, from that of its long form."""
    do = {
        "description": f"A capability, as in speech.say@2. From version {SHORT_FORMS_SINCE} on.",
        "type": "string",
        "pattern": f"^{DO.pattern}$",
    }
    kept = {k: v for k, v in long_form["properties"].items() if k not in ("type", "capability")}
    return long_form | {"title": "DoNode", "properties": {"do": do, **kept}, "required": ["do"]}


def _has(key: str, value: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "required": [key], "properties": {key: value}}


def _or_null(shape: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [shape, {"type": "null"}]}
