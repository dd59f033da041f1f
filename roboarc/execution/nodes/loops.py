"""What the loops share: numbered laps."""

from msgspec.structs import replace

from roboarc.contracts.values import Values
from roboarc.contracts.workflow import ForEachNode, RepeatNode, RetryNode
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome


def lap_frame(
    node: RetryNode | RepeatNode | ForEachNode, frame: Frame, name: str, lap: int, values: Values
) -> Frame:
    said = {**frame.laps, name: lap}
    if frame.version >= 3:
        said["laps"] = {**said.get("laps", {}), node.id: lap}
    return replace(frame, laps=said, values=values)


async def run_lap(node: RetryNode | RepeatNode, frame: Frame, name: str, lap: int) -> Outcome:
    return await lap_frame(node, frame, name, lap, frame.values).execute(node.child)
