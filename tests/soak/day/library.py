"""The day's workflows, its rule and its settings file."""

import json

from tests.helpers.workflows import (
    document,
    for_each,
    group,
    list_of,
    node,
    object_of,
    sequence,
    step,
    when,
)
from tests.soak.day.robot import DOCK

LOW = 30  # Of the battery.
HOME = 0
BAD_EDITION = -1

RULES = f"""
[[react]]
id = "charge"
when = {{ field = "battery", op = "le", value = {LOW} }}
workflow = "library/charge.json"
cooldown_s = 0
"""

SETTINGS = """
display_name = "Rosie"

[[interlocks]]
id = "door"
require = {{ field = "door_open", op = "is_false" }}

[http."report"]
url = "{building}/deliveries"
inputs = {{ job = "string", room = "integer" }}
timeout_ms = "2s"

[[notify]]
on = ["unconfirmed", "stop_all", "failed", "prompt"]
after_ms = "4s"
url = "{receiver}"
"""


def write_library(folder, edition):
    """Write each workflow. The robot is told the `edition` of the document that gives an order."""

    def move(name, capability):
        bind = {"job": "inputs.job", "room": "stop.room"}
        return step(name, capability, bind=bind, edition=edition)

    def errand(name, room):
        return step(name, "drive", job=name, room=room, edition=edition)

    def delivery(*lap):
        stops = list_of(object_of(room="integer", question="string"))
        lap = group("lap", "sequence", *lap)
        return {
            "root": for_each("stops", "inputs.stops", "stop", lap, "hand-over.receipt"),
            "inputs": {"job": {"type": "string"}, "stops": stops},
            "outputs": {"receipts": "stops.collected"},
        }

    def battery(op, value):
        return {"field": "battery", "op": op, "value": value}

    question = node("taken", "ask", choices=["yes", "no"], bind={"text": "stop.question"})
    report = step("report", "report", bind={"job": "inputs.job", "room": "stop.room"})
    hand_over = move("hand-over", "hand_over")
    rounds = delivery(
        node("next-room", "checkpoint", on_return=move("look", "drive")),
        node("has-charge", "guard", child=move("drive", "drive"), **{"while": battery("gt", 2)}),
        hand_over,
        when("has-question", "stop.question", "ne", "", question),
        node("again", "retry", attempts=2, delay_ms=50, errors=["unreachable"], child=report),
    )
    full = step("full", "sense.wait", timeout_ms=60_000, field="battery", op="ge", value=95)
    workflows = {
        "round": {**rounds, "start_when": battery("gt", LOW)},
        "urgent": {**delivery(move("dash", "drive"), hand_over, report), "priority": 10},
        "charge": {"root": sequence(errand("dock", DOCK), full), "priority": 20},
        "home": {"root": sequence(node("free", "checkpoint"), errand("home", HOME))},
    }
    folder.mkdir(exist_ok=True)
    for name, parts in workflows.items():
        (folder / f"{name}.json").write_text(json.dumps(document(id=name, name=name, **parts)))
