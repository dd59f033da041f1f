"""A host with a body, and what its engine wrote."""

from contextlib import nullcontext

import msgspec

from roboarc import Robot
from roboarc.assembly import offered, open_host
from roboarc.cli.flags.engine import open_rulebook
from roboarc.engine.options import EngineOptions
from roboarc.robot.plugins import load_profile
from roboarc_profiles.mock import HANDLERS, MockBody
from tests.helpers.support import read_all

MOCK = offered(load_profile("mock"))


class WatchedBody(MockBody):
    """Keeps what it was sent, and can lose its link or be held still."""

    def __init__(self):
        super().__init__()
        self.sent = []
        self.link_up = self.follows = True

    def read(self):
        return super().read() if self.link_up else None

    def command(self, pose, channels):
        self.sent += [(pose, set(channels))] if channels else []
        if self.follows:
            super().command(pose, channels)


def open_mock(body=None, **options):
    robot = Robot(HANDLERS, body=body or WatchedBody())
    profile = msgspec.structs.replace(MOCK, open=lambda site: nullcontext(robot))
    return open_host(profile, engine=EngineOptions(**options))


def rulebook(path):
    book = open_rulebook(path, MOCK, None, optional=False)
    book.load()
    return book


def entries(stream, **wanted):
    found = [msgspec.json.decode(entry.payload) for entry in read_all(stream)]
    return [each for each in found if wanted.items() <= each.items()]
