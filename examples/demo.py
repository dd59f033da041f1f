"""The Python API in a Trio program of your own: a run that ends, one that stops, one that won't."""

from pathlib import Path

import trio

import roboarc

WORKFLOWS = Path(__file__).with_name("workflows")


async def show(runtime: roboarc.Runtime, file: str, cancel_after_s: float | None = None) -> None:
    run = runtime.start(roboarc.load_workflow(WORKFLOWS / file))
    print(f"\n{run.workflow.name}")
    if cancel_after_s is not None:
        await trio.sleep(cancel_after_s)
        run.cancel(by="the demo")
    async for event in run.stream():
        if "state" in event.data:
            print(f"  {event.node_id or 'the run':12} {event.data['state']}")
    result = await run.result()
    if result.error and result.error.unconfirmed:
        print(f"  Stop NOT confirmed. {result.error.message}")


async def main() -> None:
    async with roboarc.open_runtime("mock", cleanup_ms=1000) as runtime:
        await show(runtime, "mock-demo.json")
        await show(runtime, "patrol.json", cancel_after_s=0.5)
        await show(runtime, "stuck-arm.yaml", cancel_after_s=1.0)
        for resource in runtime.resources().resources:
            if resource.quarantine:
                print(f"\nThe {resource.name} is quarantined: nothing may move it until released.")


if __name__ == "__main__":
    trio.run(main)
