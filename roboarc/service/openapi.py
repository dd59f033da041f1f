"""The OpenAPI document, generated from the route table and the contract types."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from roboarc.contracts.api import API_ROOT, INPUT_PREFIX, Problem
from roboarc.service.routing import Route

_PATH_PARAMETER = re.compile(r"<(\w+)>")
_INPUTS_PARAMETER = {
    "name": "inputs",
    "in": "query",
    "description": f"The workflow's inputs, each as `{INPUT_PREFIX}NAME=VALUE`.",
    "explode": True,
    "schema": {
        "type": "object",
        "patternProperties": {f"^{re.escape(INPUT_PREFIX)}": {"type": "string"}},
        "additionalProperties": False,
    },
}


def openapi_document(routes: Sequence[Route]) -> dict[str, Any]:
    types = [Problem]
    for route in routes:
        types += [route.reply, route.body, *(field.type for field in _query_fields(route))]
    found, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, found, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        path = API_ROOT + _PATH_PARAMETER.sub(r"{\1}", route.path)
        paths.setdefault(path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "RoboArc", "version": version("roboarc")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{}, {"token": []}],
    }


def _operation(route: Route, schemas: dict[Any, Any]) -> dict[str, Any]:
    def content(body_type: Any, media_type: str = "application/json") -> dict[str, Any]:
        return {"content": {media_type: {"schema": schemas[body_type]}}}

    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in _PATH_PARAMETER.findall(route.path)
    ]
    parameters += [
        {"name": field.name, "in": "query", "schema": schemas[field.type]}
        for field in _query_fields(route)
    ]
    parameters += [
        {"name": name, "in": "header", "schema": {"type": "string"}} for name in route.headers
    ]
    if route.takes_inputs:
        parameters.append(_INPUTS_PARAMETER)
    replies = {route.status: content(route.reply, route.media_type)}
    replies |= dict.fromkeys(route.refusals, content(Problem))
    operation = {
        "summary": route.summary,
        "parameters": parameters,
        "responses": {
            **{
                str(status): {"description": HTTPStatus(status).phrase, **reply}
                for status, reply in replies.items()
            },
            "4XX": {"description": "Bad input, a limit, or no access", **content(Problem)},
        },
    }
    if route.body is not None:
        operation["requestBody"] = {"required": not route.named_body, **content(route.body)}
    return operation


def _query_fields(route: Route) -> tuple[msgspec.structs.FieldInfo, ...]:
    return msgspec.structs.fields(route.query) if route.query else ()
