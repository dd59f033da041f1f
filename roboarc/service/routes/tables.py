"""Routes that take and give tables."""

from roboarc.host import Host
from roboarc.service.routes.routing import Route


def table_routes(host: Host) -> list[Route]:
    return []
