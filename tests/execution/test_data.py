"""Inputs, bindings, templates and conditions, as a run uses them."""

import pytest

import roboarc
from roboarc_profiles.mock import HANDLERS
from tests.helpers.fake_robot import profile_with
from tests.helpers.workflows import endings, events_of, sequence, step, wait, when, workflow

ECHO = "demo.instant_success"
INPUTS = {"who": {"type": "string"}, "n": {"type": "integer", "default": 3}}


async def start(root, **inputs):
    async with roboarc.open_runtime("mock") as runtime:
        run = runtime.start(workflow(root, inputs=INPUTS), {"who": "Ada", **inputs})
        await run.result()
        return run


async def output_of(run):
    return (await events_of(run))[-2].data["output"]


async def test_an_output_and_an_input_fill_a_template(autojump_clock):
    greeting = {"template": "{{{first.step.value}}} {inputs.who} ×{inputs.n}"}
    root = sequence(
        step("first.step", ECHO, value="Hi"), step("say", ECHO, bind={"value": greeting})
    )
    assert await output_of(await start(root)) == {"value": "{Hi} Ada ×3"}


async def test_a_value_is_never_read_as_a_template(autojump_clock):
    root = step("say", ECHO, bind={"value": {"template": "{inputs.who}"}})
    text = r"{inputs.n} {0.__class__} \1 $(id)"
    assert await output_of(await start(root, who=text)) == {"value": text}


async def test_a_template_cannot_grow_without_bound(autojump_clock):
    root = step("say", ECHO, bind={"value": {"template": "{inputs.who}" * 500}})
    error = (await start(root, who="x" * 100)).outcome.error
    assert (error.code, "10,000 characters" in error.message) == ("validation_error", True)


async def test_a_bound_output_is_checked_against_its_range_before_the_adapter_is_called(
    autojump_clock,
):
    hundred = step("count", "demo.percent_action", steps=1)
    spec = roboarc.ValueSpec("number", required=True, maximum=50)
    manifest = roboarc.Manifest(id="lift", title="Lift", category="Test", inputs={"height": spec})
    lift, calls = roboarc.Capability(manifest), []

    async def handler(args, context):
        calls.append(args)

    profile = profile_with({**HANDLERS, lift: handler})
    async with roboarc.open_runtime(profile) as runtime:
        root = sequence(hundred, step("lift", "lift", bind={"height": "count.percent"}))
        error = (await runtime.run(workflow(root))).error
    assert (error.code, calls) == ("validation_error", [])
    assert "at most 50" in error.message


@pytest.mark.parametrize(
    ("op", "holds_for"),
    [("eq", [3]), ("ne", [2, 4]), ("lt", [2]), ("le", [2, 3]), ("gt", [4]), ("ge", [3, 4])],
)
async def test_if_takes_one_branch(op, holds_for, autojump_clock):
    root = when("if", "inputs.n", op, 3, wait("then", 0), wait("else", 0))
    for n in (2, 3, 4):
        taken = "then" if n in holds_for else "else"
        assert await endings(await start(root, n=n)) == {taken: "succeeded", "if": "succeeded"}


@pytest.mark.parametrize(("n", "branch"), [(3, "then"), (4, "else")])
async def test_if_records_its_decision_even_with_no_else(n, branch, autojump_clock):
    run = await start(when("if", "inputs.n", "eq", 3, wait("then", 0)), n=n)
    _, started, *_ = await events_of(run)
    assert started.data == {"node_type": "if", "state": "running", "branch": branch}


async def test_a_nodes_own_deadline_replaces_the_manifests(autojump_clock):
    run = await start(step("long", "demo.cancellable_action", duration_ms=9000, timeout_ms=10_000))
    assert run.state == "succeeded"


@pytest.mark.parametrize(
    ("inputs", "code"),
    [
        ({}, "missing_input"),
        ({"who": 5}, "invalid_input"),
        ({"who": "Ada", "whom": "Bo"}, "unknown_input"),
        ({"who": "Ada", "n": 101}, "invalid_input"),
    ],
)
async def test_bad_inputs_are_refused_before_anything_runs(inputs, code, autojump_clock):
    root = step("count", "demo.percent_action", bind={"steps": "inputs.n"})
    async with roboarc.open_runtime("mock") as runtime:
        with pytest.raises(roboarc.InvalidWorkflow) as refused:
            runtime.start(workflow(root, inputs=INPUTS), inputs)
        assert runtime.list_runs() == []
    assert [issue.code for issue in refused.value.report.issues] == [code]
