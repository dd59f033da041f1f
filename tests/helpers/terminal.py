"""Runs the installed command in a real pseudo-terminal, and reads its screen."""

import fcntl
import os
import subprocess
import termios
import threading
from contextlib import contextmanager, suppress

import pyte

from tests.helpers.served import environment
from tests.helpers.support import ROBOARC, wait_until


class Terminal:
    def __init__(self, process, fd, columns, lines):
        self.process = process
        self.output = bytearray()
        self._fd = fd
        self._screen = pyte.Screen(columns, lines)
        self._stream = pyte.ByteStream(self._screen)
        self._shown = 0
        self._reader = threading.Thread(target=self._read_to_the_end, daemon=True)
        self._reader.start()

    def _read_to_the_end(self):
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            while chunk := os.read(self._fd, 2**16):
                self.output += chunk

    def screen(self):
        fresh = bytes(self.output[self._shown :])
        self._shown += len(fresh)
        self._stream.feed(fresh)
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def wait_for(self, text):
        try:
            wait_until(lambda: text in self.screen())
        except AssertionError:
            raise AssertionError(f"{text!r} never appeared on:\n{self.screen()}") from None

    def press(self, keys):
        os.write(self._fd, keys.encode())

    def wait_for_exit(self):
        self._reader.join(60)
        return self.process.wait(60)


@contextmanager
def terminal(*arguments, columns=80, lines=24, env=None, command=(ROBOARC,)):
    """Run the command in a new pseudo-terminal, and kill it when the block ends."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (lines, columns))
    inherited = {
        k: v for k, v in environment().items() if k not in ("COLUMNS", "LINES", "NO_COLOR")
    }
    process = subprocess.Popen(
        [*command, *map(str, arguments)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=inherited | {"TERM": "xterm-256color"} | (env or {}),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),  # So that Ctrl-C is a SIGINT.
    )
    os.close(theirs)
    opened = Terminal(process, ours, columns, lines)
    try:
        yield opened
    finally:
        process.kill()
        opened.wait_for_exit()
        os.close(ours)
