"""Bluesky's RunEngine at our job. It runs in a venv of its own, and answers each line of stdin."""

import json
import sys
import threading
import time
import uuid
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime

from bluesky import Msg, RunEngine
from bluesky.utils import RunEngineInterrupted


class Status:
    def __init__(self, done):
        self.done = self.success = done
        self._callbacks = []

    def add_callback(self, callback):
        if self.done:
            callback(self)
        else:
            self._callbacks.append(callback)

    def exception(self, timeout=0.0):
        return None

    def finish(self):
        self.done = self.success = True
        for callback in self._callbacks:
            callback(self)


class Device:
    name, parent = "device", None

    def __init__(self, is_instant):
        self.is_instant, self.moving = is_instant, threading.Event()

    def set(self, value):
        self.status = Status(done=self.is_instant)
        self.moving.set()
        return self.status

    def stop(self, success=True):
        self.stopped_at = time.perf_counter()
        if not self.status.done:
            self.status.finish()


def moves(device, count):
    """Each waits for its end, as a step of ours does."""
    for number in range(count):
        yield Msg("set", device, number, group="move")
        yield Msg("wait", None, group="move")


def step_s(engine, count):
    lines = []

    def note(message):  # One JSON event for a step's start, and one for its end, as we have.
        stamp = datetime.now(UTC).isoformat()
        lines.append(json.dumps({"id": str(uuid.uuid4()), "type": message.command, "at": stamp}))

    engine.msg_hook, began = note, time.process_time()
    engine(moves(Device(is_instant=True), count))
    return (time.process_time() - began) / count


def abort_s(engine, _):
    device, asked = Device(is_instant=False), []

    def abort():
        device.moving.wait()
        time.sleep(0.002)
        asked.append(time.perf_counter())
        engine.abort()

    engine.msg_hook = None
    (thread := threading.Thread(target=abort)).start()
    with suppress(RunEngineInterrupted):
        engine(moves(device, 1))
    thread.join()
    return device.stopped_at - asked[0]


if __name__ == "__main__":
    run_engine = RunEngine(context_managers=[])
    for line in sys.stdin:
        job, size = line.split()
        with redirect_stdout(sys.stderr):
            seconds = {"step": step_s, "abort": abort_s}[job](run_engine, int(size))
        print(seconds, flush=True)
