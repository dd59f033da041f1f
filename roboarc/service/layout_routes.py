"""The route from which screens learn the robot's places, walls, missing parts and caveats."""

from roboarc.contracts.api import FloorPlan, Layout
from roboarc.contracts.behavior import CHANNELS
from roboarc.host import Host
from roboarc.service.routing import Route, RouteRequest


def layout_routes(host: Host) -> list[Route]:
    def layout(request: RouteRequest) -> Layout:
        body = host.robot.body
        present = {name for each in host.runtime.profile.manifests for name in each.resources}
        present.update(body.limits.channels if body else CHANNELS)
        missing: list[str] = [channel for channel in CHANNELS if channel not in present]
        caveats = {each.caveat for each in host.runtime.profile.capabilities if each.caveat}
        return Layout(host.robot.floor_plan or FloorPlan(), missing, tuple(sorted(caveats)))

    return [Route("GET", "/layout", layout, "Places, walls, and what the robot lacks", Layout)]
