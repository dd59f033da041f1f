"""The host that the page's tests visit: its tokens, its interlock and its library."""

from urllib.parse import quote

from tests.helpers.workflows import ask, document, for_each, list_of, node, sequence, step, when

FULL, OPERATOR = "the/full=secret", "the+operators/secret="
TOKENS = {"ROBOARC_TOKEN": FULL, "ROBOARC_OPERATOR_TOKEN": OPERATOR}
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;</b>'
INTERLOCK = """
[[interlocks]]
id = "door"
require = {field = "door_open", op = "is_false"}
"""
FORM = {
    "who": {"type": "string"},
    "laps": {"type": "integer", "minimum": 1, "default": 2},
    "loud": {"type": "boolean", "default": False},
    "speed": {"type": "number", "enum": [0.5, 1.5]},
    "stops": {
        "type": "list",
        "items": {"type": "object", "fields": {"room": {"type": "string", "default": "hall"}}},
        "default": [{"room": "a"}, {"room": "b"}],
    },
}
ASKED = node("q", "ask", choices=["yes", "no"], bind={"text": {"template": "Room {room}?"}})
FAR = {"duration_ms": 600_000, "stop_ms": 300}
TO_B = when("far", "room", "eq", "b", step("move-1", "demo.move", **FAR))
ROUND = sequence(node("here", "checkpoint"), step("weigh", "demo.weigh", slot=1), TO_B, ASKED)
WORKFLOWS = {
    "Drive": document(step("go", "demo.move", **FAR)),
    "Jam": document(step("reach", "demo.stuck_action"), 2),
    "Survey": document(
        for_each("all", "inputs.rooms", "room", ASKED, "q.answer"),
        inputs={"rooms": {"type": "list", "items": {"type": "string"}, "default": ["a", "b"]}},
        outputs={"said": "all.collected"},
    ),
    "Form": document(node("w", "wait", duration_ms=0), inputs=FORM),
    MARKUP: document(
        ask("q", MARKUP + "W" * 80, [MARKUP], description=MARKUP),
        description=MARKUP,
        inputs={"x": {"type": "string", "title": MARKUP, "default": MARKUP}},
        outputs={"said": "q.answer"},
    ),
    "Round": document(
        for_each("all", "inputs.rooms", "room", ROUND, "q.answer"),
        inputs={"rooms": list_of("string", default=["a", "b", "c"])},
        outputs={"said": "all.collected"},
    ),
    "Ask first": document(
        node(
            "both",
            "sequence",
            children=[ask("q", "Ready?", ["yes", "no"]), step("go", "demo.move", **FAR)],
        ),
    ),
}


def link(host, token=OPERATOR):
    return f"{host.url}/#token={quote(token)}"


def newest_events(host):
    run_id = host.http.get("/runs").json()["runs"][0]["run_id"]
    return host.http.get(f"/runs/{run_id}/events").json()


def begin(host, name):
    """Start a workflow of the library from elsewhere than the page, and return its run's id."""
    query = {"workflow": f"w{list(WORKFLOWS).index(name)}", "queue": True}
    return host.http.post("/runs", params=query).raise_for_status().json()["run_id"]


def state(host, run_id):
    return host.http.get(f"/runs/{run_id}").json()["state"]


def is_stopped(host):
    return host.http.get("/latch").json()["stopped"]
