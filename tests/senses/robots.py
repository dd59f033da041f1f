"""The fake robot, with a door and a battery whose readings last ten seconds."""

from msgspec.structs import replace

from roboarc import Sense, ValueSpec
from tests.helpers.fake_robot import FakeRobot
from tests.helpers.workflows import node

SENSES = {
    "door_open": Sense(ValueSpec("boolean"), max_age_ms=10_000),
    "battery": Sense(ValueSpec("number"), max_age_ms=10_000),
}
DOOR_SHUT = {"field": "door_open", "op": "is_false"}
CHARGED = {"field": "battery", "op": "gt", "value": 20}
ALL_WELL = {"door_open": False, "battery": 80}


class SensingRobot(FakeRobot):
    def __init__(self, first=ALL_WELL, interlocks=(), senses=SENSES, **scripts):
        super().__init__(**scripts)
        plain = self.profile

        def open_robot(site):
            self.site = site
            site.sense(**first)
            return plain.open(site)

        self.profile = replace(plain, open=open_robot, senses=senses, interlocks=interlocks)


def guard(node_id, condition, child):
    return node(node_id, "guard", child=child, **{"while": condition})
