"""The program of a courier's child. It reads lines of JSON: a URL, and then messages.

It replies to each with one byte, and ends with its input. It imports nothing of ours.
"""

import json
import os
import signal
import sys

YES, NO = b"y", b"n"


def main(attempt_s: float) -> None:
    # A service manager signals all of a host's processes, and the host has yet to tell of that.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.dup(1)
    os.dup2(2, 1)  # What a plugin prints is no reply.
    import apprise

    # A redirect turns the POST into a GET with no message, and a login page answers that with 200.
    service = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, http_redirects=False))
    is_usable = service.add(json.loads(sys.stdin.buffer.readline())) and len(service) == 1
    os.write(replies, YES if is_usable else NO)
    for line in sys.stdin.buffer:
        title, body, kind = json.loads(line)
        signal.setitimer(signal.ITIMER_REAL, attempt_s)  # Ends a hang that outlasts the host.
        is_sent = service.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT)
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.write(replies, YES if is_sent else NO)


if __name__ == "__main__":
    main(float(sys.argv[1]))
