"""Connects to Temporal, and asks it about missions. This is asyncio code, as its SDK is."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import cache
from typing import Any, Self

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionStatus
from temporalio.common import Priority, WorkflowIDReusePolicy
from temporalio.converter import (
    CompositePayloadConverter,
    DataConverter,
    DefaultPayloadConverter,
    EncodingPayloadConverter,
    JSONPlainPayloadConverter,
)
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import GrpcCompression, RetryConfig, RPCError, RPCStatusCode, TLSConfig

from roboarc.contracts.events import format_time
from roboarc.contracts.text import clip, quote
from roboarc.errors import RoboArcError
from roboarc.fleet import missions
from roboarc.fleet.file import Fleet, Temporal
from roboarc.fleet.missions import Execution, Order, Pin, Record
from roboarc.support.files import read_text

PATIENCE_S = 5.0
TASK_TIMEOUT = timedelta(seconds=5)  # A worker that falls silent holds a mission up for this long.
URGENT = 10
# The SDK gives most causes only as Rust's debug text.
_CAUSES = {
    "connection ?refused|tcp connect error": "the connection was refused. Is its server running?",
    "dns error|failed to lookup": "that name is not found",
    "InvalidCertificate": "its certificate is not trusted, or is for another name. See ca_file",
    "unauthenticated|unauthorized|permission_?denied": "it refuses our API key or certificate",
    "timed ?out|timeout|deadline": "it does not answer",
    "transport": "the connection broke. Is that its gRPC port, with this TLS?",
}


class NoTemporal(RoboArcError):
    """Temporal did not answer, or refused. It may or may not have acted on the request."""


class Server:
    """A connection to the fleet's Temporal. Each call raises `NoTemporal`."""

    def __init__(self, settings: Temporal, client: Client) -> None:
        self.client = client
        self._settings = settings

    @classmethod
    async def connect(cls, fleet: Fleet, identity: str) -> Self:
        """Connect, and check that the namespace is there and may be used."""
        if (settings := fleet.temporal) is None:
            raise RoboArcError(
                f'{fleet.path} names no Temporal server. Add temporal = "HOST:7233" at its top.'
            )
        try:
            async with _calling(settings):
                client = await Client.connect(
                    settings.address,
                    namespace=settings.namespace,
                    api_key=_api_key(settings),
                    tls=_tls(settings),
                    identity=identity,
                    data_converter=DataConverter(_Converter),
                    grpc_compression=GrpcCompression.NONE,  # Its messages are small.
                    # Or the SDK would go on sending a call that we have given up.
                    retry_config=RetryConfig(max_elapsed_time_millis=int(PATIENCE_S * 500)),
                    runtime=_runtime(),
                )
        except (RuntimeError, ValueError) as error:
            raise _no_temporal(settings, str(error)) from None
        await (server := cls(settings, client)).check()
        return server

    async def check(self) -> None:
        async with _calling(self._settings):
            request = DescribeNamespaceRequest(namespace=self._settings.namespace)
            await self.client.workflow_service.describe_namespace(request)

    async def submit(self, key: str, order: Order, priority: int) -> bool:
        """Queue a mission. Return False if this key has one already."""
        try:
            async with _calling(self._settings):
                await self.client.start_workflow(
                    missions.MISSION,
                    order,
                    id=key,
                    task_queue=missions.POOL,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    memo={missions.MEMO: Record.of(order)},
                    priority=Priority(priority_key=_priority_key(priority)),
                    task_timeout=TASK_TIMEOUT,
                )
        except WorkflowAlreadyStartedError:
            return False
        return True

    async def was_asked(self, key: str, order: Order) -> bool:
        """Return whether the mission with this key was queued with this very order."""
        async with _calling(self._settings):
            handle = self.client.get_workflow_handle(key)
            first = await anext(handle.fetch_history_events(page_size=1))
        given = first.workflow_execution_started_event_attributes.input.payloads
        as_sent = msgspec.json.decode(msgspec.json.encode(order))
        return await self.client.data_converter.decode(given) == [as_sent]

    async def cancel(self, key: str) -> None:
        """Ask for a mission's cancel. Once this returns, no worker decides to start it."""
        async with _calling(self._settings, if_missing_go_on=True):
            await self.client.get_workflow_handle(key).cancel()

    async def execution(self, key: str, run_id: str | None = None) -> Execution | None:
        """Return the mission with this key, or None. One that was reset counts as terminated."""
        async with _calling(self._settings, if_missing_go_on=True):
            handle = self.client.get_workflow_handle(key, run_id=run_id)
            found = await handle.describe()
            if found.workflow_type != missions.MISSION:
                return None
            if found.raw_info.first_run_id not in ("", found.run_id):
                return await self.execution(key, found.raw_info.first_run_id)
            more = found.raw_description
            is_open = found.status is WorkflowExecutionStatus.RUNNING
            is_wanted = is_open and not more.workflow_extended_info.cancel_requested
            refusal = "".join(it.last_failure.message for it in more.pending_activities[:1])
            record = await _record(found)
            return _execution(found, record, is_wanted, refusal)
        return None

    async def newest(self, limit: int) -> list[Execution]:
        """Return the latest missions, the open ones first."""
        listed: dict[Pin | str, Execution] = {}  # A reset gives one mission two executions.
        async for it in self._listed("", limit):
            if (record := await _record(it)).end:
                listed[record.pin or it.run_id] = _execution(it, record)
            elif fresh := await self.execution(it.id, it.run_id):  # The list lags.
                listed.setdefault(fresh.record.pin or fresh.id, fresh)
        return list(listed.values())

    async def open_keys(self) -> list[str]:
        waiting, taken = [], []
        statuses = "'Running', 'Terminated', 'TimedOut'"  # The last two run no code of ours.
        async for it in self._listed(f" AND ExecutionStatus IN ({statuses})"):
            if (await _record(it)).pin:
                taken.append(it.id)
            elif it.status is WorkflowExecutionStatus.RUNNING:
                waiting.append(it.id)
        return list(dict.fromkeys(waiting + taken))

    async def _listed(
        self, also: str, limit: int | None = None
    ) -> AsyncIterator[WorkflowExecution]:
        query = f"WorkflowType = '{missions.MISSION}'{also}"
        found = self.client.list_workflows(query, limit=limit)
        while True:
            async with _calling(self._settings):
                execution = await anext(found, None)
            if execution is None:
                return
            yield execution

    async def joined(self) -> set[str]:
        """Return the robots whose workers Temporal has seen in the last five minutes."""
        request = DescribeTaskQueueRequest(
            namespace=self._settings.namespace,
            task_queue=TaskQueue(name=missions.POOL),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        async with _calling(self._settings):
            found = await self.client.workflow_service.describe_task_queue(request)
        return {poller.identity for poller in found.pollers}


@asynccontextmanager
async def _calling(settings: Temporal, *, if_missing_go_on: bool = False) -> AsyncIterator[None]:
    """Raise `NoTemporal` if the block's call fails, or takes too long."""
    try:
        async with asyncio.timeout(PATIENCE_S):
            yield
    except TimeoutError:
        raise _no_temporal(settings, "timeout") from None
    except RPCError as error:
        if not (if_missing_go_on and error.status is RPCStatusCode.NOT_FOUND):
            raise _no_temporal(settings, f"{error.status.name}: {error}") from None


async def _record(execution: WorkflowExecution) -> Record:
    record = Record()
    with suppress(msgspec.DecodeError):  # Whoever started it wrote that. A claim would replace it.
        record = await execution.memo_value(missions.MEMO, record, type_hint=Record)
    return record


def _execution(
    found: WorkflowExecution, record: Record, is_wanted: bool = False, refusal: str = ""
) -> Execution:
    queued_at = format_time(found.start_time.timestamp())
    return Execution(found.id, found.run_id, queued_at, record, is_wanted, refusal)


def _priority_key(priority: int) -> int:
    """Return Temporal's level for a run's priority. It has five, and 1 is the highest."""
    return 3 - (priority > 0) - (priority >= URGENT) + (priority < 0) + (priority <= -URGENT)


@cache
def _runtime() -> Runtime:
    """Return the SDK's runtime, which neither logs each retry nor reports on its workers."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


def _api_key(settings: Temporal) -> str | None:
    if settings.api_key_env is None:
        return None
    if not (key := os.environ.get(settings.api_key_env, "").strip()):
        raise RoboArcError(
            f"Temporal's API key should be in {settings.api_key_env}, which is unset"
        )
    return key


def _tls(settings: Temporal) -> TLSConfig | bool:
    files = (settings.ca_file, settings.cert_file, settings.key_file)
    ca, cert, key = (read_text(file).encode() if file else None for file in files)
    config = TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key)
    return config if settings.tls else False


def _no_temporal(settings: Temporal, cause: str) -> NoTemporal:
    plain = (words for sign, words in _CAUSES.items() if re.search(sign, cause, re.IGNORECASE))
    why = next(plain, clip(cause, 300))
    return NoTemporal(f"cannot use Temporal at {quote(settings.address)}: {why}")


class _Json(EncodingPayloadConverter):
    """Temporal's plain JSON, by msgspec, which knows our structs."""

    @property
    def encoding(self) -> str:
        return "json/plain"

    def to_payload(self, value: Any) -> Payload:
        metadata = {"encoding": self.encoding.encode()}
        return Payload(metadata=metadata, data=msgspec.json.encode(value))

    def from_payload(self, payload: Payload, type_hint: Any = None) -> Any:
        if type_hint:
            return msgspec.json.decode(payload.data, type=type_hint)
        try:
            return msgspec.json.decode(payload.data)
        except msgspec.DecodeError:  # The workflow refuses it. An error here would stall that.
            return payload.data.decode(errors="replace")


class _Converter(CompositePayloadConverter):
    def __init__(self) -> None:
        usual = DefaultPayloadConverter.default_encoding_payload_converters
        super().__init__(
            *(_Json() if isinstance(it, JSONPlainPayloadConverter) else it for it in usual)
        )
