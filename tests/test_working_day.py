"""A day of a real host on `tiago-sim`, in which one round is interrupted in every way."""

import math
from contextlib import asynccontextmanager
from itertools import groupby

import pytest
import trio

import roboarc
from roboarc.client import Client, Refused
from tests.helpers.served import serve_process
from tests.helpers.support import ROOT, require_module
from tests.helpers.workflows import events_of, json_lines, step, workflow

require_module("mujoco")

# Along a corridor, so that little time goes on turning. A metre takes 0.5% of the battery.
ROOMS = {"pharmacy": (2.0, 0.0), "ward": (5.0, 0.0), "lounge": (8.0, 0.0)}
PLACES = {**ROOMS, "lab": (1.5, 0.25), "home": (7.5, 0.25)}

SITE = """
battery_percent = {battery}
interlocks = [{{ id = "door", require = {{ field = "door_open", op = "is_false" }} }}]
senses.door_open = {{ type = "boolean", max_age_ms = 600000 }}

[room]
x = [-1.0, 9.0]
y = [-1.0, 1.0]
start = "start"

[room.places]
start = [{x}, {y}, 0.0]
""" + "".join(f"{name} = {{{{ x = {x}, y = {y} }}}}\n" for name, (x, y) in PLACES.items())

RULES = """
[[react]]
id = "low"
when = { field = "battery", op = "le", value = 26.5 }
workflow = "library/dock.yaml"
cooldown_s = 600
"""

# `dock` ends on arrival, so that only `start_when` keeps the round there to charge.
LIBRARY = {
    "trays": """
start_when: {field: battery, op: gt, value: 27.2}
inputs:
  rooms: {type: list, items: {type: map_location}, default: [pharmacy, ward, lounge]}
outputs: {signed: stops.collected}
workflow:
  id: stops
  type: for_each
  in: inputs.rooms
  as: room
  collect: sign.answer
  child:
    - {type: checkpoint}
    - {id: drive, do: navigation.goto_location, bind: {target: room}}
    - {id: sign, type: ask, text: Who signs?, choices: [pharmacy, ward, lounge]}
""",
    "blood": "priority: 50\nworkflow: {do: navigation.goto_location, args: {target: lab}}",
    "dock": "priority: 5\nworkflow: {do: navigation.goto_location, args: {target: home}}",
}


def place_at(point):
    return next((name for name, at in PLACES.items() if math.dist(point, at) < 0.1), None)


class Staff:
    """The people in the building. They go by where the robot is, and not by what a run says."""

    def __init__(self, folder):
        self.folder = folder
        self.poses = {}  # Measured in the physics, by their times.
        self.signatures = []
        self._read_to_the_end = set()
        (folder / "rules.toml").write_text(RULES)
        (folder / "library").mkdir()
        for name, text in LIBRARY.items():
            head = f"workflow_schema_version: 3\nid: {name}\nname: {name}\n"
            (folder / "library" / f"{name}.yaml").write_text(head + text)

    @property
    def track(self):
        return [(0.0, 0.0), *(point for _, point in sorted(self.poses.items()))]

    @asynccontextmanager
    async def host(self, battery):
        """Serve until the block ends in `kill -9`. The robot starts where it was last seen."""
        x, y = self.track[-1]
        (self.folder / "site.toml").write_text(SITE.format(battery=battery, x=x, y=y))
        flags = ["--profile=tiago-sim", "--profile-config=site.toml", "--rules=rules.toml"]
        flags += ["--workflows=library", "--store=day.db"]
        with serve_process(*flags, cwd=self.folder) as served:
            async with Client(served.url, name="staff") as self.client:
                await self.set_door(is_open=False)
                yield self.client

    async def set_door(self, *, is_open):
        await self.client.request("POST", "/senses", dict, {"door_open": is_open})

    async def battery(self):
        return (await self.client.request("GET", "/senses", dict))["senses"]["battery"]["value"]

    async def watch(self, run_id, *, until_x=math.inf):
        """Sign for each tray until the robot gets so far, or else return the run's result."""
        while True:
            result = (await self.client.run(run_id)).result
            prompts = await self.client.prompts()
            await self._look()  # Last, so that the pose is no older than either.
            for prompt in prompts:
                self.signatures.append(room := place_at(self.track[-1]))
                await self.client.answer(prompt.id, room)
            if result or self.track[-1][0] > until_x:
                return result
            await trio.sleep(0.1)

    async def _look(self):
        for run in (await self.client.runs()).runs:
            if run.run_id not in self._read_to_the_end:
                for line in json_lines(await self.client.trace(run.run_id)):
                    if line["kind"] == "robot.pose":
                        self.poses[line["timestamp"]] = line["data"]["position"][:2]
            if run.finished_at:
                self._read_to_the_end.add(run.run_id)

    async def made_way_for(self, run_id):
        """Return the workflow of each run for which this one broke off a drive."""
        names = {run.run_id: run.workflow_id for run in (await self.client.runs()).runs}
        events = await self.client.events(run_id)
        urgent = [names[e.data["requested_by"]] for e in events if e.type == "run.made_way"]
        assert [e.node_id for e in events if e.type == "node.paused"] == ["drive"] * len(urgent)
        return urgent


