"""The Quart app: the route table and the two WebSockets, behind access control."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from functools import cache
from typing import Annotated, Any

from msgspec import Meta, Struct
from quart import Response, request, websocket
from quart_trio import QuartTrio
from quart_trio.wrappers import TrioResponse
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import WebsocketMismatch

from roboarc.contracts.api import API_ROOT, Problem
from roboarc.contracts.base import encode
from roboarc.contracts.text import printable
from roboarc.errors import InvalidWorkflow, RoboArcError, Stopped
from roboarc.execution.runtime import Runtime, log_of
from roboarc.service import routing
from roboarc.service.access import Access
from roboarc.service.openapi import openapi_document
from roboarc.service.readers import Readers
from roboarc.service.robot_routes import robot_routes
from roboarc.service.routing import Call, Refusal, Route
from roboarc.service.run_routes import AfterSeq, RunRoutes

MAX_BODY_BYTES = 2**20
BODY_TIMEOUT_S = 10


class AfterPosition(Struct):
    after: Annotated[int, Meta(ge=0)] = 0


def create_app(
    runtime: Runtime, access: Access, readers: Readers, extra_routes: Sequence[Route]
) -> QuartTrio:
    app = QuartTrio(__name__, static_folder=None)
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES, BODY_TIMEOUT=BODY_TIMEOUT_S, RESPONSE_TIMEOUT=None
    )
    app.url_map.merge_slashes = False  # It would answer with a redirect in HTML.

    runs = RunRoutes(runtime)
    document = cache(lambda: encode(openapi_document(routes)))
    routes: list[Route] = [
        *robot_routes(runtime),
        *runs.routes(),
        *extra_routes,
        Route("GET", "/openapi.json", lambda _: document(), "This document", dict[str, Any]),
    ]
    for route in routes:
        endpoint = f"{route.method} {route.path}"
        app.add_url_rule(API_ROOT + route.path, endpoint, _view(route), methods=[route.method])

    @app.websocket(f"{API_ROOT}/runs/<run_id>/events")
    async def follow_run(run_id: str) -> None:
        try:
            run = runs.find(run_id)
            query = routing.decode_query(websocket.args, AfterSeq)
        except Refusal as refusal:  # Existing clients expect a 403 for both.
            raise Refusal(403, refusal.detail) from None
        await readers.follow_run(run, query.after_seq)

    @app.websocket(f"{API_ROOT}/events")
    async def follow_log() -> None:
        await readers.follow_log(routing.decode_query(websocket.args, AfterPosition).after)

    @app.errorhandler(Exception)
    async def answer_in_json(error: Exception) -> Response:
        refusal = _refusal_for(error)
        if refusal.status == 500:
            log_of(runtime).notify(f"service: a request failed: {error!r}")
        response = _response(refusal.status, encode(Problem(detail=refusal.detail)))
        # If the body was left unread, Hypercorn hangs up without saying so.
        response.headers["Connection"] = "close"
        if refusal.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if isinstance(error, MethodNotAllowed):
            response.allow.update(error.valid_methods or ())
        return response

    _guard(app, access)
    return app


def _guard(app: QuartTrio, access: Access) -> None:
    @app.before_request
    async def check_request() -> None:
        access.check_page(request.headers)
        if request.method != "OPTIONS":  # A browser's preflight never carries the token.
            access.check_token(request.headers)

    @app.before_websocket
    async def check_websocket() -> None:
        access.check_page(websocket.headers)
        access.check_token(websocket.headers)

    @app.after_request
    async def share_with_allowed_page(response: Response) -> Response:
        if access.allows_origin(request.origin):
            response.headers["Access-Control-Allow-Origin"] = request.headers["Origin"]
            response.headers["Access-Control-Allow-Methods"] = "GET, POST, DELETE"
            response.headers["Access-Control-Allow-Headers"] = "Authorization, Content-Type"
        return response


def _view(route: Route) -> Callable[..., Awaitable[Response]]:
    async def view(**path: str) -> Response:
        query = body = None
        if route.query:
            query = routing.decode_query(request.args, route.query)
        if route.body:
            # Only here: a stray parameter must not keep a cancel or a stop from acting.
            routing.refuse_unknown_parameters(request.args, route)
            content = await request.get_data(cache=True, as_text=False, parse_form_data=False)
            body = routing.decode_body(content, route.body)
        inputs = routing.decode_inputs(request.args) if route.takes_inputs else {}
        reply = route.handler(Call(_who(), path, query, body, inputs))
        if inspect.isawaitable(reply):
            reply = await reply
        if not isinstance(reply, bytes | AsyncGenerator):
            reply = encode(reply)
        return _response(route.status, reply, route.media_type)

    return view


def _who() -> str:
    program = request.headers.get("User-Agent", "").partition(" ")[0][:40]
    return f"{printable(program) or 'a client'} at {request.headers['Remote-Addr']}"


def _response(
    status: int, content: bytes | AsyncGenerator[bytes, None], media_type: str = "application/json"
) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return TrioResponse(content, status, headers, content_type=media_type)


def _refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case InvalidWorkflow():
            return Refusal(422, error.report)
        case Stopped():
            return Refusal(409, str(error))
        case RoboArcError():
            return Refusal(422, str(error))
        case HTTPException(code=413):
            return Refusal(413, f"the body is larger than the limit of {MAX_BODY_BYTES} bytes")
        case WebsocketMismatch():
            return Refusal(400, "HTTP was used on a WebSocket route, or the other way round")
        case HTTPException(code=int(status)):
            return Refusal(status, error.name)
    return Refusal(500, "internal error; the host's log has the cause")
