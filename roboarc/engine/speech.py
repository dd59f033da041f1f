"""Speech: it goes into the log, and with `--voice` is also said aloud by espeak-ng."""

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
"""With this many of the rules' remarks unspoken, more are only logged: they would come too late."""


class VoiceFailed(Exception):
    """The words were not said aloud, and nothing is speaking now."""


def check_voice() -> None:
    """Raise `RoboArcError` if espeak-ng is not installed."""
    if shutil.which(VOICE) is None:
        raise RoboArcError(f"--voice needs {VOICE}. Install it, as with `apt install {VOICE}`.")


class Speaker:
    """Logs what is said, and says one thing aloud at a time if it has a `voice`."""

    def __init__(self, log: EventLog, *, voice: bool) -> None:
        self._voice = voice
        self._log = log
        self.utterances = log.stream(limit=KEPT_UTTERANCES)
        self._lock = trio.StrictFIFOLock()
        self._remarks: set[trio.CancelScope] = set()

    def write(self, text: str, source: str) -> None:
        """Append an utterance to the log."""
        self.utterances.append("speech", encode(Speech(unix_time(), text, source)))

    async def pronounce(self, text: str) -> None:
        """Say `text` aloud, after what is being said. Raises `VoiceFailed`.

        If this is cancelled, espeak-ng has exited by the time that it ends.
        """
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
        """Log a rule's words, and say them aloud in the background."""
        self.write(text, source)
        if self._voice and len(self._remarks) < MAX_UNSPOKEN:
            scope = trio.CancelScope()
            self._remarks.add(scope)
            nursery.start_soon(self._pronounce_remark, text, scope)

    def cancel_remarks(self) -> None:
        """Stop the remark that is being said, and drop those that wait."""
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