async def test_a_round_that_is_interrupted_all_day_visits_each_room_once(tmp_path):
    staff = Staff(tmp_path)
    async with staff.host(battery=30) as client:
        first = (await client.start("trays")).run_id
        await staff.watch(first, until_x=0.1)
        await client.start("blood")

        await staff.watch(first, until_x=2.2)
        await staff.set_door(is_open=True)
        stopped = await staff.watch(first)
        assert (stopped.state, stopped.output) == ("canceled", {"signed": ["pharmacy"]})
        assert await staff.made_way_for(first) == ["blood"]
        with pytest.raises(Refused, match="door"):
            await client.resubmit(first, remaining=True)
        await staff.set_door(is_open=False)
        await client.resume()
        second = (await client.resubmit(first, remaining=True)).run_id

        await staff.watch(second, until_x=staff.track[-1][0] + 0.1)
        battery = await staff.battery()

    async with staff.host(battery) as client:
        crashed = (await client.run(second)).result
        assert (crashed.error.code, crashed.output) == ("interrupted", {"signed": ["pharmacy"]})
        plan = await client.remaining(second)
        assert (plan.laps, plan.unfinished) == ({"stops": 2}, [])
        await client.release("base_motion")
        await client.resume()
        third = (await client.resubmit(second, remaining=True)).run_id

        result = await staff.watch(third)
        assert await staff.made_way_for(third) == ["dock"]
        assert await staff.battery() > 26.8, "it left the dock before it had charged"

    visits = [place for place, _ in groupby(map(place_at, staff.track)) if place]
    assert visits == ["lab", "pharmacy", "ward", "home", "lounge"]
    assert staff.signatures == list(ROOMS)
    assert (result.state, result.output) == ("succeeded", {"signed": list(ROOMS)})


GO_HOME = step("urgent", "navigation.goto_location", target="home")


@pytest.mark.parametrize(
    ("example", "urgent"),
    [
        ("workflows/delivery-round.yaml", GO_HOME),
        ("mission/workflows/post.yaml", GO_HOME),
        ("workflows/weigh-vials.yaml", step("urgent", "demo.weigh", slot=96)),
    ],
)
async def test_an_example_mission_makes_way(example, urgent, autojump_clock):
    mission = roboarc.load_workflow(ROOT / "examples" / example)
    async with roboarc.open_runtime(mission.profile_id) as runtime:
        run = runtime.start(mission)
        await trio.sleep(1)
        assert (await runtime.run(workflow(urgent, priority=1))).state == "succeeded"
        run.cancel()
        assert "run.made_way" in [event.type for event in await events_of(run)]
