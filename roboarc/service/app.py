"""The Quart app: the route table and the two WebSockets, behind access control."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from functools import cache
from typing import Annotated, Any

from msgspec import Meta, Struct
from quart import Response, g, request, websocket
from quart_trio import QuartTrio
from quart_trio.wrappers import TrioResponse
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import WebsocketMismatch

from roboarc.contracts.api import API_ROOT, CLIENT_HEADER, MAX_BODY_BYTES, Caller, Problem
from roboarc.contracts.base import encode
from roboarc.contracts.text import printable
from roboarc.errors import (
    CannotResubmit,
    InvalidWorkflow,
    RoboArcError,
    Stopped,
    StoreError,
    UnknownRun,
)
from roboarc.host import Host
from roboarc.service import page
from roboarc.service.access import Access, check_operator
from roboarc.service.library import LibraryRoutes, WorkflowFolder
from roboarc.service.routes import routing
from roboarc.service.routes.claims import ClaimRoutes
from roboarc.service.routes.folds import Folder
from roboarc.service.routes.history import AfterSeq, history_routes, run_or_404
from roboarc.service.routes.keys import Starts
from roboarc.service.routes.records import RecordRoutes
from roboarc.service.routes.robot import layout_routes, prompt_routes, robot_routes, sense_routes
from roboarc.service.routes.routing import (
    BodyParser,
    Refusal,
    Route,
    RouteRequest,
    openapi_document,
)
from roboarc.service.routes.runs import RunRoutes
from roboarc.service.routes.tables import table_routes
from roboarc.service.routes.view import ViewRoutes
from roboarc.service.routes.websockets import Readers
from roboarc.service.transport import pacing
from roboarc.service.transport.connections import ARRIVED_AT

BODY_TIMEOUT_S = 10
"""The time in which a request's body must arrive. A slower one gets a 408."""
REPLY_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class AfterPosition(Struct):
    """The query of the log's WebSocket: the last position that the reader already has."""

    after: Annotated[int, Meta(ge=0)] = 0
    """Only the entries after this position are sent."""


def route_table(
    host: Host, extra_routes: Sequence[Route], library: WorkflowFolder | None
) -> list[Route]:
    """Return every HTTP route below the API's root."""
    library_routes, folder, starts = LibraryRoutes(host, library), Folder(host), Starts(host)
    document = cache(lambda: encode(openapi_document(routes)))
    routes: list[Route] = [
        *robot_routes(host),
        *layout_routes(host),
        *sense_routes(host),
        *library_routes.routes(),
        *RunRoutes(host, library_routes, starts).routes(),
        *ClaimRoutes(host, library_routes, starts).routes(),
        *history_routes(host),
        *table_routes(host),
        *ViewRoutes(host, folder).routes(),
        *RecordRoutes(host, folder, library_routes).routes(),
        *prompt_routes(host.runtime),
        *extra_routes,
        Route(
            "GET",
            "/access",
            lambda _: Caller(g.role, _who()),
            "Says what the request's token may do.",
            Caller,
        ),
        Route(
            "GET",
            "/openapi.json",
            lambda _: document(),
            "Returns the OpenAPI document of these routes.",
            dict[str, Any],
        ),
    ]
    return routes


def create_app(
    host: Host,
    access: Access,
    readers: Readers,
    metrics: Route,
    extra_routes: Sequence[Route],
    library: WorkflowFolder | None,
) -> QuartTrio:
    """Build the app that serves a host's routes and those given, the WebSockets and the page."""
    app = QuartTrio(__name__, static_folder=None)
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES, BODY_TIMEOUT=BODY_TIMEOUT_S, RESPONSE_TIMEOUT=None
    )
    app.url_map.merge_slashes = False  # Werkzeug would answer `//` with a redirect in HTML.

    parser = BodyParser()
    for route in route_table(host, extra_routes, library):
        endpoint = f"{route.method} {route.path}"
        view = _quart_view(route, parser)
        app.add_url_rule(API_ROOT + route.path, endpoint, view, methods=[route.method])
    app.add_url_rule(metrics.path, "metrics", _quart_view(metrics, parser))

    @app.websocket(f"{API_ROOT}/runs/<run_id>/events")
    async def follow_run(run_id: str) -> None:
        """Sends a run's events, one in each frame: first the past ones, and then the new ones.

        It closes with 1000 after `run.finished`. A client that disconnects never cancels its run.
        """
        try:
            query = routing.decode_query(websocket.args, AfterSeq)
            if not (run := host.runtime.get_run(run_id)):
                stored = run_or_404(await host.history.entries(run_id, query.after_seq))
        except Refusal as refusal:  # Clients expect a 403 for a bad query and for an unknown run.
            raise Refusal(403, refusal.detail) from None
        if run:
            await readers.follow_run(run, host.journals[run_id], query.after_seq)
        else:
            await readers.replay(stored)

    @app.websocket(f"{API_ROOT}/events")
    async def follow_log() -> None:
        """Sends the host's whole log. Each frame is a `LogFrame`.

        An idle host sends an empty frame twice a second.
        """
        await readers.follow_log(routing.decode_query(websocket.args, AfterPosition).after)

    @app.errorhandler(Exception)
    async def answer_in_json(error: Exception) -> Response:
        refusal = _refusal_for(error)
        if refusal.status == 500:
            host.log.notify(f"service: a request failed: {error!r}")
        response = _response(refusal.status, encode(Problem(detail=refusal.detail)))
        # If the body was left unread, Hypercorn hangs up without saying so.
        response.headers["Connection"] = "close"
        if refusal.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if isinstance(error, MethodNotAllowed):
            response.allow.update(error.valid_methods or ())
        return response

    page.add_to(app)
    _add_access_checks(app, access)
    return app


