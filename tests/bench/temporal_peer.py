"""`python -m tests.bench.temporal_peer ADDRESS`: a bare worker, with two activities in a row."""

import asyncio
import sys
import time
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker


@activity.defn
async def now() -> float:
    return time.time()


@workflow.defn
class Two:
    @workflow.run
    async def run(self) -> float:
        await workflow.execute_activity(now, start_to_close_timeout=timedelta(seconds=5))
        return await workflow.execute_activity(now, start_to_close_timeout=timedelta(seconds=5))


async def main(address):
    client, runner = await Client.connect(address), UnsandboxedWorkflowRunner()
    await Worker(
        client, task_queue="bare", workflows=[Two], activities=[now], workflow_runner=runner
    ).run()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
