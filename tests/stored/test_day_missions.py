"""`day/missions` has three missions' histories, as `temporal workflow show -o json` gave them.

A worker replays an open mission from its history, so a change that fails here strands the missions
that are open at an upgrade. `open.json` ends while its run is under way.
"""

import asyncio
import json
from pathlib import Path

import msgspec
import pytest

from tests.helpers.support import require_module

# ruff: noqa: E402 - These imports need the extra.
require_module("temporalio")

from temporalio import worker
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter

from roboarc.fleet import missions
from roboarc.fleet.temporal import _Converter
from roboarc.fleet.workflow import Mission

ENDS = {"ended": "succeeded", "cancelled": "canceled", "open": None}


def history_of(key):
    return WorkflowHistory.from_json(
        key, (Path(__file__).parent / f"day/missions/{key}.json").read_text()
    )


def attributes(history, kind):
    name = f"{kind}_event_attributes"
    return [getattr(event, name) for event in history.events if event.HasField(name)]


def activities_in_a_replay(history):
    """Replay a history, and return each activity that is asked for, with its queue and inputs."""
    asked = []

    class Outbound(worker.WorkflowOutboundInterceptor):
        def start_activity(self, input):
            asked.append((input.activity, input.task_queue, msgspec.json.encode(input.args)))
            return super().start_activity(input)

    class Inbound(worker.WorkflowInboundInterceptor):
        def init(self, outbound):
            super().init(Outbound(outbound))

    class Recorder(worker.Interceptor):
        def workflow_interceptor_class(self, input):
            return Inbound

    replayer = worker.Replayer(
        workflows=[Mission],
        workflow_runner=worker.UnsandboxedWorkflowRunner(),
        data_converter=DataConverter(_Converter),
        interceptors=[Recorder()],
    )
    asyncio.run(replayer.replay_workflow(history))
    return [(name, queue, json.loads(inputs)) for name, queue, inputs in asked]


@pytest.mark.parametrize("key", ENDS)
def test_a_mission_replays_and_asks_the_same_of_the_same_queues(key):
    """Temporal's own check leaves out the queues and the inputs."""
    history = history_of(key)
    assert activities_in_a_replay(history) == [
        (it.activity_type.name, it.task_queue.name, [json.loads(p.data) for p in it.input.payloads])
        for it in attributes(history, "activity_task_scheduled")
    ]
    assert attributes(history, "workflow_execution_started")[0].task_queue.name == missions.POOL


@pytest.mark.parametrize("key", ENDS)
def test_a_missions_memo_says_which_robot_took_it_and_how_it_ended(key):
    last = attributes(history_of(key), "workflow_properties_modified")[-1]
    memo = last.upserted_memo.fields[missions.MEMO].data
    record = msgspec.json.decode(memo, type=missions.Record)
    assert (record.pin.robot, record.end and record.end.state) == ("wren", ENDS[key])
    assert json.loads(msgspec.json.encode(record)) == json.loads(memo)