async def refuse_read(
    access: Access, scope: pacing.Scope, send: Callable[[Any], Awaitable[None]]
) -> None:
    """Answer a read with the rate limiter's 429.

    The reply goes straight to ASGI. Through Quart it would cost as much as serving the read.
    """
    body = encode(Problem(detail=pacing.TOO_MANY_READS))
    headers = {
        **REPLY_HEADERS,
        **access.sharing_headers(dict(scope["headers"]).get(b"origin", b"").decode("latin-1")),
        "Content-Type": "application/json",
        "Content-Length": str(len(body)),
        "Retry-After": str(pacing.RETRY_AFTER_S),
    }
    encoded = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": 429, "headers": encoded})
    await send({"type": "http.response.body", "body": body, "more_body": False})


def _add_access_checks(app: QuartTrio, access: Access) -> None:
    """Check each request and WebSocket before its handler, and add CORS headers to each reply."""

    @app.before_request
    async def check_request() -> None:
        # The page's files hold no secret, and the page itself asks the person for the token.
        if request.endpoint == page.ENDPOINT:
            return
        access.check_direct(request.headers, request.http_version)
        access.check_page(request.headers)
        if request.method != "OPTIONS":  # A browser's preflight never carries the token.
            g.role = access.role_of(request.headers)

    @app.before_websocket
    async def check_websocket() -> None:
        access.check_direct(websocket.headers, websocket.http_version)
        access.check_page(websocket.headers)
        access.role_of(websocket.headers)

    @app.after_request
    async def share_with_allowed_page(response: Response) -> Response:
        response.headers.update(access.sharing_headers(request.origin))
        return response


def _quart_view(route: Route, parser: BodyParser) -> Callable[..., Awaitable[Response]]:
    """Return a Quart view that decodes a request, calls the handler and encodes its reply."""

    async def view(**path: str) -> Response:
        query, body, content, sent = None, None, b"", b""
        arrived_at = request.scope["state"][ARRIVED_AT]
        is_wrapped = routing.has_inputs_in_body(request.args, route)
        if g.role == "operator":
            is_workflow = route.named_body and not is_wrapped
            check_operator(route, sends_body=bool(is_workflow and await request.get_data()))
        if route.query:
            query = routing.decode_query(request.args, route.query)
        if route.body or route.starts_a_run:  # A stray parameter must not block a cancel or a stop.
            routing.refuse_unknown_parameters(request.args, route)
        inputs = routing.decode_inputs(request.args) if route.takes_inputs else {}
        if route.body:
            sent = await request.get_data(cache=True, as_text=False, parse_form_data=False)
            content = sent
            if is_wrapped:
                async with parser.for_body(sent) as compute:
                    content, inputs = await compute(lambda: routing.unwrap(sent))
                if g.role == "operator":
                    check_operator(route, sends_body=bool(content))
            content = routing.body_of(route, query, content)
        headers = {name: request.headers[name] for name in route.headers if name in request.headers}
        async with parser.for_body(max(content, sent, key=len)) as compute:
            if route.body:
                body = await compute(lambda: routing.decode_body(content, route.body))
            reply = route.handler(
                RouteRequest(
                    _who(), g.role, path, query, body, inputs, compute, headers, arrived_at
                )
            )
            if inspect.isawaitable(reply):
                reply = await reply
        if not isinstance(reply, bytes | AsyncGenerator):
            reply = encode(reply)
        return _response(route.status, reply, route.media_type)

    return view


def _who() -> str:
    """Name the sender of the current request for the log, as in "page at 10.0.0.7 (operator)"."""
    named = request.headers.get(CLIENT_HEADER) or request.headers.get("User-Agent", "")
    program = printable(named.partition(" ")[0][:40]) or "a client"
    role = " (operator)" if g.role == "operator" else ""
    return f"{program} at {request.headers['Remote-Addr']}{role}"


def _response(
    status: int, content: bytes | AsyncGenerator[bytes, None], media_type: str = "application/json"
) -> Response:
    return TrioResponse(content, status, REPLY_HEADERS, content_type=media_type)


def _refusal_for(error: Exception) -> Refusal:
    """Return the error reply for an exception. An unexpected one is a 500 that reveals nothing."""
    match error:
        case Refusal():
            return error
        case InvalidWorkflow():
            return Refusal(422, error.report)
        case UnknownRun():
            return Refusal(404, str(error))
        case Stopped() | CannotResubmit():
            return Refusal(409, str(error))
        case StoreError():
            return Refusal(503, str(error))
        case RoboArcError():
            return Refusal(422, str(error))
        case HTTPException(code=413):
            return Refusal(413, f"the body is larger than the limit of {MAX_BODY_BYTES} bytes")
        case WebsocketMismatch():
            return Refusal(400, "HTTP was used on a WebSocket route, or the other way round")
        case HTTPException(code=int(status)):
            return Refusal(status, error.name)
    return Refusal(500, "internal error; the host's log has the cause")
