"""Runs the installed command in a real pseudo-terminal, and reads its screen."""

import fcntl
import os
import select
import subprocess
import termios
from contextlib import contextmanager, suppress

import pyte

from tests.support import ROBOARC, wait_until


class Terminal:
    def __init__(self, process, fd, columns, lines):
        self.process = process
        self.output = b""
        self._fd = fd
        self._screen = pyte.Screen(columns, lines)
        self._stream = pyte.ByteStream(self._screen)

    def screen(self):
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            while select.select([self._fd], [], [], 0)[0] and (data := os.read(self._fd, 65536)):
                self.output += data
                self._stream.feed(data)
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def wait_for(self, text):
        try:
            wait_until(lambda: text in self.screen())
        except AssertionError:
            raise AssertionError(f"{text!r} never appeared on:\n{self.screen()}") from None

    def press(self, keys):
        os.write(self._fd, keys.encode())

    def wait_for_exit(self):
        wait_until(lambda: (self.screen(), self.process.poll())[1] is not None)
        return self.process.returncode


@contextmanager
def terminal(*arguments, columns=80, lines=24, env=None):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (lines, columns))
    inherited = {key: os.environ[key] for key in os.environ.keys() - {"COLUMNS", "LINES"}}
    process = subprocess.Popen(
        [ROBOARC, *map(str, arguments)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=inherited | {"TERM": "xterm-256color"} | (env or {}),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),  # So that Ctrl-C is a SIGINT.
    )
    os.close(theirs)
    try:
        yield Terminal(process, ours, columns, lines)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
