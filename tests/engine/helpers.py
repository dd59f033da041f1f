"""Steps the engine by hand, with a body that is wherever it was last sent."""

import msgspec

from roboarc.contracts.behavior import Pose
from roboarc.engine.core import EngineCore, TickInputs
from roboarc.engine.rule_files import load_rules
from roboarc.robot.profile import BodyLimits, Reading
from roboarc.senses.board import SenseBoard

PERIOD = 0.02
EPOCH = 1_700_000_000
LIMITS = BodyLimits()


def rules_from(folder, text):
    path = folder / "rules.toml"
    path.write_text(text)
    return load_rules(path, load_workflow=None)


class ManualEngine:
    def __init__(self, rules=None, energy=None, limits=LIMITS, pose=None):
        self.core = EngineCore(limits, PERIOD, rules, energy)
        self.board = SenseBoard(self.core.firing.rules.senses, lambda: self.tick * PERIOD)
        self.pose = pose or Pose()
        self.push = {}  # How far a hand bends each axis.
        self.link_up = self.obeys = True
        self.world = {}  # Further inputs of every step.
        self.blocks, self.notices, self.fired, self.sent = [], [], [], []

    @property
    def tick(self):
        return self.core.notes.tick

    def step(self, *commands, **senses):
        now = self.tick * PERIOD
        bent = {axis: getattr(self.pose, axis) + by for axis, by in self.push.items()}
        measured = msgspec.structs.replace(self.pose, **bent)
        self.board.report(senses)
        inputs = TickInputs(
            now=now,
            ts=EPOCH + now,
            reading=Reading(measured, self.tick, obeys=self.obeys) if self.link_up else None,
            sensed=self.board.take_for_tick(),
            commands=[(f"c{number}", command) for number, command in enumerate(commands)],
            **self.world,
        )
        outputs = self.core.tick(inputs)
        if outputs.driven and self.obeys:
            self.pose = outputs.pose
        self.sent.append(outputs)
        self.blocks += msgspec.json.decode(msgspec.json.encode(outputs.blocks))
        self.notices += outputs.notices
        self.fired += outputs.fired
        return outputs

    def run(self, seconds, **senses):
        """Step for a while, with these senses renewed on each tick. Returns the poses sent."""
        return [self.step(**senses).pose for _ in range(round(seconds / PERIOD))]

    def ask(self, command):
        return self.step(command).answers["c0"]

    def playing(self):
        return [entry.name for entry in self.core.active.playing]

    def of(self, block_type, *keys):
        found = [block for block in self.blocks if block["t"] == block_type]
        return [tuple(block[key] for key in keys) for block in found] if keys else found
