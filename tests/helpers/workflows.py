"""Short ways to write workflows in tests, and to read what a run did.

Workflows are version 3, so each run is a mission. A test of an older version says `version=`.
"""

import json

import trio

import roboarc
from roboarc.view.record import RecordedRun
from roboarc.view.run import RunView, typed
from roboarc.view.words import no_names


def step(node_id, capability, *, bind=None, timeout_ms=None, **args):
    optional = {"args": args, "bind": bind, "timeout_ms": timeout_ms}
    given = {key: value for key, value in optional.items() if value}
    return node(node_id, "capability", capability={"id": capability, "version": 1}, **given)


def node(node_id, node_type, **fields):
    return {"id": node_id, "type": node_type, **fields}


def wait(node_id, duration_ms):
    return node(node_id, "wait", duration_ms=duration_ms)


def ask(node_id, text="Taken?", choices=("yes", "no"), **fields):
    return node(node_id, "ask", text=text, choices=list(choices), **fields)


def group(node_id, node_type, *children):
    return node(node_id, node_type, children=list(children))


def sequence(*children):
    return group("root", "sequence", *children)


def ensure(node_id, child, cleanup, timeout_ms=5000):
    return node(node_id, "ensure", child=child, cleanup=cleanup, cleanup_timeout_ms=timeout_ms)


def when(node_id, ref, op, value, then, otherwise=None):
    condition = {"ref": ref, "op": op, "value": value}
    return node(node_id, "if", condition=condition, then=then, **{"else": otherwise})


def for_each(node_id, over, item, child, collect=None):
    return node(node_id, "for_each", child=child, collect=collect, **{"in": over, "as": item})


def document(root, version=3, **top):
    """Return a workflow as JSON data. `top` has more of its top-level keys."""
    return {
        "workflow_schema_version": version,
        "id": "test",
        "name": "Test",
        "workflow": root,
        **top,
    }


def workflow(root, version=3, **top):
    """Return the same as `document`, parsed."""
    return roboarc.parse_workflow(json.dumps(document(root, version, **top)))


def save(folder, root, version=3, **top):
    """Write a `document` to `workflow.json` in the folder, and return its path."""
    path = folder / "workflow.json"
    path.write_text(json.dumps(document(root, version, **top)))
    return path


def one_step_json(capability="demo.instant_success", *, version=3, **args):
    """Return the workflow `job` as JSON data. Its only node, `step`, calls the capability."""
    return document({**step("step", capability), "args": args}, version, id="job", name="Job")


def one_step(capability="demo.instant_success", *, version=3, **args):
    """Return the same as `one_step_json`, parsed."""
    return roboarc.parse_workflow(json.dumps(one_step_json(capability, version=version, **args)))


def chatter(count, text="x", version=3):
    """Return JSON data for a run of `count` instant steps, each with `text` twice in its events."""
    loop = node("loop", "repeat", count=count, child=one_step_json(value=text)["workflow"])
    return document(loop, version, id="chatter", name="Chatter")


async def cancel_after(seconds, run):
    """Cancel the run after a time. Return its result, and how long the stop took."""
    await trio.sleep(seconds)
    asked = trio.current_time()
    run.cancel()
    return await run.result(), round(trio.current_time() - asked, 6)


async def events_of(run):
    return [event async for event in run.stream()]


def fold(events, view=None):
    view = view or RunView(events[0].run_id)
    for event in events:
        view.apply(typed(event))
    return view


def recorded(events, titles=None):
    """Return a `fold` that also has the run's record."""
    return fold(events, RecordedRun(events[0].run_id, titles or {}, no_names))


async def endings(run):
    """Return the last state of each node that ran, by its id."""
    return {e.node_id: e.data["state"] for e in await events_of(run) if e.type == "node.finished"}


def quarantined(runtime):
    return [resource.name for resource in runtime.resources().resources if resource.quarantine]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def calling(node_id, root, *, args=None, bind=None, version=3, **top):
    """Return a `call` node that holds a document with this root."""
    called = document(root, version, **top)
    return node(node_id, "call", workflow=called, args=args or {}, bind=bind or {})


def list_of(items, **spec):
    return {"type": "list", "items": {"type": items} if isinstance(items, str) else items, **spec}


def object_of(**fields):
    specs = {name: {"type": f} if isinstance(f, str) else f for name, f in fields.items()}
    return {"type": "object", "fields": specs}
