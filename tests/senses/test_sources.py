"""A body's sense is unknown unless something would report it."""

import json
from contextlib import nullcontext, suppress

import pytest
import trio
from msgspec.structs import replace

from roboarc import Interlock, RoboArcError, Robot, SenseReport, Stopped
from roboarc.assembly import open_host
from roboarc.engine.options import EngineOptions
from roboarc.engine.recording import Recording
from roboarc_profiles import mock
from roboarc_profiles.mock import HANDLERS, MockBody
from tests.helpers.workflows import node, step, wait, workflow
from tests.senses.robots import guard

CAMERA = {"frame_available": True}
RECOGNISER = {"name_mentioned": False}


def no(name):
    return {"field": name, "op": "is_false"}


def guarded(condition, ms=5000):
    return workflow(guard("g", condition, wait("pause", ms)))


async def verdict(host, condition):
    refuse = node("no", "fail", reason="false")
    root = node("if", "if", condition=condition, then=wait("yes", 0), **{"else": refuse})
    error = (await host.runtime.run(workflow(root))).error
    return {None: True, "workflow_failed": False, "sense_unknown": None}[error and error.code]


class SensingBody(MockBody):
    senses = SenseReport()
    linked = True

    def read(self):
        return replace(super().read(), senses=self.senses) if self.linked else None

    def open_host(self):
        robot = Robot(HANDLERS, body=self)
        profile = replace(mock.PROFILE, open=lambda site: nullcontext(robot))
        return open_host(profile, engine=EngineOptions())


@pytest.mark.parametrize(
    ("condition", "sign_of_life"),
    [
        (no("face"), CAMERA),
        (no("face"), {"face": None, **CAMERA}),
        (no("transcript"), RECOGNISER),
        (no("name_mentioned"), RECOGNISER),
        (no("speech"), {"speech": False}),
        ({"field": "speech", "op": "ne", "value": True}, {"speech": False}),
        ({"field": "face", "op": "absent_for", "value": 0}, CAMERA),
        (no("frame_available"), {"frame_available": False}),
        ({"field": "doa", "op": "is_true"}, {"doa": 0}),
        ({"field": "rms", "op": "lt", "value": 1}, {"rms": 0}),
    ],
)
async def test_a_guard_holds_only_while_the_source_lives(condition, sign_of_life, autojump_clock):
    async with open_host(mock.PROFILE) as host:
        assert await verdict(host, condition) is None
        host.senses.report(sign_of_life)
        run = host.runtime.start(guarded(condition))
        await trio.sleep(0.505)
        host.senses.report(sign_of_life)
        assert (await run.result()).error.details["reason"] == "stale"
        assert trio.current_time() == pytest.approx(1.505, abs=0.021)


@pytest.mark.parametrize(
    ("name", "readings"),
    [
        ("face", {"frame_available": False}),
        ("face", {"face": None}),
        ("face", {"face": 7, **CAMERA}),
        ("transcript", {"speech": False, "rms": 0}),
        ("name_mentioned", {"transcript": 7, **RECOGNISER}),
    ],
)
async def test_what_shows_no_working_source(name, readings, autojump_clock):
    async with open_host(mock.PROFILE) as host:
        with suppress(RoboArcError):
            host.senses.report(readings)
        await trio.sleep(0.1)
        assert await verdict(host, no(name)) is None


async def test_a_face_is_there_until_a_frame_has_none(autojump_clock):
    async with open_host(mock.PROFILE) as host:
        host.senses.report({"face": "Ada", **CAMERA})
        gone = host.runtime.start(workflow(step("w", "sense.wait", **no("face"))))
        again = workflow(step("w", "sense.wait", field="face"))
        await trio.sleep(0.3)
        seen = host.runtime.start(again)
        assert await verdict(host, {"field": "face", "op": "eq", "value": "Ada"}) is True
        assert (await verdict(host, no("face")), gone.done) == (False, False)
        host.senses.report(CAMERA)
        assert await verdict(host, no("face")) is True
        assert ((await gone.result()).state, seen.done) == ("succeeded", False)


async def test_an_interlock_waits_for_the_camera_and_trips_when_it_dies(autojump_clock):
    async with open_host(
        replace(mock.PROFILE, interlocks=[Interlock("alone", no("face"))])
    ) as host:
        with pytest.raises(Stopped, match="no camera reports frame_available"):
            host.runtime.resume()
        host.senses.report(CAMERA)
        assert not host.arbiter.stopped
        await trio.sleep(1.01)
        assert host.arbiter.stopped


async def test_a_wait_for_nobody_fails_with_no_camera(autojump_clock):
    async with open_host(mock.PROFILE) as host:
        result = await host.runtime.run(workflow(step("w", "sense.wait", **no("face"))))
    assert result.error.code == "sense_unknown"


@pytest.mark.parametrize("name", ["speech", "face", "transcript", "self_moving"])
async def test_a_bodys_own_senses_are_live_until_its_link_is_down(name, autojump_clock):
    body = SensingBody()
    body.senses = SenseReport(speech=False, **CAMERA, **RECOGNISER)
    async with body.open_host() as host:
        run = host.runtime.start(guarded(no(name)))
        await trio.sleep(3)
        body.linked = False
        assert (await run.result()).error.details["reason"] == "stale"
        assert trio.current_time() == pytest.approx(3, abs=0.021)


async def test_a_bad_reading_is_unknown_whether_the_body_or_a_process_gave_it(autojump_clock):
    body, heard = SensingBody(), {"field": "doa", "op": "is_true"}
    body.senses = SenseReport(doa=float("nan"), speech=False)
    async with body.open_host() as host:
        with pytest.raises(RoboArcError):
            host.senses.report({"speech": "no"})
        await trio.sleep(0.5)
        assert (await verdict(host, heard), await verdict(host, no("speech"))) == (None, None)
        await trio.sleep(1)
        assert await verdict(host, no("speech")) is True


async def test_no_pat_is_known_only_once_the_head_can_feel_one(autojump_clock):
    async with open_host(mock.PROFILE, engine=EngineOptions(alive=True, energy=0)) as host:
        assert await verdict(host, no("pat")) is None
        await trio.sleep(17)
        assert await verdict(host, no("pat")) is True


@pytest.mark.parametrize(
    ("name", "line"), [("face", CAMERA), ("transcript", RECOGNISER)], ids=["camera", "recogniser"]
)
async def test_a_recorded_source_lives_until_the_next_line(tmp_path, name, line, autojump_clock):
    lines = [{"t": "sense", "ts": 0, **line}, {"t": "sense", "ts": 3, name: None}]
    (path := tmp_path / "senses.ndjson").write_text("\n".join(map(json.dumps, lines)))
    async with open_host(mock.PROFILE, engine=EngineOptions(senses=Recording(path))) as host:
        result = await host.runtime.run(guarded(no(name)))
        assert (result.error.details["reason"], trio.current_time()) == ("stale", pytest.approx(3))
