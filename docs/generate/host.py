"""A host of the mock robot, from which the routes and the metrics are read. It opens no port."""

from collections.abc import Callable
from typing import TypeVar

import trio

from roboarc.assembly import open_host
from roboarc.engine.options import EngineOptions
from roboarc.host import Host
from roboarc.robot.plugins import load_profile

T = TypeVar("T")

# With no interlock, no sample would show the label of that metric.
SETTINGS = {"interlocks": [{"id": "door", "require": {"field": "door_open", "op": "is_false"}}]}


def read_from_a_host(read: Callable[[Host], T]) -> T:
    async def main() -> T:
        mock, engine = load_profile("mock"), EngineOptions(settle=False)
        async with open_host(mock, settings=SETTINGS, engine=engine) as host:
            return read(host)

    return trio.run(main)
