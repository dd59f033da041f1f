"""How the time of a rehearsal grows with the number of steps."""

import time

from roboarc.assembly import offered
from roboarc.rehearsal.rehearse import rehearse
from roboarc.robot.plugins import load_profile
from tests.bench.report import compare, note
from tests.helpers.workflows import calling, node, sequence, step, when, workflow

INPUTS = {"ms": {"type": "duration_ms"}}
HERE = node("here", "checkpoint")


def visits(steps, *first):
    """Return calls of three steps each, which read an input and decide on it."""
    body = sequence(
        *first,
        step("go", "demo.move", bind={"duration_ms": "inputs.ms"}),
        step("say", "speech.say", text="Hello."),
        when("far", "inputs.ms", "gt", 5, step("back", "demo.move")),
    )
    return sequence(
        *(
            calling(f"v{n}", body, bind={"ms": "inputs.ms"}, inputs=INPUTS)
            for n in range(steps // 3)
        )
    )


SHAPES = {
    "in calls": visits,
    "in calls, each with a checkpoint": lambda steps: visits(steps, HERE),
    "in calls, in a loop": lambda steps: node("laps", "repeat", count=9, child=visits(steps)),
    "after one checkpoint": lambda steps: sequence(
        HERE, *(step(f"go{n}", "demo.move") for n in range(steps))
    ),
}


def cpu_s(root):
    document, profile = workflow(root, inputs=INPUTS), offered(load_profile("mock"))
    began = time.process_time()
    rehearse(document, profile, {}, 2000)
    return time.process_time() - began


def main():
    cpu_s(visits(3))  # For the imports and the caches.
    for name, shape in SHAPES.items():
        few, many = cpu_s(shape(12)), cpu_s(shape(120))
        compare(f"rehearse 120 steps {name}", many, few, unit="s", against="12 steps", at_most=13)
    note("rehearse 300 steps in calls", f"{cpu_s(visits(300)):.1f} s")
