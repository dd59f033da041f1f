"""The real espeak-ng speaks into a file here, since a test has no loudspeaker."""

import os
import wave

import psutil
import pytest
import trio

from tests.bridge.hosts import entries, open_mock
from tests.helpers.support import eventually, require_program
from tests.helpers.workflows import step, workflow


@pytest.fixture
def sound(tmp_path, monkeypatch):
    launcher = tmp_path / "espeak-ng"
    launcher.write_text(f'#!/bin/sh\nexec {require_program("espeak-ng")} -w "$0.wav" "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path / "espeak-ng.wav"


def say(text):
    return workflow(step("say", "speech.say", text=text))


def voices():
    return [child for child in psutil.Process().children() if child.name() == "espeak-ng"]


async def test_text_is_spoken_as_text(sound, monkeypatch):
    monkeypatch.chdir(sound.parent)
    text = "--version; $(touch ran) [[hello"
    async with open_mock(voice=True) as host:
        assert (await host.runtime.run(say(text))).state == "succeeded"
        assert entries(host.engine.utterances)[0]["text"] == text
    with wave.open(str(sound)) as spoken:
        assert spoken.getnframes() > spoken.getframerate()
    assert not (sound.parent / "ran").exists()


async def test_canceled_means_that_the_voice_has_exited(sound):
    os.mkfifo(sound)  # Nobody reads it, so the voice is still speaking when it is cancelled.
    async with open_mock(voice=True) as host:
        run = host.runtime.start(say("Hello"))
        await eventually(voices)
        ticks = host.engine.ticks
        await trio.sleep(0.1)
        run.cancel()
        assert ((await run.result()).state, voices()) == ("canceled", [])
        assert host.engine.ticks > ticks


async def test_a_voice_with_no_loudspeaker_fails_the_step(monkeypatch):
    require_program("espeak-ng")
    monkeypatch.setenv("ALSA_CONFIG_PATH", os.devnull)
    monkeypatch.setenv("PULSE_SERVER", f"unix:{os.devnull}")
    async with open_mock(voice=True) as host:
        assert "espeak-ng failed" in (await host.runtime.run(say("Hello"))).error.message
