"""routes.md: the service's route table, and the structs that the routes take and give."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

from msgspec import inspect as types

from roboarc.contracts import announcements, api, status
from roboarc.contracts.events import Event, TraceRecord
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.senses import SenseReport
from roboarc.contracts.workflow import Workflow
from roboarc.execution import manager
from roboarc.host import Host
from roboarc.service import app
from roboarc.service.access import Access
from roboarc.service.metrics import Metrics
from roboarc.service.routes import keys, runs, websockets
from roboarc.service.routes.history import AfterSeq
from roboarc.service.routes.robot import behavior_routes
from roboarc.service.routes.routing import Route
from roboarc.service.transport import connections, pacing

from .host import read_from_a_host
from .markdown import GENERATED, listed, names
from .source import described, docstring, found_in, glossary, items, limits, members
from .structs import given_keys, returned_keys, type_of

PRIVATE = ("/view", "/tables", "/readiness", "/claims")
SOCKET_QUERIES = {"follow_run": AfterSeq, "follow_log": app.AfterPosition}
ELSEWHERE = {
    Workflow: "[workflow](nodes.md)",
    ValueSpec: "[input](nodes.md#inputs)",
    Event: "[event](events.md)",
    TraceRecord: "[trace record](traces.md)",
    ErrorInfo: "[error](events.md#errors)",
    State: "[state](events.md#states)",
    SenseReport: "[readings](capabilities.md#the-senses-of-a-body)",
}


class Objects:
    """The structs that the page has linked to, each of which gets a section."""

    def __init__(self) -> None:
        self._linked: list[type] = []
        self._given: set[type] = set()
        self._shown = 0

    def link(self, struct: type) -> str:
        if struct in ELSEWHERE:
            return ELSEWHERE[struct]
        if struct not in self._linked:
            self._linked.append(struct)
        return f"[{struct.__name__}](#{struct.__name__.lower()})"

    def link_given(self, struct: type) -> str:
        """Link to a struct that a client sends, and whose defaults therefore matter."""
        self._given.add(struct)
        return self.link(struct)

    def sections(self) -> Iterator[str]:
        """Yield a section for each struct that has none yet, and for those inside them."""
        while self._shown < len(self._linked):
            struct = self._linked[self._shown]
            self._shown += 1
            yield f"### {struct.__name__}"
            if tag := struct.__struct_config__.tag:
                yield f"Its `{struct.__struct_config__.tag_field}` is `{tag}`."
            yield docstring(struct).partition("\n\n")[0]
            if struct in self._given:
                yield given_keys(struct, self.link_given)
            else:
                yield returned_keys(struct, self.link)
            if struct is status.Status:
                yield members("verdict", status, "Verdict")
            elif struct is api.LogEntry:
                yield _kinds_of_entry()


def page() -> Iterator[str]:
    routes, engine_routes, sockets = read_from_a_host(_declared)
    objects = Objects()
    yield "# Routes"
    yield (
        "These are the routes of [the service](../guides/service.md). All are below"
        f" `{api.API_ROOT}`, except for [`GET /metrics`](metrics.md). The body of every error reply"
        f" is a {objects.link(api.Problem)}. {GENERATED}"
    )
    yield (
        f"The routes under {names(PRIVATE)}, and the parameter `inputs=body`, serve RoboArc's own"
        " screens and fleet, and may change."
    )
    yield "## HTTP"
    for route in routes:
        if not route.path.startswith(PRIVATE):
            yield from _route(route, objects)
    yield "## WebSockets"
    for path, view in sockets.items():
        yield f"### WebSocket {_path(path.removeprefix(api.API_ROOT))}"
        yield described(path, inspect.getdoc(view)).replace(
            "`LogFrame`", objects.link(api.LogFrame)
        )
        yield given_keys(SOCKET_QUERIES[view.__name__], objects.link, head="query")
    yield "## Limits"
    yield "A cancel and a stop still work when any of these is reached."
    yield limits(
        (pacing, "PER_SECOND CONNECTION_READS HANDSHAKE_READS MAX_WAITING_READS"),
        (api, "MAX_BODY_BYTES MAX_INPUTS_BYTES"),
        (app, "BODY_TIMEOUT_S"),
        (runs, "MAX_ACTIVE_RUNS MAX_WAITING_RUNS"),
        (manager, "MAX_KEPT_BYTES"),
        (keys, "MAX_KEY_CHARS KEPT_KEYS"),
        (connections, "MAX_CONNECTIONS"),
        (websockets, "MAX_READERS"),
    )
    yield "## The objects in requests and replies"
    yield from objects.sections()
    yield "## The behavior engine"
    yield "These routes steer [the engine](../robots/behavior.md). With no engine, each is a 404."
    for route in engine_routes:
        yield from _route(route, objects)
    yield from objects.sections()


def _declared(host: Host) -> tuple[list[Route], list[Route], dict[str, Any]]:
    """Return the service's routes, the engine's routes, and each WebSocket's view by its path."""
    readers, metrics = websockets.Readers(host.log), Metrics(host).route()
    served = app.create_app(host, Access(None, None, ()), readers, metrics, (), None)
    rules = (rule for rule in served.url_map.iter_rules() if rule.websocket)
    sockets = {rule.rule: served.view_functions[rule.endpoint] for rule in rules}
    return app.route_table(host, (), None), behavior_routes(host.engine), sockets


def _route(route: Route, objects: Objects) -> Iterator[str]:
    yield f"### {route.method} {_path(route.path)}"
    yield described(route.path, route.summary)
    facts = []
    if route.body:
        facts.append(f"Body: {type_of(types.type_info(route.body), objects.link_given)}.")
    if route.takes_inputs:
        facts.append(f"Give each input in the query, as `{api.INPUT_PREFIX}NAME=VALUE`.")
    if route.headers:
        facts.append(f"It takes the header {names(route.headers)}.")
    facts.append(f"Reply: {route.status}, {type_of(types.type_info(route.reply), objects.link)}.")
    if route.media_type != "application/json":
        facts.append(f"Its type is `{route.media_type}`.")
    if route.refusals:
        facts.append(f"It may refuse with {listed(map(str, route.refusals), 'or')}.")
    if route.method != "GET":
        facts.append(f"The operator's token may {'' if route.for_operators else 'not '}use it.")
    yield " ".join(facts)
    if route.query:
        yield given_keys(route.query, objects.link, head="query")


def _path(path: str) -> str:
    return re.sub(r"<(\w+)>", lambda parameter: parameter[1].upper(), path)


def _kinds_of_entry() -> str:
    appended = found_in(r'\.append\("(\w+)", ', "roboarc")
    announced = {it.kind for it in vars(announcements).values() if hasattr(it, "kind")}
    return glossary("kind", items(docstring(api.LogEntry)), appended | announced)
