"""The stop capabilities of a cleanup that is cut short, made ready to run out of turn."""

from msgspec.structs import replace

from roboarc.contracts.base import encode
from roboarc.contracts.values import Values
from roboarc.contracts.workflow import CapabilityNode, Node, scope
from roboarc.execution.frame import Frame
from roboarc.preflight.foresight import foresee_all_branches


def stops_in(cleanup: Node, frame: Frame) -> list[tuple[CapabilityNode, Frame]]:
    """The calls and loops around a stop are not run, so its bindings are worked out here.

    A stop in a loop comes once for each set of arguments that the laps would give it.
    """
    stops: dict[tuple[str, bytes], tuple[CapabilityNode, Frame]] = {}
    elsewhere = replace(frame, values=Values({}))  # A called workflow never reads its caller's.
    for node, known in foresee_all_branches(cleanup, frame.values):
        if isinstance(node, CapabilityNode) and frame.rig.profile.capability(node.capability).stops:
            bind = node.bind | {name: {"value": value} for name, value in known.items()}
            its_frame = frame if scope(node.id) == scope(cleanup.id) else elsewhere
            stops[node.id, encode(known)] = replace(node, bind=bind), its_frame
    return list(stops.values())
