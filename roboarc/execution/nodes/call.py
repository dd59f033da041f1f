"""call: runs another workflow on values of its own. However it ends, it gives its outputs."""

from msgspec.structs import replace

from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.values import INPUTS, Values
from roboarc.contracts.workflow import CallNode, Workflow
from roboarc.execution import binding
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome
from roboarc.execution.room import no_room_on_the_host
from roboarc.preflight.inputs import input_specs
from roboarc.preflight.values import check_values


async def run(node: CallNode, frame: Frame) -> Outcome:
    called = node.workflow
    assert isinstance(called, Workflow), "validation refuses a path"
    assert node.body
    bound, issues = binding.values(node, node.bind, frame)
    inputs = with_defaults(called.inputs, node.args | bound)
    if refusal := no_room_on_the_host(node, frame):
        frame.announce(node)
        return refusal
    frame.announce(node, {"args": inputs})
    if bound and not issues:
        issues = check_values(input_specs(called), inputs, "input", node.id)
    if issues:
        return binding.refusal(issues)

    values = Values({INPUTS: inputs})
    outcome = await replace(frame, values=values).execute(node.body)
    output = values.gather(called.outputs)
    frame.publish(node, output)
    return Outcome(outcome.state, output, outcome.error)
