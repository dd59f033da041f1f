"""The one way to speak: into the log, and aloud through espeak-ng if there is to be a voice."""

import re
import shutil
import subprocess

import trio

from roboarc.contracts.base import encode
from roboarc.contracts.behavior import Speech
from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.support.clock import unix_time

VOICE = "espeak-ng"
KEPT_UTTERANCES = 200
MAX_UNSPOKEN = 4
"""A rule's words are of the moment. With this many waiting their turn, more are only logged."""


class VoiceFailed(Exception):
    """The words were not said aloud, and nothing is speaking now."""


def check_voice() -> None:
    if shutil.which(VOICE) is None:
        raise RoboArcError(f"--voice needs {VOICE}. Install it, as with `apt install {VOICE}`.")


class Speaker:
    def __init__(self, log: EventLog, *, voice: bool) -> None:
        self._voice = voice
        self._log = log
        self.utterances = log.stream(limit=KEPT_UTTERANCES)
        self._lock = trio.StrictFIFOLock()
        self._remarks: set[trio.CancelScope] = set()

    def write(self, text: str, source: str) -> None:
        self.utterances.append("speech", encode(Speech(unix_time(), text, source)))

    async def pronounce(self, text: str) -> None:
        """Wait for a turn, then speak. If cancelled, the voice has exited before this ends."""
        if not self._voice:
            return
        # espeak-ng takes control characters as commands, and text in [[ ]] as phonemes.
        words = re.sub(r"[\x00-\x1f\[\]]", " ", text).encode(errors="replace")
        async with self._lock:
            try:
                ended = await trio.run_process(
                    [VOICE, "--stdin"],
                    stdin=words,
                    stdout=subprocess.DEVNULL,
                    capture_stderr=True,
                    check=False,
                    deliver_cancel=_kill,
                    start_new_session=True,  # Ctrl-C is for the host, which then stops the voice.
                )
            except OSError as error:
                raise VoiceFailed(f"{VOICE} did not start: {error.strerror}") from None
        last_words = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if ended.returncode or last_words.startswith("error:"):  # With no sound device it exits 0.
            raise VoiceFailed(f"{VOICE} failed, so nothing was heard: {last_words}")

    def remark(self, text: str, source: str, nursery: trio.Nursery) -> None:
        """Speak without waiting."""
        self.write(text, source)
        if self._voice and len(self._remarks) < MAX_UNSPOKEN:
            scope = trio.CancelScope()
            self._remarks.add(scope)
            nursery.start_soon(self._pronounce_remark, text, scope)

    def cancel_remarks(self) -> None:
        """Cut short every remark."""
        for scope in self._remarks:
            scope.cancel()

    async def _pronounce_remark(self, text: str, scope: trio.CancelScope) -> None:
        try:
            with scope:
                await self.pronounce(text)
        except VoiceFailed as error:
            self._log.notify(str(error))
        finally:
            self._remarks.discard(scope)


async def _kill(process: trio.Process) -> None:
    process.kill()
